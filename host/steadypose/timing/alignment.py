"""Frames from unsynchronised cameras in, instants for the `Fuser` out.

Instants follow the frames of the fastest camera, and every other camera is interpolated to them. The
aligner reads no clock: callers say what time it is, so live, offline and replay behave alike.
"""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from steadypose.core.rig import Rig
from steadypose.core.scene import Instant
from steadypose.timing.interpolation import interpolate
from steadypose_common.arrays import Floats
from steadypose_proto.background import BackgroundMotion
from steadypose_proto.codec import View
from steadypose_proto.skeletons import Skeleton

LIVE_PATIENCE_S = 0.15
"""A live instant waits for a camera at most this long. One that stays silent is not waited for again."""
LIVE_DELAY_S = 0.1
"""Live instants wait for at most this much of a camera's known delay. Velocities bridge the rest."""
RECORDED_PATIENCE_S = 10.0
"""The same for devices that play recordings, which may still be starting or reconnecting."""
SAME_INSTANT_S = 0.001
MAX_BRIDGE_S = 0.1
"""Frames farther apart are not interpolated, and a live frame farther from an instant is not used."""
RATE_MEMORY = 16
"""Frames over which a live camera's rate is measured."""


class _Frame(NamedTuple):
    number: int
    time: float
    view: View
    arrived: float
    """An early camera's frame counts as arriving when the others' of that instant can."""
    origin: Any


class Pick(NamedTuple):
    """How a camera's view of an instant was made: `near`, moved by `share` of the way to the far frame."""

    near: View
    origins: tuple[Any, ...]
    """What came with the near frame, and with the far one if there is one."""
    period: float
    share: float = 0.0


@dataclass
class _Feed:
    period: float = math.inf
    frames: deque[_Frame] = field(default_factory=deque)
    delay: float = 0.0
    """This is already taken off its frames' times."""
    open: bool = True
    awaited_since: float | None = None
    background: BackgroundMotion | None = None
    """This is the latest. Each frame is given it, since an instant may skip the one that brought it."""

    def with_background(self, view: View) -> View:
        self.background = view.background or self.background
        return view._replace(background=self.background)

    def lags(self, pacer: _Frame) -> bool:
        return self.open and not (self.frames and self.frames[-1].time >= pacer.time - SAME_INSTANT_S)


class Aligner:
    def __init__(self, skeleton: Skeleton, *, live: bool) -> None:
        self.live = live
        self.deadline = math.inf
        """When to call `pop` again if no frame comes first."""
        self.picks: dict[str, Pick] = {}
        """These are the picks of the instant that was last given out."""
        self._patience = LIVE_PATIENCE_S if live else RECORDED_PATIENCE_S
        self._twins = np.array(skeleton.mirror)
        self._feeds: dict[str, _Feed] = {}
        self._time = self._threshold = -math.inf
        """These are the time of the last instant, and that up to which frames belong to it."""
        self._pacer: _Frame | None = None
        self._slowest: _Feed | None = None
        nobody = np.empty((0, len(skeleton), 3))
        interpolate(nobody, nobody, 0.0, self._twins)  # compile now, not on the first real frame

    def open(self, camera: str, period: float = math.inf) -> None:
        """Wait for this camera from now on. `period` is the nominal time between its frames."""
        feed = self._feeds.setdefault(camera, _Feed())
        feed.period, feed.open, feed.awaited_since = period, True, None

    def retime(self, rig: Rig) -> None:
        """Choose each camera's frames by when they were truly captured. Instants still state their stamps."""
        for name, feed in self._feeds.items():
            delay = min(rig[name].delay, LIVE_DELAY_S) if self.live else rig[name].delay
            feed.frames = deque(frame._replace(time=frame.time + feed.delay - delay) for frame in feed.frames)
            feed.delay = delay
        self._choose_pacer()

    def close(self, camera: str) -> None:
        """No more frames will come, so wait for none."""
        self._feeds[camera].open = False

    def push(
        self, camera: str, number: int, time: float, view: View, now: float = 0.0, origin: Any = None
    ) -> None:
        """Take a frame, unless it is no newer than the camera's last."""
        feed = self._feeds[camera]
        feed.awaited_since, time = None, time - feed.delay
        if view.background is not feed.background:
            view = feed.with_background(view)
        if feed.frames:
            interval = time - feed.frames[-1].time
            if interval <= 0:
                return
            if self.live:
                feed.period += (min(interval, 4 * feed.period) - feed.period) / RATE_MEMORY
        is_next = time > self._threshold and not (feed.frames and feed.frames[-1].time > self._threshold)
        feed.frames.append(_Frame(number, time, view, now + max(-feed.delay, 0.0), origin))
        if is_next:
            self._consider(feed.frames[-1])
        self._forget(feed)

    def pop(self, now: float = 0.0) -> Iterator[Instant]:
        """Every instant that is complete, or has waited long enough."""
        if self._pacer and self._slowest and self._slowest.lags(self._pacer) and now < self.deadline:
            return  # so that a frame costs the same in a rig of any size
        while self._pacer:
            if (deadline := self._wait_until(self._pacer, now)) > now:
                self.deadline = deadline
                return
            yield self._take(self._pacer.time)
        self.deadline = math.inf

    def backlog(self, camera: str) -> list[int]:
        """The numbers of the camera's frames that are still ahead of the last instant."""
        return [frame.number for frame in self._feeds[camera].frames if frame.time > self._threshold]

    def _choose_pacer(self) -> None:
        """Choose, of each camera's next frame, the one nearest to a period after the last instant."""
        self._pacer = self._slowest = None
        for feed in self._feeds.values():
            for frame in feed.frames:
                if frame.time > self._threshold:
                    self._consider(frame)
                    break

    def _consider(self, frame: _Frame) -> None:
        best = self._pacer or frame
        earlier, later = (frame, best) if frame.time < best.time else (best, frame)
        target = 2 * self._threshold - self._time if self._time > -math.inf else -math.inf
        self._pacer = later if earlier.time + later.time < 2 * target else earlier

    def _wait_until(self, pacer: _Frame, now: float) -> float:
        """The deadline. This also notes the camera that will be waited for longest."""
        longest, self._slowest = (-math.inf, -math.inf), None
        for feed in self._feeds.values():
            if feed.lags(pacer):
                if feed.awaited_since is None:
                    feed.awaited_since = now
                if (own := (feed.awaited_since, feed.frames[-1].time if feed.frames else 0.0)) > longest:
                    longest, self._slowest = own, feed
        return (min(longest[0], pacer.arrived) if self.live else longest[0]) + self._patience

    def _take(self, time: float) -> Instant:
        instant = Instant(time, {}, {}, {})
        self._time, period, self.picks = time, math.inf, {}
        for camera, feed in self._feeds.items():
            self._forget(feed)
            if (seen := self._view_at(feed, time)) is not None:
                captured, keypoints, self.picks[camera] = seen
                instant.add(camera, keypoints, self.picks[camera].near.colours, captured + feed.delay)
                period = min(period, feed.period)
        self._threshold = time + period / 2
        self._choose_pacer()
        return instant

    def _forget(self, feed: _Feed) -> None:
        """Keep one frame from before the last instant, and all after it."""
        while len(feed.frames) > 1 and feed.frames[1].time <= self._time:
            feed.frames.popleft()

    def _view_at(self, feed: _Feed, time: float) -> tuple[float, Floats, Pick] | None:
        if not feed.frames:
            return None
        before, after = feed.frames[0], feed.frames[min(1, len(feed.frames) - 1)]
        near, far = (before, after) if time - before.time <= after.time - time else (after, before)
        offset, span = time - near.time, far.time - near.time
        if abs(offset) > SAME_INSTANT_S and offset * span > 0 and abs(span) <= MAX_BRIDGE_S:
            keypoints = interpolate(near.view.keypoints, far.view.keypoints, offset / span, self._twins)
            return time, keypoints, Pick(near.view, (near.origin, far.origin), feed.period, offset / span)
        reach = MAX_BRIDGE_S if self.live and feed.open else 0.0
        if abs(offset) > max(reach, feed.period / 2) + SAME_INSTANT_S:
            return None
        return near.time, near.view.keypoints, Pick(near.view, (near.origin,), feed.period)
