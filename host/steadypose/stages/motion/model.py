"""The paper's IPDRM: a cycle's loop in a latent space, with mappings to poses and back."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from steadypose.stages.motion.bones import joints_of
from steadypose.stages.motion.cycles import Cycle
from steadypose.stages.motion.gpdm import latent_points
from steadypose.stages.motion.mappings import Mapping, learn_mapping, squared_distances
from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError
from steadypose_common.model_files import load_arrays, save_arrays
from steadypose_proto.skeletons import HALPE26

FORMAT_VERSION = 1
TOLERANCE = 2e-4
RIDGE = 1e-3
FINE_PHASES = 160


@dataclass(frozen=True)
class MotionModel:
    loop: Floats
    """(samples, 3) latent points, evenly in time. A phase counts cycles along them."""
    decoder: Mapping
    encoder: Mapping
    period_s: float
    velocity: complex
    known: NDArray[np.bool_]

    @classmethod
    def of(cls, cycle: Cycle) -> "MotionModel":
        poses = cycle.bones.reshape(len(cycle.bones), -1)
        loop, width = latent_points(poses)
        decoder = learn_mapping(loop, poses, width, TOLERANCE, RIDGE)
        encoder = learn_mapping(poses, loop, squared_distances(poses, poses).mean() ** 0.5, TOLERANCE, RIDGE)
        return cls(loop, decoder, encoder, cycle.period_s, cycle.velocity, cycle.known)

    @classmethod
    def load(cls, path: Path) -> "MotionModel":
        arrays = load_arrays(path, "motion", FORMAT_VERSION)
        try:
            decoder, encoder = (
                Mapping(*(arrays[f"{way}_{it}"] for it in Mapping._fields)) for way in ("decoder", "encoder")
            )
            period_s, velocity = float(arrays["period_s"]), complex(arrays["velocity"])
            model = cls(
                arrays["loop"],
                decoder,
                encoder,
                period_s,
                velocity,
                arrays["known"].reshape(len(HALPE26)) != 0,
            )
            if not (period_s > 0 and np.isfinite(model.encoded(model.poses(model.loop)) - model.loop).all()):
                raise ValueError
        except (LookupError, ValueError, TypeError):
            raise InputError(f"{path} is damaged") from None
        return model

    def save(self, path: Path) -> None:
        arrays = {
            f"{way}_{name}": array
            for way in ("decoder", "encoder")
            for name, array in getattr(self, way)._asdict().items()
        }
        rest = {name: getattr(self, name) for name in ("loop", "period_s", "velocity", "known")}
        save_arrays(path, "motion", FORMAT_VERSION, arrays | rest)

    def latents(self, phases: Floats) -> Floats:
        """(n, 3) on the straight lines between the loop's points."""
        before, share = np.divmod(phases * len(self.loop), 1)
        first, second = (self.loop.take(before.astype(int) + it, axis=0, mode="wrap") for it in (0, 1))
        return first + share[:, None] * (second - first)

    def poses(self, latents: Floats) -> Floats:
        """(n, 26, 3) bones."""
        return self.decoder(latents).reshape(-1, len(HALPE26), 3)

    def encoded(self, bones: Floats) -> Floats:
        return self.encoder(bones.reshape(len(bones), -1))

    @cached_property
    def stride(self) -> float:
        """The usual distance between neighbours on the loop."""
        return float(np.linalg.norm(np.diff(self.loop, axis=0), axis=1).mean())

    @cached_property
    def lengths(self) -> Floats:
        return np.linalg.norm(self.poses(self.loop), axis=-1).mean(axis=0)

    @cached_property
    def film(self) -> Floats:
        """(phases, 26, 3) joints through one cycle."""
        return joints_of(self.poses(self.latents(np.arange(FINE_PHASES) / FINE_PHASES)))
