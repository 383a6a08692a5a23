"""Scenes as JSON lines."""

import math
import os
import select
import stat
import sys
from typing import Any

import numpy as np
import orjson

from steadypose.core.scene import Person
from steadypose.live.client import LiveScene
from steadypose.runs.lines import DECIMALS, by_name

POLL_MS = 2


def json_line(scene: LiveScene) -> bytes:
    """What is unknown is null, or is left out of a person's joints."""
    line = {
        "run_id": scene.run_id,
        "frame": scene.frame,
        "time": round(scene.time, 6),
        "unix_time": round(scene.unix_time, 6),
        "skipped": scene.skipped,
        "status": scene.status.value,
        "reason": scene.reason,
        "cameras": scene.cameras,
        "people": [_person(person, scene.joint_names) for person in scene.people],
        "zones": {zone.name: {"state": zone.state, "people": zone.people} for zone in scene.zones},
        "events": [
            {"time": round(it.time, 6), "event": it.kind, "zone": it.zone, "person": it.person}
            for it in scene.events
        ],
    }
    return orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)


def wait_until_read(descriptor: int) -> None:
    """Wait until the line is read, or a pipe would hold many old scenes for a reader that stalls."""
    if sys.platform != "linux" or not stat.S_ISFIFO(os.fstat(descriptor).st_mode):
        return
    import fcntl
    import termios

    closed = select.poll()
    closed.register(descriptor, select.POLLERR)
    while any(fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4))) and not closed.poll(POLL_MS):
        pass


def _person(person: Person, names: tuple[str, ...]) -> dict[str, Any]:
    points, errors = (it.round(DECIMALS).tolist() for it in (person.joints, person.uncertainty))
    known = [j for j, point in enumerate(points) if math.isfinite(point[0])]
    fingers, seen = (
        by_name(np.full_like(person.joints, np.nan), it) for it in (person.fingers, person.raw_fingers)
    )
    return {
        "id": person.id,
        "position": person.position.round(DECIMALS).tolist(),
        "velocity": person.velocity.round(DECIMALS).tolist(),
        "heading": round(person.heading, DECIMALS),
        "joints": {names[j]: points[j] for j in known} | fingers,
        "uncertainty": {names[j]: errors[j] for j in known},
        "predicted": [name for name, predicted in zip(names, person.predicted, strict=True) if predicted]
        + [it for it in fingers if it not in seen],
    }
