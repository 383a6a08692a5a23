"""The one writer of a run's folder, live and offline."""

import json
import logging
import math
import time
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from steadypose.core.rig import Rig
from steadypose.core.scene import CHANGES, Event, Health
from steadypose.runs.disk import Disk, WholeWrites
from steadypose.runs.events import describe
from steadypose.runs.folder import CALIBRATION, EVENTS, FORMAT_VERSION, POSES, SUMMARY
from steadypose.runs.lines import event_line, pose_line
from steadypose.runs.moment import Moment
from steadypose.runs.recorder import Recorder
from steadypose.runs.repair_history import RepairHistory
from steadypose.runs.summary import RunSummary
from steadypose_common.text import write_whole

log = logging.getLogger(__name__)


class RunWriter:
    """Writes whole lines as they come, so that a run can be read while it goes on, or after a crash."""

    def __init__(
        self,
        folder: Path,
        rig: Rig,
        recorder: Recorder | None = None,
        repairs: RepairHistory | None = None,
        *,
        poses: bool = True,
    ) -> None:
        """All files go to the `recorder`'s disk. Changes to the calibration are kept in any `repairs`."""
        self.recorder, self.repairs = recorder or Recorder(folder, Disk()), repairs
        self.totals = RunSummary(list(rig))
        self.watchers: list[Callable[[int, Event], None]] = []
        """Each watcher is given every event, with its frame."""
        self._folder, self._disk, self._rig = folder, self.recorder.disk, rig
        self._poses = WholeWrites(folder / POSES) if poses else None
        self._events = WholeWrites(folder / EVENTS)
        self._frame, self._event_time, self._started = 0, -math.inf, time.perf_counter()
        self._save_calibration()

    def write(self, moment: Moment) -> None:
        scene, self._rig = moment.scene, moment.after.rig
        self.recorder.step(moment)
        self.note([*self.totals.record(scene, moment.instant.views), *scene.events], frame=moment.frame)
        if moment.matched is not None:
            self.totals.sample(scene, self._rig, moment.matched)
        self.recorder.scene(moment)
        self.recorder.tend()
        if self._poses:
            self._disk.append(self._poses, pose_line(moment.frame, scene))

    def note(self, events: list[Event], *, frame: int | None = None, rig: Rig | None = None) -> None:
        """Write these events. One that changes the calibration between moments must bring the new `rig`."""
        self._frame, self._rig = self._frame if frame is None else frame, rig or self._rig
        if not events:
            return
        # Frames that waited through a pause of the host are older than its heartbeats.
        events = [event._replace(time=max(event.time, self._event_time)) for event in events]
        self._event_time = events[-1].time
        self.recorder.events(events)
        self.totals.count(events)
        if changes := [event for event in events if event.kind in CHANGES]:  # They are saved first.
            if self.repairs:
                self.repairs.keep([event for event in changes if event.kind != "undone"], self._rig)
            self._save_calibration()
        for event in events:
            log.log(logging.INFO if event.camera else logging.DEBUG, "%s", describe(event))
            self._write_event(event)
            for watcher in self.watchers:
                watcher(self._frame, event)

    def close(self, health: Mapping[str, Health], median_step_us: float = 0.0) -> dict[str, Any]:
        """Write the summary, with the recorder's `about` in it, and return it."""
        timings = {"wall_s": round(time.perf_counter() - self._started, 3), "median_step_us": median_step_us}
        summary: dict[str, Any] = {"format": FORMAT_VERSION, "version": version("steadypose")}
        summary |= self.totals.summary(self._rig, health) | self.recorder.about
        summary["timings"] = timings
        self.recorder.stop(summary)
        if self._poses:
            self._poses.close()
        self._events.close()
        text = json.dumps(summary, indent=2, allow_nan=False)
        self._disk.attempt(lambda: write_whole(self._folder / SUMMARY, text + "\n"))
        return summary

    def _write_event(self, event: Event) -> None:
        self._disk.attempt(lambda: self._events.write(event_line(self._frame, event)))

    def _save_calibration(self) -> None:
        self._disk.attempt(lambda: self._rig.save(self._folder / CALIBRATION))
