"""At which lags two cameras without poses show the same people: where one epipolar geometry explains most."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from steadypose.calibrate.pairing import matching
from steadypose.timing.films import Film
from steadypose_common.arrays import Floats, Indices

ROUGH_S, FINE_S = 0.24, 0.05
"""Between the lags that are tried: everywhere, and then around the best `PEAKS` that are so far apart."""
PEAKS, RIVAL_S = 3, 0.35
INSTANTS = 20
FEWEST_GUESSES, GUESSES_A_PAIRING, MOST_GUESSES = 40, 16, 400
"""In a crowd, a guess at who is who is seldom right, so each possible pairing of people needs more."""
SHORTEST_S, ENOUGH = 0.7, 0.3
"""The least overlap; and the share of the shorter film from which one counts in full."""
AROUND = 6
"""A lag is held against so many rough ones on either side: a short overlap fits well at any of them."""


def unposed_curve(a: Film, b: Film, lags: Indices, step: float) -> Floats | None:
    """As `misfit_curve`: at each lag, what no geometry explains, as a share of that at the lags around."""
    own_a, own_b = np.unique(a.frames), np.unique(b.frames)
    pairings = len(a.frames) * len(b.frames) / max(len(own_a) * len(own_b), 1)
    guesses = min(max(round(GUESSES_A_PAIRING * pairings), FEWEST_GUESSES), MOST_GUESSES)

    def unexplained(lag: int, effort: int = 1) -> tuple[float, float]:
        """And how far that counts."""
        shared = np.intersect1d(own_a, own_b - lag, assume_unique=True)
        found = (
            matching(a, b, lag, effort * INSTANTS, max(effort * FEWEST_GUESSES, guesses))
            if len(shared) * step > SHORTEST_S
            else None
        )
        overlap = len(shared) / min(len(own_a), len(own_b))
        return (1 - found.share, min(overlap / ENOUGH, 1.0)) if found else (np.nan, 0.0)

    rough = lags[lags % max(round(ROUGH_S / step), 1) == 0]
    misfits, weights = np.transpose([unexplained(lag) for lag in rough])
    if not (known := weights > 0).any():
        return None
    filled = np.pad(np.interp(rough, rough[known], misfits[known]), AROUND, "reflect")
    usual = (
        np.interp(lags, rough, np.percentile(sliding_window_view(filled, 2 * AROUND + 1), 70, axis=1)) + 1e-9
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
