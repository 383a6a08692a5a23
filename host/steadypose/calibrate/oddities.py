"""Whether one clip is mirrored, or runs at a slightly wrong rate. Neither needs the cameras' poses.

Each is a change to one camera's film. It holds if one epipolar geometry then explains clearly more of that
film and each other one.
"""

import itertools
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from steadypose.calibrate.pairing import Matching, matching
from steadypose.fusion.records import LAYOUT, LIMBS_END
from steadypose.timing.films import Film
from steadypose_common.arrays import Indices

RATES = np.linspace(0.94, 1.06, 13)
"""These factors on a clip's times are tried, and the best is then refined."""
LEAST_RATE_ERROR = 0.004
"""A rate that is nearer to the stated one cannot be told from it."""
SHARED = 0.7
"""Another rate must leave this share of the instants to compare, since a few fit any geometry."""
CLEARLY = 0.85
"""A change must leave at most this share of what was unexplained."""
PARTNERS = 3
"""Each film is held against at most so many others."""
LAG_STEP_S = 0.07
"""A wrong rate also misleads the search for the start, so that is sought again in such steps."""
INSTANTS = 64
FEW_GUESSES = 4
"""A changed film is matched from the geometry that is known, and needs hardly any guesses."""


class _Pairing(NamedTuple):
    other: Film
    lag: int
    """The film's people come so many frames later than the other's."""
    found: Matching


class _Retiming(NamedTuple):
    left: float
    """It leaves this share of what was unexplained."""
    rate: float
    middle: float
    """The film is stretched about this frame."""
    shift: float


class Oddities:
    def __init__(self, films: Mapping[str, Film], starts: Mapping[str, float], step: float) -> None:
        self._films, self._starts, self._step, names = films, starts, step, sorted(films)
        self._pairings: dict[str, list[_Pairing]] = {name: [] for name in names}
        for a, b in itertools.combinations(names, 2):
            lag = round((starts[b] - starts[a]) / step)
            is_needed = min(len(self._pairings[a]), len(self._pairings[b])) < PARTNERS
            if is_needed and (found := matching(films[a], films[b], lag, INSTANTS)):
                self._pairings[b].append(_Pairing(films[a], lag, found))
                self._pairings[a].append(_Pairing(films[b], -lag, found._replace(geometry=found.geometry.T)))

    def mirrored(self) -> str | None:
        """The camera whose network has taken every left limb for a right one."""
        twins = LAYOUT.mirror[:LIMBS_END]

        def left(film: Film, pairing: _Pairing) -> float:
            exchanged = film._replace(rays=film.rays[..., twins], weights=film.weights[:, twins])
            found = matching(pairing.other, exchanged, pairing.lag, INSTANTS, known=[pairing.found.geometry])
            return _left(found, pairing)

        return self._worst(left)

    def wrong_rate(self) -> tuple[str, float, float] | None:
        """A camera, the factor on its times, and its delay in those times."""
        tried: dict[int, _Retiming] = {}

        def left(film: Film, pairing: _Pairing) -> float:
            tried[id(pairing)] = self._best_rate(film, pairing)
            return tried[id(pairing)].left

        if (name := self._worst(left)) is None:
            return None
        own = [tried[id(it)] for it in self._pairings[name]]
        rate = float(np.median([it.rate for it in own]))
        # The frame about which the film was stretched shows what it showed before, but for the shift.
        shift = np.median([(rate - 1) * (it.middle + self._films[name].first) - it.shift for it in own])
        return (
            (name, rate, self._starts[name] + self._step * shift)
            if abs(rate - 1) > LEAST_RATE_ERROR
            else None
        )

    def _worst(self, left: Callable[[Film, _Pairing], float]) -> str | None:
        """The camera that a change suits best, if it clearly suits it against most others."""
        shares = {}
        for name in sorted(self._films, reverse=True):
            each = (left(self._films[name], it) for it in self._pairings[name])
            # Where the first partner sees no gain at all, the others need not be asked.
            if (first := next(each, 1.0)) < 1 - (1 - CLEARLY) / 2:
                shares[name] = float(np.percentile([first, *each], 75, method="nearest"))
        return min((it for it in shares if shares[it] < CLEARLY), key=shares.__getitem__, default=None)

    def _best_rate(self, film: Film, pairing: _Pairing) -> _Retiming:
        middle = float(np.median(film.frames[np.isin(film.frames - pairing.lag, pairing.other.frames)]))
        known = [pairing.found.geometry]

        def shared(frames: Indices) -> int:
            return len(np.intersect1d(frames - pairing.lag, pairing.other.frames))

        fewest = SHARED * shared(film.frames)

        def left(rate: float, shift: float = 0.0) -> float:
            frames = np.rint(middle + shift + rate * (film.frames - middle)).astype(int)
            if shared(frames) < fewest:
                return 1.0
            found = matching(
                pairing.other, film._replace(frames=frames), pairing.lag, INSTANTS, FEW_GUESSES, known
            )
            known[1:] = [found.geometry] if found else []
            return _left(found, pairing)

        rate, shift = min(RATES, key=left), 0.0
        if abs(rate - 1) < LEAST_RATE_ERROR:
            return _Retiming(1.0, 1.0, middle, 0.0)
        for reach in (1.0, 0.5):
            shift = min(
                shift + reach * np.arange(-4, 5) * LAG_STEP_S / self._step, key=lambda it: left(rate, it)
            )
            rates = rate + reach * np.linspace(-0.015, 0.015, 9)
            shares = np.array([left(it, shift) for it in rates])
            # The misfit is a valley with a rough floor, whose middle is surer than its lowest point.
            rate = np.average(rates, weights=(shares.max() - shares + 1e-9) ** 4)
        return _Retiming(shares.min() / min(left(1.0, shift), 1.0), rate, middle, shift)


def _left(found: Matching | None, pairing: _Pairing) -> float:
    return (1 - found.share) / (1 - pairing.found.share + 1e-9) if found else 1.0
