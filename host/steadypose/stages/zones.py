"""Named parts of the floor: who is inside, who has entered or left, and whether the cameras can tell."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from steadypose.core.rig import Rig
from steadypose.core.scene import Scene, ZoneEvent, ZoneState
from steadypose.core.selection import depths_in, floor_places, polygon
from steadypose.fusion.tuning import HOLD_S
from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError

MARGIN_M = 0.15
"""Someone has left once they are this far outside. Sway on the edge is less."""
AHEAD_S = 0.3
"""They have also left if they are outside, and will be so far out within this time."""
TRUNK_M = (0.8, 1.5)
"""Heights between which a camera must see a place, to find someone who stands there."""
SAMPLES_A_SIDE = 24
MOST_ZONES = 256
MOST_CORNERS = 1024
LONGEST_NAME = 128
TRUSTED = ("", "absent", "suspect")
"""The reasons under which a scene's own cameras are sound."""


class _Zone:
    def __init__(self, name: str, corners: Floats) -> None:
        self.name, self.corners = name, corners
        self.inside: dict[int, float] = {}
        """When each person inside was last tracked."""
        shares = np.linspace(0, 1, SAMPLES_A_SIDE)
        grid = corners.min(axis=0) + np.ptp(corners, axis=0) * shares[np.indices([len(shares)] * 2).T]
        edges = corners + shares[:, None, None] * (np.roll(corners, 1, axis=0) - corners)
        grid = grid.reshape(-1, 2)
        places = np.concatenate([grid[depths_in(corners, grid) > 0], edges.reshape(-1, 2)])
        self._samples = np.array([np.insert(places, 2, height, axis=1) for height in TRUNK_M])
        self._sights: dict[str, tuple[object, Any]] = {}
        self._seen_by: tuple[Rig | None, tuple[str, ...], bool] = None, (), False

    def is_seen(self, rig: Rig, cameras: tuple[str, ...]) -> bool:
        """Whether two of these cameras have each of its places in view. Walls and furniture are not known."""
        if rig is not self._seen_by[0] or cameras != self._seen_by[1]:
            for camera in (rig[name] for name in cameras):
                if self._sights.get(camera.name, (None,))[0] is not camera:
                    pixels = camera.project(self._samples)
                    self._sights[camera.name] = (
                        camera,
                        ((pixels > 0) & (pixels < camera.size)).all(axis=(0, 2)),
                    )
            self._seen_by = rig, cameras, bool(np.min(sum(self._sights[it][1] for it in cameras)) > 1)
        return self._seen_by[2]

    def update(self, scene: Scene, places: Floats, is_seen: bool) -> list[ZoneEvent]:
        """`places` are where the scene's people are, and then where they are heading."""
        before, (depths, ahead) = set(self.inside), depths_in(self.corners, places).reshape(2, -1).tolist()
        for person, depth, soon in zip(scene.people, depths, ahead, strict=True):
            if depth < 0 and min(depth, soon) < -MARGIN_M:
                self.inside.pop(person.id, None)
            elif depth >= 0 or person.id in self.inside:
                self.inside[person.id] = scene.time
        if is_seen:  # whoever has been missing for long is not there
            self.inside = {id: time for id, time in self.inside.items() if scene.time - time <= HOLD_S}
        crossings = ("left", before - self.inside.keys()), ("entered", self.inside.keys() - before)
        return [ZoneEvent(scene.time, self.name, kind, id) for kind, ids in crossings for id in sorted(ids)]


class Zones:
    def __init__(self, outlines: Mapping[str, str | ArrayLike]) -> None:
        self.outlines = {name.strip(): polygon(outline) for name, outline in outlines.items()}
        """(corners, 2) by name."""
        if not all(0 < len(name) <= LONGEST_NAME and name.isprintable() for name in self.outlines):
            raise InputError(
                f"a zone needs a name of at most {LONGEST_NAME} characters, as in cell=-1,-2,1,2"
            )
        if len(outlines) > MOST_ZONES or any(len(it) > MOST_CORNERS for it in self.outlines.values()):
            raise InputError(f"a host takes at most {MOST_ZONES} zones, of {MOST_CORNERS} corners each")
        self.unknown = tuple(map(ZoneState, self.outlines))
        """These are the zones as a blind scene has them."""
        self._zones = [_Zone(*it) for it in self.outlines.items()]

    def judged(self, scene: Scene, rig: Rig) -> Scene:
        """The same scene with its `zones` and `zone_events`."""
        if not self._zones:
            return scene
        places = floor_places(scene.people)
        velocities = np.nan_to_num(np.reshape([person.velocity[:2] for person in scene.people], (-1, 2)))
        places, states, events = np.concatenate([places, places + AHEAD_S * velocities]), [], []
        for zone in self._zones:
            is_seen = scene.reason in TRUSTED and zone.is_seen(rig, scene.cameras)
            events += zone.update(scene, places, is_seen)
            people = tuple(sorted(id for id, time in zone.inside.items() if scene.time - time <= HOLD_S))
            states.append(
                ZoneState(zone.name, "occupied" if people else "empty" if is_seen else "unknown", people)
            )
        return scene._replace(zones=tuple(states), zone_events=tuple(events))
