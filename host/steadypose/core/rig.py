"""A set of calibrated cameras, known by name."""

import hashlib
import json
import os
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from steadypose.formats.calibrations import anipose, layouts
from steadypose.geometry.camera import Camera
from steadypose.geometry.registration import Similarity
from steadypose_common.errors import InputError
from steadypose_common.text import write_whole

MAX_CAMERAS = 1024
MAX_RIG_SPAN_M = 500.0
"""Cameras farther apart than this were calibrated in another unit than metres."""
OTHER_UNIT = 25.0
"""A camera that is so many times as far from the others as they are apart has another unit."""
LISTED = 12

ONE_SPOT_ONLY = "the calibration was made from someone who stayed on one spot, and holds only there"


class Rig(Mapping[str, Camera]):
    """An immutable mapping from names to cameras."""

    def __init__(
        self,
        cameras: Iterable[Camera],
        *,
        surveyed: bool = False,
        scale_from: str = "",
        one_spot: bool = False,
    ) -> None:
        self.one_spot = one_spot
        """Whether it was made from people who stayed on one spot, so that it only holds there."""
        self.surveyed = surveyed
        """Whether its world frame was set by `steadypose rig align`, so that calibrating again keeps it."""
        self.scale_from = scale_from
        """It says in words where its metres came from and how sure they are, if steadypose has set them."""
        self._cameras: dict[str, Camera] = {}
        for camera in cameras:
            if camera.name in self._cameras:
                raise InputError(f"two cameras are called {camera.name}")
            self._cameras[camera.name] = camera
        if not 0 < len(self) <= MAX_CAMERAS:
            raise InputError(f"a calibration holds 1 to {MAX_CAMERAS} cameras, and this one {len(self)}")

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, posed: bool = True) -> "Rig":
        """Read a calibration file or folder, in its own unit and axes.

        Unless `posed`, cameras of which it has only the intrinsics are kept beside those that it places.
        """
        cameras, surveyed, scale_from, one_spot = layouts.load(Path(path), posed=posed)
        try:
            return cls(cameras, surveyed=surveyed, scale_from=scale_from, one_spot=one_spot)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the Anipose and Pose2Sim TOML."""
        write_whole(
            Path(path),
            anipose.render(
                self.values(), surveyed=self.surveyed, scale_from=self.scale_from, one_spot=self.one_spot
            ),
        )

    @property
    def span(self) -> float:
        """The greatest distance between its cameras along any axis."""
        return float(np.ptp([camera.centre for camera in self.values()], axis=0).max())

    @property
    def digest(self) -> str:
        """A digest of the cameras and not of their file, which may be saved again in another way."""
        parts = [
            (
                name,
                c.size,
                c.fisheye,
                *((a.round(6) + 0.0).tolist() for a in (c.matrix, c.distortions, c.rotation, c.translation)),
            )
            for name, c in sorted(self.items())
        ]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]

    def find(self, name: str) -> Camera | None:
        """The camera for a user's data or device, whose name may differ in case or in its accents' coding."""
        matches = [name] if name in self else [own for own in self if _folded(own) == _folded(name)]
        return self[matches[0]] if len(matches) == 1 else None

    def camera(self, name: str) -> Camera:
        if (camera := self.find(name)) is None:
            more = f" and {len(self) - LISTED} more" * (len(self) > LISTED)
            raise InputError(
                f"the calibration has no camera {name}; it has {', '.join(list(self)[:LISTED])}{more}"
            )
        return camera

    def renamed(self, names: Mapping[str, str]) -> "Rig":
        """`names` are from the calibration's to the data's. A pair the other way round is understood, and
        so are one that renames an earlier pair's result, and a name that holds the `=` that joins a pair.
        """
        new: dict[str, str] = {}
        for first, second in names.items():
            parts = f"{first}={second}".split("=")
            pairs = [("=".join(parts[:cut]), "=".join(parts[cut:])) for cut in range(1, len(parts))]
            earlier = {name: old for old, name in new.items()}
            options = [
                *pairs,
                *((earlier[a], b) for a, b in pairs if a in earlier),
                *((b, a) for a, b in pairs),
            ]
            old, name = next((pair for pair in options if self.find(pair[0])), (first, second))
            new[self.camera(old).name] = name
        return self.holding(replace(it, name=new.get(it.name, it.name)) for it in self.values())

    def holding(self, cameras: Iterable[Camera]) -> "Rig":
        """A rig of these cameras, in the same world."""
        return Rig(cameras, surveyed=self.surveyed, scale_from=self.scale_from, one_spot=self.one_spot)

    def with_cameras(self, cameras: Iterable[Camera]) -> "Rig":
        """The same rig, with these in place of the cameras of their names."""
        return self.holding((self._cameras | {camera.name: camera for camera in cameras}).values())

    def moved(self, change: Similarity) -> "Rig":
        """The same cameras in another world frame."""
        return self.holding(map(change.camera, self.values()))

    def only(self, names: Iterable[str]) -> "Rig":
        return self.holding(self[name] for name in names)

    def __getitem__(self, name: str) -> Camera:
        return self._cameras[name]

    def __contains__(self, name: object) -> bool:
        return name in self._cameras

    def __iter__(self) -> Iterator[str]:
        return iter(self._cameras)

    def __len__(self) -> int:
        return len(self._cameras)

    def __repr__(self) -> str:
        return f"Rig({', '.join(self)})"


def check_posed(rig: Rig) -> None:
    if len(rig) < 2:
        raise InputError(f"3D needs at least two cameras, and there is only {', '.join(rig)}")
    if rig.span == 0:
        raise InputError(
            "the calibration has intrinsics only: `steadypose calibrate` finds the cameras' poses"
        )


def check_one_unit(rig: Rig) -> None:
    places = np.array([camera.centre for camera in rig.values()])
    for c in (
        np.linalg.norm(places - np.median(places, axis=0), axis=1).argsort()[-1:] if len(rig) > 2 else ()
    ):
        name = list(rig)[c]
        others, own = np.delete(places, c, axis=0), np.linalg.norm(places[c])
        usual = np.median(np.linalg.norm(others, axis=1))
        if np.linalg.norm(places[c] - others.mean(axis=0)) > OTHER_UNIT * np.ptp(others, axis=0).max() > 0:
            unit = "millimetres" if own > 300 * usual else "centimetres"
            raise InputError(
                f"camera {name} is {own:.0f} units from the origin, and the others {usual:.3g}: "
                f"its translation is in another unit, such as {unit} where theirs is metres"
            )


def check_rig(rig: Rig) -> None:
    check_posed(rig)
    if rig.span > MAX_RIG_SPAN_M:
        raise InputError(
            f"the calibration puts its cameras {rig.span:.0f} m apart: its translations must be in metres"
        )


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def names_of(pairs: Mapping[str, str] | list[str] | None) -> dict[str, str]:
    """New names by old ones, from a mapping or from texts such as `OLD=NEW`."""
    if isinstance(pairs, Mapping):
        return dict(pairs)
    names = {old: new for old, _, new in (pair.rpartition("=") for pair in pairs or [])}
    if not all([*names, *names.values()]):
        raise InputError("--map takes OLD=NEW, such as int_cam01_img=cam01")
    return names
