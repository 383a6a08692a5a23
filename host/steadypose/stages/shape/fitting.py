"""Fits the capsule body to a person's part of the hull.

Each capsule is a row of Gaussian beads. Voxels and beads are matched softly, each bead claiming about its
share of the volume, so an arm cannot hide in the trunk. The joints then move to bring the beads onto their
voxels, while bones keep their lengths. The beads start wide, and narrow.
"""

import numpy as np
from numpy.typing import NDArray

from steadypose.geometry.body import ADULT_RADII, CAPSULES, MIXES, capsule_ends
from steadypose_common.arrays import Floats, Singles
from steadypose_proto.skeletons import FEET, FLANKS, GIRDLES, HALPE26, LIMBS

BEADS = 4
BALANCE = 0.65
"""This says how strictly each bead gets its share, from 0 to 1."""
BALANCINGS = 2
"""The shares are evened out so many times in a round."""
OUTLIER_DENSITY = 0.02
"""The density of voxels that belong to no bead, such as a hull's phantoms, against a bead's own."""
STIFFNESS = 0.3
"""A bone's length counts this much against all the voxels together."""
INERTIA = 5e-4
"""A joint's start counts this much."""


_BRACES = (
    ("left_shoulder", "right_hip"),
    ("right_shoulder", "left_hip"),
    ("left_ear", "right_ear"),
    *((f"{a}_ear", f"{b}_shoulder") for a in ("left", "right") for b in ("left", "right")),
)
_BONES = np.array(HALPE26.pairs(LIMBS + GIRDLES + FLANKS + FEET + _BRACES))
_ALONG = ((np.arange(BEADS) + 0.5) / BEADS * 1.2 - 0.1)[:, None]
_BEAD_MIXES = (1 - _ALONG) * MIXES[:, :1] + _ALONG * MIXES[:, 1:]
"""(capsules, beads, 26)."""


def fit_body(
    points: Floats, start: Floats, error_m: float, rounds: int, build: Floats | None = None
) -> tuple[Floats, Floats]:
    """(26, 3) joints and (capsules,) radii, for (n, 3) points that fill a body evenly.

    `start` may be off by `error_m`. Bones keep the lengths that they have in `build`, or else in `start`.
    """
    build = start if build is None else build
    lengths = np.linalg.norm(np.subtract(*capsule_ends(build).swapaxes(0, 1)), axis=1)
    known, radii = np.isfinite(lengths), np.full(len(CAPSULES), np.nan)
    if not (known.any() and len(points)):
        return start, radii
    used = np.flatnonzero(MIXES[known].any(axis=(0, 1)))
    mixes, own_radii = _BEAD_MIXES[known].reshape(-1, len(HALPE26))[:, used], ADULT_RADII[known]
    shares = (own_radii**2 * (lengths[known] + own_radii)).repeat(BEADS)
    shares /= shares.sum()
    spreads = (own_radii**2 / 3 + (lengths[known] / BEADS) ** 2 / 24).repeat(BEADS)
    bones = _BONES[np.isin(_BONES, used).all(axis=1)]
    rests, bones = np.linalg.norm(np.subtract(*build[bones.T]), axis=1), np.searchsorted(used, bones)
    middle = points.mean(axis=0)
    cloud, joints = (points - middle).astype(np.float32), start[used] - middle
    scaling: Singles = np.ones(len(mixes), np.float32)
    for width in error_m / 3**0.5 * np.linspace(1, 0, rounds) ** 2:
        claims, scaling = _claims(cloud, mixes @ joints, spreads + width**2, shares, scaling)
        joints = _moved(joints, start[used] - middle, mixes, claims.sum(axis=1), claims @ cloud, bones, rests)
    fitted = np.full(start.shape, np.nan)
    fitted[used] = joints + middle
    radii[known] = _radii(
        cloud, capsule_ends(fitted)[known] - middle, claims.reshape(known.sum(), BEADS, -1).sum(axis=1)
    )
    return fitted, radii


def _claims(
    cloud: Floats, beads: Floats, spreads: Floats, shares: Floats, scaling: Singles
) -> tuple[Floats, Singles]:
    """(beads, points) soft assignments, which add up to about 1; and each bead's Sinkhorn scaling."""
    terms = (
        np.column_stack([beads, -(beads**2).sum(axis=1) / 2, np.full(len(beads), -0.5)]) / spreads[:, None]
    )
    homogeneous = np.column_stack([cloud, np.ones(len(cloud), np.float32), (cloud**2).sum(axis=1)])
    peaks = shares / spreads**1.5
    nearness = (
        np.exp((terms.astype(np.float32) @ homogeneous.T).clip(-30))
        * (peaks / np.median(peaks)).astype(np.float32)[:, None]
    )
    for _ in range(BALANCINGS):
        given = 1 / (scaling @ nearness + OUTLIER_DENSITY)
        got = nearness @ given
        scaling = ((shares * (scaling @ got) / (got + 1e-9)) ** BALANCE).clip(0.02, 50).astype(np.float32)
    claims = scaling[:, None] * nearness / (scaling @ nearness + OUTLIER_DENSITY)
    return claims / (claims.sum() + 1e-9), scaling


def _moved(
    joints: Floats,
    start: Floats,
    mixes: Floats,
    masses: Floats,
    moments: Floats,
    bones: NDArray[np.intp],
    rests: Floats,
) -> Floats:
    """One Gauss-Newton step."""
    reaches, rows = np.subtract(*joints[bones.T]), np.arange(len(bones))
    lengths, jacobian = np.linalg.norm(reaches, axis=1) + 1e-9, np.zeros((len(bones), *joints.shape))
    jacobian[rows, bones[:, 0]], jacobian[rows, bones[:, 1]] = (
        reaches / lengths[:, None],
        -reaches / lengths[:, None],
    )
    jacobian, weights = jacobian.reshape(len(bones), joints.size), mixes.T * masses @ mixes
    gradient = mixes.T @ moments - weights @ joints + INERTIA * (start - joints)
    matrix = (
        np.kron(weights + 4 * INERTIA * np.eye(len(joints)), np.eye(3)) + STIFFNESS * jacobian.T @ jacobian
    )
    return joints + np.linalg.solve(
        matrix, gradient.ravel() + STIFFNESS * jacobian.T @ (rests - lengths)
    ).reshape(-1, 3)


def from_axes(points: Floats, ends: Floats) -> Floats:
    """(segments, points) squared distances to (segments, 2, 3)."""
    starts, along = ends[:, 0], ends[:, 1] - ends[:, 0]
    reaches, squares = (
        along @ points.T - (along * starts).sum(axis=1)[:, None],
        (along**2).sum(axis=1)[:, None] + 1e-12,
    )
    shares = (reaches / squares).clip(0, 1)
    offsets = (points**2).sum(axis=1) - 2 * starts @ points.T + (starts**2).sum(axis=1)[:, None]
    return (offsets - shares * (2 * reaches - shares * squares)).clip(0)


def _radii(cloud: Floats, ends: Floats, claims: Floats) -> Floats:
    """A full cylinder's points are on average its radius over the root of two from its axis."""
    return np.sqrt(2 * (claims * from_axes(cloud, ends)).sum(axis=1) / (claims.sum(axis=1) + 1e-12))
