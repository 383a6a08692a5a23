"""What commands say of their output."""

import sys
from pathlib import Path
from typing import Any

from steadypose_common.errors import InputError
from steadypose_common.text import shell_quoted

NOTABLE_DELAY_S = 0.025
NOTABLY_ABSENT = 0.8
"""A camera that is used in less than this share of the frames is named."""


def print_summary(
    summary: dict[str, Any], folder: Path, *, shapes: bool = False, advise: bool = False
) -> None:
    from steadypose.runs.verdict import complaint, of_hands  # brings in NumPy

    frames, people = summary["frames"], summary["people"]
    cameras = [name for name, health in summary["cameras"].items() if health["frames"]]
    print(
        f"Found {people} {'person' if people == 1 else 'people'} in {summary['duration_s']:.1f} s "
        f"from {len(cameras)} cameras."
    )
    for name, health in summary["cameras"].items():
        if health["frames"] < NOTABLY_ABSENT * frames:
            print(f"  {name} was used in only {health['frames']} of the {frames} frames.")
        if abs(health["delay_s"]) > NOTABLE_DELAY_S:
            print(f"  {name}'s times were {abs(health['delay_s']):.3f} s off, which was allowed for.")
        if health["time_scale"] != 1:
            factor = 1 / health["time_scale"]
            print(f"  {name} ran at {factor:.3g} times its stated frame rate, which was allowed for.")
        if health["mirrored"]:
            print(f"  {name}'s picture is mirrored, which was allowed for.")
        if health["repairs"]:
            print(f"  {name} had moved or zoomed, and was repaired. See events.jsonl and calibration.toml.")
        if health["calibration"] != "sound":
            print(f"  {name} was {health['calibration']} at the end. See events.jsonl.")
    if person := summary.get("measured_person"):
        print(
            f"The height that you gave was taken to be person {person}'s."
            + " If it is someone else's, give --height ID=METRES." * (people > 1)
        )
    if hands := of_hands(summary):
        print(hands)
    cause = complaint(summary)
    if people and not cause:
        print("The cameras agree with each other in every frame.")
    print(f"Results are in {folder}", flush=True)
    if people and advise:
        place = shell_quoted(str(folder))
        print(
            f"Next, look at them with `steadypose report {place}`, or use `steadypose export {place} "
            "--format mot`."
        )
    if summary.get("world", {}).get("up", "z") is None:
        print(
            f"They may not have z up: {'' if 'calibrated' in summary else 'give --up, or '}"
            "level the calibration with `steadypose rig align`.",
            file=sys.stderr,
        )
    if cause:
        print(cause, file=sys.stderr)
    if frames and not people and not shapes:
        print(
            "Nobody was seen by two cameras at once. If people were there, check that the calibration is of "
            "these cameras, and that their names are not exchanged.",
            file=sys.stderr,
        )


def check_output(out: Path, *, overwrite: bool) -> None:
    if out.is_dir():
        raise InputError(f"{out} is a folder, and --out needs a file")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists: add --overwrite, or choose another name")
    out.parent.mkdir(parents=True, exist_ok=True)


def print_table(titles: list[str], rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(titles, *rows, strict=True)]
    for row in (titles, *rows):
        print("  ".join(map(str.ljust, row, widths)).rstrip())
