"""A filmed study, from its folders to its table, against the truth of its takes."""

import csv
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.datasets import shared_tool
from benchmarks.report import Report
from benchmarks.scoring import filmed as filmed_scorer
from benchmarks.video.studio import PARTICIPANTS, TRIALS, film_study
from benchmarks.video.takes import FilmedTake
from steadypose import load
from steadypose.geometry.kinematics import axes_along
from steadypose.outputs.gait.strides import Walk
from steadypose.outputs.tasks.analysis import Analysis, task_named
from steadypose.outputs.tasks.movement import Movement
from steadypose.runs.folder import read_summary

DAMAGED = Path("P03", "sit-to-stand")
ADDED = Path("P03", "jump")
"""This trial is added after the study has been run."""
ERRORS = {
    "jump_height": ("jump height, cm", 2.0),
    "stride_length": ("stride length, %", 2.5),
    "event": ("events, ms", 25.0),
    "knee_angle_range": ("the knee's range, degrees", 4.0),
}


class StudyRun(NamedTuple):
    status: int
    seconds: float
    changed: set[Path]
    """These trials were processed."""


def lay_out(filmed: Path, folder: Path, trial: Path) -> None:
    """Copy a trial's videos under the names that phones give, whose order says nothing of the cameras."""
    (folder / trial).mkdir(parents=True)
    for number, video in enumerate(sorted((filmed / trial / "videos").iterdir())):
        content = video.read_bytes()
        content = content[: len(content) // 2] if (trial, number) == (DAMAGED, 1) else content
        (folder / trial / f"{_clip(trial, number)}.MOV").write_bytes(content)


def _clip(trial: Path, camera: int) -> str:
    return f"IMG_{np.random.default_rng([camera, *trial.as_posix().encode()]).integers(1000, 9999)}"


def study(folder: Path, out: Path) -> StudyRun:
    def stamps() -> dict[Path, int]:
        return {it.parent.relative_to(out / "runs"): it.stat().st_mtime_ns for it in out.rglob("poses.jsonl")}

    before, start = stamps(), time.perf_counter()
    status = subprocess.run([sys.executable, "-m", "steadypose", "study", folder, "--out", out], check=False)
    return StudyRun(
        status.returncode, time.perf_counter() - start, {it for it, _ in stamps().items() - before.items()}
    )


def true_analysis(take: Path, offset_s: float) -> Analysis:
    """The product's own rules on the true joints. The height of a jump is against the first frame."""
    truth = np.load(take / "truth.npz")
    joints = dict(zip(truth["names"], truth["joints"][:, 0].astype(float).swapaxes(0, 1), strict=True))
    hips, shoulders, heels, toes = (
        np.stack([joints[f"{side}_{it}"] for side in ("left", "right")], axis=1)
        for it in ("hip", "shoulder", "heel", "toe")
    )
    pelvis, angles = hips.mean(axis=1), filmed_scorer.angles(joints)
    axes = axes_along(hips[:, 0] - hips[:, 1], shoulders.mean(axis=1) - pelvis)[..., [2, 0, 1]]
    walk = Walk(truth["times"] - offset_s, pelvis, axes, heels, toes, np.ones((len(pelvis), 2), bool))
    movement = Movement(
        walk, pelvis, 0 * walk.times, angles, angles, pelvis[:, 2], 0.49 * truth["heights"][0], 0.0
    )
    return Analysis.of(movement, task_named(take.name) or "")


def errors_in(filmed: Path, out: Path, trials: list[Path]) -> tuple[dict[str, list[float]], list[bool], int]:
    """Each repetition's errors, whether they are within their uncertainties, and how many trials are
    miscounted.
    """
    rows = defaultdict[tuple[Path, str, int], list[dict[str, str]]](list)
    for table in ("repetitions", "events"):
        for row in csv.DictReader((out / f"{table}.csv").read_text("utf-8").splitlines()):
            rows[Path(row["participant"], row["trial"]), table, int(row["repetition"])].append(row)
    errors, held, miscounted = defaultdict[str, list[float]](list), list[bool](), 0
    for trial in trials:
        cameras, starts = (
            read_summary(out / "runs" / trial)["cameras"],
            np.load(filmed / trial / "truth.npz")["starts"],
        )
        true = true_analysis(
            filmed / trial, np.mean([it + cameras[_clip(trial, c)]["delay_s"] for c, it in enumerate(starts)])
        )
        # A repetition must be found if two cameras filmed all of it.
        first_s, numbers = (
            np.sort(starts)[1] + true.movement.times[0],
            [it[2] for it in rows if it[:2] == (trial, "events")],
        )
        due = sum(it.span[0] > first_s + 0.1 for it in true.repetitions)
        miscounted += not 0 < due <= len(numbers) <= len(true.repetitions)
        for number in numbers:
            events = {it["event"]: float(it["time"]) for it in rows[trial, "events", number]}
            own = min(true.repetitions, key=lambda it: abs(it.span[1] - max(events.values())))
            errors["event"] += [
                1000 * abs(events[it] - own.events[it]) for it in events.keys() & own.events.keys()
            ]
            values = {it[:2]: it.value for it in own.values}
            values["jump_height", "both"] = float(true.movement.hips_m.max() - true.movement.hips_m[0])
            for row in rows[trial, "repetitions", number]:
                if (measure := row["measure"]) in ERRORS:
                    right = values[measure, row["side"]]
                    error = abs(float(row["value"]) - right)
                    errors[measure].append(
                        error * {"jump_height": 100, "stride_length": 100 / right}.get(measure, 1)
                    )
                    held.append(error <= float(row["uncertainty"]))
    return errors, held, miscounted


def measure(report: Report, root: Path, trials: list[Path]) -> None:
    filmed, folder, out = FilmedTake("study", 0, 0, film_study).folder, root / "study", root / "out"
    shutil.rmtree(folder, ignore_errors=True)
    for trial in (it for it in trials if it != ADDED):
        lay_out(filmed, folder, trial)
    rows = (f"{it.name},{100 * it.height_m:.0f},{it.mass_kg}\n" for it in PARTICIPANTS)
    (folder / "participants.csv").write_text("name,height,mass\n" + "".join(rows))
    first, again = study(folder, out), study(folder, out)
    lay_out(filmed, folder, ADDED)
    added, whole = study(folder, out), [it for it in trials if it != DAMAGED]
    report.figure(
        f"of {len(whole) - 1} undamaged trials, those that are processed",
        len(first.changed),
        least=len(whole) - 1,
    )
    report.figure("  the time for that, s", first.seconds)
    report.figure("  set-ups", len(list((out / "setups").iterdir())), most=1)
    report.figure("trials that a second run processes", len(again.changed), most=0)
    report.figure("  its time, s", again.seconds)
    report.figure("other trials that are processed when one is added", len(added.changed ^ {ADDED}), most=0)
    events = (event for trial in whole for event in load(out / "runs" / trial).events)
    report.figure("repairs, though no camera moved", sum(it.kind == "repaired" for it in events), most=0)
    errors, held, miscounted = errors_in(filmed, out, whole)
    report.figure("trials whose repetitions are miscounted", miscounted, most=0)
    for name, (title, most) in ERRORS.items():
        report.figure(f"{title}: mean error", np.mean(errors[name]), most=most)
        report.figure("  the number of values", len(errors[name]))
        report.figure("  the worst", max(errors[name]), most=most)
    report.figure("those values that are within their uncertainty, %", 100 * np.mean(held), least=90)


def run(report: Report, *, quick: bool) -> None:
    with tempfile.TemporaryDirectory() as root:
        if quick:
            patients(report, Path(root))
            return
        measure(report, Path(root), [Path(it.name, trial) for it in PARTICIPANTS for trial in TRIALS])
        patients(report, Path(root))


def patients(report: Report, root: Path) -> None:
    """Simulated keypoints of three kinds of patients' gait, with a true calibration."""
    kit = shared_tool("cases/kit")
    kinds = {
        "step-to gait": {"stride": 0.6, "period": 1.4, "share": 0.1},
        "strides of 0.38 m": {"stride": 0.38, "period": 0.9, "lift": 0.015},
        "strides of 2.7 s": {"stride": 0.7, "period": 2.7},
    }
    for name, how in kinds.items():
        take = kit.write(kit.film(kit.ring(), kit.walker(seconds=20, **how)), kit.ring(), root / name)
        kit.process(take, calibrated=True, show=False)
        lengths = np.array([it["length"] for it in kit.strides(take / "out", False)] or [np.nan])
        report.figure(
            f"{name}: strides found, %", 100 * len(lengths) / (int(40 / how["period"]) - 2), least=80
        )
        report.figure(
            "  the error of their mean length, %", 100 * abs(lengths.mean() / how["stride"] - 1), most=5
        )
