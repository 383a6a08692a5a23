"""The paper's estimate of one frame: the body's place, its point in the latent space, and then its pose."""

import numpy as np

from steadypose.geometry.body import ADULT_RADII
from steadypose.stages.motion.adaptation import Adaptation
from steadypose.stages.motion.bones import PART_OF, PARTS, bent, in_world, joints_of
from steadypose.stages.motion.likelihood import Likelihood
from steadypose.stages.motion.model import MotionModel
from steadypose.stages.motion.semas import semas
from steadypose_common.arrays import Floats

X, Y, Z, YAW, SIZE = range(5)
"""These are the coordinates of a placement."""
PLACE_STEPS = np.array([0.02, 0.02, 0.008, 0.02, 0.004])
"""How far off a placement is, once the person is well known."""
ROUNDS = 3
PAIRS = 3
LINEAR = 11
"""So many latent points are tried on the loop."""
NONLINEAR = 16
"""So many are tried off it."""
PHASE_SD = 0.025
"""The phase is tried with this deviation, in cycles."""
OFF_LOOP = 0.5
"""Points lie this far off the loop, in steps along it."""
SAMPLES = 32
"""The Bayesian estimate draws so many samples for each limb."""
SHARPNESS_M = 4e-4
"""A pose whose mean residual is greater by this much is e times less likely."""
BEND_SD = 0.09
SWAY_SD_M = 0.006
STRETCH_SD = 0.04
"""The samples' bones vary in length by this deviation."""
STRETCH_GAIN = 0.3
"""The body's bones follow them by this share."""
STRETCH_KEPT = 0.93
"""They keep this share of their stretch, and so relax towards the model's."""
GIRTH_STEP = 0.007
PACE_GAIN = 0.25
SIDEWAYS = 0.6
"""Limbs differ less in that direction. It also keeps legs from sliding into each other's places."""
MEMORY_S = 0.25
"""The person's velocity and pace are remembered for this long."""
COST_MEMORY_S = 0.6
"""How well they fit is remembered for this long."""

_LIMBS = [
    {"root": SWAY_SD_M / BEND_SD, "spine": 0.2, "hips": 0.4, "shoulders": 0.6},
    *({f"{side}_thigh": 0.5, f"{side}_shin": 0.8, f"{side}_foot": 1.2} for side in ("left", "right")),
    *({f"{side}_upper_arm": 0.8, f"{side}_forearm": 1.3, "head": 0.5} for side in ("left", "right")),
]
_SPREADS = BEND_SD * np.array([[limb.get(part, 0.0) for part in PARTS] for limb in _LIMBS])
_SPREADS = _SPREADS[..., None] * [SIDEWAYS, 1, 1]
_TWINS = np.array([PARTS.index(part.replace("right", "left")) for part in PARTS])
_KINDS = _TWINS[PART_OF]
"""Left and right stretch alike."""
_STRETCHES = [STRETCH_SD * np.isin(range(len(PARTS)), _TWINS[spreads[:, 0] > 0]) for spreads in _SPREADS]


def placed(joints: Floats, placements: Floats) -> Floats:
    """(n, 26, 3) in the world. Either argument may be for one body."""
    sized = joints * placements[..., SIZE, None, None]
    sized[..., 2] += placements[..., Z, None]
    return in_world(sized, placements[..., X] + 1j * placements[..., Y], placements[..., YAW])


class Estimate:
    """Follows one person from a first placement and phase. Without `learning` it is the paper's LDSS."""

    def __init__(
        self,
        model: MotionModel,
        placement: Floats,
        phase: float,
        rng: np.random.Generator,
        *,
        learning: bool = True,
    ) -> None:
        self._model, self._mapping, self._rng, self._learning = model, Adaptation(model), rng, learning
        self._placement, self._phase, self._pace = placement.copy(), phase, 1 / model.period_s
        self._velocity, self._girth = model.velocity * placement[SIZE], 1.0
        self._seen_s = self._unseen_s = 0.0
        self._stretch = np.zeros(len(PARTS))
        self.cost = 0.0
        """The mean residual in metres, lately."""
        self.advance(0.0)

    @property
    def joints(self) -> Floats:
        return self._bodies(self._bones)

    @property
    def radii(self) -> Floats:
        return ADULT_RADII * self._girth * self._placement[SIZE]

    def advance(self, seconds: float) -> None:
        step = self._velocity * np.exp(1j * self._placement[YAW]) * seconds
        self._placement[[X, Y]] += step.real, step.imag
        self._phase, self._unseen_s = self._phase + self._pace * seconds, self._unseen_s + seconds
        self._bones = self._mapping.poses(self._model.latents(np.array([self._phase])))[0]

    def correct(self, likelihood: Likelihood) -> None:
        elapsed_s, before, phase = self._unseen_s, self._placement.copy(), self._phase
        self._seen_s, self._unseen_s = self._seen_s + min(elapsed_s, MEMORY_S), 0.0
        # A person who is new, or has been hidden, is sought more widely and for longer.
        doubt = 1 + 2 * np.exp(-self._seen_s / MEMORY_S) + 8 * max(elapsed_s - 0.05, 0)
        for wider in (doubt, 1.0) if elapsed_s > 0.1 else (doubt,):
            self._search_place(likelihood, wider)
            latent = self._search_latent(likelihood, wider)
        self._weigh_samples(likelihood)
        latent = self._encode(latent)
        if elapsed_s:
            shift = complex(*(self._placement - before)[[X, Y]]) * np.exp(-1j * self._placement[YAW])
            gain = 1 / (min(self._seen_s, MEMORY_S) + elapsed_s)
            self._velocity += gain * shift
            self._pace += PACE_GAIN * gain * (self._phase - phase)
        girths = self._girth * (1 + GIRTH_STEP * doubt * np.arange(-1, 2))
        costs = [likelihood.costs(self.joints[None], self.radii / self._girth * girth)[0] for girth in girths]
        self._girth = float(girths[np.argmin(costs)].clip(0.6, 1.6))
        self.cost += (
            (min(costs) - self.cost)
            * (min(elapsed_s, MEMORY_S) + 0.01)
            / (min(self._seen_s, COST_MEMORY_S) + 0.01)
        )
        if self._learning:
            self._mapping.learn(latent, self._bones)

    def _shaped(self, bones: Floats, stretches: Floats | None = None) -> Floats:
        stretches = self._stretch if stretches is None else stretches
        return joints_of(bones, self._model.lengths * (1 + stretches[..., _KINDS]))

    def _bodies(self, bones: Floats, stretches: Floats | None = None) -> Floats:
        return placed(self._shaped(bones, stretches), self._placement)

    def _search_place(self, likelihood: Likelihood, doubt: float) -> None:
        """First on the floor, and then in height, heading and size."""
        joints, radii = self._shaped(self._bones), self.radii
        for axes in ([1, 1, 0, 0, 0], [0, 0, 1, 1, 1]):
            self._placement, _ = semas(
                lambda tries: likelihood.costs(placed(joints, tries), radii),
                self._placement,
                doubt * PLACE_STEPS * axes,
                ROUNDS,
                PAIRS,
                self._rng,
            )

    def _search_latent(self, likelihood: Likelihood, doubt: float) -> Floats:
        """Along the loop near the expected phase, and then around the best point of that."""
        offsets = np.linspace(-2.5, 2.5, LINEAR)
        latents = self._model.latents(self._phase + doubt * PHASE_SD * offsets)
        costs = likelihood.costs(self._bodies(self._mapping.poses(latents)), self.radii)
        self._phase += doubt * PHASE_SD * float(_weights(costs + SHARPNESS_M * offsets**2) @ offsets)
        latents = self._model.latents(np.array([self._phase])) + OFF_LOOP * self._model.stride * self._draws(
            NONLINEAR, 3
        )
        latent = _weights(likelihood.costs(self._bodies(self._mapping.poses(latents)), self.radii)) @ latents
        self._bones = self._mapping.poses(latent[None])[0]
        return latent

    def _weigh_samples(self, likelihood: Likelihood) -> None:
        """The posterior mean, from one draw of samples around the prior pose, for each limb in turn."""
        for spreads, stretchy in zip(_SPREADS, _STRETCHES, strict=True):
            samples = bent(self._bones, spreads * self._draws(SAMPLES, len(PARTS), 3))
            stretches = self._stretch + stretchy * self._draws(SAMPLES, len(PARTS))
            weights = _weights(likelihood.costs(self._bodies(samples, stretches), self.radii))
            self._bones = np.tensordot(weights, samples, 1)
            self._stretch += STRETCH_GAIN * (weights @ stretches - self._stretch)
        self._stretch *= STRETCH_KEPT

    def _encode(self, latent: Floats) -> Floats:
        """Move on the loop by as much as the estimate's latent point is ahead of its prior's."""
        prior, estimate = self._model.encoded(np.array([self._mapping.poses(latent[None])[0], self._bones]))
        behind, ahead = self._model.latents(self._phase + np.array([-PHASE_SD, PHASE_SD]))
        share = (estimate - prior) @ (ahead - behind) / ((ahead - behind) ** 2).sum()
        self._phase += 2 * PHASE_SD * share
        return latent + share * (ahead - behind)

    def _draws(self, count: int, *shape: int) -> Floats:
        """Draws come in opposite pairs, so that where the silhouettes say nothing, nothing changes."""
        half = self._rng.standard_normal((count // 2, *shape))
        return np.concatenate([half, -half])


def _weights(costs: Floats) -> Floats:
    weights = np.exp((costs.min() - costs) / SHARPNESS_M)
    return weights / weights.sum()
