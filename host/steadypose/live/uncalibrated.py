"""The host of a rig that has no calibration yet: it records what the devices send, and gathers people."""

from steadypose.live.links import Link, LinkManager
from steadypose.live.placement import Placement
from steadypose.runs.recorder import Recorder, Sent
from steadypose.stages.zones import Zones
from steadypose_proto.v1 import steadypose_pb2 as pb


class Uncalibrated(LinkManager):
    def __init__(self, recorder: Recorder, placement: Placement, zones: Zones | None = None) -> None:
        super().__init__(recorder, zones=zones)
        self.placement = placement

    def finish(self, link: Link, now: float) -> None:
        self.placement.close(link)
        super().finish(link, now)

    def status(self, now: float) -> pb.HostStatus:
        status = super().status(now)
        self.placement.describe(status, self.slowness())
        return status

    def _camera(self, hello: pb.Hello) -> str:
        return self.placement.name(hello)

    def _open(self, link: Link) -> None:
        self.placement.open(link)

    def _take(self, link: Link, sent: Sent, now: float) -> None:
        self.placement.take(link, sent, now)
        self.recorder.frame(sent)
        self._stream_time, self.frames = max(self._stream_time, sent.time), self.frames + 1

    def _begin(self, live: bool, now: float) -> None:
        super()._begin(live, now)
        self.placement.begin(live)
