"""How to read a take and its calibration, and what to make of them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from numpy.typing import ArrayLike

from steadypose.core.axes import Axis, Unit
from steadypose.stages.extras import Extras
from steadypose_common.arrays import Image

CUTOFF_HZ = 6.0
"""By default the body solve begins to smooth at about this frequency."""

WHOLE = (-math.inf, math.inf)
"""This is the span of times that leaves nothing out."""

Detector = Callable[[Image], ArrayLike | None]
"""A detector takes an RGB picture, and gives the (people, joints, 3) pixels and scores of its people."""

# A take's recipe is a digest of these classes' reprs, and stored results must keep their recipes. So a new
# field has `repr=False`, and joins the recipe only where it is set.


@dataclass(frozen=True)
class InputOptions:
    fps: float | None = None
    network: str = "blazepose"
    models: Path | None = None
    pattern: str | None = None
    names: Mapping[str, str] = field(default_factory=dict)
    unit: Unit | None = None
    up: Axis | None = None
    sync: bool = True
    """Whether to estimate by how much the recordings' starts are apart."""
    background: str | None = None
    """A take of the empty room, or a pattern for it among this take's files."""
    masks: bool = False
    """Whether the pictures are silhouettes already."""
    head_model: Path | None = None
    skeleton: str | tuple[str, ...] | None = None
    """This is the layout of keypoint files or of the `detector`, or the names of their joints."""
    sizes: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """These are the sizes of the pictures that keypoints came from: by camera, and under "" for all
    others.
    """
    every_frame: bool = False
    """This says whether the network sees every frame, also where optical flow could carry its poses."""
    height: float | None = None
    distance: tuple[str, str, float] | None = None
    """Like a `height`, it sets the scale of a take that is calibrated from them."""
    detector: Detector | None = field(default=None, repr=False)
    """The user's own function takes the place of the network."""
    subject: int | None = field(default=None, repr=False)
    """This is the id of the person who has that `height`, if it is not the main subject's."""
    axes: str | None = field(default=None, repr=False)
    floor: float | None = field(default=None, repr=False)
    hands: bool = field(default=False, repr=False)
    is_looked_at_closely: bool = field(default=False, repr=False)
    """If so, hands are left to that look, which cuts their crops from the 3D bodies."""
    start: float | None = field(default=None, repr=False)
    end: float | None = field(default=None, repr=False)

    @property
    def span(self) -> tuple[float, float]:
        """The results hold only the frames between these times."""
        return WHOLE[0] if self.start is None else self.start, WHOLE[1] if self.end is None else self.end

    def size_of(self, camera: str) -> tuple[int, int] | None:
        by_name = {name.casefold(): size for name, size in self.sizes.items()}
        return by_name.get(camera.casefold(), by_name.get(""))


@dataclass(frozen=True)
class FusionOptions:
    causal: bool = False
    method: str = "default"
    repair: bool = True
    motion: bool = False
    extras: Extras = field(default_factory=Extras)
    trust_calibration: bool = False
    fast: bool = field(default=False, repr=False)
    """A fast run has no second look at the videos."""
    cutoff: float = field(default=CUTOFF_HZ, repr=False)

    @property
    def repairs(self) -> bool:
        return self.method == "default" and self.repair and not self.trust_calibration

    @property
    def refines(self) -> bool:
        return self.method == "default" and not self.causal

    @property
    def looks_again(self) -> bool:
        return not (self.causal or self.fast)

    @property
    def looks_ahead(self) -> bool:
        return self.repairs and not self.causal
