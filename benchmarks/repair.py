"""Calibration: the paper's tables, knocks in mid-run, sound rigs, the demo, and `calibrate`."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import biased, bumps, harmless, knocks, witness
from benchmarks.datasets import FPS, dataset
from benchmarks.fusion import step_seconds
from benchmarks.report import Report
from steadypose import Fuser, Rig
from steadypose.fusion.tracker import Tracker
from steadypose.geometry.registration import Similarity
from steadypose.offline.take_files import TakeFiles
from steadypose.repair.bundle import residuals
from steadypose.repair.evidence import retrack
from steadypose.timing.intake import SKELETON
from steadypose_models import store


def demo_footage(report: Report) -> None:
    folder = store.footage("two-people")
    rig = Rig.load(folder / "Calib.qca.txt")
    take, fuser = (
        [instant for _, instant in TakeFiles(folder, None).detect(rig).instants()],
        Fuser(rig, SKELETON),
    )
    repairs = [
        (event, fuser.rig)
        for instant in take
        for event in fuser.step(*instant).events
        if event.kind == "repaired"
    ]
    report.figure("demo: repairs of cam03", sum(event.camera == "cam03" for event, _ in repairs), least=1)
    report.figure(
        "demo: repairs of other cameras", sum(event.camera != "cam03" for event, _ in repairs), most=0
    )
    (event, repaired), cam03 = repairs[0], list(rig).index("cam03")
    later = retrack(repaired, SKELETON, take, ["cam03"]).evidence(start=event.time).bundle
    others = set(range(len(rig))) - {cam03}
    before, after = (
        np.nanmedian(residuals(it, later, others).pixels[later.camera == cam03]) for it in (rig, repaired)
    )
    report.figure("demo: cam03's error on later frames, px, as calibrated", before)
    report.figure("demo: the same with its first repair", after)
    report.figure("demo: fall in that error, %", 100 * (1 - after / before), least=50)


def calibration_from_people(report: Report) -> None:
    shelf, texts, seconds = dataset("shelf"), set(), []
    with tempfile.TemporaryDirectory() as folder:
        lenses, out = Path(folder, "lenses.toml"), Path(folder, "out.toml")
        Rig(camera.posed(np.eye(3), np.zeros(3)) for camera in shelf.rig.values()).save(lenses)
        options = [
            shelf.folder / "openpose",
            "--intrinsics",
            lenses,
            "--out",
            out,
            "--fps",
            FPS,
            "--overwrite",
        ]
        for _ in range(2):
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "steadypose", "calibrate", *map(str, options)],
                check=True,
                capture_output=True,
            )
            seconds.append(time.perf_counter() - start)
            texts.add(out.read_text())
        rig = Rig.load(out)
    found, true = (np.array([it[name].centre for name in rig]) for it in (rig, shelf.rig))
    change = Similarity.between(found, true)
    pairs = [(change.camera(rig[name]), shelf.rig[name]) for name in rig]
    report.figure(
        "calibrate: mean error, degrees", np.degrees(np.mean([a.angle_to(b) for a, b in pairs])), most=0.5
    )
    report.figure(
        "calibrate: mean error, cm",
        100 * statistics.mean(float(np.linalg.norm(a.centre - b.centre)) for a, b in pairs),
        most=4,
    )
    report.figure(
        "calibrate: tilt of the floor, degrees", np.degrees(np.arccos(change.rotation[2, 2])), most=2
    )
    report.figure("calibrate: seconds as a whole process", min(seconds), most=10)
    report.figure("calibrate: different answers in two runs", len(texts), most=1)


def cost_of_monitoring(report: Report) -> None:
    shelf = dataset("shelf")
    steps = [(number / FPS, views) for number, views in shelf.frames.items()]
    times = [
        [step_seconds(kind(shelf.rig, shelf.skeleton), steps) for kind in (Tracker, Fuser)]
        for _ in range(100)
    ]
    report.figure(
        "a Shelf step without the monitor, microseconds", 1e6 * statistics.median(bare for bare, _ in times)
    )
    report.figure(
        "what the monitor adds, %",
        100 * (statistics.median(watched / bare for bare, watched in times) - 1),
        most=20,
    )


def run(report: Report, *, quick: bool) -> None:
    bumps.run(report, quick=quick)
    knocks.run(report, quick=quick)
    harmless.run(report, quick=quick)
    biased.run(report, quick=quick)
    witness.run(report, quick=quick)
    demo_footage(report)
    if not quick:
        calibration_from_people(report)
    cost_of_monitoring(report)
