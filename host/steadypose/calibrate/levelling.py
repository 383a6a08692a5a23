"""Which way is up in a calibration's world, from the people in it and from how its cameras are mounted."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from steadypose.calibrate.floor import MOST_TILT_DEG, find_floor
from steadypose.core.axes import OURS_FROM_THEIRS, Axis, cameras_up, nearest_axis, up_without_people
from steadypose.core.rig import Rig
from steadypose.core.scene import Instant
from steadypose.fusion.records import LAYOUT
from steadypose.geometry.camera import rotation_matrix
from steadypose.geometry.kinematics import unit
from steadypose.geometry.registration import Similarity
from steadypose.repair.evidence import Evidence, retrack
from steadypose.timing.intake import SKELETON
from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError

ON_AXIS = math.cos(math.radians(5))
"""A world whose up lies within this of an axis is only turned to that axis."""
UPRIGHT = math.cos(math.radians(30))
MOUNTED_UPRIGHT = 0.5
ROLL = math.sin(math.radians(4))
"""A camera whose picture's rows or columns are this level shows which way is not up."""

_TRUNK = [LAYOUT.indices((f"left_{name}", f"right_{name}")) for name in ("shoulder", "hip")]


class Level(NamedTuple):
    change: Similarity
    """This leads to a world with z up, as far as that is known."""
    axis: Axis
    """The calibration's axis that is nearest to up."""
    known: bool = True
    tilt_deg: float = 0.0
    """This is the angle between that axis and up, if the world was levelled."""

    @classmethod
    def along(cls, axis: Axis, *, known: bool = True) -> "Level":
        return cls(Similarity(OURS_FROM_THEIRS[axis], np.zeros(3)), axis, known)


def level_of(rig: Rig, instants: Sequence[Instant]) -> Level:
    """`rig` makes its people of an adult's size in metres."""
    evidence = retrack(rig, SKELETON, instants).evidence() if instants else None
    if evidence is None or not evidence.instants:
        return Level.along(up_without_people(rig))
    by_cameras, clearly = cameras_up(rig)
    with suppress(InputError):
        floor = find_floor(evidence, rig)
        axis, cosine = nearest_axis(floor.up)
        tilt_deg = math.degrees(math.acos(min(cosine, 1.0)))
        # People may lie on the floor, stretched out; then the cameras are level, and say otherwise.
        if floor.has_feet and (axis == by_cameras or not _mounted_level(rig, by_cameras)):
            # Unlike `is_fixed`, this ignores the witnesses' scatter, which is not the calibration's fault.
            is_witnessed = floor.best.bound_deg <= MOST_TILT_DEG
            # Feet may be on a slope or on stairs, so the other witnesses alone must rule the axis out.
            # Only beyond twice their bound is their up sure to be nearer the truth than that axis is.
            others = floor.without_feet
            off_deg = math.degrees(math.acos(min(others.direction @ OURS_FROM_THEIRS[axis][2], 1.0)))
            if cosine > ON_AXIS or off_deg < 2 * others.bound_deg:
                return Level.along(axis, known=is_witnessed or _mounted_level(rig, axis))
            if is_witnessed:
                turn = np.cross(up := OURS_FROM_THEIRS[axis] @ floor.up, [0, 0, 1])
                rotation = rotation_matrix(unit(turn) * math.acos(up[2])) @ OURS_FROM_THEIRS[axis]
                return Level(
                    Similarity(rotation, -(rotation @ floor.origin) * [0, 0, 1]), axis, True, tilt_deg
                )
    by_people, agreement = nearest_axis(_mean_trunk(evidence))
    if agreement > UPRIGHT and (by_people in ("z", by_cameras) or clearly < MOUNTED_UPRIGHT):
        return Level.along(by_people, known=_mounted_level(rig, by_people))
    if clearly >= MOUNTED_UPRIGHT and _mounted_level(rig, by_cameras):
        return Level.along(by_cameras)
    return Level.along(by_people if agreement > UPRIGHT else "z", known=False)


def _mounted_level(rig: Rig, axis: Axis) -> bool:
    """Whether most cameras have no roll about this axis, and those face different ways."""
    up = OURS_FROM_THEIRS[axis][2]
    sides = np.array([min(camera.rotation[:2], key=lambda side: abs(side @ up)) for camera in rig.values()])
    level = sides[np.abs(sides @ up) < ROLL]
    return 2 * len(level) > len(rig) and bool(np.abs(level @ level.T).min() < UPRIGHT)


def _mean_trunk(evidence: Evidence) -> Floats:
    shoulders, hips = evidence.bundle.joints[:, :, _TRUNK].mean(axis=3).transpose(2, 0, 1)
    return unit(shoulders - hips + 1e-9).mean(axis=0)
