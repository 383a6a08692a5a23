"""Free-running cameras against a synchronised rig, both through the codec and the host's clocks and aligner.

Time is simulated, so the figures do not depend on the machine. Each network trip takes 0.2 ms plus an
exponential 1 ms.
"""

import heapq
import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.datasets import DATA
from benchmarks.report import Report
from steadypose import Fuser, Scene
from steadypose.live.hub import Hub
from steadypose.live.run import Run
from steadypose.live.service import FIRST_PROBES
from steadypose.simulation import Motion, Shutter, Simulation, faults, from_bvh, ring_rig
from steadypose.timing.intake import SKELETON
from steadypose_proto.codec import Codec, make_hello
from steadypose_proto.v1 import steadypose_pb2 as pb

RATE = 30
MIXED_RATES = (25, 30, 60, 30)
FREE_RIGS = {
    f"free-running at {RATE} fps": (RATE,) * len(MIXED_RATES),
    "free-running at mixed rates": MIXED_RATES,
}
NOISE_PX = 2.0
RUNS = ("02_03", "09_01", "16_35")
DURATION_S = 1.2
START_S = 1.0


class TimingOutcome(NamedTuple):
    error_m: float
    """This is the mean over unsmoothed joints, against the truth at the time that the scene states."""
    longest_wait_s: float
    """The wait lasts from an instant to its scene, less the network trip of the frame that completed it."""


def stream(simulation: Simulation, shutters: dict[str, Shutter], rng: np.random.Generator) -> TimingOutcome:
    fused: list[tuple[float, Scene]] = []
    captured = 0.0

    def trip() -> float:
        return 0.0002 + rng.exponential(0.001)

    def arrivals(name: str, codec: Codec) -> Iterator[tuple[float, float, str, pb.Frame]]:
        times = shutters[name].times(DURATION_S)
        for number, (at, view) in enumerate(zip(times, simulation.views(name, times), strict=True)):
            frame = codec.encode(number, shutters[name].clock_ns(START_S + at), view)
            yield START_S + at + trip(), START_S + at, name, frame

    with tempfile.TemporaryDirectory() as folder:
        run = Run(Fuser(simulation.rig, SKELETON), Path(folder))
        hub = Hub(run, [lambda frame, scene: None if frame is None else fused.append((captured, scene))])
        streams = []
        for name, shutter in shutters.items():
            hello = make_hello(name, simulation.rig[name].size, simulation.skeleton, shutter.rate, live=True)
            link = hub.connect(hello, lambda: None, 0.0)
            for sent in np.linspace(0, 0.1, FIRST_PROBES):
                answered = sent + trip()
                link.clock.add(sent, shutter.clock_ns(answered) / 1e9, answered + trip())
            streams.append(arrivals(name, Codec(hello)))
        for now, taken, name, frame in heapq.merge(*streams, key=lambda arrival: arrival[0]):
            captured = taken
            hub.receive(hub.links[name], frame, now)
        run.close()

    whole = [
        (at, scene) for at, scene in fused if len(scene.cameras) == len(shutters) and scene.time > START_S
    ]
    truth = simulation.truth(np.array([scene.time - START_S for _, scene in whole]))[:, 0]
    found = np.array(
        [scene.people[0].raw_joints[simulation.skeleton.places_in_halpe26] for _, scene in whole]
    )
    error = float(np.nanmean(np.linalg.norm(found - truth, axis=-1)))
    return TimingOutcome(error, max(at - scene.time for at, scene in whole))


def compare(
    runner: Motion, seed: int, rates: tuple[int, ...] = MIXED_RATES, noise_px: float = NOISE_PX
) -> tuple[TimingOutcome, TimingOutcome]:
    """The same cameras, runner and host: with one shutter and clock at `RATE`, then each with its own."""
    rng = np.random.default_rng(seed)
    simulation = Simulation(ring_rig(len(rates), seed=seed), [runner], [faults.noise(noise_px)], seed=seed)
    free = {name: Shutter.unsynchronised(rate, rng) for name, rate in zip(simulation.rig, rates, strict=True)}
    unsynchronised = stream(simulation, free, rng)
    return stream(simulation, dict.fromkeys(simulation.rig, Shutter(RATE)), rng), unsynchronised


def run(report: Report, *, quick: bool) -> None:
    runners = [from_bvh(DATA / "mocap" / f"{name}.bvh") for name in RUNS]
    takes = list(itertools.product(runners, range(2 if quick else 10)))
    for number, (rig, rates) in enumerate(FREE_RIGS.items()):
        # Interpolation averages two frames' noise, which hides some of its own error.
        noisy, exact = (np.array([compare(*take, rates, px) for take in takes]) for px in (NOISE_PX, 0.0))
        for side, name in list(enumerate((f"synchronised at {RATE} fps", rig)))[number > 0 :]:
            report.figure(f"{name}: unsmoothed error, mm", 1e3 * noisy[:, side, 0].mean())
            report.figure(f"{name}: the same without noise, mm", 1e3 * exact[:, side, 0].mean())
            report.figure(f"{name}: longest added delay, ms", 1e3 * noisy[:, side, 1].max(), most=40)
        worst = (noisy[:, 1, 0] / noisy[:, 0, 0]).max()
        report.figure(f"{rig}: error over the synchronised rig's, worst take", worst, most=1.1)
