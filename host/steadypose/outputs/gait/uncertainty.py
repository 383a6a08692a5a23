"""How far each joint angle may be off, and which angles count as measured."""

import numpy as np

from steadypose.body.stored import NAMES
from steadypose.geometry.humanoid import SIDES
from steadypose.outputs.gait.angles import NEEDS, PLACES
from steadypose_common.arrays import Flags, Floats

SPREADS = {"hip_flexion": 1.05, "knee_angle": 1.1, "ankle_angle": 1.45, "elbow_flex": 1.0}
"""An uncertainty is so many of the solve's deviations for one frame, and then holds 19 times in 20 on video.

It is less than the 1.96 of a normal distribution, since smoothing averages part of a frame's error away.
"""
OTHER_SPREAD = 1.3
"""This serves the other coordinates. It is that of hip adduction, the only one of them with a known truth."""
MOST_DEG = 45.0
"""An angle that is more uncertain than this says nothing, and counts as not measured."""
ONE_VIEW_DEG = 15.0
"""This is the limit for an angle whose joints were not all triangulated."""
TWISTS = ("hip_rotation", "arm_rot")
"""A straight limb never shows these, and a model cannot be posed without them, so they have no limit."""

_SOURCES = {
    "pelvis_tilt": "Hips.x Hips.y",
    "pelvis_list": "Hips.x Hips.y",
    "pelvis_rotation": "Hips.z",
    "pelvis_tx": "x y",
    "pelvis_ty": "z",
    "pelvis_tz": "x y",
    "lumbar_bending": "Spine.x",
    "lumbar_rotation": "Chest.z",
} | {
    f"{angle}_{side[0]}": " ".join(side.title() + it for it in coordinates.split())
    for side in SIDES
    for angle, coordinates in {
        "hip_flexion": "UpperLeg.y",
        "hip_adduction": "UpperLeg.x",
        "hip_rotation": "UpperLeg.z",
        "knee_angle": "LowerLeg.y",
        "ankle_angle": "Foot.y",
        "arm_flex": "UpperArm.x UpperArm.z",
        "arm_add": "UpperArm.x UpperArm.z",
        "arm_rot": "UpperArm.y",
        "elbow_flex": "LowerArm.z",
    }.items()
}
"""Each angle is as uncertain as the least certain of these coordinates of the figure."""


def uncertainties(deviations: Floats, seen: Flags) -> dict[str, Floats]:
    """By name, (frames,) half the width of each angle's 95% interval, and NaN where it was not measured.

    It takes the (frames, coordinates) `deviations` of a solve, and the (frames, 26) joints that were `seen`.
    """
    found: dict[str, Floats] = {}
    for name, joints in NEEDS.items():
        deviation = deviations[:, [NAMES.index(it) for it in _SOURCES[name].split()]].max(axis=1)
        width = SPREADS.get(name[:-2], OTHER_SPREAD) * deviation
        if name in PLACES:
            is_measured = np.isfinite(found["pelvis_rotation"])
        else:
            width = np.degrees(width)
            most = np.inf if name.startswith(TWISTS) else MOST_DEG
            is_measured = width < np.where(seen[:, joints].all(axis=1), most, ONE_VIEW_DEG)
        found[name] = np.where(is_measured, width, np.nan)
    return found
