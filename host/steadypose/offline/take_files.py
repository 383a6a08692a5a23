"""The first two steps of a take's path: open its files, and detect the people in them."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from steadypose.calibrate.pairing import unknown_lens
from steadypose.core.rig import Rig
from steadypose.formats import openpose
from steadypose.formats.audio import recording_span
from steadypose.formats.keypoint_layouts import LAYOUTS
from steadypose.geometry.camera import rescaled
from steadypose.offline.folders import Footage, TakeFolder, UnknownCamera
from steadypose.offline.options import CUTOFF_HZ, WHOLE, FusionOptions, InputOptions
from steadypose.offline.recognition import by_backdrops, by_geometry
from steadypose.offline.recorded import RecordedTake
from steadypose.runs import recording
from steadypose.runs.reading.moments import calibration_in
from steadypose.timing.intake import widened
from steadypose.timing.mending import without_freezes
from steadypose.timing.sound import delays_of_videos
from steadypose.timing.starts import FINEST_S, from_usual
from steadypose.timing.takes import CameraStream, Take
from steadypose_common.arrays import Floats
from steadypose_common.cache import file_digest
from steadypose_common.errors import InputError
from steadypose_proto.codec import View

if TYPE_CHECKING:
    from steadypose.offline.videos import DetectionJob

BLOCK = 128
"""So many OpenPose files are read at a time."""
LEAD_S = 1.5
"""So much is looked at before `--start` and after `--end`, since tracking needs a run-up."""


def is_recording(path: Path) -> bool:
    return path.suffix.lower() == recording.SUFFIX


class TakeFiles:
    """A take as the user gave it. Its folder is scanned once, and it can be sent to another process."""

    def __init__(self, path: Path, calibration: Path | None, options: InputOptions | None = None) -> None:
        self.path, self.calibration, self.options = path, calibration, options or InputOptions()
        self.is_recording, self.folder = is_recording(path), TakeFolder(path)
        room = Path(self.options.background or "")
        self._empty_room = TakeFolder(room) if self.options.background and room.is_dir() else None
        self._recorded = RecordedTake(path)
        self._jobs: dict[tuple[Footage, int], DetectionJob] = {}

    @cached_property
    def recorded_calibration(self) -> tuple[Rig | None, bool]:
        """A recording's own calibration, and whether a host wrote it."""
        return calibration_in(self.path) if self.is_recording else (None, False)

    @cached_property
    def rig(self) -> Rig | None:
        """The calibration that the user gave, under the take's names; or else a recording's own."""
        if not self.calibration:
            return self.recorded_calibration[0]
        rig = Rig.load(self.calibration).renamed(self.options.names)
        clips = {} if self.is_recording or self.options.names else self._recognised(rig)
        # A camera that has no clip gives way to one that takes its name.
        kept = (it for it in rig.values() if it.name in clips or it.name not in clips.values())
        return rig.holding(replace(it, name=clips.get(it.name, it.name)) for it in kept)

    def _recognised(self, rig: Rig) -> dict[str, str]:
        """By camera, its clip. It is empty where the names must decide."""
        if any(it.backdrop for it in rig.values()):
            with suppress(InputError):
                jobs = self.detection_jobs(None)
                if clips := by_backdrops({name: job.backdrop for name, job in jobs.items()}, rig):
                    return {own: clip for own, clip in clips.items() if rig.find(clip) is not rig[own]}
        try:
            self.footage(rig)
        except UnknownCamera:
            names, jobs = list(self.footage(None)), self.detection_jobs(None)
            if len(names) <= len(rig) and rig.span and self.options.network != "none":
                usual = next(iter(rig.values())).size
                sizes = (jobs[it].size if it in jobs else self.options.size_of(it) or usual for it in names)
                return by_geometry(self.detect(Rig(map(unknown_lens, names, sizes))), rig)
        return {}

    def recipe(self, fusion: FusionOptions) -> str:
        """A digest of all that the results depend on. Footage counts by its files' names, sizes and times."""
        given, options = self.calibration and Rig.load(self.calibration).digest, self.options
        models = [options.head_model, fusion.extras.motion_model, Path(options.network)]
        further: list[object] = [file_digest(it) for it in models if it and it.is_file()]
        further += [it.digest for it in [self._empty_room] if it] + [it for it in [options.detector] if it]
        further += ["fast"] * fusion.fast + [fusion.cutoff] * (fusion.cutoff != CUTOFF_HZ)
        further += [it for it in [(options.subject, options.axes, options.floor)] if any(it)]
        further += ["hands"] * options.hands + [options.span] * (options.span != WHOLE)
        sources = options, fusion, given, self.folder.digest, *further
        return hashlib.sha256(repr(sources).encode()).hexdigest()[:16]

    def footage(self, rig: Rig | None) -> dict[str, Footage]:
        but = None if self._empty_room else self.options.background
        return {} if self.is_recording else self.folder.footage(rig, self.options.pattern, but)

    def detection_jobs(self, rig: Rig | None) -> dict[str, "DetectionJob"]:
        """Each camera that has pictures has a job."""
        options = self.options
        footage = {name: own for name, own in self.footage(rig).items() if not own.is_openpose}
        if not footage:
            if not self.is_recording and (options.background or options.masks or options.head_model):
                raise InputError(
                    f"{self.path} holds OpenPose folders, and silhouettes and heads need pictures"
                )
            if options.detector:
                raise InputError(f"{self.path} holds keypoints, and a detector needs pictures")
            return {}
        from steadypose.offline.videos import DetectionJob  # It brings in the device's libraries.

        rooms = {}
        if options.background:
            own_room = self._empty_room
            rooms = own_room.footage(rig) if own_room else self.folder.footage(rig, options.background)
            if missing := sorted(footage.keys() - rooms.keys()):
                raise InputError(f"{options.background} gives no background for {missing[0]}")
        turns = {name: rig[name].turns if rig else 0 for name in footage}
        return {
            name: self._jobs.setdefault(
                (own, turns[name]),
                DetectionJob(own, rooms.get(name), options, turns[name], self._span_of(own)),
            )
            for name, own in footage.items()
        }

    def picture_sizes(self, known: Rig | None) -> dict[str, tuple[int, int]]:
        """The sizes of the cameras that are not `known`. It is empty while known ones may be meant."""
        stated = {name: self.options.size_of(name) for name in self.footage(None)}
        stated |= {name: job.size for name, job in self.detection_jobs(None).items()}
        stated |= self._recorded.sizes if self.is_recording else {}
        new = [name for name in stated if not (known and known.find(name))]
        if known and len(known) > len(stated) - len(new):
            return {}
        if lacking := [name for name in new if not stated[name]]:
            raise InputError(
                f"{self.path} holds keypoints, which do not say how large {lacking[0]}'s pictures were: "
                "give --size WxH, or a calibration"
            )
        return {name: size for name in new if (size := stated[name])}

    def heard_delays(self, rig: Rig) -> dict[str, float]:
        """The delays of the videos that share a sound."""
        videos = self._timed_videos(rig)
        return {name: self._heard[path] for name, path in videos.items() if path in self._heard}

    def stated_delays(self, rig: Rig) -> list[dict[str, float]]:
        """The delays by the videos' own dates. Some phones note when a recording began, and others its
        end.
        """
        spans = {name: recording_span(path) for name, path in self._timed_videos(rig).items()}
        dated = {name: span for name, span in spans.items() if span}
        if dated.keys() != rig.keys():
            return []
        return [{name: share * length - date for name, (date, length) in dated.items()} for share in (0, 1)]

    def _timed_videos(self, rig: Rig | None) -> dict[str, Path]:
        """With `--fps`, their own times do not hold."""
        footage = {} if self.options.fps else self.footage(rig)
        return {name: it.path for name, it in footage.items() if it.path.is_file()}

    @cached_property
    def _heard(self) -> dict[Path, float]:
        videos = {}
        with suppress(InputError):  # Some layouts of a folder are only understood with a calibration.
            videos = self._timed_videos(None)
        return {videos[name]: delay for name, delay in delays_of_videos(videos).items()}

    def _span_of(self, footage: Footage) -> tuple[float, float]:
        """The part of a recording, in its own times, that may lie between `--start` and `--end`."""
        if (span := self.options.span) == WHOLE:
            return span
        heard = {str(path): delay for path, delay in self._heard.items()} if self.options.sync else {}
        delay = round(from_usual(heard, FINEST_S).get(str(footage.path), 0.0), 2)
        return span[0] + delay - LEAD_S, span[1] + delay + LEAD_S

    def detect(self, rig: Rig) -> Take:
        """The people in each camera's pictures. A camera that states no size gets that of its pictures."""
        if self.is_recording:
            return self._recorded.take(rig)
        streams, footage = {}, self.footage(rig)
        if jobs := self.detection_jobs(rig):
            from steadypose.offline.videos import video_streams

            guessed = [name for name in jobs if rig[name].size_guessed]
            rig = rig.with_cameras(rig[name].sized(jobs[name].size) for name in guessed)
            streams = video_streams(jobs, rig)
        for name in footage.keys() - jobs.keys():
            size = self.options.size_of(name)
            rig = rig.with_cameras([rig[name].sized(size)]) if size else rig
            stream = self._keypoint_stream(footage[name].path, rig[name].scale_from(size) if size else 1.0)
            streams[name] = without_freezes(stream, name)
        return Take.of(rig, {name: streams[name].keeping_start() for name in footage})

    def _keypoint_stream(self, folder: Path, scale: float) -> CameraStream:
        if (fps := self.options.fps) is None:
            raise InputError(f"{folder} is OpenPose output, which has no times: give --fps")
        files, named = self.folder.frame_files(folder), self.options.skeleton
        layout = openpose.layout_in(files, named) or LAYOUTS["coco17"]
        begin, stop = np.searchsorted(
            files.numbers, np.multiply(self._span_of(Footage(folder)), fps)
        ).tolist()

        def hands(path: str) -> Floats:
            found = openpose.read_hands(Path(path), layout)
            return np.dstack([rescaled(found[..., :2], scale), found[..., 2]])

        def views() -> Iterator[tuple[float, View]]:
            for start in range(begin, stop, BLOCK):
                span = slice(start, min(start + BLOCK, stop))
                counts, people = openpose.read_all(files.paths(span), layout)
                keypoints = widened(people, layout.skeleton)
                if scale != 1:
                    keypoints[..., :2] = rescaled(keypoints[..., :2], scale)
                rows = zip(
                    files.numbers[span],
                    files.paths(span),
                    pairwise(accumulate(counts, initial=0)),
                    strict=True,
                )
                for number, path, (first, end) in rows:
                    yield (
                        int(number) / fps,
                        View(keypoints[first:end], hands=hands(path) if self.options.hands else None),
                    )

        return CameraStream(1 / fps, stop - begin, views)
