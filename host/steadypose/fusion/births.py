"""New people, from the detections that no track took."""

import math

from steadypose.fusion.appearance import NO_COLOUR, colour_clash
from steadypose.fusion.matching import attach, compare, passes_near
from steadypose.fusion.records import (
    ADULT_BONES_M,
    ARMS_END,
    BONE_COUNT,
    BONES,
    JOINTS,
    LIMBS_END,
    NOBODY,
    CameraRow,
    Detection,
    Track,
)
from steadypose.fusion.smoothing import locate
from steadypose.fusion.tuning import (
    BODY_RADIUS_M,
    COLOUR_PENALTY_M,
    JOIN_M,
    LARGEST_BODY,
    MIN_LIMB_JOINTS,
    MIRROR_PENALTY_M,
    NEW_SPEED_M_S,
    PAIR_GAP_M,
    SMALLEST_BODY,
)
from steadypose.kernels.compiler import inline, kernel
from steadypose.kernels.records import Table
from steadypose.kernels.vectors import Vector, at, dot, minus, norm, plus, put, scaled, vector

NEAREST_M = 0.3
"""Rays must cross at least this far in front of both cameras."""
SEED_VARIANCE = 0.1**2


@inline
def _crossing(a: Detection, along_a: Vector, b: Detection, along_b: Vector) -> tuple[Vector, float]:
    """The point nearest to two rays, and the gap between them: infinite unless they meet ahead."""
    baseline, cosine = minus(vector(b.origin), vector(a.origin)), dot(along_a, along_b)
    sine2 = max(1 - cosine * cosine, 1e-9)
    depth_a = (dot(baseline, along_a) - cosine * dot(baseline, along_b)) / sine2
    depth_b = (cosine * dot(baseline, along_a) - dot(baseline, along_b)) / sine2
    on_a, on_b = plus(vector(a.origin), along_a, depth_a), plus(vector(b.origin), along_b, depth_b)
    gap = norm(minus(on_a, on_b)) if min(depth_a, depth_b) > NEAREST_M else math.inf
    return scaled(plus(on_a, on_b, 1.0), 0.5), gap


@kernel
def _cross_half(seed: Track, a: Detection, b: Detection, start: int, twin: int) -> tuple[float, float]:
    """Place the seed's arms or legs where two views cross. Returns sums of weighted gaps and weights."""
    total = weights = 0.0
    for j in range(start, start + ARMS_END):
        point, gap = _crossing(a, at(a.direction, j), b, at(b.direction, j ^ twin))
        weight = min(a.weight[j], b.weight[j ^ twin])
        seed.known[j] = weight > 0 and gap < 3 * PAIR_GAP_M
        put(seed.position, j, point if seed.known[j] else (0.0, 0.0, 0.0))
        total += weight * (min(gap, 3 * PAIR_GAP_M) + twin * MIRROR_PENALTY_M)
        weights += weight
    return total, weights


@kernel
def _is_human(seed: Track) -> bool:
    """Whether the seed has enough joints, and bones that fit one person of a possible size."""
    measured = typical = joints = 0.0
    for j in range(LIMBS_END):
        joints += seed.known[j]
    for bone in range(len(ADULT_BONES_M)):
        a, b = BONES[bone, 0], BONES[bone, 1]
        if seed.known[a] and seed.known[b]:
            measured += norm(minus(at(seed.position, a), at(seed.position, b)))
            typical += ADULT_BONES_M[bone]
    return joints >= MIN_LIMB_JOINTS and SMALLEST_BODY * typical < measured < LARGEST_BODY * typical


@kernel
def _pose_seed(seed: Track, a: Detection, b: Detection) -> float:
    """Pose the seed as the person that two detections would show. Returns their mismatch in metres."""
    if _crossing(a, vector(a.axis), b, vector(b.axis))[1] > BODY_RADIUS_M:
        return math.inf
    total = weights = 0.0
    for start in (0, ARMS_END):
        crossed, crossed_weights = _cross_half(seed, a, b, start, 1)
        gaps, gap_weights = _cross_half(seed, a, b, start, 0)
        if crossed * gap_weights < gaps * crossed_weights:
            gaps, gap_weights = _cross_half(seed, a, b, start, 1)
        total, weights = total + gaps, weights + gap_weights
    if not _is_human(seed):
        return math.inf
    locate(seed)
    return total / weights + COLOUR_PENALTY_M * colour_clash(a.colours, b.colours)


@kernel
def _best_in_view(seed: Track, camera: CameraRow, detections: Table[Detection]) -> tuple[int, float, int]:
    """The unmatched detection of a camera that fits the seed best, its mismatch and mirrored halves."""
    best, lowest, mirrored = NOBODY, JOIN_M, 0
    for s in range(camera.first, camera.end):
        if detections[s].track == NOBODY and passes_near(detections[s], seed, BODY_RADIUS_M):
            mismatch, halves = compare(seed, detections[s])
            if mismatch < lowest:
                best, lowest, mirrored = s, mismatch, halves
    return best, lowest, mirrored


@kernel
def _support(
    seed: Track, a: Detection, b: Detection, cameras: Table[CameraRow], detections: Table[Detection]
) -> float:
    """How many views support the person that two detections make, each counted by how well it fits."""
    if not _pose_seed(seed, a, b) < PAIR_GAP_M:
        return 0.0
    support = 0.0
    for camera in cameras:
        if camera.trusted:
            support += 1 - _best_in_view(seed, camera, detections)[1] / JOIN_M
    return support


@kernel
def clear_track(track: Track, time: float) -> None:
    for j in range(JOINTS):
        put(track.position, j, (0.0, 0.0, 0.0))
        put(track.velocity, j, (0.0, 0.0, 0.0))
        put(track.variance, j, (SEED_VARIANCE, 0.0, NEW_SPEED_M_S**2))
        track.known[j] = track.unseen[j] = 0.0
    for bone in range(BONE_COUNT):
        track.length[bone] = track.length_weight[bone] = 0.0
    for garment in range(2):
        put(track.colours, garment, NO_COLOUR)
        track.colour_weight[garment] = track.side_credit[garment] = 0.0
    track.view_count = track.id = track.ended = 0
    track.evidence = track.reflection_s = 0.0
    track.born = track.confirmed = time


@inline
def _may_start(detection: Detection) -> bool:
    return detection.track == NOBODY and detection.confident != 0 and detection.trusted != 0


@kernel
def find_partners(seed: Track, cameras: Table[CameraRow], detections: Table[Detection]) -> None:
    """For each unmatched detection, note the later one with which it makes the best-supported person."""
    for s in range(len(detections)):
        detection = detections[s]
        detection.support = 0.0
        if not _may_start(detection):
            continue
        for other in range(cameras[detection.camera].end, len(detections)):
            if _may_start(detections[other]):
                support = _support(seed, detection, detections[other], cameras, detections)
                if support > detection.support:
                    detection.support, detection.candidate = support, other


@kernel
def start_best_track(
    tracks: Table[Track], t: int, cameras: Table[CameraRow], detections: Table[Detection]
) -> bool:
    """Start the best-supported new person in the cleared row `t`. Returns whether there was one."""
    seed = tracks[t]
    while True:
        best, highest = NOBODY, 0.0
        for s in range(len(detections)):
            if detections[s].track == NOBODY and detections[s].support > highest:
                best, highest = s, detections[s].support
        if best == NOBODY:
            return False
        detection, partner = detections[best], detections[detections[best].candidate]
        # Earlier births may have taken its partner or its support.
        support = _support(seed, detection, partner, cameras, detections) if partner.track == NOBODY else 0.0
        detection.support = support if support < highest else 0.0
        if support >= highest:
            break
    for camera in cameras:
        s, _, mirrored = _best_in_view(seed, camera, detections)
        if s != NOBODY:
            attach(tracks, t, detections, s, mirrored)
    return True
