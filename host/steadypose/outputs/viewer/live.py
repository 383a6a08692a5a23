"""A running host in the console. But for pictures, the hub is only touched on its own event loop."""

import asyncio
import concurrent.futures
import math
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from urllib.parse import unquote

from steadypose.core.scene import Event, RigStatus, Scene
from steadypose.live.hub import Hub
from steadypose.live.uncalibrated import Uncalibrated
from steadypose.outputs.overview import Facts, account_of
from steadypose.outputs.viewer.feed import Json, Order, PageFeed
from steadypose.outputs.viewer.window import Window
from steadypose.runs.reading.states import DisplayState, Happening
from steadypose.runs.repair_history import Entry, RepairHistory
from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError
from steadypose_common.text import natural
from steadypose_proto.v1 import steadypose_pb2 as pb

STATUS_S = 0.24
WATCHED_S = 2.0
"""The hub's status is taken only so long after a page has asked."""
HULL_S = 1.0
"""A host that cannot keep up gives only some scenes a hull, and the last is shown for so long."""
ORDER_S = 3.0

_FIGURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "frame_rate": ("rate", "{:.0f} fps".format),
    "latency_s": ("latency", lambda it: f"{round(1000 * it)} ms"),
    "temperature_c": ("temperature", "{:.0f} °C".format),
    "found_share": ("people found", "{:.0%}".format),
    "delay_s": ("delay", lambda it: f"{round(1000 * it)} ms"),
}
"""Each field of a camera's status has this label and this wording."""
_BRIEF = ("rate", "latency", "temperature")


def follow(hub: Hub | Uncalibrated, window: Window, notice: str = "", joining: str = "") -> None:
    """Call it on the hub's loop, and again for a hub that takes over. With a `notice`, pages only watch.

    `joining` holds the options by which a device finds this host.
    """
    if not isinstance(window.feed, HostFeed):
        window.feed = HostFeed(notice, joining)
    window.feed.follow(hub)


class HostFeed(PageFeed):
    def __init__(self, notice: str, joining: str) -> None:
        super().__init__(None, notice or "Starting")
        self.mode, self._only_watch = "starting" if notice else "live", bool(notice)
        self._loop, self._seen = asyncio.get_running_loop(), set[str]()
        self._status, self._repairs, self._is_continuous = pb.HostStatus(), list[Json](), False
        self._status_due, self._watched_until, self._repairs_counted = 0.0, math.inf, 0
        self._command = f"steadypose-device run --camera NAME --source 0 {joining}"
        self._refusals, self._slowness = list[tuple[str, str]](), ""
        self._with_hull = Scene(0, [], (), RigStatus.BLIND)

    def follow(self, hub: Hub | Uncalibrated) -> None:
        self._hub, self.zones = hub, hub.zones.outlines
        hub.listeners.append(self._listen)
        if isinstance(hub, Hub):
            hub.run.writer.watchers.append(self._note)

    def panels(self) -> Json:
        status, self._watched_until = self._status, time.perf_counter() + WATCHED_S
        cameras = sorted(status.cameras, key=lambda it: natural(it.name))
        sizes = self._hub.placement.sizes if self._hub.placement else {}
        panels: Json = {"devices": [_device(it, sizes.get(it.name)) for it in cameras]}
        if status.calibration_needs:
            panels["calibration"] = {"share": status.calibration_progress, "needs": status.calibration_needs}
        if not self._only_watch:
            name, left = unquote(Path(status.take).stem), _duration(status.recording_left_s)
            take = {"name": "" if self._is_continuous else name, "continuous": self._is_continuous}
            panels["take"] = take | {
                "failure": status.write_error,
                "left": left,
                "file": "" if self._is_continuous else status.take,
            }
            panels["refused"], panels["slowness"] = self._refusals, self._slowness
            if sum(it.connected for it in cameras) < 2:
                panels["joining"] = self._command
            panels["repairs"] = self._repairs
        return panels

    def unplaced(self) -> Mapping[str, Floats]:
        return self._hub.placement.found.copy() if self._hub.placement else {}

    def picture(self, camera: str, display: DisplayState | None) -> bytes | None:
        own = next((it for it in self._status.cameras if it.name == camera and it.connected), None)
        if not (own and own.pictures):
            raise InputError(
                "its device sends none, unless its settings have `pictures = true`"
                if own
                else "it is not connected"
            )
        return self._hub.picture(camera)

    def obey(self, order: Order) -> None:
        if self._only_watch or order.ask == "knock":
            return super().obey(order)
        deadline = min(time.perf_counter(), order.sent or math.inf) + ORDER_S
        done = asyncio.run_coroutine_threadsafe(self._obey(order, deadline), self._loop)
        try:
            return done.result(ORDER_S + 1)
        except concurrent.futures.TimeoutError:
            raise InputError("the host is not answering") from None

    async def _obey(self, order: Order, deadline: float) -> None:
        if time.perf_counter() > deadline:
            raise InputError("the host was not answering")
        hub, self._status_due = self._hub, 0.0
        take = "" if hub.recorder.is_continuous else str(hub.recorder.take or "")
        if order.take not in (None, take) and take:
            raise InputError(f"someone has started the take “{unquote(Path(take).stem)}” meanwhile")
        if order.ask == "start":
            hub.record(order.name)
        elif order.ask == "stop":
            if hub.recorder.is_continuous:  # another page was quicker
                raise InputError("no take is being recorded")
            hub.record(None)
        elif (
            isinstance(hub, Hub)
            and (repairs := hub.run.writer.repairs)
            and _revision(repairs, order.name) == order.revision
        ):
            repairs.undo(order.name)
        else:
            raise InputError(f"the repairs of {order.name} have changed, so look at them again")

    def _note(self, frame: int, event: Event) -> None:
        self.note([Happening(frame, event)], self._hub.unix_time_ns(0.0, self._hub.now) / 1e9)

    def _listen(self, frame: int | None, scene: Scene) -> None:
        hub, now = self._hub, time.perf_counter()
        self.show(
            self._display(hub, frame, scene) if isinstance(hub, Hub) else None, hub.age(scene.time, hub.now)
        )
        if not self._only_watch:
            self.notice = (
                "" if self._seen else "Waiting for cameras" if isinstance(hub, Hub) else "Calibrating itself"
            )
        if self._status_due <= now < self._watched_until:
            self._status_due, self._status = now + STATUS_S, hub.status(hub.now)
            self._is_continuous, self._slowness = hub.recorder.is_continuous, hub.slowness()
            self._refusals = list(hub.refusals.items())
            repairs = hub.run.writer.repairs if isinstance(hub, Hub) else None
            if repairs and len(repairs.history) != self._repairs_counted:
                self._repairs_counted, self._repairs = len(repairs.history), _standing(repairs)

    def _display(self, hub: Hub, frame: int | None, scene: Scene) -> DisplayState:
        run, views = hub.run, {} if frame is None else hub.instant.views
        is_waiting = frame is None and not hub.live and any(it.connected for it in hub.links.values())
        if is_waiting and (last := self._newest[0]):  # for the next frame of a recording
            return last
        if scene.occupancy or scene.status is RigStatus.BLIND:
            self._with_hull = scene
        elif scene.time < self._with_hull.time + HULL_S:
            scene = scene._replace(occupancy=self._with_hull.occupancy)
        self._seen.update(views)
        states = dict.fromkeys(run.fuser.rig, "absent") | dict.fromkeys(self._seen, "lost")
        states |= {
            it: run.fuser.state(it) for it in self._seen if it in views or run.writer.totals.is_connected(it)
        }
        return DisplayState(scene, run.fuser.rig, views, states, frame)


def _device(camera: pb.CameraStatus, size: tuple[int, int] | None) -> Json:
    facts: Facts = [
        (label, worded(getattr(camera, field)))
        for field, (label, worded) in _FIGURES.items()
        if camera.connected and camera.HasField(field)
    ]
    brief = " · ".join(value for label, value in facts if label in _BRIEF)
    facts += [(label, it) for label, it in (("network", camera.network), ("back end", camera.backend)) if it]
    unplaced = {"state": "unplaced" if camera.connected else "lost", "walk": list(camera.unvisited)}
    return (
        {"name": camera.name, "brief": brief or None, "facts": facts}
        | unplaced
        | ({"size": size} if size else {})
    )


def _revision(repairs: RepairHistory, camera: str) -> int:
    return sum(it["camera"] == camera and it["event"] != "refined" for it in repairs.history)


def _standing(repairs: RepairHistory) -> list[Json]:
    """Each camera's latest, as it was first made and not as it was refined."""
    standing = defaultdict[str, list[Entry]](list)
    for entry in repairs.history:
        own = standing[entry["camera"]]
        if entry["event"] == "undone":
            del own[-1:]
        elif entry["event"] != "refined" or not own:
            own.append(entry)
    return [
        {"name": name, "account": account_of(own[-1]), "revision": _revision(repairs, name)}
        for name, own in standing.items()
        if own
    ]


def _duration(seconds: float) -> str:
    """Empty if it is unknown, or without end."""
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60), ("seconds", 1)):
        if 2 * size <= seconds < math.inf:
            return f"{seconds // size:.0f} {unit}"
    return ""
