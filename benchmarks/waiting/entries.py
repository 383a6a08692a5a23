"""`python entries.py SIZE`: the processor time of each Python entry, in whichever release is on the path."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import steadypose
from steadypose import Fuser, Rig
from steadypose.simulation import Simulation, crowd, faults, ring_rig

REPEATS = 3


def _least_s(work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(REPEATS))


def _fusing(simulation: Simulation, frames: int) -> Callable[[], object]:
    """With the jobs that it starts."""
    steps = list(simulation.frames(np.arange(frames) / 30))

    def fuse() -> None:
        fuser = Fuser(simulation.rig)
        for step in steps:
            fuser.step(*step)

    return fuse


def main(size: int) -> None:
    rig, file, points = (
        ring_rig(4 * size),
        Path("entries.toml"),
        np.random.default_rng(0).random((1000 * size, 3)),
    )
    long = Simulation(ring_rig(4), crowd(2, 30 * size), faults.realistic())
    wide = Simulation(rig, crowd(2, 10), faults.realistic())
    crowded = Simulation(ring_rig(4), crowd(2 * size, 10, 3.0), faults.realistic())
    work = {
        "`Rig.save`|4 cameras": lambda: rig.save(file),
        "`Rig.load`|4 cameras": lambda: Rig.load(file),
        "`Camera.project`|1000 points": lambda: rig["cam0"].project(points),
        "`Fuser`|4 cameras": lambda: Fuser(rig),
        "`Fuser.step`|30 s": _fusing(long, 900 * size),
        "`Fuser.step`, 300 frames|4 cameras": _fusing(wide, 300),
        "`Fuser.step`, 300 frames|2 people": _fusing(crowded, 300),
        "`Simulation.frames`|300 frames": lambda: list(long.frames(np.arange(300 * size) / 30)),
        "`Simulation.truth`|300 frames": lambda: long.truth(np.arange(300 * size) / 30),
    }
    if hasattr(steadypose, "load"):  # Release 0.1.0 has neither of these.
        work["`process()`|30 s"] = lambda: steadypose.process(
            "../take", "called", calibration="../take/calibration.toml", fps=30, overwrite=True
        )
        work["`load().to_pandas()`|30 s"] = lambda: steadypose.load("run").to_pandas()
    print(json.dumps({name: _least_s(it) for name, it in work.items()}))


if __name__ == "__main__":
    main(int(sys.argv[1]))
