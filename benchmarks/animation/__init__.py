"""What an animator takes away: hands, and their own character."""

from benchmarks.animation import characters, hands
from benchmarks.datasets import DATA
from benchmarks.report import Report
from benchmarks.video.takes import SHARED, WITH_HANDS
from benchmarks.walk_in import scratch

CAST = {"hands": "Black_M_1_Busi", "gait": "White_M_1_Default", "walk": "Asian_F_1_Default"}
"""By take, an avatar that is not the one who was filmed in it."""


def run(report: Report, quick: bool) -> None:
    with scratch() as out:
        hands.processed(hands.GAIT, out / "first", "--hands")  # It fetches and compiles.
        if quick:
            characters.retargeted(
                report, out / "first", DATA / "avatars" / f"{CAST['gait']}.glb", characters.RIGS
            )
            return
        for take in WITH_HANDS:
            hands.accuracy(report, take, out)
        hands.too_small(report, out)
        hands.real(report, out)
        hands.processed(SHARED[1], out / "walk")
        for name, avatar in ((take, DATA / "avatars" / f"{it}.glb") for take, it in CAST.items()):
            characters.untouched(report, out / name, avatar)
            characters.retargeted(report, out / name, avatar, characters.RIGS)
        characters.through_fbx(report, out / "hands", avatar)
