"""Where all cameras are, from people alone: a first pair, then each camera that sees the people so far.

Lenses that are not known are solved too. Their principal points stay in the middle of the picture.
"""

import itertools
import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from steadypose.calibrate.accuracy import Accuracy, accuracy_of, covariance_of, doubts, independent_share
from steadypose.calibrate.lens_priors import simplified
from steadypose.calibrate.pairing import FOCAL_LENGTHS, Pair, pair_up, with_focal_length
from steadypose.calibrate.rigidity import bone_term
from steadypose.core.rig import Rig
from steadypose.core.scene import REASONS, Instant
from steadypose.fusion.records import ADULT_M
from steadypose.geometry.camera import Camera
from steadypose.geometry.registration import Similarity
from steadypose.repair import bias, validation
from steadypose.repair.buffer import STEP_S
from steadypose.repair.bundle import Fit, adjust, diagonal_priors
from steadypose.repair.diagnosis import MATCHED
from steadypose.repair.evidence import Evidence, Retracked, retrack
from steadypose.repair.hypotheses import people_centre
from steadypose.repair.relocation import GOOD_ENOUGH, relocate
from steadypose.repair.schur import BEND, DELAY, PARAMETERS, ZOOM
from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError
from steadypose_proto.skeletons import Skeleton

CLIP_INSTANTS = 25
"""A long take is sampled in clips of so many instants, since tracking needs consecutive ones."""
MOST_CLIPS = 16
"""At most so many clips are taken."""
PAIRS_TRIED = 60
"""At most so many pairs of cameras are solved."""
PAIRS_COMPARED = 6
"""The search stops once so many pairs are good."""
STARTS = 3
"""A rig is built on each of so many best pairs."""
FOUND = 0.25
"""The least score of a camera that has been found among the people."""
WORTH_TRYING = 0.1
"""A camera that scores less anywhere does not see the others' people."""
LOOSE = np.array([0.2] * 3 + [1.0] * 3 + [0.05, 0.4, 0.2])
ROUGH_DETECTIONS = 600
"""A rough adjustment uses so many detections. Each camera adds a fiftieth."""
FINE_DETECTIONS = 3000
"""A fine adjustment uses so many."""
NOWHERE = np.array([0.0, 0.0, 200.0])
"""Where a camera waits, facing away, until it is found."""
MOST_TURN_DEG = 6.0
"""With known lenses, a camera whose aim is less sure than this is refused."""
MOST_PLACE = 0.12
"""So is one whose place is less sure than this share of its distance."""
MOST_JOINTS_M = 0.12
"""A calibration that may move people's joints by more than this is refused."""
MOST_JOINTS_OF_PAIR_M = 0.08
"""The same for two cameras, whose wrong lenses nothing contradicts, so that a wide bound is none."""
SOUND_SHARE = 0.7
"""Of the instants that a fit has not seen, at least this share must be sound under it."""

MANY_PLACES = 8.0
"""Where people have been in so many places, more walking cannot make a calibration surer."""


class _TooWeak(InputError):
    pass


class Solution(NamedTuple):
    rig: Rig
    """Roughly in metres, and in a frame of its own unless some cameras were fixed."""
    evidence: Evidence
    accuracy: Accuracy


def sampled(instants: Iterable[Instant], longest_s: float = math.inf) -> list[Instant]:
    """A few hundred instants in which two cameras see someone, from all over a take of any length.

    It reads no farther than `longest_s` beyond the first of them.
    """
    clips: list[list[Instant]] = []
    stride, count, last = 1, 0, -np.inf
    for instant in instants:
        if clips and instant.time > clips[0][0].time + longest_s:
            break
        if instant.time >= last + STEP_S and sum(map(bool, map(len, instant.views.values()))) > 1:
            (clip, place), last, count = divmod(count, CLIP_INSTANTS), instant.time, count + 1
            if not place and not clip % stride and len(clips) == MOST_CLIPS:
                clips, stride = clips[::2], 2 * stride
            if not clip % stride:
                clips += [[]] * (not place)
                clips[-1].append(instant)
    return list(itertools.chain.from_iterable(clips))


def solve_extrinsics(
    lenses: Rig,
    skeleton: Skeleton,
    instants: Sequence[Instant],
    unknown: Collection[str] = (),
    fixed: Collection[str] = (),
) -> Solution:
    """Solve the rig. Only the size counts of `unknown` cameras' lenses, and only the `fixed` cameras'
    poses.
    """
    problem = _Problem(skeleton, instants, set(unknown), set(fixed))
    rig = Rig(it if it.name in fixed else it.posed(np.eye(3), NOWHERE) for _, it in sorted(lenses.items()))
    refusals = []
    for seeds in [[rig[name] for name in fixed]] if fixed else [it[:2] for it in problem.first_pairs(rig)]:
        try:
            solution = problem.finished(
                problem.grown(rig.with_cameras(seeds), rig.keys() - {it.name for it in seeds})
            )
        except _TooWeak:
            raise  # no other start would find more in the take
        except InputError as refusal:
            refusals.append(refusal)
        else:
            return solution._replace(
                rig=Rig((solution.rig[name] for name in lenses), surveyed=bool(fixed) and lenses.surveyed)
            )
    raise refusals[0]


@dataclass(frozen=True)
class _Problem:
    skeleton: Skeleton
    instants: Sequence[Instant]
    unknown: set[str]
    fixed: set[str]

    def first_pairs(self, rig: Rig) -> list[Pair]:
        sees = np.array([[len(it.views.get(name, ())) > 0 for it in self.instants] for name in rig], float)
        cameras, together, pairs = list(rig.values()), sees @ sees.T, list[Pair]()
        candidates = sorted(itertools.combinations(range(len(rig)), 2), key=lambda pair: -together[pair])
        for a, b in candidates[:PAIRS_TRIED]:
            pairs += filter(
                None, [pair_up(cameras[a], cameras[b], self.skeleton, self.instants, self.unknown)]
            )
            if sum(pair.score > FOUND for pair in pairs) == PAIRS_COMPARED:
                break
        if not (pairs := [pair for pair in pairs if pair.score > FOUND / 4]):
            raise InputError(
                "no two cameras agree on anyone: they must see the same people, whole, from different sides"
            )
        return sorted(pairs, key=lambda pair: -pair.score)[:STARTS]

    def grown(self, rig: Rig, waiting: set[str]) -> Rig:
        while True:
            for _ in range(1 + bool(self.unknown)):  # better lenses match more people
                rig = self._adjusted(rig, waiting, ROUGH_DETECTIONS, self.unknown - waiting)[0].rig
            if not waiting:
                return rig
            retracked = retrack(rig, self.skeleton, self.instants, waiting)
            guesses = [self._located(retracked, rig[name], rig.keys() - waiting) for name in sorted(waiting)]
            # Under rough lenses even a right pose scores little, so the best one is always tried.
            best = max(score for _, score in guesses)
            least = max(min(FOUND, best), best / 2, WORTH_TRYING)
            if not (found := [camera for camera, score in guesses if score >= least]):
                raise InputError(
                    f"{', '.join(sorted(waiting))} saw none of the other cameras' people: check that all "
                    "clips are of the same take, and that their views overlap"
                )
            rig, waiting = rig.with_cameras(found), waiting - {camera.name for camera in found}

    def _located(self, retracked: Retracked, camera: Camera, placed: set[str]) -> tuple[Camera, float]:
        """An unknown lens is first taken to be like the others."""
        if camera.name not in self.unknown:
            return relocate(retracked, camera, anywhere=True)
        usual = float(
            np.median([retracked.rig[it].matrix[0, 0] / max(retracked.rig[it].size) for it in placed])
        )
        best = camera, 0.0
        for focal in [usual, *sorted(FOCAL_LENGTHS, key=lambda it: abs(math.log(it / usual)))[1:]]:
            best = max(
                best,
                relocate(retracked, with_focal_length(camera, focal), anywhere=True),
                key=lambda it: it[1],
            )
            if best[1] > GOOD_ENOUGH - 0.1:
                break
        return best

    def _priors(self, rig: Rig, waiting: Collection[str], bending: Collection[str]) -> Floats:
        deviations = np.array([LOOSE * (name not in {*waiting, *self.fixed}) for name in rig])
        deviations[:, ZOOM] *= [name in self.unknown for name in rig]
        deviations[:, BEND] *= [name in bending for name in rig]
        priors = diagonal_priors(deviations)
        if not self.fixed:  # a delay of all cameras would only shift the take in time
            free = 1.0 * (deviations[:, DELAY] > 0)
            priors[DELAY::PARAMETERS, DELAY::PARAMETERS] -= (
                np.outer(free, free) * LOOSE[DELAY] ** 2 / free.sum()
            )
        return priors

    def _fitted(self, rig: Rig, evidence: Evidence, priors: Floats, steps: int = 20) -> Fit:
        return adjust(rig, evidence.bundle, priors, steps, partial(bone_term, evidence.identity))

    def _adjusted(
        self, rig: Rig, waiting: set[str], detections: int, bending: Collection[str]
    ) -> tuple[Fit, Evidence]:
        retracked = retrack(rig, self.skeleton, self.instants, waiting)
        evidence = retracked.evidence().thinned(detections + len(rig) * detections // 50)
        least = MATCHED if detections == FINE_DETECTIONS or not self.unknown else FOUND
        for c, name in enumerate(rig):
            if name not in {*waiting, *self.fixed} and not retracked.coverage(c, -np.inf) >= least:
                raise InputError(
                    f"{name} does not agree with the other cameras on most people: check that it stood still"
                    + ", and its intrinsics" * (name not in self.unknown)
                )
        fit = self._fitted(rig, evidence, self._priors(rig, waiting, bending))
        evidence = evidence._replace(bundle=fit.bundle)
        if detections < FINE_DETECTIONS and not self.fixed and evidence.height_m > 0:
            # The tracker's thresholds are in metres, and a change of lenses changes the world's size.
            change = Similarity(np.eye(3), np.zeros(3), ADULT_M / evidence.height_m)
            fit = fit._replace(rig=fit.rig.moved(change).with_cameras(rig[name] for name in waiting))
        return fit, evidence

    def finished(self, rig: Rig) -> Solution:
        fit, evidence = self._adjusted(rig, set(), FINE_DETECTIONS, self.unknown)
        priors = self._priors(rig, (), self.unknown)
        rig, loose, spreads = simplified(fit.rig, priors, covariance_of(fit, evidence, priors), self.unknown)
        # The adjustment takes all joints for independent, so a prior that is to count must be tightened.
        priors = loose + spreads * independent_share(fit, evidence) * fit.noise
        fit = self._fitted(rig, evidence, priors)
        evidence = evidence._replace(bundle=fit.bundle)
        if validation.still(fit.bundle):
            raise InputError("the take shows one person standing still: walk around the whole space")
        odd = evidence.parts(validation.PARTS) % 2 == 1
        halves = [
            self._fitted(fit.rig, evidence.of(it).thinned(ROUGH_DETECTIONS), priors, 6).rig
            for it in (odd, ~odd)
        ]
        accuracy = accuracy_of(fit, covariance_of(fit, evidence, loose + spreads), halves)
        self._refuse_if_weak(fit, evidence, accuracy)
        self._validate(halves, bias.error_size(fit, evidence), evidence.time[odd], evidence.time[~odd])
        return Solution(fit.rig, evidence, accuracy)

    def _refuse_if_weak(self, fit: Fit, evidence: Evidence, accuracy: Accuracy) -> None:
        for c, (name, figures) in enumerate(accuracy.cameras.items()):
            distance = np.linalg.norm(fit.rig[name].centre - people_centre(fit.bundle))
            if not self.unknown and (
                figures.turn_deg > MOST_TURN_DEG or figures.place > MOST_PLACE * distance
            ):
                raise InputError(
                    f"the take fixes {name} only to {figures.turn_deg:.1f} degrees and "
                    f"{100 * figures.place:.0f} cm: {_advice(fit)}"
                )
            if len(fit.rig) > 2 and name not in self.fixed and validation.misfits(fit, evidence, c):
                advice = "check that it stood still" if name in self.unknown else "check its intrinsics"
                raise InputError(f"{name} misses the people by {figures.error_px:.0f} px: {advice}")
        joints_m = accuracy.joints * ADULT_M / evidence.height_m  # the adjustment leaves the scale free
        if not joints_m < (MOST_JOINTS_M if len(fit.rig) > 2 else MOST_JOINTS_OF_PAIR_M):
            raise _TooWeak(f"the take fixes people's joints only to {100 * joints_m:.0f} cm: {_advice(fit)}")

    def _validate(self, halves: list[Rig], network_error: float, *fitted_times: Floats) -> None:
        """Each half's fit must give sound scenes in the other half of the take."""
        times = np.array([instant.time for instant in self.instants])
        gaps = np.array([np.abs(times[:, None] - own).min(axis=1) for own in fitted_times])
        found = Counter[str]()
        for rig, unseen in zip(halves, gaps > gaps[::-1], strict=True):
            found.update(
                doubts(rig, self.skeleton, list(itertools.compress(self.instants, unseen)), network_error)
            )
        if (sound := found.pop("", 0)) < SOUND_SHARE * (sound + found.total()):
            raise InputError(
                f"the best calibration fails on people whom it was not fitted to, since "
                f"{REASONS[found.most_common(1)[0][0]]}: check that no camera moved or zoomed "
                f"and that all ran at their stated rates"
            )


def _advice(fit: Fit) -> str:
    """The way to a calibration that is better fixed."""
    places = bias.count_places(bias.centres(fit.bundle)[fit.bundle.camera == fit.bundle.camera[0]])
    walk = "walk through all of the space in several directions, and " * (places < MANY_PLACES)
    return f"{walk}place the cameras at different sides, near enough to see people large"
