"""The ground that a take's people imply, and which way they face on it."""

from typing import NamedTuple

import numpy as np

from steadypose.calibrate import gravity
from steadypose.calibrate.accuracy import CAMERA_BOUND, Accuracy
from steadypose.calibrate.bodies import STRAIGHT, Bodies
from steadypose.calibrate.pictures import Pictures
from steadypose.core.rig import Rig
from steadypose.fusion.rays import rays_through
from steadypose.geometry.kinematics import unit
from steadypose.repair.evidence import Evidence
from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError

ANKLE_HEIGHT = 0.045
"""An ankle is this share of a person's height above the floor."""
HIP_HEIGHT = 0.53
"""The hips are at this share of it."""
STEP_HEIGHT = 0.06
"""Ground that rises by more than this share is not flat."""
MOST_TILT_DEG = 5.0
"""An up with a wider bound than this counts as unknown."""
FEWEST_STRAIGHT = 10
PLANTED_PERCENTILE = 30
"""An ankle on the floor is higher than only so many percent of lower ankles, since people also jump."""
LOWEST_PERCENTILE = 10
"""This takes its place on ground that is not one level plane."""


class Floor(NamedTuple):
    best: gravity.Up
    """This is what all the witnesses say, with the feet if those agree."""
    without_feet: gravity.Up
    """This is what the other witnesses say, whom no slope can mislead."""
    foothold: Floats
    """It is in the middle of where people were, at the height of an ankle that stands on the floor."""
    height: float
    """This is roughly the people's height, in the units of the evidence."""
    has_feet: bool
    """Without feet, the floor's height is a guess from that of the hips."""
    is_flat: bool

    @property
    def up(self) -> Floats:
        return self.best.direction

    @property
    def tilt_deg(self) -> float:
        """This is a bound on the error of `up`."""
        return min(self.best.scatter * self.best.bound_deg, 90.0)

    @property
    def origin(self) -> Floats:
        return self.foothold - ANKLE_HEIGHT * self.height * self.up

    @property
    def is_fixed(self) -> bool:
        return self.has_feet and self.tilt_deg <= MOST_TILT_DEG


def find_floor(
    evidence: Evidence, rig: Rig, pictures: Pictures | None = None, accuracy: Accuracy | None = None
) -> Floor:
    """Feet count only if the other witnesses agree that they are on level ground."""
    bodies, height = Bodies.of(evidence), evidence.height_m
    bodies = bodies.rows(np.isfinite(bodies.axes[:, 0]))
    if not (len(bodies.time) and height > 0):
        raise InputError("nothing shows which way is up: two cameras must see someone's hips and shoulders")
    is_straight = bodies.straightness > STRAIGHT
    guess = unit(np.median(bodies.axes[is_straight | (is_straight.sum() < FEWEST_STRAIGHT)], axis=0))
    witnesses = [
        gravity.by_bodies(bodies, guess),
        gravity.by_falls(bodies.people(height), guess, height),
        gravity.by_mounts(rig.values(), guess),
    ]
    up = gravity.up_by(witnesses, guess)
    if pictures:
        for camera in rig.values():
            ends = rays_through(camera, pictures.edges(camera)) @ camera.rotation
            ends = ends[np.isfinite(ends).all(axis=(1, 2))]
            aim = np.radians(accuracy.cameras[camera.name].turn_deg) / CAMERA_BOUND if accuracy else 0.0
            witnesses.append(gravity.by_lines(ends, 1 / camera.matrix[0, 0], up.direction, aim))
        up = gravity.up_by(witnesses, up.direction)
    if not len(ankles := bodies.lower_ankles(up.direction)):
        hips = np.median(bodies.pair("hip").mean(axis=1), axis=0)
        foothold = hips - (HIP_HEIGHT - ANKLE_HEIGHT) * height * up.direction
        return Floor(up, up, foothold, height, has_feet=False, is_flat=False)
    feet, middle = gravity.by_feet(ankles, up.direction, height), np.median(ankles, axis=0)
    best = gravity.up_by([*witnesses, feet], up.direction) if (agrees := up.agrees_with(feet)) else up
    lowest, planted, usual = np.percentile(
        (ankles - middle) @ best.direction, [LOWEST_PERCENTILE, PLANTED_PERCENTILE, 60]
    )
    is_flat = bool(agrees and usual - lowest < STEP_HEIGHT * height)
    foothold = middle + (planted if is_flat else lowest) * best.direction
    return Floor(best, up, foothold, height, True, is_flat)


def heading_of(subject: Bodies, up: Floats, *, by_travel: bool) -> Floats:
    """The level direction in which someone mostly faces, or travels. A way back counts as the way there."""
    hips = subject.pair("hip").mean(axis=1)
    later = np.searchsorted(subject.time, subject.time + 0.5).clip(max=len(hips) - 1)
    ahead = np.nan_to_num(hips[later] - hips if by_travel else np.cross(subject.lefts, up))
    ahead -= np.outer(ahead @ up, up)
    axis = np.linalg.eigh(ahead.T @ ahead - np.outer(up, up))[1][:, -1]
    # Of a walk there and back, the start decides.
    return np.copysign(1, np.linspace(1.5, 1, len(ahead)) @ ahead @ axis) * axis
