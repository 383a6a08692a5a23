"""Converts between arrays of people and the bytes of a `Frame`. `v1/steadypose.proto` states the layout."""

import secrets
from typing import NamedTuple

import numpy as np

from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError
from steadypose_proto.background import BackgroundMotion
from steadypose_proto.hands import HAND_JOINTS
from steadypose_proto.silhouettes import Silhouette
from steadypose_proto.skeletons import Skeleton, skeleton_named
from steadypose_proto.sway import Sway
from steadypose_proto.v1 import steadypose_pb2 as pb

PROTOCOL_VERSION = 1
MAX_PEOPLE_IN_VIEW = 256
MAX_FRAME_RATE = 2000.0


JOINT = np.dtype([("position", "<u2", 2), ("score", "u1")])
_BYTE_VALUES = np.array([[1, 0, 0], [256, 0, 0], [0, 1, 0], [0, 256, 0], [0, 0, 1]])
"""Each byte of a joint adds this to its three codes. One product then decodes a whole frame."""
_POSITION_CODES = 65535
_SCORE_CODES = 255
_HEAD_STEPS = np.array([np.pi, np.pi, np.pi, 1]) / 32767
_MARGIN = 0.5  # frame sizes on each side, since networks also place joints outside the picture


class View(NamedTuple):
    """The people in one picture."""

    keypoints: Floats
    """(people, joints, 3): x and y in pixels, and a score that is 0 for a joint not found."""
    colours: Floats | None = None
    """(people, 2, 3): RGB from 0 to 255 of the upper and lower clothing, NaN where not seen."""
    silhouette: Silhouette | None = None
    heads: Floats | None = None
    """(people, 4): yaw, pitch and roll against the line of sight, and a reliability from 0 to 1."""
    background: BackgroundMotion | None = None
    sway: Sway | None = None
    """If there is one, the keypoints have been steadied by it."""
    hands: Floats | None = None
    """(hands, 21, 3) like the keypoints, and in no order. It is None unless hands were looked for."""


def make_hello(
    camera: str, size: tuple[int, int], skeleton: Skeleton, frame_rate: float, *, live: bool
) -> pb.Hello:
    return pb.Hello(
        protocol_version=PROTOCOL_VERSION,
        camera=camera,
        width=size[0],
        height=size[1],
        skeleton=skeleton.name,
        boot_id=secrets.token_hex(8),
        timebase=pb.TIMEBASE_LIVE if live else pb.TIMEBASE_RECORDED,
        frame_rate=frame_rate,
    )


class Codec:
    """Encodes and decodes the frames of the stream that one `Hello` describes."""

    def __init__(self, hello: pb.Hello) -> None:
        if hello.protocol_version != PROTOCOL_VERSION:
            raise InputError(
                f"the device speaks protocol {hello.protocol_version} and the host {PROTOCOL_VERSION}: "
                "install the same steadypose on both"
            )
        if hello.timebase not in (pb.TIMEBASE_LIVE, pb.TIMEBASE_RECORDED):
            raise InputError("the hello names no timebase")
        if not (hello.width and hello.height and 0 < hello.frame_rate <= MAX_FRAME_RATE):
            raise InputError(
                f"{hello.width}x{hello.height} at {hello.frame_rate:g} fps is no usable stream "
                f"(the limit is {MAX_FRAME_RATE:g} fps)"
            )
        self.skeleton = skeleton_named(hello.skeleton)
        self._size = hello.width, hello.height
        size = np.array(self._size, float)
        self._origin = -_MARGIN * size
        self._step = (1 + 2 * _MARGIN) * size / _POSITION_CODES
        self._byte_values = _BYTE_VALUES * [*self._step, 1 / _SCORE_CODES]
        self._offsets = np.append(self._origin, 0)

    def _packed(self, keypoints: Floats) -> bytes:
        # An axis at a time, since NumPy is slow over many short rows.
        x, y = (np.rint((keypoints[..., axis] - self._origin[axis]) / self._step[axis]) for axis in (0, 1))
        scores = keypoints[..., 2]
        found = (np.minimum(x, y) >= 0) & (np.maximum(x, y) <= _POSITION_CODES) & (scores > 0)
        joints = np.empty(found.shape, JOINT)
        joints["position"][..., 0], joints["position"][..., 1] = np.where(found, x, 0), np.where(found, y, 0)
        joints["score"] = np.where(found, np.rint(np.minimum(scores, 1) * _SCORE_CODES), 0)
        return joints.tobytes()

    def _unpacked(self, packed: bytes, joints: int) -> Floats:
        keypoints = np.frombuffer(packed, np.uint8).reshape(-1, JOINT.itemsize).dot(self._byte_values)
        keypoints += self._offsets
        return keypoints.reshape(-1, joints, 3)

    def _hands(self, frame: pb.Frame) -> Floats:
        count, remainder = divmod(len(frame.hands), len(HAND_JOINTS) * JOINT.itemsize)
        if remainder or count > 2 * MAX_PEOPLE_IN_VIEW:
            raise InputError(
                f"frame {frame.number} does not hold whole hands, or more than two for each person"
            )
        return self._unpacked(frame.hands, len(HAND_JOINTS))

    def encode(self, number: int, time_ns: int, view: View) -> pb.Frame:
        colours = b"" if view.colours is None else _encode_colours(view.colours)
        frame = pb.Frame(
            number=number, time_ns=time_ns, keypoints=self._packed(view.keypoints), colours=colours
        )
        if view.silhouette:
            frame.silhouette.CopyFrom(view.silhouette.message())
        if view.heads is not None:
            frame.heads = np.rint(np.nan_to_num(view.heads / _HEAD_STEPS)).astype("<i2").tobytes()
        if view.background:
            frame.background.CopyFrom(view.background.message(self._size))
        if view.sway:
            frame.sway = view.sway.message()
        if view.hands is not None:
            frame.hands = self._packed(view.hands)
        return frame

    def decode(self, frame: pb.Frame) -> View:
        packed, colours, heads = frame.keypoints, frame.colours, frame.heads
        people, remainder = divmod(len(packed), len(self.skeleton) * JOINT.itemsize)
        if remainder or len(colours) not in (0, 6 * people) or len(heads) not in (0, 8 * people):
            raise InputError(f"frame {frame.number} does not hold whole {self.skeleton.name} people")
        if people > MAX_PEOPLE_IN_VIEW:
            raise InputError(f"frame {frame.number} holds {people} people; the limit is {MAX_PEOPLE_IN_VIEW}")
        return View(
            self._unpacked(packed, len(self.skeleton)),
            _decode_colours(colours) if colours else None,
            Silhouette.of_message(frame.silhouette) if frame.HasField("silhouette") else None,
            np.frombuffer(heads, "<i2").reshape(-1, 4) * _HEAD_STEPS if heads else None,
            BackgroundMotion.of_message(frame.background, self._size)
            if frame.HasField("background")
            else None,
            Sway.of_message(frame.sway) if frame.sway else None,
            self._hands(frame) if frame.HasField("hands") else None,
        )


def _encode_colours(colours: Floats) -> bytes:
    seen = np.isfinite(colours).all(axis=-1)
    codes = np.zeros(colours.shape, np.uint8)
    codes[seen] = np.rint(colours[seen].clip(0, 255))
    codes[seen & ~codes.any(axis=-1)] = (0, 0, 1)
    return codes.tobytes()


def _decode_colours(packed: bytes) -> Floats:
    codes = np.frombuffer(packed, np.uint8).reshape(-1, 2, 3)
    return (
        np.where(codes.any(axis=-1, keepdims=True), codes, np.nan)
        if bytes(3) in packed
        else codes.astype(float)
    )
