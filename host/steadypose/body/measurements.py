"""What a body is fitted to: points that were triangulated, or the cameras' rays themselves.

Either kind gives the same terms of the normal equations, with a Cauchy loss on each distance.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from steadypose.geometry.humanoid import median
from steadypose.kernels.compiler import entry, inline
from steadypose.kernels.vectors import (
    Vector,
    dot,
    inverse,
    minus,
    norm,
    plus,
    plus_identity,
    product,
    ray_to_point,
    scaled,
    vector,
)
from steadypose_common.arrays import Flags, Floats, Indices
from steadypose_proto.skeletons import HALPE26

FAR_M = 0.25
"""A joint that misses its ray by more counts as so far off, so that one outlier decides nothing."""

ANCHOR = 1e-3
"""This share of a joint's information ties it to where it was, which fixes its depth along a lone ray."""
IS_LEG = np.array([it.endswith(("hip", "knee", "ankle", "heel", "toe")) for it in HALPE26.joints])
TWINS = np.array(HALPE26.mirror)
_JUDGED = np.array(
    [it.startswith(("left", "right")) and not it.endswith(("eye", "ear")) for it in HALPE26.joints]
)


class Terms(NamedTuple):
    information: Floats
    """(frames, 26, 3, 3), where the identity stands for a joint that was seen well."""
    force: Floats
    """(frames, 26, 3), the right-hand side."""


class Influence(Protocol):
    def terms(self, joints: Floats, outlier_m: float) -> Terms:
        """The terms at these (frames, 26, 3) joints. A measurement `outlier_m` off has half its weight."""


class Measurements(Influence, Protocol):
    def noise_m(self, joints: Floats) -> float:
        """The usual distance of a measurement from these joints."""


class Points(NamedTuple):
    targets: Floats
    """(frames, 26, 3), all finite."""
    weights: Floats
    """(frames, 26), where 1 is a joint that was seen well."""

    def terms(self, joints: Floats, outlier_m: float) -> Terms:
        residuals = np.nan_to_num(self.targets - joints)
        weights = self.weights / (1 + np.einsum("fji,fji->fj", residuals, residuals) / outlier_m**2)
        return Terms(weights[..., None, None] * np.eye(3), weights[..., None] * residuals)

    def noise_m(self, joints: Floats) -> float:
        return _usual(np.linalg.norm(self.targets - joints, axis=-1)[self.weights > 0])


class Together(NamedTuple):
    main: Measurements
    others: Sequence[Influence]

    def noise_m(self, joints: Floats) -> float:
        return self.main.noise_m(joints)

    def terms(self, joints: Floats, outlier_m: float) -> Terms:
        information, force = self.main.terms(joints, outlier_m)
        for more in (it.terms(joints, outlier_m) for it in self.others):
            information += more.information
            force += more.force
        return Terms(information, force)


class Rays(NamedTuple):
    """Keypoints as rays, with a row for each person in each picture. Rows go by camera, and then by time."""

    cameras: Indices
    places: Floats
    """(rows,) when each picture was taken, in frames of the fit and fractions of one."""
    reaches: Floats
    """(rows,) the frames from each picture to its camera's next, over which its weight is shared out."""
    origins: Floats
    """(rows, 3)."""
    directions: Floats
    """(rows, 26, 3) unit vectors in the world."""
    weights: Floats
    """(rows, 26), which are 0 for a joint that was not found."""

    def rows(self, chosen: Indices | Flags) -> "Rays":
        return Rays(self.cameras[chosen], *(it[chosen] for it in self[1:]))

    def terms(self, joints: Floats, outlier_m: float) -> Terms:
        terms = Terms(np.zeros((*joints.shape, 3)), np.zeros(joints.shape))
        _add_rays(joints, *self[1:], outlier_m, *terms)
        return terms

    def noise_m(self, joints: Floats) -> float:
        return _usual(self.misses(joints)[..., 0])

    def views(self, frames: int) -> Floats:
        """(frames, 26) how many cameras see each joint. A camera counts in part next to a gap."""
        views = np.zeros((frames, self.weights.shape[1]))
        _count_views(self.places, self.reaches, self.weights, views)
        return views

    def misses(self, joints: Floats) -> Floats:
        """(rows, 2, 2) mean metres from the arms and the legs to their rays, as they are and exchanged.

        It is NaN for a half of which the row shows nothing that the (frames, 26, 3) `joints` have.
        """
        misses = np.empty((len(self.places), 2, 2))
        _measure_misses(joints, self.places, self.origins, self.directions, self.weights, misses)
        return misses


def _usual(distances: Floats) -> float:
    return float(np.nan_to_num(median(np.append(distances, np.nan))))


def joined(parts: list[Rays]) -> Rays:
    rays = Rays(*map(np.concatenate, zip(*parts, strict=True)))
    return rays.rows(np.lexsort((rays.places, rays.cameras)))


@inline
def _joint_at(joints: Floats, j: int, place: float) -> Vector:
    """A joint between two frames, on the parabola through the three nearest, or a line at either end."""
    last = len(joints) - 1
    f = min(int(max(place, 0.0) + 0.5), last)
    now, share = vector(joints[f, j]), place - f
    back, on = minus(now, vector(joints[max(f - 1, 0), j])), minus(vector(joints[min(f + 1, last), j]), now)
    back, on = back if f else on, on if f < last else back
    return plus(plus(now, on, share * (1 + share) / 2), back, share * (1 - share) / 2)


@inline
def _frames_around(place: float, reach: float, frames: int) -> tuple[int, int]:
    return max(int(place - reach + 1), 0), min(int(place + reach + 1), frames)


@entry
def _add_rays(
    joints: Floats,
    places: Floats,
    reaches: Floats,
    origins: Floats,
    directions: Floats,
    weights: Floats,
    outlier_m: float,
    information: Floats,
    force: Floats,
) -> None:
    for row in range(len(places)):
        first, end = _frames_around(places[row], reaches[row], len(joints))
        for j in range(joints.shape[1]):
            if not weights[row, j]:
                continue
            direction = vector(directions[row, j])
            residual = ray_to_point(_joint_at(joints, j, places[row]), vector(origins[row]), direction)
            squared = dot(residual, residual)
            for f in range(first, 0 if math.isnan(squared) else end):
                share = max(1 - abs(f - places[row]) / reaches[row], 0.0)
                weight = share * weights[row, j] / (1 + squared / outlier_m**2)
                for a in range(3):
                    force[f, j, a] -= weight * residual[a]
                    information[f, j, a, a] += weight
                    along = scaled(direction, weight * direction[a])
                    for b in range(3):
                        information[f, j, a, b] -= along[b]


@entry
def _count_views(places: Floats, reaches: Floats, weights: Floats, views: Floats) -> None:
    for row in range(len(places)):
        first, end = _frames_around(places[row], reaches[row], len(views))
        for f in range(first, end):
            share = max(1 - abs(f - places[row]) / reaches[row], 0.0)
            for j in range(views.shape[1]):
                views[f, j] += share * (weights[row, j] > 0)


@entry
def _measure_misses(
    joints: Floats, places: Floats, origins: Floats, directions: Floats, weights: Floats, misses: Floats
) -> None:
    totals = np.empty((2, 2))
    for row in range(len(places)):
        misses[row], totals[:] = 0.0, 0.0
        for j in range(joints.shape[1]):
            joint = _joint_at(joints, j, places[row])
            for exchanged in range(2 if _JUDGED[j] and not math.isnan(joint[0]) else 0):
                k, half = TWINS[j] if exchanged else j, 1 if IS_LEG[j] else 0
                miss = norm(ray_to_point(joint, vector(origins[row]), vector(directions[row, k])))
                misses[row, half, exchanged] += weights[row, k] * min(miss, FAR_M)
                totals[half, exchanged] += weights[row, k]
        for half in range(2):
            for exchanged in range(2):
                misses[row, half, exchanged] /= totals[half, exchanged]


def triangulated(rays: Rays, joints: Floats, outlier_m: float) -> Floats:
    """The joints after one Newton step towards their rays, each by itself."""
    moved = joints.copy()
    _newton_step(*rays.terms(joints, outlier_m), moved)
    return moved


@entry
def _newton_step(information: Floats, force: Floats, joints: Floats) -> None:
    for f in range(len(joints)):
        for j in range(joints.shape[1]):
            h = information[f, j]
            anchor = ANCHOR * (h[0, 0] + h[1, 1] + h[2, 2]) + 1e-12
            matrix = plus_identity((h[0, 0], h[1, 1], h[2, 2], h[0, 1], h[0, 2], h[1, 2]), anchor)
            step = product(inverse(matrix), vector(force[f, j]))
            for axis in range(3):
                joints[f, j, axis] += step[axis]
