"""`process` with no calibration, on real takes, against the same take with its true one."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from dataclasses import replace
from io import StringIO
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import calibrations
from benchmarks.datasets import DATA, FPS, compared, dataset, shared_tool
from benchmarks.inputs import reencode
from benchmarks.report import Report
from steadypose import Rig, Scene
from steadypose.kernels.blas import one_blas_thread
from steadypose.offline.options import FusionOptions, InputOptions
from steadypose.offline.process import process
from steadypose.offline.self_calibration import self_calibrated, unposed_rig
from steadypose.offline.take_files import TakeFiles
from steadypose.runs.reading.run import StoredRun
from steadypose.timing.intake import SKELETON
from steadypose_common.arrays import Floats
from steadypose_device.capture.sources import open_video
from steadypose_models.store import footage
from steadypose_proto.skeletons import LIMBS

LATE_FRAMES = {"cam0": 0, "cam2": 50, "cam4": 35}
CUT_FRAMES = 18


class Processed(NamedTuple):
    scenes: dict[int, Scene]
    rig: Rig
    delays: dict[str, float]
    seconds: float
    """This is processor time."""


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def result(take: Path, calibration: Path | None, options: InputOptions) -> Processed:
    with scratch() as out, redirect_stderr(StringIO()):
        start = time.process_time()
        summary = process(TakeFiles(take, calibration, options), out, FusionOptions())
        seconds = time.process_time() - start
        delays = {name: camera["delay_s"] for name, camera in summary["cameras"].items()}
        return Processed(dict(StoredRun(out).scenes()), Rig.load(out / "calibration.toml"), delays, seconds)


def _keypoint_options(rig: Rig) -> InputOptions:
    return InputOptions(FPS, sizes={"": next(iter(rig.values())).size})


def keypoints(report: Report, name: str, focal_percent: float, most_mm: float, least_pcp: float) -> None:
    data = dataset(name)
    ours = result(data.folder / "openpose", None, _keypoint_options(data.rig))
    true = result(data.folder / "openpose", data.folder / "calibration.toml", InputOptions(FPS))
    ratios = [
        ours.rig[it].matrix[0, 0] / camera.matrix.diagonal()[:2].mean() for it, camera in data.rig.items()
    ]
    report.figure(
        f"{name}: worst focal length, %", 100 * np.abs(np.subtract(ratios, 1)).max(), most=focal_percent
    )
    apart, change = compared(ours.scenes, true.scenes, smoothed=True)
    report.figure(f"{name}: aligned joints, mm", apart, most=most_mm)
    report.figure(
        f"{name}: of those, the joints that two cameras saw, mm", compared(ours.scenes, true.scenes)[0]
    )
    moved = {
        frame: scene._replace(people=[it._replace(joints=change.points(it.joints)) for it in scene.people])
        for frame, scene in ours.scenes.items()
    }
    report.figure(f"{name}: PCP", replace(data, skeleton=SKELETON).score(moved)["pcp"], least=least_pcp)
    report.figure(f"{name}: scale error from a typical height, %", 100 * abs(1 / change.scale - 1))
    report.figure(f"{name}: processor time, s", ours.seconds, most=20)
    with scratch() as folder:
        files = TakeFiles(data.folder / "openpose", None, InputOptions(FPS))
        self_calibrated(files, files.detect(unposed_rig(files, data.rig)), data.rig)[1].rig.save(
            folder / "rig.toml"
        )
        known = result(data.folder / "openpose", folder / "rig.toml", InputOptions(FPS))
    report.figure(
        f"{name}: aligned joints with known lenses, mm", compared(known.scenes, true.scenes, smoothed=True)[0]
    )


def started_by_hand(report: Report) -> None:
    mishaps, data = shared_tool("mishaps"), dataset("shelf")
    shelf = mishaps.Take.read(data.folder)
    with scratch() as late, scratch() as together:
        mishaps.unsynchronised(shelf, LATE_FRAMES).write(late)
        mishaps.unsynchronised(shelf, dict.fromkeys(LATE_FRAMES, 0)).write(together)
        true = result(together / "openpose", together / "calibration.toml", InputOptions(FPS))
        for label, calibration in (("without", None), ("with", late / "calibration.toml")):
            ours, name = (
                result(late / "openpose", calibration, _keypoint_options(data.rig)),
                f"{label} a calibration",
            )
            errors = [FPS * (ours.delays["cam0"] - ours.delays[it]) - n for it, n in LATE_FRAMES.items()]
            report.figure(
                f"three late Shelf clips {name}: worst start, frames", np.abs(errors).max(), most=0.5
            )
            shared = {frame: it for frame, it in ours.scenes.items() if frame >= max(LATE_FRAMES.values())}
            apart = compared(shared, true.scenes, smoothed=True)[0]
            report.figure(f"three late Shelf clips {name}: aligned joints, mm", apart, most=25)


def videos(report: Report) -> None:
    source = footage("two-people")
    true = result(source, source / "Calib.qca.txt", InputOptions())
    with scratch() as take:
        for video in sorted(source.glob("*.mp4")):
            if video.stem == "cam02":
                late = (it._replace(number=it.number - CUT_FRAMES) for it in open_video(video).pictures)
                reencode(take / video.name, (it for it in late if it.number >= 0))
            else:
                (take / video.name).symlink_to(video)
        ours = result(take, None, InputOptions())
    name, frames = "the demo's videos, one cut by 0.3 s", [it for it in true.scenes if it >= CUT_FRAMES]
    report.figure(f"{name}: its start, frames off", abs(60 * ours.delays["cam02"] + CUT_FRAMES), most=1)
    (pair, bystanders), (true_pair, true_bystanders) = (_in_the_middle(it, frames) for it in (ours, true))
    apart, change = compared(pair, true_pair, smoothed=True)
    both = [change.points(it) for it in _tracks(pair).values()]
    report.figure(f"{name}: frames with both people, %", 100 * min(map(len, both)) / len(frames), least=95)
    ends = np.transpose(SKELETON.pairs(LIMBS))
    spreads = [np.nanstd(np.linalg.norm(it[:, ends[0]] - it[:, ends[1]], axis=-1), axis=0) for it in both]
    report.figure(f"{name}: worst limb-length SD, mm", 1000 * np.max(spreads), most=14)
    report.figure(f"{name}: their aligned joints, mm", apart, most=30)
    for a, b in zip(_tracks(bystanders).values(), _tracks(true_bystanders).values(), strict=False):
        gap = np.nanmean(change.points(a), axis=(0, 1)) - np.nanmean(b, axis=(0, 1))
        report.figure(f"{name}: a bystander outside the ring of cameras, mm", 1000 * np.linalg.norm(gap))


def _tracks(scenes: dict[int, Scene]) -> dict[int, Floats]:
    tracks: dict[int, list[Floats]] = {}
    for person in (person for scene in scenes.values() for person in scene.people):
        tracks.setdefault(person.id, []).append(person.joints)
    return {id: np.array(it) for id, it in tracks.items()}


def _in_the_middle(run: Processed, frames: list[int]) -> tuple[dict[int, Scene], dict[int, Scene]]:
    """The scenes with only the two people who are nearest the middle of the cameras, and with the others."""
    scenes = {frame: run.scenes[frame] for frame in frames if frame in run.scenes}
    middle, tracks = np.mean([it.centre for it in run.rig.values()], axis=0), _tracks(scenes)
    pair = sorted(tracks, key=lambda id: np.linalg.norm(np.nanmean(tracks[id], axis=(0, 1)) - middle))[:2]

    def only(chosen: bool) -> dict[int, Scene]:
        return {
            frame: scene._replace(people=[it for it in scene.people if (it.id in pair) == chosen])
            for frame, scene in scenes.items()
        }

    return only(True), only(False)


def distorted(report: Report) -> None:
    folder, options = DATA / "utrecht-four", InputOptions(50, pattern="frame*.jpg")
    ours, true = (result(folder, calibration, options) for calibration in (None, folder))
    apart = compared(ours.scenes, true.scenes, smoothed=True)[0]
    report.figure("utrecht-four, with strong distortion: aligned joints, mm", apart, most=40)


def run(report: Report, *, quick: bool) -> None:
    with one_blas_thread():  # The command and `steadypose.process` do the same.
        shelf = dataset("shelf")
        result(shelf.folder / "openpose", None, _keypoint_options(shelf.rig))  # This compiles the kernels.
        keypoints(report, "shelf", 5, 12, 96)
        if not quick:
            keypoints(report, "campus", 8, 35, 94.5)
            started_by_hand(report)
            videos(report)
            distorted(report)
        calibrations.run(report, quick=quick)
