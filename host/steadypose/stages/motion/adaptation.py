"""Incremental learning: how one person's poses differ from the model's, all round the loop."""

import numpy as np

from steadypose.stages.motion.mappings import Mapping, learn_mapping, squared_distances
from steadypose.stages.motion.model import MotionModel
from steadypose_common.arrays import Floats

SPACING = 2
"""One new sample is kept for every so many points of the loop, so that they are well spread."""
KEPT = 0.3
"""Of that sample, when another comes."""
WIDTH = 4.0
"""The width is in steps along the loop."""
TOLERANCE = 3e-3
RIDGE = 0.1
BIAS_RIDGE = 2.0
"""The two ridges let an error that was learned fade again."""


class Adaptation:
    def __init__(self, model: MotionModel) -> None:
        self._model, self._anchors = model, model.loop[::SPACING]
        self._samples: dict[int, Floats] = {}
        self._correction: Mapping | None = None

    def poses(self, latents: Floats) -> Floats:
        poses = self._model.poses(latents)
        return poses + self._correction(latents).reshape(poses.shape) if self._correction else poses

    def learn(self, latent: Floats, bones: Floats) -> None:
        sample = np.append(latent, bones - self._model.poses(latent[None])[0])
        anchor = int(squared_distances(latent[None], self._anchors).argmin())
        self._samples[anchor] = sample + KEPT * (self._samples.get(anchor, sample) - sample)
        latents, differences = np.hsplit(np.array(list(self._samples.values())), [len(latent)])
        self._correction = learn_mapping(
            latents, differences, WIDTH * self._model.stride, TOLERANCE, RIDGE, BIAS_RIDGE
        )
