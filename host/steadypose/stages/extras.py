"""Chooses the stages of a run. A stage that is off is not even imported."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from steadypose.core.occupancy import Grid
from steadypose.core.rig import Rig
from steadypose.core.scene import Scene
from steadypose.timing.alignment import Pick
from steadypose_common.errors import InputError

LIVE_SHARE = 0.5
"""Shapes may take at most this share of a live host's time. Beyond it, scenes go without."""

Stage = Callable[[Scene, Mapping[str, Pick], Rig], Scene]


@dataclass(frozen=True)
class Extras:
    shape: bool = False
    voxel: float = 0.04
    space: str | None = None
    """This gives x, y and z of the lowest corner, then of the highest."""
    heads: bool = False
    motion_model: Path | None = None
    """With this model one person is followed by their silhouettes, in place of keypoints."""

    def stages(self, rig: Rig, is_live: Callable[[], bool] = lambda: False) -> list[Stage]:
        stages: list[Stage] = []
        if self.motion_model:
            from steadypose.stages.motion.following import Follower
            from steadypose.stages.motion.model import MotionModel

            stages.append(Follower(MotionModel.load(self.motion_model)))
        if self.heads:
            from steadypose.stages.heads import with_heads

            stages.append(with_heads)
        if self.shape:
            from steadypose.stages.shape.shapes import Shapes, whole_space

            shapes = Shapes(rig, self._grid(self.space) if self.space else whole_space(rig, self.voxel))
            stages.append(_Rationed(shapes, is_live))
        return stages

    def _grid(self, space: str) -> Grid:
        try:
            corners = np.array(space.replace(";", " ").replace(",", " ").split(), float).reshape(2, 3)
        except ValueError:
            raise InputError(
                f"--space takes x,y,z of two opposite corners, such as -2,-2,0,2,2,2.5, not {space}"
            ) from None
        return Grid.spanning(corners.min(axis=0), corners.max(axis=0), self.voxel)


class _Rationed:
    def __init__(self, stage: Stage, is_live: Callable[[], bool]) -> None:
        self._stage, self._is_live, self._due = stage, is_live, 0.0

    def __call__(self, scene: Scene, picks: Mapping[str, Pick], rig: Rig) -> Scene:
        if (start := time.perf_counter()) >= self._due or not self._is_live():
            scene = self._stage(scene, picks, rig)
            self._due = start + min((time.perf_counter() - start) / LIVE_SHARE, 1.0)
        return scene
