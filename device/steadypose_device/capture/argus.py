"""Has nvargus-daemon restarted. It serves every CSI camera, and can stick so that only a restart helps.

The device runs without privileges. Connecting to a socket of `steadypose-argus.socket` makes systemd do it.
"""

import hashlib
import logging
import math
import os
import socket
import time
from contextlib import suppress
from pathlib import Path

from steadypose_common.cache import cache_folder
from steadypose_common.systemd import Service
from steadypose_common.text import write_whole
from steadypose_device.capture.drivers import CameraSpec

RESTART_SOCKET = Path("/run/steadypose-argus.sock")
RESTART_S = 20.0
"""The helper's own time limit is shorter."""
FRESH_S = 10.0
"""A camera that fails this soon after a restart was cut off by it. Two would else take turns for ever."""
FIRST_PAUSE_S = 30.0
"""Restarts that bring no picture are this far apart at first, since each interrupts the other cameras."""
LONGEST_PAUSE_S = 3600.0
"""The pause doubles each time, up to this."""

log = logging.getLogger(__name__)


def can_restart() -> bool:
    return os.access(RESTART_SOCKET, os.W_OK)


def _last_restart(record: Path) -> tuple[float, float]:
    """How long ago it was, and the pause that it asks for."""
    with suppress(OSError, ValueError):
        then_s, pause_s = map(float, record.read_text().split())
        if then_s <= time.perf_counter():  # else it is from before this boot
            return time.perf_counter() - then_s, pause_s
    return math.inf, 0.0


class Argus:
    """Restarts are noted on disk: each camera has its own program, which ends if the camera is missing."""

    def __init__(self, spec: CameraSpec) -> None:
        self._spec = spec
        self._record = cache_folder() / "argus" / hashlib.sha256(spec.source.encode()).hexdigest()[:16]

    def restart(self) -> bool:
        """Returns whether the daemon is fresh, and so whether the camera is worth another try."""
        if not (self._spec.uses_argus and can_restart()):
            return False
        if any(_last_restart(record)[0] < FRESH_S for record in self._record.parent.glob("*")):
            return True
        age_s, pause_s = _last_restart(self._record)
        if age_s < pause_s:
            return False
        log.warning("restarting nvargus-daemon for %s", self._spec.label)
        self._note(time.perf_counter(), min(max(2 * pause_s, FIRST_PAUSE_S), LONGEST_PAUSE_S))
        Service.recovering()
        try:
            with socket.socket(socket.AF_UNIX) as helper:
                helper.settimeout(RESTART_S)
                helper.connect(str(RESTART_SOCKET))
                helper.recv(1)  # it closes the connection when it is done
        except OSError as error:
            log.warning("nvargus-daemon was not restarted: %s", error)
            return False
        return True

    def served(self) -> None:
        """The camera has worked for a while, so its next fault need not wait for a restart."""
        age_s, pause_s = _last_restart(self._record)
        if pause_s:
            self._note(time.perf_counter() - age_s, 0.0)

    def _note(self, then_s: float, pause_s: float) -> None:
        with suppress(OSError):
            self._record.parent.mkdir(parents=True, exist_ok=True)
            write_whole(self._record, f"{then_s} {pause_s}")
