"""Trains a motion model, from motion capture or from a run's own results."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from steadypose.core.selection import Selection
from steadypose.runs.reading.run import StoredRun
from steadypose.stages.motion.cycles import find_cycle
from steadypose.stages.motion.model import MotionModel
from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError

STRETCH_S = 30.0
"""So much of one person is searched at a time. The first stretch that holds a cycle gives the model."""


def train(source: Path, selection: Selection) -> MotionModel:
    for times, joints in _of_run(source, selection) if source.is_dir() else _of_bvh(source):
        if cycle := find_cycle(times, joints):
            return MotionModel.of(cycle)
    raise InputError(f"{source} holds no motion that repeats, such as a little more than two steps of a walk")


def _of_bvh(path: Path) -> Iterator[tuple[Floats, Floats]]:
    from steadypose.simulation.motion import bvh_joints

    times, joints = bvh_joints(path)
    cuts = np.flatnonzero(np.diff(times // STRETCH_S)) + 1
    return zip(np.split(times, cuts), np.split(joints, cuts), strict=True)


def _of_run(folder: Path, selection: Selection) -> Iterator[tuple[Floats, Floats]]:
    people = defaultdict[int, dict[float, Floats]](dict)

    def ended(time: float) -> Iterator[tuple[Floats, Floats]]:
        for id in [id for id, frames in people.items() if time - next(iter(frames)) > STRETCH_S]:
            frames = dict(sorted(people.pop(id).items()))
            yield np.array(list(frames)), np.array(list(frames.values()))

    for _, scene in StoredRun(folder).scenes():
        yield from ended(scene.time)
        for person in filter(selection.counts, scene.people):
            people[person.id][scene.time] = person.measured
    yield from ended(np.inf)
