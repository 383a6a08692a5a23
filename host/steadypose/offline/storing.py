"""The last step of a take's path: its moments go to the writer that a live host uses."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from steadypose.offline.preparation import Preparation
from steadypose.offline.tracking import Tracking
from steadypose.runs.disk import Disk
from steadypose.runs.folder import RECORDING
from steadypose.runs.moment import Moment
from steadypose.runs.recorder import Recorder, Sent
from steadypose.runs.writer import RunWriter
from steadypose.timing.alignment import Pick
from steadypose.timing.intake import SKELETON
from steadypose.timing.takes import Arrival
from steadypose_proto.codec import Codec, make_hello


class _Device:
    """Stands in for a camera's device, since a recording holds frames as they were sent."""

    def __init__(self, camera: str, size: tuple[int, int], period: float) -> None:
        self._hello = make_hello(camera, size, SKELETON, 1 / period, live=False)
        self._hello.boot_id = "offline"
        self._codec, self._period = Codec(self._hello), period
        self._recent: dict[float, Sent] = {}

    def sent(self, pick: Pick) -> Pick:
        """The same pick, with frames as its origins. A frame that serves two instants is encoded once."""
        self._recent = {it.time: self._recent.get(it.time) or self._encoded(it) for it in pick.origins}
        return Pick(pick.near, tuple(self._recent.values()), pick.period, pick.share)

    def _encoded(self, arrival: Arrival) -> Sent:
        assert arrival.view
        number, time_ns = max(round(arrival.time / self._period), 0), round(1e9 * arrival.time)
        return Sent(self._hello, self._codec.encode(number, time_ns, arrival.view), arrival.time)


def store(
    folder: Path,
    tracking: Tracking,
    moments: Iterable[Moment],
    preparation: Preparation | None,
    about: Callable[[], dict[str, Any]],
) -> dict[str, Any]:
    """Write the results into `folder`, and return their summary, to which `about` adds keys at the end."""
    recorder = Recorder(folder, Disk(), rig := tracking.calibration, about=about(), by_host=False)
    recorder.start(Path(RECORDING).stem)
    writer, devices = RunWriter(folder, rig, recorder), dict[str, _Device]()
    try:
        for moment in moments:
            if not writer.totals.frames:
                events = preparation.events(moment.instant.time) if preparation else []
                writer.note(events, frame=moment.frame, rig=moment.before.rig)
            for name in moment.picks.keys() - devices.keys():
                devices[name] = _Device(name, rig[name].size, moment.picks[name].period)
            writer.write(
                moment._replace(picks={it: devices[it].sent(own) for it, own in moment.picks.items()})
            )
        recorder.about = about()
    finally:
        summary = writer.close(tracking.stepper.method.health(), tracking.stepper.median_step_us)
    return summary
