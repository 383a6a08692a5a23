"""A study's trials go through the batch, each with the calibration of its set-up."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from steadypose.offline.batch import Job, Outcome, detect_all, run_all
from steadypose.offline.options import FusionOptions, InputOptions
from steadypose.offline.pools import Pool
from steadypose.offline.self_calibration import unposed_rig
from steadypose.offline.take_files import TakeFiles
from steadypose.study.calibrating import calibrate
from steadypose.study.design import Trial
from steadypose.study.setups import FACTS, PlacedClip, Placing, Setup
from steadypose_common.errors import InputError
from steadypose_common.text import natural

RUNS = "runs"
SETUPS = "setups"
RIGS = "trials"
"""A set-up keeps each of its trials' own calibration in this folder."""


class ProcessedTrial(NamedTuple):
    trial: Trial
    outcome: Outcome
    setup: Setup | None = None


class StudyRunner:
    def __init__(
        self, out: Path, options: InputOptions, fusion: FusionOptions, pool: Pool, say: Callable[[str], None]
    ) -> None:
        self._out, self._options, self._fusion, self._pool, self._say = (
            out.absolute(),
            options,
            fusion,
            pool,
            say,
        )

    def run(self, trials: Sequence[Trial], calibration: Path | None) -> Iterator[ProcessedTrial]:
        """Each trial as it ends. One that fails stops no other."""
        if calibration:
            jobs = {self._job(it, calibration.absolute()): it for it in trials}
            yield from (
                ProcessedTrial(jobs[job], outcome) for job, outcome in run_all(list(jobs), self._pool)
            )
            return
        stored = sorted((self._out / SETUPS).glob(f"*/{FACTS}"), key=lambda it: natural(it.parent.name))
        members: dict[Setup, dict[Trial, Placing]] = {Setup.load(it.parent): {} for it in stored}
        for trial in trials:
            try:
                setup, placing = self._placed(self._job(trial, None).files, list(members))
                members.setdefault(setup, {})[trial] = placing
            except (InputError, OSError) as error:
                yield ProcessedTrial(trial, error)
        for setup, placings in members.items():
            if not setup.facts:
                yield from self._calibrated(setup, placings)
            yield from self._processed(setup, placings)

    def _job(self, trial: Trial, calibration: Path | None, **world: str) -> Job:
        options = replace(self._options, start=trial.start, end=trial.end, **world)  # type: ignore[arg-type]
        return Job(
            TakeFiles(trial.path.absolute(), calibration, options),
            self._out / RUNS / trial.label,
            self._fusion,
        )

    def _placed(self, files: TakeFiles, setups: list[Setup]) -> tuple[Setup, Placing]:
        for setup in reversed(setups):
            if placing := setup.placing(files):
                return setup, placing
        folders = (self._out / SETUPS / str(number) for number in count(1))
        folder = next(it for it in folders if all(it != own.folder for own in setups))
        setup = Setup.begun_by(folder, files, unposed_rig(files))
        return setup, {name: PlacedClip(name, None) for name in setup.rig}

    def _calibrated(self, setup: Setup, placings: dict[Trial, Placing]) -> Iterator[ProcessedTrial]:
        """The trials that fail are taken out of the `placings`."""
        jobs = {self._job(it, None): it for it in placings}
        self._say(f"Finding the people in each trial of set-up {setup.folder.name}, which has {len(jobs)}.")
        for job, error in detect_all(list(jobs), self._pool):
            del placings[jobs[job]]
            yield ProcessedTrial(jobs.pop(job), error)
        try:
            if jobs:
                calibrate(setup, [(trial, job.files, placings[trial]) for job, trial in jobs.items()])
                setup.save()
                self._say(
                    f"Set-up {setup.folder.name} is calibrated. The scale comes from {setup.rig.scale_from}."
                )
        except InputError as error:
            cause = InputError(f"its set-up of cameras could not be calibrated from all its trials: {error}")
            yield from (ProcessedTrial(trial, cause) for trial in placings)
            placings.clear()

    def _processed(self, setup: Setup, placings: dict[Trial, Placing]) -> Iterator[ProcessedTrial]:
        jobs = {}
        for trial, placing in placings.items():
            try:
                file = setup.folder / RIGS / trial.participant.name / f"{trial.path.name}.toml"
                file.parent.mkdir(parents=True, exist_ok=True)
                setup.rig_for(placing).save(file)
                jobs[self._job(trial, file, unit="m", up="z")] = trial
            except (InputError, OSError) as error:
                yield ProcessedTrial(trial, error, setup)
        yield from (
            ProcessedTrial(jobs[job], outcome, setup) for job, outcome in run_all(list(jobs), self._pool)
        )
