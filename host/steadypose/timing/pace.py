"""Notices a clip whose motion is too slow for gait or for gravity, as in slow motion that has no tag.

It looks at the largest person in one camera, so it needs no calibration, and finds a ramp in one clip alone.
"""

from collections.abc import Iterator
from itertools import islice, pairwise

import numpy as np
from scipy import ndimage, signal

from steadypose.fusion.tuning import MIN_SCORE
from steadypose.timing.intake import SKELETON
from steadypose.timing.takes import KEPT_VIEWS, CameraStream
from steadypose_common.arrays import Floats

TRUNK_SHARE = 0.29
"""The trunk is this share of a person's height. All lengths here are in heights."""
BLUR_S = 0.05
JUMP = 0.15
"""Hips that move farther from one frame to the next are someone else's."""
LONG_STEP = 0.26
"""People who take longer steps than this cannot take them slowly, since they fall from one to the next."""
SLOW_STEP_S = 1.25
"""No such step takes longer. In fourfold slow motion, even a runner's does."""
FEWEST_STEPS = 3
"""So many in a row must be too slow."""
MOST_DWELL = 0.4
"""Walking feet are near their widest for at most this share of a step. Someone who pauses there is not
walking.
"""
MOST_DIP = 0.1
"""A walker's hips sink by less than this, and those of someone who lunges by more."""
LEAST_LEAP = 0.08
WEAK_GRAVITY = 1.0
"""This is in heights a second squared. An adult falls with 5.7, and with 0.36 in fourfold slow motion."""
PARABOLIC = 0.06
"""A flight misses its parabola by less than this share of its height."""

_PARTS = np.array([SKELETON.indices((f"left_{it}", f"right_{it}")) for it in ("shoulder", "hip", "ankle")])


def too_slow(stream: CameraStream) -> str | None:
    """What is too slow and when, in words for the user."""
    for start_s, joints in _stretches(stream):
        joints = ndimage.gaussian_filter1d(joints, BLUR_S / stream.period, axis=0, mode="nearest")
        trunks = np.linalg.norm(np.subtract(*joints.mean(axis=2).swapaxes(0, 1)[:2]), axis=1)
        heights = ndimage.median_filter(trunks, round(1 / stream.period) | 1, mode="nearest") / TRUNK_SHARE
        for found in (
            _slow_steps(joints, heights, stream.period),
            _slow_flight(joints, heights, stream.period),
        ):
            if found:
                return f"at {start_s + found[0] * stream.period:.0f} s, {found[1]}"
    return None


def _stretches(stream: CameraStream) -> Iterator[tuple[float, Floats]]:
    """Each stretch that shows one person whole: its start, and (frames, 3 parts, 2 sides, 2) pixels."""
    times, frames = [0.0], list[Floats]()
    for time, view in [*islice(stream.views(), KEPT_VIEWS), (np.inf, None)]:
        parts = view.keypoints[:, _PARTS] if view else np.empty((0, 3, 2, 3))
        whole = parts[(parts[..., 2] >= MIN_SCORE).all(axis=(1, 2)), ..., :2]
        sizes = np.ptp(whole, axis=(1, 2)).max(axis=1)
        if view and not len(whole):
            continue
        own = whole[sizes.argmax()] if view else np.full((3, 2, 2), np.inf)
        if frames and (time - times[-1] > 0.5 or np.abs(own[1] - frames[-1][1]).max() > JUMP * sizes.max()):
            if times[-1] - times[0] > 1:
                even = np.searchsorted(
                    times, np.arange(times[0], times[-1], stream.period) - stream.period / 2
                )
                yield times[0], np.array(frames)[even]
            frames = []
        times[len(frames) :] = [time]
        frames.append(own)


def _slow_steps(joints: Floats, heights: Floats, period: float) -> tuple[int, str] | None:
    apart = np.linalg.norm(joints[:, 2, 0] - joints[:, 2, 1], axis=1) / heights
    hips = np.linalg.norm(joints[:, 1, :, None] - joints[:, 2, None], axis=-1).max(axis=(1, 2)) / heights
    strikes, in_a_row = signal.find_peaks(apart, prominence=LONG_STEP / 3)[0], 0
    for first, last in pairwise(strikes):
        own, widest = apart[first:last], min(apart[first], apart[last])
        is_step = widest > LONG_STEP and np.ptp(hips[first:last]) < MOST_DIP
        is_step = is_step and np.mean(own > 0.9 * widest + 0.1 * own.min()) < MOST_DWELL
        in_a_row = in_a_row + 1 if is_step and (last - first) * period > SLOW_STEP_S else 0
        if in_a_row == FEWEST_STEPS:
            return first, f"long steps take {(last - first) * period:.1f} s each, which is too slow for gait"
    return None


def _slow_flight(joints: Floats, heights: Floats, period: float) -> tuple[int, str] | None:
    height = float(np.median(heights))
    shoulders, hips, feet = (
        -joints[:, 0, :, 1].mean(axis=1),
        -joints[:, 1, :, 1].mean(axis=1),
        -joints[:, 2, :, 1].max(axis=1),
    )
    tops = signal.find_peaks(feet / height, prominence=LEAST_LEAP)[0]
    _, _, firsts, lasts = signal.peak_widths(feet, tops, rel_height=0.7)
    for first, last in zip(firsts.astype(int), lasts.astype(int) + 1, strict=True):
        times = period * np.arange(last - first)
        if times[-1] < 0.8:
            continue
        # Whoever walks away and back rises in the picture too, but by their feet alone.
        arcs, residuals, *_ = np.polyfit(
            times, np.column_stack([shoulders, hips, feet])[first:last] / height, 2, full=True
        )
        gravities, rise = -2 * arcs[0], np.ptp(hips[first:last]) / height
        is_flight = (
            gravities.min() > 0.6 * gravities.max() > 0
            and np.sqrt(residuals[1] / len(times)) < PARABOLIC * rise
        )
        if is_flight and gravities[1] < WEAK_GRAVITY and np.ptp(heights[first:last]) < rise * height:
            return first, f"a leap takes {times[-1]:.1f} s, which is too slow for gravity"
    return None
