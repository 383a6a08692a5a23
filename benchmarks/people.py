"""What programs trust of a person: that their id is theirs, and that their joints are as sure as stated."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from benchmarks.datasets import dataset
from benchmarks.report import Report
from benchmarks.scoring.labelled import LIMB_JOINTS
from steadypose import Fuser, Scene
from steadypose.fusion.appearance import colour_distance
from steadypose.fusion.tuning import OTHER_COLOUR
from steadypose.simulation import Simulation, absent, crowd, faults, ring_rig, walk
from steadypose.simulation.motion import Motion
from steadypose_common.arrays import Floats

RATE = 30
SAME_PERSON_M = 0.15


def fused(simulation: Simulation, seconds: float) -> tuple[list[Scene], Floats]:
    """The scenes, and the (frames, people, joints, 3) truth."""
    times, fuser = np.arange(0, seconds, 1 / RATE), Fuser(simulation.rig, trust_calibration=True)
    return [fuser.step(*frame) for frame in simulation.frames(times)], simulation.truth(times)


def ids_of(scenes: Sequence[Scene], truth: Floats) -> Counter[int]:
    """How often each id was measured where one true person, (frames, joints, 3), was."""
    ids = Counter[int]()
    for scene, joints in zip(scenes, truth, strict=True):
        for person in scene.people:
            gaps = np.linalg.norm(person.measured - joints, axis=1)
            if np.nansum(gaps) < SAME_PERSON_M * np.isfinite(gaps).sum():
                ids[person.id] += 1
    return ids


def _two(rng: np.random.Generator, people: list[Motion], seed: int) -> Simulation:
    """In random clothes that are surely different, before three to five cameras."""
    clothes = np.zeros((2, 2, 3))
    while colour_distance(clothes[0].T.copy(), clothes[1].T.copy()) < OTHER_COLOUR:
        clothes = rng.uniform(10, 245, (2, 2, 3))
    rig = ring_rig(int(rng.integers(3, 6)), seed=seed)
    return Simulation(rig, people, faults.realistic(), clothes=clothes, seed=seed)


def is_inherited(seed: int) -> bool:
    """Someone vanishes, as through a door, and within 0.5 s another comes there: on their way, or back."""
    rng = np.random.default_rng([1, seed])
    door, gap_s, angle = rng.uniform(-1, 1, 2), rng.uniform(0, 0.5), rng.uniform(0, 7)
    pace = rng.uniform(0.05, 1) * np.array([np.cos(angle), np.sin(angle)])
    times, heights = np.array([-1.0, 5.0]), rng.uniform(1.6, 1.85, 2)
    leaver = walk(times, door + np.outer(times - 1.5, pace), heights[0])
    comer = walk(times, door + np.outer(times - 1.5, rng.choice([-1, 1]) * pace), heights[1])
    scenes, truth = fused(_two(rng, [absent(leaver, 1.5, 9), absent(comer, -9, 1.5 + gap_s)], seed), 3)
    first, second = (ids_of(scenes, truth[:, person]) for person in range(2))
    return not (first and second) or not first.keys().isdisjoint(second)


def hug(seed: int) -> tuple[bool, bool]:
    """Two people meet, turn about each other for 4 s, and part. Whether ids are swapped, and whether lost."""
    rng = np.random.default_rng([2, seed])
    times = np.arange(-1, 10, 0.25)
    radii = rng.uniform(0, 0.1) + 0.8 * (np.abs(times - 4) - 2).clip(0, 2)
    angles = rng.uniform(0, 7) + rng.uniform(-np.pi, np.pi) * ((times - 2) / 4).clip(0, 1)
    offsets = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    offsets[times > 6] *= rng.choice([-1, 1])  # they go back, or on past each other
    middle = rng.uniform(-0.5, 0.5, 2)
    people = [walk(times, middle + side * offsets, rng.uniform(1.6, 1.85)) for side in (1, -1)]
    scenes, truth = fused(_two(rng, people, seed), 8)
    before, after = (
        [set(ids_of(scenes[frames], truth[frames, person])) for person in range(2)]
        for frames in (slice(RATE // 2, RATE), slice(7 * RATE, None))
    )
    return bool(before[0] & after[1] or before[1] & after[0]), before != after


def coverage(scenes: Sequence[Scene], truths: Sequence[Floats]) -> tuple[float, float]:
    """The percentage of true joints within twice the uncertainty, and the median uncertainty in mm."""
    pairs = []
    for scene, truth in zip(scenes, truths, strict=True):
        for joints in truth if scene.people else ():
            errors = np.array([np.linalg.norm(it.joints - joints, axis=1) for it in scene.people])
            gaps = [np.median(row[np.isfinite(row)]) if np.isfinite(row).any() else np.inf for row in errors]
            nearest = int(np.argmin(gaps))
            if gaps[nearest] < 2 * SAME_PERSON_M:
                pairs.append([errors[nearest], scene.people[nearest].uncertainty])
    found, stated = np.concatenate(pairs, axis=1)
    known = np.isfinite(found)
    return 100 * float(np.mean(found[known] < 2 * stated[known])), 1000 * float(np.median(stated[known]))


ERRORS = {
    "errors that come and go": faults.realistic(),
    "a network's bias too": (faults.bias(), *faults.realistic()),
    "three times the noise": (faults.noise(5.7), *faults.realistic()),
}


def simulated_coverage(errors: str, cameras: int, seconds: float) -> tuple[float, float]:
    scenes, truth = fused(
        Simulation(ring_rig(cameras), crowd(3, seconds, seed=cameras), ERRORS[errors]), seconds
    )
    return coverage(scenes, list(truth))


def run(report: Report, *, quick: bool) -> None:
    seeds = range(20 if quick else 100)
    report.figure(f"ids inherited in {len(seeds)} hand-overs", sum(map(is_inherited, seeds)), most=0)
    swapped, lost = np.sum(list(map(hug, seeds)), axis=0)
    report.figure(f"ids swapped after {len(seeds)} hugs", swapped, most=0)
    report.figure("  hugs after which anyone has another id", lost)
    for errors in ERRORS:
        for cameras in (2, 4, 8):
            share, stated_mm = simulated_coverage(errors, cameras, 10 if quick else 30)
            report.figure(
                f"joints within twice their uncertainty, {errors}, {cameras} cameras, %",
                share,
                least=90,
                most=99,
            )
            report.figure("  median uncertainty, mm", stated_mm)
    for name in ("shelf", "campus"):
        scenes = (data := dataset(name)).fuse()
        report.figure(f"{name} identity switches", data.score(scenes)["id_switches"], most=0)
        frames, limbs = sorted(data.truth.keys() & scenes.keys()), data.skeleton.indices(LIMB_JOINTS)
        truths = [np.full((len(data.truth[frame]), len(data.skeleton), 3), np.nan) for frame in frames]
        for frame, truth in zip(frames, truths, strict=True):
            for actor, joints in zip(data.truth[frame], truth, strict=True):
                joints[limbs] = actor["joints"][: len(limbs)]
        share, stated_mm = coverage([scenes[frame] for frame in frames], truths)
        report.figure(f"{name} labels within twice the uncertainty, %", share)
        report.figure("  median uncertainty, mm", stated_mm)
