"""A run's totals, and which of its cameras are connected."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sized
from itertools import compress
from typing import Any

import numpy as np

from steadypose.core.rig import Rig
from steadypose.core.scene import Event, Health, Person, RigStatus, Scene
from steadypose.stages.framing import in_view

LOST_AFTER_S = 0.5
"""A camera that sends nothing for this long is lost. Shorter gaps are dropped frames."""
SAMPLES_HELD = 64
"""People who are projected into each camera together."""
HAND_M = 0.19
"""This is the length of an adult's hand."""


class RunSummary:
    def __init__(self, cameras: list[str]) -> None:
        self.frames = 0
        self._statuses, self._reasons = Counter[RigStatus](), Counter[str]()
        self._camera_frames, self._person_frames = Counter[str](), Counter[int]()
        self._hands, self._hand_px = Counter[bool](), 0.0
        self._time_scales: dict[str, float] = {}
        self._cameras = sorted(cameras)
        self._last_seen: dict[str, float] = {}
        self._repairs: Counter[str] = Counter()
        self._in_view: Counter[str] = Counter()
        self._found: Counter[str] = Counter()
        self._rig: Rig | None = None
        self._samples: list[tuple[Person, tuple[str, ...], Collection[tuple[int, str]]]] = []
        self._first_time = self._last_time = 0.0
        self._excused_until = -math.inf

    def go_on_from(self, earlier: "RunSummary") -> None:
        """The cameras that were connected in the run before this one still are."""
        self._last_seen = dict(earlier._last_seen)

    def excuse_until(self, time: float) -> None:
        """No camera is lost before this time, since the silence was the host's own."""
        self._excused_until = time

    def record(self, scene: Scene, cameras: Mapping[str, Sized]) -> list[Event]:
        """Count a scene, and the `cameras`' views of it. Returns who is connected or lost by that."""
        if not self.frames:
            self._first_time = scene.time
        self.frames += 1
        self._last_time = scene.time
        self._statuses[scene.status] += 1
        if scene.people or sum(map(bool, map(len, cameras.values()))) > 1:
            self._reasons[scene.reason] += 1
        self._camera_frames.update(scene.cameras)
        self._person_frames.update([person.id for person in scene.people])
        for person in (it for it in scene.people if it.raw_fingers is not None):
            self._hands.update(np.isfinite(person.raw_fingers[::20, 0]).tolist())  # type: ignore[index]
        events = [Event(scene.time, name, "connected", {}) for name in cameras if name not in self._last_seen]
        self._last_seen.update(dict.fromkeys(cameras, scene.time))
        if not events and len(cameras) == len(self._last_seen):
            return []
        return sorted(events) + self.losses(scene.time)

    def sample(self, scene: Scene, rig: Rig, matched: Collection[tuple[int, str]]) -> None:
        """Count the people whose trunks are in each camera's picture, and those whom it `matched`."""
        if rig is not self._rig or len(self._samples) >= SAMPLES_HELD:
            self._count_samples()
        self._rig = rig
        for person in (it for it in scene.people if it.fingers is not None and len(rig) > 1):
            sizes = sorted(
                HAND_M * it.matrix[0, 0] / np.linalg.norm(it.centre - person.position) for it in rig.values()
            )
            self._hand_px = float(np.fmax(self._hand_px, sizes[-2]))
        self._samples += [(person, scene.cameras, matched) for person in scene.people]

    def _count_samples(self) -> None:
        samples, self._samples = self._samples, []
        joints = np.array([person.joints for person, _, _ in samples])
        for name, camera in self._rig.items() if self._rig and samples else ():
            for person, cameras, matched in compress(samples, in_view(camera, joints)):
                if name in cameras:
                    self._in_view[name] += 1
                    self._found[name] += (person.id, name) in matched

    def found_share(self, camera: str) -> float | None:
        """The share that it found of the people in its view, hidden or not. None if it has had nobody in
        view.
        """
        self._count_samples()
        return round(self._found[camera] / self._in_view[camera], 3) if self._in_view[camera] else None

    def count(self, events: list[Event]) -> None:
        self._repairs.update(event.camera for event in events if event.kind == "repaired")
        self._time_scales |= {it.camera: it.details["time_scale"] for it in events if it.kind == "retimed"}

    def losses(self, time: float) -> list[Event]:
        """The cameras that are lost by now, and were not before."""
        if time < self._excused_until:
            return []
        lost = sorted(name for name, seen in self._last_seen.items() if time - seen > LOST_AFTER_S)
        return [
            Event(time, name, "lost", {"last_seen": round(self._last_seen.pop(name), 6)}) for name in lost
        ]

    def summary(self, rig: Rig, health: Mapping[str, Health]) -> dict[str, Any]:
        hands = {
            "seen_share": round(self._hands[True] / max(self._hands.total(), 1), 3),
            "length_px": round(self._hand_px),
        }
        return ({"hands": hands} if self._hands else {}) | {
            "frames": self.frames,
            "duration_s": round(self._last_time - self._first_time, 6),
            "frames_by_status": {status.value: self._statuses[status] for status in RigStatus},
            "frames_with_detections": sum(self._reasons.values()),
            "frames_by_reason": {it: count for it, count in sorted(self._reasons.items()) if it},
            "people": len(self._person_frames),
            "frames_by_person": dict(sorted(self._person_frames.items())),
            "cameras": {
                name: {
                    "frames": self._camera_frames[name],
                    "found_share": self.found_share(name),
                    "state": self._state(name),
                    "calibration": health[name].state,
                    "repairs": self._repairs[name],
                    "delay_s": round(health[name].delay_s, 4),
                    "time_scale": self._time_scales.get(name, 1),
                    "mirrored": rig[name].mirrored,
                }
                for name in self._cameras
            },
        }

    def is_connected(self, camera: str) -> bool:
        return camera in self._last_seen

    def _state(self, camera: str) -> str:
        if self.is_connected(camera):
            return "connected"
        return "lost" if self._camera_frames[camera] else "absent"
