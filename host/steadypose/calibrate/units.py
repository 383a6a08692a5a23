"""A calibration's unit, and the size of the people who are seen through it."""

import itertools
import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadypose.core.axes import METRES, Unit, unit_without_people
from steadypose.core.rig import MAX_RIG_SPAN_M, Rig, check_posed
from steadypose.core.scene import Instant
from steadypose.fusion.records import ADULT_M
from steadypose.geometry.registration import Similarity
from steadypose.repair.evidence import retrack
from steadypose.timing.intake import SKELETON
from steadypose.timing.takes import KEPT_VIEWS, Take
from steadypose_common.errors import InputError

STEP_S = 0.1
"""The instants of a sample are this far apart."""
INSTANTS = 20
"""A sample has so many instants."""
SAMPLES = 10
"""Where a sample shows too little the next is tried, up to so many."""
EXPLAINED = 0.15
"""The right unit explains at least this share of the detections."""
CLEARLY = 3.0
"""It also explains so many times more than any other."""
MOST = 0.6
"""With a lesser share, it may be only the smallest or the largest people who pass as human."""
ODD_SCALES = 2.0 ** np.arange(-12, 6)
USUAL_HEIGHTS_M = (0.95, 2.25)
PICTURE_SCALES = (1 / 2, 1 / 3, 1 / 4, 2 / 3, 3 / 4, 3 / 8, 4 / 3, 3 / 2, 2.0, 3.0)
"""These are the ratios between usual picture sizes."""
SOUND_MISFIT_M = 0.08
"""Other sizes are tried above this error, which unmatched detections raise."""
TIGHTER = 0.6
"""Another size must leave at most this share of the error."""
SEEN_SCORE = 0.3
"""Only joints with this score say how large their pictures were."""
BEYOND_PICTURE = 0.1
"""A network places few joints farther outside its picture than this share of it."""
CORNER = 0.68
"""Keypoints that all stay within this share of their pictures, each way, may come from smaller ones."""
OFF_MIDDLE = 0.38
"""They do if people are also this far to the left on average, since cameras are aimed at them."""


class Scale(NamedTuple):
    unit: Unit
    stature: float = 1.0
    """The people's size against an adult's, where it is so far off that tracking must allow for it."""


class _Found(NamedTuple):
    share: float
    """This share of the detections make people of human size."""
    height_m: float
    error_m: float


def scale_of(rig: Rig, instants: Iterable[Instant], unit: Unit | None = None) -> Scale:
    """Raises `InputError`, which names the option that is needed, where the people do not show it."""
    check_posed(rig)
    unit = unit or ("m" if rig.surveyed else None)
    first, likely = list[Instant](), unit
    for sample in itertools.islice(_samples(instants), SAMPLES):
        first = first or sample
        found = {name: _people(rig, METRES[name], sample) for name in ([unit] if unit else METRES)}
        best, *others = sorted(found, key=lambda name: -found[name].share)
        usual = USUAL_HEIGHTS_M[0] < found[best].height_m < USUAL_HEIGHTS_M[1]
        if found[best].share >= max([EXPLAINED, *(CLEARLY * found[other].share for other in others)]):
            if usual and found[best].share > MOST:
                return Scale(best)
            first, likely = sample, best
            break
    odd = [(_people(rig, scale, first), scale) for scale in ODD_SCALES if first and scale * rig.span > 0.05]
    # Where only the largest or smallest bodies pass as human, their median is not the people's.
    odd.sort(key=lambda it: it[0].share - abs(np.nan_to_num(np.log(it[0].height_m / ADULT_M))) / 4)
    if not (odd and odd[-1][0].share > CLEARLY * EXPLAINED):
        return Scale(likely or unit_without_people(rig))
    height = odd[-1][0].height_m / odd[-1][1]
    for name in [unit] if unit else METRES:
        if USUAL_HEIGHTS_M[0] < height * METRES[name] < USUAL_HEIGHTS_M[1]:
            return Scale(name)
    if unit and 0.1 < (stature := height * METRES[unit] / ADULT_M) < 3:
        return Scale(unit, round(stature, 2))
    remedy = "correct --unit" if unit else "set its scale with `steadypose rig align`, or insist with --unit"
    units = unit or "m, cm or mm"
    raise InputError(
        f"people are about {height:.3g} of its units tall, which is not usual in {units}: {remedy}"
    )


def check_picture_size(rig: Rig, instants: Iterable[Instant]) -> None:
    """Refuses keypoints that came from pictures of another size than the calibrated one, in any unit."""
    sample = next(_samples(instants), [])
    if not sample:
        return
    joints = [
        np.concatenate([it.views.get(name, np.empty((0, len(SKELETON), 3))) for it in sample]) for name in rig
    ]

    def misfit(factors: dict[str, float]) -> float:
        resized = rig.with_cameras(
            replace(
                rig[name], matrix=np.diag([it, it, 1]) @ rig[name].matrix, size=_resized(rig[name].size, it)
            )
            for name, it in factors.items()
        )
        tried = (_people(resized, scale, sample) for scale in METRES.values())
        return min((it.error_m / it.share**3 for it in tried if it.share > EXPLAINED), default=math.inf)

    # No joint lies far outside its picture, so few sizes need to be tried.
    reach = {
        name: (np.percentile(seen[:, :2], 98, axis=0) / rig[name].size).max()
        for name, own in zip(rig, joints, strict=True)
        if len(seen := own[own[..., 2] > SEEN_SCORE])
    }
    options = [
        dict.fromkeys(names, factor)
        for factor in PICTURE_SCALES
        for names in [list(reach), *([name] for name in reach if len(reach) > 2)]
        if names and factor / 2 < (farthest := max(reach[name] for name in names)) < 1.1 * factor
        if factor < 1 or farthest > 1.1
    ]
    if options and (stated := misfit({})) > SOUND_MISFIT_M:
        least, factors = min(((misfit(it), it) for it in options), key=lambda it: it[0])
        if least < min(TIGHTER * stated, 2 * SOUND_MISFIT_M):
            name = min(factors)
            (width, height), size = rig[name].size, "{}x{}".format(*_resized(rig[name].size, factors[name]))
            whose, option = (
                ("the keypoints", size) if len(factors) > 1 else (f"{name}'s keypoints", f"{name}={size}")
            )
            raise InputError(
                f"{whose} come from pictures of {size}, and {name} was calibrated at {width}x{height}: "
                f"give --size {option}"
            )


def check_within_pictures(take: Take, names: Collection[str]) -> None:
    """Refuses a size that the user gave for these cameras, if their keypoints cannot have come from it."""
    reaches = {}
    for name in names:
        views = itertools.islice(take.streams[name].views(), KEPT_VIEWS)
        joints, (width, height) = np.concatenate([it.keypoints for _, it in views]), take.rig[name].size
        if len(seen := joints[joints[..., 2] > SEEN_SCORE][:, :2]):
            reaches[name] = np.percentile(seen, [50, 95, 100], axis=0) / (width, height)
            if reaches[name][1].max() > 1 + BEYOND_PICTURE:
                x, y = seen.max(axis=0)
                raise InputError(
                    f"{name}'s keypoints reach to x = {x:.0f} and y = {y:.0f}, so its pictures were not "
                    f"{width}x{height}: correct --size, which takes the width first"
                )
    if len(reaches) == len(take.rig):
        middle, _, farthest = np.mean(list(reaches.values()), axis=0)
        if middle[0] < OFF_MIDDLE and max(it[2].max() for it in reaches.values()) < CORNER:
            raise InputError(
                f"all keypoints lie in the left {farthest[0]:.0%} and the upper {farthest[1]:.0%} of their "
                "pictures, so those seem to have been smaller: correct --size"
            )


def _resized(size: tuple[int, int], factor: float) -> tuple[int, int]:
    return round(size[0] * factor), round(size[1] * factor)


def _samples(instants: Iterable[Instant]) -> Iterator[list[Instant]]:
    sample, last = list[Instant](), -math.inf
    for instant in instants:
        if instant.time >= last + STEP_S and sum(len(view) > 0 for view in instant.views.values()) > 1:
            sample, last = [*sample, instant], instant.time
            if len(sample) == INSTANTS:
                yield sample
                sample = []
    if sample:
        yield sample


def _people(rig: Rig, scale: float, sample: list[Instant]) -> _Found:
    if not scale * rig.span < MAX_RIG_SPAN_M:
        return _Found(0.0, math.nan, math.inf)
    retracked = retrack(rig.moved(Similarity(np.eye(3), np.zeros(3), scale)), SKELETON, sample)
    detections = retracked.detections
    used = retracked.matched(list(range(len(rig))), -math.inf)
    error_m = float(detections["disagreement"][detections["track"] >= 0].mean()) if used else math.inf
    return _Found(used / max(detections["confident"].sum(), 1), retracked.evidence().height_m, error_m)
