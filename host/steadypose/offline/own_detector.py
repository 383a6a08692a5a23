"""A user's own function from a picture to keypoints, as a device's pose estimator."""

import numpy as np

from steadypose.formats.keypoint_layouts import Layout, layout_named, layout_of
from steadypose.offline.options import Detector
from steadypose.timing.intake import SKELETON, widened
from steadypose_common.arrays import Floats, Image
from steadypose_common.errors import InputError
from steadypose_proto.codec import MAX_PEOPLE_IN_VIEW


class OwnDetector:
    """Unless the `layout` is named, the first people who are found show it."""

    skeleton = SKELETON

    def __init__(self, detector: Detector, layout: str | tuple[str, ...] | None) -> None:
        self._detector = detector
        self._layout: Layout | None = layout_named(layout) if layout else None

    def __call__(self, image: Image, time_s: float) -> Floats:
        found = self._detector(np.ascontiguousarray(image[..., ::-1]))
        try:
            people = np.array([] if found is None else found, float)
        except (TypeError, ValueError):
            raise InputError(f"the detector must return numbers, and gave a {type(found).__name__}") from None
        if not people.size:
            return np.empty((0, len(SKELETON), 3))
        people = people[None] if people.ndim == 2 else people
        if people.ndim != 3 or people.shape[2] != 3 or len(people) > MAX_PEOPLE_IN_VIEW:
            raise InputError(
                f"the detector must return x, y and a score for each joint of at most {MAX_PEOPLE_IN_VIEW} "
                f"people, as (people, joints, 3), and gave the shape {people.shape}"
            )
        layout = self._layout = self._layout or layout_of(people)
        if people.shape[1] != layout.joints:
            raise InputError(
                f"the detector gave {people.shape[1]} joints, and its skeleton has {layout.joints}"
            )
        return widened(people[:, layout.rows], layout.skeleton)
