"""A run of any length as a few hundred stretches of time: its states, its people and its cameras' errors."""

import itertools
import statistics
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field

import numpy as np

from steadypose.outputs.quality import errors_px
from steadypose.runs.reading.states import DisplayState
from steadypose_common.arrays import Floats

BINS = 400
"""A run is kept as at most twice so many stretches."""
SAMPLES = 2
"""Each stretch has so many measured frames."""
CELL_M = 0.25
GAP_S = 0.5
"""Frames have a gap between them only if they are farther apart than this."""
GAP_STEPS = 2.5
"""They must also be farther apart than so many usual steps."""
USUAL_STEPS = 15
"""The usual step is the median of the latest so many."""
SMOOTHING_S = 0.3
"""Errors are smoothed over this time each way. While one person passes behind another, a network's errors are
not the camera's.
"""


@dataclass
class Bin:
    start: float
    end: float
    frame: int
    """This is its first frame."""
    follows_gap: bool = False
    frames: int = 0
    statuses: Counter[str] = field(default_factory=Counter)
    states: Counter[tuple[str, str]] = field(default_factory=Counter)
    people: set[int] = field(default_factory=set)
    errors: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def absorb(self, later: "Bin") -> None:
        self.end, self.frames, self.people = later.end, self.frames + later.frames, self.people | later.people
        self.statuses, self.states = self.statuses + later.statuses, self.states + later.states
        for name, errors in later.errors.items():
            self.errors[name] = (self.errors[name] + errors)[::2]


class RunHistory:
    def __init__(self) -> None:
        self.bins: list[Bin] = []
        self.floor, self.frames_by_person = Counter[tuple[int, ...]](), Counter[int]()
        self.last: DisplayState | None = None
        self._size, self._steps_s = 1, deque[float](maxlen=USUAL_STEPS)

    def add(self, display: DisplayState) -> None:
        scene, self.last = display.scene, display
        step_s = scene.time - self.bins[-1].end if self.bins else 0.0
        self._steps_s.append(step_s)
        is_gap = step_s > GAP_S and step_s > GAP_STEPS * statistics.median_high(self._steps_s)
        if not self.bins or is_gap or self.bins[-1].frames >= self._size:
            if len(self.bins) >= 2 * BINS:
                self._halve()
            self.bins.append(Bin(scene.time, scene.time, display.frame or 0, is_gap))
        own, ids = self.bins[-1], [person.id for person in scene.people]
        self.frames_by_person.update(ids)
        own.people.update(ids)
        own.statuses[scene.status.value] += 1
        own.states.update(display.states.items())
        if scene.people and not own.frames % max(self._size // SAMPLES, 1):
            joints = np.array([person.joints for person in scene.people])
            for name, view in display.views.items():
                own.errors[name] += errors_px(display.rig[name], joints, view)
        for person in scene.people:
            if len(known := person.joints[np.isfinite(person.joints[:, 0]), :2]):
                self.floor[tuple((known.mean(axis=0) // CELL_M).astype(int).tolist())] += 1
        own.frames, own.end = own.frames + 1, scene.time

    def _halve(self) -> None:
        """Join neighbours in pairs, unless a gap that is wide enough to see lies between them."""
        bins, visible_s = self.bins[:1], (self.bins[-1].end - self.bins[0].start) / (BINS / 2)
        is_paired = False
        for own in self.bins[1:]:
            if is_paired or (own.follows_gap and own.start - bins[-1].end > visible_s):
                bins.append(own)
                is_paired = False
            else:
                bins[-1].absorb(own)
                is_paired = True
        self.bins, self._size = bins, 2 * self._size

    def errors(self, camera: str, changes: list[float]) -> Floats:
        """(bins,) a running median in pixels, or NaN. It does not reach across the times of `changes`."""
        starts = np.array([own.start for own in self.bins])
        spells, medians = np.searchsorted(sorted(changes), starts, side="right"), np.full(len(starts), np.nan)
        for b in (b for b, own in enumerate(self.bins) if own.errors[camera]):
            near = (abs(starts - starts[b]) <= SMOOTHING_S) & (spells == spells[b])
            medians[b] = np.median(
                [it for own in itertools.compress(self.bins, near) for it in own.errors[camera]]
            )
        return medians
