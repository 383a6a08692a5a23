"""A stored run that pages jump about in."""

import math
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from steadypose.outputs.overview import Tally, stated_overview
from steadypose.runs.reading.run import StoredRun
from steadypose.runs.reading.stamps import Target
from steadypose.runs.reading.states import DisplayState, Happening
from steadypose_common.errors import InputError

QUIET_S = 0.02
"""Reading through waits for so long after a seek, so that it slows none."""


class Browser:
    """Use it as a context manager, from one thread at a time.

    What takes a whole pass is found meanwhile, on a thread of its own: a lone recording's events, the totals
    of a run without a summary, and the later frames of a recording without checkpoints.
    """

    def __init__(self, path: Path) -> None:
        self.run = run = StoredRun(path, strict=False)
        self.happenings: list[Happening] = list(run.happenings()) if run.is_folder else []
        self.overview, self.clock_origin = stated_overview(run), run.recordings.clock_origin()
        self.first, self.last = run.span()
        self._quiet_at, self._closed = 0.0, threading.Event()
        self._thread = threading.Thread(target=self._read_through, name="browser", daemon=True)

    def __enter__(self) -> "Browser":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._thread.join()

    @property
    def is_read(self) -> bool:
        return not self._thread.is_alive()

    def display(self, target: Target) -> DisplayState:
        self._quiet_at = math.inf
        try:
            return self.run.at(target, self.happenings)
        finally:
            self._quiet_at = time.perf_counter() + QUIET_S

    def _read_through(self) -> None:
        for _ in self._steps():
            while time.perf_counter() < self._quiet_at:
                time.sleep(QUIET_S)
            if self._closed.is_set():
                return

    def _steps(self) -> Iterator[None]:
        for reached in self.run.recordings.indexing():
            self.last = max(self.last, reached)
            yield None
        for happening in () if self.run.is_folder else self.run.happenings():
            self.happenings.append(happening)
            yield None
        if not self.overview:
            tally = Tally()
            try:
                yield from map(tally.add, self.run.frames())
            except InputError as error:
                self.run.remarks.note(f"{error}, so the totals stop there")
            self.overview = tally.overview(self.happenings)
