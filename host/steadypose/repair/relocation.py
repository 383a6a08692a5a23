"""Finds a camera's people again when its calibration no longer says who is who.

Each pairing of one detection with one person suggests a pose. Colours and body shape sift the pairings,
and motion decides: only the right pose keeps fitting from instant to instant.
"""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from steadypose.fusion.appearance import colour_clash
from steadypose.fusion.rays import rays_through
from steadypose.fusion.records import ARMS_END, JOINTS, LIMBS_END, LOWER, TWINS_END, UPPER, Detection
from steadypose.fusion.tuning import GATE_M
from steadypose.geometry.camera import Camera, rotation_matrix
from steadypose.geometry.kinematics import unit
from steadypose.geometry.registration import best_rotations
from steadypose.kernels.records import Table
from steadypose.repair.evidence import Retracked
from steadypose.repair.schur import CameraPoses
from steadypose.repair.scoring import UNTIMED, score_guesses
from steadypose_common.arrays import Floats, Indices

MAX_DELAY_S = 1.0
DELAY_STEP_S = 0.04
DETECTIONS = 48
"""How many a guess is tried on."""
TURNS = 200
"""So many pairings are tried for a guess at a turn."""
POSES = 100
"""So many are tried for a guess at a whole pose."""
POLISHED = 4
POLISH_ROUNDS = 3
FEWEST_JOINTS = 6
CLEARLY_BETTER = 0.08
"""The margin in score by which a guess with more parameters must beat a simpler one."""
GOOD_ENOUGH = 0.7
FLIPPED = 0.35
"""The least score of a picture that is taken to be mirrored."""


class _Guess(NamedTuple):
    score: float
    """1 if every detection lies exactly on someone, 0 if none is near anyone."""
    world_from_camera: Floats
    centre: Floats
    delay: float

    def applied(self, camera: Camera) -> Camera:
        return replace(camera.posed(self.world_from_camera.T, self.centre), delay=float(self.delay))


def _retrace(detections: Table[Detection], old: Camera, new: Camera) -> None:
    """Give detections, with rays in camera axes, those of the same pixels through another lens."""
    rays = rays_through(new, old.pixels_of(detections["direction"].swapaxes(1, 2)))
    twins = np.arange(JOINTS) ^ (np.arange(JOINTS) < TWINS_END * (old.mirrored != new.mirrored))
    detections["weight"] = weights = (detections["weight"] * np.isfinite(rays[..., 0]))[:, twins]
    detections["direction"] = rays = np.nan_to_num(rays)[:, twins].swapaxes(1, 2)
    detections["axis"] = unit((rays * weights[:, None])[..., :LIMBS_END].sum(axis=2))


class _Search:
    def __init__(self, retracked: Retracked, camera: Camera, start: float) -> None:
        """`camera` may have another lens than the rig's, such as a mirrored one."""
        self.retracked, self.camera = retracked, camera
        rows = np.flatnonzero(retracked.confident(list(retracked.rig).index(camera.name), start))
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), DETECTIONS)).astype(int)]
        self.detections, present = retracked.detections[rows], retracked.rig[camera.name]
        self.detections["direction"] = present.rotation @ self.detections["direction"]
        self.detections["axis"] = self.detections["axis"] @ present.rotation.T
        if camera.lens != present.lens:
            _retrace(self.detections, present, camera)
        self.stamps = retracked.detection_times[rows] + self.detections["time_offset"] + present.delay
        self.unchanged = (camera.rotation.T, camera.centre, camera.delay)
        # A delay must not win by moving awkward detections out of the stretch.
        self.fallback = (1 - self._try([self.unchanged])[2] / GATE_M).clip(0)

    def best(self, guesses: list[tuple[Floats, Floats, float]], count: int = 1) -> list[_Guess]:
        if not guesses:
            return []
        rows, mirrored, mismatches = self._try(guesses)
        scores = np.where(rows == UNTIMED, self.fallback, (1 - mismatches / GATE_M).clip(0)).mean(axis=1)
        # Seen from the far side, with left and right exchanged, distant people look much the same.
        flipped = ((mirrored ^ self.detections["mirrored"]) == UPPER | LOWER) & (rows >= 0)
        scores[2 * flipped.sum(axis=1) > (rows >= 0).sum(axis=1)] /= 2
        return [_Guess(scores[g], *guesses[g]) for g in np.argsort(-scores, kind="stable")[:count]]

    def delayed(self, camera: Camera) -> list[_Guess]:
        delays = camera.delay + np.arange(-MAX_DELAY_S, MAX_DELAY_S + 1e-9, DELAY_STEP_S)
        return self.best([(camera.rotation.T, camera.centre, delay) for delay in delays])

    def _try(self, guesses: list[tuple[Floats, Floats, float]]) -> tuple[Indices, Indices, Floats]:
        columns = (np.array(column, float, order="C") for column in zip(*guesses, strict=True))
        retracked, poses = self.retracked, CameraPoses(*columns, pixel=np.empty(0), bend=np.empty(0))  # type: ignore[misc]
        return score_guesses(
            poses, self.detections, self.stamps, retracked.tracks, retracked.starts, retracked.times
        )

    def pairs(self, s: Indices, t: Indices, mirrored: Indices) -> tuple[Floats, Floats, Floats]:
        """(pairs, 12, ...) rays, joints and weights of detections `s` and tracks `t`."""
        limbs, tracks = np.arange(LIMBS_END), self.retracked.tracks
        twins = limbs ^ (mirrored[:, None] & np.where(limbs < ARMS_END, UPPER, LOWER) != 0)
        rays = self.detections["direction"][s][..., :LIMBS_END].swapaxes(1, 2)
        weights = self.detections["weight"][s, :LIMBS_END] * tracks["known"][t[:, None], twins]
        return rays, tracks["position"][t[:, None], :, twins], weights

    def pairings(self, count: int) -> tuple[Floats, Floats, Floats]:
        """Of detections with people of their instant, each way round: those in like clothes first."""
        retracked, rng = self.retracked, np.random.default_rng(0)
        frames = np.abs(self.stamps[:, None] - self.camera.delay - retracked.times).argmin(axis=1)
        found = []
        for s in rng.permutation(len(frames)):
            for t in range(*retracked.starts[frames[s] : frames[s] + 2]):
                if retracked.tracks["gate"][t]:
                    unlike = colour_clash(self.detections["colours"][s], retracked.tracks["colours"][t])
                    found += [(round(unlike), s, t, mirrored) for mirrored in (0, UPPER | LOWER)]
            if len(found) > 4 * count:
                break
        found.sort(key=lambda pairing: pairing[0])
        rays, joints, weights = self.pairs(*np.reshape(found[:count], (-1, 4)).astype(int).T[1:])
        enough = (weights > 0).sum(axis=1) >= FEWEST_JOINTS
        return rays[enough], joints[enough], weights[enough]

    def turned(self, rays: Floats, joints: Floats, weights: Floats) -> list[tuple[Floats, Floats, float]]:
        towards = joints - self.camera.centre
        towards /= np.linalg.norm(towards, axis=-1, keepdims=True)
        return [
            (turn, self.camera.centre, self.camera.delay) for turn in best_rotations(rays, towards, weights)
        ]

    def placed(self, rays: Floats, joints: Floats, weights: Floats) -> list[tuple[Floats, Floats, float]]:
        guesses = []
        for ray, points, usable in zip(rays, joints, (weights > 0) & (rays[..., 2] > 0.1), strict=True):
            if (pose := solve_pnp(points[usable], ray[usable])) is not None:
                guesses.append((pose[0].T, -pose[0].T @ pose[1], self.camera.delay))
        return guesses

    def polished(self, kind: str, count: int) -> list[_Guess]:
        """The best guesses that `turned` or `placed` makes, each fitted anew to all whom it matches."""
        suggest = getattr(self, kind)
        guesses = self.best(suggest(*self.pairings(count)), POLISHED)
        for _ in range(POLISH_ROUNDS if guesses else 0):
            tried = [guess[1:] for guess in guesses]
            for rows, mirrored, mismatches in zip(*self._try(tried), strict=True):
                if (s := np.flatnonzero(rows >= 0)).size:
                    rays, joints, weights = self.pairs(s, rows[s], mirrored[s])
                    weights *= (mismatches[s] <= 2 * np.median(mismatches[s]))[:, None]
                    tried += suggest(rays.reshape(1, -1, 3), joints.reshape(1, -1, 3), weights.reshape(1, -1))
            guesses = self.best(tried, POLISHED)
        return guesses[:1]


def solve_pnp(points: Floats, rays: Floats) -> tuple[Floats, Floats] | None:
    """A camera's rotation and translation from (n, 3) world points and its rays to them."""
    try:
        found, turn, translation = cv2.solvePnP(
            points, rays[:, :2] / rays[:, 2:], np.eye(3), np.zeros(4), flags=cv2.SOLVEPNP_SQPNP
        )
    except cv2.error:  # too few points, or all in one place
        return None
    return (rotation_matrix(turn), np.asarray(translation, float).ravel()) if found else None


def relocate(
    retracked: Retracked, camera: Camera, start: float = -np.inf, *, anywhere: bool = False
) -> tuple[Camera, float]:
    """The simplest change to `camera` that fits its detections from `start` on, and a score from 0 to 1.

    In order: none, a delay, a turn, a new place. With `anywhere`, its pose means nothing, so only the last.
    """
    search = _Search(retracked, camera, start)
    if not len(search.stamps):
        return camera, 0.0
    best = _Guess(0.0, *search.unchanged) if anywhere else search.best([search.unchanged])[0]
    if best.score < GOOD_ENOUGH and not anywhere:
        for guess in search.polished("turned", TURNS) + search.delayed(camera):
            if guess.score > max(best.score + CLEARLY_BETTER / 4, search.fallback.mean() + CLEARLY_BETTER):
                best = guess
    if best.score < GOOD_ENOUGH:
        best = next(
            (g for g in search.polished("placed", POSES) if g.score > best.score + 2 * CLEARLY_BETTER), best
        )
    return best.applied(camera), best.score


def flipped(retracked: Retracked, camera: Camera, start: float) -> Camera | None:
    """The camera with its picture mirrored and its pose kept, if that clearly fits better."""
    search = _Search(retracked, other := replace(camera, mirrored=not camera.mirrored), start)
    if not len(search.stamps):
        return None
    present = _Search(retracked, camera, start).fallback.mean()
    return (
        other if search.best([search.unchanged])[0].score > max(present + CLEARLY_BETTER, FLIPPED) else None
    )


def reflection_gain(retracked: Retracked, camera: Camera, start: float) -> float:
    """How much better the score is for a camera, anywhere, that sees the people in a mirror."""
    search = _Search(retracked, replace(camera, mirrored=not camera.mirrored), start)
    guesses = search.polished("placed", POSES // 4) if len(search.stamps) else []
    return guesses[0].score - float(_Search(retracked, camera, start).fallback.mean()) if guesses else -1.0


def reconsider(retracked: Retracked, repaired: Camera, before: Camera, start: float) -> Camera:
    """The repaired camera, unless its old pose with a delay fits better. A delay takes longer to show."""
    search = _Search(retracked, repaired, start)
    for guess in search.delayed(before) if len(search.stamps) else []:
        if guess.score > search.fallback.mean() + CLEARLY_BETTER:
            return guess.applied(before)
    return repaired
