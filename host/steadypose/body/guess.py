"""A first posture, from each frame's joints alone, near enough for Gauss-Newton to finish."""

import numpy as np
from scipy.spatial.transform import Rotation

from steadypose.body.coordinates import COLUMNS, HIGHEST, LOWEST, MIDDLES, RELAXED, Posture
from steadypose.geometry.humanoid import BONES, HIPS, INDEX, SHOULDERS, Physique
from steadypose.geometry.kinematics import axes_along, turn, unit
from steadypose_common.arrays import Floats
from steadypose_proto.skeletons import HALPE26

CLEARLY_BENT = np.radians(25)
"""A knee or elbow that is bent less says little of its limb's twist."""
MOST_TWIST = np.radians(135)
"""A limb that seems to be twisted farther is overextended, or wrongly seen."""

_X, _Y, _Z = np.eye(3)


def bridged(values: Floats, otherwise: Floats) -> Floats:
    """(frames, n) values, with NaN interpolated in time, or from (n,) `otherwise` in an empty column."""
    values, frames, known = values.copy(), np.arange(len(values)), np.isfinite(values)
    for c in np.flatnonzero(~known.all(axis=0)):
        own = known[:, c]
        values[:, c] = np.interp(frames, frames[own], values[own, c]) if own.any() else otherwise[c]
    return values


def first_guess(joints: Floats, physique: Physique, held: Posture | None) -> Posture | None:
    """A first posture for (frames, 26, 3) joints, of which the first are those of `held`. None if no frame
    shows a trunk.
    """
    hips, world_from_hips = _trunk(joints, physique)
    coordinates = np.full((len(joints), len(RELAXED)), np.nan)
    coordinates[:, :3] = hips
    own = (joints - hips[:, None]) @ world_from_hips
    x, y, _ = (own[:, SHOULDERS[0]] - own[:, SHOULDERS[1]]).T
    coordinates[:, COLUMNS[INDEX["Chest"], 2]] = twist = np.arctan2(-x, y)
    for title, out in (("Left", _Y), ("Right", -_Y)):
        _limb(coordinates, own, INDEX[f"{title}UpperLeg"], -_Z, _Y)
        _limb(coordinates, own @ turn(2, twist), INDEX[f"{title}UpperArm"], out, np.cross(out, _X))
    coordinates = coordinates.clip(LOWEST, HIGHEST)
    if held:
        coordinates[: len(held.coordinates)], world_from_hips[: len(held.coordinates)] = held
    if not (known := np.isfinite(world_from_hips).all(axis=(1, 2))).any():
        return None
    if not known.all():
        quaternions = np.full((len(joints), 4), np.nan)
        quaternions[known] = on_one_side(Rotation.from_matrix(world_from_hips[known]).as_quat())
        world_from_hips = Rotation.from_quat(bridged(quaternions, np.zeros(4))).as_matrix()
    return Posture(bridged(coordinates, RELAXED), np.ascontiguousarray(world_from_hips))


def on_one_side(quaternions: Floats) -> Floats:
    """(frames, ..., 4), each with the sign that is nearer to the frame before, so that they interpolate."""
    agreements = (quaternions[1:] * quaternions[:-1]).sum(axis=-1, keepdims=True)
    return np.concatenate(
        [quaternions[:1], quaternions[1:] * np.where(agreements < 0, -1, 1).cumprod(axis=0)]
    )


def _trunk(joints: Floats, physique: Physique) -> tuple[Floats, Floats]:
    """The hips' place and rotation. Someone who only ever shows shoulders, or only hips, is upright."""
    hips, shoulders = joints[:, HIPS], joints[:, SHOULDERS]
    if not np.isfinite(hips + shoulders).all(axis=(1, 2)).any():
        up = physique.at_rest().places[0, INDEX["Neck"]]
        has_hips = np.isfinite(hips).all(axis=(1, 2), keepdims=True)
        hips, shoulders = np.where(has_hips, hips, shoulders - up), np.where(has_hips, hips + up, shoulders)
    spine = (shoulders - hips).mean(axis=1)
    return hips.mean(axis=1), axes_along(hips[:, 0] - hips[:, 1], spine)[..., [2, 0, 1]]


def _limb(coordinates: Floats, joints: Floats, bone: int, along: Floats, hinge: Floats) -> None:
    """Set the coordinates of a limb that begins with `bone`. `joints` are in its parent's axes."""
    ends = joints[:, HALPE26.indices(tuple(it.joint for it in BONES[bone : bone + 3]))] @ MIDDLES[bone]
    upper, lower = unit(np.diff(ends, axis=1)).swapaxes(0, 1)
    bend = np.arccos((upper * lower).sum(axis=-1).clip(-1, 1))
    axis = int(np.abs(hinge).argmax())
    coordinates[:, COLUMNS[bone + 1, axis]] = bend * hinge[axis]
    if not (known := np.isfinite(upper[:, 0])).any():
        return
    upper, lower = upper[known], lower[known]
    swing = Rotation.from_quat(np.column_stack([np.cross(along, upper), 1 + 1e-9 + upper @ along]))
    found = swing.apply(np.nan_to_num(np.cross(upper, lower)), inverse=True)
    twist = np.arctan2(found @ np.cross(along, hinge), found @ hinge)
    twist[~(bend[known] > CLEARLY_BENT) | (np.abs(twist) > MOST_TWIST)] = np.nan
    turned = swing * Rotation.from_rotvec(bridged(twist[:, None], np.zeros(1)) * along)
    coordinates[np.ix_(known, COLUMNS[bone])] = turned.as_rotvec()
