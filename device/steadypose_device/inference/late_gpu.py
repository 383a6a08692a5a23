"""Notices a GPU that comes after its device has started on the CPU, as when CUDA is late at boot."""

import subprocess
import sys
import threading
import time
from contextlib import suppress

FIRST_PAUSE_S = 2.0
LONGEST_PAUSE_S = 120.0
_PROBE = "import pycuda.driver as cuda; cuda.init(); cuda.Device(0).retain_primary_context()"
"""This runs in a process of its own, since CUDA keeps its first failure for the life of one."""


def gpu_arrival() -> threading.Event:
    """An event that is set once CUDA works."""
    arrival = threading.Event()

    def watch() -> None:
        pause_s = FIRST_PAUSE_S
        while not arrival.is_set():
            time.sleep(pause_s)
            pause_s = min(2 * pause_s, LONGEST_PAUSE_S)
            with suppress(subprocess.SubprocessError):
                subprocess.run([sys.executable, "-c", _PROBE], capture_output=True, check=True, timeout=60)
                arrival.set()

    threading.Thread(target=watch, name="late GPU", daemon=True).start()
    return arrival
