"""Which of a calibration's cameras each clip is from, whatever the clips are called.

A camera is known by its backdrop, a tiny picture that our calibrations keep. Failing that, it is known by
geometry: only under the right pairing do the clips' people lie on each other's epipolar lines.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from steadypose.core.rig import Rig
from steadypose.geometry.camera import Camera
from steadypose.timing.films import Film, films_of, misfit_curve
from steadypose.timing.starts import FINEST_S, FOUND, LOOK_S, NEAR_S
from steadypose.timing.takes import Take
from steadypose_common.arrays import Floats, Image
from steadypose_common.errors import InputError

BACKDROP_PX = 16
"""A backdrop is so many grey pixels each way, which is too few to show who was there."""
ALIKE = 0.55
"""Two backdrops of one camera correlate so well on average, and at least half as well."""
CLEARLY_ALIKE = 0.2
"""Any other pairing must lose this much of the sum of those correlations."""
BEAM = 24
"""So many partial pairings are followed up."""
PARTNERS = 3
"""Each clip is held against so many of those before it."""
MARGIN = 0.2
"""The second best pairing must lose this share of what the best gains. In a symmetric rig it does not."""


def backdrop_of(image: Image) -> bytes:
    sparse = cv2.resize(image, (8 * BACKDROP_PX,) * 2, interpolation=cv2.INTER_NEAREST)
    return cv2.resize(
        cv2.cvtColor(sparse, cv2.COLOR_BGR2GRAY), (BACKDROP_PX,) * 2, interpolation=cv2.INTER_AREA
    ).tobytes()


def _detail(backdrop: bytes) -> Floats:
    """A unit vector without the light, or what all pictures of a room share. A person sways it little."""
    grey = np.frombuffer(backdrop, np.uint8).reshape(BACKDROP_PX, BACKDROP_PX).astype(float)
    detail = (grey - cv2.blur(grey, (5, 5))).ravel()
    detail = np.tanh(detail / (np.median(np.abs(detail)) + 1))
    return detail / (np.linalg.norm(detail) + 1e-9)


def by_backdrops(clips: Mapping[str, bytes], rig: Rig) -> dict[str, str]:
    """By camera, the clip that shows its backdrop. It is empty unless every clip is clearly one camera's."""
    cameras = [it for it in rig.values() if len(it.backdrop) == BACKDROP_PX**2]
    if not 0 < len(clips) <= len(cameras):
        return {}
    alike = np.array([*map(_detail, clips.values())]) @ np.array([_detail(it.backdrop) for it in cameras]).T
    from scipy.optimize import linear_sum_assignment  # It is slow to import.

    rows, chosen = linear_sum_assignment(alike, maximize=True)
    for row, c in zip(rows, chosen, strict=True):
        without = alike.copy()
        without[row, c] = -1
        if (
            alike[rows, chosen].sum() - without[linear_sum_assignment(without, maximize=True)].sum()
            < CLEARLY_ALIKE
        ):
            return {}
    is_alike = alike[rows, chosen].mean() > ALIKE and alike[rows, chosen].min() > ALIKE / 2
    return {cameras[c].name: clip for clip, c in zip(clips, chosen, strict=True)} if is_alike else {}


def by_geometry(take: Take, rig: Rig) -> dict[str, str]:
    """The same from the people in a take, whose own rig has only its pictures' sizes.

    A clip that has the name of one of the rig's cameras keeps that camera.
    """
    step = max(min(take.periods.values()), FINEST_S)
    lags, named = (
        np.arange(-round(NEAR_S / step), round(NEAR_S / step) + 1),
        {it: rig.find(it) for it in take.rig},
    )
    free = [it for it in rig.values() if it not in named.values()]

    @cache
    def film(clip: str, camera: Camera) -> Film | None:
        with suppress(InputError):  # The clip may have another shape than this camera's pictures.
            scale = 1 / camera.scale_from(take.rig[clip].size)
            own = replace(camera, name=clip, matrix=np.diag([scale, scale, 1]) @ camera.matrix)
            arrivals = (it for it in take.arrivals() if it.camera == clip)
            if found := films_of(Rig([own]), arrivals, step, NEAR_S + LOOK_S).get(clip):
                return found._replace(frames=found.frames + found.first - first)
        return None

    @cache
    def misfit(clip: str, camera: Camera, other_clip: str, other: Camera) -> float:
        a, b = film(clip, camera), film(other_clip, other)
        curve = misfit_curve(a, b, other.centre - camera.centre, lags, step) if a and b else None
        return 1.0 if curve is None else float(curve.min())

    first = min((round(it.time / step) for it, _ in zip(take.arrivals(), take.rig, strict=False)), default=0)
    beam: list[tuple[list[float], dict[str, Camera]]] = [([], {})]
    for clip in sorted(named, key=lambda it: named[it] is None):
        grown = [
            (
                [*misfits, *(misfit(clip, camera, *it) for it in [*paired.items()][-PARTNERS:])],
                paired | {clip: camera},
            )
            for misfits, paired in beam
            for camera in filter(None, [named[clip]] if named[clip] else free)
            if camera not in paired.values() and film(clip, camera)
        ]
        beam = sorted(grown, key=lambda it: sum(it[0]))[: max(BEAM, len(free))]
    best, second = [*(float(np.mean(misfits)) for misfits, _ in beam), 1.0, 1.0][:2]
    if best > FOUND or second - best < MARGIN * (1 - best):
        return {}
    return {camera.name: clip for clip, camera in beam[0][1].items()}
