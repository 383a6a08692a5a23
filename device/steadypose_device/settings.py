"""A device's settings."""

from functools import partial
from typing import Annotated, Literal

from pydantic import Field, ValidationInfo, field_validator

from steadypose_common.settings import AnyCase, Place, Settings, beside_file
from steadypose_device.background.subtraction import Background
from steadypose_device.capture.cameras import open_source
from steadypose_device.capture.drivers import CameraSpec
from steadypose_device.capture.sources import (
    IMAGE_SUFFIXES,
    Source,
    looped,
    open_images,
    open_recording,
    played_live,
    turned,
)
from steadypose_device.inference.backends import BackendName
from steadypose_device.networks.choice import Choice
from steadypose_models.catalogue import CHOICES
from steadypose_proto.codec import MAX_FRAME_RATE
from steadypose_proto.transport import DEFAULT_ADDRESS


class DeviceSettings(Settings):
    camera: str | None = None
    source: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    host: str = DEFAULT_ADDRESS
    credential: Place | None = None
    network: str = "blazepose"
    models: Place | None = None
    backend: Annotated[BackendName, AnyCase] = "auto"
    threads: Annotated[int, Field(ge=0, le=1024)] = 0
    size: Annotated[str, Field(pattern=r"^[1-9]\d{1,4}[xX][1-9]\d{1,4}$")] | None = None
    fps: Annotated[float, Field(gt=0, le=MAX_FRAME_RATE)] | None = None
    rotate: Literal[0, 90, 180, 270] = 0
    live: bool = False
    loop: Annotated[float, Field(ge=0.1, le=1e6)] | None = None
    skip: Annotated[float, Field(ge=0, le=1e6)] = 0.0
    pictures: bool = False
    background: Place | None = None
    head_model: Place | None = None
    hands: bool = False

    @field_validator("source", "network")
    @classmethod
    def _placed_if_a_file(cls, text: str | None, info: ValidationInfo) -> str | None:
        is_file = text and not (
            CameraSpec.fits(text) if info.field_name == "source" else text.lower() in CHOICES
        )
        return str(beside_file(text, info)) if text and is_file else text

    @property
    def choice(self) -> Choice:
        return Choice(self.network, self.models, self.head_model, has_hands=self.hands)

    def outline(self, size: tuple[int, int]) -> Background | None:
        """The empty room is as `snapshot` saves it, so it has been rotated already."""
        if self.background is None:
            return None
        is_picture = self.background.suffix.lower() in IMAGE_SUFFIXES
        return Background((open_images if is_picture else open_recording)(self.background, 1.0), size)

    def open(self) -> Source:
        width, _, height = (self.size or "").lower().partition("x")
        size = (int(width), int(height)) if self.size else None
        opened = partial(open_source, self.needed("source"), self.fps, size)
        source = looped(opened, self.loop, self.skip) if self.loop else opened()
        return turned(played_live(source) if self.live else source, self.rotate)
