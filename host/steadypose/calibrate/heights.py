"""How tall people are in a rig's own units: from crown to sole in the pictures, or else by their bones."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steadypose.calibrate.bodies import STRAIGHT, Bodies, mean_of_known
from steadypose.calibrate.floor import ANKLE_HEIGHT, Floor
from steadypose.calibrate.pictures import Pictures
from steadypose.core.rig import Rig
from steadypose.fusion.rays import rays_through
from steadypose.geometry.camera import Camera
from steadypose.repair.evidence import Evidence
from steadypose_common.arrays import Floats

TRUNK_AND_LEG = 0.78
"""This share of a person's height lies between the joints of a shoulder and an ankle."""
BY_OUTLINE = 0.025
"""A height from crown to sole is right to within this share."""
BY_BONES = 0.07
"""A height from the lengths of trunk and legs is right to within this share."""
BY_SOME_BONES = 0.12
"""With only some of those bones, it is right to within this share."""
LOOKS = 8
"""Each camera looks at so many of a person's straightest instants."""
FEWEST_LOOKS = 5
LOOK_S = 4.0
"""Those instants lie within this time of their first."""
CROP = 0.68
"""Half a crop's side is this share of a height."""
HEAD = 0.055
"""A head's radius is this share of a height."""
SHOE = 0.02
"""A shoe reaches this share of a height beyond its joints."""
EAR_TO_CROWN = 0.075
"""This is the usual share of a height."""
ASTRAY = 0.06
"""A crown or a sole that is farther from its usual place, in heights, belongs to someone else."""


class Height(NamedTuple):
    whole: float
    ankle: float
    """This is the height of a planted ankle above the floor."""
    within: float
    """This is a bound on the error of the whole, as a share of it."""

    @property
    def method(self) -> str:
        return "from crown to sole" if self.within < BY_BONES else "by the lengths of trunk and limbs"


def heights_of(
    people: Sequence[Bodies], evidence: Evidence, floor: Floor, rig: Rig, pictures: Pictures | None
) -> list[Height]:
    heights = [_by_bones(it, evidence) for it in people]
    asked, whose = (
        defaultdict[Camera, list[tuple[float, Floats]]](list),
        defaultdict[Camera, list[tuple[int, Bodies]]](list),
    )
    for p, (person, height) in enumerate(zip(people, heights, strict=True) if pictures else ()):
        for body in _straightest(person, floor.up):
            hips = body.pair("hip")[0].mean(axis=0)
            for camera in rig.values():
                ends = camera.project(hips + np.outer([0, CROP, -CROP + 0.1, 0.5], height.whole * floor.up))
                if np.all((ends[2:] > 0) & (ends[2:] < camera.size)):
                    asked[camera].append((body.time[0], ends[:2]))
                    whose[camera].append((p, body))
    looks = defaultdict[int, list[tuple[float, float]]](list)
    for camera, outlines in pictures.outlines(asked).items() if pictures and asked else ():
        for (p, body), outline in zip(whose[camera], outlines, strict=True):
            if len(outline) and (look := _by_outline(body, heights[p].whole, floor.up, camera, outline)):
                looks[p].append(look)
    for p, own in looks.items():
        if len(own) >= FEWEST_LOOKS:
            whole, ankle = np.median(own, axis=0).tolist()
            heights[p] = Height(whole, ankle, BY_OUTLINE)
    return heights


def _by_bones(person: Bodies, evidence: Evidence) -> Height:
    chains = person.chains[np.isfinite(person.chains)]
    if len(chains) >= FEWEST_LOOKS:
        whole, within = float(np.median(chains)) / TRUNK_AND_LEG, BY_BONES
    else:
        whole, within = evidence.of(evidence.identity == person.identity[0]).height_m, BY_SOME_BONES
    return Height(whole, ANKLE_HEIGHT * whole, within)


def _straightest(person: Bodies, up: Floats) -> list[Bodies]:
    """Rows in which they stand tallest for their bones, with a foot on the ground, from all over the time."""
    rises = (person.pair("shoulder").mean(axis=1, keepdims=True) - person.pair("ankle")) @ up
    tallness = np.nan_to_num(rises / person.chains).max(axis=1)
    rows = np.flatnonzero((tallness > STRAIGHT) & np.isfinite(person.pair("ear")[..., 0]).any(axis=1))
    rows = rows[person.time[rows] < person.time[rows[:1]] + LOOK_S]
    return [person.rows(it[[tallness[it].argmax()]]) for it in np.array_split(rows, LOOKS) if len(it)]


def _by_outline(
    body: Bodies, height: float, up: Floats, camera: Camera, outline: Floats
) -> tuple[float, float] | None:
    """The whole height, and that of the planted ankle."""
    rays = rays_through(camera, outline) @ camera.rotation
    level = rays - np.outer(rays @ up, up)
    slopes, level = (
        rays @ up / np.linalg.norm(level, axis=1),
        level / np.linalg.norm(level, axis=1, keepdims=True),
    )

    def passing(places: Floats, radius: float) -> tuple[Floats, Floats]:
        """The slopes of the rays that pass over or under these (n, 3) places, and the places' distances."""
        ways = places - camera.centre
        ways -= np.outer(ways @ up, up)
        is_near = (np.abs(np.cross(level, up) @ ways.T) < radius * height).any(axis=1)
        return slopes[is_near], np.linalg.norm(ways, axis=1)

    side = int(np.nan_to_num(body.pair("ankle")[0] @ up, nan=np.inf).argmin())
    shoulder, ankle, *foot = (body.pair(it)[0, side] for it in ("shoulder", "ankle", "heel", "big_toe"))
    foot = [it for it in (ankle, *foot) if np.isfinite(it[0])]
    above, head_away = passing(head := mean_of_known(body.pair("ear")[0], 0)[None], HEAD)
    below, foot_away = passing(np.array(foot), SHOE)
    is_hand_raised = (body.pair("wrist")[0] @ up > head[0] @ up).any()  # It would pass for the crown.
    if is_hand_raised or not (len(above) and len(below)):
        return None
    eye = camera.centre @ up
    crown = eye + above.max() * head_away[0] - HEAD * height * (np.hypot(1, above.max()) - 1)
    sole = eye + below.min() * (foot_away.min() - SHOE * height)
    # Bent knees and a lean take from the height as much as they take from the way from shoulder to ankle.
    whole = crown - sole + body.chains[0, side] - (shoulder - ankle) @ up
    shares = np.array([crown - head[0] @ up, ankle @ up - sole]) / height
    is_own = (np.abs(shares - [EAR_TO_CROWN, ANKLE_HEIGHT]) < ASTRAY).all()
    return (float(whole), float(ankle @ up - sole)) if is_own and whole > 0 else None
