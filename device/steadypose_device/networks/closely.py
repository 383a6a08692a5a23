"""BlazePose on crops that are known to hold someone, for the most exact keypoints that it can give."""

import numpy as np

from steadypose_common.arrays import Floats, Image
from steadypose_device.inference.engine import Engine
from steadypose_device.networks.crops import Crop
from steadypose_device.networks.landmarks import (
    CROP_PX,
    HIDDEN,
    MIN_PROBABILITY,
    Landmarks,
    is_painted,
    paint_out,
    read_out,
    refined,
)
from steadypose_proto.skeletons import BLAZEPOSE21

SKELETON = BLAZEPOSE21
SHARP_PEAK = 0.9
"""A joint whose heatmap peaks this high has a full score. Its error grows as the square of a lower peak."""
UNSEEN_SCORE = 0.7
"""This is the factor on the score of a joint that the network takes to be hidden. It is still placed well."""


def look_closely(engine: Engine, image: Image, people: Floats, frames: Floats, is_mirrored: bool) -> Floats:
    """(people, joints, 3) keypoints, whose scores say how exact they are.

    `people` are the expected pixels and depths of their joints, and (people, 2, 2) `frames` the centre and
    top of each one's crop. The network errs differently on a mirror image, so errors average out over time
    if every other picture `is_mirrored`.
    """
    crops = [Crop(centre, top - centre) for centre, top in frames]
    depths = np.nanmean(people[..., 2], axis=1)
    middles = np.nanmean(people[..., :2], axis=1, keepdims=True)
    expected = [
        Landmarks(it, crop)
        for it, crop in zip(np.where(np.isnan(people[..., :2]), middles, people[..., :2]), crops, strict=True)
    ]
    cuts = np.stack([crop.cut(image, CROP_PX) for crop in crops])
    painted = [
        paint_out(cut, crop, [it for it, other in zip(expected, depths, strict=True) if other < depth])
        for cut, crop, depth in zip(cuts, crops, depths, strict=True)
    ]
    outputs = engine(np.ascontiguousarray(cuts[:, :, ::-1]) if is_mirrored else cuts)
    points, visibilities, peaks = read_out(outputs)
    points = refined(points, outputs["heatmaps"])[:, : len(SKELETON)]  # The peak is now in mid-window.
    scores = (peaks / SHARP_PEAK).clip(max=1) ** 2 * (UNSEEN_SCORE + (1 - UNSEEN_SCORE) * visibilities)
    if is_mirrored:
        points, scores = points[:, SKELETON.mirror] * [-1, 1] + [1, 0], scores[:, SKELETON.mirror]
    pixels = np.array([crop.to_picture(it) for crop, it in zip(crops, points, strict=True)])
    scores *= np.where(list(map(is_painted, painted, points)), HIDDEN, 1)
    scores *= ((pixels >= 0) & (pixels < image.shape[1::-1])).all(axis=-1) & (
        outputs["probability"] > MIN_PROBABILITY
    )
    return np.dstack([pixels, scores])
