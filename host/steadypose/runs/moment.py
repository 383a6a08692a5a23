"""One instant of a run with all that went into it, and the loop body that makes one."""

import math
import statistics
import time
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar

from steadypose.core.rig import Rig
from steadypose.core.scene import Health, Instant, Scene
from steadypose.fusion.tracker import RigState
from steadypose.stages.extras import Stage
from steadypose.timing.alignment import Pick
from steadypose_common.arrays import Floats

TIMED_STEPS = 10_000
"""The median time of a step is that of the latest so many."""
SAMPLE_S = 0.45
"""This is the time between counts of whom each camera has found."""

Views = Mapping[str, Floats]


class Moment(NamedTuple):
    """A moment is what the writer of a run takes, and what a recording gives back."""

    frame: int
    instant: Instant
    scene: Scene
    picks: Mapping[str, Pick]
    before: RigState
    after: RigState
    unix_time_ns: int = 0
    matched: Collection[tuple[int, str]] | None = None
    """Now and then, these are the person and camera of each detection that showed someone."""


class Method(Protocol):
    """A method is the `Fuser`, one of the paper's methods, or the replay of a recording."""

    @property
    def rig(self) -> Rig: ...

    @property
    def rig_state(self) -> RigState: ...

    def step(self, time: float, views: Views, colours: Views, times: Mapping[str, float]) -> Scene: ...

    def health(self) -> dict[str, Health]: ...


FusionMethod = TypeVar("FusionMethod", bound=Method)


class Stepper(Generic[FusionMethod]):
    """Puts each instant through a method, and then through the optional stages."""

    def __init__(
        self, method: FusionMethod, stages: Sequence[Stage] = (), *, fits_hands: bool = True
    ) -> None:
        """Hands are fitted once a view brings any, if it `fits_hands`."""
        self.method, self._stages, self._awaits_hands = method, list(stages), fits_hands
        self._witness, self._matched = getattr(method, "witness", None), getattr(method, "matched", None)
        self._state, self._sample_due = method.rig_state, -math.inf
        self._step_times: deque[float] = deque(maxlen=TIMED_STEPS)

    @property
    def median_step_us(self) -> float:
        return round(1e6 * statistics.median(self._step_times or [0]), 1)

    def step(self, frame: int, instant: Instant, picks: Mapping[str, Pick], unix_time_ns: int = 0) -> Moment:
        before = self._rig_state()
        if self._witness:
            self._witness(instant.time, {name: pick.near.background for name, pick in picks.items()})
        start = time.perf_counter()
        scene = self.method.step(*instant)
        self._step_times.append(time.perf_counter() - start)
        if self._awaits_hands and any(it.near.hands is not None for it in picks.values()):
            from steadypose.body.live_hands import LiveHands  # It brings in SciPy.

            self._stages, self._awaits_hands = [*self._stages, LiveHands()], False
        for stage in self._stages:
            scene = stage(scene, picks, self.method.rig)
        matched = None
        if self._matched and scene.time >= self._sample_due:
            matched, self._sample_due = self._matched(), scene.time + SAMPLE_S
        return Moment(frame, instant, scene, picks, before, self._rig_state(), unix_time_ns, matched)

    def _rig_state(self) -> RigState:
        """The state stays the same object for as long as nothing changes."""
        if not is_same_state(state := self.method.rig_state, self._state):
            self._state = state
        return self._state


def is_same_state(state: RigState, other: RigState | None) -> bool:
    return other is not None and state.rig is other.rig and state[1:] == other[1:]
