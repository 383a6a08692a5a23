"""`Fuser.step` in a hall full of people."""

from typing import NamedTuple

import numpy as np

from benchmarks.fusion import step_seconds
from benchmarks.report import Report
from steadypose import Fuser, Scene
from steadypose.simulation import Simulation, crowd, faults, hall_rig
from steadypose_common.arrays import Floats

SIDE_M = 24.0
RATE = 30


class Hall(NamedTuple):
    step_s: float
    detections: float
    """A step."""
    switches: float
    """For each person and minute."""
    recall: float
    error_mm: float


def follow(
    scenes: list[Scene], truth: Floats, field: str = "joints"
) -> tuple[np.typing.NDArray[np.int_], Floats]:
    """(frames, true people) arrays: the id of the nearest person within 0.3 m or 0, and their mean error."""
    ids, errors = np.zeros(truth.shape[:2], int), np.full(truth.shape[:2], np.nan)
    for frame, scene in enumerate(scenes):
        for person in scene.people:
            gaps = np.linalg.norm(getattr(person, field) - truth[frame], axis=-1)
            means = np.where(
                np.isnan(gaps).all(axis=1),
                np.inf,
                np.nansum(gaps, axis=1) / np.isfinite(gaps).sum(axis=1).clip(1),
            )
            if means.min() < min(0.3, np.nan_to_num(errors[frame, means.argmin()], nan=1)):
                ids[frame, means.argmin()], errors[frame, means.argmin()] = person.id, means.min()
    return ids, errors


def hall(cameras: int, people: int, side_m: float, seconds: float, seed: int) -> Hall:
    simulation = Simulation(
        hall_rig(cameras, side_m, seed=seed),
        crowd(people, seconds, side_m / 2.4, seed),
        faults.realistic(),
        seed=seed,
    )
    steps = list(simulation.frames(times := np.arange(0, seconds, 1 / RATE)))
    fuser = Fuser(simulation.rig)
    ids, errors = follow([fuser.step(*step) for step in steps], simulation.truth(times))
    switches = sum(np.count_nonzero(np.diff(own[own > 0])) for own in ids.T)
    return Hall(
        min(step_seconds(Fuser(simulation.rig), steps) for _ in range(3)),
        sum(len(view) for _, views, _ in steps for view in views.values()) / len(steps),
        60 * switches / people / seconds,
        float((ids > 0).mean()),
        1000 * float(np.nanmean(errors)),
    )


def run(report: Report, *, quick: bool) -> None:
    large, small = (hall(32, people, SIDE_M, 4 if quick else 30, 11) for people in (50, 5))
    report.note(
        f"A hall with {large.detections:.0f} detections a step:",
        f"{large.recall:.1%} of people are found, {large.error_mm:.1f} mm off.",
    )
    report.figure("32 cameras and 50 people, ms a step", 1000 * large.step_s, most=3)
    report.figure("identity switches a person-minute", large.switches, most=1)
    report.figure(
        f"cost over that of {small.detections:.0f} detections", large.step_s / small.step_s, most=15
    )
