"""Whether metres, up and the floor are right: on filmed takes, on real footage, and from a board."""

from pathlib import Path

import numpy as np

import steadypose
from benchmarks.datasets import DATA
from benchmarks.report import Report
from benchmarks.video.takes import FilmedTake, command, scored
from steadypose import Rig
from steadypose.calibrate.survey import between_cameras
from steadypose.runs.folder import read_summary


def _filmed(report: Report, takes: list[FilmedTake], out: Path) -> None:
    errors, bounds = [], []
    for take in takes:
        figures, stated = scored(take, out / take.name), read_summary(out / take.name)["calibrated"]
        errors.append([figures[it] for it in ("scale_percent", "tilt_deg", "floor_mm")])
        bounds.append([100 * stated["scale_share"], stated["floor_deg"], 1000 * stated["floor_m"]])
    for title, worst, most in zip(
        ("scale, %", "up, degrees", "floor, mm"), np.max(errors, axis=0), (2, 2, 25), strict=True
    ):
        report.figure(f"the takes of one person: worst error of the {title}", worst, most=most)
    report.figure("  the largest error, over its stated bound", np.divide(errors, bounds).max(), most=1)
    rows = [
        [take.name, *(f"{error:.1f} ({bound:.1f})" for error, bound in zip(*own, strict=True))]
        for take, *own in zip(takes, errors, bounds, strict=True)
    ]
    report.table(["take", "scale, % (bound)", "up, degrees (bound)", "floor, mm (bound)"], rows)


def _real(report: Report, out: Path) -> None:
    lowest = []
    for person in steadypose.load(out / "soccer-False").people.values():
        ankles = person.joints[:, [person.joint_names.index(f"{it}_ankle") for it in ("left", "right")]]
        lowest.append(ankles[np.arange(len(ankles)), ankles[..., 2].argmin(axis=1)])
    feet = np.concatenate(lowest)
    feet = feet[np.isfinite(feet[:, 0])]
    normal = np.linalg.svd(feet - feet.mean(axis=0), full_matrices=False)[2][2]
    report.figure(
        "soccer: up against the players' feet, degrees", np.degrees(np.arccos(abs(normal[2]))), most=3
    )
    found = steadypose.process(DATA / "zju/videos", out / "zju", fast=True).rig
    studio = Rig.load(DATA / "zju/calibration")
    up = between_cameras([(found[name], studio[name]) for name in found]).rotation[:, 2]
    report.figure(
        "zju: up against the studio's calibration, degrees", np.degrees(np.arccos(np.abs(up).max())), most=3
    )


def by_board(report: Report, out: Path) -> None:
    for take in (DATA / "seated/board", DATA / "seated/sideways"):
        options = "--board", take / "charuco.toml", "--intrinsics", take / "camera_array.toml"
        command("calibrate", take, *options, "--out", file := out / f"{take.name}.toml")
        ours, theirs = Rig.load(file), Rig.load(take / "camera_array.toml")
        change = between_cameras([(ours[name], theirs[name]) for name in ours])
        turns = [change.camera(it).angle_to(theirs[name]) for name, it in ours.items()]
        shifts = [
            np.linalg.norm(change.points(it.centre) - theirs[name].centre) / np.linalg.norm(it.centre)
            for name, it in ours.items()
        ]
        report.figure(f"seated/{take.name} by its board: cameras", len(ours), least=3)
        report.figure("  worst aim against Caliscope's, degrees", np.degrees(max(turns)), most=1)
        report.figure("  worst place, % of its distance from the board", 100 * max(shifts), most=1.5)
        report.figure("  scale, %", 100 * abs(change.scale - 1), most=1.5)


def run(report: Report, takes: list[FilmedTake], out: Path) -> None:
    """It uses the runs that `angles` and `real` have left."""
    _filmed(report, [it for it in takes if it.name != "group"], out)
    _real(report, out)
    by_board(report, out)
