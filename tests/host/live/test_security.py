"""Who and what a host with keys refuses, while a sound rig streams on beside them."""

import json
import re
import shutil
import subprocess
import threading
import time
from contextlib import suppress
from itertools import count

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from hypothesis import given
from hypothesis import strategies as st

from steadypose import Fuser, InputError
from steadypose.live.authority import CAMERA, HOST, MEMBERS, OPERATOR_KEY, SUBSCRIBER, Authority
from steadypose.live.hub import Hub
from steadypose.live.links import TooFast
from steadypose.live.run import Run
from steadypose.simulation import Shutter, Simulation, crowd, faults, play, ring_rig
from steadypose.timing.intake import SKELETON
from steadypose_proto.channels import HOST_NAME, Credential, open_channel
from steadypose_proto.codec import make_hello
from steadypose_proto.skeletons import COCO17
from steadypose_proto.v1 import steadypose_pb2 as pb
from steadypose_proto.v1.steadypose_pb2_grpc import HostStub
from tests.support import HostProcess, assert_refused, cli, command, wait_for

RIG = ring_rig()
STEADY = ["cam0", "cam1", "cam2"]


class Secured:
    """A host with keys, three cameras that stream, a subscriber, and room for cam3."""

    def __init__(self, folder):
        self.folder, self.authority, self._names = folder, Authority.create(folder / "keys"), count()
        RIG.save(folder / "rig.toml")
        self.host = HostProcess(
            folder / "rig.toml",
            folder,
            "127.0.0.1:0",
            "--keys",
            folder / "keys",
            credential=folder / "keys" / OPERATOR_KEY,
        )
        self.keys = {name: self.enrol(CAMERA, name) for name in STEADY}
        self.scenes = self.host.subscribe()
        threading.Thread(target=self._stream, daemon=True).start()
        wait_for(lambda: self.scenes[-1].people)

    def _stream(self):
        scene = Simulation(RIG, crowd(2, 300), [faults.noise(1.0)])
        with suppress(InputError):
            play(scene, self.host.address, 300, dict.fromkeys(STEADY, Shutter()), credentials=self.keys)

    def enrol(self, role=CAMERA, name="cam3"):
        self.authority.enrol(role, name, path := self.folder / f"{next(self._names)}.pem", replace=True)
        return Credential.load(path)

    def stub(self, credential):
        return HostStub(open_channel(self.host.address, credential))


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    rig = Secured(tmp_path_factory.mktemp("secured"))
    yield rig
    for name in STEADY:  # which ends their threads
        rig.authority.revoke(name)
    wait_for(lambda: not any(camera.connected for camera in rig.host.status().cameras))
    time.sleep(0.1)
    rig.host.kill()


@pytest.fixture
def rig(secured):
    """Whatever a test does, the three cameras' people must come through whole."""
    first = len(secured.scenes)
    yield secured
    last = len(secured.scenes)
    wait_for(lambda: len(secured.scenes) > last + 5)
    fused = [scene for scene in secured.scenes[first:] if scene.HasField("frame")]
    assert set(np.diff([scene.frame for scene in fused])) == {1}
    assert set(STEADY) <= set(fused[-1].cameras)
    assert {person.id for scene in fused for person in scene.people} == {1, 2}


def hello(camera="cam3", size=(1920, 1080), **changes):
    greeting = make_hello(camera, size, COCO17, 30, live=True)
    greeting.MergeFrom(pb.Hello(**changes))
    return pb.DeviceMessage(hello=greeting)


def refusal(call):
    with pytest.raises(grpc.RpcError) as error:
        list(call())
    return error.value.code().name, error.value.details()


def test_no_certificate_and_a_foreign_one_get_no_connection(rig, tmp_path):
    ours, foreign = rig.keys["cam0"], Authority.create(tmp_path / "other")
    foreign.enrol(CAMERA, "cam3", tmp_path / "cam3.pem")
    anonymous = grpc.secure_channel(
        rig.host.address,
        grpc.ssl_channel_credentials(ours.authority),
        [("grpc.ssl_target_name_override", HOST_NAME), ("grpc.enable_http_proxy", 0)],
    )
    disguised = Credential.load(tmp_path / "cam3.pem")._replace(authority=ours.authority)
    for stub in (rig.stub(None), HostStub(anonymous), rig.stub(disguised)):
        assert refusal(lambda stub=stub: stub.Stream(iter([hello()])))[0] == "UNAVAILABLE"
        assert refusal(lambda stub=stub: stub.Subscribe(pb.SubscribeRequest()))[0] == "UNAVAILABLE"
    assert_refused(
        cli("status", "--host", rig.host.address, "--credential", tmp_path / "cam3.pem"), "another rig"
    )
    assert_refused(cli("status", "--host", rig.host.address), "keys")


def test_a_credential_is_good_for_one_role_and_one_camera(rig):
    camera, subscriber = rig.stub(rig.enrol()), rig.stub(rig.enrol(SUBSCRIBER, "robot"))
    denied = "PERMISSION_DENIED", "this credential is for the camera cam3"
    assert refusal(lambda: camera.Stream(iter([hello("cam0")]))) == denied
    assert refusal(lambda: camera.Subscribe(pb.SubscribeRequest())) == denied
    assert refusal(lambda: subscriber.Stream(iter([hello()])))[0] == "PERMISSION_DENIED"
    assert next(subscriber.Subscribe(pb.SubscribeRequest())).people


def test_a_second_device_under_one_name_is_kept_waiting(rig):
    twin = rig.stub(rig.keys["cam0"])
    assert refusal(lambda: twin.Stream(iter([hello("CAM0")]))) == (
        "ABORTED",
        "another device is streaming as cam0",
    )


def test_revoking_ends_calls_that_are_open_and_all_later_ones(rig):
    key = rig.enrol(SUBSCRIBER, "visitor")
    channel = open_channel(rig.host.address, key)
    scenes = HostStub(channel).Subscribe(pb.SubscribeRequest(), timeout=20)
    next(scenes)
    assert cli("keys", "revoke", rig.folder / "keys", "Visitor").returncode == 0
    for call in (
        lambda: scenes,
        lambda: [HostStub(channel).Status(pb.StatusRequest())],
        lambda: [health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())],
        ProtoReflectionDescriptorDatabase(channel).get_services,
    ):
        assert refusal(call) == ("PERMISSION_DENIED", "this credential is revoked")


def test_a_replaced_board_is_dropped_in_mid_stream(rig):
    keys, empty = {"cam3": rig.enrol()}, Simulation(RIG, [])
    threading.Timer(1.0, rig.enrol).start()
    with pytest.raises(InputError, match="revoked"):
        play(empty, rig.host.address, 10, {"cam3": Shutter()}, credentials=keys)


def waiting(*messages):
    """These messages, on a call that stays open."""
    yield from messages
    time.sleep(5)


PONG = pb.DeviceMessage(pong=pb.Pong())


@pytest.mark.parametrize(
    ("messages", "code", "cause"),
    [
        ([hello(protocol_version=2)], "INVALID_ARGUMENT", "protocol 2"),
        ([hello(size=(640, 480))], "INVALID_ARGUMENT", "640x480"),
        ([hello(backend="a\nb")], "INVALID_ARGUMENT", "printable"),
        ([hello(frame_rate=float("nan"))], "INVALID_ARGUMENT", "no usable stream"),
        ([hello(), hello()], "INVALID_ARGUMENT", "only one hello"),
        ([hello(), pb.DeviceMessage(pong=pb.Pong(host_time_ns=1 << 62))], "INVALID_ARGUMENT", "no ping"),
        (
            [hello(), PONG, pb.DeviceMessage(frame=pb.Frame(keypoints=bytes(85 * 257)))],
            "INVALID_ARGUMENT",
            "256",
        ),
        (
            [hello(), pb.DeviceMessage(frame=pb.Frame(keypoints=bytes(2 << 20)))],
            "RESOURCE_EXHAUSTED",
            "larger",
        ),
        ([hello(), *[PONG] * 5000], "RESOURCE_EXHAUSTED", "500 messages a second"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unfit_oversized_and_too_frequent_messages_end_the_call(rig, messages, code, cause):
    stub = rig.stub(rig.enrol())
    wait_for(
        lambda: not any(camera.connected for camera in rig.host.status().cameras if camera.name == "cam3")
    )
    found, details = refusal(lambda: stub.Stream(waiting(*messages)))
    assert (found, cause in details) == (code, True), details


@pytest.mark.parametrize("greeted", [False, True])
def test_bytes_that_are_no_message_end_the_call(rig, greeted):
    raw = open_channel(rig.host.address, rig.enrol()).stream_stream("/steadypose.v1.Host/Stream")
    messages = [hello().SerializeToString()] * greeted + [b"\xff\xff\xff"]
    assert refusal(lambda: raw(waiting(*messages)))[0] == "INVALID_ARGUMENT"


def test_health_and_reflection_answer_members(rig):
    request = health_pb2.HealthCheckRequest(service="steadypose.v1.Host")
    assert (
        health_pb2_grpc.HealthStub(rig.host.channel).Check(request).status
        == health_pb2.HealthCheckResponse.SERVING
    )
    assert "steadypose.v1.Host" in ProtoReflectionDescriptorDatabase(rig.host.channel).get_services()


@pytest.mark.skipif(not shutil.which("faketime"), reason="needs faketime")
def test_a_board_that_believes_it_is_1970_connects(rig):
    rig.authority.enrol(CAMERA, "cam3", key := rig.folder / "1970.pem", replace=True)
    doctor = command("steadypose-device", "doctor", "--host", rig.host.address, "--credential", key)
    report = subprocess.run(
        ["faketime", "-m", "--exclude-monotonic", "1970-01-01 00:00:20", *doctor],
        capture_output=True,
        text=True,
    )
    assert f"{rig.host.address} answers" in report.stdout
    behind_s = float(re.search(r"clock: -([\d.]+) s", report.stdout)[1])
    assert behind_s == pytest.approx(time.time() - 20, abs=60)


FRAMES = st.builds(
    pb.Frame,
    number=st.integers(0, 2**64 - 1),
    time_ns=st.integers(-(2**63), 2**63 - 1) | st.integers(0, 10**9),
    keypoints=st.binary(max_size=90)
    | st.integers(0, 3).flatmap(lambda n: st.binary(min_size=85 * n, max_size=85 * n)),
    colours=st.just(b"") | st.binary(max_size=18),
)
PONGS = st.builds(
    pb.Pong, host_time_ns=st.integers(-1, 10**9), device_time_ns=st.integers(-(2**63), 2**63 - 1)
)


@given(st.lists(st.tuples(st.sampled_from(STEADY), FRAMES | PONGS), max_size=30), st.booleans())
def test_whatever_devices_send_the_hub_refuses_it_or_gives_valid_results(tmp_path_factory, messages, live):
    run = Run(Fuser(RIG, SKELETON), folder := tmp_path_factory.mktemp("run"))
    hub, timebase = Hub(run), pb.TIMEBASE_LIVE if live else pb.TIMEBASE_RECORDED
    links = {name: hub.connect(hello(name, timebase=timebase).hello, lambda: None, 1.0) for name in STEADY}
    for step, (name, message) in enumerate(messages):
        with suppress(InputError, TooFast):
            (hub.receive if isinstance(message, pb.Frame) else hub.probed)(
                links[name], message, 1 + step / 20
            )
    hub.advance(100.0)
    run.close()
    times = [json.loads(line, parse_constant=pytest.fail)["time"] for line in (folder / "poses.jsonl").open()]
    assert times == sorted(times)


def test_keys_are_owner_only_and_never_replaced_unasked(tmp_path):
    keys, key = tmp_path / "keys", tmp_path / "cam.pem"
    assert cli("keys", "init", keys).returncode == 0
    assert cli("keys", "enrol", keys, "--camera", "left", "--out", key).returncode == 0
    assert {path.stat().st_mode & 0o077 for path in (keys, key, *keys.glob("*.pem"))} == {0}
    assert_refused(cli("keys", "init", keys), "never replaced")
    assert_refused(cli("keys", "enrol", keys, "--camera", "LEFT", "--out", tmp_path / "b.pem"), "--replace")
    assert_refused(cli("keys", "enrol", keys, "--camera", "x", "--out", keys / HOST, "--replace"), "exists")
    assert_refused(cli("keys", "revoke", keys, "right"), "nobody")
    assert [line.split()[::2] for line in cli("keys", "list", keys).stdout.splitlines()] == [
        ["camera", "left"],
        ["operator", "operator"],
    ]
    key.chmod(0o644)
    assert_refused(cli("status", "--credential", key), "chmod 600")
    assert_refused(cli("status", "--host", "192.0.2.1:50707"), "--credential")


def test_a_damaged_list_of_members_lets_nobody_in(tmp_path):
    authority = Authority.create(tmp_path)
    certificate = Credential.load(tmp_path / OPERATOR_KEY).certificate
    assert authority.member(certificate).name == "operator"
    (tmp_path / MEMBERS).write_text("{")
    assert authority.refresh()
    assert authority.member(certificate) is None
