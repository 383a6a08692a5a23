"""Occupied, free and unknown space, within a box of voxels."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError

FREE, OCCUPIED, UNKNOWN = range(3)
MOST_VOXELS_A_SIDE = 8192
MOST_VOXELS = 1 << 30

Cubes = NDArray[np.uint16]
"""(cubes, 4): the x, y and z of each one's lowest voxel, and its side in voxels."""


class Grid(NamedTuple):
    origin: tuple[float, ...]
    """Its lowest corner."""
    shape: tuple[int, ...]
    voxel_m: float

    @classmethod
    def spanning(cls, low: ArrayLike, high: ArrayLike, voxel_m: float) -> "Grid":
        counts = np.ceil(np.subtract(high, low) / voxel_m - 1e-6)
        if not (counts.min() > 0 and counts.max() <= MOST_VOXELS_A_SIDE and counts.prod() <= MOST_VOXELS):
            raise InputError(
                f"the space must be 1 to {MOST_VOXELS_A_SIDE} voxels a side and at most 2^30 in all, "
                f"not {' x '.join(f'{count:g}' for count in counts)}: change --space or --voxel"
            )
        return cls(tuple(np.asarray(low, float).tolist()), tuple(map(int, counts)), voxel_m)

    def centres(self, cubes: Cubes) -> Floats:
        return self.origin + (cubes[:, :3] + cubes[:, 3:] / 2) * self.voxel_m

    def blocks(self, side: int) -> tuple[int, ...]:
        return tuple(math.ceil(count / side) for count in self.shape)


class Part(NamedTuple):
    person: int
    """0 for an object."""
    cubes: Cubes


class Occupancy(NamedTuple):
    grid: Grid
    parts: list[Part]
    block: int
    unknown: NDArray[np.bool_]
    """For each block of so many voxels a side, whether too few cameras see some of it."""

    def volume_m3(self, part: Part) -> float:
        return float((part.cubes[:, 3].astype(float) ** 3).sum() * self.grid.voxel_m**3)

    def bounds(self, part: Part) -> Floats:
        """(2, 3) lowest and highest corners."""
        corners = part.cubes[:, :3].min(axis=0), (part.cubes[:, :3] + part.cubes[:, 3:]).max(axis=0)
        return self.grid.origin + np.array(corners) * self.grid.voxel_m

    def states(self, points: ArrayLike) -> NDArray[np.uint8]:
        """`FREE`, `OCCUPIED` or `UNKNOWN` for each of (n, 3) points. Outside the box, nothing is known."""
        places = np.subtract(points, self.grid.origin) / self.grid.voxel_m
        inside = ((places >= 0) & (places < self.grid.shape)).all(axis=1)
        voxels, states = places[inside].astype(int), np.full(len(places), UNKNOWN, np.uint8)
        occupied = np.zeros(len(voxels), bool)
        for part in self.parts:
            for side in np.unique(part.cubes[:, 3]).tolist():
                own = part.cubes[part.cubes[:, 3] == side, :3].astype(int)
                occupied |= np.isin(
                    *(
                        np.ravel_multi_index(tuple(it.T), self.grid.shape)
                        for it in (voxels // side * side, own)
                    )
                )
        states[inside] = np.where(occupied, OCCUPIED, UNKNOWN * self.unknown[tuple(voxels.T // self.block)])
        return states


def voxels_of(cubes: Cubes, step: int = 1) -> NDArray[np.int_]:
    """(n, 3): of all their voxels, those on a lattice of this step, a power of two."""
    parts = [np.empty((0, 3), int)]
    for side in np.unique(cubes[:, 3]).tolist():
        corners = cubes[cubes[:, 3] == side, :3].astype(int)
        within = step * np.indices([max(side // step, 1)] * 3).reshape(3, -1).T
        parts.append((corners[(corners % step == 0).all(axis=1), None] + within).reshape(-1, 3))
    return np.concatenate(parts)
