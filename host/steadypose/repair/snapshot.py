"""A job's input and output."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from steadypose.core.rig import Rig
from steadypose.core.scene import Instant
from steadypose.fusion.tracker import PackedStep
from steadypose.geometry.camera import Camera
from steadypose_proto.skeletons import Skeleton


class Refining(NamedTuple):
    """A repair that is to be improved."""

    before: Camera
    """This is the camera as it was before its fault."""
    parts: list[str]
    """What was wrong with it."""
    fitted_until: float
    """Its present pose was fitted to views up to this time."""


@dataclass(frozen=True)
class Snapshot:
    """The recent views, and what is known of the cameras."""

    rig: Rig
    skeleton: Skeleton
    steps: list[PackedStep]
    """Their cameras are in the rig's order."""
    valid_from: dict[str, float]
    """Each camera's views before this time were taken from another pose."""
    start: float
    """The evidence begins here. Earlier steps only serve to find a late camera's people."""
    suspects: frozenset[str]
    stepped: frozenset[str] = frozenset()
    """The monitors of these cameras found a step change."""
    jumped: frozenset[str] = frozenset()
    """The pictures of these cameras jumped at its onset."""
    before_onset: list[PackedStep] = field(default_factory=list)
    """These are the last moments before the alarm's cause."""
    unmoved: frozenset[str] = frozenset()
    """These cameras' people jumped while their background stayed, so their pose is not at fault."""
    may_repair: bool = True
    may_wait: bool = False
    """This is set if more evidence is soon to come, so that a suspect is not cleared for mere lack of it."""
    rezoom: bool = False
    """This is set if the job is only to improve a change to all focal lengths."""
    refining: dict[str, Refining] = field(default_factory=dict)
    """If there are any, the job is only to improve these cameras' repairs."""

    def instants(self) -> list[Instant]:
        instants = [step.unpacked(tuple(self.rig)) for step in self.steps]
        for instant in instants:
            for name in [name for name in instant.views if instant.time < self.valid_from[name]]:
                del instant.views[name]
        return instants

    @property
    def calibration(self) -> Rig:
        """The rig against which faults are measured."""
        return self.rig.with_cameras(refining.before for refining in self.refining.values())


class Repair(NamedTuple):
    camera: Camera
    details: dict[str, Any]
    """These are its size and evidence, as its event states them."""


@dataclass
class Diagnosis:
    repairs: list[Repair] = field(default_factory=list)
    suspects: dict[str, str] = field(default_factory=dict)
    """These cameras are not to be trusted, each for its reason."""
    undecided: dict[str, str] = field(default_factory=dict)
    """Something is wrong among these cameras, and each has the reason why it cannot be mended."""
    sound: list[str] = field(default_factory=list)
    """These cameras are to be used as they are."""
    pending: list[str] = field(default_factory=list)
    """These cameras show a step change that the people have yet to bear out. They stay in use meanwhile."""
    network_error: float | None = None
    """Where every camera is sound, this is the size of the network's errors."""
    sudden: bool = False
    """This is set if the people changed their size at the onset, so that the lenses were right until then."""
