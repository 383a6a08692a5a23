"""The report's section on movement: each person's repetitions, measures and angles."""

import math
import tempfile
from html import escape
from pathlib import Path

import numpy as np

from steadypose.core.selection import Selection
from steadypose.geometry.humanoid import SIDES
from steadypose.outputs.export.tracks import Cleaning, gather
from steadypose.outputs.gait.strides import TOE_OFF
from steadypose.outputs.markup import BLUE, table, tag
from steadypose.outputs.plots import Curve, plot, plots
from steadypose.outputs.tasks.analysis import OTHER, Analysis, Mean, deviation_of
from steadypose.outputs.tasks.movement import ANGLES, BOTH, Movement
from steadypose.runs.reading.run import StoredRun
from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError

COLOURS = {"left": "#d1342f", "right": BLUE}
MOST_PEOPLE = 20
DECIMALS = {"m": 3, "s": 2, "m/s": 2}
"""Other units are shown in whole numbers."""


def movement_section(run: StoredRun, task: str) -> str:
    """Someone who does not do the task gets their angles over the whole time, and a word on why."""
    with tempfile.TemporaryDirectory() as scratch:
        try:
            tracks = gather(run.scenes(), Selection(), Cleaning(), Path(scratch), run.summary)
            longest = sorted(tracks, key=lambda it: -len(it.steps))[:MOST_PEOPLE]
            people = [
                _person(it.id, own, task) for it in tracks if it in longest and (own := Movement.of(it))
            ]
        except InputError as error:
            return f"<h2>Movement</h2><p>It was not analysed: {escape(str(error))}.</p>"
    left, right = (tag("b", side, style=f"color:{COLOURS[side]}") for side in SIDES)
    return f"""<h2>Movement</h2><p>Angles are in degrees, {left} against {right}. Values and curves are
means over the repetitions, with the sample's standard deviation. A dashed line is the toe-off.</p>
{"".join(people)}"""


def _person(id: int, movement: Movement, task: str) -> str:
    analysis = Analysis.of(movement, task)
    if analysis.repetitions:
        said = f"{task.capitalize()}: {(n := len(analysis.repetitions))} repetition{'s' * (n != 1)}." * (
            task != OTHER
        )
    else:
        said, analysis = f"No {task} was found, since {analysis.why_none}.", Analysis.of(movement, OTHER)
    return f"<h3>person {id}</h3><p>{escape(said)}</p>{_plots(analysis)}{_tables(analysis.means())}"


def title_of(measure: str) -> str:
    for angle, title in ANGLES.items():
        measure = measure.replace(angle, title)
    return measure.replace("_", " ").capitalize()


def shown(value: float, unit: str) -> str:
    return f"{round(value, DECIMALS.get(unit, 0)) + 0:.{DECIMALS.get(unit, 0)}f}"


def _tables(means: list[Mean]) -> str:
    cells: dict[str, dict[str, str]] = {}
    for (measure, side, unit, value, _), deviation, _ in means:
        if measure != "repetitions" and not measure.endswith(("_difference", "_min")):
            spread = f" <small>± {shown(deviation, unit)}</small>" * math.isfinite(deviation)
            cells.setdefault(f"{title_of(measure)}, {unit}", {})[side] = shown(value, unit) + spread
    whole = [[title, own[BOTH]] for title, own in cells.items() if BOTH in own]
    sided = [[title, *(own.get(it, "") for it in SIDES)] for title, own in cells.items() if BOTH not in own]
    return table(["", "whole body"], whole) + table(["", *SIDES], sided)


def _plots(analysis: Analysis) -> str:
    toe_offs = {
        side: [
            np.interp(it.events[TOE_OFF], it.span, [0, 1]) for it in analysis.repetitions if it.side == side
        ]
        for side in SIDES
    }
    labels = ["0%", "50%", "100%"]
    if analysis.task == OTHER and analysis.repetitions:
        labels = [f"{it:.1f} s" for it in np.linspace(*analysis.repetitions[0].span, 3)]

    def curve(side: str, cycles: Floats) -> Curve:
        mark = float(np.mean(toe_offs[side])) if toe_offs[side] else None
        return Curve(cycles.mean(axis=0), COLOURS[side], deviation_of(cycles), mark=mark)

    return plots(
        plot(ANGLES[angle], [curve(*it) for it in sides.items()], labels)
        for angle, sides in analysis.curves().items()
    )
