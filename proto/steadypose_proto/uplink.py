"""The device's end of `Host.Stream`: flow control, clock probes and reconnection."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import grpc

from steadypose_common.errors import InputError
from steadypose_proto.channels import Credential, open_channel, trouble
from steadypose_proto.transport import LARGEST_PICTURE_BYTES, LIVE_WINDOW, RECORDED_WINDOW
from steadypose_proto.v1 import steadypose_pb2 as pb
from steadypose_proto.v1.steadypose_pb2_grpc import HostStub

RETRY_PAUSE_S = 0.25
LIVE_FAREWELL_S = 1.0  # a live device that stops does not wait longer than this for an absent host
PICTURE_GAP_S = 0.4
"""Aiming pictures are at least this far apart, since the clock probes that ask for them may come in
bursts.
"""

log = logging.getLogger(__name__)


@dataclass
class _Call:
    """The state of one attempt at the stream."""

    ping: pb.Ping | None = None
    welcomed: bool = False
    ended: bool = False
    background: pb.BackgroundMotion | None = None
    """The latest that has been sent in it."""


class Uplink:
    """Sends frames to a host from a thread of its own, and reconnects whenever it must.

    Live, a frame that has not left yet gives way to the next. From a recording, `send` blocks while
    the host is behind, and unacknowledged frames are sent again after a reconnection. Use it as a
    context manager: a clean exit waits until the host has the whole recording.
    """

    def __init__(
        self,
        address: str,
        hello: pb.Hello,
        clock_ns: Callable[[], int] = time.perf_counter_ns,
        *,
        credential: Credential | None = None,
        thermometer: Callable[[], float | None] = lambda: None,
    ) -> None:
        self.calibration: pb.Calibration | None = None
        """The latest that the host has sent."""
        self.hints: deque[pb.Hints] = deque(maxlen=1)
        """The same, until it is taken."""
        self.wants_picture = False
        """Whether the host waits for `show`. It never does unless the hello offers pictures."""
        self._picture: bytes | None = None
        self._next_picture = 0.0
        self._address = address
        self._hello = hello
        self._clock_ns = clock_ns
        self._live = hello.timebase == pb.TIMEBASE_LIVE
        self._window = LIVE_WINDOW if self._live else RECORDED_WINDOW
        self._channel = open_channel(address, credential)
        self._thermometer, self._temperature_c = thermometer, thermometer()
        self._changed = threading.Condition()
        self._unsent: deque[pb.Frame] = deque(maxlen=1 if self._live else None)
        self._unacknowledged: deque[pb.Frame] = deque()
        self._background: pb.BackgroundMotion | None = None
        self._source_ended = False
        self._closed = threading.Event()
        self._refusal: str | None = None
        self._last_report = ""
        self._thread = threading.Thread(target=self._keep_connected, name="uplink", daemon=True)

    def __enter__(self) -> "Uplink":
        self._thread.start()
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type is None:
                with self._changed:
                    self._source_ended = True
                    self._changed.notify_all()
                self._thread.join(LIVE_FAREWELL_S if self._live else None)
                self._raise_if_refused()
        finally:
            with self._changed:
                self._closed.set()
                self._channel.close()
            self._thread.join()

    def send(self, frame: pb.Frame) -> None:
        """Queue a frame. Raises `InputError` once the host has refused this device for good."""
        with self._changed:
            self._changed.wait_for(lambda: self._refusal or len(self._unsent) < self._window)
            self._raise_if_refused()
            self._unsent.append(frame)
            if self._live and frame.HasField("background"):
                self._background = frame.background
            self._changed.notify_all()

    def show(self, jpeg: bytes) -> None:
        """Send an aiming picture, if the host waits for one."""
        with self._changed:
            if self.wants_picture and len(jpeg) <= LARGEST_PICTURE_BYTES:
                self._picture, self._next_picture = jpeg, time.perf_counter() + PICTURE_GAP_S
                self._changed.notify_all()
            self.wants_picture = False

    def _raise_if_refused(self) -> None:
        if self._refusal:
            raise InputError(f"the host at {self._address} refused {self._hello.camera}: {self._refusal}")

    def _keep_connected(self) -> None:
        while not self._stream_once() and not self._closed.wait(RETRY_PAUSE_S):
            pass

    def _stream_once(self) -> bool:
        """Run one call. Returns whether there is no point in another."""
        call = _Call()
        try:
            with self._changed:
                if self._closed.is_set():
                    return True
                replies = HostStub(self._channel).Stream(self._requests(call))
            for reply in replies:
                self._receive(call, reply)
                if reply.HasField("ping"):
                    self._temperature_c = self._thermometer()  # for the next pong: this one must not wait
        except grpc.RpcError as error:
            if error.code() in (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.PERMISSION_DENIED):
                self._refusal = error.details()
            elif not self._closed.is_set():
                self._report(f"waiting for the host at {self._address}: {trouble(error)}")
                return False
        finally:
            with self._changed:
                call.ended, self.wants_picture, self._picture = True, False, None
                if not self._live:
                    self._unsent.extendleft(reversed(self._unacknowledged))
                self._unacknowledged.clear()
                self._changed.notify_all()
        return True

    def _receive(self, call: _Call, reply: pb.HostMessage) -> None:
        with self._changed:
            if reply.HasField("ping"):
                call.ping = reply.ping
                is_due = self._hello.pictures and time.perf_counter() >= self._next_picture
                self.wants_picture = is_due and reply.ping.wants_picture
                self._report(f"connected to the host at {self._address}")
            elif reply.HasField("calibration"):
                if self.calibration not in (None, reply.calibration) or reply.calibration.state != "sound":
                    log.info(
                        "%s: the host has a new calibration: %s", self._hello.camera, reply.calibration.state
                    )
                self.calibration = reply.calibration
            elif reply.HasField("hints"):
                self.hints.append(reply.hints)
            elif reply.HasField("ack"):
                while self._unacknowledged and self._unacknowledged[0].number <= reply.ack.number:
                    self._unacknowledged.popleft()
            self._changed.notify_all()

    def _requests(self, call: _Call) -> Iterator[pb.DeviceMessage]:
        message = pb.DeviceMessage(hello=self._hello)
        while not message.HasField("goodbye"):
            yield message
            with self._changed:
                while not call.ended and (ready := self._next_message(call)) is None:
                    self._changed.wait()
                if call.ended:
                    return
                assert ready is not None
                message = ready
                self._changed.notify_all()
        yield message

    def _next_message(self, call: _Call) -> pb.DeviceMessage | None:
        if call.ping is not None:
            pong = pb.Pong(
                host_time_ns=call.ping.host_time_ns,
                device_time_ns=self._clock_ns(),
                temperature_c=self._temperature_c,
            )
            call.ping, call.welcomed = None, True
            return pb.DeviceMessage(pong=pong)
        if call.welcomed and self._unsent and len(self._unacknowledged) < self._window:
            self._unacknowledged.append(self._unsent.popleft())
            message = pb.DeviceMessage(frame=self._unacknowledged[-1])
            if self._background is not call.background and self._background is not None:
                call.background = self._background  # its own frame may have been dropped
                message.frame.background.CopyFrom(self._background)
            return message
        if self._picture:
            picture, self._picture = pb.AimingPicture(jpeg=self._picture), None
            return pb.DeviceMessage(picture=picture)
        if call.welcomed and self._source_ended and not self._unsent:
            return pb.DeviceMessage(goodbye=pb.Goodbye())
        return None

    def _report(self, state: str) -> None:
        """Log changes of state only, since a host may stay away for hours."""
        if state != self._last_report:
            self._last_report = state
            log.info("%s: %s", self._hello.camera, state)
