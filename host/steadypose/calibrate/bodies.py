"""The people by whom a rig was calibrated, as witnesses of its up, its floor and its scale."""

from typing import NamedTuple

import numpy as np

from steadypose.fusion.records import LAYOUT, LIMBS_END, NAMED_JOINTS
from steadypose.geometry.kinematics import unit
from steadypose.repair.bundle import ray_counts
from steadypose.repair.evidence import Evidence
from steadypose_common.arrays import Flags, Floats, Indices

STRAIGHT = 0.97
"""Someone stands straight if the way from shoulder to ankle is this share of that through hip and knee."""
LIVELY_S = 0.3
"""Motion is judged over this time, which noise cannot fake."""
MOST_LIVELY = 0.3
"""Limbs count up to this speed, in heights a second."""
PRESENCE = 0.03
"""Merely being there counts as this speed."""


def mean_of_known(values: Floats, axis: int) -> Floats:
    """It is NaN where none is known, without a warning."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=axis) / np.isfinite(values).sum(axis=axis)


class Bodies(NamedTuple):
    """A row is one person at one instant."""

    time: Floats
    identity: Indices
    joints: Floats
    """(rows, 26, 3) in the tracker's order, and NaN where fewer than two cameras saw them."""
    views: Floats
    """(rows,) the mean number of cameras that saw a limb joint."""

    @classmethod
    def of(cls, evidence: Evidence) -> "Bodies":
        bundle = evidence.bundle
        counts = np.zeros(bundle.joints[:, 0].shape)
        counts[bundle.person] = ray_counts(bundle)
        joints = np.where(counts[:, None] > 1, bundle.joints, np.nan).swapaxes(1, 2)[:, :NAMED_JOINTS]
        return cls(evidence.time, evidence.identity, joints, counts[:, :LIMBS_END].mean(axis=1))

    def rows(self, chosen: Flags | Indices) -> "Bodies":
        return Bodies(self.time[chosen], self.identity[chosen], self.joints[chosen], self.views[chosen])

    def pair(self, name: str) -> Floats:
        """(rows, 2, 3) the left and the right joint of this name."""
        return self.joints[:, LAYOUT.indices((f"left_{name}", f"right_{name}"))]

    @property
    def chains(self) -> Floats:
        """(rows, 2) the length of each side, from the shoulder through hip and knee to the ankle."""
        chain = np.stack([self.pair(it) for it in ("shoulder", "hip", "knee", "ankle")])
        return np.linalg.norm(np.diff(chain, axis=0), axis=-1).sum(axis=0)

    @property
    def straightness(self) -> Floats:
        """(rows,) that of the straighter side, which is 1 for a straight line and 0 if it was not seen."""
        direct = np.linalg.norm(self.pair("shoulder") - self.pair("ankle"), axis=-1)
        return np.nan_to_num(direct / self.chains).max(axis=1)

    @property
    def axes(self) -> Floats:
        """(rows, 3) unit vectors to the shoulders, from the ankles of one who stands, or else the hips."""
        trunks = (self.pair("shoulder") - self.pair("hip")).mean(axis=1)
        legs = mean_of_known(self.pair("hip") - self.pair("ankle"), 1)
        stands = (unit(legs) * unit(trunks)).sum(axis=1, keepdims=True) > np.cos(np.radians(45))
        return unit(trunks + np.where(stands, legs, 0))

    @property
    def lefts(self) -> Floats:
        """(rows, 3) unit vectors from right to left, across hips and shoulders."""
        return unit(-np.diff(self.pair("shoulder") + self.pair("hip"), axis=1)[:, 0])

    @property
    def centres(self) -> Floats:
        """(rows, 3) roughly the centre of mass."""
        shares = {"shoulder": 0.3, "elbow": 0.06, "hip": 0.4, "knee": 0.16, "ankle": 0.08}
        return np.sum([share * self.pair(name).mean(axis=1) for name, share in shares.items()], axis=0)

    def lower_ankles(self, up: Floats) -> Floats:
        """(n, 3) those of the rows that show an ankle."""
        ankles = self.pair("ankle")
        ankles = ankles[np.arange(len(ankles)), np.nan_to_num(ankles @ up, nan=np.inf).argmin(axis=1)]
        return ankles[np.isfinite(ankles[:, 0])]

    def people(self, height: float) -> list["Bodies"]:
        """Each person's rows. The main subject comes first: whoever moves most, before the most cameras."""

        def prominence(own: Bodies) -> float:
            later = np.searchsorted(own.time, own.time + LIVELY_S).clip(max=len(own.time) - 1)
            moves = np.linalg.norm((own.joints[later] - own.joints)[:, :LIMBS_END], axis=-1)
            speeds = np.nan_to_num(mean_of_known(moves, 1)) / LIVELY_S / height
            return float(own.views @ (speeds.clip(max=MOST_LIVELY) + PRESENCE))

        return sorted((self.rows(self.identity == it) for it in np.unique(self.identity)), key=prominence)[
            ::-1
        ]
