"""Hands, fitted to the cameras' rays at the ends of a body's forearms.

It is the body's kind of solve: Gauss-Newton steps on distances to the rays, accelerations, and angles beyond
their ranges. A hand that fewer than two cameras see rests in a relaxed pose.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.linalg import solveh_banded

from steadypose.body.measurements import Rays, joined, triangulated
from steadypose.fusion.rays import rays_through
from steadypose.fusion.tuning import MIN_SCORE
from steadypose.geometry.camera import Camera
from steadypose.geometry.hand import HINGES, MIRRORS, REST, WRISTS, posed_hands
from steadypose.geometry.kinematics import unit
from steadypose_common.arrays import Flags, Floats
from steadypose_proto.skeletons import HALPE26

SAME_WRIST_M = 0.09
"""A hand in a picture belongs to the nearest wrist that its own passes so near."""
OUTLIERS_M = (0.1, 0.05, 0.025, 0.015, 0.012, 0.012)
"""Each step takes one of these as the distance at which a ray has half its weight."""
LIVE_OUTLIERS_M = (0.05, 0.02, 0.012)
"""These serve a frame that starts from the one before it."""
SCORE_POWER = 6
"""A ray weighs as this power of its score, since a hand that is in any doubt has poor fingers."""
TWO_VIEWS = 1.5
MOST_STEP = 0.6
"""No angle changes by more radians in one step."""
CUTOFF_HZ = 4.0
FOREARM_M = 0.25
"""A hand starts as large against an adult's as its forearm is against this."""
LIMIT_M = 0.3
"""An angle beyond its range is drawn back with this lever."""
HOLDING_M = 0.02
"""Live, each angle is held to its last value with this lever."""

# After the hinges come a hand's size, and its wrist's offset from the body's, which is another network's.
_ANGLES = len(HINGES)
_RELAXED = np.append(np.radians([it.relaxed_deg for it in HINGES]), np.zeros(4))
_LOWEST, _HIGHEST = np.vstack([np.radians([it.range_deg for it in HINGES]), [(-0.25, 0.25)] * 4]).T
_RELAXING_M = np.array(
    [0.002, 0.012, 0.006, *(0.01 if it.axis[2] == 1 else 0.004 for it in HINGES[3:]), 0.05, *[0.07] * 3]
)
_SMOOTHING_M = np.array([0.4] * 3 + [0.15] * (_ANGLES - 3) + [20.0] + [1.0] * 3)
_SHOULDERS, _ELBOWS = (HALPE26.indices((f"left_{it}", f"right_{it}")) for it in ("shoulder", "elbow"))


class Forearms(NamedTuple):
    """Each row is one arm at one time."""

    wrists: Floats
    frames: Floats
    """(n, 3, 3) world from a left hand's axes, with the hand's size. They mirror for a right hand."""

    @classmethod
    def of(cls, joints: Floats, side: int, rotations: Floats | None = None) -> "Forearms":
        """The forearms, from (n, 26, 3) joints. Without the forearm's `rotations`, the elbow's bend gives its
        twist.
        """
        shoulder, other, elbow, wrist = (
            joints[:, it] for it in (_SHOULDERS[side], _SHOULDERS[1 - side], _ELBOWS[side], WRISTS[side])
        )
        sign, along = MIRRORS[side, 1], unit(wrist - elbow)
        size = np.nanmedian(np.linalg.norm(wrist - elbow, axis=1)) / FOREARM_M
        if rotations is not None:
            return cls(wrist, size * rotations * MIRRORS[side])
        back = 0.3 * unit(shoulder - other) + [0, 0, 0.15] - sign * np.cross(unit(elbow - shoulder), along)
        thumb = sign * unit(np.cross(along, back))
        return cls(wrist, size * np.stack([thumb, along, sign * np.cross(thumb, along)], axis=-1))


class FittedHand(NamedTuple):
    coordinates: Floats
    joints: Floats
    """(n, 20, 3) the finger joints, from the body's wrist."""
    raw_joints: Floats
    """They are the same as triangulated, and NaN where fewer than two cameras saw the hand."""


def hand_rays(number: int, camera: Camera, hands: Floats, places: Floats, reaches: Floats) -> Rays:
    """The rays of one camera's (hands, 21, 3) keypoints, each with its place and its reach."""
    directions = rays_through(camera, hands[..., :2]) @ camera.rotation
    is_found = (hands[..., 2] >= MIN_SCORE) & np.isfinite(directions[..., 0])
    weights = np.where(is_found, hands[..., 2].clip(max=1), 0) ** SCORE_POWER
    origins = np.tile(camera.centre, (len(hands), 1))
    return Rays(np.full(len(hands), number), places, reaches, origins, np.nan_to_num(directions), weights)


def by_wrist(parts: list[Rays], wrists: Floats) -> list[Rays]:
    """For each of (frames, n, 3) wrists, the rays of its hand. It takes the nearest of each picture."""
    rays = joined(parts)
    offsets = wrists[rays.places.round().astype(int).clip(0, len(wrists) - 1)] - rays.origins[:, None]
    misses = np.nan_to_num(np.linalg.norm(np.cross(offsets, rays.directions[:, :1]), axis=-1), nan=np.inf)
    misses[(rays.weights[:, 0] == 0) | (np.abs(rays.places.clip(0, len(wrists) - 1) - rays.places) > 1)] = (
        np.inf
    )
    found, nearest = [], misses.argmin(axis=1)
    for wrist, own in enumerate(misses.T):
        rows = np.flatnonzero((nearest == wrist) & (own < SAME_WRIST_M))
        rows = rows[np.argsort(own[rows], kind="stable")]
        found.append(
            rays.rows(rows[np.unique([rays.cameras[rows], rays.places[rows]], axis=1, return_index=True)[1]])
        )
    return found


def solve_hand(rays: Rays, forearms: Forearms, rate: float) -> FittedHand:
    """One hand over a stretch of frames, without lag."""
    frames, count = len(forearms.wrists), len(_RELAXED)
    stiffness = (_SMOOTHING_M * (rate / (2 * math.pi * CUTOFF_HZ)) ** 2) ** 2
    coordinates, is_seen = np.tile(_RELAXED, (frames, 1)), _is_seen(rays, frames)
    # These are the three diagonals of the normal equations of second differences.
    diagonals = [
        np.convolve(np.ones(max(frames - 2, 1)) * (frames > 2), it)[:frames]
        for it in ([1, 4, 1], [-2, -2, 0], [1, 0, 0])
    ]
    for outlier_m in OUTLIERS_M:
        blocks, gradient = _equations(coordinates, rays, forearms, is_seen, outlier_m)
        band = np.zeros((2 * count + 1, frames, count))
        for below in range(count):
            band[below, :, : count - below] = blocks.diagonal(-below, 1, 2)
        band[::count] += np.multiply.outer(diagonals, stiffness)
        if frames > 2:
            gradient -= stiffness * np.diff(
                np.pad(np.diff(coordinates, 2, axis=0), ((2, 2), (0, 0))), 2, axis=0
            )
        step = solveh_banded(band.reshape(len(band), -1)[: frames * count], gradient.ravel(), lower=True)
        coordinates += step.reshape(frames, count).clip(-MOST_STEP, MOST_STEP)
    return _fitted(coordinates, rays, forearms, is_seen)


def follow_hands(rays: Rays, forearms: Forearms, last: Mapping[int, Floats]) -> FittedHand:
    """One instant of several hands, whose rows are the rays' places. `last` has the coordinates of some."""
    start = np.array([last.get(row, _RELAXED) for row in range(len(forearms.wrists))])
    coordinates, is_seen = start.copy(), _is_seen(rays, len(start))
    holding = np.where(np.arange(len(_RELAXED)) == _ANGLES, 1.0, HOLDING_M**2)
    for outlier_m in LIVE_OUTLIERS_M:
        blocks, gradient = _equations(coordinates, rays, forearms, is_seen, outlier_m)
        step = np.linalg.solve(
            blocks + np.diag(holding), (gradient + holding * (start - coordinates))[..., None]
        )
        coordinates += step[..., 0].clip(-MOST_STEP, MOST_STEP)
    return _fitted(coordinates, rays, forearms, is_seen)


def _is_seen(rays: Rays, frames: int) -> Flags:
    return np.asarray(rays.views(frames)[:, 0] >= TWO_VIEWS)


def _placed(coordinates: Floats, forearms: Forearms) -> tuple[Floats, Floats]:
    """(n, 21, 3) joints in the world, and their (n, 21, 3, coordinates) derivatives."""
    joints, by_angles = posed_hands(coordinates[:, :_ANGLES])
    frames = (forearms.frames * np.exp(coordinates[:, _ANGLES, None, None]))[:, None]
    spokes = frames @ joints[..., None]
    by_offset = np.broadcast_to(np.eye(3), (*joints.shape, 3))
    derivatives = np.concatenate([frames @ by_angles, spokes, by_offset], axis=-1)
    return (forearms.wrists + coordinates[:, -3:])[:, None] + spokes[..., 0], derivatives


def _equations(
    coordinates: Floats, rays: Rays, forearms: Forearms, is_seen: Flags, outlier_m: float
) -> tuple[Floats, Floats]:
    """Each row's block of the normal equations, and its right-hand side."""
    joints, derivatives = _placed(coordinates, forearms)
    information, force = rays.terms(joints, outlier_m)
    flat = (derivatives * is_seen[:, None, None, None]).reshape(len(joints), REST.size, -1).swapaxes(1, 2)
    blocks = flat @ (information @ derivatives).reshape(len(joints), REST.size, -1)
    beyond = coordinates - coordinates.clip(_LOWEST, _HIGHEST)
    priors = _RELAXING_M**2 + LIMIT_M**2 * (beyond != 0)
    gradient = (flat @ force.reshape(len(joints), -1, 1))[..., 0] + _RELAXING_M**2 * (_RELAXED - coordinates)
    return blocks + priors[:, None] * np.eye(len(_RELAXED)), gradient - LIMIT_M**2 * beyond


def _fitted(coordinates: Floats, rays: Rays, forearms: Forearms, is_seen: Flags) -> FittedHand:
    joints = raw = _placed(coordinates.clip(_LOWEST, _HIGHEST), forearms)[0]
    for outlier_m in OUTLIERS_M[-3:-1]:
        raw = triangulated(rays, raw, outlier_m)
    raw = np.where(is_seen[:, None, None], raw - forearms.wrists[:, None], np.nan)
    return FittedHand(coordinates, (joints - joints[:, :1])[:, 1:], raw[:, 1:])
