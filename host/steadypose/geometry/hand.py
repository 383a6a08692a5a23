"""A hand of rigid bones: its shape at rest, its hinges and their ranges.

A left hand rests as in the figure's T, with the fingers along y, the thumb towards x and the palm down. A
right hand is its mirror image in y.
"""

from typing import NamedTuple

import numpy as np

from steadypose.geometry.kinematics import axes_along, rotation_between, unit
from steadypose_common.arrays import Floats
from steadypose_proto.hands import FINGERS, HAND_BONES, HAND_JOINTS
from steadypose_proto.skeletons import HALPE26

WRISTS = HALPE26.indices(("left_wrist", "right_wrist"))
MIRRORS = np.array([[1.0, 1, 1], [1, -1, 1]])
"""These take a left hand's axes to those of each hand."""
_KNUCKLES_M = {
    "thumb": (0.024, 0.03, -0.012),
    "index": (0.027, 0.092, 0),
    "middle": (0.005, 0.095, 0),
    "ring": (-0.015, 0.089, 0),
    "pinky": (-0.033, 0.078, 0),
}
_BONES_M = {
    "thumb": (0.038, 0.032, 0.027),
    "index": (0.04, 0.024, 0.021),
    "middle": (0.044, 0.028, 0.022),
    "ring": (0.041, 0.026, 0.022),
    "pinky": (0.032, 0.02, 0.019),
}
_X, _Y, _Z = np.eye(3)
_THUMB = unit(np.array([0.62, 0.72, -0.3]))
_THUMB_HINGE = unit(np.cross(_THUMB, [-0.7, 0.3, -0.65]))
"""The thumb bends across the palm."""
REST = np.vstack(
    [np.zeros(3)]
    + [
        np.add(_KNUCKLES_M[it], np.outer(np.cumsum([0, *_BONES_M[it]]), _THUMB if it == "thumb" else _Y))
        for it in FINGERS
    ]
)
"""(21, 3) the joints of an adult's left hand, from its wrist."""
TIP_SHARE = 0.7
"""One tendon bends a finger's last two joints, and the outer one by this share of the inner."""


class Hinge(NamedTuple):
    joint: int
    axis: Floats
    range_deg: tuple[float, float]
    relaxed_deg: float
    also: int | None = None
    """This joint bends with it, by `TIP_SHARE`."""


def _finger(name: str) -> list[Hinge]:
    knuckle = HAND_JOINTS.index(f"{name}_1")
    if name == "thumb":
        return [
            Hinge(knuckle, np.cross(_THUMB, _THUMB_HINGE), (-45, 45), 0),
            Hinge(knuckle, _THUMB_HINGE, (-35, 55), 8),
            Hinge(knuckle + 1, _THUMB_HINGE, (-15, 65), 10),
            Hinge(knuckle + 2, _THUMB_HINGE, (-20, 85), 12),
        ]
    return [
        Hinge(knuckle, _Z, (-28, 28), 0),
        Hinge(knuckle, -_X, (-25, 95), 20),
        Hinge(knuckle + 1, -_X, (-3, 110), 25, knuckle + 2),
    ]


HINGES = [
    Hinge(0, _Y, (-150, 150), 0),
    Hinge(0, _Z, (-35, 45), 0),
    Hinge(0, -_X, (-80, 85), 0),
    *(hinge for name in FINGERS for hinge in _finger(name)),
]
"""The forearm's twist and the wrist's two bends come first. Each comes before those that it carries."""
FINGER_BONES = [(inner, outer) for inner, outer in HAND_BONES if inner]
"""These 15 turn in an animation."""


def posed_hands(angles: Floats) -> tuple[Floats, Floats]:
    """(n, 21, 3) joints of a left hand for (n, hinges) radians, and their (n, 21, 3, hinges) derivatives."""
    # The last column holds the joints, since the derivatives are turned by later hinges just as they are.
    both = np.zeros((len(angles), *REST.shape, len(HINGES) + 1))
    both[..., -1] = REST
    for column, (joint, axis, _, _, also) in reversed(list(enumerate(HINGES))):
        cross = np.cross(axis, -np.eye(3))
        for pivot, share in [(also, TIP_SHARE)] * bool(also) + [(joint, 1.0)]:
            assert pivot is not None
            angle = share * angles[:, column, None, None, None]
            turns = np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * (cross @ cross)
            moved = both[:, pivot + 1 : (pivot + 3) // 4 * 4 + 1 if pivot else None]
            moved[..., -1] -= REST[pivot]
            moved[:] = turns @ moved
            moved[..., column] += share * moved[..., -1] @ cross.T
            moved[..., -1] += REST[pivot]
    return both[..., -1], both[..., :-1]


def hands_of(joints: Floats, fingers: Floats) -> Floats:
    """(..., 2, 21, 3) from a person's (..., 26, 3) joints and (..., 40, 3) fingers."""
    return np.concatenate(
        [joints[..., WRISTS, None, :], fingers.reshape(*fingers.shape[:-2], 2, -1, 3)], axis=-2
    )


def palm_axes(hands: Floats) -> Floats:
    """(..., 3, 3) axes of (..., 21, 3) hands, along the palm and then across it towards the thumb."""
    return axes_along(hands[..., 9, :] - hands[..., 0, :], hands[..., 5, :] - hands[..., 17, :])


def hand_rotations(hands: Floats) -> Floats:
    """(frames, 2, 16, 3, 3) world from the palm and each of the `FINGER_BONES`, for (frames, 2, 21, 3)
    hands.
    """
    rest = REST * MIRRORS[:, None]
    rotations = [palm := palm_axes(hands) @ palm_axes(rest).swapaxes(-1, -2)]
    for inner, outer in FINGER_BONES:
        parent = palm if inner % 4 == 1 else rotations[-1]
        before = (parent @ (rest[:, outer] - rest[:, inner])[..., None])[..., 0]
        rotations.append(rotation_between(before, hands[..., outer, :] - hands[..., inner, :]) @ parent)
    return np.stack(rotations, axis=2)
