"""Which joints a file's rows of keypoints are: by their number, and then by what the bodies look like."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError
from steadypose_proto import skeletons
from steadypose_proto.skeletons import BODY25, BODY25B, COCO17, FACE, FLANKS, GIRDLES, LIMBS, Skeleton

BONES_M = dict(
    zip(
        GIRDLES + FLANKS + LIMBS + FACE,
        (0.35, 0.22, 0.5, 0.5, 0.29, 0.29, 0.25, 0.25, 0.42, 0.42, 0.41, 0.41, 0.06, 0.06, 0.11, 0.11),
        strict=True,
    )
)
"""These are the bones of a typical adult."""
SEEN = 0.2
FEWEST_BONES = 5
SLACK_M = 0.15
"""This is added to lengths, so that noise does not count on short bones."""
FORESHORTENED = 0.4
"""The views leave at least this share of a bone's length."""
HUMAN = 0.3
"""Bodies in their right layout misfit by at most this."""
CLEARLY = 2.0
"""Any other layout must be worse by this factor."""


class Layout(NamedTuple):
    joints: int
    skeleton: Skeleton
    rows: tuple[int, ...]
    """Where the skeleton's joints are, among the file's."""
    hands: tuple[tuple[int, ...], ...] = ()
    """These are the same for the 21 joints of each hand."""


def _leading(skeleton: Skeleton, count: int = 0, *hands: Sequence[int]) -> Layout:
    return Layout(count or len(skeleton), skeleton, tuple(range(len(skeleton))), tuple(map(tuple, hands)))


_H36M = """pelvis right_hip right_knee right_ankle left_hip left_knee left_ankle neck nose head
    left_shoulder left_elbow left_wrist right_shoulder right_elbow right_wrist"""

LAYOUTS = {name: _leading(skeleton) for name, skeleton in skeletons.SKELETONS.items()} | {
    "h36m17": Layout(17, Skeleton("h36m", tuple(_H36M.split())), (*range(7), *range(8, 17))),
    "blazepose33": Layout(33, skeletons.BLAZEPOSE21, skeletons.BLAZEPOSE_ROWS),
    "wholebody133": _leading(
        Skeleton("wholebody", COCO17.joints + BODY25.joints[19:]), 133, range(91, 112), range(112, 133)
    ),
    "body135": _leading(BODY25B, 135, (9, *range(25, 45)), (10, *range(45, 65))),
    "halpe136": _leading(skeletons.HALPE26, 136, range(94, 115), range(115, 136)),
}
_ALIASES = {"cocowholebody": "wholebody133", "wholebody": "wholebody133", "coco133": "wholebody133"}


def _joint_names() -> dict[str, str]:
    """Our joints by the ways in which tools spell them, such as `LShoulder` and `LEFT_FOOT_INDEX`."""
    names = {skeletons.plain_name(it): it for it in skeletons.HALPE26.joints}
    names |= {"hip": "pelvis", "midhip": "pelvis", "headtop": "head", "upperneck": "neck"}
    for side in ("left", "right"):
        parts = {it.partition("_")[2]: it for it in skeletons.HALPE26.joints if it.startswith(side)}
        for part, joint in (parts | dict.fromkeys(("toe", "foot_index"), f"{side}_big_toe")).items():
            spellings = (f"{side}{part}", f"{side[0]}{part}", f"{part}{side}", f"{part}{side[0]}")
            names |= dict.fromkeys(map(skeletons.plain_name, spellings), joint)
    return names


_JOINT_NAMES = _joint_names()


def _misfit(layout: Layout, people: Floats) -> float:
    """How far bones are from what their bodies allow. A view may shorten a bone, but never lengthens one."""
    bones = {bone: length for bone, length in BONES_M.items() if set(bone) <= set(layout.skeleton.joints)}
    usual, is_long = np.array(list(bones.values())), np.array([bone in FLANKS + LIMBS for bone in bones])
    ends = people[:, layout.rows][:, layout.skeleton.pairs(tuple(bones))]
    lengths = np.linalg.norm(ends[:, :, 0, :2] - ends[:, :, 1, :2], axis=-1)
    lengths[~(ends[..., 2].min(axis=2) > SEEN) | (lengths == 0)] = np.nan
    measured = np.isfinite(lengths)
    lengths = lengths[(measured.sum(axis=1) >= FEWEST_BONES) & measured[:, is_long].any(axis=1)]
    if not len(lengths):
        return np.nan
    lengths /= np.nanpercentile((lengths / usual)[:, usual > SLACK_M], 65, axis=1, keepdims=True)
    excess = np.log((lengths + SLACK_M) / (usual + SLACK_M)).clip(0)
    lack = np.log(FORESHORTENED * usual / lengths).clip(0) * is_long
    return float(np.median(np.sqrt(np.nanmean((excess + lack) ** 2, axis=1))))


def layout_named(name: str | Sequence[str]) -> Layout:
    """The layout of this name, or the one whose joints have these names. Joints that we lack are ignored."""
    if isinstance(name, str):
        plain = skeletons.plain_name(name)
        if (own := _ALIASES.get(plain, plain)) not in LAYOUTS:
            raise InputError(f"unknown skeleton {name!r}: choose from {', '.join(LAYOUTS)}")
        return LAYOUTS[own]
    rows: dict[str, int] = {}
    for row, given in enumerate(name):
        if (joint := _JOINT_NAMES.get(skeletons.plain_name(str(given)))) and rows.setdefault(
            joint, row
        ) != row:
            raise InputError(f"the joints {name[rows[joint]]} and {given} are both the {joint}")
    if missing := [it for it in np.ravel(GIRDLES) if it not in rows]:
        raise InputError(
            f"a skeleton needs both shoulders and both hips, and none of its joints is {missing[0]}"
        )
    return Layout(len(name), Skeleton("own", tuple(rows)), tuple(rows.values()))


def layout_of(people: Floats, name: str | Sequence[str] | None = None) -> Layout:
    """The layout of a sample of (people, joints, 3). A `name`, or the names of its joints, settle it."""
    count = people.shape[1]
    if name:
        if (named := layout_named(name)).joints != count:
            title = name if isinstance(name, str) else "the skeleton"
            raise InputError(f"people have {count} joints, and {title} has {named.joints}")
        return named
    fitting = {own: layout for own, layout in LAYOUTS.items() if layout.joints == count}
    if not fitting:
        counts = ", ".join(f"{layout.joints} ({own})" for own, layout in LAYOUTS.items())
        raise InputError(f"people have {count} joints, not {counts}")
    misfits = {
        own: misfit for own, layout in fitting.items() if np.isfinite(misfit := _misfit(layout, people))
    }
    if len(fitting) == 1 or not misfits:
        return next(iter(fitting.values()))
    best, *others = sorted(misfits, key=misfits.__getitem__)
    if any(misfits[other] < CLEARLY * misfits[best] for other in others) and misfits[best] > HUMAN / 2:
        raise InputError(f"its bodies look no more like {best} than like {others[0]}: give --skeleton")
    return fitting[best]
