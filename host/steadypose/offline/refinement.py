"""The step of a take's path that refines: a close look at each person, and one solve of their body.

A take goes through in windows, so its length does not matter. Neighbouring windows overlap by a margin, which
is longer than anything in the solve reaches. Each person keeps the bones that their first window measured.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import ndimage

from steadypose.body import stored
from steadypose.body.from_rays import SolvedBody, solve_body
from steadypose.body.guess import bridged
from steadypose.core.scene import Person
from steadypose.fusion.tuning import FORGET_JOINT_S
from steadypose.geometry.hand import WRISTS
from steadypose.geometry.humanoid import Physique
from steadypose.offline.camera_history import CameraHistory
from steadypose.offline.hands import fingers_of
from steadypose.offline.options import FusionOptions
from steadypose.offline.sightings import Followed, Sighting, placed, preferring, rays_of, sightings_in
from steadypose.runs.moment import Moment
from steadypose.stages.framing import closely_framed
from steadypose.stages.heads import with_heads
from steadypose.timing.grid import TimeGrid, grid_through, resampled
from steadypose.timing.intake import SKELETON
from steadypose_common.arrays import Floats
from steadypose_proto.sway import steadied

if TYPE_CHECKING:
    from steadypose.offline.close_look import CloseLooks

WINDOW_S = 30.0
"""So much of a take is solved at a time."""
LONGEST_WINDOW_S = 90.0
"""A window grows up to this length while a suspect camera may yet be repaired."""
MARGIN_S = 1.5
"""So much at either end of a window only serves the solve to settle."""
LONGEST_GAP_S = 1.0
"""Someone whom the tracker lost for at most this time is sought there too. A longer gap ends a window."""
LOOK_S = 1 / 30
"""This is about the time between close looks with one camera. Cameras that are faster take turns."""


class Refiner:
    def __init__(self, fusion: FusionOptions, stature: float, looks: "CloseLooks | None") -> None:
        self._fusion, self._stature, self._looks = fusion, stature, looks
        self._physiques: dict[int, Physique] = {}
        self._close: dict[str, list[Sighting]] = defaultdict(list)
        self._looked_until: dict[str, float] = defaultdict(lambda: -math.inf)

    def summary(self) -> dict[str, Any]:
        """The keys that the solves so far add to the run's summary."""
        physiques = {id: Physique(*(self._stature * it for it in own)) for id, own in self._physiques.items()}
        return {"bodies": stored.summary_of(physiques, self._fusion.cutoff)} if physiques else {}

    def refined(self, moments: Iterable[Moment]) -> Iterator[Moment]:
        """The same moments with the same identities, and with the joints and bodies of the solve."""
        window, done, history = list[Moment](), 0, None
        for moment in moments:
            history, time = history or CameraHistory(moment.before.rig), moment.instant.time
            history.note(moment)
            if window and time - window[-1].instant.time > LONGEST_GAP_S:
                yield from self._solved(window, history, slice(done, None))
                window, done = [], 0
            window.append(moment)
            if time - window[0].instant.time > (LONGEST_WINDOW_S if moment.after.excluded else WINDOW_S):
                kept, end = (
                    bisect_left(window, time - n * MARGIN_S, key=lambda it: it.instant.time) for n in (2, 1)
                )
                yield from self._solved(window, history, slice(done, end))
                window, done = window[kept:], end - kept
        if history:
            yield from self._solved(window, history, slice(done, None))

    def _solved(self, window: list[Moment], history: CameraHistory, wanted: slice) -> list[Moment]:
        window = [it._replace(scene=history.mended(it)) for it in window]
        times, appearances = np.array([it.instant.time for it in window]), _appearances(window)
        grid = grid_through(times)
        people = {id: self._followed(own, times, grid) for id, own in appearances.items()}
        sightings = sightings_in(window)
        first = rays_of(people, sightings, history, grid, self._stature)
        looks = self._looked_at(people, sightings, history, grid)
        close, bodies = rays_of(people, looks, history, grid, self._stature), {}
        for id in sorted(first.keys() | close.keys()):
            rays, (steps, tracked) = preferring(close[id], first[id]), people[id]
            options = self._physiques.get(id), grid.rate, self._fusion.cutoff
            if body := solve_body(rays, tracked, *options, foreseen=self._fusion.motion):
                self._physiques[id], bodies[id] = body.solver.physique, (steps, body)
        fingers = fingers_of(bodies, sightings | looks, history, grid, self._stature)
        scenes = [{it.id: it for it in moment.scene.people} for moment in window]
        for id, (steps, body) in bodies.items():
            for row, person in self._in_frames(body, appearances[id], times, grid.times(steps)):
                scenes[row][id] = self._with_fingers(
                    person, fingers.get(id), (times[row] - grid.start_s) * grid.rate - steps.start
                )
        return list(map(self._with_people, window[wanted], scenes[wanted]))

    def _with_fingers(self, person: Person, fingers: Floats | None, place: float) -> Person:
        """The fingers are those of this place among the solved steps."""
        if fingers is None:
            return person
        before = int(place := min(max(place, 0), len(fingers) - 1))
        own = fingers[before, 0] + (place - before) * (fingers[math.ceil(place), 0] - fingers[before, 0])
        wrists = person.joints[WRISTS].repeat(len(own) // 2, axis=0)
        raw = wrists + self._stature * fingers[round(place), 1]
        return person._replace(fingers=wrists + self._stature * own, raw_fingers=raw)

    def _with_people(self, moment: Moment, people: dict[int, Person]) -> Moment:
        scene = moment.scene._replace(people=[people[id] for id in sorted(people)])
        if self._fusion.extras.heads:
            scene = with_heads(scene, moment.picks, moment.after.rig)
        return moment._replace(scene=scene)

    def _followed(self, appearances: Mapping[int, Person], times: Floats, grid: TimeGrid) -> Followed:
        stamps = times[list(appearances)]
        steps = range(grid.step_at(stamps[0]), grid.step_at(stamps[-1]) + 1)
        joints = np.array([it.joints.ravel() for it in appearances.values()]) / self._stature
        joints = bridged(joints, np.full(joints.shape[1], np.nan))
        return Followed(steps, resampled(joints, stamps, grid.times(steps)).reshape(len(steps), -1, 3))

    def _looked_at(
        self,
        people: Mapping[int, Followed],
        sightings: Mapping[str, Sequence[Sighting]],
        history: CameraHistory,
        grid: TimeGrid,
    ) -> dict[str, list[Sighting]]:
        """What the heavy network finds in this window. No picture is looked at twice."""
        if not self._looks:
            return {}
        from steadypose.offline.close_look import Request  # It brings in the device's libraries.

        requests, asked = defaultdict[str, list[Request]](list), defaultdict[str, list[Sighting]](list)
        for name in sightings.keys() & self._looks.cameras:
            for camera, pictures, places in placed(name, sightings[name], history, grid):
                stride = max(int(LOOK_S / pictures[0].period + 0.25), 1)
                for picture, place in zip(pictures, places, strict=True):
                    look, phase = divmod(round(picture.stamp / picture.period) + history.number(name), stride)
                    if phase or picture.stamp <= self._looked_until[name]:
                        continue
                    self._looked_until[name] = picture.stamp
                    there = [
                        it.joints[round(place) - it.steps.start]
                        for it in people.values()
                        if round(place) in it.steps
                    ]
                    joints = self._stature * np.reshape(there, (-1, len(SKELETON), 3))
                    if len((framed := closely_framed(camera, joints, self._stature, picture.sway))[0]):
                        requests[name].append(Request(picture.stamp, *framed, bool(look % 2)))
                        asked[name].append(picture._replace(period=stride * picture.period))
        for name, found in self._looks.look(requests).items() if requests else ():
            size = history.size(name)
            self._close[name] += [
                it._replace(
                    keypoints=steadied(own.keypoints, it.sway, size),
                    hands=None if own.hands is None else steadied(own.hands, it.sway, size),
                )
                for it, own in zip(asked[name], found, strict=True)
            ]
        for name, own in self._close.items():
            own[:] = [it for it in own if name in sightings and it.stamp >= sightings[name][0].stamp]
        return {name: own for name, own in self._close.items() if own}

    def _in_frames(
        self, body: SolvedBody, appearances: Mapping[int, Person], times: Floats, solved_times: Floats
    ) -> Iterator[tuple[int, Person]]:
        """The person in each of the window's frames in which they were tracked, or have now been seen."""
        rows = np.arange(min(appearances), max(appearances) + 1)
        solver, count = body.solver, len(solved_times)
        numbers = stored.rows_at(stored.rows_of(solver.posture, body.deviations), solved_times, times[rows])
        numbers[:, :3] *= self._stature
        joints = resampled(body.joints.reshape(count, -1), solved_times, times[rows]).reshape(
            len(rows), -1, 3
        )
        nearest = (
            resampled(np.arange(count, dtype=float)[:, None], solved_times, times[rows])[:, 0]
            .round()
            .astype(int)
        )
        raw = self._stature * (joints + (body.raw_joints - body.joints)[nearest])
        reach = 2 * round(FORGET_JOINT_S / solver.frame_s) + 1
        is_known = ndimage.maximum_filter1d(body.views > 0, reach, axis=0)[nearest]
        is_seen = np.isfinite(raw[:, SKELETON.limb_joints, 0]).mean(axis=1) >= 0.5
        person = appearances[rows[0]]
        for k, row in enumerate(rows.tolist()):
            person = appearances.get(row, person)
            if row in appearances or is_seen[k]:
                known = is_known[k] | np.isfinite(person.joints[:, 0])
                own = np.where(known[:, None], self._stature * joints[k], np.nan)
                whole = person if row in appearances else Person(person.id, own, own, person.colours)
                yield row, whole._replace(joints=own, raw_joints=raw[k], body=numbers[k])


def _appearances(window: Sequence[Moment]) -> dict[int, dict[int, Person]]:
    """By id, the person in each of the window's frames that has them."""
    appearances = defaultdict[int, dict[int, Person]](dict)
    for row, moment in enumerate(window):
        for person in moment.scene.people:
            appearances[person.id][row] = person
    return appearances
