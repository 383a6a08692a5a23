"""The Gaussian process dynamical model: a few latent numbers for each pose of a cycle.

One process maps latent points to poses, and another each point to the next. The points and both kernels are
chosen to make all of that likeliest. The dynamics count as much as the poses, which keeps the loop smooth.
"""

import numpy as np
from scipy import linalg, optimize

from steadypose.stages.motion.mappings import squared_distances
from steadypose_common.arrays import Floats

DIMENSIONS = 3
ITERATIONS = 60
POSE_NOISE = 1e-3
STEP_NOISE = 1e-2
"""These two are the least variance of each process's noise, against its signal's. Without any, the loop
collapses.
"""


def latent_points(poses: Floats) -> tuple[Floats, float]:
    """(n, 3) for the (n, d) poses of a closed cycle, and the width of the kernel that maps them to poses."""
    centred = poses - poses.mean(axis=0)
    left, strengths, _ = np.linalg.svd(centred / centred.std(), full_matrices=False)
    angles = 2 * np.pi * np.arange(len(poses)) / len(poses)
    start = np.column_stack([np.cos(angles), np.sin(angles), left[:, 2] * len(poses) ** 0.5 / 4])
    outer = (left * strengths**2) @ left.T / poses.shape[1]
    found = optimize.minimize(
        cost,
        np.append(start, [0.0, -4.0, 0.0, -4.0]),
        (outer,),
        "L-BFGS-B",
        True,
        options={"maxiter": ITERATIONS},
    ).x
    return found[:-4].reshape(-1, DIMENSIONS), float(np.exp(found[-4]))


def cost(unknowns: Floats, outer: Floats) -> tuple[float, Floats]:
    """The negative log posterior for each dimension, and its gradient.

    `unknowns` are the points, then for each process the logarithms of its width and noise. `outer` is the
    poses' (n, n) mean outer product.
    """
    points, kernels = unknowns[:-4].reshape(-1, DIMENSIONS), unknowns[-4:]
    steps = np.roll(points, -1, axis=0) - points
    size = (steps**2).mean()
    of_poses, by_points, by_pose_kernel, _ = _process(points, outer, kernels[:2], POSE_NOISE)
    step_outer = steps @ steps.T / (DIMENSIONS * size)
    of_steps, steps_by_points, by_step_kernel, inverse = _process(points, step_outer, kernels[2:], STEP_NOISE)
    on_steps = (inverse @ steps - (inverse * step_outer).sum() * steps / len(steps)) / (DIMENSIONS * size)
    by_points += steps_by_points + np.roll(on_steps, 1, axis=0) - on_steps
    # The points' scale is free, since the widths can follow it. This prior settles it.
    return of_poses + of_steps + float(kernels[::2] @ kernels[::2]) / 2, np.concatenate(
        [by_points.ravel(), np.add([*by_pose_kernel, *by_step_kernel], kernels * [1, 0, 1, 0])]
    )


def _process(
    points: Floats, outer: Floats, logarithms: Floats, least_noise: float
) -> tuple[float, Floats, tuple[float, float], Floats]:
    """One process's cost, its gradients for the points and the two logarithms, and its inverse kernel."""
    log_width, log_noise = logarithms
    squares, noise = squared_distances(points, points) * np.exp(-2 * log_width), np.exp(log_noise)
    kernel = np.exp(-squares / 2)
    factor = linalg.cho_factor(kernel + (noise + least_noise) * np.eye(len(points)), check_finite=False)
    inverse = linalg.cho_solve(factor, np.eye(len(points)), check_finite=False)
    gradients = (inverse - inverse @ outer @ inverse) / 2
    weights = gradients * kernel
    by_points = 2 * np.exp(-2 * log_width) * (weights @ points - weights.sum(axis=1)[:, None] * points)
    value = np.log(factor[0].diagonal()).sum() + (inverse * outer).sum() / 2
    return value, by_points, ((weights * squares).sum(), noise * gradients.trace()), inverse
