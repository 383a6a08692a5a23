"""A run's recordings: all their moments in order, or any one from the checkpoint before it."""

import bisect
import copy
import itertools
import math
import pickle
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from steadypose.runs import recording
from steadypose.runs.moment import Moment
from steadypose.runs.reading.moments import event_of, moments_in
from steadypose.runs.reading.remarks import Remarks
from steadypose.runs.reading.stamps import Stamp, Target
from steadypose.runs.reading.states import Happening
from steadypose_common.errors import InputError
from steadypose_proto.v1 import recording_pb2 as rec
from steadypose_proto.v1 import steadypose_pb2 as pb

OPEN_STRETCHES = 4
COPIED_FRAMES = 60
OPENING_MESSAGES = 2000
"""Among so many, a live host's file has the clock time, if it has any scene."""


class _Stretch(NamedTuple):
    after: Stamp
    """Its frames all come later."""
    read: Callable[[], Iterator[Moment]]


class Recordings:
    """These are all recordings in a run's folder, or one file and those in which its take goes on."""

    def __init__(self, path: Path, remarks: Remarks) -> None:
        if not path.is_dir():
            next(recording.read(path), None)  # It refuses a file that is no recording.
        files = sorted(path.glob(f"*{recording.SUFFIX}")) if path.is_dir() else recording.parts_from(path)
        self._files, self._remarks, self._opened = files, remarks, lru_cache(OPEN_STRETCHES)(self._open)
        self._is_take = not path.is_dir()

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The keys of the run's summary that hold for these files."""
        keys = {name: it for file in self._files for name, it in recording.summary_in(file).items()}
        keys.pop(recording.BEGINS_TAKE, None)
        is_whole = self._is_take and recording.is_first_part(self._files[0])
        return keys if is_whole else {name: keys[name] for name in ("zones", "input") if name in keys}

    def moments(self) -> Iterator[Moment]:
        starts = [(it.frame, file) for file in self._files if (it := next(self._undamaged(file), None))]
        self._name_cut_files()
        for _, file in sorted(starts):
            yield from self._undamaged(file)

    def happenings(self) -> Iterator[Happening]:
        """An event belongs to the last step before it, as in `events.jsonl`."""
        frame, waiting = None, list[rec.Event]()
        for file in self._files:
            try:
                for message, *_ in recording.read(file):
                    if isinstance(message, rec.Step):
                        frame = message.frame
                    elif isinstance(message, rec.Event):
                        waiting.append(message)
                    while waiting and frame is not None:
                        yield Happening(frame, event_of(waiting.pop(0)))
            except InputError as error:
                self._remarks.damage(str(error))

    def indexing(self) -> Iterator[Stamp]:
        """Each step lets one more stretch be found, and gives its end. Another thread may take the steps.

        Only a file of format 1 needs any. It has no checkpoints, so it is copied in stretches.
        """
        return self._index[1]

    @cached_property
    def _index(self) -> tuple[list[_Stretch], Iterator[Stamp]]:
        indexes = {file: recording.checkpoints(file) for file in self._files}
        stretches = [
            _Stretch(Stamp(start.frame, start.time), partial(self._between, file, start, end))
            for file, checkpoints in indexes.items()
            for start, end in itertools.zip_longest(checkpoints, checkpoints[1:])
        ]
        stretches.sort(key=lambda it: it.after)
        copying = self._copy([file for file in self._files if not indexes[file]], stretches)
        next(copying, None)
        self._name_cut_files()
        return stretches, copying

    def at(self, frame: int) -> Moment | None:
        earlier, later = self._around(Target("frame", frame))
        own = (it for stretch in earlier if stretch.after == later[0].after for it in self._moments(stretch))
        moment = next((it for it in own if it.frame >= frame), None)
        return moment if moment and moment.frame == frame else None

    def find(self, target: Target) -> Moment | None:
        """Where that is damaged or was not recorded, the nearest that is there. None if none is."""
        earlier, later = self._around(target)
        searches = partial(self._last, earlier, target), partial(self._first, later, target)
        return searches[target.ahead]() or searches[not target.ahead]()

    def clock_origin(self) -> float | None:
        """The Unix time at the run's time 0, if it was live."""
        for file in self._files:
            with suppress(InputError):
                opening = itertools.islice(recording.read(file), OPENING_MESSAGES)
                if scenes := [(it.message, it.time) for it in opening if isinstance(it.message, pb.Scene)]:
                    return next(
                        (it.unix_time_ns / 1e9 - time for it, time in scenes if it.unix_time_ns), None
                    )
        return None

    def _around(self, target: Target) -> tuple[list[_Stretch], list[_Stretch]]:
        """The stretches from the target's own backwards, and forwards. Empty ones may share its stamp."""
        if not (stretches := self._index[0].copy()):
            return [], []
        own = max(bisect.bisect_left(stretches, target.value, key=lambda it: target.of(it.after)) - 1, 0)
        first = bisect.bisect_left(stretches, stretches[own].after, key=lambda it: it.after)
        return stretches[own::-1], stretches[first:]

    def _first(self, later: list[_Stretch], target: Target) -> Moment | None:
        moments = itertools.chain.from_iterable(map(self._moments, later))
        return next((it for it in moments if target.of(_stamp(it)) >= target.value), None)

    def _last(self, earlier: list[_Stretch], target: Target) -> Moment | None:
        for moments in map(self._moments, earlier):
            if until := list(itertools.takewhile(lambda it: target.of(_stamp(it)) <= target.value, moments)):
                return until[-1]
        return None

    def _moments(self, stretch: _Stretch) -> Iterator[Moment]:
        """Each is read once, when it is first wanted."""
        return copy.copy(self._opened(stretch))

    def _open(self, stretch: _Stretch) -> Iterator[Moment]:
        def until_damaged() -> Iterator[Moment]:
            try:
                yield from stretch.read()
            except InputError as error:
                self._remarks.damage(str(error))

        return itertools.tee(until_damaged(), 1)[0]

    def _between(
        self, file: Path, start: recording.Checkpoint, end: recording.Checkpoint | None
    ) -> Iterator[Moment]:
        moments = moments_in(file, self._remarks, start)
        return itertools.takewhile(lambda it: not end or it.frame <= end.frame, moments)

    def _undamaged(self, file: Path) -> Iterator[Moment]:
        """After damage it goes on from the next checkpoint."""
        last, start = -math.inf, None
        while True:
            try:
                for moment in moments_in(file, self._remarks, start):
                    last = moment.frame
                    yield moment
                return
            except InputError as error:
                self._remarks.damage(str(error))
            if not (start := next((it for it in recording.checkpoints(file) if it.frame > last), None)):
                return
            last = start.frame

    def _name_cut_files(self) -> None:
        for file in self._files:
            if not recording.is_finished(file) and not any(str(file) in it for it in self._remarks):
                self._remarks.note(f"{file} is cut off, or is still being written")

    @cached_property
    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory()

    def _copy(self, files: list[Path], stretches: list[_Stretch]) -> Iterator[Stamp]:
        paths = (Path(self._scratch.name, str(number)) for number in itertools.count())
        for unread in map(self._undamaged, files):
            while moments := list(itertools.islice(unread, COPIED_FRAMES)):
                (path := next(paths)).write_bytes(pickle.dumps(moments))
                after = Stamp(moments[0].frame - 1, math.nextafter(moments[0].scene.time, -math.inf))
                bisect.insort(stretches, _Stretch(after, partial(_copied, path)), key=lambda it: it.after)
                yield _stamp(moments[-1])


def _stamp(moment: Moment) -> Stamp:
    return Stamp(moment.frame, moment.scene.time)


def _copied(path: Path) -> Iterator[Moment]:
    return iter(pickle.loads(path.read_bytes()))
