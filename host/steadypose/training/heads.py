"""Trains the device's head model, with scikit-learn."""

import warnings
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from steadypose_common.arrays import Floats, Image, Singles
from steadypose_common.errors import InputError
from steadypose_device.networks.heads import (
    HeadModel,
    Spaces,
    edge_directions,
    face_crop,
    grey_crop,
    kernels,
    region_features,
    targets,
)

VARIANTS = 8
"""Each example gives so many variants, of which every second one is mirrored."""
UPRIGHT = 6
"""So many of them are upright: two as they are, and then shifted ones. The rest are rolled."""
SHIFT = 0.05
ZOOM = 0.06
WOBBLE = np.radians(3)
ROLL = np.radians(18)
COMPONENTS = 96
SUPPORTS = 600
REACH = 1.0
"""The kernel's exponent between two typical examples is twice this."""
TUBE = 0.05
PENALTY = 1.5
MIRRORED = 0.2
"""What a mirrored example counts: labels are seldom quite symmetric about the lens."""
FEWEST = 30
MOST = 5000
"""Training takes between these two numbers of examples."""


class Example(NamedTuple):
    image: Image
    box: Floats
    """The face's centre and side."""
    angles: Floats
    """Yaw, pitch and roll."""


def train(examples: Iterable[Example]) -> HeadModel:
    if not find_spec("sklearn"):
        raise InputError('training is an extra: in a clone of steadypose, run pip install ".[train]"')
    rng = np.random.default_rng(0)
    variants = [
        (edge_directions(grey), angles) for example in examples for grey, angles in _variants(example, rng)
    ]
    if len(variants) < FEWEST * VARIANTS:
        raise InputError(f"training needs at least {FEWEST} heads, and there are {len(variants) // VARIANTS}")
    cells, angles = map(np.array, zip(*variants, strict=True))
    upright = np.arange(len(cells)) % VARIANTS < UPRIGHT
    axes = [_axes(features, min(COMPONENTS, len(cells) // 8)) for features in region_features(cells[upright])]
    spaces = Spaces(np.concatenate(axes), np.array([own[:, -1:].T @ own for own in axes]))
    places, left = spaces.project(cells)
    supports, weights = zip(*(_regression(own, targets(angles), upright, rng) for own in places), strict=True)
    strangeness = np.array([left[:, upright].mean(axis=1), left[:, upright].std(axis=1) + 1e-6])[..., None]
    return HeadModel(spaces, np.array(supports), np.array(weights, np.float32, order="C"), strangeness)


def _variants(example: Example, rng: np.random.Generator) -> Iterator[tuple[Image, Floats]]:
    (*centre, side), angles = example.box, example.angles
    for number in range(VARIANTS):
        x, y, zoom, roll = rng.normal(0, [SHIFT, SHIFT, ZOOM, WOBBLE if number < UPRIGHT else ROLL]) * (
            number > 1
        )
        grey = grey_crop(example.image, face_crop(centre + side * np.array([x, y]), side * (1 + zoom), roll))
        turned = angles + np.array([0, 0, roll])
        yield (np.ascontiguousarray(grey[:, ::-1]), turned * [-1, 1, -1]) if number % 2 else (grey, turned)


def _axes(features: Singles, count: int) -> Singles:
    from sklearn.decomposition import PCA

    space = PCA(count, svd_solver="covariance_eigh")
    space.fit(features / (np.linalg.norm(features, axis=1, keepdims=True) + 1e-9))
    return np.ascontiguousarray(np.column_stack([space.components_.T, space.mean_]), np.float32)


def _regression(
    places: Singles, wanted: Floats, upright: np.typing.NDArray[np.bool_], rng: np.random.Generator
) -> tuple[Singles, Floats]:
    """The kernel is taken on a sample of the examples, which bounds the time that a device needs."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVR

    chosen = places[np.argsort(rng.random(len(places)) - 0.05 * upright)[:SUPPORTS]]
    terms = np.vstack([2 * chosen.T, -np.ones(len(chosen), np.float32), -(chosen**2).sum(axis=1)])
    supports = np.ascontiguousarray(terms * REACH / (places[upright].var(axis=0).sum() + 1e-9))
    values, vectors = np.linalg.eigh(kernels(chosen, supports).astype(float))
    whitening = vectors / np.sqrt(values.clip(1e-4))
    mapped = kernels(places, supports) @ whitening
    middle, columns = mapped.mean(axis=0), []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        for column, target in enumerate(wanted.T):
            # In profile a roll looks like a nod, so yaw and pitch are learned from upright heads alone.
            rows = np.arange(len(target)) % VARIANTS >= 4 if column % 3 == 2 else upright
            fit = LinearSVR(epsilon=TUBE, C=PENALTY, max_iter=20, random_state=0)
            fit.fit(mapped[rows] - middle, target[rows], np.resize([1, MIRRORED], rows.sum()))
            columns.append([*whitening @ fit.coef_, fit.intercept_[0] - middle @ fit.coef_])
    return supports, np.transpose(columns)
