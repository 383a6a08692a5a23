"""Detects a camera that disagrees with the others, suddenly (a step change) or steadily (a bias).

Each frame gives normal equations H x = g for the turn and delay x that would fit the camera's rays to the
people triangulated without it. The test statistic is g' H^-1 g, chi-square with 4 degrees of freedom, less
what a sound calibration's errors explain. A step change tests this frame against the mean of the recent
ones; a bias tests that mean against zero. Each statistic feeds a cumulative sum (CUSUM) with an alarm level.

The monitor changes nothing. `repair/supervisor.py` acts on its alarms.
"""

import math
from typing import Annotated

from steadypose.fusion.misalignment import (
    EQUATIONS,
    add_detection,
    excess_chi2,
    gradient_after,
    gradient_of,
    inner,
    solve,
)
from steadypose.fusion.rays import in_view
from steadypose.fusion.records import LIMBS_END, NOBODY, UNUSABLE, CameraRow, Detection, Track
from steadypose.fusion.tuning import GATE_M
from steadypose.kernels.compiler import inline, kernel
from steadypose.kernels.records import Record, Table
from steadypose.kernels.vectors import at, plus, vector
from steadypose_common.arrays import Floats

RECENT_S = 0.3
"""Time constant of the recent mean. A network's errors last that long, so a change stands out against it."""
LONG_TERM_S = 5.0
"""Time constant of the mean from which small delays are estimated."""
STEP_CHI2 = 4.0
"""Sound cameras exceed this in about one frame of a hundred."""
BIAS_CHI2 = 5.5
"""Sound cameras do not reach this."""
LOST = 1e6
"""This stands for the chi-square of a camera whose detections match none of the others' people."""
SMALLEST_DELAY_S = 0.015
"""A lesser delay moves a walker by under 2 cm, and is left alone."""
ALARM_S = 0.17
"""The CUSUMs alarm at this level. They rise at most twice as fast as time, so one bad frame raises no alarm.
"""
ESTABLISHED_S = 0.25
"""A younger track may be the duplicate of an older one, made by cameras that moved together."""
BLOCKED_S = 10.0
"""A camera that misses everyone in its view for this long is covered, or points elsewhere."""
LONGEST_STEP_S = 0.05
"""One frame counts for at most this time, however slow the cameras."""
STALE_S = 0.5
"""After so long without a measurement other people may be in view, so the recent mean starts afresh."""
WIDE_TURN = 0.02
WIDE_DELAY_S = 0.03
"""These two are standard deviations of weak priors, which keep a correction finite where little was seen."""


class Monitor(Record):
    """One camera's state."""

    now: Annotated[Floats, EQUATIONS]  # from this step's detections
    recent: Annotated[Floats, EQUATIONS]  # their recent mean, which is frozen during a step change
    long_term: Annotated[Floats, EQUATIONS]
    observed_s: float  # time that has gone into those means
    recent_s: float  # the same since the recent mean last started afresh
    measured: float  # when it last shared a person with the other cameras
    recent_unmatched: float  # mean number of its detections that match nobody
    delay: float  # the long-term estimate, beyond the camera's known delay
    recent_mismatch: float  # mean metres from its detections to the predicted people
    jump: float  # the decaying peak of the mismatch above that mean
    step_cusum: float  # in seconds
    step_peak: float  # the largest chi-square since step_onset
    step_onset: float
    bias_cusum: float
    bias_onset: float
    missing_s: float  # for which it has missed everyone in its view


@inline
def _established(track: Track, time: float) -> bool:
    return track.evidence >= 1 and track.view_count > 1 and time - track.born >= ESTABLISHED_S


@kernel
def _measure(monitor: Monitor, camera: CameraRow, detections: Table[Detection], tracks: Table[Track]) -> bool:
    """Fill `now`, scaled to the noise of this frame. Returns whether there was anything to measure."""
    totals = (0.0, 0.0, 0.0)
    for i in range(EQUATIONS):
        monitor.now[i] = 0.0
    for s in range(camera.first, camera.end):
        detection = detections[s]
        if detection.track >= 0 and tracks[detection.track].evidence >= 1:
            side = at(camera.world_from_camera, 1)
            totals = plus(totals, add_detection(monitor.now, detection, tracks[detection.track], side), 1.0)
    chi2, dof, inlier_dof = totals
    if not (dof > LIMBS_END / 2 and chi2 < math.inf):
        return False
    gradient = gradient_of(monitor.now)
    # Estimate the noise after the correction, or a turned camera would only look noisy.
    residual_chi2 = chi2 - inner(gradient, solve(monitor.now, gradient, math.inf, math.inf))
    # All joints of a turned camera are weighted down alike. The first factor undoes that.
    scale = dof / inlier_dof / max(residual_chi2 / max(inlier_dof - 4, 1.0), 1.0)
    for i in range(EQUATIONS):
        monitor.now[i] *= scale
    return True


@kernel
def _count_people(
    c: int, camera: CameraRow, detections: Table[Detection], tracks: Table[Track], time: float
) -> tuple[int, int, int, float]:
    """Established people whom the camera sees, its other confident detections, and people whom it misses.

    Last comes the summed mismatch of the first kind.
    """
    matched = unmatched = missed = 0
    mismatch = 0.0
    for s in range(camera.first, camera.end):
        t = detections[s].track
        if t >= 0 and _established(tracks[t], time):
            matched, tracks[t].last_monitored = matched + 1, c
            mismatch += min(detections[s].mismatch, GATE_M)
        elif t != UNUSABLE:
            unmatched += detections[s].confident
    if unmatched or not matched:
        for track in tracks:
            if track.last_monitored != c and _established(track, time):
                missed += in_view(camera, vector(track.centre))
    return matched, unmatched, missed, mismatch


@inline
def _blend(mean: Floats, now: Floats, share: float) -> None:
    for i in range(EQUATIONS):
        mean[i] += share * (now[i] - mean[i])


@inline
def _accumulated(cusum: float, chi2: float, threshold: float, dt: float) -> float:
    return min(max(cusum + dt * min(chi2 / threshold - 1, 2.0), 0.0), 2 * ALARM_S)


@kernel
def _update_step(monitor: Monitor, chi2: float, time: float, dt: float) -> None:
    if not monitor.step_cusum:
        monitor.step_onset, monitor.step_peak = time, 0.0
    monitor.step_cusum = _accumulated(monitor.step_cusum, chi2, STEP_CHI2, dt)
    monitor.step_peak = max(monitor.step_peak, chi2)


@kernel
def _update_bias(monitor: Monitor, chi2: float, time: float, dt: float) -> None:
    if not monitor.bias_cusum:
        monitor.bias_onset = time
    monitor.bias_cusum = _accumulated(monitor.bias_cusum, chi2, BIAS_CHI2, dt)


@kernel
def _update_jump(monitor: Monitor, mismatch: float, count: int, dt: float) -> None:
    """A knocked camera raises every camera's residuals, but only its own mismatch with the prediction."""
    excess = mismatch / count - monitor.recent_mismatch if count else 0.0
    monitor.jump = max(monitor.jump * (1 - dt / RECENT_S), excess * (monitor.recent_s >= ESTABLISHED_S))
    monitor.recent_mismatch += excess * dt / min(monitor.recent_s + dt, RECENT_S)


@kernel
def _test(monitor: Monitor, tolerance: float, time: float, dt: float) -> None:
    """Test this frame against the recent mean, and that mean against the calibration."""
    step = 0.0
    if monitor.recent_s >= ESTABLISHED_S:
        recent = solve(monitor.recent, gradient_of(monitor.recent), WIDE_TURN, WIDE_DELAY_S)
        step = excess_chi2(monitor.now, gradient_after(monitor.now, recent), tolerance, WIDE_DELAY_S / 2)
    _update_step(monitor, step, time, dt)
    if not monitor.step_cusum:
        monitor.recent_s, monitor.observed_s = monitor.recent_s + dt, monitor.observed_s + dt
        _blend(monitor.recent, monitor.now, dt / min(monitor.recent_s, RECENT_S))
        _blend(monitor.long_term, monitor.now, dt / LONG_TERM_S)
    bias = excess_chi2(monitor.recent, gradient_of(monitor.recent), tolerance, WIDE_DELAY_S / 2)
    monitor.delay = solve(monitor.long_term, gradient_of(monitor.long_term), WIDE_TURN, WIDE_DELAY_S)[1]
    _update_bias(monitor, max(bias, BIAS_CHI2 * (monitor.delay / SMALLEST_DELAY_S) ** 2), time, dt)


@kernel
def _update(
    monitor: Monitor,
    c: int,
    camera: CameraRow,
    detections: Table[Detection],
    tracks: Table[Track],
    time: float,
    dt: float,
    anyone_tracked: bool,
    none_agree: bool,
) -> None:
    matched, unmatched, missed, mismatch = _count_people(c, camera, detections, tracks, time)
    measured, displaced = _measure(monitor, camera, detections, tracks), min(unmatched, missed)
    if time - monitor.measured > STALE_S and not monitor.step_cusum:
        monitor.recent_s = 0.0
    if measured:
        monitor.measured = time
    _update_jump(monitor, mismatch + GATE_M * displaced, matched + displaced, dt)
    newly_displaced = min(unmatched - monitor.recent_unmatched + 0.5, missed)
    never_matched = anyone_tracked and not (measured or monitor.observed_s)
    if newly_displaced >= matched + 1 and monitor.recent_s >= ESTABLISHED_S:
        _update_step(monitor, LOST, time, dt)
    elif displaced > matched or (unmatched and (none_agree or never_matched)):
        _update_bias(monitor, LOST, time, dt)
    elif measured:
        _test(monitor, camera.tolerance, time, dt)
    else:
        _update_step(monitor, 0.0, time, dt)
        _update_bias(monitor, 0.0, time, dt)
    if not monitor.step_cusum:
        monitor.recent_unmatched += (unmatched - monitor.recent_unmatched) * dt / RECENT_S
    monitor.missing_s = 0.0 if measured else monitor.missing_s + dt * (missed > 0)


@kernel
def _several_see_someone(detections: Table[Detection]) -> bool:
    first = NOBODY
    for detection in detections:
        if detection.confident and detection.track != UNUSABLE:
            if first not in (NOBODY, detection.camera):
                return True
            first = detection.camera
    return False


@kernel
def monitor_cameras(
    monitors: Table[Monitor],
    time: float,
    dt: float,
    cameras: Table[CameraRow],
    detections: Table[Detection],
    tracks: Table[Track],
) -> bool:
    """Returns whether any camera's alarm is raised."""
    alarm, anyone_tracked, dt = False, False, min(dt, LONGEST_STEP_S)
    for track in tracks:
        track.last_monitored = NOBODY
        anyone_tracked |= track.evidence >= 1 and track.view_count > 1
    none_agree = not anyone_tracked and _several_see_someone(detections)
    for c in range(len(monitors)):
        monitor = monitors[c]
        if cameras[c].present and dt:
            _update(monitor, c, cameras[c], detections, tracks, time, dt, anyone_tracked, none_agree)
            alarm |= max(monitor.step_cusum, monitor.bias_cusum) >= ALARM_S or monitor.missing_s >= BLOCKED_S
    return alarm
