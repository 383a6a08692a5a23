"""A long-running program's duties to systemd: logs that the journal can rank, readiness and the watchdog."""

import logging
import os
import signal
import socket
import sys
import time
from contextlib import suppress
from typing import ClassVar

_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3, logging.CRITICAL: 2}


class _Lines(logging.Formatter):
    """One line a message, whatever a device calls itself."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        priority = f"<{_PRIORITIES[record.levelno]}>" if "JOURNAL_STREAM" in os.environ else ""
        return priority + "".join(c if c.isprintable() else repr(c)[1:-1] for c in record.message)


class Service:
    """Outside systemd it only logs, and makes SIGTERM an orderly exit."""

    _running: ClassVar["Service | None"] = None

    def __init__(self) -> None:
        handler = logging.StreamHandler()
        handler.setFormatter(_Lines())
        logging.basicConfig(level=logging.INFO, handlers=[handler])
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        self._address = os.environ.pop("NOTIFY_SOCKET", "")  # helpers must not speak for the service
        self._interval_s = int(os.environ.get("WATCHDOG_USEC", 0)) / 4e6
        self._due = 0.0
        Service._running = self

    @property
    def is_managed(self) -> bool:
        """Whether systemd has started it, and so starts it again when it ends."""
        return bool(self._address)

    @classmethod
    def recovering(cls) -> None:
        """Call before each step of a remedy, so that systemd lets it finish. A step has `WatchdogSec`."""
        if cls._running and cls._running._interval_s:
            cls._running._notify("WATCHDOG=1")

    def ready(self, status: str) -> None:
        self._notify(f"READY=1\nSTATUS={' '.join(status.split())}")

    def progress(self) -> None:
        """Call when real work has been done. Without it for `WatchdogSec`, systemd restarts the service."""
        if self._interval_s and (now := time.perf_counter()) >= self._due:
            self._due = now + self._interval_s
            self._notify("WATCHDOG=1")

    def _notify(self, message: str) -> None:
        if self._address:
            address = "\0" + self._address[1:] if self._address[0] == "@" else self._address
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line, suppress(OSError):
                line.sendto(message.encode(), socket.MSG_DONTWAIT, address)
