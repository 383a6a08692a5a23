"""The paper's Tables 1 and 2: calibrations that are wrong from the start, by its equation 9."""

import itertools
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from typing import NamedTuple

import numpy as np

from benchmarks.datasets import FPS, dataset
from benchmarks.report import Report, picture
from steadypose import Fuser, Rig, Scene
from steadypose.geometry.kinematics import turn
from steadypose.paper import METHODS, PaperFuser
from steadypose.simulation.scenes import wardrobe
from steadypose_common.arrays import Floats

ANGLES_DEG = (0, 1, 2, 3, 10, 30)
BUMPED_CAMERAS = {"campus": 1, "shelf": 2}
PLOTTED_DEG = 3
PLOT_FRAMES = 10
SETTLING_S = 2.0
COLOUR_NOISE = 15.0
COLOUR_CAST = 0.1
OCCLUDED_SHARE = 0.1


class BumpTrial(NamedTuple):
    data: str
    method: str
    angle_deg: int
    cameras: tuple[str, ...]


class Result(NamedTuple):
    pcp: float
    by_actor: list[float]
    settled_pcp: float
    over_time: list[float]


def bumped(rig: Rig, cameras: tuple[str, ...], angle_deg: float) -> Rig:
    knock = turn(0, np.radians(angle_deg)) @ turn(1, np.radians(angle_deg))
    return rig.with_cameras(rig[name].turned(knock) for name in cameras)


@cache
def simulated_colours(name: str) -> dict[int, dict[str, Floats]]:
    """An outfit for each person of the sound run, with casts and noise. Some views show an occluder's."""
    data, rng, outfits = dataset(name), np.random.default_rng(0), wardrobe(32)
    fuser, colours = Fuser(data.rig, data.skeleton), {}
    casts = {camera: rng.normal(1, COLOUR_CAST, 3) for camera in data.rig}
    for number, views in data.frames.items():
        fuser.step(number / FPS, views)
        seen = colours[number] = {
            camera: rng.uniform(0, 255, (len(view), 2, 3)) for camera, view in views.items()
        }
        for person, matches in fuser.matches().items():
            for camera, keypoints in matches.items():
                row = np.abs(views[camera].sum(axis=(1, 2)) - keypoints.sum()).argmin()
                true = outfits[person] * casts[camera] + rng.normal(0, COLOUR_NOISE, (2, 3))
                seen[camera][row] = np.where(
                    rng.random((2, 1)) < OCCLUDED_SHARE, seen[camera][row], true.clip(0, 255)
                )
    return colours


def attempt(trial: BumpTrial) -> Result:
    data = dataset(trial.data)
    rig = bumped(data.rig, trial.cameras, trial.angle_deg)
    if trial.method == "default":
        scenes = data.fuse(rig)
    else:
        fuser, colours = PaperFuser(rig, data.skeleton, trial.method), simulated_colours(trial.data)
        scenes = {n: fuser.step(n / FPS, views, colours[n]) for n, views in data.frames.items()}
    score, settled = data.score(scenes), data.score(scenes, min(scenes) + round(SETTLING_S * FPS))
    return Result(score["pcp"], score["pcp_by_actor"], settled["pcp"], _over_time(trial, scenes))


def _over_time(trial: BumpTrial, scenes: dict[int, Scene]) -> list[float]:
    data, numbers = dataset(trial.data), list(scenes)
    spells = [numbers[start : start + PLOT_FRAMES] for start in range(0, len(numbers), PLOT_FRAMES)]
    return [data.during(spell).score(scenes)["pcp"] if data.is_scored(spell) else np.nan for spell in spells]


def run(report: Report, *, quick: bool) -> None:
    methods, angles = (("default",), (0, 1, 30)) if quick else (("default", *METHODS), ANGLES_DEG)
    trials = [
        BumpTrial(name, method, angle, cameras)
        for name, count in BUMPED_CAMERAS.items()
        for method, angle in itertools.product(methods, angles)
        for cameras in (
            list(itertools.combinations(dataset(name).rig, count))[:: 4 if quick else 1] if angle else [()]
        )
    ]
    with ProcessPoolExecutor() as pool:
        results = dict(zip(trials, pool.map(attempt, trials), strict=True))

    def of(*wanted: object) -> list[Result]:
        return [result for trial, result in results.items() if trial[:3] == wanted]

    for name in BUMPED_CAMERAS:
        report.note(
            f"\n{name.title()} PCP: the mean (and actors 1, 2, 3) over every choice of bumped cameras\n"
        )
        report.note("| method |", *(f"{angle}° |" for angle in angles), "\n|---|" + "---|" * len(angles))
        for method in methods:
            label = method + (", simulated colours" if method in ("paper", "appearance") else "")
            report.note(f"| {label} |", *(f"{_cell(of(name, method, angle))} |" for angle in angles))
        (sound,) = of(name, "default", 0)
        losses = [
            [sound.pcp - result.pcp for result in of(name, "default", a)] for a in angles if 1 <= a <= 10
        ]
        report.figure(
            f"{name}: mean PCP lost at the worst angle from 1 to 10 degrees",
            np.mean(losses, axis=1).max(),
            most=1,
        )
        report.figure(f"{name}: the most lost in any one run of those", np.max(losses), most=2)
        lost = [sound.settled_pcp - result.settled_pcp for result in of(name, "default", 30)]
        report.figure(f"{name}: mean PCP lost at 30 degrees, after two seconds", float(np.mean(lost)), most=1)
        report.figure(f"{name}: the most lost in any one run of those", max(lost))
    if not quick:
        with picture("repair", columns=len(BUMPED_CAMERAS)) as panels:
            for panel, name in zip(panels, BUMPED_CAMERAS, strict=True):
                for method in methods:
                    curve = np.mean([result.over_time for result in of(name, method, PLOTTED_DEG)], axis=0)
                    label = method + (" (simulated colours)" if method in ("paper", "appearance") else "")
                    panel.plot((np.arange(len(curve)) + 0.5) * PLOT_FRAMES / FPS, curve, label=label)
                panel.set(
                    title=f"{name.title()}, bumped by {PLOTTED_DEG}°",
                    xlabel="seconds of footage",
                    ylabel="PCP",
                    ylim=(0, 102),
                )
            panels[0].legend(loc="lower left")


def _cell(results: list[Result]) -> str:
    actors = ", ".join(f"{pcp:.0f}" for pcp in np.mean([result.by_actor for result in results], axis=0))
    return f"{np.mean([result.pcp for result in results]):.1f} ({actors})"
