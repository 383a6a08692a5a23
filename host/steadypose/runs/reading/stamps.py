"""Places in a run, whose frame numbers and times both rise."""

import math
from typing import Literal, NamedTuple


class Stamp(NamedTuple):
    frame: int
    time: float


class Target(NamedTuple):
    """The last frame whose `field` is at most `value`; or `ahead`, the first whose is at least that.

    Beyond either end, it is that end.
    """

    field: Literal["frame", "time"]
    value: float
    ahead: bool = False

    def of(self, stamp: Stamp) -> float:
        return getattr(stamp, self.field)


FIRST = Target("frame", -math.inf)
LAST = Target("frame", math.inf)
