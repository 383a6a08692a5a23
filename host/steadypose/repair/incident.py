"""An incident lasts from an alarm until no camera is in doubt: whom it blames, and when its jobs look."""

from dataclasses import dataclass, field

import numpy as np

from steadypose.fusion.monitor import LONG_TERM_S, LOST
from steadypose.fusion.tracker import PackedStep
from steadypose.repair.diagnosis import UNMATCHED
from steadypose.repair.snapshot import Snapshot
from steadypose.repair.states import CameraStates

# Times are seconds in which people were observed, since the fault began.
FIRST_JOB_S = 0.115
"""Enough to tell which camera is faulty."""
RINGING_S = 0.475
"""After a step change the mount may swing for this long, so no repair comes sooner."""
UNDECIDED_S = 1.0
"""A fault that no camera explains by then is reported as undecided."""
WALK_S = 1.5
"""A job looks at this much time as soon as it can, so that a lone walker passes several places."""
LONGEST_WINDOW_S = 4.0
"""It never looks at more than this."""
LONGEST_PAUSE_S = 30.0
"""Jobs that change nothing come at most this far apart while all cameras are in use."""
LONGEST_PAUSE_IN_DOUBT_S = 2.0
"""They come at most this far apart while a camera is in doubt."""
DOMINANT = 2.0
"""A step change this many times another camera's is not merely its effect on the shared people."""
JUMP_M = 0.04
"""People's own motion leaves smaller jumps in the mismatch."""
CLEAR_STEP_CHI2 = 20.0
"""A lesser step may come from a newcomer whom the calibration fits less well, so a job must confirm it."""


@dataclass
class Incident:
    states: CameraStates
    onset: float
    steps: dict[str, float] = field(default_factory=dict)
    """The peak chi-square of each camera with a step change."""
    jumped: frozenset[str] = frozenset()
    """The cameras whose pictures jumped at the onset."""
    due_s: float = FIRST_JOB_S
    hold_s: float = 0.0
    """No camera is repaired or cleared before this."""
    before: list[PackedStep] = field(init=False)
    """The last moments before the onset."""
    audit: bool = False
    """Whether it began without an alarm."""
    shaking: bool = False
    """Whether the last job found a camera that shook. A long look back would hide that it has calmed."""

    def __post_init__(self) -> None:
        self.before = [it for it in self.states.buffer.since(self.onset - RINGING_S) if it.time < self.onset]

    @classmethod
    def of_step(cls, states: CameraStates, onset: float) -> "Incident":
        jumped = states.alarmed("jump", max(JUMP_M, states.tracker.monitors["jump"].max() / DOMINANT))
        return cls(states, onset, jumped=frozenset(jumped), hold_s=RINGING_S)

    @property
    def age_s(self) -> float:
        return self.states.buffer.observed_since(self.onset)

    @property
    def explained(self) -> bool:
        """Whether every camera with a step change has been left out."""
        return self.steps.keys() <= self.states.suspects.keys()

    def add_steps(self, stepped: list[str]) -> dict[str, str]:
        """Returns those that are at fault beyond need of a job, and why."""
        cameras, monitors = self.states.tracker.cameras, self.states.tracker.monitors
        trusted = (cameras["trusted"] & cameras["present"]) != 0
        runner_up = np.sort(monitors["step_peak"] * (monitors["step_cusum"] > 0) * trusted)[-2]
        self.steps |= {name: float(self.states.monitor(name).step_peak) for name in stepped}
        plain = max(DOMINANT * runner_up, CLEAR_STEP_CHI2)
        faulty = {
            name: UNMATCHED if self.steps[name] == LOST else "it has jolted"
            for name in stepped
            if self.steps[name] >= (plain if name in self.jumped and plain < LOST else LOST)
        }
        return faulty if trusted.sum() - len(faulty) >= 2 else {}

    def fault_began(self, camera: str) -> float:
        """A fault that shows as soon as the camera has been watched was there all along."""
        states = self.states
        all_along = (self.audit or states.monitor(camera).observed_s < LONG_TERM_S) and not self.steps
        return states.suspects.get(camera, states.posed_since[camera] if all_along else self.onset)

    def next_job(self, unmoved: frozenset[str], *, repair: bool) -> Snapshot:
        """Of the later part of the incident, by when a mount has come to rest. Sets when another is due."""
        states, age_s = self.states, self.age_s
        walk_s = min(age_s - RINGING_S / 4 * bool(self.steps), WALK_S) * (len(states.tracker.unseen()) < 2)
        later_s = min(age_s / 2, LONGEST_WINDOW_S / 2 if self.shaking else LONGEST_WINDOW_S)
        window_s = max(later_s, walk_s, max(self.hold_s, RINGING_S) + 0.1)
        start = max(states.buffer.start_of_last(window_s), self.onset)
        longest_s = LONGEST_PAUSE_IN_DOUBT_S if states.in_doubt else LONGEST_PAUSE_S
        urgent = states.suspects and age_s < UNDECIDED_S
        self.due_s = age_s + (0.1 if urgent else min(max(age_s / 3, 0.1), longest_s))
        if self.explained:
            self.due_s = max(self.due_s, self.hold_s)
        greatest = max(self.steps.values(), default=0.0)
        return states.snapshot(
            start,
            dict.fromkeys([*self.steps, *self.jumped, *states.suspects], start),
            stepped=self.jumped | {name for name, size in self.steps.items() if DOMINANT * size > greatest},
            jumped=self.jumped,
            before_onset=self.before,
            unmoved=unmoved,
            may_repair=repair and age_s >= self.hold_s,
            may_wait=age_s < WALK_S + RINGING_S,
        )
