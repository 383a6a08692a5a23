"""The pose estimator that a user's name for it means."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from steadypose_common.arrays import Floats, Image
from steadypose_common.errors import InputError
from steadypose_device.inference.engine import Backend, Engine
from steadypose_device.networks.blazepose import BlazePose
from steadypose_device.networks.crowds import Rtmo, RtmPose, Ultralytics
from steadypose_device.networks.detectors import Detector, Faces, Ssd, Yolox
from steadypose_device.networks.hands import HandFinder
from steadypose_device.networks.heads import HeadFinder, HeadModel
from steadypose_device.networks.search import Sweep
from steadypose_device.pipeline import PoseEstimator
from steadypose_models.catalogue import (
    BLAZEPOSE_DETECTOR,
    BLAZEPOSE_HEAVY,
    BLAZEPOSE_LANDMARKS,
    CHOICES,
    CHOICES_IN_WORDS,
    HAND_LANDMARKS,
    RTMPOSE_FEET,
    SSD,
    ULTRALYTICS,
    YOLOX,
    Export,
    Network,
)
from steadypose_models.store import holds, onnx_path, prepared
from steadypose_proto.skeletons import COCO17, HALPE26, Skeleton

_DETECTORS: dict[object, Callable[[Engine], Detector]] = {SSD: Ssd, YOLOX: Yolox, BLAZEPOSE_DETECTOR: Faces}


log = logging.getLogger(__name__)


@cache
def _warn_of_faces(folder: Path) -> None:
    log.warning(
        "%s has only the face detector, which misses many people: run `steadypose-device fetch`", folder
    )


class _Nobody:
    """The estimator for a device that sends silhouettes alone."""

    skeleton = COCO17

    def __call__(self, image: Image, time_s: float) -> Floats:
        return np.empty((0, len(COCO17), 3))


@dataclass(frozen=True)
class Choice:
    network: str = "blazepose"
    """This is one of the catalogue's `CHOICES`, or the path of an Ultralytics export."""
    models: Path | None = None
    """A folder to use in place of downloads."""
    head_model: Path | None = None
    turns: int = 0
    """The clockwise quarter turns that are likely to make the picture's people upright."""
    every_frame: bool = False
    """This says whether the landmark network runs on every frame, also where optical flow could carry its
    poses.
    """
    has_hands: bool = False

    def __post_init__(self) -> None:
        if self.name not in CHOICES and not Path(self.network).is_file():
            raise InputError(f"the network {self.network} is neither a file nor {CHOICES_IN_WORDS}")

    @property
    def name(self) -> str:
        return self.network.lower() if self.network.lower() in CHOICES else Path(self.network).name

    @property
    def _lacks_ssd(self) -> bool:
        """A folder that was filled before the SSD became the default keeps its own detector."""
        if not self.models or self.name != "blazepose":
            return False
        return holds(self.models, BLAZEPOSE_DETECTOR) and not holds(self.models, SSD)

    @property
    def _networks(self) -> tuple[Network | Export, ...]:
        return CHOICES.get("face+blazepose" if self._lacks_ssd else self.name, ())

    @property
    def skeleton(self) -> Skeleton:
        return (
            BlazePose.skeleton if self.takes_hints else HALPE26 if RTMPOSE_FEET in self._networks else COCO17
        )

    @property
    def takes_hints(self) -> bool:
        return BLAZEPOSE_LANDMARKS in self._networks or BLAZEPOSE_HEAVY in self._networks

    def files(self) -> list[Path]:
        """Fetched and converted, if they are not yet."""
        if self.name in CHOICES:
            return [onnx_path(network, self.models) for network in self._networks]
        return [prepared(ULTRALYTICS, Path(self.network))]

    def heads(self, skeleton: Skeleton | None = None) -> HeadFinder | None:
        """The finder takes keypoints of this choice's own layout, unless another `skeleton` is given."""
        return (
            HeadFinder(HeadModel.load(self.head_model), skeleton or self.skeleton)
            if self.head_model
            else None
        )

    def hands(self, backend: Backend, skeleton: Skeleton) -> HandFinder | None:
        return (
            HandFinder(backend(onnx_path(HAND_LANDMARKS, self.models)), skeleton) if self.has_hands else None
        )

    def estimator(self, backend: Backend) -> PoseEstimator:
        if self._lacks_ssd:
            _warn_of_faces(self.models)
        engines = list(map(backend, self.files()))
        if len(engines) < 2:
            return {"none": _Nobody, "rtmo": Rtmo}.get(self.name, Ultralytics)(*engines)
        detector = _DETECTORS[self._networks[0]](engines[0])
        if self.takes_hints:
            return BlazePose(Sweep(detector, self.turns), engines[1], every_frame=self.every_frame)
        return RtmPose(detector, engines[1], self.skeleton)
