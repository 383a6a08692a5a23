"""Where the floor is, and when a foot bears weight."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from steadypose.body.measurements import Terms
from steadypose.geometry.humanoid import ADULT, ANKLES, HEELS, HIPS, TOES, Physique
from steadypose_common.arrays import Floats
from steadypose_proto.skeletons import HALPE26

FLOOR_PERCENTILE = 25
"""The floor is at this percentile of the heights of people's lowest points. A runner is in the air for up to
half of the time.
"""
FLOOR_TOLERANCE_M = 0.015
"""Feet that seem to be less far under the calibration's floor are taken to be on it."""
SUNKEN_M = 0.05
"""Feet that stay this far under the floor are on a lower one."""
SUNKEN_S = 1.0
"""They must stay there for about this long."""
MISPLACED_M = 0.3
"""A calibration may put someone who is far from the others so far under the floor."""
MOST_LIFT_M = 0.015
"""A figure that is under the floor is lifted whole by at most this, and its legs give way for the rest."""
STILL_M_S = {"heel": 0.25, "toe": 0.35}
"""A slower point may be planted. A heel peels off slowly, and toes leave at once."""
STILL_SHARE = 0.08
"""This share of the body's speed is added to that, since the shoe of a runner rolls and gives."""
SUPPORT_LENIENCE = 2.5
"""The slower foot of someone on the ground carries them, so it may seem this many times as fast."""
RUNNING_M_S = 2.0
"""That lenience fades out towards this pace, since a runner may be on neither foot."""
SPEED_BLUR_S = 0.03
"""The deviation of the Gaussian through which speeds are taken."""
RAISED_M = 0.1
"""A point this far above the lowest of both feet bears no weight."""
SHORTEST_CONTACT_S = 0.09
"""At the top of a jump, a foot is as still as a planted one for 0.07 s."""
SAME_PLACE_M = 0.04
"""A foot that is soon so near its last place again has not moved: the network has."""
LONGEST_SLIP_S = 0.4
"""It must be back within this time."""
WANDER_M = 0.06
"""A foot that gets this far from the middle of its contact has shuffled."""
SHUFFLE_S = 0.1
"""How long it is let go on each side of that."""
PEELED_M = 0.008
"""A heel that rises so far above its contact's usual height, and does not come back, has left the floor."""

FLAT_WEIGHT = 0.2
"""This is the weight of a level foot, against that of a joint that was seen well."""
FLAT_M_S = 0.2
"""That weight fades for an ankle that moves at about this speed."""
FLAT_M = 0.03
"""It also fades for an ankle that is about so far above the height at which the person stands."""

SOLES = HEELS + TOES
_ANKLE_HEIGHT_M = -ADULT.seats[TOES[0], 2]


def lowest_point(joints: Floats) -> Floats:
    """(...) the height of the soles, from (..., 26, 3) joints. Without heels and toes, by the ankles."""
    soles = np.fmin.reduce(joints[..., SOLES, 2], axis=-1)
    return np.where(np.isnan(soles), np.fmin.reduce(joints[..., ANKLES, 2], axis=-1) - _ANKLE_HEIGHT_M, soles)


def floor_height(lowest_points: Floats) -> float:
    """The calibration's 0, unless feet are clearly under it. Feet above it may well be on something."""
    level = _usual_level(lowest_points)
    return round(level, 3) if level < -FLOOR_TOLERANCE_M else 0.0


def floor_heights(lowest_points: Sequence[Floats]) -> list[float]:
    """Each person's floor. All share one, except that whoever is a little under it has their own.

    It is the calibration's if anyone stands on that, so that one bystander cannot lower it for everyone.
    """
    own = list(map(floor_height, lowest_points))
    standing = [
        it for it, points in zip(own, lowest_points, strict=True) if abs(_usual_level(points)) < SUNKEN_M
    ]
    common = max(standing, default=min(own))
    return [it if common - MISPLACED_M < it < common else common for it in own]


def _usual_level(lowest_points: Floats) -> float:
    known = lowest_points[np.isfinite(lowest_points)]
    return float(np.percentile(known, FLOOR_PERCENTILE)) if len(known) else np.inf


def lift_onto(joints: Floats, floor_m: float, rate: float) -> tuple[Floats, Floats]:
    """(frames,) the lift of someone who is under the floor, and the floor for their soles.

    Someone who is far under it is on a lower one, as on stairs.
    """
    level = _level(np.nan_to_num(lowest_point(joints), nan=floor_m), rate)
    lift = ndimage.gaussian_filter1d(
        (floor_m - level).clip(0, MOST_LIFT_M), SUNKEN_S * rate / 2, mode="nearest"
    )
    return lift, np.minimum(floor_m, level + SUNKEN_M)


def _level(lowest: Floats, rate: float) -> Floats:
    """(frames,) the height of what someone stands on, from that of their lowest point."""
    lowest = ndimage.median_filter(lowest, 2 * round(SHUFFLE_S * rate) + 1, mode="mirror")  # for the two ends
    return ndimage.median_filter(lowest, 2 * round(SUNKEN_S * rate) + 1, mode="nearest")


class FlatFeet(NamedTuple):
    """A weak measurement: a foot whose ankle is still, and as low as it usually gets, is level.

    It decides where the cameras see the toes badly, as in a deep squat or on a dark floor.
    """

    weights: Floats
    """(frames, 4) for the `SOLES`."""
    drops: Floats
    """(4,) the height of each under its ankle, in a level foot."""

    @classmethod
    def of(cls, joints: Floats, physique: Physique, rate: float) -> "FlatFeet":
        ankles = ndimage.gaussian_filter1d(joints[:, ANKLES], SPEED_BLUR_S * rate, axis=0, mode="nearest")
        speeds = np.linalg.norm(np.diff(ankles, axis=0, prepend=ankles[:1]), axis=-1) * rate
        raised = (ankles[..., 2] - _level(ankles[..., 2].min(axis=1), rate)[:, None]).clip(0)
        shares = np.exp(-((speeds / FLAT_M_S) ** 2) - (raised / FLAT_M) ** 2)
        return cls(FLAT_WEIGHT * np.tile(shares, 2), physique.seats[SOLES, 2])

    def terms(self, joints: Floats, outlier_m: float) -> Terms:
        terms = Terms(np.zeros((*joints.shape, 3)), np.zeros(joints.shape))
        terms.information[:, SOLES, 2, 2] = self.weights
        terms.force[:, SOLES, 2] = self.weights * (
            joints[:, ANKLES + ANKLES, 2] + self.drops - joints[:, SOLES, 2]
        )
        return terms


def spans(flags: NDArray[np.bool_]) -> NDArray[np.int_]:
    """(n, 2) the start and end of each stretch that is true."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def witnesses(seen: NDArray[np.bool_]) -> NDArray[np.int_]:
    """(4,) the joints that show how the `SOLES` move: they themselves, or else their ankles."""
    return np.where(seen[SOLES], SOLES, ANKLES + ANKLES)


def resting(soles: Floats, speeds: Floats, body_speeds: Floats) -> NDArray[np.bool_]:
    """(..., 4): which of (..., 4, 3) `SOLES` are slow and low enough to bear weight."""
    limits = np.repeat(list(STILL_M_S.values()), 2) + STILL_SHARE * body_speeds[..., None]
    return (speeds < limits) & (soles[..., 2] < soles[..., 2].min(axis=-1, keepdims=True) + RAISED_M)


def planted_joints(contacts: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """(frames, 26) from (frames, 4) of the `SOLES`. A flat foot does not rock, so its ankle stays too."""
    planted = np.zeros((len(contacts), len(HALPE26)), bool)
    planted[:, SOLES], planted[:, ANKLES] = contacts, contacts[:, :2] & contacts[:, 2:]
    return planted


def find_contacts(joints: Floats, seen: NDArray[np.bool_], rate: float) -> NDArray[np.bool_]:
    """(frames, 4): which `SOLES` stay where they were a frame before. `seen` is (frames, 26)."""
    if len(joints) < 2:
        return np.zeros((len(joints), len(SOLES)), bool)
    ever = np.logical_or.reduce(seen)
    points = np.concatenate([joints[:, witnesses(ever)], joints[:, HIPS].mean(axis=1, keepdims=True)], axis=1)
    points = ndimage.gaussian_filter1d(points, SPEED_BLUR_S * rate, axis=0, mode="nearest")
    speeds = np.linalg.norm(np.gradient(points, axis=0), axis=-1) * rate
    soles, by_foot = points[:, :-1], speeds[:, :2] + speeds[:, 2:-1]
    supports = np.tile(by_foot < by_foot[:, ::-1], 2)
    supports &= soles[..., 2] < _level(soles[..., 2].min(axis=1), rate)[:, None] + SAME_PLACE_M
    lenience = np.interp(speeds[:, -1:], [0, RUNNING_M_S], [SUPPORT_LENIENCE, 1])
    still = (
        resting(soles, speeds[:, :-1] / np.where(supports, lenience, 1), speeds[:, -1])
        & seen[:, ANKLES + ANKLES]
    )
    for s in range(len(SOLES)):
        _settle(still[:, s], points[:, s], speeds[:, s], rate)
    for side in np.flatnonzero(ever[HEELS]):
        _peel(still[:, side], points[:, side, 2])
    return still & np.concatenate([still[:1], still[:-1]])


def _settle(still: NDArray[np.bool_], point: Floats, speeds: Floats, rate: float) -> None:
    """Join contacts that noise broke, break those that wander, and drop the briefest, all in place."""
    for start, end in spans(~still):
        if start and end < len(still) and end - start <= LONGEST_SLIP_S * rate:
            path = point[start : end + 1] - point[start - 1]
            stayed = np.abs(path[:, 2]).max() < SAME_PLACE_M and np.linalg.norm(path[-1]) < SAME_PLACE_M
            still[start:end] = stayed
    waiting, reach = spans(still).tolist(), max(round(SHUFFLE_S * rate), 1)
    while waiting:
        start, end = waiting.pop()
        if end - start < max(SHORTEST_CONTACT_S * rate, 2):
            still[start:end] = False
        elif (
            np.linalg.norm(point[start:end, :2] - point[start:end, :2].mean(axis=0), axis=1).max() > WANDER_M
        ):
            fastest = start + int(speeds[start:end].argmax())
            cut = max(fastest - reach, start), min(fastest + reach, end)
            still[cut[0] : cut[1]] = False
            waiting += [[start, cut[0]], [cut[1], end]]


def _peel(still: NDArray[np.bool_], heights: Floats) -> None:
    """Shorten the heels' contacts in place, since a heel begins to rise long before it is fast."""
    for start, end in spans(still):
        if end < len(still):
            down = np.flatnonzero(heights[start:end] < np.median(heights[start:end]) + PEELED_M)
            still[start + down[-1] + 1 : end] = False
