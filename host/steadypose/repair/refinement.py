"""A repair rests on a second or two of people, so it is fitted again as more of them are seen."""

import math
from dataclasses import dataclass

from steadypose.repair.snapshot import Diagnosis, Refining, Repair, Snapshot
from steadypose.repair.states import CameraStates

FIRST_S = 1.0
"""The first refinement comes when people have been observed for this long."""
LAST_S = 16.0
"""Later ones come at doubling times, up to this."""


@dataclass
class _Repaired:
    refining: Refining
    onset: float
    """It has had its present pose at least since then."""
    since: float
    """When its fault began."""
    due_s: float


class Refinements:
    def __init__(self, states: CameraStates) -> None:
        self._states, self._buffer = states, states.buffer
        self._repaired: dict[str, _Repaired] = {}
        self._zoomed_s, self._rezoom_s = 0.0, math.inf
        """Of the last change to all focal lengths: the time observed by then, and by its next job."""
        self._zoomed_since = self._zoom_start = -math.inf
        """Its likely onset, and from when it surely held."""

    def add(self, repair: Repair, snapshot: Snapshot, onset: float, since: float) -> None:
        """Before the repair is adopted."""
        name, observed = repair.camera.name, self._buffer.observed_since
        refining = Refining(self._states.tracker.rig[name], repair.details["solved"], snapshot.steps[-1].time)
        fitted_s = min(observed(onset), max(observed(snapshot.start), FIRST_S))
        self._repaired[name] = _Repaired(refining, onset, since, max(FIRST_S, observed(onset) + fitted_s))

    def add_zoom(self, snapshot: Snapshot, since: float) -> None:
        self._zoomed_s, self._zoomed_since, self._zoom_start = self._buffer.observed_s, since, snapshot.start
        self._rezoom_s = self._zoomed_s + FIRST_S

    def forget(self, camera: str) -> None:
        self._repaired.pop(camera, None)

    @property
    def wait_s(self) -> float:
        """Until the next job."""
        return min([self._rezoom_s - self._buffer.observed_s, *map(self._wait_s, self._repaired.values())])

    def _wait_s(self, repaired: _Repaired) -> float:
        return repaired.due_s - self._buffer.observed_since(repaired.onset)

    def zoom_job(self) -> Snapshot | None:
        if (now_s := self._buffer.observed_s) < self._rezoom_s:
            return None
        age_s = now_s - self._zoomed_s
        self._rezoom_s = now_s + age_s if 2 * age_s <= LAST_S else math.inf
        return self._states.snapshot(max(self._zoom_start, self._buffer.steps[0].time), {}, rezoom=True)

    def pose_job(self) -> Snapshot | None:
        """Once any camera is due, of all that were repaired."""
        if all(self._wait_s(repaired) > 0 for repaired in self._repaired.values()):
            return None
        for repaired in self._repaired.values():
            while self._wait_s(repaired) <= 0:
                repaired.due_s *= 2
        refining = {name: repaired.refining for name, repaired in self._repaired.items()}
        return self._states.snapshot(max(it.onset for it in self._repaired.values()), {}, refining=refining)

    def apply(self, snapshot: Snapshot, diagnosis: Diagnosis) -> None:
        for camera, details in diagnosis.repairs:
            if snapshot.rezoom:
                self._states.tracker.recalibrate(camera)
                self._states.emit_change(camera.name, "refined", self._zoomed_since, details)
            elif repaired := self._repaired.get(camera.name):
                self._states.adopt(camera)
                repaired.refining = repaired.refining._replace(fitted_until=snapshot.steps[-1].time)
                self._states.emit_change(camera.name, "refined", repaired.since, details)
        self._repaired = {name: it for name, it in self._repaired.items() if it.due_s <= LAST_S}
