"""Scenes and events as the lines of `poses.jsonl` and `events.jsonl`, in both directions."""

import math
from itertools import chain
from typing import Any

import numpy as np
import orjson

from steadypose.core.scene import Event, Person, RigStatus, Scene
from steadypose.geometry.body import CAPSULES
from steadypose_common.arrays import Floats
from steadypose_proto.hands import FINGER_JOINTS
from steadypose_proto.skeletons import HALPE26

DECIMALS = 4
"""Positions are stored to a tenth of a millimetre."""
GARMENTS = "upper", "lower"
BAD_LINE = ValueError, LookupError, TypeError, AttributeError
"""Reading a damaged line raises one of these."""

_ALL_JOINTS = HALPE26.joints + FINGER_JOINTS
_FIRST_FINGERS = frozenset(("left_thumb_1", "right_thumb_1"))
_NO_JOINTS, _NO_COLOURS = (dict.fromkeys(names, (np.nan,) * 3) for names in (HALPE26.joints, GARMENTS))


def pose_line(frame: int, scene: Scene) -> bytes:
    line: dict[str, Any] = {
        "frame": frame,
        "time": round(scene.time, 6),
        "status": scene.status,
        "cameras": sorted(scene.cameras),
        "people": list(map(_entry, scene.people)),
    }
    if scene.reason:
        line["reason"] = scene.reason
    if occupancy := scene.occupancy:
        line["parts"] = [
            {
                "person": it.person,
                "volume": round(occupancy.volume_m3(it), 6),
                "bounds": occupancy.bounds(it).round(DECIMALS),
            }
            for it in occupancy.parts
        ]
    return _line(line)


def event_line(frame: int, event: Event) -> bytes:
    line = {"frame": frame, "time": round(event.time, 6), "camera": event.camera, "event": event.kind}
    return _line(line | event.details)


def _line(content: dict[str, Any]) -> bytes:
    return orjson.dumps(content, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY)


def by_name(joints: Floats, fingers: Floats | None) -> dict[str, list[float]]:
    """The joints and finger joints that are known."""
    points = joints if fingers is None else np.vstack([joints, fingers])
    rows = zip(_ALL_JOINTS, points.round(DECIMALS).tolist(), strict=False)
    return {name: point for name, point in rows if not math.isnan(point[0])}


def _entry(person: Person) -> dict[str, Any]:
    joints, raw = by_name(person.joints, person.fingers), by_name(person.raw_joints, person.raw_fingers)
    entry: dict[str, Any] = {
        "id": person.id,
        "joints": joints,
        "predicted": [name for name in joints if name not in raw],
        "raw_joints": raw,
    }
    if person.head is not None:
        entry["head"] = person.head.round(DECIMALS).tolist()
    if person.capsules is not None:
        rows = zip(CAPSULES, person.capsules.round(DECIMALS).tolist(), strict=True)
        entry["capsules"] = {capsule.name: row for capsule, row in rows if math.isfinite(sum(row))}
    if person.body is not None:
        entry["body"] = person.body.round(DECIMALS)
    garments = zip(GARMENTS, person.colours.tolist(), strict=True)
    if colours := {name: [*map(round, rgb)] for name, rgb in garments if math.isfinite(rgb[0])}:
        entry["colours"] = colours
    return entry


def scene_of_line(line: bytes) -> tuple[int, Scene]:
    """The frame's number, and its scene in HALPE-26."""
    entry = orjson.loads(line.decode("utf-8-sig"))
    people, status = list(map(_person_of, entry["people"])), RigStatus(entry.get("status", "sound"))
    cameras, reason = tuple(entry.get("cameras", ())), str(entry.get("reason", ""))
    return int(entry["frame"]), Scene(float(entry["time"]), people, cameras, status, reason=reason)


def _person_of(entry: dict[str, Any]) -> Person:
    joints, raw, count = entry["joints"], entry.get("raw_joints", entry["joints"]), len(HALPE26)
    fingers = raw_fingers = None
    if not _FIRST_FINGERS.isdisjoint(joints):
        joints, raw, unknown = dict(joints), dict(raw), (np.nan,) * 3
        fingers, raw_fingers = (
            np.reshape([own.pop(it, unknown) for it in FINGER_JOINTS], (-1, 3)) for own in (joints, raw)
        )
    rows = chain(
        (_NO_JOINTS | joints).values(),
        (_NO_JOINTS | raw).values(),
        (_NO_COLOURS | entry.get("colours", {})).values(),
    )
    # An unknown name makes a row too many, which the shape then refuses.
    values = np.fromiter(chain.from_iterable(rows), float).reshape(2 * count + len(GARMENTS), 3)
    head = np.array(entry["head"], float).reshape(3, 3) if "head" in entry else None
    body = np.fromiter(entry["body"], float) if "body" in entry else None
    return Person(
        int(entry["id"]),
        values[:count],
        values[count:-2],
        values[-2:],
        head,
        body=body,
        fingers=fingers,
        raw_fingers=raw_fingers,
    )


def event_of_line(line: bytes) -> tuple[int, Event]:
    details = orjson.loads(line.decode("utf-8-sig"))
    frame, time, camera, kind = map(details.pop, ("frame", "time", "camera", "event"))
    return int(frame), Event(float(time), str(camera), str(kind), details)
