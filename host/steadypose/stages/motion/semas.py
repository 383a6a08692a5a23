"""SEMAS: a random search that remembers its best point, and adapts its step."""

from collections.abc import Callable

import numpy as np

from steadypose_common.arrays import Floats

SHRINK = 0.55
GROW = 1.3
WELL_OUT = 1.0
"""A better point that is this many steps away shows that the step is too short."""


def semas(
    costs: Callable[[Floats], Floats],
    start: Floats,
    steps: Floats,
    rounds: int,
    pairs: int,
    rng: np.random.Generator,
) -> tuple[Floats, float]:
    """The best (d,) point, and its cost. A round tries so many random steps, each in both directions."""
    best, lowest, scale = start, np.inf, 1.0
    for number in range(rounds):
        tries = rng.standard_normal((pairs, len(start)))
        tries = np.concatenate([tries, -tries, np.zeros((int(not number), len(start)))])
        found = costs(points := best + scale * steps * tries)
        if gained := found[row := found.argmin()] < lowest:
            best, lowest = points[row], found[row]
        scale *= GROW if gained and (tries[row] ** 2).mean() > WELL_OUT else SHRINK ** (1 - gained / 2)
    return best, float(lowest)
