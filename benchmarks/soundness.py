"""Whether `sound` can be believed: random rigs, scenes and faults, and sound rigs."""

import math
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from typing import NamedTuple, get_args

import numpy as np

from benchmarks.datasets import dataset
from benchmarks.report import Report
from steadypose import Fuser, RigStatus, Scene
from steadypose.geometry.registration import Similarity
from steadypose.simulation import Simulation, crowd, faults, mishaps, ring_rig
from steadypose.simulation.mishaps import Mishap
from steadypose.simulation.rigs import Lens
from steadypose_common.arrays import Floats
from steadypose_proto.skeletons import COCO17

DRAWS = 500
SECONDS = 4
RATE = 25
GRACE_S = 0.5
WRONG_M = 0.1
FAULTS = (
    "turned",
    "most turned",
    "carried",
    "zoomed",
    "all zoomed",
    "late",
    "mirrored",
    "exchanged",
    "scaled",
)


class Draw(NamedTuple):
    simulation: Simulation
    faults: list[str]
    onsets: list[float]


def draw(seed: int, count: int | None = None) -> Draw:
    """Two to eight cameras, one to four people, and one or two faults, from the start or in mid-run."""
    rng = np.random.default_rng(seed)
    lens = get_args(Lens)[rng.integers(3)]
    rig = ring_rig(int(rng.integers(2, 9)), rng.uniform(4, 7), lens, seed)
    happenings: dict[str, list[Mishap]] = {name: [] for name in rig}
    kinds, onsets = [str(it) for it in rng.choice(FAULTS, rng.integers(1, 3) if count is None else count)], []

    def turn() -> Floats:
        axis = rng.normal(size=3)
        return axis / np.linalg.norm(axis) * math.exp(rng.uniform(0, 3))

    def since(at_s: float, mishap: Mishap) -> Mishap:
        return lambda camera, time: mishap(camera, time) if time >= at_s else camera

    for kind in kinds:
        onsets.append(
            at_s := 0.0 if kind in ("exchanged", "scaled") else rng.choice([0, rng.uniform(1, 2.5)])
        )
        names, factor = (
            [str(name) for name in rng.permutation(list(rig))],
            rng.uniform(1.05, 1.3) ** rng.choice([-1, 1]),
        )
        match kind:
            case "turned" | "most turned":
                found = {
                    name: mishaps.knock(0, turn()) for name in (names[:1] if kind == "turned" else names[1:])
                }
            case "carried":
                found = {names[0]: mishaps.knock(0, turn(), rng.normal(0, 0.4, 3))}
            case "zoomed" | "all zoomed":
                found = dict.fromkeys(names[:1] if kind == "zoomed" else names, mishaps.zoom(factor))
            case "late":
                found = {names[0]: mishaps.late(rng.uniform(0.05, 0.6))}
            case "mirrored":
                found = {names[0]: mishaps.instead(replace(rig[names[0]], mirrored=True))}
            case "exchanged":
                found = {a: mishaps.instead(rig[b]) for a, b in (names[:2], names[1::-1])}
            case _:
                change = Similarity(np.eye(3), np.array([0, 0, 1 - factor**2]), factor**2)
                found = {name: mishaps.instead(change.camera(rig[name])) for name in names}
        for name, mishap in found.items():
            happenings[name].append(since(at_s, mishap))
    people = crowd(int(rng.integers(1, 5)), SECONDS + 1, 2, seed)
    together = {name: mishaps.together(*each) for name, each in happenings.items() if each}
    steps = (faults.bias(seed=seed), *faults.realistic())
    return Draw(Simulation(rig, people, steps, seed=seed, mishaps=together), kinds, onsets)


def errors_m(scenes: list[Scene], truth: Floats) -> Floats:
    """By scene, its people's mean distance from the nearest true ones, after one similarity transform."""
    frames = [k for k, scene in enumerate(scenes) for _ in scene.people]
    if not frames:
        return np.zeros(len(scenes))
    ours = np.array([person.joints for scene in scenes for person in scene.people])
    seen, theirs = np.isfinite(ours[..., 0]), truth[frames]

    def gaps(change: Similarity) -> tuple[Floats, Floats]:
        each = np.nanmean(np.linalg.norm(change.points(ours)[:, None] - theirs, axis=-1), axis=-1)
        return each.min(axis=1), theirs[np.arange(len(ours)), each.argmin(axis=1)]

    rows = np.linspace(0, len(ours) - 1, 6).astype(int)
    guesses = [Similarity.between(ours[k][seen[k]], true[seen[k]]) for k in rows for true in theirs[k]]
    change = min([Similarity(np.eye(3), np.zeros(3)), *guesses], key=lambda it: np.median(gaps(it)[0]))
    for _ in range(5):
        distances, nearest = gaps(change)
        used = seen & (distances <= 3 * np.median(distances))[:, None]
        change = Similarity.between(ours[used], nearest[used])
    return np.bincount(frames, gaps(change)[0], len(scenes)) / np.bincount(frames, None, len(scenes)).clip(1)


def fused(simulation: Simulation, seconds: float = SECONDS) -> list[Scene]:
    fuser = Fuser(simulation.rig, COCO17)
    return [fuser.step(*frame) for frame in simulation.frames(np.arange(0, seconds, 1 / RATE))]


def wrongly_sound(seed: int) -> tuple[int, int, float]:
    """How many frames of a draw are sound, how many of those are wrong, and the worst one's error."""
    simulation, _, onsets = draw(seed)
    sound = [
        scene
        for scene in fused(simulation)
        if scene.status == RigStatus.SOUND and not any(0 < at <= scene.time < at + GRACE_S for at in onsets)
    ]
    errors = (
        errors_m(sound, simulation.truth(np.array([scene.time for scene in sound]))) if sound else np.zeros(0)
    )
    return len(sound), int((errors > WRONG_M).sum()), float(errors.max(initial=0))


def swaying(seed: int) -> Floats:
    """The errors of the sound frames of a rig whose every camera turns as in a hand, and sends no
    background.
    """
    rng, rig, turn_deg = np.random.default_rng(seed), ring_rig(3 + seed % 2, seed=seed), 0.6 * (1 + seed % 5)
    sways = {
        name: mishaps.together(
            *(mishaps.sway(turn_deg * it, rng.uniform(0.1, 0.4), -10 * rng.random()) for it in np.eye(3))
        )
        for name in rig
    }
    simulation = Simulation(
        rig, crowd(1 + seed % 3, 9, seed=seed), faults.realistic(), seed=seed, mishaps=sways
    )
    sound = [it for it in fused(simulation, 2 * SECONDS) if it.status == RigStatus.SOUND]
    return errors_m(sound, simulation.truth(np.array([it.time for it in sound]))) if sound else np.zeros(0)


def sound_share(seed: int) -> float:
    return float(np.mean([scene.status == RigStatus.SOUND for scene in fused(draw(seed, 0).simulation)]))


def run(report: Report, *, quick: bool) -> None:
    for name in ("shelf", "campus"):
        statuses = [scene.status == RigStatus.SOUND for scene in dataset(name).fuse().values()]
        report.figure(f"sound {name}: frames called sound, %", 100 * np.mean(statuses), least=99)
    draws = 30 if quick else DRAWS
    with ProcessPoolExecutor() as pool:
        shares = 100 * np.array(list(pool.map(sound_share, range(draws // 5))))
        sound, wrong, worst_m = np.array(list(pool.map(wrongly_sound, range(draws), chunksize=5))).T
        swayed_m = np.concatenate(list(pool.map(swaying, range(draws // 25))))
    report.figure(f"{len(shares)} sound simulated rigs: frames called sound, %", shares.mean(), least=99)
    report.figure("the same on the worst rig, %", shares.min())
    pairs = np.array([len(draw(seed).simulation.rig) == 2 for seed in range(draws)])
    for cameras, rows in (("three to eight", ~pairs), ("two", pairs)):
        title = f"{rows.sum()} draws with faults and {cameras} cameras: frames called sound"
        report.figure(title, sound[rows].sum())
        report.figure("  of those, frames that are over 10 cm off", wrong[rows].sum(), most=0)
        report.figure("  draws that have such a frame", np.count_nonzero(wrong[rows]), most=0)
        report.figure("  the worst sound frame's error, cm", 100 * worst_m[rows].max(initial=0))
    report.figure(f"{draws // 25} swaying rigs, from keypoints alone: frames called sound", len(swayed_m))
    report.figure("  the worst one's error, cm", 100 * swayed_m.max(initial=0), most=100 * WRONG_M)
