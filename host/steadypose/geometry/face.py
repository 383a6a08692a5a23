"""A head's pose from its five face points. Its axes are the body's: x forward, y left, z up."""

import numpy as np

from steadypose.geometry.camera import Camera
from steadypose.geometry.kinematics import axes_along, rotated, turn
from steadypose.geometry.registration import best_rotations
from steadypose_common.arrays import Floats
from steadypose_proto.skeletons import HALPE26

FACE_M = {
    "nose": (0.105, 0.0, 0.0175),
    "left_eye": (0.084, 0.035, 0.0525),
    "right_eye": (0.084, -0.035, 0.0525),
    "left_ear": (0.0, 0.075, 0.035),
    "right_ear": (0.0, -0.075, 0.035),
}
"""Of an adult who looks straight ahead, from the base of the skull."""

FACE_JOINTS = HALPE26.indices(tuple(FACE_M))
_TEMPLATE = np.array(list(FACE_M.values()))


def head_pose(joints: Floats) -> tuple[Floats, Floats]:
    """(..., 3) the base of the skull and (..., 3, 3) world from head. NaN without three face points."""
    known = np.isfinite(joints[..., FACE_JOINTS, :1])
    points, shares = (
        np.where(known, joints[..., FACE_JOINTS, :], 0),
        known / known.sum(axis=-2, keepdims=True).clip(1),
    )
    middle, own_middle = (shares * points).sum(axis=-2), (shares * _TEMPLATE).sum(axis=-2)
    axes = best_rotations(_TEMPLATE - own_middle[..., None, :], points - middle[..., None, :], shares[..., 0])
    axes[known.sum(axis=(-2, -1)) < 3] = np.nan
    return middle - rotated(axes, own_middle), axes


def _facing(camera: Camera, place: Floats) -> Floats:
    """World from a head at this place that looks into the lens, and is upright in the picture."""
    return axes_along(camera.centre - place, camera.rotation[0])


def head_axes(camera: Camera, place: Floats, angles: Floats) -> Floats:
    """World from head, given its yaw, pitch and roll as the camera sees them."""
    yaw, pitch, roll = angles
    return _facing(camera, place) @ turn(0, -roll) @ turn(2, -yaw) @ turn(1, -pitch)


def head_angles(camera: Camera, place: Floats, axes: Floats) -> Floats:
    """The reverse, with the yaw within a right angle."""
    own = _facing(camera, place).T @ axes
    return -np.array(
        [
            np.arcsin(-own[0, 1].clip(-1, 1)),
            np.arctan2(own[0, 2], own[0, 0]),
            np.arctan2(own[2, 1], own[1, 1]),
        ]
    )
