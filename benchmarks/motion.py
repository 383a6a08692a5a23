"""The motion model: the paper's experiments on silhouettes, SEMAS, its speed, and occlusions of keypoints."""

import time
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np

from benchmarks import occlusions
from benchmarks.datasets import DATA
from benchmarks.gaits import FRAMES, RUNS, WALKS, GaitTrial, confused, errors_mm, trial
from benchmarks.particles import Particles, Tuning
from benchmarks.report import Report, picture, seconds
from steadypose.core.selection import Selection
from steadypose.stages.motion.bones import PELVIS, flat, headings, in_frame
from steadypose.stages.motion.following import Follower
from steadypose.stages.motion.ldsil import PLACE_STEPS, placed
from steadypose.stages.motion.likelihood import Likelihood
from steadypose.stages.motion.semas import semas
from steadypose.training.motion import train
from steadypose_common.arrays import Floats

BASELINES = {
    "APF": Tuning(0.8, 0.1, layers=10),
    "GPF": Tuning(1.5, 0.02, gaussian=True),
    "PF": Tuning(1.5, 0.015),
}
"""The best of a sweep over spread, survival and layers, with a seed that is not used here."""
METHODS = ("LDSIL", "LDSS", *BASELINES)
BLACKOUT = range(20, 30)
"""These frames show nothing."""
RECOVERED_MM = 60.0
"""A tracker has recovered if its error is within this, from the fourth frame after them on."""


class TrackingOutcome(NamedTuple):
    errors: Floats
    """(methods, frames) in mm, padded with NaN."""
    confusions: Floats
    """(methods,) shares of the frames."""
    evaluations: int
    """A frame."""


def followed(case: GaitTrial, seed: int, *, learning: bool = True) -> tuple[Floats, int]:
    follower = Follower(case.model, learning=learning, seed=seed)
    people = [follower.step(*frame) for frame in zip(case.times, case.pictures, strict=True)]
    # Someone who is not found counts as a body that lies at the origin.
    joints = np.array([person.joints if person else 0 * case.truth[0] for person in people])
    return joints, round(follower.evaluations / sum(map(bool, case.pictures)))


def compared(take: str, seed: int, new: bool, blackout: bool) -> TrackingOutcome:
    case = trial(take, seed, new=new)
    if blackout:
        case = case._replace(pictures=[[] if f in BLACKOUT else it for f, it in enumerate(case.pictures)])
    ours, budget = followed(case, seed)
    found = [ours, followed(case, seed, learning=False)[0]]
    for tuning in BASELINES.values():
        found.append(np.array(list(map(Particles(case, tuning, budget, seed).step, case.pictures))))
    errors = np.pad(
        errors_mm(np.array(found), case.truth), ((0, 0), (0, FRAMES - len(ours))), constant_values=np.nan
    )
    return TrackingOutcome(errors, np.array([confused(it, case.truth).mean() for it in found]), budget)


def searches(seed: int, rounds: int = 6, pairs: int = 4) -> tuple[float, float]:
    """Errors in mm of SEMAS and of the best plain Monte Carlo search, from a start about 15 cm off."""
    case, rng = trial(WALKS[seed % len(WALKS)], seed, new=False), np.random.default_rng(seed)
    found = []
    for body, pictures in zip(case.truth[::5], case.pictures[::5], strict=True):
        place, yaw, likelihood = flat(body[PELVIS]), headings(body), Likelihood(pictures, body[PELVIS])
        own, steps = in_frame(body, place, yaw), PLACE_STEPS * [4, 4, 4, 10, 0]
        start = np.array([place.real, place.imag, 0, yaw, 1]) + steps * rng.standard_normal(5)

        def costs(tries: Floats, own: Floats = own, likelihood: Likelihood = likelihood) -> Floats:
            return likelihood.costs(placed(own, tries))

        ends = [semas(costs, start, steps, rounds, pairs, rng)[0]]
        for spread in (0.25, 0.5, 1.0):  # the paper's: draw around the last round's weighted mean
            mean = start
            for _ in range(rounds):
                misses = costs(tries := mean + spread * steps * rng.standard_normal((2 * pairs, 5)))
                mean = np.average(tries, axis=0, weights=np.exp((misses.min() - misses) / 0.002))
            ends.append(mean)
        found.append(errors_mm(placed(own, np.array(ends)), body))
    ours, *plain = np.mean(found, axis=0)
    return ours, min(plain)


def _experiments(report: Report, seeds: int, takes: tuple[str, ...]) -> dict[str, Floats]:
    """Returns (methods, frames) mean errors, by experiment."""
    groups = {
        "same subject": (takes, False, False),
        "new subject": (takes, True, False),
        "blackout, new subject": (tuple(take for take in takes if take in WALKS), True, True),
    }
    curves, means = {}, []
    with ProcessPoolExecutor() as pool:
        for name, (own, new, blackout) in groups.items():
            jobs = [pool.submit(compared, take, seed, new, blackout) for seed in range(seeds) for take in own]
            errors, confusions, budgets = (
                np.array(it) for it in zip(*(job.result() for job in jobs), strict=True)
            )
            curves[name] = np.ma.masked_invalid(errors).mean(axis=0).filled(np.nan)
            if blackout:
                recovered = 100 * (errors[..., BLACKOUT.stop + 3 :].mean(axis=2) < RECOVERED_MM).mean(axis=0)
                report.note(
                    "Recovered from a blackout:",
                    *(f"{it} {share:.0f}%" for it, share in zip(METHODS, recovered, strict=True)),
                )
                report.figure("walks on which LDSIL recovers from a blackout, %", recovered[0], least=90)
                continue
            by_seed = np.nanmean(errors, axis=2).reshape(seeds, len(own), -1).mean(axis=1)
            report.note(f"{name.capitalize()}, at {budgets.mean():.0f} evaluations a frame:")
            for method, figures, share in zip(METHODS, by_seed.T, confusions.mean(axis=0), strict=True):
                report.note(
                    f"- {method}: {figures.mean():.1f} ± {figures.std():.1f} mm, legs confused in {share:.1%}"
                )
            means.append([by_seed.mean(axis=0), confusions.mean(axis=0)])
            report.figure("  LDSIL's error, mm", means[-1][0][0], most=50)
            report.figure("  over the best baseline's", means[-1][0][0] / means[-1][0][2:].min())
    errors, confusions = np.mean(means, axis=0)
    report.figure("both: LDSIL's error over the best baseline's", errors[0] / errors[2:].min(), most=0.5)
    report.figure("both: over LDSS's", errors[0] / errors[1], most=0.999)
    report.figure(
        "both: % of frames with legs confused", 100 * confusions[0], most=round(100 * confusions[2:].min(), 2)
    )
    return curves


def run(report: Report, *, quick: bool) -> None:
    seeds = 1 if quick else 5
    curves = _experiments(report, seeds, (WALKS[0], RUNS[2]) if quick else WALKS + RUNS)
    ours, plain = np.array([searches(seed) for seed in range(seeds)]).T
    report.note(
        f"SEMAS: {ours.mean():.1f} ± {ours.std():.1f} mm; plain: {plain.mean():.1f} ± {plain.std():.1f} mm"
    )
    report.figure(
        "SEMAS's error over plain Monte Carlo's, at equal budget", ours.mean() / plain.mean(), most=1
    )
    occlusions.run(report, seeds)
    case = trial(WALKS[1], 99, new=True)
    start = time.process_time()
    followed(case, 0)
    report.figure(
        "frames a second of processor time, first pose included",
        len(case.times) / (time.process_time() - start),
        least=30,
    )
    report.figure(
        "training from a BVH file, s",
        seconds(lambda: train(DATA / "mocap/05_01.bvh", Selection()), 3),
        most=2,
    )
    if not quick:
        with picture("motion", columns=len(curves)) as panels:
            for panel, (title, errors) in zip(panels, curves.items(), strict=True):
                panel.plot(errors.T, label=METHODS)
                panel.set(title=title, xlabel="frame", ylabel="mean joint error, mm", ylim=(0, 200))
            panels[0].legend(ncols=3)
            panels[-1].axvspan(BLACKOUT[0], BLACKOUT[-1], color="0.9")
