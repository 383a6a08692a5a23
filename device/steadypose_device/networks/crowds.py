"""Networks for crowds: RTMO, RTMPose behind any detector, and Ultralytics' pose models."""

import numpy as np

from steadypose_common.arrays import Floats, Image
from steadypose_common.errors import InputError
from steadypose_device.inference.engine import Engine
from steadypose_device.networks.crops import Letterbox
from steadypose_device.networks.detectors import Detector, Values, corners_of, kept, letterboxed
from steadypose_proto.skeletons import COCO17, Skeleton

BOX_MARGIN = 1.25
SIMCC_BINS_A_PIXEL = 2
SEEN = 0.3
"""A joint counts as seen above this score."""
MIN_JOINTS = 3
"""RTMPose places joints in any crop, so it has found a person only if so many of them are seen."""


def _in_picture(keypoints: Values, window: Letterbox) -> Floats:
    return np.concatenate([window.to_picture(keypoints[..., :2]), keypoints[..., 2:]], axis=-1)


class Rtmo:
    skeleton = COCO17

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def __call__(self, image: Image, time_s: float) -> Floats:
        outputs, window = letterboxed(self._engine, image, anchor=0)
        (boxes,), (keypoints,) = outputs["dets"], outputs["keypoints"]
        return _in_picture(keypoints[kept(boxes[:, :4], boxes[:, 4], 1 / window.step)], window)


class Ultralytics:
    skeleton = COCO17

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self(np.zeros((8, 8, 3), np.uint8), 0.0)  # refuse another kind of model now

    def __call__(self, image: Image, time_s: float) -> Floats:
        outputs, window = letterboxed(self._engine, image, anchor=0.5)
        rows, joints = next(iter(outputs.values()))[0], 3 * len(COCO17)
        if rows.ndim == 2 and rows.shape[1] == 6 + joints:  # corners, score and class
            corners = rows[:, :4]
        elif rows.ndim == 2 and len(rows) == 5 + joints:
            corners = corners_of(rows := rows.T)
        else:
            raise InputError(
                f"the network gives {rows.shape}, so it is no Ultralytics pose model with 17 joints"
            )
        return _in_picture(
            rows[kept(corners, rows[:, 4], 1 / window.step), -joints:].reshape(-1, len(COCO17), 3), window
        )


class RtmPose:
    def __init__(self, detector: Detector, engine: Engine, skeleton: Skeleton) -> None:
        self._detector, self._engine, self.skeleton = detector, engine, skeleton

    def __call__(self, image: Image, time_s: float) -> Floats:
        size = self._engine.size
        if not (windows := [Letterbox.around(box, size, BOX_MARGIN) for box in self._detector(image)]):
            return np.empty((0, len(self.skeleton), 3))
        outputs = self._engine(np.stack([window.cut(image, size) for window in windows]))
        x, y = outputs["simcc_x"], outputs["simcc_y"]
        if x.shape[1] != len(self.skeleton):
            raise InputError(
                f"the network gives {x.shape[1]} joints, and {self.skeleton.name} has {len(self.skeleton)}"
            )
        places = (bins.argmax(axis=-1) / SIMCC_BINS_A_PIXEL for bins in (x, y))
        keypoints = np.stack([*places, (x.max(axis=-1) + y.max(axis=-1)) / 2], axis=-1)
        people = np.array([_in_picture(*pair) for pair in zip(keypoints, windows, strict=True)])
        return people[(people[..., 2] > SEEN).sum(axis=1) >= MIN_JOINTS]
