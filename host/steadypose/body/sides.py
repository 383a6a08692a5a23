"""Which is left and which is right in each picture of a person.

A network exchanges the sides of the arms, the legs or both, for a frame or for seconds. For each camera and
each half of the body, Viterbi's algorithm finds the labelling that moves least from picture to picture, fits
the body best, and otherwise believes the network.
"""

import numpy as np

from steadypose.body.measurements import FAR_M, IS_LEG, TWINS, Rays
from steadypose.kernels.compiler import entry
from steadypose.kernels.vectors import minus, norm, vector
from steadypose_common.arrays import Flags, Floats

DISBELIEF_M = 0.03
"""Exchanged sides must fit so much better, so that noise does not decide."""
PAIR_DISBELIEF_M = 0.008
"""Two views cannot outvote each other, so the jumps at the two ends of a long spell must be enough."""
CONTINUOUS_S = 0.11
"""Over a longer gap between two pictures, legs may really have changed places."""
EVIDENCE_S = 1 / 30
"""A misfit that lasts for this time costs as much as a jump of the same size."""


def with_sides(rays: Rays, joints: Floats, rate: float, *, by_fit: bool = True) -> Rays:
    """The rays with their sides put right. Without `by_fit`, the `joints` only say how far away they are."""
    frames = rays.places.round().astype(int).clip(0, len(joints) - 1)
    distances = np.linalg.norm(np.nanmean(joints, axis=1)[frames] - rays.origins, axis=1)
    costs = np.nan_to_num(rays.misses(joints)) if by_fit else np.zeros((len(frames), 2, 2))
    disbelief_m = DISBELIEF_M if by_fit or len(np.unique(rays.cameras)) > 2 else PAIR_DISBELIEF_M
    costs = (costs + np.array([0, disbelief_m])) * (rays.reaches / rate / EVIDENCE_S)[:, None, None]
    exchanged = np.empty((len(frames), 2), bool)
    follows = np.append(False, (np.diff(rays.cameras) == 0) & (np.diff(rays.places) < CONTINUOUS_S * rate))
    _label(follows, rays.directions, rays.weights, distances, costs, exchanged)
    sources = np.where(exchanged[:, IS_LEG.astype(int)], TWINS, np.arange(len(TWINS)))
    rows = np.arange(len(frames))[:, None]
    return rays._replace(directions=rays.directions[rows, sources], weights=rays.weights[rows, sources])


@entry
def _label(
    follows: Flags, directions: Floats, weights: Floats, distances: Floats, costs: Floats, exchanged: Flags
) -> None:
    """Fill (rows, 2) `exchanged`, given the (rows, 2, 2) cost of each half's being so or not.

    A row that `follows` the one before it is the same camera's next picture.
    """
    came_across = np.zeros((len(follows), 2), np.bool_)
    for half in range(2):
        plain = other = 0.0
        for row in range(len(follows)):
            straight = crossed = count = 0.0
            for j in range(len(TWINS) if follows[row] else 0):
                k = TWINS[j]
                if (
                    j != k
                    and IS_LEG[j] == (half == 1)
                    and weights[row, j] * weights[row - 1, j] * weights[row - 1, k]
                ):
                    now = vector(directions[row, j])
                    straight += min(distances[row] * norm(minus(now, vector(directions[row - 1, j]))), FAR_M)
                    crossed += min(distances[row] * norm(minus(now, vector(directions[row - 1, k]))), FAR_M)
                    count += 1
            change = (crossed - straight) / max(count, 1.0)
            came_across[row, 0], came_across[row, 1] = other + change < plain, plain + change < other
            plain, other = min(plain, other + change), min(other, plain + change)
            plain, other = plain + costs[row, half, 0], other + costs[row, half, 1]
        state = other < plain
        for row in range(len(follows) - 1, -1, -1):
            exchanged[row, half] = state
            state = state != came_across[row, 1 if state else 0]
