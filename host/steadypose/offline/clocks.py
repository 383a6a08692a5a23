"""Puts a calibrated take's cameras on one clock. People's postures suggest, and tracking them decides."""

import itertools
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from steadypose.calibrate.accuracy import covariance_of
from steadypose.calibrate.extrinsics import FINE_DETECTIONS, sampled
from steadypose.calibrate.lens_priors import DELAY_SDS
from steadypose.offline.stature import scaled_rig
from steadypose.repair.bundle import adjust, diagonal_priors
from steadypose.repair.evidence import retrack
from steadypose.repair.schur import DELAY, PARAMETERS
from steadypose.timing.intake import SKELETON
from steadypose.timing.starts import LOOK_S, NEAR_S, Unposed, likely_time_scales, start_delays
from steadypose.timing.takes import Take

IN_STEP = 0.6
"""A camera that matches a lesser share of its detections is tried at other rates."""
GAIN = 0.25
"""Another rate must gain this much."""
FEWEST_DETECTIONS = 20
NEARLY_RIGHT = np.array([0.01] * 3 + [0.02] * 3 + [0.05, 0, 0])
"""Priors for the cameras while delays are refined: what a turn explains must not pass for a delay."""


def with_starts(take: Take, heard: Mapping[str, float] | None = None, unposed: Unposed | None = None) -> Take:
    """The take with its recordings' starts as its cameras' delays. The arguments are those of
    `start_delays`.
    """
    return with_delays(take, start_delays(with_delays(take, {}), heard, unposed))


def with_delays(take: Take, delays: Mapping[str, float]) -> Take:
    cameras = (replace(camera, delay=delays.get(name, 0.0)) for name, camera in take.rig.items())
    return replace(take, rig=take.rig.with_cameras(cameras))


def with_rates(take: Take) -> Take:
    """The take with the true times of any camera whose stated frame rate is wrong. Its rig must be in
    metres.
    """
    shares = _matched(take)
    for name in sorted(shares, key=shares.__getitem__):
        # A camera at a wrong rate can match some far stretch of the others' by chance.
        is_far = abs(take.rig[name].delay) > NEAR_S
        if (shares[name] >= IN_STEP and not is_far) or len(take.time_scales) >= len(shares) // 2:
            continue
        trials = [with_starts(take.retimed(name, scale)) for scale in likely_time_scales(take, name)]
        for found, trial in sorted(((_matched(it), it) for it in trials), key=lambda it: -it[0].get(name, 0))[
            :1
        ]:
            if found.get(name, 0) > max(IN_STEP, shares[name] + GAIN / (1 + is_far)):
                take, shares = trial, shares | found
    return take


def with_exact_starts(take: Take) -> Take:
    """The take with its starts to a fraction of a frame, where the recordings did not start together. Its rig
    must be in metres.
    """
    if not any(camera.delay for camera in take.rig.values()):
        return take
    rig = scaled_rig(take.rig, 1 / take.stature)
    evidence = retrack(rig, SKELETON, sampled((it for _, it in take.instants()), LOOK_S)).evidence()
    if len(evidence.time) < FEWEST_DETECTIONS:
        return take
    deviations = np.tile(NEARLY_RIGHT, (len(rig), 1))
    deviations[np.argmin([abs(camera.delay) for camera in rig.values()]), DELAY] = 0
    fit = adjust(
        rig, (evidence := evidence.thinned(FINE_DETECTIONS)).bundle, priors := diagonal_priors(deviations)
    )
    errors_s = np.sqrt(covariance_of(fit, evidence, priors).diagonal()[DELAY::PARAMETERS])
    exact = [
        replace(old, delay=new.delay)
        for old, new, error_s in zip(take.rig.values(), fit.rig.values(), errors_s, strict=True)
        if abs(new.delay - old.delay) > DELAY_SDS * error_s
    ]
    return replace(take, rig=take.rig.with_cameras(exact))


def _matched(take: Take) -> dict[str, float]:
    """By camera, the share of its confident detections that show the others' people too."""
    seen = (instant for _, instant in take.instants() if any(map(len, instant.views.values())))
    first = list(itertools.islice(seen, round(LOOK_S / min(take.periods.values()))))
    if not (instants := sampled(first)):
        return {}
    retracked, shares = retrack(scaled_rig(take.rig, 1 / take.stature), SKELETON, instants), {}
    for c, name in enumerate(take.rig):
        if (count := retracked.confident(c, -np.inf).sum()) >= FEWEST_DETECTIONS:
            overlap = np.mean([len(it.views) > 1 for it in first if name in it.views])
            shares[name] = float(retracked.matched([c], -np.inf) / count * overlap)
    return shares
