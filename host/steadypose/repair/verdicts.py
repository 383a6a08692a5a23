"""Once the faulty cameras are known: which are repaired, which stay out, and which stay in use as they are.

A missed repair costs one camera for a while, and a false one spoils every later take. So a change needs
evidence that a network's bias cannot fake, and the more of it the larger the change is.
"""

from collections.abc import Callable

from steadypose.geometry.camera import Camera
from steadypose.repair import validation
from steadypose.repair.bundle import Fit
from steadypose.repair.evidence import Evidence
from steadypose.repair.hypotheses import SHORT_SPAN_S, Hypothesis, cameras_of
from steadypose.repair.snapshot import Diagnosis, Snapshot
from steadypose.repair.validation import Candidate

WOBBLE = 4.0
"""The chi-square, between one instant's turn and the mean turn, of a camera that shakes."""
ONE_PLACE = 1.5
"""Fewer places are one person who stays where they are."""
PLACES = {"turn": ONE_PLACE, "mirror": ONE_PLACE, "zoom": 2.5, "shift": 2.8, "delay": 2.8}
"""How many places must bear out each part of a change of pose. With a delay, a poster fits a walker."""
PLACES_A_METRE = 1.0
"""A lone person needs so many more for each metre that a camera was carried: a short walk fits its mirror
image.
"""
GAIN = 30.0
"""A change needs this significance from one person. It is divided among several."""
SUDDEN_GAIN = 2.0
"""This is enough where several people jumped together."""
LEFT = 0.7
"""A change may leave at most this share of a steady error."""
LEFT_OF_MANY = 0.8
"""It may leave this share where several people show it beyond doubt."""
LEFT_BY_SHIFT = 0.4
"""A new place may leave only this share, since its six degrees of freedom fit much of any bias."""
MISFIT = 3.5
"""A large change may leave at most so many times a network's usual bias."""
LONE_MISFIT = 2.0
"""With only one person it may leave this much."""
REFLECTION = {"turn": 0.03, "shift": -0.1}
"""A large change is refused where a view in a mirror would score this much better."""

OFF = "it disagrees with the other cameras"
SHAKING = "its aim is unsteady"
STILL = "the people in view stay in too few places to tell a knock from the network's own errors"


def verdicts(
    snapshot: Snapshot,
    fit: Fit,
    evidence: Evidence,
    faults: Hypothesis,
    harmful: set[int],
    size: float,
    reflection_gain: Callable[[Camera], float],
) -> Diagnosis:
    names, judged, faulty = list(snapshot.rig), set(evidence.bundle.camera.tolist()), cameras_of(faults)
    wobble_chi2 = validation.wobble_chi2(fit, evidence)
    shaking = {c for c in judged if wobble_chi2[c] > max(WOBBLE, wobble_chi2.max() / 2)}
    diagnosis = Diagnosis(sound=[names[c] for c in sorted(judged - faulty - shaking)])
    for c in sorted(shaking):
        alone = len(shaking) == 1 and len(judged) > 2 and evidence.span_s >= SHORT_SPAN_S
        if alone or names[c] in snapshot.suspects or (c in faulty and evidence.span_s >= SHORT_SPAN_S):
            diagnosis.suspects[names[c]] = SHAKING
    candidates = validation.candidates(snapshot, fit.rig, evidence, faults, size) if faulty - shaking else {}
    for c in sorted(faulty - shaking):
        name, candidate = names[c], candidates.get(c)
        posed = any(camera == c and part != "delay" for camera, part in faults)
        if candidate is None:
            diagnosis.sound += [name] * (posed and c not in harmful and name not in snapshot.stepped)
            continue
        if snapshot.refining or not posed:
            shown = bool(snapshot.refining) or _leaves_less(candidate, 1.0, size)
            proven = repairable = shown and not validation.still(evidence.bundle)
        else:
            proven = _proven(snapshot, candidate, size)
            repairable = proven and name not in snapshot.unmoved
            repairable = repairable and not (c in harmful and _mistaken(candidate, reflection_gain))
        if repairable and snapshot.may_repair and not validation.misfits(fit, evidence, c):
            diagnosis.repairs.append(candidate.repair)
        elif posed and (proven or c in harmful):
            diagnosis.suspects[name] = OFF
            if candidate.places < ONE_PLACE:
                diagnosis.undecided[name] = STILL
        elif posed and snapshot.may_wait and _sudden(snapshot, candidate):
            diagnosis.pending.append(name)
        elif posed:
            diagnosis.sound.append(name)
    if harmful & {names.index(name) for name in diagnosis.suspects} and not snapshot.refining:
        # A camera that may be watching someone else has pulled at the people, by whose motion delays show.
        diagnosis.repairs = [it for it in diagnosis.repairs if it.details["solved"] != ["delay"]]
    return diagnosis


def _proven(snapshot: Snapshot, candidate: Candidate, size: float) -> bool:
    details, gain = candidate.repair.details, candidate.significance.gain
    shifted, alone = "shift" in details["solved"], candidate.people == 1
    places = max(PLACES[part] for part in details["solved"]) + alone * PLACES_A_METRE * details["shift_m"]
    if candidate.places < places:
        return False
    left = LEFT_BY_SHIFT if shifted else LEFT_OF_MANY if gain > GAIN and not alone else LEFT
    if gain > GAIN / candidate.people and _leaves_less(candidate, left, size):
        return True
    if alone or shifted or not _leaves_less(candidate, 1.0, size):
        return False
    return gain > SUDDEN_GAIN and _sudden(snapshot, candidate)


def _leaves_less(candidate: Candidate, share: float, size: float) -> bool:
    """Whether it leaves less of the error than this share. A worse network's bias can fake a larger gain."""
    details = candidate.repair.details
    return bool(details["after_px"] <= share / size * details["before_px"])


def _sudden(snapshot: Snapshot, candidate: Candidate) -> bool:
    camera = candidate.repair.camera
    return camera.name in snapshot.stepped and validation.fitted_before(snapshot, camera)


def _mistaken(candidate: Candidate, reflection_gain: Callable[[Camera], float]) -> bool:
    """Whether a large change may have fitted a camera to other people, to a poster, or to a reflection."""
    (camera, details), misfit = candidate.repair, candidate.significance.misfit
    limit = min((REFLECTION[part] for part in details["solved"] if part in REFLECTION), default=None)
    return misfit > (MISFIT if candidate.people > 1 else LONE_MISFIT) or (
        limit is not None and reflection_gain(camera) > limit
    )
