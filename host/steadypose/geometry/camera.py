"""A calibrated camera, in OpenCV's conventions: x right, y down, z forward."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike

from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError

PINHOLE_COEFFICIENTS = 8  # k1, k2, p1, p2, k3, k4, k5, k6
FISHEYE_COEFFICIENTS = 4
ROTATION_TOLERANCE = 1e-3  # files round their matrices
OFF_CENTRE = 0.3
"""How far a principal point may lie from the middle of a picture, as a share of the way to its edge."""
CODEC_BLOCK_PX = 16
"""Encoders pad or trim the right and bottom edges to whole blocks: 1088 for 1080, and back."""


def rotation_matrix(rotation_vector: ArrayLike) -> Floats:
    return np.asarray(cv2.Rodrigues(np.asarray(rotation_vector, float))[0], float)


def rotation_vector(rotation_matrix: Floats) -> Floats:
    return np.asarray(cv2.Rodrigues(rotation_matrix)[0], float).ravel()


def rescaled(pixels: Floats, factor: float) -> Floats:
    """The same places in a picture that is so many times as large. Pixel centres are whole numbers."""
    return (pixels + 0.5) * factor - 0.5


@dataclass(frozen=True, eq=False)
class Camera:
    name: str
    size: tuple[int, int]
    """These are the width and height in pixels."""
    matrix: Floats
    """(3, 3) intrinsics."""
    rotation: Floats
    """(3, 3): `points_camera = rotation @ points_world + translation`."""
    translation: Floats
    """(3,) in metres."""
    distortions: Floats = field(default_factory=lambda: np.zeros(4))
    """These are OpenCV's k1, k2, p1, p2[, k3[, k4, k5, k6]], or k1 to k4 of its fisheye model."""
    fisheye: bool = False
    delay: float = 0.0
    """Seconds by which its capture times are late. Calibration files do not hold it."""
    size_guessed: bool = False
    """Its file states no size, so that is twice its principal point. Its pictures are never scaled."""
    mirrored: bool = False
    """Its pictures have left and right exchanged since it was calibrated. Files do not hold that either."""
    turns: int = 0
    """The clockwise quarter turns that make its pictures upright, where its file states them."""
    backdrop: bytes = field(default=b"", repr=False)
    """This is a tiny grey picture of what it saw when it was calibrated, by which its clips are known."""

    def __post_init__(self) -> None:
        self._require(self.name, "its name is empty")
        for name, shape in (("matrix", (3, 3)), ("rotation", (3, 3)), ("translation", (3,))):
            self._freeze(name, shape)
        self._freeze("distortions", (np.size(self.distortions),))
        most = FISHEYE_COEFFICIENTS if self.fisheye else PINHOLE_COEFFICIENTS
        self._require(not self.distortions[most:].any(), f"it has more than {most} distortion coefficients")
        self._require(len(self.size) == 2 and min(self.size) > 0, "size must be a positive width and height")
        self._require(
            min(self.matrix[0, 0], self.matrix[1, 1]) > 0 and np.allclose(self.matrix[2], [0, 0, 1]),
            "matrix must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]] with positive fx and fy",
        )
        self._require(
            np.allclose(self.rotation @ self.rotation.T, np.eye(3), atol=ROTATION_TOLERANCE)
            and np.linalg.det(self.rotation) > 0,
            "rotation is not a rotation matrix",
        )

    def _freeze(self, name: str, shape: tuple[int, ...]) -> None:
        values = np.array(getattr(self, name), float)
        self._require(values.size == np.prod(shape), f"{name} must hold {np.prod(shape)} numbers")
        self._require(np.isfinite(values).all(), f"{name} holds a value that is not finite")
        values = values.reshape(shape)
        values.flags.writeable = False
        object.__setattr__(self, name, values)

    def _require(self, condition: object, problem: str) -> None:
        if not condition:
            raise InputError(f"camera {self.name}: {problem}")

    @property
    def centre(self) -> Floats:
        """(3,) position in the world."""
        return -self.rotation.T @ self.translation

    @cached_property
    def lens_terms(self) -> tuple[Floats, Floats, Floats]:
        """Both lens models in one form: (4,) radial numerator, (3,) denominator, (2,) tangential."""
        k = np.pad(self.distortions, (0, PINHOLE_COEFFICIENTS))
        if self.fisheye:
            return k[:4], np.zeros(3), np.zeros(2)
        return np.array([k[0], k[1], k[4], 0]), k[5:8], k[2:4]

    def posed(self, rotation: Floats, centre: Floats) -> "Camera":
        """The same camera, turned and placed anew."""
        return replace(self, rotation=rotation, translation=-rotation @ centre)

    def turned(self, turn: Floats) -> "Camera":
        """The same camera, knocked about its centre: `turn` (3, 3) takes its old axes to its new ones."""
        return self.posed(turn @ self.rotation, self.centre)

    def zoomed(self, factor: float) -> "Camera":
        """The same camera, with its picture enlarged about the middle."""
        x, y = (1 - factor) * (np.array(self.size) - 1) / 2
        return replace(self, matrix=np.array([[factor, 0, x], [0, factor, y], [0, 0, 1]]) @ self.matrix)

    @cached_property
    def lens(self) -> tuple[object, ...]:
        """Equal for two cameras whose pixels mean the same rays in their own axes."""
        return self.size, self.matrix.tobytes(), self.distortions.tobytes(), self.fisheye, self.mirrored

    def homography(self, turn: Floats) -> Floats:
        """(3, 3) from its pixels to those that it has once `turned`, leaving the lens's distortion aside."""
        return self.matrix @ turn @ np.linalg.inv(self.matrix)

    def warped(self, turn: Floats, keypoints: Floats) -> Floats:
        """(..., 3) keypoints, as it would have found them once `turned`."""
        points = (
            np.concatenate([keypoints[..., :2], np.ones_like(keypoints[..., :1])], axis=-1)
            @ self.homography(turn).T
        )
        return np.concatenate([points[..., :2] / points[..., 2:], keypoints[..., 2:]], axis=-1)

    def angle_to(self, other: "Camera") -> float:
        return float(np.linalg.norm(rotation_vector(self.rotation @ other.rotation.T)))

    def looking_at(self, target: ArrayLike, centre: ArrayLike) -> "Camera":
        """The same camera at `centre`, level, with `target` on its axis."""
        forward = np.subtract(target, centre, dtype=float)
        right = np.cross(forward, [0, 0, 1])
        axes = np.array([right, np.cross(forward, right), forward])
        return self.posed(axes / np.linalg.norm(axes, axis=1, keepdims=True), np.asarray(centre, float))

    def project(self, points_world: Floats) -> Floats:
        """(..., 2) pixels of (..., 3) points. NaN behind the camera, and where the lens model folds over."""
        return self.pixels_of(points_world @ self.rotation.T + self.translation)

    def pixels_of(self, points: Floats) -> Floats:
        """The same for points or rays in its own axes."""
        plane = points[..., :2] / np.where(points[..., 2:] > 0, points[..., 2:], np.nan)
        if self.fisheye:
            radius = np.maximum(np.linalg.norm(plane, axis=-1, keepdims=True), 1e-12)
            plane = plane * np.arctan(radius) / radius
        if self.distortions.any():
            plane = self._bent(plane[..., 0], plane[..., 1])
        pixels = plane @ self.matrix[:2, :2].T + self.matrix[:2, 2]
        return pixels * [-1, 1] + [self.size[0] - 1, 0] if self.mirrored else pixels

    def _bent(self, x: Floats, y: Floats) -> Floats:
        (n0, n1, n2, n3), (d0, d1, d2), (p1, p2) = (terms.tolist() for terms in self.lens_terms)
        r2 = x * x + y * y
        both = np.array([r2, 1.001**2 * r2])
        gain, beyond = (1 + both * (n0 + both * (n1 + both * (n2 + both * n3)))) / (
            1 + both * (d0 + both * (d1 + both * d2))
        )
        radial = np.where((gain > 0) & (1.001 * beyond > gain), gain, np.nan) + 2 * (p1 * y + p2 * x)
        return np.stack([x * radial + p2 * r2, y * radial + p1 * r2], axis=-1)

    def sized(self, size: tuple[int, int]) -> "Camera":
        """With the size of its pictures, if its file stated none."""
        return (
            replace(self, size=size, size_guessed=False)
            if self.size_guessed and self.scale_from(size)
            else self
        )

    def scale_from(self, size: tuple[int, int]) -> float:
        """Calibrated pixels for each pixel of a picture of this size. Refuses one of another shape."""
        if self.size_guessed:
            if np.abs(np.divide(self.size, size) - 1).max() < OFF_CENTRE:
                return 1.0
            raise InputError(
                f"camera {self.name} states no size, and its pictures of {size[0]}x{size[1]} are far from "
                f"the {self.size[0]}x{self.size[1]} that its principal point suggests"
            )
        if _same_framing(size, self.size):
            near = max(abs(size[0] - self.size[0]), abs(size[1] - self.size[1])) < CODEC_BLOCK_PX
            if near and (size[0] == self.size[0] or size[1] == self.size[1]):
                return 1.0
            long = int(np.argmax(size))
            return self.size[long] / size[long]
        sideways = _same_framing((size[1], size[0]), self.size)
        raise InputError(
            f"camera {self.name} was calibrated at {self.size[0]}x{self.size[1]}, but its pictures are "
            f"{size[0]}x{size[1]}: "
            + ("they are sideways, so rotate them" if sideways else "they are cropped or stretched")
        )


def _same_framing(a: tuple[int, int], b: tuple[int, int]) -> bool:
    """Whether one size is the other scaled evenly, give or take an encoder's padding."""
    small, large = sorted([a, b])
    spare = abs(small[0] / small[1] - large[0] / large[1]) * large[1] / max(1, large[0] / large[1])
    return spare < CODEC_BLOCK_PX
