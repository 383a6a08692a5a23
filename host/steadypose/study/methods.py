"""A paragraph for a paper's methods, made of what this study's runs say of themselves."""

from collections.abc import Iterable, Sequence

from steadypose.study.measuring import TrialResult
from steadypose.study.setups import Setup

RENDERED_ANGLES_DEG = (1.8, 5.2)
"""The benchmark `video` gives these on its best and its worst take, with the default networks."""


def methods_of(findings: Sequence[TrialResult], setups: Sequence[Setup], cutoff_hz: float) -> str:
    if not (done := [it for it in findings if it.summary]):
        return "No trial could be processed."
    summaries = [it.summary for it in findings if it.summary]
    cameras, networks = (
        _span(len(it["cameras"]) for it in summaries),
        _listed(it["network"] for it in summaries),
    )
    people = len({it.trial.participant.name for it in done})
    sentences = [
        f"{len(done)} trial{'s' * (len(done) > 1)} of {people} participant{'s' * (people > 1)} "
        f"{'were' if len(done) > 1 else 'was'} filmed "
        f"with {cameras} cameras, at up to {_span(round(it.rate) for it in done)} frames a second.",
        f"They were processed with steadypose {_listed(it['version'] for it in summaries)}.",
        f"The 2D keypoints came from {networks}.",
    ]
    if setups:
        sentences.append(
            f"The cameras were calibrated from the participants' own movement, in {len(setups)} "
            f"set-up{'s' * (len(setups) > 1)}; the calibration's errors move a joint by an estimated "
            f"{_span(round(1000 * it.facts['joints_m']) for it in setups)} mm or less."
        )
    scales = _listed(it.get("scale_from", "the calibration that was given") for it in summaries)
    smoothing = f"smoothing without lag from about {cutoff_hz:g} Hz" if cutoff_hz else "hardly any smoothing"
    sentences += [
        f"The scale came from {scales}.",
        f"A skeleton with fixed bone lengths was fitted to the keypoints of all views, with {smoothing}.",
        "Joint angles follow the conventions of OpenSim's full-body model by Rajagopal and others.",
    ]
    if knees := [own.uncertainty for it in done for own, *_ in it.means if own.measure == "knee_angle_max"]:
        sentences.append(
            "By the agreement of the views, the 95% uncertainty of peak knee flexion was "
            f"{_span(map(round, knees))} degrees, apart from a constant offset."
        )
    if all("blazepose-heavy" in it["network"] for it in summaries):
        sentences.append(
            "On videos of rendered people with known motion, the software's mean error of hip, knee, ankle "
            f"and elbow angles is {_span(RENDERED_ANGLES_DEG)} degrees RMS, apart from constant offsets of "
            "up to 10 degrees."
        )
    return " ".join([*sentences, "It has not been validated against markers on real people."])


def _span(values: Iterable[float]) -> str:
    low, *others = sorted(set(values))
    return f"{low:g} to {others[-1]:g}" if others else f"{low:g}"


def _listed(texts: Iterable[str]) -> str:
    return "; or ".join(dict.fromkeys(texts))
