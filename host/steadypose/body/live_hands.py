"""A run's stage that gives each person fingers from the hands that the cameras have found, frame by frame."""

from collections.abc import Mapping

import numpy as np

from steadypose.body.hands import Forearms, by_wrist, follow_hands, hand_rays
from steadypose.body.measurements import joined
from steadypose.core.rig import Rig
from steadypose.core.scene import Scene
from steadypose.geometry.hand import WRISTS
from steadypose.timing.alignment import Pick
from steadypose_common.arrays import Floats
from steadypose_proto.hands import HAND_JOINTS


class LiveHands:
    def __init__(self) -> None:
        self._last: dict[tuple[int, int], Floats] = {}
        """By person and side, these are the last frame's coordinates."""

    def __call__(self, scene: Scene, picks: Mapping[str, Pick], rig: Rig) -> Scene:
        arms = {
            (person.id, side): own
            for person in scene.people
            for side, wrist in enumerate(WRISTS)
            if np.isfinite(person.joints[[wrist, wrist - 2], 0]).all()
            and np.isfinite((own := Forearms.of(person.joints[None], side)).frames).all()
        }
        parts = [
            hand_rays(number, rig[name], hands, np.zeros(len(hands)), np.ones(len(hands)))
            for number, name in enumerate(scene.cameras)
            if (hands := picks[name].near.hands) is not None
        ]
        if not (arms and parts):
            return scene
        forearms = Forearms(*map(np.concatenate, zip(*arms.values(), strict=True)))
        rays = joined(
            [
                it._replace(places=it.places + row)
                for row, it in enumerate(by_wrist(parts, forearms.wrists[None]))
            ]
        )
        fitted = follow_hands(
            rays, forearms, {row: self._last[it] for row, it in enumerate(arms) if it in self._last}
        )
        self._last = dict(zip(arms, fitted.coordinates, strict=True))
        fingers = {it.id: np.full((2, 2, len(HAND_JOINTS) - 1, 3), np.nan) for it in scene.people}
        for row, (id, side) in enumerate(arms):
            fingers[id][:, side] = forearms.wrists[row] + [fitted.joints[row], fitted.raw_joints[row]]
        both = (fingers[it.id].reshape(2, -1, 3) for it in scene.people)
        people = [
            it._replace(fingers=own, raw_fingers=raw)
            for it, (own, raw) in zip(scene.people, both, strict=True)
        ]
        return scene._replace(people=people)
