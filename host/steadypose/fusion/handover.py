"""Ends a track whose views now show someone else, so that they do not inherit its identity."""

import math

from steadypose.fusion.appearance import colour_distance, is_learned
from steadypose.fusion.records import ADULT_BONES_M, BONES, LIMBS_END, NOBODY, Detection, Track
from steadypose.fusion.tuning import UNLIKE_COLOUR
from steadypose.kernels.compiler import inline, kernel
from steadypose.kernels.records import Table
from steadypose.kernels.vectors import at, minus, norm

UNLIKE_S = 0.2
"""For this long all the views of someone who stayed in sight must show other clothes."""
JUMP_M = 0.08
"""Mean distance of the limb joints from their prediction, beyond which a track was not followed smoothly."""
SIZE_TOLERANCE = 0.2
"""One person's bones may seem to change by this share in all."""
LEAST_BONES = 8
"""So many bones must show a change of size."""

_SIZING_BONES = len(ADULT_BONES_M)


@inline
def _clothes_differ(track: Track, detections: Table[Detection]) -> bool:
    """Whether at least two views show clothes, and none of them the track's."""
    unlike = 0
    for v in range(track.view_count):
        distance = colour_distance(track.colours, detections[track.views[v]].colours)
        if distance <= UNLIKE_COLOUR:
            return False
        unlike += distance > UNLIKE_COLOUR
    return unlike > 1


@inline
def sizes_differ(bones: int, longer: int, first_m: float, second_m: float) -> bool:
    """From two sums over so many bones. Nearly all must be `longer`, or shorter: outliers are not enough."""
    is_uniform = bones >= LEAST_BONES and min(longer, bones - longer) <= 1
    return is_uniform and max(first_m, second_m) > (1 + SIZE_TOLERANCE) * min(first_m, second_m)


@inline
def _size_differs(track: Track) -> bool:
    bones, longer, seen, learned = 0, 0, 0.0, 0.0
    for bone in range(_SIZING_BONES):
        a, b = BONES[bone, 0], BONES[bone, 1]
        if track.ray_count[a] > 1 and track.ray_count[b] > 1 and track.length_weight[bone] > 1:
            length = norm(minus(at(track.raw, a), at(track.raw, b)))
            bones, longer = bones + 1, longer + (length > track.length[bone])
            seen, learned = seen + length, learned + track.length[bone]
    return sizes_differ(bones, longer, learned, seen)


@inline
def _jump(track: Track) -> float:
    total = count = 0.0
    for j in range(LIMBS_END):
        both = track.known[j] * (track.ray_count[j] > 1)
        total, count = total + both * norm(minus(at(track.raw, j), at(track.position, j))), count + both
    return total / count if count else math.inf


@kernel
def veto_handover(track: Track, time: float, dt: float, detections: Table[Detection]) -> bool:
    """Call it after triangulation. If it returns true, the track has ended and its views are unmatched."""
    if not is_learned(track):
        track.unlike_s = 0.0
    if track.view_count < 2 or not track.id:
        return False
    differs = is_learned(track) and _clothes_differ(track, detections)
    track.unlike_s = track.unlike_s + dt if differs else 0.0
    was_lost = time - track.confirmed > min(1.5 * dt, UNLIKE_S)
    if (differs and (was_lost or _jump(track) > JUMP_M)) or (was_lost and _size_differs(track)):
        track.unlike_s = 0.0
    elif track.unlike_s < UNLIKE_S:
        return False
    for v in range(track.view_count):
        detections[track.views[v]].track = NOBODY
    track.ended, track.view_count = 1, 0
    return True
