"""Google's hand network, on crops that the arms place."""

import numpy as np

from steadypose_common.arrays import Floats, Image
from steadypose_device.inference.engine import Engine
from steadypose_device.networks.crops import Crop
from steadypose_proto.hands import HAND_JOINTS
from steadypose_proto.skeletons import FLANKS, Skeleton

CROP_PX = 224
CROP_M = 0.3
"""This is the side of a crop, which leaves room for a bent wrist."""
TIGHTER = 0.8
"""A crop that follows its hand has this share of that side, since the network sees a larger hand better."""
BEYOND_WRIST = 0.3
"""The middle of a hand is this share of the forearm beyond the wrist."""
SMALLEST_CROP_PX = 75
"""In a smaller crop the network knows no more of the fingers than a hand that never moves would show."""
MIN_PROBABILITY = 0.5
SEEN = 0.3
"""An arm's joints need this score."""
FLANK_M = 0.5
FOLLOWING = 0.25
"""A crop is centred on its hand of the last picture, if that lay within this share of its side."""


class HandFinder:
    """Finds the hands in one camera's pictures, which it is given in order."""

    def __init__(self, engine: Engine, skeleton: Skeleton) -> None:
        self._engine, self._flanks = engine, skeleton.pairs(FLANKS)
        self._arms = [skeleton.indices((f"{it}_elbow", f"{it}_wrist")) for it in ("left", "right")]
        self._is_mirrored = False
        """The network errs differently on a mirror image, so every other picture is mirrored."""
        self._last: list[tuple[Floats, Floats]] = []
        """Each has where the wrist was expected, and the pixels of the hand that was found there."""

    def __call__(self, image: Image, people: Floats) -> Floats:
        """(hands, 21, 3) keypoints, at the ends of the arms of these (people, joints, 3) keypoints."""
        flanks = np.linalg.norm(np.diff(people[:, self._flanks, :2], axis=2), axis=-1).max(
            axis=(1, 2), initial=0
        )
        is_seen = (people[:, self._arms, 2] > SEEN).all(axis=2)
        scales = np.broadcast_to(flanks[:, None] / FLANK_M, is_seen.shape)
        return self._found(image, people[:, self._arms, :2][is_seen], scales[is_seen])

    def of_bodies(self, image: Image, people: Floats, focal_px: float) -> Floats:
        """The same for the (people, joints, 3) pixels and depths of 3D bodies."""
        arms = people[:, self._arms].reshape(-1, 2, 3)
        arms = arms[np.isfinite(arms).all(axis=(1, 2))]
        return self._found(image, arms[..., :2], focal_px / arms[:, 1, 2])

    def _found(self, image: Image, arms: Floats, pixels_a_metre: Floats) -> Floats:
        crops, wrists = [], []
        for (elbow, wrist), side in zip(arms, CROP_M * pixels_a_metre, strict=True):
            if side >= SMALLEST_CROP_PX and ((wrist >= 0) & (wrist < image.shape[1::-1])).all():
                crops.append(self._crop(elbow, wrist, side))
                wrists.append(wrist)
        self._last, found, self._is_mirrored = [], [], not self._is_mirrored
        cuts = [it.cut(image, CROP_PX)[:, :: -1 if self._is_mirrored else 1] for it in crops]
        outputs = self._engine(np.stack(cuts)) if crops else {}
        for row, (crop, wrist) in enumerate(zip(crops, wrists, strict=True)):
            if (probability := outputs["probability"][row, 0]) > MIN_PROBABILITY:
                points = outputs["landmarks"][row].reshape(-1, 3)[:, :2] / CROP_PX
                pixels = crop.to_picture(points * [-1, 1] + [1, 0] if self._is_mirrored else points)
                found.append(np.column_stack([pixels, np.full(len(pixels), probability)]))
                self._last.append((wrist, pixels))
        return np.reshape(found, (-1, len(HAND_JOINTS), 3))

    def _crop(self, elbow: Floats, wrist: Floats, side: float) -> Crop:
        """The network wants the hand in the middle, with its fingers up."""
        centre, up = wrist + BEYOND_WRIST * (wrist - elbow), wrist - elbow
        for was, hand in self._last:
            if max(np.linalg.norm(wrist - was), np.linalg.norm(hand[0] - was)) < FOLLOWING * side:
                centre = (hand.min(axis=0) + hand.max(axis=0)) / 2 + wrist - was
                up, side = hand[5::4].mean(axis=0) - hand[0], TIGHTER * side
                break
        return Crop(centre, (up + 1e-6) * side / 2 / np.linalg.norm(up + 1e-6))
