"""The second pass: the same fusion run backwards, knowing of every repair, and averaged with the first.

The two passes lag in opposite directions, and each has settled where the other has only begun. Between
a knock and its repair the first pass was missing a camera, so there the second replaces it.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np

from steadypose.core.rig import Rig
from steadypose.core.scene import CHANGES, Event, Person, Scene
from steadypose.fusion.tracker import Tracker
from steadypose.geometry.camera import Camera
from steadypose.offline.stature import scaled_rig, scaled_scene
from steadypose.offline.twins import NO_TWIN, meet_twins
from steadypose.runs.moment import Moment
from steadypose.timing.intake import SKELETON
from steadypose_common.arrays import Floats
from steadypose_proto.skeletons import Skeleton

BLOCK_S, LONGEST_BLOCK_S = 20.0, 60.0
"""Stream time held in memory: as a rule, and while a suspect camera may yet be repaired."""
RUN_UP_S = 3.0
"""How much of a block only serves the backward pass to settle, and is fused again with the next."""
SAME_PERSON_M = 0.15
"""Median joint distance within which the two passes mean one person."""
MISPLACED_M = 0.5
"""The same where the first pass had a wrong calibration."""


@dataclass
class _Change:
    camera: Camera
    since: float
    known: float
    """When the first pass learned of it."""


def refine(moments: Iterable[Moment], stature: float) -> Iterator[Moment]:
    second = None
    for moment in moments:
        second = second or SecondPass(moment.before.rig, SKELETON, stature)
        yield from second.add([moment])
    yield from second.finish() if second else ()


class SecondPass:
    """Gives the first pass's scenes back, by frame, with better joints and the same identities."""

    def __init__(self, rig: Rig, skeleton: Skeleton, stature: float = 1.0) -> None:
        """The first pass began with `rig`."""
        self._rig, self._skeleton, self._stature = scaled_rig(rig, 1 / stature), skeleton, stature
        self._changes = {name: [_Change(camera, -math.inf, -math.inf)] for name, camera in self._rig.items()}
        self._block: list[Moment] = []

    def add(self, steps: Iterable[Moment]) -> list[Moment]:
        """Returns the scenes that are now settled."""
        block, scenes = self._block, []
        for it in steps:
            if self._stature != 1:
                it = it._replace(scene=scaled_scene(it.scene, 1 / self._stature))
            block.append(it)
            if it.scene.events:
                self._note(it.scene.events, scaled_rig(it.after.rig, 1 / self._stature), it.instant.time)
            time, in_doubt = it.instant.time, len(it.scene.cameras) < len(it.instant.views)
            if time - block[0].instant.time > (LONGEST_BLOCK_S if in_doubt else BLOCK_S):
                settled = bisect_left(block, time - RUN_UP_S, key=lambda it: it.instant.time)
                scenes += self._settled(settled)
                del block[:settled]
        return scenes

    def finish(self) -> list[Moment]:
        """The rest."""
        return self._settled(len(self._block))

    def _settled(self, count: int) -> list[Moment]:
        blended = _blend(self._rig, self._skeleton, self._changes, self._block)[:count]
        pairs = zip(self._block, blended, strict=False)
        return [it._replace(scene=scaled_scene(scene, self._stature)) for it, (scene, _) in pairs]

    def _note(self, events: Iterable[Event], rig: Rig, time: float) -> None:
        for event in events:
            if event.kind == "refined":
                self._changes[event.camera][-1].camera = rig[event.camera]
            elif event.kind in CHANGES:
                since = event.details.get("since", event.time)
                change = _Change(rig[event.camera], -math.inf if since is None else since, time)
                self._changes[event.camera].append(change)


def _blend(
    rig: Rig, skeleton: Skeleton, changes: dict[str, list[_Change]], block: list[Moment]
) -> list[tuple[Scene, bool]]:
    """Each with whether the second pass's scene has replaced the first's."""
    passes = list(zip(reversed(block), _backwards(rig, skeleton, changes, block), strict=True))
    pairs = [(it.scene.people, second.people) for it, (second, _) in passes]
    twins, identities, scenes = _twins(pairs, SAME_PERSON_M), dict[int, int](), list[tuple[Scene, bool]]()
    for it, (second, mended) in passes:
        first, found = it.scene, [next(twins) for _ in it.scene.people]
        if mended:
            people = _renamed(second.people, first.people, identities)
            scene = first._replace(
                people=people, cameras=second.cameras, status=second.status, reason=second.reason
            )
        else:
            people = []
            for person, (twin, joints) in zip(first.people, found, strict=True):
                people.append(Person(person.id, joints, *person[2:]))
                if twin:
                    identities[twin.id] = person.id
            scene = Scene(first.time, people, *first[2:])
        scenes.append((scene, mended))
    return scenes[::-1]


def _backwards(
    rig: Rig, skeleton: Skeleton, changes: dict[str, list[_Change]], block: list[Moment]
) -> Iterator[tuple[Scene, bool]]:
    """From the last instant to the first, each with whether the first pass had a wrong camera there."""
    tracker, in_force = Tracker(rig, skeleton), dict[str, _Change]()
    mended, same_after = set[str](), math.inf
    for it in reversed(block):
        time, views, colours, times = it.instant
        if time <= same_after:
            for name, history in changes.items():
                change = next(change for change in reversed(history) if change.since <= time)
                if change is not in_force.get(name):
                    in_force[name] = change
                    tracker.recalibrate(replace(change.camera, delay=-change.camera.delay))
            mended = {name for name, change in in_force.items() if time <= change.known}
            same_after = max(own.since if name in mended else own.known for name, own in in_force.items())
            same_after = max(same_after, *(own.since for own in in_force.values()))
        if len(it.scene.cameras) < len(views):
            views = {name: view for name, view in views.items() if name in mended or name in it.scene.cameras}
        apart = {name: -at for name, at in times.items() if at != time}
        yield tracker.step(-time, views, colours, apart), bool(mended)


def _twins(
    pairs: list[tuple[list[Person], list[Person]]], reach_m: float
) -> Iterator[tuple[Person | None, Floats]]:
    """For each person on the left of each pair: any twin on its right, and the mean of their joints."""
    people, others = ([person for pair in pairs for person in pair[side]] for side in (0, 1))
    if not (people and others):
        return ((None, person.joints) for person in people)
    spans = list(pairwise(accumulate((len(right) for _, right in pairs), initial=0)))
    candidates = np.repeat(spans, [len(left) for left, _ in pairs], axis=0)
    joints, rows = np.array([it.joints for it in people]), np.empty(len(people), np.int64)
    meet_twins(joints, np.array([it.joints for it in others]), candidates, reach_m, rows)
    return zip((None if row == NO_TWIN else others[row] for row in rows.tolist()), joints, strict=True)


def _renamed(second: list[Person], first: list[Person], identities: dict[int, int]) -> list[Person]:
    """The second pass's people under the first's identities. One whom the first never saw has none."""
    people = {identities[person.id]: person for person in second if person.id in identities}
    for person in second:
        free = [other for other in first if other.id not in people]
        if person.id not in identities and (twin := next(_twins([([person], free)], MISPLACED_M))[0]):
            identities[person.id], people[twin.id] = twin.id, person
    heads = {person.id: person.head for person in first}
    return [person._replace(id=id, head=heads.get(id)) for id, person in sorted(people.items())]
