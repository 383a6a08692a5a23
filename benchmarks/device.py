"""The device: bytes on the wire, clothing colours, and the sample footage from video to 3D."""

import itertools
import json
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks import feedback, skipping
from benchmarks.datasets import FPS, dataset
from benchmarks.environments import run_peer
from benchmarks.report import Report
from steadypose import Fuser
from steadypose.fusion.appearance import colour_distance
from steadypose.outputs.quality import Figures, Quality
from steadypose.timing.intake import SKELETON
from steadypose_common.arrays import Floats
from steadypose_device.capture.sources import open_video
from steadypose_device.colours import ColourSampler
from steadypose_device.inference.onnx_runtime import OnnxRuntime
from steadypose_device.networks.choice import Choice
from steadypose_models.catalogue import MEDIAPIPE
from steadypose_models.store import footage
from steadypose_proto.codec import Codec, View, make_hello
from steadypose_proto.skeletons import BLAZEPOSE21, BLAZEPOSE_ROWS, COCO17
from steadypose_proto.v1 import steadypose_pb2 as pb

COLOUR_FRAME = 272
MEDIAPIPE_NEEDS = (
    "absl-py",
    "attrs",
    "flatbuffers",
    "matplotlib",
    "numpy<2",
    "opencv-python-headless<4.12",
    "protobuf<5",
    "sounddevice",
)


def wire() -> tuple[int, float]:
    """The most bytes that one more COCO-17 person with colours adds, and the worst error in pixels at 4K."""
    rng, size = np.random.default_rng(0), (4096, 2160)
    codec = Codec(make_hello("camera", size, COCO17, 30, live=True))
    keypoints, colours = rng.uniform((0, 0, 0.1), (*size, 1), (200, 17, 3)), rng.uniform(0, 255, (200, 2, 3))
    frames = [codec.encode(1, 1, View(keypoints[:n], colours[:n])) for n in range(len(keypoints) + 1)]
    sizes = [pb.DeviceMessage(frame=frame).ByteSize() for frame in frames]
    errors = np.linalg.norm((codec.decode(frames[-1]).keypoints - keypoints)[..., :2], axis=-1)
    return int(np.diff(sizes).max()), float(errors.max())


def shelf_colours() -> dict[tuple[int, str], Floats]:
    """By person and camera, the colours in Shelf's one frame with images. Geometry alone says who is who."""
    shelf = dataset("shelf")
    fuser, sample = Fuser(shelf.rig, shelf.skeleton), ColourSampler(shelf.skeleton)
    for number in range(COLOUR_FRAME + 1):
        fuser.step(number / FPS, shelf.frames[number])
    images = {
        name: np.asarray(cv2.imread(str(shelf.folder / f"frame{COLOUR_FRAME}/{name}.jpg")))
        for name in shelf.rig
    }
    return {
        (person, camera): sample(images[camera], keypoints[None])[0]
        for person, views in fuser.matches().items()
        for camera, keypoints in views.items()
    }


def colour_trials(colours: dict[tuple[int, str], Floats]) -> list[tuple[bool, str]]:
    """For each person in each pair of views, and each other person in the second: is the right one closer?"""
    trials = []
    for (person, here), (other, there) in itertools.permutations(sorted(colours), 2):
        if person != other and here != there and (person, there) in colours:
            own, wrong = (
                colour_distance(colours[person, here].T, colours[who, there].T) for who in (person, other)
            )
            trials.append((own < wrong, f"person {person} in {here} is closer to person {other} in {there}"))
    return trials


def footage_quality(take: str) -> dict[int, Figures]:
    quality = Quality(SKELETON)
    for fuser, scene in feedback.offline(feedback.sample_take(take)):
        quality.add(scene, fuser.matches(), fuser.rig)
    return quality.figures()


def _timed(videos: list[Path]) -> tuple[float, list[list[Floats]]]:
    """Seconds a frame on one thread, with colours and without decoding; and each video's views."""
    total, views = 0.0, list[list[Floats]]()
    cv2.setNumThreads(1)
    for video in videos:
        estimator = Choice().estimator(partial(OnnxRuntime, threads=1))
        sample, pictures = ColourSampler(estimator.skeleton), list(open_video(video).pictures)
        views.append([])
        start = time.process_time()
        for _, time_ns, image in pictures:
            sample(image, people := estimator(image, time_ns / 1e9))
            views[-1].append(people)
        total += time.process_time() - start
    return total / sum(map(len, views)), views


def _main_person(take: str, views: list[list[Floats]]) -> tuple[Figures, float]:
    """Fused under one calibration, with cam03 repaired: the middle person's figures, and people a view."""
    rig = list(feedback.offline(feedback.sample_take(take)))[-1][0].rig
    fuser, quality, places = (
        Fuser(rig, BLAZEPOSE21, trust_calibration=True),
        Quality(BLAZEPOSE21),
        dict[int, float](),
    )
    for number, frame in enumerate(zip(*views, strict=True)):
        quality.add(
            scene := fuser.step(number / 60, dict(zip(sorted(rig), frame, strict=True))), fuser.matches(), rig
        )
        places |= {it.id: float(np.linalg.norm(np.nanmean(it.joints, axis=0))) for it in scene.people}
    figures = quality.figures()
    return figures[min(figures, key=places.__getitem__)], float(
        np.mean([len(it) for own in views for it in own])
    )


def newcomer_s(video: Path) -> float:
    """The longest that anyone goes unseen who appears in an empty picture, over all moments of a sweep."""
    images, waits = [it.image for it in itertools.islice(open_video(video).pictures, 60)][::2], []
    for start in range(1, 15, 2):
        estimator = Choice().estimator(OnnxRuntime)
        film = enumerate([0 * images[0]] * start + images, -start)
        waits.append(
            next((n / 30 for n, image in film if len(estimator(image, (n + start) / 30)) > 1), np.inf)
        )
    return max(waits)


def speed(report: Report) -> None:
    videos = sorted(footage("one-person").glob("*.mp4"))
    peer = json.loads(run_peer("mediapipe_pose", MEDIAPIPE.requirement, MEDIAPIPE_NEEDS, 1, *videos))
    theirs = [[np.reshape(it, (-1, 33, 3))[:, list(BLAZEPOSE_ROWS)] for it in own] for own in peer["views"]]
    (seconds, ours), errors_px = _timed(videos), list[float]()
    for name, own_s, views in (("MediaPipe Pose", peer["seconds"], theirs), ("steadypose", seconds, ours)):
        figures, people = _main_person("one-person", views)
        report.figure(f"{name}: processor time a frame, ms", 1e3 * own_s)
        report.figure("  people found in a view", people)
        report.figure(
            "  the man's median reprojection, px", figures.reprojection_px, most=min([np.inf, *errors_px])
        )
        errors_px.append(figures.reprojection_px)
    report.figure("times as fast as MediaPipe", peer["seconds"] / seconds, least=2.5)
    report.figure(
        "slowest to find two newcomers at 30 fps, s",
        newcomer_s(footage("two-people") / "cam04.mp4"),
        most=0.5,
    )


def run(report: Report, *, quick: bool) -> None:
    added_bytes, error_px = wire()
    report.figure("bytes for each added person", added_bytes, most=110)
    report.figure("position error at 4K, px", error_px, most=0.1)
    trials = colour_trials(shelf_colours())
    print(*(f"  {story}" for right, story in trials if not right), sep="\n")
    report.figure(
        f"colours closer for the same person, % of {len(trials)}",
        100 * np.mean([t[0] for t in trials]),
        least=80,
    )
    speed(report)
    if not quick:
        feedback.run(report)
        skipping.run(report)
    for take in ("two-people",) if quick else ("one-person", "two-people"):
        for person, figures in footage_quality(take).items():
            report.figure(f"{take}, person {person}, frames", figures.frames, least=95)
            report.figure(f"{take}, person {person}, worst limb-length SD, mm", figures.limb_sd_mm, most=12)
            report.figure(
                f"{take}, person {person}, median reprojection, px", figures.reprojection_px, most=11
            )
