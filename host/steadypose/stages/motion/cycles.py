"""One cycle of a motion that repeats."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from steadypose.geometry.body import with_midpoints
from steadypose.stages.motion.bones import PELVIS, arc, bones_of, flat, headings, in_frame
from steadypose_common.arrays import Floats
from steadypose_proto.skeletons import HALPE26

RATE = 60
"""The search takes so many poses a second."""
SAMPLES = 40
"""A cycle has so many poses."""
SHORTEST_S = 0.45
LONGEST_S = 1.9
LEAST_OVERLAP_S = 0.1
"""This much of the next cycle must be there to show that the motion repeats."""
OVERLAP_S = 0.3
"""Up to this much of it is used."""
LONGEST_GAP_S = 0.15
LEAST_SWING_M = 0.05
"""Root mean square of the limbs' motion within a cycle. Less is someone who stands or sits."""
MOST_MISFIT = 0.35
"""The squared difference between a cycle and the next, as a share of that motion."""
SOONER = 0.1
"""Added to the misfit for each second, so that two cycles do not pass for one."""


class Cycle(NamedTuple):
    bones: Floats
    """(samples, 26, 3), evenly in time. The last leads into the first."""
    period_s: float
    velocity: complex
    """Of the gliding frame, in its own axes."""
    known: np.typing.NDArray[np.bool_]
    """(26,): the joints that were seen."""


def find_cycle(times: Floats, joints: Floats, *, latest: bool = False) -> Cycle | None:
    """The one that repeats best in (frames, 26, 3) joints, or the one that ends with them. NaN is unseen."""
    found = []
    for own_times, own in list(_stretches(times, with_midpoints(joints.copy())))[-latest:]:
        misfit, start, end = _best_repeat(own, latest=latest)
        found.append((misfit, own_times[start : end + 1], own[start : end + 1]))
    misfit, own_times, own = min(found, key=lambda it: it[0], default=(np.inf, times, joints))
    return _cycle(own_times - own_times[0], own) if misfit < np.inf else None


def _stretches(times: Floats, joints: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Evenly sampled, wherever all limbs were seen."""
    seen = np.flatnonzero(np.isfinite(joints[:, HALPE26.limb_joints]).all(axis=(1, 2)))
    for rows in np.split(seen, np.flatnonzero(np.diff(times[seen]) > LONGEST_GAP_S) + 1):
        if len(rows) and times[rows[-1]] - times[rows[0]] > SHORTEST_S + LEAST_OVERLAP_S:
            grid = np.arange(times[rows[-1]], times[rows[0]] - 1e-9, -1 / RATE)[::-1]
            even = np.full((len(grid), *joints.shape[1:]), np.nan)
            for j, known in enumerate(np.isfinite(joints[rows, :, 0]).T):
                if np.diff([grid[0], *times[rows[known]], grid[-1]]).max() <= 2 * LONGEST_GAP_S:
                    even[:, j] = np.transpose(
                        [np.interp(grid, times[rows[known]], it) for it in joints[rows[known], j].T]
                    )
            yield grid, even


def _best_repeat(joints: Floats, *, latest: bool) -> tuple[float, int, int]:
    """Its misfit, which is infinite if there is none, and its first and last frames."""
    poses = in_frame(joints, flat(joints[:, PELVIS]), headings(joints))[:, HALPE26.limb_joints]
    poses = poses.reshape(len(poses), -1) / len(HALPE26.limb_joints) ** 0.5
    sums, squares = (np.cumsum(np.insert(it, 0, 0, axis=0), axis=0) for it in (poses, (poses**2).sum(axis=1)))
    best = np.inf, 0, 0
    for lag in range(
        round(SHORTEST_S * RATE), min(round(LONGEST_S * RATE), len(poses) - round(LEAST_OVERLAP_S * RATE)) + 1
    ):
        overlap = min(round(OVERLAP_S * RATE), len(poses) - lag)
        gaps = np.convolve(
            ((poses[lag:] - poses[:-lag]) ** 2).sum(axis=1), np.ones(overlap) / overlap, "valid"
        )
        swings = (squares[lag:] - squares[:-lag]) / lag - (((sums[lag:] - sums[:-lag]) / lag) ** 2).sum(
            axis=1
        )
        misfits = gaps / (swings := swings[overlap:]).clip(1e-9)
        misfits[(misfits > MOST_MISFIT) | (swings < LEAST_SWING_M**2)] = np.inf
        row = len(misfits) - 1 if latest else int(misfits.argmin())
        best = min(best, (misfits[row] + SOONER * lag / RATE, row + overlap - 1, row + overlap - 1 + lag))
    return best


def _cycle(times: Floats, joints: Floats) -> Cycle:
    """From frames whose last repeats the first."""
    period_s, places, yaws = float(times[-1]), flat(joints[:, PELVIS]), np.unwrap(headings(joints))
    turn_rate = (yaws[-1] - yaws[0]) / period_s
    first_yaw, velocity = (
        (yaws - turn_rate * times).mean(),
        (places[-1] - places[0]) / arc(turn_rate, period_s),
    )
    path = velocity * arc(turn_rate, times)
    own = in_frame(joints, path + (places - path).mean(), first_yaw + turn_rate * times)
    own[..., 2] -= own[:, HALPE26.limb_joints, 2].min()
    bones = bones_of(own)
    bones += (bones[-1] - bones[0]) * (0.5 - times / period_s)[:, None, None]
    samples = CubicSpline(times, bones)(np.arange(SAMPLES) * period_s / SAMPLES)
    return Cycle(samples, period_s, velocity * np.exp(-1j * first_yaw), np.isfinite(joints[0, :, 0]))
