"""`steadypose study`."""

import json
import math
import sys
from pathlib import Path

from steadypose.cli.compiling import compiling_ahead
from steadypose.offline.options import FusionOptions, InputOptions
from steadypose.offline.pools import Pool
from steadypose.runs.folder import alone_in, is_ours, write_ours
from steadypose.study.design import trials_in
from steadypose.study.measuring import TrialResult, finding_of
from steadypose.study.methods import methods_of
from steadypose.study.page import page_of
from steadypose.study.running import RUNS, StudyRunner
from steadypose.study.setups import Setup
from steadypose.study.tables import tables_of
from steadypose_common.errors import InputError

PAGE = "study.html"
METHODS = "methods.txt"
PARTICIPANT = "participant.json"
"""Each run says in this file who its participant is, for programs that take one run at a time."""


def run_study(
    folder: Path,
    out: Path,
    calibration: Path | None,
    options: InputOptions,
    fusion: FusionOptions,
    cluster: str | None,
    *,
    overwrite: bool,
) -> None:
    if out.resolve() == folder.resolve():
        raise InputError(
            f"the results would mix with the study's own tables in {folder}: choose another --out"
        )
    trials, found, setups, done_before = trials_in(folder, out), {}, dict[Setup, None](), 0
    for name in (*tables_of([]), PAGE, METHODS):
        if not (overwrite or is_ours(out, name)):
            raise InputError(f"{out / name} has changes that are not ours: move it away, or add --overwrite")
    with alone_in(out), compiling_ahead(), Pool(cluster) as pool:
        for processed in StudyRunner(out, options, fusion, pool, _say).run(trials, calibration):
            trial, run = processed.trial, out / RUNS / processed.trial.label
            found[trial.path] = finding = finding_of(processed, run, fusion.cutoff)
            if finding.person:
                write_ours(run, PARTICIPANT, _participant(finding))
                setups |= dict.fromkeys(filter(None, [processed.setup]))
            if processed.outcome is None:
                done_before += 1
            else:
                count = f"{trial.task}, {(n := len(finding.repetitions))} repetition{'s' * (n != 1)}." * bool(
                    finding.person
                )
                _say(
                    " ".join(
                        filter(None, [f"[{len(found)}/{len(trials)}] {trial.label}:", count, *finding.doubts])
                    )
                )
        findings = [found[it.path] for it in trials]
        methods = methods_of(findings, list(setups), fusion.cutoff)
        files = tables_of(findings) | {
            PAGE: page_of(folder.resolve().name, findings, methods),
            METHODS: methods + "\n",
        }
        for name, text in files.items():
            write_ours(out, name, text)
    if done_before:
        print(f"{done_before} of the {len(trials)} trials were done before.")
    doubted = sum(bool(it.person and it.doubts) for it in findings)
    print(
        f"The table is {out / 'trials.csv'}. Open {out / PAGE}"
        + f": it advises a second look at {doubted} of the trials." * bool(doubted)
    )
    if failed := [it.trial.label.as_posix() for it in findings if not it.person]:
        raise InputError(
            f"{len(failed)} of {len(trials)} trials failed, and are not in the table: {', '.join(failed[:5])}"
        )


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def _participant(finding: TrialResult) -> str:
    name, height_m, mass_kg = finding.trial.participant
    mass = {"mass_kg": mass_kg} if math.isfinite(mass_kg) else {}
    return (
        json.dumps(
            {"name": name, "person": finding.person, "task": finding.trial.task, "height_m": height_m} | mass
        )
        + "\n"
    )
