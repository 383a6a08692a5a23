"""A task is chosen by name, and gives a movement's repetitions, their mean values and their curves."""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from steadypose.geometry.humanoid import SIDES
from steadypose.outputs.tasks import locomotion, vertical
from steadypose.outputs.tasks.movement import ANGLES, BOTH, LEG_ANGLES, Movement, Repetition, Value, duration
from steadypose_common.arrays import Floats

CYCLE = np.linspace(0, 1, 101)
"""A curve has a value at each percent of its repetition."""
OTHER = "other"


class ClinicalTask(NamedTuple):
    words: str
    """A name that has a word which matches this pattern means the task."""
    find: Callable[[Movement], list[Repetition] | str]
    headline: tuple[str, ...]
    """These measures are shown first."""


def _whole_trial(movement: Movement) -> list[Repetition] | str:
    start, end = movement.times[np.isfinite(movement.hips_m)][[0, -1]]
    values = [duration("duration", start, end), movement.mass_travel(start, end)]
    return [
        Repetition(
            BOTH, {"start": start, "end": end}, values + movement.extremes(start, end, BOTH, (*ANGLES,))
        )
    ]


TASKS = {
    "sit-to-stand": ClinicalTask(
        r"sit ?(to|2)? ?stands?|x?sts|chair",
        vertical.rises,
        ("rise_time", "trunk_lean_max", "knee_angle_range"),
    ),
    "jump": ClinicalTask(
        r"jump(s|ing)?|cmj|countermovement", vertical.jumps, ("jump_height", "flight_time", "depth")
    ),
    "squat": ClinicalTask(r"squat(s|ting)?", vertical.squats, ("depth", "duration", "knee_angle_range")),
    "running": ClinicalTask(
        r"run(s|ning)?|jog(ging)?|sprint(s|ing)?",
        locomotion.strides,
        ("stride_length", "speed", "stance_time"),
    ),
    "walking": ClinicalTask(
        r"walk(s|ing)?|gait", locomotion.strides, ("stride_length", "speed", "knee_angle_range")
    ),
    OTHER: ClinicalTask(OTHER, _whole_trial, ("duration", "knee_angle_range", "hip_flexion_range")),
}


def task_named(name: str) -> str | None:
    """The task that a name such as `Squat_02` or `fastWalk` speaks of."""
    words = re.sub(r"[\W\d_]+|(?<=[a-z])(?=[A-Z])", " ", name.replace("2stand", " stand")).lower()
    return next((task for task, it in TASKS.items() if re.search(rf"\b({it.words})\b", words)), None)


class Mean(NamedTuple):
    """One measure over a trial's repetitions."""

    value: Value
    deviation: float
    """This is the sample's standard deviation, and NaN for a single repetition."""
    repetitions: int


class Analysis(NamedTuple):
    task: str
    movement: Movement
    repetitions: list[Repetition]
    why_none: str

    @classmethod
    def of(cls, movement: Movement, task: str) -> "Analysis":
        is_seen = np.isfinite(movement.hips_m).sum() > 2
        found = TASKS[task].find(movement) if is_seen else "hardly a frame that shows them is sound"
        return cls(task, movement, *(([], found) if isinstance(found, str) else (found, "")))

    def means(self) -> list[Mean]:
        """Each measure's mean on each side, and then by how much the left exceeds the right."""
        each = defaultdict[tuple[str, str], list[Value]](list)
        for value in (it for own in self.repetitions for it in own.values):
            each[value.measure, value.side].append(value)
        means = {key: _mean(values) for key, values in each.items()}
        differences = [
            _difference(left, means[measure, "right"])
            for (measure, side), left in means.items()
            if side == "left" and (measure, "right") in means
        ]
        count = Value("repetitions", BOTH, "count", len(self.repetitions), 0.0)
        return [*[Mean(count, math.nan, 1)] * (self.task != OTHER), *means.values(), *differences]

    def curves(self) -> dict[str, dict[str, Floats]]:
        """By angle and side, the (repetitions, 101) degrees of those in which it was measured."""
        curves = defaultdict[str, dict[str, Floats]](dict)
        for angle, side in (
            (angle, it) for angle in (ANGLES if self.task == OTHER else LEG_ANGLES) for it in SIDES
        ):
            spans = [it.span for it in self.repetitions if it.side in (side, BOTH)]
            if spans and (degrees := self.movement.angles.get(f"{angle}_{side[0]}")) is not None:
                cycles = np.interp(
                    [np.interp(CYCLE, [0, 1], it) for it in spans], self.movement.times, degrees
                )
                is_whole = (
                    np.isfinite(cycles).any(axis=1) if self.task == OTHER else np.isfinite(cycles).all(axis=1)
                )
                if is_whole.any():
                    curves[angle][side] = cycles[is_whole]
        return curves


def deviation_of(samples: Floats) -> Floats:
    """The sample's standard deviation along the first axis. One sample has none."""
    return samples.std(axis=0, ddof=1) if len(samples) > 1 else np.nan * samples[0]


def _mean(values: list[Value]) -> Mean:
    """Repetitions share most of their errors, so the mean is taken to be no surer than each."""
    numbers, uncertainties = np.transpose([(it.value, it.uncertainty) for it in values])
    mean = values[0]._replace(value=float(numbers.mean()), uncertainty=float(uncertainties.mean()))
    return Mean(mean, float(deviation_of(numbers)), len(values))


def _difference(left: Mean, right: Mean) -> Mean:
    own, other = left.value, right.value
    uncertainty = math.hypot(own.uncertainty, other.uncertainty)
    value = Value(f"{own.measure}_difference", BOTH, own.unit, own.value - other.value, uncertainty)
    return Mean(value, math.nan, min(left.repetitions, right.repetitions))
