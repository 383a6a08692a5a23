"""Whether a scene has earned `sound`: its cameras agree, its detections are used, and its people are human.

Each measure is a mean over the last moments, so one bad detection changes nothing. The means start from the
first frame that has anything to measure, so a rig that is wrong from the start never passes.
"""

import math
from typing import Annotated

from steadypose.fusion.matching import passes_near
from steadypose.fusion.rays import in_view
from steadypose.fusion.records import (
    ADULT_BONES_M,
    ADULT_M,
    BONES,
    LAYOUT,
    LOWER,
    UNUSABLE,
    UPPER,
    CameraRow,
    Detection,
    Track,
)
from steadypose.fusion.triangulation import ray_variance
from steadypose.fusion.tuning import BODY_NOISE_M, CONFIDENT_SCORE, CROPPED, HIDING_RADIUS_M
from steadypose.kernels.compiler import inline, kernel
from steadypose.kernels.records import Record, Table
from steadypose.kernels.vectors import at, minus, norm, vector
from steadypose_common.arrays import Floats

_LIMITS = (
    ("disagreement", 0.047),  # metres between rays and joints, for people who are large and whole in view
    ("unmatched", 0.25),  # the share of the detections that belong to nobody
    ("duplicate", 0.25),  # the share of the time in which someone is there twice
    ("size", 0.05),  # the change of people's learned size
    ("shape", 0.25),  # the spread of their bones' proportions
    ("size", 0.5),  # the share of the people whose size is not human
    ("sides", 0.25),  # the share of the people whose left and right are open
    # These count at once, and only for their own frame.
    ("duplicate", 0.0),
    ("sides", 0.0),
)
DOUBTS = tuple(reason for reason, _ in _LIMITS)
LIMITS = tuple(limit for _, limit in _LIMITS)
DISAGREEMENT, UNMATCHED, DUPLICATE, RESIZED, SHAPE, SIZE, SIDES, DUPLICATE_NOW, SIDES_NOW = range(len(DOUBTS))
NO_DOUBT = -1
PHANTOM_VETOES = 3
"""Someone whom two cameras or none see, and so many others should, was made of other people's views."""
MEMORY_S = 0.4
LONGEST_STEP_S = 0.1
PROBATION_S = 0.5
"""A rig that is a little off passes now and then, so a doubt of it stays for this long."""
SETTLED_SIDES_S = 0.2
"""For this long most views must have agreed on a newcomer's left and right, unless nearly all do."""
HUMAN_SIZES = (0.4, 1.35)
"""These are the bounds on a person's size, against a typical adult."""
FEWEST_BONES = 6
WHOLE_BONES = 11
LEARNED = 5.0
"""So many good measurements fix a bone's length."""

_KNEE = LAYOUT.joints.index("left_knee")


class Soundness(Record):
    sums: Annotated[Floats, len(DOUBTS)]  # of each measure, fading with time
    counts: Annotated[Floats, len(DOUBTS)]
    network_error: float  # that is allowed for, as a multiple of the usual
    doubt: int  # the last one of the rig
    probation_s: float  # that is left of it


@inline
def _add(state: Soundness, doubt: int, value: float, count: float) -> None:
    state.sums[doubt] += value
    state.counts[doubt] += count


@inline
def _measured(track: Track) -> bool:
    return track.reported != 0 and track.view_count > 1


@inline
def _coarseness(track: Track, detection: Detection, camera: CameraRow, measured: float) -> float:
    """The factor on a network's errors: for a body that is small in the picture or not whole, or as
    `measured`.
    """
    distance = norm(minus(vector(track.centre), vector(camera.centre)))
    too_near = distance * detection.pixel * min(camera.size_px[0], camera.size_px[1]) < ADULT_M
    legless = detection.weight[_KNEE] + detection.weight[_KNEE + 1] < CONFIDENT_SCORE**2
    return (
        math.sqrt(ray_variance(track, detection))
        / BODY_NOISE_M
        * max(CROPPED if too_near or legless else 1.0, measured)
    )


@inline
def _bone(track: Track, bone: int) -> float:
    """Its length as a share of an adult's, or 0 if it was not measured."""
    a, b = BONES[bone, 0], BONES[bone, 1]
    seen = min(track.ray_count[a], track.ray_count[b]) > 1
    return seen * norm(minus(at(track.raw, a), at(track.raw, b))) / ADULT_BONES_M[bone]


@kernel
def _add_body(state: Soundness, track: Track) -> None:
    total = squares = count = growth = learned = 0.0
    for bone in range(len(ADULT_BONES_M)):
        share = min(_bone(track, bone), 3.0)
        total, squares, count = total + share, squares + share * share, count + (share > 0)
        if share > 0 and track.length_weight[bone] > LEARNED:
            change = share * ADULT_BONES_M[bone] / track.length[bone] - 1
            growth, learned = growth + min(max(change, -0.25), 0.25), learned + 1
    _add(state, RESIZED, growth / learned if learned >= WHOLE_BONES else 0.0, 1.0)
    if count >= FEWEST_BONES:
        size = total / count
        _add(state, SHAPE, math.sqrt(max(squares / count / (size * size) - 1, 0.0)) / 2, 1.0)
        _add(state, SIZE, 1.0 * (not HUMAN_SIZES[0] < size < HUMAN_SIZES[1]), 1.0)


@kernel
def _sides_open(track: Track, detections: Table[Detection]) -> bool:
    against = 0
    for v in range(track.view_count):
        against += detections[track.views[v]].mirrored == UPPER | LOWER
    settled = max(track.side_credit[0], track.side_credit[1]) > SETTLED_SIDES_S
    return not settled and track.view_count - 2 * against < 2


@kernel
def _seen_by(track: Track, camera: int, detections: Table[Detection]) -> bool:
    seen = False
    for v in range(track.view_count):
        seen |= detections[track.views[v]].camera == camera
    return seen


@kernel
def _looked_past(track: Track, cameras: Table[CameraRow], detections: Table[Detection]) -> int:
    """How many cameras have this person in view, and see nobody on their line to them.

    It excuses less than the vetoes against a birth do: a doubt costs less than a missed person.
    """
    count = 0
    for camera in cameras:
        if camera.present and camera.vetoes and in_view(camera, vector(track.centre)):
            occupied = matched = False
            for s in range(camera.first, camera.end):
                occupied |= passes_near(detections[s], track, HIDING_RADIUS_M)
                matched |= detections[s].track >= 0
            count += not occupied and (matched or camera.first == camera.end)
    return count


@kernel
def _missed_by_all(
    track: Track, other: Track, cameras: Table[CameraRow], detections: Table[Detection]
) -> bool:
    """Whether every camera that sees the other person has this one in view, and does not see them."""
    for v in range(other.view_count):
        c = detections[other.views[v]].camera
        if _seen_by(track, c, detections) or not in_view(cameras[c], vector(track.centre)):
            return False
    return True


@kernel
def _share_people(track: Track, other: Track, detections: Table[Detection], tracks: Table[Track]) -> bool:
    """Whether the cameras of these two agree on most people, so that in a crowd they are merely hidden."""
    shared = people = 0
    for third in tracks:
        first = second = False
        for v in range(third.view_count if _measured(third) else 0):
            c = detections[third.views[v]].camera
            first |= _seen_by(track, c, detections)
            second |= _seen_by(other, c, detections)
        shared, people = shared + (first and second), people + (first or second)
    return 2 * shared > people


@kernel
def _add_strays(
    state: Soundness, c: int, camera: CameraRow, detections: Table[Detection], tracks: Table[Track]
) -> int:
    """A detection of nobody counts where the camera also misses someone. Returns how many do not count."""
    used = unused = missed = 0
    for s in range(camera.first, camera.end):
        t = detections[s].track
        if t >= 0 and (_measured(tracks[t]) or tracks[t].reflection_s > 0):
            used += 1
        elif t != UNUSABLE:
            unused += detections[s].confident
    if unused:
        for track in tracks:
            missed += (
                _measured(track)
                and in_view(camera, vector(track.centre))
                and not _seen_by(track, c, detections)
            )
    _add(state, UNMATCHED, min(unused, missed), used + min(unused, missed))
    return unused - min(unused, missed)


@kernel
def judge(
    state: Soundness, dt: float, cameras: Table[CameraRow], detections: Table[Detection], tracks: Table[Track]
) -> int:
    """The first of the `DOUBTS` that holds, or `NO_DOUBT`."""
    kept, people = math.exp(-max(dt, 1e-3) / MEMORY_S) if dt > LONGEST_STEP_S else 1 - dt / MEMORY_S, 0
    for doubt in range(len(DOUBTS)):
        state.sums[doubt] *= kept
        state.counts[doubt] *= kept
    twice = exchanged = False
    for t in range(len(tracks)):
        track = tracks[t]
        if track.reported and track.view_count in (0, 2):
            twice |= _looked_past(track, cameras, detections) >= PHANTOM_VETOES
        if not _measured(track):
            continue
        people, shown = people + 1, math.sqrt(1 - 1.5 / track.view_count)  # a joint absorbs 3 of 2n degrees
        for v in range(track.view_count):
            detection = detections[track.views[v]]
            coarseness = _coarseness(track, detection, cameras[detection.camera], state.network_error)
            _add(state, DISAGREEMENT, detection.disagreement / (shown * coarseness), 1.0)
        _add_body(state, track)
        exchanged |= track.exchanged != 0 and track.id != 0
        _add(state, SIDES, 1.0 * _sides_open(track, detections), 1.0)
        for u in range(len(tracks) if track.view_count < len(cameras) - 1 else 0):
            twice |= (
                u != t
                and _measured(tracks[u])
                and _missed_by_all(track, tracks[u], cameras, detections)
                and _missed_by_all(tracks[u], track, cameras, detections)
                and not _share_people(track, tracks[u], detections, tracks)
            )
    _add(state, DUPLICATE, 1.0 * twice, 1.0 * (people > 0))
    state.sums[DUPLICATE_NOW], state.counts[DUPLICATE_NOW] = 1.0 * twice, 1.0
    state.sums[SIDES_NOW], state.counts[SIDES_NOW] = 1.0 * exchanged, 1.0
    spare = seeing = 0
    for c in range(len(cameras)):
        if cameras[c].trusted:
            unused = _add_strays(state, c, cameras[c], detections, tracks)
            spare, seeing = spare + unused, seeing + (unused > 0)
    # Cameras whose people match nobody may look at different people; but hardly most do.
    if seeing > 1 and (not people or 2 * seeing > len(cameras)):
        _add(state, UNMATCHED, spare / 2, spare / 2)
    for doubt in range(len(DOUBTS)):
        if abs(state.sums[doubt]) > LIMITS[doubt] * state.counts[doubt] and (people or seeing > 1):
            if doubt <= RESIZED:
                state.doubt, state.probation_s = doubt, PROBATION_S
            return doubt
    state.probation_s = max(state.probation_s - dt, 0.0)
    return state.doubt if state.probation_s else NO_DOUBT
