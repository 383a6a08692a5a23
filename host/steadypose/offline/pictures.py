"""A take's pictures for its calibration: their straight edges, and the outlines of people in them."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import cv2
import numpy as np

from steadypose.geometry.camera import Camera, rescaled
from steadypose.offline.videos import DetectionJob, VideoReader, open_footage
from steadypose.timing.takes import Take
from steadypose_common.arrays import Floats, Image
from steadypose_device.inference.backends import Backends
from steadypose_device.inference.engine import Engine
from steadypose_device.networks.crops import Crop
from steadypose_device.networks.landmarks import CROP_PX, MIN_PROBABILITY
from steadypose_models.catalogue import BLAZEPOSE_MASK
from steadypose_models.store import holds, onnx_path
from steadypose_proto.sway import Sway, in_picture, steadied

EDGES_PX = 1280
"""A larger picture is shrunk to this before its edges are sought."""
SHORTEST_EDGE = 0.02
"""This is a share of the picture's longer side."""


class _Cut(NamedTuple):
    image: Image
    crop: Crop
    scale: float
    sway: Sway | None


class TakePictures:
    """Times and pixels are those of a calibration, which is made from steadied views on one clock."""

    def __init__(self, jobs: Mapping[str, DetectionJob], take: Take) -> None:
        self._jobs, self._take = jobs, take

    def edges(self, camera: Camera) -> Floats:
        if not (job := self._jobs.get(camera.name)):
            return np.empty((0, 2, 2))
        image = next(open_footage(job.footage, job.input_options.fps).pictures).image
        shrink = min(EDGES_PX / max(job.size), 1)
        grey = cv2.resize(
            cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA
        )
        found = cv2.createLineSegmentDetector().detect(grey)[0]
        ends = np.reshape([] if found is None else found, (-1, 2, 2))
        ends = ends[np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1) > SHORTEST_EDGE * max(grey.shape)]
        return rescaled(ends, camera.scale_from(job.size) / shrink)

    def outlines(self, asked: Mapping[Camera, Sequence[tuple[float, Floats]]]) -> dict[Camera, list[Floats]]:
        """There are none with a user's own detector, or with a models folder that lacks the network."""
        options = next(iter(self._jobs.values())).input_options
        cameras = [it for it in asked if it.name in self._jobs]
        if options.detector or (options.models and not holds(options.models, BLAZEPOSE_MASK)):
            return {}
        with ThreadPoolExecutor() as pool, Backends(threads=1) as backends:
            engine = backends(onnx_path(BLAZEPOSE_MASK, options.models))
            return {
                camera: [_outline(engine, cut, camera) for cut in own]
                for camera, own in zip(
                    cameras, pool.map(self._cuts, cameras, map(asked.__getitem__, cameras)), strict=True
                )
            }

    def _cuts(self, camera: Camera, asked: Sequence[tuple[float, Floats]]) -> list[_Cut]:
        job, cuts, take = self._jobs[camera.name], {}, self._take
        video, scale = VideoReader(job), camera.scale_from(job.size)
        views, stream = take.streams[camera.name].views(), take.streams[camera.name]
        time, sway = -math.inf, None
        for row in sorted(range(len(asked)), key=lambda it: asked[it][0]):
            stamp = asked[row][0] + take.rig[camera.name].delay + camera.delay
            while time < stamp - stream.period / 2 and (timed := next(views, None)):
                time, sway = timed[0], timed[1].sway
            centre, top = rescaled(in_picture(asked[row][1], sway, camera.size), 1 / scale)
            image = video.nearest(stamp / take.time_scales.get(camera.name, 1.0))
            crop = Crop(centre, top - centre)
            cuts[row] = _Cut(crop.cut(image, CROP_PX), crop, scale, sway)
        return [cuts[row] for row in range(len(asked))]


def _outline(engine: Engine, cut: _Cut, camera: Camera) -> Floats:
    """These points lie between the pixels of the person and those above or below them."""
    outputs = engine(cut.image[None])
    mask = (outputs["mask"].reshape(CROP_PX, CROP_PX) > 0) & (outputs["probability"].item() > MIN_PROBABILITY)
    rows, columns = np.nonzero(mask[1:] != mask[:-1])
    pixels = cut.crop.to_picture(np.column_stack([columns + 0.5, rows + 1]) / CROP_PX)
    return steadied(rescaled(pixels, cut.scale), cut.sway, camera.size)
