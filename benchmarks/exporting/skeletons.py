"""The BVH and TRC files of real runs, as an animator and a lab would check them."""

from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.transform import Rotation

from benchmarks.exporting.readers import gaps_mm, read_bvh, read_trc
from benchmarks.exporting.takes import RATE, acrobat, all_exported, exported, filmed, times_of
from benchmarks.report import Report
from steadypose.body.contacts import floor_heights, lowest_point
from steadypose.geometry.humanoid import ANKLES, TOES
from steadypose.runs.reading.run import StoredRun
from steadypose_common.arrays import Floats
from steadypose_proto.skeletons import BLAZEPOSE21, HALPE26, LIMBS

PLANTED_M = 0.04
"""A toe counts as planted while the tracker has it in a box of this size."""
PLANTED_S = 0.3
"""It must stay there for this long, and counts in the middle of that time."""
AIRBORNE_M = 0.03


def turns_deg(rotations: Floats) -> Floats:
    """Of (frames, ..., 3, 3), from each frame to the next."""
    return np.degrees(
        Rotation.from_matrix((rotations[1:] @ rotations[:-1].swapaxes(-1, -2)).reshape(-1, 3, 3)).magnitude()
    )


def slides_cm_s(fitted: Floats, tracked: Floats, rate: float) -> Floats:
    """The speeds of the fitted toes while the tracked ones are planted."""
    reach = round(PLANTED_S * rate / 2)
    boxes = np.ptp(sliding_window_view(tracked[:, TOES], 2 * reach + 2, axis=0), axis=-1)
    speeds = 100 * rate * np.linalg.norm(np.diff(fitted[:, TOES], axis=0), axis=-1)
    return speeds[reach:-reach][np.linalg.norm(boxes, axis=-1) < PLANTED_M]


def real_run(report: Report, name: str, run: Path) -> None:
    scenes = [scene for _, scene in StoredRun(run).scenes()]
    rate, ids = (
        1 / (scenes[1].time - scenes[0].time),
        sorted({it.id for scene in scenes for it in scene.people}),
    )
    people = np.full((len(ids), 2, len(scenes), len(HALPE26), 3), np.nan)
    for frame, scene in enumerate(scenes):
        for person in scene.people:
            people[ids.index(person.id), :, frame] = person.joints, person.raw_joints
    floors = floor_heights(list(lowest_point(people[:, 0])))
    turns, slides, depths, errors = [], [], [], []
    for (tracked, raw), floor_m, path in zip(people, floors, all_exported(run, "bvh"), strict=True):
        joints, rotations = read_bvh(path)
        turns.append(max(turns_deg(it).max() for it in rotations.values()))
        slides.append(slides_cm_s(joints, tracked, rate))
        depths.append(-100 * joints[:, TOES + ANKLES, 2].min())
        errors.append(gaps_mm(np.add(joints, [0, 0, floor_m]), raw))
    limbs = [
        np.linalg.norm(np.diff(read_trc(path)[:, HALPE26.pairs(LIMBS)], axis=2), axis=-1)
        for path in all_exported(run, "trc")
    ]
    report.figure(f"{name}: height of the lowest floor in the calibration, cm", 100 * min(floors))
    report.figure("  largest turn of a bone between frames, degrees", max(turns), most=30)
    report.figure("  speed of planted toes, cm/s, mean", np.hstack(slides).mean(), most=2)
    report.figure("  the same for the worst person", max(it.mean() for it in slides if len(it)), most=2)
    report.figure("  share of planted frames over 2 cm/s, %", 100 * (np.hstack(slides) > 2).mean())
    report.figure("  greatest depth of a foot under the floor, cm", max(depths), most=1)
    report.figure("  distance from the seen joints, mm, mean", np.nanmean(errors), most=25)
    report.figure("  for the worst person", np.nanmean(errors, axis=(1, 2)).max())
    report.figure("  median for the worst person", np.nanmedian(errors, axis=(1, 2)).max(), most=25)
    worst = max(np.nanmax(np.abs(it / np.nanmedian(it, axis=0) - 1)) for it in limbs)
    report.figure("  TRC limb farthest from its median, %", 100 * worst, most=20)


def flights(report: Report, scratch: Path) -> None:
    for name, motion in {
        "hop": acrobat(0.3),
        "jump": acrobat(0.6),
        "cartwheel": acrobat(1.0, 2 * np.pi),
    }.items():
        truth = motion(times_of(motion))
        joints = read_bvh(exported(filmed(scratch / name, motion, BLAZEPOSE21), "bvh"))[0]
        ours, true = (it[:, TOES, 2].min(axis=1) for it in (joints, truth))
        report.figure(
            f"{name}: error in the feet's greatest height, mm", 1000 * abs(ours.max() - true.max()), most=20
        )
        frames = (ours > AIRBORNE_M).sum() - (true > AIRBORNE_M).sum()
        report.figure("  in the time of flight, ms", 1000 * abs(frames) / RATE, most=35)
        report.figure("  mean error of the joints, mm", np.nanmean(gaps_mm(joints, truth)), most=15)
