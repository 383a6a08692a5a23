"""Tells a camera's fault from a network's bias, which time does not average out.

A network misplaces a body in the same way for as long as it sees the same thing. So the evidence is counted
in places and parts of the body, not in frames. The mean residuals of those cells are Gaussian, with a share
that is common to the view, one for each place, one for each part, and one for each part at each place.
The size of all of them is measured on the take, by how its joints scatter.
"""

import numpy as np

from steadypose.fusion.records import LAYOUT, LIMBS_END
from steadypose.fusion.tuning import BODY_NOISE_M, CROPPED, OUTLIER_VIEW_M, PIXEL_NOISE_PX
from steadypose.geometry.camera import Camera
from steadypose.repair.bundle import Fit, ray_counts
from steadypose.repair.evidence import Evidence
from steadypose.repair.schur import Bundle
from steadypose_common.arrays import Floats

PLACE_M = 0.2
"""A person's bias begins to change over this distance."""
MOST_PLACES = 24
VIEW_M = 0.008
"""The bias that is common to a view has this standard deviation, for people who are seen whole."""
AT_PLACE_M = 0.011
"""The bias at each place has this one."""
PART_M = 0.008
"""The bias of each part of the body has this one."""
PART_AT_PLACE_M = 0.01
"""The bias of each part at each place has this one."""
JITTER_M = 0.02
"""One joint in one frame has this one."""
OUTLIER_M = 0.1
HARM_M = 0.08
USUAL_SCATTER_M = 0.031
"""An ordinary network's steady errors scatter by at most this much about each body's mean error.

One that scatters more misplaces whole bodies more still, about as the square of it.
"""
WORST_NETWORK = 2.0
"""No network errs by more than so many times the usual."""
_PARTS: tuple[str | tuple[str, ...], ...] = (
    "shoulder",
    "elbow",
    "wrist",
    "hip",
    "knee",
    ("ankle", "heel", "toe"),
)
_PART_OF = np.array(  # the head is the last part
    [next((k for k, part in enumerate(_PARTS) if name.endswith(part)), len(_PARTS)) for name in LAYOUT.joints]
)
_KNEES = LAYOUT.indices(("left_knee", "right_knee"))


def centres(bundle: Bundle) -> Floats:
    """(detections, 3) where each detection's person is."""
    weights = bundle.weights[:, None, :LIMBS_END] + 1e-9
    return (bundle.joints[bundle.person, :, :LIMBS_END] * weights).sum(axis=2) / weights.sum(axis=2)


def _likeness(places: Floats) -> Floats:
    return np.exp(-(((places[:, None] - places) / PLACE_M) ** 2).sum(axis=2) / 2)


def count_places(places: Floats) -> float:
    """How many independent places (n, 3) points amount to: 1 for a person who stays, 2 for two of them."""
    places = places[:: len(places) // 200 + 1]
    return float(1 / _likeness(places).mean()) if len(places) else 0.0


def _coarseness(camera: Camera, places: Floats) -> float:
    """The factor on a network's errors, in metres, for people who are small in the picture."""
    pixel_m = np.median(np.linalg.norm(places - camera.centre, axis=1)) / camera.matrix[0, 0]
    return float(np.hypot(1, pixel_m * PIXEL_NOISE_PX / BODY_NOISE_M))


def error_size(fit: Fit, evidence: Evidence) -> float:
    """How many times the usual the network's bias is, by what a fit of all the cameras leaves.

    A wrong calibration moves a view's whole body, whereas a network's bias scatters its joints about that.
    """
    bundle, counts = fit.bundle, ray_counts(fit.bundle)[:, None, :LIMBS_END]
    weights, places = bundle.weights[:, None, :LIMBS_END] * (counts > 1), centres(bundle)
    residuals = fit.reduced.residual[..., :LIMBS_END] / np.sqrt(1 - 1.5 / counts.clip(2))
    weights = weights * (np.linalg.norm(residuals, axis=1, keepdims=True) < OUTLIER_VIEW_M)
    shares = weights / (weights.sum(axis=2, keepdims=True) + 1e-12)
    scatter = np.sqrt(shares) * (residuals - (shares * residuals).sum(axis=2, keepdims=True))
    for c, camera in enumerate(fit.rig.values()):
        if (rows := bundle.camera == c).any():
            scatter[rows] /= _coarseness(camera, places[rows])
    # Jitter drops out of the product of one view's scatter with its next.
    identity = evidence.identity[bundle.person]
    order = np.lexsort((evidence.time[bundle.person], identity, bundle.camera))
    is_next = (np.diff(identity[order]) == 0) & (np.diff(bundle.camera[order]) == 0)
    steady = (scatter[order[1:]] * scatter[order[:-1]])[is_next].sum() / max(is_next.sum(), 1)
    # A network misplaces all bodies without legs alike, which shows as no scatter.
    legless = (bundle.weights[:, _KNEES] == 0).all(axis=1).mean()
    return float(np.clip(steady / USUAL_SCATTER_M**2, CROPPED ** (legless**2), WORST_NETWORK))


def harm_m(camera: Camera, places: Floats, size: float) -> float:
    """A camera that misses whole bodies by more than this spoils them. A network's bias reaches half of
    it.
    """
    return HARM_M * size * _coarseness(camera, places)


def significance(camera: Camera, places: Floats, before: Floats, after: Floats, size: float) -> float:
    """The chi-square that a change removes, in units of what it leaves, or else of the usual bias.

    `before` and `after` are one camera's (detections, 3, joints) residuals in metres, NaN where unknown.
    """
    size, seeds = size * _coarseness(camera, places), [0]
    gaps = np.linalg.norm(places - places[0], axis=1)
    while gaps.max() > PLACE_M and len(seeds) < MOST_PLACES:
        seeds.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(places - places[seeds[-1]], axis=1))
    nearest = np.linalg.norm(places[:, None] - places[seeds], axis=2).argmin(axis=1)

    residuals = np.concatenate([camera.rotation[:2] @ before, camera.rotation[:2] @ after], axis=1) / size
    rows, joints = np.nonzero(np.isfinite(residuals).all(axis=1))
    values = residuals[rows, :, joints]
    weights = 1 / (1 + (values.reshape(-1, 2, 2) ** 2).sum(axis=2).min(axis=1) / OUTLIER_M**2)
    cells, cell = np.unique(np.column_stack([nearest[rows], _PART_OF[joints]]), axis=0, return_inverse=True)
    counts = np.bincount(cell.ravel(), weights)
    means = np.column_stack([np.bincount(cell.ravel(), weights * column) / counts for column in values.T])

    alike, same_part = _likeness(places[seeds][cells[:, 0]]), cells[:, 1, None] == cells[:, 1]
    covariance = VIEW_M**2 + AT_PLACE_M**2 * alike + same_part * (PART_M**2 + PART_AT_PLACE_M**2 * alike)
    covariance += np.diag(JITTER_M**2 / counts + PART_AT_PLACE_M**2 / 2)
    chi2_before, chi2_after = (
        (means * np.linalg.solve(covariance, means)).sum(axis=0).reshape(2, 2).sum(axis=1)
    )
    return float((chi2_before - chi2_after) / max(chi2_after / (2 * len(cells)), 1.0))
