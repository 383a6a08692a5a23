"""Where all cameras are, in exact metres, from a ChArUco board that is moved about before them."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from scipy import sparse
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from steadypose.calibrate import gravity
from steadypose.calibrate.boards import FEWEST_CORNERS, MOST_ERROR, Board, Corners
from steadypose.core.rig import Rig
from steadypose.fusion.rays import rays_through
from steadypose.geometry.camera import Camera
from steadypose.geometry.kinematics import unit
from steadypose.geometry.registration import Similarity
from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError

FEWEST_SHARED = 5
"""A camera must see the board together with another so often."""
MOST_POSES = 120
"""The adjustment takes at most so many poses of the board."""
CLEARLY_BETTER = 0.4
"""Clips count as started apart if that leaves at most this share of the misfit between two cameras."""
LEAST_OVERLAP = 0.3
"""A start is tried only if the two cameras then share this much of the board's time in the shorter one."""
DELAY_S = 0.05
"""A change of this size in a camera's start costs as much as a pixel."""
ZOOM = 0.05
"""So does a change of this share in an unknown focal length."""


class BoardTrack(NamedTuple):
    """The board as one camera sees it, in the pictures that show it."""

    times: Floats
    corners: Floats
    """(times, corners, 2) where each one's ray meets the plane z = 1, and NaN where it was not found."""
    points: Floats
    """(times, corners, 3) all corners in the camera's axes, by this view alone."""

    @classmethod
    def of(cls, camera: Camera, board: Board, sightings: Sequence[tuple[float, Corners]]) -> "BoardTrack":
        grid = board.corners
        corners, points = (
            np.full((len(sightings), len(grid), 2), np.nan),
            np.empty((len(sightings), *grid.shape)),
        )
        for row, (_, found) in enumerate(sightings):
            rays = rays_through(camera, found.pixels)
            ideal = np.nan_to_num(rays[:, :2] / rays[:, 2:])
            corners[row, np.linalg.norm(found.points[:, None] - grid, axis=-1).argmin(axis=1)] = ideal
            _, turn, shift = cv2.solvePnP(found.points, ideal, np.eye(3), None, flags=cv2.SOLVEPNP_SQPNP)
            points[row] = Rotation.from_rotvec(np.ravel(turn)).apply(grid) + np.ravel(shift)
        return cls(np.array([time for time, _ in sightings]), corners, points)

    def at(self, values: Floats, times: Floats) -> Floats:
        """Its `corners` or `points` between neighbouring pictures, and NaN in a gap."""
        places = np.interp(times, self.times, np.arange(len(self.times)), np.nan, np.nan).round(2)
        before, after = (it(np.nan_to_num(places)).astype(int) for it in (np.floor, np.ceil))
        is_gap = self.times[after] - self.times[before] > 1.6 * np.median(np.diff(self.times))
        shares = np.where(is_gap, np.nan, places - before)[:, None, None]
        return values[before] + shares * (values[after] - values[before])


class BoardCalibration(NamedTuple):
    rig: Rig
    """It has the cameras that saw the board with another, and the clips' starts as their delays."""
    errors_px: dict[str, float]
    poses: int


def calibrated_by_board(
    lenses: Rig,
    board: Board,
    sightings: Mapping[str, Sequence[tuple[float, Corners]]],
    unknown: Sequence[str] = (),
) -> BoardCalibration:
    """The `lenses` have any known starts as their delays. The focal lengths of the `unknown` are refined."""
    tracks = {
        name: BoardTrack.of(lenses[name], board, own)
        for name, own in sightings.items()
        if len(own) >= FEWEST_SHARED
    }
    if len(cameras := _chained(lenses, tracks)) < 2:
        raise InputError("no two cameras see the board together: check --board, and show it to two at a time")
    found, middle = _adjusted(cameras, board.corners, tracks, unknown)
    for name, error_px in found.errors_px.items():
        if not error_px < 2 * MOST_ERROR * math.hypot(*lenses[name].size):
            raise InputError(
                f"{name} misses the board by {error_px:.1f} px: check its lens, that the board is flat, "
                "and that no camera moved"
            )
    guess = unit(-np.mean([it.rotation[1] for it in found.rig.values()], axis=0) + 1e-9)
    up = gravity.up_by([gravity.by_mounts(found.rig.values(), guess)], guess).direction
    y = unit(np.cross(up, found.rig[min(found.rig)].centre - middle))
    rotation = np.array([np.cross(y, up), y, up])
    words = f"a board with squares of {1000 * board.square_m:g} mm, and is as exact as that size"
    placed = found.rig.moved(Similarity(rotation, -rotation @ middle))
    return found._replace(rig=Rig(placed.values(), scale_from=words))


def _between(first: BoardTrack, second: BoardTrack, lag_s: float) -> tuple[float, int, Similarity | None]:
    """The misfit in metres, the shared pictures and first from second, if the second is so late."""
    theirs = second.at(second.points, first.times + lag_s)
    if (count := int((shared := np.isfinite(theirs[:, 0, 0])).sum())) < FEWEST_SHARED:
        return math.inf, 0, None
    ours, theirs = first.points[shared], theirs[shared]
    for _ in range(2):  # A small board that is seen head on may come out tilted the wrong way.
        change = Similarity.between(theirs.reshape(-1, 3), ours.reshape(-1, 3), scale=1.0)
        misfits = np.linalg.norm(change.points(theirs) - ours, axis=-1).mean(axis=1)
        ours, theirs = (it[misfits <= 2 * np.median(misfits)] for it in (ours, theirs))
    return float(misfits.mean()), count, change


def _lag_s(first: BoardTrack, second: BoardTrack, expected_s: float) -> float:
    """The lag at which the board moves alike before both cameras."""
    step_s, least = np.median(np.diff(first.times)), LEAST_OVERLAP * min(len(first.times), len(second.times))
    lags = np.arange(second.times[0] - first.times[-1], second.times[-1] - first.times[0], step_s)
    misfits = [it[0] if it[1] >= least else math.inf for it in (_between(first, second, lag) for lag in lags)]
    is_clear = min(misfits, default=math.inf) < CLEARLY_BETTER * _between(first, second, expected_s)[0]
    return float(lags[np.argmin(misfits)]) if is_clear else expected_s


def _chained(lenses: Rig, tracks: Mapping[str, BoardTrack]) -> list[Camera]:
    """From the camera that sees the board most, each is placed by the one with which it shares the most."""
    first = max(tracks, key=lambda it: len(tracks[it].times), default=None)
    placed = {first: lenses[first].posed(np.eye(3), np.zeros(3))} if first else {}
    lags: dict[tuple[str, str], float] = {}
    while True:
        links = []
        for a, b in itertools.product(placed, sorted(tracks.keys() - placed.keys())):
            if (a, b) not in lags:
                lags[a, b] = _lag_s(tracks[a], tracks[b], lenses[b].delay - lenses[a].delay)
            links.append((*_between(tracks[a], tracks[b], lags[a, b])[1:], a, b))
        _, change, a, b = max(links, key=lambda it: it[0], default=(0, None, "", ""))
        if not change:
            return list(placed.values())
        centre = placed[a].centre + change.translation @ placed[a].rotation
        camera = lenses[b].posed(change.rotation.T @ placed[a].rotation, centre)
        placed[b] = replace(camera, delay=placed[a].delay + lags[a, b])


def _adjusted(
    cameras: list[Camera], grid: Floats, tracks: Mapping[str, BoardTrack], unknown: Sequence[str]
) -> tuple[BoardCalibration, Floats]:
    """A bundle adjustment of the cameras and the board's poses. It also gives the board's mean place."""
    own = [tracks[it.name] for it in cameras]
    times = np.unique(
        np.concatenate([it.times - camera.delay for camera, it in zip(cameras, own, strict=True)]).round(4)
    )

    def seen(times: Floats) -> Floats:
        return np.stack(
            [it.at(it.corners, times + camera.delay) for camera, it in zip(cameras, own, strict=True)]
        )

    times = times[(np.isfinite(seen(times)[..., 0]).sum(axis=2) >= FEWEST_CORNERS).sum(axis=0) > 1]
    times = times[:: len(times) // MOST_POSES + 1]
    corners, step_s = seen(times), np.median(np.diff(own[0].times))
    velocities = np.nan_to_num(seen(times + step_s / 2) - seen(times - step_s / 2)) / step_s
    places = [
        (it.at(it.points, times + camera.delay) - camera.translation) @ camera.rotation
        for camera, it in zip(cameras, own, strict=True)
    ]
    boards = [Similarity.between(grid, it, scale=1.0) for it in np.nanmedian(places, axis=0)]
    poses: list[Camera | Similarity] = [*cameras, *boards]
    starts = [[*Rotation.from_matrix(it.rotation).as_rotvec(), *it.translation, 0, 0] for it in poses]
    camera_of, pose_of, corner_of = found = np.nonzero(np.isfinite(corners[..., 0]))
    focals, count = np.array([it.matrix[0, 0] for it in cameras]), len(cameras)
    is_free = np.zeros((len(starts), 8), bool)
    is_free[1:, :6], is_free[1:count, 6], is_free[:count, 7] = (
        True,
        True,
        [it.name in unknown for it in cameras],
    )

    def unpacked(free: Floats) -> Floats:
        """A row has a turn and a shift, and for a camera its further delay and the log of its zoom."""
        values = np.array(starts)
        values[is_free] = free
        return values

    def residuals(free: Floats) -> Floats:
        values = unpacked(free)
        turns, points = Rotation.from_rotvec(values[:, :3]).as_matrix(), grid[corner_of]
        for rows in (count + pose_of, camera_of):
            points = np.einsum("nij,nj->ni", turns[rows], points) + values[rows, 3:6]
        ideal = np.exp(values[camera_of, 7:]) * points[:, :2] / points[:, 2:]
        misses = ideal - corners[found] - values[camera_of, 6:7] * velocities[found]
        return np.append(focals[camera_of, None] * misses, values[:count, 6:] / [DELAY_S, ZOOM])

    blocks = sparse.eye(len(starts), format="csr")
    rows = sparse.vstack([blocks[camera_of] + blocks[count + pose_of], blocks[:count]])
    pattern = sparse.kron(rows, np.ones((2, 8)), format="csc")[:, np.flatnonzero(is_free)]
    fit = least_squares(
        residuals,
        np.array(starts)[is_free],
        jac_sparsity=pattern,
        x_scale="jac",
        loss="soft_l1",
        max_nfev=60,
        ftol=1e-6,
    )
    values, misses = unpacked(fit.x), np.linalg.norm(fit.fun.reshape(-1, 2)[: len(camera_of)], axis=1)
    placed = [
        replace(
            camera.zoomed(math.exp(row[7])),
            rotation=Rotation.from_rotvec(row[:3]).as_matrix(),
            translation=row[3:6],
            delay=float(camera.delay + row[6]),
        )
        for camera, row in zip(cameras, values, strict=False)
    ]
    errors = {it.name: float(np.median(misses[camera_of == c])) for c, it in enumerate(cameras)}
    return BoardCalibration(Rig(sorted(placed, key=lambda it: it.name)), errors, len(times)), values[
        count:, 3:6
    ].mean(axis=0)
