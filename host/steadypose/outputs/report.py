"""A run on one page of HTML, which needs no script and no network: coverage, errors, repairs and movement.

Charts stretch to the page's width, and their words stand outside them, so that a phone can show both.
"""

import math
from collections.abc import Iterable
from html import escape

import numpy as np

from steadypose.core.rig import Rig
from steadypose.outputs import colours
from steadypose.outputs.history import CELL_M, RunHistory
from steadypose.outputs.markup import BLUE, FAINT, INK, dot, page, tag, totals
from steadypose.outputs.movement_section import movement_section
from steadypose.outputs.overview import Facts, Narrator, Overview, Remark, Tally, stated_overview
from steadypose.runs.reading.run import StoredRun
from steadypose.runs.reading.states import ROUNDING_S
from steadypose_common.arrays import Floats
from steadypose_common.text import natural

MOST_PEOPLE = 200
MOST_EVENTS = 2000
WIDTH = 1000
"""A camera's chart is so wide, in its own units."""
HEIGHT = 72
MAP_SIDE = 360
TALLEST = 8
"""The charts' scale ends at so many times the rig's usual error, so that one knock does not flatten them."""

_TROUBLES = ("suspect", "undecided", "blocked", "lost", "absent")


def report_of(run: StoredRun, task: str = "walking") -> str:
    history, tally = RunHistory(), Tally()
    for display in run.frames():
        history.add(display)
        tally.add(display)
    happenings = list(run.happenings())
    overview = stated_overview(run) or tally.overview(happenings)
    first = history.bins[0].frame if history.bins else None
    remarks = [it for it in Narrator().remarks(happenings) if (it.kind, it.frame) != ("connected", first)]
    parts = [f'<p class="damage">{escape(it)}.</p>' for it in run.remarks]
    parts += [
        totals(overview.totals),
        *(f"<p>{count}: {escape(why)}.</p>" for why, count in overview.reasons),
    ]
    parts += [f"<p>The scale comes from {escape(run.scale_from or 'the calibration that was given')}.</p>"]
    if history.last:
        charts = _Charts(history, remarks)
        parts += charts.coverage(), charts.cameras(history.last.rig, overview), _events(remarks)
        is_level = not isinstance(world := run.summary.get("world"), dict) or world.get("up")
        parts.append(
            _map(history, history.last.rig) if is_level else "<p>Up is not known, so no floor is drawn.</p>"
        )
        parts.append(movement_section(run, task))
    else:
        parts += "<p>The run has no frames.</p>", _events(remarks)
    return page(run.path.resolve().name, "".join(parts))


def _events(remarks: list[Remark]) -> str:
    """Of too many, the routine ones are left out first, and then the earliest."""
    kept = sorted(sorted(range(len(remarks)), key=lambda n: bool(remarks[n].colour))[-MOST_EVENTS:])
    rows = [
        _row(
            f"frame {it.frame} <small>{it.time:.2f} s</small>",
            dot(it.colour or FAINT)
            + tag("b", escape(f"{it.subject} {it.kind}"))
            + tag("small", escape(it.account)),
        )
        for it in map(remarks.__getitem__, kept)
    ]
    rest = f"<p>{len(remarks) - len(kept)} more are in events.jsonl.</p>" * (len(kept) < len(remarks))
    return f'<h2>Events</h2>{rest}<div id="events">{"".join(rows) or "<p>None.</p>"}</div>'


class _Charts:
    """They share one axis of time."""

    def __init__(self, history: RunHistory, remarks: list[Remark]) -> None:
        self._history, self._bins, self._remarks = history, history.bins, remarks

    def coverage(self) -> str:
        bins, people = self._bins, self._history.frames_by_person
        worst = [next(it for it in reversed(colours.STATUSES) if own.statuses[it]) for own in bins]
        rows = [_row("rig", _svg(self._band([colours.css(colours.STATUSES[it]) for it in worst], 14), 14))]
        for id, count in sorted(people.most_common(MOST_PEOPLE)):
            fills = [colours.css(colours.of_person(id)) * (id in own.people) for own in bins]
            rows.append(_row(f"person {id} <small>{count} frames</small>", _svg(self._band(fills, 14), 14)))
        rest = f"<p>These are the {MOST_PEOPLE} who stayed longest.</p>" * (len(people) > MOST_PEOPLE)
        rest += "<p>Where the rig's row is blank, the run has no frames.</p>" * any(
            it.follows_gap for it in bins
        )
        return f"<h2>Coverage</h2>{_key(colours.STATUSES.items())}{''.join(rows)}{self._axis()}{rest}"

    def cameras(self, rig: Rig, overview: Overview) -> str:
        changes = [it.time - ROUNDING_S for it in self._remarks if it.colour]
        errors = {name: self._history.errors(name, changes) for name in sorted(rig, key=natural)}
        known = np.concatenate([it[np.isfinite(it)] for it in errors.values()])
        top = (
            5 * math.ceil(max(min(1.1 * known.max(), TALLEST * np.median(known)), 5) / 5) if len(known) else 5
        )
        rows = (self._camera(name, own, top, overview.cameras.get(name, [])) for name, own in errors.items())
        seen = [it for it in _TROUBLES if any(own.states[name, it] for own in self._bins for name in rig)]
        key = _key([("repaired", colours.EVENTS["repaired"]), *((it, colours.STATES[it]) for it in seen)])
        return f"""<h2>Cameras</h2><p>The distance from each camera's 2D joints to the 3D people, as a running
median. All are drawn to one scale, and lower is better. A repair's event states other figures: it measures
against people built without that camera.</p>{key}{"".join(rows)}{self._axis()}"""

    def _camera(self, name: str, errors: Floats, top: int, facts: Facts) -> str:
        states = [next((it for it in _TROUBLES if own.states[name, it]), "") for own in self._bins]
        marks = self._band([it and f"{colours.css(colours.STATES[it])}44" for it in states], HEIGHT)
        repairs = [
            it.time - ROUNDING_S for it in self._remarks if (it.subject, it.kind) == (name, "repaired")
        ]
        green = colours.css(colours.EVENTS["repaired"])
        marks += "".join(_line(f"M{self._x(time):.1f} 0V{HEIGHT}", green, 3) for time in repairs)
        heights = HEIGHT - 1 - (HEIGHT - 2) * (errors / top).clip(max=1)
        joined = [b and errors[b - 1] >= 0 and not own.follows_gap for b, own in enumerate(self._bins)]
        steps = "".join(
            f"{'L' if joined[b] else 'M'}{self._x(own.start):.1f} {heights[b]:.1f}h0"
            for b, own in enumerate(self._bins)
            if errors[b] >= 0
        )
        chart = _svg(
            tag("rect", width=WIDTH, height=HEIGHT, fill="#f6f7fa") + marks + _line(steps, BLUE, 1.6), HEIGHT
        )
        found = [f"found {value} of the people" for label, value in facts if label == "people found"]
        notes = "".join(f"<small>{it}</small>" for it in [self._verdict(errors, repairs), *found])
        scale = f"<small>{top} px</small>" * bool(steps)
        return _row(f"<b>{escape(name)}</b> {notes}", f'<div class="chart">{chart}{scale}</div>')

    def _verdict(self, errors: Floats, repairs: list[float]) -> str:
        if not (known := np.isfinite(errors)).any():
            return "no recorded views of anyone"
        after = np.array([own.start for own in self._bins]) >= max(repairs, default=math.inf)
        if (known & after).any() and (known & ~after).any():
            before, since = errors[known & ~after][-1], np.median(errors[known & after])
            return f"{before:.1f} px before its {'last ' * (len(repairs) > 1)}repair, {since:.1f} px since"
        return f"median {np.median(errors[known]):.1f} px, at most {errors[known].max():.1f} px"

    def _x(self, time: float) -> float:
        return WIDTH * (time - self._bins[0].start) / max(self._bins[-1].end - self._bins[0].start, 1e-9)

    def _band(self, fills: list[str], height: float) -> str:
        """Neighbours of one colour become one rectangle. Time without frames stays blank."""
        bins, rectangles = self._bins, []
        starts = [b for b, own in enumerate(bins) if not b or own.follows_gap or fills[b] != fills[b - 1]]
        for b, end in zip(starts, [*starts[1:], len(bins)], strict=True):
            until = bins[end].start if end < len(bins) and not bins[end].follows_gap else bins[end - 1].end
            left, right = self._x(bins[b].start), self._x(until)
            if fills[b]:
                rectangles.append(
                    tag("rect", x=left, width=max(right - left, 3), height=height, fill=fills[b])
                )
        return "".join(rectangles)

    def _axis(self) -> str:
        first, last = self._bins[0], self._history.last
        assert last
        middle = f"<span>{(first.start + last.scene.time) / 2:.2f} s</span>"
        ends = [(first.start, first.frame), (last.scene.time, last.frame)]
        labels = middle.join(f"<span>{time:.2f} s<br>frame {frame}</span>" for time, frame in ends)
        return _row("", f'<div class="axis">{labels}</div>')


def _map(history: RunHistory, rig: Rig) -> str:
    cells = (np.multiply(cell, CELL_M) for cell in history.floor)
    places = np.array([*(camera.centre[:2] for camera in rig.values()), *cells])
    (left, low), (right, high) = np.floor(places.min(axis=0)) - 1, np.ceil(places.max(axis=0)) + 1
    scale, most = MAP_SIDE / max(right - left, high - low), max(history.floor.values(), default=1)

    def at(x: float, y: float) -> tuple[float, float]:
        return round((x - left) * scale, 1), round((high - y) * scale, 1)

    width, height = at(right, low)
    lines = [f"M{at(x, 0)[0]} 0V{height}" for x in np.arange(left, right + 1)]
    lines += [f"M0 {at(0, y)[1]}H{width}" for y in np.arange(low, high + 1)]
    parts, side = [tag("path", d="".join(lines), stroke=FAINT)], scale * CELL_M
    for (column, row), count in history.floor.items():
        (x, y), opacity = at(column * CELL_M, (row + 1) * CELL_M), 0.2 + 0.8 * (count / most) ** 0.5
        parts.append(tag("rect", x=x, y=y, width=side, height=side, fill=BLUE, opacity=opacity))
    for name, camera in rig.items():
        (x, y), (to_x, to_y) = at(*camera.centre[:2]), at(*(camera.centre + 0.7 * camera.rotation[2])[:2])
        parts += tag("path", d=f"M{x} {y}L{to_x} {to_y}", stroke=INK), tag("circle", cx=x, cy=y, r=4)
        parts.append(tag("text", escape(name), x=x, y=y - 8 if to_y > y else y + 17, text_anchor="middle"))
    return f"""<h2>Where people were</h2><p>From above, with x to the right and a line each metre.</p>
<svg class="map" viewBox="0 0 {MAP_SIDE} {height}">{"".join(parts)}</svg>"""


def _svg(content: str, height: int) -> str:
    return tag("svg", content, viewBox=f"0 0 {WIDTH} {height}", height=height, preserveAspectRatio="none")


def _line(steps: str, colour: str, width: float) -> str:
    looks = {"fill": "none", "stroke_linecap": "round", "vector_effect": "non-scaling-stroke"}
    return tag("path", d=steps, stroke=colour, stroke_width=width, **looks)


def _key(entries: Iterable[tuple[str, colours.Rgb]]) -> str:
    marks = " ".join(f"<span>{dot(colours.css(colour))}{name}</span>" for name, colour in entries)
    return f'<p class="key">{marks}</p>'


def _row(label: str, content: str) -> str:
    return f'<div class="row"><div>{label}</div><div>{content}</div></div>'
