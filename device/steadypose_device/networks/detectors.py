"""Networks that find people's boxes, for a landmark network to look into."""

import math
from typing import Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from steadypose_common.arrays import Floats, Image
from steadypose_device.inference.engine import Engine, Tensors
from steadypose_device.networks.crops import Letterbox
from steadypose_proto.codec import MAX_PEOPLE_IN_VIEW

MIN_PERSON = 0.3
"""A person's box has at least this score."""
SAME_BOX = 0.45
"""Two boxes with this intersection over union are around one person."""
PADDING = 114
YOLOX_STRIDES = (8, 16, 32)
SSD_GRIDS = (19, 10, 5, 3, 2, 1)
SSD_PERSON = 4
SSD_MIN_PERSON = 0.2
MIN_FACE = 0.5
BODY_WIDTH = 0.4

Values = NDArray[np.floating]


class Detector(Protocol):
    def __call__(self, image: Image) -> Floats:
        """(people, 4) corners of their boxes, best first. People stand upright in the picture."""


def sigmoid(logits: Values) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def kept(corners: Values, scores: Values, pixel: float, least: float = MIN_PERSON) -> list[int]:
    """Of (n, 4) boxes, the confident ones that no better box overlaps, best first."""
    extents = corners[:, 2:] - corners[:, :2]
    boxes = np.column_stack([corners[:, :2], extents + pixel])  # with the picture's last pixel
    usable = np.flatnonzero((scores > least) & (extents > 0).all(axis=1))
    best = cv2.dnn.NMSBoxes(boxes[usable].tolist(), scores[usable].tolist(), least, SAME_BOX)
    return usable[np.array(best, int).ravel()[:MAX_PEOPLE_IN_VIEW]].tolist()


def corners_of(centred: Values) -> Values:
    return np.column_stack([centred[:, :2] - centred[:, 2:4] / 2, centred[:, :2] + centred[:, 2:4] / 2])


def letterboxed(
    engine: Engine, image: Image, anchor: float, grey: int = PADDING
) -> tuple[Tensors, Letterbox]:
    window = Letterbox.whole(image, engine.size, anchor)
    return engine(window.cut(image, engine.size, grey)[None]), window


def _cell_centres(cells: int) -> Floats:
    return (np.indices((cells, cells))[::-1].reshape(2, -1).T + 0.5) / cells


def _ssd_anchors() -> Floats:
    """(1917, 4) centres and sizes, as shares of the picture."""
    scales, anchors = [*np.linspace(0.2, 0.95, len(SSD_GRIDS)), 1.0], []
    for level, cells in enumerate(SSD_GRIDS):
        shapes = [(scales[level], ratio) for ratio in (1, 2, 1 / 2, 3, 1 / 3)]
        shapes += [(math.sqrt(scales[level] * scales[level + 1]), 1)]
        shapes = shapes if level else [(0.1, 1), *shapes[1:3]]
        sizes = [(scale * math.sqrt(ratio), scale / math.sqrt(ratio)) for scale, ratio in shapes]
        anchors.append(
            np.hstack([_cell_centres(cells).repeat(len(sizes), axis=0), np.tile(sizes, (cells**2, 1))])
        )
    return np.concatenate(anchors)


class Ssd:
    """Google's MobileNetV2 SSD, trained on Open Images. It finds whole bodies, from any side."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._anchors = engine, _ssd_anchors()

    def __call__(self, image: Image) -> Floats:
        outputs = self._engine(np.asarray(cv2.resize(image, self._engine.size), np.uint8)[None])
        scores = sigmoid(outputs["logits"][0, :, SSD_PERSON])
        rows = np.flatnonzero(scores > SSD_MIN_PERSON)
        anchors, raw = self._anchors[rows], outputs["boxes"][0, rows][:, [1, 0, 3, 2]] / [10, 10, 5, 5]
        centred = np.hstack(
            [anchors[:, :2] + raw[:, :2] * anchors[:, 2:], np.exp(raw[:, 2:]) * anchors[:, 2:]]
        )
        corners = corners_of(centred) * np.tile(image.shape[1::-1], 2)
        return np.asarray(corners[kept(corners, scores[rows], 1.0, SSD_MIN_PERSON)], float)


class Faces:
    """BlazePose's own detector, which guesses a body from its face."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._anchors = np.concatenate(
            [_cell_centres(n).repeat(each, axis=0) for n, each in ((28, 2), (14, 2), (7, 6))]
        )

    def __call__(self, image: Image) -> Floats:
        outputs, window = letterboxed(self._engine, image, anchor=0.5, grey=0)
        scores, side = sigmoid(outputs["logits"][0, :, 0]), self._engine.size[0]
        rows = np.flatnonzero(scores > MIN_FACE)
        points = side * self._anchors[rows, None] + outputs["boxes"][0, rows, 4:8].reshape(-1, 2, 2)
        hips, top = window.to_picture(points).swapaxes(0, 1)
        heights = 2 * np.linalg.norm(top - hips, axis=1)
        corners = corners_of(np.column_stack([hips, BODY_WIDTH * heights, heights]))
        return np.asarray(corners[kept(corners, scores[rows], 1.0)], float)


class Yolox:
    def __init__(self, engine: Engine) -> None:
        self._engine, (width, height) = engine, engine.size
        grids = [
            np.indices((height // stride, width // stride))[::-1].reshape(2, -1).T for stride in YOLOX_STRIDES
        ]
        self._cells, self._strides = (
            np.concatenate(grids),
            np.repeat(YOLOX_STRIDES, list(map(len, grids)))[:, None],
        )

    def __call__(self, image: Image) -> Floats:
        outputs, window = letterboxed(self._engine, image, anchor=0)
        (rows,) = outputs.get("dets", next(iter(outputs.values())))
        if rows.shape[1] == 5:  # NMS is inside the graph
            corners, scores = (
                rows[:, :4],
                rows[:, 4] * (outputs["labels"][0] == 0 if "labels" in outputs else 1),
            )
        else:
            corners = corners_of(
                np.column_stack([rows[:, :2] + self._cells, np.exp(rows[:, 2:4])]) * self._strides
            )
            scores = rows[:, 4] * rows[:, 5]
        return window.to_picture(corners[kept(corners, scores, 1 / window.step)].reshape(-1, 2, 2)).reshape(
            -1, 4
        )
