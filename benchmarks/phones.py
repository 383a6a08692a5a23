"""Phones as people use them: held in the hand, and started apart in front of a crowd."""

import itertools
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

import steadypose
from benchmarks.datasets import DATA
from benchmarks.report import Report
from benchmarks.video.takes import HAND_HELD, command, scored
from benchmarks.walk_in import scratch
from steadypose_device.capture.sources import open_video
from steadypose_device.capture.video import write_video

SOCCER = {it.stem: it for it in sorted((DATA / "soccer").glob("*.mp4"))}
PLAYERS = 6
RATE = 60
CUTS = 10
WRONG_FRAMES = 3
"""A clip's start is wrong if it is so many frames from where the uncut take has it."""


def in_the_hand(report: Report, out: Path, count: int) -> None:
    for take in HAND_HELD[:count]:
        command("process", take.folder / "videos", "--height", take.height_m, "--out", out / take.name)
        command("export", out / take.name, "--format", "mot")
        figures, is_new = scored(take, out / take.name), bool(take.film)
        report.figure(f"{take.name}: frames with the person, %", 100 * figures["found_share"], least=97)
        report.figure("  joints, mm", figures["joints_mm"], most=np.inf if is_new else 28)
        report.figure("  angles, degrees", figures["angles_deg"], most=take.target_deg)


def of_cuts(cuts: Mapping[str, int], folder: Path) -> tuple[dict[str, float], float]:
    """Each clip's start in frames of the uncut take, and the usual number of people in a frame."""
    (videos := folder / "videos").mkdir(parents=True)
    for name, cut in cuts.items():
        if cut:
            pictures = itertools.islice(open_video(SOCCER[name]).pictures, cut, None)
            write_video(videos / f"{name}.mp4", (it.image for it in pictures), RATE)
        else:
            (videos / f"{name}.mp4").symlink_to(SOCCER[name])
    summary = steadypose.process(videos, folder / "out", fast=True).summary
    starts = {name: RATE * summary["cameras"][name]["delay_s"] + cut for name, cut in cuts.items()}
    return starts, sum(summary["frames_by_person"].values()) / summary["frames_with_detections"]


def in_a_crowd(report: Report, out: Path) -> None:
    uncut = of_cuts(dict.fromkeys(SOCCER, 0), out / "uncut")[0]
    draws = np.random.default_rng(0).integers(0, RATE + 1, (CUTS, len(SOCCER))).tolist()
    cases = [dict.fromkeys(it, 0) for it in itertools.combinations(SOCCER, 3)]
    cases += [dict(zip(SOCCER, it, strict=True)) for it in draws]
    found = []
    for number, cuts in enumerate(cases):
        with suppress(steadypose.InputError):
            starts, people = of_cuts(cuts, out / str(number))
            found.append((np.ptp([it - uncut[name] for name, it in starts.items()]), people))
    misses, people = np.transpose(found)
    title = f"soccer, by each three cameras and under {CUTS} random cuts: takes with the six players, %"
    report.figure(title, 100 * (people > PLAYERS - 0.5).sum() / len(cases), least=90)
    report.figure("  the fewest people in a mean frame", people.min())
    report.figure("  takes that are refused", len(cases) - len(found))
    report.figure("  the worst start of a clip in the others, frames", misses.max(), most=WRONG_FRAMES)


def run(report: Report, *, quick: bool) -> None:
    with scratch() as out:
        in_the_hand(report, out, 1 if quick else len(HAND_HELD))
        if not quick:
            in_a_crowd(report, out)
