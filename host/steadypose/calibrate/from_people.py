"""A whole calibration from people alone: the cameras, then up, the floor, the scale and the axes."""

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from steadypose.calibrate.accuracy import Accuracy
from steadypose.calibrate.bodies import Bodies, mean_of_known
from steadypose.calibrate.extrinsics import solve_extrinsics
from steadypose.calibrate.floor import MOST_TILT_DEG, Floor, find_floor, heading_of
from steadypose.calibrate.heights import BY_BONES, Height, heights_of
from steadypose.calibrate.pictures import Pictures
from steadypose.calibrate.survey import onto
from steadypose.core.rig import ONE_SPOT_ONLY, Rig
from steadypose.core.scene import Instant
from steadypose.fusion.records import ADULT_M, LIMBS_END
from steadypose.geometry.kinematics import unit
from steadypose.geometry.registration import Similarity
from steadypose.timing.intake import SKELETON
from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError

MOST_MEASURED = 8
"""So many people are measured, from the main subject down."""
ADULTS_WITHIN = 0.15
"""An adult's height is the typical one to within this share."""
FLOOR_BY_OUTLINE_M = 0.025
"""The soles' outlines give the floor's height to within this, under the middle of the take."""
FLOOR_BY_ANKLES_M = 0.06
"""The ankles alone give it to within this."""
AXES = ("facing", "walk")
"""The y axis runs as the main subject mostly faces, or walks. A camera's name puts x towards that camera."""


ONE_SPOT_M = 0.25
"""People whose places scatter by less than this fix the cameras only for that spot."""


class Yardstick(NamedTuple):
    """What the user states of the world. Without a height or a distance, people are of a typical height."""

    height_m: float | None = None
    """This is the main subject's."""
    distance: tuple[str, str, float] | None = None
    """This is between two cameras' lenses, in metres."""
    axes: str = AXES[0]
    floor_m: float = 0.0
    """This is the height of the lowest ground that people stand on."""

    def check(self, rig: Rig) -> None:
        if self.height_m and self.distance:
            raise InputError("give either --height or --distance, since each sets the scale")
        if self.distance:
            first, second, metres = self.distance
            if rig.camera(first) is rig.camera(second) or not 0 < metres < math.inf:
                raise InputError("--distance needs two different cameras, and the metres between them")
        if self.axes.lower() not in AXES and not rig.find(self.axes):
            raise InputError(f"--axes takes {', '.join(AXES)} or a camera's name, and not {self.axes}")


class Measured(NamedTuple):
    """Someone whose height was measured, and where they were, by which the tracker's person is recognised."""

    times: Floats
    places: Floats
    """(times, 3) the middle of their limb joints."""
    height: Height

    def moved(self, change: Similarity) -> "Measured":
        height = self.height._replace(whole=change.scale * self.height.whole)
        return Measured(self.times, change.points(self.places), height)


def _on_one_spot(people: Sequence[Measured]) -> bool:
    places = np.concatenate([it.places[:, :2] for it in people])
    return bool(np.linalg.norm(np.nanstd(places, axis=0)) < ONE_SPOT_M)


class Calibrated(NamedTuple):
    rig: Rig
    """It is in metres, and has each camera's delay."""
    accuracy: Accuracy
    """This is in metres too."""
    solved_lenses: frozenset[str]
    floor: Floor | None = None
    """It is None in a surveyed frame. Its places are in the units of the solve."""
    scale_within: float = 0.0
    people: Sequence[Measured] = ()
    subject: int | None = None
    """This is the place among the `people` of the one whose height set the scale."""

    @property
    def is_level(self) -> bool:
        return not self.floor or self.floor.tilt_deg <= MOST_TILT_DEG

    @property
    def floor_within_m(self) -> float | None:
        if not (self.floor and self.floor.has_feet):
            return None
        return FLOOR_BY_OUTLINE_M if self.people[0].height.within < BY_BONES else FLOOR_BY_ANKLES_M

    def moved(self, change: Similarity, scale_from: str, within: float) -> "Calibrated":
        """The same in another world, whose scale is right to `within` that share."""
        cameras = {
            name: it._replace(place=change.scale * it.place) for name, it in self.accuracy.cameras.items()
        }
        people = [it.moved(change) for it in self.people]
        words = scale_from + f", to within {within:.1%}".replace(".0%", "%") * bool(within)
        return self._replace(
            rig=Rig(
                self.rig.moved(change).values(),
                surveyed=not self.floor,
                scale_from=words,
                one_spot=bool(people) and _on_one_spot(people),
            ),
            accuracy=Accuracy(cameras, change.scale * self.accuracy.joints),
            scale_within=within,
            people=people,
        )

    def with_height(self, subject: int, height_m: float, floor_m: float) -> "Calibrated":
        """The same world, scaled about its floor so that one of the `people` is so tall."""
        height = self.people[subject].height
        scale, words = (
            height_m / height.whole,
            f"the given body height of {height_m:g} m, measured {height.method}",
        )
        change = Similarity(np.eye(3), np.array([0, 0, (1 - scale) * floor_m]), scale)
        return self.moved(change, words, height.within)._replace(subject=subject)

    def report(self) -> list[str]:
        """Lines on how far it can be trusted."""
        added = f"The calibration adds about {1000 * self.accuracy.joints:.0f} mm of error to each joint"
        return [
            f"{added}, apart from the scale.",
            *[f"{ONE_SPOT_ONLY.capitalize()}."] * self.rig.one_spot,
            *self._of_floor(),
            f"The scale comes from {self.rig.scale_from}.",
        ]

    def camera_lines(self) -> list[str]:
        """How well each camera is known, for someone who calibrates a rig."""
        lines = []
        for name, it in self.accuracy.cameras.items():
            focal = f", and its focal length of {self.rig[name].matrix[0, 0]:.0f} px to {it.focal_share:.0%}"
            lines.append(
                f"{name} has a median error of {it.error_px:.1f} px. Its pose is known to "
                f"{it.turn_deg:.2f} degrees and {100 * it.place:.1f} "
                f"cm{focal * (name in self.solved_lenses)}."
            )
        return lines

    def _of_floor(self) -> list[str]:
        if not (floor := self.floor):
            return []
        up = f"Up is known to within {floor.tilt_deg:.1f} degrees"
        up += "." if self.is_level else " only: film someone who turns about, or level it with `rig align`."
        if not (within_m := self.floor_within_m):
            return [up, "No feet were seen, so the floor's height is a guess."]
        which = "The floor is" if floor.is_flat else "The ground is not one level plane. Its low part is"
        return [up, f"{which} found to within {1000 * within_m:.0f} mm."]

    def summary(self) -> dict[str, Any]:
        cameras = {
            name: {
                "sightings": int(it.detections),
                "error_px": round(float(it.error_px), 2),
                "turn_deg": round(it.turn_deg, 3),
                "place_m": round(it.place, 4),
                "focal_share": round(it.focal_share, 4),
            }
            for name, it in self.accuracy.cameras.items()
        }
        return {
            "joints_m": round(self.accuracy.joints, 4),
            "floor_deg": round(self.floor.tilt_deg, 2) if self.floor else 0.0,
            "floor_m": self.floor_within_m,
            "scale_from": self.rig.scale_from,
            "scale_share": round(self.scale_within, 4),
            "cameras": cameras,
        }


def calibrated(
    lenses: Rig,
    instants: Sequence[Instant],
    unknown: Collection[str] = (),
    yardstick: Yardstick | None = None,
    surveyed: Rig | None = None,
    pictures: Pictures | None = None,
) -> Calibrated:
    """A calibration from `sampled` instants. An earlier `surveyed` rig gives its frame. An `InputError` has
    the way out.
    """
    height_m, distance, axes, floor_m = yardstick or Yardstick()
    rig, evidence, accuracy = solve_extrinsics(lenses, SKELETON, instants, unknown)
    if surveyed:
        change, kept = onto(rig, surveyed)
        source = f"the surveyed frame, which is carried over by {', '.join(kept)}, with its origin and axes"
        return Calibrated(rig, accuracy, frozenset(unknown)).moved(change, source, 0.0)
    floor = find_floor(evidence, rig, pictures, accuracy)
    bodies = Bodies.of(evidence).people(floor.height)[:MOST_MEASURED]
    heights = heights_of(bodies, evidence, floor, rig, pictures)
    people = [
        Measured(own.time, mean_of_known(own.joints[:, :LIMBS_END], 1), height)
        for own, height in zip(bodies, heights, strict=True)
    ]
    if distance:
        first, second = (rig.camera(name) for name in distance[:2])
        scale = distance[2] / math.dist(first.centre, second.centre)
        source = f"the {distance[2]:g} m from {first.name} to {second.name}"
        within = (
            scale * math.hypot(*(accuracy.cameras[it.name].place for it in (first, second))) / distance[2]
        )
    else:
        usual = np.nanmedian(np.repeat([it.height.whole for it in people], [len(it.times) for it in people]))
        scale, within = ADULT_M / float(usual), ADULTS_WITHIN
        source = (
            f"an assumed height of {ADULT_M} m, since neither --height nor --distance was given; for adults"
        )
    origin = floor.foothold - heights[0].ankle * floor.up
    if axes.lower() in AXES:
        y = heading_of(bodies[0], floor.up, by_travel=axes.lower() == "walk")
    else:
        y = unit(np.cross(floor.up, rig.camera(axes).centre - origin))
    rotation = np.array([np.cross(y, floor.up), y, floor.up])
    change = Similarity(rotation, [0, 0, floor_m] - scale * rotation @ origin, scale)
    found = Calibrated(rig, accuracy, frozenset(unknown), floor, people=people).moved(change, source, within)
    return found.with_height(0, height_m, floor_m) if height_m else found
