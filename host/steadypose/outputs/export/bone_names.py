"""Which of a character's nodes is which of our bones: by VRM's own table, by the usual namings, or by the
user's.
"""

import re
from pathlib import Path
from typing import Any

from steadypose.formats.tables import read_table
from steadypose.formats.vrm import human_bones
from steadypose.geometry.humanoid import BONES, SIDES
from steadypose.outputs.export.animation import FINGER_NAMES, NAMES
from steadypose_common.errors import InputError
from steadypose_proto.hands import FINGERS

ALL_NAMES = NAMES + FINGER_NAMES
NEEDED = [
    "Hips",
    "Head",
    *(side.title() + it for side in SIDES for it in ("Arm", "ForeArm", "Hand", "UpLeg", "Leg", "Foot")),
]
"""A character can do without any other bone."""


def _naming(trunk: str, limbs: str, fingers: str, finger: str) -> list[str]:
    """A name for each of `ALL_NAMES`. In the patterns, `{0}` is `l` or `r`, and `{1}` is a finger and `{2}`
    its bone.
    """
    sided = [it.format(side[0]) for side in SIDES for it in limbs.split()]
    digits = [
        finger.format(side[0], it, number) for side in SIDES for it in fingers.split() for number in (1, 2, 3)
    ]
    return trunk.split() + sided + digits


def unity_names(thumb: tuple[str, str, str] = ("Proximal", "Intermediate", "Distal")) -> list[str]:
    """VRM 0 has Unity's names too. VRM 1 has others for the thumb."""
    return [it.name for it in BONES] + [
        side.title() + finger.replace("pinky", "little").title() + part
        for side in SIDES
        for finger in FINGERS
        for part in (thumb if finger == "thumb" else ("Proximal", "Intermediate", "Distal"))
    ]


VRM_1_THUMB = ("Metacarpal", "Proximal", "Distal")
_RIGIFY = _naming(
    "spine spine.001 spine.002 spine.004 spine.006",
    "shoulder.{0} upper_arm.{0} forearm.{0} hand.{0} thigh.{0} shin.{0} foot.{0} toe.{0}",
    "thumb f_index f_middle f_ring f_pinky",
    "{1}.0{2}.{0}",
)
_NAMINGS = [
    # These come first, since a generated rig's controls have the plain names.
    [f"DEF-{it}" for it in _RIGIFY],
    ALL_NAMES,
    _naming(
        "pelvis spine_01 spine_02 neck_01 head",
        "clavicle_{0} upperarm_{0} lowerarm_{0} hand_{0} thigh_{0} calf_{0} foot_{0} ball_{0}",
        " ".join(FINGERS),
        "{1}_0{2}_{0}",
    ),
    _RIGIFY,
    unity_names(),
]


def _plain(name: str) -> str:
    """Exporters add a rig's name before a colon or a bar, and change or drop the punctuation."""
    return re.sub(r"^mixamorig\d*|[\W_]", "", re.split("[:|]", name.lower())[-1])


def nodes_of_bones(document: Any, table: Path | None) -> dict[str, int]:
    """By our name, the node of each bone that the character has. Raises `InputError` if it lacks one that is
    needed.
    """
    names = [str(it.get("name", "")) for it in document.get("nodes", ())]
    skinned = {joint for skin in document.get("skins", ()) for joint in skin["joints"]}
    by_name = {
        _plain(names[node]): node for node in sorted(range(len(names)), key=lambda it: (it in skinned, -it))
    }
    tried = [(by_name, naming) for naming in _NAMINGS]
    if stated := {_plain(name): node for name, node in human_bones(document).items()}:
        tried = [(stated, unity_names(VRM_1_THUMB)), (stated, unity_names())]
    each = [
        {own: nodes[_plain(it)] for own, it in zip(ALL_NAMES, naming, strict=True) if _plain(it) in nodes}
        for nodes, naming in tried
    ]
    found, ours = max(each, key=len), {_plain(it): it for it in ALL_NAMES}
    for row in read_table(table, ("bone", "name"), {}).rows if table else ():
        if _plain(row["bone"]) not in ours:
            raise InputError(
                f"{table} names the bone {row['bone']}, and ours are {', '.join(NAMES)} and those of fingers"
            )
        if (
            node := names.index(row["name"]) if row["name"] in names else by_name.get(_plain(row["name"]))
        ) is None:
            raise InputError(f"it has no bone {row['name']}, which {table} names")
        found = {own: it for own, it in found.items() if it != node} | {ours[_plain(row["bone"])]: node}
    if missing := [it for it in NEEDED if it not in found]:
        raise InputError(
            f"its skeleton lacks {', '.join(missing)}. The bones of Mixamo, VRM, Unreal and Rigify are "
            "known: name any others in a table with the columns bone and name, and give it with --bones"
        )
    return found
