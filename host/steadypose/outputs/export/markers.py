"""Joints as markers, under Pose2Sim's names: TRC and CSV."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from steadypose.geometry.hand import WRISTS
from steadypose.geometry.kinematics import Y_UP_FROM_WORLD
from steadypose.outputs.export.cleaning import marker_blocks
from steadypose.outputs.export.omissions import Omissions
from steadypose.outputs.export.tables import table
from steadypose.outputs.export.tracks import Trajectory
from steadypose_common.arrays import Floats
from steadypose_proto.hands import FINGER_JOINTS
from steadypose_proto.skeletons import HALPE26

_HEAD_TITLES = ["head_yaw_deg", "head_pitch_deg", "head_roll_deg"]


def _limb(side: str, joints: str) -> dict[str, str]:
    return {side[0].upper() + name.title().replace("_", ""): f"{side}_{name}" for name in joints.split()}


_LEG = "hip knee ankle big_toe small_toe heel"
_ARM = "shoulder elbow wrist"
MARKERS = {
    "Hip": "pelvis",
    **_limb("right", _LEG),
    **_limb("left", _LEG),
    "Neck": "neck",
    "Head": "head",
    "Nose": "nose",
    **_limb("right", _ARM),
    **_limb("left", _ARM),
    **_limb("right", "eye ear"),
    **_limb("left", "eye ear"),
}


def markers_of(track: Trajectory) -> tuple[list[str], list[int]]:
    rows = {name: row for name, joint in MARKERS.items() if track.seen[row := HALPE26.joints.index(joint)]}
    return list(rows), list(rows.values())


def write_trc(track: Trajectory, path: Path, omissions: Omissions) -> None:
    """Write the markers in metres with y up, as OpenSim takes it and as Pose2Sim turns it."""
    (names, rows), count, rate = markers_of(track), len(track.steps), f"{track.grid.rate:.9g}"
    header: list[Sequence[object]] = [
        ["PathFileType", "4", "(X/Y/Z)", path.name],
        [
            "DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits\tOrigDataRate\tOrigDataStartFrame\tOrigNumFrames"
        ],
        [rate, rate, count, len(names), "m", rate, track.grid.first_frame + track.steps[0], count],
        ["Frame#", "Time", *(cell for name in names for cell in (name, "", "")), ""],
        ["", "", *(f"{axis}{number + 1}" for number in range(len(names)) for axis in "XYZ")],
    ]
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines("\t".join(map(str, line)) + "\n" for line in header)
        for steps, times, joints, *_ in marker_blocks(track):
            omissions.add(np.isfinite(joints[:, rows, 0]))
            text = table(
                [track.grid.frames(steps), times, joints[:, rows] @ Y_UP_FROM_WORLD.T],
                ["%d", "%.6f", "%.5f"],
                "\t",
            )
            file.write(text.replace("nan", "NaN"))


def write_csv(track: Trajectory, path: Path, omissions: Omissions) -> None:
    """Write the joints in metres, in the world's own axes. An unknown joint's cells are empty."""
    rows, has_head = np.flatnonzero(track.seen[:-2]), bool(track.seen[-1])
    titles = [f"{HALPE26.joints[row]}_{axis}" for row in rows for axis in "xyz"] + _HEAD_TITLES * has_head
    titles += [f"{name}_{axis}" for name in FINGER_JOINTS for axis in "xyz"] * track.has_hands
    is_formula = track.name.lstrip().startswith(tuple("=+-@"))  # to a spreadsheet
    csv.writer(cell := io.StringIO()).writerow(["'" * is_formula + track.name])
    person = cell.getvalue().removesuffix("\r\n")
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(["frame", "time", *titles, "status", "person\n"]))
        for steps, times, joints, heads, statuses in marker_blocks(track):
            omissions.add(np.isfinite(joints[:, rows, 0]))
            columns = [track.grid.frames(steps), times, joints[:, rows], *[_degrees(heads)] * has_head]
            if track.has_hands:
                hands, is_seen = track.hands_at(times)
                columns.append(
                    np.where(is_seen[..., None, None], hands[:, :, 1:] + joints[:, WRISTS, None], np.nan)
                )
                omissions.add(np.isfinite(columns[-1][..., 0]))
            lines = table(columns, ["%d", "%.6f", "%.5f"], ",").replace("nan", "").splitlines()
            file.writelines(
                f"{line},{status},{person}\n" for line, status in zip(lines, statuses, strict=True)
            )


def _degrees(heads: Floats) -> Floats:
    """Yaw from x towards y, pitch up, and roll towards the right shoulder."""
    (x, y, z), (left_z, up_z) = heads[..., 0].T, heads[:, 2, 1:].T
    return np.degrees([np.arctan2(y, x), np.arcsin(z.clip(-1, 1)), np.arctan2(left_z, up_z)]).T
