"""What a calibration asks of a take's pictures, where it has any. All pixels are calibrated ones."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from steadypose.geometry.camera import Camera
from steadypose_common.arrays import Floats


class Pictures(Protocol):
    def edges(self, camera: Camera) -> Floats:
        """(lines, 2, 2) the ends of the straight edges in one of the camera's pictures."""

    def outlines(self, asked: Mapping[Camera, Sequence[tuple[float, Floats]]]) -> dict[Camera, list[Floats]]:
        """(n, 2) pixels around the person in each crop, or none.

        A crop is asked for by its time, and the (2, 2) pixels of its centre and of the middle of its top.
        """
