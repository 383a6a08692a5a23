"""Converts from what a device sends to what fusion takes: calibrated pixels, in the host's one skeleton."""

import numpy as np

from steadypose.core.rig import Rig
from steadypose.geometry.camera import rescaled
from steadypose_common.arrays import Floats
from steadypose_proto.codec import Codec, View
from steadypose_proto.skeletons import HALPE26, Skeleton
from steadypose_proto.v1 import steadypose_pb2 as pb

SKELETON = HALPE26
"""Every run fuses in this layout, so that cameras may use different networks."""


def widened(keypoints: Floats, skeleton: Skeleton) -> Floats:
    """(people, joints, 3) in `SKELETON`. The joints that `skeleton` lacks have score 0."""
    wide = np.zeros((len(keypoints), len(SKELETON), 3))
    wide[:, skeleton.places_in_halpe26] = keypoints
    return wide


class Intake:
    """Decodes one device's stream. Raises `InputError` if its `hello` does not fit the rig."""

    def __init__(self, hello: pb.Hello, rig: Rig) -> None:
        self._codec = Codec(hello)
        camera = rig.camera(hello.camera)
        self._scale = camera.scale_from((hello.width, hello.height))
        self.camera = camera.name
        self.period = 1 / hello.frame_rate

    def view(self, frame: pb.Frame) -> View:
        view = self._codec.decode(frame)
        if self._scale != 1:
            matches = view.background.matches if view.background else None
            for pixels in (it for it in (view.keypoints, view.hands, matches) if it is not None):
                pixels[..., :2] = rescaled(pixels[..., :2], self._scale)
        return view._replace(keypoints=widened(view.keypoints, self._codec.skeleton))
