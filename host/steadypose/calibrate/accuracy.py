"""How far off a calibration from people can be, and whether it holds on people whom it was not fitted to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steadypose.calibrate.rigidity import seen_twice
from steadypose.core.rig import Rig
from steadypose.core.scene import Instant
from steadypose.fusion.records import LIMBS_END
from steadypose.fusion.tracker import Tracker
from steadypose.repair import bias
from steadypose.repair.bundle import Fit, change_between
from steadypose.repair.evidence import Evidence
from steadypose.repair.hypotheses import CORRELATED_JOINTS, information_scale, people_centre
from steadypose.repair.schur import PARAMETERS, SHIFT, TURN, ZOOM
from steadypose_common.arrays import Floats
from steadypose_proto.skeletons import Skeleton

CAMERA_BOUND = 3.0
"""A camera's stated error is so many times the root mean square one, since all must hold at once."""
JOINT_BOUND = 2.2
"""This is the same factor for the joints' stated error."""
MOST_SAMPLES = 12.0
"""Some of a network's errors are the same at every place, which bounds what more places can bring."""


class CameraQuality(NamedTuple):
    """But for the first two, these are bounds on errors, after the best change of the world's frame."""

    detections: int
    error_px: float
    """This is the median reprojection error."""
    turn_deg: float
    place: float
    """This is in the units of the solution."""
    focal_share: float


class Accuracy(NamedTuple):
    cameras: dict[str, CameraQuality]
    joints: float
    """A bound on how far the calibration's errors move the people's joints on average, in its units."""


def independent_share(fit: Fit, evidence: Evidence) -> float:
    """The factor on a fit's information that allows for errors which neighbouring frames and joints share."""
    places = bias.count_places(bias.centres(fit.bundle)) * evidence.instants / len(evidence.time)
    return max(
        information_scale(evidence, fit.noise),
        min(places, MOST_SAMPLES) / (evidence.instants * CORRELATED_JOINTS * fit.noise),
    )


def covariance_of(fit: Fit, evidence: Evidence, priors: Floats) -> Floats:
    """The covariance of all the cameras' parameters."""
    gain = np.eye(len(priors)) + independent_share(fit, evidence) * priors @ fit.reduced.information
    return np.asarray(np.linalg.solve(gain, priors), float)


def accuracy_of(fit: Fit, covariance: Floats, halves: Sequence[Rig]) -> Accuracy:
    """By the normal equations, or by how far the fits to two halves of the take differ if that is more."""
    values, vectors = np.linalg.eigh(covariance)
    gap = np.concatenate([change_between(halves[0][name], halves[1][name]) for name in fit.rig]) / 2
    errors = np.column_stack([vectors * np.sqrt(values.clip(0)), gap])  # independent ones, and last the gap

    def bound(effects: Floats, factor: float = CAMERA_BOUND) -> float:
        squares = (effects**2).sum(axis=0)
        return factor * float(np.sqrt(max(squares[:-1].sum(), squares[-1])))

    own, quality = (_without_change_of_frame(fit) @ errors).reshape(len(fit.rig), PARAMETERS, -1), {}
    for c, name in enumerate(fit.rig):
        ours = fit.bundle.camera == c
        error_px = (
            np.median(fit.reduced.residual_px[ours][fit.bundle.weights[ours] > 0]) if ours.any() else np.inf
        )
        turn, place, focal = bound(own[c, TURN]), bound(own[c, SHIFT]), bound(own[c, ZOOM, None])
        quality[name] = CameraQuality(int(ours.sum()), float(error_px), float(np.degrees(turn)), place, focal)
    moves = _joint_moves(fit) @ errors
    return Accuracy(quality, bound(moves, JOINT_BOUND) / np.sqrt(len(moves) / 3))


def _similarities(points: Floats) -> Floats:
    """(n, 3, 7): how a small turn, shift and change of scale of the world move (n, 3) points."""
    turns = np.cross(np.eye(3), points[:, None]).swapaxes(1, 2)
    return np.concatenate([turns, np.broadcast_to(np.eye(3), turns.shape), points[..., None]], axis=2)


def _joint_moves(fit: Fit) -> Floats:
    """(3 * joints, parameters) for a sample of the limb joints, without what only changes the frame."""
    bundle, seen = fit.bundle, seen_twice(fit)[:, :LIMBS_END] > 0
    moves = np.zeros((len(bundle.joints), LIMBS_END, 3, len(fit.rig), PARAMETERS))
    moves[bundle.person, :, :, bundle.camera] = fit.reduced.sensitivity[..., :LIMBS_END].transpose(0, 3, 2, 1)
    # A joint that two cameras see along one line would outweigh all others.
    spread = fit.reduced.covariance[:, :3, :LIMBS_END].sum(axis=1)
    seen &= spread < 9 * np.median(spread[seen])
    rows = moves[seen][::7].reshape(-1, len(fit.rig) * PARAMETERS)
    frame = _similarities(bundle.joints[..., :LIMBS_END].swapaxes(1, 2)[seen][::7]).reshape(-1, 7)
    return rows - frame @ np.linalg.lstsq(frame, rows, rcond=None)[0]


def _without_change_of_frame(fit: Fit) -> Floats:
    """The matrix that takes from a change to all cameras whatever only turns, shifts or scales the world."""
    places = np.array([camera.centre for camera in fit.rig.values()]) - people_centre(fit.bundle)
    frame = np.zeros((len(places), PARAMETERS, 7))
    frame[:, TURN, :3], frame[:, SHIFT] = np.eye(3), _similarities(places)
    metres = np.resize([np.linalg.norm(places, axis=1).mean()] * 3 + [1.0] * 6, frame[..., 0].size)
    flat = frame.reshape(-1, 7)
    return np.eye(len(flat)) - flat @ np.linalg.pinv(flat * metres[:, None]) * metres


def doubts(rig: Rig, skeleton: Skeleton, instants: Sequence[Instant], network_error: float) -> list[str]:
    """For each instant with anyone in it, why its scene is not sound. A missing camera is no fault here."""
    tracker = Tracker(rig, skeleton)
    tracker.allow_for(network_error)
    return ["" if (it := tracker.step(*instant).reason) == "absent" else it for instant in instants]
