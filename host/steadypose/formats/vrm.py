"""The skeleton of a VRM avatar, of version 0 or 1, as Unity holds it."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from steadypose.formats.gltf import read_document
from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError


class Avatar(NamedTuple):
    """An avatar at rest, in Unity's axes: x right, y up, z forward."""

    offsets: dict[str, Floats]
    """Each humanoid bone is so far from its parent. They go by Unity's names."""
    hips: Floats
    """This is measured from the avatar's origin, which is on the floor."""
    leg_m: float
    """This is the length from hip to ankle."""


def read(path: Path) -> Avatar:
    try:
        return _avatar(read_document(path))
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError):
        raise InputError(f"{path} is not a VRM avatar with hips and legs") from None


def human_bones(document: Any) -> dict[str, int]:
    """By VRM's name, the node of each bone. It is empty for a file that is no VRM."""
    extensions = document.get("extensions", {})
    if "VRMC_vrm" in extensions:
        bones = extensions["VRMC_vrm"]["humanoid"]["humanBones"]
    else:
        bones = {it["bone"]: it for it in extensions.get("VRM", {}).get("humanoid", {}).get("humanBones", ())}
    return {name: it["node"] for name, it in bones.items() if it["node"] >= 0}


def _avatar(document: Any) -> Avatar:
    nodes, bones = document["nodes"], human_bones(document)
    # Unity is left-handed. Its importer reverses x in version 1, and z in version 0.
    flip = (-1, 1, 1) if "VRMC_vrm" in document["extensions"] else (1, 1, -1)

    def offset(node: int) -> Floats:
        return np.array(nodes[node].get("translation", (0, 0, 0)), float).reshape(3) * flip

    if flip[0] < 0:  # Version 1 has its own names for a thumb's first two bones.
        bones = {
            it.replace("ThumbProximal", "ThumbIntermediate").replace("Metacarpal", "Proximal"): node
            for it, node in bones.items()
        }
    offsets = {name[0].upper() + name[1:]: offset(node) for name, node in bones.items()}
    parents = {child: n for n, node in enumerate(nodes) for child in node.get("children", ())}
    hips, node = offsets["Hips"], bones["hips"]
    while (node := parents.pop(node, -1)) >= 0:
        hips = hips + offset(node)
    leg_m = float(np.linalg.norm([offsets["LeftLowerLeg"], offsets["LeftFoot"]], axis=1).sum())
    if not (leg_m > 0 and (np.abs([hips, *offsets.values()]) < 1e6).all()):
        raise ValueError
    return Avatar(offsets, hips, leg_m)
