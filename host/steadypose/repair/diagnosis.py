"""The job behind an alarm: a pure function from a snapshot to a diagnosis of the cameras."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from steadypose.core.rig import Rig
from steadypose.repair import bias, validation
from steadypose.repair.bundle import adjust, change_between, changed, diagonal_priors
from steadypose.repair.evidence import Evidence, Retracked, retrack
from steadypose.repair.hypotheses import (
    PARTS,
    PENALTIES,
    SHORT_SPAN_S,
    Fault,
    cameras_of,
    fit_hypothesis,
    select_hypothesis,
)
from steadypose.repair.relocation import flipped, reconsider, reflection_gain, relocate
from steadypose.repair.snapshot import Diagnosis, Repair, Snapshot
from steadypose.repair.verdicts import ONE_PLACE, verdicts

MATCHED = 0.5
"""The share of its detections that a camera must have matched to be judged at all."""
WELL_MATCHED = 0.8
"""Below this share, its people are looked for elsewhere."""
REFOUND = 0.6
"""The share that it must have matched to be repaired."""
SURVEY = np.array([0.05] * 3 + [0.0] * 3 + [0.1, 0.05, 0.0])
"""Priors of the adjustment in which faults are sought. Fixed centres hold the world's frame."""
STEPPED_PENALTY = 3.0
"""A turn has this penalty where the camera's monitor found a step change."""
SHORT_SPAN_FACTOR = 3.0
"""Over a short span, penalties are so many times as high."""
RESIZED = 0.06
"""People do not change their size by this share."""
SAME_PEOPLE_S = 10.0
"""For this long the people in view are likely to be the same ones."""
DETECTIONS = 600
"""An adjustment uses about this many detections. More add time, and little accuracy."""
DETECTIONS_A_CAMERA = 60
"""In a large rig it uses about this many for each camera."""

UNMATCHED = "its people are not where the other cameras see them"
NOBODY = "the cameras see people, but no two of them agree on anyone"
NO_THIRD = "two cameras disagree, and no third says which is right"
RIVALS = "the cameras disagree, and the people in view do not show which is right"
MOST = "most of the cameras disagree, so none can say where the world is"
LENSES = "the focal lengths seem to have changed, and the people in view do not yet show by how much"
TWO_GROUPS = "two groups of cameras disagree, and either may have moved"


def diagnose(snapshot: Snapshot) -> Diagnosis:
    names, (retracked, start) = list(snapshot.rig), _located(snapshot)

    def undecided(cameras: Iterable[int], reason: str) -> Diagnosis:
        return Diagnosis(undecided={names[c]: reason for c in sorted(cameras)})

    coverage = np.array([retracked.coverage(c, start) for c in range(len(names))])
    evidence = retracked.evidence(start)
    evidence = evidence.only(coverage[evidence.bundle.camera] >= MATCHED)
    evidence = evidence.thinned(max(DETECTIONS, DETECTIONS_A_CAMERA * len(names)))
    if evidence.instants < validation.PARTS:
        seeing = [c for c in range(len(names)) if retracked.confident(c, start).sum() >= validation.PARTS]
        return undecided(seeing if len({names[c] for c in seeing} - snapshot.suspects) > 1 else [], NOBODY)

    if snapshot.rezoom:
        return Diagnosis(validation.common_zoom(snapshot, snapshot.rig, evidence, frozenset()))

    survey = adjust(
        retracked.rig, evidence.bundle, diagonal_priors(np.tile(SURVEY, (len(names), 1))), steps=6
    )
    evidence, size = evidence._replace(bundle=survey.bundle), bias.error_size(survey, evidence)
    calibration = Rig(
        replace(it, mirrored=retracked.rig[it.name].mirrored) for it in snapshot.calibration.values()
    )
    mirrored = {
        c for c, name in enumerate(names) if calibration[name].mirrored != snapshot.rig[name].mirrored
    }
    penalties, jumped = (
        _penalties(snapshot, retracked.rig, evidence),
        {names.index(name) for name in snapshot.jumped},
    )
    faults, change, rivals, zoomed = select_hypothesis(calibration, survey, evidence, penalties, jumped)
    guess = Rig(changed(camera, row) for camera, row in zip(calibration.values(), change, strict=True))
    judged = set(evidence.bundle.camera.tolist())
    if (
        len(jumped) > 1
        and not zoomed
        and len(cameras_of(faults)) < len(jumped)
        and abs(np.log(evidence.height_m / _height_before_m(snapshot))) > RESIZED
    ):
        return undecided(judged, LENSES)
    unmatched = set(np.flatnonzero(coverage < MATCHED).tolist())
    harmful = validation.harmful_cameras(snapshot.rig, evidence, size) | unmatched
    waiting = {c for c in cameras_of(faults) if snapshot.may_wait and names[c] in snapshot.suspects}
    only_late = not zoomed and {part for _, part in faults} == {"delay"}
    if (
        not (harmful or only_late or (zoomed and jumped))
        and bias.count_places(bias.centres(evidence.bundle)) < ONE_PLACE * size**2
    ):
        return Diagnosis(sound=[names[c] for c in sorted(judged - waiting)], network_error=size)
    if zoomed:
        # With most cameras free as well, a zoom would fit anything, such as someone and their reflection.
        may_repair = snapshot.may_repair and not mirrored and 2 * len(cameras_of(faults)) < len(judged)
        repairs = validation.common_zoom(snapshot, guess, evidence, faults, size) if may_repair else []
        if not repairs:
            return undecided(judged, LENSES)
        return Diagnosis(repairs, sudden=_zoomed_at_onset(snapshot, repairs, evidence))
    faulty, moved = cameras_of(faults), cameras_of(faults, "turn")
    if faulty and len(judged) < 3:
        return undecided(judged, NO_THIRD)
    if rivals:
        return undecided(rivals, RIVALS)
    if faulty and (len(judged - faulty) < 2 or len(judged - moved) < len(moved | unmatched)):
        return undecided(judged | unmatched, MOST)

    fit = adjust(fit_hypothesis(guess, evidence, faults) if faults else guess, evidence.bundle)
    if len(judged - moved) < 2 * len(moved) and validation.agree_as_they_were(
        calibration, fit.rig, evidence, moved
    ):
        return undecided(judged, TWO_GROUPS)
    faults |= {(c, "mirror") for c in mirrored & judged}
    reflected = partial(reflection_gain, retracked, start=start)
    diagnosis = verdicts(
        snapshot, fit, evidence._replace(bundle=fit.bundle), faults, harmful, size, reflected
    )
    diagnosis.sound = [name for name in diagnosis.sound if names.index(name) not in waiting]
    # A camera that was found anew must have found most of its people, and not just one who happens to fit.
    for repair in [it for it in diagnosis.repairs if it.camera.name in snapshot.suspects]:
        if coverage[names.index(repair.camera.name)] < REFOUND:
            diagnosis.repairs.remove(repair)
    diagnosis.suspects |= {names[c]: UNMATCHED for c in unmatched if names[c] in snapshot.suspects}
    diagnosis.network_error = None if faults or harmful else size
    return diagnosis


def _located(snapshot: Snapshot) -> tuple[Retracked, float]:
    """The views, tracked with every camera where it sees the others' people; and when the evidence starts."""
    instants, excluded = snapshot.instants(), {*snapshot.suspects, *snapshot.refining}
    retracked = retrack(snapshot.rig, snapshot.skeleton, instants, excluded)
    if snapshot.suspects:  # the suspects may be the sound ones
        trusting = retrack(snapshot.rig, snapshot.skeleton, instants, snapshot.refining)
        trusted = [c for c, name in enumerate(snapshot.rig) if name not in excluded]
        if trusting.matched(trusted, snapshot.start) * MATCHED > retracked.matched(trusted, snapshot.start):
            retracked = trusting
    found, lost = [], set()
    for c, camera in enumerate(snapshot.rig.values()):
        if camera.name in snapshot.refining:
            found.append(reconsider(retracked, camera, snapshot.refining[camera.name].before, snapshot.start))
        elif snapshot.rezoom:
            continue
        elif other_way := flipped(retracked, camera, snapshot.start):
            found.append(other_way)
        elif camera.name in excluded or retracked.coverage(c, snapshot.start) < WELL_MATCHED:
            guess, score = relocate(retracked, camera, snapshot.start)
            found.append(guess)
            if not score and camera.name in excluded:
                lost.add(camera.name)
    later_s = max([0.0, *(camera.delay - snapshot.rig[camera.name].delay for camera in found)])
    if found:
        retracked = retrack(snapshot.rig.with_cameras(found), snapshot.skeleton, instants, lost)
    return retracked, snapshot.start - later_s


def _height_before_m(snapshot: Snapshot) -> float:
    """The height of the people just before the onset, or NaN. It changes there when all lenses zoom alike."""
    earlier = [step.unpacked(tuple(snapshot.rig)) for step in snapshot.before_onset]
    if not earlier or snapshot.steps[-1].time > earlier[-1].time + SAME_PEOPLE_S:
        return np.nan
    return retrack(snapshot.rig, snapshot.skeleton, earlier).evidence().height_m


def _zoomed_at_onset(snapshot: Snapshot, repairs: list[Repair], evidence: Evidence) -> bool:
    """Whether the repaired lenses give people the size that they had before it, and the old ones do not."""
    heights_m = [
        evidence._replace(bundle=adjust(rig, evidence.bundle).bundle).height_m
        for rig in (snapshot.rig, snapshot.rig.with_cameras(it.camera for it in repairs))
    ]
    old, new = np.abs(np.log(np.divide(heights_m, _height_before_m(snapshot))))
    return bool(new < old)


def _penalties(snapshot: Snapshot, located: Rig, evidence: Evidence) -> dict[Fault, float]:
    """Over a short span they are raised, unless the camera had lost its people or shown a step change."""
    penalties: dict[Fault, float] = {}
    names, factor = list(snapshot.rig), SHORT_SPAN_FACTOR if evidence.span_s < SHORT_SPAN_S else 1.0
    for c in np.unique(evidence.bundle.camera).tolist():
        name = names[c]
        was_lost = np.abs(change_between(snapshot.rig[name], located[name])).max() > 1e-6
        if not snapshot.refining:
            own = {
                part: PENALTIES[part] * (1.0 if was_lost and part != "shift" else factor) for part in PARTS
            }
            own["turn"] = STEPPED_PENALTY if name in snapshot.stepped else own["turn"]
        elif refining := snapshot.refining.get(name):
            own = PENALTIES if was_lost else dict.fromkeys(refining.parts, 0.0)
            own = own | {"shift": factor * PENALTIES["shift"]} if "turn" in own else own
        else:
            continue
        penalties |= {(c, part): penalty for part, penalty in own.items()}
    return penalties
