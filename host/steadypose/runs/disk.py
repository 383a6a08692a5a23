"""Writing to a disk that may be full, up to a reserve and within any budget."""

import errno
import logging
import math
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

KEPT_BACK = 0.02
"""The share of a budget that is kept for events, repairs and summaries, which are small and matter most."""
RESERVE_BYTES = 2e9
"""By default this much of the disk stays free, for the same and for the rest of the machine."""
RESERVE_SHARE = 0.05
"""On a small disk, only this share does."""
RESTART_BYTES = 5e6
"""Less room is not worth another file."""
RATE_MEMORY_S = 6 * 3600.0
RETRY_S = 2.0

log = logging.getLogger(__name__)


class WholeWrites:
    """A new file to which each write is appended whole, or not at all."""

    def __init__(self, path: Path) -> None:
        self._file, self.size = path.open("xb", buffering=0), 0

    def write(self, content: bytes) -> None:
        try:
            written = 0
            while written < len(content):
                written += self._file.write(content[written:])
        except OSError:
            os.ftruncate(self._file.fileno(), self._file.seek(self.size))
            raise
        self.size += written

    def close(self) -> None:
        self._file.close()


class Disk:
    """Writes what it is given. A failure is the caller's."""

    error = ""
    """Why files are not being written."""
    left_s: float | None = None
    """Until it has no more room, if that is known."""

    def append(self, file: WholeWrites, content: bytes) -> bool:
        return self.attempt(lambda: file.write(content), len(content))

    def attempt(self, write: Callable[[], object], size: int = 0) -> bool:
        """Returns whether it was written. Only writes of a known `size` stop when the budget is spent."""
        write()
        return True


class HostDisk(Disk):
    """For a live host, whose subscribers matter more than its files: what cannot be written is dropped."""

    def __init__(
        self,
        folder: Path,
        budget_gb: float | None = None,
        reserve_gb: float | None = None,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        """The budget is for all in `folder`, earlier runs included. The reserve stays free on its disk."""
        self._folder, self._budget_gb, self._reserve_gb = folder, budget_gb or math.inf, reserve_gb
        self._clock, self._retry_at, self._retried_at = clock, 0.0, 0.0
        self.rate = 0.0
        """Bytes a second, of late."""
        self._written, self._measured, self._memory_s = 0, (0, math.nan), 0.0
        self.room, self._limit = self._measured_room()

    def attempt(self, write: Callable[[], object], size: int = 0) -> bool:
        if size and self._retry_at:
            if self._clock() < self._retry_at:
                return False
            self.room, self._limit = self._measured_room()
            self._retry_at, self._retried_at = 0.0, self._clock()
        least = min(self._budget_gb * 1e9 * KEPT_BACK, RESTART_BYTES) if self.error else 0
        try:
            if size and max(size, least) > self.room:
                raise OSError(errno.EDQUOT, self._limit)
            write()
        except OSError as error:
            if not self.error:
                log.error("results are not being written: %s", error.strerror)
            self.error, self._retry_at = str(error.strerror), self._clock() + RETRY_S
            return False
        self.room, self._written = self.room - size, self._written + size
        if size and self.error and self._clock() > self._retried_at + RETRY_S / 2:  # not just one line
            log.info("results are being written again")
            self.error = ""
        return True

    def measure(self, now: float) -> None:
        """Update `room` and `rate`. Another thread may call it."""
        self.room, self._limit = self._measured_room()
        (before, then), self._measured = self._measured, (self._written, now)
        if now > then and (self._memory_s or self._measured[0] > before):
            self._memory_s = min(self._memory_s + now - then, max(RATE_MEMORY_S, now - then))
            self.rate += (self._measured[0] - before - self.rate * (now - then)) / self._memory_s

    def _measured_room(self) -> tuple[float, str]:
        """The room in bytes, and what to say once it is used up."""
        total, _, free = shutil.disk_usage(
            next(it for it in (self._folder, *self._folder.parents) if it.exists())
        )
        reserve = (
            min(RESERVE_BYTES, RESERVE_SHARE * total) if self._reserve_gb is None else 1e9 * self._reserve_gb
        )
        used = 0
        for path in self._folder.rglob("*") if self._budget_gb < math.inf else ():
            with suppress(OSError):  # it may have just been moved away
                used += path.lstat().st_size * path.is_file()
        return min(
            (free - reserve, f"the disk is full, but for its reserve of {reserve / 1e9:.2g} GB"),
            (
                self._budget_gb * 1e9 * (1 - KEPT_BACK) - used,
                f"the budget of {self._budget_gb:g} GB for {self._folder} is spent",
            ),
        )
