"""The options of `process` by their names, as the command line and Python both give them."""

import math
import re
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, PositiveInt, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from steadypose.core.axes import Axis, Unit
from steadypose.core.rig import names_of
from steadypose.offline.options import Detector, FusionOptions, InputOptions
from steadypose.stages.extras import Extras
from steadypose_common.errors import InputError

Size = tuple[PositiveInt, PositiveInt]


class Keywords(TypedDict, total=False):
    """An option that is None is as one that was not given."""

    __pydantic_config__ = ConfigDict(extra="forbid", allow_inf_nan=False)  # type: ignore[misc]

    fps: Annotated[float, Field(ge=0.01, le=2000)] | None
    start: Annotated[float, Field(ge=0)] | None
    end: Annotated[float, Field(gt=0)] | None
    causal: bool
    fast: bool
    cutoff: Annotated[float, Field(ge=0, le=1000)]
    method: Literal["default", "paper", "geometry", "appearance"]
    repair: bool
    trust_calibration: bool
    sync: bool
    height: float | str | Mapping[int, float] | None
    axes: str | None
    floor: Annotated[float, Field(ge=-100, le=100)] | None
    distance: tuple[str, str, float] | None
    network: str | Path
    detector: Detector | None
    every_frame: bool
    models: str | Path | None
    pattern: str | None
    map: Mapping[str, str] | list[str] | None
    size: Size | str | Mapping[str, Size] | list[str] | None
    skeleton: str | tuple[str, ...] | list[str] | None
    unit: Unit | None
    up: Axis | None
    shape: bool
    background: str | Path | None
    masks: bool
    voxel: Annotated[float, Field(ge=1e-4, le=1)] | None
    space: str | tuple[float, ...] | None
    hands: bool
    heads: bool
    head_model: str | Path | None
    motion: bool
    motion_model: str | Path | None


def options_of(keywords: Mapping[str, Any], take: Path | None = None) -> tuple[InputOptions, FusionOptions]:
    """Raises `InputError` for an unknown option, or a value that it cannot have."""
    try:
        given: dict[str, Any] = dict(
            TypeAdapter(Keywords).validate_python(
                {name: it for name, it in keywords.items() if it is not None}
            )
        )
    except ValidationError as errors:
        error = errors.errors()[0]
        name, is_unknown = error["loc"][0], error["type"] == "extra_forbidden"
        raise InputError(
            f"there is no option {name}" if is_unknown else f"{name}={error['input']!r}: {error['msg']}"
        ) from None
    given |= {name: Path(given[name]) for name in ("models", "head_model") if name in given}
    given |= {name: str(given[name]) for name in ("network", "background") if name in given}
    given |= {name: tuple(it) for name in ["skeleton"] if isinstance(it := given.get(name), list)}
    given |= {"names": names_of(given.get("map")), "sizes": _sizes_of(given.get("size"))}
    if given.get("start", 0) >= given.get("end", math.inf):
        raise InputError("--start must be before --end")
    if "height" in given:
        given["subject"], given["height"] = _height_of(given["height"])
    has_silhouettes, follows = bool(given.get("background") or given.get("masks")), "motion_model" in given
    if follows and not (has_silhouettes or (take and take.is_file())):
        raise InputError("--motion-model follows silhouettes: give --background or --masks")
    if follows or given.get("masks"):
        given["network"] = "none"
    space = given.get("space")
    given["extras"] = Extras(
        given.get("shape") or (has_silhouettes and not follows),
        given.get("voxel", Extras.voxel),
        ",".join(map(str, space)) if isinstance(space, tuple) else space,
        bool(given.get("heads") or given.get("head_model")),
        Path(given["motion_model"]).absolute() if follows else None,
    )
    inputs, fusion = (
        {it.name: given[it.name] for it in fields(kind) if it.name in given}
        for kind in (InputOptions, FusionOptions)
    )
    how = FusionOptions(**fusion)
    return InputOptions(**inputs, is_looked_at_closely=how.looks_again and how.refines), how


def _height_of(given: float | str | Mapping[int, float]) -> tuple[int | None, float]:
    """The id of the person who is named, if anyone is, and the metres."""
    text = " ".join(f"{id}={it}" for id, it in given.items()) if isinstance(given, Mapping) else str(given)
    match = re.fullmatch(r"\s*(?:([1-9]\d{0,8})\s*=\s*)?(\d*[.,]?\d+)\s*m?\s*", text)
    if not (match and 0.5 <= (metres := float(match[2].replace(",", "."))) <= 2.5):
        raise InputError(
            f"--height takes one person's 0.5 to 2.5 metres, as in 1.80 or 2=1.80, and not {text}"
        )
    return int(match[1]) if match[1] else None, metres


def _sizes_of(given: Size | str | Mapping[str, Size] | list[str] | None) -> dict[str, Size]:
    if isinstance(given, Mapping | tuple):
        return {"": given} if isinstance(given, tuple) else dict(given)
    sizes = {}
    for text in [given] if isinstance(given, str) else given or []:
        if not (
            match := re.fullmatch(r"(?:(.+)=)?\s*([1-9]\d{1,4})\s*[xX*\u00d7]\s*([1-9]\d{1,4})\s*", text)
        ):
            raise InputError(
                f"--size takes a width and a height, such as 1920x1080 or cam2=1280x720, and not {text}"
            )
        sizes[match[1] or ""] = int(match[2]), int(match[3])
    return sizes
