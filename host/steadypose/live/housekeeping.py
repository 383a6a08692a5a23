"""Looks after a host's disk from a thread of its own, since deleting a file would hold up frames."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from steadypose.runs.disk import HostDisk
from steadypose.runs.recorder import Recorder
from steadypose.runs.retention import Retention

ROUND_S = 2.0
BUSY_SHARE = 0.02
"""The most of its time that it works, where there are many files."""


def tidy(disk: HostDisk, retention: Retention, recorder: Recorder, unix_time: float, now: float) -> None:
    retention.sweep(unix_time, recorder.writing)
    disk.measure(now)
    is_bounded = recorder.is_continuous and retention.growth(disk.rate) < disk.room
    if disk.rate > 0 and not disk.error:
        disk.left_s = math.inf if is_bounded else max(disk.room, 0) / disk.rate
    else:
        disk.left_s = 0.0 if disk.error else None


@contextmanager
def housekeeping(disk: HostDisk, retention: Retention, recorder: Callable[[], Recorder]) -> Iterator[None]:
    def work() -> None:
        pause_s = 0.0
        while not done.wait(pause_s):
            start = time.perf_counter()
            with suppress(OSError):  # a disk that cannot be read cannot be written, and that is reported
                tidy(disk, retention, recorder(), time.time(), start)
            pause_s = max(ROUND_S, (time.perf_counter() - start) / BUSY_SHARE)

    done, thread = threading.Event(), threading.Thread(target=work, name="housekeeping", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
