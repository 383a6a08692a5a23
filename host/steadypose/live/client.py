"""The 3D people of a running host, for Python programs."""

import logging
import math
import os
import sys
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from typing import NamedTuple

import grpc

from steadypose.core.occupancy import Occupancy
from steadypose.core.scene import Person, RigStatus, ZoneEvent, ZoneState
from steadypose.live.subscriptions import make_late
from steadypose.runs.messages import scene_of
from steadypose_common.errors import InputError
from steadypose_proto.channels import Credential, open_channel, trouble
from steadypose_proto.skeletons import HALPE26
from steadypose_proto.transport import DEFAULT_ADDRESS, MAX_AGE_S, SUBSCRIBER_OPTIONS
from steadypose_proto.uplink import RETRY_PAUSE_S
from steadypose_proto.v1 import steadypose_pb2 as pb
from steadypose_proto.v1.steadypose_pb2_grpc import HostStub

_REFUSALS = grpc.StatusCode.PERMISSION_DENIED, grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.UNIMPLEMENTED

log = logging.getLogger(__name__)


class LiveScene(NamedTuple):
    frame: int | None
    """This is the host's step. It is None in a scene that only says that the rig is blind."""
    time: float
    """This is the capture time in seconds, on the timeline of the host's run. It is NaN while there is no
    host.
    """
    unix_time: float
    """This is the same instant on the wall clock."""
    status: RigStatus
    cameras: tuple[str, ...]
    joint_names: tuple[str, ...]
    people: list[Person]
    occupancy: Occupancy | None = None
    reason: str = ""
    """Why it is not sound, in one word."""
    run_id: str = ""
    """This changes when the host starts again, and with it frames, times and people's ids. It is empty with
    no host.
    """
    skipped: int = 0
    """The host's steps since the last scene with a `frame` that this subscriber was not given."""
    zones: tuple[ZoneState, ...] = ()
    events: tuple[ZoneEvent, ...] = ()
    """Who has entered or left a zone since the last scene, in skipped ones too."""


def subscribe(
    address: str = DEFAULT_ADDRESS,
    credential: str | os.PathLike[str] | None = None,
    *,
    every_scene: bool = False,
    max_age_s: float = MAX_AGE_S,
) -> Generator[LiveScene, None, None]:
    """The newest scene each time, and none older than `max_age_s`; or for a logger `every_scene`.

    While the host is away, blind scenes come, until it is back. Raises `InputError` if the host refuses
    this subscriber.
    """
    if not max_age_s > 0:
        raise InputError(f"the greatest age must be above 0 s, not {max_age_s}")
    complaint, zones, run_id, frame = "", tuple[ZoneState, ...](), "", 0
    with _channel(address, credential) as channel:
        stub = HostStub(channel)
        while True:
            try:
                for message in (
                    stub.Subscribe(pb.SubscribeRequest()) if every_scene else _newest(stub, max_age_s)
                ):
                    scene, complaint = _live_scene(message), ""
                    zones = tuple(ZoneState(it.name) for it in scene.zones)
                    if scene.frame is not None:  # by frames, since a frozen subscriber's call is dropped
                        scene = scene._replace(skipped=(scene.frame - frame - 1) * (scene.run_id == run_id))
                        run_id, frame = message.run_id, message.frame
                    yield scene
            except grpc.RpcError as error:
                if error.code() in _REFUSALS:
                    raise InputError(f"the host at {address} refused: {error.details()}") from None
                if complaint != (complaint := trouble(error)):
                    log.warning("waiting for the host at %s: %s", address, complaint)
            yield _blind(zones)
            time.sleep(RETRY_PAUSE_S)


@contextmanager
def _channel(address: str, credential: str | os.PathLike[str] | None) -> Iterator[grpc.Channel]:
    channel = open_channel(address, Credential.load(credential) if credential else None, SUBSCRIBER_OPTIONS)
    try:
        yield channel
    finally:
        if not sys.is_finalizing():  # it would wait for gRPC's threads, which have been stopped by then
            channel.close()


def _newest(stub: HostStub, max_age_s: float) -> Iterator[pb.Scene]:
    """A scene's time on its way counts towards its age. That needs no clock in common with the host."""
    requests, request = SimpleQueue[pb.FollowRequest | None](), pb.FollowRequest(max_age_s=max_age_s)
    call, events = stub.Follow(iter(requests.get, None)), list[pb.ZoneEvent]()
    retrying = False
    try:
        while True:
            asked = time.perf_counter()
            requests.put(request)
            if (message := next(call, None)) is None:
                return
            events += message.events
            on_its_way_s = time.perf_counter() - asked - message.held_s
            if message.age_s + on_its_way_s > max_age_s:
                if on_its_way_s > max_age_s and not retrying:  # this program was frozen meanwhile
                    retrying = True
                    continue
                make_late(message)
            message.ClearField("events")
            message.events.extend(events)
            events, retrying = [], False
            yield message
    finally:
        requests.put(None)


def _blind(zones: tuple[ZoneState, ...]) -> LiveScene:
    return LiveScene(None, math.nan, time.time(), RigStatus.BLIND, (), HALPE26.joints, [], zones=zones)


def _live_scene(message: pb.Scene) -> LiveScene:
    scene = scene_of(message)
    return LiveScene(
        message.frame if message.HasField("frame") else None,
        scene.time,
        message.unix_time_ns / 1e9,
        scene.status,
        scene.cameras,
        tuple(message.joint_names),
        scene.people,
        scene.occupancy,
        scene.reason,
        message.run_id,
        0,
        scene.zones,
        scene.zone_events,
    )
