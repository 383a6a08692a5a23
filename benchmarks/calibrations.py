"""Calibrations from simulated people: how good they are, and whether their stated errors are bounds."""

import math
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np

from benchmarks.datasets import apart_mm
from benchmarks.report import Report
from steadypose import InputError, Rig
from steadypose.calibrate.extrinsics import sampled, solve_extrinsics
from steadypose.calibrate.floor import find_floor
from steadypose.calibrate.pairing import unknown_lens
from steadypose.calibrate.survey import between_cameras
from steadypose.core.scene import Instant
from steadypose.fusion.tracker import Tracker
from steadypose.simulation import Simulation, crowd, faults, ring_rig
from steadypose.simulation.rigs import with_fields_of_view
from steadypose_proto.skeletons import HALPE26

RIGS = 100
RATE = 25


class _Errors(NamedTuple):
    joints_mm: float
    """The joints lie this far from those of a run with the true calibration, after one similarity transform.
    It is NaN if the take was refused.
    """
    stated_mm: float = math.nan
    of_stated: float = math.nan
    """This is the largest true error of any camera's turn or place, or of the floor, over the stated one."""


def calibrated(seed: int, lenses_known: bool) -> _Errors:
    """Two to eight cameras and one to four people. With known lenses, takes range from good to poor."""
    rng = np.random.default_rng([seed, lenses_known])
    rig = ring_rig(count := int(rng.integers(2, 9)), rng.uniform(4, 6), seed=seed)
    rig = with_fields_of_view(rig, rng.uniform(50, 120, 1 if rng.random() < 0.5 else count))
    seconds, radius_m = (rng.uniform(2, 10), rng.uniform(0.7, 2.5)) if lenses_known else (12, 2.5)
    steps = (faults.bias(rng.uniform(0, 1.3) if lenses_known else 1.0, seed), *faults.realistic())
    simulation = Simulation(
        rig, crowd(int(rng.integers(1, 5)), seconds, radius_m, seed), steps, HALPE26, seed=seed
    )
    instants = sampled(Instant(*frame, {}) for frame in simulation.frames(np.arange(0, seconds, 1 / RATE)))
    lenses = rig if lenses_known else Rig(unknown_lens(name, camera.size) for name, camera in rig.items())
    try:
        found, evidence, accuracy = solve_extrinsics(lenses, HALPE26, instants, () if lenses_known else rig)
        floor = find_floor(evidence, found)
    except InputError:
        return _Errors(math.nan)
    change = between_cameras([(found[name], rig[name]) for name in rig])
    ratios = [math.degrees(math.acos(min((change.rotation @ floor.up)[2], 1))) / floor.tilt_deg]
    for name, stated in accuracy.cameras.items():
        ours = change.camera(found[name])
        ratios += [math.degrees(ours.angle_to(rig[name])) / stated.turn_deg]
        ratios += [math.dist(ours.centre, rig[name].centre) / (change.scale * stated.place)]
    trackers = Tracker(found, HALPE26), Tracker(rig, HALPE26)
    runs = ({number: tracker.step(*it) for number, it in enumerate(instants)} for tracker in trackers)
    return _Errors(apart_mm(*runs, aligned=True), 1000 * change.scale * accuracy.joints, max(ratios))


def outcomes(count: int, *, lenses_known: bool) -> _Errors:
    with ProcessPoolExecutor() as pool:
        return _Errors(*np.array(list(pool.map(calibrated, range(count), [lenses_known] * count))).T)


def run(report: Report, *, quick: bool) -> None:
    count = 6 if quick else RIGS
    ratios = np.asarray(outcomes(count, lenses_known=True).of_stated)
    report.figure(
        f"{count} simulated takes, good and poor, with known lenses: refused", np.isnan(ratios).sum()
    )
    within = 100 * np.mean(ratios[np.isfinite(ratios)] <= 1)
    report.figure(
        "of the others, those with every camera and the floor within the stated error, %", within, least=95
    )
    report.figure("the largest error there, over the stated one", np.nanmax(ratios))
    errors_mm, stated_mm, _ = map(np.asarray, outcomes(count, lenses_known=False))
    report.figure(
        f"{count} simulated rigs with unknown lenses: within 20 mm, %",
        100 * np.mean(errors_mm <= 20),
        least=90,
    )
    report.figure("the same: refused", np.isnan(errors_mm).sum())
    report.figure(
        "the same: over 20 mm and over the stated error", (errors_mm > stated_mm.clip(20)).sum(), most=0
    )
    report.figure("the same: median error, mm", np.nanmedian(errors_mm))
    report.figure("the same: worst error, mm", np.nanmax(errors_mm))
