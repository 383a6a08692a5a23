"""The last seconds in which anyone was seen, for jobs to look back on."""

import math
from collections import deque

from steadypose.fusion.tracker import PackedStep

STEPS = 320
"""The buffer holds so many steps, which is about ten seconds."""
STEP_S = 0.024
"""Its steps are at least this far apart, so that it takes about 30 a second."""
GAP_S = 0.25
"""A longer gap between steps is an empty room, and does not count as time observed."""
MOST_DETECTIONS = 12_000
"""In one job, which keeps a large rig's jobs to a second or so."""


class StepBuffer:
    def __init__(self) -> None:
        self.steps: deque[PackedStep] = deque(maxlen=STEPS)
        self.observed_s = 0.0
        """In all."""
        self.next_time = -math.inf
        """Steps before this are too close to the last to be kept."""

    def add(self, step: PackedStep) -> None:
        self.observed_s += _observed(self.steps[-1].time, step.time) if self.steps else 0.0
        self.steps.append(step)
        self.next_time = step.time + STEP_S

    def observed_since(self, time: float) -> float:
        """Seconds in which people were seen. Steps that have left the buffer count in full."""
        times = [max(step.time, time) for step in self.steps]
        forgotten = times[0] - time if len(times) == STEPS else 0.0
        return forgotten + sum(map(_observed, times, times[1:]))

    def start_of_last(self, seconds: float) -> float:
        """The time since which so many seconds have been observed, as far back as the buffer goes."""
        start = self.steps[-1].time
        for time, *_ in reversed(self.steps):
            if (seconds := seconds - _observed(time, start)) < 0:
                break
            start = time
        return start

    def since(self, time: float) -> list[PackedStep]:
        steps, detections = list[PackedStep](), 0
        for step in reversed(self.steps):
            if steps and (step.time < time or detections > MOST_DETECTIONS):
                break
            steps.append(step)
            detections += len(step.keypoints)
        return steps[::-1]


def _observed(earlier: float, later: float) -> float:
    return later - earlier if later - earlier <= GAP_S else STEP_S
