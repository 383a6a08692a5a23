"""Where a job runs. It is a pure function, so the place changes only when its result arrives."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol

import numpy as np

from steadypose.core.rig import Rig
from steadypose.fusion.rays import rays_through
from steadypose.fusion.records import JOINTS, Detection, Track
from steadypose.fusion.tracker import Tracker
from steadypose.geometry.camera import Camera
from steadypose.kernels.blas import one_blas_thread
from steadypose.kernels.records import new_table
from steadypose.repair.diagnosis import diagnose
from steadypose.repair.schur import Bundle, CameraPoses, reduced_equations
from steadypose.repair.scoring import score_guesses
from steadypose.repair.snapshot import Diagnosis, Snapshot

INLINE_JOB_S = 0.075
"""Stream time after which a job that runs inline takes effect: about what it takes live."""


class Solver(Protocol):
    """Runs one calibration job at a time, and any others that are submitted."""

    def submit(self, job: Callable[..., Any], *arguments: object) -> Future[Any]: ...

    def start(self, snapshot: Snapshot, time: float) -> None: ...

    def poll(self, time: float) -> Diagnosis | None: ...


class Inline:
    """Runs a job on the caller's thread, so that the same input always gives the same output."""

    def submit(self, job: Callable[..., Any], *arguments: object) -> Future[Any]:
        future = Future[Any]()
        with one_blas_thread():
            future.set_result(job(*arguments))
        return future

    def start(self, snapshot: Snapshot, time: float) -> None:
        self._snapshot, self._due = snapshot, time + INLINE_JOB_S

    def poll(self, time: float) -> Diagnosis | None:
        return self.submit(diagnose, self._snapshot).result() if time >= self._due else None


def compile_kernels() -> None:
    """Run every kernel of a job once, so that the first real one does not wait for the compiler."""
    compile_solvers()
    compile_tracker()


def compile_tracker() -> None:
    Tracker(_stand_in())


def compile_solvers() -> None:
    poses = CameraPoses(np.empty((0, 3, 3)), np.empty((0, 3)), *np.empty((3, 0)))
    rows, numbers, vectors = np.empty(0, int), np.empty(0), np.empty((0, 3, JOINTS))
    reduced_equations(
        poses, Bundle(rows, rows, vectors, np.empty((0, JOINTS)), numbers, vectors, vectors, ()), 1.0
    )
    score_guesses(poses, new_table(Detection, 0), numbers, new_table(Track, 0), rows, numbers)
    rays_through(_stand_in()["a"], np.empty((0, 2)))


def _stand_in() -> Rig:
    return Rig(Camera(name, (9, 9), np.eye(3), np.eye(3), np.eye(3)[c]) for c, name in enumerate("ab"))
