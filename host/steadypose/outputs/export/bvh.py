"""The body fit as BVH: bones of fixed length, and their rotations. In centimetres, with y up."""

from collections.abc import Iterator
from itertools import chain, repeat
from pathlib import Path

import numpy as np

from steadypose.geometry.kinematics import Y_UP_FROM_WORLD, euler_zxy
from steadypose.outputs.export.animation import Armature, y_up
from steadypose.outputs.export.fitting import FittedTrack
from steadypose.outputs.export.omissions import Omissions
from steadypose.outputs.export.tables import table
from steadypose.outputs.export.tracks import Trajectory

_TIPS_M = {"Head": (0, 0, 0.18), "LeftHand": (0, 0.09, 0), "RightHand": (0, -0.09, 0)}
_TOE_TIP_M = (0.008, 0, 0)
"""A network's toe is the tip already."""


def _children(armature: Armature, bone: int) -> list[int]:
    return [child for child, parent in enumerate(armature.parents) if parent == bone]


def _depth_first(armature: Armature, bone: int = 0) -> list[int]:
    return [bone, *(it for child in _children(armature, bone) for it in _depth_first(armature, child))]


def _hierarchy(armature: Armature, bone: int = 0) -> Iterator[str]:
    def offset(metres: object) -> str:
        return "OFFSET {:.3f} {:.3f} {:.3f}".format(*100 * Y_UP_FROM_WORLD @ np.array(metres))

    name, offsets = armature.names[bone], armature.offsets
    tip = _TIPS_M.get(name, _TOE_TIP_M if "Toe" in name else 0.8 * offsets[bone])
    inner = [
        offset(offsets[bone]),
        f"CHANNELS {'3' if bone else '6 Xposition Yposition Zposition'} Zrotation Xrotation Yrotation",
    ]
    below = [line for child in _children(armature, bone) for line in _hierarchy(armature, child)]
    yield from (f"{'JOINT' if bone else 'ROOT'} {name}", "{")
    yield from ("\t" + line for line in inner + (below or ["End Site", "{", "\t" + offset(tip), "}"]))
    yield "}"


def write_bvh(track: Trajectory, path: Path, omissions: Omissions) -> None:
    """It has the whole run's frames, since it cannot state a time. The first and last poses fill them up."""
    fitted = FittedTrack(track, planted=True)
    order = _depth_first(armature := Armature.of(fitted.physique, has_hands=track.has_hands))
    if (first := next(blocks := iter(fitted), None)) is None:
        return
    last, written = None, 0
    with path.open("w", encoding="ascii", newline="") as file:
        header = ["HIERARCHY", *_hierarchy(armature), "MOTION", f"Frames: {track.grid.length}"]
        file.write("\n".join([*header, f"Frame Time: {1 / track.grid.rate:.12f}\n"]))
        for block in chain([first], blocks):
            omissions.add(block.limbs_seen)
            hips, rotations = y_up(block.pose, block.hands, track.floor_m)
            angles = euler_zxy(rotations[:, order], last)
            lines = table([100 * hips, np.degrees(angles)], ["%.3f"], " ").splitlines(keepends=True)
            file.writelines(chain(repeat(lines[0], block.steps.start - written), lines))
            last, written = angles[-1], block.steps.stop
        file.writelines(repeat(lines[-1], track.grid.length - written))
