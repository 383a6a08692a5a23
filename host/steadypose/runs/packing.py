"""Packs a continuous recording: keypoints and people as moves since the last frame, and like with like."""

import io
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import zstandard
from numpy.typing import NDArray

from steadypose.runs.packed_people import PeopleMoves
from steadypose_proto.codec import JOINT, MAX_PEOPLE_IN_VIEW
from steadypose_proto.skeletons import skeleton_named
from steadypose_proto.v1 import recording_pb2 as rec
from steadypose_proto.v1 import steadypose_pb2 as pb

LARGEST_COLUMN = 256 << 20
_COLUMNS = "likes", "low", "high", "scores"


class _KeypointMoves:
    """Converts between one stream's keypoints and their columns. Each frame depends on the one before."""

    def __init__(self, hello: pb.Hello) -> None:
        self._joints = len(skeleton_named(hello.skeleton))
        self._last = np.zeros((1, self._joints, 2), np.uint16)
        """Where each joint of the last frame's people was last found."""

    def split(self, keypoints: bytes) -> list[bytes]:
        joints = np.frombuffer(keypoints, JOINT).reshape(-1, self._joints)
        positions, found = joints["position"], joints["score"][..., None] > 0
        # Shoulders and hips would do to tell people apart, but every fourth joint suits any skeleton.
        gaps = np.abs(positions[:, None, ::4].astype(np.int32) - self._last[:, ::4]) * found[:, None, ::4]
        likes = gaps.sum(axis=(2, 3)).argmin(axis=1)
        expected = self._last[likes]
        moves = (positions - expected * found).astype(np.int16)
        codes = ((moves << 1) ^ (moves >> 15)).astype("<u2").tobytes()
        self._remember(positions, found, expected)
        return [likes.astype(np.uint8).tobytes(), codes[::2], codes[1::2], joints["score"].tobytes()]

    def joined(self, people: int, columns: list[io.BytesIO]) -> bytes:
        if people > MAX_PEOPLE_IN_VIEW:
            raise ValueError
        shapes = (), (self._joints, 2), (self._joints, 2), (self._joints,)
        counts = 1, 2 * self._joints, 2 * self._joints, self._joints
        likes, low, high, scores = (
            np.frombuffer(column.read(people * count), np.uint8).reshape(people, *shape)
            for column, count, shape in zip(columns, counts, shapes, strict=True)
        )
        expected, found = self._last[likes], scores[..., None] > 0
        codes, joints = high.astype(np.uint16) << 8 | low, np.empty(scores.shape, JOINT)
        joints["position"], joints["score"] = expected * found + ((codes >> 1) ^ -(codes & 1)), scores
        self._remember(joints["position"], found, expected)
        return joints.tobytes()

    def _remember(
        self, positions: NDArray[np.uint16], found: NDArray[np.bool_], expected: NDArray[np.uint16]
    ) -> None:
        if len(positions):
            self._last = np.where(found, positions, expected)


class Packer:
    """One serves to write, or to read, the batches from one checkpoint to the next."""

    def __init__(self) -> None:
        self._streams: dict[int, _KeypointMoves] = {}
        self._people = PeopleMoves()
        self._compress = zstandard.ZstdCompressor().compress
        self._begin_batch()

    def _begin_batch(self) -> None:
        self._index, self._time_ns, self._columns = rec.BatchIndex(), 0, list[list[bytes]]()

    def add(self, channel: int, time_ns: int, message: Any, hello: pb.Hello | None) -> None:
        people = 0
        if hello:
            self._columns.append(columns := self._stream(channel, hello).split(message.keypoints))
            people, message = len(columns[0]), pb.Frame.FromString(message.SerializeToString())
            message.ClearField("keypoints")
        elif isinstance(message, pb.Scene):
            message = self._people.stripped(message)
        self._index.channels.append(channel)
        self._index.times_ns.append(time_ns - self._time_ns)
        self._index.people.append(people)
        self._index.messages.append(message.SerializeToString())
        self._time_ns = time_ns

    def batch(self) -> tuple[rec.Batch, int] | None:
        """All that was added since the last, and the time of the latest."""
        if not self._index.channels:
            return None
        contents = {name: b"".join(it[c] for it in self._columns) for c, name in enumerate(_COLUMNS)}
        contents |= self._people.columns()
        contents["index"], time_ns = self._index.SerializeToString(), self._time_ns
        self._begin_batch()
        return rec.Batch(**{name: self._compress(it) for name, it in contents.items()}), time_ns

    def unpacked(
        self, batch: rec.Batch, channels: Mapping[int, tuple[Any, pb.Hello | None]]
    ) -> Iterator[tuple[Any, int, pb.Hello | None]]:
        """Each message with its time and hello. Raises `ValueError` or `LookupError` if it is damaged."""
        index, time_ns = rec.BatchIndex.FromString(_expanded(batch.index)), 0
        columns = [io.BytesIO(_expanded(getattr(batch, name))) for name in _COLUMNS]
        if has_people := bool(batch.known):
            self._people.load(*map(_expanded, (batch.known, batch.joint_moves, batch.other_moves)))
        for channel, later_ns, people, content in zip(
            index.channels, index.times_ns, index.people, index.messages, strict=True
        ):
            (kind, hello), time_ns = channels[channel], time_ns + later_ns
            message = kind.FromString(content)
            if hello:
                message.keypoints = self._stream(channel, hello).joined(people, columns)
            elif kind is pb.Scene and has_people:
                self._people.restore(message)
            yield message, time_ns, hello

    def _stream(self, channel: int, hello: pb.Hello) -> _KeypointMoves:
        if channel not in self._streams:
            self._streams[channel] = _KeypointMoves(hello)
        return self._streams[channel]


def _expanded(content: bytes) -> bytes:
    if not 0 <= zstandard.frame_content_size(content) <= LARGEST_COLUMN:
        raise ValueError
    return zstandard.decompress(content)
