"""Steps from exact projections to what a real network and camera would give. Each does one thing."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from steadypose.geometry.camera import Camera
from steadypose_common.arrays import Floats
from steadypose_proto.skeletons import Skeleton

TORSO_RADIUS_M = 0.2
VIEW_BIAS_M = 0.006
HEADING_BIAS_M = 0.007
JOINT_BIAS_M = 0.01


@dataclass(frozen=True)
class Shots:
    """One camera's detections over a stretch of time. A person with no scored joint is not detected."""

    camera: Camera
    skeleton: Skeleton
    times: Floats
    """(frames,)."""
    keypoints: Floats
    """(frames, people, joints, 3)."""
    distances: Floats
    """(frames, people) from the camera, in metres."""
    headings: Floats
    """(frames, people) radians by which each is turned away from facing the camera."""
    clothes: Floats
    """(people, 2, 3), as they truly are."""
    colours: Floats | None = None
    """(frames, people, 2, 3), as the camera sees them."""

    def hiding(self, hidden: NDArray[np.bool_]) -> "Shots":
        """Without the joints where `hidden`, which broadcasts to (frames, people, joints), is true."""
        return replace(self, keypoints=np.where(hidden[..., None], 0.0, self.keypoints))


Step = Callable[[Shots, Generator], Shots]


def noise(sigma_px: float) -> Step:
    """Independent Gaussian error in x and in y."""

    def step(shots: Shots, rng: Generator) -> Shots:
        errors = rng.normal(0, sigma_px, shots.keypoints.shape) * [1, 1, 0]
        return replace(shots, keypoints=shots.keypoints + errors)

    return step


def bias(size: float = 1.0, seed: int = 0) -> Step:
    """Errors that do not average out: by view, by person and heading, and by joint.

    At `size` 1 they are as on the recordings of people who are seen whole: a median of 1.2 cm for a whole
    body, and 2 cm for a joint against its body, with heavy tails. Seated people, seen close up, give 1.7.
    """

    def step(shots: Shots, _: Generator) -> Shots:
        errors_m = np.zeros(shots.keypoints.shape)
        rng = np.random.default_rng([seed, *shots.camera.name.encode()])
        joints, angles = len(shots.skeleton), np.nan_to_num(shots.headings)
        errors_m[..., :2] = rng.normal(0, VIEW_BIAS_M, 2) + JOINT_BIAS_M * rng.standard_t(3, (joints, 2))
        for person, angle in enumerate(angles.T):
            waves = np.stack([np.cos(angle), np.sin(angle), np.cos(2 * angle), np.sin(2 * angle)], axis=1)
            own = rng.normal(0, HEADING_BIAS_M, (4, 1, 2)) + JOINT_BIAS_M * rng.standard_t(3, (4, joints, 2))
            errors_m[:, person, :, :2] += np.tensordot(waves, own, 1) / np.sqrt(2)
        pixels_a_metre = shots.camera.matrix[0, 0] / np.nan_to_num(shots.distances, nan=np.inf)
        return replace(shots, keypoints=shots.keypoints + size * errors_m * pixels_a_metre[..., None, None])

    return step


def offset(camera: str, parts: tuple[str, ...], shift_px: tuple[float, float]) -> Step:
    """In one view, the joints whose names end in one of `parts` are always off by so much."""

    def step(shots: Shots, _: Generator) -> Shots:
        moved = [shots.camera.name == camera and name.endswith(parts) for name in shots.skeleton.joints]
        return replace(shots, keypoints=shots.keypoints + np.outer(moved, [*shift_px, 0]))

    return step


def legs_hidden() -> Step:
    """Knees and feet are lost, as behind desks."""

    def step(shots: Shots, _: Generator) -> Shots:
        parts = "knee", "ankle", "heel", "toe"
        return shots.hiding(np.array([name.endswith(parts) for name in shots.skeleton.joints]))

    return step


def decoy(camera: str, person: int, in_place_of: int, from_s: float = 0.0, until_s: float = math.inf) -> Step:
    """One of the people is a poster or a reflection, which only one camera finds.

    It does so only in this stretch of time, and then misses a real person.
    """

    def step(shots: Shots, _: Generator) -> Shots:
        fooled = (shots.camera.name == camera) & (shots.times >= from_s) & (shots.times < until_s)
        hidden = np.zeros(shots.distances.shape, bool)
        hidden[:, person], hidden[:, in_place_of] = ~fooled, fooled
        return shots.hiding(hidden[..., None])

    return step


def occlusion() -> Step:
    """Joints behind a nearer person's body, a capsule from neck to knees, are lost."""

    def step(shots: Shots, _: Generator) -> Shots:
        pixels, seen = shots.keypoints[..., :2], shots.keypoints[..., 2] > 0
        pairs = shots.skeleton.pairs((("left_shoulder", "right_shoulder"), ("left_knee", "right_knee")))
        hidden = np.zeros(seen.shape, bool)
        for person in range(pixels.shape[1]):
            top, bottom = (pixels[:, person, pair].mean(axis=1)[:, None, None] for pair in pairs)
            along = ((pixels - top) * (bottom - top)).sum(-1) / (((bottom - top) ** 2).sum(-1) + 1e-9)
            gap_px = np.linalg.norm(pixels - top - along.clip(0, 1)[..., None] * (bottom - top), axis=-1)
            distance = shots.distances[:, person, None]
            behind = (shots.distances > distance) & seen[:, person, np.ravel(pairs)].all(
                axis=1, keepdims=True
            )
            hidden |= behind[..., None] & (
                gap_px < TORSO_RADIUS_M * shots.camera.matrix[0, 0] / distance[..., None]
            )
        return shots.hiding(hidden)

    return step


def misses(person_rate: float, joint_rate: float = 0.0) -> Step:
    """Whole people, and single joints, go undetected at random."""

    def step(shots: Shots, rng: Generator) -> Shots:
        frames, people, joints, _ = shots.keypoints.shape
        missed = rng.random((frames, people, 1)) < person_rate
        return shots.hiding(missed | (rng.random((frames, people, joints)) < joint_rate))

    return step


def covered(camera: str, share: float = 0.5) -> Step:
    """This share of one camera's picture, from the left, shows nothing."""

    def step(shots: Shots, _: Generator) -> Shots:
        return shots.hiding(
            (shots.camera.name == camera) & (shots.keypoints[..., 0] < share * shots.camera.size[0])
        )

    return step


def false_detections(rate: float) -> Step:
    """In this share of frames, a real person's pose also appears at a random place."""

    def step(shots: Shots, rng: Generator) -> Shots:
        frames, people = shots.distances.shape
        if not people:
            return shots
        rows, model = np.arange(frames), rng.integers(people, size=frames)
        ghosts = shots.keypoints[rows, model]
        anchors = ghosts[rows, ghosts[..., 2].argmax(axis=1), :2]
        ghosts[..., :2] += (rng.random((frames, 2)) * shots.camera.size - anchors)[:, None]
        ghosts[..., 2] *= rng.uniform(0.3, 0.9, (frames, 1)) * (rng.random((frames, 1)) < rate)
        clothes = rng.uniform(0, 255, (frames, 1, 2, 3))
        return replace(
            shots,
            keypoints=np.concatenate([shots.keypoints, ghosts[:, None]], axis=1),
            distances=np.column_stack([shots.distances, np.full(frames, np.inf)]),
            headings=np.column_stack([shots.headings, np.zeros(frames)]),
            clothes=np.concatenate([shots.clothes, clothes[0]]),
            colours=None if shots.colours is None else np.concatenate([shots.colours, clothes], axis=1),
        )

    return step


def mirroring(rate: float, spell_s: float = 0.5) -> Step:
    """For this share of the time, in spells, a person's left and right are exchanged."""

    def step(shots: Shots, rng: Generator) -> Shots:
        _, spells = np.unique(shots.times // spell_s, return_inverse=True)
        mirrored = (rng.random(shots.distances.shape) < rate)[spells, :, None, None]
        exchanged = shots.keypoints[:, :, shots.skeleton.mirror]
        return replace(shots, keypoints=np.where(mirrored, exchanged, shots.keypoints))

    return step


def colours(sigma: float = 8.0, cast: float = 0.08) -> Step:
    """Give views colours: the true ones under each camera's own colour cast, with noise."""

    def step(shots: Shots, rng: Generator) -> Shots:
        gains = np.random.default_rng(list(shots.camera.name.encode())).normal(1, cast, 3)
        errors = rng.normal(0, sigma, (len(shots.times), *shots.clothes.shape))
        return replace(shots, colours=(shots.clothes * gains + errors).clip(0, 255))

    return step


def realistic() -> tuple[Step, ...]:
    """The errors that come and go, at rates that a good network shows."""
    return occlusion(), noise(2.0), misses(0.03, 0.02), mirroring(0.05), colours(), false_detections(0.05)
