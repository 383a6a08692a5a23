"""Carries a pose from a picture that the network saw into the next ones, at a tenth of its cost.

Each joint is tracked by Lucas-Kanade from that picture, so errors do not add up. The network runs again as
soon as the pose is old, has moved far, or no longer looks the same.
"""

import cv2
import numpy as np

from steadypose_common.arrays import Floats, Image
from steadypose_device.networks.crops import Crop

MOVING_S = 0.045
"""The pose of someone who moves is carried for this long."""
STILL_S = 0.14
"""That of someone who stays still is carried for this long."""
STILL = 0.004
"""Someone is still if no joint has moved by this share of the crop's side, which is about 1 cm."""
FAR = 0.03
"""A joint that has moved by this share, about 7 cm, is too far to be carried."""
CHANGED = 30.0
"""The mean difference in grey levels at which a joint's surroundings are no longer the same."""
SEEN = 0.5
SIZE_PX = 192
WINDOW_PX = 11
LEVELS = 2


def _grey(image: Image, crop: Crop) -> Image:
    return np.asarray(cv2.cvtColor(crop.cut(image, SIZE_PX), cv2.COLOR_BGR2GRAY), np.uint8)


class Flow:
    def __init__(self, image: Image, time_s: float, crop: Crop, keypoints: Floats) -> None:
        self._time_s, self._crop, self._keypoints = time_s, crop, keypoints
        self._reference = _grey(image, crop)
        self._start = (crop.from_picture(keypoints[:, :2]) * SIZE_PX - 0.5).astype(np.float32)
        inside = ((keypoints[:, :2] >= 0) & (keypoints[:, :2] < image.shape[1::-1])).all(axis=1)
        self._seen, self._still = inside & (keypoints[:, 2] > SEEN * keypoints[:, 2].max()), True

    def __call__(self, image: Image, time_s: float) -> Floats | None:
        """(joints, 3) keypoints in this picture, or None if the network must look."""
        age = time_s - self._time_s
        if not 0 < age < (STILL_S if self._still else MOVING_S) or not self._seen.any():
            return None
        start = self._start[self._seen]
        points, found, change = cv2.calcOpticalFlowPyrLK(
            self._reference,
            _grey(image, self._crop),
            start,
            start.copy(),
            winSize=(WINDOW_PX,) * 2,
            maxLevel=LEVELS,
        )
        found = found.ravel() != 0  # a joint on a blank surface is not, and moves with the rest
        if not found.any() or change.ravel()[found].max() > CHANGED:
            return None
        shifts = (points - start)[found] / SIZE_PX
        farthest = np.linalg.norm(shifts, axis=1).max()
        self._still = farthest < STILL
        if farthest > (FAR if age < MOVING_S else STILL):
            return None
        moves = np.tile(np.median(shifts, axis=0), (len(self._start), 1))
        moves[np.flatnonzero(self._seen)[found]] = shifts
        pixels = self._crop.to_picture((self._start + 0.5) / SIZE_PX + moves)
        return np.column_stack([pixels, self._keypoints[:, 2]])
