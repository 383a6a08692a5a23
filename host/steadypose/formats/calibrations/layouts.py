"""Where each tool keeps its cameras: in which files, and where in them."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from steadypose.formats.calibrations import documents, qualisys, tables, vicon
from steadypose.formats.calibrations.documents import Table
from steadypose.geometry.camera import Camera
from steadypose_common.errors import InputError
from steadypose_common.text import natural, parse_file

SUFFIXES = (".toml", ".xml", ".yml", ".yaml", ".json", ".qca.txt", ".xcp")
LIMIT_MB = 4
_NO_CAMERA = re.compile(r"metadata|stereo_\d+_\d+|capture_volume|point_estimates", re.IGNORECASE)
_EASYMOCAP = ("intri", "extri")


class Calibration(NamedTuple):
    cameras: list[Camera]
    surveyed: bool = False
    scale_from: str = ""
    one_spot: bool = False


def load(path: Path, *, posed: bool) -> Calibration:
    """If it is wanted `posed`, and poses only some of its cameras, the others are left out."""
    folder = path if path.is_dir() else path.parent
    pair = [file for file in _files(folder, "*") if file.stem.lower() in _EASYMOCAP]
    if len(pair) == 2 and (path.is_dir() or path in pair):
        merged: Table = {}
        for file in pair:  # intri comes last, and names every camera
            merged |= parse_file(file, _table, limit_mb=LIMIT_MB)
        try:
            return _found(merged, "", posed=posed)
        except InputError as error:
            raise InputError(f"{pair[0]} with {pair[1].name}: {error}") from None
    if not path.is_dir():
        return _file(path, path.stem, posed=posed)
    named = {file: file.stem for file in _files(path, "*")}
    named = named or {
        file: file.parent.name for file in _files(path, "*/*") if file.suffix.lower() != ".json"
    }
    if not named:
        raise InputError(f"{path} holds no calibration files")
    parts = [_file(file, name, posed=posed, renamed=len(named) > 1) for file, name in named.items()]
    return parts[0] if len(parts) == 1 else Calibration([camera for part in parts for camera in part.cameras])


def parse(text: str, name: str = "", *, posed: bool = True) -> Calibration:
    """`name` is for a lone camera that has none."""
    document = documents.parse(text)
    if isinstance(document, dict):
        return _found(document, name, posed=posed)
    return Calibration((vicon if document.tag.lower() == "cameras" else qualisys).cameras(document))


def _files(folder: Path, pattern: str) -> list[Path]:
    files = (
        file for file in folder.glob(pattern) if file.name.lower().endswith(SUFFIXES) and file.name[0] != "."
    )
    return sorted(files, key=lambda file: natural(str(file)))


def _file(path: Path, name: str, *, posed: bool, renamed: bool = False) -> Calibration:
    """Among a file for each camera, its own name is often a default, such as ROS's `narrow_stereo`."""
    found = parse_file(path, lambda text: parse(text, name, posed=posed), limit_mb=LIMIT_MB)
    if renamed and len(found.cameras) > 1:
        raise InputError(f"{path.parent} holds several calibrations: name one of them")
    return Calibration([replace(found.cameras[0], name=name)]) if renamed and found.cameras else found


def _table(text: str) -> Table:
    return document if isinstance(document := documents.parse(text), dict) else {}


def _found(document: Table, name: str, *, posed: bool) -> Calibration:
    top = tables.fields(document)
    if isinstance(names := top.get("names"), list):  # EasyMocap: K_1, dist_1, R_1, T_1
        entries = [(str(it), _suffixed(document, f"_{it}")) for it in names]
    elif isinstance(listed := top.get("cameras"), list):  # Panoptic
        entries = [(str(number), table) for number, table in enumerate(listed)]
    elif isinstance(listed, dict):  # Caliscope
        entries = [(f"cam_{key}", table) for key, table in listed.items()]
    elif tables.is_camera(document):  # OpenCV, ROS
        entries = [(name, document)]
    else:  # Anipose, Pose2Sim, FreeMoCap, Kalibr, 4D Association, mmpose, and Caliscope's config.toml
        entries = [
            (title, table) for title, table in document.items() if not _NO_CAMERA.fullmatch(title.strip())
        ]
    entries = [(title, tables.fields(table)) for title, table in entries if tables.is_camera(table)]
    entries = _chained([entry for entry in entries if entry[1].get("ignore") is not True])
    if posed and any(tables.is_posed(table) for _, table in entries):
        # EasyMocap, Panoptic and Caliscope list cameras that they did not place.
        optional = names is not None or listed is not None or all("port" in table for _, table in entries)
        entries = [
            (title, table if tables.is_posed(table) else table | {"translation": []})
            for title, table in entries
            if tables.is_posed(table) or not optional
        ]
    metadata = tables.fields(table) if isinstance(table := top.get("metadata"), dict) else {}
    return Calibration(
        [tables.camera(str(table.get("name", title)), table) for title, table in entries],
        metadata.get("surveyed") is True,
        " ".join(str(metadata.get("scalefrom", "")).split()),
        metadata.get("onespot") is True,
    )


def _suffixed(document: Table, suffix: str) -> Table:
    return {key.partition("_")[0]: value for key, value in document.items() if key[key.find("_") :] == suffix}


def _chained(entries: list[tuple[str, Table]]) -> list[tuple[str, Table]]:
    """Kalibr poses each camera against the one before. The first is then the world."""
    in_order = sorted(entries, key=lambda entry: natural(entry[0]))  # its files have cam10 before cam2
    if len(entries) < 2 or not all("tcncnm1" in table for _, table in in_order[1:]):
        return entries
    camera_from_world, chained = np.eye(4), []
    for title, table in in_order:
        step = tables.numbers(table.get("tcncnm1", np.eye(4)), f"camera {title}: T_cn_cnm1")
        if step.size != 16:
            raise InputError(f"camera {title}: T_cn_cnm1 must be a 4x4 matrix")
        camera_from_world = step.reshape(4, 4) @ camera_from_world
        chained.append(
            (title, table | {"rotation": camera_from_world[:3, :3], "translation": camera_from_world[:3, 3]})
        )
    return chained
