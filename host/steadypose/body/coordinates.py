"""The figure's degrees of freedom, with their ranges and priors.

A bone's coordinates are components of a rotation vector, from a pose in the middle of its range, which keeps
them clear of any singularity. The first six move and turn the whole body.

Hips and shoulders cannot tell a tilted pelvis from a bent back, so the spine does not bend forwards.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadypose.geometry.humanoid import BONES, CARRIERS, INDEX, PARENTS, SHOULDERS
from steadypose.geometry.kinematics import turn
from steadypose_common.arrays import Floats
from steadypose_proto.skeletons import HALPE26

X, Y, Z = range(3)


class Coordinate(NamedTuple):
    """The fit weighs angles against the distances to joints, so an angle's priors are levers, in metres."""

    bone: str
    axis: int
    range_deg: tuple[float, float]
    """The range is wide enough for dancers."""
    smoothing_m: float
    """About the lever with which joints fix this angle, so that it is smoothed at the cut-off."""
    relaxing_m: float
    """How firmly it is drawn to `relaxed_deg`. This decides what the joints leave open."""
    relaxed_deg: float = 0.0


def _both_sides(*left: Coordinate) -> list[Coordinate]:
    def mirrored(it: Coordinate) -> Coordinate:
        low, high = it.range_deg
        return it if it.axis == Y else it._replace(range_deg=(-high, -low), relaxed_deg=-it.relaxed_deg)

    sides = {"Left": left, "Right": tuple(map(mirrored, left))}
    return [it._replace(bone=title + it.bone) for title, own in sides.items() for it in own]


_FREE = (-math.inf, math.inf)
_TRUNK_AND_LEGS = [
    *(Coordinate("Hips", axis, _FREE, 1.2, 0) for axis in (X, Y, Z)),
    *(Coordinate("Hips", axis, _FREE, 0.4, 0) for axis in (X, Y, Z)),
    Coordinate("Spine", X, (-50, 50), 0.4, 0.02),
    Coordinate("Chest", Z, (-80, 80), 0.4, 0.01),
    *_both_sides(
        Coordinate("UpperLeg", X, (-50, 100), 0.4, 0.004),
        Coordinate("UpperLeg", Y, (-125, 105), 0.17, 0.004, 35),
        Coordinate("UpperLeg", Z, (-60, 80), 0.4, 0.045),
        Coordinate("LowerLeg", Y, (-5, 160), 0.1, 0.004, 10),
        Coordinate("Foot", X, (-55, 55), 0.25, 0.08),
        Coordinate("Foot", Y, (-55, 80), 0.11, 0.008),
        Coordinate("Foot", Z, (-40, 45), 0.25, 0.02),
    ),
]
_SHRUGS = _both_sides(Coordinate("Shoulder", X, (-25, 45), 0.4, 0.05))
"""Both groups solve for these, so that the trunk and the arms each have their say on a shoulder's height."""
_ARMS_AND_HEAD = [
    *_both_sides(Coordinate("Shoulder", Z, (-35, 35), 0.4, 0.03)),
    Coordinate("Neck", X, (-45, 45), 0.4, 0.02),
    Coordinate("Neck", Y, (-45, 75), 0.4, 0.01),
    Coordinate("Head", X, (-45, 45), 0.3, 0.01),
    Coordinate("Head", Y, (-75, 75), 0.3, 0.01),
    Coordinate("Head", Z, (-90, 90), 0.25, 0.005),
    *_both_sides(
        Coordinate("UpperArm", X, (-100, 160), 0.25, 0.004, -40),
        Coordinate("UpperArm", Y, (-130, 110), 0.25, 0.01),
        Coordinate("UpperArm", Z, (-140, 100), 0.25, 0.004),
        Coordinate("LowerArm", Z, (-160, 3), 0.18, 0.024, -15),
    ),
]
COORDINATES = _TRUNK_AND_LEGS + _SHRUGS + _ARMS_AND_HEAD

BONE_OF = np.array([INDEX[it.bone] for it in COORDINATES])
LOWEST, HIGHEST = np.radians([it.range_deg for it in COORDINATES]).T.copy()
RELAXED = np.radians([it.relaxed_deg for it in COORDINATES])
SMOOTHING_M = np.array([it.smoothing_m for it in COORDINATES])
RELAXING_M = np.array([it.relaxing_m for it in COORDINATES])

_COLUMN = {(it.bone, it.axis): c for c, it in enumerate(COORDINATES)}
COLUMNS = np.array([[_COLUMN.get((bone.name, axis), -1) for axis in (X, Y, Z)] for bone in BONES])
"""(bones, 3): the coordinate of each turn that a bone can make, or -1."""

_MIDDLE_DEG = {
    "LeftUpperArm": (X, -40),
    "RightUpperArm": (X, 40),
    "LeftUpperLeg": (Y, -40),
    "RightUpperLeg": (Y, -40),
}
MIDDLES = np.array(
    [turn(axis, math.radians(angle)) for axis, angle in (_MIDDLE_DEG.get(it.name, (X, 0)) for it in BONES)]
)
"""(bones, 3, 3) parent from bone, where all its coordinates are 0."""


def _moving(bone: int) -> list[int]:
    return [*_moving(PARENTS[bone]), *np.flatnonzero(bone == BONE_OF)] if bone >= 0 else []


TURNS = np.array([np.isin(np.arange(len(COORDINATES)), _moving(b)[3:]) for b in range(len(BONES))])
"""(bones, coordinates): whether the one turns with the other."""


class CoordinateGroup(NamedTuple):
    """Coordinates that are solved for together. The cost grows with the cube of their number."""

    first: int
    end: int
    chains: NDArray[np.int_]
    """(26, most): for each joint that belongs to this part, the coordinates that move it, and then -1."""


def _part(first: int, end: int) -> CoordinateGroup:
    chains = np.full((len(CARRIERS), end - first), -1)
    for joint, carrier in enumerate(CARRIERS):
        # A bone's own turn does not move the joint at which it begins.
        moving = _moving(PARENTS[carrier] if BONES[carrier].joint == HALPE26.joints[joint] else carrier)
        own = [column for column in moving if first <= column < end]
        if own and (moving[-1] < end or joint in SHOULDERS):
            chains[joint, : len(own)] = own
    return CoordinateGroup(first, end, chains)


TRUNK_AND_LEGS = _part(0, len(_TRUNK_AND_LEGS + _SHRUGS))
ARMS_AND_HEAD = _part(len(_TRUNK_AND_LEGS), len(COORDINATES))


class Posture(NamedTuple):
    coordinates: Floats
    """(frames, coordinates). The body's three turns are its angular velocity, summed from the first frame."""
    world_from_hips: Floats
    """(frames, 3, 3)."""

    def during(self, frames: slice | list[int]) -> "Posture":
        return Posture(self.coordinates[frames].copy(), self.world_from_hips[frames].copy())
