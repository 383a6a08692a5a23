"""The user's own world frame: set from known points, and kept when the rig is calibrated again."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from steadypose.core.axes import USUAL_SPAN_M
from steadypose.core.rig import MAX_RIG_SPAN_M, Rig
from steadypose.formats.points import Mark
from steadypose.fusion.rays import rays_through
from steadypose.geometry.camera import Camera
from steadypose.geometry.registration import Similarity, best_rotations
from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError

MOST_MISFIT = 0.05
"""No point may miss by more than this share of the points' extent."""
THINNEST = 0.05
"""Points whose width is a lesser share of their length lie on a line."""
LARGEST_SCALE = 20.0
"""A calibration that seems this much too small is more likely met by points in inches or smaller units."""
UNMOVED_DEG = 2.0
"""Two calibrations may differ by this in the aim of a camera that has not moved."""
UNMOVED_SHARE = 0.03
"""They may differ by this share of the rig's size in its place."""


class Survey(NamedTuple):
    change: Similarity
    points: int
    error_m: float
    """Root mean square."""


def survey(rig: Rig, marks: Iterable[Mark], *, keep_scale: bool = False) -> Survey:
    """The change of frame that puts the marked points at their stated places."""
    by_point: defaultdict[tuple[float, ...], dict[str, Mark]] = defaultdict(dict)
    for mark in marks:
        name = rig.camera(mark.camera).name
        if by_point[mark.point].setdefault(name, mark).pixel != mark.pixel:
            raise InputError(f"the point {mark.point} has two places in {name}")
    shared = {point: views for point, views in by_point.items() if len(views) > 1}
    if len(shared) < 3:
        raise InputError(f"three points must each be seen by two cameras, and only {len(shared)} are")
    stated = np.array(list(shared))
    length, width, _ = np.linalg.svd(stated - stated.mean(axis=0), compute_uv=False)
    if width < THINNEST * length:
        raise InputError("the points lie on one line, about which the world could turn: add one beside it")
    found = np.array([_triangulated(rig, views) for views in shared.values()])
    change = Similarity.between(found, stated, scale=1.0 if keep_scale else None)
    errors = np.linalg.norm(change.points(found) - stated, axis=1)
    if not errors.max() < MOST_MISFIT * np.ptp(stated, axis=0).max():
        raise InputError(
            f"the point {list(shared)[errors.argmax()]} is {errors.max():.3f} m from where it is seen: "
            "check its coordinates and pixels, and that the axes are right-handed"
        )
    if all(change.points(camera.centre)[2] < stated[:, 2].min() for camera in rig.values()):
        raise InputError(
            "the points put every camera below the floor: their axes must be right-handed, with z up"
        )
    return Survey(change, len(shared), float(np.sqrt((errors**2).mean())))


def check_size(rig: Rig, change: Similarity, *, in_metres: bool) -> None:
    """Unless the points are known to be `in_metres`, they must make a rig of a usual size."""
    span = change.scale * rig.span
    if span > MAX_RIG_SPAN_M or (not in_metres and (span > USUAL_SPAN_M or change.scale > LARGEST_SCALE)):
        raise InputError(
            f"the points would put the cameras {span:.0f} m apart, {change.scale:.3g} times as far as now: "
            "state their unit in the header, as in x (mm), y (mm), z (mm)"
        )


def _triangulated(rig: Rig, views: dict[str, Mark]) -> Floats:
    rays = np.array(
        [
            rays_through(rig[name], np.array([mark.pixel]))[0] @ rig[name].rotation
            for name, mark in views.items()
        ]
    )
    across = np.eye(3) - rays[:, :, None] * rays[:, None]
    if not np.isfinite(rays).all() or np.linalg.cond(across.sum(axis=0)) > 1e4:
        raise InputError(
            f"the rays to the point {next(iter(views.values())).point} do not cross: check its pixels"
        )
    return np.linalg.solve(
        across.sum(axis=0), np.einsum("vij,vj->i", across, [rig[name].centre for name in views])
    )


def onto(rig: Rig, earlier: Rig) -> tuple[Similarity, list[str]]:
    """The change into an earlier calibration's frame, and the unmoved cameras by which it was found."""
    pairs = [(rig[name], earlier[name]) for name in rig if name in earlier]
    size = np.ptp([camera.centre for camera in earlier.values()], axis=0).max()

    def unmoved(seeds: tuple[tuple[Camera, Camera], ...]) -> list[tuple[Camera, Camera]]:
        change = between_cameras(list(seeds))
        return [
            (new, old)
            for new, old in pairs
            if np.degrees((placed := change.camera(new)).angle_to(old)) < UNMOVED_DEG
            and np.linalg.norm(placed.centre - old.centre) < UNMOVED_SHARE * size
        ]

    kept = max(map(unmoved, itertools.islice(itertools.combinations(pairs, 2), 200)), key=len, default=[])
    if len(kept) < max(2, len(pairs) / 2):
        raise InputError(
            "most cameras have moved since the world frame was set, so it is lost: "
            "add --new-frame, and then run `steadypose rig align` again"
        )
    return between_cameras(kept), [camera.name for camera, _ in kept]


def between_cameras(pairs: list[tuple[Camera, Camera]]) -> Similarity:
    """The similarity from the frame of each pair's first camera to that of its second, by their places and
    axes.
    """

    def places_and_directions(cameras: tuple[Camera, ...]) -> tuple[Floats, Floats]:
        places = np.array([camera.centre for camera in cameras])
        spokes = (places - places.mean(axis=0)) / (places.std(axis=0).max() + 1e-12)
        return places, np.vstack([*(camera.rotation for camera in cameras), spokes])

    (old, old_directions), (new, new_directions) = map(places_and_directions, zip(*pairs, strict=True))
    return Similarity.between(
        old, new, best_rotations(old_directions, new_directions, np.ones(len(old_directions)))
    )
