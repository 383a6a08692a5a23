"""Runs to export: simulated from motion capture or made up, and real ones."""

import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from benchmarks.datasets import DATA, FPS
from benchmarks.environments import output_of
from steadypose import Fuser, Person, RigStatus, Scene
from steadypose.core.selection import Selection
from steadypose.geometry.humanoid import ADULT, BONES, INDEX
from steadypose.geometry.kinematics import turn
from steadypose.outputs.export.files import export
from steadypose.outputs.export.tracks import Cleaning
from steadypose.runs.folder import CALIBRATION, EVENTS, POSES, SUMMARY
from steadypose.runs.lines import pose_line
from steadypose.simulation import Motion, Simulation, faults, from_bvh, ring_rig
from steadypose_common.arrays import Floats
from steadypose_proto.skeletons import HALPE26, Skeleton

RATE = 60
NOISE_PX = 2.0
GRAVITY = 9.81


def mocap(take: str) -> Motion:
    return from_bvh(DATA / "mocap" / f"{take}.bvh", skip_frames=2)


def times_of(motion: Motion, rate: float = RATE) -> Floats:
    times = np.arange(0, 30, 1 / rate)
    return times[np.isfinite(motion(times)[:, 0, 0])]


def write_scenes(folder: Path, scenes: Iterable[Scene], skeleton: Skeleton = HALPE26, first: int = 0) -> Path:
    folder.mkdir(exist_ok=True)
    ring_rig().save(folder / CALIBRATION)
    (folder / EVENTS).touch()
    (folder / SUMMARY).write_text("{}")
    with (folder / POSES).open("wb") as file:
        for number, scene in enumerate(scenes, first):
            file.write(
                pose_line(number, scene._replace(people=[_widened(it, skeleton) for it in scene.people]))
            )
    return folder


def _widened(person: Person, skeleton: Skeleton) -> Person:
    joints, raw = np.full((2, len(HALPE26), 3), np.nan)
    joints[skeleton.places_in_halpe26], raw[skeleton.places_in_halpe26] = person.joints, person.raw_joints
    return person._replace(joints=joints, raw_joints=raw)


def scene_of(time: float, people: dict[int, tuple[Floats, Floats]]) -> Scene:
    """By identity, the tracked and the triangulated joints. Someone without any is left out."""
    present = [
        Person(id, *it, np.full((2, 3), np.nan)) for id, it in people.items() if np.isfinite(it[0]).any()
    ]
    return Scene(time, present, (), RigStatus.SOUND)


def filmed(folder: Path, motion: Motion, skeleton: Skeleton = HALPE26, seed: int = 0) -> Path:
    """The run of four cameras that see this with noise."""
    simulation = Simulation(ring_rig(radius_m=5.5), [motion], [faults.noise(NOISE_PX)], skeleton, seed=seed)
    fuser = Fuser(simulation.rig, skeleton)
    return write_scenes(folder, (fuser.step(*it) for it in simulation.frames(times_of(motion))), skeleton)


def shelf_run(folder: Path) -> Path:
    shelf = DATA / "shelf"
    options = "--calibration", shelf / "calibration.toml", "--fps", FPS, "--out", folder
    output_of(sys.executable, "-m", "steadypose", "process", shelf / "openpose", *options)
    return folder


def demo_run(folder: Path, footage: str = "two-people") -> Path:
    output_of(sys.executable, "-m", "steadypose", "demo", "--footage", footage, "--out", folder)
    return folder


def all_exported(folder: Path, format: str, cleaning: Cleaning | None = None) -> list[Path]:
    return export(folder, [format], Selection(), cleaning or Cleaning(), overwrite=True)


def exported(folder: Path, format: str, cleaning: Cleaning | None = None) -> Path:
    return all_exported(folder, format, cleaning)[0]


def acrobat(flight_s: float, roll: float = 0.0) -> Motion:
    """Someone who stands, crouches, flies for so long while rolling sideways by so much, lands and stands."""
    push_s, launch = 0.2, GRAVITY * flight_s / 2

    def motion(at: Floats) -> Floats:
        air = (at - 1).clip(0, flight_s)
        from_air = np.maximum(1 - at, at - 1 - flight_s).clip(0)
        sink = launch * from_air * np.exp(-from_air / push_s) * np.exp(-((from_air / 0.5) ** 4))
        bend, share = np.arccos(1 - sink / ADULT.leg_m), air / flight_s
        rotations = np.tile(np.eye(3), (len(at), len(BONES), 1, 1))
        rotations[:, 0] = turn(0, roll * share**2 * (3 - 2 * share))
        for side in ("Left", "Right"):
            for bone, times in {"UpperLeg": -1, "LowerLeg": 2, "Foot": -1}.items():
                rotations[:, INDEX[side + bone]] = turn(1, times * bend)
        height = ADULT.hips_m - sink + launch * air - GRAVITY * air**2 / 2
        joints = ADULT.posed(np.outer(height, [0, 0, 1]), rotations).joints
        return np.where((at < 2 + flight_s)[:, None, None], joints, np.nan)

    return motion
