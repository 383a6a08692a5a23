"""Each camera's state, and the events and changes to the tracker that go with it."""

import math
from typing import Any

from steadypose.core.scene import Event
from steadypose.fusion.monitor import BLOCKED_S, Monitor
from steadypose.fusion.tracker import Tracker
from steadypose.geometry.camera import Camera
from steadypose.kernels.records import new_table
from steadypose.repair.buffer import StepBuffer
from steadypose.repair.relocation import MAX_DELAY_S
from steadypose.repair.snapshot import Snapshot
from steadypose.repair.witness import BackgroundEvidence, reference_name

TOO_LATE_S = 0.25
"""People cannot be carried across a longer gap to a view's capture time."""


class CameraStates:
    def __init__(self, tracker: Tracker) -> None:
        self.tracker, self.buffer = tracker, StepBuffer()
        self.time = -math.inf
        """That of the next events."""
        self.suspects: dict[str, float] = {}
        """When each one's fault began."""
        self.undecided: set[str] = set()
        self.blocked: set[str] = set()
        self.posed_since = dict.fromkeys(tracker.names, -math.inf)
        """A camera's earlier views were taken from another pose."""
        self.backgrounds = {name: BackgroundEvidence() for name in tracker.names}
        self._events: list[Event] = []

    def of(self, camera: str) -> str:
        doubts = {"suspect": self.suspects, "undecided": self.undecided, "blocked": self.blocked}
        return next((state for state, cameras in doubts.items() if camera in cameras), "sound")

    @property
    def in_doubt(self) -> set[str]:
        return {*self.suspects, *self.undecided}

    def emit(self, camera: str, kind: str, **details: Any) -> None:
        self._events.append(Event(self.time, camera, kind, details))

    def emit_change(self, camera: str, kind: str, since: float, details: dict[str, Any]) -> None:
        self.emit(camera, kind, since=round(since, 6) if since > -math.inf else None, **details)

    def take_events(self) -> tuple[Event, ...]:
        events, self._events = tuple(self._events), []
        return events

    def suspect(self, camera: str, reason: str, since: float) -> None:
        self.suspects[camera] = since
        self.tracker.trust(camera, False)
        self.emit(camera, "suspect", reason=reason)

    def adopt(self, camera: Camera) -> None:
        """Use the camera, with this calibration."""
        if reference_name(camera) != reference_name(self.tracker.rig[camera.name]):
            self.backgrounds[camera.name].rebase()
        self.tracker.recalibrate(camera)
        self.tracker.trust(camera.name, True)
        self.suspects.pop(camera.name, None)
        self.undecided.discard(camera.name)
        self.reset_monitor(camera.name)

    def note_blocked(self) -> None:
        blocked = set(self.alarmed("missing_s", BLOCKED_S)) - self.suspects.keys()
        for name in sorted(blocked - self.blocked):
            self.emit(name, "blocked", reason="it misses everyone in its view")
        for name in sorted(self.blocked - blocked - self.suspects.keys()):
            self.emit(name, "cleared")
        self.blocked = blocked

    def in_time(self, camera: str) -> bool:
        tracker, c = self.tracker, self.tracker.names.index(camera)
        return bool(abs(tracker.packed.time_offsets[c] - tracker.cameras["delay"][c]) < TOO_LATE_S)

    def monitor(self, camera: str) -> Monitor:
        return self.tracker.monitors[self.tracker.names.index(camera)]

    def alarmed(self, field: str, limit: float) -> list[str]:
        return [self.tracker.names[c] for c in (self.tracker.monitors[field] >= limit).nonzero()[0]]

    def reset_monitor(self, camera: str) -> None:
        self.tracker.monitors[self.tracker.names.index(camera)] = new_table(Monitor, 1)[0]

    def snapshot(self, start: float, valid_from: dict[str, float], **particulars: Any) -> Snapshot:
        rig = self.tracker.rig.only(self.tracker.names)
        steps, valid_from = self.buffer.since(start - MAX_DELAY_S), self.posed_since | valid_from
        return Snapshot(
            rig, self.tracker.skeleton, steps, valid_from, start, frozenset(self.suspects), **particulars
        )
