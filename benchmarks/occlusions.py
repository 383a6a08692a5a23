"""The motion model in the keypoint pipeline: bridging a walker's occlusion, and harming nobody else."""

import numpy as np

from benchmarks.datasets import FPS, dataset
from benchmarks.gaits import WALKS, frame_times, motion
from benchmarks.report import Report
from steadypose import Fuser
from steadypose.simulation import Simulation, absent, faults, ring_rig
from steadypose.simulation.faults import Step
from steadypose_common.arrays import Floats
from steadypose_proto.skeletons import COCO17

GAP_S = 0.4
FIRST_S = 2.1
"""The first occlusion comes once there has been time to learn a cycle."""


def tracked(simulation: Simulation, times: Floats, *, motion: bool) -> Floats:
    """(frames, 12, 3) limb joints of its one person. NaN where they are not reported."""
    fuser, joints = Fuser(simulation.rig, motion=motion), np.full((len(times), len(COCO17), 3), np.nan)
    for row, frame in zip(joints, simulation.frames(times), strict=True):
        for person in fuser.step(*frame).people[:1]:
            row[:] = person.joints
    return joints[:, COCO17.limb_joints]


def bridged(take: str, start_s: float, seed: int) -> Floats:
    """Mean errors in the gap: ours, of holding the pose on a steady root, and of replaying the last cycle."""
    times = frame_times(take)
    times, rig = times[times < start_s + GAP_S], ring_rig(seed=seed)
    hidden = Simulation(rig, [absent(motion(take), start_s, np.inf)], [faults.noise(2.0)], seed=seed)
    ours, gap = tracked(hidden, times, motion=True), times >= start_s
    seen, ahead = ours[~gap], np.arange(1, gap.sum() + 1)
    centres = seen.mean(axis=1)
    held = seen[-1] + (centres[-1] - centres[-10]) / 9 * ahead[:, None, None] * [1, 1, 0]
    own = seen - centres[:, None]
    lag = min(range(20, 50), key=lambda lag: ((own[-9:] - own[-9 - lag : -lag]) ** 2).sum())
    replayed = seen[ahead - 1 - lag] + centres[-1] - centres[-1 - lag]
    truth = Simulation(rig, [motion(take)]).truth(times[gap])[:, 0, COCO17.limb_joints]
    found = np.where(np.isnan(ours[gap]), held, ours[gap])  # where the model stepped aside
    return 1000 * np.linalg.norm(np.array([found, held, replayed]) - truth, axis=-1).mean(axis=(1, 2))


def walkers(seeds: int) -> Floats:
    """(seeds, 3), over every walk and an occlusion each 0.3 s."""
    cases = [(take, at) for take in WALKS for at in np.arange(FIRST_S, frame_times(take)[-1] - GAP_S, 0.3)]
    return np.array([np.mean([bridged(*case, seed) for case in cases], axis=0) for seed in range(seeds)])


def _spells() -> Step:
    """Every 1.5 s, all cameras lose the person for a moment, or only their legs."""

    def step(shots: faults.Shots, _: np.random.Generator) -> faults.Shots:
        turn, within = np.divmod(shots.times, 1.5)
        joints = (turn[:, None] % 2 == 0) | (np.arange(len(COCO17)) >= COCO17.joints.index("left_knee"))
        return shots.hiding(((within > 1.5 - GAP_S)[:, None] & joints)[:, None])

    return step


def harm_mm(take: str, seed: int) -> float:
    """To the mean error of all reported joints, in a motion that does not repeat."""
    simulation = Simulation(ring_rig(seed=seed), [motion(take)], [*faults.realistic(), _spells()], seed=seed)
    truth = simulation.truth(times := frame_times(take))[:, 0, COCO17.limb_joints]
    off, on = (tracked(simulation, times, motion=it) - truth for it in (False, True))
    return 1000 * float(np.nanmean(np.linalg.norm(on, axis=-1)) - np.nanmean(np.linalg.norm(off, axis=-1)))


def harm_on_real_data_mm(name: str) -> float:
    data = dataset(name)
    fuser = Fuser(data.rig, data.skeleton, motion=True)
    scenes = {number: fuser.step(number / FPS, views) for number, views in data.frames.items()}
    return data.score(scenes)["mpjpe_mm"] - data.score(data.fuse())["mpjpe_mm"]


def run(report: Report, seeds: int) -> None:
    errors = walkers(seeds)
    for name, own in zip(("the model", "a held pose", "the last cycle replayed"), errors.T, strict=True):
        report.note(f"- A walker hidden for {GAP_S} s, {name}: {own.mean():.1f} ± {own.std():.1f} mm")
    ours, held, replayed = errors.mean(axis=0)
    report.figure("its error over the held pose's", ours / held, most=0.5)
    report.figure("and over the replayed cycle's", ours / replayed, most=1)
    for name, take in (("dance", "05_06"), ("sitting", "14_36")):
        report.figure(
            f"cost to {name}, worst seed, mm", max(harm_mm(take, it) for it in range(seeds)), most=1
        )
    for name in ("shelf", "campus"):
        report.figure(f"cost to {name}, mm", harm_on_real_data_mm(name), most=1)
