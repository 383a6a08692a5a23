"""A run's stage that gives each scene its hull, split among its people and objects, and fits their bodies."""

import math
from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from steadypose.core.occupancy import Cubes, Grid, Occupancy, Part, voxels_of
from steadypose.core.rig import Rig
from steadypose.core.scene import Person, Scene
from steadypose.geometry.body import ADULT_RADII, capsule_ends
from steadypose.stages.shape.carving import ENOUGH_VIEWS, carve, extended, views_of
from steadypose.stages.shape.fitting import fit_body, from_axes
from steadypose.stages.shape.planes import Planes
from steadypose.timing.alignment import Pick
from steadypose_proto.silhouettes import Silhouette

REACH_M = 0.15
"""Hull this near to a person's body is theirs: clothes, hair, and what the cameras cannot carve."""
CEILING_M = 2.5
"""The default space is this high."""
FARTHEST_M = 6.0
"""It reaches no farther than this beyond the cameras."""
FIT_POINTS = 1200
FIT_DOUBT_M = 0.03
FIT_ROUNDS = 3
MOST_OBJECTS = 64
"""The smallest of more share one part."""


def whole_space(rig: Rig, voxel_m: float) -> Grid:
    """Where enough cameras see someone who stands, in and around the rig."""
    centres, reach = np.array([camera.centre[:2] for camera in rig.values()]), min(rig.span, FARTHEST_M)
    low, high = centres.min(axis=0) - reach, centres.max(axis=0) + reach
    places = low + (high - low) * np.indices((65, 65)).reshape(2, -1).T / 64
    pixels = [(it.project(np.insert(places, 2, 1.0, axis=1)), it.size) for it in rig.values()]
    views = np.sum([((own >= 0) & (own < size)).all(axis=1) for own, size in pixels], axis=0)
    seen, margin = places[views >= min(ENOUGH_VIEWS, views.max())], (high - low) / 64
    low, high = (seen.min(axis=0) - margin).round(1), (seen.max(axis=0) + margin).round(1)
    return Grid.spanning([*low, 0], [*high, CEILING_M], voxel_m)


class Shapes:
    def __init__(self, rig: Rig, grid: Grid) -> None:
        self._grid, self._misses, self._planes = grid, extended(len(rig)), Planes()
        first = next(iter(rig.values()))  # compile now, and not on the first real frame
        carve(
            views_of(rig, {first.name: Silhouette.of(np.zeros((8, 8), bool))}, grid, Planes()),
            grid,
            self._misses,
        )

    def __call__(self, scene: Scene, picks: Mapping[str, Pick], rig: Rig) -> Scene:
        """Only the scene's own cameras carve, so none that is suspect or lost."""
        silhouettes = {name: own for name in scene.cameras if (own := picks[name].near.silhouette)}
        cubes, block, unknown = carve(
            views_of(rig, silhouettes, self._grid, self._planes), self._grid, self._misses
        )
        owners = self._owners(cubes, scene.people)
        parts = [
            Part(person.id, own)
            for row, person in enumerate(scene.people)
            if len(own := cubes[owners == row])
        ]
        hulls = dict(parts)
        people = [
            self._fitted(person, hulls[person.id]) if person.id in hulls else person
            for person in scene.people
        ]
        return scene._replace(
            people=people,
            occupancy=Occupancy(self._grid, parts + self._objects(cubes[owners < 0], block), block, unknown),
        )

    def _owners(self, cubes: Cubes, people: list[Person]) -> np.typing.NDArray[np.int_]:
        centres, owners, nearest = (
            self._grid.centres(cubes),
            np.full(len(cubes), -1),
            np.full(len(cubes), REACH_M),
        )
        for row, person in enumerate(people):
            ends = capsule_ends(person.joints)
            if (known := np.isfinite(ends).all(axis=(1, 2))).any():
                margin, middle = REACH_M + ADULT_RADII.max(), ends[known].mean(axis=(0, 1))
                low, high = ends[known].min(axis=(0, 1)) - margin, ends[known].max(axis=(0, 1)) + margin
                near = np.flatnonzero(((centres > low) & (centres < high)).all(axis=1))
                squares = from_axes(
                    *((it - middle).astype(np.float32) for it in (centres[near], ends[known]))
                )
                gaps = (np.sqrt(squares) - ADULT_RADII[known, None].astype(np.float32)).min(axis=0)
                closer = gaps < nearest[near]
                owners[near[closer]], nearest[near[closer]] = row, gaps[closer]
        return owners

    def _fitted(self, person: Person, cubes: Cubes) -> Person:
        step = 1 << max(math.ceil(math.log((cubes[:, 3].astype(float) ** 3).sum() / (4 * FIT_POINTS), 8)), 0)
        voxels = voxels_of(cubes, step)
        points = self._grid.origin + (voxels[:: len(voxels) // FIT_POINTS + 1] + 0.5) * self._grid.voxel_m
        joints, radii = fit_body(points, person.joints, FIT_DOUBT_M, FIT_ROUNDS)
        return person._replace(capsules=np.column_stack([capsule_ends(joints).reshape(-1, 6), radii]))

    def _objects(self, cubes: Cubes, block: int) -> list[Part]:
        """Cubes in blocks that touch are one object. The largest comes first."""
        if not len(cubes):
            return []
        cells = cubes[:, :3] // block
        cells -= (low := cells.min(axis=0))
        filled = np.zeros((((cubes[:, :3] + cubes[:, 3:] - 1) // block).max(axis=0) - low + 1).tolist(), bool)
        filled[tuple(cells.T)] = True
        for (x, y, z), side in zip(
            cells[(large := cubes[:, 3] > block)].tolist(), (cubes[large, 3] // block).tolist(), strict=True
        ):
            filled[x : x + side, y : y + side, z : z + side] = True
        labels = ndimage.label(filled, np.ones((3, 3, 3)))[0][tuple(cells.T)] - 1
        ranks = np.argsort(
            np.argsort(-np.bincount(labels, cubes[:, 3].astype(float) ** 3), kind="stable")
        ).clip(max=MOST_OBJECTS - 1)[labels]
        return [Part(0, cubes[ranks == rank]) for rank in np.unique(ranks)]
