"""How well capsule bodies fit one person's silhouettes.

The paper counts the pixels that only the silhouette or only the body covers. This measures the same two
areas by their widths, which needs no drawing: how far the outline is from the body, and how far the body
sticks out of the silhouette.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from steadypose.geometry.body import ADULT_RADII, MIXES
from steadypose.kernels.compiler import entry, inline, kernel
from steadypose.stages.shape.planes import OUTSIDE, THING
from steadypose_common.arrays import Floats, Singles

WINDOW_M = 3.0
"""The square that is looked at, around the person, has this side."""
WINDOW_PX = 224
OUTLINE_POINTS = 128
AXIS_POINTS = 4
SOFT_M = 0.01
"""A residual counts by its square below this, and by its size above it."""
FAR_M = 0.2
"""It is capped at this."""
LEAST_AREA_M2 = 0.1
SPECK_M2 = 0.004


_MIXES = MIXES.reshape(-1, MIXES.shape[-1])


class RectifiedSilhouette(NamedTuple):
    projection: Floats
    """(3, 4) from the world, of an ideal camera."""
    shown: NDArray[np.uint8]


class Likelihood:
    """For the silhouettes around a place. It is false if fewer than two show enough there."""

    def __init__(self, pictures: Iterable[RectifiedSilhouette], middle: Floats) -> None:
        windows = [window for picture in pictures if (window := _window(picture, middle))]
        self._windows = [np.array(column) for column in zip(*windows, strict=True)] if windows[1:] else []
        self.evaluations = 0

    def __bool__(self) -> bool:
        return bool(self._windows)

    def costs(self, joints: Floats, radii: Floats = ADULT_RADII) -> Floats:
        """(n,) mean residuals in metres, of (n, 26, 3) bodies."""
        projections, depths, outlines = self._windows
        self.evaluations += len(joints)
        return _costs(_MIXES @ joints, radii, projections, depths, outlines)


def _window(picture: RectifiedSilhouette, middle: Floats) -> tuple[Floats, Singles, Singles] | None:
    """Its projection, whose third row is metres a pixel; each pixel's depth in the outline; the outline."""
    projection, shown = picture
    *centre, depth = projection @ [*middle, 1]
    if depth < WINDOW_M / 4:
        return None
    focal = np.linalg.norm(np.cross(projection[0, :3], projection[2, :3]))
    zoom = WINDOW_PX * depth / (WINDOW_M * focal)
    warp = np.column_stack([zoom * np.eye(2), WINDOW_PX / 2 - zoom * np.divide(centre, depth)])
    own: Any = cv2.warpAffine(shown, warp, (WINDOW_PX,) * 2, flags=cv2.INTER_NEAREST, borderValue=[OUTSIDE])
    pixel_m2 = (WINDOW_M / WINDOW_PX) ** 2
    contours = cv2.findContours((own == THING).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    contours = [it for it in contours if cv2.contourArea(it) * pixel_m2 > SPECK_M2]
    mask: Any = cv2.drawContours(np.zeros_like(own), contours, -1, [1], cv2.FILLED)
    if cv2.countNonZero(mask) * pixel_m2 < LEAST_AREA_M2:
        return None
    unseen = (own == OUTSIDE).view(np.uint8)
    points = np.concatenate(contours)[:, 0]
    points = points[cv2.dilate(unseen, np.ones((3, 3)))[points[:, 1], points[:, 0]] == 0]
    if not len(points):
        return None
    inside, outside = (
        cv2.distanceTransform(it, cv2.DIST_L2, 5) for it in (mask | unseen, 1 - (mask | unseen))
    )
    outline = points[np.linspace(0, len(points) - 1, OUTLINE_POINTS).astype(int)].T
    depths = np.where(inside > 0, inside - 0.5, 0.5 - outside).clip(max=WINDOW_PX)
    return (
        np.vstack([warp, [0, 0, 1]]) @ projection / (zoom * focal),
        depths,
        np.ascontiguousarray(outline, np.float32),
    )


@inline
def _robust_cost(metres: float) -> float:
    return math.sqrt(min(metres * metres, FAR_M**2) + SOFT_M**2) - SOFT_M


@inline
def _projected(projection: Floats, point: Floats) -> tuple[float, float, float]:
    """Its pixel, and the metres that a pixel spans there."""
    p, x, y, z = projection, point[0], point[1], point[2]
    span = max(p[2, 0] * x + p[2, 1] * y + p[2, 2] * z + p[2, 3], 1e-6)
    u, v = (
        p[0, 0] * x + p[0, 1] * y + p[0, 2] * z + p[0, 3],
        p[1, 0] * x + p[1, 1] * y + p[1, 2] * z + p[1, 3],
    )
    return u / span, v / span, span


@inline
def _depth_at(depths: Singles, u: float, v: float) -> float:
    u, v = min(max(u, 0.0), WINDOW_PX - 1.001), min(max(v, 0.0), WINDOW_PX - 1.001)
    x, y = int(u), int(v)
    upper = depths[y, x] + (u - x) * (depths[y, x + 1] - depths[y, x])
    lower = depths[y + 1, x] + (u - x) * (depths[y + 1, x + 1] - depths[y + 1, x])
    return upper + (v - y) * (lower - upper)


@kernel
def _approach(gaps: Singles, outline: Singles, capsule: Singles) -> None:
    """Lower each outline point's gap to its distance from a capsule: its start, course, radius and scale."""
    u, v, du, dv, radius, span = capsule[0], capsule[1], capsule[2], capsule[3], capsule[4], capsule[5]
    inverse = np.float32(1 / (du * du + dv * dv + 1e-6))
    for k in range(OUTLINE_POINTS):
        x, y = outline[0, k] - u, outline[1, k] - v
        share = min(max((x * du + y * dv) * inverse, np.float32(0)), np.float32(1))
        x, y = x - share * du, y - share * dv
        gaps[k] = min(gaps[k], np.sqrt(x * x + y * y) * span - (radius - span / np.float32(2)))


@entry
def _costs(ends: Floats, radii: Floats, projections: Floats, depths: Singles, outlines: Singles) -> Floats:
    costs, gaps, capsule = np.zeros(len(ends)), np.empty(OUTLINE_POINTS, np.float32), np.empty(6, np.float32)
    for body in range(len(ends)):
        for view in range(len(projections)):
            excess = distance = 0.0
            for k in range(OUTLINE_POINTS):
                gaps[k] = FAR_M
            for c in range(len(radii)):
                u, v, span = _projected(projections[view], ends[body, 2 * c])
                far_u, far_v, far_span = _projected(projections[view], ends[body, 2 * c + 1])
                du, dv, span = far_u - u, far_v - v, (span + far_span) / 2
                capsule[0], capsule[1], capsule[2], capsule[3], capsule[4], capsule[5] = (
                    u,
                    v,
                    du,
                    dv,
                    radii[c],
                    span,
                )
                _approach(gaps, outlines[view], capsule)
                for k in range(AXIS_POINTS):
                    share = k / (AXIS_POINTS - 1)
                    depth = _depth_at(depths[view], u + share * du, v + share * dv)
                    excess += _robust_cost(max(radii[c] - depth * span, 0.0))
            for k in range(OUTLINE_POINTS):
                distance += _robust_cost(gaps[k])
            costs[body] += (excess / (AXIS_POINTS * len(radii)) + distance / OUTLINE_POINTS) / len(
                projections
            )
    return costs
