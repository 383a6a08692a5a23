"""A camera's picture, for the page."""

import bisect
from collections.abc import Iterator

import av
import cv2
import numpy as np

from steadypose.outputs.footage import TimedFootage
from steadypose_common.arrays import Image
from steadypose_common.rotation import upright
from steadypose_common.slow_motion import slowed_by

LONGEST_SIDE_PX = 1280
READ_ON_S = 1.0
"""A picture up to so far ahead is reached sooner by decoding than by seeking."""


def jpeg(image: Image) -> bytes:
    scale = min(LONGEST_SIDE_PX / max(image.shape[:2]), 1)
    small = cv2.resize(image, None, fx=scale, fy=scale)
    return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()


class Projector:
    """One film's pictures, in any order."""

    def __init__(self, film: TimedFootage) -> None:
        self._film = film
        self._video: av.container.InputContainer | None = None
        self._frames: Iterator[av.VideoFrame] = iter(())
        self._frame: av.VideoFrame | None = None

    def at(self, time: float) -> bytes | None:
        """The picture as JPEG. None if the camera was not recording then, or if its file is damaged."""
        stamp = self._film.stamp(time)
        try:
            image = self._of_series(stamp) if self._film.footage.pictures else self._of_video(stamp)
        except (OSError, av.FFmpegError, cv2.error, IndexError):
            return None
        return None if image is None else jpeg(image)

    def _of_series(self, stamp: float) -> Image | None:
        pictures, wanted = self._film.footage.pictures, round(stamp * (self._film.fps or 1))
        number, path = pictures[bisect.bisect_left(pictures, (wanted,))]
        image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR) if number == wanted else None
        return None if image is None else np.asarray(image, np.uint8)

    def _of_video(self, stamp: float) -> Image | None:
        video = self._video = self._video or av.open(f"file:{self._film.footage.path}")
        stream = video.streams.video[0]
        rate, tick_s = float(stream.average_rate or stream.guessed_rate or 1), float(stream.time_base or 1)
        due = (stream.start_time or 0) * tick_s + stamp * (self._film.fps or rate * slowed_by(video)) / rate
        earliest = due - 0.5 / rate
        if not (self._frame and due - READ_ON_S < (self._frame.time or 0) < due + 0.5 / rate):
            video.seek(max(round((due + 0.5 / rate) / tick_s) - 1, 0), stream=stream)
            self._frames, self._frame = video.decode(stream), None
        if not self._frame or (self._frame.time or 0) < earliest:
            self._frame = next((it for it in self._frames if (it.time or 0) >= earliest), None)
        if not self._frame or (self._frame.time or 0) > due + 1 / rate:
            return None
        return upright(self._frame)
