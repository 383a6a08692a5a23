"""A host's run. Subscribers get each scene first, so its moment waits for a while before it is written."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from steadypose.core.scene import Instant, Scene
from steadypose.fuser import Fuser
from steadypose.runs.moment import Moment, Stepper
from steadypose.runs.recorder import Recorder
from steadypose.runs.repair_history import RepairHistory
from steadypose.runs.writer import RunWriter
from steadypose.stages.extras import Stage
from steadypose.stages.zones import Zones
from steadypose.timing.alignment import Pick


class Run:
    def __init__(
        self,
        fuser: Fuser,
        folder: Path,
        repairs: RepairHistory | None = None,
        recorder: Recorder | None = None,
        stages: Sequence[Stage] = (),
        *,
        poses: bool = True,
    ) -> None:
        self.fuser, self._stepper = fuser, Stepper(fuser, stages)
        self.writer = RunWriter(folder, fuser.rig, recorder, repairs, poses=poses)
        self.unsettled: Moment | None = None

    def fuse(
        self, frame: int, instant: Instant, picks: Mapping[str, Pick], unix_time_ns: int, zones: Zones
    ) -> Scene:
        """The scene of this instant. It is on record after `settle`, which must come before the next."""
        moment = self._stepper.step(frame, instant, picks, unix_time_ns)
        self.unsettled = moment._replace(scene=zones.judged(moment.scene, self.fuser.rig))
        return self.unsettled.scene

    def settle(self) -> Scene:
        assert self.unsettled
        moment, self.unsettled = self.unsettled, None
        self.writer.write(moment)
        self.writer.note([event.as_event() for event in moment.scene.zone_events])
        return moment.scene

    def close(self) -> dict[str, Any]:
        """Write the summary, and return it."""
        if self.unsettled:
            self.settle()
        return self.writer.close(self.fuser.health(), self._stepper.median_step_us)
