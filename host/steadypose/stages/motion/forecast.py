"""Where a person's joints are going, by the model of their cycle and their last second."""

import numpy as np

from steadypose.fusion.tuning import SETTLE_S
from steadypose.stages.motion.bones import Places, arc, flat, in_frame, in_world
from steadypose.stages.motion.model import FINE_PHASES, MotionModel
from steadypose_common.arrays import Floats
from steadypose_proto.skeletons import HALPE26

WINDOW_S = 1.0
PHASE_MEMORY_S = 0.3
COURSE_MEMORY_S = 0.3
POSE_MEMORY_S = 0.02
"""A frame's weight in the phase, the course and the pose fades over these three times."""
PACES = 1.015 ** np.arange(-12, 13)
"""Against the model's."""
STRAIGHTNESS_S = 0.25
"""A turn gets more weight as the frames span more time than this."""
LASTING = 0.4
"""This share of how a joint last differed from the model lasts."""
FADING_S = 0.25
"""The rest fades over this time."""
CHECK_S = 0.3
"""The model must have foreseen this much of the past clearly better than the ordinary filter."""
CLEARLY = 0.8


class Forecast:
    def __init__(self, model: MotionModel, times: Floats, joints: Floats) -> None:
        """From (frames, 26, 3) joints, NaN where unseen. Each frame must show a few limb joints."""
        recent = times >= times[-1] - WINDOW_S
        self._model, self._time, ages, joints = model, times[-1], times[-1] - times[recent], joints[recent]
        misfits, turns = _misfits(model.film[:, HALPE26.limb_joints], joints[:, HALPE26.limb_joints])
        lags = np.rint(np.outer(PACES, ages) / model.period_s * FINE_PHASES).astype(int)
        phases = (np.arange(FINE_PHASES)[:, None, None] - lags) % FINE_PHASES
        totals = misfits[np.arange(len(ages)), phases] @ np.exp(-ages / PHASE_MEMORY_S)
        self._phase, pace = np.unravel_index(totals.argmin(), totals.shape)
        self._pace, phases = PACES[pace] / model.period_s * FINE_PHASES, phases[self._phase, pace]

        weights, poses = np.exp(-ages / COURSE_MEMORY_S), model.film[phases]
        yaws, mean_age = (
            np.unwrap(np.angle(turns[np.arange(len(ages)), phases])),
            np.average(ages, weights=weights),
        )
        spread = np.average((ages - mean_age) ** 2, weights=weights) + STRAIGHTNESS_S**2
        self._turn_rate = np.average((mean_age - ages) * yaws, weights=weights) / spread
        self._yaw = np.average(yaws, weights=weights) + self._turn_rate * mean_age
        yaws = self._yaw - self._turn_rate * ages
        places = np.nanmean(flat(joints - in_world(poses, 0j, yaws))[:, HALPE26.limb_joints], axis=1)
        course = np.column_stack([np.ones(len(ages)), arc(self._turn_rate, -ages)])
        self._place, self._velocity = np.linalg.lstsq(
            course * weights[:, None] ** 0.5, places * weights**0.5, rcond=None
        )[0]

        differences = in_frame(joints, course @ [self._place, self._velocity], yaws) - poses
        seen = np.isfinite(differences[..., :1])
        self._usual, self._last = (
            (np.nan_to_num(differences) * own).sum(axis=0) / own.sum(axis=0).clip(1e-300)
            for own in (
                seen * np.exp(-ages / memory_s)[:, None, None] for memory_s in (WINDOW_S, POSE_MEMORY_S)
            )
        )
        self._ages = np.where(seen, ages[:, None, None], np.inf).min(axis=0)

    def at(self, times: Floats) -> Floats:
        """(frames, 26, 3). NaN for the joints that the model has never seen."""
        ahead = times - self._time
        poses = self._model.film[np.rint(self._phase + self._pace * ahead).astype(int) % FINE_PHASES]
        kept = LASTING + (1 - LASTING) * np.exp(-(ahead[:, None, None] + self._ages) / FADING_S)
        poses = np.where(
            self._model.known[:, None], poses + self._usual + kept * (self._last - self._usual), np.nan
        )
        return in_world(
            poses,
            self._place + self._velocity * arc(self._turn_rate, ahead),
            self._yaw + self._turn_rate * ahead,
        )


def _misfits(film: Floats, joints: Floats) -> tuple[Floats, Places]:
    """(frames, phases): the squared error of each pose once it is best moved and turned, and that turn."""
    seen = np.isfinite(joints[..., 0]).astype(float)
    own, counts = (
        np.nan_to_num(joints - np.nanmean(joints, axis=1, keepdims=True)),
        seen.sum(axis=1, keepdims=True),
    )
    turns = flat(own) @ flat(film).conj().T
    spreads = seen @ (film**2).sum(axis=2).T - (np.tensordot(seen, film, (1, 1)) ** 2).sum(axis=2) / counts
    return spreads - 2 * np.abs(turns) - 2 * own[..., 2] @ film[..., 2].T, turns


def is_better(model: MotionModel, times: Floats, joints: Floats) -> bool:
    """Whether it foresaw the last frames clearly better than limbs that settle, as the tracker's do."""
    cut = int(np.searchsorted(times, times[-1] - CHECK_S, "right"))
    if cut < 4 or times[cut - 1] - times[cut - 4] > WINDOW_S / 2:
        return False
    ahead, limbs = (times[cut:] - times[cut - 1])[:, None, None], joints[:, HALPE26.limb_joints]
    velocities = (limbs[cut - 1] - limbs[cut - 3]) / (times[cut - 1] - times[cut - 3])
    drift = np.nansum(velocities, axis=0) / max(np.isfinite(velocities[:, 0]).sum(), 1)
    ordinary = (
        limbs[cut - 1] + drift * ahead + (velocities - drift) * SETTLE_S * (1 - np.exp(-ahead / SETTLE_S))
    )
    ours = Forecast(model, times[:cut], joints[:cut]).at(times[cut:])[:, HALPE26.limb_joints]
    errors = np.linalg.norm(np.array([ours, ordinary]) - limbs[cut:], axis=-1)
    totals = errors[:, np.isfinite(errors).all(axis=0)].sum(axis=1)
    return bool(totals[0] < CLEARLY * totals[1])
