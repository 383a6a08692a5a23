"""The colours in which people and cameras are shown."""

import numpy as np

from steadypose.core.scene import Person
from steadypose_common.arrays import Floats

Rgb = tuple[int, int, int]

STATES: dict[str, Rgb] = {
    "sound": (46, 204, 113),
    "suspect": (255, 59, 48),
    "undecided": (255, 179, 0),
    "blocked": (255, 179, 0),
    "lost": (200, 110, 255),
    "absent": (128, 132, 140),
    "unplaced": (90, 170, 255),
}
STATUSES = {"sound": STATES["sound"], "degraded": STATES["undecided"], "blind": STATES["suspect"]}
EVENTS = {
    **{kind: STATES[kind] for kind in ("suspect", "undecided", "blocked", "lost")},
    **dict.fromkeys(("repaired", "cleared", "mirrored", "returned", "placed"), STATES["sound"]),
    **dict.fromkeys(("undone", "delayed", "retimed"), STATES["unplaced"]),
}
"""These kinds of event have a colour. The others are routine."""
PEOPLE: tuple[Rgb, ...] = (
    (70, 200, 255),
    (255, 120, 220),
    (170, 150, 255),
    (120, 240, 230),
    (215, 175, 150),
    (90, 130, 255),
)
"""None is like the green, amber or red of a status."""
SKIN: Rgb = (214, 208, 200)


def of_person(id: int) -> Rgb:
    return PEOPLE[(id - 1) % len(PEOPLE)]


def of_part(person: int) -> Rgb:
    """The colour of a hull: a person's, or with 0 an object's."""
    return of_person(person) if person else STATES["absent"]


def outfit(person: Person) -> Floats:
    """(3, 3) RGB of upper and lower clothing, and skin. Their identity's stands in for the unknown."""
    clothes = np.where(np.isnan(person.colours), np.outer([1, 0.6], of_person(person.id)), person.colours)
    return np.vstack([clothes, SKIN])


def css(colour: Rgb) -> str:
    return "#{:02x}{:02x}{:02x}".format(*colour)
