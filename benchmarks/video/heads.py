"""Head direction from the face points of a filmed walk."""

from pathlib import Path

import numpy as np

import steadypose
from benchmarks.report import Report
from benchmarks.video.takes import SHARED, FilmedTake, Truth
from steadypose.runs.reading.run import StoredRun
from steadypose_common.arrays import Floats


def yaw_errors_deg(take: FilmedTake, folder: Path) -> Floats:
    results = steadypose.process(
        take.folder / "videos",
        folder,
        calibration=take.folder / "calibration.toml",
        heads=True,
        overwrite=True,
    )
    scenes = [
        scene for _, scene in StoredRun(folder).scenes() if scene.people and scene.people[0].head is not None
    ]
    ahead = np.array([it.people[0].head for it in scenes])[..., 0]
    true = Truth(take, results).at("heads", np.array([it.time for it in scenes]))[:, 0, :, 2]
    return np.abs(np.angle((ahead[:, 0] + 1j * ahead[:, 1]) / (true[:, 0] + 1j * true[:, 1]), deg=True))


def run(report: Report, out: Path) -> None:
    errors = yaw_errors_deg(SHARED[1], out / "heads")
    report.figure("walk: the head's yaw with `--heads`, mean error in degrees", errors.mean(), most=6)
    report.figure("  its 95th percentile", np.percentile(errors, 95))
