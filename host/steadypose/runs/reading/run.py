"""A run's folder or a recording, as exports, the report, the preview, the console and `load` read it."""

import itertools
import math
import os
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from steadypose.core.rig import Rig
from steadypose.core.scene import Event, Scene
from steadypose.runs.folder import CALIBRATION, EVENTS, POSES, SUMMARY, read_summary
from steadypose.runs.lines import event_of_line, scene_of_line
from steadypose.runs.reading.line_files import PoseIndex, read_lines
from steadypose.runs.reading.remarks import Remarks
from steadypose.runs.reading.stamps import FIRST, LAST, Stamp, Target
from steadypose.runs.reading.states import ROUNDING_S, DisplayState, Happening, StatesSoFar
from steadypose.stages.zones import Zones
from steadypose_common.errors import InputError

if TYPE_CHECKING:
    from steadypose.runs.moment import Moment
    from steadypose.runs.reading.recordings import Recordings

SHORT_S = 0.001
"""Poses that end this much before the end that their summary states have been cut off."""


class StoredRun:
    """Nothing is read before it is asked for. A `strict` reader raises `InputError` at damage."""

    def __init__(self, path: Path, *, strict: bool = True) -> None:
        self.path, self.remarks = path, Remarks(strict=strict)
        self.is_folder, self._has_poses = path.is_dir(), (path / POSES).is_file()
        if self.is_folder and not (
            self._has_poses or ((path / EVENTS).is_file() and any(path.glob("*.mcap")))
        ):
            raise InputError(
                f"{path} holds no {POSES} and no recording of people: name the folder of one run"
            )
        self._marker = path / EVENTS if self.is_folder else path
        # A host appends to its files, whereas new results are other files. One that is held keeps its inode.
        self._held = os.open(self._marker, os.O_RDONLY) if self._marker.is_file() else None
        if self._held is not None:
            weakref.finalize(self, os.close, self._held)

    @property
    def is_replaced(self) -> bool:
        """Whether other results have taken this run's place since it was opened."""
        try:
            return self._held is not None and not os.path.samestat(os.fstat(self._held), self._marker.stat())
        except FileNotFoundError:
            return True

    @cached_property
    def recordings(self) -> "Recordings":
        from steadypose.runs.reading.recordings import Recordings  # It brings in Numba.

        return Recordings(self.path, self.remarks)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """Its `summary.json`. A run that was killed, or a take from a longer run, has only some keys."""
        try:
            if (self.path / SUMMARY).is_file():
                return read_summary(self.path)
        except InputError as error:
            self.remarks.note(str(error))  # The frames can do without it.
        return self.recordings.summary

    @cached_property
    def zones(self) -> Zones:
        try:
            return Zones(self.summary.get("zones", {}))
        except (InputError, AttributeError):
            self.remarks.note(f"the zones of {self.path} are damaged")
            return Zones({})

    @cached_property
    def rig(self) -> Rig:
        """The calibration at the run's end."""
        return Rig.load(self.path / CALIBRATION) if self.is_folder else self.at(LAST, []).rig

    @cached_property
    def scale_from(self) -> str:
        """It says where the run's metres came from, and is empty for a calibration that does not say."""
        stated = self.summary.get("scale_from") or self.summary.get("calibrated", {}).get("scale_from")
        if not stated and self.is_folder:
            with suppress(InputError):  # The people can do without their calibration.
                stated = self.rig.scale_from
        return " ".join(str(stated or "").split())

    def scenes(self) -> Iterator[tuple[int, Scene]]:
        """Each frame's number and scene, in HALPE-26."""
        if self._has_poses:
            return self._unmixed(self._whole(read_lines(self.path / POSES, scene_of_line, self.remarks)))
        return ((it.frame, it.scene) for it in self._moments_with_people())

    def moments(self) -> Iterator["Moment"]:
        """All that the recordings hold of each frame."""
        return self._unmixed(self.recordings.moments())

    def happenings(self) -> Iterator[Happening]:
        """All events with their frames, even those after the last frame."""
        if not self.is_folder:
            return self.recordings.happenings()
        lines = (
            read_lines(file, event_of_line, self.remarks) if (file := self.path / EVENTS).is_file() else ()
        )
        return itertools.starmap(Happening, lines)

    def events(self) -> list[Event]:
        return [it.event for it in self.happenings()]

    def frames(self) -> Iterator[DisplayState]:
        """Each frame with its views and states. Its scene's `events` are all since the frame before."""
        states, events = StatesSoFar(self.zones), deque(self.events() if self.is_folder else ())
        for frame, scene, rig, moment in self._joined():
            due = [] if self.is_folder else list(scene.events)
            while events and events[0].time <= scene.time + ROUNDING_S:
                due.append(events.popleft())
            for event in due:
                states.note(event)
            yield states.display(frame, scene._replace(events=tuple(due)), rig, moment)

    def at(self, target: Target, happenings: list[Happening]) -> DisplayState:
        """One of the `frames`, without reading those before it. The states follow from the `happenings`."""
        if self._has_poses:
            frame, scene = self._poses.find(target)
            moment, rig = self.recordings.at(frame), self.rig
        elif moment := self.recordings.find(target):
            frame, scene, rig = moment.frame, moment.scene, moment.after.rig
        else:
            raise self._no_people()
        states, end = StatesSoFar(self.zones), scene.time + ROUNDING_S
        for _, event in itertools.takewhile(lambda it: it.event.time <= end, happenings):
            states.note(event)
        return states.display(frame, scene, rig, moment)

    def span(self) -> tuple[Stamp, Stamp]:
        """Its first frame and its last."""
        ends = (self.at(target, []) for target in (FIRST, LAST))
        first, last = (Stamp(it.frame or 0, it.scene.time) for it in ends)
        if self._has_poses:
            self._check_length(last.time - first.time)
        return first, last

    @cached_property
    def _poses(self) -> PoseIndex:
        return PoseIndex(self.path / POSES, self.remarks)

    def _joined(self) -> Iterator[tuple[int, Scene, Rig, "Moment | None"]]:
        if not self._has_poses:
            yield from ((it.frame, it.scene, it.after.rig, it) for it in self._moments_with_people())
            return
        recorded = self.moments()
        moment, rig = next(recorded, None), self.rig
        for frame, scene in self.scenes():
            while moment and moment.frame < frame:
                moment = next(recorded, None)
            own = moment if moment and moment.frame == frame else None
            rig = own.after.rig if own else rig
            yield frame, scene, rig, own

    def _moments_with_people(self) -> Iterator["Moment"]:
        moment = None
        for moment in self.moments():
            yield moment
        if moment is None and not self.is_folder:
            raise self._no_people()

    def _no_people(self) -> InputError:
        cause = f" ({self.remarks[0]})" if self.remarks else ""
        return InputError(f"{self.path} holds no 3D people{cause}: `steadypose process` makes them from it")

    def _whole(self, scenes: Iterator[tuple[int, Scene]]) -> Iterator[tuple[int, Scene]]:
        first, last = math.inf, -math.inf
        for frame, scene in scenes:
            first, last = min(first, scene.time), scene.time
            yield frame, scene
        if (self.path / SUMMARY).is_file():
            self._check_length(max(last - first, 0))

    def _check_length(self, held_s: float) -> None:
        if isinstance(stated_s := self.summary.get("duration_s"), float) and held_s < stated_s - SHORT_S:
            self.remarks.note(f"{self.path / POSES} is cut off: it holds {held_s:.2f} s of {stated_s:.2f} s")

    def _unmixed(self, items: Iterator[Any]) -> Iterator[Any]:
        """The same items, unless some may be those of other results."""
        yield from items
        if self.is_replaced:
            raise InputError(f"{self.path} was replaced while it was being read: try again")
