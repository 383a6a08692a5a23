"""Cross-validation: tests that a repair must pass on observations that it was not fitted to."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from steadypose.core.rig import Rig
from steadypose.fusion.rays import tolerances
from steadypose.fusion.records import LIMBS_END
from steadypose.geometry.camera import Camera
from steadypose.repair import bias
from steadypose.repair.bundle import (
    Fit,
    Residuals,
    adjust,
    change_between,
    changed,
    normalised_chi2,
    ray_counts,
    residuals,
)
from steadypose.repair.evidence import Evidence, retrack
from steadypose.repair.hypotheses import (
    CORRELATED_JOINTS,
    CORRELATION_S,
    Hypothesis,
    cameras_of,
    fit_hypothesis,
    people_centre,
)
from steadypose.repair.schur import PARAMETERS, SHIFT, TURN, ZOOM, Bundle
from steadypose.repair.snapshot import Repair, Snapshot
from steadypose_common.arrays import Floats

PARTS = 4
"""The time is cut into so many stretches. Even ones are held out from a fit to odd ones, and the reverse."""
FEWEST_JOINTS = 40
BETTER = 0.92
"""A repair may leave at most this share of the held-out error."""
BETTER_PLACED = 0.85
"""A new place may leave at most this share of what a mere turn leaves."""
ZOOM_PLACES = 1.9
"""A change to all focal lengths shows only between people at different places."""
ZOOM_GAIN = 0.25
"""It must remove this share of the held-out error at two places, where it can fit much of a network's bias.
Each further place takes a part of that burden.
"""
WOBBLE_INSTANTS = 12
AS_GOOD = 1.15
"""Cameras whose chi-square among themselves falls by less than this factor agreed already."""
STILL_M = 0.04
"""Joints that spread less show one pose in one place, so that no observation is really held out."""
MISFIT = 5.0
"""A camera whose chi-square stays this many times the others' is matched to the wrong people."""
EARLY_MISFIT = 3.0
"""That limit is lower in the first second, when a better hypothesis may still appear."""
QUIETEST = 0.3
"""The other cameras' normalised chi-square counts as at least this in that comparison."""


class _Comparison(NamedTuple):
    before_px: float
    after_px: float
    """Both are medians."""
    ratio: float
    """This is the ratio of the mean residuals, with outliers capped. NaN if too few joints could be
    compared.
    """
    joints: int


class Candidate(NamedTuple):
    """A repair that holds on held-out time, and how far a network's bias could have faked that."""

    repair: Repair
    places: float
    """They are counted as for an ordinary network. One that errs twice as much needs four times as many."""
    people: int
    """This is the most at one time."""
    fall: float
    """The median held-out error was so many times what the repair leaves."""
    proof: float
    """This is `bias.significance` for each person, weighed by the logarithm of `fall`. A fault of the camera
    shows in everyone and leaves little once mended, whereas a fit to a network's bias does neither. The share
    of one place is taken off, since a turn can fit any bias there.
    """


def _held_out_residuals(
    rig: Rig, evidence: Evidence, faults: Hypothesis, anchors: Collection[int], *, zoomed: bool = False
) -> Residuals:
    """The residuals against the anchors' people, under a fit to the other half of the time."""
    odd, bundle = evidence.parts(PARTS) % 2 == 1, evidence.bundle
    found = Residuals(np.empty(bundle.rays.shape), np.empty(bundle.weights.shape))
    for tested in (odd, ~odd):
        fitted = fit_hypothesis(rig, evidence.of(~tested), faults, zoomed=zoomed)
        rows = tested[bundle.person]
        found.metres[rows], found.pixels[rows] = residuals(fitted, evidence.of(tested).bundle, anchors)
    return found


def _compare(before: Floats, after: Floats) -> _Comparison:
    """Two sets of residuals of the same joints."""
    both = np.isfinite(before + after)
    if both.sum() < FEWEST_JOINTS:
        return _Comparison(np.nan, np.nan, np.nan, int(both.sum()))
    medians = float(np.median(before[both])), float(np.median(after[both]))
    cap = 3 * min(medians) + 1e-6
    ratio = (after[both].clip(max=cap).mean() + 1e-9) / (before[both].clip(max=cap).mean() + 1e-9)
    return _Comparison(*medians, float(ratio), int(both.sum()))


def sizes_of(old: Camera, new: Camera) -> dict[str, Any]:
    """A change as its event states it."""
    change = change_between(old, new)
    sizes = {
        "turn_deg": round(float(np.degrees(np.linalg.norm(change[TURN]))), 3),
        "shift_m": round(float(np.linalg.norm(change[SHIFT])), 4),
        "delay_s": round(new.delay, 4),
    }
    return sizes | ({"zoom": round(float(np.exp(change[ZOOM])), 4)} if change[ZOOM] else {})


def _details(
    old: Camera, new: Camera, solved: list[str], comparison: _Comparison, anchors: list[str]
) -> dict[str, Any]:
    return {
        "solved": solved,
        **sizes_of(old, new),
        "before_px": round(comparison.before_px, 2),
        "after_px": round(comparison.after_px, 2),
        "held_out_joints": comparison.joints,
        "anchors": sorted(anchors),
    }


def candidates(
    snapshot: Snapshot, rig: Rig, evidence: Evidence, faults: Hypothesis, size: float
) -> dict[int, Candidate]:
    """By camera, those of `rig`'s repairs that bring it nearer to the people whom the sound cameras give."""
    names, faulty = list(rig), cameras_of(faults)
    anchors = set(evidence.bundle.camera.tolist()) - faulty
    evidence = evidence.of(evidence.seen_by(faulty))
    if evidence.instants < PARTS:
        return {}
    camera_of, time = evidence.bundle.camera, evidence.time[evidence.bundle.person]
    fitted = frozenset(fault for fault in faults if fault[1] != "mirror")
    after = _held_out_residuals(rig, evidence, fitted, anchors)
    for c in sorted(cameras_of(faults, "shift")):
        simpler, home = fitted - {(c, "shift")}, snapshot.calibration[names[c]]
        in_place = fit_hypothesis(
            rig.with_cameras([_at_old_centre(rig[home.name], home, evidence)]), evidence, simpler
        )
        unshifted = _held_out_residuals(in_place, evidence, simpler, anchors)
        if not _compare(unshifted.pixels[camera_of == c], after.pixels[camera_of == c]).ratio < BETTER_PLACED:
            rig, faults, fitted, after = in_place, faults - {(c, "shift")}, simpler, unshifted
    before, found = residuals(snapshot.rig, evidence.bundle, anchors), {}
    for c in faulty:
        old, new, refining = snapshot.rig[names[c]], rig[names[c]], snapshot.refining.get(names[c])
        rows = (camera_of == c) & (time > (refining.fitted_until if refining else -np.inf))
        comparison = _compare(before.pixels[rows], after.pixels[rows])
        long_enough = evidence.of(evidence.seen_by([c])).span_s > 2 * abs(new.delay - old.delay)
        if long_enough and comparison.ratio < BETTER ** (size - bool(refining)):
            solved = sorted((part for camera, part in faults if camera == c), reverse=True)
            rows &= np.isfinite(after.pixels).any(axis=1)
            places = bias.centres(evidence.bundle)[rows]
            people = int(np.unique(time[rows], return_counts=True)[1].max())
            fall = comparison.before_px / (comparison.after_px + 1e-9)
            significance = bias.significance(new, places, before.metres[rows], after.metres[rows], size)
            count = bias.count_places(places) / size**2
            found[c] = Candidate(
                Repair(new, _details(old, new, solved, comparison, [names[it] for it in anchors])),
                count,
                people,
                fall,
                significance * people * np.log(max(fall, 1.0)) * (1 - 1 / max(count, 1.0)) / size**2,
            )
    return found


def harmful_cameras(rig: Rig, evidence: Evidence, size: float) -> set[int]:
    """Those that, as they are calibrated, miss whole bodies by more than a network's bias does."""
    bundle, harmful = evidence.bundle, set()
    counts, places = ray_counts(bundle), bias.centres(bundle)
    # Each ray has drawn its joint towards itself.
    metres = residuals(rig, bundle, range(len(rig))).metres * (counts / (counts - 1).clip(1))[:, None]
    for c, camera in enumerate(rig.values()):
        if (rows := (bundle.camera == c) & np.isfinite(metres).any(axis=(1, 2))).any():
            offsets = np.linalg.norm(np.nanmean(metres[rows], axis=2), axis=1)
            if np.median(offsets) > bias.harm_m(camera, places[rows], size):
                harmful.add(c)
    return harmful


def common_zoom(
    snapshot: Snapshot, guess: Rig, evidence: Evidence, faults: Hypothesis, size: float = 1.0
) -> list[Repair]:
    """A change to all focal lengths, if it holds on held-out time. `guess` has any other `faults` mended."""
    bundle = evidence.bundle
    places = bias.count_places(bias.centres(bundle)) / size
    if places < ZOOM_PLACES or evidence.instants < PARTS:
        return []
    judged = np.unique(bundle.camera).tolist()
    before = residuals(fit_hypothesis(guess, evidence, faults), bundle, judged).pixels
    after = _held_out_residuals(guess, evidence, faults, judged, zoomed=True).pixels
    most = 1.0 if snapshot.rezoom else min(BETTER, 1 - ZOOM_GAIN / (places - 1))
    if not _compare(before, after).ratio < most:
        return []
    fitted, old = fit_hypothesis(guess, evidence, faults, zoomed=True), list(snapshot.rig.values())
    if harmful_cameras(fitted, evidence, size):  # as where one of them has taken a poster for a person
        return []
    zoom = np.exp(np.median([change_between(guess[it], fitted[it])[ZOOM] for it in guess]))
    repairs = []
    for c in range(len(old)):
        comparison = _compare(before[bundle.camera == c], after[bundle.camera == c])
        comparison = comparison if np.isfinite(comparison.ratio) else _compare(before, after)
        repairs.append(
            Repair(new := old[c].zoomed(zoom), _details(old[c], new, ["common_zoom"], comparison, []))
        )
    return repairs


def _at_old_centre(camera: Camera, home: Camera, evidence: Evidence) -> Camera:
    """The camera at its old place, turned so that the people stay where they are in its picture."""
    there, here = (people_centre(evidence.bundle) - place for place in (camera.centre, home.centre))
    turn = np.cross(there, here) / (np.linalg.norm(there) * np.linalg.norm(here))
    return changed(camera, np.concatenate([turn, home.centre - camera.centre, np.zeros(3)]))


def fitted_before(snapshot: Snapshot, repaired: Camera) -> bool:
    """Whether the views just before a step change fit the old calibration better, as before a knock."""
    c, names = list(snapshot.rig).index(repaired.name), tuple(snapshot.rig)
    earlier = [step.unpacked(names) for step in snapshot.before_onset]
    if len(earlier) < PARTS:
        return False
    bundle = retrack(snapshot.rig, snapshot.skeleton, earlier).evidence().bundle
    old, new = (
        residuals(rig, bundle, set(range(len(names))) - {c}).pixels[bundle.camera == c]
        for rig in (snapshot.rig, snapshot.rig.with_cameras([repaired]))
    )
    return _compare(new, old).ratio < BETTER


def still(bundle: Bundle) -> bool:
    joints = bundle.joints[bundle.person, :, :LIMBS_END]
    seen = np.broadcast_to(bundle.weights[:, None, :LIMBS_END] > 0, joints.shape)
    return not np.sqrt(np.ma.array(joints, mask=~seen).var(axis=0).sum(axis=0)).mean() > STILL_M


def misfits(fit: Fit, evidence: Evidence, camera: int) -> bool:
    """The others are fitted without it, since among few cameras its residuals would spread to them."""
    others = adjust(fit.rig, evidence.only(evidence.bundle.camera != camera).bundle)
    ours = normalised_chi2(fit.bundle, fit.reduced)[fit.bundle.camera == camera]
    typical = np.nanmedian(normalised_chi2(others.bundle, others.reduced))
    limit = MISFIT if evidence.span_s > CORRELATION_S else EARLY_MISFIT
    return bool(np.nanmedian(ours) > limit * max(typical, QUIETEST))


def agree_as_they_were(before: Rig, after: Rig, evidence: Evidence, cameras: set[int]) -> bool:
    """Whether these cameras agreed with each other before their repairs, as on a truss that has moved."""
    bundle = evidence.only(np.isin(evidence.bundle.camera, list(cameras))).bundle
    usable = (bundle.weights > 0) & (ray_counts(bundle) > 1)
    if usable.sum() < FEWEST_JOINTS:
        return False
    old, new = (np.median(adjust(rig, bundle).reduced.chi2[usable]) for rig in (before, after))
    return bool(old < AS_GOOD * new)


def wobble_chi2(fit: Fit, evidence: Evidence) -> Floats:
    """(cameras,) mean chi-square between each instant's best turn and the turn that fits them all."""
    cameras, scale, blocks, gradients = np.arange(len(fit.rig)), 1 / (CORRELATED_JOINTS * fit.noise), [], []
    fixed = np.zeros(2 * [len(cameras) * PARAMETERS])
    # At random, since even steps could keep time with the swing.
    for time in np.random.default_rng(0).permutation(np.unique(evidence.time))[:WOBBLE_INSTANTS]:
        reduced = adjust(fit.rig, evidence.of(evidence.time == time).bundle, fixed, steps=0).reduced
        information = reduced.information.reshape(len(cameras), PARAMETERS, -1, PARAMETERS)
        blocks.append(scale * information[cameras, TURN, cameras, TURN] + 1e-3 * np.eye(3))
        gradients.append(scale * reduced.gradient.reshape(-1, PARAMETERS, 1)[:, TURN])
    turns = np.linalg.solve(blocks, gradients) - np.linalg.solve(
        np.sum(blocks, axis=0), np.sum(gradients, axis=0)
    )
    tolerance = np.array([tolerances(camera).max() / 2 for camera in fit.rig.values()])[:, None, None] ** 2
    return (
        (turns * np.linalg.solve(np.linalg.inv(blocks) + tolerance * np.eye(3), turns))
        .sum(axis=(2, 3))
        .mean(axis=0)
    )
