"""Where the pictures are that a run was made from, and when they were taken."""

from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, Field, ValidationError

from steadypose.offline.folders import Footage, TakeFolder
from steadypose.runs.folder import SUMMARY
from steadypose.runs.reading.run import StoredRun
from steadypose_common.errors import InputError
from steadypose_common.text import natural


class _Origin(BaseModel, allow_inf_nan=False):
    path: Path | None = None
    fps: float | None = Field(default=None, gt=0)
    pattern: str | None = None
    names: dict[str, str] = {}


class _CameraTiming(BaseModel, allow_inf_nan=False):
    delay_s: float = 0.0
    time_scale: float = Field(default=1.0, gt=0)


class _Provenance(BaseModel):
    """Where the pictures were, as `summary.json` has it."""

    input: _Origin | None = None
    cameras: dict[str, _CameraTiming] = {}


class TimedFootage(NamedTuple):
    footage: Footage
    fps: float | None
    """This stands in place of a video's own times."""
    timing: _CameraTiming

    def stamp(self, time: float) -> float:
        """Its own time at this time of the run."""
        return (time + self.timing.delay_s) / self.timing.time_scale


def films_of(
    run: StoredRun, rate: float, videos: Path | None, fps: float | None = None, pattern: str | None = None
) -> dict[str, TimedFootage]:
    """Each camera's footage. `videos`, `fps` and `pattern` go before the summary, and that before `rate`."""
    try:
        stated, rig = _Provenance.model_validate(run.summary), run.rig
    except ValidationError:
        raise InputError(f"{run.path / SUMMARY}: it is not as steadypose writes it") from None
    origin = stated.input or _Origin()
    if (folder := videos or origin.path) is None:
        raise InputError(f"{run.path} does not say where its videos are: give their folder with --videos")
    if not (videos or folder.is_dir()):
        raise InputError(
            f"{run.path} was made from {folder}, which is no folder now: give its videos with --videos"
        )
    own_names = {theirs: ours for ours, theirs in origin.names.items() if ours in rig and theirs not in rig}
    as_filmed = rig.renamed({ours: theirs for theirs, ours in own_names.items()})
    found = TakeFolder(folder).footage(as_filmed, pattern or origin.pattern)
    if any(footage.is_openpose for footage in found.values()):
        raise InputError(f"{folder} holds OpenPose folders: give a folder of only the videos with --videos")
    named = {own_names.get(name, name): footage for name, footage in found.items()}
    return {
        name: TimedFootage(
            named[name],
            fps or origin.fps or (rate if named[name].pictures else None),
            stated.cameras.get(name, _CameraTiming(delay_s=rig[name].delay)),
        )
        for name in sorted(named, key=natural)
    }
