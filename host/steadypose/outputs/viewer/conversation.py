"""One page's requests and their answers. What the page already has is not sent again."""

import base64
import time

from steadypose.core.scene import REASONS, RigStatus
from steadypose.outputs.viewer import drawing
from steadypose.outputs.viewer.feed import Json, Look, PageFeed
from steadypose.outputs.viewer.floor import FloorPlan
from steadypose.runs.reading.states import DisplayState
from steadypose_common.errors import InputError


class Conversation:
    def __init__(self, feed: PageFeed) -> None:
        self.feed, self._last_event = feed, -1
        self._told: dict[str, object] = {}

    def answer(self, look: Look) -> Json:
        feed = self.feed
        answer: Json = {"first": not self._told, "events": feed.events_after(self._last_event)}
        self._last_event = answer["events"][-1]["number"] if answer["events"] else self._last_event
        if self._is_news("opening", (feed.mode, feed.title)):
            answer["opening"] = drawing.LEGEND | {"mode": feed.mode, "title": feed.title}
        if self._is_news("panels", panels := feed.panels()):
            answer["panels"] = panels
        display, particulars = feed.look(look)
        if self._is_news("picture", picture := self._picture(look.picture, display)):
            answer["picture"] = picture
        answer |= particulars | {"notice": feed.notice, "now": time.perf_counter(), "tiles": []}
        answer |= self._drawn(display, look) if display else {}
        answer["tiles"] += drawing.unplaced_tiles(feed.unplaced(), look.tiles)
        return answer

    def _picture(self, camera: str | None, display: DisplayState | None) -> Json:
        try:
            jpeg = None if camera is None else self.feed.picture(camera, display)
        except InputError as error:
            return {"name": camera, "excuse": str(error)}
        return {"name": camera, "jpeg": jpeg and base64.b64encode(jpeg).decode()}

    def _drawn(self, display: DisplayState, look: Look) -> Json:
        scene, rig, states = display.scene, display.rig, display.states
        answer: Json = {
            "frame": display.frame,
            "time": scene.time,
            "status": scene.status.value,
            "reason": _reason(display),
            "people": drawing.figures(scene.people),
            "zones": drawing.zones(self.feed.zones, scene.zones),
        }
        if self._is_news("cameras", set(rig)):
            self._floor = FloorPlan(rig)  # which a repair does not move
        poses = [(it.name, it.rotation.tobytes(), it.translation.tobytes(), it.lens) for it in rig.values()]
        if self._is_news("rig", (poses, dict(states))):
            answer["rig"] = drawing.rig_outline(rig, states, self._floor)
        answer["tiles"] = drawing.tiles(display, look.tiles, measured=look.measured or "rig" in answer)
        occupancy = scene.occupancy
        if self._is_news("hulls", occupancy and [it.cubes.tobytes() for it in occupancy.parts]):
            answer["hulls"] = drawing.hulls(occupancy) if occupancy else []
        return answer

    def _is_news(self, subject: str, value: object) -> bool:
        is_news = subject not in self._told or self._told[subject] != value
        self._told[subject] = value
        return is_news


def _reason(display: DisplayState) -> str:
    """Why it is not sound; or why it is, though a camera is suspect."""
    if display.scene.status is RigStatus.BLIND:
        return "fewer than two cameras can be used"
    if display.scene.reason or "suspect" not in display.states.values():
        return REASONS.get(display.scene.reason, "")
    return "a later repair mended this frame" if display.is_mended else "an alarm came just after this frame"
