"""Gauss-Newton steps on a stretch of frames."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.linalg import solveh_banded

from steadypose.body.coordinates import (
    ARMS_AND_HEAD,
    HIGHEST,
    LOWEST,
    RELAXING_M,
    SMOOTHING_M,
    TRUNK_AND_LEGS,
    TURNS,
    CoordinateGroup,
    Posture,
)
from steadypose.body.equations import ON_SOLE, advance, inverse_diagonals, normal_equations, place
from steadypose.body.measurements import Measurements, Terms
from steadypose.geometry.face import FACE_JOINTS
from steadypose.geometry.humanoid import BONES, Physique, Pose
from steadypose.geometry.kinematics import rotated
from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError
from steadypose_proto.skeletons import HALPE26

GRIP_S = 4.0
"""A planted foot's speed costs as much as the distance that it would slide in this time."""
MOST_DEPTH_M = 0.002
"""A sole may be this far under the floor, which is too little to see."""
MOST_SLIDE_M_S = 0.015
"""A planted sole may slide this fast, for the same reason."""
MOST_TURN = math.radians(27)
"""A bone that turns farther between frames reads as a flip."""
SLOWEST_RATE = 25.0
"""At lower frame rates a bone may turn farther in proportion."""
MOST_EXTRA_STEPS = 10
"""At most so many further steps slow such turns and settle the feet. Few tracks need more than three."""
FIRST_RESTRAINT_M = 0.08
"""Too fast a turn is first damped with this lever."""
FIRMER = 3.0
"""Its weight then grows by this factor each time."""
SHARED_S = 0.05
"""Frames within about this time of each other share what they show of a joint."""
USUAL_NOISE_M = 0.01
"""The priors have their full weight against measurements that are so far off."""
LEAST_PRIOR_SHARE = 0.2
"""So much of them remains against exact measurements, to decide what those leave open."""
LEAST_NOISE_M = 0.005
"""Views that agree better than this do so by chance, or because they are too few to disagree."""


@dataclass
class BodySolver:
    """Moves `posture` in place, all but its first `held` frames."""

    physique: Physique
    posture: Posture
    held: int
    measurements: Measurements
    frame_s: float
    smoothing_s: float
    """An acceleration costs as much as its product with the square of this."""
    damping_s: float
    """A speed costs as much as its product with this."""

    def __post_init__(self) -> None:
        frames, joints = len(self.posture.coordinates), len(HALPE26)
        self._grips, self._floor = np.zeros((frames + 1, joints)), np.full(frames, -np.inf)
        self._damping = np.tile((SMOOTHING_M * self.damping_s / self.frame_s) ** 2, (frames, 1))
        self._prior_share = 1.0
        self._sank = np.zeros((frames, joints), bool)
        self._axes = np.empty((*self.posture.coordinates.shape, 3))
        self.pose = _empty_pose(frames)
        self._move(np.zeros((frames, 6)), 0)

    def weigh_priors(self) -> None:
        """From now on the priors count less if the measurements fit better than a network's usually do."""
        noise_m = self.measurements.noise_m(self.pose.joints)
        self._prior_share = min(max(noise_m / USUAL_NOISE_M, LEAST_PRIOR_SHARE), 1.0)

    def ground(self, planted: NDArray[np.bool_], floor: Floats) -> None:
        """From now on, (frames, 26) joints stay where they were a frame before, and soles above the floor."""
        self._grips[1:-1], self._floor = planted[1:] * (GRIP_S / self.frame_s) ** 2, floor

    def settle(self, outlier_m: float) -> None:
        """Step on until no bone flips and the feet have converged."""
        most = min(MOST_TURN * max(1, SLOWEST_RATE * self.frame_s), math.pi)
        for _ in range(MOST_EXTRA_STEPS):
            if not self._restrain(most) and self._is_grounded():
                return
            for part in (TRUNK_AND_LEGS, ARMS_AND_HEAD):
                self.step(part, outlier_m)

    def _is_grounded(self) -> bool:
        joints, held = self.pose.joints, self.held
        depths = self._floor[held:, None] - joints[held:, ON_SOLE, 2]
        first = max(held, 1)
        moves = np.diff(joints[first - 1 :], axis=0)[self._grips[first:-1] > 0]
        return depths.max() < MOST_DEPTH_M and np.abs(moves).max(initial=0) < MOST_SLIDE_M_S * self.frame_s

    def _restrain(self, most: float) -> bool:
        """Damp more firmly what turns a bone by over `most` from one frame to the next, if anything does."""
        rotations = self.pose.rotations
        cosines = (np.einsum("fbij,fbij->fb", rotations[1:], rotations[:-1]) - 1) / 2
        hasty = (cosines < np.cos(most)) @ TURNS
        hasty[: max(self.held - 1, 0)] = False
        firmer = np.maximum(FIRMER * self._damping[1:], FIRST_RESTRAINT_M**2)
        self._damping[1:] = np.where(hasty, firmer, self._damping[1:])
        return bool(hasty.any())

    def deviations(self, outlier_m: float) -> Floats:
        """(frames, coordinates) standard deviations, by how far the measurements are from the body.

        A network errs alike in neighbouring frames, so those fill each other's gaps and add nothing else.
        """
        terms = self.measurements.terms(self.pose.joints, outlier_m)
        shared = ndimage.gaussian_filter1d(terms.information, SHARED_S / self.frame_s, axis=0, mode="nearest")
        within = self.posture.coordinates.clip(LOWEST, HIGHEST)  # A limit that holds an angle is no evidence.
        variances = np.empty(self.posture.coordinates.shape)
        for part in (ARMS_AND_HEAD, TRUNK_AND_LEGS):
            band, _ = self._equations(part, within, Terms(shared, terms.force), 0 * self._damping, 0.0)
            inverse_diagonals(band, own := np.empty((len(variances), part.end - part.first)))
            variances[:, part.first : part.end] = own
        return max(self.measurements.noise_m(self.pose.joints), LEAST_NOISE_M) * np.sqrt(variances)

    def _equations(
        self, part: CoordinateGroup, coordinates: Floats, terms: Terms, damping: Floats, smoothing_s: float
    ) -> tuple[Floats, Floats]:
        """The band and the (frames, n) right-hand side."""
        frames, n = len(self._axes), part.end - part.first
        band, gradient = np.zeros((frames * n, 2 * n + 1)), np.zeros((frames, n))
        normal_equations(
            coordinates,
            self.pose.places,
            self.pose.joints,
            self._axes,
            *terms,
            self._grips,
            self._floor,
            self._sank,
            (self._prior_share * RELAXING_M) ** 2,
            SMOOTHING_M**2 * (smoothing_s / self.frame_s) ** 4,
            damping,
            part.first,
            part.chains,
            np.empty((2, len(part.chains), 3, n)),
            band,
            gradient,
        )
        return band, gradient

    def step(self, part: CoordinateGroup, outlier_m: float) -> None:
        terms, n = self.measurements.terms(self.pose.joints, outlier_m), part.end - part.first
        band, steps = self._equations(part, self.posture.coordinates, terms, self._damping, self.smoothing_s)
        free, band = steps[self.held :].ravel(), band[self.held * n :].T
        try:
            free[:] = solveh_banded(band, free, overwrite_ab=True, lower=True, check_finite=False)
        except np.linalg.LinAlgError:
            raise InputError(f"no body can be fitted to legs of {self.physique.leg_m:.3g} m") from None
        steps[: self.held] = 0
        self._move(steps, part.first)

    def _move(self, steps: Floats, first: int) -> None:
        advance(*self.posture, steps, first)
        place(*self.posture, *self.physique, *self.pose, self._axes)


def pose_of(physique: Physique, posture: Posture) -> Pose:
    pose = _empty_pose(len(posture.coordinates))
    place(*posture, *physique, *pose, np.empty((*posture.coordinates.shape, 3)))
    return pose


def _empty_pose(frames: int) -> Pose:
    return Pose(*(np.empty((frames, *it)) for it in ((len(BONES), 3), (len(BONES), 3, 3), (len(HALPE26), 3))))


def with_heads(joints: Floats, heads: Floats, physique: Physique) -> Floats:
    """(frames, 26, 3) joints, with the face turned about its middle by any known (frames, 3, 3) `heads`."""
    if np.isnan(heads).all():
        return joints
    faces = joints[:, FACE_JOINTS]
    seats, known = rotated(heads[:, None], physique.seats[FACE_JOINTS]), np.isfinite(faces)
    with np.errstate(invalid="ignore"):
        turned = seats + np.nansum(faces - seats, axis=1, keepdims=True) / known.sum(axis=1, keepdims=True)
    joints = joints.copy()
    joints[:, FACE_JOINTS] = np.where(np.isfinite(turned + seats) & known, turned, faces)
    return joints
