"""Which way is up, from several witnesses: bodies, free fall, the cameras' mounts, upright lines and feet.

Each witness names directions that it holds to be level, and how sure it is. Up is square to them all.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from steadypose.calibrate.bodies import STRAIGHT, Bodies
from steadypose.fusion.records import ADULT_M
from steadypose.geometry.camera import Camera
from steadypose.geometry.kinematics import unit
from steadypose_common.arrays import Floats, Indices

SIDE_LEAN = np.radians(1.5)
"""Someone who stands straight and faces one way tends to lean sideways by so much."""
FORWARD_LEAN = np.radians(4.0)
"""They tend to lean forwards by so much."""
BENT_SIDE_LEAN = np.radians(3.0)
"""Someone who stoops, squats or sits tends to lean sideways by so much."""
BENT_FORWARD_LEAN = np.radians(25.0)
"""They tend to lean forwards by so much."""
HEADINGS = 6
"""A person's errors hardly change until they turn, so they count once for each of so many headings."""
ROLL = np.radians(2.5)
"""A camera is usually mounted with its rows or its columns level to within this."""
FALL_S = 0.3
"""A body falls freely if it keeps the acceleration of gravity for this time."""
GRAVITY_M_S2 = 9.81
FALL_TOLERANCE = 0.25
"""Its acceleration may be off by this share."""
FALL_LEAN = np.radians(3.0)
"""Swinging limbs make a fall seem to lean by so much."""
LINE_PX = 0.7
"""The ends of a line are found to within this."""
LINE_LEAN = np.radians(0.5)
"""An upright line in a room is upright to within this."""
LINE_SEARCH = np.radians(12.0)
"""Up is sought among the lines within this angle of the expected one."""
FEWEST_LINES = 6
"""A camera's lines count if so many of them agree."""
CAMERA_AIM = np.radians(0.7)
"""All the lines of one camera share at least this error in its calibration."""
FOOT_SD = 0.015
"""The planted ankles on one patch of floor are off by this share of a height."""
PATCH = 0.3
"""A patch is this share of a height across."""
FLOOR_SLOPE = np.radians(0.4)
"""A floor that passes for level may slope by so much, or seem to by a network's steady errors."""
BOUND_SDS = 2.5
"""A stated error is so many standard deviations along the worse direction."""


class Testimony(NamedTuple):
    directions: Floats
    """(n, 3) unit vectors that are level."""
    deviations: Floats
    """(n,) the radians by which each may slope."""

    @classmethod
    def of_normal(cls, normals: Floats, deviation: Floats) -> "Testimony":
        """The witness of up, from (n, 3) directions that are upright."""
        across = np.linalg.svd(normals[:, None])[2][:, 1:] if len(normals) else np.empty((0, 2, 3))
        return cls(across.reshape(-1, 3), np.repeat(deviation, 2))


class Up(NamedTuple):
    direction: Floats
    covariance: Floats
    """(3, 3) that of the direction, if the witnesses are as good as they claim."""
    scatter: float = 1.0
    """They disagree so many times as much as that, which widens a bound that is stated."""

    @property
    def bound_deg(self) -> float:
        return min(BOUND_SDS * math.degrees(math.sqrt(np.linalg.eigvalsh(self.covariance)[-1])), 90.0)

    def agrees_with(self, testimony: Testimony) -> bool:
        directions, deviations = testimony
        variances = deviations**2 + np.einsum("ni,ij,nj->n", directions, self.covariance, directions)
        return bool(((directions @ self.direction) ** 2 < BOUND_SDS**2 * variances).all())

    def testimony(self, shared: float) -> Testimony:
        """The same knowledge, with a further error that all its sources share."""
        variances, directions = np.linalg.eigh(self.covariance)
        level = directions.T[1:] - np.outer(self.direction @ directions[:, 1:], self.direction)
        return Testimony(unit(level), np.sqrt(variances[1:] + shared**2))


def up_by(testimonies: Iterable[Testimony], guess: Floats, steps: int = 12) -> Up:
    """A witness who is far from the others hardly counts. With too few of them the `guess` stands."""
    vague = Testimony.of_normal(guess[None], np.array([1.0]))
    directions, deviations = map(np.concatenate, zip(vague, *testimonies, strict=True))
    up = guess
    for step in range(steps):
        lenience = 2.0 + 8.0 * max(1 - 2 * step / steps, 0) * (steps > 4)
        weights = 1 / (deviations**2 + (directions @ up / lenience) ** 2)
        values, vectors = np.linalg.eigh(directions.T * weights @ directions)
        up = vectors[:, 0] * np.sign(vectors[:, 0] @ guess)
    # Each witness counts by the slope of Cauchy's influence function, less up's two unknowns and the guess.
    shares = weights * deviations**2
    redundancy = shares @ (2 * shares - 1) - 2 - len(vague.directions)
    scatter = math.sqrt(max(values[0] / max(redundancy, 1), 1))
    return Up(up, vectors[:, 1:] / values[1:] @ vectors[:, 1:].T, scatter)


def _group_means(values: Floats, *keys: Indices) -> Floats:
    _, groups, counts = np.unique(np.column_stack(keys), axis=0, return_inverse=True, return_counts=True)
    return np.stack([np.bincount(groups.ravel(), column) / counts for column in values.T], axis=1)


def _level_axes(up: Floats) -> Floats:
    return np.linalg.svd(up[None])[2][1:]


def by_bodies(bodies: Bodies, guess: Floats) -> Testimony:
    """People hardly lean to a side, even if they stoop or sit."""
    bodies = bodies.rows(bodies.axes @ guess > np.cos(np.radians(60)))  # The others lie, or are upside down.
    headings = np.floor(np.arctan2(*(bodies.lefts @ _level_axes(guess).T).T) * HEADINGS / (2 * np.pi))
    is_straight = bodies.straightness > STRAIGHT
    columns = np.column_stack([bodies.axes, bodies.lefts, is_straight])
    means = _group_means(columns, bodies.identity, headings.astype(int), is_straight.astype(int))
    forwards = unit(np.cross(means[:, 3:6], means[:, :3]))
    sides, is_straight = unit(np.cross(means[:, :3], forwards)), means[:, 6] > 0
    leans = np.where(is_straight, [[SIDE_LEAN], [FORWARD_LEAN]], [[BENT_SIDE_LEAN], [BENT_FORWARD_LEAN]])
    return Testimony(np.concatenate([sides, forwards]), leans.ravel())


def by_falls(people: Iterable[Bodies], guess: Floats, height: float) -> Testimony:
    """In a jump, the centre of mass accelerates straight down, whatever the ground is like."""
    normals, deviations, gravity = [], [], GRAVITY_M_S2 * height / ADULT_M
    for own in (it.rows(np.isfinite(it.centres[:, 0])) for it in people):
        centres, ends, free = own.centres, np.searchsorted(own.time, own.time + FALL_S) + 1, 0
        drops = (
            2 * centres[(np.arange(len(ends)) + ends - 1).clip(max=2 * len(ends) - 2) // 2] - centres
        ) @ guess
        drops -= centres[ends.clip(max=len(ends)) - 1] @ guess
        for first in np.flatnonzero(
            (drops > (1 - FALL_TOLERANCE) * gravity * FALL_S**2 / 4) & (ends <= len(ends))
        ):
            times = own.time[first : ends[first]] - own.time[first]
            if first < free or len(times) < 6 or times[-1] > 1.5 * FALL_S:
                continue
            terms, covariances = np.polyfit(times, centres[first : ends[first]], 2, cov=True)
            if abs(2 * np.linalg.norm(terms[0]) / gravity - 1) < FALL_TOLERANCE:
                free = ends[first]
                normals.append(unit(-terms[0]))
                deviations.append(math.hypot(FALL_LEAN, 2 * math.sqrt(covariances[0, 0].max()) / gravity))
    return Testimony.of_normal(np.reshape(normals, (-1, 3)), np.array(deviations))


def by_mounts(cameras: Iterable[Camera], guess: Floats) -> Testimony:
    sides = [min(it.rotation[:2], key=lambda side: abs(side @ guess)) for it in cameras]
    return Testimony(np.array(sides), np.full(len(sides), ROLL))


def by_lines(ends: Floats, pixel: float, guess: Floats, aim: float = 0.0) -> Testimony:
    """The witness of up, from one camera's (lines, 2, 3) rays to the ends of straight edges.

    A `pixel` spans so many radians, and the camera's `aim` has this standard deviation.
    """
    normals = np.cross(ends[:, 0], ends[:, 1])
    lengths = np.linalg.norm(normals, axis=1)
    normals, deviations = unit(normals), np.hypot(LINE_PX * pixel / lengths, LINE_LEAN)
    # A level edge that runs straight away from the camera looks upright, and does no harm.
    near = (np.abs(normals @ guess) < LINE_SEARCH) & (np.abs(ends.mean(axis=1) @ guess) < 0.9)
    normals, deviations = normals[near], deviations[near]
    tilts = np.linspace(-LINE_SEARCH, LINE_SEARCH, 49)
    tried = unit(guess + np.stack(np.meshgrid(tilts, tilts), axis=-1).reshape(-1, 2) @ _level_axes(guess))
    support = (np.exp(-((tried @ normals.T / deviations) ** 2) / 2) / deviations).sum(axis=1)
    is_upright = np.abs(normals @ tried[support.argmax()]) < 2 * deviations
    # Lines that lie any way round, as in a hedge, agree by chance in proportion to their tolerance.
    if is_upright.sum() < FEWEST_LINES + 2 * (2 * deviations / LINE_SEARCH).sum():
        return Testimony(np.empty((0, 3)), np.empty(0))
    lines = Testimony(normals[is_upright], deviations[is_upright])
    return up_by([lines], tried[support.argmax()], steps=3).testimony(max(aim, CAMERA_AIM))


def by_feet(ankles: Floats, guess: Floats, height: float) -> Testimony:
    """The plane through (n, 3) lower ankles. On stairs or a ramp it disagrees with the other witnesses."""
    patches = _group_means(ankles, *np.floor(ankles @ _level_axes(guess).T / (PATCH * height)).astype(int).T)
    level, places = _level_axes(guess), (patches - np.median(patches, axis=0)) / (FOOT_SD * height)
    rows, weights = np.column_stack([places @ level.T, np.ones(len(places))]), np.ones(len(places))
    for _ in range(10):
        covariance = np.linalg.inv(rows.T * weights @ rows + np.diag([1.0, 1.0, 0.0]))
        terms = covariance @ (rows.T * weights) @ (places @ guess)
        weights = 1 / (1 + (rows @ terms - places @ guess) ** 2 / 4)
    return Up(unit(guess - terms[:2] @ level), level.T @ covariance[:2, :2] @ level).testimony(FLOOR_SLOPE)
