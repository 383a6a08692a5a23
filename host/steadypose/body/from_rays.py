"""One person's body, solved against the 2D keypoints of all views, each at its own time."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from steadypose.body.batch import INFERRED_WEIGHT, fit_body
from steadypose.body.contacts import FlatFeet
from steadypose.body.measurements import Measurements, Points, Rays, Together, triangulated
from steadypose.body.sides import with_sides
from steadypose.body.solver import BodySolver
from steadypose.geometry.humanoid import Physique, measure
from steadypose_common.arrays import Floats
from steadypose_proto.skeletons import HALPE26

RAY_WEIGHT = 0.5
"""This is the weight of a ray with a full score, against that of a point that was seen well."""
PART_WEIGHTS = {"heel": 0.4, "shoulder": 0.7, "ear": 0.4, "eye": 0.4, "big_toe": 1.5, "nose": 3.0}
"""Networks place a tip best, and worst what a shoe, a sleeve or the head itself hides."""
JOINT_WEIGHTS = np.array(
    [next((w for end, w in PART_WEIGHTS.items() if it.endswith(end)), 1) for it in HALPE26.joints]
)
OUTLIER_MISSES = 2.0
"""A ray has half its weight at so many times the person's usual miss."""
LEAST_OUTLIER_M = 0.03
"""That distance is at least this, since no body is shaped exactly like the figure."""
ROUGH_OUTLIERS_M = (0.3, 0.1, 0.05)
"""Triangulation takes a step with each of these as its outliers' distance."""
BLUR_S = 0.02
"""Joints that only serve as a start, or as a reference for sides, are smoothed over this time."""
TWO_VIEWS = 1.5
"""A joint counts as triangulated from this number of views on, since a view beside a gap counts in part."""


class SolvedBody(NamedTuple):
    solver: BodySolver
    joints: Floats
    """(frames, 26, 3) as solved. Those that no bone carries are triangulated and smoothed."""
    raw_joints: Floats
    """(frames, 26, 3) as triangulated, and NaN where fewer than two cameras saw them."""
    views: Floats
    """(frames, 26) how many cameras saw each joint."""
    deviations: Floats
    """(frames, coordinates) the standard deviation of each coordinate."""


def solve_body(
    rays: Rays,
    tracked: Floats,
    physique: Physique | None,
    rate: float,
    cutoff_hz: float,
    *,
    foreseen: bool = False,
) -> SolvedBody | None:
    """It starts from the (frames, 26, 3) `tracked` joints, and is None if they and the rays show no trunk.

    The person is measured unless their `physique` is known. If a motion model has `foreseen` the tracked
    joints, those stand in where the cameras saw too little.
    """
    given = rays._replace(weights=RAY_WEIGHT * JOINT_WEIGHTS * rays.weights)
    joints = np.where(np.isnan(tracked), np.nanmean(tracked, axis=1, keepdims=True), tracked)
    # The tracker's sides may be wrong for seconds, so they count for nothing.
    for by_fit, outliers_m in ((False, ROUGH_OUTLIERS_M), (True, ROUGH_OUTLIERS_M[1:])):
        rays = with_sides(given, joints, rate, by_fit=by_fit)
        for outlier_m in outliers_m:
            joints = triangulated(rays, joints, outlier_m)
        joints = ndimage.gaussian_filter1d(joints, BLUR_S * rate, axis=0, mode="nearest")
    is_seen = rays.views(len(joints)) >= TWO_VIEWS
    seen = np.where(is_seen[..., None], joints, np.nan)
    start = np.where(np.isnan(tracked), seen, joints)
    physique = physique or measure(np.where(np.isnan(seen).all(axis=0), start, seen))
    outlier_m = max(OUTLIER_MISSES * rays.noise_m(seen), LEAST_OUTLIER_M)
    weights = np.where(is_seen | np.isnan(tracked[..., 0]), 0, INFERRED_WEIGHT)
    guides = [Points(np.nan_to_num(tracked), weights)] * foreseen

    def revised(body: Floats) -> Measurements:
        nonlocal rays
        rays = with_sides(given, body, rate)
        return Together(rays, [FlatFeet.of(body, physique, rate), *guides])

    solver = fit_body(Together(rays, guides), start, physique, None, rate, cutoff_hz, outlier_m, revised)
    if solver is None:
        return None
    joints = raw = np.where(np.isnan(solver.pose.joints), joints, solver.pose.joints)
    for scale_m in (ROUGH_OUTLIERS_M[1], outlier_m):
        raw = triangulated(rays, raw, scale_m)
    views = rays.views(len(joints))
    raw[views < TWO_VIEWS] = np.nan
    return SolvedBody(solver, joints, raw, views, solver.deviations(outlier_m))
