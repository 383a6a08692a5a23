"""What each command and Python entry costs at two sizes, and an hour of keypoints, beside release 0.1.0."""

import json
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import typer

from benchmarks.environments import output_of, settings_before
from benchmarks.report import Report
from benchmarks.waiting import entries
from benchmarks.waiting.commands import TAKE, commands, write_changed_inputs, write_inputs
from benchmarks.waiting.costs import Cost, steadypose
from benchmarks.waiting.services import session
from benchmarks.waiting.takes import openpose_take
from benchmarks.waiting.videos import on_videos, write_videos
from steadypose.cli import app

MOST_GROWTH = 12
"""Ten times the job may take so many times as long, which leaves room for the clock's noise."""
ELSEWHERE = {
    "demo": "the networks take its time: see `device`",
    "train heads": "it needs labelled pictures: see `head`",
    "ros2": "it needs a DDS network",
    "sample": "it only copies four files",
    "cameras": "it needs cameras",
    "install": "it needs boards",
}
QUICK = "process", "export --format trc", "report", "rig show"

Times = dict[tuple[str, str], float]
"""These are processor seconds, by interface and its usual size."""


def run(report: Report, *, quick: bool) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        releases = {"now": {}} if quick else {"now": {}, "before": settings_before()}
        _table(report, scratch, releases, quick=quick)
        if not quick:
            long_take(report, scratch, releases)
            long_videos(report, scratch)


def _table(report: Report, scratch: Path, releases: Mapping[str, Mapping[str, str]], *, quick: bool) -> None:
    times: dict[tuple[str, int], Times] = {}
    for size in (1, 10):
        write_inputs(scratch / str(size), size)
        for release, settings in releases.items():
            (folder := scratch / str(size) / release).mkdir()
            times[release, size] = _times(folder, size, settings, quick=quick)
    report.note("| interface | usual size | s | s at 10x | growth | speed against before | the same at 10x |")
    report.note("|---|---|---|---|---|---|---|")
    growth = {key: times["now", 10][key] / usual for key, usual in times["now", 1].items()}
    for key, factor in growth.items():
        cells = [*key, *(f"{times['now', size][key]:.2g}" for size in (1, 10)), f"{factor:.1f}"]
        for size in (1, 10):
            before = times.get(("before", size), {}).get(key)
            cells.append(f"{before / times['now', size][key]:.1f}" if before else "")
        report.note(f"| {' | '.join(cells)} |")
    report.note("\nNot timed:", "; ".join(f"`{name}`, as {why}" for name, why in ELSEWHERE.items()) + ".")
    report.figure("the most that any grows for ten times the job", max(growth.values()), most=MOST_GROWTH)
    if not quick:
        listed = [name.strip("`") for name, _ in growth] + list(ELSEWHERE)
        absent = [
            it for it in _names(typer.main.get_command(app)) if not any(own.startswith(it) for own in listed)
        ]
        report.figure(f"commands that this table forgets {' '.join(absent)}", len(absent), most=0)


def _names(group: Any) -> Iterator[str]:
    for name, command in group.commands.items():
        yield from (f"{name} {it}" for it in _names(command)) if hasattr(command, "commands") else [name]


def _times(folder: Path, size: int, settings: Mapping[str, str], *, quick: bool) -> Times:
    write_changed_inputs(folder, size)
    times: Times = {}
    for name, usual, line, is_new, first in commands(size):
        if (settings and is_new) or (quick and name not in QUICK):
            continue
        if first:
            steadypose(first, folder, settings).cost()
        if size == 1 and line.startswith(("process", "calibrate", "export")):  # compile its kernels
            steadypose(line, folder, settings).cost()
            line += " --overwrite"
        command, comma, case = name.partition(",")
        times[f"`{command}`{comma}{case}", usual] = steadypose(line, folder, settings).cost().processor_s
    if quick:
        return times
    found = json.loads(
        output_of(sys.executable, entries.__file__, size, folder=folder, settings=dict(settings))
    )
    times |= {} if settings else on_videos(folder, size)
    return times | session(folder, size, settings) | {tuple(key.split("|")): it for key, it in found.items()}


def long_take(report: Report, scratch: Path, releases: Mapping[str, Mapping[str, str]]) -> None:
    """An hour, and a tenth of it."""
    costs: dict[tuple[str, str, int], Cost] = {}
    for minutes in (6, 60):
        openpose_take(scratch / f"{minutes}-min" / "take", 60 * minutes)
        for release, settings in releases.items() if minutes == 60 else [("now", {})]:
            (folder := scratch / f"{minutes}-min" / release).mkdir()
            for verb, line in (("process", f"../take {TAKE} --out run"), ("export", "run --format trc")):
                costs[verb, release, minutes] = steadypose(f"{verb} {line}", folder, settings).cost()
    for verb in ("export", "process"):
        short, now, before = (costs[verb, own, n] for own, n in (("now", 6), ("now", 60), ("before", 60)))
        report.figure(f"`{verb}` of an hour, s", now.wall_s)
        report.figure("  its processor time, s", now.processor_s)
        report.figure("  of that in its busiest process, s", now.busiest_s)
        report.figure("  processor time over that of 6 minutes", now.processor_s / short.processor_s, most=11)
        report.figure("  its memory, MB", now.memory_mb, most=500)
        report.figure("  memory over that of 6 minutes", now.memory_mb / short.memory_mb, most=1.15)
        report.figure("  before: s", before.wall_s)
        report.figure("  before: processor time, s", before.processor_s)
        report.figure("  before: memory, MB", before.memory_mb)
        report.figure(
            "  times as fast as before", before.wall_s / now.wall_s, least=4 if verb == "process" else 1
        )


def long_videos(report: Report, scratch: Path) -> None:
    """Ten minutes of four videos, and one. Each is the sample footage, played back and forth at 15 fps."""
    costs = []
    for minutes in (1, 10):
        folder = write_videos(scratch / f"videos-{minutes}" / "take", 60 * minutes, 4)
        costs.append(steadypose("process take --fast --no-sync --out run", folder.parent, {}).cost())
    report.figure("`process --fast` of ten minutes of four videos, processor s", costs[1].processor_s)
    report.figure(
        "  processor time over that of one minute", costs[1].processor_s / costs[0].processor_s, most=11
    )
    report.figure("  its memory, MB", costs[1].memory_mb)
    report.figure("  memory over that of one minute", costs[1].memory_mb / costs[0].memory_mb, most=1.15)
