"""A study's tidy tables, with one value to a row."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Sequence

from steadypose.outputs.tasks.analysis import deviation_of
from steadypose.study.measuring import TrialResult

Row = Sequence[str | float]

_FORMULA = ("=", "+", "-", "@", "\t", "\r")
"""A spreadsheet runs a cell that begins with one of these."""


def tables_of(findings: Sequence[TrialResult]) -> dict[str, str]:
    """The text of each file, by its name."""
    tables = {
        "trials.csv": ("side measure value unit uncertainty sd n height mass person second_look", _means),
        "repetitions.csv": ("repetition side measure value unit uncertainty", _repetitions),
        "events.csv": ("repetition side event time", _events),
        "curves.csv": ("side angle percent mean sd n", _curves),
    }
    return {
        name: _text(
            ["participant", "trial", "task", *titles.split()],
            (
                [it.trial.participant.name, it.trial.path.name, it.trial.task, *row]
                for it in findings
                for row in rows(it)
            ),
        )
        for name, (titles, rows) in tables.items()
    }


def _means(finding: TrialResult) -> Iterator[Row]:
    _, height_m, mass_kg = finding.trial.participant
    about = height_m, mass_kg, finding.person or "", int(bool(finding.doubts))
    for (measure, side, unit, value, uncertainty), deviation, count in finding.means:
        yield side, measure, value, unit, uncertainty, deviation, count, *about


def _repetitions(finding: TrialResult) -> Iterator[Row]:
    for number, repetition in enumerate(finding.repetitions, 1):
        for measure, side, unit, value, uncertainty in repetition.values:
            yield number, side, measure, value, unit, uncertainty


def _events(finding: TrialResult) -> Iterator[Row]:
    for number, repetition in enumerate(finding.repetitions, 1):
        yield from ((number, repetition.side, *it) for it in repetition.events.items())


def _curves(finding: TrialResult) -> Iterator[Row]:
    for angle, sides in (finding.curves or {}).items():
        for side, cycles in sides.items():
            for percent, figures in enumerate(zip(cycles.mean(axis=0), deviation_of(cycles), strict=True)):
                yield side, angle, percent, *figures, len(cycles)


def _text(titles: Row, rows: Iterable[Row]) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(
        map(_cell, row) for row in [titles, *rows]
    )
    return text.getvalue()


def _cell(value: str | float) -> str:
    if isinstance(value, str):
        return "'" * value.lstrip(" ").startswith(_FORMULA) + value
    return f"{round(value, 4) + 0:.10g}" if math.isfinite(value) else ""
