"""Follows the background, since a camera that turns sees all of it move.

Most pictures cost only a look at a few patches. While those keep changing, each picture gets a sway, by which
its keypoints are steadied. Once the camera is at rest again, the host gets the places of the reference
picture's corners: it knows the lens, and so the turn. A knock, a sag and a hand's shake are thus one case.
"""

import logging
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from steadypose_common.arrays import Floats, Image
from steadypose_device.background import features
from steadypose_device.background.patches import STILL_PX, Patches
from steadypose_device.background.steadying import Steadier
from steadypose_proto.background import FEWEST_MATCHES, BackgroundMotion
from steadypose_proto.sway import Sway

STILL_SHARE = 0.25
"""If this share of the corners found are where they were, it is the others that moved, as on a curtain."""
AROUND_PEOPLE = 0.2
"""No corner is taken within this share of a person's size from their joints."""
SEEN = 0.3
"""Only joints with this score count for that."""
SEARCHES_A_S = 1.0
"""A search that may be in vain takes milliseconds, so on average there are only so many."""
MOST_SEARCHES = 12.0
"""So many may come in a burst."""
SEARCH_GAP_S = 0.1
"""This is the pause after a search that failed."""
SETTLED_S = 0.25
"""A camera is at rest once its picture has held for this long, and for as long as it has lately moved."""
STEADY_HAND_S = 3.0
"""No hand holds a camera still for longer, so no camera has to prove its rest for longer."""
CALMING = 0.1
"""Each second at rest makes up for this much time in motion."""
OUTDATED_S = 10.0
"""A reference that has not been found for this long gives way to a new one, once there are corners."""

log = logging.getLogger(__name__)


class _Reduction(NamedTuple):
    image: Image
    grey: Image
    levelled: Image
    hidden: Floats
    """(people, 4) boxes in which there is no background."""


class _TrackedCorners(NamedTuple):
    places: Floats
    """(corners, 2) where the reference's corners are. It is NaN for those that were not found."""
    warp: Floats
    has_moved: bool


class Witness:
    def __init__(self, size: tuple[int, int], file: Path | None = None) -> None:
        """With a `file`, the reference outlasts the program, and so a knock while it was off is found."""
        self._factor, self._file = features.reduction(size), file
        self._shape = size[1] // self._factor, size[0] // self._factor
        self._name = 0
        self._wanted: int | None = None
        self._reference: Image | None = None
        self._patches: Patches | None = None
        self._told: BackgroundMotion | None = None
        self._known = self._lost = BackgroundMotion(0, None)
        self._corners = self._places = np.empty((0, 2))
        self._warp: Floats = np.eye(3)
        self._searches = MOST_SEARCHES
        self._time = self._unseen_s = self._pause_s = 0.0
        self._steadier: Steadier | None = None
        self._is_astir = False
        self._still_s = self._restless_s = 0.0
        self.sway: Sway | None = None
        """The last picture has this sway, unless the camera was at rest."""
        if file and file.exists():
            self._load(file)

    def tie(self, name: int | None) -> None:
        """The host holds a calibration of this name to be true. Another name calls for a new reference."""
        self._wanted = name

    def __call__(self, image: Image, people: Floats, time_s: float) -> BackgroundMotion | None:
        """What has changed, if anything. `people` are the picture's (people, joints, 3) keypoints."""
        elapsed_s, self._time = abs(time_s - self._time) if self._told else 0.0, time_s
        self._searches = min(self._searches + SEARCHES_A_S * elapsed_s, MOST_SEARCHES)
        self._unseen_s += elapsed_s
        self._pause_s -= elapsed_s
        is_still = self._patches is not None and self._patches.still(image)
        self._still_s = (self._still_s + elapsed_s) * is_still
        change_s = elapsed_s * (not is_still) if self._is_astir else -CALMING * elapsed_s
        self._restless_s = min(max(self._restless_s + change_s, 0.0), STEADY_HAND_S)
        state = self._state(image, people, is_still)
        if state is not self._lost:
            self._unseen_s = 0.0
        told, self._told = self._told, state
        return None if state is told else state

    def _state(self, image: Image, people: Floats, is_still: bool) -> BackgroundMotion:
        # A new reference must show the pose that the keypoints are in, so it waits for the end of a sway.
        is_renamed = self._wanted not in (None, self._name) and not self.sway
        is_settled = self._still_s >= max(SETTLED_S, self._restless_s)
        picture = self._reduced(image, people) if self.sway else None
        is_known = self._steadied(picture, far=False) if picture else is_still and not self._is_astir
        if (is_known or is_still) and not (is_renamed or (self._is_astir and is_settled)):
            return self._known if is_known else self._lost
        if self._searches < 1 or self._pause_s > 0:
            return self._known if is_known else self._lost
        self._searches -= 1
        picture = picture or self._reduced(image, people)
        found = None if is_known and is_renamed else self._search(picture.levelled)
        if found and (is_settled or not found.has_moved):
            self._rest(picture, found)
            return self._known
        if found and not self.sway:
            self._is_astir, self._patches = True, self._patches_at(picture, found.places)
        is_known = is_known or bool((found or self.sway) and self._steadied(picture, far=True))
        is_outdated = self._reference is None or self._unseen_s > OUTDATED_S
        if not found and (is_renamed or is_outdated):
            is_known = self._renew(picture, self._wanted if is_renamed else None) or is_known
        self._pause_s = SEARCH_GAP_S * (not is_known)
        return self._known if is_known else self._lost

    def _reduced(self, image: Image, people: Floats) -> _Reduction:
        grey, boxes = features.reduced(image), [np.empty((0, 4))]
        for person in people:
            if len(seen := person[person[:, 2] > SEEN, :2] / self._factor):
                margin = AROUND_PEOPLE * np.ptp(seen, axis=0).max()
                boxes.append(np.r_[seen.min(axis=0) - margin, seen.max(axis=0) + margin][None])
        return _Reduction(image, grey, features.levelled(grey), np.concatenate(boxes))

    def _patches_at(self, picture: _Reduction, places: Floats) -> Patches:
        return Patches(picture.image, picture.grey, self._factor, places[np.isfinite(places[:, 0])])

    def _steadied(self, picture: _Reduction, *, far: bool) -> bool:
        """Whether the picture's sway was found. If not, the last one stays."""
        steadier = self._steadier
        if not steadier or (places := steadier.follow(picture.levelled, picture.hidden, far=far)) is None:
            return False
        self.sway = steadier.sway
        if not self._still_s:
            self._patches = self._patches_at(picture, places)
        return True

    def _search(self, picture: Image) -> _TrackedCorners | None:
        if (reference := self._reference) is None:
            return None
        places, warp = (
            features.found_again(reference, self._corners, picture, self._warp, self._places),
            self._warp,
        )
        found, still = np.isfinite(places[:, 0]), np.linalg.norm(places - self._places, axis=1) < STILL_PX
        if still.sum() >= max(FEWEST_MATCHES / 2, STILL_SHARE * found.sum()):
            stayed = _TrackedCorners(np.where(still[:, None], places, np.nan), warp, False)
            return stayed if still.sum() >= FEWEST_MATCHES else None
        if found.mean() < 0.75 and (far := features.homography(reference, picture)) is not None:
            others = features.found_again(reference, self._corners, picture, far)
            if np.isfinite(others).sum() > np.isfinite(places).sum():
                places, warp = others, far
        return (
            _TrackedCorners(places, warp, True) if np.isfinite(places[:, 0]).sum() >= FEWEST_MATCHES else None
        )

    def _rest(self, picture: _Reduction, found: _TrackedCorners) -> None:
        """If the camera has come to rest elsewhere, that becomes what is `_known`."""
        is_found = np.isfinite(found.places[:, 0])
        if found.has_moved:
            self._places, self._warp = found.places, found.warp
            matches = (np.stack([self._corners, found.places], axis=1)[is_found] + 0.5) * self._factor - 0.5
            self._known = BackgroundMotion(self._name, matches)
        if found.has_moved or self._is_astir or not self._steadier:
            self._steadier = Steadier(picture.levelled, found.places[is_found])
        self.sway, self._is_astir, self._patches = None, False, self._patches_at(picture, found.places)

    def _renew(self, picture: _Reduction, name: int | None) -> bool:
        """Make this picture the reference, if it has corners. `name` ties it to a calibration."""
        if len(corners := features.corners(picture.levelled, picture.hidden)) < FEWEST_MATCHES:
            return False
        self._adopt((self._name + 1) % 2**32 if name is None else name, picture.levelled, corners)
        self._rest(picture, _TrackedCorners(corners, self._warp, False))
        if self._file and name is not None:
            self._save(self._file, picture.levelled)
        return True

    def _adopt(self, name: int, picture: Image, corners: Floats) -> None:
        self._name, self._reference, self._corners = name, picture, corners
        self._places, self._warp, self._steadier = corners, np.eye(3), None
        self._known, self._lost = BackgroundMotion(name, np.empty((0, 2, 2))), BackgroundMotion(name, None)

    def _save(self, file: Path, picture: Image) -> None:
        try:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            np.savez(file, name=self._name, picture=picture, corners=self._corners)
        except OSError as error:
            log.warning("the background's reference cannot be kept: %s", error)

    def _load(self, file: Path) -> None:
        try:
            with np.load(file) as saved:
                if saved["picture"].shape == self._shape:
                    self._adopt(int(saved["name"]), saved["picture"], saved["corners"])
        except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
            log.warning("%s is taken anew: %s", file, error)
