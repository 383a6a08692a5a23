"""A whole track's body, a block at a time: as the run stores it, or else fitted to the run's joints."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadypose.body import stored
from steadypose.body.batch import (
    INFERRED_WEIGHT,
    POINT_OUTLIER_M,
    fit_body,
    plant_feet,
    points_of,
    solver_for,
)
from steadypose.body.contacts import lift_onto
from steadypose.body.coordinates import Posture
from steadypose.body.measurements import Points
from steadypose.body.solver import pose_of, with_heads
from steadypose.geometry.humanoid import Physique, Pose, measure
from steadypose.geometry.kinematics import axes_along
from steadypose.outputs.export.tracks import BLOCK, Excerpt, Trajectory
from steadypose_common.arrays import Floats
from steadypose_proto.skeletons import HALPE26

HELD = 2
"""The next block starts from so many frames of the last, unchanged. Two carry both place and speed over."""
SMOOTHED_AGAIN = 1.5
"""The fit that plants the feet has so many times the cut-off, since its body is smooth already."""
NEIGHBOURS = 1.6
"""Frames that are farther apart than so many of the usual steps have a gap between them."""


class FittedBlock(NamedTuple):
    steps: range
    pose: Pose
    present: NDArray[np.bool_]
    """(frames,): false where the person was gone for over `--max-gap`, and the pose only leads over."""
    seen: NDArray[np.bool_]
    """(frames, 26): the joints that were triangulated, or are in a gap of at most that."""
    deviations: Floats
    """(frames, coordinates) the standard deviation of each coordinate."""
    is_trusted: NDArray[np.bool_]
    """(frames,): false where the run's frame is left out as not sound."""
    hands: Floats | None = None
    """(frames, 2, 21, 3) from their wrists, in an animation of someone who has them."""

    @property
    def limbs_seen(self) -> NDArray[np.bool_]:
        return self.seen[self.present][:, HALPE26.limb_joints]


class FittedTrack:
    """It begins with the first block that shows a trunk, and may be empty.

    The body is what the cameras saw. For an animation its feet are also `planted`.
    """

    def __init__(self, track: Trajectory, size: int = BLOCK, *, planted: bool = False) -> None:
        self.track, self._size, self._planted = track, size, planted
        self.physique: Physique = track.physique or measure(track.sample())

    def __iter__(self) -> Iterator[FittedBlock]:
        track, rate = self.track, self.track.grid.rate
        held: Posture | None = None
        for excerpt in track.excerpts(self._size):
            skipped = excerpt.own.start - HELD if held else 0
            times = track.grid.times(excerpt.wide)[skipped:]
            measured, tracked, heads = (it[skipped:] for it in _sightings(track, excerpt))
            is_trusted = np.append(~excerpt.is_left_out, True)[excerpt.frames_at(times, rate)]
            solved = np.isfinite(excerpt.bodies[:, 0])
            if track.physique and solved.any():
                posture, deviations = stored.posture_of(
                    stored.rows_at(excerpt.bodies[solved], excerpt.stamps[solved], times)
                )
                pose = pose_of(self.physique, posture)
            elif fit := self._fitted(measured, tracked, heads, held):
                posture, pose, deviations = fit
            else:
                continue
            known, seen = np.isfinite(tracked[..., 0]), np.isfinite(measured[..., 0])
            if self._planted:
                posture, pose = self._with_planted_feet(posture, pose, known, held)
            own = slice(excerpt.own.start - skipped, excerpt.own.stop - skipped)
            held = posture.during(slice(own.stop - HELD, own.stop))
            flags = _closed(np.column_stack([known.any(axis=1), seen]), track.cleaning.max_gap_s * rate)[own]
            pose = Pose(*(it[own] for it in pose))
            yield FittedBlock(
                excerpt.steps,
                pose,
                flags[:, 0],
                flags[:, 1:] & is_trusted[own, None],
                deviations[own],
                is_trusted[own],
                track.hands_at(times[own])[0] if self._planted and track.has_hands else None,
            )

    def _fitted(
        self, measured: Floats, tracked: Floats, heads: Floats, held: Posture | None
    ) -> tuple[Posture, Pose, Floats] | None:
        rate, cutoff_hz = self.track.grid.rate, self.track.cleaning.cutoff_hz
        measured, tracked = (with_heads(it, heads, self.physique) for it in (measured, tracked))
        points = points_of(measured, tracked, rate)
        if not (solver := fit_body(points, tracked, self.physique, held, rate, cutoff_hz, POINT_OUTLIER_M)):
            return None
        # The tracker's guesses steer the fit, but they are no evidence.
        solver.measurements = points._replace(weights=points.weights * np.isfinite(measured[..., 0]))
        return solver.posture, solver.pose, solver.deviations(POINT_OUTLIER_M)

    def _with_planted_feet(
        self, posture: Posture, pose: Pose, known: NDArray[np.bool_], held: Posture | None
    ) -> tuple[Posture, Pose]:
        track, count = self.track, HELD if held else 0
        lift, floor = lift_onto(
            np.where(known[..., None], pose.joints, np.nan), track.floor_m, track.grid.rate
        )
        targets = np.nan_to_num(pose.joints) + np.outer(lift, [0, 0, 1])[:, None]
        posture.coordinates[:, 2] += lift
        if held:
            posture.coordinates[:count], posture.world_from_hips[:count] = held
        weights = np.where(known, 1.0, INFERRED_WEIGHT) * np.isfinite(pose.joints[..., 0])
        cutoff_hz = SMOOTHED_AGAIN * track.cleaning.cutoff_hz
        solver = solver_for(
            Points(targets, weights), posture, self.physique, held, track.grid.rate, cutoff_hz
        )
        plant_feet(solver, known, floor)
        return solver.posture, solver.pose


def _closed(flags: NDArray[np.bool_], longest: float) -> NDArray[np.bool_]:
    """(frames, n), true also in gaps of at most so many frames."""
    frames = np.arange(len(flags))[:, None]
    last = np.maximum.accumulate(np.where(flags, frames, -np.inf))
    following = np.minimum.accumulate(np.where(flags, frames, np.inf)[::-1])[::-1]
    return following - last <= longest + 1.5


def _sightings(track: Trajectory, excerpt: Excerpt) -> tuple[Floats, Floats, Floats]:
    """The triangulated joints on the grid, the tracked ones, and the heads' rotations."""
    times, rate = track.grid.times(excerpt.wide), track.grid.rate
    raw, tracked = (_on_grid(excerpt.stamps, it, times, rate) for it in (excerpt.raw, excerpt.tracked))
    if track.cleaning.motion:
        from steadypose.outputs.export.cleaning import filled

        foreseen = filled(excerpt, times, rate, track.cleaning)
        tracked = np.where(np.isnan(raw) & np.isfinite(foreseen), foreseen, tracked)
    return raw[:, :-2], tracked[:, :-2], axes_along(raw[:, -2], raw[:, -1])


def _on_grid(stamps: Floats, points: Floats, times: Floats, rate: float) -> Floats:
    """Linear between neighbouring frames, or else from a frame within half a step. Gaps stay NaN."""
    if not len(stamps):
        return np.full((len(times), *points.shape[1:]), np.nan)
    places = np.interp(times, stamps, np.arange(len(stamps)))
    nearest = places.round().astype(int)
    result, off_s = points[nearest], np.abs(stamps[nearest] - times)
    result[off_s > 0.51 / rate] = np.nan
    if len(stamps) > 1:
        before, gaps = places.astype(int).clip(max=len(stamps) - 2), np.diff(stamps)
        between = (off_s > 0.01 / rate) & (gaps[before] < NEIGHBOURS * min(np.median(gaps), 1.0))
        between &= (stamps[0] < times) & (times < stamps[-1])
        rows, shares = before[between], (places - before)[between, None, None]
        mixed = points[rows] + shares * (points[rows + 1] - points[rows])
        result[between] = np.where(np.isnan(mixed), result[between], mixed)
    return result
