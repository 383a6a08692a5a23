"""The fit over many frames at once, which has no lag.

It minimises, over all coordinates of all frames: the weighted distances to the measurements, accelerations,
and angles beyond their ranges. For an animation it then plants the feet and slows any flip.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import ndimage

from steadypose.body.contacts import find_contacts, planted_joints
from steadypose.body.coordinates import ARMS_AND_HEAD, TRUNK_AND_LEGS, Posture
from steadypose.body.guess import first_guess
from steadypose.body.measurements import Measurements, Points
from steadypose.body.solver import BodySolver
from steadypose.geometry.humanoid import ANKLES, Physique
from steadypose_common.arrays import Flags, Floats

WELL_SEEN_M = 0.025
"""A joint that scatters this far about its own path has half the weight of a steady one."""
SCATTER_S = 0.3
"""The time over which that is judged."""
INFERRED_WEIGHT = 0.1
"""This is the weight of a joint that fewer than two cameras saw."""
DAMPING_S = 0.004
"""Too little to slow what is seen, and enough that what is hidden does not swing on."""
ROUGH_STEPS_M = (0.2, 0.08)
"""The first steps take these as their outliers' distance. It starts wide, since the first guess is rough."""
FINE_STEPS = 2
POINT_OUTLIER_M = 0.08
"""A triangulated joint that is so far from the figure's has half its weight."""


def fit_body(
    measurements: Measurements,
    start: Floats,
    physique: Physique,
    held: Posture | None,
    rate: float,
    cutoff_hz: float,
    outlier_m: float,
    revised: Callable[[Floats], Measurements] | None = None,
) -> BodySolver | None:
    """The fit from the (frames, 26, 3) joints of a `start`, or None if those never show a trunk.

    The first frames stay as in `held`. Half-way, the measurements are `revised` by the joints so far.
    """
    if (posture := first_guess(start, physique, held)) is None:
        return None
    solver = solver_for(measurements, posture, physique, held, rate, cutoff_hz)
    for part in (TRUNK_AND_LEGS, ARMS_AND_HEAD):
        for rough_m in ROUGH_STEPS_M:
            solver.step(part, max(rough_m, outlier_m))
    solver.measurements = revised(solver.pose.joints) if revised else measurements
    solver.weigh_priors()
    for part in (TRUNK_AND_LEGS, ARMS_AND_HEAD):
        for _ in range(FINE_STEPS):
            solver.step(part, outlier_m)
    return solver


def solver_for(
    measurements: Measurements,
    posture: Posture,
    physique: Physique,
    held: Posture | None,
    rate: float,
    cutoff_hz: float,
) -> BodySolver:
    count, smoothing_s = len(held.coordinates) if held else 0, 1 / (2 * math.pi * (cutoff_hz or rate))
    return BodySolver(physique, posture, count, measurements, 1 / rate, smoothing_s, DAMPING_S)


def points_of(measured: Floats, tracked: Floats, rate: float) -> Points:
    """The points of (frames, 26, 3) triangulated joints, and the tracker's where those are NaN."""
    targets = np.where(np.isnan(measured), tracked, measured)
    weights = np.where(np.isnan(measured[..., 0]), INFERRED_WEIGHT, _steadiness(measured, rate))
    return Points(np.nan_to_num(targets), weights * np.isfinite(targets[..., 0]))


def plant_feet(solver: BodySolver, seen: Flags, floor: Floats) -> None:
    """Hold the (frames, 26) `seen` feet still while they bear weight, and above the (frames,) `floor`."""
    if seen[:, ANKLES].any():
        solver.weigh_priors()
        solver.ground(planted_joints(find_contacts(solver.pose.joints, seen, 1 / solver.frame_s)), floor)
        for part in (TRUNK_AND_LEGS,) * (FINE_STEPS + 1) + (ARMS_AND_HEAD,):
            solver.step(part, POINT_OUTLIER_M)
    solver.settle(POINT_OUTLIER_M)


def _steadiness(measured: Floats, rate: float) -> Floats:
    """(frames, 26) weights. A third difference has 20 times the variance of noise, and little motion."""
    squares = np.full(measured.shape[:2], np.nan)
    squares[2:-1] = (np.diff(measured, 3, axis=0) ** 2).sum(axis=-1) / 20
    total, count = (
        ndimage.uniform_filter1d(it, max(round(SCATTER_S * rate), 5), axis=0)
        for it in (np.nan_to_num(squares), np.isfinite(squares).astype(float))
    )
    variance = np.where(count > 1e-6, total / count.clip(1e-6), WELL_SEEN_M**2)
    return 1 / (1 + variance / WELL_SEEN_M**2)
