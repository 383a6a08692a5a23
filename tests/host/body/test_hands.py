"""Hands, from whole-body keypoint files and from devices to every output."""

import json
from dataclasses import replace

import numpy as np
import pytest

import steadypose
from benchmarks.exporting.readers import read_table
from benchmarks.exporting.takes import exported
from benchmarks.scoring.filmed import curls
from steadypose.body.hands import Forearms
from steadypose.geometry.hand import HINGES, WRISTS, hands_of, posed_hands
from steadypose.simulation import Simulation, ring_rig, standing
from steadypose.timing.intake import SKELETON
from steadypose_proto.codec import Codec, View, make_hello
from steadypose_proto.hands import HAND_JOINTS
from steadypose_proto.skeletons import COCO17, HALPE26
from tests.support import cli, playing, wait_for

RIG, TIMES = ring_rig(radius_m=2.5), np.arange(60) / 30
BODY = standing((0, 0))(TIMES)
RELAXED = np.radians([it.relaxed_deg for it in HINGES])


def gripping(times):
    """(times, 2, 21, 3) hands whose wrists turn while their fingers close."""
    grip = np.sin(np.pi * times / 4)[:, None] ** 2
    bends = [0.8, 0.1, 0.4, *(0.8 * (it.axis[0] == -1) for it in HINGES[3:])]
    own, joints = posed_hands(RELAXED + grip * bends)[0], standing((0, 0))(times)
    arms = [Forearms.of(joints, side) for side in (0, 1)]
    return np.stack([it.wrists[:, None] + own @ it.frames.swapaxes(1, 2) for it in arms], axis=1)


def seen(camera, points):
    return np.concatenate([camera.project(points), np.ones((*points.shape[:-1], 1))], axis=-1)


@pytest.fixture(scope="module")
def take(tmp_path_factory):
    """COCO-WholeBody's 133 joints. The right hand is hidden throughout."""
    folder = tmp_path_factory.mktemp("hands")
    for name, camera in RIG.items():
        (folder / "take" / f"{name}_json").mkdir(parents=True)
        for number, (body, hands) in enumerate(zip(BODY, gripping(TIMES), strict=True)):
            pose = np.zeros((133, 3))
            pose[:17], pose[91:112] = seen(camera, body[COCO17.places_in_halpe26]), seen(camera, hands[0])
            path = folder / "take" / f"{name}_json" / f"{number:06}_keypoints.json"
            path.write_text(json.dumps({"people": [{"pose_keypoints_2d": pose.ravel().tolist()}]}))
    RIG.save(folder / "rig.toml")
    return folder


def processed(take, out, *options):
    result = cli(
        "process", take / "take", "--calibration", take / "rig.toml", "--fps", 30, "--out", out, *options
    )
    assert result.returncode == 0, result.stderr
    (person,) = steadypose.load(out).people.values()
    return result.stdout, person


def test_the_derivatives_of_a_hand_are_those_of_its_joints():
    angles = np.random.default_rng(0).uniform(-0.5, 0.5, (1, len(HINGES)))
    joints, derivatives = posed_hands(angles)
    moved = posed_hands(angles + 1e-6 * np.eye(len(HINGES)))[0]
    assert (moved - joints) / 1e-6 == pytest.approx(np.moveaxis(derivatives[0], -1, 0), abs=1e-5)


@pytest.mark.parametrize(("options", "within_deg"), [((), 4), (("--causal",), 8)])
def test_whole_body_keypoints_give_fingers_and_a_hidden_hand_rests(take, tmp_path, options, within_deg):
    said, person = processed(take, tmp_path / "out", "--hands", *options)
    assert "Hands were seen in 50% of their frames" in said
    names = [[f"{side}_{it}" for it in HAND_JOINTS] for side in ("left", "right")]
    found = curls(person.joints[:, np.vectorize(person.joint_names.index)(names)])
    assert np.abs(found[:, 0] - curls(gripping(person.times))[:, 0]).mean() < within_deg
    assert np.abs(found[:, 1] - curls(posed_hands(RELAXED[None])[0])).max() < 1
    table = read_table(exported(tmp_path / "out", "csv"))
    assert np.isfinite(table["left_index_4_x"]).all()
    assert np.isnan(table["right_index_4_x"]).all()
    assert exported(tmp_path / "out", "bvh").read_text().count("JOINT") == 20 + 30


def test_without_the_option_there_are_no_fingers_and_no_bytes_for_them(take, tmp_path):
    assert processed(take, tmp_path / "out")[1].joint_names == COCO17.joints
    codec, people = Codec(make_hello("a", (640, 480), COCO17, 30, live=True)), np.ones((1, 17, 3))
    bare, with_hands = (codec.encode(1, 1, View(people, hands=it)) for it in (None, np.ones((2, 21, 3))))
    assert not bare.HasField("hands")
    assert codec.decode(bare).hands is None
    assert codec.decode(with_hands).hands == pytest.approx(np.ones((2, 21, 3)), abs=0.1)


class WithHands(Simulation):
    def views(self, camera, times):
        hands = seen(self.rig[camera], gripping(np.array([1.5]))[0])
        return (view._replace(hands=hands) for view in super().views(camera, times))


def test_a_devices_hands_reach_subscribers_and_the_recording(start_host):
    host = start_host(RIG)
    with playing(replace(WithHands(RIG, [standing((0, 0))]), skeleton=SKELETON), host.address, 60):
        wait_for(lambda: host.status().frames > 30)
        (person,) = next(it for it in steadypose.subscribe(host.address) if it.people).people
    true = gripping(np.array([1.5]))[0]
    assert np.linalg.norm(hands_of(person.joints, person.fingers) - true, axis=-1).max() < 0.01
    assert person.joints[WRISTS] == pytest.approx(true[:, 0], abs=0.01)
    host.stop()
    (stored,) = steadypose.load(host.folder / "recording.mcap").people.values()
    assert stored.joints[-1, len(HALPE26) :] == pytest.approx(person.fingers, abs=0.005)
