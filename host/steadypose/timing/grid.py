"""An even grid of times through a run's frames."""

from typing import NamedTuple

import numpy as np

from steadypose_common.arrays import Floats


class TimeGrid(NamedTuple):
    rate: float
    start_s: float
    first_frame: int
    length: int
    """The run has so many steps."""

    def frames(self, steps: range) -> Floats:
        return self.first_frame + np.arange(steps.start, steps.stop, dtype=float)

    def times(self, steps: range) -> Floats:
        return self.start_s + np.arange(steps.start, steps.stop) / self.rate

    def step_at(self, time: float) -> int:
        return round((time - self.start_s) * self.rate)


def grid_through(times: Floats, first_frame: int = 0, wanted: float | None = None) -> TimeGrid:
    """A video's frames keep their times and numbers. A live host's uneven ones get a whole rate."""
    gaps = np.diff(times) if len(times) > 1 else np.ones(1)
    rate = 1 / float(gaps[np.abs(gaps / np.median(gaps) - 1) < 0.5].mean() if len(gaps) > 2 else gaps.min())
    for candidate in (round(rate), round(rate * 1.001) / 1.001, rate):
        steps = (times - times[0]) * candidate
        if candidate and np.abs(steps - steps.round()).max() < 0.1:
            break
    else:
        candidate = max(round(rate), 1)
    rate, start_s = wanted or candidate, float(times[0])
    length = round((times[-1] - start_s) * rate) + 1
    return TimeGrid(rate, start_s, first_frame if rate == candidate else 0, length)


def resampled(values: Floats, stamps: Floats, times: Floats) -> Floats:
    """(stamps, n) values at other times, linearly. Beyond either end they stay as they are there."""
    return np.column_stack([np.interp(times, stamps, it) for it in values.T])
