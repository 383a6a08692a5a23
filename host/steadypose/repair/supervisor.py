"""Acts on the monitor's alarms and on the backgrounds: starts jobs, and applies their diagnoses."""

import math

from steadypose.core.scene import Event
from steadypose.fusion.monitor import ALARM_S, RECENT_S
from steadypose.fusion.tracker import Tracker
from steadypose.geometry.camera import Camera
from steadypose.repair.incident import (
    CLEAR_STEP_CHI2,
    JUMP_M,
    LONGEST_WINDOW_S,
    RINGING_S,
    UNDECIDED_S,
    Incident,
)
from steadypose.repair.jobs import Solver
from steadypose.repair.refinement import Refinements
from steadypose.repair.snapshot import Diagnosis, Repair, Snapshot
from steadypose.repair.states import CameraStates
from steadypose.repair.verdicts import OFF, SHAKING
from steadypose_proto.background import BackgroundMotion

RELAPSE_S = 3.0
"""A camera that needs repair after repair, this far apart, is swaying, and must hold still for as long."""
FIRST_AUDIT_S = 15.0
"""A fault of all lenses alike raises no alarm, so a job also looks unasked after this long of people."""
AUDIT_FACTOR = 4.0
"""Each later look comes after so many times the time so far."""
FADING = 0.95
"""Each job keeps at least this share of the network's measured error."""
UNCHECKED = "its calibration was changed, and the people have not borne that out yet"
MOVED = "its background has moved"


class Supervisor:
    def __init__(self, tracker: Tracker, solver: Solver, *, repair: bool) -> None:
        self._tracker, self._solver, self._repair = tracker, solver, repair
        self._states = CameraStates(tracker)
        self._refinements = Refinements(self._states)
        self.buffer = self._states.buffer
        self.due = -math.inf
        """When to `review` even without an alarm."""
        self._incident: Incident | None = None
        self._running: Snapshot | None = None
        self._overtaken = False
        self._repaired_at = dict.fromkeys(tracker.names, (-math.inf, -math.inf))
        self._knocked: set[str] = set()
        """These cameras are suspect because their backgrounds have moved, and they may not be repaired."""
        self._unmoved: dict[str, float] = {}
        """When each camera's people jumped while its background stayed."""
        self._audit_s, self._next_job = FIRST_AUDIT_S, -math.inf

    def state(self, camera: str) -> str:
        return self._states.of(camera)

    def review(self, time: float) -> tuple[Event, ...]:
        """Call after a step that raised an alarm, or when it is `due`."""
        states = self._states
        states.time = time
        if self._running and (diagnosis := self._solver.poll(time)) is not None:
            snapshot, self._running = self._running, None
            if not self._overtaken:
                refined = snapshot.refining or snapshot.rezoom
                (self._refinements.apply if refined else self._apply)(snapshot, diagnosis)
        states.note_blocked()
        self._handle_alarms()
        if not self._running and time >= self._next_job and (due := self._next_snapshot()):
            self._running, self._overtaken = due, False
            self._solver.start(due, time)
        # When most cameras jump together, their people may agree and yet be elsewhere.
        jumped = self._incident.jumped & self._incident.steps.keys() if self._incident else ()
        self._tracker.in_doubt = bool(states.undecided or states.blocked or len(jumped) > 1)
        self.due = time if self._running or states.blocked else self._next_job
        return states.take_events()

    def witness(self, camera: str, motion: BackgroundMotion, time: float) -> None:
        """Take what a device has found of its background, before the step that has the same picture."""
        states, background = self._states, self._states.backgrounds[camera]
        if motion is background.motion:
            return
        background.take(self._tracker.rig[camera], motion, time)
        self._unmoved.pop(camera, None)
        states.time, self.due = time, -math.inf
        repair = background.repair(self._tracker.rig[camera])
        if repair and not self._repair:
            self._knocked.add(camera)
            states.posed_since[camera], self._overtaken = math.inf, True
            self._suspect(camera, MOVED, time)
        elif repair or (camera in self._knocked and background.since < math.inf):
            if repair:
                states.emit_change(camera, "repaired", time, repair.details)
            else:
                states.emit(camera, "cleared")
            self.override(repair.camera if repair else self._tracker.rig[camera], time)
            self._resume()

    def audit(self) -> None:
        """Look for a fault soon, with or without an alarm."""
        self._audit_s, self._next_job, self.due = self.buffer.observed_s + UNDECIDED_S, -math.inf, -math.inf

    def override(self, camera: Camera, time: float) -> None:
        """Take this calibration from outside, and forget the camera's alarms and refinements."""
        self._states.adopt(camera)
        self._refinements.forget(camera.name)
        self._knocked.discard(camera.name)
        self._states.posed_since[camera.name], self._overtaken = time, True

    def question(self, camera: str, time: float) -> None:
        """Leave a camera out until a job has cleared or repaired it."""
        self._states.time, self.due, self._next_job = time, -math.inf, time
        self._incident = Incident(self._states, time, hold_s=RINGING_S)
        self._suspect(camera, UNCHECKED, time)

    def _handle_alarms(self) -> None:
        states = self._states
        known = {*states.suspects, *(self._incident.steps if self._incident else ())}
        stepped = [name for name in states.alarmed("step_cusum", ALARM_S) if name not in known]
        if stepped := [name for name in stepped if not self._vetoed(name)]:
            self._handle_steps(stepped)
        elif not self._incident and (
            (biased := states.alarmed("bias_cusum", ALARM_S)) or self._tracker.doubted
        ):
            onset = min((states.monitor(name).bias_onset for name in biased), default=states.time) - RECENT_S
            self._incident, self._next_job = Incident(states, float(onset)), states.time

    def _vetoed(self, camera: str) -> bool:
        """A step change is no knock if the background stayed. What lasts of it raises the other alarm."""
        monitor = self._states.monitor(camera)
        if not self._states.backgrounds[camera].since < monitor.step_onset:
            return False
        if monitor.step_peak >= CLEAR_STEP_CHI2 and monitor.jump >= JUMP_M:
            self._unmoved.setdefault(camera, self._states.time)
        monitor.step_cusum = monitor.recent_s = 0.0
        return True

    def _handle_steps(self, stepped: list[str]) -> None:
        onset, incident = float(min(self._states.monitor(it).step_onset for it in stepped)), self._incident
        if not (incident and incident.steps and onset < incident.onset + RECENT_S):
            incident = self._incident = Incident.of_step(self._states, onset)
            self._overtaken, self._next_job = True, self._states.time
        for name, reason in incident.add_steps(stepped).items():
            self._suspect(name, reason, incident.fault_began(name))
        if incident.explained:
            incident.due_s = incident.hold_s

    def _suspect(self, camera: str, reason: str, since: float) -> None:
        if camera not in self._states.suspects:
            self._refinements.forget(camera)
            self._states.suspect(camera, reason, since)

    def _next_snapshot(self) -> Snapshot | None:
        """The job that is due, if any. Otherwise notes when to look again."""
        states, buffer, incident = self._states, self.buffer, self._incident
        if incident and not (self._tracker.alarm or states.in_doubt or incident.steps):
            incident = self._incident = None
        if job := self._refinements.zoom_job():
            return job
        if buffer.observed_s >= self._audit_s:
            self._audit_s = AUDIT_FACTOR * buffer.observed_s
            onset = buffer.start_of_last(2 * LONGEST_WINDOW_S)
            incident = self._incident = incident or Incident(states, onset, audit=True)
        wait_s = incident.due_s - incident.age_s if incident else math.inf
        if incident and wait_s <= 0:
            return incident.next_job(frozenset(self._unmoved), repair=self._repair)
        if job := self._refinements.pose_job():
            return job
        wait_s = min(wait_s, self._audit_s - buffer.observed_s, self._refinements.wait_s)
        self._next_job = states.time + wait_s - 1e-9
        return None

    def _apply(self, snapshot: Snapshot, diagnosis: Diagnosis) -> None:
        states, incident = self._states, self._incident
        assert incident
        if size := diagnosis.network_error:  # A network's errors come and go, so a lesser size counts slowly.
            self._tracker.network_error = max(size, FADING * self._tracker.network_error, 1.0)
        incident.shaking = SHAKING in diagnosis.suspects.values()
        for repair in diagnosis.repairs:
            if "common_zoom" in repair.details["solved"]:
                self._apply_zoom(repair, snapshot, incident, sudden=diagnosis.sudden)
            else:
                self._apply_repair(repair, snapshot, incident)
        for name in diagnosis.sound:
            if self._unmoved.get(name, math.inf) < snapshot.start:
                del self._unmoved[name]
        for name, reason in diagnosis.suspects.items():
            self._suspect(name, reason, incident.fault_began(name))
        for name, reason in diagnosis.undecided.items():
            if name not in states.undecided and incident.age_s >= UNDECIDED_S:
                states.undecided.add(name)
                states.emit(name, "undecided", reason=reason)
        if snapshot.steps[-1].time >= incident.onset + incident.hold_s:
            self._clear(diagnosis, incident)
        if diagnosis.repairs:
            self._resume()

    def _clear(self, diagnosis: Diagnosis, incident: Incident) -> None:
        states = self._states
        for name in filter(states.in_time, diagnosis.sound):
            if name in states.in_doubt:
                states.emit(name, "cleared")
            if name in states.in_doubt or name in incident.steps:
                states.adopt(self._tracker.rig[name])
        for name in incident.steps.keys() - {*states.suspects, *diagnosis.undecided, *diagnosis.pending}:
            del incident.steps[name]
            states.reset_monitor(name)
        incident.jumped &= {*incident.steps, *states.suspects, *diagnosis.undecided}

    def _resume(self) -> None:
        """After a repair: the others were measured against people whom the faulty camera had misplaced."""
        for name in self._tracker.rig.keys() - self._states.suspects.keys():
            self._states.reset_monitor(name)
        if not self._states.in_doubt:
            self._incident = None

    def _apply_zoom(self, repair: Repair, snapshot: Snapshot, incident: Incident, *, sudden: bool) -> None:
        """Apply a zoom of all lenses alike, which can go unnoticed for long."""
        states = self._states
        since = incident.onset if sudden or incident.jumped else max(states.posed_since.values())
        states.emit_change(repair.camera.name, "repaired", since, repair.details)
        self._refinements.add_zoom(snapshot, since)
        states.adopt(repair.camera)

    def _apply_repair(self, repair: Repair, snapshot: Snapshot, incident: Incident) -> None:
        states, name, solved = self._states, repair.camera.name, repair.details["solved"]
        since, age_s = incident.fault_began(name), incident.age_s
        # In a long incident the camera may have moved more than once, unless it was off from the start.
        onset = snapshot.start if age_s > UNDECIDED_S and since > -math.inf else incident.onset
        if "mirror" in solved:
            states.emit_change(name, "mirrored", since, repair.details)
        elif solved == ["delay"]:
            states.emit_change(name, "delayed", since, repair.details)
            if name in states.in_doubt:
                states.emit(name, "cleared")
        else:
            self._suspect(name, OFF, since)
            if age_s < RELAPSE_S and incident.onset < self._repaired_at[name][0] + 2 * RELAPSE_S:
                incident.hold_s = incident.due_s = RELAPSE_S
                return
            self._repaired_at[name] = self._repaired_at[name][1], states.time
            states.emit_change(name, "repaired", since, repair.details)
        if "mirror" not in solved:
            self._refinements.add(repair, snapshot, onset, since)
        states.posed_since[name] = onset
        states.adopt(repair.camera)
