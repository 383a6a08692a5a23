"""Runs jobs in another process, so that no frame waits for one."""

import logging
import multiprocessing
import os
import signal
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from typing import Any

from steadypose.repair.diagnosis import diagnose
from steadypose.repair.jobs import INLINE_JOB_S, compile_kernels
from steadypose.repair.snapshot import Diagnosis, Snapshot
from steadypose_common.processes import die_with_parent

NICENESS = 10

log = logging.getLogger(__name__)


class Worker:
    """A `Solver`. Use it as a context manager."""

    def __init__(self, *, urgent: bool = False) -> None:
        """Unless it is `urgent`, as for a host that cannot track yet, it leaves the processor to others."""
        self._urgent = urgent
        self.in_step = False
        """Wait for each diagnosis at the stream time of an inline job, so that recordings fuse as offline."""
        self._start_process()

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(BrokenProcessPool, ProcessLookupError):  # nobody waits for the job that it may be in
            os.kill(self._process.result(), signal.SIGTERM)
        self._pool.shutdown(cancel_futures=True)

    def wait_until_ready(self) -> None:
        self._ready.result()

    def give_way(self) -> None:
        """It is urgent no longer."""
        if self._urgent:
            self._urgent = False
            self.submit(_give_way)

    def submit(self, job: Callable[..., Any], *arguments: object) -> Future[Any]:
        try:
            return self._pool.submit(job, *arguments)
        except BrokenProcessPool:
            self._start_process()
            return self._pool.submit(job, *arguments)

    def start(self, snapshot: Snapshot, time: float) -> None:
        self._due = time + INLINE_JOB_S
        self._job: Future[Diagnosis] = self.submit(diagnose, snapshot)

    def poll(self, time: float) -> Diagnosis | None:
        if not (time >= self._due if self.in_step else self._job.done()):
            return None
        try:
            return self._job.result()
        except Exception:  # fusion goes on, and the next job tries again
            log.exception("a calibration job failed")
            return Diagnosis()

    def _start_process(self) -> None:
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _settle_in)
        self._process = self._pool.submit(os.getpid)
        self._ready = self._pool.submit(compile_kernels)  # The host waits for this, so it has full priority.
        if not self._urgent:
            self._pool.submit(_give_way)


def _settle_in() -> None:
    """Leave Ctrl-C to the host, and never outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    die_with_parent()


def _give_way() -> None:
    if hasattr(os, "nice"):
        os.nice(NICENESS)
