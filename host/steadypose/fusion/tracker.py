"""Fusion under a given calibration: checks and packs the views, calls the kernel, and unpacks the people."""

import math
from collections.abc import Mapping
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from steadypose.core.rig import Rig, check_rig
from steadypose.core.scene import UNCERTAINTY, Instant, Person, RigStatus, Scene
from steadypose.fusion.identities import Identities
from steadypose.fusion.monitor import Monitor
from steadypose.fusion.rays import camera_table, place
from steadypose.fusion.records import ARMS_END, FEET_END, LAYOUT, LOWER, UPPER, Detection, Track
from steadypose.fusion.soundness import DOUBTS, LIMITS, NO_DOUBT, PROBATION_S, RESIZED, Soundness
from steadypose.fusion.step import ABSENT, advance
from steadypose.geometry.camera import Camera
from steadypose.kernels.records import Table, new_table
from steadypose_common.arrays import Floats, Indices
from steadypose_common.errors import InputError
from steadypose_proto.codec import MAX_PEOPLE_IN_VIEW
from steadypose_proto.skeletons import Skeleton, skeleton_named

_NO_COLOURS = np.empty((0, 2, 3))
_NONES = repeat(None)
_PERSON = repeat(Person)
_SOUND, _DEGRADED, _BLIND = RigStatus.SOUND, RigStatus.DEGRADED, RigStatus.BLIND  # an enum is slow to read
_new = tuple.__new__
"""This makes a named tuple from all its fields. It is quicker than the constructor, which is Python."""


class PackedStep(NamedTuple):
    """The views of one instant as the kernel takes them, with cameras in the tracker's order."""

    time: float
    counts: Indices
    """(cameras,) number of detections, or `ABSENT`."""
    time_offsets: Floats
    """(cameras,) capture time as stamped, less `time`."""
    keypoints: Floats
    """(detections, joints, 3)."""
    colours: Floats
    """(detections, 2, 3), or empty."""

    def unpacked(self, names: tuple[str, ...]) -> Instant:
        instant, row = Instant(self.time, {}, {}, {}), 0
        for name, count, offset in zip(names, self.counts.tolist(), self.time_offsets.tolist(), strict=True):
            if count != ABSENT:
                rows = slice(row, row := row + count)
                colours = self.colours[rows] if len(self.colours) else None
                instant.add(name, self.keypoints[rows], colours, self.time + offset)
        return instant


class RigState(NamedTuple):
    """What is decided outside a tracker: where its cameras are, and which of them are left out."""

    rig: Rig
    excluded: frozenset[str] = frozenset()
    in_doubt: bool = False


class TrackerState(NamedTuple):
    """All that a tracker carries from one step to the next."""

    order: tuple[str, ...]
    time: float
    tracks: Table[Track]
    identities: dict[str, Any]


class Tracker:
    """Turns each instant's 2D people into tracked 3D people, and takes the calibration on trust."""

    def __init__(self, rig: Rig, skeleton: str | Skeleton = "coco17", *, monitored: bool = False) -> None:
        check_rig(rig)
        self.rig = rig
        self.skeleton = skeleton_named(skeleton) if isinstance(skeleton, str) else skeleton
        # In order of place, so that not even rounding depends on names.
        cameras = sorted(rig.values(), key=lambda camera: (*camera.centre, *camera.rotation.flat))
        self.names = tuple(camera.name for camera in cameras)
        self.cameras = camera_table(cameras)
        self.monitors = new_table(Monitor, len(rig) * monitored)
        self._soundness = new_table(Soundness, 1)
        self.network_error = 1.0
        """The network errs by so many times the usual. That explains a disagreement, but makes no scene
        sound."""
        self.alarm = self.doubted = False
        """Whether the last step raised any alarm; and a doubt of the scene that a job might explain."""
        self.in_doubt = False
        """Set this while the cameras disagree, so that no scene passes for sound."""
        self._excluded: frozenset[str] = frozenset()
        self._slots = np.array(LAYOUT.indices(self.skeleton.joints))
        self._no_offsets = np.zeros(len(rig))
        self._nobody = np.empty((0, len(self.skeleton), 3))
        self._tracks = new_table(Track, 0)
        self._track_count = 0
        self._identities = Identities()
        self._time = -math.inf
        self._reserve(0)
        self.step(0.0, {})  # compile now, not on the first real frame
        self._time = -math.inf

    def step(
        self,
        time: float,
        views: Mapping[str, ArrayLike],
        colours: Mapping[str, ArrayLike | None] | None = None,
        times: Mapping[str, float] | None = None,
    ) -> Scene:
        time = float(time)
        if not (time >= self._time and math.isfinite(time)):
            raise InputError(f"time must be finite and never go back, but {time} follows {self._time}")
        present, counts, keypoints = self._pack(views)
        clothes = self._pack_colours(colours, counts, len(keypoints)) if colours else _NO_COLOURS
        time_offsets = self._time_offsets(time, times) if times else self._no_offsets
        if self._track_count + len(keypoints) >= len(self._tracks):
            self._reserve(len(keypoints))
        self._track_count, reported, turnover, alarm, doubt = advance(
            time,
            time - self._time,
            self.cameras,
            self.monitors,
            self._soundness,
            self._detections,
            self._tracks,
            self._track_count,
            self._slots,
            counts,
            time_offsets,
            keypoints,
            clothes,
            self._ids,
            self._joints,
            self._raw_joints,
            self._colours,
            self._kinematics,
        )
        self._time, self.doubted = time, NO_DOUBT < doubt <= RESIZED
        self.alarm = alarm or self.doubted
        self.packed = _new(PackedStep, (time, counts, time_offsets, keypoints, clothes))
        ids, joints, raw_joints, own_colours, kinematics = self._outputs[reported]
        if turnover:
            ids = self._name_people()
        arrays = (
            joints.copy(),
            raw_joints.copy(),
            own_colours.copy(),
            _NONES,
            _NONES,
            kinematics.copy(),
            _NONES,
            _NONES,
            _NONES,
        )
        people = list(map(_new, _PERSON, zip(ids.tolist(), *arrays)))  # noqa: B905  # a keyword slows it
        if turnover:
            people = [person for person in people if person.id]
        if self._excluded:
            present = tuple(name for name in present if name not in self._excluded)
        reason = DOUBTS[doubt] if doubt != NO_DOUBT else "undecided" if self.in_doubt else ""
        if reason == "disagreement" and self.network_error > 1 and not self.in_doubt:
            reason = "network"
        if not reason and len(present) < len(self.names):
            reason = "suspect" if self._excluded else "absent"
        status = _BLIND if len(present) < 2 else _DEGRADED if reason else _SOUND
        return _new(Scene, (time, people, present, status, (), None, reason, (), ()))

    def matches(self) -> dict[int, dict[str, Floats]]:
        """By person and camera, the (joints, 3) keypoints of the last step, with mirroring undone."""
        legs = (self._slots >= ARMS_END) & (self._slots < FEET_END)
        matches: dict[int, dict[str, Floats]] = {}
        tracks = self._tracks[: self._track_count]
        for track in tracks[tracks["reported"] != 0]:
            views = matches[int(track.id)] = {}
            for row in (track.views[v] for v in range(track.view_count)):
                detection, keypoints = self._detections[row], self.packed.keypoints[row]
                name = self.names[detection.camera]
                mirrored = (detection.mirrored & np.where(legs, LOWER, UPPER) != 0) ^ self.rig[name].mirrored
                views[name] = np.where(mirrored[:, None], keypoints[self.skeleton.mirror], keypoints)
        return matches

    def matched(self) -> set[tuple[int, str]]:
        """The person and the camera of each detection that showed someone in the last step."""
        rows, cameras = (
            self._detections[field][: len(self.packed.keypoints)] for field in ("track", "camera")
        )
        ids = self._tracks["id"][rows[rows >= 0]].tolist()
        return {(id, self.names[c]) for id, c in zip(ids, cameras[rows >= 0].tolist(), strict=True)}

    def unseen(self) -> dict[int, Floats]:
        """For everyone who is still tracked, even if not reported: seconds since a camera saw each joint."""
        tracks = self._tracks[: self._track_count]
        held = np.flatnonzero(tracks["id"] * (tracks["ended"] == 0))
        return dict(zip(tracks["id"][held].tolist(), tracks["unseen"][held][:, self._slots], strict=True))

    def recalibrate(self, camera: Camera) -> None:
        """Take a new calibration for one of the rig's cameras."""
        zoom = camera.matrix[0, 0] / self.rig[camera.name].matrix[0, 0]
        place(self.cameras, self.names.index(camera.name), camera)
        self.rig = self.rig.with_cameras([camera])
        self._forget_doubt()
        if abs(zoom - 1) > LIMITS[RESIZED] and camera.name not in self._excluded:
            # The people's sizes were learned through the old lens, and their places jump.
            self._tracks["length_weight"], self.doubted = 0.0, False
            self._soundness["doubt"], self._soundness["probation_s"] = RESIZED, PROBATION_S

    def trust(self, camera: str, trusted: bool) -> None:
        """A camera that is not trusted is matched to people, but not triangulated."""
        row = self.cameras[self.names.index(camera)]
        row.trusted = row.vetoes = trusted
        self._excluded = self._excluded - {camera} if trusted else self._excluded | {camera}
        self._forget_doubt()

    def _forget_doubt(self) -> None:
        """A change may have ended its cause. Measures that raised none stay, as new ones are noisier."""
        if self.doubted:
            self._soundness["sums"] = self._soundness["counts"] = 0.0  # The probation goes on.

    def allow_for(self, network_error: float) -> None:
        """Let rays miss by so many times the usual in a sound scene. Only a test of a new calibration
        does."""
        self._soundness["network_error"] = network_error

    @property
    def rig_state(self) -> RigState:
        return RigState(self.rig, self._excluded, self.in_doubt)

    def adopt(self, rig_state: RigState) -> None:
        for name, camera in rig_state.rig.items():
            self.recalibrate(camera)
            self.trust(name, name not in rig_state.excluded)
        self.in_doubt = rig_state.in_doubt

    def memory(self) -> TrackerState:
        return TrackerState(
            self.names, self._time, self._tracks[: self._track_count].copy(), self._identities.memory()
        )

    def recall(self, memory: TrackerState) -> None:
        """Go on from the state of another tracker of this rig. A field that its tracks lack is zero."""
        self.names, self._time = memory.order, memory.time
        self.cameras = camera_table([self.rig[name] for name in self.names])
        self._identities = Identities.recalled(memory.identities)
        self._tracks, self._track_count = new_table(Track, len(memory.tracks)), len(memory.tracks)
        for field in set(memory.tracks.dtype.names or ()) & set(Track.dtype.names or ()):
            self._tracks[field] = memory.tracks[field]
        self._reserve(0)

    def tables(self) -> tuple[Table[Detection], Table[Track]]:
        """Copies of the last step's detections, and of the tracks that their `track` rows point to."""
        return self._detections[: len(self.packed.keypoints)].copy(), self._tracks[: self._track_count].copy()

    def _pack(self, views: Mapping[str, Any]) -> tuple[tuple[str, ...], Indices, Floats]:
        """The cameras that gave a view, each camera's number of people, and all those as one array."""
        present, counts, arrays = self.names, [], [self._nobody]
        try:
            for name in self.names:
                if (view := views.get(name)) is None:
                    counts.append(ABSENT)
                    continue
                counts.append(count := len(view))
                if count > MAX_PEOPLE_IN_VIEW:
                    raise ValueError
                if count:
                    arrays.append(view)
            keypoints = np.concatenate(arrays, dtype=float)
        except (TypeError, ValueError):
            raise InputError(
                f"each {self.skeleton.name} view must be numbers of shape (people, {len(self.skeleton)}, 3), "
                f"with at most {MAX_PEOPLE_IN_VIEW} people, but the shapes are "
                + ", ".join(f"{name} {np.array(view, object).shape}" for name, view in views.items())
            ) from None
        if ABSENT in counts:
            present = tuple(name for name, count in zip(present, counts, strict=True) if count != ABSENT)
        if len(present) < len(views) and (strangers := views.keys() - self.rig.keys()):
            raise InputError(f"the rig has no camera {min(strangers)}; it has {', '.join(self.rig)}")
        return present, np.array(counts), np.ascontiguousarray(keypoints)

    def _pack_colours(self, colours: Mapping[str, Any], counts: Indices, total: int) -> Floats:
        packed, row = np.full((total, 2, 3), np.nan), 0
        for name, count in zip(self.names, counts.tolist(), strict=True):
            if count > 0:
                if (view := colours.get(name)) is not None:
                    view = np.asarray(view)
                    if view.size != 6 * count:
                        raise InputError(f"{name} has {count} people, but colours of shape {view.shape}")
                    packed[row : row + count] = view.reshape(count, 2, 3)
                row += count
        return packed

    def _time_offsets(self, time: float, times: Mapping[str, float]) -> Floats:
        time_offsets = [times.get(name, time) - time for name in self.names]
        if not math.isfinite(sum(time_offsets)):
            raise InputError(f"capture times must be finite, not {dict(times)}")
        return np.array(time_offsets, float)

    def _reserve(self, detections: int) -> None:
        rows, joints = 2 * (self._track_count + detections + 4 * len(self.names)), len(self.skeleton)
        tracks, self._tracks = self._tracks[: self._track_count], new_table(Track, rows)
        self._tracks[: len(tracks)] = tracks
        self._detections = new_table(Detection, rows)
        self._ids, self._kinematics = np.zeros(rows, np.int64), np.zeros((rows, UNCERTAINTY + joints))
        self._joints, self._raw_joints, self._colours = (
            np.zeros((rows, it, 3)) for it in (joints, joints, 2)
        )
        outputs = self._ids, self._joints, self._raw_joints, self._colours, self._kinematics
        self._outputs = [tuple(it[:reported] for it in outputs) for reported in range(rows)]
        """The kernel's outputs, sliced for each number of people."""

    def _name_people(self) -> Any:
        """Give newcomers their identities, and return the reported ids: 0 for a superseded track."""
        tracks = self._tracks[: self._track_count]
        rows = tracks["reported"].nonzero()
        self._identities.update(tracks, self._time)
        return tracks["id"][rows]
