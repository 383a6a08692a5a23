"""How a camera that is not at rest has turned, as a map between its pixels now and those that it had."""

from dataclasses import dataclass

import numpy as np

from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError

LEAST_DETERMINANT = 1e-4
"""No turn of a camera squeezes its picture more."""


def mapped(homography: Floats, points: Floats) -> Floats:
    """(..., 2) points under a homography. One that it takes beyond the horizon becomes NaN."""
    moved = points @ homography[:, :2].T + homography[:, 2]
    return moved[..., :2] / np.where(moved[..., 2:] > 0, moved[..., 2:], np.nan)


@dataclass(frozen=True, eq=False)
class Sway:
    """A sway needs no lens, and holds for pictures of any resolution."""

    rest_from_picture: Floats
    """(3, 3) homography between shares of the picture's width and height."""

    @classmethod
    def between(cls, rest_from_picture: Floats, size: tuple[float, float]) -> "Sway":
        """It is made from a homography between the pixels of a picture of this size."""
        shares = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]]) / np.array([*size, 1])[:, None]
        return cls(shares @ rest_from_picture @ np.linalg.inv(shares))

    def message(self) -> bytes:
        return self.rest_from_picture.astype("<f4").tobytes()

    @classmethod
    def of_message(cls, packed: bytes) -> "Sway":
        matrix = np.frombuffer(packed, "<f4").astype(float) if len(packed) == 36 else np.zeros(9)
        if not (np.isfinite(matrix).all() and np.linalg.det(matrix.reshape(3, 3)) > LEAST_DETERMINANT):
            raise InputError("a frame's sway must be a homography of nine numbers")
        return cls(matrix.reshape(3, 3))


def steadied(points: Floats, sway: Sway | None, size: tuple[int, int]) -> Floats:
    """Where the camera at rest would have seen these (..., 2) pixels. Further columns stay as they are."""
    return _moved(points, sway.rest_from_picture, size) if sway else points


def in_picture(points: Floats, sway: Sway | None, size: tuple[int, int]) -> Floats:
    """This is the inverse of `steadied`."""
    return _moved(points, np.linalg.inv(sway.rest_from_picture).astype(float), size) if sway else points


def _moved(points: Floats, homography: Floats, size: tuple[int, int]) -> Floats:
    pixels = mapped(homography, (points[..., :2] + 0.5) / size) * size - 0.5
    return np.concatenate([pixels, points[..., 2:]], axis=-1)
