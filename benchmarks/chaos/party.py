"""One process of the rig: `python -m benchmarks.chaos.party NAME ADDRESS CREDENTIAL`."""

import sys
import time

import numpy as np

import steadypose
from steadypose.simulation import Shutter, Simulation, faults, play, ring_rig, standing
from steadypose_proto.channels import Credential

RIG = ring_rig()
SUBSCRIBER = "subscriber"
PEOPLE = 3


def main(name: str, address: str, credential: str) -> None:
    if name == SUBSCRIBER:
        for scene in steadypose.subscribe(address, credential):
            if scene.people:
                print(time.monotonic(), scene.frame, time.time() - scene.unix_time, flush=True)
    # People who stand are where every device says, whenever it was started. Each start has a new clock.
    simulation = Simulation(
        RIG, [standing((x, x / 2)) for x in np.linspace(-1, 1, PEOPLE)], [faults.noise(1.0)]
    )
    shutter = Shutter.unsynchronised(30, np.random.default_rng())
    play(simulation, address, 3600, {name: shutter}, credentials={name: Credential.load(credential)})


if __name__ == "__main__":
    main(*sys.argv[1:])
