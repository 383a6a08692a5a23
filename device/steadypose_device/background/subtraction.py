"""Silhouettes: what differs from a recording of the empty room.

Only pixels that show the room are ever learned from, so nobody fades away, however long they keep still.
"""

import itertools
import math
from contextlib import closing
from typing import Any

import cv2
import numpy as np

from steadypose_common.arrays import Image
from steadypose_common.errors import InputError
from steadypose_device.background.features import homography
from steadypose_device.capture.sources import Source
from steadypose_proto.silhouettes import Mask
from steadypose_proto.sway import mapped

LONGEST_SIDE = 1024
"""Larger pictures are divided by a whole number."""
LEARNED_PICTURES = 50
NOISE_SIGMAS = 4.0
"""A change of colour counts beyond so many times a pixel's own noise."""
LEAST_CHANGE = 10.0
"""So many grey levels are added to that."""
SHADOW = 0.62
"""A pixel of the same hue is only in shadow down to this share of its brightness."""
GLARE = 1.3
"""It is only lit more strongly up to this share."""
DARK = 60.0
"""The hue and the share of anything darker are mostly noise."""
SPECK = 2e-4
"""Patches and holes of less than this share of the picture are noise."""
MEMORY_S = 60.0
"""The room follows changes in its light over about this time."""
UPKEEP_S = 1.0
"""The light and the camera's aim are looked at this often."""
MOVED_PX = 1.5

_CLOSING = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
_SUM = np.ones((1, 3), np.float32)


def thresholded(image: Image, time_s: float) -> Mask:
    """The outline for pictures that are masks already."""
    return (image[..., 1] > 127).view(np.uint8)


class Background:
    def __init__(self, empty_room: Source, size: tuple[int, int]) -> None:
        if empty_room.size != size:
            raise InputError(
                "the background is {}x{}, and the pictures are {}x{}".format(*empty_room.size, *size)
            )
        factor = math.ceil(max(size) / LONGEST_SIDE)
        self._size = size[0] // factor, size[1] // factor
        total, squares, count = 0.0, 0.0, 0
        with closing(empty_room.pictures):
            for picture in itertools.islice(empty_room.pictures, LEARNED_PICTURES):
                image: Any = self._prepared(picture.image).astype(float)
                total, squares, count = total + image, squares + image**2, count + 1
        mean: Any = total / count
        self._room: Any = mean.astype(np.float32)
        self._noise: Any = np.sqrt((squares / count - mean**2).clip(0).sum(axis=2)).astype(np.float32)
        self._known: Any = np.ones(self._noise.shape, np.uint8)
        self._upkept = -math.inf
        self._derive()

    def __call__(self, image: Image, time_s: float) -> Mask:
        picture = self._prepared(image)
        mask = self._compared(picture)
        if (elapsed_s := abs(time_s - self._upkept)) >= UPKEEP_S:
            self._upkept = time_s
            if self._follow_camera(picture, mask):
                mask = self._compared(picture)
            room = 1 - cv2.dilate(mask, _CLOSING, iterations=3)
            cv2.accumulateWeighted(picture, self._room, min(elapsed_s, 2 * UPKEEP_S) / MEMORY_S, room)
            self._derive()
        return mask

    def _prepared(self, image: Image) -> Any:
        return cv2.blur(cv2.resize(image, self._size, interpolation=cv2.INTER_AREA), (3, 3)).astype(
            np.float32
        )

    def _derive(self) -> None:
        self._brightness = np.sqrt(cv2.transform(self._room**2, _SUM)) + 1e-3
        self._hue = self._room / self._brightness[..., None]
        self._limit = (LEAST_CHANGE + NOISE_SIGMAS * self._noise) ** 2

    def _compared(self, picture: Any) -> Mask:
        # Exposure and white balance change the whole picture alike.
        gains = np.median(((self._room[::12, ::12] + 8) / (picture[::12, ::12] + 8)).reshape(-1, 3), axis=0)
        picture = cv2.transform(picture, np.diag(gains.clip(0.5, 2)))
        along = cv2.transform(picture * self._hue, _SUM)
        across = cv2.transform(picture * picture, _SUM) - along * along
        share = (along + DARK / 4) / (self._brightness + DARK / 4)
        mask: Any = ((across > self._limit) | (share < SHADOW) | (share > GLARE)).view(np.uint8)
        mask = cv2.morphologyEx(cv2.medianBlur(mask, 3), cv2.MORPH_CLOSE, _CLOSING)
        outlines, family = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        for outline, (*_, parent) in zip(outlines, family[0] if outlines else [], strict=True):
            if cv2.contourArea(outline) < SPECK * mask.size:
                cv2.drawContours(mask, [outline], 0, int(parent >= 0), cv2.FILLED)
        return mask | (1 - self._known)

    def _follow_camera(self, picture: Any, mask: Mask) -> bool:
        """After a knock, move the room to where it now is. What has come into view never counts as room."""
        if not (mask & self._known).any():
            return False
        before, now = (cv2.cvtColor(it, cv2.COLOR_BGR2GRAY).astype(np.uint8) for it in (self._room, picture))
        if (warp := homography(before, now, MOVED_PX)) is None:
            return False
        points = np.array([[1, 1], [1, 3], [3, 1], [3, 3]]) / 4 * self._size
        if np.linalg.norm(mapped(warp, points) - points, axis=1).mean() < MOVED_PX:
            return False
        self._room, self._noise, self._known = (
            cv2.warpPerspective(it, warp, self._size) for it in (self._room, self._noise, self._known)
        )
        self._derive()
        return True
