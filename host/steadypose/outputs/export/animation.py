"""What the formats for animators share: a figure with hands and toes that turn, and its bones' names."""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from steadypose.geometry.hand import FINGER_BONES, MIRRORS, REST, hand_rotations
from steadypose.geometry.humanoid import ADULT, BONES, INDEX, PARENTS, SIDES, TOES, Physique, Pose
from steadypose.geometry.kinematics import Y_UP_FROM_WORLD, turn
from steadypose_common.arrays import Floats
from steadypose_proto.hands import FINGERS

FOREARM_SHARE = 0.5
"""The forearm's bone takes this share of a hand's twist, so that a skin is wrung at neither end."""
TOES_DOWN_M = (0.02, 0.14)
"""Toes lie flat while they are lower than the first, and are straight again from the second."""
MOST_TOE_BEND = math.radians(60)

_RENAMED = {
    "Chest": "Spine1",
    "UpperArm": "Arm",
    "LowerArm": "ForeArm",
    "UpperLeg": "UpLeg",
    "LowerLeg": "Leg",
    "Toes": "ToeBase",
}
"""Retargeting tools know these bones by other names than Unity's."""
NAMES = [reduce(lambda name, pair: name.replace(*pair), _RENAMED.items(), bone.name) for bone in BONES]
FINGER_NAMES = [
    f"{side.title()}Hand{it.title()}{number}" for side in SIDES for it in FINGERS for number in (1, 2, 3)
]
"""A figure with hands has these bones after the `NAMES`."""
HANDS, FOREARMS, FEET, TOE_BONES = (
    [INDEX[side.title() + it] for side in SIDES] for it in ("Hand", "LowerArm", "Foot", "Toes")
)
ALL_PARENTS = PARENTS + [
    len(BONES) + bone - 1 if bone % 3 else HANDS[bone // len(FINGER_BONES)]
    for bone in range(len(FINGER_NAMES))
]

_AXES = Y_UP_FROM_WORLD.argmax(axis=1)


class Armature(NamedTuple):
    names: list[str]
    parents: list[int]
    offsets: Floats
    """(bones, 3) each from its parent, at rest."""

    @classmethod
    def of(cls, physique: Physique, *, has_hands: bool) -> "Armature":
        if not has_hands:
            return cls(NAMES, PARENTS, physique.offsets)
        sizes = np.linalg.norm(physique.offsets[HANDS], axis=1) / np.linalg.norm(ADULT.offsets[HANDS], axis=1)
        left = np.array([REST[inner] - REST[inner - 1] * (inner % 4 != 1) for inner, _ in FINGER_BONES])
        fingers = (left * (sizes[:, None] * MIRRORS)[:, None]).reshape(-1, 3)
        return cls(NAMES + FINGER_NAMES, ALL_PARENTS, np.vstack([physique.offsets, fingers]))


def world_rotations(pose: Pose, hands: Floats | None, floor_m: float = 0.0) -> Floats:
    """(frames, bones, 3, 3) world from each bone of the `Armature`. `hands` are (frames, 2, 21, 3), or
    NaN.
    """
    rotations = pose.rotations.copy()
    pitches = np.arcsin(-rotations[:, FEET, 2, 0].clip(-1, 1)).clip(0, MOST_TOE_BEND)
    flat = np.interp(
        pose.joints[:, TOES, 2] - np.maximum(floor_m, pose.joints[:, TOES, 2].min()), TOES_DOWN_M, [1, 0]
    )
    rotations[:, TOE_BONES] = rotations[:, FEET] @ turn(1, -flat * pitches)
    if hands is None:
        return rotations
    forearms = rotations[:, FOREARMS]
    turned = hand_rotations(hands)
    turned = np.where(np.isnan(turned), forearms[:, :, None], turned)
    wrists = forearms.swapaxes(-1, -2) @ turned[:, :, 0]
    twists = np.arctan2(wrists[..., 0, 2] - wrists[..., 2, 0], wrists[..., 0, 0] + wrists[..., 2, 2])
    # A twist is folded back beyond a right angle and a half, so that the forearm cannot flip.
    folded = np.sign(twists) * np.minimum(np.abs(twists), 3 * (math.pi - np.abs(twists)))
    rotations[:, FOREARMS], rotations[:, HANDS] = forearms @ turn(1, FOREARM_SHARE * folded), turned[:, :, 0]
    return np.concatenate([rotations, turned[:, :, 1:].reshape(len(turned), -1, 3, 3)], axis=1)


def local_rotations(rotations: Floats) -> Floats:
    """(frames, bones, 3, 3) parent from bone, from the `world_rotations`."""
    local = rotations[:, ALL_PARENTS[: rotations.shape[1]]].swapaxes(2, 3) @ rotations
    local[:, 0] = rotations[:, 0]
    return local


def y_up(pose: Pose, hands: Floats | None, floor_m: float) -> tuple[Floats, Floats]:
    """(frames, 3) the hips in metres over the floor, and (frames, bones, 3, 3) parent from bone."""
    local = local_rotations(world_rotations(pose, hands, floor_m))
    return (pose.places[:, 0] - [0, 0, floor_m])[:, _AXES], local[..., _AXES[:, None], _AXES]
