"""A recording as a take, to align and fuse afresh."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from steadypose.core.rig import Rig
from steadypose.offline.folders import suggestion
from steadypose.runs import recording
from steadypose.runs.reading.moments import Intakes, naming_file
from steadypose.timing.intake import Intake
from steadypose.timing.takes import Arrival, Take
from steadypose_common.errors import InputError
from steadypose_proto.v1 import steadypose_pb2 as pb


class RecordedTake:
    def __init__(self, path: Path) -> None:
        self._path = path

    @property
    def sizes(self) -> dict[str, tuple[int, int]]:
        """The size of each camera's pictures."""
        return {name: (hello.width, hello.height) for name, hello in self._cameras[0].items()}

    def take(self, rig: Rig) -> Take:
        path, (hellos, counts), intakes = self._path, self._cameras, Intakes()
        if strangers := [name for name in hellos if not rig.find(name)]:
            raise InputError(
                f"{path}: the calibration has no camera {strangers[0]}. {suggestion(hellos, rig)}"
            )
        with naming_file(path):
            periods = {it.camera: it.period for it in (Intake(hello, rig) for hello in hellos.values())}
        if len(periods) < 2:
            raise InputError(
                f"3D needs at least two cameras, and {path} holds {', '.join(periods) or 'none'}"
            )

        def arrivals() -> Iterator[Arrival]:
            due = 0.0
            with naming_file(path):
                for entry in self._frames():
                    intake, due = intakes.of(entry, rig), max(due, entry.time)
                    yield Arrival(due, intake.camera, entry.time, intake.view(entry.message))
            yield from (Arrival(due, name, due, None) for name in sorted(periods))

        return Take(
            rig.only(name for name in rig if name in periods), periods, max(counts.values()), arrivals
        )

    @cached_property
    def _cameras(self) -> tuple[dict[str, pb.Hello], Counter[str]]:
        """Each camera's hello, and its number of frames."""
        hellos, counts = dict[str, pb.Hello](), Counter[str]()
        for hello in (entry.hello for entry in self._frames() if entry.hello):
            hellos[hello.camera] = hello
            counts[hello.camera] += 1
        return hellos, counts

    def _frames(self) -> Iterator[recording.Entry]:
        parts = recording.parts_from(self._path)
        return (entry for part in parts for entry in recording.read(part) if entry.hello)
