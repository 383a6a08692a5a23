"""Sound rigs, and networks whose errors do not average out. Any repair here is a false one."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.report import Report
from steadypose import Fuser
from steadypose.core.scene import CHANGES
from steadypose.simulation import (
    Simulation,
    crowd,
    faults,
    on_treadmill,
    reflected,
    ring_rig,
    seated,
    standing,
    walk,
)

KINDS = ("seated", "still", "half visible", "on a treadmill", "with a mirror", "with a poster")
SCENES = 200
SECONDS = 10
RATE = 30
CLOSE_UP = 1.7
"""The size of a network's bias on bodies that it sees only in part."""


def scene(seed: int) -> Simulation:
    """Of each kind in turn, with three to six cameras."""
    rng, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    radius_m = rng.uniform(1.5, 3) if kind == "seated" else rng.uniform(3.5, 6)
    rig = ring_rig(int(rng.integers(3, 7)), radius_m, "distorted" if rng.random() < 0.5 else "ideal", seed)
    victim, heading, place = str(rng.choice(list(rig))), rng.uniform(0, 7), rng.uniform(-0.3, 0.3, 2)
    low_arms = [faults.offset(victim, ("elbow", "wrist", "hip"), (0, 40))] * (rng.random() < 0.5)
    steps = [faults.bias(seed=seed)]
    if kind in ("seated", "half visible"):
        steps = [faults.bias(CLOSE_UP, seed), faults.legs_hidden(), *low_arms]
    people, start = crowd(1, SECONDS, 1.5, seed), rng.uniform(0, 4) * (rng.random() < 0.7)
    match kind:
        case "seated":
            people = [seated(place, heading), seated(place + np.array([0.9, 0]), -heading)][
                : rng.integers(1, 3)
            ]
        case "still":
            people = [standing(place), standing(place + np.array([0, 1.2]), 1.6)][: rng.integers(1, 3)]
        case "half visible":
            people = crowd(int(rng.integers(1, 4)), SECONDS, 2, seed)
        case "on a treadmill":
            people = [on_treadmill(place, heading, rng.uniform(1, 3))]
        case "with a mirror":
            along = np.outer([-2.5, 2.5], [-np.sin(heading), np.cos(heading)])
            people = [walk([0, SECONDS], along)] if rng.random() < 0.4 else people
            across = np.arctan2(*-rig[victim].centre[1::-1]) + rng.uniform(-0.9, 0.9)
            people.append(reflected(people[0], across, rng.uniform(1.6, 3)))
        case _:
            people.append(standing(rng.uniform(-1.5, 1.5, 2)))
    if kind in ("with a mirror", "with a poster"):
        steps.append(faults.decoy(victim, 1, 0, start, start + 5))
    return Simulation(rig, people, (*steps, *faults.realistic()), seed=seed)


def changes(seed: int) -> list[str]:
    simulation = scene(seed)
    fuser, frames = Fuser(simulation.rig), simulation.frames(np.arange(0, SECONDS, 1 / RATE))
    return [event.kind for frame in frames for event in fuser.step(*frame).events if event.kind in CHANGES]


def run(report: Report, *, quick: bool) -> None:
    count = 2 * len(KINDS) if quick else SCENES
    with ProcessPoolExecutor() as pool:
        changed = sum(map(bool, pool.map(changes, range(count))))
    report.figure(f"of {count} biased scenes, those in which any camera is changed", changed, most=0)
