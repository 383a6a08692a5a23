"""One trial's results: who the participant is, what they did, and what needs a second look."""

import math
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from steadypose.calibrate.heights import TRUNK_AND_LEG
from steadypose.core.rig import Rig
from steadypose.core.selection import Selection
from steadypose.geometry.humanoid import INDEX
from steadypose.outputs.export.fitting import FittedTrack
from steadypose.outputs.export.tracks import Cleaning, Trajectory, gather
from steadypose.outputs.tasks.analysis import Analysis, Mean
from steadypose.outputs.tasks.movement import Movement, Repetition
from steadypose.runs.reading.run import StoredRun
from steadypose.runs.verdict import complaint
from steadypose.study.design import Trial
from steadypose.study.running import ProcessedTrial
from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError

HEIGHT_SPREAD = 0.04
"""A height that is measured by bones scatters by about this share."""
OTHER_HEIGHT = 0.1
"""Someone whose height is farther than this share from the table's may be someone else."""
NEAR_M = 1.0
"""A participant keeps about this near to where the cameras are aimed."""
DOING_THE_TASK = 5.0
"""This is the log-odds that someone who does the trial's task is its participant."""
MOSTLY_SEEN = 0.9
"""A trial in which less than this share of the participant's angles is measured needs a second look."""


class TrialResult(NamedTuple):
    trial: Trial
    doubts: list[str]
    """Each is a sentence on why the trial needs a second look. One that has failed has no `person`."""
    person: int | None = None
    repetitions: tuple[Repetition, ...] = ()
    means: tuple[Mean, ...] = ()
    curves: dict[str, dict[str, Floats]] | None = None
    summary: dict[str, Any] | None = None
    rate: float = math.nan


def finding_of(processed: ProcessedTrial, folder: Path, cutoff_hz: float) -> TrialResult:
    trial, outcome, setup = processed
    try:
        if isinstance(outcome, Exception):
            raise InputError(str(outcome) or type(outcome).__name__)
        run, facts = StoredRun(folder), setup.facts if setup else {}
        with tempfile.TemporaryDirectory() as scratch:
            tracks = gather(run.scenes(), Selection(), Cleaning(cutoff_hz), Path(scratch), run.summary)
            track, analysis, height_m = _participant(trial, tracks, run.rig, facts.get("scale_share", 0.0))
    except InputError as error:
        return TrialResult(trial, [f"It failed: {error}."])
    doubts = _doubts(trial, run.summary, analysis, height_m)
    if len(tracks) > 1 and not trial.person:
        doubts.append(
            f"{len(tracks)} people were in view, and person {track.id} was taken for the participant."
        )
    if not facts.get("is_level", True):
        doubts.append("Up is not known to within 5 degrees, so heights and depths may be off.")
    found = tuple(analysis.repetitions), tuple(analysis.means()), analysis.curves()
    return TrialResult(trial, doubts, track.id, *found, run.summary, track.grid.rate)


def _participant(
    trial: Trial, tracks: list[Trajectory], rig: Rig, scale_share: float
) -> tuple[Trajectory, Analysis, float]:
    """Their track, its analysis and their measured height."""
    candidates, longest = [], max((len(it.steps) for it in tracks), default=0)
    for track in tracks:
        if trial.person in (None, track.id) and (movement := Movement.of(track, scale_share)):
            analysis, physique = Analysis.of(movement, trial.task), FittedTrack(track).physique
            trunk_m = physique.offsets[[INDEX[it] for it in ("Spine", "Chest", "Neck")], 2].sum()
            height_m = float(physique.leg_m + trunk_m) / TRUNK_AND_LEG
            odds = DOING_THE_TASK * bool(analysis.repetitions) + math.log(len(track.steps) / longest)
            odds -= math.log1p((math.log(height_m / trial.participant.height_m) / HEIGHT_SPREAD) ** 2)
            odds -= np.linalg.norm(movement.walk.pelvis[:, :2] - _aim(rig)[:2], axis=1).min() / NEAR_M
            candidates.append((odds, (track, analysis, height_m)))
    if not candidates:
        ids = ", ".join(str(it.id) for it in tracks)
        raise InputError(
            f"it has no person {trial.person}, only {ids}"
            if trial.person and ids
            else "nobody was tracked: two cameras must see most of a person"
        )
    return max(candidates, key=lambda it: it[0])[1]


def _aim(rig: Rig) -> Floats:
    """The point that is nearest to all the cameras' axes."""
    across = np.array([np.eye(3) - np.outer(it.rotation[2], it.rotation[2]) for it in rig.values()])
    centres = np.array([it.centre for it in rig.values()])
    return np.linalg.lstsq(across.sum(axis=0), np.einsum("cij,cj->i", across, centres), rcond=None)[0]


def _doubts(trial: Trial, summary: dict[str, Any], analysis: Analysis, height_m: float) -> list[str]:
    doubts, angles = [], analysis.movement.angles
    if analysis.why_none:
        doubts.append(f"No {trial.task} was found, since {analysis.why_none}.")
    # Clips that start apart always leave a camera absent for a while.
    unsound = sum(count for reason, count in summary["frames_by_reason"].items() if reason != "absent")
    if unsound > (1 - MOSTLY_SEEN) * summary["frames_with_detections"]:
        doubts.append(complaint(summary) or "")
    if (seen := np.isfinite(list(angles.values())).mean() if angles else 0) < MOSTLY_SEEN:
        doubts.append(f"Only {seen:.0%} of the participant's angles were measured.")
    if abs(height_m / trial.participant.height_m - 1) > OTHER_HEIGHT:
        doubts.append(
            f"They measure about {height_m:.2f} m, and the table says {trial.participant.height_m:.2f} m."
        )
    doubts += [
        f"{name} had moved, and was repaired." for name, it in summary["cameras"].items() if it["repairs"]
    ]
    return doubts
