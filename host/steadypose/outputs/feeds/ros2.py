"""Scenes as ROS 2 markers, transforms and diagnostics, stamped with their capture times."""

import math
from typing import Any

from steadypose.core.figures import stick_figure, tint
from steadypose.core.scene import REASONS, Person, RigStatus
from steadypose.live.client import LiveScene
from steadypose.outputs.feeds.dds import DdsNode

MARKERS = "/steadypose/markers"
TRANSFORMS = "/tf"
DIAGNOSTICS = "/diagnostics"
LINE_LIST = 5
DELETE_ALL = 3
OK, WARN, ERROR = range(3)
LIFETIME = {"nanosec": 500_000_000}
"""Of a marker, so that nobody stays in view after this program has ended."""
BONE_M = 0.03
DIAGNOSTICS_S = 1.0
"""Between diagnostics, unless they change."""

_LEVELS = {RigStatus.SOUND: OK, RigStatus.DEGRADED: WARN, RigStatus.BLIND: ERROR}


class Ros2Feed:
    def __init__(self, domain: int, frame: str, *, subnet: bool) -> None:
        self._node, self._frame = DdsNode(domain, subnet=subnet), frame
        self._reported: list[dict[str, Any]] = []
        self._reported_at = -math.inf

    def send(self, scene: LiveScene) -> None:
        seconds, nanoseconds = divmod(round(1e9 * scene.unix_time), 10**9)
        header = {"stamp": {"sec": seconds, "nanosec": nanoseconds}, "frame_id": self._frame}
        markers = [{"action": DELETE_ALL}, *map(_marker, scene.people)]
        self._node.publish(
            MARKERS, "visualization_msgs/msg/MarkerArray", markers=[it | {"header": header} for it in markers]
        )
        transforms = [_transform(it) | {"header": header} for it in scene.people if math.isfinite(it.heading)]
        self._node.publish(TRANSFORMS, "tf2_msgs/msg/TFMessage", transforms=transforms)
        report = _diagnostics(scene)
        if report != self._reported or abs(scene.unix_time - self._reported_at) > DIAGNOSTICS_S:
            self._reported, self._reported_at = report, scene.unix_time
            self._node.publish(
                DIAGNOSTICS, "diagnostic_msgs/msg/DiagnosticArray", header=header, status=report
            )


def _named(names: str, values: Any) -> dict[str, float]:
    return dict(zip(names, map(float, values), strict=True))


def _marker(person: Person) -> dict[str, Any]:
    points, ends = stick_figure(person.joints)
    return {
        "ns": "people",
        "id": person.id,
        "type": LINE_LIST,
        "pose": {"orientation": {"w": 1.0}},
        "scale": {"x": BONE_M},
        "color": _named("rgba", (*tint(person.id), 1)),
        "lifetime": LIFETIME,
        "points": [_named("xyz", point) for point in points[ends]],
    }


def _transform(person: Person) -> dict[str, Any]:
    """Its x axis points forward and its z axis up, as ROS has bodies."""
    rotation = {"z": math.sin(person.heading / 2), "w": math.cos(person.heading / 2)}
    transform = {"translation": _named("xyz", person.position), "rotation": rotation}
    return {"child_frame_id": f"person_{person.id}", "transform": transform}


def _diagnostics(scene: LiveScene) -> list[dict[str, Any]]:
    def status(name: str, level: int, message: str, **values: str) -> dict[str, Any]:
        pairs = [{"key": key, "value": value} for key, value in values.items()]
        return {
            "name": f"steadypose: {name}",
            "hardware_id": "steadypose",
            "level": level,
            "message": message,
            "values": pairs,
        }

    state = ": ".join(filter(None, (scene.status.value, REASONS.get(scene.reason))))
    return [
        status("rig", _LEVELS[scene.status], state, run_id=scene.run_id, cameras=",".join(scene.cameras)),
        *(
            status(
                f"zone {it.name}",
                ERROR if it.state == "unknown" else OK,
                it.state,
                people=",".join(map(str, it.people)),
            )
            for it in scene.zones
        ),
    ]
