"""The simplest rig that a take bears out: people fix lenses and delays only weakly, and biases pass for them.

So a distortion or a delay must stand clear of its error, and lenses count as alike unless they differ.
"""

import itertools
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from steadypose.core.rig import Rig
from steadypose.repair.bundle import changed
from steadypose.repair.schur import BEND, DELAY, PARAMETERS, ZOOM
from steadypose_common.arrays import Floats, Indices

DIFFERENT_SDS = 2.0
"""Two lenses whose focal lengths are fewer standard deviations apart are of one make."""
ALIKE = {ZOOM: 0.007, BEND: 0.015}
"""How far the logarithms of focal lengths, and the distortions, of one make lie from their mean."""
BARREL_SDS = 3.0
"""Barrel distortion is believed from so many standard deviations."""
PINCUSHION_SDS = 5.0
"""Few ordinary lenses have pincushion distortion, so it needs more."""
DELAY_SDS = 2.5
"""A delay is believed from so many."""


class Simplified(NamedTuple):
    """What to fit again from. The covariance of its priors is the sum of the two matrices."""

    rig: Rig
    loose: Floats
    spreads: Floats
    """These are the spreads of lenses about the mean of their make."""


def simplified(rig: Rig, priors: Floats, covariance: Floats, unknown: Collection[str]) -> Simplified:
    """`covariance` is that of the fit under the given `priors`."""
    cameras, loose, spreads = list(rig.values()), priors.copy(), np.zeros(priors.shape)
    table = np.zeros((len(cameras), PARAMETERS))
    table[:, DELAY:] = [(it.delay, np.log(it.matrix[0, 0]), it.lens_terms[0][0]) for it in cameras]
    target = (values := table.ravel()).copy()

    def set_to_zero(rows: Indices) -> None:
        target[rows] = loose[np.ix_(rows, rows)] = spreads[rows, rows] = 0.0

    for make, parameter in itertools.product(_makes(rig, values, covariance, unknown), ALIKE):
        rows = np.array(make) * PARAMETERS + parameter
        spreads[rows, rows], block = ALIKE[parameter] ** 2, np.ix_(rows, rows)
        weights = np.linalg.solve(covariance[block] + spreads[block], np.ones(len(rows)))
        target[rows], loose[block] = weights @ values[rows] / weights.sum(), loose[rows[0], rows[0]]
        if parameter == BEND and -BARREL_SDS < target[rows[0]] * np.sqrt(weights.sum()) < PINCUSHION_SDS:
            set_to_zero(rows)
    rows = np.flatnonzero(priors.diagonal()[DELAY::PARAMETERS]) * PARAMETERS + DELAY
    if (np.abs(values[rows]) < DELAY_SDS * np.sqrt(covariance.diagonal()[rows])).all():
        set_to_zero(rows)
    steps = (target - values).reshape(table.shape)
    return Simplified(rig.with_cameras(map(changed, cameras, steps)), loose, spreads)


def _makes(rig: Rig, values: Floats, covariance: Floats, unknown: Collection[str]) -> list[list[int]]:
    """Groups of the unknown lenses, each with pictures of one size and no two that clearly differ."""
    sizes, zooms = [sorted(it.size) for it in rig.values()], covariance[ZOOM::PARAMETERS, ZOOM::PARAMETERS]
    variances = zooms.diagonal() + zooms.diagonal()[:, None] - 2 * zooms + 2 * ALIKE[ZOOM] ** 2
    apart = np.abs(values[ZOOM::PARAMETERS] - values[ZOOM::PARAMETERS, None]) / np.sqrt(variances)
    makes = [[c] for c, name in enumerate(rig) if name in unknown]
    while pairs := [(a, b) for a, b in itertools.combinations(makes, 2) if sizes[a[0]] == sizes[b[0]]]:
        first, second = min(pairs, key=lambda pair: apart[np.ix_(*pair)].max())
        if apart[np.ix_(first, second)].max() > DIFFERENT_SDS:
            break
        makes = [first + second, *(it for it in makes if it not in (first, second))]
    return makes
