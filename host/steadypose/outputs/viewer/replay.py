"""A stored run in the console. Each page has a playhead of its own."""

import signal
import time
from contextlib import suppress
from pathlib import Path

from steadypose.outputs.footage import films_of
from steadypose.outputs.viewer.browsing import Browser
from steadypose.outputs.viewer.feed import Json, Look, PageFeed
from steadypose.outputs.viewer.pictures import Projector
from steadypose.outputs.viewer.window import Window
from steadypose.runs.reading.stamps import Target
from steadypose.runs.reading.states import DisplayState
from steadypose_common.errors import InputError

WATCH_S = 0.25
"""This is the time between checks that the run's files have not been replaced."""


class ReplayFeed(PageFeed):
    mode, busy_share = "replay", 1.0

    def __init__(self, browser: Browser, videos: Path | None = None) -> None:
        super().__init__(None, most_events=None)
        self._browser, self.title = browser, browser.run.path.resolve().name
        self.zones = browser.run.zones.outlines
        (first, start), (last, end) = browser.first, browser.last
        try:
            films = films_of(browser.run, (last - first) / (end - start or 1) or 1, videos)
        except InputError:
            if videos:
                raise
            films = {}
        self._projectors = {name: Projector(film) for name, film in films.items()}

    def events_after(self, number: int) -> list[Json]:
        self.note(self._browser.happenings[len(self._events) :], self._browser.clock_origin)
        return super().events_after(number)

    def look(self, look: Look) -> tuple[DisplayState | None, Json]:
        if self._browser.run.is_replaced:  # Its poses are still the old ones, but its recording is not.
            return None, {}
        display = self._browser.display(Target(look.field, look.value, look.ahead))
        origin = self._browser.clock_origin
        return display, {"clock": origin and origin + display.scene.time}

    def panels(self) -> Json:
        browser = self._browser
        totals, reasons, cameras = browser.overview or ([("frames", "counting…")], [], {})
        return {
            "span": [browser.first._asdict(), browser.last._asdict()],
            "reading": not browser.is_read,
            "damage": list(browser.run.remarks),
            "totals": totals,
            "reasons": reasons,
            "devices": [{"name": name, "facts": facts} for name, facts in cameras.items()],
        }

    def picture(self, camera: str, display: DisplayState | None) -> bytes | None:
        if not (display and camera in self._projectors):
            raise InputError("this camera's video was not found. `steadypose view --videos` names its folder")
        return self._projectors[camera].at(display.scene.time)


def play(path: Path, videos: Path | None, address: str, certificate: Path | None) -> None:
    """Show the run until interrupted. If other results take its place, pages start again with those."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Its scratch files must go.
    feed = ReplayFeed(browser := Browser(path), videos)
    window = Window(address, None, certificate)
    window.feed = feed
    with window, suppress(KeyboardInterrupt):
        while True:
            with browser:
                while not browser.run.is_replaced:
                    time.sleep(WATCH_S)
            window.feed = PageFeed(None, f"Waiting for new results in {path.name}")
            while browser.run.is_replaced:
                time.sleep(WATCH_S)
                with suppress(InputError, OSError):
                    window.feed, browser = ReplayFeed(new := Browser(path), videos), new
