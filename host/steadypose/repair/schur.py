"""The inner loop of bundle adjustment: the cameras' normal equations, with the joints eliminated.

That is the Schur complement. A camera has nine parameters: a turn about world axes, a shift of its centre,
its delay, the logarithm of its focal length, and its first radial distortion coefficient. Residuals are in
metres across the line of sight, with Cauchy weights.
"""

from typing import Annotated, NamedTuple

import numpy as np

from steadypose.fusion.records import JOINTS, Matrices, Point, Scalars, Vectors
from steadypose.fusion.triangulation import PRIOR, ROUNDS
from steadypose.fusion.tuning import BODY_NOISE_M, OUTLIER_SIGMAS, PIXEL_NOISE_PX
from steadypose.geometry.camera import Camera
from steadypose.kernels.compiler import inline, kernel, lean_entry
from steadypose.kernels.records import Record, Table, new_table
from steadypose.kernels.vectors import (
    Vector,
    at,
    cross,
    dot,
    inverse,
    matrix_at,
    minus,
    norm,
    plus,
    plus_identity,
    plus_outer,
    product,
    put,
    put_matrix,
    rotated,
    scaled,
    vector,
)
from steadypose_common.arrays import Floats, Indices

PARAMETERS = 9
TURN = slice(0, 3)
SHIFT = slice(3, 6)
DELAY = 6
ZOOM = 7
BEND = 8
SECOND_BEND = 1.2
"""The second radial coefficient changes with the square of the first, times this, as on usual wide lenses."""


_Jacobian = Annotated[Floats, PARAMETERS, 3, JOINTS]


class _Scratch(Record):
    """Working space for one detection."""

    ray: Vectors  # in the world
    offset: Vectors  # from the camera to the joint
    residual: Vectors  # from the ray to the joint, across that line
    weight: Scalars
    variance: Scalars
    robust_weight: Scalars
    jacobian: _Jacobian  # J: how each parameter moves the joint, as the camera sees it
    weighted: _Jacobian  # W J, where W weighs the two directions across the line of sight
    gain: _Jacobian  # C W J, where C is the joint's covariance
    centre: Point
    axis: Point  # the lens's, in the world
    bend: float
    pixel: float
    time_offset: float
    # Of the person, in the first row only.
    joints: Vectors
    velocity: Vectors
    covariance: Matrices
    step: Vectors


class CameraPoses(NamedTuple):
    """By camera."""

    world_from_camera: Floats
    centre: Floats
    delay: Floats
    pixel: Floats
    """Radians that one pixel spans."""
    bend: Floats
    """The first radial distortion coefficient."""


class Bundle(NamedTuple):
    """Detections, in order of person. The same person at another instant counts as another."""

    camera: Indices
    """(detections,) places in the rig's order."""
    person: Indices
    """(detections,) rows of `joints`."""
    rays: Floats
    """(detections, 3, joints) unit vectors in camera axes."""
    weights: Floats
    """(detections, joints): 1 for a joint of full score, 0 for one that was not found."""
    time_offset: Floats
    """(detections,) capture time as stamped, less the person's time."""
    joints: Floats
    """(people, 3, joints) in the world."""
    velocity: Floats
    """(people, 3, joints)."""
    lenses: tuple[Camera, ...]
    """The cameras through whose lenses the rays were traced."""


class Reduced(NamedTuple):
    """Normal equations H x = g for the change x to all cameras, and the residuals."""

    information: Floats
    """(9 * cameras, 9 * cameras) H."""
    gradient: Floats
    """(9 * cameras,) g, the gradient of the log-likelihood."""
    residual: Floats
    """(detections, 3, joints) in metres, from each ray to its joint."""
    residual_px: Floats
    """(detections, joints): their lengths in the picture."""
    chi2: Floats
    """(detections, joints) squared residuals, in variances of a joint of full score."""
    covariance: Floats
    """(people, 6, joints) of the triangulated joints. Like the next, it is empty unless it is asked for."""
    sensitivity: Floats
    """(detections, 9, 3, joints): how each parameter of the detection's camera moves its joints."""


@kernel
def _load(view: _Scratch, poses: CameraPoses, bundle: Bundle, s: int) -> None:
    c = bundle.camera[s]
    world_from_camera, rays = poses.world_from_camera[c], bundle.rays[s]
    view.centre[0], view.centre[1], view.centre[2] = vector(poses.centre[c])
    view.axis[0], view.axis[1], view.axis[2] = at(world_from_camera, 2)
    view.bend = poses.bend[c]
    view.pixel, view.time_offset = poses.pixel[c], bundle.time_offset[s] - poses.delay[c]
    for j in range(JOINTS):
        put(view.ray, j, rotated(world_from_camera, at(rays, j)))
        view.weight[j] = bundle.weights[s, j]


@kernel
def _linearise(view: _Scratch, person: _Scratch, noise: float) -> None:
    centre, time_offset, pixel = vector(view.centre), view.time_offset, view.pixel
    for j in range(JOINTS):
        offset = minus(plus(at(person.joints, j), at(person.velocity, j), time_offset), centre)
        distance, ray = norm(offset) + 1e-9, at(view.ray, j)
        residual = plus(scaled(offset, abs(dot(offset, ray)) / distance), ray, -distance)
        variance = view.variance[j] = BODY_NOISE_M**2 + (distance * PIXEL_NOISE_PX * pixel) ** 2
        view.robust_weight[j] = view.weight[j] / (
            variance + dot(residual, residual) / (OUTLIER_SIGMAS**2 * noise)
        )
        put(view.offset, j, offset)
        put(view.residual, j, residual)


@inline
def _projector_scale(view: _Scratch, j: int) -> float:
    return -1 / (dot(at(view.offset, j), at(view.offset, j)) + 1e-9)


@kernel
def _triangulation_step(views: Table[_Scratch], noise: float) -> None:
    """The covariances of the person's joints, and their Gauss-Newton step."""
    person = views[0]
    for j in range(JOINTS):
        put_matrix(person.covariance, j, PRIOR)
        put(person.step, j, (0.0, 0.0, 0.0))
    for view in views:
        _linearise(view, person, noise)
        for j in range(JOINTS):
            information = plus_identity(matrix_at(person.covariance, j), view.robust_weight[j])
            put_matrix(
                person.covariance,
                j,
                plus_outer(
                    information, at(view.offset, j), view.robust_weight[j] * _projector_scale(view, j)
                ),
            )
            put(person.step, j, plus(at(person.step, j), at(view.residual, j), -view.robust_weight[j]))
    for j in range(JOINTS):
        put_matrix(person.covariance, j, inverse(matrix_at(person.covariance, j)))
        put(person.step, j, product(matrix_at(person.covariance, j), at(person.step, j)))


@inline
def _axis(k: int) -> Vector:
    return 1.0 * (k == 0), 1.0 * (k == 1), 1.0 * (k == 2)


@inline
def _outwards(view: _Scratch, offset: Vector, zoom: float, bend: float) -> Vector:
    """How a change of the lens seems to move a joint. It is exact for a lens that `SECOND_BEND` describes."""
    depth = dot(offset, vector(view.axis))
    lateral = plus(offset, vector(view.axis), -depth)
    r2 = min(dot(lateral, lateral) / (depth * depth + 1e-9), 4.0)
    first, second = view.bend * r2, SECOND_BEND * (view.bend * r2) ** 2
    outwards = zoom * (1 + first + second) + bend * r2 * (1 + 2 * SECOND_BEND * first)
    return scaled(lateral, outwards / (1 + 3 * first + 5 * second))


@kernel
def _add_jacobian(view: _Scratch, person: _Scratch, gradient: Floats, parameters: int) -> None:
    for k in range(parameters):
        turn, shift, delay, total = _axis(k), _axis(k - 3), 1.0 * (k == DELAY), 0.0
        for j in range(JOINTS):
            offset = at(view.offset, j)
            jacobian = plus(minus(cross(offset, turn), shift), at(person.velocity, j), -delay)
            if k >= ZOOM:
                jacobian = _outwards(view, offset, 1.0 * (k == ZOOM), 1.0 * (k == BEND))
            weighted = scaled(
                plus(jacobian, offset, dot(jacobian, offset) * _projector_scale(view, j)),
                view.robust_weight[j],
            )
            put(view.jacobian[k], j, jacobian)
            put(view.weighted[k], j, weighted)
            put(view.gain[k], j, product(matrix_at(person.covariance, j), weighted))
            total += dot(weighted, plus(at(view.residual, j), at(person.step, j), 1.0))
        gradient[k] -= total


@inline
def _add_block(block: Floats, a: Floats, b: Floats, factor: float, parameters: int) -> None:
    for i in range(parameters):
        for k in range(parameters):
            total = 0.0
            for j in range(JOINTS):
                total += dot(at(a[i], j), at(b[k], j))
            block[i, k] += factor * total


@kernel
def _add_person(
    views: Table[_Scratch], cameras: Indices, information: Floats, gradient: Floats, parameters: int
) -> None:
    """Add half of the information, so that the whole is this and its transpose."""
    for v, view in enumerate(views):
        row = PARAMETERS * cameras[v]
        _add_jacobian(view, views[0], gradient[row:], parameters)
        _add_block(information[row:, row:], view.jacobian, view.weighted, 0.5, parameters)
        for u in range(v + 1):
            block = information[row:, PARAMETERS * cameras[u] :]
            _add_block(block, view.weighted, views[u].gain, -0.5 if u == v else -1.0, parameters)


@kernel
def _export(views: Table[_Scratch], parameters: int, covariance: Floats, sensitivity: Floats) -> None:
    for j in range(JOINTS):
        put_matrix(covariance, j, matrix_at(views[0].covariance, j))
        for v, view in enumerate(views):
            for k in range(parameters):
                put(sensitivity[v, k], j, scaled(at(view.gain[k], j), -1.0))


@lean_entry
def _reduce(
    poses: CameraPoses, bundle: Bundle, noise: float, parameters: int, work: Table[_Scratch], out: Reduced
) -> None:
    first, person = 0, work[0]
    for end in range(1, len(bundle.person) + 1):
        p = bundle.person[first]
        if end < len(bundle.person) and bundle.person[end] == p:
            continue
        views = work[: end - first]
        for v, view in enumerate(views):
            _load(view, poses, bundle, first + v)
        for j in range(JOINTS):
            put(person.joints, j, at(bundle.joints[p], j))
            put(person.velocity, j, at(bundle.velocity[p], j))
        _triangulation_step(views, noise)
        for _ in range(ROUNDS):
            for j in range(JOINTS):
                put(person.joints, j, plus(at(person.joints, j), at(person.step, j), 1.0))
            _triangulation_step(views, noise)
        _add_person(views, bundle.camera[first:], out.information, out.gradient, parameters)
        for j in range(JOINTS):
            put(bundle.joints[p], j, at(person.joints, j))
            for v, view in enumerate(views):
                square = dot(at(view.residual, j), at(view.residual, j))
                put(out.residual[first + v], j, at(view.residual, j))
                out.chi2[first + v, j] = square / view.variance[j]
                out.residual_px[first + v, j] = np.sqrt(-square * _projector_scale(view, j)) / view.pixel
        if len(out.sensitivity):
            _export(views, parameters, out.covariance[p], out.sensitivity[first:])
        first = end


def reduced_equations(
    poses: CameraPoses, bundle: Bundle, noise: float, parameters: int = PARAMETERS, *, sensitive: bool = False
) -> Reduced:
    """Triangulates the bundle's joints in place. `noise` scales the variance at which weights halve.

    The equations are filled in for each camera's first so many `parameters`.
    """
    size = PARAMETERS * len(poses.delay)
    out = Reduced(
        np.zeros((size, size)),
        np.zeros(size),
        np.empty(bundle.rays.shape),
        np.empty(bundle.weights.shape),
        np.empty(bundle.weights.shape),
        np.zeros((len(bundle.joints) * sensitive, 6, JOINTS)),
        np.zeros((len(bundle.rays) * sensitive, PARAMETERS, 3, JOINTS)),
    )
    work = new_table(_Scratch, np.bincount(bundle.person, minlength=1).max() + 1)
    _reduce(poses, bundle._replace(lenses=()), noise, parameters, work, out)
    return out._replace(information=out.information + out.information.T)
