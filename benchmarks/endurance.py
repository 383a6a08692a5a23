"""A host's memory over a simulated day, and what an hour's recording costs to process and export."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.load import memory_mb
from benchmarks.report import Report
from steadypose import Fuser
from steadypose.live.hub import Hub
from steadypose.live.run import Run
from steadypose.runs.disk import Disk
from steadypose.runs.recorder import Recorder
from steadypose.simulation import Simulation, crowd, faults, ring_rig
from steadypose.timing.intake import SKELETON
from steadypose_proto.codec import Codec, make_hello
from steadypose_proto.skeletons import COCO17

RATE = 30


def hosted(
    folder: Path, visits: int, visit_s: float, every_s: float, cameras: int = 4, people: int = 2
) -> list[float]:
    """Run a recording host without its sockets, in simulated time. Returns its memory after each visit.

    For each visit the devices connect anew, and other people come.
    """
    fuser, times = Fuser(rig := ring_rig(cameras), SKELETON), np.arange(0, visit_s, 1 / RATE)
    hub = Hub(Run(fuser, folder, recorder=Recorder(folder, Disk(), rig)))
    hub.recorder.start("take")
    memories = []
    for visit in range(visits):
        start = visit * every_s
        simulation = Simulation(rig, crowd(people, visit_s, seed=visit), faults.realistic(), seed=visit)
        hellos = [make_hello(name, rig[name].size, COCO17, RATE, live=True) for name in rig]
        links, codec = [hub.connect(hello, lambda: None, start) for hello in hellos], Codec(hellos[0])
        for link in links:
            link.clock.add(start, start, start)
        films = zip(*(simulation.views(name, times) for name in rig), strict=True)
        for number, (now, views) in enumerate(zip((start + times).tolist(), films, strict=True)):
            for link, view in zip(links, views, strict=True):
                hub.receive(link, codec.encode(number, round(1e9 * now), view), now + 0.01)
        for link in links:
            hub.disconnect(link, now + 0.02)
        for now in np.arange(start + visit_s, start + every_s, 0.25).tolist():
            hub.advance(now)
        memories.append(memory_mb(os.getpid()))
    hub.run.close()
    return memories


def cost(*arguments: object, **environment: str) -> tuple[float, float]:
    """Seconds and peak megabytes of a `steadypose` command."""
    start, command = time.perf_counter(), [sys.executable, "-m", "steadypose", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | environment) as process:
        peak = 0
        while process.poll() is None:  # a child's own account of its peak would begin with ours
            lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            peak = max([peak, *(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))])
            time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, peak / 1e3


def run(report: Report, *, quick: bool) -> None:
    minutes = 1 if quick else 60
    with (
        tempfile.TemporaryDirectory() as name,
        ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool,
    ):
        day, short, long = (Path(tempfile.mkdtemp(dir=name)) for _ in range(3))
        visits = pool.submit(hosted, day, 12 if quick else 144, 2 if quick else 20, 600)
        list(
            pool.map(hosted, (short, long), (max(minutes // 10, 1), minutes), *[(6 if quick else 60, 60)] * 2)
        )
        memories = visits.result()
        report.figure("memory at the end of a simulated day, MB", memories[-1], most=400)
        # It rises and falls by some megabytes from visit to visit, so two single readings say little.
        first, second = map(max, np.array_split(memories, 2))
        report.figure("  its peak in the second half, less that in the first", second - first, most=5)
        for verb, options in (
            ("process", ("take.mcap", "--out", "out")),
            ("export", ("out", "--format", "trc")),
        ):
            (short_s, short_mb), (long_s, long_mb) = (
                cost(verb, *(folder / it if it in ("take.mcap", "out") else it for it in options))
                for folder in (short, long)
            )
            report.figure(f"`{verb}` of {minutes} min of two people, s", long_s)
            report.figure("  its peak memory, MB", long_mb)
            report.figure("  time over that of a tenth as much", long_s / short_s, most=11)
            report.figure("  memory over that of a tenth as much", long_mb / short_mb, most=1.3)
