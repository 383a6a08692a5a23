"""Each camera's calibration at any time of a take, with what was only learned later."""

import math
from dataclasses import dataclass

import numpy as np

from steadypose.core.rig import Rig
from steadypose.core.scene import CHANGES, RigStatus, Scene
from steadypose.geometry.camera import Camera
from steadypose.runs.moment import Moment
from steadypose_common.arrays import Floats, Indices


@dataclass
class _Change:
    camera: Camera
    since: float
    known: float
    """This is when the tracker learned of it."""


class CameraHistory:
    def __init__(self, rig: Rig) -> None:
        self._changes = {name: [_Change(camera, -math.inf, -math.inf)] for name, camera in rig.items()}
        self._order = sorted(rig, key=lambda name: tuple(rig[name].centre))

    def number(self, name: str) -> int:
        """The camera's place in the order of first positions, which the cameras' names do not change."""
        return self._order.index(name)

    def size(self, name: str) -> tuple[int, int]:
        return self._changes[name][0].camera.size

    def note(self, moment: Moment) -> None:
        for event in moment.scene.events:
            if event.kind == "refined":
                self._changes[event.camera][-1].camera = moment.after.rig[event.camera]
            elif event.kind in CHANGES:
                since = event.details.get("since", event.time)
                since = -math.inf if since is None else since
                self._changes[event.camera].append(
                    _Change(moment.after.rig[event.camera], since, moment.instant.time)
                )

    def during(self, name: str, times: Floats) -> list[tuple[Camera, Indices]]:
        """Each of the camera's calibrations, with the places in `times` at which it holds."""
        changes, holding = self._changes[name], np.zeros(len(times), int)
        for number, change in enumerate(changes):
            holding[times >= change.since] = number
        return [(changes[it].camera, np.flatnonzero(holding == it)) for it in np.unique(holding)]

    def mended(self, moment: Moment) -> Scene:
        """The moment's scene, with the cameras back in it that were left out then and repaired later."""
        scene, time = moment.scene, moment.instant.time
        back = tuple(
            name
            for name in moment.instant.views
            if name not in scene.cameras and any(it.since <= time <= it.known for it in self._changes[name])
        )
        if not back:
            return scene
        cameras, reason = scene.cameras + back, scene.reason
        if reason == "suspect" and moment.before.excluded <= set(cameras):
            reason = "absent" * (len(cameras) < len(self._changes))
        status = RigStatus.BLIND if len(cameras) < 2 else RigStatus.DEGRADED if reason else RigStatus.SOUND
        return scene._replace(cameras=cameras, status=status, reason=reason)
