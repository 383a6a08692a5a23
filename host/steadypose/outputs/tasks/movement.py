"""One person's movement as the tasks read it, and the values that they measure of it."""

import math
from typing import NamedTuple

import numpy as np

from steadypose.geometry.humanoid import SHOULDERS, SIDES
from steadypose.outputs.export.clinical import readings_of, walk_in
from steadypose.outputs.export.fitting import FittedTrack
from steadypose.outputs.export.tracks import Trajectory
from steadypose.outputs.gait.angles import fixed_by
from steadypose.outputs.gait.strides import Walk
from steadypose_common.arrays import Floats
from steadypose_proto.skeletons import HALPE26

BOTH = "both"
"""This is the side of a value that belongs to the whole body."""
ANGLES = {
    "hip_flexion": "Hip flexion",
    "hip_adduction": "Hip adduction",
    "knee_angle": "Knee flexion",
    "ankle_angle": "Ankle dorsiflexion",
    "arm_flex": "Shoulder flexion",
    "elbow_flex": "Elbow flexion",
}
LEG_ANGLES = tuple(ANGLES)[:4]
PLACE_M = 0.012
"""Apart from the scale, a heel or the hips' middle is within this of the truth 19 times in 20."""
EVENT_S = 0.025
"""This is the same for the time of an event."""
SEGMENTS = (
    ("ear", "ear", 0.0, 0.069),
    ("shoulder", "hip", 0.5, 0.435),
    ("shoulder", "elbow", 0.58, 0.054),
    ("elbow", "wrist", 0.67, 0.045),
    ("hip", "knee", 0.41, 0.283),
    ("knee", "ankle", 0.45, 0.087),
    ("heel", "big_toe", 0.44, 0.027),
)
"""Each has its two ends, how far along its centre of mass is, and its share of the body's mass on both sides.
"""


class Value(NamedTuple):
    measure: str
    side: str
    unit: str
    value: float
    uncertainty: float
    """The truth is within this of the value about 19 times in 20."""


class Repetition(NamedTuple):
    side: str
    events: dict[str, float]
    """These are the times at which its phases begin and end, in order."""
    values: list[Value]

    @property
    def span(self) -> tuple[float, float]:
        return min(self.events.values()), max(self.events.values())


class Movement(NamedTuple):
    walk: Walk
    centre_of_mass: Floats
    """(frames, 3)."""
    lean: Floats
    """(frames,) degrees between the trunk and the vertical."""
    angles: dict[str, Floats]
    """They have OpenSim's names, and are NaN where they were not measured."""
    uncertainties: dict[str, Floats]
    hips_m: Floats
    """(frames,) the height of the hips' middle, and NaN where the person was not seen."""
    leg_m: float
    scale_share: float
    """Metres are right to within this share."""

    @classmethod
    def of(cls, track: Trajectory, scale_share: float = 0.0) -> "Movement | None":
        """It is None for someone who never shows a trunk."""
        fitted, names = FittedTrack(track), [it for it in fixed_by(track.seen) if it[:-2] in ANGLES]
        walks, parts = [], []
        for block, readings in readings_of(fitted, names):
            joints, hips = block.pose.joints, block.pose.places[:, 0]
            trunk = joints[:, SHOULDERS].mean(axis=1) - hips
            lean = np.degrees(np.arctan2(np.linalg.norm(trunk[:, :2], axis=1), trunk[:, 2]))
            heights = np.where(block.present & block.is_trusted, hips[:, 2], np.nan)
            walks.append(walk_in(track, block))
            parts.append((centre_of_mass(joints), lean, *readings, heights))
        if not parts:
            return None
        centre, lean, angles, widths, heights = map(np.concatenate, zip(*parts, strict=True))
        by_name = (dict(zip(names, it.T, strict=True)) for it in (angles, widths))
        walk = Walk(*map(np.concatenate, zip(*walks, strict=True)))
        return cls(
            walk, centre, lean, next(by_name), next(by_name), heights, fitted.physique.leg_m, scale_share
        )

    @property
    def times(self) -> Floats:
        return self.walk.times

    def during(self, start: float, end: float) -> slice:
        return slice(
            max(int(np.searchsorted(self.times, start)) - 1, 0), int(np.searchsorted(self.times, end)) + 1
        )

    def length(self, measure: str, metres: float, side: str = BOTH) -> Value:
        """A distance between two places."""
        return Value(
            measure, side, "m", metres, math.hypot(self.scale_share * metres, math.sqrt(2) * PLACE_M)
        )

    def rising_speed(self, start: float, end: float) -> Value:
        """The fastest that the centre of mass goes up."""
        speed = float(np.gradient(self.centre_of_mass[:, 2], self.times)[self.during(start, end)].max())
        return Value(
            "peak_rising_speed", BOTH, "m/s", speed, math.hypot(self.scale_share * speed, PLACE_M / 0.1)
        )

    def mass_travel(self, start: float, end: float) -> Value:
        return self.length(
            "centre_of_mass_vertical_range", float(np.ptp(self.centre_of_mass[self.during(start, end), 2]))
        )

    def peak_lean(self, start: float, end: float) -> Value:
        return Value(
            "trunk_lean_max",
            BOTH,
            "deg",
            float(self.lean[self.during(start, end)].max()),
            math.degrees(3 * PLACE_M),
        )

    def extremes(
        self, start: float, end: float, side: str = BOTH, angles: tuple[str, ...] = LEG_ANGLES
    ) -> list[Value]:
        """The peaks and the range of each angle that was measured nearly throughout."""
        values, during = [], self.during(start, end)
        for angle, own in ((angle, it) for angle in angles for it in SIDES if side in (it, BOTH)):
            name = f"{angle}_{own[0]}"
            if name in self.angles and np.isfinite(degrees := self.angles[name][during]).mean() > 0.9:
                ends = [np.nanargmin(degrees), np.nanargmax(degrees)]
                (low, high), widths = degrees[ends].tolist(), self.uncertainties[name][during][ends].tolist()
                values += [
                    Value(f"{angle}_min", own, "deg", low, widths[0]),
                    Value(f"{angle}_max", own, "deg", high, widths[1]),
                    Value(f"{angle}_range", own, "deg", high - low, math.hypot(*widths)),
                ]
        return values


def duration(measure: str, start: float, end: float, side: str = BOTH) -> Value:
    return Value(measure, side, "s", end - start, math.sqrt(2) * EVENT_S)


def centre_of_mass(joints: Floats) -> Floats:
    """(frames, 3) from (frames, 26, 3) joints, with de Leva's segments of an adult."""

    def middle(name: str) -> Floats:
        return joints[:, HALPE26.indices((f"left_{name}", f"right_{name}"))].mean(axis=1)

    return np.sum([mass * ((1 - at) * middle(a) + at * middle(b)) for a, b, at, mass in SEGMENTS], axis=0)
