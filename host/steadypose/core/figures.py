"""People as lines, for other programs' 3D views."""

import colorsys
from functools import lru_cache

import numpy as np

from steadypose_common.arrays import Floats
from steadypose_proto.skeletons import FEET, FLANKS, GIRDLES, HALPE26, LIMBS

FRAME = "world"
"""What those programs are told that our world's frame is called."""

_NECK = (("nose", "left_shoulder"), ("nose", "right_shoulder"))
_BONES = np.array(HALPE26.pairs(GIRDLES + FLANKS + LIMBS + FEET + _NECK))


def stick_figure(joints: Floats) -> tuple[Floats, list[int]]:
    """The (points, 3) ends of the known bones of HALPE-26 joints, and two indices into them for each bone."""
    used, ends = _figure_of(np.isfinite(joints[:, 0]).tobytes())
    return joints[used], ends


@lru_cache(1024)
def _figure_of(known: bytes) -> tuple[list[int], list[int]]:
    """The same from a flag for each joint, with the rows of the points."""
    bones = _BONES[np.frombuffer(known, bool)[_BONES].all(axis=1)]
    used, ends = np.unique(bones.ravel(), return_inverse=True)
    return used.tolist(), ends.tolist()


def tint(id: int) -> tuple[float, ...]:
    """RGB from 0 to 1. Hues are the golden angle apart, so that consecutive people differ most."""
    return tuple(round(16 * it) / 16 for it in colorsys.hsv_to_rgb(id * 0.382 % 1, 0.7, 1.0))
