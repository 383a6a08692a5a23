"""The relative pose of two cameras, from people of whom it is not known who is who.

Guesses at who is who in a few instants each give an epipolar geometry. The right one fits all instants.
"""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from steadypose.core.scene import Instant
from steadypose.fusion.records import ADULT_BONES_M, BONES
from steadypose.geometry.camera import Camera
from steadypose.geometry.kinematics import unit
from steadypose.timing.films import Film
from steadypose_common.arrays import Floats
from steadypose_proto.skeletons import Skeleton

INSTANTS = 48
GUESSES = 400
PAIRINGS_A_GUESS = 2
POLISHED = 6
POLISH_ROUNDS = 5
FEWEST_JOINTS = 8
USUAL_FOCAL_LENGTH = 0.75
"""A phone's focal length is about this share of its picture's longer side."""
FOCAL_LENGTHS = (0.35, 0.6, 1.0, 1.7)
"""These shares are tried, which give views from 110 to 33 degrees."""
MISFIT = 0.05
"""This is the mean epipolar distance, as a share of a person's size in the picture, of someone else."""


class Pair(NamedTuple):
    first: Camera
    """This camera is at the origin, unturned."""
    second: Camera
    """This camera is at a distance that makes the people of ordinary size."""
    score: float
    """This is how many people it explains in an instant, less where the cameras look along one line."""


class _Pairings(NamedTuple):
    """Each detection of one camera with each of the other's in the same instant."""

    a: Floats
    """(pairings, joints, 3) rays."""
    b: Floats
    weights: Floats
    """(pairings, joints)."""
    rows: Floats
    """(pairings, 2): which detections."""


def _equations(a: Floats, b: Floats) -> Floats:
    """The (pairings, joints, 9) terms whose products with a fundamental matrix are the epipolar residuals."""
    return (b[..., :, None] * a[..., None, :]).reshape(*a.shape[:2], 9)


class _Geometries:
    """Solves and scores many epipolar geometries of the same pairings."""

    def __init__(self, pairings: _Pairings) -> None:
        a, b, weights, self._rows = pairings
        self._equations, self._shares = _equations(a, b), weights / weights.sum(axis=1, keepdims=True)
        sizes = [4 * np.sqrt(_spread(rays, weights))[:, None] for rays in (a, b)]
        self._centres = a.mean(axis=1) * sizes[1], b.mean(axis=1) * sizes[0]
        """Each is a person's mean ray, times their size in the other picture, where its epipolar line is."""
        self._whiteners = [
            np.linalg.inv(np.linalg.cholesky(seen.T @ seen / len(seen) + 1e-12 * np.eye(3)))
            for seen in (a[weights > 0], b[weights > 0])
        ]
        whitened = _equations(a @ self._whiteners[0].T, b @ self._whiteners[1].T)
        self._squares = ((whitened * weights[..., None]).swapaxes(1, 2) @ whitened).reshape(-1, 81)

    def solved(self, sample_weights: Floats) -> Floats:
        """The (guesses, 3, 3) matrices of the eight-point algorithm, one for each row of `sample_weights`."""
        whitened = np.linalg.eigh((sample_weights @ self._squares).reshape(-1, 9, 9))[1][..., 0]
        return self._whiteners[1].T @ whitened.reshape(-1, 3, 3) @ self._whiteners[0]

    def fits(self, matrices: Floats) -> Floats:
        """The (guesses, pairings) fits, from 1 down to 0. One is 0 where a detection has a better partner."""
        lines = np.concatenate(
            [matrices @ self._centres[0].T, (self._centres[1] @ matrices).swapaxes(1, 2)], 1
        )
        scales = np.sqrt(np.einsum("gip,gip->pg", lines, lines))
        residuals = (self._equations.reshape(-1, 9) @ matrices.reshape(-1, 9).T).reshape(
            *self._shares.shape, -1
        )
        np.minimum(np.abs(residuals, out=residuals), 2 * MISFIT * scales[:, None], out=residuals)
        fits = (1 - (self._shares[:, None] @ residuals)[:, 0] / scales / MISFIT).clip(0)
        best = np.ones(fits.shape, bool)
        for rows in self._rows.T:
            highest = np.zeros((rows.max() + 1, len(matrices)))
            np.maximum.at(highest, rows, fits)
            best &= fits >= highest[rows]
        return (fits * best).T


def _spread(rays: Floats, weights: Floats) -> Floats:
    seen = (weights > 0)[..., None]
    centres = (rays * seen).sum(axis=1, keepdims=True) / seen.sum(axis=1, keepdims=True)
    return (((rays - centres) * seen) ** 2).sum(axis=(1, 2)) / seen.sum(axis=(1, 2)) + 1e-12


def _pairings(a: Film, b: Film, lag: int, instants: int) -> tuple[_Pairings, int]:
    """The pairings in at most so many instants, spread over those with people in both films; and their
    number.
    """
    shared = np.intersect1d(a.frames, b.frames - lag)
    shared = shared[:: len(shared) // instants + 1]
    ours, theirs = np.flatnonzero(np.isin(a.frames, shared)), np.flatnonzero(np.isin(b.frames - lag, shared))
    rows = np.argwhere(a.frames[ours, None] == b.frames[theirs] - lag)
    weights = np.minimum(a.weights[ours[rows[:, 0]]], b.weights[theirs[rows[:, 1]]])
    rows, weights = rows[enough := (weights > 0).sum(axis=1) >= FEWEST_JOINTS], weights[enough]
    rays = a.rays[ours[rows[:, 0]]].swapaxes(1, 2), b.rays[theirs[rows[:, 1]]].swapaxes(1, 2)
    return _Pairings(*rays, weights, rows), len(shared)


def with_focal_length(camera: Camera, share: float) -> Camera:
    """With an ideal lens, whose focal length is this share of the picture's longer side."""
    focal, (cx, cy) = share * max(camera.size), (np.array(camera.size) - 1) / 2
    matrix = np.array([[focal, 0, cx], [0, focal * camera.matrix[1, 1] / camera.matrix[0, 0], cy], [0, 0, 1]])
    return replace(camera, matrix=matrix, distortions=np.zeros(4))


def unknown_lens(name: str, size: tuple[int, int], pixel_aspect: float = 1.0) -> Camera:
    """`pixel_aspect` is a pixel's width over its height."""
    camera = Camera(name, size, np.diag([1.0, pixel_aspect, 1.0]), np.eye(3), np.zeros(3))
    return with_focal_length(camera, USUAL_FOCAL_LENGTH)


class Matching(NamedTuple):
    pairings: _Pairings
    """One epipolar geometry explains these."""
    people: float
    """It explains so many people in an instant."""
    share: float
    """It explains this share of the people whom both cameras see."""
    geometry: Floats
    """(3, 3) the fundamental matrix between the two cameras' rays."""


def matching(
    a: Film,
    b: Film,
    lag: int = 0,
    instants: int = INSTANTS,
    guesses: int = GUESSES,
    known: Sequence[Floats] = (),
) -> Matching | None:
    """The matching of two unturned cameras. It needs neither's lens, but for strong distortion.

    Geometries that are `known` from other lags are tried beside the guesses.
    """
    pairings, shared = _pairings(a, b, lag, instants)
    if len(pairings.rows) < 2 * PAIRINGS_A_GUESS:
        return None
    rivals = np.prod([np.bincount(rows)[rows] for rows in pairings.rows.T], axis=0)
    odds = (1 / rivals) / (1 / rivals).sum()  # a guess is likelier to be right where there are few people
    sample_weights = np.random.default_rng(0).multinomial(PAIRINGS_A_GUESS, odds, guesses).astype(float)
    solver = _Geometries(pairings)
    for tried in [known, *[()] * (POLISH_ROUNDS - 1)]:
        geometries = np.array([*solver.solved(sample_weights), *tried])
        fits = solver.fits(geometries)
        sample_weights = fits[best := np.argsort(-fits.sum(axis=1), kind="stable")[:POLISHED]] ** 2
    matched, total = sample_weights[0] > sample_weights[0].max() / 4, float(np.sqrt(sample_weights[0]).sum())
    possible = min(len(np.unique(rows)) for rows in pairings.rows.T)
    found = _Pairings(*(values[matched] for values in pairings))
    return Matching(found, total / shared, total / possible, geometries[best[0]])


def pair_up(
    first: Camera,
    second: Camera,
    skeleton: Skeleton,
    instants: Sequence[Instant],
    unknown: Collection[str] = (),
) -> Pair | None:
    """An `unknown` lens gets the focal length under which the bodies are most human."""
    shared = [it for it in instants if all(len(it.views.get(own.name, ())) for own in (first, second))]
    shared = shared[:: len(shared) // INSTANTS + 1]
    a, b = (
        Film.of(
            own.posed(np.eye(3), np.zeros(3)), skeleton, dict(enumerate(it.views[own.name] for it in shared))
        )
        if shared
        else None
        for own in (first, second)
    )
    if not (a and b and (found := matching(a, b, instants=INSTANTS + 1))):
        return None
    lenses = [
        [with_focal_length(camera, it) for it in FOCAL_LENGTHS] if camera.name in unknown else [camera]
        for camera in (first, second)
    ]
    tried = [_posed(found, (first, second), pair) for pair in itertools.product(*lenses)]
    return min(filter(None, tried), key=lambda it: it[1], default=[None])[0]


def _posed(
    found: Matching, traced: tuple[Camera, Camera], lenses: tuple[Camera, ...]
) -> tuple[Pair, float] | None:
    """The pair with these lenses in place of those that traced the rays; and how inhuman the bones then
    are.
    """
    matched = found.pairings
    usable = (matched.weights > 0) & (np.minimum(matched.a[..., 2], matched.b[..., 2]) > 0.1)
    if usable.sum() < 4 * FEWEST_JOINTS:
        return None
    gains = [old.matrix[0, 0] / new.matrix[0, 0] for old, new in zip(traced, lenses, strict=True)]
    a, b = (
        gain * rays[usable][:, :2] / rays[usable][:, 2:]
        for gain, rays in zip(gains, matched[:2], strict=True)
    )
    limit = MISFIT * float(np.median(np.sqrt(_spread(matched.a, matched.weights)))) * gains[0]
    essential, inliers = cv2.findEssentialMat(a, b, np.eye(3), cv2.USAC_ACCURATE, 0.999, limit, 200)
    if essential is None or essential.shape != (3, 3):
        return None
    count, rotation, translation, _ = cv2.recoverPose(essential, a, b, np.eye(3), mask=inliers)
    points = cv2.triangulatePoints(np.eye(3, 4), np.column_stack([rotation, translation]), a.T, b.T)
    joints = np.full(matched.a.shape, np.nan)
    joints[usable] = (points[:3] / points[3]).T
    bones = BONES[: len(ADULT_BONES_M)]
    sizes = np.linalg.norm(joints[:, bones[:, 0]] - joints[:, bones[:, 1]], axis=-1) / ADULT_BONES_M
    if not (sizes > 0).any() or not count:
        return None
    size = np.nanmedian(sizes)
    rays = (unit(np.column_stack([it, np.ones(len(it))])) for it in (a, b))
    parallax = np.median(np.linalg.norm(np.cross(next(rays), next(rays) @ rotation), axis=-1))
    centre = -rotation.T @ translation.ravel() / size
    posed = lenses[0].posed(np.eye(3), np.zeros(3)), lenses[1].posed(np.asarray(rotation, float), centre)
    unlike = np.abs(np.log(sizes[sizes > 0] / size)).clip(max=0.5).mean() * len(a) / count
    return Pair(*posed, found.people * count / len(a) * float(parallax)), float(unlike)
