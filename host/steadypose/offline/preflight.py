"""A trial run over a take's first people, which finds what was wrong with its calibration from the start.

Takes that are processed together then share those repairs, so that their people lie in the same frame.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from steadypose.core.rig import Rig
from steadypose.core.scene import CHANGES, Instant
from steadypose.fuser import Fuser
from steadypose.geometry.camera import Camera
from steadypose.offline.stature import scaled_rig
from steadypose.repair.buffer import STEP_S
from steadypose.repair.bundle import residuals
from steadypose.repair.evidence import retrack
from steadypose.repair.validation import sizes_of
from steadypose.runs.folder import RECORDING
from steadypose.runs.reading.moments import calibration_in
from steadypose.runs.reading.run import StoredRun
from steadypose.timing.alignment import Aligner
from steadypose.timing.intake import SKELETON
from steadypose.timing.takes import Take
from steadypose_common.arrays import Floats

LOOK_S = 20.0
"""The trial run covers this much time in which people are seen."""
LONGEST_S = 600.0
"""It goes no farther into the take than this."""
KEPT_INSTANTS = 100
AS_GOOD = 1.15
"""Another take's repair serves this one too, unless it leaves this many times the error."""


class CameraChange(NamedTuple):
    """The change of one camera, in terms of its own axes, so that it holds in any world frame."""

    turn: Floats
    shift: Floats
    matrix: Floats
    details: dict[str, Any]

    @classmethod
    def between(cls, old: Camera, new: Camera, details: dict[str, Any]) -> "CameraChange":
        return cls(
            new.rotation @ old.rotation.T, old.rotation @ (new.centre - old.centre), new.matrix, details
        )

    def applied(self, camera: Camera) -> Camera:
        posed = camera.posed(self.turn @ camera.rotation, camera.centre + self.shift @ camera.rotation)
        return replace(posed, matrix=self.matrix)


class Findings(NamedTuple):
    rig: Rig
    """This is the rig as calibrated, but with the delays and mirrored pictures that were found."""
    changes: dict[str, CameraChange]
    """These are the changes of pose and lens."""
    others: dict[str, tuple[str, dict[str, Any]]]
    """The event and its details, for each camera that is mirrored or late."""
    instants: list[Instant]
    """These are a sample, from before any camera moved."""
    network_error: float = 1.0

    @property
    def repaired(self) -> Rig:
        return self.applied(self.rig)

    def applied(self, rig: Rig, stature: float = 1.0) -> Rig:
        """The findings, applied to the take's cameras in any world frame."""
        rig = rig.with_cameras(
            replace(rig[it], delay=own.delay, mirrored=own.mirrored) for it, own in self.rig.items()
        )
        return rig.with_cameras(
            it._replace(shift=stature * it.shift).applied(rig[name]) for name, it in self.changes.items()
        )


def preflight(take: Take) -> Findings:
    take = replace(take, rig=scaled_rig(take.rig, 1 / take.stature))
    fuser, aligner = Fuser(take.rig, SKELETON), Aligner(SKELETON, live=False)
    fuser.audit()
    rig, seen, moved, first = take.rig, list[Instant](), dict[str, float](), math.inf
    changes: dict[str, CameraChange] = {}
    others: dict[str, tuple[str, dict[str, Any]]] = {}
    for _, instant in take.instants(aligner):
        fuser.witness(instant.time, {name: pick.near.background for name, pick in aligner.picks.items()})
        for _, name, kind, news in fuser.step(*instant).events:
            camera, earlier = fuser.rig[name], changes.get(name)
            if kind not in CHANGES or name in moved:
                continue
            if "background_features" in news or (earlier and kind != "refined"):
                moved[name] = news["since"] or instant.time
            elif kind in ("mirrored", "delayed") or news["solved"] == ["delay"]:
                if news["since"] is None:
                    rig = rig.with_cameras([replace(rig[name], delay=camera.delay, mirrored=camera.mirrored)])
                    others[name] = others.get(name, (kind,))[0], news
            else:
                details = news | sizes_of(rig[name], camera)
                details |= {"before_px": earlier.details["before_px"]} if earlier else {}
                changes[name] = CameraChange.between(rig[name], camera, details)
            aligner.retime(fuser.rig)
        first = min(first, instant.time)
        if any(map(len, instant.views.values())) and not (seen and instant.time < seen[-1].time + STEP_S):
            seen.append(instant)
        if len(seen) * max(min(take.periods.values()), STEP_S) > LOOK_S or instant.time > first + LONGEST_S:
            break
    # A fault that seemed to begin later was there from the start if its repair fits the start too.
    findings = Findings(rig, changes, others, seen[:KEPT_INSTANTS])
    for name, change in changes.items():
        if (since := change.details["since"]) is not None:
            before = findings._replace(instants=[it for it in findings.instants if it.time < since])
            if _error_ratio(before, dict.fromkeys(_together(name, changes))) < 1:
                moved[name] = since
    kept = {name: it for name, it in changes.items() if it.details["since"] != moved.get(name, math.nan)}
    instants = [it for it in findings.instants if it.time < min(moved.values(), default=math.inf)]
    return Findings(rig, kept, others, instants, fuser.network_error)


def _together(name: str, changes: dict[str, CameraChange]) -> list[str]:
    """A change to all lenses fits only as a whole."""
    zoomed = [it for it, change in changes.items() if "common_zoom" in change.details["solved"]]
    return zoomed if name in zoomed else [name]


def _error_ratio(take: Findings, trial: Mapping[str, CameraChange | None]) -> float:
    """The cameras' error with these changes, over that with their own. NaN if they see nobody."""
    own, cameras = take.repaired, [list(take.rig).index(name) for name in trial]
    other = own.with_cameras(
        it.applied(take.rig[name]) if it else take.rig[name] for name, it in trial.items()
    )
    if not take.instants:
        return math.nan
    # A person whom a camera has lost under one calibration counts against it.
    errors = []
    for rig in (other, own):
        retracked = retrack(rig, SKELETON, take.instants)
        bundle = retracked.evidence().bundle
        builders = [c for c in range(len(rig)) if c not in cameras or len(rig) - len(cameras) < 2]
        found = residuals(rig, bundle, builders).pixels[np.isin(bundle.camera, cameras)]
        matched = retracked.matched(cameras, -math.inf)
        errors.append(np.nanmedian(found) / matched if matched and np.isfinite(found).any() else math.inf)
    return math.nan if min(errors) == math.inf else float(errors[0] / (errors[1] + 1e-12))


def changes_in(folder: Path) -> dict[str, CameraChange]:
    """Those that an earlier run began with, from its recording."""
    if not (folder / RECORDING).is_file():
        return {}
    calibration, first = (
        calibration_in(file := folder / RECORDING)[0],
        next(StoredRun(file, strict=False).moments(), None),
    )
    if not (calibration and first):
        return {}
    return {
        name: CameraChange.between(calibration[name], first.before.rig[name], details)
        for _, name, kind, details in first.scene.events
        if kind == "repaired"
    }


def shared(
    takes: Sequence[Findings], settled: Sequence[dict[str, CameraChange]] = ()
) -> list[dict[str, CameraChange]]:
    """For each take, the first of all the takes' repairs of each camera that fits it as well as its own.

    Those with the most evidence come first, and before them the repairs of takes that are `settled`.
    """
    sources = [*settled, *sorted((take.changes for take in takes), key=_evidence, reverse=True)]

    def accepted(take: Findings) -> dict[str, CameraChange]:
        found: dict[str, CameraChange] = {}
        for changes in sources:
            for name in [name for name in changes if name in take.rig]:
                trial = {it: changes[it] for it in _together(name, changes) if it in take.rig}
                if name not in found and (changes is take.changes or not _error_ratio(take, trial) > AS_GOOD):
                    found |= trial
        return found

    return list(map(accepted, takes))


def _evidence(changes: dict[str, CameraChange]) -> int:
    return sum(change.details["held_out_joints"] for change in changes.values())
