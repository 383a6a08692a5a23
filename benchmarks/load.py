"""A real host on one core, with TLS and recording, under many devices: throughput, delay and memory."""

import gc
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import grpc
import numpy as np

from benchmarks.report import Report
from steadypose import Rig
from steadypose.live.authority import CAMERA, OPERATOR_KEY, Authority
from steadypose.runs import recording
from steadypose.simulation import Simulation, crowd, faults, hall_rig
from steadypose_proto.channels import Credential, open_channel
from steadypose_proto.codec import Codec, make_hello
from steadypose_proto.skeletons import COCO17
from steadypose_proto.uplink import Uplink
from steadypose_proto.v1 import recording_pb2 as rec
from steadypose_proto.v1 import steadypose_pb2 as pb
from steadypose_proto.v1.steadypose_pb2_grpc import HostStub

RATE = 30
PEOPLE = 10
IN_VIEW = 4


class Load(NamedTuple):
    unsent: int
    """Frames that gave way to the next on their device."""
    unfused: int
    """Frames that reached the host, and went into no instant."""
    instants: float
    """A second."""
    delays_ms: np.typing.NDArray[np.float64]
    busy: float
    """The host's share of its core."""
    memory_mb: float


def _nearest(shots: faults.Shots, _: np.random.Generator) -> faults.Shots:
    distances = np.where(shots.keypoints[..., 2].sum(axis=2) > 10, shots.distances, np.inf)
    return shots.hiding(distances.argsort(axis=1).argsort(axis=1)[..., None] >= IN_VIEW)


def scene(cameras: int, seconds: float) -> Simulation:
    steps = _nearest, faults.noise(2.0), faults.colours()
    return Simulation(hall_rig(cameras, 8.0 if cameras > 8 else 5.0), crowd(PEOPLE, seconds, 3.5), steps)


def memory_mb(pid: int) -> float:
    """Of a process and its helpers, with what they share counted once."""
    own = re.search(r"^Pss:\s*(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.MULTILINE)
    children = (
        it for task in Path(f"/proc/{pid}/task").iterdir() for it in (task / "children").read_text().split()
    )
    return (int(own[1]) / 1e3 if own else 0) + sum(memory_mb(int(child)) for child in children)


def _busy_s(pid: int) -> float:
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def _host(rig: Rig, folder: Path) -> Iterator[tuple[int, str]]:
    """It gets the last core, and this process the others."""
    authority, cores = Authority.create(folder / "keys"), sorted(os.sched_getaffinity(0))
    for name in rig:
        authority.enrol(CAMERA, name, folder / f"{name}.pem")
    rig.save(folder / "rig.toml")
    options = "--calibration", "rig.toml", "--out", "runs", "--keys", "keys", "--listen", "127.0.0.1:0"
    command = "taskset", "-c", str(cores[-1]), sys.executable, "-m", "steadypose", "host", *options
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as host:
        try:
            os.sched_setaffinity(0, cores[:-1] or cores)
            assert host.stdout
            yield host.pid, host.stdout.readline().split()[2].rstrip(",")
        finally:
            host.terminate()
            host.wait()
            os.sched_setaffinity(0, cores)


def load(cameras: int, seconds: float, *, together: bool) -> Load:
    """The shutters open at random phases; or `together`, with one device 10 ms slower than the others."""
    simulation, times = scene(cameras, seconds + 1), np.arange(0, seconds, 1 / RATE)
    phases = np.sort(np.random.default_rng(0).random(cameras)) / RATE * (not together)
    hellos = [make_hello(name, it.size, COCO17, RATE, live=True) for name, it in simulation.rig.items()]
    films = [
        [codec.encode(n, 0, view) for n, view in enumerate(simulation.views(hello.camera, times + phase))]
        for hello, phase in zip(hellos, phases, strict=True)
        for codec in [Codec(hello)]
    ]
    sent, arrived = list[float](), list[float]()
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        pid, address = stack.enter_context(_host(simulation.rig, folder := Path(name)))
        channel = stack.enter_context(open_channel(address, Credential.load(folder / "keys" / OPERATOR_KEY)))

        def subscribe() -> None:
            with suppress(grpc.RpcError):
                scenes = HostStub(channel).Subscribe(pb.SubscribeRequest())
                arrived.extend(time.monotonic() for it in scenes if it.HasField("frame"))

        threading.Thread(target=subscribe, daemon=True).start()
        uplinks = [
            stack.enter_context(Uplink(address, it, credential=Credential.load(folder / f"{it.camera}.pem")))
            for it in hellos
        ]
        gc.freeze()  # a collection here would stall all devices at once
        time.sleep(1 + cameras / 32)
        start, busy_s = time.monotonic(), _busy_s(pid)
        for at, frames in zip(times, zip(*films, strict=True), strict=True):
            for uplink, frame, phase in zip(uplinks, frames, phases, strict=True):
                due = start + at + phase + 0.01 * (together and uplink is uplinks[-1])
                if (wait_s := due - time.monotonic()) > 1e-3:
                    time.sleep(wait_s)
                frame.time_ns = round(1e9 * (start + at + phase - 0.02))  # as after the network's 20 ms
                sent += [time.monotonic()] * (uplink is uplinks[-1])
                uplink.send(frame)
        busy, memory = (_busy_s(pid) - busy_s) / seconds, memory_mb(pid)
        time.sleep(0.3)
        stack.close()
        entries = list(recording.read(next(folder.glob("runs/*/*.mcap"))))
    steps = [it.message for it in entries if isinstance(it.message, rec.Step)]
    names, received, used = {}, set(), set()
    for message, _, sequence, hello in entries:  # a frame may be there again after a checkpoint
        if hello:
            names[sequence] = hello.camera, message.number
            received.add(names[sequence])
        elif isinstance(message, rec.Step):
            used |= {names[it] for view in message.views for it in view.frames}
    delays = [at - began for at, began in zip(arrived, sent, strict=False)]
    return Load(
        len(times) * cameras - len(received),
        len(received - used),
        len(steps) / seconds,
        1000 * np.array(delays),
        busy,
        memory,
    )


def run(report: Report, *, quick: bool) -> None:
    many = load(64, 5 if quick else 60, together=False)
    report.figure("64 devices: frames that the host did not fuse", many.unfused, most=0)
    report.figure("  frames that a device dropped", many.unsent, most=0)
    report.figure("  instants a second", many.instants, least=RATE - 0.5)
    report.figure("  the host's core is busy for, %", 100 * many.busy)
    report.figure("  memory of the host and its worker, MB", many.memory_mb, most=400)
    few = load(8, 5 if quick else 30, together=True)
    report.figure(
        "8 devices: ms from the last view to the subscriber, median", np.median(few.delays_ms), most=2
    )
    report.figure("  99th percentile", np.percentile(few.delays_ms, 99), most=10)
