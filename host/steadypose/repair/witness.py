"""A camera's turn, from where its device finds the background. No person is needed, and no other camera."""

import math
import zlib
from typing import Any, NamedTuple

import numpy as np

from steadypose.fusion.rays import rays_through
from steadypose.geometry.camera import Camera, rotation_vector
from steadypose.geometry.registration import best_rotations
from steadypose.repair.snapshot import Repair
from steadypose.repair.validation import sizes_of
from steadypose_common.arrays import Floats
from steadypose_proto.background import AGREEING, FEWEST_MATCHES, LEAST_SPREAD, BackgroundMotion

KNOCK = math.radians(0.25)
"""The least turn that counts. A still camera's background seems to turn by under half that."""
GUESSES = 48
MATCH_ERROR = 1.5e-3
"""A match may miss by this share of the picture's length."""
LENS_ERROR = 0.02
"""It may also miss by this share of how far it has moved."""


class CameraTurn(NamedTuple):
    rotation: Floats
    """(3, 3) from the camera's axes at its reference picture to those of now."""
    features: int = 0
    error_px: float = 0.0


def reference_name(camera: Camera) -> int:
    """What a device calls a reference picture that it took under this calibration."""
    return zlib.crc32(b"".join((it.round(6) + 0.0).tobytes() for it in (camera.rotation, camera.translation)))


def turn_of(camera: Camera, matches: Floats) -> CameraTurn | None:
    """The turn, by RANSAC. None if no turn explains the matches, as when things have moved and not the
    camera.
    """
    if not len(matches):
        return CameraTurn(np.eye(3))
    rays = rays_through(camera, matches)
    usable = np.isfinite(rays).all(axis=(1, 2))
    if usable.sum() < FEWEST_MATCHES:
        return None
    before, now = rays[usable].swapaxes(0, 1)
    limit = MATCH_ERROR * max(camera.size) / camera.matrix[0, 0]

    def misses(rotations: Floats) -> Floats:
        return np.linalg.norm(before @ rotations.swapaxes(-1, -2) - now, axis=-1) / limit

    pairs = np.random.default_rng(0).integers(len(before), size=(GUESSES, 2))
    guesses = best_rotations(before[pairs], now[pairs], np.ones(pairs.shape))
    places = matches[usable, 0] / camera.size

    def spread(weights: Floats) -> Floats:
        """(..., 2) standard deviations of the places of the matches with these (..., matches) weights."""
        shares = weights / (weights.sum(axis=-1, keepdims=True) + 1e-9)
        return np.sqrt((shares @ places**2 - (shares @ places) ** 2).clip(0))

    fits = 1 - misses(guesses).clip(max=1)
    rotation = guesses[(fits.sum(axis=1) * spread(fits).prod(axis=1)).argmax()]  # the room surrounds a person
    for _ in range(4):
        rotation = best_rotations(before, now, (1 + (2 * misses(rotation)) ** 2) ** -2)
    agreeing = misses(rotation) < 1 + LENS_ERROR * np.linalg.norm(now - before, axis=1) / limit
    if agreeing.sum() < max(FEWEST_MATCHES, AGREEING * len(before)):
        return None
    if spread(agreeing.astype(float)).min() < LEAST_SPREAD:
        return None
    error_px = np.median(misses(rotation)[agreeing]) * limit * camera.matrix[0, 0]
    return CameraTurn(rotation, int(agreeing.sum()), float(error_px))


class BackgroundEvidence:
    """What one camera's pictures have shown of its aim."""

    def __init__(self) -> None:
        self.motion: BackgroundMotion | None = None
        self.since = math.inf
        """The picture has held as it is since this time. It is infinite while the picture is no evidence."""
        self._turn: CameraTurn | None = None
        self._calibrated: Floats | None = None
        """The turn at which the camera's calibration was true."""

    def take(self, camera: Camera, motion: BackgroundMotion, time: float) -> None:
        if not self.motion or motion.reference != self.motion.reference:
            self._calibrated = np.eye(3) if motion.reference == reference_name(camera) else None
        self.motion, self._turn = motion, None if motion.matches is None else turn_of(camera, motion.matches)
        self.since = time if self._turn else math.inf
        if self._calibrated is None:
            self.rebase()

    def rebase(self) -> None:
        """The calibration is true of the picture as it is now, or as it is next found."""
        self._calibrated = self._turn.rotation if self._turn else None

    def repair(self, camera: Camera) -> Repair | None:
        """The camera as it has turned since then, if that is enough to count."""
        if self._turn is None or self._calibrated is None:
            return None
        if np.linalg.norm(rotation_vector(knock := self._turn.rotation @ self._calibrated.T)) < KNOCK:
            return None
        pixels = np.stack(np.meshgrid(*(np.linspace(0.1, 0.9, 5) * side for side in camera.size)), axis=-1)
        moves = camera.pixels_of(rays_through(camera, pixels) @ knock.T) - pixels
        details: dict[str, Any] = {
            "solved": ["turn"],
            **sizes_of(camera, camera.turned(knock)),
            "before_px": round(float(np.nanmedian(np.linalg.norm(moves, axis=-1))), 2),
            "after_px": round(self._turn.error_px, 2),
            "held_out_joints": 0,
            "anchors": [],
            "background_features": self._turn.features,
        }
        return Repair(camera.turned(knock), details)
