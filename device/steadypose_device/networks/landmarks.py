"""BlazePose's landmark network on crops, and how far each pose that it gives can be believed."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from steadypose_common.arrays import Floats, Image
from steadypose_device.inference.engine import Engine, Tensors
from steadypose_device.networks.boxes import CROP_MARGIN, Box, hide_around
from steadypose_device.networks.crops import Crop
from steadypose_device.networks.detectors import sigmoid
from steadypose_proto.skeletons import BLAZEPOSE21, BLAZEPOSE_ROWS, FLANKS, GIRDLES, LIMBS

MIN_PROBABILITY = 0.5
IN_THE_WAY = 0.25
"""Someone within this share of a crop's side can hide its person."""
FLESH = 0.03
"""A limb is as thick as this share of a crop's side."""
HIDDEN = 0.5
"""The factor on the score of a joint that is behind someone else."""
CLEAR = 0.55
"""Few made-up bodies reach this clarity, and few real ones miss it."""
VAGUE_SCORE = 0.38
"""Paint can pass for a body, so a less clear pose behind others scores at most this. It can then join a
person in 3D, but cannot start one.
"""
FEWEST_JOINTS = 3
REFINE_RADIUS = 3
"""A joint is refined within so many cells of its heatmap."""
MIN_HEAT = 0.45
"""A lower peak does not refine its joint."""

CROP_PX = 256
_JOINTS = len(BLAZEPOSE_ROWS)
_POINTS = np.array([*BLAZEPOSE_ROWS, 33, 34])  # two extra landmarks frame the body
_LIMBS = np.array(BLAZEPOSE21.pairs(LIMBS + GIRDLES + FLANKS))
_TRUNK = np.ravel(BLAZEPOSE21.pairs(GIRDLES))
_JUDGED = np.isin(np.arange(_JOINTS), [0, *BLAZEPOSE21.limb_joints])


@dataclass(frozen=True, eq=False)
class Landmarks:
    keypoints: Floats
    next_crop: Crop
    clarity: float = 1.0
    """The mean peak of the heatmaps of its nose and limb joints, as far as they are in the picture."""
    behind: bool = False
    """This says whether others had to be painted out of its crop."""
    evidence: float = np.inf
    """This is the sum of the heatmaps' peaks, over the joints that nobody else hides."""
    whole: bool = True
    """Whether all those joints are in the picture."""

    @classmethod
    def given(cls, keypoints: Floats) -> "Landmarks":
        hips, shoulders = keypoints[_TRUNK[2:], :2].mean(axis=0), keypoints[_TRUNK[:2], :2].mean(axis=0)
        reach = np.linalg.norm(keypoints[keypoints[:, 2] > 0, :2] - hips, axis=1).max(initial=1.0)
        up = (shoulders - hips + 1e-6) / np.linalg.norm(shoulders - hips + 1e-6)
        return cls(keypoints, framing(hips, hips + reach * up))

    @property
    def corners(self) -> Floats:
        """The corners of its box, as a detector would draw it: with the flesh, and without hidden joints."""
        seen = self.keypoints[self.keypoints[:, 2] >= self.keypoints[:, 2].max() / 2, :2]
        flesh = FLESH * self.next_crop.side
        return np.array([seen.min(axis=0) - flesh, seen.max(axis=0) + flesh])

    def is_near(self, crop: Crop) -> bool:
        reach = IN_THE_WAY * max(crop.side, self.next_crop.side)
        return bool(np.hypot(*(self.next_crop.centre - crop.centre)) < reach)

    def distance(self, other: "Landmarks") -> float:
        """The mean between their limb joints, mirrored or not, as a share of the smaller crop's side."""
        either_way = np.stack([other.keypoints, other.keypoints[BLAZEPOSE21.mirror]])
        gaps = np.linalg.norm((self.keypoints - either_way)[:, BLAZEPOSE21.limb_joints, :2], axis=-1)
        return float(gaps.mean(axis=1).min()) / min(self.next_crop.side, other.next_crop.side)


def framing(hips: Floats, top: Floats) -> Crop:
    return Crop(hips, CROP_MARGIN * (top - hips))


def estimate(
    engine: Engine, image: Image, crops: list[Crop], ahead: Sequence[Landmarks] = (), box: Box | None = None
) -> list[Landmarks | None]:
    """The network follows whoever is plainest, so those `ahead` and all beside a `box` are hidden from it."""
    if not crops:
        return []
    cuts = np.stack([crop.cut(image, CROP_PX) for crop in crops])
    if box:
        hide_around(cuts[0], crops[0], box)
    painted = [paint_out(cut, crop, ahead) for cut, crop in zip(cuts, crops, strict=True)]
    outputs = engine(cuts)
    points, scores, peaks = read_out(outputs)
    poses: list[Landmarks | None] = [None] * len(crops)
    for i in np.flatnonzero(outputs["probability"][:, 0] > MIN_PROBABILITY):
        pixels = crops[i].to_picture(points[i])
        inside = np.asarray(((pixels >= 0) & (pixels < image.shape[1::-1])).all(axis=1))[:_JOINTS]
        hidden, judged = is_painted(painted[i], points[i, :_JOINTS]), _JUDGED & inside
        clarity = float(peaks[i, judged].mean()) if judged.sum() >= FEWEST_JOINTS else 0.0
        behind = bool(painted[i].any())
        trust = np.where(hidden, HIDDEN, 1) * (VAGUE_SCORE if behind and clarity < CLEAR else 1)
        poses[i] = Landmarks(
            np.column_stack([pixels[:_JOINTS], scores[i] * trust]),
            framing(*pixels[_JOINTS:]),
            clarity,
            behind,
            float(peaks[i, judged & ~hidden].sum()),
            bool(inside[_JUDGED].all()),
        )
    return poses


def read_out(outputs: Tensors) -> tuple[Floats, Floats, Floats]:
    """For each crop: its points from 0 to 1 across it, how visible each joint is, and its heatmap's peak."""
    landmarks = outputs["landmarks"].reshape(len(outputs["landmarks"]), -1, 5)[:, _POINTS]
    points = refined(landmarks[..., :2] / CROP_PX, outputs["heatmaps"])
    scores = sigmoid(landmarks[:, :_JOINTS, 3:]).min(axis=-1)  # A joint must be visible, and in the picture.
    return points, scores, sigmoid(outputs["heatmaps"].max(axis=(2, 3))[:, _POINTS[:_JOINTS]])


def is_painted(paint: Image, points: Floats) -> NDArray[np.bool_]:
    columns, rows = (points * CROP_PX).astype(int).clip(0, CROP_PX - 1).T
    return np.asarray(paint[rows, columns] != 0)


def paint_out(cut: Image, crop: Crop, others: Sequence[Landmarks]) -> Image:
    """Returns where the paint is."""
    mask = np.zeros(cut.shape[:2], np.uint8)
    for other in (it for it in others if it.is_near(crop)):
        points = (crop.from_picture(other.keypoints[:, :2]) * len(cut)).clip(-9999, 9999).astype(np.int32)
        width = min(max(round(FLESH * len(cut) * other.next_crop.side / crop.side), 1), len(cut))
        cv2.polylines(mask, list(points[_LIMBS]), False, 1, width)
        cv2.fillConvexPoly(mask, cv2.convexHull(points[_TRUNK]), 1)
        cv2.circle(mask, points[:5].mean(axis=0).astype(int).tolist(), width, 1, cv2.FILLED)
    if others and mask.any():
        cut[mask > 0] = cv2.mean(cut)[:3]
    return mask


def refined(points: NDArray[np.floating], heatmaps: NDArray[np.float32]) -> Floats:
    """Move each (crops, points, 2) regressed point to the centre of the squared heat around it, if any."""
    size = heatmaps.shape[-1]
    cells = np.floor(points * size).astype(int)[..., None] + np.arange(-REFINE_RADIUS, REFINE_RADIUS + 1)
    inside = (cells >= 0) & (cells < size)
    columns, rows = np.moveaxis(cells.clip(0, size - 1), 2, 0)
    crops = np.arange(len(points))[:, None, None, None]
    logits = heatmaps[crops, _POINTS[:, None, None], rows[..., None], columns[..., None, :]]
    heat = sigmoid(logits) ** 2 * (inside[:, :, 1, :, None] & inside[:, :, 0, None, :])
    marginals = np.stack([heat.sum(axis=2), heat.sum(axis=3)], axis=2)
    centres = (marginals * cells).sum(axis=-1) / marginals.sum(axis=-1).clip(1e-9) / size
    return np.where(heat.max(axis=(2, 3))[..., None] >= MIN_HEAT**2, centres, points)
