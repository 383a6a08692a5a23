"""A test of a few thousand pixels for whether a picture has stayed where it was."""

import numpy as np

from steadypose_common.arrays import Floats, Image

MOST_PATCHES = 40
RADIUS = 4
STILL_PX = 0.5
"""In the reduced picture."""
ALIKE = 0.8
"""The least correlation of a patch with itself at another time."""
STILL_SHARE = 1 / 3
"""This share of the patches must be still. The others may be hidden by people."""
FEWEST_STILL = 5


class Patches:
    """Small squares of a picture's green channel, each with one step of Lucas-Kanade prepared for it."""

    def __init__(self, image: Image, reduced: Image, factor: int, places: Floats) -> None:
        """`places` are (n, 2) in the `reduced` picture, which is `factor` times smaller."""
        chosen = places[np.linspace(0, len(places) - 1, min(len(places), MOST_PATCHES)).astype(int)]
        centres = chosen.round().astype(int).clip(RADIUS + 1, np.subtract(reduced.shape[::-1], RADIUS + 2))
        x, y = centres.T[..., None] + np.mgrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1].reshape(2, 1, -1)
        self._samples = 3 * ((factor * y + factor // 2) * image.shape[1] + factor * x + factor // 2) + 1
        patches, grey = self._sampled(image), reduced.astype(np.float32)
        slopes = np.stack([grey[y, x + 1] - grey[y, x - 1], grey[y + 1, x] - grey[y - 1, x]], axis=2) / 2
        # Each later patch is fitted as a gain times this one, a shift along its slopes, and a brightness.
        terms = np.concatenate([patches[..., None], slopes - slopes.mean(axis=1, keepdims=True)], axis=2)
        self._fit = np.linalg.solve(terms.swapaxes(1, 2) @ terms + 1e-3 * np.eye(3), terms.swapaxes(1, 2))
        self._energy = (patches**2).sum(axis=1)

    def _sampled(self, image: Image) -> Floats:
        patches = image.take(self._samples).astype(float)
        return patches - patches.mean(axis=1, keepdims=True)

    def still(self, image: Image) -> bool:
        patches = self._sampled(image)
        gain, x, y = (self._fit @ patches[..., None])[..., 0].T
        alike = (gain > 0) & (gain**2 * self._energy > ALIKE**2 * (patches**2).sum(axis=1))
        still = np.count_nonzero(alike & (x * x + y * y < (STILL_PX * gain) ** 2))
        return bool(still >= max(FEWEST_STILL, STILL_SHARE * len(patches)))
