"""Decides what goes into a recording and when: frames, scenes, and the state of the rig."""

import json
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from steadypose.core.rig import Rig
from steadypose.core.scene import Event
from steadypose.fusion.tracker import RigState
from steadypose.runs import foxglove
from steadypose.runs.cameras import camera_message
from steadypose.runs.disk import RETRY_S, Disk
from steadypose.runs.lines import DECIMALS
from steadypose.runs.messages import scene_message
from steadypose.runs.moment import Moment, is_same_state
from steadypose.runs.recording import BEGINS_TAKE, SUFFIX, RecordingWriter, is_first_part, part_path
from steadypose.runs.retention import FILES_KEPT, Retention
from steadypose_common.text import file_name
from steadypose_proto.v1 import recording_pb2 as rec
from steadypose_proto.v1 import steadypose_pb2 as pb

FLUSH_S = 0.25
PART_BYTES = 256 << 20
"""A take goes on in another file after so many bytes."""
PART_S = 3600.0
"""It also does so after this time."""
CHECKPOINT_S = 5.0
"""This is the stream time between the places at which a reader can begin."""
SHOWN_S = 0.09
"""In a take, the figures for Foxglove are this far apart."""
SHOWN_CONTINUOUSLY_S = 0.24
"""In the continuous recording they are this far apart."""
CONTINUOUS = "recording"


@dataclass
class Sent:
    """A frame as its device sent it."""

    hello: pb.Hello
    frame: pb.Frame
    time: float
    written_after: object = None
    """The checkpoint since which it is in the recording."""
    sequence: int = 0


class Recorder:
    """Call `frame` for each that arrives; and for each instant `step`, then `events`, then `scene`."""

    def __init__(
        self,
        folder: Path,
        disk: Disk,
        calibration: Rig | None = None,
        *,
        about: Mapping[str, Any] | None = None,
        by_host: bool = True,
        retention: Retention | None = None,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self.take: Path | None = None
        """The first file of the take that is being recorded."""
        self.is_continuous = self._resumes = False
        self.about = dict(about or {})
        """These keys of the run's summary are known beforehand, so each file begins with them."""
        self._folder, self.disk, self._calibration, self._by_host = folder, disk, calibration, by_host
        self._part_bytes = min(PART_BYTES, retention.size / FILES_KEPT) if retention else PART_BYTES
        self._part_s = min(PART_S, retention.seconds / FILES_KEPT) if retention else PART_S
        self._clock, self._checkpoint, self._takes = clock, object(), set[Path]()
        self._part: RecordingWriter | None = None
        self._rig_state: RigState | None = None
        self._flush_at = self._rotate_at = self._open_at = self._time = 0.0
        self._checkpoint_at, self._show_at, self._frame = math.inf, -math.inf, -1
        self._steps_in_take = 0

    @property
    def writing(self) -> Path | None:
        return part.path if (part := self._part) else None

    def start(self, name: str) -> None:
        """A name that has been used gets a number."""
        self._start(file_name(name), continuous=False)

    def start_continuous(self) -> None:
        """The recording that nobody has named. It is packed, and it goes on after each take."""
        self._start(CONTINUOUS, continuous=True)
        self._resumes = True

    def end_take(self) -> None:
        """If none is being recorded, this ends the continuous recording."""
        self._resumes &= not self.is_continuous
        if self._resumes:
            self.start_continuous()
        else:
            self.stop()

    def go_on_from(self, earlier: "Recorder") -> None:
        """Record what another one was recording."""
        self._resumes = earlier._resumes
        if earlier.take:
            self._start(CONTINUOUS if earlier.is_continuous else earlier.take.stem, earlier.is_continuous)

    def calibrate(self, calibration: Rig) -> None:
        """The take goes on in another file, which begins with this calibration."""
        self._calibration = calibration
        self._end_part()
        self.tend()

    def stop(self, summary: dict[str, Any] | None = None) -> None:
        """A take that holds all frames of its run ends with the run's `summary`."""
        if self._part and summary and summary["frames"] == self._steps_in_take:
            self._part.summarise(summary)
        self._end_part()
        self.take, self.is_continuous = None, False

    def tend(self) -> None:
        """Call often, between instants: it flushes, rotates, and starts again after a full disk."""
        now = self._clock()
        if self._part and now >= self._flush_at:
            self._flush_at = now + FLUSH_S
            if (
                not (written := self._part.flush())
                or self._part.size > self._part_bytes
                or now > self._rotate_at
            ):
                self._part.close(finish=written)
                self._part, self._open_at = None, now + RETRY_S * (not written)
        if self.take and not self._part and now >= self._open_at:
            while (path := part_path(self.take, self._number)).exists():
                self._number += 1
            self._part = RecordingWriter(path, self.disk, continuous=self.is_continuous)
            if about := self.about | (
                {} if path != self.take or is_first_part(path) else {BEGINS_TAKE: True}
            ):
                self._part.summarise(about)
            self._rotate_at, self._checkpoint_at, self._rig_state = now + self._part_s, -math.inf, None
        if self._part and self._time >= self._checkpoint_at:
            self._add_checkpoint(self._part)

    def frame(self, sent: Sent) -> None:
        if self._part and sent.written_after is not self._checkpoint:
            sent.written_after, sent.sequence = (
                self._checkpoint,
                self._part.add(sent.frame, sent.time, sent.hello),
            )

    def step(self, moment: Moment) -> None:
        instant, picks = moment.instant, moment.picks
        self._time, self._frame = instant.time, moment.frame
        if not self._part:
            return
        step = rec.Step(frame=moment.frame, time=instant.time)
        self._steps_in_take += 1
        self._note(moment.before)
        for camera, pick in picks.items():
            for sent in pick.origins:
                self.frame(sent)  # if it came before the checkpoint
            step.views.add(
                frames=[sent.sequence for sent in pick.origins], share=pick.share, time=instant.times[camera]
            )
        self._part.add(step, instant.time)

    def events(self, events: Sequence[Event]) -> None:
        for at, camera, kind, details in events if self._part else ():
            assert self._part
            self._part.add(rec.Event(time=at, camera=camera, kind=kind, details=json.dumps(details)), at)

    def scene(self, moment: Moment) -> None:
        if not self._part:
            return
        scene, is_shown = moment.scene, moment.scene.time >= self._show_at
        self._note(moment.after)
        # A recording and poses.jsonl hold the same numbers, which single precision alone would not ensure.
        people = [
            it._replace(
                joints=it.joints.round(DECIMALS),
                raw_joints=it.raw_joints.round(DECIMALS),
                colours=it.colours.round(),
            )
            for it in scene.people
        ]
        unix_time_ns = moment.unix_time_ns if is_shown or not self.is_continuous else 0
        self._part.add(scene_message(moment.frame, scene._replace(people=people), unix_time_ns), scene.time)
        if is_shown:
            self._show_at = scene.time + (SHOWN_CONTINUOUSLY_S if self.is_continuous else SHOWN_S)
            self._part.show(foxglove.PEOPLE, foxglove.people_update(scene), scene.time)

    def _start(self, stem: str, continuous: bool) -> None:
        self.stop()
        take, number = self._folder / f"{stem}{SUFFIX}", 1
        while take.exists() or take in self._takes:  # a retention may have deleted its first file
            take = self._folder / f"{stem}-{(number := number + 1)}{SUFFIX}"
        self._takes.add(take)
        self.take, self.is_continuous, self._number, self._steps_in_take = take, continuous, 1, 0
        self.tend()

    def _end_part(self) -> None:
        if self._part:
            self._part.close()
        self._part, self._open_at = None, -math.inf

    def _note(self, rig_state: RigState) -> None:
        assert self._part
        if not is_same_state(rig_state, self._rig_state):
            self._rig_state = rig_state
            self._part.add(_stance(rig_state), self._time)
            self._part.show(foxglove.CAMERAS, foxglove.cameras_update(*rig_state[:2], self._time), self._time)

    def _add_checkpoint(self, part: RecordingWriter) -> None:
        part.checkpoint(self._time, self._frame)
        self._checkpoint, self._checkpoint_at = object(), self._time + CHECKPOINT_S
        if self._calibration:
            cameras = map(camera_message, self._calibration.values())
            part.add(rec.Start(calibration=cameras, by_host=self._by_host), self._time)
        if self._rig_state:
            part.add(_stance(self._rig_state), self._time)


def _stance(rig_state: RigState) -> rec.Stance:
    cameras = map(camera_message, rig_state.rig.values())
    return rec.Stance(cameras=cameras, doubted=sorted(rig_state.excluded), in_doubt=rig_state.in_doubt)
