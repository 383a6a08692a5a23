"""Several people from BlazePose's landmark network, which was built to follow one.

It runs on a crop for each person, and itself proposes the next crop. A detector only has to find newcomers,
and the host's hints say where the other cameras see someone. Either only places a crop: whether a person is
in it is for the network to say.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadypose_common.arrays import Floats, Image
from steadypose_device.inference.engine import Engine
from steadypose_device.networks.boxes import Box, holds, overlap, share_within
from steadypose_device.networks.crops import Crop
from steadypose_device.networks.flow import Flow
from steadypose_device.networks.landmarks import CLEAR, Landmarks, estimate, framing
from steadypose_device.networks.search import SWEEP_S, Sweep
from steadypose_proto.skeletons import BLAZEPOSE21

RETRY_S = 0.3
"""A lost person's last crop is tried for this long after the network last saw them."""
MOST_HINTS = 6
"""One picture gets at most so many hints, since each costs as much as a person."""
SAME_PERSON = 0.08
"""Two poses this close, as a share of the crop's side, are one person."""
SAME_BOX = 0.5
"""A box with this intersection over union is that of a person who is known."""
PART = 0.7
"""A box with this share inside that of someone who is being followed shows a part of them."""
SAME_EMPTY_BOX = 0.75
"""A box with this intersection over union is one in which the network has already found nobody."""
EMPTY_S = 0.9
"""Such a box is passed over for this long."""
MAX_RECROPS = 4
"""A new person's crop is refined at most this many times."""
GAIN = 0.02
"""Refining goes on only while their clarity gains so much."""
HOPELESS = 0.3
"""It stops below this clarity."""
CERTAIN = 0.7
"""It also stops above this one."""
CLOSE_UP = 0.7
"""A box is a close-up if its length is this share of the picture's shorter side."""
IN_PART = 0.42
"""This clarity will do for a newcomer who is too near to be seen whole."""
BEHIND = 0.47
"""This one will do for a newcomer who is behind others."""
EVIDENCE = 2.0
"""Every newcomer needs this much of `Landmarks.evidence`."""


class _Known(NamedTuple):
    pose: Landmarks
    seen_s: float
    flow: Flow | None = None


class BlazePose:
    """A `PoseEstimator`. Unless it must look at `every_frame`, optical flow carries poses between looks."""

    skeleton = BLAZEPOSE21

    def __init__(self, search: Sweep, landmarks: Engine, *, every_frame: bool = False) -> None:
        self._search, self._engine, self._every_frame = search, landmarks, every_frame
        self._known: list[_Known] = []
        self._hints: list[Crop] = []
        self._empty: list[tuple[float, Box]] = []

    def expect(self, people: Floats) -> None:
        """Also look there in the next picture: (people, 2, 2) pixels of the hips, and above the head."""
        self._hints = [framing(*person) for person in people[:MOST_HINTS]]

    def __call__(self, image: Image, time_s: float) -> Floats:
        return self._found(image, time_s, [], searching=True)

    def besides(self, image: Image, time_s: float, found: Floats) -> Floats:
        """Only the people whom hints add to those that an earlier pass has `found` in this picture."""
        return self._found(image, time_s, list(map(Landmarks.given, found)), searching=False)

    def _found(self, image: Image, time_s: float, given: list[Landmarks], *, searching: bool) -> Floats:
        known = [it for it in self._known if abs(time_s - it.seen_s) < SWEEP_S]
        poses, followed, lost = given, dict[Landmarks, _Known](), list[_Known]()
        for behind in (False, True):
            group = [it for it in known if it.pose.behind == behind]
            found = self._followed(image, time_s, group, poses if behind else ())
            lost += [old._replace(flow=None) for old, new in zip(group, found, strict=True) if not new]
            followed |= {it.pose: it for it in found if it}
            poses = _distinct(poses + [it.pose for it in found if it])
        while self._hints:
            crop = self._hints.pop(0)
            if all(_crop_distance(crop, pose.next_crop) > SAME_PERSON for pose in poses):
                poses = _distinct(poses + self._newcomer(image, poses, crop, Box.within(crop)))
        if searching:
            poses = self._with_searched(image, time_s, poses)
        poses = [pose for pose in poses if pose not in given]
        self._known = [followed.get(it) or _Known(it, time_s, self._flow(image, time_s, it)) for it in poses]
        self._known += [
            it for it in lost if abs(time_s - it.seen_s) < RETRY_S and it.pose in _distinct([*poses, it.pose])
        ]
        return np.array([pose.keypoints for pose in poses]).reshape(-1, len(self.skeleton), 3)

    def _flow(self, image: Image, time_s: float, pose: Landmarks) -> Flow | None:
        return None if self._every_frame else Flow(image, time_s, pose.next_crop, pose.keypoints)

    def _followed(
        self, image: Image, time_s: float, known: list[_Known], ahead: Sequence[Landmarks]
    ) -> list[_Known | None]:
        carried = [it.flow(image, time_s) if it.flow else None for it in known]
        crops = [it.pose.next_crop for it, keypoints in zip(known, carried, strict=True) if keypoints is None]
        estimated, found = iter(estimate(self._engine, image, crops, ahead)), list[_Known | None]()
        for it, keypoints in zip(known, carried, strict=True):
            if keypoints is not None:
                found.append(it._replace(pose=_moved(it.pose, keypoints)))
            elif pose := next(estimated):
                doubtful = pose.clarity < (CLEAR if pose.behind else BEHIND * pose.whole)  # so it lapses
                found.append(_Known(pose, it.seen_s if doubtful else time_s, self._flow(image, time_s, pose)))
            else:
                found.append(None)
        return found

    def _with_searched(self, image: Image, time_s: float, poses: list[Landmarks]) -> list[Landmarks]:
        followed = [pose.corners for pose in _credible(poses)]
        for box in self._search(image, time_s, _credible(poses)):
            if any(share_within(box.corners, it) > PART for it in followed):
                continue
            self._empty = [it for it in self._empty if 0 <= time_s - it[0] < EMPTY_S]
            others = [pose.corners for pose in _credible(poses)]
            if any(overlap(box.corners, it) > SAME_BOX for it in others) or any(
                it.up @ box.up > 0 and overlap(box.corners, it.corners) > SAME_EMPTY_BOX
                for _, it in self._empty
            ):
                continue
            found: list[Landmarks] = []
            for way in box.ways_up(any_way=not others):
                found += self._newcomer(image, poses, way.crop(image.shape[1::-1], others), way)
                if found and found[-1].clarity > CLEAR:
                    break
            self._empty += [(time_s, box)] * (not _credible(found))
            poses = _distinct(poses + sorted(found, key=lambda it: it.clarity)[-1:])
        return poses

    def _newcomer(self, image: Image, poses: list[Landmarks], crop: Crop, box: Box) -> list[Landmarks]:
        """One or none. Those who seem nearer are painted out; and if that fails, all who are in the way."""
        near = [pose for pose in _credible(poses) if pose.is_near(crop)]
        nearer = [pose for pose in near if _seems_nearer(pose.next_crop, crop)]
        best = self._clearest(image, poses, nearer, crop, box)
        if not best and len(nearer) < len(near):
            best = self._clearest(image, poses, near, crop, box)
        return [best] if best else []

    def _clearest(
        self, image: Image, poses: list[Landmarks], ahead: list[Landmarks], crop: Crop, box: Box
    ) -> Landmarks | None:
        """Of the looks at a newcomer, each on the crop that the last one proposed."""
        looks: list[Landmarks] = []
        for _ in range(MAX_RECROPS):
            (pose,) = estimate(self._engine, image, [crop], ahead, box)
            if not pose or pose not in _distinct([*poses, pose]):
                break
            looks, crop = [*looks, pose], pose.next_crop
            if pose.clarity < HOPELESS or (
                len(looks) > 1 and not looks[-2].clarity + GAIN < pose.clarity < CERTAIN
            ):
                break
        best = max(looks, key=lambda it: it.clarity, default=None)
        if not best or best.evidence < EVIDENCE:
            return None
        upright = box.up @ self._search.up > 0.5  # else it is only one of several guesses
        too_near = (
            upright and not best.whole and np.ptp(box.corners, axis=0).max() > CLOSE_UP * min(image.shape[:2])
        )
        return best if best.clarity > (IN_PART if too_near else BEHIND if best.behind else CLEAR) else None


def _credible(poses: list[Landmarks]) -> list[Landmarks]:
    """Without those that may be made up, which must keep nobody else from being found."""
    return [pose for pose in poses if pose.clarity > CLEAR or pose.behind]


def _moved(pose: Landmarks, keypoints: Floats) -> Landmarks:
    shift = (keypoints - pose.keypoints)[BLAZEPOSE21.limb_joints, :2].mean(axis=0)
    return replace(
        pose, keypoints=keypoints, next_crop=Crop(pose.next_crop.centre + shift, pose.next_crop.up)
    )


def _seems_nearer(a: Crop, b: Crop) -> bool:
    """Whoever is nearer to the camera looks larger, or stands lower in its picture."""
    return bool(a.side > b.side or (a.centre - a.up - b.centre + b.up) @ b.up < 0)


def _crop_distance(a: Crop, b: Crop) -> float:
    return float(np.hypot(*(a.centre - b.centre)) + np.hypot(*(a.up - b.up)) / 2) / max(a.side, b.side)


def _distinct(poses: list[Landmarks]) -> list[Landmarks]:
    """Drop each pose that repeats an earlier one, or is an echo of a clearer one."""
    kept: list[Landmarks] = []
    for pose in (it for it in poses if not any(_echoes(it, other) for other in poses)):
        if all(not other.is_near(pose.next_crop) or pose.distance(other) > SAME_PERSON for other in kept):
            kept.append(pose)
    return kept


def _echoes(pose: Landmarks, other: Landmarks) -> bool:
    """In a crop of part of a body, the network makes up a whole one, and is sure that it is there."""
    if pose.clarity >= min(CLEAR, other.clarity) or pose.behind:
        return False
    return other.is_near(pose.next_crop) or holds(other.corners, pose.corners.mean(axis=0))
