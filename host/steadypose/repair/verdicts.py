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
"""A camera shakes if the chi-square between one instant's turn and its mean turn is above this."""
ONE_PLACE = 1.5
"""Fewer places are one person who stays where they are."""
PLACES = {"turn": ONE_PLACE, "mirror": ONE_PLACE, "zoom": 2.5, "shift": 2.8, "delay": 2.8}
"""So many places must bear out each part of a change of pose. With a delay, a poster fits a walker."""
PLACES_A_METRE = 1.0
"""A lone person needs so many more for each metre that a camera was carried: a short walk fits its mirror
image.
"""
PROOF = 10.0
"""A change of pose needs this much of `Candidate.proof`."""
SUDDEN = 4.0
"""Proof counts so many times where the people jumped in one view, since a network's bias does not jump."""
REFLECTION = -0.1
"""A new place must score this much better than a view in a mirror would, which is as free to fit. A large
turn has half that freedom, so it need only score better.
"""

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
            shown = bool(snapshot.refining) or candidate.fall > size
            proven = repairable = shown and not validation.still(evidence.bundle)
        else:
            proven = _proven(snapshot, candidate)
            repairable = proven and name not in snapshot.unmoved
            solved = candidate.repair.details["solved"]
            if repairable and c in harmful and {"turn", "shift"} & {*solved}:
                repairable = reflection_gain(candidate.repair.camera) < REFLECTION * ("shift" in solved)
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


def _proven(snapshot: Snapshot, candidate: Candidate) -> bool:
    details, is_alone = candidate.repair.details, candidate.people == 1
    places = max(PLACES[part] for part in details["solved"]) + is_alone * PLACES_A_METRE * details["shift_m"]
    if candidate.places < places or candidate.proof * SUDDEN < PROOF:
        return False
    return candidate.proof > PROOF or _sudden(snapshot, candidate)


def _sudden(snapshot: Snapshot, candidate: Candidate) -> bool:
    camera = candidate.repair.camera
    return camera.name in snapshot.stepped and validation.fitted_before(snapshot, camera)
