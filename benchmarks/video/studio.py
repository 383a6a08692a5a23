"""The study that is filmed for the benchmark: three participants with four trials each, on three phones."""

from pathlib import Path
from typing import Any, NamedTuple


class Cast(NamedTuple):
    name: str
    avatar: str
    height_m: float
    mass_kg: float


PARTICIPANTS = [
    Cast("P01", "Asian_F_1_Default", 1.60, 54),
    Cast("P02", "White_M_1_Default", 1.86, 83),
    Cast("P03", "Black_F_2_Default", 1.71, 66),
]
TRIALS = {
    "walk": (("16_15", "16_15", "16_15"), -0.6, 4.4),
    "squat": (("14_06", "14_06", "14_06"), 7.6, 5.8),
    "sit-to-stand": (("14_30", "14_32", "14_30"), 3.2, 4.6),
    "jump": (("16_01", "02_04", "16_01"), -1.2, 4.0),
}
"""Each trial names each participant's take of motion capture, where in it filming starts, and for how long.
"""
WITH_BYSTANDER = "P02", "squat"
ROOM = 31
"""This seed gives all trials the same room."""


def film_study(studio: Any, folder: Path) -> None:
    """Each trial is a filmed take, with its truth, in `PARTICIPANT/TRIAL`."""
    phones = studio.by_hand(studio.ring(3, 4.4, first_deg=-70, span_deg=270))
    for number, cast in enumerate(PARTICIPANTS):
        for trial, (takes, start_s, seconds) in TRIALS.items():
            heading = 35 * (number - 1)
            people = [
                studio.actor(cast.avatar, cast.height_m, takes[number], start_s=start_s, heading_deg=heading)
            ]
            if (cast.name, trial) == WITH_BYSTANDER:
                people.append(studio.actor("Black_M_1_Busi", 1.75, "14_06", start_s=20, at=(-1.3, -1.0)))
            studio.film(folder / cast.name / trial, people, phones, seconds, seed=ROOM, sound=True)
