"""Avatars, at a real OSC receiver."""

import json
import socket
import struct
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from pythonosc.dispatcher import Dispatcher
from pythonosc.osc_bundle import OscBundle
from pythonosc.osc_server import BlockingOSCUDPServer
from scipy.spatial.transform import Rotation

from benchmarks.exporting.readers import gaps_mm
from benchmarks.exporting.skeletons import turns_deg
from steadypose import Fuser, InputError, LiveScene, Person, RigStatus
from steadypose.body.causal import CausalFit
from steadypose.core.selection import Selection
from steadypose.geometry.humanoid import BONES, TOES
from steadypose.geometry.kinematics import turn
from steadypose.outputs.vmc import UNITY_FROM_WORLD, Performers
from steadypose.simulation import Simulation, faults, play, ring_rig, standing
from steadypose_proto.skeletons import BLAZEPOSE21, HALPE26
from tests.host.outputs.people import TWISTED, posed, strider
from tests.support import command, wait_for

ROOT = "/VMC/Ext/Root/Pos"


@pytest.fixture
def receiver():
    """Starts OSC servers. Each keeps the last arguments by address, or for bones by name."""
    servers = []

    def start():
        dispatcher, last = Dispatcher(), {}
        dispatcher.map("/VMC/Ext/Bone/Pos", lambda _, name, *values: last.update({name: values}))
        dispatcher.set_default_handler(lambda address, *values: last.update({address: values}))
        servers.append(BlockingOSCUDPServer(("127.0.0.1", 0), dispatcher))
        threading.Thread(target=servers[-1].serve_forever, args=(0.01,), daemon=True).start()
        return f"127.0.0.1:{servers[-1].server_address[1]}", last

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def live_scene(time, **people):
    present = [Person(int(id[1:]), joints, joints, np.zeros((2, 3))) for id, joints in people.items()]
    return LiveScene(0, time, 1000 + time, RigStatus.SOUND, (), HALPE26.joints, present)


def sent(joints, *avatars):
    """The sizes of one frame's datagrams, and by name the root's and bones' places and rotations."""
    with socket.socket(type=socket.SOCK_DGRAM) as line:
        line.bind(("127.0.0.1", 0))
        line.settimeout(5)
        with closing(Performers([f"127.0.0.1:{line.getsockname()[1]}"], Selection(), avatars)) as performers:
            performers.send(live_scene(0, p1=joints))
        sizes, messages = [], []
        while not (messages and messages[-1].address == "/VMC/Ext/T"):
            sizes.append(len(datagram := line.recv(65536)))
            messages += OscBundle(datagram)
    return sizes, {it.params[0]: it.params[1:] for it in messages if it.address.endswith("/Pos")}


def write_vrm(path, version, scale):
    """Of our bones but the toes, in glTF's axes. Version 0 faces -z, and version 1 faces +z."""
    bones = [bone for bone in BONES if "Toes" not in bone.name]
    axes = scale * np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0]]) * np.c_[[1, 1, 1] if version else [-1, 1, -1]]
    nodes = [{"translation": (axes @ (it.offset_m if it.parent else (0, 0, 0.9))).tolist()} for it in bones]
    listed = {it.name[0].lower() + it.name[1:]: {"node": n} for n, it in enumerate(bones)}
    humanoid = {"humanBones": listed if version else [{"bone": name, **it} for name, it in listed.items()]}
    text = json.dumps(
        {"nodes": nodes, "extensions": {"VRMC_vrm" if version else "VRM": {"humanoid": humanoid}}}
    )
    path.write_bytes(struct.pack("<4sIII4s", b"glTF", 2, 20 + len(text), len(text), b"JSON") + text.encode())
    return path


def test_an_avatar_gets_the_same_pose_in_unitys_axes_in_bundles_that_fit_a_packet():
    sizes, bones = sent(joints := posed(hips=(1, 2, 1), **TWISTED).joints[0])
    assert max(sizes) + 48 <= 1500 < sum(sizes)
    placed = {"": (np.array(bones["root"][:3]), Rotation.from_quat(bones["root"][3:]))}
    for bone in BONES:
        (place, turned), own = placed[bone.parent], bones[bone.name]
        placed[bone.name] = place + turned.apply(own[:3]), turned * Rotation.from_quat(own[3:])
        if bone.joint:
            x, y, z = joints[HALPE26.joints.index(bone.joint)]
            assert placed[bone.name][0] == pytest.approx([-y, z, x], abs=2e-3)
    assert bones["LeftLowerArm"][0] < 0 < bones["RightLowerArm"][0]  # in a T, facing +z, left is -x


def test_a_performers_size_does_not_reach_the_avatar():
    child, adult = (sent(standing(height_m=height)(np.zeros(1))[0])[1] for height in (1.1, 2.0))
    for name in child:
        assert child[name][:3] == pytest.approx(adult[name][:3], abs=0.002 * (name == "root"))


@pytest.mark.parametrize("version", [0, 1])
def test_a_vrm_avatar_is_sent_its_own_bones(tmp_path, version):
    _, bones = sent(posed(hips=(0, 0, 1.103)).joints[0], write_vrm(tmp_path / "a.vrm", version, 0.5))
    assert bones.pop("root")[:3] == pytest.approx([0, 0.1, 0], abs=1e-3)
    assert bones.pop("Hips")[:3] == pytest.approx([0, 0.45, 0])
    own = {it.name: 0.5 * UNITY_FROM_WORLD @ it.offset_m for it in BONES[1:] if "Toes" not in it.name}
    assert {name: it[:3] for name, it in bones.items()} == {
        name: pytest.approx(it) for name, it in own.items()
    }


def test_what_is_no_avatar_is_named(tmp_path):
    whole = write_vrm(path := tmp_path / "a.vrm", 1, 1.0).read_bytes()
    with pytest.raises(InputError, match="one for each of the 3"):
        Performers(["127.0.0.1:9"] * 3, Selection(), [path, path])
    for content in (
        b"",
        whole[:200],
        whole.replace(b"leftFoot", b"leftPaws"),
        whole.replace(b"0.42", b"9e99"),
    ):
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"a\.vrm is not"):
            Performers([], Selection(), [path])


def test_the_causal_fit_follows_a_walk_with_planted_feet():
    times = np.arange(240) / 60
    truth = strider(times) - [2, 0, 0]
    simulation = Simulation(
        ring_rig(), [lambda at: truth[np.rint(at * 60).astype(int)]], [faults.noise(2)], BLAZEPOSE21
    )
    fuser, fit, poses = Fuser(simulation.rig, BLAZEPOSE21), CausalFit(), []
    for frame in simulation.frames(times):
        for person in fuser.step(*frame).people:
            joints, raw = np.full((2, 26, 3), np.nan)
            joints[BLAZEPOSE21.places_in_halpe26], raw[BLAZEPOSE21.places_in_halpe26] = person[1:3]
            poses.append(fit.pose(frame[0], person._replace(joints=joints, raw_joints=raw)))
    _, rotations, joints = map(np.concatenate, zip(*poses[-170:], strict=True))
    assert np.nanmean(gaps_mm(joints, truth[-170:])) < 15
    assert turns_deg(rotations).max() < 15
    phases = (times[-169:, None] / 1.1 + [0, 0.5]) % 1
    speeds = 60 * np.linalg.norm(np.diff(joints[:, TOES], axis=0), axis=-1)
    assert speeds[(phases > 0.2) & (phases < 0.55)].mean() < 0.02
    assert joints[:, TOES, 2].min() > -0.01


def test_performers_keep_their_slots_while_others_come_and_go(receiver):
    (first, ones), (second, twos) = receiver(), receiver()
    performers, at = (
        Performers([first, second], Selection()),
        {x: standing((x, 0))(np.zeros(1))[0] for x in (1, 2, 3)},
    )

    def slots(time, **people):
        performers.send(live_scene(time, **people))
        wait_for(lambda: all(last.get("/VMC/Ext/T") == (time,) for last in (ones, twos)))
        return [round(last[ROOT][3]) if last["/VMC/Ext/OK"][3] else None for last in (ones, twos)]

    assert slots(0, p5=at[1], p7=at[2]) == [1, 2]
    assert slots(1, p2=at[3], p7=at[2]) == [None, 2]
    assert slots(2, p2=at[3], p5=at[1], p7=at[2]) == [1, 2]
    assert slots(9, p2=at[3], p7=at[2]) == [3, 2]


def test_the_vmc_command_follows_a_live_host(start_host, receiver):
    host, (address, last) = start_host(ring_rig()), receiver()
    scene = replace(Simulation(ring_rig(), [standing((1, 0.5))]), skeleton=HALPE26)
    with subprocess.Popen(command("steadypose", "vmc", "--host", host.address, "--to", address)) as bridge:
        wait_for(lambda: last)
        with ThreadPoolExecutor() as threads:
            threads.submit(play, scene, host.address, 1)
            wait_for(lambda: "Head" in last)
        bridge.terminate()
    assert last[ROOT][1:4] == pytest.approx([-0.5, 0, 1], abs=0.02)
    assert bridge.returncode == 0


def test_the_causal_fit_turns_round_without_a_flip_when_left_and_right_are_exchanged():
    fit, ahead, back = CausalFit(), posed().joints[0], posed(Hips=turn(2, 3.0)).joints[0]
    frames = [ahead] * 5 + [back] * 25
    poses = [fit.pose(n / 30, live_scene(0, p1=joints).people[0]) for n, joints in enumerate(frames)]
    assert turns_deg(np.concatenate([it.rotations for it in poses])).max() < 30
    assert gaps_mm(poses[-1].joints[0], back)[:11].max() < 15  # head and arms; the feet stay where they land
