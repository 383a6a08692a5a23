"""Devices' streams as the host keeps them: who may join, on what timeline, and how fast they may send.

Every method is told the time, in seconds since the host started.
"""

import math
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter, time_ns

from steadypose.core.scene import RigStatus, Scene, ZoneEvent
from steadypose.live.clock import ClockEstimate
from steadypose.runs.messages import zone_message
from steadypose.runs.recorder import Recorder, Sent
from steadypose.runs.verdict import LESS_WORK
from steadypose.stages.zones import Zones
from steadypose_common.errors import InputError
from steadypose_proto.transport import LARGEST_PICTURE_BYTES, LIVE_ACK_EVERY
from steadypose_proto.v1 import steadypose_pb2 as pb

HEARTBEAT_S = 0.25
"""With no instant for this long, or for two of a slow rig's frames, subscribers are told that it is blind."""
SLOWEST_PERIOD_S = 0.5
TAKE_GAP_S = 5.0
"""So much stream time lies between one recording and the next, so that no track carries over."""
SILENT_S = 1.5
"""A device that has answered no probe for this long is dead, and another may take its place."""
MOST_MESSAGES_A_S = 500
"""One device may send so many, and a second's worth at once. Frames of a recording are paced by the host
instead.
"""
LONGEST_TEXT = 128
RATE_MEMORY_S = 2.0
IRREGULAR_S = 0.01
"""A stamp this far from its camera's rhythm calls for a clock probe."""
FUTURE_S = 0.05
"""A frame that seems so far ahead was stamped just as its device's clock was set."""
SLOW_FPS = 10.0
"""A device cannot keep up if it sends fewer frames than this, and under half of its camera's."""
SETTLING_S = 5.0
"""A device's rate is judged once it has streamed for this long."""
MOST_REFUSALS = 16
PICTURE_WISH_S = 3.0
"""Aiming pictures are sent for this long after anyone has asked for one."""

Listener = Callable[[int | None, Scene], None]
"""A listener takes the step's number, which a heartbeat lacks, and the scene."""


class Busy(Exception):
    """The device cannot join now, but may later."""


class TooFast(Exception):
    pass


@dataclass
class Link:
    """One device's stream."""

    camera: str
    hello: pb.Hello
    clock: ClockEstimate
    wake: Callable[[], None]
    """Called when there may be something to tell the device."""
    heard: float
    connected: bool = True
    finished: bool = False
    received: int | None = None
    """This is the number of its latest frame."""
    temperature_c: float | None = None
    latency_s: float | None = None
    hints: pb.Hints | None = None
    """These have not been sent yet."""
    wants_probe: bool = False
    picture: bytes | None = None
    picture_until: float = -math.inf
    """This is on the monotonic clock, since other threads ask."""
    _stamp_s: float = math.nan
    _allowance: float = MOST_MESSAGES_A_S
    _arrivals: list[tuple[float, int]] = field(default_factory=list)
    _frames: int = 0
    _first_arrival: float = math.inf

    def hear(self, now: float, *, counted: bool = True) -> None:
        earned = MOST_MESSAGES_A_S * (now - self.heard)
        self.heard, self._allowance = now, min(self._allowance + earned, MOST_MESSAGES_A_S) - counted
        if self._allowance < 0:
            raise TooFast(f"more than {MOST_MESSAGES_A_S} messages a second")

    @property
    def wants_picture(self) -> bool:
        return perf_counter() < self.picture_until

    def show(self, picture: pb.AimingPicture, now: float) -> None:
        self.hear(now)
        if not self.hello.pictures or len(picture.jpeg) > LARGEST_PICTURE_BYTES:
            raise InputError(f"pictures must be announced, and of at most {LARGEST_PICTURE_BYTES} bytes")
        self.picture = picture.jpeg

    def check_rhythm(self, frame: pb.Frame) -> None:
        """If the clock has been set, the next probe should not wait for its turn."""
        expected_s = self._stamp_s + (frame.number - (self.received or 0)) / self.hello.frame_rate
        self._stamp_s = frame.time_ns / 1e9
        if abs(self._stamp_s - expected_s) > IRREGULAR_S:
            self.wants_probe = True
            self.wake()

    def count_frame(self, now: float) -> int:
        if not self._arrivals or now > self._arrivals[-1][0] + RATE_MEMORY_S:
            self._arrivals = [*self._arrivals[-1:], (now, self._frames)]
        self._frames, self._first_arrival = self._frames + 1, min(self._first_arrival, now)
        return self._frames

    def frame_rate(self, now: float) -> float:
        since, frames = self._arrivals[0] if self._arrivals else (-math.inf, 0)
        return max(self._frames - frames - 0.5, 0) / max(now - since, 1e-3)

    def is_slow(self, now: float) -> bool:
        is_settled = self.connected and now > self._first_arrival + SETTLING_S
        return is_settled and 0 < self.frame_rate(now) < min(SLOW_FPS, self.hello.frame_rate / 2)


class LinkManager(ABC):
    def __init__(
        self, recorder: Recorder, listeners: list[Listener] | None = None, zones: Zones | None = None
    ) -> None:
        self.recorder = recorder
        self.listeners = listeners or []
        self.links: dict[str, Link] = {}
        self.refusals: dict[str, str] = {}
        """By camera, why its device was refused, until it has joined."""
        self.live = True
        self.scene = Scene(0.0, [], (), RigStatus.BLIND)
        """The latest that subscribers were given."""
        self.frames = 0
        self.run_id = secrets.token_hex(8)
        self.zones = zones or Zones({})
        self.now = 0.0
        """The last time that it was told."""
        self._untold: tuple[ZoneEvent, ...] = ()
        self._origin = 0.0  # stream time less the devices' time
        self._stream_time = self._next_heartbeat = self._last_fused = -math.inf
        self._lag = 0.0  # of the last instant, behind the host's clock

    @abstractmethod
    def _camera(self, hello: pb.Hello) -> str:
        """The name under which this device streams. Raises `InputError` if it does not fit."""

    @abstractmethod
    def _open(self, link: Link) -> None: ...

    @abstractmethod
    def _take(self, link: Link, sent: Sent, now: float) -> None:
        """Raises `InputError` if the frame cannot be read."""

    def take_over(self, earlier: "LinkManager") -> None:
        """Go on with another's devices and timeline. Its listeners stay with it."""
        self.live, self.scene, self.run_id = earlier.live, earlier.scene, earlier.run_id
        self._origin, self._stream_time, self._lag = earlier._origin, earlier._stream_time, earlier._lag
        self.links, self.now, self.refusals = earlier.links, earlier.now, earlier.refusals

    def refuse(self, camera: str, cause: str) -> None:
        self.refusals[camera[:LONGEST_TEXT]] = cause
        if len(self.refusals) > MOST_REFUSALS:
            del self.refusals[next(iter(self.refusals))]

    def slowness(self) -> str:
        """What to tell the user while devices cannot keep up. It is empty otherwise."""
        rates = [
            f"{name} sends {it.frame_rate(self.now):.0f} of its {it.hello.frame_rate:.0f} frames a second"
            for name, it in sorted(self.links.items())
            if self.live and it.is_slow(self.now)
        ]
        return f"The devices cannot keep up: {', '.join(rates)}. To mend that, {LESS_WORK}." * bool(rates)

    def picture(self, camera: str) -> bytes | None:
        """The camera's latest aiming picture, as JPEG. They come only while this is called, by any thread."""
        if not ((link := self.links.get(camera)) and link.connected and link.hello.pictures):
            return None
        if not link.wants_picture:
            link.picture = None
        link.picture_until = perf_counter() + PICTURE_WISH_S
        return link.picture

    @property
    def deadline(self) -> float:
        """When to `advance` again if nothing arrives first."""
        return self._next_heartbeat

    def connect(self, hello: pb.Hello, wake: Callable[[], None], now: float) -> Link:
        texts = hello.camera, hello.skeleton, hello.boot_id, hello.network, hello.backend
        if not (hello.camera and all(len(text) <= LONGEST_TEXT and text.isprintable() for text in texts)):
            raise InputError(
                f"a hello needs a camera's name, and printable texts of at most {LONGEST_TEXT} characters"
            )
        camera, live = self._camera(hello), hello.timebase == pb.TIMEBASE_LIVE
        earlier = self.links.get(camera)
        resumed = earlier if earlier and earlier.hello.boot_id == hello.boot_id else None
        others = [link for link in self.links.values() if link.connected and link is not earlier]
        if earlier and earlier.connected and not resumed and now < earlier.heard + SILENT_S:
            raise Busy(f"another device is streaming as {camera}")
        if others and live != self.live:
            raise Busy("live cameras and recordings cannot be mixed; --live plays a file as a camera")
        if earlier:
            earlier.connected = False  # the host may not have noticed yet that its call is dead
            earlier.wake()
        if live != self.live or not (live or others or resumed):
            self._begin(live, now)
        link = self.links[camera] = Link(
            camera, hello, resumed.clock if resumed else ClockEstimate(), wake, now
        )
        self._open(link)
        self.refusals.pop(hello.camera, None)
        return link

    def receive(self, link: Link, frame: pb.Frame, now: float) -> None:
        time = frame.time_ns / 1e9
        link.hear(now, counted=self.live or (link.received is not None and frame.number <= link.received))
        if self.live:
            if not link.clock.probes:
                raise InputError("a frame came before the first pong")
            link.check_rhythm(frame)
            time = link.clock.to_host(time)
        if not self.live or time < now + FUTURE_S + link.clock.error_s:
            if self.live:
                time = min(time, now)  # nothing is captured in the future
                link.latency_s = now - time
            self._take(link, Sent(link.hello, frame, self._origin + time), now)
        link.received = frame.number
        if link.count_frame(now) % LIVE_ACK_EVERY == 0 or not self.live:
            link.wake()
        self.advance(now)

    def probed(self, link: Link, pong: pb.Pong, now: float) -> None:
        link.hear(now)
        if not 0 <= (sent := pong.host_time_ns / 1e9) <= now:
            raise InputError("a pong answers no ping")
        link.clock.add(sent, pong.device_time_ns / 1e9, now)
        link.temperature_c = pong.temperature_c if pong.HasField("temperature_c") else None
        link.wake()

    def finish(self, link: Link, now: float) -> None:
        """The device has said goodbye."""
        link.finished = True
        link.wake()
        self.advance(now)

    def disconnect(self, link: Link, now: float) -> None:
        """The call has ended. A recording that is not finished is waited for, since it will resume."""
        if link.connected and self.live:
            self.finish(link, now)
        link.connected = False

    def acknowledged(self, link: Link) -> int | None:
        """The last of the device's frames that the host has no more need of."""
        return link.received

    def calibration(self, link: Link) -> pb.Calibration | None:
        """What the host takes to be true of a device's camera. It is the same object until that changes."""
        return None

    def record(self, take: str | None) -> None:
        """End the take that is being recorded, and start another if one is named."""
        if take is None:
            self.recorder.end_take()
        else:
            self.recorder.start(take)

    def advance(self, now: float) -> None:
        self.now = now
        self.recorder.tend()
        if now >= self._next_heartbeat:
            time = self._origin + now - self._lag if self._is_running else self._stream_time
            self._tell(
                None,
                Scene(max(time, self.scene.time), [], (), RigStatus.BLIND, zones=self.zones.unknown),
                now,
            )

    @property
    def _is_running(self) -> bool:
        """Whether the timeline follows the clock. Until a frame comes it waits, since a recording may."""
        return self.live and self._stream_time > -math.inf

    def age(self, captured: float, now: float) -> float:
        """Seconds since then. Nobody knows that of a recording, so it is 0."""
        return self._origin + now - captured if self._is_running else 0.0

    def unix_time_ns(self, captured: float, now: float) -> int:
        return time_ns() - round(1e9 * self.age(captured, now))

    def status(self, now: float) -> pb.HostStatus:
        cameras = [
            pb.CameraStatus(
                name=name,
                connected=True,
                frame_rate=link.frame_rate(now),
                latency_s=link.latency_s,
                clock_error_s=link.clock.error_s if link.clock.probes and self.live else None,
                temperature_c=link.temperature_c,
                network=link.hello.network,
                backend=link.hello.backend,
                pictures=link.hello.pictures,
            )
            if link.connected
            else pb.CameraStatus(name=name)
            for name, link in self.links.items()
        ]
        status = f"RIG_STATUS_{self.scene.status.name}"
        return pb.HostStatus(
            status=status,
            frames=self.frames,
            people=len(self.scene.people),
            cameras=cameras,
            take=str(self.recorder.take or ""),
            run_id=self.run_id,
            zones=[zone_message(it, self.zones.outlines[it.name]) for it in self.scene.zones],
            recording_left_s=self.recorder.disk.left_s,
            write_error=self.recorder.disk.error,
        )

    def _tell(self, frame: int | None, scene: Scene, now: float) -> None:
        """A scene from before the last heartbeat, as after a pause of the host, is only recorded."""
        self.now, self._next_heartbeat = now, now + HEARTBEAT_S
        if frame is not None:
            if (period := now - self._last_fused) < SLOWEST_PERIOD_S:
                self._next_heartbeat = now + max(HEARTBEAT_S, 2 * period)
            self._last_fused, self._lag = now, self.age(scene.time, now)
        self._untold += scene.zone_events
        if scene.time >= self.scene.time:
            self.scene = scene._replace(zone_events=self._untold) if self._untold else scene
            self._untold = ()
            for listener in self.listeners:
                listener(frame, self.scene)

    def _begin(self, live: bool, now: float) -> None:
        """Start a stretch of live frames, or a recording, later on the timeline than all before it."""
        start = max(self._stream_time + TAKE_GAP_S, self.scene.time)
        self.live, self._origin = live, max(start - now, 0.0) if live else start
        self.links.clear()
