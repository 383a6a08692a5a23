"""A close second look at the videos: the heavy network, on crops that come from the tracked 3D people."""

import logging
import os
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rich.progress import Progress

from steadypose.geometry.camera import rescaled
from steadypose.offline.videos import DETECTIONS, DetectionJob, VideoReader, cache_entry
from steadypose.timing.intake import widened
from steadypose.timing.takes import Take
from steadypose_common.arrays import Floats
from steadypose_common.cache import cached, trim
from steadypose_device.inference.backends import Backends
from steadypose_device.networks.closely import SKELETON, look_closely
from steadypose_device.networks.hands import HandFinder
from steadypose_models.catalogue import BLAZEPOSE_HEAVY, HAND_LANDMARKS
from steadypose_models.store import holds, onnx_path
from steadypose_proto.codec import View
from steadypose_proto.hands import HAND_JOINTS

log = logging.getLogger(__name__)


class Request(NamedTuple):
    """One picture that is to be looked at."""

    stamp: float
    """This is the picture's time, with any factor on its camera's times."""
    people: Floats
    """(people, 26, 3) where the tracked joints are in calibrated pixels, and their depths in metres."""
    frames: Floats
    """(people, 2, 2) the pixels of each crop's centre, and of the middle of its top."""
    is_mirrored: bool


class _CameraVideo(NamedTuple):
    job: DetectionJob
    reader: VideoReader
    scale: float
    """This is the factor from its pixels to calibrated ones."""
    time_scale: float
    focal_px: float
    """This is in its own pixels."""


class CloseLooks:
    def __init__(self, films: Mapping[str, _CameraVideo], models: Path | None, progress: Progress) -> None:
        self._films, self._progress, self._model = films, progress, onnx_path(BLAZEPOSE_HEAVY, models)
        self.cameras, has_hands = films.keys(), next(iter(films.values())).job.input_options.hands
        self._hand_model = onnx_path(HAND_LANDMARKS, models) if has_hands else None

    @classmethod
    def of(cls, jobs: Mapping[str, DetectionJob], take: Take, progress: Progress) -> "CloseLooks | None":
        """There are none where the user has chosen another kind of network, whose keypoints then count."""
        films = {}
        for name, job in (it for it in jobs.items() if it[1].takes_hints):
            scale, time_scale = take.rig[name].scale_from(job.size), take.time_scales.get(name, 1.0)
            films[name] = _CameraVideo(
                job, VideoReader(job), scale, time_scale, take.rig[name].matrix[0, 0] / scale
            )
        if not films:
            return None
        models = next(iter(jobs.values())).input_options.models
        if models and not holds(models, BLAZEPOSE_HEAVY):
            log.warning(
                "%s lacks the heavy network, so angles are less exact: run `steadypose-device fetch`", models
            )
            return None
        return cls(films, models, progress)

    def look(self, requests: Mapping[str, Sequence[Request]]) -> dict[str, list[View]]:
        """The keypoints, and any hands, for each request. A camera's requests go on from its last."""
        threads, cancelled = max((os.cpu_count() or 1) // len(requests), 1), threading.Event()
        progress = self._progress
        bar = progress.add_task("Looking closely", total=sum(map(len, requests.values())))

        def found(name: str) -> list[View]:
            film, own = self._films[name], requests[name]

            def run(target: Path) -> None:
                with Backends(threads=threads) as backends, target.open("wb") as file:
                    engine = backends(self._model)
                    finder = self._hand_model and HandFinder(backends(self._hand_model), SKELETON)
                    for stamp, people, frames, is_mirrored in own:
                        if cancelled.is_set():
                            raise CancelledError
                        image = film.reader.nearest(stamp / film.time_scale)
                        people = people[:, SKELETON.places_in_halpe26]
                        people = np.dstack([rescaled(people[..., :2], 1 / film.scale), people[..., 2]])
                        frames = rescaled(frames, 1 / film.scale)
                        hands = np.zeros((2 * len(people) * bool(finder), len(HAND_JOINTS), 3))
                        if finder:
                            seen = finder.of_bodies(image, people, film.focal_px)
                            hands[: len(seen)] = seen
                        keypoints = look_closely(engine, image, people, frames, is_mirrored)
                        np.hstack([keypoints, hands.reshape(len(people), -1, 3)]).tofile(file)
                        progress.advance(bar)

            sources = np.concatenate([np.hstack([np.ravel(part) for part in it]) for it in own]).round(3)
            entry = cache_entry(film.job.entry, self._model.name, bool(self._hand_model), sources.tobytes())
            stored = np.fromfile(cached(entry, run)).reshape(
                sum(counts := [len(it.frames) for it in own]), -1, 3
            )
            stored[..., :2] = rescaled(stored[..., :2], film.scale)
            return list(map(self._view, np.split(stored, np.cumsum(counts[:-1]))))

        with ThreadPoolExecutor(2 * (os.cpu_count() or 1)) as pool:
            try:
                return dict(zip(requests, pool.map(found, requests), strict=True))
            finally:
                cancelled.set()
                progress.remove_task(bar)
                trim(DETECTIONS)

    def _view(self, stored: Floats) -> View:
        """The view from a row for each person, which has their joints and then room for two hands."""
        hands = stored[:, len(SKELETON) :].reshape(-1, len(HAND_JOINTS), 3)
        return View(
            widened(stored[:, : len(SKELETON)], SKELETON),
            hands=hands[hands[:, 0, 2] > 0] if self._hand_model else None,
        )
