"""Recorded views of any kind, as one stream of instants."""

import heapq
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

from steadypose.core.rig import Rig
from steadypose.core.scene import Instant
from steadypose.timing.alignment import Aligner
from steadypose.timing.intake import SKELETON
from steadypose_proto.codec import View

KEPT_VIEWS = 1500
"""A take's start is its sample for clocks, calibration and repairs, so this much of it stays in memory."""


class Arrival(NamedTuple):
    due: float
    """This time never goes back."""
    camera: str
    time: float
    view: View | None
    """This is in calibrated pixels and the host's skeleton. It is None after a camera's last."""


@dataclass(frozen=True)
class CameraStream:
    """One camera's detections."""

    period: float
    length: int
    views: Callable[[], Iterator[tuple[float, View]]]
    """This reads them from the start, each with its time."""

    def keeping_start(self) -> "CameraStream":
        """The same stream, whose first views are read from their files only once."""
        kept, unread = list[tuple[float, View]](), [self.views()]

        def views() -> Iterator[tuple[float, View]]:
            for index in range(KEPT_VIEWS):
                if index == len(kept):
                    kept.extend(islice(unread[0], 1))
                if index == len(kept):
                    return
                yield kept[index]
            yield from unread.pop() if unread else islice(self.views(), KEPT_VIEWS, None)

        return replace(self, views=views)


@dataclass(frozen=True)
class Take:
    rig: Rig
    """The cameras that have views."""
    periods: dict[str, float]
    length: int
    arrivals: Callable[[], Iterator[Arrival]]
    """This reads them from the start."""
    streams: dict[str, CameraStream] = field(default_factory=dict)
    """A take that has a file for each camera has these."""
    time_scales: dict[str, float] = field(default_factory=dict)
    """The stated times of cameras that ran at another rate are multiplied by these factors."""
    stature: float = 1.0
    """Its people's size against an adult's, where tracking must allow for it."""

    def retimed(self, name: str, scale: float) -> "Take":
        """The take with one camera's times multiplied. It sets no pace, so frames keep the others'
        numbers.
        """
        stream = self.streams[name]
        period = max(scale * stream.period, min(it for other, it in self.periods.items() if other != name))
        scaled = CameraStream(
            period,
            round(stream.length * scale * stream.period / period),
            lambda: ((scale * time, view) for time, view in stream.views()),
        )
        return replace(
            self.of(self.rig, self.streams | {name: scaled}),
            time_scales=self.time_scales | {name: scale},
            stature=self.stature,
        )

    def mended(self, streams: dict[str, CameraStream]) -> "Take":
        """With these streams in place of its own, on the same clocks."""
        own = self.streams | {name: it.keeping_start() for name, it in streams.items()}
        return replace(self.of(self.rig, own), time_scales=self.time_scales, stature=self.stature)

    def with_streams(self, streams: dict[str, CameraStream]) -> "Take":
        """With new detections of the same recordings, at their stated times."""
        take = self.mended(streams)
        for name in streams.keys() & self.time_scales.keys():
            take = take.retimed(name, self.time_scales[name])
        return replace(take, time_scales=self.time_scales)

    @classmethod
    def of(cls, rig: Rig, streams: dict[str, CameraStream]) -> "Take":
        return cls(
            rig.only(name for name in rig if name in streams),
            {camera: stream.period for camera, stream in streams.items()},
            max(stream.length for stream in streams.values()),
            lambda: _merged({camera: stream.views() for camera, stream in streams.items()}),
            streams,
        )

    def instants(self, aligner: Aligner | None = None) -> Iterator[tuple[int, Instant]]:
        """Every instant, with the fastest camera's frame number. Few frames are in memory at a time."""
        aligner, period, frame = aligner or Aligner(SKELETON, live=False), min(self.periods.values()), None
        for camera, own in self.periods.items():
            aligner.open(camera, own)
        aligner.retime(self.rig)
        for instant in _aligned(aligner, self.arrivals()):
            if instant.time > -period / 2 or len(instant.views) > 1:  # not one camera's head start
                number = round(instant.time / period)
                frame = number if frame is None else max(frame + 1, number)
                yield frame, instant


def _merged(views: dict[str, Iterator[tuple[float, View]]]) -> Iterator[Arrival]:
    def arrivals(camera: str) -> Iterator[Arrival]:
        """Each frame is due when the one before it is, so that the aligner can always look ahead."""
        due = -math.inf
        for time, view in views[camera]:
            yield Arrival(due, camera, time, view)
            due = time
        yield Arrival(due, camera, due, None)

    return heapq.merge(*map(arrivals, views), key=itemgetter(0))


def _aligned(aligner: Aligner, arrivals: Iterator[Arrival]) -> Iterator[Instant]:
    """The origins of the aligner's picks are the arrivals."""
    for arrival in arrivals:
        due, camera, time, view = arrival
        if view is None:
            aligner.close(camera)
        else:
            aligner.push(camera, 0, time, view, origin=arrival)
        if due > -math.inf:
            yield from aligner.pop(due)
