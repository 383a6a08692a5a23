"""All people in one animated glTF scene. In metres, with y up, and time 0 at the run's first frame."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from steadypose.body.guess import on_one_side
from steadypose.formats.gltf import INDICES, VERTICES, GlbWriter
from steadypose.geometry.humanoid import Physique
from steadypose.geometry.kinematics import Y_UP_FROM_WORLD
from steadypose.outputs import colours
from steadypose.outputs.export.animation import Armature, y_up
from steadypose.outputs.export.figure import skin_of, with_fingers
from steadypose.outputs.export.fitting import FittedTrack
from steadypose.outputs.export.omissions import Omissions
from steadypose.outputs.export.tracks import Trajectory
from steadypose_common.arrays import Floats

GAMMA = 2.2
"""glTF's colours are linear."""

_Channel = tuple[int, str, dict[str, object]]
"""A bone, which of its properties moves, and the sampler."""


def write_glb(tracks: Iterable[Trajectory], path: Path, omissions: Omissions) -> None:
    with tempfile.TemporaryFile(dir=path.parent) as scratch:
        glb, roots = GlbWriter(scratch), list[int]()
        channels, samplers = list[dict[str, object]](), list[dict[str, object]]()
        for fitted in (FittedTrack(it, planted=True) for it in tracks):
            if motion := _motion(glb, fitted, omissions):
                hips = glb.count("nodes")
                roots += _figure(glb, fitted.track, fitted.physique)
                for bone, moved, sampler in motion:
                    channels.append(
                        {"sampler": len(samplers), "target": {"node": hips + bone, "path": moved}}
                    )
                    samplers.append(sampler)
        if roots:
            glb.add("animations", name="take", channels=channels, samplers=samplers)
            glb.add("scenes", nodes=roots, extras={"scale_from": fitted.track.scale_from})
            glb.write(path)


def _figure(glb: GlbWriter, track: Trajectory, physique: Physique) -> list[int]:
    """Add the bones, hips first, standing on the floor at rest. Returns the nodes that the scene holds."""
    rest, skin, hips = physique.at_rest(), skin_of(physique), glb.count("nodes")
    names, parents, offsets = Armature.of(physique, has_hands=track.has_hands)
    places, offsets = rest.places[0], offsets.copy()
    for parent, offset in zip(parents[len(places) :], offsets[len(places) :], strict=True):
        places = np.vstack([places, places[parent] + offset])
    skin = with_fingers(skin, places, parents) if track.has_hands else skin
    offsets[0, 2] = physique.hips_m

    def standing(points: Floats) -> Floats:
        return (points + offsets[0]) @ Y_UP_FROM_WORLD.T

    for bone, name in enumerate(names):
        children = [hips + child for child, parent in enumerate(parents) if parent == bone]
        translation = (Y_UP_FROM_WORLD @ offsets[bone]).tolist()
        glb.add("nodes", name=name, translation=translation, **({"children": children} if children else {}))
    bone_from_mesh = np.tile(np.eye(4), (len(names), 1, 1))
    bone_from_mesh[:, 3, :3] = -standing(places)  # matrices are stored by column
    first = np.array([1, 0, 0, 0])
    attributes = {
        "POSITION": glb.array(standing(skin.vertices), VERTICES, bounded=True),
        "NORMAL": glb.array(skin.normals @ Y_UP_FROM_WORLD.T, VERTICES),
        "JOINTS_0": glb.array(np.outer(skin.bones, first).astype(np.uint8), VERTICES),
        "WEIGHTS_0": glb.array(np.outer(np.ones(len(skin.bones)), first), VERTICES),
    }
    colour = [(it / 255) ** GAMMA for it in colours.of_person(track.id)]
    surface = {"baseColorFactor": [*colour, 1], "metallicFactor": 0, "roughnessFactor": 0.7}
    primitive = {
        "attributes": attributes,
        "indices": glb.array(skin.triangles.ravel().astype(np.uint16), INDICES),
        "material": glb.add("materials", name=track.name, pbrMetallicRoughness=surface),
    }
    joints = list(range(hips, hips + len(names)))
    binding = glb.add("skins", name=track.name, joints=joints, inverseBindMatrices=glb.array(bone_from_mesh))
    mesh = glb.add("meshes", name=track.name, primitives=[primitive])
    return [
        glb.add("nodes", name=track.name, children=[hips]),
        glb.add("nodes", name=f"{track.name} figure", mesh=mesh, skin=binding),
    ]


def _motion(glb: GlbWriter, fitted: FittedTrack, omissions: Omissions) -> list[_Channel]:
    """glTF cannot hide a node, so a person has scale 0 while they are not there."""
    grid, parts = fitted.track.grid, []
    for block in fitted:
        omissions.add(block.limbs_seen)
        places, rotations = y_up(block.pose, block.hands, fitted.track.floor_m)
        turns = Rotation.from_matrix(rotations.reshape(-1, 3, 3)).as_quat().reshape(len(places), -1, 4)
        parts.append((np.array(block.steps), block.present, places, turns.astype(np.float32)))
    if not parts:
        return []
    steps, present, places, turns = map(np.concatenate, zip(*parts, strict=True))
    parts.clear()
    # Hours into a run, single precision can round the times of neighbouring frames to one.
    times, distinct = np.unique((steps / grid.rate).astype(np.float32), return_index=True)
    clock = glb.array(times, bounded=True)
    channels: list[_Channel] = [(0, "translation", {"input": clock, "output": glb.array(places[distinct])})]
    channels += [
        (b, "rotation", {"input": clock, "output": glb.array(on_one_side(turns[distinct, b]))})
        for b in range(turns.shape[1])
    ]
    shown = np.zeros(grid.length, bool)
    shown[steps] = present
    if not shown.all():
        changes = np.flatnonzero(np.diff(shown, prepend=not shown[0]))
        times, distinct = np.unique(
            ((changes - 0.5).clip(0) / grid.rate).astype(np.float32), return_index=True
        )
        scales = glb.array(np.outer(shown[changes[distinct]], np.ones(3)))
        sampler = {"input": glb.array(times, bounded=True), "output": scales, "interpolation": "STEP"}
        channels.append((0, "scale", sampler))
    return channels
