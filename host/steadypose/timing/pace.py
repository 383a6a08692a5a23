"""Notices a clip whose motion is too slow for gait or for gravity, as in slow motion that has no tag.

It looks at the largest person in one camera, so it needs no calibration, and finds a ramp in one clip alone.
"""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy import ndimage

from steadypose.fusion.tuning import MIN_SCORE
from steadypose.timing.intake import SKELETON
from steadypose.timing.takes import KEPT_VIEWS, CameraStream
from steadypose_common.arrays import Floats

TRUNK_SHARE = 0.29
"""The trunk is this share of a person's height. All lengths here are in heights."""
BLUR_S = 0.1
JUMP = 0.15
"""Hips that move farther from one frame to the next are someone else's."""
SLOW_SWING_S = 1.15
"""A leg swings as a pendulum, so even a slow patient's takes less. In fourfold slow motion it takes 1.5 s."""
SWINGING = 0.25
"""A foot swings while it has this share of its top speed."""
LEAST_SWING = 0.2
"""A foot that ends less far from where it began has taken no step."""
FEWEST_STEPS = 3
"""So many steps in a row are judged together."""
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
        if frames and np.abs(own[2, ::-1] - frames[-1][2]).sum() < np.abs(own[2] - frames[-1][2]).sum() / 2:
            own = own[:, ::-1]  # The network has exchanged the legs.
        times[len(frames) :] = [time]
        frames.append(own)


def _peaks(values: Floats, share: float) -> Iterator[tuple[int, int, int, float]]:
    """Each peak's first and last place within this share of its prominence, its top, and that prominence.

    SciPy has this too, but importing its signal package would add a tenth to the time of a short take.
    """
    for top in (1 + np.flatnonzero((values[1:-1] > values[:-2]) & (values[1:-1] >= values[2:]))).tolist():
        sides = [it[np.maximum.accumulate(it) <= values[top]] for it in (values[top::-1], values[top:])]
        prominence = values[top] - max(it.min() for it in sides)
        before, after = (int((it <= values[top] - share * prominence).argmax()) for it in sides)
        if prominence > 0:
            yield top - before, top + after, top, prominence


def _slow_steps(joints: Floats, heights: Floats, period: float) -> tuple[int, str] | None:
    swings = []
    for foot in joints[:, 2].swapaxes(0, 1):
        speeds = np.pad(np.linalg.norm(np.diff(foot, axis=0), axis=1) / heights[1:], 1)
        for first, last, top, prominence in _peaks(speeds, 1 - SWINGING):
            last = min(last, len(foot)) - 1
            is_swing = prominence > (1 - SWINGING) * speeds[top]
            if is_swing and math.dist(foot[first], foot[last]) > LEAST_SWING * heights[first]:
                swings.append((first, last))
    swings.sort()
    for at in range(len(swings) - FEWEST_STEPS + 1):
        firsts, lasts = np.transpose(swings[at : at + FEWEST_STEPS])
        # In gait the feet take turns, without a pause. Someone who is wheeled along moves both at once.
        lengths, gaps = lasts - firsts, firsts[1:] - lasts[:-1]
        swing_s = period * np.median(lengths)  # A slip of the network may cut one of them short.
        if swing_s > SLOW_SWING_S and np.abs(gaps).max() < 0.7 * lengths.min():
            return firsts[0], f"each step takes {swing_s:.1f} s, which is too slow for gait"
    return None


def _slow_flight(joints: Floats, heights: Floats, period: float) -> tuple[int, str] | None:
    height = float(np.median(heights))
    shoulders, hips, feet = (
        -joints[:, 0, :, 1].mean(axis=1),
        -joints[:, 1, :, 1].mean(axis=1),
        -joints[:, 2, :, 1].max(axis=1),
    )
    for first, last, _, prominence in _peaks(feet / height, 0.7):
        times = period * np.arange(last - first)
        if prominence < LEAST_LEAP or times[-1] < 0.8:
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
