"""Features of a grey picture, and where they are in another."""

from typing import Any

import cv2
import numpy as np

from steadypose_common.arrays import Floats, Image
from steadypose_proto.sway import mapped

REDUCED_PX = 480
"""Pictures are divided by a whole number, to about this length."""
CELLS = 14
"""The picture has so many cells along each side. A cell gives at most one corner, so that one busy object
cannot outvote the room.
"""
EDGE_PX = 10
LEAST_CORNER = 1.5e-3
"""A corner's gradients in a `levelled` picture need this smaller eigenvalue. A blank wall's noise has less.
"""
CONTRAST_FLOOR = 4.0
"""A contrast of fewer grey levels is noise, and is not amplified."""
FEWEST_PAIRS = 15
LENS_SLACK_PX = 4.0
"""A distorting lens may put a feature this far from a homography."""
WINDOW_PX = 15
LEVELS = 2
ROUND_TRIP_PX = 0.4
"""A match must lead back to within this of its start."""
MOST_DIFFERENCE = 14.0
"""A match's mean difference in `levelled` grey must stay under this."""

_NONE: Any = None


def reduction(size: tuple[int, ...]) -> int:
    return max(1, round(max(size) / REDUCED_PX))


def reduced(image: Image) -> Image:
    """The green of a BGR picture, at a size that is cheap to search."""
    factor = reduction(image.shape)
    height, width = (side // factor for side in image.shape[:2])
    green = cv2.extractChannel(image, 1)[: height * factor, : width * factor]
    return np.asarray(cv2.resize(green, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


def levelled(grey: Image) -> Image:
    """With the same brightness and contrast everywhere, so that changed lighting leaves it alike."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 0.8)
    detail = smooth - cv2.blur(smooth, (15, 15))
    contrast = cv2.blur(np.abs(detail), (15, 15)) + CONTRAST_FLOOR
    return (128 + 50 * detail / contrast).clip(0, 255).astype(np.uint8)


def corners(picture: Image, hidden: Floats) -> Floats:
    """(corners, 2) from all over a `levelled` picture, outside the (boxes, 4) that are `hidden`."""
    strength = cv2.cornerMinEigenVal(picture, 7)
    for left, top, right, bottom in hidden.clip(0, max(picture.shape)).astype(int):
        strength[top:bottom, left:right] = 0
    height, width = ((side - 2 * EDGE_PX) // CELLS for side in picture.shape)
    if min(height, width) < 1:
        return np.empty((0, 2))
    inner = strength[EDGE_PX : EDGE_PX + CELLS * height, EDGE_PX : EDGE_PX + CELLS * width]
    cells = inner.reshape(CELLS, height, CELLS, width).swapaxes(1, 2).reshape(CELLS**2, -1)
    (row, column), (y, x) = np.divmod(np.arange(CELLS**2), CELLS), np.divmod(cells.argmax(axis=1), width)
    return np.column_stack([column * width + x, row * height + y])[cells.max(axis=1) > LEAST_CORNER] + float(
        EDGE_PX
    )


def found_again(
    key: Image, corners: Floats, now: Image, warp: Floats, guesses: Floats | None = None
) -> Floats:
    """Where a key picture's corners are `now`, or NaN. The homography `warp` leads roughly there."""
    warped: Any = cv2.warpPerspective(key, warp, now.shape[::-1], borderValue=[128])
    points = np.nan_to_num(mapped(warp, corners), nan=-1.0)
    return _followed(
        warped, now, points, points if guesses is None else np.where(np.isnan(guesses), points, guesses)
    )


def _followed(before: Image, now: Image, points: Floats, guesses: Floats) -> Floats:
    """Where (n, 2) points of one `levelled` picture are in another, near the guesses. NaN if not found."""

    def flow(a: Image, b: Image, starts: Floats, ends: Floats) -> Any:
        return cv2.calcOpticalFlowPyrLK(
            a,
            b,
            starts.astype(np.float32),
            ends.astype(np.float32),
            winSize=(WINDOW_PX, WINDOW_PX),
            maxLevel=LEVELS,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )

    there, found, difference = flow(before, now, points, guesses)
    back = flow(now, before, there, points + there - guesses)[0]
    good = (found.ravel() > 0) & (difference.ravel() < MOST_DIFFERENCE)
    good &= np.linalg.norm(back - points, axis=1) < ROUND_TRIP_PX
    good &= ((there > EDGE_PX / 2) & (there < np.subtract(now.shape[::-1], EDGE_PX / 2))).all(axis=1)
    return np.where(good[:, None], there, np.nan).astype(float)


def homography(before: Image, now: Image, tolerance_px: float = LENS_SLACK_PX) -> Floats | None:
    """(3, 3) from one picture's pixels to the other's, however far they have moved."""
    finder = cv2.ORB.create(600, nlevels=1, edgeThreshold=16)
    (old, old_codes), (new, new_codes) = (finder.detectAndCompute(it, _NONE) for it in (before, now))
    if min(len(old), len(new)) < FEWEST_PAIRS:
        return None
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(old_codes, new_codes)
    if len(matches) < FEWEST_PAIRS:
        return None
    pairs = np.array([(old[it.queryIdx].pt, new[it.trainIdx].pt) for it in matches])
    warp, agreeing = cv2.findHomography(pairs[:, 0], pairs[:, 1], cv2.RANSAC, tolerance_px, maxIters=500)
    return (
        None
        if warp is None or agreeing.sum() < max(FEWEST_PAIRS, len(pairs) / 5)
        else np.asarray(warp, float)
    )
