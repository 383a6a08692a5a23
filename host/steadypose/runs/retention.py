"""Deletes the oldest files of a host's continuous recording, where the user has asked for that."""

import logging
import math
from contextlib import suppress
from pathlib import Path

from steadypose.runs.recording import SUFFIX, is_expendable

DAY_S = 86400.0
FILES_KEPT = 16
"""What is kept is split into at least so many files, so that little more than the limit is ever there."""
UNSET_CLOCK_S = 1.5e9
"""A file from before 2017 was written before the clock had been set. Its age is not known."""

log = logging.getLogger(__name__)


class Retention:
    """Only a file that says itself that it is continuous is ever deleted, and not one moved or renamed."""

    def __init__(self, out: Path, days: float | None = None, gigabytes: float | None = None) -> None:
        self.seconds = DAY_S * days if days else math.inf
        self.size = 1e9 * gigabytes if gigabytes else math.inf
        self.held = 0
        """Bytes of the continuous recording, after the last sweep."""
        self._out = out
        self._continuous: dict[tuple[Path, int, int], bool] = {}

    @property
    def is_limited(self) -> bool:
        return min(self.seconds, self.size) < math.inf

    def growth(self, bytes_a_s: float) -> float:
        """By how many bytes the continuous recording will still grow, at this rate."""
        return min(self.size, self.seconds * bytes_a_s) * (1 + 1 / FILES_KEPT) - self.held

    def sweep(self, unix_time: float, writing: Path | None = None) -> None:
        """The file that the host is `writing` stays."""
        if not self.is_limited:
            return
        known, self._continuous, files = self._continuous, {}, []
        for path in self._out.glob(f"run-*/recording*{SUFFIX}"):
            with suppress(OSError):  # it may have just been moved away
                key = path, (stat := path.lstat()).st_size, stat.st_mtime_ns
                self._continuous[key] = known[key] if key in known else is_expendable(path)
                if self._continuous[key] and not (path.is_symlink() or path.parent.is_symlink()):
                    files.append((stat.st_mtime, len(path.name), path, stat.st_size))
        held = sum(size for *_, size in files)
        for written, _, path, size in sorted(files):
            is_old = UNSET_CLOCK_S < written < unix_time - self.seconds
            if path != writing and (is_old or held > self.size):
                try:
                    path.unlink(missing_ok=True)
                    held -= size
                except OSError as error:
                    log.error("%s could not be deleted: %s", path, error.strerror)
        self.held = held
