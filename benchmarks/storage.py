"""What a host writes in a day, and a simulated week under a retention."""

import math
import multiprocessing
import os
import signal
import tempfile
from collections.abc import Callable
from dataclasses import replace
from multiprocessing.queues import SimpleQueue
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.load import memory_mb
from benchmarks.report import Report
from steadypose import Fuser, Scene
from steadypose.live.housekeeping import tidy
from steadypose.live.hub import Hub
from steadypose.live.run import Run
from steadypose.runs.disk import HostDisk
from steadypose.runs.folder import fresh_folder
from steadypose.runs.lines import DECIMALS
from steadypose.runs.reading.run import StoredRun
from steadypose.runs.recorder import Recorder
from steadypose.runs.recording import is_expendable
from steadypose.runs.retention import DAY_S, Retention
from steadypose.simulation import Shutter, Simulation, crowd, faults, ring_rig
from steadypose.timing.intake import SKELETON
from steadypose_proto.codec import Codec, make_hello
from steadypose_proto.skeletons import BLAZEPOSE21

RATE = 30
LATENCY_S = 0.01
EPOCH_S = 1.8e9
"""Simulated time begins at this time of the wall clock."""


class SimulatedHost:
    """A recording host without its sockets, in simulated time."""

    def __init__(
        self, out: Path, retention: Retention | None = None, now: float = 0.0, cameras: int = 4
    ) -> None:
        self.now, self.rig, self.retention = now, ring_rig(cameras), retention or Retention(out)
        self.folder, self.disk = fresh_folder(out / "run-simulated"), HostDisk(out, clock=lambda: self.now)
        fuser = Fuser(self.rig, SKELETON)
        recorder = Recorder(self.folder, self.disk, self.rig, retention=retention, clock=lambda: self.now)
        self.hub = Hub(Run(fuser, self.folder, None, recorder, poses=False))
        recorder.start_continuous()

    def watch(self, simulation: Simulation, seconds: float) -> None:
        """Unsynchronised devices connect, stream for so long, and go."""
        start, frames, links = self.now, [], []
        rng = np.random.default_rng(simulation.seed)
        for name, camera in self.rig.items():
            hello = make_hello(name, camera.size, simulation.skeleton, RATE, live=True)
            links.append(link := self.hub.connect(hello, lambda: None, start))
            link.clock.add(start, start, start)
            codec, times = Codec(hello), Shutter.unsynchronised(RATE, rng).times(seconds)
            for number, (at, view) in enumerate(
                zip(start + times, simulation.views(name, times), strict=True)
            ):
                frames.append((float(at), link, codec.encode(number, round(1e9 * at), view)))
        for at, link, frame in sorted(frames, key=lambda it: it[0]):
            self.now = at + LATENCY_S
            self.hub.receive(link, frame, self.now)
        for link in links:
            self.hub.disconnect(link, self.now)

    def wait(self, until: float, step_s: float) -> None:
        while self.now < until:
            self.now = min(self.now + step_s, until)
            self.hub.advance(self.now)

    def tidy(self) -> None:
        """Files that were just written get the simulated time."""
        for path in self.folder.glob("*.mcap"):
            if not path.stat().st_mtime.is_integer():
                os.utime(path, (stamp := int(EPOCH_S + self.now), stamp))
        tidy(self.disk, self.retention, self.hub.recorder, EPOCH_S + self.now, self.now)


def wavering_scores(shots: faults.Shots, rng: np.random.Generator) -> faults.Shots:
    """A real network's scores differ in every frame, and so take room."""
    factors = np.ones(shots.keypoints.shape)
    factors[..., 2] = rng.normal(0.85, 0.04, factors.shape[:-1]).clip(0.3, 1)
    return replace(shots, keypoints=shots.keypoints * factors)


def daily_gb(out: Path, simulation: Simulation, seconds: float) -> tuple[float, int]:
    """What a day of this takes, and in how many scenes the stored people differ from what subscribers got."""
    host, live = SimulatedHost(out), dict[int | None, Scene]()
    host.hub.listeners.append(live.__setitem__)
    host.watch(simulation, seconds)
    host.hub.run.close()
    replayed = dict(StoredRun(host.folder).scenes())
    wrong = sum(
        _bytes(scene) != _bytes(replayed[frame]) for frame, scene in live.items() if frame is not None
    )
    return _size(host.folder, lambda path: True) / seconds * DAY_S / 1e9, wrong


def _bytes(scene: Scene) -> list[object]:
    """Joints count to the tenth of a millimetre to which results have them."""
    people = ((it.id, np.round([it.joints, it.raw_joints], DECIMALS) + 0.0) for it in scene.people)
    return [scene.time, scene.status, *((id, np.nan_to_num(it, nan=1e9).tobytes()) for id, it in people)]


def _size(folder: Path, counts: Callable[[Path], bool]) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file() and counts(path))


class Hour(NamedTuple):
    memory_mb: float
    handles: int
    held_bytes: int
    oldest_s: float
    is_writing: bool


def _live(
    out: Path, limits: tuple[float, float], hours: range, visit_s: float, full: range, log: SimpleQueue[Hour]
) -> None:
    """Each hour has one visit. In the `full` hours no file can grow. The process ends by `kill -9`."""
    import resource

    host = SimulatedHost(out, Retention(out, *limits), 3600.0 * hours.start)
    for hour in hours:
        resource.setrlimit(resource.RLIMIT_FSIZE, (0 if hour in full else -1, -1))
        if hour % 24 == 12:
            host.hub.record(f"noon {hour // 24}")
        host.watch(Simulation(host.rig, crowd(3, visit_s, seed=hour), faults.realistic(), seed=hour), visit_s)
        if hour % 24 == 12:
            host.hub.record(None)
        host.tidy()
        files = [path.stat() for path in out.rglob("*.mcap") if is_expendable(path)]
        oldest_s = EPOCH_S + host.now - min((it.st_mtime for it in files), default=math.inf)
        handles, held = len(list(Path("/proc/self/fd").iterdir())), sum(it.st_size for it in files)
        log.put(
            Hour(
                memory_mb(os.getpid()),
                handles,
                held,
                oldest_s,
                any(it.st_mtime >= EPOCH_S + 3600 * hour for it in files),
            )
        )
        if hour != hours[-1]:
            host.wait(3600.0 * (hour + 1), 60)
    os.kill(os.getpid(), signal.SIGKILL)


def week(out: Path, limits: tuple[float, float], visit_s: float, days: int = 7) -> list[list[Hour]]:
    """The hours of two hosts: one is killed on the second day, and the next has a full disk for a while."""
    context, lives = multiprocessing.get_context("spawn"), []
    for hours in (range(30), range(30, 24 * days)):
        log: SimpleQueue[Hour] = context.SimpleQueue()
        process = context.Process(target=_live, args=(out, limits, hours, visit_s, range(40, 46), log))
        process.start()
        process.join()
        lives.append([log.get() for _ in hours if not log.empty()])
    return lives


def run(report: Report, *, quick: bool) -> None:
    seconds = 30 if quick else 300
    scene = Simulation(ring_rig(), crowd(3, seconds), faults.realistic())
    wavering = replace(scene, steps=(*scene.steps, wavering_scores))
    with tempfile.TemporaryDirectory() as name:
        for title, simulation, most in (
            ("four cameras and three people", scene, 4.0),
            ("  with scores that waver", wavering, 4.0),
            ("  and with 21 joints", replace(wavering, skeleton=BLAZEPOSE21), math.inf),
        ):
            gigabytes, wrong = daily_gb(Path(name) / "day", simulation, seconds)
            report.figure(f"{title}, GB a day", gigabytes, most=most)
            report.figure("    scenes that are read otherwise than published", wrong, most=0)
        visit_s, days = (0.5, 3) if quick else (4, 7)
        limits = 1.5, visit_s * 1.2e-3  # the first is reached while few people come, and else the second
        first, second = week(out := Path(name) / "week", limits, visit_s, days)
        hours, middle = first + second, second[len(second) // 2]
        report.figure("hours lived through a kill and a full disk", len(hours), least=24 * days)
        report.figure(
            "  memory gained over the second host's second half, MB",
            second[-1].memory_mb - middle.memory_mb,
            most=5,
        )
        report.figure(
            "  most file handles, less the first hour's",
            max(it.handles for it in second) - second[0].handles,
            most=1,
        )
        report.figure(
            "  most recording held, as a share of --keep-gb",
            max(it.held_bytes for it in hours) / limits[1] / 1e9,
            most=1,
        )
        report.figure(
            "  oldest file, as a share of --keep-days",
            max(it.oldest_s for it in hours) / limits[0] / DAY_S,
            most=1,
        )
        report.figure("  named takes left", len(list(out.glob("*/noon*.mcap"))), least=days)
        report.figure("  recording at the end", hours[-1].is_writing, least=1)
