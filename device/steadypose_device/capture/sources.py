"""Sources of pictures, and how files and streams are decoded. `cameras.py` has the live sources."""

import itertools
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, cast

import av
import cv2
import numpy as np

from steadypose_common.arrays import Image
from steadypose_common.errors import InputError
from steadypose_common.rotation import rotated, upright
from steadypose_common.slow_motion import slowed_by
from steadypose_common.text import natural

IMAGE_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
STREAM_TIMEOUT_S = 10.0
RATE_FRAMES = 120
RATE_TOLERANCE = 0.03
DROPPED = 1.75  # a step this many times the usual one spans a dropped frame; jitter reaches 1.5
MISSING_TAIL_S = 0.5  # a file whose frames stop this long before its stated end was cut short
STALE_S = 0.2
"""A looped recording skips the pictures that it has decoded so late."""
_PROMPTLY = {"flags": "low_delay", "analyzeduration": "500000", "fpsprobesize": "5"}  # not after 5 s of study
# Cameras write titles in any encoding. PyAV 19 accepts them unasked, and no longer takes the option.
_ANY_TITLE: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}


class Picture(NamedTuple):
    number: int
    time_ns: int
    """A live source gives the monotonic clock at capture, and a recorded one the time since its first frame.
    """
    image: Image


Pictures = Generator[Picture, None, None]


@dataclass(frozen=True)
class Source:
    size: tuple[int, int]
    """These are the width and height of every picture, after any rotation tag."""
    frame_rate: float
    live: bool
    length: int | None
    """The number of frames, where it is known."""
    pictures: Pictures
    pixel_aspect: float = 1.0
    """This is a pixel's width over its height, after any rotation tag."""


def open_recording(path: Path, frame_rate: float | None = None) -> Source:
    """`frame_rate` times an image folder, and overrides a video's own times."""
    return open_images(path, frame_rate) if path.is_dir() else open_video(path, frame_rate)


def open_video(path: Path, frame_rate: float | None = None) -> Source:
    if not path.is_file():
        raise InputError(f"{path}: no such video")
    label = str(path)
    container = _open_container(f"file:{path}", label)
    stream = container.streams.video[0]
    is_avi = container.format.name == "avi"
    rate, slowed = frame_rate or _frame_rate(path), 1.0 if frame_rate else slowed_by(container)
    if not rate:
        raise InputError(f"{path} states no frame rate: give it with --fps")

    def pictures() -> Pictures:
        start, elapsed = None, 0.0
        stated_s = _stated_duration(container)
        for number, frame in enumerate(_decode(container, label, strict=True)):
            # An AVI holds no times of display, and those that FFmpeg guesses can be out of order.
            if (ticks := frame.dts if is_avi else frame.pts) is not None:
                start = ticks if start is None else start
                elapsed = float((ticks - start) * (stream.time_base or 0))
            yield Picture(
                number, round(1e9 * (number / rate if frame_rate else elapsed / slowed)), upright(frame)
            )
            elapsed += float((frame.duration or 0) * (frame.time_base or 0)) or 1 / rate
        if elapsed < stated_s - MISSING_TAIL_S:
            raise InputError(f"{path} is damaged: it ends after {elapsed:.1f} s of {stated_s:.1f} s")

    aspect = float(stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio or 1)
    stored_width = stream.codec_context.width
    source = _source(label, pictures(), rate * slowed, length=stream.frames or None)
    return replace(source, pixel_aspect=aspect if source.size[0] == stored_width else 1 / aspect)


def _frame_rate(path: Path) -> float:
    """The stated rate that its first frames bear out, or else theirs.

    An AVI's header may state twice its rate, and from times with jitter FFmpeg guesses a multiple.
    """
    with _open_container(f"file:{path}", str(path)) as container:
        stream, ticks = container.streams.video[0], []
        stated = [float(it) for it in (stream.guessed_rate, stream.average_rate) if it]
        with suppress(av.FFmpegError):
            for packet in itertools.islice(container.demux(stream), RATE_FRAMES):
                ticks.append(packet.dts if container.format.name == "avi" else packet.pts)
        steps = np.diff(sorted(it for it in ticks if it is not None)) * float(stream.time_base or 0)
    if len(steps) < 2 or not (usual := np.median(steps)) > 0:
        return stated[0] if stated else 0.0
    measured = 1 / float(steps[steps < DROPPED * usual].mean())
    return next((it for it in stated if abs(it / measured - 1) < RATE_TOLERANCE), round(measured, 6))


def played_live(source: Source) -> Source:
    """A recording that behaves as a camera would: frames come at their own pace, timed by the clock."""

    def pictures() -> Pictures:
        start_ns = time.perf_counter_ns()
        for picture in source.pictures:
            due_ns = start_ns + picture.time_ns
            time.sleep(max(0, due_ns - time.perf_counter_ns()) / 1e9)
            yield picture._replace(time_ns=due_ns)

    return source if source.live else replace(source, live=True, pictures=pictures())


def looped(opened: Callable[[], Source], period_s: float, skip_s: float = 0.0) -> Source:
    """A recording as a camera that never ends. It begins anew at each multiple of `period_s` on the clock.

    So recordings that loop with one period on one machine are in step, whenever each was started. Its
    first `skip_s` are left out.
    """
    first, period_ns = opened(), round(1e9 * period_s)

    def pictures() -> Pictures:
        numbers, source = itertools.count(), first
        while True:
            start_ns = time.perf_counter_ns() // period_ns * period_ns
            with closing(source.pictures):
                for _, time_ns, image in between(source, skip_s, skip_s + period_s - 1e-3).pictures:
                    due_ns = start_ns + time_ns - round(1e9 * skip_s)
                    if (early_s := (due_ns - time.perf_counter_ns()) / 1e9) > -STALE_S:
                        time.sleep(max(early_s, 0))
                        yield Picture(next(numbers), due_ns, image)
            source = opened()
            time.sleep(max(start_ns + period_ns - time.perf_counter_ns(), 0) / 1e9)

    return first if first.live else replace(first, live=True, length=None, pictures=pictures())


def open_images(folder: Path, frame_rate: float | None) -> Source:
    """A folder of images, in the order of the numbers in their names; or a single image."""
    entries = folder.iterdir() if folder.is_dir() else [folder]
    paths = [p for p in entries if p.suffix.lower() in IMAGE_SUFFIXES and p.name[0] != "."]
    return open_series(
        list(enumerate(sorted(paths, key=lambda path: natural(path.name)))), frame_rate, str(folder)
    )


def open_series(files: list[tuple[int, Path]], frame_rate: float | None, label: str) -> Source:
    """Image files, each with its frame number."""
    if frame_rate is None:
        raise InputError(f"{label} is a folder of images, which have no times: give --fps")

    def pictures() -> Pictures:
        for number, path in files:
            content = np.fromfile(path, np.uint8)
            image = cv2.imdecode(content, cv2.IMREAD_COLOR) if content.size else None
            if image is None:
                raise InputError(f"{path} is not a readable image")
            yield Picture(number, round(1e9 * number / frame_rate), cast(Image, image))

    return _source(label, pictures(), frame_rate, length=len(files))


def joined(chapters: Sequence[Callable[[], Source]]) -> Source:
    """One recording from its chapters, each of which is opened by a function."""
    first = chapters[0]()

    def pictures() -> Pictures:
        count = start_ns = 0
        for number, opened in enumerate(chapters):
            for picture in (opened() if number else first).pictures:
                yield (last := Picture(count + picture.number, start_ns + picture.time_ns, picture.image))
            count, start_ns = last.number + 1, last.time_ns + round(1e9 / first.frame_rate)

    return replace(first, length=None, pictures=pictures())


def between(source: Source, start_s: float, end_s: float) -> Source:
    """The pictures of a recording that were taken between these times."""

    def pictures() -> Pictures:
        with closing(source.pictures):
            early = itertools.takewhile(lambda it: it.time_ns <= 1e9 * end_s, source.pictures)
            yield from (it for it in early if it.time_ns >= 1e9 * start_s)

    return replace(source, pictures=pictures())


def turned(source: Source, degrees: int) -> Source:
    """Its pictures rotated clockwise, by a multiple of 90 degrees."""
    if not degrees:
        return source

    def pictures() -> Pictures:
        with closing(source.pictures):
            for picture in source.pictures:
                yield picture._replace(image=rotated(picture.image, degrees // 90))

    width, height = source.size
    return replace(source, size=(height, width) if degrees % 180 else source.size, pictures=pictures())


def stream_images(address: str, label: str) -> tuple[float, Iterator[tuple[float, Image]]]:
    """A network stream's stated frame rate, and its images with their own times."""
    container = _open_container(address, label, options=_PROMPTLY)
    frames = _decode(container, label, strict=False)
    rate = float(container.streams.video[0].guessed_rate or 0)
    return rate, ((frame.time or 0.0, upright(frame)) for frame in frames)


def _source(label: str, pictures: Pictures, frame_rate: float, length: int | None) -> Source:
    """Take the size from the first picture, and hold the others to it."""
    first = next(pictures, None)
    if first is None:
        raise InputError(f"{label} holds no pictures")
    height, width = first.image.shape[:2]

    def checked() -> Pictures:
        for picture in itertools.chain([first], pictures):
            if picture.image.shape[:2] != (height, width):
                raise InputError(f"{label}: picture {picture.number} is not {width}x{height} like the first")
            yield picture

    return Source((width, height), frame_rate, False, length, checked())


def _open_container(
    address: str, label: str, options: dict[str, str] | None = None
) -> av.container.InputContainer:
    try:
        # A file may take any time, as when a cloud drive must first fetch it.
        timeout = None if address.startswith("file:") else STREAM_TIMEOUT_S
        container = av.open(address, timeout=timeout, options=options, **_ANY_TITLE)
    except av.FFmpegError as error:
        raise InputError(f"{label} is not a readable video: {error.strerror}") from None
    if not container.streams.video:
        raise InputError(f"{label} holds no video track")
    return container


def _stated_duration(container: av.container.InputContainer) -> float:
    """Seconds of video that the header promises, or 0. Each kind of file keeps that somewhere else."""
    stream = container.streams.video[0]
    if ticks := stream.frames if container.format.name == "avi" else stream.duration:
        return float(ticks * (stream.time_base or 0))
    # Matroska's is the time of its end, and its times need not start at 0.
    end = (container.duration or 0) - max(container.start_time or 0, 0)
    return end / av.time_base if len(container.streams) == 1 else 0.0


def _decode(
    container: av.container.InputContainer, label: str, *, strict: bool
) -> Generator[av.VideoFrame, None, None]:
    """A file must be whole (`strict`). A network stream may lose packets, and carries on."""
    with container:
        try:
            for packet in container.demux(container.streams.video[0]):
                try:
                    frames = packet.decode()
                except av.InvalidDataError:
                    if strict:
                        raise
                    continue
                if strict and (packet.is_corrupt or any(frame.is_corrupt for frame in frames)):
                    raise InputError(f"{label} is damaged: a frame does not decode whole")
                yield from frames
        except av.FFmpegError as error:
            raise InputError(f"{label} is damaged: {error.strerror}") from None
