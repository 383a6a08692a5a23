"""The settings of `steadypose host`."""

from typing import Annotated

from pydantic import Field

from steadypose.cli.options import VIEW_ADDRESS
from steadypose.core.axes import Axis, Unit
from steadypose.stages.extras import Extras
from steadypose_common.settings import AnyCase, Place, Settings
from steadypose_proto.transport import DEFAULT_ADDRESS


class HostSettings(Settings):
    sources: dict[str, Annotated[str, Field(coerce_numbers_to_str=True)]] = Field(default_factory=dict)
    device_config: Place | None = None
    calibration: Place | None = None
    out: Place | None = None
    height: Annotated[float, Field(ge=0.5, le=2.5)] | None = None
    distance: tuple[str, str, Annotated[float, Field(gt=0, allow_inf_nan=False)]] | None = None
    listen: str = DEFAULT_ADDRESS
    keys: Place | None = None
    metrics: str | None = None
    repair: bool = True
    trust_calibration: bool = False
    feedback: bool = True
    record: bool = True
    poses: bool | None = None
    budget_gb: Annotated[float, Field(gt=0)] | None = None
    reserve_gb: Annotated[float, Field(ge=0)] | None = None
    keep_days: Annotated[float, Field(gt=0)] | None = None
    keep_gb: Annotated[float, Field(gt=0)] | None = None
    view: bool = False
    view_address: str = VIEW_ADDRESS
    view_certificate: Place | None = None
    map: dict[str, str] = Field(default_factory=dict)
    unit: Annotated[Unit | None, AnyCase] = None
    up: Annotated[Axis | None, AnyCase] = None
    shape: bool = False
    voxel: Annotated[float, Field(gt=0)] = Extras.voxel
    space: str | None = None
    heads: bool = False
    motion: bool = False
    motion_model: Place | None = None
    zones: dict[str, str | list[float] | list[tuple[float, float]]] = Field(default_factory=dict)
