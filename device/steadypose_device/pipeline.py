"""Pictures in, wire frames out. Live devices and offline processing both run this."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import cv2
import numpy as np

from steadypose_common.arrays import Floats, Image
from steadypose_device.background.witness import Witness
from steadypose_device.capture.sources import Picture, Pictures, Source
from steadypose_device.colours import ColourSampler
from steadypose_proto.codec import Codec, View, make_hello
from steadypose_proto.silhouettes import Mask, Silhouette
from steadypose_proto.skeletons import Skeleton
from steadypose_proto.sway import in_picture, steadied
from steadypose_proto.v1 import steadypose_pb2 as pb

READ_AHEAD = 3
"""Pictures of a recording that are decoded while the network works."""

SAME_GREY = 12
"""A picture repeats an earlier one if none of its sampled pixels differs by more. Encoders add less."""
REFINED = 0.01
"""The network's new keypoints for such a picture count if one has moved by this share of its size."""
SAMPLED_PX = 8
"""Pixels are sampled this far apart for that."""

Outline = Callable[[Image, float], Mask]
Heads = Callable[[Image, Floats], Floats]
Hands = Callable[[Image, Floats], Floats]


class PoseEstimator(Protocol):
    skeleton: Skeleton

    def __call__(self, image: Image, time_s: float) -> Floats:
        """(people, joints, 3): x and y in pixels, and a score. Pictures come in order, from one camera."""


@runtime_checkable
class Hinted(Protocol):
    """An estimator that can be told where to look."""

    def expect(self, people: Floats) -> None: ...

    def besides(self, image: Image, time_s: float, found: Floats) -> Floats: ...


class Feedback(Protocol):
    """The latest that a host has told its device."""

    hints: deque[pb.Hints]
    calibration: pb.Calibration | None


class Pipeline:
    """One camera's stream: its `hello`, then its `frames()`."""

    def __init__(
        self,
        camera: str,
        source: Source,
        estimator: PoseEstimator,
        outline: Outline | None = None,
        heads: Heads | None = None,
        reference: Path | None = None,
        hands: Hands | None = None,
        **about: str,
    ) -> None:
        """A live source keeps its background's `reference` in that file. `about` are fields of the hello."""
        self.hello = make_hello(camera, source.size, estimator.skeleton, source.frame_rate, live=source.live)
        self.hello.MergeFrom(pb.Hello(**about))  # type: ignore[arg-type]
        self.hello.wants_hints = source.live and isinstance(estimator, Hinted)
        self._codec = Codec(self.hello)
        self._source, self._witness = source, Witness(source.size, reference if source.live else None)
        # OpenCV's rounding depends on how it splits a picture among its threads, and so on whether they
        # are busy. With one, the same video always gives the same keypoints.
        cv2.setNumThreads(1)
        self._estimator, self._outline, self._heads, self._hands = estimator, outline, heads, hands
        self.picture: Image | None = None
        """The newest."""

    def frames(self, host: Feedback | None = None) -> Generator[pb.Frame, None, None]:
        sample_colours, repeats = ColourSampler(self._estimator.skeleton), _Repeats()
        with closing(read_ahead(self._source)) as pictures:
            for number, time_ns, image in pictures:
                self.picture = image
                if host and self._source.live:
                    self._heed(host)
                keypoints = repeats(image, self._estimator(image, time_ns / 1e9))
                silhouette = Silhouette.of(self._outline(image, time_ns / 1e9)) if self._outline else None
                heads = self._heads(image, keypoints) if self._heads else None
                background, sway = self._witness(image, keypoints, time_ns / 1e9), self._witness.sway
                view = View(keypoints, sample_colours(image, keypoints), silhouette, heads, background, sway)
                yield self._codec.encode(number, time_ns, self._finished(image, view))

    def _finished(self, image: Image, view: View) -> View:
        """The view of these keypoints in the picture, with any hands, and steadied."""
        hands = (
            steadied(self._hands(image, view.keypoints), view.sway, self._source.size)
            if self._hands
            else None
        )
        return view._replace(keypoints=steadied(view.keypoints, view.sway, self._source.size), hands=hands)

    def completed(
        self, frames: Iterable[pb.Frame], hints: Sequence[tuple[float, Floats]]
    ) -> Iterator[pb.Frame]:
        """An earlier pass's frames of this recording, with the people whom these timed hints add."""
        assert isinstance(self._estimator, Hinted)
        sample_colours, waiting = ColourSampler(self._estimator.skeleton), deque(hints)
        following, size = False, self._source.size
        with closing(read_ahead(self._source)) as pictures:
            for frame in frames:
                if not (waiting or following):
                    yield frame  # and no more is decoded
                    continue
                (_, time_ns, image), due = next(pictures), []
                while waiting and waiting[0][0] < time_ns / 1e9 + 0.5 / self._source.frame_rate:
                    due = [waiting.popleft()[1]]
                view = self._codec.decode(frame)
                for people in due:
                    self._estimator.expect(in_picture(people * size, view.sway, size))
                found = in_picture(view.keypoints, view.sway, size)
                added = self._estimator.besides(image, time_ns / 1e9, found)
                if following := len(added) > 0:
                    keypoints = np.concatenate([found, added])
                    view = view._replace(
                        keypoints=keypoints,
                        colours=sample_colours(image, keypoints),
                        heads=self._heads(image, keypoints) if self._heads else None,
                    )
                    frame = self._codec.encode(frame.number, frame.time_ns, self._finished(image, view))
                yield frame

    def _heed(self, host: Feedback) -> None:
        if host.hints and isinstance(self._estimator, Hinted):
            size = self._source.size
            self._estimator.expect(in_picture(_pixels(host.hints.pop(), size), self._witness.sway, size))
        calibration = host.calibration
        self._witness.tie(
            calibration.reference if calibration and calibration.HasField("reference") else None
        )


class _Repeats:
    """Gives a picture that repeats the same keypoints, by which a frozen video can be told."""

    def __init__(self) -> None:
        self._sample: Any = None
        self._keypoints = np.empty(0)

    def __call__(self, image: Image, keypoints: Floats) -> Floats:
        sample = cv2.resize(
            image, None, fx=1 / SAMPLED_PX, fy=1 / SAMPLED_PX, interpolation=cv2.INTER_NEAREST
        )
        if (
            keypoints.shape != self._keypoints.shape
            or cv2.norm(sample, self._sample, cv2.NORM_INF) > SAME_GREY
        ):
            self._sample, self._keypoints = sample, keypoints
        elif np.abs(keypoints - self._keypoints).max(initial=0) > REFINED * max(image.shape):
            self._keypoints = keypoints
        return self._keypoints


def _pixels(hints: pb.Hints, size: tuple[int, int]) -> Floats:
    people = np.reshape(hints.people[: len(hints.people) // 4 * 4], (-1, 2, 2))
    return people[(np.abs(people) < 4).all(axis=(1, 2))] * size


def read_ahead(source: Source) -> Pictures:
    """Capture on another thread. Live, only the newest picture waits; a recording loses none."""
    waiting: deque[Picture] = deque(maxlen=1 if source.live else None)
    changed = threading.Condition()
    failure: Exception | None = None
    over = False

    def capture() -> None:
        nonlocal failure, over
        try:
            with closing(source.pictures):
                for picture in source.pictures:
                    with changed:
                        changed.wait_for(lambda: over or len(waiting) < READ_AHEAD)
                        if over:
                            return
                        waiting.append(picture)
                        changed.notify_all()
        except Exception as error:
            failure = error
        finally:
            with changed:
                over = True
                changed.notify_all()

    thread = threading.Thread(target=capture, name="capture", daemon=True)
    thread.start()
    try:
        while True:
            with changed:
                changed.wait_for(lambda: over or waiting)
                if not waiting:
                    break
                picture = waiting.popleft()
                changed.notify_all()
            yield picture
    finally:
        with changed:
            over = True
            changed.notify_all()
        thread.join(timeout=1)  # a hung camera must not keep the program from ending
    if failure:
        raise failure
