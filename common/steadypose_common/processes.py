"""Plumbing for our own processes: commands, and their helpers."""

import atexit
import gc
import io
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

HELPER = "STEADYPOSE_HELPER"
"""This variable tells a command that it is to end when its standard input does."""
NICENESS = 10
ENDING_S = 5.0
"""A helper has this long to end in order."""


def prepare_command() -> None:
    """Call before any heavy import."""
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its C core would repeat each error in its own words
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are small, and idle threads would spin
    gc.set_threshold(20_000)  # imports make many objects and no garbage
    atexit.register(gc.freeze)
    # On Windows a pipe has a code page, which lacks most letters.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if os.environ.pop(HELPER, None):
        _end_with_input()


def start_helper(
    package: str, *words: str, settings: Mapping[str, str] | None = None, **streams: Any
) -> "subprocess.Popen[str]":
    """Run one of our commands until `end_helpers`, or until this process is gone, however that went.

    It has a process group of its own, so Ctrl-C reaches only its owner.
    """
    return subprocess.Popen(
        [sys.executable, "-m", package, *words],
        stdin=subprocess.PIPE,
        env={**os.environ, **(settings or {}), HELPER: "1", "PYTHONIOENCODING": "utf-8"},
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        **streams,
    )


def lower_priority(pid: int) -> None:
    """Let another process give way to this one, where the system allows that."""
    if hasattr(os, "setpriority"):
        os.setpriority(os.PRIO_PROCESS, pid, os.nice(0) + NICENESS)


def end_helpers(helpers: Sequence["subprocess.Popen[str]"]) -> None:
    for pipe in filter(None, (it.stdin for it in helpers)):
        pipe.close()
    for helper in helpers:
        with suppress(subprocess.TimeoutExpired):
            helper.wait(ENDING_S)
        helper.kill()
        helper.wait()


def _end_with_input() -> None:
    # On Windows a read that waits on the standard input itself would hold up the loading of libraries.
    line = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def follow() -> None:
        with suppress(OSError):
            os.read(line, 1)
        signal.raise_signal(signal.SIGTERM)
        time.sleep(ENDING_S)
        os._exit(0)

    threading.Thread(target=follow, daemon=True).start()


def die_with_parent() -> None:
    """End this process as soon as the one that started it is gone, however that went."""
    import multiprocessing

    def follow() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(0)

    threading.Thread(target=follow, daemon=True).start()
