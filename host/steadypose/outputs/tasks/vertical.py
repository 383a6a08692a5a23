"""Squats, rising from a chair, and jumps. The height of the hips' middle shows their repetitions."""

from itertools import pairwise

import numpy as np
from scipy import ndimage, signal

from steadypose.body.contacts import spans
from steadypose.outputs.tasks.movement import BOTH, EVENT_S, Movement, Repetition, Value, duration
from steadypose_common.arrays import Floats

ONSET = 0.1
"""A phase begins or ends where the hips have this share of their way behind or before them."""
SHALLOWEST_SQUAT = 0.1
"""A squat lowers the hips by at least so many leg lengths."""
LIKE_THE_DEEPEST = 0.4
"""A dip of less than this share of the trial's deepest is a shift of weight."""
LOWEST_SEAT = 0.2
"""Rising from a seat lifts the hips by at least so many leg lengths."""
AIRBORNE_M = 0.03
"""Someone is in the air while both feet are so far above their ground."""
LEAST_JUMP_M = 0.06
"""The feet must get this high in a jump."""
LONGEST_FLIGHT_S = 1.2
STILL_M_S = 0.12
"""Hips that rise or sink more slowly than this may be standing."""
STRAIGHT_M = 0.03
"""They are, if they are also within this of the highest that they stay at."""
GRAVITY = 9.81


def squats(movement: Movement) -> list[Repetition] | str:
    heights, found = movement.hips_m, []
    depths = np.nan_to_num(_standing_m(movement) - heights)
    least = max(SHALLOWEST_SQUAT * movement.leg_m, LIKE_THE_DEEPEST * depths.max())
    bottoms = signal.find_peaks(depths, height=least, prominence=least)[0]
    for before, bottom, after in zip([0, *bottoms], bottoms, [*bottoms[1:], len(heights)], strict=False):
        # Someone who does not quite straighten between two squats starts from lower down.
        tops = [np.fmax.reduce(heights[it]) for it in (slice(before, bottom), slice(bottom, after))]
        lowest, tops = heights[bottom], np.minimum(tops, heights[bottom] + depths[bottom])
        start, down, up, end = (
            _crossing(movement, heights, lowest + share * (top - lowest), bottom, way)
            for share, top, way in (
                (1 - ONSET, tops[0], -1),
                (ONSET, tops[0], -1),
                (ONSET, tops[1], 1),
                (1 - ONSET, tops[1], 1),
            )
        )
        if (
            np.isfinite(start + end)
            and np.nanmax(_clearances(movement)[movement.during(start, end)]) < LEAST_JUMP_M
        ):
            turn = (down + up) / 2
            values = [
                movement.length("depth", depths[bottom]),
                duration("duration", start, end),
                duration("descent_time", start, turn),
                duration("ascent_time", turn, end),
                movement.rising_speed(turn, end),
                *_whole_body(movement, *_widened(start, end)),
            ]
            found.append(Repetition(BOTH, {"descent": start, "bottom": turn, "upright": end}, values))
    return (
        found
        or "the hips never sank by a tenth of a leg's length and rose again, with the feet on the ground"
    )


def rises(movement: Movement) -> list[Repetition] | str:
    heights, found = movement.hips_m, []
    low, high = np.nanpercentile(heights, [2, 98])
    levels = np.sign(np.round(2 * np.nan_to_num((heights - low) / (high - low + 1e-9) - 0.5)))
    levels *= high - low > LOWEST_SEAT * movement.leg_m
    # Each stay is a stretch of sitting or of standing, which goes on until the other is reached.
    frames = np.flatnonzero(levels)
    stays = np.split(frames, np.flatnonzero(np.diff(levels[frames])) + 1)
    for number, (seated, upright) in enumerate(pairwise(stays)):
        if levels[seated[0]] > 0:
            continue
        seat, top = np.percentile(heights[seated], 25), np.percentile(heights[upright], 75)
        off, up = seat + ONSET * (top - seat), top - ONSET * (top - seat)
        events = {
            "seat_off": _crossing(movement, -heights, -off, upright[0], -1),
            "upright": _crossing(movement, heights, up, seated[-1], 1),
        }
        if not np.isfinite(sum(events.values())):
            continue
        values = [
            duration("rise_time", events["seat_off"], events["upright"]),
            movement.length("rise", top - seat),
            movement.rising_speed(*events.values()),
            *_whole_body(movement, *_widened(events["seat_off"], events["upright"])),
        ]
        for again in stays[number + 2 : number + 3]:
            sinking, down = (
                _crossing(movement, heights, up, again[0], -1),
                _crossing(movement, -heights, -off, upright[-1], 1),
            )
            values += [duration("sitting_down_time", sinking, down)] if np.isfinite(sinking + down) else []
        found.append(Repetition(BOTH, events, values))
    return found or "the hips never rose by a fifth of a leg's length, from sitting to standing"


def jumps(movement: Movement) -> list[Repetition] | str:
    heights, clearances, standing, found = movement.hips_m, _clearances(movement), _standing_m(movement), []
    for first, last in spans(clearances > AIRBORNE_M):
        top = first + int(np.nan_to_num(heights[first:last]).argmax())
        take_off, landing = (_crossing(movement, -clearances, -AIRBORNE_M, top, way) for way in (-1, 1))
        if not (
            landing - take_off < LONGEST_FLIGHT_S
            and min(clearances[top], heights[top] - standing) > LEAST_JUMP_M
        ):
            continue
        bottom = first
        while bottom and heights[bottom - 1] < heights[bottom]:
            bottom -= 1
        depth, flight_s = standing - heights[bottom], landing - take_off
        start = _crossing(movement, heights, standing - 2 * ONSET * depth, bottom, -1)
        events = {
            "descent": start,
            "bottom": _turn(movement, bottom)[0],
            "take_off": take_off,
            "landing": landing,
        }
        events = {name: time for name, time in events.items() if np.isfinite(time)}
        by_flight = GRAVITY * flight_s**2 / 8
        values = [
            movement.length("jump_height", _turn(movement, top)[1] - standing),
            duration("flight_time", take_off, landing),
            Value("flight_height", BOTH, "m", by_flight, by_flight * 2 * np.sqrt(2) * EVENT_S / flight_s),
            movement.length("depth", depth),
            *[duration("time_to_take_off", start, take_off)] * ("descent" in events),
            movement.rising_speed(events["bottom"], take_off),
            *_whole_body(movement, min(events.values()), landing),
        ]
        found.append(Repetition(BOTH, events, values))
    return (
        found
        or f"both feet were never {100 * LEAST_JUMP_M:.0f} cm in the air between a take-off and a landing"
    )


def _whole_body(movement: Movement, start: float, end: float) -> list[Value]:
    return [movement.mass_travel(start, end), movement.peak_lean(start, end), *movement.extremes(start, end)]


def _widened(start: float, end: float) -> tuple[float, float]:
    """The span with the slow beginning and end that its events leave out. A knee bends much in those."""
    return start - 0.3, end + 0.3


def _standing_m(movement: Movement) -> float:
    """The height of the hips of someone who stands upright and still."""
    heights, rate = movement.hips_m, 1 / (movement.times[1] - movement.times[0])
    speeds = ndimage.maximum_filter1d(
        np.nan_to_num(np.abs(np.gradient(heights)) * rate, nan=1), round(0.15 * rate) | 1
    )
    grounded = heights[np.isfinite(heights) & (_clearances(movement) < AIRBORNE_M)]
    still = heights[(speeds < STILL_M_S) & (_clearances(movement) < AIRBORNE_M)]
    if not len(still) or still.max() < np.percentile(grounded, 75) - STRAIGHT_M:
        return float(np.percentile(grounded, 90)) if len(grounded) else np.nan
    return float(np.median(still[still > np.percentile(still, 90) - STRAIGHT_M]))


def _clearances(movement: Movement) -> Floats:
    """(frames,) the height of the lowest heel or toe above where it usually is."""
    lowest = np.minimum(movement.walk.heels[..., 2], movement.walk.toes[..., 2]).min(axis=1)
    return lowest - np.percentile(lowest, 30)


def _crossing(movement: Movement, values: Floats, level: float, frame: int, way: int) -> float:
    """When the values first reach up to this level, from a frame on or back. It is NaN if that is not
    seen.
    """
    ahead, times = values[frame::way], movement.times[frame::way]
    at = int((~(ahead < level)).argmax())
    is_seen = at > 0 and np.isfinite(ahead[at])
    return float(np.interp(level, ahead[at - 1 : at + 1], times[at - 1 : at + 1])) if is_seen else np.nan


def _turn(movement: Movement, frame: int) -> tuple[float, float]:
    """The time and the height at which the hips turn near this frame, by a parabola."""
    time, near = movement.times[frame], movement.hips_m[max(frame - 1, 0) : frame + 2]
    if len(near) < 3 or not abs(bend := near[0] - 2 * near[1] + near[2]) > 0:
        return time, movement.hips_m[frame]
    shift = np.clip((near[0] - near[2]) / (2 * bend), -1, 1)
    return time + shift * (movement.times[1] - movement.times[0]), near[1] - bend * shift**2 / 2
