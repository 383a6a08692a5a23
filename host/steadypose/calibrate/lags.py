"""The lags at which two cameras without poses show the same people: where one epipolar geometry explains
most.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from steadypose.calibrate.pairing import matching
from steadypose.timing.films import Film
from steadypose_common.arrays import Floats, Indices

ROUGH_S = 0.24
"""Lags are first tried this far apart, or nearer if that would give fewer than the next constant."""
FEWEST_LAGS = 60
FINE_S = 0.05
"""Around the best ones, they are then tried this far apart."""
PEAKS = 4
"""At most so many of the best lags are looked at again."""
RIVAL_S = 0.35
"""A lag that is nearer to a better one belongs to the same peak."""
INSTANTS = 20
FEWEST_GUESSES = 40
GUESSES_A_PAIRING = 8
"""In a crowd, a guess at who is who is seldom right, so each possible pairing of people needs more."""
MOST_GUESSES = 400
SHORTEST_S = 0.7
"""A shorter overlap of two films is not compared."""
ENOUGH = 0.6
"""An overlap counts in full from this share of the shorter film."""
AROUND_S = 1.44
"""A lag is held against those within this time of it: a short overlap fits well at any of them."""


def unposed_curve(a: Film, b: Film, lags: Indices, step: float) -> Floats | None:
    """A `misfit_curve` of what no geometry explains at each lag, as a share of that at the lags around."""
    own_a, own_b = np.unique(a.frames), np.unique(b.frames)
    pairings = len(a.frames) * len(b.frames) / max(len(own_a) * len(own_b), 1)
    guesses = min(max(round(GUESSES_A_PAIRING * pairings), FEWEST_GUESSES), MOST_GUESSES)

    # The cameras' geometry is the same at every lag, so the best that has been found anywhere is tried too.
    best: list[tuple[float, Floats]] = []

    def unexplained(lag: int, effort: int = 1) -> tuple[float, float]:
        """The share that is unexplained, and how far that counts."""
        shared = np.intersect1d(own_a, own_b - lag, assume_unique=True)
        if len(shared) * step <= SHORTEST_S:
            return np.nan, 0.0
        known = [geometry for _, geometry in best]
        if not (found := matching(a, b, lag, effort * INSTANTS, guesses // effort, known)):
            return np.nan, 0.0
        weight = min(len(shared) / min(len(own_a), len(own_b)) / ENOUGH, 1.0)
        best[:] = sorted([*best, (found.share * weight, found.geometry)], key=lambda it: -it[0])[:PEAKS]
        return 1 - found.share, weight

    stride = max(min(round(ROUGH_S / step), len(lags) // FEWEST_LAGS), 1)
    rough, around = lags[lags % stride == 0], max(round(AROUND_S / step / stride), 1)
    misfits, weights = np.transpose([unexplained(lag) for lag in rough])
    if not (known := weights > 0).any():
        return None
    for again in np.argsort(-np.nan_to_num((1 - misfits) * weights), kind="stable")[: 3 * PEAKS]:
        misfits[again] = np.fmin(misfits[again], unexplained(rough[again])[0])
    filled = np.pad(np.interp(rough, rough[known], misfits[known]), around, "reflect")
    usual = (
        np.interp(lags, rough, np.percentile(sliding_window_view(filled, 2 * around + 1), 70, axis=1)) + 1e-9
    )

    def relative(at: Indices, misfits: Floats, weights: Floats) -> Floats:
        return 1 + np.nan_to_num(misfits / usual[at - lags[0]] - 1) * weights

    left = (curve := np.interp(lags, rough, relative(rough, misfits, weights))).copy()
    for _ in range(PEAKS):
        if left.min() < 1 - (1 - curve.min()) / 2:
            near = np.abs(lags - lags[left.argmin()]) * step
            fine = lags[(near <= ROUGH_S) & (lags % max(round(FINE_S / step), 1) == 0)]
            values = relative(fine, *np.transpose([unexplained(lag, 2) for lag in fine]))
            smooth = np.polynomial.Polynomial.fit(fine, values, min(2, len(fine) - 1))
            curve[near <= ROUGH_S], left[near <= RIVAL_S] = smooth(lags[near <= ROUGH_S]), 1.0
    return curve
