"""The processor time of `process` beside MediaPipe with triangulation, which is how FreeMoCap works."""

import json
from pathlib import Path

import cv2
import numpy as np
from scipy import signal

from benchmarks.device import MEDIAPIPE_NEEDS
from benchmarks.environments import peer_python, run_peer, settings_before
from benchmarks.report import Report
from benchmarks.scoring import filmed as filmed_scorer
from benchmarks.video.angles import ANGLES, COSTS
from benchmarks.video.takes import FilmedTake, command, cost_of, scored
from steadypose import Rig
from steadypose_common.arrays import Floats
from steadypose_models.catalogue import BLAZEPOSE_HEAVY, MEDIAPIPE
from steadypose_models.store import original

MAIN = "ddc8771"
"""This is the last commit whose `process` had no close look."""
CUTOFF_HZ = 7.0
LANDMARKS = {
    "shoulder": 11,
    "elbow": 13,
    "wrist": 15,
    "hip": 23,
    "knee": 25,
    "ankle": 27,
    "heel": 29,
    "toe": 31,
}
"""These are MediaPipe's rows of the left joints. Each right one follows its left."""


def _triangulated(take: FilmedTake, views: list[list[list[Floats]]]) -> tuple[Floats, Floats]:
    """Times and (times, 33, 3) joints, by the true calibration and starts, a DLT and a Butterworth filter."""
    truth, rig = np.load(take.folder / "truth.npz"), Rig.load(take.folder / "calibration.toml")
    rates = [
        cv2.VideoCapture(take.folder / f"videos/{it}.mp4").get(cv2.CAP_PROP_FPS) for it in truth["cameras"]
    ]
    times, rows = np.arange(truth["starts"].max(), truth["times"][-1] - 0.1, 1 / rates[0]), []
    for name, start, rate, own in zip(truth["cameras"], truth["starts"], rates, views, strict=True):
        camera, found = rig[name], [frame for frame, it in enumerate(own) if it]
        pixels = np.array([own[frame] for frame in found])[..., :2].reshape(-1, 1, 2)
        ideal = cv2.undistortPoints(pixels, camera.matrix, camera.distortions).reshape(len(found), -1)
        points = np.transpose([np.interp(times, start + np.divide(found, rate), it) for it in ideal.T])
        projection = np.column_stack([camera.rotation, -camera.rotation @ camera.centre])
        rows.append(points.reshape(len(times), -1, 2, 1) * projection[2] - projection[:2])
    homogeneous = np.linalg.svd(np.concatenate(rows, axis=2))[2][..., -1, :]
    sections = signal.butter(4, CUTOFF_HZ, fs=rates[0], output="sos")
    return times, signal.sosfiltfilt(sections, homogeneous[..., :3] / homogeneous[..., 3:], axis=0)


def _peer_error_deg(take: FilmedTake, views: list[list[list[Floats]]]) -> float:
    (times, joints), truth = _triangulated(take, views), np.load(take.folder / "truth.npz")
    true = truth["joints"][np.searchsorted(truth["times"], times - 0.5 * truth["times"][1]), 0]
    own = {
        f"{side}_{name}": joints[:, row + s]
        for name, row in LANDMARKS.items()
        for s, side in enumerate(("left", "right"))
    }
    found, right = map(
        filmed_scorer.angles, (own, dict(zip(truth["names"], true.swapaxes(0, 1), strict=True)))
    )
    variances = [[np.var(found[f"{it}_{s}"] - right[f"{it}_{s}"]) for s in "lr"] for it in ANGLES]
    return float(np.sqrt(np.mean(variances, axis=1)).mean())


def _compare(report: Report, take: FilmedTake, out: Path) -> None:
    videos, printed = take.folder / "videos", list[str]()
    needs, files = (MEDIAPIPE.requirement, MEDIAPIPE_NEEDS), sorted(videos.glob("*.mp4"))
    peer, ours = (
        cost_of(lambda: printed.append(run_peer("mediapipe_pose", *needs, 2, *files))),
        COSTS[take.name],
    )
    report.figure(
        f"{take.name}: the peer's angles, degrees", _peer_error_deg(take, json.loads(printed[0])["views"])
    )
    report.figure("  its processor time, s", peer.processor_s)
    report.figure("  our processor time, as a share of that", ours.processor_s / peer.processor_s, most=0.6)
    report.figure("  cores that we keep busy", ours.processor_s / ours.wall_s)
    words = "process", videos, "--height", take.height_m, "--out"
    fast = command(*words, folder := out / f"{take.name}-fast", "--fast")
    before = command(*words, out / f"{take.name}-before", settings=settings_before(commit=MAIN))
    command("export", folder, "--format", "mot")
    report.figure("  `--fast`: angles, degrees", scored(take, folder)["angles_deg"])
    report.figure("  `--fast`: processor time, as a share of the peer's", fast.processor_s / peer.processor_s)
    report.figure(f"  `--fast`: the same, of `{MAIN}`'s", fast.processor_s / before.processor_s, most=1)


def run(report: Report, takes: list[FilmedTake], out: Path) -> None:
    python = peer_python(MEDIAPIPE.requirement, MEDIAPIPE_NEEDS)
    for folder in python.parents[1].glob("lib/*/site-packages/mediapipe/modules/pose_landmark"):
        (folder / "pose_landmark_heavy.tflite").write_bytes(original(BLAZEPOSE_HEAVY))
    command(
        "process", takes[0].folder / "videos", "--out", out / "before", settings=settings_before(commit=MAIN)
    )
    for take in takes:
        _compare(report, take, out)
