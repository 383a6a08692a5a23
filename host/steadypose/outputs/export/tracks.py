"""Each person of a run, on one even grid of times that all of them share.

People wait on disk and pass through memory in blocks, so a take may be of any length.
"""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadypose.body import stored
from steadypose.body.contacts import floor_heights, lowest_point
from steadypose.body.guess import bridged
from steadypose.core.scene import Person, RigStatus, Scene
from steadypose.core.selection import Selection
from steadypose.geometry.body import with_midpoints
from steadypose.geometry.hand import hands_of
from steadypose.geometry.humanoid import Physique
from steadypose.runs.verdict import WRONG
from steadypose.timing.grid import TimeGrid, grid_through, resampled
from steadypose_common.arrays import Flags, Floats, Indices
from steadypose_common.errors import InputError
from steadypose_proto.hands import HAND_JOINTS
from steadypose_proto.skeletons import HALPE26

BLOCK = 4096
"""So many frames are handled at a time."""
MARGIN_S = 3.0
"""So much on each side of them only serves the filter to settle."""
STRAY_M = 0.15
"""A triangulated joint this far from the tracked one is an outlier."""
SAMPLE = 1000
"""Frames by which a person is measured."""
BUFFERED_ROWS = 1 << 12
LONGEST_S = 7 * 86400.0

_ROWS = len(HALPE26) + 2
"""The joints, and then where the head's forward and left axes point, which are cleaned like them."""
_ROW = np.dtype(
    [
        ("time", "f8"),
        ("raw", "f4", (_ROWS, 3)),
        ("joints", "f4", (_ROWS, 3)),
        ("body", "f4", stored.WIDTH),
        ("status", "u1"),
        ("is_wrong", "?"),
    ]
)
_HANDS = np.dtype([("time", "f8"), ("joints", "f4", (2, len(HAND_JOINTS), 3)), ("seen", "?", 2)])
_STATUSES = list(RigStatus)


class Cleaning(NamedTuple):
    cutoff_hz: float = 6.0
    """A cutoff of 0 means no filter."""
    max_gap_s: float = 0.3
    rate: float | None = None
    """Without one, the run's own rate holds."""
    motion: bool = False
    keep_unsound: bool = False
    """With this, frames in which the people may be in the wrong place count like any other."""


class Excerpt(NamedTuple):
    """A block of steps with its margins, and the frames of the run that fall in them."""

    steps: range
    wide: range
    stamps: Floats
    raw: Floats
    """(stamps, 28, 3) as triangulated, without outliers."""
    tracked: Floats
    bodies: Floats
    """(stamps, n) as a run stores them, or NaN."""
    statuses: list[RigStatus]
    is_left_out: Flags
    """(stamps,), true where the frame's people may be in the wrong place. They then have no `raw` joints."""

    @property
    def own(self) -> slice:
        return slice(self.steps.start - self.wide.start, self.steps.stop - self.wide.start)

    def frames_at(self, times: Floats, rate: float) -> Indices:
        """The place in `stamps` that is nearest to each time, or -1 in a gap."""
        if not len(self.stamps):
            return np.full(len(times), -1)
        nearest = np.interp(times, self.stamps, np.arange(len(self.stamps))).round().astype(int)
        step_s = max(1 / rate, np.median(np.diff(self.stamps)) if len(self.stamps) > 1 else 0)
        return np.where(np.abs(self.stamps[nearest] - times) < 0.8 * step_s, nearest, -1)


@dataclass(frozen=True)
class Trajectory:
    id: int
    name: str
    file: Path
    grid: TimeGrid
    cleaning: Cleaning
    steps: range
    seen: NDArray[np.bool_]
    """(28,): the joints that it ever has, and then twice whether it ever has a head rotation."""
    floor_m: float
    """This is the height of the floor that they stand on."""
    physique: Physique | None
    """A person has one if the run holds their solved body, and that was solved as the `cleaning` asks."""
    frames: Counter[str]
    """Their frames are counted as `sound`, `degraded` or `left out`."""
    scale_from: str
    """It says where the run's metres came from, if that is known."""
    has_hands: bool = False

    def hands_at(self, times: Floats) -> tuple[Floats, Flags]:
        """(times, 2, 21, 3) hands with their wrists at the origin, and (times, 2) whether each was seen."""
        stored = np.memmap(self.file.with_suffix(".hands"), _HANDS, "r")
        first, last = np.searchsorted(stored["time"], times[[0, -1]])
        rows = np.array(stored[max(first - 1, 0) : last + 1])
        nearest = np.interp(times, rows["time"], np.arange(len(rows))).round().astype(int)
        joints = bridged(
            rows["joints"].reshape(len(rows), -1).astype(float), np.full(rows["joints"][0].size, np.nan)
        )
        hands = resampled(joints, rows["time"], times).reshape(len(times), *rows["joints"].shape[1:])
        is_near = np.abs(rows["time"][nearest] - times) < self.cleaning.max_gap_s + 1 / self.grid.rate
        return hands, rows["seen"][nearest] & is_near[:, None]

    def excerpts(self, size: int = BLOCK) -> Iterator[Excerpt]:
        margin = math.ceil((MARGIN_S + self.cleaning.max_gap_s) * self.grid.rate)
        stamps = np.concatenate([rows["time"].copy() for rows in self._rows()])
        for start in range(0, len(self.steps), size):
            steps = self.steps[start : start + size]
            wide = range(
                max(steps.start - margin, self.steps.start), min(steps.stop + margin, self.steps.stop)
            )
            first, end = np.searchsorted(
                stamps, self.grid.times(range(wide.start - 1, wide.stop + 1))[[0, -1]]
            )
            rows = np.fromfile(self.file, _ROW, end - first, offset=first * _ROW.itemsize)
            yield Excerpt(
                steps,
                wide,
                rows["time"],
                *_points(rows),
                rows["body"],
                [_STATUSES[it] for it in rows["status"].tolist()],
                rows["is_wrong"],
            )

    def sample(self) -> Floats:
        """(frames, 26, 3) joints from all over it, to measure the person by: as triangulated, if ever."""
        stride = self.file.stat().st_size // _ROW.itemsize // SAMPLE + 1
        raw, tracked = _points(np.concatenate([rows[::stride].copy() for rows in self._rows()]))
        return np.where(np.isnan(raw).all(axis=0), tracked, raw)[:, :-2]

    def _rows(self) -> Iterator[NDArray[np.void]]:
        with self.file.open("rb") as file:
            while len(rows := np.fromfile(file, _ROW, BLOCK)):
                yield rows


def _points(rows: NDArray[np.void]) -> tuple[Floats, Floats]:
    raw, tracked = (with_midpoints(rows[field].astype(float)) for field in ("raw", "joints"))
    raw[np.linalg.norm(raw - tracked, axis=-1) > STRAY_M] = raw[rows["is_wrong"]] = np.nan
    return raw, tracked


def gather(
    scenes: Iterable[tuple[int, Scene]],
    selection: Selection,
    cleaning: Cleaning,
    scratch: Path,
    summary: Mapping[str, Any] | None = None,
    scale_from: str = "",
) -> list[Trajectory]:
    """The run's `summary` has the bones of any bodies that its scenes hold."""
    counts = defaultdict[int, Counter[str]](Counter)
    times, first_frame = array("d"), 0
    waiting: dict[int, list[tuple[Scene, Person]]] = {}
    spans: dict[int, tuple[float, float]] = {}
    seen: dict[int, Any] = {}
    soles, count = defaultdict[int, list[Floats]](list), 0

    def spill() -> None:
        for id, entries in waiting.items():
            rows = _rows_of(entries, cleaning)
            counts[id].update(
                np.where(rows["is_wrong"], "left out", np.where(rows["status"], "degraded", "sound")).tolist()
            )
            soles[id].append(lowest_point(rows["joints"][:, :-2]))
            spans[id] = spans.get(id, rows["time"])[0], rows["time"][-1]
            seen[id] = seen.get(id, False) | np.isfinite(with_midpoints(rows["joints"])[..., 0]).any(axis=0)
            with (scratch / str(id)).open("ab") as file:
                rows.tofile(file)
            if hands := [_hands_of(scene, it) for scene, it in entries if it.fingers is not None]:
                with (scratch / f"{id}.hands").open("ab") as file:
                    np.array(hands, _HANDS).tofile(file)
        waiting.clear()

    for frame, scene in scenes:
        if times and not times[-1] < scene.time < times[0] + LONGEST_S:
            raise InputError(
                f"frame {frame} is not later than the one before it, or is over a week after the first"
            )
        first_frame = first_frame if times else frame
        times.append(scene.time)
        for person in filter(selection.counts, scene.people):
            waiting.setdefault(person.id, []).append((scene, person))
        if (count := count + len(scene.people)) >= BUFFERED_ROWS:
            count = 0
            spill()
    spill()
    if not spans:
        return []
    grid = grid_through(np.asarray(times), first_frame, cleaning.rate)
    floors = dict(zip(soles, floor_heights(list(map(np.concatenate, soles.values()))), strict=True))
    physiques = {} if cleaning.motion else stored.physiques_in(summary or {}, cleaning.cutoff_hz)

    def trajectory(id: int) -> Trajectory:
        first, last = map(grid.step_at, spans[id])
        source = id, selection.name(id), scratch / str(id)
        steps = range(first, last + 1)
        return Trajectory(
            *source,
            grid,
            cleaning,
            steps,
            seen[id],
            floors[id],
            physiques.get(id),
            counts[id],
            scale_from,
            (scratch / f"{id}.hands").exists(),
        )

    return list(map(trajectory, sorted(spans)))


def _rows_of(entries: list[tuple[Scene, Person]], cleaning: Cleaning) -> NDArray[np.void]:
    rows, (scenes, people) = np.empty(len(entries), _ROW), zip(*entries, strict=True)
    rows["time"], rows["status"] = [it.time for it in scenes], [_STATUSES.index(it.status) for it in scenes]
    rows["is_wrong"] = [it.reason in WRONG and not cleaning.keep_unsound for it in scenes]
    rows["body"] = np.nan
    if solved := [
        row for row, it in enumerate(people) if it.body is not None and len(it.body) == stored.WIDTH
    ]:
        rows["body"][solved] = [people[row].body for row in solved]
    rows["raw"][:, :-2], rows["joints"][:, :-2] = (
        [it.raw_joints for it in people],
        [it.joints for it in people],
    )
    rows["raw"][:, -2:] = np.nan
    if headed := [row for row, person in enumerate(people) if person.head is not None]:
        rows["raw"][headed, -2:] = [people[row].head.T[:2] for row in headed]
    rows["joints"][:, -2:] = rows["raw"][:, -2:]
    return rows


def _hands_of(scene: Scene, person: Person) -> tuple[float, Floats, Flags]:
    assert person.fingers is not None
    assert person.raw_fingers is not None
    hands = hands_of(person.joints, person.fingers)
    return (
        scene.time,
        hands - hands[:, :1],
        np.isfinite(person.raw_fingers.reshape(2, -1)[:, 0]) & (scene.reason not in WRONG),
    )
