"""What a page can be shown, and what it can ask for."""

import itertools
import time
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from pydantic import BaseModel, Field

from steadypose.core.rig import Rig
from steadypose.core.scene import RigStatus, Scene
from steadypose.outputs.overview import Narrator
from steadypose.runs.reading.states import DisplayState, Happening
from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError

LIVE_EVENTS = 2000
"""A live page lists so many. `events.jsonl` has all."""
MOST_TILES = 64

Json = dict[str, Any]


class Look(BaseModel, allow_inf_nan=False):
    """A page asks for each picture when it has drawn the last, so that none waits in a buffer."""

    ask: Literal["look"]
    tiles: list[str] = Field(default=[], max_length=MOST_TILES)
    """The page wants the views of these cameras."""
    measured: bool = True
    """This says whether it wants their errors too. They also come whenever a camera changes."""
    picture: str | None = None
    """The page wants this camera's own picture."""
    field: Literal["frame", "time"] = "frame"
    value: float = -1e18
    ahead: bool = False
    """This and the two fields before it make a replay's `Target`."""


class Order(BaseModel):
    ask: Literal["start", "stop", "undo", "knock"]
    name: str = ""
    """This is the name of the take or the camera."""
    revision: int = 0
    """This is the revision of the camera's repairs, as the operator saw them."""
    take: str | None = None
    """This is the take that the operator saw being recorded. It is empty if there was none."""
    sent: float | None = Field(default=None, allow_inf_nan=False)
    """This is the host's clock when the page sent the order, by which a late one is refused."""


class PageFeed:
    """One thread gives it the newest state, and pages read that from theirs. So far the rig is starting."""

    mode = "starting"
    title = ""
    busy_share = 0.2
    """The most of one core that all its pages together may take."""

    def __init__(self, rig: Rig | None, notice: str = "", *, most_events: int | None = LIVE_EVENTS) -> None:
        self.notice = notice
        """What is being waited for. While there is one, it stands in for the rig's status."""
        self.zones: Mapping[str, Floats] = {}
        """By name, their (corners, 2)."""
        self._events: deque[Json] = deque(maxlen=most_events)
        self._narrator, self._numbers = Narrator(), itertools.count()
        blind = Scene(0.0, [], (), RigStatus.BLIND)
        self.show(DisplayState(blind, rig, {}, dict.fromkeys(rig, "absent")) if rig else None)

    def show(self, display: DisplayState | None, age_s: float = 0.0) -> None:
        self._newest = display, time.perf_counter(), time.time() - age_s, age_s

    def note(self, happenings: Iterable[Happening], clock_origin: float | None) -> None:
        """`clock_origin` is the Unix time at the run's time 0."""
        for remark in self._narrator.remarks(happenings):
            clock = None if clock_origin is None else clock_origin + remark.time
            self._events.append(remark._asdict() | {"number": next(self._numbers), "clock": clock})

    def events_after(self, number: int) -> list[Json]:
        return [*itertools.takewhile(lambda it: it["number"] > number, reversed(self._events.copy()))][::-1]

    def look(self, look: Look) -> tuple[DisplayState | None, Json]:
        """The state to draw, if there is a rig; and its `clock` time, how `late` it came, and its `age`."""
        display, since, clock, late_s = self._newest
        times = {"clock": clock, "late": late_s, "age": time.perf_counter() - since}
        return display, {} if self.mode == "starting" else times

    def unplaced(self) -> Mapping[str, Floats]:
        """By camera that has no calibration yet, the people in its latest picture."""
        return {}

    def panels(self) -> Json:
        """What changes slowly, for the page's cards."""
        return {}

    def picture(self, camera: str, display: DisplayState | None) -> bytes | None:
        """The camera's picture as JPEG. Raises `InputError` to say why there will be none."""
        raise InputError("there is no picture here")

    def obey(self, order: Order) -> None:
        raise InputError(f"there is nothing to {order.ask} here")
