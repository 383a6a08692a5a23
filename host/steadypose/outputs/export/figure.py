"""A simple skin for the skeleton: the body's capsules at rest, each bound to its bones."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadypose.geometry.body import ADULT_RADII, CAPSULES, capsule_ends
from steadypose.geometry.humanoid import ADULT, INDEX, Physique
from steadypose.geometry.kinematics import axes_along
from steadypose_common.arrays import Floats

AROUND = 12
"""A capsule has so many vertices around it."""
RINGS = 5
"""Each of its caps has so many rings of them."""

FINGER_RADIUS_M = 0.009

_BONES = {
    "upper_arm": ["UpperArm"],
    "forearm": ["LowerArm"],
    "thigh": ["UpperLeg"],
    "shin": ["LowerLeg"],
    "foot": ["Foot"],
    "trunk": ["Chest", "Hips"],
    "neck": ["Neck"],
    "head": ["Head"],
}
"""Each capsule names the bone of both its caps, or the bone of each."""


class Skin(NamedTuple):
    vertices: Floats
    """(n, 3), with the hips at the origin."""
    normals: Floats
    bones: NDArray[np.int_]
    """(n,) the one that moves each vertex."""
    triangles: NDArray[np.int_]
    """(m, 3), anticlockwise from outside."""


def skin_of(physique: Physique) -> Skin:
    joints = physique.at_rest().joints[0]
    ends, radii = capsule_ends(joints), ADULT_RADII * physique.leg_m / ADULT.leg_m
    skin = _capsules(ends, radii, np.array([_bones(capsule.name) for capsule in CAPSULES]))
    skin.vertices[:, 2] = skin.vertices[:, 2].clip(-physique.hips_m)  # flat soles
    return skin


def with_fingers(skin: Skin, places: Floats, parents: list[int]) -> Skin:
    """It takes the places at rest and the parents of all bones, of which those of fingers come last."""
    fingers = np.arange(len(INDEX), len(places))
    inner, tips = np.array(parents)[fingers], fingers[2::3]
    ends = [
        places[np.column_stack([inner, fingers])],
        places[tips, None] + np.array([[0], [0.8]]) * (places[tips] - places[tips - 1])[:, None],
    ]
    bones = np.append(inner, tips)
    added = _capsules(
        np.concatenate(ends), np.full(len(bones), FINGER_RADIUS_M), np.column_stack([bones, bones])
    )
    added = added._replace(triangles=added.triangles + len(skin.vertices))
    return Skin._make(map(np.concatenate, zip(skin, added, strict=True)))


def _capsules(ends: Floats, radii: Floats, bones: NDArray[np.int_]) -> Skin:
    """Each has its two ends, and the bone of each."""
    sphere, triangles = _sphere()
    axes = axes_along(ends[:, 1] - ends[:, 0], np.array([0.6, 0.7, 0.4]))  # no capsule lies along that
    normals, cap = sphere @ axes.swapaxes(1, 2), np.arange(len(sphere)) // (AROUND * RINGS)
    return Skin(
        (ends[:, cap] + radii[:, None, None] * normals).reshape(-1, 3),
        normals.reshape(-1, 3),
        bones[:, cap].ravel(),
        np.concatenate([triangles + c * len(sphere) for c in range(len(ends))]),
    )


def _bones(capsule: str) -> list[int]:
    side, _, part = capsule.partition("_")
    names = _BONES[part or side]
    return [INDEX.get(name, INDEX.get(side.title() + name, -1)) for name in (names[0], names[-1])]


def _sphere() -> tuple[Floats, NDArray[np.int_]]:
    """Unit vectors in rings along x, with the equator twice, and their triangles."""
    half = np.linspace(0, np.pi / 2, RINGS)
    latitude, around = np.append(-half[::-1], half)[:, None], np.arange(AROUND) * 2 * np.pi / AROUND
    parts = np.sin(latitude), np.cos(latitude) * np.cos(around), np.cos(latitude) * np.sin(around)
    here = np.arange((2 * RINGS - 1) * AROUND).reshape(-1, AROUND)
    beside = np.roll(here, -1, axis=1)
    lower, upper = (
        np.stack([here, beside, here + AROUND], -1),
        np.stack([beside, beside + AROUND, here + AROUND], -1),
    )
    return np.stack(np.broadcast_arrays(*parts), -1).reshape(-1, 3), np.concatenate(
        [lower[1:], upper[:-1]]
    ).reshape(-1, 3)
