"""A take's pictures for its calibration: their straight edges, and the outlines of people in them."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from steadypose.geometry.camera import Camera, rescaled
from steadypose.offline.videos import DetectionJob, VideoReader, open_footage
from steadypose_common.arrays import Floats, Image
from steadypose_device.inference.backends import Backends
from steadypose_device.inference.engine import Engine
from steadypose_device.networks.crops import Crop
from steadypose_device.networks.landmarks import CROP_PX, MIN_PROBABILITY
from steadypose_models.catalogue import BLAZEPOSE_MASK
from steadypose_models.store import holds, onnx_path

EDGES_PX = 1280
"""A larger picture is shrunk to this before its edges are sought."""
SHORTEST_EDGE = 0.02
"""This is a share of the picture's longer side."""


class TakePictures:
    """A camera's picture of a time has that time plus its entry in `starts`, plus its delay, as its stamp."""

    def __init__(self, jobs: Mapping[str, DetectionJob], starts: Mapping[str, float]) -> None:
        self._jobs, self._starts = jobs, starts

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
            cuts = pool.map(self._cuts, cameras, map(asked.__getitem__, cameras))
            return {
                camera: [
                    _outline(engine, cut, *frame) for (_, frame), cut in zip(asked[camera], own, strict=True)
                ]
                for camera, own in zip(cameras, cuts, strict=True)
            }

    def _cuts(self, camera: Camera, asked: Sequence[tuple[float, Floats]]) -> list[Image]:
        job, cuts = self._jobs[camera.name], {}
        video, scale = VideoReader(job), camera.scale_from(job.size)
        for row in sorted(range(len(asked)), key=lambda it: asked[it][0]):
            time, (centre, top) = asked[row][0], rescaled(asked[row][1], 1 / scale)
            image = video.nearest(time + self._starts[camera.name] + camera.delay)
            cuts[row] = Crop(centre, top - centre).cut(image, CROP_PX)
        return [cuts[row] for row in range(len(asked))]


def _outline(engine: Engine, cut: Image, centre: Floats, top: Floats) -> Floats:
    """These points lie between the pixels of the person and those above or below them."""
    outputs = engine(cut[None])
    mask = (outputs["mask"].reshape(CROP_PX, CROP_PX) > 0) & (outputs["probability"].item() > MIN_PROBABILITY)
    rows, columns = np.nonzero(mask[1:] != mask[:-1])
    return Crop(centre, top - centre).to_picture(np.column_stack([columns + 0.5, rows + 1]) / CROP_PX)
