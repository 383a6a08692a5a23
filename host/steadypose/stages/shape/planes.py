"""Silhouettes as an ideal camera would see them, so that a cube's image is bounded by straight lines."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from steadypose.fusion.rays import rays_through
from steadypose.geometry.camera import Camera
from steadypose_common.arrays import Floats
from steadypose_proto.silhouettes import Silhouette

ROOM = 1
THING = 2
OUTSIDE = 4
"""These three say what a pixel shows. They are bits, so that a pyramid's cell can hold several."""
WIDEST = math.tan(math.radians(70))
"""What a fisheye sees farther from its axis is not used."""
LARGEST = 1.5
"""A straightened picture has at most this many times the side of the bent one."""

_NO_MAP: Any = None


class Plane:
    """For one lens, and one size of silhouette."""

    def __init__(self, camera: Camera, size: tuple[int, int]) -> None:
        self.size, self.lens = size, camera.lens
        scale = (
            1.0
            if camera.size_guessed and abs(size[0] / camera.size[0] - 1) < 0.3
            else max(size) / max(camera.size)
        )
        shrink = np.array([[scale, 0, (scale - 1) / 2], [0, scale, (scale - 1) / 2], [0, 0, 1]])
        self.matrix: Floats = shrink @ camera.matrix
        self._maps: Any = None
        if camera.fisheye or camera.mirrored or camera.distortions.any():
            grid = np.indices((33, 33)).reshape(2, -1).T / 32 * np.divide(size, scale)
            rays = rays_through(camera, grid)
            reach = (rays[:, :2] / rays[:, 2:].clip(1e-3)).clip(-WIDEST, WIDEST)
            low, high = np.nanmin(reach, axis=0), np.nanmax(reach, axis=0)
            focal = min(self.matrix[0, 0], LARGEST * max(size) / (high - low).max())
            width, height = np.ceil((high - low) * focal).astype(int)
            self.matrix = np.array([[focal, 0, -focal * low[0]], [0, focal, -focal * low[1]], [0, 0, 1]])
            points = np.dstack(
                [*(np.indices((height, width))[::-1] / focal + low[:, None, None]), np.ones((height, width))]
            )
            bent = camera.pixels_of(points) * scale + (scale - 1) / 2
            self._maps = np.nan_to_num(bent, nan=-1).round().clip(-1, max(size)).astype(np.int16)

    def projection(self, camera: Camera) -> Floats:
        """(3, 4) from the world to this plane's pixels, for the camera's present pose."""
        return self.matrix @ np.column_stack([camera.rotation, camera.translation])

    def shown(self, silhouette: Silhouette) -> NDArray[np.uint8]:
        pixels: Any = silhouette.mask() + np.uint8(ROOM)
        if self._maps is not None:
            pixels = cv2.remap(pixels, self._maps, _NO_MAP, cv2.INTER_NEAREST, borderValue=[OUTSIDE])
        return pixels


class Planes(dict[str, Plane]):
    """By camera. A plane outlasts any change of pose."""

    def of(self, camera: Camera, silhouette: Silhouette) -> Plane:
        plane = self.get(camera.name)
        if not plane or (plane.size, plane.lens) != (silhouette.size, camera.lens):
            self[camera.name] = Plane(camera, silhouette.size)
        return self[camera.name]
