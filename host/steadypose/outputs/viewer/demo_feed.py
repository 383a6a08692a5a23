"""The demo's take, fused over and over in the console, with a button that knocks a camera."""

import itertools
import time
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from steadypose.core.rig import Rig
from steadypose.core.scene import Instant
from steadypose.fuser import Fuser
from steadypose.geometry.camera import rotation_matrix
from steadypose.outputs.viewer.feed import Json, Order, PageFeed
from steadypose.outputs.viewer.pictures import jpeg
from steadypose.outputs.viewer.window import Window
from steadypose.runs.reading.states import DisplayState, Happening
from steadypose.simulation.mishaps import KNOCK_DEG
from steadypose.timing.intake import SKELETON

SLOW_MOTION = 2.0
ALARM_SLOW_MOTION = 4.0
"""While a camera is left out, so that there is time to see it."""
PATIENCE_S = 15.0
"""After this time, a knock that has not been repaired no longer holds up the next."""

_TURN = rotation_matrix(np.radians(KNOCK_DEG))


class DemoFeed(PageFeed):
    """A camera's next knock turns it back. There is none until the last has been repaired."""

    mode, title, busy_share = "live", "demo", 0.5

    def __init__(self, rig: Rig, take: list[Instant], pictures: Mapping[str, Sequence[bytes]]) -> None:
        """`pictures` are JPEGs: by any of the cameras, one for each instant."""
        super().__init__(rig)
        self._rig, self._take, self._pictures = rig, take, pictures
        self._knocked, self._last_knocked, self._free_at = frozenset[str](), "", 0.0

    def panels(self) -> Json:
        return {"knock": {"ready": time.perf_counter() >= self._free_at}}

    def obey(self, order: Order) -> None:
        if order.ask != "knock":
            super().obey(order)
        elif time.perf_counter() >= self._free_at:
            self._last_knocked, self._free_at = (
                self._rig.camera(order.name).name,
                time.perf_counter() + PATIENCE_S,
            )
            self._knocked ^= {self._last_knocked}

    def picture(self, camera: str, display: DisplayState | None) -> bytes | None:
        if not (display and camera in self._pictures):
            return super().picture(camera, display)
        picture = self._pictures[camera][self._place(display.frame or 0)]
        if camera not in self._knocked:
            return picture
        image = np.asarray(cv2.imdecode(np.frombuffer(picture, np.uint8), cv2.IMREAD_COLOR))
        scale = np.diag([*np.divide(size := image.shape[1::-1], self._rig[camera].size), 1])
        warp = scale @ self._rig[camera].homography(_TURN) @ np.linalg.inv(scale)
        return jpeg(np.asarray(cv2.warpPerspective(image, warp, size), np.uint8))

    def run(self, window: Window) -> None:
        """Until interrupted."""
        fuser, take = Fuser(self._rig, SKELETON), self._take
        period = (take[-1].time - take[0].time) / (len(take) - 1)
        for frame in itertools.count():
            start, (_, seen, clothes, _) = time.perf_counter(), take[self._place(frame)]
            views = seen | {
                name: self._rig[name].warped(_TURN, seen[name]) for name in self._knocked & set(seen)
            }
            scene = fuser.step(frame * period, views, clothes)
            states = {name: fuser.state(name) for name in self._rig}
            self.show(DisplayState(scene, fuser.rig, views, states, frame))
            self.note((Happening(frame, event) for event in scene.events), time.time() - scene.time)
            window.feed = self
            if any((it.camera, it.kind) == (self._last_knocked, "repaired") for it in scene.events):
                self._free_at = 0.0
            slowness = ALARM_SLOW_MOTION if "suspect" in states.values() else SLOW_MOTION
            time.sleep(max(start + slowness * period - time.perf_counter(), 0))

    def _place(self, frame: int) -> int:
        """Forwards and then backwards, so that nobody jumps."""
        last = len(self._take) - 1
        return last - abs(last - frame % (2 * last))
