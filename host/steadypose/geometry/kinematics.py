"""Chains of rigid bones."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from steadypose_common.arrays import Floats

Y_UP_FROM_WORLD = np.array([[0.0, 1, 0], [0, 0, 1], [1, 0, 0]])
"""BVH, whose figures face +z, and OpenSim use these axes."""


def turn(axis: int, angles: ArrayLike) -> Floats:
    """(..., 3, 3) right-handed rotations about x, y or z (0, 1 or 2)."""
    angles = np.asarray(angles, float)
    a, b = (axis + 1) % 3, (axis + 2) % 3
    rotations = np.zeros((*angles.shape, 3, 3))
    rotations[..., axis, axis] = 1
    rotations[..., a, a] = rotations[..., b, b] = np.cos(angles)
    rotations[..., b, a] = np.sin(angles)
    rotations[..., a, b] = -np.sin(angles)
    return rotations


def unit(vectors: Floats) -> Floats:
    """NaN for a vector without length."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(lengths > 1e-9, lengths, np.nan)


def axes_along(first: Floats, second: Floats) -> Floats:
    """(..., 3, 3) rotations with x along `first`, and y as near to `second` as it can be."""
    x, z = unit(first), unit(np.cross(first, second))
    return np.stack(np.broadcast_arrays(x, np.cross(z, x), z), axis=-1)


def rotated(rotations: Floats, vectors: ArrayLike) -> Floats:
    return (rotations @ np.asarray(vectors)[..., None])[..., 0]


def forward(parents: Sequence[int], offsets: Floats, rotations: Floats) -> tuple[Floats, Floats]:
    """World positions and rotations, from each joint's offset and rotation in its parent's axes.

    `offsets` are (frames, joints, 3) and `rotations` (frames, joints, 3, 3). Parents come before their
    children, and the root's is -1.
    """
    positions, world_from_joint = offsets.copy(), rotations.copy()
    for joint, parent in enumerate(parents):
        if parent >= 0:
            world_from_parent = world_from_joint[:, parent]
            positions[:, joint] = positions[:, parent] + rotated(world_from_parent, offsets[:, joint])
            world_from_joint[:, joint] = world_from_parent @ rotations[:, joint]
    return positions, world_from_joint


def euler_zxy(rotations: Floats, before: Floats | None = None) -> Floats:
    """(frames, ..., 3) angles about z, then the new x, then the new y, without jumps from frame to frame.

    Each rotation has two sets of angles, and those that carry on from the last frame's are taken, starting
    from `before`. So an angle may leave its usual range.
    """
    (xx, xy, xz), (yx, yy, yz), (_, zy, _) = np.moveaxis(rotations, (-2, -1), (0, 1))
    z = np.arctan2(-xy, yy)
    cos, sin = np.cos(z), np.sin(z)  # at gimbal lock z is arbitrary, and y makes up for it
    usual = np.stack([z, np.arcsin(zy.clip(-1, 1)), np.arctan2(cos * xz + sin * yz, cos * xx + sin * yx)], -1)
    usual = np.concatenate([usual[:1] if before is None else before[None], usual])
    other = np.pi + usual * [1, -1, 1]
    stay, switch = (np.cos(it[1:] - usual[:-1]).sum(axis=-1, keepdims=True) for it in (usual, other))
    angles = np.where(np.cumsum(switch > stay, axis=0) % 2, other[1:], usual[1:])
    turns = np.round(np.diff(angles, axis=0, prepend=usual[:1]) / (2 * np.pi))
    return angles - 2 * np.pi * turns.cumsum(axis=0)


def rotation_between(before: Floats, after: Floats) -> Floats:
    """(..., 3, 3) the least rotations that turn these directions into those, which must not be opposite."""
    a, b = np.broadcast_arrays(unit(before), unit(after))
    cross = b[..., None] * a[..., None, :] - a[..., None] * b[..., None, :]
    return np.eye(3) + cross + cross @ cross / (1 + (a * b).sum(axis=-1)[..., None, None]).clip(1e-9)
