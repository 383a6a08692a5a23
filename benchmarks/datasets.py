"""The recordings that benchmarks and tests read."""

import importlib.util
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from benchmarks.scoring import labelled
from steadypose import Fuser, Rig, Scene
from steadypose.formats import openpose
from steadypose.geometry.registration import Similarity
from steadypose_common.arrays import Floats
from steadypose_proto.skeletons import HALPE26, Skeleton

SHARED = Path(os.environ.get("STEADYPOSE_DATA") or Path(__file__).resolve().parents[2] / "shared")
DATA = SHARED / "data"
FPS = 25

Frames = dict[int, dict[str, Floats]]
"""This holds each camera's view, by frame number."""


@dataclass(frozen=True)
class Dataset:
    folder: Path
    rig: Rig
    skeleton: Skeleton
    frames: Frames
    truth: dict[int, list[dict[str, Any]]]

    def fuse(self, rig: Rig | None = None, frames: Frames | None = None) -> dict[int, Scene]:
        fuser = Fuser(rig or self.rig, self.skeleton)
        return {number: fuser.step(number / FPS, views) for number, views in (frames or self.frames).items()}

    def during(self, frames: list[int]) -> "Dataset":
        return replace(self, truth={number: self.truth.get(number, []) for number in frames})

    def is_scored(self, frames: list[int]) -> bool:
        return any(actor["id"] in labelled.SCORED_ACTORS for n in frames for actor in self.truth.get(n, []))

    def score(self, scenes: Mapping[int, Scene], first_frame: int = 0) -> dict[str, Any]:
        names = self.skeleton.joints
        poses = {
            number: [
                {"id": p.id, "joints": dict(zip(names, p.joints.tolist(), strict=True))} for p in scene.people
            ]
            for number, scene in scenes.items()
        }
        return labelled.score(self.truth, poses, first_frame)


@cache
def shared_tool(name: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, SHARED / "tools" / f"{name}.py")
    assert spec
    assert spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def apart_mm(ours: Mapping[int, Scene], theirs: Mapping[int, Scene], *, aligned: bool = False) -> float:
    """The mean distance between two runs' measured limb joints, if `aligned` after one similarity."""
    return compared(ours, theirs, aligned=aligned)[0]


def compared(
    ours: Mapping[int, Scene], theirs: Mapping[int, Scene], *, aligned: bool = True, smoothed: bool = False
) -> tuple[float, Similarity]:
    """As `apart_mm`, or for the `smoothed` joints; and the transform.

    Each person is held against the other run's nearest, unless that is someone else, over 0.3 m away.
    """
    frames = [
        [
            np.array(
                [(it.joints if smoothed else it.measured)[HALPE26.limb_joints] for it in run[frame].people]
            )
            for run in (ours, theirs)
        ]
        for frame in ours.keys() & theirs.keys()
        if ours[frame].people and theirs[frame].people
    ]

    def pairs(change: Similarity) -> tuple[Floats, Floats]:
        found = []
        for a, b in frames:
            gaps = (
                np.ma.masked_invalid(np.linalg.norm(change.points(a)[:, None] - b, axis=-1))
                .mean(axis=-1)
                .filled(9)
            )
            found += [
                np.stack([a[i], b[k]], axis=1) for i, k in enumerate(gaps.argmin(axis=1)) if gaps[i, k] < 0.3
            ]
        joints = np.concatenate([*found, np.empty((0, 2, 3))])
        joints = joints[np.isfinite(joints).all(axis=(1, 2))]
        return joints[:, 0], joints[:, 1]

    change = Similarity(np.eye(3), np.zeros(3))
    if aligned:
        guesses = [
            Similarity.between(a[0][seen], other[seen])
            for a, b in frames[:: len(frames) // 8 + 1]
            for other in b
            if (seen := np.isfinite(a[0] + other).all(axis=1)).sum() > 6
        ]
        change = max(guesses, key=lambda guess: len(pairs(guess)[0]))
        for _ in range(12):
            change = Similarity.between(*pairs(change))
    a, b = pairs(change)
    return 1000 * float(np.linalg.norm(change.points(a) - b, axis=1).mean()), change


@cache
def dataset(name: str) -> Dataset:
    """`shelf` or `campus`."""
    folder = DATA / name
    rig = Rig.load(folder / "calibration.toml")
    frames: Frames = {}
    for camera in rig:
        layout = openpose.layout_in(files := openpose.FrameFiles(folder / "openpose" / f"{camera}_json"))
        assert layout
        for number, path in files:
            frames.setdefault(number, {})[camera], skeleton = openpose.read(path, layout), layout.skeleton
    return Dataset(folder, rig, skeleton, frames, labelled.read_frames(folder / "truth.jsonl"))
