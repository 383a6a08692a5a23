"""What an export tells the user about the values that nobody measured."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from steadypose.outputs.export.tracks import Trajectory
from steadypose_common.arrays import Flags

_MARKERS = "marker positions were not measured"
_JOINTS = "limb joints were not triangulated"
_FATES = {
    "trc": f"{_MARKERS}, and are NaN",
    "csv": f"{_MARKERS}, and are empty",
    "c3d": f"{_MARKERS}, and are marked as missing",
    **dict.fromkeys(["mot", "uncertainty"], "angles were not measured, and are NaN or have no column"),
    "gait": "positions of feet were not measured, and are in no stride",
    **dict.fromkeys(["bvh", "glb", "fbx"], f"{_JOINTS}. The format cannot mark them, so they are inferred"),
}


@dataclass
class Omissions:
    """A format's values, counted while its files are written."""

    total: int = 0
    missing: int = 0
    notes: list[str] = field(default_factory=list)

    def add(self, is_measured: Flags) -> None:
        self.total += is_measured.size
        self.missing += is_measured.size - int(np.count_nonzero(is_measured))


def remarks(tracks: Iterable[Trajectory], by_format: dict[str, Omissions]) -> list[str]:
    frames, found = sum((it.frames for it in tracks), Counter[str]()), []
    if count := frames["left out"]:
        found.append(
            f"{count} of the people's {frames.total()} frames are not sound and may be in the wrong place, "
            "so they count as not measured. --keep-unsound keeps them."
        )
    if count := frames["degraded"]:
        found.append(
            f"Frames that are not sound were kept, {count} in all. The CSV's status column marks them."
        )
    found += [note for it in by_format.values() for note in it.notes]
    return found + [
        f"{format}: {it.missing} of {it.total} {_FATES[format]}."
        for format, it in by_format.items()
        if it.missing
    ]
