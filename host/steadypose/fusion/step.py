"""One instant of fusion, as one compiled call."""

import math

import numpy as np
from numpy.typing import NDArray

from steadypose.fusion.appearance import NO_COLOUR, as_colour, learn_colours
from steadypose.fusion.births import clear_track, find_partners, start_best_track
from steadypose.fusion.handover import veto_handover
from steadypose.fusion.kinematics import describe
from steadypose.fusion.matching import (
    exchange_twisted_half,
    follow_majority,
    match_view,
    mirror,
    undo_false_mirrors,
    untwist,
)
from steadypose.fusion.monitor import Monitor, monitor_cameras
from steadypose.fusion.presence import end_duplicates, reportable, weigh_evidence
from steadypose.fusion.rays import back_project
from steadypose.fusion.records import LOWER, UPPER, CameraRow, Detection, Track
from steadypose.fusion.reflections import weigh_reflections
from steadypose.fusion.smoothing import correct, predict
from steadypose.fusion.soundness import Soundness, judge
from steadypose.fusion.triangulation import triangulate
from steadypose.fusion.tuning import HOLD_S
from steadypose.kernels.compiler import kernel, lean_entry
from steadypose.kernels.records import Table
from steadypose.kernels.vectors import at, put
from steadypose_common.arrays import Floats, Indices

ABSENT = -1
"""This stands in place of a view's number of people if the camera gave no view."""
MAX_STEP_S = 10.0
"""Tracks have ended long before this; a longer gap would only overflow their variances."""
FIRST_STEP_S = 0.04
"""A newcomer's first views count for at most this time, however long the gap before them."""

_UNKNOWN = (math.nan, math.nan, math.nan)


@kernel
def _load(
    cameras: Table[CameraRow],
    detections: Table[Detection],
    slots: Indices,
    counts: Indices,
    time_offsets: Floats,
    keypoints: Floats,
    colours: Floats,
) -> None:
    row = 0
    for c in range(len(cameras)):
        camera = cameras[c]
        camera.present, camera.first, camera.end = counts[c] != ABSENT, row, row + max(counts[c], 0)
        for s in range(camera.first, camera.end):
            detection = detections[s]
            back_project(detection, camera, keypoints[s], slots)
            if camera.mirrored:  # the network takes each left limb for a right one
                mirror(detection, UPPER | LOWER)
                detection.mirrored = 0
            detection.camera, detection.time_offset = c, time_offsets[c] - camera.delay
            for garment in range(2):
                put(detection.colours, garment, as_colour(colours[s, garment]) if len(colours) else NO_COLOUR)
        row = camera.end


@kernel
def _drop_ended(tracks: Table[Track]) -> int:
    """Close up the table, keeping tracks in order of age. Returns how many are left."""
    count = 0
    for t in range(len(tracks)):
        if not tracks[t].ended:
            if t != count:
                tracks[count] = tracks[t]
            count += 1
    return count


@kernel
def _update(
    track: Track, time: float, dt: float, cameras: Table[CameraRow], detections: Table[Detection]
) -> None:
    follow_majority(track, detections, dt)
    triangulate(track, detections)
    if undo_false_mirrors(track, detections) or exchange_twisted_half(track, detections):
        triangulate(track, detections)
    if veto_handover(track, time, dt, detections):
        return
    correct(track, dt)
    untwist(track)
    for v in range(track.view_count):
        learn_colours(track, detections[track.views[v]])
    weigh_evidence(track, time, cameras, detections)


@kernel
def _report(track: Track, slots: Indices, joints: Floats, raw_joints: Floats, colours: Floats) -> None:
    for k in range(len(slots)):
        j = slots[k]
        joints[k, 0], joints[k, 1], joints[k, 2] = at(track.position, j) if track.known[j] else _UNKNOWN
        raw_joints[k, 0], raw_joints[k, 1], raw_joints[k, 2] = (
            at(track.raw, j) if track.ray_count[j] > 1 else _UNKNOWN
        )
    for garment in range(2):
        colours[garment, 0], colours[garment, 1], colours[garment, 2] = at(track.colours, garment)


@lean_entry
def advance(
    time: float,
    dt: float,
    cameras: Table[CameraRow],
    monitors: Table[Monitor],
    soundness: Table[Soundness],
    detections: Table[Detection],
    tracks: Table[Track],
    track_count: int,
    slots: Indices,
    counts: Indices,
    time_offsets: Floats,
    keypoints: Floats,
    colours: Floats,
    ids: NDArray[np.int64],
    joints: Floats,
    raw_joints: Floats,
    own_colours: Floats,
    kinematics: Floats,
) -> tuple[int, int, bool, bool, int]:
    """Fuse the views of one instant into `tracks`, and report them in `ids` and the arrays after it.

    `keypoints` (detections, joints, 3) and `colours` (detections or 0, 2, 3) hold all views in camera
    order; `counts` and `time_offsets` give each camera's number of people and its capture time less `time`.
    Returns the number of tracks, the number reported, whether anyone has arrived or left, whether any monitor
    has raised an alarm, and any doubt of the scene. There is one of the `monitors` for each camera, or none.
    """
    detections, dt = detections[: len(keypoints)], min(dt, MAX_STEP_S)
    _load(cameras, detections, slots, counts, time_offsets, keypoints, colours)
    count = _drop_ended(tracks[:track_count])
    for t in range(count):
        predict(tracks[t], dt)
        if time - tracks[t].confirmed > HOLD_S:
            tracks[t].gate = 0.0
    for camera in cameras:
        match_view(camera, detections, tracks[:count])
    for t in range(count):
        _update(tracks[t], time, dt, cameras, detections)

    clear_track(tracks[count], time)
    find_partners(tracks[count], cameras, detections)
    while count + 1 < len(tracks) and start_best_track(tracks, count, cameras, detections):
        _update(tracks[count], time, min(dt, FIRST_STEP_S), cameras, detections)
        count += 1
        clear_track(tracks[count], time)
    end_duplicates(tracks[:count])
    weigh_reflections(tracks[:count], min(dt, FIRST_STEP_S), cameras)
    alarm = monitor_cameras(monitors, time, dt, cameras, detections, tracks[:count])

    reported, turnover = 0, False
    for t in range(count):
        track = tracks[t]
        track.reported = reportable(track, time)
        turnover |= track.ended != 0 if track.id else track.reported != 0
        if track.reported:
            _report(track, slots, joints[reported], raw_joints[reported], own_colours[reported])
            describe(track, detections, slots, kinematics[reported])
            ids[reported] = track.id
            reported += 1
    return count, reported, turnover, alarm, judge(soundness[0], dt, cameras, detections, tracks[:count])
