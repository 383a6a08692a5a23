"""Users' characters, animated with other people's takes and played in Blender."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.animation.rigs import derive
from benchmarks.environments import gltf_issues
from benchmarks.exporting.programs import bones_in_blender
from benchmarks.report import Report
from steadypose.core.selection import Selection
from steadypose.formats.gltf import read_binary, read_document
from steadypose.geometry.kinematics import Y_UP_FROM_WORLD, turn, unit
from steadypose.outputs.export.character import Character
from steadypose.outputs.export.files import export
from steadypose.outputs.export.fitting import FittedTrack
from steadypose.outputs.export.tracks import Cleaning, gather
from steadypose.runs.reading.run import StoredRun
from steadypose_common.arrays import Floats
from steadypose_proto.skeletons import HALPE26

LIMBS = (
    {"Arm": "shoulder", "ForeArm": "elbow", "Hand": "wrist"},
    {"UpLeg": "hip", "Leg": "knee", "Foot": "ankle"},
)
RIGS = [("Mixamo", False, 0), ("Unreal", True, 1), ("Rigify", True, 0), ("VRM", False, 2)]
"""Each has a naming, whether it rests in an A, and the seed of its bones' axes."""
PLANTED_M_S = 0.02
"""A toe of the fit that is slower is planted."""


class FittedRun(NamedTuple):
    steps: range
    joints: Floats
    rate: float

    @classmethod
    def of(cls, run: Path) -> "FittedRun":
        with tempfile.TemporaryDirectory() as scratch:
            stored = StoredRun(run)
            (track,) = gather(stored.scenes(), Selection(), Cleaning(), Path(scratch), stored.summary)
            (block,) = FittedTrack(track, planted=True)
        return cls(block.steps, block.pose.joints, track.grid.rate)


def animated(run: Path, character: Path, format: str = "glb") -> Path:
    cast: dict[int | None, Character] = {None: Character(character)}
    return export(run, [format], Selection(), Cleaning(), overwrite=True, characters=cast)[0]


def played(file: Path, fit: FittedRun, names: Mapping[str, str]) -> dict[str, Floats]:
    """By the avatar's name for it, where each bone begins in the fit's frames and in the world's axes."""
    (bones,) = bones_in_blender(fit.rate, [file]).values()
    axes = turn(0, np.pi / 2) @ Y_UP_FROM_WORLD
    return {it: np.array(bones[own])[-len(fit.steps) :] @ axes for it, own in names.items() if own in bones}


def errors(bones: Mapping[str, Floats], fit: FittedRun) -> tuple[Floats, Floats]:
    """The degrees between the character's limbs and the fit's, and its planted toes' speeds in cm/s."""
    angles, speeds = [], []
    for side in ("Left", "Right"):
        for limb in LIMBS:
            own = np.diff([bones[side + it] for it in limb], axis=0)
            fitted = np.diff(
                fit.joints[:, HALPE26.indices(tuple(f"{side.lower()}_{it}" for it in limb.values()))], axis=1
            )
            angles.append(
                np.degrees(np.arccos((unit(own) * unit(fitted.swapaxes(0, 1))).sum(axis=-1).clip(-1, 1)))
            )
        toes = [fit.joints[:, HALPE26.joints.index(f"{side.lower()}_big_toe")], bones[f"{side}ToeBase"]]
        of_fit, of_character = fit.rate * np.linalg.norm(np.diff(toes, axis=1), axis=-1)
        speeds.append(100 * of_character[of_fit < PLANTED_M_S])
    return np.ravel(angles), np.concatenate(speeds)


def untouched(report: Report, run: Path, avatar: Path) -> None:
    """The avatar itself, with its compressed meshes and its textures."""
    file = animated(run, avatar)
    before, after = read_document(avatar), read_document(file)
    grown = {"accessors", "bufferViews"}
    changed = [it for it in before.keys() - grown - {"buffers"} if before[it] != after[it]]
    changed += [it for it in grown if before[it] != after[it][: len(before[it])]]
    changed += ["arrays"] * (not read_binary(file).startswith(read_binary(avatar)))
    report.figure(f"{avatar.stem} on {run.name}: parts of its file that changed", len(changed), most=0)
    added = gltf_issues(file)["numErrors"] - gltf_issues(avatar)["numErrors"]
    report.figure("  errors that Khronos's validator adds", added, most=0)


def retargeted(report: Report, run: Path, avatar: Path, rigs: list[tuple[str, bool, int]]) -> None:
    fit, found = FittedRun.of(run), []
    for naming, a_pose, seed in rigs:
        names = derive(avatar, rig := run / f"{naming}.glb", naming, a_pose=a_pose, seed=seed)
        found.append(errors(played(animated(run, rig), fit, names), fit))
    angles, speeds = map(np.concatenate, zip(*found, strict=True))
    report.figure(f"  limbs of {len(rigs)} rigs against the fit's, degrees: mean", angles.mean(), most=5)
    report.figure("    the worst", angles.max(), most=5)
    report.figure(f"  planted toes in {len(speeds)} frames, cm/s: mean", speeds.mean(), most=2)
    report.figure("    the worst", speeds.max(), most=2)


def through_fbx(report: Report, run: Path, avatar: Path) -> None:
    """A character goes in as FBX and comes out as FBX, and must move as it does from glb to glb."""
    fit, names = FittedRun.of(run), derive(avatar, rig := run / "rig.glb", "Mixamo", seed=3)
    direct = played(animated(run, rig), fit, names)
    fbx = animated(run, rig, "fbx").rename(run / "rig.fbx")
    for title, file in ("out as FBX", fbx), ("in as FBX, and out again", animated(run, fbx, "fbx")):
        back = played(file, fit, names)
        worst = max(np.linalg.norm(back[it] - own, axis=1).max() for it, own in direct.items())
        report.figure(f"{title}: the worst bone against the glb's, mm", 1000 * worst, most=1)
