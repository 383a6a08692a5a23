"""What running the network less gains in `process`, and what it costs."""

import itertools
import math
import os
import shutil
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.datasets import compared
from benchmarks.environments import run_before, run_ours
from benchmarks.inputs import reencode
from benchmarks.report import Report
from benchmarks.walk_in import result, scratch
from steadypose import Scene
from steadypose.offline.options import InputOptions
from steadypose.timing.intake import SKELETON
from steadypose_common.cache import cache_folder
from steadypose_device.capture.sources import open_video
from steadypose_models.store import footage

SPEED_S = 0.049
"""Over less, a peak of speed is the network's noise."""
ENDS = {part: SKELETON.indices((f"left_{part}", f"right_{part}")) for part in ("wrist", "ankle")}


def _peak_speed(scenes: dict[int, Scene], joints: list[int]) -> float:
    """In metres a second over at least `SPEED_S`, of the person who moves these joints most."""
    every, speeds = list(scenes.values()), defaultdict[int, list[float]](list)
    step = math.ceil(SPEED_S / (every[1].time - every[0].time))
    for first, second in zip(every, every[step:], strict=False):
        for then, now in itertools.product(first.people, second.people):
            if now.id == then.id:
                moved = np.linalg.norm((now.joints - then.joints)[joints], axis=1)
                speeds[now.id].append(np.nanmax(moved) / (second.time - first.time))
    return max(max(speeds.values(), key=sum))


def _costs(report: Report, name: str, take: Path, calibration: Path) -> None:
    ours, every = (result(take, calibration, InputOptions(every_frame=it)).scenes for it in (False, True))
    apart_mm = compared(ours, every, aligned=False, smoothed=True)[0]
    report.figure(f"{name}: joints from a run that skips no work, mm", apart_mm, most=10)
    for part, joints in ENDS.items():
        share = _peak_speed(ours, joints) / _peak_speed(every, joints)
        report.figure(f"  peak speed of the fastest {part}, % of that run's", 100 * share, least=95)


def _processor_seconds(run: Callable[[], object], detections: Path) -> float:
    """The least of the later runs: the first fetches and compiles."""
    times = []
    for _ in range(3):
        shutil.rmtree(detections, ignore_errors=True)
        before = os.times()
        run()
        times.append(sum(os.times()[2:4]) - sum(before[2:4]))
    return min(times[1:])


def run(report: Report) -> None:
    calibration = (source := footage("two-people")) / "Calib.qca.txt"
    _costs(report, "the demo", source, calibration)
    with scratch() as take:
        for video in source.glob("*.mp4"):
            reencode(take / video.name, (it for it in open_video(video).pictures if not it.number % 3))
        _costs(report, "every third frame of it", take, calibration)
    with scratch() as out:
        command = (
            "-m",
            "steadypose",
            "process",
            source,
            "--calibration",
            calibration,
            "--out",
            out / "run",
            "--overwrite",
        )
        ours, theirs = (cache_folder() / "peers" / it for it in ("own-cache", "release-cache"))
        now = _processor_seconds(lambda: run_ours(*command, cache=ours), ours / "detections")
        fast = _processor_seconds(lambda: run_ours(*command, "--fast", cache=ours), ours / "detections")
        shutil.rmtree(out / "run")
        before = _processor_seconds(lambda: run_before(*command, cache=theirs), theirs / "detections")
    report.figure("process on the demo's videos with no cached detections, s of processor time", now)
    report.figure("  times as fast as before", before / now, least=2)
    report.figure("  the same with `--fast`", before / fast, least=2)
