"""Heel strikes, toe-offs and strides, from the paths of the heels, toes and pelvis.

In a walk, a foot swings while it overtakes the pelvis: from the toe's farthest behind it to the heel's
farthest ahead, as in Zeni's method. A runner's foot is in the air at both those times, so it swings until its
heel or toe has nearly stopped.
"""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from steadypose.body.contacts import SPEED_BLUR_S, spans
from steadypose.geometry.humanoid import SIDES
from steadypose.geometry.kinematics import unit
from steadypose_common.arrays import Floats

LANDED_M_S = 1.0
"""A runner's heel or toe that is slower is on the ground."""
WALK_TO_RUN_M_S = (1.7, 2.3)
"""People break into a run at about 2 m/s. Between these paces one rule fades into the other."""
HEADING_BLUR_S = 0.3
"""The deviation of the Gaussian that takes the pelvis's sway out of its heading and speed."""
SHORTEST_SWING = 0.2
"""A foot must gain so many leg lengths on the pelvis. Less is a shuffle."""
SETTLING_S = 0.04
"""A heel's place is taken so long after its strike, when an error in that time no longer matters."""
DURATION_S = (0.4, 4.0)
"""These bound the duration of a stride, from a sprint to a very slow walk."""
SHORTEST_STRIDE = 0.39
"""A stride is at least so many leg lengths long."""
STANCE_SHARE = (0.15, 0.85)
"""These bound the stance, from a sprint to a very slow walk."""
LEAST_STEP_SHARE = 0.2
"""Each of a stride's two steps takes at least this share of its time. That allows a heavy limp."""
MOST_SETBACK = 0.15
"""In step-to gait one foot only draws level. It may land this share of the stride behind the other."""
MOST_TURN = math.radians(45)
"""This is the largest angle between where the pelvis faces and where the stride goes, at any time in it."""
MOST_LEAN = math.radians(45)
"""The trunk leans by at most this."""
MOST_BOUNCE = 0.25
"""The pelvis rises and falls by at most so many leg lengths about a straight line. More is a leap, or sitting
down.
"""
RHYTHM = 1.35
"""Neighbouring strides' times differ by at most this factor. A dancer's odd step forwards has no such
neighbour.
"""
BELT_M_S = 0.3
"""Supporting feet that go backwards faster than this under a pelvis that stays are on a treadmill."""
BELT_S = 3.0
"""The time over which a belt's speed is taken."""

HEEL_STRIKE = "heel_strike"
TOE_OFF = "toe_off"


class Walk(NamedTuple):
    """The feet and pelvis of one person, on an even grid of times. Pairs are left and right."""

    times: Floats
    pelvis: Floats
    """(frames, 3)."""
    axes: Floats
    """(frames, 3, 3) world from the hips."""
    heels: Floats
    """(frames, 2, 3)."""
    toes: Floats
    seen: NDArray[np.bool_]
    """(frames, 2): whether each foot was measured."""


class GaitEvent(NamedTuple):
    time: float
    side: str
    event: str


class Stride(NamedTuple):
    """A stride runs from a heel strike to that heel's next. Its values are in seconds and metres."""

    side: str
    start: float
    duration: float
    length: float
    width: float
    """This is measured from this heel's line of progress to the other heel's strike. It is negative if the
    feet cross.
    """
    speed: float
    stance_share: float
    step_length: float
    """This is measured from the other heel's strike to this one's last, along the stride."""
    step_duration: float


class Gait(NamedTuple):
    events: list[GaitEvent]
    strides: list[Stride]
    why_none: str
    """Where there is no stride, this says why."""


def find_gait(walk: Walk, leg_m: float) -> Gait:
    """The gait, in order of time. Events are those of strides, and of the steps just before and after
    them.
    """
    if len(walk.times) < 3:
        return Gait([], [], "they were seen for under three frames")
    rate = 1 / (walk.times[1] - walk.times[0])
    forward = ndimage.gaussian_filter1d(walk.axes[..., 0], HEADING_BLUR_S * rate, axis=0, mode="reflect")
    forward = np.nan_to_num(unit(forward * [1, 1, 0]))

    feet = np.gradient(np.stack([walk.heels, walk.toes], axis=2), axis=0) * rate
    ahead, pelvis = (
        np.einsum("fspi,fi->fsp", feet, forward),
        (np.gradient(walk.pelvis, axis=0) * forward).sum(1) * rate,
    )
    belt = _belt(pelvis, ahead.mean(axis=2), rate)
    over_ground = np.linalg.norm(feet + (belt[:, None] * forward)[:, None, None], axis=-1)
    pace = ndimage.gaussian_filter1d(pelvis + belt, HEADING_BLUR_S * rate, mode="reflect")
    running = np.interp(pace, WALK_TO_RUN_M_S, [0, 1])[:, None, None]
    swinging = (1 - running) * (ahead - pelvis[:, None, None])
    swinging += running * (over_ground.min(axis=-1, keepdims=True) - LANDED_M_S)
    least = SHORTEST_SWING * leg_m * rate
    events = sorted(
        it for s in range(len(SIDES)) for it in _swings(walk, s, swinging[:, s, 0], swinging[:, s, 1], least)
    )
    carried = np.cumsum(belt[:, None] * forward, axis=0) / rate
    walk = walk._replace(pelvis=walk.pelvis + carried, heels=walk.heels + carried[:, None])
    tried = [_stride(walk, events[e : e + 5], leg_m) for e in range(len(events) - 4)]
    cycles = {e: it for e, it in enumerate(tried) if isinstance(it, Stride)}
    strides = {
        e: it for e, it in cycles.items() if _is_repeated(walk, it, [cycles.get(e - 2), cycles.get(e + 2)])
    }
    kept = {e + later for e in strides for later in range(5)}
    for e, it in strides.items():
        for outer, inner in [(e - k, e - k + 4) for k in (1, 2, 3)] + [(e + k + 4, e + k) for k in (1, 2, 3)]:
            if 0 <= outer < len(events) and events[outer][1:] == events[inner][1:]:
                kept |= {outer} if _in_rhythm(abs(events[outer].time - events[inner].time), it) else set()
    return Gait(
        [events[e] for e in sorted(kept)],
        list(strides.values()),
        "" if strides else _why_none(walk, events, tried),
    )


def _why_none(walk: Walk, events: list[GaitEvent], tried: list[Stride | str | None]) -> str:
    if causes := Counter(
        "the steps had no steady rhythm" if isinstance(it, Stride) else it for it in tried if it
    ):
        return causes.most_common(1)[0][0]
    if (share := walk.seen.all(axis=1).mean()) < 0.5:
        return f"two cameras saw both feet in only {share:.0%} of the frames"
    if len(events) > 5:
        return "the feet did not take turns to step forwards"
    return (
        f"the feet swung forwards only {(len(events) + 1) // 2} times, and a stride needs three heel strikes"
    )


def _in_rhythm(duration: float, stride: Stride) -> bool:
    return abs(math.log(duration / stride.duration)) < math.log(RHYTHM)


def _is_repeated(walk: Walk, stride: Stride, neighbours: list[Stride | None]) -> bool:
    """Whether the other foot strides too, just before or after; or else was not seen for long enough to."""
    if any(other and _in_rhythm(other.duration, stride) for other in neighbours):
        return True
    ends = stride.start + stride.duration * np.array([-RHYTHM / 2, 0, 1, 1 + RHYTHM / 2])
    frames = np.searchsorted(walk.times, ends)
    return not any(
        start > 0 and end < len(walk.times) and walk.seen[start:end].all()
        for start, end in frames.reshape(2, 2)
    )


def _belt(pelvis: Floats, feet: Floats, rate: float) -> Floats:
    """(frames,) how fast the ground goes backwards, from the forward speeds of the pelvis and each foot."""
    size = 2 * round(BELT_S * rate / 2) + 1
    slowest_foot = ndimage.gaussian_filter1d(feet, SPEED_BLUR_S * rate, axis=0).min(axis=1)
    belt = -ndimage.percentile_filter(slowest_foot, 35, size, mode="reflect")  # a runner flies half the time
    stays = np.abs(ndimage.uniform_filter1d(pelvis, size, mode="reflect")) < belt / 4
    return np.where(stays & (belt > BELT_M_S), belt, 0)


def _swings(walk: Walk, s: int, heel: Floats, toe: Floats, least: float) -> list[GaitEvent]:
    """`heel` and `toe` are speeds beyond that of a swing, whose sum over one must reach `least`."""
    events, last = [], len(heel) - 1
    for start, end in spans(heel + toe > 0):
        if (heel + toe)[start:end].sum() / 2 < least * (1 if start and end <= last else 0.25):
            continue
        middle = start + int(np.minimum(heel, toe)[start:end].argmax())
        before, after = middle, middle
        while before and toe[before] > 0:
            before -= 1
        while after < last and heel[after] > 0:
            after += 1
        for kind, speeds, f in ((TOE_OFF, toe, before), (HEEL_STRIKE, heel, after - 1)):
            if 0 <= f < last and speeds[f] * speeds[f + 1] < 0 and walk.seen[f : f + 2, s].all():
                share = speeds[f] / (speeds[f] - speeds[f + 1])
                events.append(
                    GaitEvent(float(np.interp(share, [0, 1], walk.times[f : f + 2])), SIDES[s], kind)
                )
    return events


def _stride(walk: Walk, events: list[GaitEvent], leg_m: float) -> Stride | str | None:
    """The stride of five events, or why they are none. It is None if they are not in a stride's order."""
    first, *between, last = events
    side, by_kind = first.side, {(it.side == first.side, it.event): it.time for it in between}
    if not first[1:] == last[1:] == (side, HEEL_STRIKE) or len(by_kind) < 3 or (True, HEEL_STRIKE) in by_kind:
        return None
    s, duration, other_strike = SIDES.index(side), last.time - first.time, by_kind[False, HEEL_STRIKE]
    start, end = np.searchsorted(walk.times, [first.time, last.time])
    during = slice(start - 1, end + 1)

    settling_s = min(SETTLING_S, walk.times[-1] - last.time)

    def heel(foot: int, strike: float) -> Floats:
        after = int(np.searchsorted(walk.times, strike + settling_s).clip(1, len(walk.times) - 1))
        times, places = walk.times[after - 1 : after + 1], walk.heels[after - 1 : after + 1, foot, :2]
        return np.array([np.interp(strike + settling_s, times, it) for it in places.T])

    way, step = heel(s, last.time) - heel(s, first.time), heel(1 - s, other_strike) - heel(s, first.time)
    length, stance = math.hypot(*way), (by_kind[True, TOE_OFF] - first.time) / duration
    if length < SHORTEST_STRIDE * leg_m:
        return f"the strides were under {SHORTEST_STRIDE * leg_m:.2f} m long"
    along, heights = way / length, walk.pelvis[during, 2]
    bounce = np.ptp(heights - np.linspace(heights[0], heights[-1], len(heights)))
    rules = {
        "the feet were hidden for part of each stride": walk.seen[during].all(),
        f"the strides did not last {DURATION_S[0]:g} to {DURATION_S[1]:g} s": DURATION_S[0]
        < duration
        < DURATION_S[1],
        "the steps went sideways, or the body turned": (
            unit(walk.axes[during, :2, 0]) @ along > math.cos(MOST_TURN)
        ).all(),
        "the trunk was not upright": (walk.axes[during, 2, 2] > math.cos(MOST_LEAN)).all(),
        "the hips rose or sank too far for gait": bounce < MOST_BOUNCE * leg_m,
        "a foot was nearly always up, or nearly always down": STANCE_SHARE[0] < stance < STANCE_SHARE[1],
        "the two steps were too unlike": abs((other_strike - first.time) / duration - 0.5)
        < 0.5 - LEAST_STEP_SHARE
        and abs(step @ along / length - 0.5) < 0.5 + MOST_SETBACK,
    }
    if broken := next((rule for rule, holds in rules.items() if not holds), None):
        return broken
    width = float(along[0] * step[1] - along[1] * step[0]) * (1 if s else -1)
    own_step = length - float(step @ along), last.time - other_strike
    return Stride(side, first.time, duration, length, width, length / duration, stance, *own_step)
