"""The report's section on gait: each walker's strides, and their angles over the gait cycle."""

import math
import tempfile
from html import escape
from pathlib import Path

import numpy as np

from steadypose.core.selection import Selection
from steadypose.geometry.humanoid import SIDES
from steadypose.outputs.export.clinical import Gait, gait_of
from steadypose.outputs.export.tracks import Cleaning, gather
from steadypose.outputs.markup import BLUE, FAINT, tag
from steadypose.runs.reading.run import StoredRun
from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError

ANGLES = {
    "hip_flexion": "Hip flexion",
    "hip_adduction": "Hip adduction",
    "knee_angle": "Knee flexion",
    "ankle_angle": "Ankle dorsiflexion",
}
COLOURS = {"left": "#d1342f", "right": BLUE}
MOST_PEOPLE = 20
CYCLE = np.linspace(0, 1, 51)
WIDTH, HEIGHT, MARGIN = 150, 130, 40
"""Of one plot, and the room for its scale."""

_FIGURES = {
    "duration": ("time, s", 1, 2),
    "length": ("length, m", 1, 2),
    "width": ("width, m", 1, 2),
    "speed": ("speed, m/s", 1, 2),
    "stance_share": ("stance, %", 100, 0),
}
"""By a stride's field: its title, factor and decimals."""


def gait_section(run: StoredRun) -> str:
    names, sections = [f"{angle}_{side[0]}" for angle in ANGLES for side in SIDES], list[str]()
    with tempfile.TemporaryDirectory() as scratch:
        try:
            for track in gather(run.scenes(), Selection(), Cleaning(), Path(scratch), run.summary):
                if len(sections) < MOST_PEOPLE and (gait := gait_of(track, names)).strides:
                    sections.append(f"<h3>person {track.id}</h3>{_table(gait)}{_plots(gait)}")
        except InputError as error:
            return f"<h2>Gait</h2><p>It was not analysed: {escape(str(error))}.</p>"
    if not sections:
        return "<h2>Gait</h2><p>Nobody was seen to walk or run a whole stride.</p>"
    left, right = (tag("b", side, style=f"color:{COLOURS[side]}") for side in SIDES)
    return f"""<h2>Gait</h2><p>Angles in degrees from heel strike to heel strike, {left} against {right}:
the mean of the strides, and a standard deviation each way. A dashed line is the toe-off.</p>
{"".join(sections)}"""


def _table(gait: Gait) -> str:
    rows = [["", "strides", *(title for title, _, _ in _FIGURES.values())]]
    for side in SIDES:
        if strides := [it for it in gait.strides if it.side == side]:
            rows.append([side, str(len(strides))])
            for name, (_, factor, decimals) in _FIGURES.items():
                values = factor * np.array([getattr(it, name) for it in strides])
                spread = f" <small>± {values.std():.{decimals}f}</small>" * (len(values) > 1)
                rows[-1].append(f"{values.mean():.{decimals}f}{spread}")
    return tag("table", "".join("<tr><td>" + "<td>".join(row) for row in rows))


def _plots(gait: Gait) -> str:
    plots = [(angle, title) for angle, title in ANGLES.items() if f"{angle}_l" in gait.angles]
    parts = (
        tag("g", _plot(gait, *plot), transform=f"translate({MARGIN + p * (WIDTH + MARGIN) - 8} 24)")
        for p, plot in enumerate(plots)
    )
    return tag("svg", "".join(parts), viewBox=f"0 0 {len(ANGLES) * (WIDTH + MARGIN)} {HEIGHT + 44}")


def _plot(gait: Gait, angle: str, title: str) -> str:
    bands, toe_offs = {}, {}
    for side in SIDES:
        strides = [it for it in gait.strides if it.side == side]
        times = np.reshape([it.start + it.duration * CYCLE for it in strides], (-1, len(CYCLE)))
        cycles = np.interp(times, gait.times, gait.angles.get(f"{angle}_{side[0]}", gait.times * np.nan))
        if len(cycles := cycles[np.isfinite(cycles).all(axis=1)]):
            bands[side] = cycles.mean(axis=0) + np.outer([-1, 0, 1], cycles.std(axis=0))
            toe_offs[side] = WIDTH * float(np.mean([it.stance_share for it in strides]))
    values = np.append(list(bands.values()), 0)
    tick = 10 * math.ceil(max(np.ptp(values), 1) / 50)
    low, high = tick * math.floor(values.min() / tick), tick * (math.floor(values.max() / tick) + 1)

    def y(degrees: float) -> float:
        return HEIGHT * (high - degrees) / (high - low)

    def line(shares: Floats, degrees: Floats) -> str:
        return " ".join(f"{WIDTH * x:.1f},{y(it):.1f}" for x, it in zip(shares, degrees, strict=True))

    marks = [tag("text", title, y=-9)]
    for level in range(low, high + 1, tick):
        marks.append(tag("path", d=f"M0 {y(level):.1f}H{WIDTH}", stroke=FAINT if level else "#99a"))
        marks.append(tag("text", str(level), x=-4, y=y(level) + 4, text_anchor="end"))
    for share, anchor in ((0, "start"), (50, "middle"), (100, "end")):
        marks.append(tag("text", f"{share}%", x=WIDTH * share / 100, y=HEIGHT + 14, text_anchor=anchor))
    for side, (lower, mean, upper) in bands.items():
        outline, colour = f"{line(CYCLE, lower)} {line(CYCLE[::-1], upper[::-1])}", COLOURS[side]
        marks += [
            tag("polygon", points=outline, fill=colour, opacity=0.2),
            tag(
                "path", d=f"M{toe_offs[side]:.1f} 0V{HEIGHT}", stroke=colour, stroke_dasharray=3, opacity=0.6
            ),
            tag("polyline", points=line(CYCLE, mean), fill="none", stroke=colour, stroke_width=1.5),
        ]
    return "".join(marks)
