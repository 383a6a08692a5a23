"""Head direction from a crop: edge directions, then for each region PCA and support vector regression.

Each region gives the sines and cosines of yaw, pitch and roll, and of three times each, which are sharper.
The answer is the regions' weighted median, in which each counts by how like the training pictures it is, so
one that is covered hardly counts.
"""

import itertools
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from steadypose_common.arrays import Floats, Image, Singles
from steadypose_common.errors import InputError
from steadypose_common.model_files import load_arrays, save_arrays
from steadypose_device.networks.crops import Crop
from steadypose_proto.skeletons import Skeleton

FORMAT_VERSION = 1
SIZE = 48
CELLS = 12
DIRECTIONS = 10
MARGIN = 1.45
"""A crop's side over the face's."""
REGIONS = (np.s_[:, :], np.s_[3:9, 3:9], np.s_[2:7, 2:10], np.s_[6:, :], np.s_[:, :6], np.s_[:, 6:])
"""Of cells: the whole crop, the middle of the face, its upper part, and the lower, left and right halves."""
SHADING_PX = 11
"""What changes more slowly than this across a crop is the light, and not the face."""
LEVEL = np.radians(12)
"""A head that is rolled more is looked at again, upright."""
AGREEING = np.radians(20)
SMALLEST_FACE_PX = 12.0
MIN_SCORE = 0.3
SIDE_A_SPAN = 1.04
"""A face's side is so many times the widest span of its points."""
BELOW = 0.11
"""Its centre is so many sides below their middle."""
_FACE_SHARES = np.array([0.4, 0.2, 0.2, 0.1, 0.1])


_CENTRES = (np.arange(CELLS) + 0.5) * SIZE / CELLS - 0.5
_POOLING = (1 - np.abs(np.arange(SIZE) - _CENTRES[:, None]) * CELLS / SIZE).clip(0).astype(np.float32)
_PIXELS = np.arange(SIZE * SIZE) * (DIRECTIONS + 1)
_IN_REGION = np.array(
    [np.isin(range(CELLS**2), np.arange(CELLS**2).reshape(CELLS, -1)[it]) for it in REGIONS], "f4"
)
_ROWS = list(
    itertools.starmap(
        slice, itertools.pairwise([0, *DIRECTIONS * _IN_REGION.sum(axis=1, dtype=int).cumsum()])
    )
)


def face_crop(centre: Floats, side: float, roll: float = 0.0) -> Crop:
    """In it, the head appears rolled clockwise by that much more."""
    return Crop(centre, MARGIN * side / 2 * np.array([-np.sin(roll), -np.cos(roll)]))


def grey_crop(image: Image, crop: Crop) -> Image:
    reach = sum(map(abs, crop.up.tolist())) + 2
    left, right, top, bottom = (
        int(min(max(middle + way, 0), size - 1))
        for middle, size in zip(crop.centre.tolist(), image.shape[1::-1], strict=True)
        for way in (-reach, reach)
    )
    grey: Any = cv2.cvtColor(image[top : bottom + 1, left : right + 1], cv2.COLOR_BGR2GRAY)
    smooth: Any = cv2.blur(grey, (2 * int(crop.side / SIZE / 2 + 0.2) + 1,) * 2)
    return Crop(crop.centre - (left, top), crop.up).cut(smooth, SIZE, cv2.BORDER_REPLICATE)


def edge_directions(grey: Image) -> Singles:
    """(cells, cells, directions). Each edge counts against those around it, so the light hardly matters."""
    lit = grey.astype(np.float32) + 8
    roots = cv2.sqrt((lit / cv2.blur(cv2.blur(lit, (SHADING_PX,) * 2), (SHADING_PX,) * 2)).clip(max=2.3))
    strength: Any
    strength, angle = cv2.cartToPolar(
        cv2.Sobel(roots, -1, 1, 0, ksize=1), cv2.Sobel(roots, -1, 0, 1, ksize=1)
    )
    strength = (
        strength / (cv2.blur(strength, (SHADING_PX,) * 2) + 0.3 * cv2.mean(strength)[0] + 1e-6)
    ).ravel()
    turns = angle.ravel() * np.float32(DIRECTIONS / (2 * np.pi + 1e-4))
    below, votes = turns.astype(np.intp), np.zeros(SIZE * SIZE * (DIRECTIONS + 1), np.float32)
    votes[_PIXELS + below + 1] = above = strength * (turns - np.floor(turns))
    votes[_PIXELS + below] = strength - above
    cells = _POOLING @ (_POOLING @ votes.reshape(SIZE, -1)).reshape(CELLS, SIZE, -1)
    cells[..., 0] += cells[..., -1]
    return np.sqrt(np.abs(cells[..., :-1]))


def targets(angles: Floats) -> Floats:
    """(n, 12) from (n, 3)."""
    both = np.column_stack([angles, 3 * angles])
    return np.column_stack([np.sin(both), np.cos(both)])


def region_features(cells: Singles) -> list[Singles]:
    """For each region (crops, n), from (crops, cells, cells, directions)."""
    return [cells[:, rows, columns].reshape(len(cells), -1) for rows, columns in REGIONS]


class Spaces(NamedTuple):
    """Each region's eigenspace, for features of unit length."""

    axes: Singles
    """(all regions' n, d + 1): the components, and last the mean."""
    origins: Singles
    """(regions, 1, d + 1): the mean against those."""

    def project(self, cells: Singles) -> tuple[Singles, Singles]:
        """(regions, crops, d) places, and (regions, crops) what they leave of each feature, squared."""
        lengths = np.sqrt(_IN_REGION @ np.einsum("nijk,nijk->ijn", cells, cells).reshape(CELLS**2, -1) + 1e-9)
        along = [own @ self.axes[rows] for own, rows in zip(region_features(cells), _ROWS, strict=True)]
        places = np.array(along) / lengths[..., None] - self.origins
        squares = 1 - self.origins[..., -1] - 2 * places[..., -1]
        return places[..., :-1], squares - (places[..., :-1] ** 2).sum(axis=-1)


def kernels(places: Singles, supports: Singles) -> Singles:
    """(..., crops, supports). A support's column has factors for a place, its squared length, and 1."""
    squares = (places**2).sum(axis=-1, keepdims=True)
    return np.exp(np.concatenate([places, squares, np.ones_like(squares)], axis=-1) @ supports)


class HeadModel(NamedTuple):
    spaces: Spaces
    supports: Singles
    """(regions, d + 2, supports)."""
    weights: Singles
    """(regions, supports + 1, 12): the last row is the bias. The columns are as `targets` has them."""
    strangeness: Singles
    """(2, regions, 1): the mean and deviation, in training, of what the components leave of a feature."""

    @classmethod
    def load(cls, path: Path) -> "HeadModel":
        arrays = load_arrays(path, "heads", FORMAT_VERSION)
        try:
            model = cls(Spaces(arrays.pop("axes"), arrays.pop("origins")), **arrays)
            model.read([np.zeros((SIZE, SIZE), np.uint8)])
        except (LookupError, ValueError, TypeError):
            raise InputError(f"{path} is damaged") from None
        return model

    def save(self, path: Path) -> None:
        arrays = self.spaces._asdict() | dict(zip(self._fields[1:], self[1:], strict=True))
        save_arrays(path, "heads", FORMAT_VERSION, arrays)

    def __call__(self, image: Image, boxes: Floats) -> Floats:
        """(faces, 4) yaw, pitch, roll and reliability, for (faces, 3) centres and sides."""
        heads = self.read([grey_crop(image, face_crop(box[:2], box[2])) for box in boxes])
        for row in np.flatnonzero(np.abs(heads[:, 2]) > LEVEL):
            roll = heads[row, 2]
            heads[row] = self.read([grey_crop(image, face_crop(boxes[row, :2], boxes[row, 2], -roll))])[0]
            heads[row, 2] += roll
        return heads

    def read(self, greys: list[Image]) -> Floats:
        places, left = self.spaces.project(np.array([*map(edge_directions, greys)]))
        outputs = kernels(places, self.supports) @ self.weights[:, :-1] + self.weights[:, -1:]
        oddness = (left - self.strangeness[0]) / self.strangeness[1]
        pairs = outputs[..., 6:] + 1j * outputs[..., :6].astype(float) + 1e-9
        (once, thrice), trust = (
            (pairs[..., :3], pairs[..., 3:]),
            np.exp(-0.6 * np.maximum(oddness - 1, 0)) + 1e-9,
        )
        trust *= np.minimum(np.abs(once[..., 0]), 1) ** 4  # a region that is unsure gives a short vector
        share = 9 * np.abs(thrice) / (np.abs(once) + 9 * np.abs(thrice))  # by the curvature of each cosine
        turns = once * np.exp(1j * share * np.angle(thrice / once**3) / 3)
        middle = (turns * trust[..., None]).sum(axis=0) + 1e-12
        angles = np.angle(middle * np.exp(1j * _weighted_median(np.angle(turns / middle), trust)))
        return np.column_stack([angles, trust.mean(axis=0)])


def _weighted_median(values: Floats, weights: Floats) -> Floats:
    """Over the first axis of (regions, crops, 3). Votes that agree with it are averaged."""
    costs = (np.abs(values[:, None] - values) * weights[:, None, :, None]).sum(axis=0)
    median = np.take_along_axis(values, costs.argmin(axis=0)[None], axis=0)
    near = weights[..., None] * np.exp(-(((values - median) / AGREEING) ** 2))
    return (near * values).sum(axis=0) / near.sum(axis=0)


class HeadFinder:
    def __init__(self, model: HeadModel, skeleton: Skeleton) -> None:
        self._model, self._skeleton = model, skeleton

    def __call__(self, image: Image, keypoints: Floats) -> Floats:
        heads, boxes = np.zeros((len(keypoints), 4)), face_boxes(keypoints, self._skeleton)
        if (seen := np.isfinite(boxes[:, 2])).any():
            heads[seen] = self._model(image, boxes[seen])
        return heads


def face_boxes(keypoints: Floats, skeleton: Skeleton) -> Floats:
    """(people, 3): each face's centre and side, from brow to chin. NaN where it is too small or unsure."""
    points = keypoints[:, skeleton.indices(("nose", "left_eye", "right_eye", "left_ear", "right_ear"))]
    places, sure = points[..., :2], points[..., 2] >= MIN_SCORE
    gaps = np.linalg.norm(places[:, :, None] - places[:, None], axis=-1) * (sure[:, :, None] & sure[:, None])
    sides, weights = SIDE_A_SPAN * gaps.max(axis=(1, 2), initial=0), sure * _FACE_SHARES
    centres = (places * weights[..., None]).sum(axis=1) / weights.sum(axis=1, keepdims=True).clip(1e-9)
    boxes = np.column_stack([centres + np.outer(sides, [0, BELOW]), sides])
    return np.where(((sides >= SMALLEST_FACE_PX) & (sure.sum(axis=1) >= 3))[:, None], boxes, np.nan)
