"""Joint angles under the names and signs of OpenSim's full-body model by Rajagopal and others.

Its segments have x forward, y up and z to the right, and each ball joint turns about z, x and then y.
"""

import math

import numpy as np
from numpy.typing import NDArray

from steadypose.geometry.humanoid import ADULT, INDEX, SHOULDERS, SIDES, Physique, Pose
from steadypose.geometry.kinematics import Y_UP_FROM_WORLD, axes_along, euler_zxy, rotated, turn
from steadypose_common.arrays import Floats
from steadypose_proto.skeletons import HALPE26

NEUTRAL_LEAN = math.radians(1.5)
"""This is how far the line from hips to shoulders leans back when the pelvis is level. No joint shows the
pelvis's own tilt. In OpenSim's model, with markers on its joint centres, hip flexion is so much more than the
thigh's angle to that line.
"""
PELVIS_ORIGIN_M = np.array([0.07, 0, 0.07])
"""This leads from between the hips of an adult to between the front tips of the iliac crests."""
HINGE_TWIST_DEG = {"hip_rotation": 4.0, "arm_rot": 15.0}
"""OpenSim's knees and elbows bend in planes that are turned inwards from their bone's by so much."""

PLACES = ("pelvis_tx", "pelvis_ty", "pelvis_tz")
"""These coordinates are metres, and all others are degrees."""

_BODY_FROM_SEGMENT = turn(0, math.pi / 2)
_TRUNK = "left_hip right_hip left_shoulder right_shoulder"


def _needs() -> dict[str, str]:
    needs = dict.fromkeys([f"pelvis_{it}" for it in ("tilt", "list", "rotation", "tx", "ty", "tz")], _TRUNK)
    for side in reversed(SIDES):
        s, shank = side[0], f"{side}_knee {side}_ankle"
        needs |= dict.fromkeys([f"hip_flexion_{s}", f"hip_adduction_{s}"], f"{_TRUNK} {side}_knee")
        needs[f"hip_rotation_{s}"], needs[f"knee_angle_{s}"] = f"{_TRUNK} {shank}", f"{side}_hip {shank}"
        needs[f"ankle_angle_{s}"] = f"{shank} {side}_big_toe"
    needs |= dict.fromkeys(["lumbar_bending", "lumbar_rotation"], _TRUNK)
    for side in reversed(SIDES):
        s, forearm = side[0], f"{side}_elbow {side}_wrist"
        needs |= dict.fromkeys([f"arm_flex_{s}", f"arm_add_{s}"], f"{_TRUNK} {side}_elbow")
        needs[f"arm_rot_{s}"], needs[f"elbow_flex_{s}"] = f"{_TRUNK} {forearm}", f"{side}_shoulder {forearm}"
    return needs


NEEDS = {name: HALPE26.indices(tuple(joints.split())) for name, joints in _needs().items()}
"""The joints without which each coordinate is unknown."""


def fixed_by(seen: NDArray[np.bool_]) -> list[str]:
    """The coordinates that these of the 26 joints determine."""
    return [name for name, joints in NEEDS.items() if seen[joints].all()]


class Goniometer:
    """Reads one person's poses, in order."""

    def __init__(self, physique: Physique) -> None:
        self._origin = PELVIS_ORIGIN_M * physique.leg_m / ADULT.leg_m
        self._last: Floats | None = None

    def read(self, pose: Pose) -> dict[str, Floats]:
        """By name, (frames,) degrees, or for the pelvis's place metres in the TRC file's axes."""
        bones = dict(zip(INDEX, pose.rotations.swapaxes(0, 1), strict=True))
        pelvis = bones["Hips"] @ turn(1, NEUTRAL_LEAN)
        across = pose.joints[:, SHOULDERS[0]] - pose.joints[:, SHOULDERS[1]]
        thorax = axes_along(across, bones["Chest"][..., 2])[..., [2, 0, 1]] @ turn(1, NEUTRAL_LEAN)
        joints = {
            "pelvis_tilt pelvis_list pelvis_rotation": (Y_UP_FROM_WORLD.T @ _BODY_FROM_SEGMENT.T, pelvis),
            "- lumbar_bending lumbar_rotation": (pelvis, thorax),
        }
        for title, s, y in (("Left", "l", 1), ("Right", "r", -1)):
            thigh, shank = bones[f"{title}UpperLeg"], bones[f"{title}LowerLeg"]
            arm, forearm = (bones[title + it] @ turn(0, y * math.pi / 2) for it in ("UpperArm", "LowerArm"))
            joints |= {
                f"hip_flexion_{s} hip_adduction_{s} hip_rotation_{s}": (pelvis, thigh),
                f"knee_angle_{s} - -": (shank, thigh),  # reversed, since flexion swings the shank back
                f"ankle_angle_{s} - -": (shank, bones[f"{title}Foot"]),
                f"arm_flex_{s} arm_add_{s} arm_rot_{s}": (thorax, arm),
                f"elbow_flex_{s} - -": (arm, forearm),
            }
        turns = np.stack([parent.swapaxes(-1, -2) @ child for parent, child in joints.values()], axis=1)
        angles = euler_zxy(_BODY_FROM_SEGMENT.T @ turns @ _BODY_FROM_SEGMENT, self._last)
        self._last = angles[-1]
        values = {
            name: -own if axis and name.endswith("_l") else own
            for names, triple in zip(joints, np.degrees(angles).transpose(1, 2, 0), strict=True)
            for axis, (name, own) in enumerate(zip(names.split(), triple, strict=True))
        }
        for name, twist in HINGE_TWIST_DEG.items():
            values |= {f"{name}_{s}": values[f"{name}_{s}"] - twist for s in "lr"}
        origin = (pose.places[:, 0] + rotated(pelvis, self._origin)) @ Y_UP_FROM_WORLD.T
        values |= dict(zip(PLACES, origin.T, strict=True))
        return {name: values[name] for name in NEEDS}
