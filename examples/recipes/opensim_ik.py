"""Scales Pose2Sim's OpenSim model to an exported TRC file, and runs OpenSim's inverse kinematics on it.

    pip install pose2sim opensim    # in an environment of their own
    python opensim_ik.py RUN/export/person-1.trc RUN/opensim [MASS_KG]

In a study's run, the participant's mass comes from the study's table. The new folder then holds the scaled
model and its motion, which OpenSim's File menu opens.
"""

import json
import shutil
import sys
from itertools import compress
from pathlib import Path

import numpy as np
import opensim
from Pose2Sim import kinematics
from Pose2Sim.common import read_trc

MARKER_SET = "HALPE_26"
"""This set serves every network, since OpenSim passes over the markers that a file lacks. The COCO_17 set of
Pose2Sim 0.10.49 has its right hip 30 cm too low, which bends the knees by over 50 degrees.
"""
CENTRES_M = {
    "Hip": ("femur", 0, 0, 0),
    "Knee": ("femur", -0.008, -0.408, -0.003),
    "Ankle": ("talus", 0, 0, 0),
    "Shoulder": ("humerus", 0, 0, 0),
    "Elbow": ("ulna", 0, 0, 0),
    "Wrist": ("ulna", 0.0115, -0.25, -0.0085),
}
"""Each marker has its body and its place there, on the right side. The wrist is in line with the upper arm:
the model's forearm slants outwards, which three points cannot show.
"""
USUAL_KG = 70.0
LEAN = 0.05
"""How far the unscaled model's shoulders are behind its hips, as a share of their height above them."""


def centred(setup: Path, copy: Path) -> Path:
    """Pose2Sim's set-up, with the limbs' markers on the model's joint centres, as steadypose takes them."""
    shutil.copytree(setup, copy)
    markers = opensim.MarkerSet(str(file := kinematics.get_markers_path(MARKER_SET, copy)))
    for side, out in (("R", 1), ("L", -1)):
        for name, (body, x, y, z) in CENTRES_M.items():
            markers.get(side + name).setParentFrameName(f"/bodyset/{body}_{side.lower()}")
            markers.get(side + name).set_location(opensim.Vec3(x, y, out * z))
    markers.remove(markers.getIndex("Hip"))
    markers.printToXML(str(file))
    return copy


def without_absences(trc: Path, copy: Path) -> Path:
    """OpenSim gives up at a frame with too few markers, so only those that show the whole trunk are kept."""
    markers, *_, header = read_trc(trc)
    kept = markers[["RHip", "LHip", "RShoulder", "LShoulder"]].notna().all(axis=1).to_numpy()
    lines = trc.read_text("utf-8").splitlines(keepends=True)[len(header) :]
    figures = header[2].split("\t")
    header[2] = "\t".join([*figures[:2], str(kept.sum()), *figures[3:]])
    copy.write_text("".join([*header, *compress(lines, kept)]), "utf-8")
    return copy


def fit_shoulders(file: Path, trc: Path) -> None:
    """Pose2Sim scales the trunk evenly, which leaves the shoulders centimetres from the person's."""
    markers, model = read_trc(trc)[0], opensim.Model(str(file))
    right, left, hips = (markers[it].to_numpy() for it in ("RShoulder", "LShoulder", "Hip"))
    width, height = (
        np.nanmedian(np.linalg.norm(it, axis=1)) for it in (right - left, (right + left) / 2 - hips)
    )
    back, hip = (model.getJointSet().get(it).get_frames(0).get_translation() for it in ("back", "hip_r"))
    for side, out in (("r", 1), ("l", -1)):
        place = opensim.Vec3(hip[0] - back[0] - LEAN * height, hip[1] - back[1] + height, out * width / 2)
        model.updJointSet().get(f"acromial_{side}").upd_frames(0).set_translation(place)
    model.printToXML(str(file))


def mass_kg(trc: Path) -> float:
    """The participant's, in a run of a study. Otherwise it is an ordinary adult's."""
    file = trc.parents[1] / "participant.json"
    return float(json.loads(file.read_text("utf-8")).get("mass_kg", USUAL_KG)) if file.is_file() else USUAL_KG


def main(trc: Path, folder: Path, mass: float | None = None) -> None:
    mass = mass or mass_kg(trc)
    folder.mkdir(parents=True)
    trc = without_absences(trc, folder / trc.name)
    setup = centred(kinematics.get_opensim_setup_dir(), folder / "setup")
    kinematics.perform_scaling(trc, MARKER_SET, folder, setup, use_simple_model=True, subject_mass=mass)
    fit_shoulders(folder / f"{trc.stem}.osim", trc)
    kinematics.perform_IK(trc, folder, setup, MARKER_SET)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), *map(float, sys.argv[3:]))
