"""What fusion takes and gives: the views of one instant, its people, and how far the rig could see."""

from enum import Enum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadypose.core.occupancy import Occupancy
from steadypose_common.arrays import Floats


class RigStatus(str, Enum):
    SOUND = "sound"
    """Every camera contributed, they agree, most detections belong to someone, and the people are human."""
    DEGRADED = "degraded"
    """At least two did, but something else is amiss. People may be missed or misplaced."""
    BLIND = "blind"
    """Fewer than two cameras contributed. An empty scene says nothing about who is there."""


REASONS = {
    "absent": "a camera gave no picture",
    "suspect": "a camera disagreed with the others, and was left out",
    "undecided": "a camera is off, and the people did not show which, or how",
    "disagreement": "the cameras' rays miss each other by more than a network's errors explain",
    "network": "the network's keypoints are rougher than usual, and no camera shows a fault",
    "unmatched": "the cameras see people where the other cameras see nobody",
    "duplicate": "people appear twice, each time to other cameras",
    "shape": "the bodies do not have human proportions",
    "size": "the bodies are not of human size",
    "late": "the scene was too old by the time that it could be sent",
    "sides": "the cameras do not agree which is someone's left and which their right",
}
VELOCITY = 3
HEADING = 6
UNCERTAINTY = 7
"""These three are where each part begins in a person's `kinematics`."""


class Person(NamedTuple):
    id: int
    """The number stays with one person, and counts from 1."""
    joints: Floats
    """(joints, 3) in metres: smoothed, and held to this person's bone lengths. NaN where unknown."""
    raw_joints: Floats
    """(joints, 3) as triangulated from this instant alone. NaN where fewer than two cameras saw it."""
    colours: Floats
    """(2, 3) RGB of the upper and lower clothing. NaN where unknown."""
    head: Floats | None = None
    """(3, 3) world from head, if heads are on: its columns point forward, left and up."""
    capsules: Floats | None = None
    """(capsules, 7) both ends and the radius of each, as fitted to the hull, if shapes are on."""
    kinematics: Floats | None = None
    """`position`, `velocity`, `heading` and `uncertainty` in one row, which is quicker to make than four."""
    body: Floats | None = None
    """These are the coordinates of their solved body and the deviation of each, in results that have one."""
    fingers: Floats | None = None
    """(40, 3) the `FINGER_JOINTS`, if hands are on. A hand that is not seen has a relaxed pose."""
    raw_fingers: Floats | None = None
    """(40, 3) the same as triangulated, and NaN for a hand that fewer than two cameras saw."""

    @property
    def position(self) -> Floats:
        """(3,) the middle of hips and shoulders, in metres. Like the next three it is NaN if unknown."""
        return self._kinematics[:VELOCITY]

    @property
    def velocity(self) -> Floats:
        """(3,) of the `position`, in metres a second."""
        return self._kinematics[VELOCITY:HEADING]

    @property
    def heading(self) -> float:
        """Where the trunk faces, in radians from the x axis towards the y axis."""
        return float(self._kinematics[HEADING])

    @property
    def uncertainty(self) -> Floats:
        """(joints,) in metres. The true joint lies within twice that about 19 times in 20."""
        return self._kinematics[UNCERTAINTY:]

    @property
    def _kinematics(self) -> Floats:
        return np.full(UNCERTAINTY + len(self.joints), np.nan) if self.kinematics is None else self.kinematics

    @property
    def predicted(self) -> NDArray[np.bool_]:
        """(joints,): true where a joint is inferred from its past, its bones and at most one view."""
        return np.isfinite(self.joints[:, 0]) & np.isnan(self.raw_joints[:, 0])

    @property
    def measured(self) -> Floats:
        """The `joints`, with NaN for those that are predicted."""
        return np.where(np.isnan(self.raw_joints), np.nan, self.joints)


class Event(NamedTuple):
    """Something that happened to a camera; or with no `camera`, in a zone."""

    time: float
    camera: str
    kind: str
    details: dict[str, Any]


class ZoneState(NamedTuple):
    name: str
    state: str = "unknown"
    """`occupied`, `empty`, or `unknown` where the sound cameras do not see all of it."""
    people: tuple[int, ...] = ()
    """These are the ids of those inside."""


class ZoneEvent(NamedTuple):
    time: float
    zone: str
    kind: str
    """This is `entered` or `left`."""
    person: int

    def as_event(self) -> Event:
        return Event(self.time, "", self.kind, {"zone": self.zone, "person": self.person})


class Health(NamedTuple):
    """The health of a camera's calibration."""

    state: str
    """This is `sound`, `suspect`, `undecided` or `blocked`."""
    delay_s: float
    """By how much its capture times are late, as far as people's motion has shown it."""


CHANGES = ("repaired", "refined", "delayed", "mirrored", "undone")
"""These kinds of event change a calibration."""


def state_after(event: Event, state: str) -> str:
    """The state of its camera's calibration, given the state before."""
    if event.kind in ("suspect", "undecided", "blocked"):
        return "suspect" if state == "suspect" else event.kind
    return "sound" if event.kind in ("cleared", "repaired", "mirrored", "undone") else state


class Scene(NamedTuple):
    time: float
    people: list[Person]
    cameras: tuple[str, ...]
    """These trusted cameras contributed a view, even an empty one."""
    status: RigStatus
    events: tuple[Event, ...] = ()
    """These say what this step showed about the calibration, or changed in it."""
    occupancy: Occupancy | None = None
    """If shapes are on."""
    reason: str = ""
    """Why it is not sound, as one of the `REASONS`."""
    zones: tuple[ZoneState, ...] = ()
    """A scene has zones if the host's settings name any."""
    zone_events: tuple[ZoneEvent, ...] = ()


class Instant(NamedTuple):
    """What goes into a scene: the arguments of `Fuser.step`."""

    time: float
    views: dict[str, Floats]
    colours: dict[str, Floats]
    times: dict[str, float]

    def add(self, camera: str, keypoints: Floats, colours: Floats | None, time: float) -> None:
        self.views[camera], self.times[camera] = keypoints, time
        if colours is not None:
            self.colours[camera] = colours
