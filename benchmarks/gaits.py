"""The CMU walks and runs as silhouettes in three views, of bodies that the tracker does not know."""

from functools import cache
from typing import NamedTuple

import numpy as np

from benchmarks.datasets import DATA
from steadypose.geometry.body import ADULT_RADII
from steadypose.geometry.kinematics import turn
from steadypose.simulation import Motion, from_bvh, ring_rig
from steadypose.simulation.silhouettes import render, roughened
from steadypose.stages.motion.bones import PART_OF, PARTS, bones_of, joints_of
from steadypose.stages.motion.cycles import LEAST_OVERLAP_S, find_cycle
from steadypose.stages.motion.likelihood import RectifiedSilhouette
from steadypose.stages.motion.model import MotionModel
from steadypose.stages.shape.planes import ROOM, Plane
from steadypose_common.arrays import Floats
from steadypose_proto.skeletons import HALPE26

WALKS = ("02_01", "05_01", "16_15")
RUNS = ("02_03", "09_01", "16_35")
FRAMES = 50
SHRINK = 3
MARKERS = [*HALPE26.limb_joints, *HALPE26.indices(("pelvis", "neck", "head"))]


@cache
def motion(take: str) -> Motion:
    return from_bvh(DATA / "mocap" / f"{take}.bvh", skip_frames=2)


def frame_times(take: str) -> Floats:
    times = np.arange(0, 20, 1 / (60 if take in RUNS else 30))
    return times[np.isfinite(motion(take)(times)[:, 0, 0])]


@cache
def lesson(take: str) -> tuple[MotionModel, int]:
    """A model of the take's first cycle, and how many frames it took to find that."""
    times = frame_times(take)
    for count in range(np.searchsorted(times, 4 * LEAST_OVERLAP_S), len(times)):
        if find_cycle(times[:count], motion(take)(times[:count])):
            count += 3  # the first hint of a repeat comes a little early
            cycle = find_cycle(times[:count], motion(take)(times[:count]))
            assert cycle
            return MotionModel.of(cycle), count
    raise AssertionError(f"{take} has no cycle")


class GaitTrial(NamedTuple):
    model: MotionModel
    times: Floats
    truth: Floats
    size: float
    pictures: list[list[RectifiedSilhouette]]


def trial(take: str, seed: int, *, new: bool) -> GaitTrial:
    """With the model of another subject if `new`, and else on the frames after those that it was taught."""
    rng, kind = np.random.default_rng([seed, *take.encode()]), WALKS if take in WALKS else RUNS
    model, taught = lesson(kind[kind.index(take) - new])
    times = frame_times(take)[0 if new else taught :][:FRAMES]
    stretches = {
        name: rng.uniform(0.93, 1.07)
        for name in dict.fromkeys(part.partition("_")[2] or part for part in PARTS)
    }
    size, bones = rng.uniform(0.92, 1.08), bones_of(motion(take)(times))
    truth = (
        joints_of(bones * [[stretches[PARTS[p].partition("_")[2] or PARTS[p]] if p else 1] for p in PART_OF])
        * size
    )
    truth -= [*truth[..., :2].mean(axis=(0, 1)), truth[..., 2].min()]
    radii = ADULT_RADII * size * rng.uniform(0.9, 1.15) * rng.uniform(0.9, 1.1, len(ADULT_RADII))
    cameras = [
        it.looking_at([0, 0, 1], turn(2, 0.9 * seed) @ it.centre)
        for it in ring_rig(3, 5.0, seed=seed).values()
    ]
    pictures = [
        [
            RectifiedSilhouette(Plane(camera, mask.shape[::-1]).projection(camera), mask + np.uint8(ROOM))
            for camera in cameras
            for mask in [roughened(render(camera, body[None], radii, SHRINK), rng, 0.7)]
        ]
        for body in truth
    ]
    return GaitTrial(model, times, truth, size, pictures)


def errors_mm(found: Floats, truth: Floats) -> Floats:
    return 1000 * np.linalg.norm(found - truth, axis=-1)[..., MARKERS].mean(axis=-1)


def confused(found: Floats, truth: Floats) -> np.typing.NDArray[np.bool_]:
    """For each frame, whether the knees and ankles would fit better exchanged."""
    legs = HALPE26.indices(("left_knee", "right_knee", "left_ankle", "right_ankle"))
    straight, crossed = (
        np.linalg.norm(it - truth, axis=-1)[:, legs].sum(axis=1) for it in (found, found[:, HALPE26.mirror])
    )
    return crossed < straight
