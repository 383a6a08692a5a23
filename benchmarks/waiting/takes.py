"""Simulated takes of any length, as OpenPose folders."""

import os
from pathlib import Path

import numpy as np
import orjson

from steadypose.simulation import Simulation, crowd, faults, ring_rig

RATE = 30
CAMERAS = 4
PEOPLE = 2
FILMED_S = 60.0
"""A longer take plays so much back and forth, as hard links."""
CALIBRATION = "calibration.toml"


def openpose_take(folder: Path, seconds: float) -> Path:
    """With its `CALIBRATION` inside."""
    times = np.arange(round(min(seconds, FILMED_S) * RATE)) / RATE
    simulation = Simulation(rig := ring_rig(CAMERAS), crowd(PEOPLE, FILMED_S), faults.realistic(), seed=1)
    folder.mkdir(parents=True)
    rig.save(folder / CALIBRATION)
    for name in rig:
        (own := folder / f"{name}_json").mkdir()
        pattern, last = f"{own}/{name}_{{:012}}_keypoints.json", len(times) - 1
        for frame, view in enumerate(simulation.views(name, times)):
            people = [{"person_id": [-1], "pose_keypoints_2d": it.ravel()} for it in view.keypoints.round(3)]
            content = orjson.dumps({"version": 1.3, "people": people}, option=orjson.OPT_SERIALIZE_NUMPY)
            Path(pattern.format(frame)).write_bytes(content)
        for frame in range(len(times), round(seconds * RATE)):
            os.link(pattern.format(last - abs(frame % (2 * last) - last)), pattern.format(frame))
    return folder
