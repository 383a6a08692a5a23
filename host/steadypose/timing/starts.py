"""By how much recordings that were started by hand are apart, from the motion of the people in them."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from steadypose.core.rig import Rig
from steadypose.timing.films import Film, films_of, misfit_curve
from steadypose.timing.takes import Take
from steadypose_common.arrays import Floats, Indices
from steadypose_common.errors import InputError

NEAR_S = 10.0
"""Offsets up to this are sought first."""
FARTHEST_S = 65.0
"""Offsets up to this are sought next."""
LOOK_S = 30.0
"""So much more than the offset is looked at of the people."""
FINEST_S = 1 / 60
PARTNERS = 4
"""How many others each camera is held against."""
FOUND = 0.85
"""A camera's true offset has at most this share of the misfit at a typical lag."""
GUESSED = 0.97
"""Below this share, an offset is at least a guess."""
CLEARLY = 0.2
"""The expected offsets hold unless they lose this share of what the best ones gain."""
AGAINST_SOUND = 0.6
"""Without poses, a short overlap fits well by chance, so offsets that were heard may lose this share."""
RIDGE = 0.3
"""Another offset is a rival only beyond a ridge of this share of the best one's gain."""
MARGIN = 0.05
"""A rival must lose this share of that gain."""
REPEATS = 0.3
"""If it does not, and the gain is over this, the motion repeats."""
UNPOSED_S = 0.05
"""How well lags are known before the cameras are. The adjustment does the rest."""
STATED_S = 1.5
"""Clips that were started on a count, or whose files state their times, are right to within this."""
TIME_SCALES = (1 / 2, 1 / 4, 1 / 8, 2 / 5, 3 / 5, 4 / 5, 5 / 6, 24 / 25)
"""These are the ratios among 24, 25, 30, 50, 60, 120 and 240 frames a second. Their inverses are tried too.
"""
LIKELY = 3

Unposed = Callable[[Film, Film, Indices, float], Floats | None]
"""This is a `misfit_curve` for cameras without poses."""


def likely_time_scales(take: Take, name: str) -> list[float]:
    """The few factors on one camera's times under which its people best fit the others', at any lag."""
    rig, step = take.rig, max(min(take.periods.values()), FINEST_S)
    films, reach = films_of(rig, take.arrivals(), step, NEAR_S + LOOK_S), round(NEAR_S / step)
    partners = [other for pair in _pairs(rig, films) for other in pair if name in pair and other != name][:2]

    def misfit(scale: float) -> float:
        film, lags = films[name].scaled(scale), np.arange(-reach, reach + 1)
        curves = [
            misfit_curve(film, films[it], rig[it].centre - rig[name].centre, lags, step)
            for it in partners
            if len(film.frames)
        ]
        return float(np.mean([1.0 if it is None else it.min() for it in curves] or [1.0]))

    scales = TIME_SCALES + tuple(1 / it for it in TIME_SCALES) * (len(films) > 2)  # of two, the slow one
    return sorted(scales, key=misfit)[:LIKELY] if name in films else []


def start_delays(
    take: Take, heard: Mapping[str, float] | None = None, unposed: Unposed | None = None
) -> dict[str, float]:
    """For the cameras that are off, seconds to take from their times: negative for one that started late.

    Times then count from the start of most cameras, or else of the earliest. Delays that were `heard` hold
    unless the motion contradicts them. Raises `InputError` where motion that repeats leaves a choice.
    """
    return next(likely_starts(take, heard, unposed))


def likely_starts(
    take: Take,
    heard: Mapping[str, float] | None = None,
    unposed: Unposed | None = None,
    stated: Sequence[Mapping[str, float]] = (),
) -> Iterator[dict[str, float]]:
    """The `start_delays`, and then other guesses, for a calibration to choose among.

    Those are the best starts near each of the roughly `stated` ones and near zero, and last zero itself.
    """
    step, heard = max(min(take.periods.values()), FINEST_S), heard or {}
    expected = {name: round(delay / step) for name, delay in heard.items()} or dict.fromkeys(take.rig, 0)
    is_far = np.ptp(list(expected.values())) * step > NEAR_S
    for reach_s in (FARTHEST_S,) if is_far else (NEAR_S, FARTHEST_S):
        offsets = _Offsets.of(take, step, reach_s, unposed)
        shifts, pinned = offsets.placed({}), {}
        slack = bool(heard) + round(UNPOSED_S / step) * bool(unposed)
        if not offsets.contradict(shifts, expected, slack, AGAINST_SOUND if heard and unposed else CLEARLY):
            found = len(shifts) == len(offsets.names)
            shifts = offsets.placed(pinned := expected)
            if (found or heard) and shifts.keys() >= set(offsets.names):
                break
        elif len(shifts) == len(offsets.names) and unposed:
            break
    if unposed and not pinned:
        # The clips started apart, so a weak guess at one's start is better than none.
        shifts = offsets.placed(shifts, GUESSED)
    for name in shifts.keys() - pinned.keys():
        offsets.check(name, shifts, step)
    best = {name: heard[name] if name in heard and pinned else shift * step for name, shift in shifts.items()}
    yield from_usual(best, step)
    tried, zero = [best], dict.fromkeys(take.rig, 0.0)

    def others() -> Iterator[dict[str, float]]:
        for own in stated:
            shifts = offsets.near({name: it / step for name, it in own.items()}, STATED_S / step)
            yield {name: it * step for name, it in shifts.items()}
        # A short reach is searched more densely, which a crowd needs.
        shifts = _Offsets.of(take, step, STATED_S, unposed).placed({}, GUESSED)
        yield {name: it * step for name, it in shifts.items()}
        yield zero

    for delays in () if heard else others():
        if all(
            np.ptp([delays.get(name, 0) - it.get(name, 0) for name in zero]) > 2 * UNPOSED_S for it in tried
        ):
            tried.append(delays)
            yield from_usual(delays, step)


def from_usual(delays: dict[str, float], step: float) -> dict[str, float]:
    """The delays that remain when times count from the start of most cameras, or else of the earliest."""
    values = list(delays.values())
    usual = max(
        values,
        key=lambda it: (sum(abs(it - other) < 1.5 * step for other in values), values.count(it), it),
        default=0,
    )
    return {name: delay - usual for name, delay in delays.items() if delay != usual}


def _pairs(rig: Rig, films: Mapping[str, Film], count: int = PARTNERS) -> list[tuple[str, str]]:
    """Each camera with its nearest. Where all are at one place, since none has a pose, with the next ones."""
    names = sorted(films, key=lambda name: (*rig[name].centre, name))

    def nearest(at: int) -> list[str]:
        others = names[at:] + names[:at]
        return sorted(others, key=lambda it: math.dist(rig[names[at]].centre, rig[it].centre))[: count + 1]

    partners = {name: nearest(at) for at, name in enumerate(names)}
    return [(a, b) for a, b in itertools.combinations(names, 2) if a in partners[b] or b in partners[a]]


@dataclass(frozen=True)
class _Offsets:
    """A shift is the number of frames by which a camera's people come later."""

    names: list[str]
    curves: dict[tuple[str, str], Floats]
    reach: int

    @classmethod
    def of(cls, take: Take, step: float, reach_s: float, unposed: Unposed | None) -> "_Offsets":
        rig, reach, curves = take.rig, round(reach_s / step), {}
        films, lags = films_of(rig, take.arrivals(), step, reach_s + LOOK_S), np.arange(-reach, reach + 1)
        for a, b in _pairs(rig, films, PARTNERS // (2 if unposed else 1)):
            if unposed:
                curve = unposed(films[a], films[b], lags, step)
            else:
                curve = misfit_curve(films[a], films[b], rig[b].centre - rig[a].centre, lags, step)
            if curve is not None:
                curves[a, b], curves[b, a] = curve, curve[::-1]
        return cls(sorted(films, key=lambda name: (*rig[name].centre, name)), curves, reach)

    @property
    def shifts(self) -> Indices:
        return np.arange(-2 * self.reach, 2 * self.reach + 1)

    def costs(self, name: str, placed: Mapping[str, int]) -> Floats:
        """The cost of each of the `shifts` for one camera, against the others that are placed."""
        lags = np.arange(-self.reach, self.reach + 1)
        each = [
            np.interp(self.shifts - shift, lags, self.curves[other, name], 1.0, 1.0)
            for other, shift in placed.items()
            if (other, name) in self.curves
        ]
        return np.mean(each, axis=0) if each else np.ones(len(self.shifts))

    def placed(self, pinned: Mapping[str, int], most: float = FOUND) -> dict[str, int]:
        """The best shifts of those cameras that have a good one."""
        if not (pinned or self.curves):
            return {}
        placed = dict(pinned) or {min(self.curves, key=lambda pair: self.curves[pair].min())[0]: 0}
        while waiting := [name for name in self.names if name not in placed]:
            name = min(waiting, key=lambda name: self.costs(name, placed).min())
            if (costs := self.costs(name, placed)).min() > most:
                break
            placed[name] = int(self.shifts[costs.argmin()])
        for name in [it for it in placed if it not in pinned] * 2 if len(placed) > 1 else ():
            placed[name] = int(self.shifts[self.costs(name, placed).argmin()])
        return placed

    def near(self, expected: Mapping[str, float], slack: float) -> dict[str, int]:
        """The best shifts that are within `slack` of those expected."""
        lags = np.arange(-self.reach, self.reach + 1)
        curves = {
            (a, b): np.where(np.abs(lags - expected[b] + expected[a]) <= slack, curve, 1.0)
            for (a, b), curve in self.curves.items()
        }
        return replace(self, curves=curves).placed({}, GUESSED)

    def contradict(
        self, best: Mapping[str, int], expected: Mapping[str, int], slack: int, share: float
    ) -> bool:
        """Whether all shifts within `slack` of those expected lose this `share` of what the `best` gain."""
        both = [name for name in best if name in expected]
        for name in both:
            apart = self.costs(name, {it: best[it] for it in both}).min()
            near = np.abs(self.shifts - expected[name]) <= slack
            if self.costs(name, {it: expected[it] for it in both})[near].min() - apart > share * (1 - apart):
                return True
        return False

    def check(self, name: str, placed: Mapping[str, int], step: float) -> None:
        costs = self.costs(name, placed)
        at, gain = int(costs.argmin()), 1 - costs.min()
        # A rival is another dip, beyond a ridge. A camera that fits badly anywhere has some other fault.
        ridges = np.r_[np.maximum.accumulate(costs[at::-1])[:0:-1], np.maximum.accumulate(costs[at:])]
        rivals = np.where(ridges - costs > RIDGE * gain, costs, np.inf)
        if gain > REPEATS and rivals.min() - costs.min() < MARGIN * gain:
            gap_s = abs(self.shifts[rivals.argmin()] - placed[name]) * step
            raise InputError(
                f"the clips did not start together, and their motion repeats: {name} fits as well "
                f"{gap_s:.2f} s earlier or later. Film with sound, or film someone stepping in or waving. "
                "If the clips did start together, add --no-sync"
            )
