"""The fitted figure's motion on a skeleton of other proportions, bone axes and rest pose.

Each of the character's bones is first turned, in thought, into the figure's T. From there it turns as the
figure's does. The hips then travel in proportion to the legs, and give way so that planted toes stay put.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from steadypose.body.contacts import spans
from steadypose.geometry.hand import FINGER_BONES, MIRRORS, REST, palm_axes
from steadypose.geometry.humanoid import ADULT, SIDES, Physique
from steadypose.geometry.kinematics import axes_along, rotated, rotation_between
from steadypose.outputs.export.animation import ALL_PARENTS, FEET, HANDS, TOE_BONES
from steadypose.outputs.export.bone_names import ALL_NAMES
from steadypose_common.arrays import Floats

PLANTED_M_S = 0.05
"""The fit has planted a toe that is slower."""
BLEND_S = 0.03
"""The weight passes from one foot to the other in about this time."""
IK_STEPS = 3
IK_DAMPING = 1e-3
"""This share of a leg's squared length keeps a straight leg from bending far for a small gain."""

_LIMBS = {"Arm": "ForeArm", "ForeArm": "Hand", "UpLeg": "Leg", "Leg": "Foot"}
_LEGS = [[ALL_NAMES.index(side.title() + it) for it in ("UpLeg", "Leg", "Foot")] for side in SIDES]


class RestPose(NamedTuple):
    """A character's bones in the figure's axes, with x forward and z up, and its soles at height 0."""

    places: dict[int, Floats]
    """Each bone that it has begins here. They go by their places in `ALL_NAMES`."""

    def parent(self, bone: int) -> int:
        parent = ALL_PARENTS[bone]
        return parent if parent < 0 or parent in self.places else self.parent(parent)

    def corrections(self) -> dict[int, Floats]:
        """For each bone, the turn that brings it into the figure's T."""
        turns: dict[int, Floats] = {}
        for bone in sorted(self.places):
            name, inherited = ALL_NAMES[bone], turns.get(self.parent(bone), np.eye(3))
            if bone in HANDS:
                turns[bone] = self._palm(HANDS.index(bone), inherited)
            elif name.removeprefix("Left").removeprefix("Right") in _LIMBS or "Hand" in name:
                child, wanted = self._child(bone)
                way = inherited @ (self.places[child] - self.places[bone]) if child in self.places else wanted
                turns[bone] = rotation_between(way, wanted) @ inherited
            else:
                turns[bone] = np.eye(3)  # A trunk is upright at rest, and feet are flat.
        return turns

    def _child(self, bone: int) -> tuple[int, Floats]:
        """The next bone along a limb or finger, and the way to it in the figure's T."""
        if bone < len(ADULT.offsets):
            return bone + 1, ADULT.offsets[bone + 1]
        side, place = divmod(bone - len(ADULT.offsets), len(FINGER_BONES))
        inner, outer = FINGER_BONES[place]
        return bone + 1 if place % 3 < 2 else -1, (REST[outer] - REST[inner]) * MIRRORS[side]

    def _palm(self, side: int, inherited: Floats) -> Floats:
        hand = np.full(REST.shape, np.nan)
        hand[0] = self.places[HANDS[side]]
        for place, (inner, _) in enumerate(FINGER_BONES):
            hand[inner] = self.places.get(len(ADULT.offsets) + side * len(FINGER_BONES) + place, np.nan)
        turn = palm_axes(REST * MIRRORS[side]) @ palm_axes(hand).T
        return turn if np.isfinite(turn).all() else inherited

    @property
    def leg(self) -> float:
        return float(
            np.linalg.norm(np.diff([[self.places[it] for it in leg] for leg in _LEGS], axis=1), axis=-1).sum()
            / 2
        )


def body_axes(places: dict[int, Floats]) -> Floats:
    """(3, 3) from the figure's axes to those in which a character's bones have these places."""
    up = places[ALL_NAMES.index("Head")] - (places[_LEGS[0][2]] + places[_LEGS[1][2]]) / 2
    # A rest pose may lean a little, and its file does not.
    up = np.sign(up) * (np.abs(up) == np.abs(up).max())
    return axes_along(up, places[_LEGS[0][0]] - places[_LEGS[1][0]])[:, [2, 1, 0]] * [-1, 1, 1]


def retargeted(
    rest: RestPose, physique: Physique, hips: Floats, toes: Floats, rotations: Floats, rate: float
) -> tuple[dict[int, Floats], dict[int, Floats]]:
    """By bone, its (frames, 3) places and its (frames, 3, 3) turns from its rest.

    It takes the figure's `world_rotations`, and its hips and (frames, 2, 3) toes above the floor.
    """
    turns, corrections, scale = dict[int, Floats](), rest.corrections(), rest.leg / physique.leg_m
    for bone in sorted(rest.places):
        is_animated = bone < rotations.shape[1]  # Fingers that were not captured keep their own pose.
        turns[bone] = rotations[:, bone] @ corrections[bone] if is_animated else turns[rest.parent(bone)]
    balls = [
        rest.places[ball] - rest.places[foot] if ball in rest.places else scale * physique.offsets[ball]
        for foot, ball in zip(FEET, TOE_BONES, strict=True)
    ]

    def placed(root: Floats) -> tuple[dict[int, Floats], Floats]:
        """Each bone's places, and the (frames, 2, 3) balls of the feet."""
        places = {0: root}
        for bone in sorted(rest.places)[1:]:
            parent = rest.parent(bone)
            places[bone] = places[parent] + rotated(turns[parent], rest.places[bone] - rest.places[parent])
        ends = [places[foot] + rotated(turns[foot], ball) for foot, ball in zip(FEET, balls, strict=True)]
        return places, np.stack(ends, axis=1)

    sockets = (rest.places[_LEGS[0][0]] + rest.places[_LEGS[1][0]]) / 2
    root = scale * hips + rotated(turns[0], rest.places[0] - sockets)
    heights = np.array([rest.places[foot][2] + ball[2] for foot, ball in zip(FEET, balls, strict=True)])
    shift, wanted = _footing(placed(root)[1], scale * toes, heights, toes, rate)
    for _ in range(IK_STEPS):
        places, ends = placed(root + shift)
        for side, leg in enumerate(_LEGS):
            bones = np.diff([*(places[it] for it in leg), ends[:, side]], axis=0)
            for bone, turn in zip(leg, _least_turns(bones, wanted[:, side] - ends[:, side]), strict=True):
                turns[bone] = turn @ turns[bone]
    return placed(root + shift)[0], turns


def _footing(
    balls: Floats, path: Floats, heights: Floats, toes: Floats, rate: float
) -> tuple[Floats, Floats]:
    """(frames, 3) a shift of the whole character, and where its (frames, 2, 3) `balls` should then be.

    While the figure's toe is planted, the ball keeps one offset from that toe's scaled `path`.
    """
    frames = np.arange(len(balls))
    is_planted = np.linalg.norm(np.diff(toes, axis=0, append=toes[-1:]), axis=-1) * rate < PLANTED_M_S
    is_planted[1:] |= is_planted[:-1].copy()
    needed = np.zeros(balls.shape)
    for side, height in enumerate(heights):
        for start, end in spans(is_planted[:, side]):
            offsets = (balls - path)[start:end, side]
            needed[start:end, side] = [*offsets[:, :2].mean(axis=0), height] - offsets

    def bridged(values: Floats, is_known: Floats) -> Floats:
        known = np.flatnonzero(is_known)
        return (
            np.column_stack([np.interp(frames, known, it[known]) for it in values.T])
            if len(known)
            else values
        )

    counts = is_planted.sum(axis=1)
    shift = bridged(needed.sum(axis=1) / counts.clip(1)[:, None], counts)
    shift = ndimage.gaussian_filter1d(shift, BLEND_S * rate, axis=0, mode="nearest")
    left_over = [
        bridged((needed[:, s] - shift) * is_planted[:, s, None], is_planted[:, s]) for s in range(len(SIDES))
    ]
    return shift, balls + shift[:, None] + np.stack(left_over, axis=1)


def _least_turns(bones: Floats, miss: Floats) -> Floats:
    """(bones, frames, 3, 3) the least turns of a chain of (bones, frames, 3) that move its end by `miss`."""
    squares = (bones**2).sum(axis=(0, 2))[:, None, None]
    reach = (1 + IK_DAMPING) * squares * np.eye(3) - np.einsum("bfi,bfj->fij", bones, bones)
    turns = np.cross(bones, np.linalg.solve(reach, miss[..., None])[..., 0])
    return Rotation.from_rotvec(turns.reshape(-1, 3)).as_matrix().reshape(*bones.shape, 3)
