"""Kernels of the body fit: forward kinematics, and the normal equations H x = g of one Gauss-Newton step.

Unknowns go frame by frame. No term joins frames more than two apart, so H is a band, kept as LAPACK's lower
form: `band[column, row - column]`.
"""

import math

import numpy as np
from numpy.typing import NDArray

from steadypose.body.coordinates import BONE_OF, COLUMNS, HIGHEST, LOWEST, MIDDLES, RELAXED
from steadypose.geometry.humanoid import CARRIERS, HEELS, PARENTS, SMALL_TOES, TOES
from steadypose.kernels.compiler import entry, inline, kernel
from steadypose.kernels.vectors import Vector, at, cross, dot, minus, norm, plus, put, rotated, scaled, vector
from steadypose_common.arrays import Floats

LIMIT_M = 3.0
"""This is the lever of an angle beyond its range: a degree costs as much as 5 cm from a joint."""
FLOOR_WEIGHT = 400.0
"""This is the weight of a sole's depth under the floor, against a joint's distance: 1 mm costs as much as 2
cm.
"""
STEP_M = 0.01
"""The lever of a step's own size, as in Levenberg's method, which keeps H positive definite."""
LARGEST_STEP = 0.6
"""A step turns by at most so many radians. The linear model holds no farther."""

_PARENTS = np.array(PARENTS)
ON_SOLE = np.isin(np.arange(len(CARRIERS)), HEELS + TOES + SMALL_TOES)
_BASIS = np.eye(3)


@inline
def _series(theta: Vector) -> Vector:
    """The coefficients of Rodrigues' formula, and with the last two those of its left Jacobian."""
    angle = norm(theta) + 1e-6
    sin, cos = math.sin(angle), math.cos(angle)
    return sin / angle, (1 - cos) / angle**2, (angle - sin) / angle**3


@inline
def _turned(theta: Vector, v: Vector, first: float, second: float) -> Vector:
    once = cross(theta, v)
    return plus(plus(v, once, first), cross(theta, once), second)


@inline
def _component(coordinates: Floats, column: int) -> float:
    return coordinates[column] if column >= 0 else 0.0


@entry
def place(
    coordinates: Floats,
    world_from_hips: Floats,
    offsets: Floats,
    seats: Floats,
    places: Floats,
    rotations: Floats,
    joints: Floats,
    axes: Floats,
) -> None:
    """Fill in a `Pose`, and (frames, coordinates, 3) `axes`, about which each coordinate turns its bone."""
    for f in range(len(coordinates)):
        own, turns = coordinates[f], rotations[f]
        places[f, 0, 0], places[f, 0, 1], places[f, 0, 2] = vector(own)
        for i in range(3):
            put(turns[0], i, at(world_from_hips[f], i))
            put(np.transpose(axes[f]), i, at(_BASIS, i))
            put(np.transpose(axes[f]), 3 + i, at(_BASIS, i))
        for b in range(1, len(offsets)):
            above, columns = turns[_PARENTS[b]], COLUMNS[b]
            put(
                np.transpose(places[f]),
                b,
                plus(vector(places[f, _PARENTS[b]]), rotated(above, vector(offsets[b])), 1.0),
            )
            theta = _component(own, columns[0]), _component(own, columns[1]), _component(own, columns[2])
            first, second, third = _series(theta)
            for i in range(3):
                column = _turned(theta, at(_BASIS, i), first, second)
                put(turns[b], i, rotated(above, rotated(MIDDLES[b], column)))
                if columns[i] >= 0:
                    axis = _turned(theta, at(_BASIS, i), second, third)
                    put(np.transpose(axes[f]), columns[i], rotated(above, rotated(MIDDLES[b], axis)))
        for j in range(len(seats)):
            b = CARRIERS[j]
            put(
                np.transpose(joints[f]),
                j,
                plus(vector(places[f, b]), rotated(turns[b], vector(seats[j])), 1.0),
            )


@entry
def advance(coordinates: Floats, world_from_hips: Floats, steps: Floats, first: int) -> None:
    """Add (frames, n) `steps` to the coordinates from `first` on, and sum the body's turns anew."""
    for f in range(len(steps)):
        largest = LARGEST_STEP
        for c in range(max(3 - first, 0), steps.shape[1]):
            largest = max(largest, abs(steps[f, c]))
        share = LARGEST_STEP / largest
        for c in range(steps.shape[1]):
            coordinates[f, first + c] += share * steps[f, c]
        if first:
            continue
        theta, now, before = scaled(vector(steps[f, 3:]), share), world_from_hips[f], world_from_hips[f - 1]
        sine, cosine = (0.0, 0.0, 0.0), -0.5
        a, b, _ = _series(theta)
        for i in range(3):
            put(now, i, _turned(theta, at(now, i), a, b))
            sine = plus(sine, cross(at(before, i), at(now, i)), 0.5)
            cosine += dot(at(before, i), at(now, i)) / 2
        turn = scaled(sine, math.atan2(norm(sine), cosine) / (norm(sine) + 1e-12))
        put(
            coordinates[:, 3:].T, f, plus(vector(coordinates[f - 1, 3:]), turn, 1.0) if f else (0.0, 0.0, 0.0)
        )


@kernel
def _add_priors(
    coordinates: Floats,
    first: int,
    relaxing: Floats,
    stiffness: Floats,
    damping: Floats,
    band: Floats,
    gradient: Floats,
) -> None:
    """Ranges, the relaxed pose, and weights on second differences in time and, by frame, on first ones."""
    frames, n = gradient.shape
    for f in range(frames):
        for i in range(n):
            c, row = first + i, f * n + i
            value = coordinates[f, c]
            excess = value - min(max(value, LOWEST[c]), HIGHEST[c])
            band[row, 0] += STEP_M**2 + relaxing[c] + LIMIT_M**2 * (excess != 0)
            gradient[f, i] -= relaxing[c] * (value - RELAXED[c]) + LIMIT_M**2 * excess
            if f >= 1:
                weight = damping[f, c]
                force = weight * (value - coordinates[f - 1, c])
                band[row, 0] += weight
                band[row - n, 0] += weight
                band[row - n, n] -= weight
                gradient[f, i] -= force
                gradient[f - 1, i] += force
            if f >= 2:
                weight = stiffness[c]
                force = weight * (value - 2 * coordinates[f - 1, c] + coordinates[f - 2, c])
                band[row, 0] += weight
                band[row - n, 0] += 4 * weight
                band[row - 2 * n, 0] += weight
                band[row - n, n] -= 2 * weight
                band[row - 2 * n, n] -= 2 * weight
                band[row - 2 * n, 2 * n] += weight
                gradient[f, i] -= force
                gradient[f - 1, i] += 2 * force
                gradient[f - 2, i] -= force


@inline
def _jacobian(joint: Vector, chain: NDArray[np.int_], places: Floats, axes: Floats, columns: Floats) -> int:
    """Fill in how the joint moves with each coordinate of its chain, and return their number."""
    count = 0
    while count < len(chain) and chain[count] >= 0:
        c = chain[count]
        axis = vector(axes[c])
        put(columns, count, axis if c < 3 else cross(axis, minus(joint, vector(places[BONE_OF[c]]))))
        count += 1
    return count


@entry
def normal_equations(
    coordinates: Floats,
    places: Floats,
    joints: Floats,
    axes: Floats,
    information: Floats,
    forces: Floats,
    grips: Floats,
    floor: Floats,
    sank: NDArray[np.bool_],
    relaxing: Floats,
    stiffness: Floats,
    damping: Floats,
    first: int,
    chains: NDArray[np.int_],
    jacobians: Floats,
    band: Floats,
    gradient: Floats,
) -> None:
    """Add every term to `band` and (frames, n) `gradient`, for the n coordinates from `first` on.

    `information` and `forces` are the measurements' terms. (frames + 1, 26) `grips` weigh each
    joint's move since the frame before. (2, 26, 3, n) `jacobians` is room for this frame's and the last's.
    (frames, 26) `sank` gathers the soles that were under the floor at any step. They are never let go again,
    or they would swing between under and over.
    """
    frames, n = gradient.shape
    _add_priors(coordinates, first, relaxing, stiffness, damping, band, gradient)
    for f in range(frames):
        for j in range(len(chains)):
            chain, joint, now = chains[j], vector(joints[f, j]), jacobians[f % 2, j]
            count = _jacobian(joint, chain, places[f], axes[f], now)
            if not count:
                continue
            force, weight = vector(forces[f, j]), 0.0
            for other, grip in ((f - 1, grips[f, j]), (f + 1, grips[f + 1, j])):
                if grip:
                    force, weight = plus(force, minus(vector(joints[other, j]), joint), grip), weight + grip
            sank[f, j] |= ON_SOLE[j] and joint[2] < floor[f]
            upward = FLOOR_WEIGHT * sank[f, j]
            force = plus(force, (0.0, 0.0, max(floor[f] - joint[2], 0.0)), upward)
            for a in range(count):
                column, i = at(now, a), chain[a] - first
                gradient[f, i] += dot(column, force)
                weighted = plus(rotated(information[f, j], column), column, weight)
                weighted = plus(weighted, (0.0, 0.0, column[2]), upward)
                for b in range(a, count):
                    band[f * n + i, chain[b] - chain[a]] += dot(weighted, at(now, b))
                if grips[f, j]:
                    weighted = scaled(at(jacobians[1 - f % 2, j], a), grips[f, j])
                    for b in range(count):
                        band[(f - 1) * n + i, n + chain[b] - chain[a]] -= dot(weighted, at(now, b))


@entry
def inverse_diagonals(band: Floats, diagonals: Floats) -> None:
    """Fill (frames, n) `diagonals` with that of each frame's own block, inverted. It spoils the `band`."""
    frames, n = diagonals.shape
    column = np.empty(n)
    for f in range(frames):
        block = band[f * n : (f + 1) * n]
        for i in range(n):  # This is Cholesky's factorisation, in place.
            root = math.sqrt(block[i, 0])
            for k in range(n - i):
                block[i, k] /= root
            for k in range(1, n - i):
                for m in range(n - i - k if block[i, k] else 0):
                    block[i + k, m] -= block[i, k] * block[i, k + m]
        for c in range(n):  # The wanted element is the squared length of a column of the factor's inverse.
            column[:], column[c], diagonals[f, c] = 0.0, 1.0, 0.0
            for i in range(c, n):
                value = column[i] / block[i, 0]
                diagonals[f, c] += value * value
                for k in range(1, n - i if value else 0):
                    column[i + k] -= block[i, k] * value
