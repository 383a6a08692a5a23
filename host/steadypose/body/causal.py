"""The fit in its causal form, for a live avatar: each frame is solved with the one before it held."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from steadypose.body.batch import INFERRED_WEIGHT
from steadypose.body.contacts import (
    SAME_PLACE_M,
    SOLES,
    SUNKEN_S,
    floor_height,
    lowest_point,
    planted_joints,
    resting,
    witnesses,
)
from steadypose.body.coordinates import ARMS_AND_HEAD, TRUNK_AND_LEGS, Posture
from steadypose.body.guess import first_guess
from steadypose.body.measurements import Points
from steadypose.body.solver import BodySolver, with_heads
from steadypose.core.scene import Person
from steadypose.geometry.humanoid import ADULT, ANKLES, HIPS, Pose, measure
from steadypose_common.arrays import Floats

MEASURED_FRAMES = 64
"""A performer's bones are measured at doubling counts of frames up to this, and then stay."""
DAMPING_S = 0.015
"""The tracker has smoothed the joints already. This steadies the twists, for a few milliseconds of lag."""
SPEED_S = 0.1
"""A foot's speed is taken over this time, which outlasts the top of a jump."""
AWAY_S = 0.5
"""After a longer absence, the last pose says nothing of the next."""
SHORTEST_S = 0.002
"""Frames that are nearer together count as so far apart, or the equations would be too stiff to solve."""
STEPS_M = (0.3, 0.15, 0.15)
"""For each step, the distance at which a joint's weight is halved."""


class CausalFit:
    """Follows one person."""

    def __init__(self) -> None:
        self.physique = ADULT
        self._first_frames: list[Floats] = []
        self._recent: deque[tuple[float, Floats]] = deque()
        self._last: BodySolver | None = None

    def pose(self, time: float, person: Person) -> Pose | None:
        """One frame. None until the person has shown a trunk."""
        self._measure(person.joints)
        heads = np.full((1, 3, 3), np.nan) if person.head is None else person.head[None]
        joints = with_heads(person.joints[None], heads, self.physique)
        if not (self._recent and 0 < (frame_s := time - self._recent[-1][0]) < AWAY_S):
            frame_s, self._last = AWAY_S, None
            self._recent.clear()
        self._recent.append((time, joints[0]))
        while time - self._recent[0][0] > 2 * SUNKEN_S:
            self._recent.popleft()
        held: Posture | None = self._last.posture.during([-1]) if self._last else None
        joints = joints.repeat(2 if held else 1, axis=0)
        if (posture := first_guess(joints, self.physique, held)) is None:
            return None
        weights = np.where(person.predicted, INFERRED_WEIGHT, 1.0) * np.isfinite(joints[..., 0])
        solver = BodySolver(
            self.physique,
            posture,
            len(joints) - 1,
            Points(np.nan_to_num(joints), weights),
            max(frame_s, SHORTEST_S),
            0.0,
            DAMPING_S,
        )
        solver.step(TRUNK_AND_LEGS, STEPS_M[0])
        if self._last and weights[-1, ANKLES].any():
            floor = floor_height(lowest_point(np.array([it for _, it in self._recent])))
            contacts = self._contacts(self._last.pose.joints[-1])
            solver.ground(planted_joints(np.tile(contacts, (2, 1))), np.full(2, floor))
        solver.weigh_priors()
        for part in (TRUNK_AND_LEGS, ARMS_AND_HEAD):
            for outlier_m in STEPS_M:
                solver.step(part, outlier_m)
        solver.settle(STEPS_M[-1])
        self._last = solver
        return Pose(*(it[-1:] for it in solver.pose))

    def _measure(self, joints: Floats) -> None:
        if (count := len(self._first_frames) + 1) <= MEASURED_FRAMES:
            self._first_frames.append(joints)
            if count.bit_count() == 1:
                self.physique = measure(np.array(self._first_frames))

    def _contacts(self, fitted: Floats) -> NDArray[np.bool_]:
        """(4,): the `SOLES` at rest, near where the fit has them."""
        time, now = self._recent[-1]
        then, before = next((it for it in reversed(self._recent) if time - it[0] >= SPEED_S), self._recent[0])
        points = witnesses(np.isfinite(now[:, 0]))
        velocities = (now - before) / (time - then)
        body_speed = np.nan_to_num(np.linalg.norm(velocities[HIPS].mean(axis=0)))
        still = resting(fitted[SOLES], np.linalg.norm(velocities[points], axis=-1), np.asarray(body_speed))
        return still & (np.linalg.norm((now - fitted)[points], axis=-1) < SAME_PLACE_M)
