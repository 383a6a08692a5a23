"""The people in one camera's recording, and how badly they fit another's at each lag between the two."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from steadypose.core.rig import Rig
from steadypose.fusion.rays import back_projected
from steadypose.fusion.records import LIMBS_END
from steadypose.geometry.camera import Camera
from steadypose.timing.intake import SKELETON
from steadypose.timing.synchrony import misfits
from steadypose.timing.takes import Arrival
from steadypose_common.arrays import Floats, Indices
from steadypose_proto.skeletons import Skeleton

ROUGH_S = 0.12
"""Between the lags that are tried first."""
ROUGH_DETECTIONS = 240
"""A rough comparison holds so many detections of one camera against another."""
DETECTIONS = 600
"""A full one holds so many."""
OVERLAP = 0.4
"""A lag counts in full if it compares this share of the most detections that any lag does."""
FEWEST = 10
"""It does not count at all if it compares fewer than this."""
STILL = 0.12
"""A typical lag that misfits less means that people hardly move, so their motion cannot align clips."""
MOST_FINE_LAGS = 1500


class Film(NamedTuple):
    frames: Indices
    """(detections,)."""
    rays: Floats
    """(detections, 3, 12) in the world."""
    weights: Floats
    first: int
    """The frames count from this one of the take."""

    @classmethod
    def of(cls, camera: Camera, skeleton: Skeleton, views: Mapping[int, Floats], first: int = 0) -> "Film":
        """The confident detections of these numbered views."""
        numbers = sorted(views)
        frames = np.repeat(np.array(numbers) - first, [len(views[it]) for it in numbers])
        detections = back_projected(camera, np.concatenate([views[it] for it in numbers]), skeleton)
        detections, frames = detections[kept := detections["confident"] != 0], frames[kept]
        rays = camera.rotation.T @ detections["direction"][..., :LIMBS_END]
        return cls(frames, rays, detections["weight"][:, :LIMBS_END], first)

    def scaled(self, scale: float) -> "Film":
        frames = np.rint((self.frames + self.first) * scale - self.first).astype(int)
        kept = frames >= 0
        return Film(frames[kept], self.rays[kept], self.weights[kept], self.first)


def films_of(rig: Rig, arrivals: Iterable[Arrival], step: float, look_s: float) -> dict[str, Film]:
    """Of those cameras that see anyone within `look_s` of the first that does. Frames are `step` apart."""
    seen: dict[str, dict[int, Floats]] = {}
    end = math.inf
    for due, camera, time, view in arrivals:
        if due > end:
            break
        if view is not None and len(view.keypoints) and time <= (end := min(end, time + look_s)):
            seen.setdefault(camera, {}).setdefault(round(time / step), view.keypoints)
    first = min((min(views) for views in seen.values()), default=0)
    films = {name: Film.of(rig[name], SKELETON, views, first) for name, views in seen.items()}
    return {name: film for name, film in films.items() if len(film.frames)}


def misfit_curve(a: Film, b: Film, baseline: Floats, lags: Indices, step: float) -> Floats | None:
    """The misfit at each lag of `b`, as a share of that at a typical one. None if too little overlaps."""
    if not (side := np.cross(baseline, np.einsum("sij,sj->i", a.rays, a.weights))).any():
        return None
    axes = np.array([side, np.cross(side, baseline)])
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    first, second = (np.stack([np.arctan2(*(axes @ it.rays).swapaxes(0, 1)), it.weights], 1) for it in (a, b))
    starts, stride = np.searchsorted(b.frames, np.arange(b.frames[-1] + 2)), max(int(ROUGH_S / step), 1)

    def measured(at: Indices, detections: int) -> tuple[Floats, Floats]:
        """The mean misfit; and how far it counts, from 0 to 1."""
        rows = np.unique(np.linspace(0, len(first) - 1, detections).astype(int))
        totals, counts = misfits(first[rows], a.frames[rows], second, starts, at)
        return totals / counts.clip(1), counts * (counts >= FEWEST) / len(rows)

    means, shares = measured(rough := lags[lags % stride == 0], ROUGH_DETECTIONS)
    if not (full := OVERLAP * shares.max()) or (shares >= full).sum() < 5:
        return None
    typical = float(np.median(means[shares >= full]))

    def relative(means: Floats, shares: Floats) -> Floats:
        return 1 + (means - typical) / max(typical, STILL) * np.sqrt((shares / full).clip(max=1))

    curve = np.interp(lags, rough, relative(means, shares))
    fine = np.argsort(curve, kind="stable")[:MOST_FINE_LAGS]
    fine = fine[curve[fine] < 1 - (1 - curve.min()) / 3]
    curve[fine] = relative(*measured(lags[fine], DETECTIONS))
    return curve
