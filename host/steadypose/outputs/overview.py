"""A run's totals and events in words, so that the viewer and the report say what its summary says."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from steadypose.core.scene import REASONS, RigStatus
from steadypose.outputs import colours
from steadypose.runs.events import account
from steadypose.runs.folder import SUMMARY
from steadypose.runs.reading.run import StoredRun
from steadypose.runs.reading.states import DisplayState, Happening
from steadypose.runs.summary import RunSummary

Facts = list[tuple[str, str]]
"""Each fact is a label and its value."""


class Overview(NamedTuple):
    totals: Facts
    reasons: Facts
    """Why frames were not sound, and how many."""
    cameras: dict[str, Facts]


def stated_overview(run: StoredRun) -> Overview | None:
    """The totals of its summary. A run that was killed has none, and neither has a take from a longer run."""
    try:
        if "frames" in (summary := run.summary):
            return _overview(summary, sum(camera["repairs"] for camera in summary["cameras"].values()))
    except (LookupError, TypeError, ValueError, AttributeError):
        run.remarks.note(f"{run.path / SUMMARY} is damaged")
    return None


class Tally:
    """Counts the same from the frames."""

    def __init__(self) -> None:
        self._totals = RunSummary([])

    def add(self, display: DisplayState) -> None:
        self._totals.record(display.scene, display.views)

    def overview(self, happenings: Iterable[Happening]) -> Overview:
        repairs = sum(it.event.kind == "repaired" for it in happenings)
        return _overview(self._totals.summary({}, {}), repairs)  # type: ignore[arg-type]  # of no cameras


def _overview(summary: Mapping[str, Any], repairs: int) -> Overview:
    frames, counts = summary["frames"], summary["frames_by_status"]
    totals = [("frames", str(frames)), ("duration", f"{summary['duration_s']:.1f} s")]
    totals += [("people", str(summary["people"])), ("repairs", str(repairs))]
    totals += [
        (status.value, f"{count / max(frames, 1):.1%} ({count})")
        for status in RigStatus
        if (count := counts[status.value]) or status is RigStatus.SOUND
    ]
    reasons = sorted(summary.get("frames_by_reason", {}).items(), key=lambda it: -it[1])
    return Overview(
        totals,
        [(REASONS.get(reason, reason), f"{count} frame{'s' * (count != 1)}") for reason, count in reasons],
        {name: _camera_facts(camera) for name, camera in summary["cameras"].items()},
    )


def _camera_facts(camera: Mapping[str, Any]) -> Facts:
    facts = [("frames used", str(camera["frames"])), ("repairs", str(camera["repairs"]))]
    if (share := camera.get("found_share")) is not None:
        facts.append(("people found", f"{share:.0%}"))
    return [*facts, ("delay", f"{round(1000 * camera['delay_s'])} ms")]


class Remark(NamedTuple):
    """An event, worded."""

    frame: int
    time: float
    subject: str
    """This names the camera, or the person."""
    kind: str
    account: str
    colour: str
    """Empty if the event is routine."""


class Narrator:
    """Words a run's events, which it is given in their order."""

    def __init__(self) -> None:
        self._lost: set[str] = set()

    def remarks(self, happenings: Iterable[Happening]) -> Iterator[Remark]:
        for frame, (time, camera, kind, details) in happenings:
            if kind == "lost":
                self._lost.add(camera)
            elif kind == "connected" and camera in self._lost:
                kind = "returned"
            colour = colours.css(colours.EVENTS[kind]) if kind in colours.EVENTS else ""
            subject = camera or f"person {details.get('person')}"
            yield Remark(frame, time, subject, kind, account_of(details), colour)


def account_of(details: Mapping[str, Any]) -> str:
    try:
        if "zone" in details:
            return f"zone {details['zone']}"
        return account(details).removeprefix(": ")
    except (LookupError, TypeError, ValueError):
        return "its details are damaged"
