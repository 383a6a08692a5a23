"""A camera as a `Source` that outlasts being unplugged or hanging: its process is ended and started anew."""

import itertools
import logging
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

import cv2

from steadypose_common.errors import InputError
from steadypose_common.systemd import Service
from steadypose_device.capture.argus import Argus
from steadypose_device.capture.drivers import CAMERA_ADVICE, CameraSpec, Route, open_camera, routes_to
from steadypose_device.capture.process import Capture
from steadypose_device.capture.sources import Picture, Pictures, Source, open_recording

MOST_LISTED = 16
RETRY_PAUSE_S = 0.5
TRIES_AFTER_RESTART = 3
"""systemd calls nvargus-daemon started before it listens."""
STEADY_PICTURES = 20
"""A daemon in an error loop may still give a few pictures to each new client."""

log = logging.getLogger(__name__)


def open_source(name: str, frame_rate: float | None = None, size: tuple[int, int] | None = None) -> Source:
    """Whatever `name` is. A camera is asked for that frame rate and size."""
    if CameraSpec.fits(name):
        return _supervised(CameraSpec(name, size, frame_rate))
    return open_recording(Path(name), frame_rate)


def _first_that_opens(spec: CameraSpec, routes: Sequence[Route]) -> Capture:
    """Each route has a process and a time limit of its own, so one that hangs hides no other."""
    for route in routes[:-1]:
        Service.recovering()
        with suppress(InputError):
            return Capture(spec, route)
    Service.recovering()
    return Capture(spec, routes[-1])


def _opened(spec: CameraSpec, routes: Sequence[Route]) -> Capture:
    try:
        return _first_that_opens(spec, routes)
    except InputError:
        if not Argus(spec).restart():
            raise
    return _first_that_opens(spec, [*routes] * TRIES_AFTER_RESTART)


def _reopened(spec: CameraSpec, route: Route) -> Capture:
    """By the route that it had, since another may give another size or rate."""
    complaint = ""
    while True:
        try:
            return _opened(spec, [route])
        except InputError as error:
            if complaint != (complaint := str(error)):
                log.warning("%s", complaint)
            time.sleep(RETRY_PAUSE_S)


def _supervised(spec: CameraSpec) -> Source:
    """A camera that cannot be opened at first is an error. One that fails later is waited for."""
    first = _opened(spec, routes_to(spec))
    height, width = first.shape[:2]
    if spec.size not in (None, (width, height)):
        first.close()
        raise InputError(f"{spec.label} gives {width}x{height}, not the size that was asked for")

    def pictures() -> Pictures:
        numbers, capture, argus = itertools.count(), first, Argus(spec)
        while True:
            if capture.shape != first.shape:
                capture.close()
                raise InputError(f"{spec.label} has come back with another size than {width}x{height}")
            count = 0
            with closing(capture):
                try:
                    for count, (time_ns, image) in enumerate(capture.images(), 1):
                        if count == STEADY_PICTURES:
                            argus.served()
                        yield Picture(next(numbers), time_ns, image)
                except InputError as error:
                    log.warning("%s; opening it again", error)
            if count < STEADY_PICTURES:
                argus.restart()
            capture = _reopened(spec, first.route)

    return Source((width, height), first.frame_rate, True, None, pictures())


def described_cameras() -> list[str]:
    """A line for each camera that gives a picture. Raises `InputError` if none does."""
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    lines = []
    for number in range(MOST_LISTED):
        with suppress(InputError, StopIteration):
            rate, images = open_camera(CameraSpec(str(number)), None)
            with closing(images):
                height, width = next(images)[1].shape[:2]
            name = Path(f"/sys/class/video4linux/video{number}/name")
            about = f", {name.read_text().strip()}" if name.exists() else ""
            lines.append(f"{number}: {width}x{height}{f' at {rate:g} fps' * (rate > 0)}{about}")
    if not lines:
        raise InputError(f"no camera gives a picture: {CAMERA_ADVICE}")
    return lines
