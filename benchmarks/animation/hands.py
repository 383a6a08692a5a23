"""Hands on filmed takes, on one where they are too small, and on real footage."""

import json
from pathlib import Path

import numpy as np

import steadypose
from benchmarks.datasets import DATA
from benchmarks.report import Report
from benchmarks.scoring.filmed import curls
from benchmarks.video.takes import Effort, FilmedTake, command, scored
from steadypose.geometry.hand import FINGER_BONES
from steadypose_common.arrays import Floats
from steadypose_proto.hands import FINGER_JOINTS, HAND_JOINTS

GAIT = FilmedTake("gait", 1.62, np.inf)


def processed(take: FilmedTake, folder: Path, *options: str) -> Effort:
    return command("process", take.folder / "videos", "--height", take.height_m, "--out", folder, *options)


def accuracy(report: Report, take: FilmedTake, out: Path) -> None:
    without, cost = processed(take, out / f"{take.name}-bare"), processed(take, out / take.name, "--hands")
    figures, seen = scored(take, out / take.name), np.isfinite(triangulated(out / take.name)[..., 0, 0])
    report.figure(f"{take.name}: hands that were seen, % of frames", 100 * seen.mean(), least=90)
    report.figure("  the palm's direction, degrees", figures["palm_deg"], most=9)
    report.figure("  the correlation of the fingers' curl", figures["curl_correlation"], least=0.85)
    report.figure("  finger joints, mm", figures["fingers_mm"])
    report.figure("  the time with hands, over that without", cost.wall_s / without.wall_s, most=1.5)


def triangulated(run: Path) -> Floats:
    """(frames, 2, 20, 3) the first person's finger joints as the cameras saw them."""
    rows = map(json.loads, (run / "poses.jsonl").read_text("utf-8").splitlines())
    raw = [it["people"][0]["raw_joints"] for it in rows if it["people"]]
    return np.reshape(
        [[it.get(name) or [np.nan] * 3 for name in FINGER_JOINTS] for it in raw], (len(raw), 2, -1, 3)
    )


def too_small(report: Report, out: Path) -> None:
    figures = []
    for name, options in ("gait-bare", ()), ("gait", ("--hands",)):
        processed(GAIT, out / name, *options)
        command("export", out / name, "--format", "mot")
        figures.append(scored(GAIT, out / name)["elbow_flex_less_mean_deg"])
    (person,) = steadypose.load(out / "gait").people.values()
    hands = np.stack(
        [
            person.joints[:, [person.joint_names.index(f"{side}_{it}") for it in HAND_JOINTS]]
            for side in ("left", "right")
        ]
    )
    speeds = np.abs(np.diff(curls(hands), axis=1)) / np.diff(person.times)[:, None]
    report.figure(
        "gait, with tiny hands: the fastest curl of a finger, degrees/s", np.nanmax(speeds), most=300
    )
    report.figure(
        "  the elbow's error with hands, less that without, degrees", figures[1] - figures[0], most=0.01
    )


def real(report: Report, out: Path) -> None:
    """A finger's bones keep their length, so the spread of their triangulated lengths is an error."""
    for name in ("sideways", "board"):
        take = DATA / "seated" / name
        command("process", take, "--calibration", take / "camera_array.toml", "--hands", "--out", out / name)
        fingers = triangulated(out / name)
        lengths = np.linalg.norm(np.diff(fingers[:, :, np.subtract(FINGER_BONES, 1)], axis=3), axis=-1)
        report.figure(f"seated/{name}: hands that were seen, % of frames", 100 * np.isfinite(lengths).mean())
        spreads = 1000 * np.nanstd(lengths, axis=0, ddof=1)
        report.figure("  the deviation of a finger bone's triangulated length, mm: mean", np.nanmean(spreads))
        report.figure("    the worst bone", np.nanmax(spreads))
