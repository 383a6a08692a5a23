"""What the host tells devices and subscribers, as protocol messages."""

import math
import zlib
from typing import TYPE_CHECKING

import numpy as np

from steadypose.core.occupancy import Grid, Occupancy, Part
from steadypose.core.scene import (
    HEADING,
    UNCERTAINTY,
    VELOCITY,
    Person,
    RigStatus,
    Scene,
    ZoneEvent,
    ZoneState,
)
from steadypose_common.arrays import Floats
from steadypose_proto.skeletons import HALPE26
from steadypose_proto.v1 import steadypose_pb2 as pb

if TYPE_CHECKING:  # a subscriber does without OpenCV
    from steadypose.geometry.camera import Camera


def calibration_message(camera: "Camera", state: str, reference: int) -> pb.Calibration:
    return pb.Calibration(
        state=state,
        rotation=camera.rotation.ravel().tolist(),
        translation=camera.translation.tolist(),
        delay_s=camera.delay,
        reference=reference if state == "sound" else None,
    )


def scene_message(frame: int | None, scene: Scene, unix_time_ns: int) -> pb.Scene:
    return pb.Scene(
        frame=frame and max(frame, 0),
        time=scene.time,
        unix_time_ns=unix_time_ns,
        status=f"RIG_STATUS_{scene.status.name}",
        cameras=sorted(scene.cameras),
        joint_names=HALPE26.joints,
        people=map(_person_message, scene.people),
        occupancy=_occupancy_message(scene.occupancy) if scene.occupancy else None,
        reason=scene.reason,
        zones=map(zone_message, scene.zones),
        events=[pb.ZoneEvent(**event._asdict()) for event in scene.zone_events],
    )


def scene_of(message: pb.Scene) -> Scene:
    people = list(map(_person_of, message.people))
    status = RigStatus[pb.RigStatus.Name(message.status).removeprefix("RIG_STATUS_")]
    return Scene(
        message.time,
        people,
        tuple(message.cameras),
        status,
        (),
        _occupancy_of(message.occupancy) if message.HasField("occupancy") else None,
        message.reason,
        tuple(ZoneState(it.name, it.state, tuple(it.people)) for it in message.zones),
        tuple(ZoneEvent(it.time, it.zone, it.kind, it.person) for it in message.events),
    )


def _person_of(it: pb.Person) -> Person:
    joints, raw, colours = (np.array(own[:]).reshape(-1, 3) for own in (it.joints, it.raw_joints, it.colours))
    return Person(
        it.id,
        joints,
        raw,
        colours,
        np.reshape(it.head, (3, 3)) if it.head else None,
        np.reshape(it.capsules, (-1, 7)) if it.capsules else None,
        np.array([*it.position[:], *it.velocity[:], it.heading, *it.uncertainty[:]]) if it.position else None,
        np.array(it.body[:]) if it.body else None,
        *(np.reshape(own[:], (-1, 3)) if own else None for own in (it.fingers, it.raw_fingers)),
    )


def zone_message(zone: ZoneState, corners: Floats | None = None) -> pb.Zone:
    outline = () if corners is None else corners.ravel().tolist()
    return pb.Zone(name=zone.name, state=zone.state, people=zone.people, corners=outline)


def _person_message(person: Person) -> pb.Person:
    message = pb.Person(
        id=person.id,
        joints=person.joints.ravel().tolist(),
        raw_joints=person.raw_joints.ravel().tolist(),
        predicted=person.predicted.nonzero()[0].tolist(),
        colours=person.colours.ravel().tolist(),
        head=None if person.head is None else person.head.ravel().tolist(),
        capsules=None if person.capsules is None else person.capsules.ravel().tolist(),
        body=None if person.body is None else person.body.tolist(),
    )
    if person.fingers is not None and person.raw_fingers is not None:
        message.fingers[:], message.raw_fingers[:] = (
            person.fingers.ravel().tolist(),
            person.raw_fingers.ravel().tolist(),
        )
    if person.kinematics is not None:
        values = person.kinematics.tolist()
        message.position[:], message.velocity[:] = values[:VELOCITY], values[VELOCITY:HEADING]
        message.heading, message.uncertainty[:] = values[HEADING], values[UNCERTAINTY:]
    return message


def _occupancy_message(occupancy: Occupancy) -> pb.Occupancy:
    (origin, shape, voxel_m), parts, block, unknown = occupancy
    return pb.Occupancy(
        origin=origin,
        shape=shape,
        voxel_m=voxel_m,
        parts=[pb.Part(person=part.person, cubes=part.cubes.astype("<u2").tobytes()) for part in parts],
        block=block,
        unknown=zlib.compress(np.packbits(unknown).tobytes(), 1),
    )


def _occupancy_of(message: pb.Occupancy) -> Occupancy:
    grid = Grid(tuple(message.origin), tuple(message.shape), message.voxel_m)
    parts = [Part(part.person, np.frombuffer(part.cubes, "<u2").reshape(-1, 4)) for part in message.parts]
    count = math.prod(shape := grid.blocks(message.block))
    bits = np.frombuffer(zlib.decompressobj().decompress(message.unknown, count // 8 + 1), np.uint8)
    return Occupancy(grid, parts, message.block, np.unpackbits(bits, count=count).view(bool).reshape(shape))
