"""The process that reads a camera. A read can block for ever, and only a process can be ended then."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from multiprocessing.shared_memory import SharedMemory
from pathlib import Path
from typing import Any

import numpy as np

from steadypose_common.arrays import Image
from steadypose_common.errors import InputError
from steadypose_device.capture.drivers import CameraSpec, Route, Stamps, open_camera

PROCESS_NAME = "steadypose capture"
OPENING_S = 20.0
"""Each route may take this long. It covers the process's start, and a stream whose key frames are 10 s apart.
"""
HUNG_S = 2.0
"""A camera that gives nothing for this long has hung."""
HUNG_FRAMES = 4
"""A slow camera is also given the time of so many frames."""
RELEASE_S = 3.0
"""The driver has this long to let go of the camera. Argus may serve nobody after a client that did not."""
POLL_S = 0.05
"""How soon the process notices that it is to end."""
ASSUMED_RATE = 30.0  # for cameras that do not say; the host measures the real rate anyway


class Capture(ExitStack):
    """One run of the process. Pictures come through shared memory, one at a time."""

    def __init__(self, spec: CameraSpec, route: Route) -> None:
        super().__init__()
        self.route, self._label, context = route, spec.label, multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(spec, route, theirs), name=PROCESS_NAME, daemon=True)
        with ExitStack() as opened:
            with theirs, _where_a_child_can_start():
                process.start()
            opened.callback(self._pipe.close)
            opened.callback(_end, process)
            rate, self.shape = self._receive(OPENING_S)
            self.frame_rate = rate if 0 < rate < float("inf") else spec.frame_rate or ASSUMED_RATE
            self._memory = SharedMemory(create=True, size=int(np.prod(self.shape)))
            self.callback(self._memory.unlink)
            self.callback(self._memory.close)
            self.push(opened.pop_all())

    def images(self) -> Iterator[tuple[int, Image]]:
        while True:
            with suppress(OSError):  # receiving says what became of the process
                self._pipe.send(self._memory.name)
            time_ns = self._receive(max(HUNG_S, HUNG_FRAMES / self.frame_rate))
            yield time_ns, np.ndarray(self.shape, np.uint8, self._memory.buf).copy()

    def _receive(self, patience_s: float) -> Any:
        try:
            if not self._pipe.poll(patience_s):
                raise InputError(f"{self._label} has given no picture for {patience_s:g} s")
            message = self._pipe.recv()
        except (EOFError, OSError):
            raise InputError(f"{self._label} stopped delivering pictures") from None
        if isinstance(message, InputError):
            raise message
        return message


def _end(process: BaseProcess) -> None:
    process.terminate()
    process.join(RELEASE_S)
    process.kill()
    process.join()


@contextmanager
def _where_a_child_can_start() -> Iterator[None]:
    """A spawned process enters our working folder by its path, which `sudo -u` may have closed to us."""
    with ExitStack() as back:
        try:
            os.chdir(Path.cwd())
        except OSError:
            with suppress(OSError):  # where even this fails, no relative path worked before either
                back.callback(os.close, here := os.open(".", os.O_RDONLY))
                back.callback(os.fchdir, here)
            os.chdir("/")
        yield


def _serve(spec: CameraSpec, route: Route, pipe: Connection) -> None:
    """The process's main thread. It opens the camera, since macOS asks for permission from no other."""
    ending, parent = threading.Event(), multiprocessing.parent_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: ending.set())
    os.environ.pop("DISPLAY", None)  # Argus needs the GPU's own EGL display, and not one that SSH forwards
    os.dup2(2, 1)  # Argus prints its modes, which are no part of a command's output

    def watch() -> None:
        """This thread stays out of the driver, so that it can always end the process."""
        while parent and parent.is_alive() and not ending.is_set():
            time.sleep(POLL_S)
        ending.set()
        time.sleep(RELEASE_S)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
    _read(spec, route, pipe, ending)
    os._exit(0)


def _read(spec: CameraSpec, route: Route, pipe: Connection, ending: threading.Event) -> None:
    """It reads on while no picture is wanted, so that none goes stale."""
    stamp, memory, shape = Stamps(), None, None
    with suppress(EOFError, ConnectionError):  # the parent has gone
        try:
            rate, images = open_camera(spec, route)
            with closing(images):
                for camera_s, image in images:
                    time_ns = round(1e9 * stamp(camera_s))
                    if shape is None:
                        pipe.send((rate, shape := image.shape))
                    if image.shape != shape or ending.is_set():
                        return
                    if pipe.poll():
                        name = pipe.recv()
                        memory = memory or SharedMemory(name)
                        np.ndarray(shape, np.uint8, memory.buf)[:] = image
                        pipe.send(time_ns)
        except InputError as error:
            pipe.send(error)
