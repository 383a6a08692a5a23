"""Changes to one camera's stream of views, for clips that are not as they should be."""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from steadypose.fusion.tuning import MIN_SCORE
from steadypose.kernels.compiler import lean_entry
from steadypose.timing.intake import SKELETON
from steadypose.timing.takes import CameraStream
from steadypose_common.arrays import Floats
from steadypose_proto.background import FEWEST_MATCHES
from steadypose_proto.codec import View
from steadypose_proto.sway import Sway, steadied

FROZEN_S = 0.4
"""A picture that repeats for longer has frozen, if its people then jump. A shorter repeat is a low frame
rate.
"""
JUMP = 0.08
"""Someone who goes on from standing still moves less than this share of their size in a frame."""
SETTLING = 0.015
"""The keypoints of a frozen picture may move by this share before they repeat exactly."""
WARP_SLACK = 0.005
"""A feature may miss a knock's homography by this share of the picture's length."""

log = logging.getLogger(__name__)


def without_freezes(stream: CameraStream, name: str, *, is_reported: bool = True) -> CameraStream:
    """The stream without the frames in which its picture was frozen. A freeze is reported only once."""
    reported = set[float]()

    def views() -> Iterator[tuple[float, View]]:
        repeats, last = list[tuple[float, View]](), np.empty((0, 0, 3))
        for time, view in stream.views():
            if (
                len(last)
                and view.keypoints.shape == last.shape
                and not _has_moved(last, view.keypoints, SETTLING)
            ):
                repeats.append((time, view))
                continue
            same = sum(np.array_equal(it.keypoints, repeats[-1][1].keypoints) for _, it in repeats)
            is_frozen = 2 * same > len(repeats) and time - repeats[0][0] > FROZEN_S
            if not (is_frozen and _has_moved(last, view.keypoints, JUMP)):
                yield from repeats
            elif is_reported and time not in reported:
                reported.add(time)
                log.warning(
                    "%s's picture is frozen from %.1f to %.1f s, so that part is left out",
                    name,
                    repeats[0][0],
                    time,
                )
            repeats, last = [], view.keypoints
            yield time, view
        yield from repeats

    return replace(stream, views=views)


def _has_moved(before: Floats, now: Floats, share: float) -> bool:
    """Whether someone is no longer within this share of their size of where they were."""
    return _anyone_left(np.array(before, float, order="C"), np.array(now, float, order="C"), share)


@lean_entry
def _anyone_left(before: Floats, now: Floats, share: float) -> bool:
    for person in before:
        count, left, top, right, bottom = 0, np.inf, np.inf, -np.inf, -np.inf
        for j in range(len(person)):
            if person[j, 2] >= MIN_SCORE:
                x, y, count = person[j, 0], person[j, 1], count + 1
                left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
        nearest = np.inf
        for other in now:
            gap = 0.0
            for j in range(len(person)):
                if person[j, 2] >= MIN_SCORE:
                    gap += math.hypot(other[j, 0] - person[j, 0], other[j, 1] - person[j, 1])
            nearest = min(nearest, gap)
        if count and nearest > count * share * max(right - left, bottom - top):
            return True
    return False


def unmirrored(stream: CameraStream, width: int) -> CameraStream:
    def flipped(view: View) -> View:
        return view._replace(keypoints=view.keypoints[:, SKELETON.mirror] * [-1, 1, 1] + [width - 1, 0, 0])

    return replace(stream, views=lambda: ((time, flipped(view)) for time, view in stream.views()))


def at_first_rest(stream: CameraStream, size: tuple[int, int]) -> CameraStream:
    """The views as the camera would have had them, had it never come to rest anywhere else.

    A calibration needs one pose for each camera, and the repair needs a lens to find the later ones.
    """

    def views() -> Iterator[tuple[float, View]]:
        knock = None
        for time, view in stream.views():
            if view.background and (matches := view.background.matches) is not None:
                knock = _knock(matches, size)
            if knock:
                both = knock.rest_from_picture @ (view.sway.rest_from_picture if view.sway else np.eye(3))
                view = view._replace(keypoints=steadied(view.keypoints, knock, size), sway=Sway(both))
            yield time, view

    return replace(stream, views=views)


def _knock(matches: Floats, size: tuple[int, int]) -> Sway | None:
    if len(matches) < FEWEST_MATCHES:
        return None
    warp, agreeing = cv2.findHomography(matches[:, 1], matches[:, 0], cv2.RANSAC, WARP_SLACK * max(size))
    return None if warp is None or agreeing.mean() < 0.5 else Sway.between(np.asarray(warp, float), size)
