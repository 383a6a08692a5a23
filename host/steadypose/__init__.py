"""Live, markerless 3D motion capture of several people from ordinary cameras."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from steadypose.api import process
    from steadypose.core.rig import Rig
    from steadypose.core.scene import Person, RigStatus, Scene
    from steadypose.fuser import Fuser
    from steadypose.geometry.camera import Camera
    from steadypose.live.client import LiveScene, subscribe
    from steadypose.outputs.loading import PersonTrack, Results, load
    from steadypose_common.errors import InputError

__all__ = [
    "Camera",
    "Fuser",
    "InputError",
    "LiveScene",
    "Person",
    "PersonTrack",
    "Results",
    "Rig",
    "RigStatus",
    "Scene",
    "load",
    "process",
    "subscribe",
]

_HOMES = {
    "Camera": "steadypose.geometry.camera",
    "Fuser": "steadypose.fuser",
    "InputError": "steadypose_common.errors",
    "LiveScene": "steadypose.live.client",
    "Person": "steadypose.core.scene",
    "Results": "steadypose.outputs.loading",
    "Rig": "steadypose.core.rig",
    "RigStatus": "steadypose.core.scene",
    "Scene": "steadypose.core.scene",
    "PersonTrack": "steadypose.outputs.loading",
    "load": "steadypose.outputs.loading",
    "process": "steadypose.api",
    "subscribe": "steadypose.live.client",
}


def __getattr__(name: str) -> object:
    """Import on first use, so that `steadypose --help` does not wait for Numba."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
