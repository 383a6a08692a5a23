"""People as avatars: the Virtual Motion Capture protocol, over OSC. A receiver's port takes one performer."""

import math
import socket
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path

import numpy as np
from pythonosc.osc_bundle_builder import IMMEDIATELY, OscBundleBuilder
from pythonosc.osc_message import OscMessage
from pythonosc.osc_message_builder import build_msg
from scipy.spatial.transform import Rotation

from steadypose.body.causal import CausalFit
from steadypose.core.scene import Person
from steadypose.core.selection import Selection
from steadypose.formats import vrm
from steadypose.formats.vrm import Avatar
from steadypose.geometry.hand import hands_of
from steadypose.geometry.humanoid import ADULT, Pose
from steadypose.live.client import LiveScene
from steadypose.outputs.export.animation import Armature, local_rotations, world_rotations
from steadypose.outputs.export.bone_names import unity_names
from steadypose.outputs.feeds.osc import udp_socket
from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError

KEPT_S = 3.0
"""A slot waits this long for its performer before someone else may have it."""
LARGEST_BUNDLE = 1400
"""A bundle has at most so many bytes. With the headers of IP and UDP, it stays within the protocol's
1,500.
"""
_NAMES = unity_names()
_BUNDLE_HEADER = 16
_ELEMENT_HEADER = 4

UNITY_FROM_WORLD = np.array([[0.0, -1, 0], [0, 0, 1], [1, 0, 0]])
"""Unity's axes are left-handed: x is right, y is up, and z is forward."""


def _standard_avatar() -> Avatar:
    hips = np.array([0, ADULT.hips_m, 0])
    offsets = dict(zip(_NAMES, Armature.of(ADULT, has_hands=True).offsets @ UNITY_FROM_WORLD.T, strict=True))
    return Avatar(offsets | {"Hips": hips}, hips, ADULT.leg_m)


@dataclass
class _Slot:
    line: socket.socket
    address: tuple[object, ...]
    avatar: Avatar
    performer: int | None = None
    seen: float = -math.inf
    fit: CausalFit = field(default_factory=CausalFit)
    entrance: Floats | None = None
    """The performer first stood at this place on the floor, in Unity's axes."""

    def messages(self, pose: Pose, person: Person) -> Iterator[OscMessage]:
        """Receivers move each bone to the place that it is sent with, so those are the avatar's own.

        The root carries all travel, in proportion to the legs, which keeps the avatar's feet planted too.
        """
        physique, avatar = self.fit.physique, self.avatar
        above_standing = UNITY_FROM_WORLD @ pose.places[0, 0] - [0, physique.hips_m, 0]
        self.entrance = above_standing * [1, 0, 1] if self.entrance is None else self.entrance
        root = self.entrance + (above_standing - self.entrance) * avatar.leg_m / physique.leg_m
        root -= avatar.hips * [1, 0, 1]
        yield build_msg("/VMC/Ext/Root/Pos", ["root", *root.tolist(), 0.0, 0.0, 0.0, 1.0])
        hands = None if person.fingers is None else hands_of(person.joints, person.fingers)[None]
        turns = Rotation.from_matrix(
            UNITY_FROM_WORLD @ local_rotations(world_rotations(pose, hands))[0] @ UNITY_FROM_WORLD.T
        )
        for name, turn in zip(_NAMES, turns.as_quat().tolist(), strict=False):
            if name in avatar.offsets:
                yield build_msg("/VMC/Ext/Bone/Pos", [name, *avatar.offsets[name].tolist(), *turn])


class Performers:
    """People who are selected by identity get the slots in that order; others take the free ones.

    `avatars` are the VRM files that the receivers show: one for each, or one for all.
    """

    def __init__(self, addresses: Iterable[str], selection: Selection, avatars: Sequence[Path] = ()) -> None:
        addresses, skeletons = list(addresses), list(map(vrm.read, avatars)) or [_standard_avatar()]
        if len(skeletons) not in (1, len(addresses)):
            raise InputError(f"give one --avatar, or one for each of the {len(addresses)} addresses")
        self._slots, self._selection = list(map(_slot, addresses, cycle(skeletons))), selection
        self._start: float | None = None

    def send(self, scene: LiveScene) -> None:
        self._start = self._start or scene.unix_time
        people = {person.id: person for person in scene.people if self._selection.counts(person)}
        self._seat(people, now := scene.unix_time - self._start)
        for slot in self._slots:
            pose = None
            if person := people.get(slot.performer or 0):
                slot.seen, pose = now, slot.fit.pose(now, person)
            messages = [
                build_msg("/VMC/Ext/OK", [1, 3, 0, int(pose is not None)]),
                *(slot.messages(pose, person) if pose and person else ()),
                build_msg("/VMC/Ext/T", [float(now)]),
            ]
            for datagram in _bundled(messages):
                slot.line.sendto(datagram, slot.address)

    def close(self) -> None:
        for slot in self._slots:
            slot.line.close()

    def _seat(self, people: dict[int, Person], now: float) -> None:
        for slot, id in zip(self._slots, self._selection.names, strict=False):
            slot.performer = id
        for id in sorted(
            people.keys() - {slot.performer for slot in self._slots} - self._selection.names.keys()
        ):
            free = [
                s
                for s, slot in enumerate(self._slots)
                if slot.performer not in people and abs(now - slot.seen) > KEPT_S
            ]
            if free:
                vacant = self._slots[free[0]]
                self._slots[free[0]] = _Slot(vacant.line, vacant.address, vacant.avatar, id)


def _slot(address: str, avatar: Avatar) -> _Slot:
    return _Slot(*udp_socket(address), avatar)


def _bundled(messages: list[OscMessage]) -> Iterator[bytes]:
    bundle, size = OscBundleBuilder(IMMEDIATELY), _BUNDLE_HEADER
    for message in messages:
        if (size := size + _ELEMENT_HEADER + message.size) > LARGEST_BUNDLE:
            yield bundle.build().dgram
            bundle, size = OscBundleBuilder(IMMEDIATELY), _BUNDLE_HEADER + _ELEMENT_HEADER + message.size
        bundle.add_content(message)
    yield bundle.build().dgram
