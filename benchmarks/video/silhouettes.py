"""The motion model, learned from someone else's walk, follows a filmed walk by its silhouettes alone."""

from pathlib import Path

import cv2
import numpy as np

from benchmarks.datasets import DATA
from benchmarks.report import Report
from benchmarks.video.takes import SHARED, FilmedTake, command, scored
from steadypose_device.capture.sources import open_video


def empty_room(take: FilmedTake, folder: Path) -> Path:
    """The walker passes each pixel only briefly, so the median of a video is the room."""
    for video in (take.folder / "videos").glob("*.mp4"):
        pictures = [it.image for it in open_video(video).pictures if not it.number % 8]
        (folder / video.stem).mkdir(parents=True)
        cv2.imwrite(folder / video.stem / "0.png", np.median(pictures, axis=0).astype(np.uint8))
    return folder


def run(report: Report, out: Path) -> None:
    take, model, folder = SHARED[0], out / "walk.model", out / "silhouettes"
    command("train", "motion", DATA / "mocap/02_01.bvh", "--out", model)
    options = "--background", empty_room(take, out / "empty"), "--motion-model", model, "--out", folder
    command("process", take.folder / "videos", "--calibration", take.folder / "calibration.toml", *options)
    figures = scored(take, folder, own_world=False)
    report.figure("gait: joints from silhouettes with `--motion-model`, mm", figures["joints_mm"], most=28)
    report.figure("  their 95th percentile", figures["joints_95_mm"])
    report.figure("  the share of frames with the person", figures["found_share"])
