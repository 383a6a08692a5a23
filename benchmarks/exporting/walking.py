"""Angles, events and strides against the motion capture's own, which are taken from its exact joints."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_closing, gaussian_filter1d
from scipy.signal import find_peaks

from benchmarks.exporting.readers import read_table, rms
from benchmarks.exporting.takes import all_exported, exported, filmed, mocap, times_of
from benchmarks.gaits import RUNS, WALKS
from benchmarks.report import Report
from steadypose.body.contacts import spans
from steadypose.geometry.humanoid import HEELS, HIPS, SHOULDERS, SIDES, TOES
from steadypose.geometry.kinematics import unit
from steadypose.simulation import Motion, standing
from steadypose_common.arrays import Floats
from steadypose_proto.skeletons import COCO17, HALPE26, Skeleton

OTHERS = ("05_06", "14_36", "salsa_a", "salsa_b")
"""These takes show dancing and sitting."""
FINE_RATE = 600
BLUR_S = 0.01
"""Events are taken from joints filtered at about 13 Hz, as single frames of a take jump by 1 cm."""
DOWN_M_S = 1.0
"""A runner's foot is down while its heel or toe is slower. The takes have no force plates."""
EDGE_S = 0.1
"""An event this near to a take's end need not be found."""


def true_angles(joints: Floats) -> dict[str, Floats]:
    """Degrees. The hip's flexion is the thigh's against the line from the hips to the shoulders."""
    left = unit(joints[:, HIPS[0]] - joints[:, HIPS[1]])
    ahead = unit(np.cross(left, (joints[:, SHOULDERS] - joints[:, HIPS]).mean(axis=1)))
    angles = {}
    for side in SIDES:
        leg = joints[:, HALPE26.indices((f"{side}_hip", f"{side}_knee", f"{side}_ankle"))]
        thigh, shank = unit(np.diff(leg, axis=1)).swapaxes(0, 1)
        forward, down = ((thigh * axis).sum(axis=1) for axis in (ahead, np.cross(left, ahead)))
        angles[f"hip_flexion_{side[0]}"] = np.degrees(np.arctan2(forward, down))
        angles[f"knee_angle_{side[0]}"] = np.degrees(np.arccos((thigh * shank).sum(axis=1).clip(-1, 1)))
    return angles


def true_events(motion: Motion, side: int, *, running: bool) -> dict[str, Floats]:
    """A walk's by Zeni's rule: the heel farthest ahead of the pelvis, and the toe farthest behind."""
    joints = motion(times := times_of(motion, FINE_RATE))
    joints = gaussian_filter1d(joints, BLUR_S * FINE_RATE, axis=0, mode="nearest")
    pelvis, foot = joints[:, HIPS].mean(axis=1), joints[:, [HEELS[side], TOES[side]]]
    heel, toe = ((foot - pelvis[:, None]) @ unit((pelvis[-1] - pelvis[0]) * [1, 1, 0])).T
    if not running:
        strikes, offs = (find_peaks(it, prominence=0.02, distance=FINE_RATE / 2)[0] for it in (heel, -toe))
        return {"heel_strike": times[strikes], "toe_off": times[offs]}
    speeds = np.linalg.norm(np.gradient(foot, axis=0), axis=-1).min(axis=1) * FINE_RATE
    slow = binary_closing(np.pad(speeds < DOWN_M_S, pad := FINE_RATE // 10, "edge"), np.ones(pad))[pad:-pad]
    down = spans(slow) - [0, 1]
    strikes, offs = (times[it[(it > 0) & (it < len(times) - 1)]] for it in np.transpose(down))
    return {"heel_strike": strikes, "toe_off": offs}


class GaitErrors(NamedTuple):
    hip_deg: float
    knee_deg: float
    events_ms: Floats
    """For each true event, from the nearest that was found."""
    false_events: int
    lengths: Floats
    """Each stride has one, in percent."""


def gait_errors(folder: Path, take: str, seed: int, skeleton: Skeleton = HALPE26) -> GaitErrors:
    motion = mocap(take)
    ours = read_table(exported(filmed(folder, motion, skeleton, seed), "mot"))
    truth = true_angles(motion(ours["time"].clip(max=times_of(motion)[-1])))
    hip, knee = (max(rms(ours[it] - truth[it]) for it in truth if part in it) for part in ("hip", "knee"))
    events, strides = map(read_table, all_exported(folder, "gait"))
    late, lengths, false_events = list[float](), list[float](), 0
    for s, side in enumerate(SIDES):
        expected = true_events(motion, s, running=take in RUNS)
        for kind, times in expected.items():
            found = events["time"][(events["side"] == side) & (events["event"] == kind)]
            inner = times[(times > EDGE_S) & (times < ours["time"][-1] - EDGE_S)]
            late += [1000 * np.abs(found - time).min(initial=np.inf) for time in inner]
            false_events += sum(np.abs(times - time).min() > EDGE_S for time in found)
        for stride in strides[strides["side"] == side]:
            strikes, ends = expected["heel_strike"], stride["start"] + np.array([[0], [stride["duration"]]])
            heels = motion(strikes[np.abs(strikes - ends).argmin(axis=1)])[:, HEELS[s], :2]
            lengths.append(100 * abs(stride["length"] / np.linalg.norm(heels[1] - heels[0]) - 1))
    return GaitErrors(hip, knee, np.array(late), false_events, np.array(lengths or [np.inf]))


def walking(report: Report, scratch: Path, seeds: int) -> None:
    for kind, takes in (("walks", WALKS), ("runs", RUNS)):
        errors = [gait_errors(scratch / f"{it}-{seed}", it, seed) for it in takes for seed in range(seeds)]
        hips, knees, events, false_events, lengths = (np.hstack(it) for it in zip(*errors, strict=True))
        for name, values, most in (
            ("hip flexion, degrees RMS", hips, 2.5),
            ("knee flexion, degrees RMS", knees, 2.5),
            ("event time, ms", events, 20),
            ("stride length, %", lengths, 1.5),
        ):
            report.figure(f"{kind}: {name}, mean", values.mean(), most=most)
            report.figure("  worst", values.max(), most=most)
        report.figure(f"{kind}: false events", false_events.sum(), most=0)
    footless = [gait_errors(scratch / f"{it}-footless", it, 0, COCO17) for it in WALKS + RUNS]
    report.figure(
        "from COCO-17, which has no feet: event time, ms, worst", max(it.events_ms.max() for it in footless)
    )
    report.figure("  stride length, %, worst", max(it.lengths.max() for it in footless))
    motions = [*map(mocap, OTHERS), lambda at: np.where((at < 5)[:, None, None], standing()(at), np.nan)]
    runs = (
        filmed(scratch / f"other-{n}-{s}", it, seed=s) for n, it in enumerate(motions) for s in range(seeds)
    )
    strides = sum(len(read_table(all_exported(run, "gait")[1])) for run in runs)
    report.figure("strides in standing, sitting and dancing", strides, most=0)
