"""Where a camera's background has gone since its reference picture, and that as a message."""

from dataclasses import dataclass

import numpy as np

from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError
from steadypose_proto.v1 import steadypose_pb2 as pb

MOST_MATCHES = 1024
FEWEST_MATCHES = 12
"""Fewer features say nothing of a camera's turn."""
AGREEING = 0.3
"""At least this share of the features that were found must agree on the turn."""
LEAST_SPREAD = 0.13
"""They must spread over this share of the picture each way, since a smaller patch may be a moving object."""
_CODES = 65535


@dataclass(frozen=True, eq=False)
class BackgroundMotion:
    """It holds until the next one."""

    reference: int
    """This names the reference picture."""
    matches: Floats | None
    """(features, 2, 2) pixels, then and now. Empty if none has moved; None if the picture is no evidence."""

    def message(self, size: tuple[int, int]) -> pb.BackgroundMotion:
        if self.matches is None:
            return pb.BackgroundMotion(reference=self.reference, lost=True)
        codes = np.rint((self.matches + 0.5) / size * _CODES).clip(0, _CODES).astype("<u2")
        return pb.BackgroundMotion(reference=self.reference, matches=codes.tobytes())

    @classmethod
    def of_message(cls, message: pb.BackgroundMotion, size: tuple[int, int]) -> "BackgroundMotion":
        if len(message.matches) % 8 or len(message.matches) > 8 * MOST_MATCHES:
            raise InputError(f"a background's motion must hold whole matches, and at most {MOST_MATCHES}")
        matches = np.frombuffer(message.matches, "<u2").reshape(-1, 2, 2) / _CODES * size - 0.5
        return cls(message.reference, None if message.lost else matches)
