"""Fuses people of another size, such as infants, as adults in a larger world. Thresholds are in metres."""

from collections.abc import Mapping

import numpy as np

from steadypose.core.rig import Rig
from steadypose.core.scene import HEADING, Health, Person, RigStatus, Scene
from steadypose.fuser import Fuser
from steadypose.fusion.soundness import HUMAN_SIZES
from steadypose.fusion.tracker import RigState
from steadypose.geometry.registration import Similarity
from steadypose.runs.moment import Views
from steadypose_proto.background import BackgroundMotion

NEWBORN = 0.25
"""This is a newborn's size against an adult."""


def scaled_rig(rig: Rig, factor: float) -> Rig:
    return rig if factor == 1 else rig.moved(Similarity(np.eye(3), np.zeros(3), factor))


def scaled_scene(scene: Scene, factor: float) -> Scene:
    if factor == 1:
        return scene
    people = [_scaled_person(person, factor) for person in scene.people]
    events = [
        it._replace(details=it.details | {"shift_m": round(factor * it.details["shift_m"], 4)})
        if "shift_m" in it.details
        else it
        for it in scene.events
    ]
    return scene._replace(people=people, events=tuple(events))


def _scaled_person(person: Person, factor: float) -> Person:
    if (kinematics := person.kinematics) is not None:
        kinematics = np.where(np.arange(len(kinematics)) == HEADING, 1, factor) * kinematics
    return person._replace(
        joints=factor * person.joints, raw_joints=factor * person.raw_joints, kinematics=kinematics
    )


class ScaledFuser:
    """A `Method` around a `Fuser` whose rig is `scaled_rig(rig, 1 / stature)`."""

    def __init__(self, fuser: Fuser, stature: float) -> None:
        self.skeleton, self._fuser, self._stature = fuser.skeleton, fuser, stature
        self._rigs = fuser.rig, scaled_rig(fuser.rig, stature)

    @property
    def rig(self) -> Rig:
        if self._rigs[0] is not self._fuser.rig:
            self._rigs = self._fuser.rig, scaled_rig(self._fuser.rig, self._stature)
        return self._rigs[1]

    @property
    def rig_state(self) -> RigState:
        return self._fuser.rig_state._replace(rig=self.rig)

    def witness(self, time: float, backgrounds: Mapping[str, BackgroundMotion | None]) -> None:
        self._fuser.witness(time, backgrounds)

    def step(self, time: float, views: Views, colours: Views, times: Mapping[str, float]) -> Scene:
        scene = scaled_scene(self._fuser.step(time, views, colours, times), self._stature)
        if scene.people and scene.status == RigStatus.SOUND and not NEWBORN < self._stature < HUMAN_SIZES[1]:
            return scene._replace(status=RigStatus.DEGRADED, reason="size")
        return scene

    def matched(self) -> set[tuple[int, str]]:
        return self._fuser.matched()

    def health(self) -> dict[str, Health]:
        return self._fuser.health()
