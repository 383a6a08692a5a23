"""Where a camera should look for people: the hints of a live host, and those of `process`."""

import numpy as np

from steadypose.formats.keypoint_layouts import BONES_M
from steadypose.fusion.rays import rays_through
from steadypose.geometry.camera import Camera
from steadypose_common.arrays import Flags, Floats
from steadypose_proto.skeletons import FLANKS, HALPE26, LIMBS
from steadypose_proto.sway import Sway, in_picture

HINT_S = 0.09
"""This is the time between hints. A device that has found someone follows them by itself."""
BEYOND_JOINTS = 1.1
"""The body reaches so many times as far from the hips as any joint."""
FLESH_M = {"nose": 0.22, "eye": 0.2, "ear": 0.2, "wrist": 0.2, "ankle": 0.15}
"""A close crop reaches so far beyond these joints of an adult, and 0.1 m beyond any other."""
LEG_M = 1.05
"""This is how far a close crop reaches below the hips of an adult who stands."""
SEEN = 0.5
ANKLE_M = 0.08
USUAL_SIZES = (0.6, 1.25)
"""These are the usual sizes against an adult. Feet that make someone larger or smaller are not on the
floor.
"""

HIPS, SHOULDERS, _ANKLES = (
    HALPE26.indices((f"left_{it}", f"right_{it}")) for it in ("hip", "shoulder", "ankle")
)
_FLESH_M = np.array(
    [next((m for end, m in FLESH_M.items() if it.endswith(end)), 0.1) for it in HALPE26.joints]
)
_BONES = np.array(HALPE26.pairs(FLANKS + LIMBS))
_LENGTHS = np.array([BONES_M[it] for it in FLANKS + LIMBS])


def in_view(camera: Camera, joints: Floats) -> Flags:
    """For each of (people, 26, 3), whether hips and shoulders are in the picture."""
    trunks = camera.project(joints[:, [HIPS, SHOULDERS]].mean(axis=2))
    return np.asarray(((trunks > 0) & (trunks < camera.size)).all(axis=(1, 2)))


def framed(camera: Camera, joints: Floats) -> Floats:
    """The (people, 2, 2) crops, as `Hints` has them, of those of (people, 26, 3) whom the camera has in
    view.
    """
    pixels = camera.project(joints[in_view(camera, joints)])
    hips, shoulders = pixels[:, HIPS].mean(axis=1), pixels[:, SHOULDERS].mean(axis=1)
    reaches = np.nan_to_num(np.linalg.norm(pixels - hips[:, None], axis=-1)).max(axis=1, keepdims=True)
    up = (shoulders - hips) / (np.linalg.norm(shoulders - hips, axis=1, keepdims=True) + 1e-9)
    return np.stack([hips, hips + BEYOND_JOINTS * reaches * up], axis=1) / camera.size


def closely_framed(
    camera: Camera, joints: Floats, stature: float, sway: Sway | None = None
) -> tuple[Floats, Floats]:
    """The tightest crops around those of (people, 26, 3) whom the camera sees, since that is most exact.

    It gives the (people, 26, 3) pixels and depths of their joints, and (people, 2, 2) pixels of each crop's
    centre and of the middle of its top.
    """
    trunks = in_picture(camera.project(joints[:, [HIPS, SHOULDERS]].mean(axis=2)), sway, camera.size)
    is_inside = np.all((trunks > 0) & (trunks < camera.size), axis=2)
    is_in_view = np.any(is_inside, axis=1) & np.isfinite(trunks).all(axis=(1, 2))
    joints, (hips, shoulders) = joints[is_in_view], trunks[is_in_view].swapaxes(0, 1)
    pixels = in_picture(camera.project(joints), sway, camera.size)
    depths = (joints - camera.centre) @ camera.rotation[2]
    per_metre = stature * camera.matrix[0, 0] / depths
    reaches = np.fmax.reduce(np.linalg.norm(pixels - hips[:, None], axis=-1) + _FLESH_M * per_metre, axis=1)
    # The network expects room for legs, even where it sees none.
    legs = LEG_M * per_metre[:, HIPS].mean(axis=1) * np.isnan(pixels[:, _ANKLES, 0]).all(axis=1)
    up = (shoulders - hips) / (np.linalg.norm(shoulders - hips, axis=1, keepdims=True) + 1e-9)
    return np.dstack([pixels, depths]), np.stack(
        [hips, hips + np.maximum(reaches, legs)[:, None] * up], axis=1
    )


def lifted(camera: Camera, keypoints: Floats) -> Floats:
    """(26, 3) joints of someone whom only this camera sees, as far away as floor and size suggest."""
    rays = np.where(keypoints[:, 2:] > SEEN, rays_through(camera, keypoints[:, :2]), np.nan) @ camera.rotation
    angles = np.linalg.norm(rays[_BONES[:, 0]] - rays[_BONES[:, 1]], axis=1) / _LENGTHS
    if np.isfinite(angles).sum() < len(FLANKS) + 1 or np.isnan(rays[HIPS + SHOULDERS]).any():
        return np.full(rays.shape, np.nan)
    distance = 1 / np.nanpercentile(angles, 70)  # a view shortens most bones
    with np.errstate(divide="ignore"):
        on_floor = (ANKLE_M - camera.centre[2]) / rays[_ANKLES, 2].min()
    if USUAL_SIZES[0] < on_floor / distance < USUAL_SIZES[1]:
        level = np.linalg.norm(rays[:, :2], axis=1, keepdims=True)
        return camera.centre + rays / level * on_floor * level[_ANKLES].mean()
    return camera.centre + distance * rays
