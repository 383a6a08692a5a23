"""`steadypose.load`: a stored run as arrays."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np

from steadypose.core.rig import Rig
from steadypose.core.scene import Event, RigStatus, Scene
from steadypose.core.selection import Selection
from steadypose.outputs.export.tracks import Cleaning, Trajectory, gather
from steadypose.runs.reading.run import StoredRun
from steadypose_common.arrays import Flags, Floats, Indices
from steadypose_common.errors import InputError
from steadypose_proto.hands import FINGER_JOINTS
from steadypose_proto.skeletons import HALPE26

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, eq=False)
class PersonTrack:
    """One person, in the frames that show them."""

    id: int
    frames: Indices = field(repr=False)
    """(frames,) numbers, as in the run's files."""
    times: Floats = field(repr=False)
    """(frames,) in seconds."""
    joint_names: tuple[str, ...] = field(repr=False)
    """These are the joints that the person ever has."""
    joints: Floats = field(repr=False)
    """(frames, joints, 3) in metres, and NaN where unknown."""
    predicted: Flags = field(repr=False)
    """(frames, joints), true where a joint is known although fewer than two cameras saw it."""
    sound: Flags = field(repr=False)
    """(frames,), true where the frame's status is `sound`."""
    _trajectory: Trajectory = field(repr=False)
    _scratch: TemporaryDirectory[str] = field(repr=False)

    @property
    def angles(self) -> dict[str, Floats]:
        """(frames,) degrees under OpenSim's names, as in a `.mot` file. An angle that nobody saw is NaN."""
        return self._readings[0]

    @property
    def uncertainties(self) -> dict[str, Floats]:
        """(frames,) degrees within which each angle is right 19 times in 20, apart from a constant offset."""
        return self._readings[1]

    @cached_property
    def _readings(self) -> tuple[dict[str, Floats], dict[str, Floats]]:
        from steadypose.outputs.export.clinical import angles_at  # It brings in Numba.

        return angles_at(self._trajectory, self.times)

    def to_pandas(self) -> "DataFrame":
        """A row for each frame, with its number, time and soundness, and all joints and angles."""
        names = [f"{joint}_{axis}" for joint in self.joint_names for axis in "xyz"]
        columns: dict[str, Any] = {
            "person": self.id,
            "frame": self.frames,
            "time": self.times,
            "sound": self.sound,
        }
        columns |= dict(zip(names, self.joints.reshape(len(self.times), -1).T, strict=True))
        return _pandas().DataFrame(columns | self.angles)


@dataclass(frozen=True, eq=False)
class Results:
    """One run, in memory."""

    path: Path
    people: dict[int, PersonTrack]
    events: list[Event] = field(repr=False)
    summary: dict[str, Any] = field(repr=False)
    """This is `summary.json`. A run that was killed, or a take from a longer run, has only some keys."""
    rig: Rig = field(repr=False)
    """This is the calibration at the run's end, with its repairs."""
    remarks: list[str] = field(repr=False)
    """These name any file that was cut off, or whose people were made again."""

    def to_pandas(self) -> "DataFrame":
        """The rows of all people, one person after the other."""
        if not self.people:
            return _pandas().DataFrame(columns=["person", "frame", "time", "sound"])
        return _pandas().concat([it.to_pandas() for it in self.people.values()], ignore_index=True)


def load(path: str | PathLike[str]) -> Results:
    """Read a run's folder, or a recording. Raises `InputError` if it is neither, or is damaged."""
    run, scratch = StoredRun(Path(path)), TemporaryDirectory()
    rows: dict[int, array[float]] = defaultdict(lambda: array("d"))
    fingers: dict[int, array[float]] = defaultdict(lambda: array("d"))

    def noted() -> Iterator[tuple[int, Scene]]:
        for frame, scene in run.scenes():
            for person in scene.people:
                rows[person.id].extend((frame, scene.time, scene.status is RigStatus.SOUND))
                rows[person.id].frombytes(np.column_stack([person.joints, person.predicted]).tobytes())
                if person.fingers is not None and person.raw_fingers is not None:
                    is_predicted = np.isnan(person.raw_fingers[:, 0]) & np.isfinite(person.fingers[:, 0])
                    fingers[person.id].append(frame)
                    fingers[person.id].frombytes(np.column_stack([person.fingers, is_predicted]).tobytes())
            yield frame, scene

    people = {}
    for trajectory in gather(noted(), Selection(), Cleaning(), Path(scratch.name), run.summary):
        own = np.asarray(rows.pop(trajectory.id)).reshape(-1, 3 + 4 * len(HALPE26))
        (frames, times, sound), points = own[:, :3].T.copy(), own[:, 3:].reshape(len(own), -1, 4)
        if trajectory.id in fingers:
            given = np.asarray(fingers.pop(trajectory.id)).reshape(-1, 1 + 4 * len(FINGER_JOINTS))
            points = np.hstack([points, np.tile([np.nan] * 3 + [0], (len(own), len(FINGER_JOINTS), 1))])
            points[np.searchsorted(frames, given[:, 0]), len(HALPE26) :] = given[:, 1:].reshape(
                len(given), -1, 4
            )
        ever = np.flatnonzero(np.isfinite(points[..., 0]).any(axis=0))
        people[trajectory.id] = PersonTrack(
            trajectory.id,
            frames.astype(int),
            times,
            tuple((HALPE26.joints + FINGER_JOINTS)[row] for row in ever),
            points[:, ever, :3],
            points[:, ever, 3] != 0,
            sound != 0,
            trajectory,
            scratch,
        )
    return Results(run.path, people, run.events(), run.summary, run.rig, list(run.remarks))


def _pandas() -> Any:
    try:
        import pandas
    except ImportError:
        raise InputError("to_pandas() needs pandas: run pip install pandas") from None
    return pandas
