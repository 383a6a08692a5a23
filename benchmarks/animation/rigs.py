"""Characters that are derived from an avatar: its skeleton under other names, poses and bone axes."""

import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from steadypose.formats.gltf import VERTICES, GlbWriter, read_document
from steadypose_common.arrays import Floats

NAMINGS = {
    "Mixamo": "Hips Spine Spine1 Neck Head Shoulder Arm ForeArm Hand UpLeg Leg Foot ToeBase",
    "Unreal": "pelvis spine_01 spine_02 neck_01 head clavicle upperarm lowerarm hand thigh calf foot ball",
    "Rigify": "spine spine.001 spine.002 spine.004 spine.006 shoulder upper_arm forearm hand thigh shin foot "
    "toe",
    "VRM": "hips spine chest neck head Shoulder UpperArm LowerArm Hand UpperLeg LowerLeg Foot Toes",
}
"""These are written out here, apart from the product's own tables, so that a slip in either shows."""
_FINGER = re.compile(r"Hand(Thumb|Index|Middle|Ring|Pinky)([123])$")


def renamed(name: str, naming: str) -> str | None:
    """A bone of Mixamo's in another naming. It is None for a bone that the naming has no use for."""
    side = next((it for it in ("Left", "Right") if name.startswith(it)), "")
    part, letter = name.removeprefix(side), side[:1]
    if naming == "Mixamo":
        return f"mixamorig:{name}"
    if match := _FINGER.match(part):
        finger, number = match[1].lower(), int(match[2])
        joints = (
            ("Metacarpal", "Proximal", "Distal")
            if finger == "thumb"
            else ("Proximal", "Intermediate", "Distal")
        )
        own: str | None = {
            "Unreal": f"{finger}_0{number}",
            "Rigify": f"{'f_' * (finger != 'thumb')}{finger}.0{number}",
            "VRM": match[1].replace("Pinky", "Little") + joints[number - 1],
        }[naming]
    else:
        own = dict(zip(NAMINGS["Mixamo"].split(), NAMINGS[naming].split(), strict=True)).get(part)
    return (
        own
        and {
            "Unreal": own + f"_{letter.lower()}" * bool(side),
            "Rigify": f"DEF-{own}" + f".{letter}" * bool(side),
            "VRM": side.lower() + own,
        }[naming]
    )


def derive(avatar: Path, path: Path, naming: str, *, a_pose: bool = False, seed: int = 0) -> dict[str, str]:
    """Write the avatar's skeleton with one skinned triangle, and return its bones' names by the avatar's.

    With a `seed`, each bone has random axes, in metres. A VRM's bones are only named by its extension.
    """
    source = read_document(avatar)
    nodes, rng = source["nodes"], np.random.default_rng(seed)
    old = [it["name"] for it in nodes]
    bones, worlds = [old.index("Hips")], {-1: np.eye(4)}
    parents = {child: node for node, it in enumerate(nodes) for child in it.get("children", ())}
    for node in bones:
        bones += nodes[node].get("children", [])
        worlds[node] = worlds[parents.get(node, -1)] @ _matrix(nodes[node])
        if a_pose and old[node] in ("LeftArm", "RightArm"):
            down = Rotation.from_euler("z", -45 * np.sign(worlds[node][0, 3]), degrees=True).as_matrix()
            worlds[node][:3, :3] = down @ worlds[node][:3, :3]
    for node in bones if seed else ():
        worlds[node][:3, :3] = Rotation.from_quat(rng.normal(size=4)).as_matrix()
    names = {old[it]: (naming != "VRM" and renamed(old[it], naming)) or f"bone{it}" for it in bones}
    document: dict[str, Any] = {"asset": {"version": "2.0"}, "scene": 0}
    if naming == "VRM":
        table = {own: {"node": k} for k, it in enumerate(bones) if (own := renamed(old[it], naming))}
        vrm = {"specVersion": "1.0", "humanoid": {"humanBones": table}}
        document |= {"extensionsUsed": ["VRMC_vrm"], "extensions": {"VRMC_vrm": vrm}}
    with tempfile.TemporaryFile() as scratch:
        glb = GlbWriter(scratch, document)
        for node in bones:
            local = np.linalg.solve(worlds[parents.get(node, -1)], worlds[node])
            scale, children = np.linalg.norm(local[:3, :3], axis=0), nodes[node].get("children", ())
            glb.add(
                "nodes",
                name=names[old[node]],
                translation=local[:3, 3].tolist(),
                rotation=Rotation.from_matrix(local[:3, :3] / scale).as_quat().tolist(),
                scale=scale.tolist(),
                **({"children": list(map(bones.index, children))} if children else {}),
            )
        glb.add("scenes", nodes=[0, _skinned(glb, np.array([worlds[it] for it in bones]))])
        glb.write(path)
    return names


def _skinned(glb: GlbWriter, worlds: Floats) -> int:
    """The node of a triangle that is bound to these bones. Blender makes an armature only for a skin."""
    attributes = {
        "POSITION": glb.array(np.eye(3), VERTICES, bounded=True),
        "JOINTS_0": glb.array(np.zeros((3, 4), np.uint8), VERTICES),
        "WEIGHTS_0": glb.array(np.eye(4)[[0, 0, 0]], VERTICES),
    }
    bindings = glb.array(np.linalg.inv(worlds).swapaxes(1, 2))
    skin = glb.add("skins", joints=list(range(len(worlds))), inverseBindMatrices=bindings)
    return glb.add("nodes", mesh=glb.add("meshes", primitives=[{"attributes": attributes}]), skin=skin)


def _matrix(node: Any) -> Floats:
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_quat(node.get("rotation", [0, 0, 0, 1])).as_matrix() * node.get("scale", 1)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix
