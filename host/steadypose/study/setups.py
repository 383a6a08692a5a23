"""Which trials were filmed by one set-up of cameras, as their backgrounds show.

A phone is touched between trials, so a camera that has only turned a little is still in its set-up.
"""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from steadypose.core.rig import Rig
from steadypose.offline.recognition import by_backdrops
from steadypose.offline.take_files import TakeFiles
from steadypose.offline.videos import first_picture
from steadypose.repair.witness import turn_of
from steadypose.runs.folder import CALIBRATION
from steadypose_common.arrays import Image
from steadypose_common.errors import InputError
from steadypose_common.text import write_whole
from steadypose_device.background.steadying import sway_between
from steadypose_proto.sway import Sway, in_picture

PICTURES = "backgrounds.npz"
FACTS = "setup.json"
FARTHEST = 0.1
"""A picture that has moved by more than this share of its size is from another set-up."""
UNMOVED = 0.001
"""One that has moved by less has stayed."""

_GRID = np.stack(np.meshgrid(*[np.linspace(0.15, 0.85, 5)] * 2), axis=-1).reshape(-1, 2)


class PlacedClip(NamedTuple):
    name: str
    sway: Sway | None
    """It leads from this clip's first picture to that of the set-up."""


Placing = dict[str, PlacedClip]
"""This has a trial's clip for each camera of a set-up that filmed it."""


@dataclass(eq=False)
class Setup:
    folder: Path
    rig: Rig
    """Its cameras have the names of its first trial's clips. They have poses once there are `facts`."""
    pictures: dict[str, Image]
    facts: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def begun_by(cls, folder: Path, files: TakeFiles, rig: Rig) -> "Setup":
        return cls(folder, rig, {name: first_picture(it) for name, it in files.detection_jobs(None).items()})

    @classmethod
    def load(cls, folder: Path) -> "Setup":
        rig = Rig.load(folder / CALIBRATION)
        try:
            with np.load(folder / PICTURES) as stored:
                pictures = {name: stored[str(c)] for c, name in enumerate(rig) if str(c) in stored}
            return cls(folder, rig, pictures, dict(json.loads((folder / FACTS).read_text("utf-8"))))
        except (OSError, ValueError, EOFError):
            raise InputError(f"{folder} is damaged: delete it, and its trials are calibrated again") from None

    def save(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self.rig.save(self.folder / CALIBRATION)
        numbered: dict[str, Any] = {
            str(c): self.pictures[it] for c, it in enumerate(self.rig) if it in self.pictures
        }
        np.savez_compressed(self.folder / PICTURES, **numbered)
        write_whole(
            self.folder / FACTS, json.dumps(self.facts, indent=2) + "\n"
        )  # It says that the rest is whole.

    def placing(self, files: TakeFiles) -> Placing | None:
        """It is None if the trial is from another set-up. Keypoint files can only be known by their names."""
        if not (jobs := files.detection_jobs(None)):
            names = [] if self.pictures else list(files.footage(None))
            return (
                {it: PlacedClip(it, None) for it in names}
                if names and set(names) <= self.rig.keys()
                else None
            )
        placing = {}
        for camera, clip in by_backdrops({name: it.backdrop for name, it in jobs.items()}, self.rig).items():
            if jobs[clip].size != self.rig[camera].size:
                return None
            if not (sway := sway_between(self.pictures[camera], first_picture(jobs[clip]))):
                return None
            if (moved := np.abs(in_picture(_GRID - 0.5, sway, (1, 1)) + 0.5 - _GRID).max()) > FARTHEST:
                return None
            placing[camera] = PlacedClip(clip, sway if moved > UNMOVED else None)
        return placing or None

    def rig_for(self, placing: Placing) -> Rig:
        """The cameras as they were aimed in one trial, under its clips' names."""
        cameras = []
        for name, (clip, sway) in placing.items():
            camera = replace(self.rig[name], name=clip, backdrop=b"")
            before = _GRID * camera.size
            turn = sway and turn_of(camera, np.stack([before, in_picture(before, sway, camera.size)], axis=1))
            if sway and not turn:
                raise InputError(f"{clip} has been zoomed or carried since the other trials of its set-up")
            cameras.append(camera.turned(turn.rotation) if turn else camera)
        return self.rig.holding(cameras)
