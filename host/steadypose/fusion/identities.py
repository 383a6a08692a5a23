"""Who a new track is: someone who was hidden a moment ago, someone who has come back, or a stranger.

This runs only when a person arrives or leaves, so it is plain Python.
It works on lists, which are quicker than arrays of this size.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from steadypose.fusion.appearance import clash_at, colour_distance
from steadypose.fusion.handover import sizes_differ
from steadypose.fusion.records import ADULT_BONES_M, Track
from steadypose.fusion.tuning import SAME_COLOUR, UNLIKE_COLOUR
from steadypose.kernels.records import Table
from steadypose_common.arrays import Floats

NEARBY_S = 3.0
"""Within this time of being lost, a person is recognised by their place."""
NEARBY_M = 0.5
"""A hidden person may turn up this far from their expected place at once."""
WANDER_M_S = 0.7
"""That distance grows by this for each second in which they are hidden."""
COAST_S = 1.5
"""A hidden person is expected to keep their course for at most this long."""
STOPPING_M_S = 0.2
"""This is added to the distance of someone who would have had to stop, since going on is likelier."""
TOP_SPEED_M_S = 10.0
"""Nobody is faster than a sprinter."""
TOP_ACCELERATION_M_S2 = 6.0
"""Even a sprinter needs time to get up to speed."""
REMEMBER_S = 600.0
"""A person is known again by their clothes within this time. Later, a stranger in like clothes is likelier.
"""
REMEMBER_PEOPLE = 512
CLEARLY_CLOSER = 1.5
"""Clothes identify someone only if the runner-up's are this many times as far off."""
CHANGED_COST = 1e3
"""This is the cost of taking an arrival for someone who has only changed their looks: any other explanation
goes first.
"""


class _Signature(NamedTuple):
    """What a person is recognised by: where they were last confirmed, their clothes and their bones."""

    time: float
    centre: list[float]
    mean_velocity: list[float]
    colours: Floats
    lengths: list[float]

    @classmethod
    def of(cls, tracks: Table[Track], row: int) -> "_Signature":
        bones = zip(tracks["length"][row].tolist(), tracks["length_weight"][row].tolist(), strict=True)
        lengths = [length if weight > 0 else math.nan for length, weight in bones][: len(ADULT_BONES_M)]
        centre, mean_velocity = tracks["last_confirmed"][row].tolist()
        return cls(
            float(tracks["confirmed"][row]), centre, mean_velocity, tracks["colours"][row].copy(), lengths
        )

    def size_differs(self, arrival: "_Signature") -> bool:
        bones, longer, own_m, other_m = 0, 0, 0.0, 0.0
        for own, other in zip(self.lengths, arrival.lengths, strict=True):
            if math.isfinite(own + other):
                bones, longer = bones + 1, longer + (other > own)
                own_m, other_m = own_m + own, other_m + other
        return sizes_differ(bones, longer, own_m, other_m)

    def place_cost(self, arrival: "_Signature", clothes: float) -> float:
        """Below 1 if the arrival is where this person may be by now, in clothes that may be theirs."""
        gap_s = arrival.time - self.time
        if gap_s > NEARBY_S or clothes > UNLIKE_COLOUR:
            return math.inf
        course = list(zip(self.centre, self.mean_velocity, strict=True))
        distance = min(
            math.dist(arrival.centre, [x + kept * speed * min(gap_s, COAST_S) for x, speed in course])
            + (1 - kept) * STOPPING_M_S * gap_s
            for kept in (0.0, 0.5, 1.0)  # how much of their pace: they stopped, slowed or went on
        )
        return distance / (NEARBY_M + WANDER_M_S * gap_s) + clash_at(clothes)

    def can_reach(self, arrival: "_Signature") -> bool:
        gap_s = arrival.time - self.time
        speed = min(math.hypot(*self.mean_velocity) + TOP_ACCELERATION_M_S2 * gap_s / 2, TOP_SPEED_M_S)
        return math.dist(self.centre, arrival.centre) <= NEARBY_M + speed * gap_s


class Identities:
    def __init__(self) -> None:
        self._issued = 0
        self._gone: dict[int, _Signature] = {}

    def memory(self) -> dict[str, Any]:
        """The identities as JSON can hold it."""
        gone = {id: [np.asarray(value).tolist() for value in it] for id, it in self._gone.items()}
        return {"issued": self._issued, "gone": gone}

    @classmethod
    def recalled(cls, memory: dict[str, Any]) -> "Identities":
        identities = cls()
        identities._issued = int(memory["issued"])
        for id, (time, *arrays) in memory["gone"].items():
            centre, velocity, colours, lengths = (np.array(it, float) for it in arrays)
            identities._gone[int(id)] = _Signature(
                float(time), centre.tolist(), velocity.tolist(), colours, lengths.tolist()
            )
        return identities

    def update(self, tracks: Table[Track], time: float) -> None:
        """Remember the tracks that have ended, and give an `id` to those reported for the first time."""
        ids, ended, reported = tracks["id"].tolist(), tracks["ended"].tolist(), tracks["reported"].tolist()
        named = {id: row for row, id in enumerate(ids) if id}
        self._gone |= {id: _Signature.of(tracks, row) for id, row in named.items() if ended[row]}
        recent = list(self._gone.items())[-REMEMBER_PEOPLE:]
        self._gone = {id: person for id, person in recent if time - person.time < REMEMBER_S}

        arrivals = {row: _Signature.of(tracks, row) for row, id in enumerate(ids) if reported[row] and not id}
        if not arrivals:
            return
        absent, changed = dict(self._gone), []
        unlike_s, confirmed = tracks["unlike_s"].tolist(), tracks["confirmed"].tolist()
        for id, row in named.items():
            if ended[row] and unlike_s[row]:
                changed.append(id)
            elif not ended[row] and (unlike_s[row] or confirmed[row] < time):
                absent[id] = _Signature.of(tracks, row)
        recognised = _recognise(arrivals, absent, changed)
        for row in arrivals:
            if row not in recognised:
                self._issued += 1
            id = tracks["id"][row] = recognised.get(row, self._issued)
            self._gone.pop(id, None)
            if (superseded := named.get(id)) is not None:
                tracks["ended"][superseded], tracks["reported"][superseded], tracks["id"][superseded] = (
                    1,
                    0,
                    0,
                )


def _recognise(
    arrivals: dict[int, _Signature], absent: dict[int, _Signature], changed: list[int]
) -> dict[int, int]:
    """The identity of each arrival that has one. Place goes before clothes, and better fits go first.

    Those who have `changed` stayed in sight while their colours did, as with a coat or the lights.
    """
    claims = []
    for row, arrival in arrivals.items():
        ranked, dressed = [(math.inf, 0)] * 2, not np.isnan(arrival.colours).all()
        for id, person in absent.items():
            if (dressed or arrival.time - person.time <= NEARBY_S) and not person.size_differs(arrival):
                clothes = colour_distance(person.colours, arrival.colours) if dressed else math.nan
                if (cost := person.place_cost(arrival, clothes)) < 1:
                    claims.append((cost, row, id))
                if not math.isnan(clothes) and person.can_reach(arrival):
                    ranked.append((clothes, id))
        apart_m = {id: math.dist(absent[id].centre, arrival.centre) for id in changed if id in absent}
        claims += [(CHANGED_COST + metres, row, id) for id, metres in apart_m.items() if metres < NEARBY_M]
        (closest, id), (runner_up, _) = sorted(ranked)[:2]
        if closest < SAME_COLOUR and CLEARLY_CLOSER * closest < runner_up:
            claims.append((1 + closest, row, id))
    identities: dict[int, int] = {}
    for _, row, id in sorted(claims):
        if row not in identities and id not in identities.values():
            identities[row] = id
    return identities
