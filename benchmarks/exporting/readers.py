"""Exported files, read back by other people's libraries."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadypose.geometry.kinematics import Y_UP_FROM_WORLD
from steadypose.outputs.export.markers import MARKERS
from steadypose_common.arrays import Floats
from steadypose_proto.skeletons import HALPE26

BVH_JOINTS = {
    "Arm": "shoulder",
    "ForeArm": "elbow",
    "Hand": "wrist",
    "UpLeg": "hip",
    "Leg": "knee",
    "Foot": "ankle",
    "ToeBase": "big_toe",
}


def in_halpe(points: dict[str, Floats]) -> Floats:
    unknown = np.full_like(next(iter(points.values())), np.nan)
    return np.stack([points.get(name, unknown) for name in HALPE26.joints], axis=1)


def read_csv(path: Path) -> Floats:
    table = read_table(path)
    names = [name for name in HALPE26.joints if f"{name}_x" in (table.dtype.names or ())]
    return in_halpe({name: np.column_stack([table[f"{name}_{axis}"] for axis in "xyz"]) for name in names})


def read_c3d(path: Path) -> Floats:
    import c3d

    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that there is no analogue data
        reader = c3d.Reader(file)
        points = np.array([points for _, points, _ in reader.read_frames()], float)
    points = np.where(points[..., 3:4] < 0, np.nan, points[..., :3] / 1000)
    return in_halpe({MARKERS[label.strip()]: points[:, row] for row, label in enumerate(reader.point_labels)})


def read_bvh(path: Path) -> tuple[Floats, dict[str, Floats]]:
    """The joints after forward kinematics, and by bone the (frames, 3, 3) rotations in the world."""
    import bvhio

    root = bvhio.readAsHierarchy(str(path))
    bones = {bone.Name: bone for bone, *_ in root.layout()}

    def now(_: object) -> Floats:
        """(bones, 4, 3): each bone's place and axes."""
        return (
            np.array(
                [[it.PositionWorld, it.RightWorld, it.UpWorld, it.ForwardWorld] for it in bones.values()]
            )
            @ Y_UP_FROM_WORLD
        )

    rest, poses = (
        now(root.loadRestPose()),
        np.array([now(root.loadPose(frame)) for frame in range(root.getKeyframeRange()[1] + 1)]),
    )
    places, rotations = (
        dict(zip(bones, it.swapaxes(0, 1), strict=True))
        for it in (poses[:, :, 0], poses[:, :, 1:].swapaxes(2, 3) @ rest[:, 1:])
    )
    return of_bones(places) / 100, rotations


def of_bones(places: dict[str, Floats]) -> Floats:
    """(frames, 26, 3) joints, from where the bones of these names begin."""
    pairs = ((side, bone, joint) for side in ("Left", "Right") for bone, joint in BVH_JOINTS.items())
    return in_halpe({f"{side.lower()}_{joint}": np.array(places[side + bone]) for side, bone, joint in pairs})


def of_markers(names: list[str], points: Floats) -> Floats:
    """(frames, 26, 3) joints, from a TRC file's (frames, markers, 3)."""
    return in_halpe({MARKERS[name]: points[:, row] @ Y_UP_FROM_WORLD for row, name in enumerate(names)})


def read_trc(path: Path) -> Floats:
    names, rows = path.read_text().splitlines()[3].split()[2:], np.loadtxt(path, skiprows=5)
    return of_markers(names, rows[:, 2:].reshape(len(rows), -1, 3))


def read_table(path: Path) -> NDArray[Any]:
    """Columns by name, of a CSV or an OpenSim motion file."""
    lines = path.read_text("utf-8").rpartition("endheader\n")[2].splitlines()
    words = {"side", "event", "status", "person"}
    titles = lines[0].split(separator := "," if path.suffix == ".csv" else "\t")
    kinds = [(title, "U40" if title in words else "f8") for title in titles]
    if len(lines) == 1:
        return np.empty(0, kinds)
    return np.genfromtxt(lines[1:], kinds, delimiter=separator, usecols=range(len(titles)), ndmin=1)


def gaps_mm(a: Floats, b: Floats) -> Floats:
    return 1000 * np.linalg.norm(a - b, axis=-1)


def rms(differences: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(differences))))
