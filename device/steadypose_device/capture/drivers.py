"""Opens a real camera. This runs in a process of its own, since a camera's read can block for ever."""

import re
import sys
import time
from collections.abc import Generator
from dataclasses import dataclass
from typing import cast

import cv2

from steadypose_common.arrays import Image
from steadypose_common.errors import InputError
from steadypose_device.board import TEGRA
from steadypose_device.capture.sources import stream_images

DRIFT = 200e-6
"""How fast a camera's clock may fall behind ours."""
CLOCK_JUMP_S = 1.0
CAMERA_ADVICE = "is it plugged in, and free?" + (
    " The system's privacy settings must also let this terminal use the camera. Allow that, and start again."
    * (sys.platform in ("darwin", "win32"))
)

_TO_BGR = "videoconvert ! video/x-raw,format=BGR ! appsink drop=true max-buffers=1 sync=false"
_IN_HARDWARE = "video/x-raw(memory:NVMM),format=NV12"
_FROM_HARDWARE = "nvvidconv ! video/x-raw,format=BGRx"

Images = Generator[tuple[float, Image], None, None]
"""Each image comes with the camera's own time for it."""
Route = str | None
"""A route is a GStreamer pipeline, or None for OpenCV's or FFmpeg's own driver."""


@dataclass(frozen=True)
class CameraSpec:
    source: str
    """This is `csi:N`, an index, a path under `/dev`, a stream's address, or `gst:` and a pipeline's first
    part.
    """
    size: tuple[int, int] | None = None
    frame_rate: float | None = None

    @staticmethod
    def fits(source: str) -> bool:
        return source.isdecimal() or "://" in source or source.lower().startswith(("csi:", "gst:", "/dev/"))

    @property
    def uses_argus(self) -> bool:
        return self.source.lower().startswith("csi:") or "nvarguscamerasrc" in self.source

    @property
    def label(self) -> str:
        """Without passwords and tokens, for logs."""
        if self.source.lower().startswith("gst:"):
            return "the GStreamer pipeline"
        return (
            f"camera {self.source}"
            if self.source.isdecimal()
            else re.sub(r"(?<=://).*@|\?.*", "", self.source)
        )

    def pipelines(self, *, jetson: bool) -> list[str]:
        """The pipelines to try in turn. A Jetson decodes in hardware."""
        kind, _, rest = self.source.partition(":")
        mode = f",width={self.size[0]},height={self.size[1]}" if self.size else ""
        mode += f",framerate={round(self.frame_rate)}/1" if self.frame_rate else ""
        match kind.lower():
            case "gst":
                heads = [rest]
            case "csi" if rest.isdecimal():
                heads = [f"nvarguscamerasrc sensor-id={rest} ! {_IN_HARDWARE}{mode} ! {_FROM_HARDWARE}"]
            case "csi":
                raise InputError(f"{self.source} names no sensor: write csi:0 or csi:1")
            case "rtsp" | "rtsps":
                source = f"rtspsrc latency=0 protocols=tcp location={_quoted(self.source)}"
                heads = [
                    f"{source} ! application/x-rtp,media=video ! parsebin ! nvv4l2decoder ! {_FROM_HARDWARE}"
                ] * jetson
            case _ if "://" in self.source:
                heads = []
            case _:
                device = f"/dev/video{kind}" if self.source.isdecimal() else self.source
                source = f"v4l2src device={_quoted(device)}"
                heads = [f"{source} ! image/jpeg{mode} ! nvv4l2decoder mjpeg=1 ! {_FROM_HARDWARE}"] * jetson
                heads += [f"{source} ! image/jpeg{mode} ! jpegdec", f"{source} ! video/x-raw{mode}"]
        return [f"{head} ! {_TO_BGR}" for head in heads]


def _quoted(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'


def has_gstreamer() -> bool:
    return cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER)


def routes_to(spec: CameraSpec) -> list[Route]:
    """The ways to open it, best first."""
    pipelines: list[Route] = [*spec.pipelines(jetson=TEGRA.exists())] * has_gstreamer()
    if not spec.source.lower().startswith(("csi:", "gst:")):
        return [*pipelines, None]
    if not pipelines:
        raise InputError(f"{spec.label} cannot be opened: this OpenCV has no GStreamer; use the system's")
    return pipelines


def open_camera(spec: CameraSpec, route: Route) -> tuple[float, Images]:
    """The stated frame rate, or 0, and the images. Closing those releases the camera."""
    if route:
        camera = cv2.VideoCapture(route, cv2.CAP_GSTREAMER)
        if not (camera.isOpened() and camera.grab()):
            camera.release()
            raise InputError(f"{spec.label} cannot be opened: it gives no picture")
        return camera.get(cv2.CAP_PROP_FPS), _images(camera)
    if "://" in spec.source:
        rate, images = stream_images(spec.source, spec.label)
        return rate, (image for image in images)
    camera = cv2.VideoCapture(int(spec.source)) if spec.source.isdecimal() else cv2.VideoCapture(spec.source)
    if not camera.isOpened():
        raise InputError(f"{spec.label} cannot be opened: {CAMERA_ADVICE}")
    if spec.size:
        camera.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        camera.set(cv2.CAP_PROP_FRAME_WIDTH, spec.size[0])
        camera.set(cv2.CAP_PROP_FRAME_HEIGHT, spec.size[1])
    if spec.frame_rate:
        camera.set(cv2.CAP_PROP_FPS, spec.frame_rate)
    return camera.get(cv2.CAP_PROP_FPS), _images(camera)


def _images(camera: cv2.VideoCapture) -> Images:
    try:
        while (image := camera.read()[1]) is not None:
            yield camera.get(cv2.CAP_PROP_POS_MSEC) / 1000, cast(Image, image)
    finally:
        camera.release()


class Stamps:
    """Puts a camera's own times on the monotonic clock, by the pictures that arrived soonest after them.

    That takes the jitter of decoding and queues out. What delay is left is steady, and the host finds it.
    """

    def __init__(self) -> None:
        self._offset_s = self._last_s = float("inf")

    def __call__(self, camera_s: float, arrived_s: float | None = None) -> float:
        offset_s = (time.perf_counter() if arrived_s is None else arrived_s) - camera_s
        elapsed_s, self._last_s = camera_s - self._last_s, camera_s
        steady = elapsed_s > 0 and offset_s < self._offset_s + CLOCK_JUMP_S
        self._offset_s = min(offset_s, self._offset_s + DRIFT * elapsed_s) if steady else offset_s
        return camera_s + self._offset_s
