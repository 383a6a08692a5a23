"""What there is to see of a run at one instant, live or stored."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from steadypose.core.rig import Rig
from steadypose.core.scene import Event, Scene, ZoneState, state_after
from steadypose.stages.zones import Zones
from steadypose_common.arrays import Floats
from steadypose_proto.sway import Sway

if TYPE_CHECKING:  # A reader of poses alone does without Numba.
    from steadypose.runs.moment import Moment

ROUNDING_S = 1e-6
"""The times in a run's files are rounded to this."""


class DisplayState(NamedTuple):
    scene: Scene
    rig: Rig
    views: Mapping[str, Floats]
    """The views are empty where they were not recorded."""
    states: Mapping[str, str]
    """A camera is `absent` until it first sends, and `lost` if it has stopped. Else it has its own state."""
    frame: int | None = None
    """The frame is numbered as in the run's files. A heartbeat has none."""
    is_mended: bool = False
    """A mended frame has used a camera that was left out at the time, and repaired later."""
    sways: Mapping[str, Sway | None] | None = None
    """A camera that was turning has one, which leads from its picture to its calibration."""


class Happening(NamedTuple):
    frame: int
    event: Event


class StatesSoFar:
    """Holds the states of cameras and zones, as the events so far have left them."""

    def __init__(self, zones: Zones) -> None:
        self._calibrations: dict[str, str] = {}
        self._links: dict[str, str] = {}
        self._zones, self._inside = zones, defaultdict[str, set[int]](set)

    def note(self, event: Event) -> None:
        if event.kind in ("entered", "left"):
            people = self._inside[str(event.details.get("zone"))]
            (people.add if event.kind == "entered" else people.discard)(event.details.get("person", 0))
        self._calibrations[event.camera] = state_after(event, self._calibrations.get(event.camera, "sound"))
        if event.kind in ("connected", "lost"):
            self._links[event.camera] = event.kind

    def display(self, frame: int, scene: Scene, rig: Rig, moment: "Moment | None") -> DisplayState:
        """`rig` stands in where the frame has no recorded `moment`."""
        if moment:
            scene = scene._replace(occupancy=moment.scene.occupancy, zones=moment.scene.zones)
            rig = moment.after.rig
        views = moment.instant.views if moment else {}
        links = self._links | dict.fromkeys((*scene.cameras, *views), "connected")
        calibrations = self._calibrations | dict.fromkeys(moment.after.excluded if moment else (), "suspect")
        states = {
            name: calibrations.get(name, "sound") if link == "connected" else link
            for name in rig
            for link in [links.get(name, "absent")]
        }
        is_mended = bool(moment and moment.before.excluded & {*scene.cameras})
        scene = scene._replace(zones=scene.zones or self._zone_states(scene, rig))
        sways = {name: it.near.sway for name, it in moment.picks.items()} if moment else None
        return DisplayState(scene, rig, views, states, frame, is_mended, sways)

    def _zone_states(self, scene: Scene, rig: Rig) -> tuple[ZoneState, ...]:
        """Where none were recorded, the events say who is inside, and the cameras what they could see."""
        zones = []
        for zone in self._zones.judged(scene._replace(people=[]), rig).zones:
            people = tuple(sorted(self._inside[zone.name] & {person.id for person in scene.people}))
            zones.append(ZoneState(zone.name, "occupied", people) if people else zone)
        return tuple(zones)
