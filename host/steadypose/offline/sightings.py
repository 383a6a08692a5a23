"""What the cameras saw of each tracked person in a stretch of a take, as rays."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from steadypose.body.measurements import TWINS, Rays, joined
from steadypose.fusion.rays import rays_through
from steadypose.fusion.tuning import MIN_LIMB_JOINTS, MIN_SCORE, OUTLIER_VIEW_M
from steadypose.geometry.camera import Camera
from steadypose.offline.camera_history import CameraHistory
from steadypose.runs.moment import Moment
from steadypose.timing.grid import TimeGrid
from steadypose.timing.intake import SKELETON
from steadypose_common.arrays import Floats, Indices
from steadypose_proto.sway import Sway


class Sighting(NamedTuple):
    """The people in one picture."""

    time: float
    """This is the time of an instant that used the picture, by which its calibration is chosen."""
    stamp: float
    period: float
    keypoints: Floats
    sway: Sway | None = None
    hands: Floats | None = None


class Followed(NamedTuple):
    """A person as the tracker has them, on the grid from their first frame to their last."""

    steps: range
    joints: Floats
    """(steps, 26, 3) with gaps bridged, and NaN for the joints that they never have."""

    def rows_during(self, places: Floats) -> Indices:
        return np.flatnonzero((places > self.steps.start - 1) & (places < self.steps.stop))


def sightings_in(moments: Sequence[Moment]) -> dict[str, list[Sighting]]:
    """Each picture once, for the cameras that its scene trusts."""
    found = defaultdict[str, dict[float, Sighting]](dict)
    for moment in moments:
        for name in moment.scene.cameras:
            pick = moment.picks[name]
            for arrival in pick.origins:
                if arrival.time not in found[name]:
                    found[name][arrival.time] = Sighting(
                        moment.instant.time,
                        arrival.time,
                        pick.period,
                        arrival.view.keypoints,
                        arrival.view.sway,
                        arrival.view.hands,
                    )
    return {name: [own[stamp] for stamp in sorted(own)] for name, own in found.items()}


def placed(
    name: str, sightings: Sequence[Sighting], history: CameraHistory, grid: TimeGrid
) -> Iterator[tuple[Camera, list[Sighting], Floats]]:
    """For each calibration of one camera: its sightings, and their places on the grid by their true times."""
    for camera, rows in history.during(name, np.array([it.time for it in sightings])):
        own = [sightings[row] for row in rows]
        yield camera, own, (np.array([it.stamp for it in own]) - camera.delay - grid.start_s) * grid.rate


def rays_of(
    people: Mapping[int, Followed],
    sightings: Mapping[str, Sequence[Sighting]],
    history: CameraHistory,
    grid: TimeGrid,
    stature: float,
) -> dict[int, list[Rays]]:
    """By person, the rays of the detections that show them. Places count from each one's first step."""
    found = defaultdict[int, list[Rays]](list)
    for name, own in sightings.items():
        for camera, pictures, places in placed(name, own, history, grid):
            rays = _rays(history.number(name), camera, pictures, places, grid.rate)
            for id, rows in _matched(rays := rays._replace(origins=rays.origins / stature), people):
                found[id].append(rays.rows(rows)._replace(places=rays.places[rows] - people[id].steps.start))
    return found


def preferring(better: list[Rays], others: list[Rays]) -> Rays:
    """The `better` rays, and those of the `others` that are not near one of them in the same camera."""
    kept = list(better)
    for rays in others:
        is_free = np.ones(len(rays.places), bool)
        for own in (it for it in better if it.cameras[0] == rays.cameras[0]):
            after = np.searchsorted(own.places, rays.places)
            for row in (after.clip(max=len(own.places) - 1), (after - 1).clip(0)):
                is_free &= np.abs(own.places[row] - rays.places) > 0.9 * own.reaches[row]
        kept.append(rays.rows(is_free))
    return joined(kept)


def _rays(number: int, camera: Camera, pictures: Sequence[Sighting], places: Floats, rate: float) -> Rays:
    counts, keypoints = (
        [len(it.keypoints) for it in pictures],
        np.concatenate([it.keypoints for it in pictures]),
    )
    if camera.mirrored:  # The network takes each left limb for a right one.
        keypoints = keypoints[:, TWINS]
    is_found = (keypoints[..., 2] >= MIN_SCORE) & np.isfinite(keypoints).all(axis=-1)
    directions = np.zeros(keypoints.shape)
    directions[is_found] = rays_through(camera, keypoints[is_found][:, :2]) @ camera.rotation
    is_found &= np.isfinite(directions[..., 0])
    directions[~is_found] = 0
    rays = Rays(
        np.full(len(keypoints), number),
        np.repeat(places, counts),
        np.repeat([max(it.period * rate, 1.0) for it in pictures], counts),
        np.tile(camera.centre, (len(keypoints), 1)),
        directions,
        np.where(is_found, keypoints[..., 2].clip(max=1), 0) ** 2,
    )
    return rays.rows(is_found[:, SKELETON.limb_joints].sum(axis=1) >= MIN_LIMB_JOINTS)


def _matched(rays: Rays, people: Mapping[int, Followed]) -> Iterator[tuple[int, Indices]]:
    """Each detection goes to the person whom it fits best, who takes the best of each picture."""
    best, least = np.zeros(len(rays.places), int), np.full(len(rays.places), OUTLIER_VIEW_M)
    for id, person in people.items():
        rows = person.rows_during(rays.places)
        own = rays if len(rows) == len(rays.places) else rays.rows(rows)
        halves = np.fmin.reduce(
            own._replace(places=own.places - person.steps.start).misses(person.joints), axis=2
        )
        misses = np.where(np.isnan(halves), halves[:, ::-1], halves).mean(axis=1)
        is_better = misses < least[rows]
        best[rows[is_better]], least[rows[is_better]] = id, misses[is_better]
    for id in people:
        rows = np.flatnonzero(best == id)
        rows = rows[np.argsort(least[rows], kind="stable")]
        if len(rows):
            yield id, rows[np.unique(rays.places[rows], return_index=True)[1]]
