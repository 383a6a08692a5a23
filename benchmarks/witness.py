"""Real videos, warped from some frame on as a knock would, through the device's witness and a `Fuser`."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import cv2
import numpy as np

from benchmarks.datasets import DATA
from benchmarks.report import Report
from steadypose import Camera, Fuser, Rig
from steadypose.core.axes import Axes
from steadypose.core.scene import Event
from steadypose.fusion.rays import rays_through
from steadypose.geometry.camera import rotation_matrix
from steadypose_common.arrays import Floats, Image
from steadypose_device.background.witness import Witness
from steadypose_device.capture.sources import open_video
from steadypose_device.inference.backends import Backends
from steadypose_device.networks.choice import Choice
from steadypose_device.pipeline import Pipeline
from steadypose_models import store
from steadypose_proto.background import BackgroundMotion
from steadypose_proto.sway import Sway, steadied

ANGLES_DEG = (0.5, 1.0, 3.0, 10.0)
KNOCKED_FRAME = 5
NOBODY = np.empty((0, 17, 3))

Edit = Callable[[Image], Image]


class Filmed(NamedTuple):
    rig: Rig
    videos: dict[str, Path]


def recordings() -> dict[str, Filmed]:
    found = {}
    for folder, file in (("utrecht-four", "background.avi"), ("utrecht-one", "video.avi")):
        rig = Axes("mm", "-z").applied(Rig.load(DATA / folder))
        found[folder] = Filmed(rig, {name: DATA / folder / name / file for name in rig})
    takes = {name: (DATA / "seated" / name, "camera_array.toml") for name in ("board", "sideways")}
    takes |= {name: (store.footage(name), "Calib.qca.txt") for name in ("one-person", "two-people")}
    for name, (path, calibration) in takes.items():
        rig = Rig.load(path / calibration)
        found[name] = Filmed(rig, {camera: path / f"{camera}.mp4" for camera in rig})
    return found


def knocking(camera: Camera, turn: Floats) -> Edit:
    """Through the camera's real lens. What comes into view is black."""
    maps: dict[tuple[int, ...], Any] = {}

    def knocked(image: Image) -> Image:
        if image.shape not in maps:
            rays = rays_through(camera, np.indices(image.shape[1::-1]).T.astype(float))
            maps[image.shape] = np.nan_to_num(camera.pixels_of(rays @ turn), nan=-1).astype(np.float32)
        return np.asarray(cv2.remap(image, maps[image.shape], None, cv2.INTER_LINEAR), np.uint8)

    return knocked


def witnessed(images: Iterable[Image], rate: float) -> Iterator[tuple[BackgroundMotion | None, Sway | None]]:
    """With no word of where the people are, which is the harder case."""
    witness = None
    for number, image in enumerate(images):
        witness = witness or Witness((image.shape[1], image.shape[0]))
        yield witness(image, NOBODY, number / rate), witness.sway


def steadying_error_deg(camera: Camera, turn: Floats, sway: Sway | None) -> float:
    """How far the steadied pixels of a turned camera's middle half are from their places, at worst."""
    pixels = np.stack(np.meshgrid(*(np.linspace(0.25, 0.75, 3) * side for side in camera.size)), axis=-1)
    found = rays_through(camera, steadied(pixels, sway, camera.size))
    return math.degrees(np.nanmax(np.linalg.norm(found - rays_through(camera, pixels) @ turn, axis=-1)))


def watch(rig: Rig, films: dict[str, Iterable[Image]], rate: float) -> tuple[list[Event], Rig]:
    """The events and the last calibration of a rig whose cameras find nobody."""
    fuser, events = Fuser(rig), list[Event]()
    for number, motions in enumerate(zip(*(witnessed(film, rate) for film in films.values()), strict=False)):
        fuser.witness(number / rate, {name: it for name, (it, _) in zip(films, motions, strict=True)})
        events += fuser.step(number / rate, dict.fromkeys(rig, NOBODY)).events
    return events, fuser.rig


def edited(images: Iterable[Image], edit: Edit, first: int = KNOCKED_FRAME) -> Iterator[Image]:
    return (edit(image) if number >= first else image for number, image in enumerate(images))


def knocks(name: str, seed: int = 0, angles_deg: Iterable[float] = ANGLES_DEG) -> Floats:
    """(knocks, 3): frames until the device acts, seconds to the repair, and its error in degrees.

    All cameras are knocked at once, each about an axis of its own. One of those is the lens's.
    """
    (rig, videos), rng, outcomes = recordings()[name], np.random.default_rng(seed), []
    rate = open_video(videos[min(videos)]).frame_rate
    count = KNOCKED_FRAME + math.ceil(0.5 * rate) + 1
    films = {it: [picture.image for picture in islice(open_video(videos[it]).pictures, count)] for it in rig}
    for angle in angles_deg:
        axes = rng.permutation([[0, 0, 1], *rng.normal(size=(len(rig) - 1, 3))])
        turns = {
            it: rotation_matrix(np.radians(angle) * axis / np.linalg.norm(axis))
            for it, axis in zip(rig, axes, strict=True)
        }
        events, repaired = watch(
            rig, {it: edited(films[it], knocking(rig[it], turns[it])) for it in rig}, rate
        )
        for it in rig:
            repair_s = min(
                (e.time for e in events if (e.camera, e.kind) == (it, "repaired")), default=math.inf
            )
            knocked = witnessed(edited(films[it], knocking(rig[it], turns[it])), rate)
            news = (n for n, (motion, sway) in enumerate(knocked) if n >= KNOCKED_FRAME and (sway or motion))
            error = repaired[it].angle_to(rig[it].turned(turns[it]))
            outcomes.append(
                [
                    next(news, math.inf) - KNOCKED_FRAME + 1,
                    repair_s - KNOCKED_FRAME / rate,
                    math.degrees(error),
                ]
            )
    return np.array(outcomes)


def alarms(name: str) -> int:
    """In the whole videos as they are, and with their brightness halved from a third of the way."""
    rig, videos = recordings()[name]
    source, count = open_video(videos[min(videos)]), 0
    for edit in (np.asarray, lambda image: image // 2):
        films: dict[str, Iterable[Image]] = {
            it: edited(
                (picture.image for picture in open_video(videos[it]).pictures),
                edit,
                (source.length or 0) // 3,
            )
            for it in rig
        }
        count += len(watch(rig, films, source.frame_rate)[0])
    return count


def cost(video: Path) -> tuple[float, float]:
    """The witness's time and bytes, as shares of the rest of a device's."""
    spent_s, timed = 0.0, Witness.__call__

    def call(*arguments: Any) -> BackgroundMotion | None:
        nonlocal spent_s
        start = time.thread_time()
        motion = timed(*arguments)
        spent_s += time.thread_time() - start
        return motion

    with Backends("cpu", 1) as backends, patch.object(Witness, "__call__", call):
        pipeline, start = Pipeline("", open_video(video), Choice().estimator(backends)), time.thread_time()
        frames = list(pipeline.frames())
        total_s = time.thread_time() - start
    whole = sum(frame.ByteSize() for frame in frames)
    for frame in frames:
        frame.ClearField("background")
        frame.ClearField("sway")
    return spent_s / (total_s - spent_s), whole / sum(frame.ByteSize() for frame in frames) - 1


def run(report: Report, *, quick: bool) -> None:
    names = ["utrecht-four"] if quick else list(recordings())
    with ProcessPoolExecutor() as pool:
        outcomes = np.concatenate(list(pool.map(knocks, names, range(len(names)))))
        flag, repair, error = outcomes.max(axis=0)
        report.figure(
            f"{len(outcomes)} knocks of real videos: slowest reaction, frames", round(flag, 6), most=3
        )
        report.figure("the same: slowest repair, s", repair, most=0.5)
        report.figure("the same: mean error, degrees", outcomes[:, 2].mean())
        report.figure("the same: worst error, degrees", error, most=0.1)
        report.figure("alarms in unwarped and in dimmed videos", sum(pool.map(alarms, names)), most=0)
    videos = [video for take in ("one-person", "board") for video in recordings()[take].videos.values()]
    shares = 100 * np.array([cost(video) for video in videos[:: 8 if quick else 1]])
    report.figure("what the witness adds to a device's time, mean, %", shares[:, 0].mean(), most=3)
    report.figure("the same on the worst video, %", shares[:, 0].max())
    report.figure("what it adds to the bytes, worst video, %", shares[:, 1].max(), most=2)
