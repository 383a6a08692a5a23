"""Model selection: the fewest faults that leave the other cameras as good as those of a sound rig.

A hypothesis is a set of faults. Its score is the chi-square that fitting them explains, less a penalty for
each. It is computed on the bundle adjustment's normal equations, so thousands can be compared.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from steadypose.core.rig import Rig
from steadypose.fusion.rays import tolerances
from steadypose.fusion.records import LIMBS_END
from steadypose.fusion.tuning import DELAY_TOLERANCE_S
from steadypose.geometry.camera import Camera
from steadypose.repair.bundle import FREE, Fit, adjust, block_diagonal, change_between, diagonal_priors
from steadypose.repair.evidence import Evidence
from steadypose.repair.schur import DELAY, PARAMETERS, SHIFT, TURN, ZOOM, Bundle
from steadypose_common.arrays import Floats

PARTS = {"turn": np.r_[TURN], "shift": np.r_[SHIFT], "delay": np.r_[DELAY], "zoom": np.r_[ZOOM]}
PENALTIES = {"turn": 6.0, "shift": 12.0, "delay": 5.0, "zoom": 8.0}
"""The chi-square that a fault must explain. On sound rigs no fault explains that much."""
MARGIN = 4.0
"""The best score must beat by this that of any hypothesis with another faulty camera."""
STRICT_MARGIN = 8.0
"""This takes its place where the choice must be sure."""
CORRELATION_S = 1.0
"""A network's errors last about this long, so frames are independent samples only this far apart."""
MOST_SAMPLES = 6.0
"""Some errors never average out, which bounds the number of samples."""
CORRELATED_JOINTS = 2.0
"""So many joints of a detection share their error."""
TYPICAL_SHARE = 0.3
"""A sound camera's typical error is this share of its tolerance."""
ORBIT_FACTOR = 2.0
"""An orbit about the people hardly changes the picture, so calibrations have more of it than of a turn."""
LEAST_TURN = 4.0
"""A turn of fewer tolerances is no fault, however significant: people cannot calibrate better."""
SOUND_ZOOM = 0.005
"""A sound focal length may be off by this share."""
LEAST_ZOOM = 0.03
"""A change of focal length by less than this share is no fault."""
COMMON_ZOOM = 15.0
"""The chi-square that one change to all focal lengths must explain."""
SHORT_SPAN_S = 0.45
"""In less time than this, a walker does not change direction or pace."""
LOOKALIKE = 0.25
"""Over a short span, a turn is not told from a delay that explains this share of it."""
MOSTLY_LATE = 0.8
"""A delay that explains this share of a camera's faults is repaired alone. A real turn remains after it."""
BEAM = 6

Fault = tuple[int, str]
"""A fault is a camera's place in the rig, and one of the `PARTS`."""
Hypothesis = frozenset[Fault]


class Selected(NamedTuple):
    faults: Hypothesis
    change: Floats
    """(cameras, 9) that repairs them, to first order."""
    rivals: set[int]
    """Empty if the choice is clear. Else the faulty cameras of all hypotheses that score about as well."""
    zoomed: bool
    """Whether, beside the `faults`, all focal lengths have changed alike, as when phones crop."""


def information_scale(evidence: Evidence, noise: float) -> float:
    """The factor on an adjustment's information that allows for its noise and its correlated errors."""
    return min(1 + evidence.span_s / CORRELATION_S, MOST_SAMPLES) / (
        evidence.instants * CORRELATED_JOINTS * noise
    )


def people_centre(bundle: Bundle) -> Floats:
    """(3,) where the people are."""
    return np.median(bundle.joints[:, :, :LIMBS_END], axis=(0, 2))


def _sound_covariance(camera: Camera, people: Floats) -> Floats:
    """(9, 9) covariance of a sound camera's errors: aim, an orbit about the people, distance, delay, zoom."""
    away, turns, errors = camera.centre - people, tolerances(camera), np.zeros((9, PARAMETERS))
    errors[3:6, TURN], errors[3:6, SHIFT], errors[6, SHIFT] = np.eye(3), np.cross(np.eye(3), away), away
    errors *= ORBIT_FACTOR * turns[0]
    errors[:3, TURN], errors[7, DELAY] = turns[:, None] * camera.rotation, DELAY_TOLERANCE_S
    errors[8, ZOOM] = SOUND_ZOOM
    return errors.T @ errors


def _common_zoom(cameras: int) -> Floats:
    """The covariance of one weakly known change to all focal lengths."""
    return np.tile(diagonal_priors(FREE * (np.arange(PARAMETERS) == ZOOM)), (cameras, cameras))


def _columns(faults: Hypothesis) -> list[int]:
    return sorted(PARAMETERS * camera + int(k) for camera, part in faults for k in PARTS[part])


class _Equations:
    """(n, n + 1) normal equations [H | g], with calibration errors of this covariance marginalised out."""

    def __init__(self, equations: Floats, errors: Floats) -> None:
        self._marginal = np.linalg.solve(np.eye(len(errors)) + equations[:, :-1] @ errors, equations)
        self._damping = np.resize(FREE**-2, len(errors))

    def change(self, faults: Hypothesis) -> Floats:
        columns, change = _columns(faults), np.zeros(len(self._marginal))
        matrix = self._marginal[np.ix_(columns, columns)] + np.diag(self._damping[columns])
        change[columns] = np.linalg.solve(matrix, self._marginal[columns, -1])
        return change.reshape(-1, PARAMETERS)

    def explained(self, faults: Hypothesis) -> float:
        return float(self.change(faults).ravel() @ self._marginal[:, -1])

    def common_zoom(self) -> tuple[float, float]:
        """The change to all focal lengths that fits best, and the chi-square that it explains."""
        rows = self._marginal[ZOOM::PARAMETERS].sum(axis=0)
        zoom = float(rows[-1] / (rows[ZOOM:-1:PARAMETERS].sum() + FREE[ZOOM] ** -2))
        return zoom, zoom * rows[-1]


def select_hypothesis(
    calibration: Rig, fit: Fit, evidence: Evidence, penalties: Mapping[Fault, float], jumped: set[int]
) -> Selected:
    """`fit` has every camera where the evidence puts it. Only faults with a penalty are considered.

    Whether anything is wrong is judged with the full tolerance for the other cameras. Close hypotheses are
    compared again with their typical errors, and with a bonus for the cameras whose picture `jumped`.
    """
    fitted = np.concatenate([change_between(calibration[name], fit.rig[name]) for name in calibration])
    information, people = fit.reduced.information, people_centre(fit.bundle)
    equations = (
        information_scale(evidence, fit.noise)
        * np.c_[information, information @ fitted + fit.reduced.gradient]
    )
    errors = block_diagonal(np.array([_sound_covariance(camera, people) for camera in calibration.values()]))
    lenient, strict = _Equations(equations, errors), _Equations(equations, TYPICAL_SHARE**2 * errors)
    if len(jumped) != 1 and (zoomed := _with_common_zoom(equations, errors, penalties)):
        return zoomed
    explained = cache(lenient.explained)

    def score(faults: Hypothesis) -> float:
        return explained(faults) - sum(penalties[fault] for fault in faults)

    def plain_penalty(faults: Hypothesis) -> float:
        return sum(PENALTIES[fault[1]] for fault in faults if penalties[fault])

    def plain_score(faults: Hypothesis) -> float:
        return explained(faults) - plain_penalty(faults)

    def strict_score(faults: Hypothesis) -> float:
        seen = len(cameras_of(faults, "turn") & jumped)
        return strict.explained(faults) - plain_penalty(faults) / TYPICAL_SHARE + 1.5 * STRICT_MARGIN * seen

    options, least = set(penalties), [LEAST_TURN * tolerances(camera)[0] for camera in calibration.values()]
    while True:
        best = _best(options, score)
        turns = np.linalg.norm((change := strict.change(best))[:, TURN], axis=1)
        turned = cameras_of(best, "turn") - cameras_of(best, "shift")
        slight = {c for c in turned if penalties[c, "turn"] and turns[c] < least[c]}
        negligible = {(c, part) for c in slight for part in ("turn", "shift")}
        negligible |= {
            (c, "zoom")
            for c in cameras_of(best, "zoom")
            if penalties[c, "zoom"] and abs(change[c, ZOOM]) < LEAST_ZOOM
        }
        if not negligible:
            break
        options -= negligible
    alternatives = {best}
    for camera in cameras_of(best):
        rest = {fault for fault in options if fault[0] != camera}
        alternatives |= {
            _best(rest, plain_score, unlike=cameras_of(best)),
            best & rest | options & {(camera, "delay")},
        }
    close = [faults for faults in alternatives if faults and plain_score(faults) > plain_score(best) - MARGIN]
    best, *others = sorted(close, key=lambda faults: (-strict_score(faults), sorted(faults))) or [best]
    others = [rival for rival in others if strict_score(rival) > strict_score(best) - STRICT_MARGIN]
    rivals = cameras_of(best.union(*others)) if others or score(best) < 0 else set()
    for camera in sorted(c for c in cameras_of(best, "turn") if penalties.get((c, "delay"))):
        sound = frozenset(fault for fault in best if fault[0] != camera)
        only_late = sound | {(camera, "delay")}
        share = (explained(only_late) - explained(sound)) / max(explained(best) - explained(sound), 1e-9)
        if (camera, "delay") in best and share > MOSTLY_LATE:
            best = only_late
        elif evidence.span_s < SHORT_SPAN_S and share > LOOKALIKE:
            rivals.add(camera)
    return Selected(best, strict.change(best), rivals, False)


def _with_common_zoom(equations: Floats, errors: Floats, penalties: Mapping[Fault, float]) -> Selected | None:
    """The best hypothesis that has all focal lengths changed alike, if it beats the best without that."""
    errors = TYPICAL_SHARE**2 * errors
    without = _Equations(equations, errors)
    zoom, gain = without.common_zoom()
    if gain < COMMON_ZOOM or abs(zoom) < LEAST_ZOOM or not all(penalties.values()):
        return None

    def best_of(model: _Equations) -> tuple[Hypothesis, float]:
        def score(faults: Hypothesis) -> float:
            return model.explained(faults) - sum(PENALTIES[part] for _, part in faults) / TYPICAL_SHARE

        return (best := _best(set(penalties), score)), score(best)

    faults, score = best_of(given := _Equations(equations, errors + _common_zoom(len(errors) // PARAMETERS)))
    if score + gain - PENALTIES["zoom"] < best_of(without)[1]:
        return None
    return Selected(faults, given.change(faults), set(), True)


def cameras_of(faults: Hypothesis, part: str | None = None) -> set[int]:
    return {camera for camera, its_part in faults if part in (None, its_part)}


def _best(
    options: set[Fault], score: Callable[[Hypothesis], float], unlike: set[int] | None = None
) -> Hypothesis:
    """The best hypothesis that a beam search finds; with `unlike`, the best with another faulty camera."""
    beam: list[Hypothesis] = [frozenset()]
    found = [] if unlike else [beam[0]]
    while beam := sorted({*_grown(beam, options)}, key=lambda faults: (-score(faults), sorted(faults)))[
        :BEAM
    ]:
        found += [faults for faults in beam if not unlike or cameras_of(faults) - unlike]
        if found and min(map(len, beam)) > len(max(found, key=score)) + 1:
            break
    return max(found, key=score, default=frozenset())


def _grown(beam: list[Hypothesis], options: set[Fault]) -> Iterator[Hypothesis]:
    """Each hypothesis with one more fault. A camera that was shifted was turned too.

    One that comes nearer looks like one that zooms, but a zoom comes without a turn.
    """
    for faults in beam:
        for camera, part in options:
            rival = {"zoom": "turn", "turn": "zoom", "shift": "zoom"}.get(part)
            if (camera, part) not in faults and (camera, rival) not in faults:
                yield faults | {(camera, part), (camera, "turn" if part == "shift" else part)}


def fit_hypothesis(rig: Rig, evidence: Evidence, faults: Hypothesis, *, zoomed: bool = False) -> Rig:
    """The rig with these faults fitted, and if `zoomed` one change to all focal lengths. All else stays.

    The other cameras may move a little during the fit, so that the faulty ones do not absorb their errors.
    """
    deviations, people = np.zeros((len(rig), PARAMETERS)), people_centre(evidence.bundle)
    deviations.flat[_columns(faults)] = np.tile(FREE, len(rig))[_columns(faults)]
    faulty, slack = cameras_of(faults), TYPICAL_SHARE**2 * information_scale(evidence, 1.0)
    sound = [slack * (c not in faulty) * _sound_covariance(it, people) for c, it in enumerate(rig.values())]
    for covariance in sound:
        covariance[ZOOM, ZOOM] = 0.0  # to trace their rays anew at each step would cost more than it gains
    priors = diagonal_priors(deviations) + block_diagonal(np.array(sound)) + zoomed * _common_zoom(len(rig))
    fitted = adjust(rig, evidence.bundle, priors).rig
    return rig.with_cameras(
        new if c in faulty else replace(rig[new.name], matrix=new.matrix)
        for c, new in enumerate(fitted.values())
        if zoomed or c in faulty
    )
