"""A further look at a take's videos, where the 3D people say that a camera has missed someone."""

import bisect
import itertools
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from steadypose.core.rig import Rig
from steadypose.fusion.records import LAYOUT, NOBODY
from steadypose.fusion.tracker import Tracker
from steadypose.offline.stature import scaled_rig
from steadypose.stages.framing import HINT_S, HIPS, SHOULDERS, framed, lifted
from steadypose.timing.intake import SKELETON
from steadypose.timing.takes import Take
from steadypose_common.arrays import Floats

if TYPE_CHECKING:
    from steadypose.offline.videos import DetectionJob

ROUNDS = 2
"""Someone whom one camera saw is found in a second view, and only then placed well enough for the rest."""
BRIDGE_S = 0.5
"""A person is also sought for this long before they were first measured, and after they last were."""
LONE_S = 0.45
"""This is the time between looks for someone whom only one camera sees, who may well be outside the others'
views.
"""
TRIED = 0.2
"""A hint this near an earlier one, as a share of the person's height, has been tried."""

_SLOTS = LAYOUT.indices(SKELETON.joints)

Hints = list[tuple[float, Floats]]


class TrackSnapshot(NamedTuple):
    time: float
    stamps: dict[str, float]
    people: dict[int, Floats]
    """Those whose trunks are measured, so that no hint rests on a guess."""
    matched: set[tuple[int, str]]
    lone: list[tuple[set[str], Floats]]
    """Those who are not yet believed in, and the cameras that see them."""


def redetected(take: Take, all_jobs: Mapping[str, "DetectionJob"]) -> Take:
    jobs = {name: job for name, job in all_jobs.items() if job.takes_hints}
    tried: dict[str, Hints] = {name: [] for name in jobs}
    for _ in range(ROUNDS if jobs else 0):
        hints = {
            name: new
            for name, own in _hints(take).items()
            if name in jobs and (new := _untried(own, tried[name]))
        }
        if not hints:
            break
        from steadypose.offline.videos import video_streams

        for name, own in hints.items():
            tried[name] = own
            jobs[name] = replace(jobs[name], earlier=jobs[name], hints=own)
        take = take.with_streams(video_streams({name: jobs[name] for name in hints}, take.rig))
    return take


def _untried(hints: Hints, tried: Hints) -> Hints:
    times, fresh = [time for time, _ in tried], []
    for time, people in hints:
        near = tried[bisect.bisect(times, time - HINT_S) : bisect.bisect(times, time + HINT_S)]
        earlier = np.concatenate([np.empty((0, 2, 2)), *(it for _, it in near)])
        gaps = np.linalg.norm(people[:, None] - earlier, axis=-1).max(axis=2).min(axis=1, initial=np.inf)
        if (new := gaps > TRIED * np.linalg.norm(people[:, 1] - people[:, 0], axis=1)).any():
            fresh.append((time, people[new]))
    return fresh


def _snapshots(take: Take, rig: Rig) -> Iterator[TrackSnapshot]:
    tracker, due, lone_due = Tracker(rig, SKELETON), -np.inf, -np.inf
    had_lone: set[str] = set()
    for _, instant in take.instants():
        scene = tracker.step(*instant)
        if instant.time < due:
            continue
        people = {
            it.id: it.joints for it in scene.people if np.isfinite(it.raw_joints[HIPS + SHOULDERS]).all()
        }
        due, lone = instant.time + HINT_S, []
        if instant.time >= lone_due:
            is_next, (detections, tracks) = instant.time < lone_due + LONE_S, tracker.tables()
            for track in tracks[(tracks["reported"] == 0) & (tracks["view_count"] > 1)]:
                seen_by = {tracker.names[detections[track.views[v]].camera] for v in range(track.view_count)}
                lone.append((seen_by, np.where(track.known, track.position, np.nan).T[_SLOTS]))
            for row in np.flatnonzero((detections["track"] == NOBODY) & (detections["confident"] != 0)):
                name = tracker.names[detections["camera"][row]]
                lone.append(({name}, lifted(rig[name], tracker.packed.keypoints[row])))
            # In a video, someone real is still there at the next look.
            lasting = [it for it in lone if not is_next or it[0] <= had_lone]
            lone_due, had_lone = instant.time + LONE_S, {name for seen_by, _ in lone for name in seen_by}
            lone = lasting
        yield TrackSnapshot(instant.time, instant.times, people, tracker.matched(), lone)


def _hints(take: Take) -> dict[str, Hints]:
    rig = scaled_rig(take.rig, 1 / take.stature)
    hints: dict[str, Hints] = {name: [] for name in rig}
    for snapshot, around in _with_neighbours(_snapshots(take, rig)):
        people: dict[int, Floats] = {}
        for other in sorted(around, key=lambda it: -abs(it.time - snapshot.time)):
            people |= other.people
        for name, stamp in snapshot.stamps.items():
            missed = [joints for id, joints in people.items() if (id, name) not in snapshot.matched]
            missed += [joints for seen_by, joints in snapshot.lone if name not in seen_by]
            if missed and len(found := framed(rig[name], np.array(missed))):
                hints[name].append((stamp / take.time_scales.get(name, 1.0), found))
    return hints


def _with_neighbours(
    snapshots: Iterator[TrackSnapshot],
) -> Iterator[tuple[TrackSnapshot, list[TrackSnapshot]]]:
    """Each with those within `BRIDGE_S` of it."""
    window, waiting = deque[TrackSnapshot](), deque[TrackSnapshot]()
    for snapshot in itertools.chain(snapshots, [None]):
        while waiting and (snapshot is None or snapshot.time > waiting[0].time + BRIDGE_S):
            while window[0].time < waiting[0].time - BRIDGE_S:
                window.popleft()
            yield waiting.popleft(), list(window)
        if snapshot:
            window.append(snapshot)
            waiting.append(snapshot)
