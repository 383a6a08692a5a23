"""Simulated cameras as devices: their own frame rates and clocks, and the real protocol over gRPC."""

import threading
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from steadypose.simulation.scenes import Simulation
from steadypose_common.arrays import Floats
from steadypose_proto.channels import Credential
from steadypose_proto.codec import Codec, make_hello
from steadypose_proto.uplink import Uplink

CONNECT_S = 0.5
"""The devices have this long to reach the host before the scene starts."""


@dataclass(frozen=True)
class Shutter:
    """When a camera takes its pictures, and what its clock says then."""

    rate: float = 30.0
    phase_s: float = 0.0
    clock_offset_s: float = 0.0
    clock_drift: float = 0.0
    """The clock gains so many seconds each second: 50e-6 for an ordinary crystal."""
    clock_step: tuple[float, float] = (0.0, 0.0)
    """When its clock is set, and by how many seconds."""

    @classmethod
    def unsynchronised(cls, rate: float, rng: np.random.Generator) -> "Shutter":
        """A random phase, and a clock that is hours off and drifts."""
        return cls(rate, rng.uniform(0, 1 / rate), rng.uniform(0, 24 * 3600), rng.normal(0, 50e-6))

    def times(self, duration_s: float) -> Floats:
        return np.arange(self.phase_s, duration_s - 1e-9, 1 / self.rate)

    def clock_ns(self, true_s: float) -> int:
        step_s = self.clock_step[1] * (true_s >= self.clock_step[0])
        return round(1e9 * (self.clock_offset_s + step_s + true_s * (1 + self.clock_drift)))


def play(
    simulation: Simulation,
    address: str,
    duration_s: float,
    shutters: Mapping[str, Shutter] | None = None,
    *,
    live: bool = True,
    credentials: Mapping[str, Credential] | None = None,
    stop: threading.Event | None = None,
    pictures: Mapping[str, bytes] | None = None,
) -> float:
    """Stream the scene to a host, from the cameras in `shutters` or else from all, until it ends or `stop`.

    Live devices keep to real time; others send a recording as fast as the host takes it. Those in
    `pictures` show that JPEG when asked. Returns the Unix time at which a live scene started.
    """
    shutters = shutters or dict.fromkeys(simulation.rig, Shutter())
    start, start_unix = time.perf_counter() + CONNECT_S, time.time() + CONNECT_S
    stopped = stop or threading.Event()

    def device(name: str, shutter: Shutter) -> None:
        hello = make_hello(name, simulation.rig[name].size, simulation.skeleton, shutter.rate, live=live)
        hello.network = hello.backend = "simulated"
        picture = (pictures or {}).get(name, b"")
        hello.pictures = bool(picture)
        codec, times = Codec(hello), shutter.times(duration_s)
        key = (credentials or {}).get(name)
        with Uplink(
            address, hello, lambda: shutter.clock_ns(time.perf_counter() - start), credential=key
        ) as uplink:
            for number, (at, view) in enumerate(zip(times, simulation.views(name, times), strict=True)):
                frame = codec.encode(number, shutter.clock_ns(at) if live else round(1e9 * at), view)
                if stopped.wait(start + at - time.perf_counter() if live else 0):
                    return
                uplink.send(frame)
                uplink.show(picture)

    with ThreadPoolExecutor(len(shutters)) as threads:
        try:
            list(threads.map(device, shutters, shutters.values()))
        finally:
            stopped.set()
    return start_unix
