"""The people of a continuous recording, as whole steps from where they were expected.

`recording.proto` states the layout.
"""

import itertools

import numpy as np
from numpy.typing import NDArray

from steadypose_proto.skeletons import HALPE26
from steadypose_proto.v1 import steadypose_pb2 as pb

_POINTS = 3 * len(HALPE26)
_FIELDS = {
    "joints": (_POINTS, 1e-4),
    "raw_joints": (_POINTS, 1e-4),
    "colours": (6, 1.0),
    "position": (3, 1e-3),
    "velocity": (3, 1e-2),
    "heading": (1, 1e-2),
    "uncertainty": (len(HALPE26), 1e-3),
}
"""Each field of a person has so many numbers, which are stored in steps of this size."""
_STEPS = np.concatenate([np.full(count, step) for count, step in _FIELDS.values()])
_EDGES = list(itertools.accumulate((count for count, _ in _FIELDS.values()), initial=0))
_SPANS = {name: slice(*span) for name, span in zip(_FIELDS, itertools.pairwise(_EDGES), strict=True)}
_JOINTS = _SPANS["joints"]
_RAW = _SPANS["raw_joints"]
_IS_POINT = np.arange(len(_STEPS)) < _RAW.stop
_NO_KINEMATICS = [np.nan] * (len(_STEPS) - _SPANS["position"].start)
_LARGEST = 1 << 28

Steps = NDArray[np.int32]


class PeopleMoves:
    """One instance writes, or reads, the scenes from one checkpoint to the next."""

    def __init__(self) -> None:
        self._expected: dict[int, tuple[Steps, Steps]] = {}
        """By id, these are a person's last numbers and their next ones."""
        self._known, self._moves = list[NDArray[np.bool_]](), list[Steps]()

    def stripped(self, scene: pb.Scene) -> pb.Scene:
        """The scene without what goes into the `columns`."""
        bare = pb.Scene.FromString(scene.SerializeToString())
        bare.ClearField("joint_names")
        for person in bare.people:
            numbers = person.joints[:] + person.raw_joints[:] + person.colours[:]
            kinematics = [*person.position, *person.velocity, person.heading, *person.uncertainty]
            values = np.array(numbers + (kinematics if person.position else _NO_KINEMATICS)) / _STEPS
            known, expected = np.abs(values) < _LARGEST, self._expectation(person.id)
            steps = np.where(known, values, expected).round().astype(np.int32)
            expected[_RAW] = steps[_JOINTS]
            self._known.append(known)
            self._moves.append(steps - expected)
            self._remember(person.id, steps)
            for name in (*_FIELDS, "predicted"):
                person.ClearField(name)
        return bare

    def columns(self) -> dict[str, bytes]:
        """The numbers of all people since the last call, by field of a `Batch`."""
        known = np.array(self._known, bool).reshape(-1, len(_STEPS))
        moves = np.array(self._moves, np.int32).reshape(known.shape)
        codes = ((moves << 1) ^ (moves >> 31)).astype("<u4")
        self._known, self._moves = [], []
        return {"known": np.packbits(known, axis=1).tobytes()} | {
            name: codes[known & own].view(np.uint8).reshape(-1, 4).T.tobytes()
            for name, own in (("joint_moves", _IS_POINT), ("other_moves", ~_IS_POINT))
        }

    def load(self, known_bits: bytes, joint_moves: bytes, other_moves: bytes) -> None:
        """Take the columns of the batch whose scenes are to be restored next."""
        bits = np.frombuffer(known_bits, np.uint8).reshape(-1, (len(_STEPS) + 7) // 8)
        known = np.unpackbits(bits, axis=1, count=len(_STEPS)).astype(bool)
        codes = np.zeros(known.shape, np.uint32)
        for content, own in ((joint_moves, _IS_POINT), (other_moves, ~_IS_POINT)):
            codes[known & own] = np.frombuffer(content, np.uint8).reshape(4, -1).T.copy().view("<u4").ravel()
        self._known, self._moves = [*known[::-1]], [*((codes >> 1) ^ -(codes & 1)).astype(np.int32)[::-1]]

    def restore(self, scene: pb.Scene) -> None:
        scene.joint_names[:] = HALPE26.joints
        for person in scene.people:
            known, moves = self._known.pop(), self._moves.pop()
            steps = self._expectation(person.id) + moves
            steps[_RAW] = steps[_JOINTS] + moves[_RAW]
            self._remember(person.id, steps)
            values = np.where(known, steps * _STEPS, np.nan).tolist()
            fields = {name: values[span] for name, span in _SPANS.items()}
            (heading,) = fields.pop("heading")
            if known[_SPANS["position"].start :].any():
                person.MergeFrom(pb.Person(heading=heading, **fields))
            else:
                person.MergeFrom(pb.Person(**dict(itertools.islice(fields.items(), 3))))
            person.predicted[:] = np.flatnonzero((known[_JOINTS] & ~known[_RAW])[::3]).tolist()

    def _expectation(self, id: int) -> Steps:
        return self._expected[id][1].copy() if id in self._expected else np.zeros(len(_STEPS), np.int32)

    def _remember(self, id: int, steps: Steps) -> None:
        last, following = self._expected.get(id, (steps,))[0], steps.copy()
        following[_JOINTS] += (steps[_JOINTS] - last[_JOINTS]) // 2
        self._expected[id] = steps, following
