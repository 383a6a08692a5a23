"""Footage as users have it: crowds, other units and axes, and videos that were re-encoded."""

import json
import tempfile
from collections.abc import Callable, Iterable
from contextlib import redirect_stderr
from fractions import Fraction
from io import StringIO
from pathlib import Path

import av
import numpy as np

from benchmarks.datasets import DATA
from benchmarks.report import Report
from steadypose import Scene
from steadypose.offline.options import FusionOptions, InputOptions
from steadypose.offline.process import process
from steadypose.offline.take_files import TakeFiles
from steadypose.runs.reading.run import StoredRun
from steadypose.timing.intake import SKELETON
from steadypose_common.arrays import Floats
from steadypose_device.capture.sources import Picture, open_video
from steadypose_models.store import footage

RATE = 60
NETWORKS = {"BlazePose": "blazepose", "YOLO11n-pose": str(DATA / "test-models" / "yolo11n-pose_deq.onnx")}
SAME_PERSON_M = 0.5
"""Someone with nobody so near is not found."""
STARTS = (7, 0, 15, 4)
"""Frames that are cut from the four videos' beginnings."""
PANOPTIC_JOINTS = {
    "shoulder": (3, 9),
    "elbow": (4, 10),
    "wrist": (5, 11),
    "hip": (6, 12),
    "knee": (7, 13),
    "ankle": (8, 14),
}


def scenes_of(
    take: Path, calibration: Path, reading: InputOptions, *, causal: bool = False
) -> dict[int, Scene]:
    with tempfile.TemporaryDirectory() as folder, redirect_stderr(StringIO()):
        process(TakeFiles(take, calibration, reading), Path(folder), FusionOptions(causal=causal))
        return dict(StoredRun(Path(folder)).scenes())


def trunks(scenes: Iterable[Scene]) -> Floats:
    """(people, 3) from the hips to the shoulders."""
    joints = np.array([person.joints for scene in scenes for person in scene.people])
    shoulders, hips = (
        joints[:, SKELETON.indices((f"left_{it}", f"right_{it}"))].mean(axis=1) for it in ("shoulder", "hip")
    )
    return (shoulders - hips)[np.isfinite(shoulders - hips).all(axis=1)]


def _upright(report: Report, name: str, scenes: Iterable[Scene]) -> None:
    lengths = np.linalg.norm(vectors := trunks(scenes), axis=1)
    report.figure(f"{name}: median trunk length, m", float(np.median(lengths)), least=0.4, most=0.65)
    report.figure(
        f"{name}: median lean, degrees",
        float(np.degrees(np.median(np.arccos(vectors[:, 2] / lengths)))),
        most=15,
    )


def four_people(report: Report, label: str, network: str) -> None:
    folder, default = DATA / "utrecht-four", network == InputOptions.network
    four = scenes_of(folder, folder, InputOptions(50, network, pattern="frame*.jpg"))
    counts, name = [len(scene.people) for scene in four.values()], f"utrecht-four, {label}"
    _upright(report, name, four.values())
    report.figure(
        f"{name}: people found of 4, on average", float(np.mean(counts)), least=3.85 if default else -np.inf
    )
    report.figure(
        f"{name}: instants of {len(four)} with all four", counts.count(4), least=25 if default else -np.inf
    )
    report.figure(
        f"{name}: instants with a fifth", sum(it > 4 for it in counts), most=0 if default else np.inf
    )


def six_people(report: Report, label: str, network: str) -> None:
    folder, default = DATA / "panoptic", network == InputOptions.network
    (scene,) = scenes_of(folder, next(folder.glob("calibration*")), InputOptions(network=network)).values()
    _upright(report, name := f"panoptic, {label}", [scene])
    bodies = json.loads(next(folder.glob("body3D*")).read_text())["bodies"]
    joints = np.reshape([body["joints19"] for body in bodies], (-1, 19, 4))
    true = joints[:, np.ravel(list(PANOPTIC_JOINTS.values()))][..., [0, 2, 1]] * [0.01, 0.01, -0.01]
    ours = np.array([person.joints[SKELETON.limb_joints] for person in scene.people])
    errors_mm = 1000 * np.nanmean(np.linalg.norm(ours[:, None] - true, axis=-1), axis=-1).min(axis=0)
    found = errors_mm[errors_mm < 150]
    report.figure(f"{name}: people found of 6, within 15 cm", len(found), least=6 if default else -np.inf)
    report.figure(f"{name}: their mean error, mm", found.mean(), most=35 if default else np.inf)
    report.figure(f"{name}: the worst person's, mm", found.max())
    report.figure(f"{name}: others reported", len(ours) - len(found), most=0 if default else np.inf)


def reencode(path: Path, pictures: Iterable[Picture], *, sideways: bool = False) -> None:
    """Each picture keeps its number as its time."""
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", RATE, options={"preset": "ultrafast", "crf": "18"})
        for index, picture in enumerate(pictures):
            image = np.ascontiguousarray(np.rot90(picture.image, int(sideways)))
            if not index:
                stream.codec_context.height, stream.codec_context.width = image.shape[:2]
                if sideways:
                    stream.set_display_rotation(-90)
            frame = av.VideoFrame.from_ndarray(image, format="bgr24")
            frame.pts, frame.time_base = picture.number, Fraction(1, RATE)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _gap_mm(original: dict[int, Scene], changed: dict[int, Scene]) -> tuple[float, float]:
    """The mean distance between the joints, and the share of the original's people who are there."""
    gaps, total = list[float](), 0
    for frame in original.keys() & changed.keys():
        for person in original[frame].people if len(changed[frame].cameras) > 1 else ():
            each = [
                np.nanmean(np.linalg.norm(other.joints - person.joints, axis=-1))
                for other in changed[frame].people
            ]
            gaps, total = gaps + [it for it in sorted(each)[:1] if it < SAME_PERSON_M], total + 1
    return 1000 * float(np.mean(gaps)), len(gaps) / total


def reencoded(report: Report, take: str) -> None:
    source, rng = footage(take), np.random.default_rng(0)
    original = scenes_of(source, source / "Calib.qca.txt", InputOptions(), causal=True)
    changes: dict[str, Callable[[Path, int, Iterable[Picture]], None]] = {
        "a rotation tag": lambda path, _, pictures: reencode(path, pictures, sideways=True),
        "5% of frames dropped": lambda path, _, pictures: reencode(
            path, (it for it in pictures if rng.random() > 0.05)
        ),
        "starts up to 15 frames apart": lambda path, c, pictures: reencode(
            path, (it._replace(number=it.number - STARTS[c]) for it in pictures if it.number >= STARTS[c])
        ),
    }
    for name, change in changes.items():
        with tempfile.TemporaryDirectory() as folder:
            for c, video in enumerate(sorted(source.glob("*.mp4"))):
                change(Path(folder, video.name), c, open_video(video).pictures)
            gap_mm, share = _gap_mm(
                original, scenes_of(Path(folder), source / "Calib.qca.txt", InputOptions(), causal=True)
            )
        report.figure(f"{take} with {name}: people found, %", 100 * share, least=95)
        report.figure(f"{take} with {name}: mean distance from the original's joints, mm", gap_mm, most=20)


def run(report: Report, *, quick: bool) -> None:
    for label, network in list(NETWORKS.items())[: 1 if quick else None]:
        four_people(report, label, network)
        six_people(report, label, network)
    if not quick:
        reencoded(report, "two-people")
