"""Learns each tracked person's cycle, and fills in what no camera sees of them."""

import logging
import math
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from steadypose.core.scene import Person, Scene
from steadypose.stages.motion.bones import ORDER, PARENTS, PELVIS
from steadypose.stages.motion.cycles import LONGEST_S, OVERLAP_S, SHORTEST_S, find_cycle
from steadypose.stages.motion.forecast import CHECK_S, Forecast, is_better
from steadypose.stages.motion.model import MotionModel
from steadypose_common.arrays import Floats
from steadypose_proto.skeletons import HALPE26, Skeleton

HISTORY_S = LONGEST_S + OVERLAP_S + CHECK_S
RETRY_S = 0.15
"""Trainings come this far apart while someone has no model."""
RENEW_S = 1.0
"""They come this far apart while they have one."""
STALE_S = 5.0
"""A model that no training has confirmed for this long is dropped."""
JOB_S = 0.06
"""A new model takes effect no sooner, so that one learned inline is as late as live."""
MOST_JOBS = 2
"""At a time, so that a repair never waits long behind them."""
LONGEST_BRIDGE_S = 0.8
FEWEST_JOINTS = 6
"""Triangulated limb joints that make a frame worth keeping."""
TAKEN_M = 0.3
"""Nobody is predicted this close to someone who is seen."""

Submit = Callable[..., Future[Any]]

log = logging.getLogger(__name__)


def learn_model(times: Floats, joints: Floats) -> MotionModel | None:
    """A job. It leaves the last frames out, so that the model can be tested on them."""
    taught = times <= times[-1] - CHECK_S
    cycle = find_cycle(times[taught], joints[taught], latest=True)
    return MotionModel.of(cycle) if cycle else None


@dataclass
class _Walker:
    last: Person
    frames: deque[tuple[float, Floats]] = field(default_factory=deque)
    model: MotionModel | None = None
    job: Future[MotionModel | None] | None = None
    asked: float = -math.inf
    taught: float = -math.inf
    forecast: tuple[float, Forecast | None] = (math.nan, None)
    """With the time of the last frame that it knows."""

    def history(self) -> tuple[Floats, Floats]:
        times, joints = zip(*self.frames, strict=True)
        return np.array(times), np.array(joints)

    def expected(self, time: float) -> Floats | None:
        """None where the model steps aside."""
        if not self.model or time - self.frames[-1][0] > LONGEST_BRIDGE_S:
            return None
        if self.forecast[0] != self.frames[-1][0]:
            history = self.history()
            self.forecast = (
                self.frames[-1][0],
                Forecast(self.model, *history) if is_better(self.model, *history) else None,
            )
        return self.forecast[1].at(np.array([time]))[0] if self.forecast[1] else None


class Bridge:
    def __init__(self, skeleton: Skeleton, submit: Submit) -> None:
        self._places, self._submit = skeleton.places_in_halpe26, submit
        self._walkers: dict[int, _Walker] = {}

    def __call__(self, scene: Scene, unseen: Mapping[int, Floats]) -> Scene:
        """`unseen` has, for everyone whom the tracker holds, the seconds since a camera saw each joint."""
        self._walkers = {id: walker for id, walker in self._walkers.items() if id in unseen}
        people = [self._completed(person, scene.time, unseen[person.id]) for person in scene.people]
        for id in self._walkers.keys() - {person.id for person in people}:
            if (joints := self._walkers[id].expected(scene.time)) is not None:
                joints, last = joints[self._places], self._walkers[id].last
                if not any(
                    np.nanmedian(np.linalg.norm(it.joints - joints, axis=1)) < TAKEN_M for it in people
                ):
                    people.append(Person(id, joints, np.full(joints.shape, np.nan), last.colours.copy()))
        return scene._replace(people=people)

    def _widened(self, joints: Floats) -> Floats:
        wide = np.full((len(HALPE26), 3), np.nan)
        wide[self._places] = joints
        return wide

    def _completed(self, person: Person, time: float, unseen_s: Floats) -> Person:
        walker = self._walkers.setdefault(person.id, _Walker(person))
        walker.last, measured = person, self._widened(person.measured)
        is_news = not walker.frames or time > walker.frames[-1][0]
        if is_news and np.isfinite(measured[HALPE26.limb_joints, 0]).sum() >= FEWEST_JOINTS:
            walker.frames.append((time, measured))
            while walker.frames[0][0] < time - HISTORY_S:
                walker.frames.popleft()
            self._teach(walker, time)
        hidden = (unseen_s > 0) & walker.model.known[self._places] if walker.model else np.zeros(1, bool)
        if not hidden.any() or (expected := walker.expected(time)) is None:
            return person
        # A hidden joint hangs from the nearest one above it that is seen.
        shifts = self._widened(np.where(unseen_s[:, None] > 0, np.nan, person.joints)) - expected
        if np.isnan(shifts[PELVIS, 0]):
            shifts[PELVIS] = np.nansum(shifts, axis=0) / max(np.isfinite(shifts[:, 0]).sum(), 1)
        for j in ORDER:
            shifts[j] = shifts[PARENTS[j]] if np.isnan(shifts[j, 0]) else shifts[j]
        return person._replace(
            joints=np.where(hidden[:, None], (expected + shifts)[self._places], person.joints)
        )

    def _teach(self, walker: _Walker, time: float) -> None:
        if walker.job and walker.job.done() and time >= walker.asked + JOB_S:
            if walker.job.exception():
                log.error("learning a motion failed", exc_info=walker.job.exception())
            elif model := walker.job.result():
                walker.model, walker.taught = model, time
            walker.job = None
        if time - walker.taught > STALE_S:
            walker.model = None
        is_due = time >= walker.asked + (RENEW_S if walker.model else RETRY_S)
        is_due &= not walker.job and time - walker.frames[0][0] > SHORTEST_S + CHECK_S
        if is_due and sum(bool(it.job and not it.job.done()) for it in self._walkers.values()) < MOST_JOBS:
            walker.job, walker.asked = self._submit(learn_model, *walker.history()), time
