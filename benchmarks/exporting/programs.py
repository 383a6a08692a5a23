"""Exports in the real OpenSim, Pose2Sim and Blender."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.environments import PEERS, gltf_issues, output_of, run_peer
from benchmarks.exporting.readers import gaps_mm, of_bones, of_markers, read_csv, rms
from benchmarks.exporting.takes import all_exported, exported, filmed, mocap
from benchmarks.exporting.walking import true_angles
from benchmarks.fusion import POSE2SIM_NEEDS
from benchmarks.report import Report
from steadypose.core.selection import Selection
from steadypose.geometry.kinematics import Y_UP_FROM_WORLD, turn
from steadypose.outputs.export.fitting import FittedTrack
from steadypose.outputs.export.tracks import Cleaning, gather
from steadypose.runs.reading.run import StoredRun
from steadypose_common.arrays import Floats
from steadypose_models.catalogue import POSE2SIM
from steadypose_proto.skeletons import COCO17

NEEDS = (*POSE2SIM_NEEDS, "lxml", "opensim", "statsmodels", "filterpy", "onnxruntime")
BLENDER_RECIPE = Path(__file__).parents[2] / "examples/recipes/blender_import.py"
GROUPS = {
    "hip flexion": "hip_flexion",
    "knee flexion": "knee_angle",
    "ankle": "ankle_angle",
    "hip adduction": "hip_adduction",
    "hip rotation": "hip_rotation",
    "pelvis": ("pelvis_tilt", "pelvis_list", "pelvis_rotation"),
    "trunk": "lumbar",
    "arm flexion": "arm_flex",
    "elbow": "elbow_flex",
    "arm adduction": "arm_add",
    "arm rotation": "arm_rot",
}
"""The names of each group's coordinates begin with these words."""
_IN_POSE2SIM = {"lumbar_bending": "L5_S1_Lat_Bending", "lumbar_rotation": "L5_S1_axial_rotation"}


def through_opensim(way: str, trcs: Sequence[Path]) -> list[dict[str, Any]]:
    """Each must have our motion file beside it."""
    return json.loads(run_peer("pose2sim_opensim", POSE2SIM.requirement, NEEDS, way, *trcs).splitlines()[-1])


def for_opensim(run: Path) -> Path:
    exported(run, "mot")
    return exported(run, "trc")


def disagreements(results: list[dict[str, Any]], group: str) -> Floats:
    """Degrees RMS between our angles and OpenSim's, for each coordinate of the group in each result."""
    differences = (
        np.interp(it["theirs"]["time"], it["ours"]["time"], ours) - it["theirs"][_IN_POSE2SIM.get(name, name)]
        for it in results
        for name, ours in it["ours"].items()
        if name.startswith(GROUPS[group])
    )
    return np.array([rms((it + 180) % 360 - 180) for it in differences])


def opensim(report: Report, scratch: Path, takes: Sequence[str], groups: Sequence[str]) -> None:
    runs = [filmed(scratch / f"opensim-{take}", mocap(take)) for take in takes]
    results = through_opensim("recipe", list(map(for_opensim, runs)))
    read = (of_markers(it["markers"], np.array(it["points"])) for it in results)
    worst = max(
        np.nanmax(gaps_mm(it, read_csv(exported(run, "csv")))) for it, run in zip(read, runs, strict=True)
    )
    report.figure("TRC as OpenSim reads it: worst error, mm", worst, most=1)
    for group in groups:
        errors = disagreements(results, group)
        report.figure(f"against OpenSim by the recipe: {group}, degrees RMS, mean", errors.mean(), most=3)
        report.figure("  worst", errors.max(), most=3)
    cocos = [for_opensim(filmed(scratch / f"coco-{take}", mocap(take), COCO17)) for take in takes]
    knees = [
        rms(it["theirs"][name] - true)
        for take, it in zip(takes, through_opensim("recipe", cocos), strict=True)
        for name, true in true_angles(mocap(take)(np.array(it["theirs"]["time"]).clip(1e-4) - 1e-4)).items()
        if "knee" in name
    ]
    report.figure("OpenSim's knees from COCO-17 against the truth, degrees RMS, mean", np.mean(knees), most=5)
    report.figure("  worst", max(knees), most=5)


def opensim_on_shelf(report: Report, shelf: Path) -> None:
    """For the two people who are in view throughout."""
    exported(shelf, "mot")
    results = through_opensim("recipe", all_exported(shelf, "trc")[:2])
    for group in ("hip flexion", "knee flexion"):
        report.figure(
            f"Shelf against OpenSim: {group}, degrees RMS, worst", disagreements(results, group).max(), most=3
        )


def augmented(trc: Path, project: Path) -> Floats:
    """(frames, markers, 3) after Pose2Sim's filtering and marker augmentation."""
    (folder := project / "pose-3d").mkdir(parents=True)
    shutil.copy(trc, folder)
    run_peer("pose2sim_markers", POSE2SIM.requirement, NEEDS, project)
    rows = np.genfromtxt(next(folder.glob("*_filt_*_LSTM.trc")), delimiter="\t", skip_header=5)
    return rows[:, 2:].reshape(len(rows), -1, 3)


def bones_in_blender(rate: float, files: list[Path]) -> dict[str, Any]:
    """By armature and bone, where it begins in each frame after the recipe, in Blender's axes."""
    scripts = "--python", BLENDER_RECIPE, "--python", PEERS / "blender_joints.py"
    # Debian's Blender takes the first Python on the path for its own.
    alone = "env", f"PATH={Path(shutil.which('blender') or '').parent}"
    output = output_of(*alone, "blender", "-b", "--python-exit-code", 1, *scripts, "--", rate, *files)
    return json.loads(output.partition("JOINTS ")[2].splitlines()[0])


def in_blender(rate: float, files: list[Path]) -> dict[str, Floats]:
    """By person, the (frames, 26, 3) joints after the recipe, in the world's axes."""
    people = bones_in_blender(rate, files)
    return {name: of_bones(bones) @ turn(0, np.pi / 2) @ Y_UP_FROM_WORLD for name, bones in people.items()}


def blender(report: Report, run: Path, scratch: Path) -> None:
    fits = {}
    for track in gather(
        (stored := StoredRun(run)).scenes(), Selection(), Cleaning(), scratch, stored.summary
    ):
        (block,) = FittedTrack(track, planted=True)
        frames = np.array(block.steps)[block.present]
        fits[track.name] = frames, block.pose.joints[block.present] - [0, 0, track.floor_m]
    for format in ("bvh", "glb"):
        people = in_blender(track.grid.rate, all_exported(run, format))
        worst = max(np.nanmax(gaps_mm(people[name][frames], it)) for name, (frames, it) in fits.items())
        report.figure(
            f"{format} in Blender against the fit, at the same frames: worst joint, mm", worst, most=10
        )


def validator(report: Report, run: Path) -> None:
    issues = gltf_issues(exported(run, "glb"))
    report.figure(
        "errors and warnings of Khronos's validator", issues["numErrors"] + issues["numWarnings"], most=0
    )
