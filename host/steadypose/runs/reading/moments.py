"""One file of a recording, as the moments that were written to it."""

import io
import json
import math
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from steadypose.core.rig import Rig
from steadypose.core.scene import Event, Instant
from steadypose.fusion.tracker import RigState, TrackerState
from steadypose.runs import recording
from steadypose.runs.cameras import camera_of
from steadypose.runs.messages import scene_of
from steadypose.runs.moment import Moment
from steadypose.runs.reading.remarks import Remarks
from steadypose.runs.replay import Replay
from steadypose.timing.alignment import Pick
from steadypose.timing.intake import SKELETON, Intake
from steadypose.timing.interpolation import interpolate
from steadypose.timing.takes import Arrival
from steadypose_common.errors import InputError
from steadypose_proto.v1 import recording_pb2 as rec
from steadypose_proto.v1 import steadypose_pb2 as pb

REMEMBERED_FRAMES = 1 << 16
"""This is far more than devices can be ahead of the step that uses their frames."""

_TWINS = np.array(SKELETON.mirror)


def calibration_in(path: Path) -> tuple[Rig | None, bool]:
    """The calibration that its run was given, and whether a host wrote it."""
    for part in recording.parts_from(path):  # A host that calibrates itself has none at first.
        first = next(recording.read(part), None)
        if first and isinstance(start := first.message, rec.Start):
            with naming_file(part):
                return Rig(map(camera_of, start.calibration)), start.by_host or bool(start.camera_order)
    return None, False


def event_of(message: rec.Event) -> Event:
    return Event(message.time, message.camera, message.kind, json.loads(message.details))


def moments_in(path: Path, remarks: Remarks, start: recording.Checkpoint | None = None) -> Iterator[Moment]:
    """Each scene has every event since the last. A continuous file of format 2 has its people made again."""
    replay = None
    with naming_file(path):
        for moment, has_people, opening in _decoded(path, start):
            if not has_people:
                remarks.note(
                    f"{path} is of an earlier release, which stored no 3D people: they were made again "
                    "from its 2D poses, and may differ from those that its host gave"
                )
                replay = replay or Replay(moment, retracking=True)
                replay.cue(moment, _tracker_state(opening) if opening else None)
                scene = replay.step(*moment.instant)._replace(events=moment.scene.events)
                moment = moment._replace(scene=scene)
            yield moment


def _decoded(
    path: Path, start: recording.Checkpoint | None
) -> Iterator[tuple[Moment, bool, rec.Start | None]]:
    """Each moment, whether its people are stored, and any `Start` that came just before it."""
    frames: OrderedDict[int, recording.Entry] = OrderedDict()
    arrivals: dict[int, tuple[recording.Entry, Arrival]] = {}
    intakes, opening, events = Intakes(), None, list[Event]()
    for entry in recording.read(path, start):
        match message := entry.message:
            case pb.Frame():
                frames[entry.sequence] = entry
                if len(frames) > REMEMBERED_FRAMES:
                    frames.popitem(last=False)
            case rec.Start():
                opening = message
            case rec.Stance():
                rig_state = RigState(
                    Rig(map(camera_of, message.cameras)), frozenset(message.doubted), message.in_doubt
                )
            case rec.Event():
                events.append(event_of(message))
            case rec.Step():
                step, before = message, rig_state
            case pb.Scene():
                instant, picks = Instant(step.time, {}, {}, {}), {}
                for view in step.views:
                    for sequence in view.frames:
                        intake = intakes.of(sent := frames[sequence], before.rig)
                        if arrivals.get(sequence, (None,))[0] is not sent:  # Most frames serve two instants.
                            seen = intake.view(sent.message)
                            arrivals[sequence] = sent, Arrival(sent.time, intake.camera, sent.time, seen)
                    origins = tuple(arrivals[sequence][1] for sequence in view.frames)
                    near, *far = (it.view for it in origins if it.view)
                    picks[intake.camera] = Pick(near, origins, intake.period, view.share)
                    keypoints = (
                        interpolate(near.keypoints, far[0].keypoints, view.share, _TWINS)
                        if far
                        else near.keypoints
                    )
                    instant.add(intake.camera, keypoints, near.colours, view.time)
                scene = scene_of(message)._replace(events=tuple(events))
                arrivals = {it: arrivals[it] for view in step.views for it in view.frames}
                moment = Moment(step.frame, instant, scene, picks, before, rig_state, message.unix_time_ns)
                yield moment, bool(message.joint_names), opening
                opening, events = None, []


def _tracker_state(start: rec.Start) -> TrackerState:
    tracks = np.load(io.BytesIO(start.tracks), allow_pickle=False)
    time = start.time if start.HasField("time") else -math.inf
    return TrackerState(tuple(start.camera_order), time, tracks, json.loads(start.identities))


class Intakes(dict[tuple[str, str], Intake]):
    """One `Intake` for each start of each device."""

    def of(self, entry: recording.Entry, rig: Rig) -> Intake:
        assert entry.hello
        if (key := (entry.hello.camera, entry.hello.boot_id)) not in self:
            self[key] = Intake(entry.hello, rig)
        return self[key]


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    """Errors in the block name the recording, and any that its content causes become an `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(
            str(error) if str(path.with_suffix("")) in str(error) else f"{path}: {error}"
        ) from None
    except (LookupError, NameError, ValueError):
        raise InputError(f"{path} is damaged: its messages do not fit together") from None
