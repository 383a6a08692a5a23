"""A study on one page: which trials need a second look, and each task's trials side by side."""

from collections.abc import Sequence
from html import escape

import numpy as np

from steadypose.outputs.markup import dot, page, table, totals
from steadypose.outputs.movement_section import shown, title_of
from steadypose.outputs.plots import Curve, plot, plots
from steadypose.outputs.tasks.analysis import OTHER, TASKS
from steadypose.outputs.tasks.movement import ANGLES
from steadypose.study.measuring import TrialResult

COLOURS = ("#2b59c3", "#c2418c", "#12897d", "#7a4fd0", "#8a5a2b", "#4b5563", "#0e8fc7", "#6b8a0e")
"""Participants have these in turn. None is the colour of a warning."""


def page_of(title: str, findings: Sequence[TrialResult], methods: str) -> str:
    names = list(dict.fromkeys(it.trial.participant.name for it in findings))
    colours = {name: COLOURS[number % len(COLOURS)] for number, name in enumerate(names)}
    failed, doubted = (
        [it for it in findings if not it.person],
        [it for it in findings if it.person and it.doubts],
    )
    counts = {"participants": names, "trials": findings, "failed": failed, "for a second look": doubted}
    parts = [totals([(label, str(len(it))) for label, it in counts.items()]), "<h2>Needs a second look</h2>"]
    parts += [
        f'<p class="{"" if it.person else "damage"}"><b>{_label(it)}</b> {escape(" ".join(it.doubts))}</p>'
        for it in failed + doubted
    ] or ["<p>No trial does.</p>"]
    for task in sorted(TASKS, key=lambda it: (it == OTHER, it)):
        if own := [it for it in findings if it.trial.task == task and it.person]:
            parts += f"<h2>{task.capitalize()}</h2>", _values(task, own, colours), _curves(own, colours)
    return page(title, "".join([*parts, f'<h2>Methods</h2><p id="methods">{escape(methods)}</p>']))


def _label(finding: TrialResult) -> str:
    return escape(finding.trial.label.as_posix()).replace("/", "/<wbr>")


def _values(task: str, findings: Sequence[TrialResult], colours: dict[str, str]) -> str:
    measures, units = (
        TASKS[task].headline,
        {it.value.measure: it.value.unit for own in findings for it in own.means},
    )

    def cell(finding: TrialResult, measure: str) -> str:
        if not (values := [it.value for it in finding.means if it.value.measure == measure]):
            return ""
        value, uncertainty = np.mean([(it.value, it.uncertainty) for it in values], axis=0)
        return f"{shown(value, units[measure])} <small>±&nbsp;{shown(uncertainty, units[measure])}</small>"

    rows = [
        [
            dot(colours[it.trial.participant.name])
            + _label(it)
            + " <small>look again</small>" * bool(it.doubts),
            str(len(it.repetitions)),
            *(cell(it, measure) for measure in measures),
        ]
        for it in findings
    ]
    titles = ["trial", "n", *(f"{title_of(it)}, {units.get(it, '')}".strip(", ") for it in measures)]
    return (
        table(titles, rows)
        + "<p><small>These are means of n repetitions and of both sides, ± their 95% uncertainty.</small></p>"
    )


def _curves(findings: Sequence[TrialResult], colours: dict[str, str]) -> str:
    by_angle = {
        title: [
            Curve(cycles.mean(axis=0), colours[it.trial.participant.name], is_dashed=side == "right")
            for it in findings
            for side, cycles in (it.curves or {}).get(angle, {}).items()
        ]
        for angle, title in ANGLES.items()
    }
    key = "<p><small>Each line is one trial's mean in degrees. The right side's is dashed.</small></p>"
    return plots(plot(title, curves) for title, curves in by_angle.items() if curves) + key
