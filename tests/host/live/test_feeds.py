"""OSC and ROS 2, read by those protocols' own libraries. Everything stays on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pytest
from pythonosc.dispatcher import Dispatcher
from pythonosc.osc_server import BlockingOSCUDPServer

from steadypose.simulation import Simulation, ring_rig, standing
from tests.support import assert_refused, cli, command, playing, wait_for

RIG = ring_rig()
SCENE = Simulation(RIG, [standing((0.5, 0.2)), standing((-1, 0))])
TRUTH = SCENE.truth(np.zeros(1))[0]
TOPICS = {
    "rt/steadypose/markers": "visualization_msgs/msg/MarkerArray",
    "rt/tf": "tf2_msgs/msg/TFMessage",
    "rt/diagnostics": "diagnostic_msgs/msg/DiagnosticArray",
}


@contextmanager
def feeding(start_host, *arguments, **popen):
    host = start_host(RIG, "--zone", "robot cell=0,-1,1,1")
    with (
        playing(SCENE, host.address, 90),
        subprocess.Popen(command("steadypose", *arguments, "--host", host.address), **popen) as feed,
    ):
        try:
            yield
        finally:
            feed.terminate()
    assert feed.returncode == 0


def test_an_osc_server_receives_people_joints_and_zones(start_host):
    received, dispatcher = defaultdict(list), Dispatcher()
    dispatcher.set_default_handler(lambda address, *values: received[address].append(values))
    with BlockingOSCUDPServer(("127.0.0.1", 0), dispatcher) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        with feeding(start_host, "osc", "--to", f"localhost:{server.server_address[1]}"):
            wait_for(lambda: len(received["/steadypose/person"]) > 20, 60)
        server.shutdown()
    id, *kinematics = max(received["/steadypose/person"], key=lambda values: values[1])
    assert kinematics == pytest.approx([*TRUTH[0, [5, 6, 11, 12]].mean(axis=0), 0, 0, 0, 0], abs=0.02)
    noses = {values[0]: values[1:4] for values in received["/steadypose/joint/nose"]}
    assert noses[id] == pytest.approx(TRUTH[0, 0], abs=0.005)
    assert ("robot cell", "occupied", id) in received["/steadypose/zone"]
    assert ("sound", 2) in [values[2:4] for values in received["/steadypose/scene"]]
    assert_refused(cli("osc", "--to", "9000"), "HOST:PORT")


def cyclone_settings(base, own, other):
    """Two participants on loopback that know only each other's ports."""
    return f"""<CycloneDDS><Domain id="any">
    <General><Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces>
    <AllowMulticast>false</AllowMulticast></General>
    <Discovery><ParticipantIndex>{own}</ParticipantIndex><Ports><Base>{base}</Base></Ports>
    <SPDPInterval>0.2s</SPDPInterval>
    <Peers AddLocalhost="false"><Peer address="127.0.0.1:{base + 10 + 2 * other}"/></Peers></Discovery>
    </Domain></CycloneDDS>"""


def test_a_dds_reader_receives_what_the_definitions_of_each_ros_release_decode(start_host):
    pytest.importorskip("cyclonedds", reason="the ros2 extra has no wheels for this Python")
    from cyclonedds.core import Policy, Qos
    from cyclonedds.domain import Domain, DomainParticipant
    from cyclonedds.sub import DataReader
    from cyclonedds.topic import Topic
    from rosbags.typesys import Stores, get_typestore

    from steadypose.outputs.feeds import dds

    with socket.socket(type=socket.SOCK_DGRAM) as spare:
        spare.bind(("127.0.0.1", 0))
        base = spare.getsockname()[1] - 13
    _domain, participant = Domain(0, cyclone_settings(base, 0, 1)), DomainParticipant(0)
    readers, received = {}, defaultdict(list)
    for topic, kind in TOPICS.items():
        # Cyclone hands over the bytes as they came, and rosbags decodes them.
        undecoded = dds.struct_of(kind)
        undecoded.deserialize = classmethod(lambda _, data, **__: Sample(bytes(data)))
        readers[topic] = DataReader(
            participant, Topic(participant, topic, undecoded), Qos(Policy.Reliability.Reliable(0))
        )

    def has_people():
        for topic, reader in readers.items():
            received[topic] += [it.data for it in reader.take(10) if isinstance(it, Sample)]
        return sum(len(it) > 1000 for it in received["rt/steadypose/markers"]) > 40

    with feeding(start_host, "ros2", env=os.environ | {"CYCLONEDDS_URI": cyclone_settings(base, 1, 0)}):
        wait_for(has_people, 60)
    for release in (Stores.ROS2_HUMBLE, Stores.ROS2_JAZZY, Stores.ROS2_KILTED):
        decode = get_typestore(release).deserialize_cdr
        markers, transforms, diagnostics = (decode(received[it][-1], kind) for it, kind in TOPICS.items())
        clear, *people = markers.markers
        assert (clear.action, {it.type for it in people}) == (clear.DELETEALL, {clear.LINE_LIST})
        points = np.array([(it.x, it.y, it.z) for person in people for it in person.points])
        assert np.linalg.norm(points[:, None] - TRUTH.reshape(-1, 3), axis=-1).min(axis=1).max() < 0.005
        stamp = people[0].header.stamp
        assert abs(stamp.sec + stamp.nanosec / 1e9 - time.time()) < 30
        places = sorted((it.transform.translation.x, it.child_frame_id) for it in transforms.transforms)
        assert [x for x, _ in places] == pytest.approx([-1, 0.5], abs=0.02)
        assert {name for _, name in places} == {f"person_{it.id}" for it in people}
        assert [(it.name, it.message) for it in diagnostics.status][1] == (
            "steadypose: zone robot cell",
            "occupied",
        )


@dataclass
class Sample:
    data: bytes


FINDING = """
import subprocess, sys, time
from cyclonedds.builtin import BuiltinDataReader, BuiltinTopicDcpsParticipant
from cyclonedds.domain import Domain, DomainParticipant
domain = Domain(0, sys.argv[1])
participant = DomainParticipant(0)
reader = BuiltinDataReader(participant, BuiltinTopicDcpsParticipant)
ours = "import time; from steadypose.outputs.feeds import dds"
ours += "; node = dds.DdsNode(0, subnet=False); time.sleep(30)"
with subprocess.Popen([sys.executable, "-c", ours]) as process:
    while process.poll() is None and len(reader.read(9)) < 2:
        time.sleep(0.1)
    process.kill()
print(len(reader.read(9)))
"""


def test_cyclone_without_a_well_known_port_finds_us_on_loopback():
    """That is how Humble sets it up. The test has a network of its own."""
    pytest.importorskip("cyclonedds", reason="the ros2 extra has no wheels for this Python")
    if not shutil.which("ip") or subprocess.run(["unshare", "-rn", "true"]).returncode:
        pytest.skip("needs ip, and a network namespace")
    humble = """<CycloneDDS><Domain id="any"><General><Interfaces><NetworkInterface address="127.0.0.1"/>
    </Interfaces></General><Discovery><ParticipantIndex>none</ParticipantIndex></Discovery></Domain></CycloneDDS>"""
    alone = "unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"
    assert subprocess.check_output([*alone, sys.executable, "-c", FINDING, humble], text=True).strip() == "2"
