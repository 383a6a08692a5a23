"""Follows the background of a camera that is turning, from the picture that it last had at rest.

Each picture is matched to the nearest key picture, so errors add up only from one key to the next.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np

from steadypose_common.arrays import Floats, Image
from steadypose_device.background import features
from steadypose_proto.background import AGREEING, FEWEST_MATCHES, LEAST_SPREAD
from steadypose_proto.sway import Sway, mapped

MATCH_PX = 0.6
"""A corner of the background may miss the homography by this much."""
LENS_ERROR = 0.03
"""It may also miss by this share of how far the picture has moved, since a lens distorts."""
KEY_APART = 0.12
"""A picture that has moved from every key by this share of its size becomes a key itself."""
MOST_KEYS = 24


class _KeyPicture(NamedTuple):
    picture: Image
    corners: Floats
    from_rest: Floats


class Steadier:
    """All pictures are `levelled`, and all homographies are between their pixels."""

    def __init__(self, picture: Image, corners: Floats) -> None:
        self._keys, self._size = [_KeyPicture(picture, corners, np.eye(3))], np.array(picture.shape[::-1])
        self.from_rest: Floats = np.eye(3)
        """This leads from the picture at rest to the last one that was followed."""

    @property
    def sway(self) -> Sway:
        return Sway.between(np.linalg.inv(self.from_rest).astype(float), (self._size[0], self._size[1]))

    def follow(self, picture: Image, hidden: Floats, *, far: bool) -> Floats | None:
        """The corners that were found, or None. Searching `far` costs several times as much."""
        key = min(self._keys, key=self._distance)
        found = self._matched(key, picture, self.from_rest @ np.linalg.inv(key.from_rest))
        if not found and far and (guess := features.homography(key.picture, picture)) is not None:
            found = self._matched(key, picture, guess)
        if not found:
            return None
        self.from_rest = found[0] @ key.from_rest
        self.from_rest /= np.cbrt(np.linalg.det(self.from_rest))
        is_new = min(map(self._distance, self._keys)) > KEY_APART
        if is_new and len(corners := features.corners(picture, hidden)) >= FEWEST_MATCHES:
            self._keys[1:] = [*self._keys[1:][2 - MOST_KEYS :], _KeyPicture(picture, corners, self.from_rest)]
        return found[1]

    def _distance(self, key: _KeyPicture) -> float:
        middle = mapped(key.from_rest @ np.linalg.inv(self.from_rest), self._size / 2)
        return float(np.nan_to_num(np.abs(middle / self._size - 0.5).max(), nan=np.inf))

    def _matched(self, key: _KeyPicture, picture: Image, guess: Floats) -> tuple[Floats, Floats] | None:
        """The homography from the key, and where its agreeing corners are now."""
        places = features.found_again(key.picture, key.corners, picture, guess)
        before, now = (it[np.isfinite(places[:, 0])] for it in (key.corners, places))
        if len(now) < FEWEST_MATCHES:
            return None
        limit_px = MATCH_PX + LENS_ERROR * float(np.median(np.linalg.norm(now - before, axis=1)))
        fit: Any = cv2.findHomography(before, now, cv2.RANSAC, limit_px, maxIters=200)
        if fit[0] is None or np.linalg.det(fit[0]) <= 0:
            return None
        agreeing = np.linalg.norm(mapped(fit[0], before) - now, axis=1) < limit_px
        if agreeing.sum() < max(FEWEST_MATCHES, AGREEING * len(now)):
            return None
        return (
            (fit[0], now[agreeing]) if (now[agreeing] / self._size).std(axis=0).min() > LEAST_SPREAD else None
        )


def sway_between(rest: Image, picture: Image) -> Sway | None:
    """That of a `levelled` picture against another. It is None if they do not show one background."""
    corners = features.corners(rest, nobody := np.empty((0, 4)))
    if len(corners) < FEWEST_MATCHES:  # A blank wall shows no move.
        return Sway(np.eye(3))
    steadier = Steadier(rest, corners)
    # Each search starts from the last one's result, so that small errors of the first do not stay.
    return (
        steadier.sway
        if all(steadier.follow(picture, nobody, far=True) is not None for _ in range(2))
        else None
    )
