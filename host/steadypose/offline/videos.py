"""Videos to detections, through the device's own pipeline and codec. Detections are cached."""

import hashlib
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from functools import cached_property, partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, cast

import numpy as np
from google.protobuf.proto import parse_length_prefixed, serialize_length_prefixed

import steadypose_device
from steadypose.core.rig import Rig
from steadypose.offline.folders import VIDEO_SUFFIXES, Footage
from steadypose.offline.options import WHOLE, InputOptions
from steadypose.offline.own_detector import OwnDetector
from steadypose.offline.recognition import backdrop_of
from steadypose.timing.intake import Intake
from steadypose.timing.mending import without_freezes
from steadypose.timing.takes import CameraStream
from steadypose_common.arrays import Floats, Image
from steadypose_common.cache import cached, file_digest, trim
from steadypose_common.errors import InputError
from steadypose_common.progress import progress_bars
from steadypose_device.background import features
from steadypose_device.background.subtraction import Background, thresholded
from steadypose_device.capture.sources import (
    Picture,
    Source,
    between,
    joined,
    open_images,
    open_series,
    open_video,
)
from steadypose_device.inference.backends import Backends
from steadypose_device.networks.choice import Choice
from steadypose_device.pipeline import Outline, Pipeline
from steadypose_proto.codec import PROTOCOL_VERSION, View, make_hello
from steadypose_proto.v1 import steadypose_pb2 as pb

DETECTIONS = "detections"
"""This is their folder in the cache."""

Frames = Iterable[pb.Frame]


class _VideoHeader(NamedTuple):
    size: tuple[int, int]
    rate: float
    length: int | None
    pixel_aspect: float
    backdrop: bytes


@dataclass(frozen=True)
class DetectionJob:
    """The job of one camera's footage. It can be sent to another machine that has the same files."""

    footage: Footage
    background: Footage | None
    input_options: InputOptions
    turns: int = 0
    span: tuple[float, float] = WHOLE
    """Only the pictures between these of its own times are looked at."""
    earlier: "DetectionJob | None" = None
    """This job completes the frames of that earlier pass, by its `hints`."""
    hints: Sequence[tuple[float, Floats]] = ()

    @property
    def choice(self) -> Choice:
        options = self.input_options
        choice = Choice(options.network, options.models, options.head_model, self.turns, options.every_frame)
        is_left_for_later = options.is_looked_at_closely and choice.takes_hints and not options.detector
        return replace(choice, has_hands=options.hands and not is_left_for_later)

    @property
    def takes_hints(self) -> bool:
        return self.choice.takes_hints and not self.input_options.detector

    @property
    def size(self) -> tuple[int, int]:
        return self._header.size

    @property
    def pixel_aspect(self) -> float:
        return self._header.pixel_aspect

    @property
    def backdrop(self) -> bytes:
        return self._header.backdrop

    @cached_property
    def _header(self) -> _VideoHeader:
        source = open_footage(self.footage, self.input_options.fps)
        backdrop = backdrop_of(next(source.pictures).image)
        return _VideoHeader(source.size, source.frame_rate, source.length, source.pixel_aspect, backdrop)

    @cached_property
    def entry(self) -> str:
        """Its name in the cache, from all that it depends on: pictures, models and the device's code."""
        if self.earlier:
            hints = b"".join(np.r_[time, people.ravel()].round(3).tobytes() for time, people in self.hints)
            return cache_entry(self.earlier.entry, hints)
        options, code = self.input_options, sorted(Path(steadypose_device.__file__).parent.rglob("*.py"))
        files = [*code, *self.footage.files, *(self.background.files if self.background else ())]
        return cache_entry(
            (
                options.fps,
                options.masks,
                options.every_frame,
                self.turns,
                self.span,
                self.choice.has_hands,
                PROTOCOL_VERSION,
            ),
            [number for number, _ in self.footage.pictures],
            [it.name for it in self.choice.files()],
            [file_digest(it) for it in [*files, options.head_model] if it],
        )

    def intake(self, camera: str, rig: Rig) -> tuple[Intake, int | None]:
        """The intake, and its number of frames if it states that. Raises `InputError` if it does not fit the
        camera.
        """
        size, rate, length, *_ = self._header
        length = length and max(round(min(length, rate * self.span[1]) - max(rate * self.span[0], 0)), 1)
        skeleton = OwnDetector.skeleton if self.input_options.detector else self.choice.skeleton
        try:
            return Intake(make_hello(camera, size, skeleton, rate, live=False), rig), length
        except InputError as error:
            raise InputError(f"{self.footage.path}: {error}") from None

    def run(self, threads: int = 1, watched: Callable[[Frames], Frames] = iter) -> Path:
        """The file of its frames. Nothing tells when a user's detector has changed, so that is not cached."""
        if self.input_options.detector:
            self._detect(path := Path(self._scratch.name, "frames"), threads, watched)
            return path
        path = cached(self.entry, partial(self._detect, threads=threads, watched=watched))
        trim(DETECTIONS)
        return path

    @cached_property
    def _scratch(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory()

    def _detect(self, target: Path, threads: int, watched: Callable[[Frames], Frames]) -> None:
        options, choice = self.input_options, self.choice
        source = between(open_footage(self.footage, options.fps), *self.span)
        with Backends(threads=threads) as backends, target.open("wb") as file:
            own = options.detector and OwnDetector(options.detector, options.skeleton)
            estimator, outline = (
                own or choice.estimator(backends),
                None if self.earlier else self._outline(source),
            )
            heads, hands = choice.heads(estimator.skeleton), choice.hands(backends, estimator.skeleton)
            pipeline = Pipeline("", source, estimator, outline, heads, hands=hands)
            earlier = self.earlier and _frames(self.earlier.run(threads))
            for frame in watched(pipeline.completed(earlier, self.hints) if earlier else pipeline.frames()):
                serialize_length_prefixed(frame, cast(BytesIO, file))

    def _outline(self, source: Source) -> Outline | None:
        if not self.background:
            return thresholded if self.input_options.masks else None
        try:
            return Background(open_footage(self.background, 1.0), source.size)
        except InputError as error:
            raise InputError(f"{self.background.path}: {error}") from None


def cache_entry(*sources: object) -> str:
    return f"{DETECTIONS}/{hashlib.sha256(repr(sources).encode()).hexdigest()[:32]}"


def video_streams(jobs: dict[str, DetectionJob], rig: Rig) -> dict[str, CameraStream]:
    """Check every video first, then detect people in as many at once as there are cores."""
    intakes = {camera: job.intake(camera, rig) for camera, job in jobs.items()}
    first, cancelled, progress = next(iter(jobs.values())), threading.Event(), progress_bars()
    if first.input_options.detector:
        cores = 1  # A user's function need not be safe for threads.
    else:
        cores = os.cpu_count() or 1
        first.choice.files()  # They are fetched now, since a download has a progress bar of its own.

    def stream(camera: str) -> CameraStream:
        intake, length = intakes[camera]

        def watched(frames: Frames) -> Frames:
            for frame in progress.track(frames, length, description=camera):
                if cancelled.is_set():
                    raise CancelledError
                yield frame

        def views() -> Iterator[tuple[float, View]]:
            return ((frame.time_ns / 1e9, intake.view(frame)) for frame in _frames(path))

        path = jobs[camera].run(max(1, cores // len(jobs)), watched)
        stream = CameraStream(intake.period, length or sum(1 for _ in _frames(path)), views)
        return without_freezes(stream, camera, is_reported=not jobs[camera].earlier)

    with progress, ThreadPoolExecutor(cores) as threads:
        futures = {threads.submit(stream, camera): camera for camera in jobs}
        try:
            streams = {futures[future]: future.result() for future in as_completed(futures)}
        finally:
            cancelled.set()
    return {camera: streams[camera] for camera in jobs}


def open_footage(footage: Footage, fps: float | None) -> Source:
    path, pictures, chapters = footage
    if chapters:
        return joined([partial(open_video, it, fps) for it in footage.files])
    if not pictures:
        return open_video(path, fps)
    return open_series(list(pictures), fps or (1.0 if len(pictures) == 1 else None), str(path))


class VideoReader:
    """A job's pictures, which are read forwards only."""

    def __init__(self, job: DetectionJob) -> None:
        self._job = job
        self._last: Picture | None = None

    @cached_property
    def _source(self) -> Source:
        return open_footage(self._job.footage, self._job.input_options.fps)

    def nearest(self, stamp: float) -> Image:
        """Beyond the last picture it gives that one."""
        earliest_ns = 1e9 * (stamp - 0.5 / self._source.frame_rate)
        if not (self._last and self._last.time_ns >= earliest_ns):
            for picture in self._source.pictures:
                self._last = picture
                if picture.time_ns >= earliest_ns:
                    break
        assert self._last
        return self._last.image


def first_picture(job: DetectionJob) -> Image:
    """It is in the form in which backgrounds are compared."""
    picture = next(between(open_footage(job.footage, job.input_options.fps), *job.span).pictures, None)
    if not picture:
        raise InputError(f"{job.footage.path} ends before its start")
    return features.levelled(features.reduced(picture.image))


def some_pictures(path: Path, count: int) -> Iterator[Image]:
    """At most about so many pictures, from all over a video or an image folder; or a lone picture."""
    source = open_video(path) if path.suffix.lower() in VIDEO_SUFFIXES else open_images(path, 1.0)
    stride = max(1, (source.length or count * 10) // count)
    return (picture.image for picture in source.pictures if not picture.number % stride)


def _frames(path: Path) -> Iterator[pb.Frame]:
    with path.open("rb") as file:
        while (frame := parse_length_prefixed(pb.Frame, cast(BytesIO, file))) is not None:
            yield frame
