"""Whether a track is a person: the evidence for it, its duplicates, and when it ends."""

from steadypose.fusion.matching import passes_near
from steadypose.fusion.rays import in_view
from steadypose.fusion.records import LIMBS_END, CameraRow, Detection, Track
from steadypose.fusion.tuning import (
    CLOSE_GAP_M,
    DUPLICATE_M,
    HIDING_RADIUS_M,
    HOLD_S,
    REPORT_ONE_VIEW_S,
    REPORT_UNSEEN_S,
)
from steadypose.kernels.compiler import inline, kernel
from steadypose.kernels.records import Table
from steadypose.kernels.vectors import at, minus, norm, ray_to_point, vector

BESIDE_LIMB_M = 0.3
"""A person whose middle is this near the line of sight through someone's limb joint is mostly hidden."""


@kernel
def _in_the_way(detection: Detection, track: Track) -> bool:
    """From a high camera, it is a nearer person's shoulders that cover the middle of one behind."""
    near = passes_near(detection, track, HIDING_RADIUS_M)
    for j in range(LIMBS_END):
        miss = ray_to_point(vector(track.centre), vector(detection.origin), at(detection.direction, j))
        near |= detection.weight[j] > 0 and norm(miss) < BESIDE_LIMB_M
    return near


@kernel
def _wholly_in_view(camera: CameraRow, track: Track) -> bool:
    """A network often misses someone whom the picture's edge cuts."""
    whole = in_view(camera, vector(track.centre))
    for j in range(LIMBS_END if whole else 0):
        whole &= not track.known[j] or in_view(camera, at(track.position, j))
    return whole


@kernel
def vetoes(track: Track, cameras: Table[CameraRow], detections: Table[Detection]) -> int:
    """How many cameras have the whole track in view and see nobody there or in the way.

    A camera whose detections all match nobody may have been turned, and does not count.
    """
    count = 0
    for camera in cameras:
        if camera.present and camera.vetoes and _wholly_in_view(camera, track):
            occupied = unmatched = matched = False
            for s in range(camera.first, camera.end):
                occupied |= _in_the_way(detections[s], track)
                unmatched |= detections[s].confident != 0
                matched |= detections[s].track >= 0
            count += not occupied and (matched or not unmatched)
    return count


@kernel
def _support(track: Track, against: int, detections: Table[Detection]) -> float:
    """Evidence from this step. Three views confirm a person at once, and so do two without a veto.

    Otherwise two views must keep fitting closely, the longer the more vetoes there are: two people, each
    seen by one camera, can line up loosely for a while.
    """
    if track.view_count > max(against, 2) or not against:
        return 1.0
    gap = detections[track.views[0]].disagreement + detections[track.views[1]].disagreement
    return (1 - (gap / CLOSE_GAP_M) ** 2) / (1 + against) ** 2


@kernel
def weigh_evidence(
    track: Track, time: float, cameras: Table[CameraRow], detections: Table[Detection]
) -> None:
    if track.view_count > 1:
        track.confirmed = time
        for axis in range(3):
            track.last_confirmed[0, axis], track.last_confirmed[1, axis] = (
                track.centre[axis],
                track.mean_velocity[axis],
            )
        if track.evidence < 1:
            track.evidence += _support(track, vetoes(track, cameras, detections), detections)
            track.ended = track.evidence < 0
    elif track.evidence < 1:
        track.ended = 1
    if time - track.confirmed > HOLD_S:
        track.ended = 1


@inline
def _same_place(a: Track, b: Track) -> bool:
    if norm(minus(vector(a.centre), vector(b.centre))) > 2 * DUPLICATE_M:
        return False
    straight = crossed = count = 0.0
    for j in range(LIMBS_END):
        both = a.known[j] * b.known[j] * b.known[j ^ 1]
        straight += both * norm(minus(at(a.position, j), at(b.position, j)))
        crossed += both * norm(minus(at(a.position, j), at(b.position, j ^ 1)))
        count += both
    return min(straight, crossed) <= DUPLICATE_M * count


@kernel
def end_duplicates(tracks: Table[Track]) -> None:
    """Of two tracks on one person, the one that has lost its views ends, or else the younger."""
    for t in range(len(tracks)):
        for u in range(t):
            old, young = tracks[u], tracks[t]
            if not (old.ended or young.ended) and _same_place(old, young):
                if old.view_count < 2 <= young.view_count:
                    old.ended = 1
                else:
                    young.ended = 1


@inline
def reportable(track: Track, time: float) -> bool:
    patience_s = REPORT_ONE_VIEW_S if track.view_count else REPORT_UNSEEN_S
    is_person = track.evidence >= 1 and track.reflection_s <= 0
    return is_person and not track.ended and time - track.confirmed <= patience_s
