"""The calls of `steadypose.v1.Host`, around a `LinkManager`, on one event loop."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import grpc
from google.protobuf.message import DecodeError

from steadypose.core.scene import Scene
from steadypose.live.access import AccessControl, Context, Denied
from steadypose.live.authority import CAMERA, OPERATOR, SUBSCRIBER
from steadypose.live.links import HEARTBEAT_S, Busy, Link, LinkManager, TooFast
from steadypose.live.subscriptions import Subscription
from steadypose.runs.messages import scene_message
from steadypose_common.errors import InputError
from steadypose_proto.codec import PROTOCOL_VERSION
from steadypose_proto.transport import MAX_AGE_S
from steadypose_proto.v1 import steadypose_pb2 as pb

FIRST_PROBES = 8
"""Clock probes that are sent back to back, so that a new device's times are good at once."""
PROBE_INTERVAL_S = 0.5
"""Clock probes are this far apart as a rule."""
PROBE_GAP_S = 0.05
"""They are never nearer than this."""
HELLO_TIMEOUT_S = 10.0
MOST_SUBSCRIBERS = 64
WALL_STEP_NS = 10_000_000
"""A smaller change between the two clocks comes from not reading them at once."""
QUIET_S = 10.0
"""Refusals are logged at most once in this time."""

_CODES = {
    InputError: grpc.StatusCode.INVALID_ARGUMENT,
    DecodeError: grpc.StatusCode.INVALID_ARGUMENT,
    Denied: grpc.StatusCode.PERMISSION_DENIED,
    Busy: grpc.StatusCode.ABORTED,
    TooFast: grpc.StatusCode.RESOURCE_EXHAUSTED,
    asyncio.TimeoutError: grpc.StatusCode.DEADLINE_EXCEEDED,
}

log = logging.getLogger(__name__)


class _Closed(Busy):
    """The host has ended a call, through no fault of its device."""


class HostService:
    def __init__(self, hub: LinkManager, access: AccessControl, on_progress: Callable[[], None]) -> None:
        self._hub, self._access, self._on_progress = hub, access, on_progress
        self._loop = asyncio.get_running_loop()
        self._started_ns, self._wall_offset_ns = time.perf_counter_ns(), 0
        self._subscribers: list[Subscription] = []
        self._stopping = False
        self._alarm = self._loop.call_soon(self._ring)
        self._alarm_time = self._next_look = self._next_complaint = 0.0
        self._revocations = 0
        self.failure: asyncio.Future[None] = self._loop.create_future()
        """It only ever ends in a fault of the host's own."""
        hub.listeners.append(self._publish)

    def serve(self, hub: LinkManager) -> None:
        """Go on with another hub. Devices and subscribers stay connected."""
        hub.take_over(self._hub)
        hub.listeners.insert(0, self._publish)
        self._hub = hub

    def stop(self) -> None:
        self._stopping = True
        self._alarm.cancel()
        for subscription in self._subscribers:
            subscription.news.set()
        for link in self._hub.links.values():
            link.wake()

    async def status(self) -> pb.HostStatus:
        status = self._hub.status(self._now())
        status.protocol_version, status.unix_time_ns = PROTOCOL_VERSION, time.time_ns()
        status.subscribers = len(self._subscribers)
        return status

    def _now(self) -> float:
        return (time.perf_counter_ns() - self._started_ns) / 1e9

    def _unix_time_ns(self, at: float) -> int:
        """It only goes back when the wall clock is set back."""
        offset_ns = time.time_ns() - time.perf_counter_ns()
        if abs(offset_ns - self._wall_offset_ns) > WALL_STEP_NS:
            self._wall_offset_ns = offset_ns
        return self._wall_offset_ns + self._started_ns + round(1e9 * at)

    def _ring(self) -> None:
        self._alarm_time = math.inf
        try:
            self._hub.advance(self._now())
        except Exception as error:
            self._fail(error)
        self._set_alarm()

    def _set_alarm(self) -> None:
        if self._hub.deadline < self._alarm_time and not self._stopping:
            self._alarm.cancel()
            self._alarm_time = self._hub.deadline
            self._alarm = self._loop.call_later(self._alarm_time - self._now(), self._ring)

    def _fail(self, error: Exception) -> None:
        """A fault of the host's own must end it, and not pass for one device's."""
        self.stop()
        if not self.failure.done():
            self.failure.set_exception(error)

    @asynccontextmanager
    async def _refusing(self, context: Context) -> AsyncIterator[None]:
        try:
            self._revocations += self._access.refresh()  # so that someone just enrolled gets in
            yield
        except tuple(_CODES) as error:
            cause = str(error) or "no hello came"
            if not self._stopping and self._now() >= self._next_complaint:
                self._next_complaint = self._now() + QUIET_S
                log.warning("refused %s: %s", context.peer(), cause)
            await context.abort(next(code for kind, code in _CODES.items() if isinstance(error, kind)), cause)

    async def Status(self, _: pb.StatusRequest, context: Context) -> pb.HostStatus:
        async with self._refusing(context):
            self._access.check(context)
        return await self.status()

    async def Record(self, request: pb.RecordRequest, context: Context) -> pb.HostStatus:
        async with self._refusing(context):
            self._access.check(context, OPERATOR)
            self._hub.record(request.take if request.HasField("take") else None)
        return await self.status()

    async def Stream(self, _: object, context: Context) -> None:
        news = asyncio.Event()
        async with self._refusing(context):
            self._access.check(context, CAMERA)
            first = await asyncio.wait_for(context.read(), HELLO_TIMEOUT_S)
            if first is grpc.aio.EOF or not first.HasField("hello"):
                raise InputError("a stream must open with a hello")
            try:
                self._access.check(context, CAMERA, first.hello.camera)
                await self._converse(self._hub.connect(first.hello, news.set, self._now()), news, context)
            except (InputError, Denied, Busy, TooFast) as error:
                if not isinstance(error, _Closed):
                    self._hub.refuse(first.hello.camera, str(error))
                raise

    async def _converse(self, link: Link, news: asyncio.Event, context: Context) -> None:
        """Probe and acknowledge, while another task listens, until the host has all the frames."""
        listener = asyncio.create_task(self._listen(link, context))
        listener.add_done_callback(lambda _: news.set())
        acknowledged, told, probes, probe_timer, probe_due = None, None, link.clock.probes, None, 0.0
        try:
            while True:
                news.clear()
                if listener.done():
                    listener.result()
                if self._stopping or not link.connected or (listener.done() and not link.finished):
                    raise _Closed("the host has closed this call")
                if link.finished and self._hub.acknowledged(link) == link.received:
                    return
                early = link.wants_probe and self._now() >= probe_due - PROBE_INTERVAL_S + PROBE_GAP_S
                if early or self._now() >= probe_due or probes < link.clock.probes < FIRST_PROBES:
                    probes, probe_due = link.clock.probes, self._now() + PROBE_INTERVAL_S
                    link.wants_probe = False
                    ping = pb.Ping(host_time_ns=round(1e9 * self._now()), wants_picture=link.wants_picture)
                    await context.write(pb.HostMessage(ping=ping))
                    if probe_timer:
                        probe_timer.cancel()
                    probe_timer = self._loop.call_later(PROBE_INTERVAL_S, news.set)
                if (calibration := self._hub.calibration(link)) is not told:
                    told = calibration
                    await context.write(pb.HostMessage(calibration=calibration))
                if (number := self._hub.acknowledged(link)) not in (None, acknowledged):
                    acknowledged = number
                    await context.write(pb.HostMessage(ack=pb.Ack(number=number)))
                if hints := link.hints:
                    link.hints = None
                    await context.write(pb.HostMessage(hints=hints))
                await news.wait()
        finally:
            listener.cancel()
            if not self._stopping:
                self._hub.disconnect(link, self._now())
                self._set_alarm()

    async def _listen(self, link: Link, context: Context) -> None:
        checked = self._revocations
        while (message := await context.read()) is not grpc.aio.EOF and link.connected and not self._stopping:
            if checked != (checked := self._revocations):
                self._access.check(context)
            try:
                self._handle(link, message, self._now())
            except (InputError, TooFast):
                raise
            except Exception as error:
                self._fail(error)
            self._set_alarm()
            if link.finished:
                return

    def _handle(self, link: Link, message: pb.DeviceMessage, now: float) -> None:
        match message.WhichOneof("kind"):
            case "frame":
                self._hub.receive(link, message.frame, now)
            case "pong":
                self._hub.probed(link, message.pong, now)
            case "picture":
                link.show(message.picture, now)
            case "goodbye":
                self._hub.finish(link, now)
            case "hello":
                raise InputError("a stream has only one hello")
            case _:  # from a later device
                link.hear(now)

    async def Follow(self, _: object, context: Context) -> None:
        if (request := await context.read()) is not grpc.aio.EOF:
            max_age_s = request.max_age_s if request.max_age_s > 0 else MAX_AGE_S
            await self._feed(Subscription(max_age_s), context, asks=True)

    async def Subscribe(self, _: pb.SubscribeRequest, context: Context) -> None:
        await self._feed(Subscription(None), context, asks=False)

    async def _feed(self, subscription: Subscription, context: Context, *, asks: bool) -> None:
        checked, asked = -1, self._now()
        async with self._refusing(context):
            if len(self._subscribers) >= MOST_SUBSCRIBERS:
                raise TooFast(f"the host serves at most {MOST_SUBSCRIBERS} subscribers")
            self._subscribers.append(subscription)
            try:
                while subscription.waiting or not self._stopping:
                    if checked != (checked := self._revocations):
                        self._access.check(context, SUBSCRIBER)
                    if not subscription.waiting:
                        subscription.news.clear()
                        await subscription.news.wait()
                        continue
                    await context.write(subscription.take(self._now(), asked))
                    if asks and await context.read() is grpc.aio.EOF:
                        return
                    asked = self._now()
            except grpc.aio.InternalError:  # it went away during a write
                return
            finally:
                self._subscribers.remove(subscription)

    def _publish(self, frame: int | None, scene: Scene) -> None:
        """A scene, even a blind one, shows that the whole loop has turned."""
        now = self._now()
        if now >= self._next_look:
            self._next_look = now + HEARTBEAT_S / 2
            self._revocations += self._access.refresh()
            self._on_progress()
        if self._subscribers:
            captured = now - self._hub.age(scene.time, now)
            message = scene_message(frame, scene, self._unix_time_ns(captured))
            message.run_id = self._hub.run_id
            for subscription in self._subscribers:
                subscription.put(message, captured)
