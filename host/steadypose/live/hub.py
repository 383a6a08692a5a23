"""The live host without its sockets: aligns the devices' frames, and fuses them."""

import math

from steadypose.core.scene import Event, Instant, Scene
from steadypose.geometry.camera import Camera
from steadypose.live.hints import hints
from steadypose.live.links import HEARTBEAT_S, Link, LinkManager, Listener
from steadypose.live.placement import Placement
from steadypose.live.run import Run
from steadypose.live.worker import Worker
from steadypose.repair.witness import reference_name
from steadypose.runs.messages import calibration_message
from steadypose.runs.recorder import Sent
from steadypose.stages.framing import HINT_S
from steadypose.stages.zones import Zones
from steadypose.timing.alignment import Aligner
from steadypose.timing.intake import SKELETON, Intake
from steadypose_common.errors import InputError
from steadypose_proto.transport import RECORDED_WINDOW
from steadypose_proto.v1 import steadypose_pb2 as pb

HEAD_START_S = 0.004
"""Subscribers get a live scene first, and files so much later."""
STALL_S = 0.25
"""A host that is so late for its heartbeat has itself stood still."""
CATCHING_UP_S = 2.0
"""After that, no camera counts as lost for this long."""


class Hub(LinkManager):
    def __init__(
        self,
        run: Run,
        listeners: list[Listener] | None = None,
        worker: Worker | None = None,
        *,
        feedback: bool = True,
        placement: Placement | None = None,
        zones: Zones | None = None,
    ) -> None:
        """`worker` is the `Fuser`'s, if it has one. Without a `placement`, unknown cameras are refused."""
        super().__init__(run.writer.recorder, listeners, zones)
        self.run, self._worker, self.placement = run, worker, placement
        self.instant = Instant(0.0, {}, {}, {})
        """The latest that was fused."""
        self._aligner = Aligner(SKELETON, live=True)
        self._intakes: dict[str, Intake] = {}
        self._calibrations: dict[str, pb.Calibration] = {}
        self._next_look, self._settle_at = -math.inf, math.inf
        self._next_hints = -math.inf if feedback else math.inf
        self._recalibrated()

    @property
    def deadline(self) -> float:
        return min(self._aligner.deadline, self._settle_at, super().deadline)

    def take_over(self, earlier: LinkManager) -> None:
        super().take_over(earlier)
        if isinstance(earlier, Hub):
            self.frames, self.instant = earlier.frames, earlier.instant
            self.run.writer.totals.go_on_from(earlier.run.writer.totals)
        self._start_aligning()
        for link in self.links.values():
            self._open(link)
            if link.finished:
                self._close(link)
        self._wake_all()

    def finish(self, link: Link, now: float) -> None:
        self._close(link)
        super().finish(link, now)

    def acknowledged(self, link: Link) -> int | None:
        backlog = [] if self.live or not self._is_placed(link) else self._aligner.backlog(link.camera)
        if backlog and link.received is not None and backlog[0] <= link.received:
            return backlog[0] - 1 if backlog[0] else None
        return link.received

    def calibration(self, link: Link) -> pb.Calibration | None:
        return self._calibrations.get(link.camera)

    def record(self, take: str | None) -> None:
        self._settle()
        super().record(take)

    def advance(self, now: float) -> None:
        """Fuse whatever is ready."""
        if self.live and now > super().deadline + STALL_S:
            self.run.writer.totals.excuse_until(self._origin + now + CATCHING_UP_S)
        for instant in self._aligner.pop(now):
            if self.frames and instant.time < self.instant.time:  # the hub before this one fused a later one
                continue
            self._settle()
            frame, self.frames, self._stream_time = self.frames, self.frames + 1, instant.time
            unix_time_ns = self.unix_time_ns(instant.time, now)
            scene = self.run.fuse(frame, instant, self._aligner.picks, unix_time_ns, self.zones)
            self.instant, self._settle_at = instant, now + HEAD_START_S
            if scene.events or scene.zone_events or not self.live:
                self._settle()
            self._tell(frame, scene, now)
            if scene.events:
                self._recalibrated()
            if not self.live:
                self._wake_all()
        if self.run.unsettled and now < self._settle_at:
            return
        self._settle()
        if self.run.writer.repairs and now >= self._next_look:
            self._next_look = now + HEARTBEAT_S
            for camera in self.run.writer.repairs.undone():
                self._overrule(camera)
        before = self.scene
        super().advance(now)
        if self.scene is not before:
            self.run.writer.note(self.run.writer.totals.losses(self.scene.time))

    def status(self, now: float) -> pb.HostStatus:
        status = super().status(now)
        status.calibrated, known = True, {camera.name: camera for camera in status.cameras}
        for name, health in self.run.fuser.health().items():
            camera = known.get(name) or status.cameras.add(name=name)
            camera.calibration, camera.delay_s = health
            if (share := self.run.writer.totals.found_share(name)) is not None:
                camera.found_share = share
        if self.placement:
            self.placement.describe(status, self.slowness())
        return status

    def _camera(self, hello: pb.Hello) -> str:
        rig = self.run.fuser.rig
        if self.placement and not rig.find(hello.camera) and self.placement.admits(self.links):
            return self.placement.name(hello)
        return Intake(hello, rig).camera

    def _is_placed(self, link: Link) -> bool:
        return link.camera in self.run.fuser.rig

    def _close(self, link: Link) -> None:
        if self.placement:
            self.placement.close(link)
        if self._is_placed(link):
            self._aligner.close(link.camera)

    def _open(self, link: Link) -> None:
        if self.placement:
            self.placement.open(link)
        if not self._is_placed(link):
            return
        intake = self._intakes[link.camera] = Intake(link.hello, self.run.fuser.rig)
        self._aligner.open(link.camera, intake.period)
        self._aligner.retime(self.run.fuser.rig)

    def _take(self, link: Link, sent: Sent, now: float) -> None:
        if self.placement:
            self.placement.take(link, sent, now)
        if not self._is_placed(link):
            return
        if not self.live and len(self._aligner.backlog(link.camera)) > 2 * RECORDED_WINDOW:
            raise InputError(f"more than {RECORDED_WINDOW} frames are unacknowledged")
        view = self._intakes[link.camera].view(sent.frame)
        self._aligner.push(link.camera, sent.frame.number, sent.time, view, now, sent)
        self.recorder.frame(sent)

    def _begin(self, live: bool, now: float) -> None:
        super()._begin(live, now)
        self._start_aligning()

    def _start_aligning(self) -> None:
        self._aligner = Aligner(SKELETON, live=self.live)
        if self._worker:
            self._worker.in_step = not self.live
        if self.placement:
            self.placement.begin(self.live)
        for camera in () if self.live else self.run.fuser.rig:
            self._aligner.open(camera)  # its device may still be starting

    def _settle(self) -> None:
        if self.run.unsettled:
            self._settle_at, scene = math.inf, self.run.settle()
            if self.live and scene.time >= self._next_hints:
                self._next_hints = scene.time + HINT_S
                self._hint(scene)

    def _hint(self, scene: Scene) -> None:
        if asking := [
            name for name in scene.cameras if (link := self.links.get(name)) and link.hello.wants_hints
        ]:
            for name, people in hints(self.run.fuser, scene, asking).items():
                self.links[name].hints = pb.Hints(people=people.ravel().tolist())
                self.links[name].wake()

    def _overrule(self, camera: Camera) -> None:
        """An operator has undone a repair."""
        self.run.fuser.recalibrate(camera, checked=False)
        self.run.writer.note([Event(self.scene.time, camera.name, "undone", {})], rig=self.run.fuser.rig)
        self._recalibrated()

    def _recalibrated(self) -> None:
        fuser = self.run.fuser
        self._aligner.retime(fuser.rig)
        for name, camera in fuser.rig.items():
            message = calibration_message(camera, fuser.state(name), reference_name(camera))
            if message != self._calibrations.get(name):
                self._calibrations[name] = message
        self._wake_all()

    def _wake_all(self) -> None:
        for link in self.links.values():
            link.wake()
