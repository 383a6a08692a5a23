"""A person's motion as an animation in the user's own glb or VRM file. All else in the file stays as it
is.
"""

import copy
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from steadypose.body.guess import on_one_side
from steadypose.formats import blender
from steadypose.formats.gltf import GlbWriter, read_binary, read_document
from steadypose.geometry.humanoid import TOES
from steadypose.geometry.kinematics import Y_UP_FROM_WORLD
from steadypose.outputs.export.animation import FEET, world_rotations
from steadypose.outputs.export.bone_names import ALL_NAMES, nodes_of_bones
from steadypose.outputs.export.fitting import FittedTrack
from steadypose.outputs.export.omissions import Omissions
from steadypose.outputs.export.retargeting import RestPose, body_axes, retargeted
from steadypose.outputs.export.tracks import Trajectory
from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError

ANKLE_HEIGHT = 0.1
"""An ankle is about this share of a leg above the sole."""
STAYS = 1e-4
"""A bone that moves less than this share of a leg against its parent needs no channel for its place."""
MOST_NODES = 100_000


class Character:
    def __init__(self, path: Path, table: Path | None = None) -> None:
        """Raises `InputError`, which names the file, unless it has a usable skeleton."""
        with tempfile.TemporaryDirectory() as scratch:
            glb = path
            if path.suffix.lower() == ".fbx":
                blender.convert(path, glb := Path(scratch, "character.glb"))
            self.document, self.binary = read_document(glb), read_binary(glb)
        try:
            self._read_skeleton(table)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except (LookupError, TypeError, ValueError, AttributeError):
            raise InputError(f"{path}: its nodes are not as glTF describes them") from None

    def _read_skeleton(self, table: Path | None) -> None:
        if "uri" in self.document.get("buffers", [{}])[0] or len(self.document.get("nodes", ())) > MOST_NODES:
            raise InputError(f"a character must hold its own data, and at most {MOST_NODES} nodes")
        self.nodes = {ALL_NAMES.index(name): it for name, it in nodes_of_bones(self.document, table).items()}
        nodes = self.document["nodes"]
        self.parents = {child: parent for parent, it in enumerate(nodes) for child in it.get("children", ())}
        self.rest: dict[int, Floats] = {-1: np.eye(4)}
        """By node, world from node. Parents come before their children."""
        for node in self.nodes.values():
            chain: list[int] = []
            while node not in self.rest:
                if (chain := [node, *chain]).count(node) > 1:
                    raise InputError("one of its bones is its own parent")
                node = self.parents.get(node, -1)
            for node in chain:
                self.rest[node] = self.rest[self.parents.get(node, -1)] @ _local(nodes[node])
        self.axes = body_axes(places := {bone: self.rest[node][:3, 3] for bone, node in self.nodes.items()})
        pose = RestPose({bone: it @ self.axes for bone, it in places.items()})
        if not (np.isfinite(list(pose.places.values())).all() and pose.leg > 0):
            raise InputError(
                "its bones do not stand as a person's do: they have no length, or the hips no width"
            )
        # A character mostly stands on the ground of its file. If not, its soles are guessed.
        ankle = min(pose.places[it][2] for it in FEET)
        ground = 0.0 if 0 < ankle < 4 * ANKLE_HEIGHT * pose.leg else ankle - ANKLE_HEIGHT * pose.leg
        self.pose = RestPose({bone: it - [0, 0, ground] for bone, it in pose.places.items()})


def characters_of(given: Sequence[str], table: Path | None) -> dict[int | None, Character]:
    """By person, from texts such as `FILE` and `2=FILE`. The character under None is everyone else's."""
    found: dict[int | None, Character] = {}
    for text in given:
        number, _, rest = text.partition("=")
        id, path = (
            (int(number), rest)
            if number.strip().isdecimal() and rest and not Path(text).exists()
            else (None, text)
        )
        if id in found:
            raise InputError(
                f"--character is given twice for {f'person {id}' if id else 'everyone'}: write ID=FILE"
            )
        found[id] = Character(Path(path), table)
    return found


def write_character(track: Trajectory, character: Character, path: Path, omissions: Omissions) -> None:
    fitted, parts = FittedTrack(track, planted=True), []
    for block in fitted:
        omissions.add(block.limbs_seen)
        pose, floor = block.pose, np.array([0, 0, track.floor_m])
        rotations = world_rotations(pose, block.hands, track.floor_m)
        parts.append(
            (np.array(block.steps), pose.places[:, 0] - floor, pose.joints[:, TOES] - floor, rotations)
        )
    if not parts:
        return
    steps, *motion = map(np.concatenate, zip(*parts, strict=True))
    places, turns = retargeted(
        character.pose, fitted.physique, motion[0], motion[1], motion[2], track.grid.rate
    )
    times, distinct = np.unique((steps / track.grid.rate).astype(np.float32), return_index=True)
    document = copy.deepcopy(character.document)
    with tempfile.TemporaryFile(dir=path.parent) as scratch:
        glb = GlbWriter(scratch, document, character.binary)
        clock, channels, samplers = glb.array(times, bounded=True), [], list[dict[str, int]]()
        for node, moved, values in _channels(character, document, places, turns):
            channels.append({"sampler": len(samplers), "target": {"node": node, "path": moved}})
            samplers.append({"input": clock, "output": glb.array(values[distinct])})
        # Programs play a file's first animation, so ours goes before any that it has.
        document.setdefault("animations", []).insert(
            0, {"name": "take", "channels": channels, "samplers": samplers}
        )
        glb.write(path)


def _channels(
    character: Character, document: Any, places: dict[int, Floats], turns: dict[int, Floats]
) -> list[tuple[int, str, Any]]:
    """Each has a node, which of its properties moves, and the values."""
    bones, worlds = {node: bone for bone, node in character.nodes.items()}, {-1: np.eye(4)}
    channels: list[tuple[int, str, Any]] = []
    for node, rest in list(character.rest.items())[1:]:
        parent, local = worlds[character.parents.get(node, -1)], _local(own := document["nodes"][node])
        if (bone := bones.get(node)) is None:
            worlds[node] = parent @ local
            continue
        worlds[node] = np.tile(np.eye(4), (len(places[bone]), 1, 1))
        worlds[node][:, :3, :3] = Y_UP_FROM_WORLD @ turns[bone] @ character.axes.T @ rest[:3, :3]
        worlds[node][:, :3, 3] = places[bone] @ Y_UP_FROM_WORLD.T
        moving = np.linalg.solve(parent, worlds[node])
        scale = np.array(
            own.get("scale", np.linalg.norm(local[:3, :3], axis=0) * np.sign(np.linalg.det(local)))
        )
        if own.pop("matrix", None):  # glTF animates no node that has one.
            rotation = Rotation.from_matrix(local[:3, :3] / scale).as_quat()
            own |= {
                "translation": local[:3, 3].tolist(),
                "rotation": rotation.tolist(),
                "scale": scale.tolist(),
            }
        channels.append(
            (node, "rotation", on_one_side(Rotation.from_matrix(moving[:, :3, :3] / scale).as_quat()))
        )
        if (
            not bone
            or np.abs((parent @ local)[..., :3, 3] - worlds[node][:, :3, 3]).max()
            > STAYS * character.pose.leg
        ):
            channels.append((node, "translation", moving[:, :3, 3]))
    return channels


def _local(node: Any) -> Floats:
    """(4, 4) parent from node."""
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    local = np.eye(4)
    local[:3, :3] = Rotation.from_quat(node.get("rotation", [0, 0, 0, 1])).as_matrix() * node.get("scale", 1)
    local[:3, 3] = node.get("translation", 0)
    return local
