"""The fingers of the bodies that a window of a take has solved."""

from collections.abc import Mapping, Sequence

import numpy as np

from steadypose.body.from_rays import SolvedBody
from steadypose.body.hands import Forearms, by_wrist, hand_rays, solve_hand
from steadypose.body.measurements import Rays
from steadypose.geometry.hand import WRISTS
from steadypose.geometry.humanoid import INDEX, SIDES
from steadypose.offline.camera_history import CameraHistory
from steadypose.offline.sightings import Sighting, placed
from steadypose.timing.grid import TimeGrid
from steadypose_common.arrays import Floats


def fingers_of(
    bodies: Mapping[int, tuple[range, SolvedBody]],
    sightings: Mapping[str, Sequence[Sighting]],
    history: CameraHistory,
    grid: TimeGrid,
    stature: float,
) -> dict[int, Floats]:
    """By person, (steps, 2, 40, 3) fingers from their wrists: as fitted, and as triangulated."""
    parts = list[Rays]()
    for name, own in sightings.items():
        for camera, pictures, places in placed(
            name, [it for it in own if it.hands is not None], history, grid
        ):
            hands = [it.hands for it in pictures if it.hands is not None]
            counts, reaches = list(map(len, hands)), [max(it.period * grid.rate, 1.0) for it in pictures]
            rays = hand_rays(
                history.number(name),
                camera,
                np.concatenate(hands),
                places.repeat(counts),
                np.repeat(reaches, counts),
            )
            parts.append(rays._replace(origins=rays.origins / stature))
    if not (parts and bodies):
        return {}
    wrists = np.full((grid.length, len(bodies), len(SIDES), 3), np.nan)
    for row, (steps, body) in enumerate(bodies.values()):
        wrists[steps, row] = body.joints[:, WRISTS]
    each, found = iter(by_wrist(parts, wrists.reshape(grid.length, -1, 3))), {}
    for id, (steps, body) in bodies.items():
        fitted = []
        for side, rays in zip(range(len(SIDES)), each, strict=False):
            rotations = body.solver.pose.rotations[:, INDEX[f"{SIDES[side].title()}LowerArm"]]
            forearms = Forearms.of(body.joints, side, rotations)
            fitted.append(
                solve_hand(rays._replace(places=rays.places - steps.start), forearms, grid.rate)[1:]
            )
        found[id] = np.concatenate(fitted, axis=2).swapaxes(0, 1)
    return found
