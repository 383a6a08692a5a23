"""Heads to learn from: labelled pictures, or a rig's videos, labelled by triangulated face points."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from steadypose.formats.tables import DEGREES, PIXELS, read_table
from steadypose.fuser import Fuser
from steadypose.geometry.face import FACE_JOINTS, head_angles, head_pose
from steadypose.offline.options import InputOptions
from steadypose.offline.preparation import prepared_take
from steadypose.offline.take_files import TakeFiles
from steadypose.offline.videos import open_footage
from steadypose.timing.intake import SKELETON
from steadypose.training.heads import MOST, Example
from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError
from steadypose_device.capture.sources import open_images
from steadypose_device.networks.heads import face_boxes

FRONTAL = math.cos(math.radians(80))


def labelled(table: Path) -> Iterator[Example]:
    """Columns: file; yaw, pitch and roll in degrees; unless it fills the picture, the face's x, y, side."""
    columns = dict.fromkeys(("yaw", "pitch", "roll"), DEGREES) | dict.fromkeys(("x", "y", "side"), PIXELS)
    rows = read_table(table, ("file",), columns, optional=("roll", "x", "y", "side")).rows
    if len(rows) > MOST:
        raise InputError(f"{table} lists {len(rows)} heads; the limit is {MOST}")
    for row in rows:
        if not (path := table.parent / row["file"].replace("\\", "/")).is_file():
            raise InputError(f"{table}: there is no picture {path}")
        image = next(open_images(path, 1.0).pictures).image
        height, width = image.shape[:2]
        box = [
            row.get("x", (width - 1) / 2),
            row.get("y", (height - 1) / 2),
            row.get("side", (width * height) ** 0.5),
        ]
        yield Example(image, np.array(box), np.radians([row["yaw"], row["pitch"], row.get("roll", 0.0)]))


def filmed(path: Path, calibration: Path, input_options: InputOptions) -> Iterator[Example]:
    take = prepared_take(files := TakeFiles(path, calibration, input_options))[0]
    fuser, labels = Fuser(take.rig, SKELETON), list[tuple[str, float, Floats, Floats]]()
    for _, instant in take.instants():
        scene, matches = fuser.step(*instant), fuser.matches()
        for person in (it for it in scene.people if np.isfinite(it.raw_joints[FACE_JOINTS]).all()):
            place, axes = head_pose(person.joints)
            for name, keypoints in matches[person.id].items():
                camera, (box,) = fuser.rig[name], face_boxes(keypoints[None], SKELETON)
                if np.isfinite(box[2]) and axes[:, 0] @ (camera.centre - place) > FRONTAL * math.dist(
                    camera.centre, place
                ):
                    labels.append((name, instant.times[name], box, head_angles(camera, place, axes)))
    footage = files.footage(take.rig)
    for name, own in itertools.groupby(
        sorted(labels[:: len(labels) // MOST + 1], key=lambda it: it[:2]), lambda it: it[0]
    ):
        source = open_footage(footage[name], input_options.fps)
        scale, picture = take.rig[name].scale_from(source.size), next(source.pictures)
        for _, time, box, angles in own:
            while picture.time_ns / 1e9 < time - take.periods[name] / 2 and (
                later := next(source.pictures, None)
            ):
                picture = later
            yield Example(picture.image, box / scale, angles)
