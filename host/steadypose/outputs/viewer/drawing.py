"""People, hulls and cameras as the numbers that the page draws. NaN becomes null."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from steadypose.core.occupancy import Occupancy
from steadypose.core.rig import Rig
from steadypose.core.scene import Person, ZoneState
from steadypose.geometry.body import CAPSULES, capsule_ends
from steadypose.geometry.face import FACE_JOINTS
from steadypose.geometry.hand import hands_of
from steadypose.outputs import colours
from steadypose.outputs.quality import CONFIDENT, errors_px
from steadypose.outputs.viewer.feed import Json
from steadypose.outputs.viewer.floor import FloorPlan
from steadypose.runs.reading.states import DisplayState
from steadypose_common.arrays import Floats
from steadypose_common.text import natural
from steadypose_proto.hands import HAND_BONES
from steadypose_proto.skeletons import FACE, FEET, FLANKS, GIRDLES, HALPE26, LIMBS
from steadypose_proto.sway import in_picture

SLIMMER = 0.8
"""A figure has this share of a real body's girth, so that limbs can be told apart."""
GAZE_M = 0.7
HULL_AREA = 3000
"""Hulls with a larger area than about so many squared voxels are drawn with larger voxels."""

_UNUSED = ("suspect", "lost", "absent")
LEGEND = {
    "bones": HALPE26.pairs(LIMBS + GIRDLES + FLANKS + FEET + FACE),
    "capsules": [(SLIMMER * it.radius_m, it.wears) for it in CAPSULES],
    "colours": {name: colours.css(it) for name, it in (colours.STATES | colours.STATUSES).items()},
}


def _short(values: ArrayLike, decimals: int = 3) -> NDArray[np.float32]:
    return np.asarray(values, float).round(decimals).astype(np.float32).ravel()


def _joints(people: list[Person]) -> NDArray[np.float64]:
    return np.reshape([person.joints for person in people], (-1, len(HALPE26), 3))


def rig_outline(rig: Rig, states: Mapping[str, str], floor: FloorPlan) -> Json:
    """Only the cameras that are in use cover the floor; or all, until the first is there."""
    waiting = set(states.values()) == {"absent"}
    outlines, area = floor.coverage(it for it in rig.values() if waiting or states[it.name] not in _UNUSED)
    cameras = []
    for camera in map(rig.__getitem__, sorted(rig, key=natural)):
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * camera.size
        rays = np.column_stack([corners, np.ones(4)]) @ np.linalg.inv(camera.matrix).T @ camera.rotation
        rays *= (0.35 + floor.reach_m / 32) / np.linalg.norm(rays, axis=1, keepdims=True)
        points = _short(camera.centre + np.vstack([np.zeros(3), rays]))
        size = list(map(int, camera.size))
        cameras.append({"name": camera.name, "state": states[camera.name], "size": size, "points": points})
    return {
        "cameras": cameras,
        "middle": _short(floor.middle),
        "corner": _short(floor.corner),
        "side": floor.side_m,
        "reach": floor.reach_m,
        "bearing": floor.bearing,
        "coverage": [[it.round(2).tolist() for it in own] for own in outlines],
        "covered": area,
    }


def figures(people: list[Person]) -> list[Json]:
    drawn = []
    for person, ends in zip(people, capsule_ends(_joints(people)), strict=True):
        figure = {
            "id": person.id,
            "colour": colours.css(colours.of_person(person.id)),
            "outfit": _short(colours.outfit(person), 0),
            "ends": _short(ends),
        }
        face = person.joints[FACE_JOINTS]
        if person.head is not None and len(face := face[np.isfinite(face[:, 0])]):
            figure["gaze"] = _short(face.mean(axis=0) + np.outer([0, GAZE_M], person.head[:, 0]))
        if person.fingers is not None:
            bones = hands_of(person.joints, person.fingers)[:, HAND_BONES].reshape(-1, 2, 3)
            figure["fingers"] = _short(bones[np.isfinite(bones).all(axis=(1, 2))])
        drawn.append(figure)
    return drawn


def zones(outlines: Mapping[str, Floats], states: tuple[ZoneState, ...]) -> list[Json]:
    """A lone recording has no outlines."""
    return [it._asdict() | {"corners": np.asarray(outlines.get(it.name, [])).tolist()} for it in states]


def tiles(display: DisplayState, names: list[str], *, measured: bool) -> list[Json]:
    """What each camera found, and the 3D people as it would see them. The `error` is the median gap."""
    joints, ids = _joints(display.scene.people), [person.id for person in display.scene.people]
    drawn: list[Json] = []
    for name in (it for it in names if display.states.get(it, "absent") not in ("lost", "absent")):
        camera, view = display.rig[name], display.views.get(name, np.empty((0, len(HALPE26), 3)))
        sway = (display.sways or {}).get(name)
        pixels = in_picture(camera.project(joints), sway, camera.size).clip(-1e5, 1e5)
        inside = np.flatnonzero(((pixels >= 0) & (pixels < camera.size)).all(axis=2).sum(axis=1))
        found = np.where(view[..., 2:] >= CONFIDENT / 2, in_picture(view[..., :2], sway, camera.size), np.nan)
        own = {"name": name, "ids": [ids[p] for p in inside]}
        drawn.append(own | {"people": _rows(pixels[inside]), "found": _rows(found)})
        if measured:
            errors = errors_px(camera, joints[inside], view) if len(inside) and len(view) else []
            drawn[-1]["error"] = float(np.median(errors)) if errors else None
    return drawn


def unplaced_tiles(views: Mapping[str, Floats], names: list[str]) -> list[Json]:
    """What each camera found that has no calibration yet."""
    return [
        {
            "name": name,
            "ids": [],
            "people": [],
            "found": _rows(np.where(it[..., 2:] >= CONFIDENT / 2, it[..., :2], np.nan)),
        }
        for name, it in views.items()
        if name in names
    ]


def _rows(pixels: Floats) -> NDArray[np.float32]:
    return _short(pixels, 1).reshape(len(pixels), 2 * len(HALPE26))


def hulls(occupancy: Occupancy) -> list[Json]:
    from steadypose.stages.shape.meshes import surface

    grid, drawn = occupancy.grid, []
    area = 10 * sum((occupancy.volume_m3(it) / grid.voxel_m**3) ** (2 / 3) for it in occupancy.parts)
    step = 1 << max(round(math.log(max(area, 1) / HULL_AREA, 4)), 0)
    for part in occupancy.parts:
        cubes = np.column_stack([part.cubes[:, :3] // step, (part.cubes[:, 3] // step).clip(1)])
        mesh = surface(cubes, grid._replace(voxel_m=grid.voxel_m * step))
        colour = colours.of_part(part.person)
        drawn.append({"colour": colour, "vertices": _short(mesh.vertices), "faces": mesh.faces.flatten()})
    return drawn
