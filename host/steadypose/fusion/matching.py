"""Which detection shows which track, and whether its left and right are exchanged."""

import math

from steadypose.fusion.appearance import colour_clash
from steadypose.fusion.records import (
    ARMS_END,
    FEET_END,
    LOWER,
    MAX_VIEWS,
    NOBODY,
    TWINS_END,
    UPPER,
    CameraRow,
    Detection,
    Track,
)
from steadypose.fusion.tuning import (
    BODY_RADIUS_M,
    BROADEST_HIPS_M,
    BROADEST_SHOULDERS_M,
    CLEAR_TWIST_M,
    COLOUR_PENALTY_M,
    FAR_JOINT_M,
    MIRROR_PENALTY_M,
    REPORT_UNSEEN_S,
    SIDE_CREDIT_S,
    STALE_SIDES_M_S,
)
from steadypose.kernels.compiler import inline, kernel
from steadypose.kernels.records import Table
from steadypose.kernels.vectors import Vector, at, dot, minus, norm, plus, put, ray_to_point, vector
from steadypose_common.arrays import Floats


@inline
def at_capture_time(track: Track, j: int, detection: Detection) -> Vector:
    """Where a joint was at the detection's capture time."""
    return plus(at(track.position, j), at(track.velocity, j), detection.time_offset)


@inline
def passes_near(detection: Detection, track: Track, radius_m: float) -> bool:
    residual = ray_to_point(vector(track.centre), vector(detection.origin), vector(detection.axis))
    return dot(residual, residual) < radius_m * radius_m


@inline
def _miss(track: Track, j: int, detection: Detection, k: int) -> tuple[float, float]:
    """The weighted distance of joint `j` from ray `k`, and its weight."""
    residual = ray_to_point(
        at_capture_time(track, j, detection), vector(detection.origin), at(detection.direction, k)
    )
    weight = detection.weight[k] * track.known[j]
    return weight * min(norm(residual), FAR_JOINT_M), weight


@inline
def _either_way(track: Track, detection: Detection, start: int) -> tuple[float, float, bool]:
    """Sums of `_miss` over arms or legs for the better way round, and whether that is the mirrored one."""
    straight = weights = crossed = crossed_weights = 0.0
    for pair in range(4):  # the fourth does not count, and only fills a vector register
        left, right, counts = start + 2 * pair, start + 2 * pair + 1, 1.0 * (pair < 3)
        a, b = _miss(track, left, detection, left), _miss(track, right, detection, right)
        straight, weights = straight + counts * (a[0] + b[0]), weights + counts * (a[1] + b[1])
        a, b = _miss(track, left, detection, right), _miss(track, right, detection, left)
        crossed, crossed_weights = crossed + counts * (a[0] + b[0]), crossed_weights + counts * (a[1] + b[1])
    stale_m = STALE_SIDES_M_S * max(track.unseen[start] - REPORT_UNSEEN_S, 0.0)
    crossed += (MIRROR_PENALTY_M + stale_m) * crossed_weights
    if crossed * weights < straight * crossed_weights:
        return crossed, crossed_weights, True
    return straight, weights, False


@kernel
def compare(track: Track, detection: Detection) -> tuple[float, int]:
    """The mismatch in metres, and the halves of the body that fit better mirrored."""
    arms, arm_weights, arms_mirrored = _either_way(track, detection, 0)
    legs, leg_weights, legs_mirrored = _either_way(track, detection, ARMS_END)
    weights = arm_weights + leg_weights
    distance = (arms + legs) / weights if weights else math.inf
    mismatch = distance + COLOUR_PENALTY_M * colour_clash(track.colours, detection.colours)
    return mismatch, UPPER * arms_mirrored + LOWER * legs_mirrored


@inline
def half_of(j: int) -> int:
    return LOWER if ARMS_END <= j < FEET_END else UPPER


@kernel
def exchange_sides(columns: Floats, halves: int) -> None:
    """Exchange left and right in a (3, joints) array, in these halves of the body."""
    for j in range(0, TWINS_END, 2):
        if halves & half_of(j):
            left, right = at(columns, j), at(columns, j + 1)
            put(columns, j, right)
            put(columns, j + 1, left)


@kernel
def mirror(detection: Detection, halves: int) -> None:
    exchange_sides(detection.direction, halves)
    for j in range(0, TWINS_END, 2):
        if halves & half_of(j):
            detection.weight[j], detection.weight[j + 1] = detection.weight[j + 1], detection.weight[j]
    detection.mirrored ^= halves


@kernel
def attach(tracks: Table[Track], t: int, detections: Table[Detection], s: int, mirrored: int) -> None:
    track, detection = tracks[t], detections[s]
    if mirrored:
        mirror(detection, mirrored)
    detection.track, track.last_camera = t, detection.camera
    if detection.trusted and track.view_count < MAX_VIEWS:
        track.views[track.view_count] = s
        track.view_count += 1


@kernel
def nominate(detection: Detection, tracks: Table[Track]) -> None:
    """Note the best track whose gate holds the detection, and that has none from this camera yet."""
    detection.candidate, detection.mismatch = NOBODY, math.inf
    for t in range(len(tracks)):
        track = tracks[t]
        if track.last_camera != detection.camera and passes_near(detection, track, BODY_RADIUS_M):
            mismatch, mirrored = compare(track, detection)
            tolerance = detection.tolerance * norm(minus(vector(track.centre), vector(detection.origin)))
            if track.gate and mismatch < min(track.gate + tolerance, detection.mismatch):
                detection.candidate, detection.mismatch, detection.candidate_mirrored = t, mismatch, mirrored


@kernel
def match_view(camera: CameraRow, detections: Table[Detection], tracks: Table[Track]) -> None:
    """Give one camera's detections to the tracks, best fit first."""
    for s in range(camera.first, camera.end):
        if detections[s].track == NOBODY:
            nominate(detections[s], tracks)
    while True:
        best, lowest = NOBODY, math.inf
        for s in range(camera.first, camera.end):
            if detections[s].track == NOBODY and detections[s].mismatch < lowest:
                best, lowest = s, detections[s].mismatch
        if best == NOBODY:
            return
        detection = detections[best]
        if tracks[detection.candidate].last_camera == detection.camera:
            nominate(detection, tracks)
        else:
            attach(tracks, detection.candidate, detections, best, detection.candidate_mirrored)


@kernel
def _exchange_halves(track: Track, detections: Table[Detection], halves: int) -> None:
    for columns in (track.position, track.velocity):
        exchange_sides(columns, halves)
    for v in range(track.view_count):
        mirror(detections[track.views[v]], halves)
    track.exchanged = 1


@kernel
def follow_majority(track: Track, detections: Table[Detection], dt: float) -> None:
    """Exchange the track's left and right if all views had to be mirrored to fit, or most for long.

    The halves of the body vote together, since one that turned alone would twist the trunk backwards.
    """
    track.exchanged = 0
    if track.view_count < 2:
        return
    total, all_against = 0.0, 0
    for index, half in enumerate((UPPER, LOWER)):
        against = 0
        for v in range(track.view_count):
            against += detections[track.views[v]].mirrored & half != 0
        credit = track.side_credit[index] + (1 - 2 * against / track.view_count) * dt
        track.side_credit[index] = min(max(credit, -SIDE_CREDIT_S), SIDE_CREDIT_S)
        total, all_against = total + track.side_credit[index], all_against + against
    if total < 0 or all_against == 2 * track.view_count:
        _exchange_halves(track, detections, UPPER | LOWER)
        track.side_credit[0] = track.side_credit[1] = 0.0


@inline
def _twist(joints: Floats, known: Floats) -> tuple[float, int]:
    """The metres by which the narrower of shoulders and hips runs against the other, and its left joint."""
    shoulders, hips = (
        minus(at(joints, 0), at(joints, 1)),
        minus(at(joints, ARMS_END), at(joints, ARMS_END + 1)),
    )
    is_known = min(known[0], known[1], known[ARMS_END], known[ARMS_END + 1]) > 0
    against_m = -dot(shoulders, hips) / (max(norm(shoulders), norm(hips)) + 1e-9) if is_known else 0.0
    return against_m, 0 if norm(shoulders) < norm(hips) else ARMS_END


@kernel
def exchange_twisted_half(track: Track, detections: Table[Detection]) -> bool:
    """If the views show shoulders that face away from the hips, exchange the half with less support."""
    if track.view_count < 2 or _twist(track.raw, track.ray_count)[0] < CLEAR_TWIST_M:
        return False
    weaker = 0 if track.side_credit[0] < track.side_credit[1] else 1
    _exchange_halves(track, detections, LOWER if weaker else UPPER)
    track.side_credit[weaker] *= -1
    return True


@kernel
def untwist(track: Track) -> None:
    """A girdle that is seen from its side may come out the wrong way round, while its limbs are right."""
    against_m, left = _twist(track.position, track.known)
    if against_m > 0:
        first, second = at(track.position, left), at(track.position, left + 1)
        put(track.position, left, second)
        put(track.position, left + 1, first)


@kernel
def undo_false_mirrors(track: Track, detections: Table[Detection]) -> bool:
    """Undo any mirroring that has made a body too broad. Returns whether there was any.

    Two views from opposite sides meet either way round, so a track with the wrong sides would persist.
    """
    undone = False
    for half, left, broadest_m in ((UPPER, 0, BROADEST_SHOULDERS_M), (LOWER, ARMS_END, BROADEST_HIPS_M)):
        seen = min(track.ray_count[left], track.ray_count[left + 1]) > 1
        if seen and norm(minus(at(track.raw, left), at(track.raw, left + 1))) > broadest_m:
            for v in range(track.view_count):
                if detections[track.views[v]].mirrored & half:
                    mirror(detections[track.views[v]], half)
                    undone = True
    return undone
