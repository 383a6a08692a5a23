"""One walking or running person from silhouettes alone: finding them, following them, and losing them."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import cv2
import numpy as np

from steadypose.core.rig import Rig
from steadypose.core.scene import Person, Scene
from steadypose.geometry.body import ADULT_RADII, capsule_ends
from steadypose.stages.motion.bones import PELVIS
from steadypose.stages.motion.ldsil import PLACE_STEPS, YAW, Estimate, Z, placed
from steadypose.stages.motion.likelihood import Likelihood, RectifiedSilhouette
from steadypose.stages.motion.model import FINE_PHASES, MotionModel
from steadypose.stages.motion.semas import semas
from steadypose.stages.shape.planes import THING, Planes
from steadypose.timing.alignment import Pick
from steadypose_common.arrays import Floats

HEADINGS = 12
PHASES = 16
"""The first pose is sought on a grid of so many headings and phases."""
GUESSES = 4
"""Silhouettes hardly tell front from back, so several guesses go on."""
TRIAL_S = 0.7
"""A guess goes on while it fits nearly as well as the best, which is asked more strictly until this time."""
LENIENCE = 0.4
COAST_S = 1.0
"""A person whom no two cameras show is reported, as predicted, for this long."""
POOR_FIT_M = 0.05
"""Whatever has a greater mean residual is not the person, or not this motion."""
SIZES = 0.55, 1.3
"""Against the model's body."""


class Follower:
    """A run's stage."""

    def __init__(self, model: MotionModel, *, learning: bool = True, seed: int = 0) -> None:
        self._model, self._learning, self._rng = model, learning, np.random.default_rng(seed)
        self._planes, self._estimates = Planes(), list[Estimate]()
        self._time = self._found = self._seen = -math.inf
        self._id = self.evaluations = 0
        """Of the likelihood, so far."""

    def __call__(self, scene: Scene, picks: Mapping[str, Pick], rig: Rig) -> Scene:
        silhouettes = {name: own for name in scene.cameras if (own := picks[name].near.silhouette)}
        planes = {name: self._planes.of(rig[name], own) for name, own in silhouettes.items()}
        pictures = [
            RectifiedSilhouette(it.projection(rig[name]), it.shown(silhouettes[name]))
            for name, it in planes.items()
        ]
        person = self.step(scene.time, pictures)
        return scene._replace(people=[person] if person else [])

    def step(self, time: float, pictures: list[RectifiedSilhouette]) -> Person | None:
        if time - self._seen > COAST_S:
            self._estimates = []
        for estimate in self._estimates:
            estimate.advance(time - self._time)
        self._time = time
        if self._estimates:
            self._correct(Likelihood(pictures, self._estimates[0].joints[PELVIS]))
        if (
            not self._estimates
            and (blob := _largest_blob(pictures))
            and (likelihood := Likelihood(pictures, blob[0]))
        ):
            self._estimates, self._found = self._guesses(likelihood, *blob), time
            self._correct(likelihood)
        if not self._estimates:
            return None
        joints, radii = self._estimates[0].joints, self._estimates[0].radii
        capsules = np.column_stack([capsule_ends(joints).reshape(-1, 6), radii])
        raw = joints.copy() if self._seen == time else np.full(joints.shape, np.nan)
        return Person(self._id, joints, raw, np.full((2, 3), np.nan), capsules=capsules)

    def _correct(self, likelihood: Likelihood) -> None:
        if likelihood:
            for estimate in self._estimates:
                estimate.correct(likelihood)
            fitting = sorted((it for it in self._estimates if it.cost < POOR_FIT_M), key=lambda it: it.cost)
            bar = 1 + LENIENCE * (1 - (self._time - self._found) / TRIAL_S)
            self._estimates = fitting[:1] + [it for it in fitting[1:] if it.cost < bar * fitting[0].cost]
            self.evaluations += likelihood.evaluations
            if fitting:
                self._id, self._seen = self._id + (self._time - self._seen > COAST_S), self._time

    def _guesses(self, likelihood: Likelihood, middle: Floats, height_m: float) -> list[Estimate]:
        poses = self._model.film[:: FINE_PHASES // PHASES]
        ends, reach = capsule_ends(poses)[..., 2], ADULT_RADII[:, None]
        low, high = (ends - reach).min(axis=(1, 2)).mean(), (ends + reach).max(axis=(1, 2)).mean()
        if not SIZES[0] < (size := height_m / (high - low)) < SIZES[1]:
            return []
        placements = np.tile([*middle, 0, size], (HEADINGS, 1))
        placements[:, Z] -= size * (low + high) / 2
        placements[:, YAW] = np.arange(HEADINGS) * 2 * np.pi / HEADINGS
        radii = ADULT_RADII * size

        def costs_of(joints: Floats, tries: Floats) -> Floats:
            return likelihood.costs(placed(joints, tries), radii)

        costs = np.array([costs_of(poses, placement) for placement in placements])
        estimates = []
        for _ in range(GUESSES):
            heading, phase = np.unravel_index(costs.argmin(), costs.shape)
            costs[np.ix_((heading + np.arange(-2, 3)) % HEADINGS, (phase + np.arange(-3, 4)) % PHASES)] = (
                np.inf
            )
            placement, _ = semas(
                partial(costs_of, poses[phase]), placements[heading], 3 * PLACE_STEPS, 10, 6, self._rng
            )
            estimates.append(
                Estimate(self._model, placement, phase / PHASES, self._rng, learning=self._learning)
            )
        return estimates


def _largest_blob(pictures: list[RectifiedSilhouette]) -> tuple[Floats, float] | None:
    """Where the pictures' largest patches meet, at half their height, and that height in metres."""
    patches = []
    for projection, shown in pictures:
        contours: Any = cv2.findContours(
            (shown == THING).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )[0]
        if contours and (moments := cv2.moments(largest := max(contours, key=cv2.contourArea)))["m00"] > 50:
            patches.append(
                (projection, largest[:, 0], np.array([moments["m10"], moments["m01"]]) / moments["m00"])
            )
    if len(patches) < 2:
        return None
    rows = np.concatenate(
        [centre[:, None] * projection[2] - projection[:2] for projection, _, centre in patches]
    )
    middle = np.linalg.lstsq(rows[:, :3], -rows[:, 3], rcond=None)[0]
    spans = []
    for projection, outline, _ in patches:
        # The heights at which the outline's rays pass the upright line through the middle.
        back = np.linalg.inv(projection[:, :3])
        camera, rays = -back @ projection[:, 3], np.column_stack([outline, np.ones(len(outline))]) @ back.T
        heights = camera[2] + rays[:, 2] * (rays[:, :2] @ (middle - camera)[:2]) / (rays[:, :2] ** 2).sum(
            axis=1
        )
        spans.append((heights.min(), heights.max()))
    low, high = np.median(spans, axis=0)
    return np.array([*middle[:2], (low + high) / 2]), high - low
