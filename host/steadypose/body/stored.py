"""A solved body as a run stores it: a row of numbers in each frame, and the bones in the summary."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from steadypose.body.coordinates import COORDINATES, Posture
from steadypose.body.guess import on_one_side
from steadypose.geometry.humanoid import ADULT, Physique
from steadypose.timing.grid import resampled
from steadypose_common.arrays import Floats

NAMES = [f"{it.bone}.{'xyz'[it.axis]}" for it in COORDINATES]
NAMES[:3] = "x", "y", "z"
WIDTH = 2 * len(COORDINATES)
"""A row has each coordinate, and then each one's standard deviation."""
_TURN = slice(3, 6)
"""Here a row has the rotation vector of the hips."""


def rows_of(posture: Posture, deviations: Floats) -> Floats:
    rows = np.column_stack([posture.coordinates, deviations])
    rows[:, _TURN] = Rotation.from_matrix(posture.world_from_hips).as_rotvec()
    return rows


def posture_of(rows: Floats) -> tuple[Posture, Floats]:
    """The postures of these rows, and their deviations."""
    coordinates, deviations = (np.array(it, float) for it in np.split(rows, 2, axis=1))
    return Posture(coordinates, Rotation.from_rotvec(coordinates[:, _TURN]).as_matrix()), deviations


def rows_at(rows: Floats, stamps: Floats, times: Floats) -> Floats:
    """The rows at other times. Beyond either end they stay as they are there."""
    turns = on_one_side(Rotation.from_rotvec(np.array(rows[:, _TURN], float)).as_quat())
    moved = resampled(np.column_stack([rows, turns]), stamps, times)
    moved[:, _TURN] = Rotation.from_quat(moved[:, WIDTH:]).as_rotvec()
    return moved[:, :WIDTH]


def summary_of(physiques: Mapping[int, Physique], cutoff_hz: float) -> dict[str, Any]:
    people = {
        str(id): {name: np.nan_to_num(it).round(5).tolist() for name, it in physique._asdict().items()}
        for id, physique in sorted(physiques.items())
    }
    return {"coordinates": NAMES, "cutoff_hz": cutoff_hz, "people": people}


def physiques_in(summary: Mapping[str, Any], cutoff_hz: float) -> dict[int, Physique]:
    """The people whose stored bodies can be used. There are none if they were solved in another way."""
    try:
        if (bodies := summary["bodies"])["coordinates"] != NAMES or bodies["cutoff_hz"] != cutoff_hz:
            return {}
        return {
            int(id): Physique(
                *(np.reshape(own[name], it.shape) + 0 * it for name, it in ADULT._asdict().items())
            )
            for id, own in bodies["people"].items()
        }
    except (LookupError, TypeError, ValueError, AttributeError):
        return {}
