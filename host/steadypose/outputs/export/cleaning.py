"""A track's joints as markers: measurements, with short gaps filled, and filtered without lag."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import signal
from scipy.interpolate import CubicSpline

from steadypose.body.contacts import spans
from steadypose.geometry.humanoid import median
from steadypose.geometry.kinematics import axes_along
from steadypose.outputs.export.tracks import BLOCK, Cleaning, Excerpt, Trajectory
from steadypose_common.arrays import Floats
from steadypose_proto.skeletons import HALPE26, LIMBS

LIMB_TOLERANCE = 0.17
"""A limb that is off by more than this share of its usual length has a wrong end. Sound ones scatter by 3 to
8%.
"""
FOOT_TOLERANCE_M = 0.07
"""The short way from an ankle to its heel or toes has this tolerance."""

_SOLES = tuple(
    (f"{side}_ankle", f"{side}_{end}")
    for side in ("left", "right")
    for end in ("heel", "big_toe", "small_toe")
)
_INNER, _OUTER = np.transpose(HALPE26.pairs(LIMBS + _SOLES))
"""These are the ends of each link, from the trunk outwards."""


class Block(NamedTuple):
    steps: range
    times: Floats
    joints: Floats
    """(frames, 26, 3). NaN where unknown."""
    heads: Floats
    """(frames, 3, 3), or NaN."""
    statuses: list[str]
    """Each is that of the run's frame at that time, and empty where the run does not have the person."""


def marker_blocks(track: Trajectory, size: int = BLOCK) -> Iterator[Block]:
    sample, rate = track.sample(), track.grid.rate
    lengths = median(np.linalg.norm(sample[:, _INNER] - sample[:, _OUTER], axis=-1))
    for excerpt in track.excerpts(size):
        times = track.grid.times(excerpt.wide)
        _drop_misfits(excerpt.raw, lengths)
        points = _filtered(filled(excerpt, times, rate, track.cleaning), rate, track.cleaning.cutoff_hz)
        _drop_misfits(points := points[excerpt.own], lengths)
        heads, times = axes_along(points[:, -2], points[:, -1]), times[excerpt.own]
        statuses = [*(it.value for it in excerpt.statuses), ""]
        frames = excerpt.frames_at(times, rate).tolist()
        yield Block(excerpt.steps, times, points[:, :-2], heads, [statuses[it] for it in frames])


def filled(excerpt: Excerpt, times: Floats, rate: float, cleaning: Cleaning) -> Floats:
    """(times, 28, 3) from the triangulated joints alone."""
    longest_s = cleaning.max_gap_s + 1.6 / rate
    points = np.stack(
        [_resampled(excerpt.stamps, it, times, longest_s, 0.5 / rate) for it in excerpt.raw.swapaxes(0, 1)], 1
    )
    if cleaning.motion:
        from steadypose.stages.motion.gaps import fill_gaps

        fill_gaps(times, points[:, :-2])
    return points


def _drop_misfits(points: Floats, lengths: Floats) -> None:
    """Drop, in place, the outer end of each link of a wrong length. What hangs from that end may be sound."""
    tolerances = np.append(LIMB_TOLERANCE * lengths[: len(LIMBS)], [FOOT_TOLERANCE_M] * len(_SOLES))
    for inner, outer, length, tolerance in zip(_INNER, _OUTER, lengths, tolerances, strict=True):
        found = np.linalg.norm(points[:, inner] - points[:, outer], axis=-1)
        points[np.abs(found - length) > tolerance, outer] = np.nan


def _filtered(points: Floats, rate: float, cutoff_hz: float) -> Floats:
    if not 0 < cutoff_hz < rate / 2:
        return points
    # Each of the two passes has a higher cut-off, so that together they are 3 dB down at the stated one.
    each_hz = rate / math.pi * math.atan(math.tan(math.pi * cutoff_hz / rate) / (2**0.5 - 1) ** 0.25)
    sections = signal.butter(2, each_hz, fs=rate, output="sos")
    for own in points.swapaxes(0, 1):
        for start, end in spans(np.isfinite(own[:, 0])):
            padding = min(end - start - 1, math.ceil(3 * rate / cutoff_hz))
            own[start:end] = signal.sosfiltfilt(sections, own[start:end], axis=0, padlen=padding)
    return points


def _resampled(stamps: Floats, points: Floats, times: Floats, longest_s: float, near_s: float) -> Floats:
    """A cubic spline through each stretch of known points that has no longer gap. NaN between them."""
    known, result = np.isfinite(points[:, 0]), np.full((len(times), 3), np.nan)
    stamps, points = stamps[known], points[known]
    for rows in (
        np.split(np.arange(len(stamps)), np.flatnonzero(np.diff(stamps) > longest_s) + 1)
        if len(stamps)
        else ()
    ):
        own = stamps[rows]
        span = slice(*np.searchsorted(times, [own[0] - near_s, own[-1] + near_s]))
        result[span] = (
            CubicSpline(own, points[rows])(times[span].clip(own[0], own[-1]))
            if len(own) > 1
            else points[rows]
        )
    return result
