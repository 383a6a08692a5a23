"""Lets the tracker serve a layout that has joints which it does not know, or lacks some of its pairs."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from steadypose.core.scene import UNCERTAINTY, Person, Scene
from steadypose.formats.keypoint_layouts import Layout
from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError
from steadypose_proto.skeletons import HALPE26, Skeleton


class LayoutAdapter:
    """Views go in as HALPE-26. Results come back in the layout, with NaN for joints that HALPE-26 lacks."""

    def __init__(self, layout: Layout) -> None:
        self._rows, self._places = list(layout.rows), layout.skeleton.places_in_halpe26
        names = dict(zip(layout.rows, layout.skeleton.joints, strict=True))
        joints = tuple(names.get(row, f"joint_{row}") for row in range(layout.joints))
        self.skeleton = Skeleton(layout.skeleton.name, joints)

    def views(self, views: Mapping[str, ArrayLike]) -> dict[str, Floats]:
        return {name: self._widened(name, view) for name, view in views.items() if view is not None}

    def scene(self, scene: Scene) -> Scene:
        return scene._replace(people=list(map(self._person, scene.people)))

    def matches(self, matches: dict[int, dict[str, Floats]]) -> dict[int, dict[str, Floats]]:
        return {
            id: {name: self._narrowed(it, 0.0) for name, it in own.items()} for id, own in matches.items()
        }

    def _widened(self, camera: str, view: ArrayLike) -> Floats:
        try:
            people = np.asarray(view, float)
            wide = np.zeros((len(people), len(HALPE26), 3))
            if len(people) and people.shape[1:] != (len(self.skeleton), 3):
                raise ValueError
        except (TypeError, ValueError):
            raise InputError(
                f"{camera}'s view must be numbers of shape (people, {len(self.skeleton)}, 3)"
            ) from None
        if len(people):
            wide[:, self._places] = people[:, self._rows]
        return wide

    def _narrowed(self, values: Floats, unknown: float = np.nan) -> Floats:
        narrow = np.full((len(self.skeleton), *values.shape[1:]), unknown)
        narrow[self._rows] = values[self._places]
        return narrow

    def _person(self, person: Person) -> Person:
        if (kinematics := person.kinematics) is not None:
            kinematics = np.append(kinematics[:UNCERTAINTY], self._narrowed(person.uncertainty))
        joints, raw = self._narrowed(person.joints), self._narrowed(person.raw_joints)
        return person._replace(joints=joints, raw_joints=raw, kinematics=kinematics)
