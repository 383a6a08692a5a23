"""`steadypose process`, as users run it."""

import itertools
import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest

from benchmarks.datasets import DATA, SHARED
from steadypose import Rig
from steadypose.simulation import Simulation, crowd, faults, ring_rig
from steadypose_device.capture.sources import open_video
from steadypose_models import store
from steadypose_proto.skeletons import BODY25, COCO17, HALPE26
from tests.support import assert_refused, cli, lines, needs_shared, write_openpose, write_video


def write_take(folder, simulation, frames, skeletons=None):
    simulation.rig.save(folder.parent / "rig.toml")
    return write_openpose(folder, simulation, np.arange(frames) / 25, skeletons)


@pytest.fixture
def take(tmp_path):
    return write_take(tmp_path / "take", Simulation(ring_rig(), crowd(2, 1)), 10)


def process(take, *options, calibration=None):
    calibration = calibration or take.parent / "rig.toml"
    return cli("process", take, "--calibration", calibration, "--out", take.parent / "out", *options)


def poses_of(take, *options, **keywords):
    result = process(take, "--overwrite", *options, **keywords)
    assert result.returncode == 0, result.stderr
    return lines(take.parent / "out" / "poses.jsonl")


def error_m(poses, simulation):
    truth = simulation.truth(np.array([line["time"] for line in poses]))
    found = [
        [[person["joints"][name] for name in COCO17.joints] for person in line["people"]] for line in poses
    ]
    return (
        np.linalg.norm(np.array(found)[:, :, None] - truth[:, None], axis=-1)
        .mean(axis=-1)
        .min(axis=-1)
        .mean()
    )


def test_cameras_with_different_skeletons_meet_and_the_solve_helps(tmp_path):
    simulation = Simulation(ring_rig(), crowd(2, 30), [faults.noise(3.0)])
    take = write_take(tmp_path / "take", simulation, 700, {"cam1": BODY25, "cam2": HALPE26})
    causal, both = poses_of(take, "--fps", 25, "--causal"), poses_of(take, "--fps", 25)
    assert [line["frame"] for line in both] == list(range(700))
    assert "left_heel" in both[0]["people"][0]["joints"]
    assert error_m(both, simulation) < 0.98 * error_m(causal, simulation) < 0.012


def test_causal_poses_do_not_depend_on_later_frames(take):
    whole = poses_of(take, "--fps", 25, "--causal")
    for path in take.glob("*/*_00000[6-9]_*"):
        path.unlink()
    assert poses_of(take, "--fps", 25, "--causal") == whole[:6]


def test_earlier_results_and_the_calibration_are_never_overwritten_unasked(take):
    out = take.parent / "out"
    first = poses_of(take, "--fps", 25)
    assert_refused(process(take, "--fps", 50), "poses.jsonl exists", "--overwrite")
    assert_refused(
        process(take, "--fps", 50, "--overwrite", calibration=out / "calibration.toml"), "your calibration"
    )
    (take / "cam2_json" / "cam2_000007_keypoints.json").write_text('{"people": [')
    assert_refused(process(take, "--fps", 50, "--overwrite"), "cam2_000007_keypoints.json", "not valid JSON")
    assert lines(out / "poses.jsonl") == first
    assert len(list(out.iterdir())) == 5


def test_a_calibration_may_hold_more_cameras_and_another_letter_case(take):
    shutil.rmtree(take / "cam3_json")
    (take / "cam0_json").rename(take / "CAM0_JSON")
    last = poses_of(take, "--fps", 25)[-1]
    assert (last["status"], last["cameras"], len(last["people"])) == ("sound", ["cam0", "cam1", "cam2"], 2)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda take: shutil.rmtree(take), ["take", "no such folder"]),
        (lambda take: [shutil.rmtree(take / f"cam{i}_json") for i in (1, 2, 3)], ["at least two", "cam0"]),
        (lambda take: (take / "cam1_json").rename(take / "left_json"), ["left_json", "no camera left"]),
        (
            lambda take: (take.parent / "rig.toml").write_text("[cam0]\nsize = [1, 2]"),
            ["rig.toml", "no matrix"],
        ),
        (lambda take: (take.parent / "rig.toml").unlink(), ["rig.toml", "No such file"]),
        (lambda take: (take / "cam1_json/x_3.json").write_text("{}"), ["both frame 3"]),
        (lambda take: (take / "cam1_json/x_30.json").write_text("[]"), ["x_30.json", "not OpenPose"]),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing_behind(take, damage, words):
    damage(take)
    assert_refused(process(take, "--fps", 25), *words)
    assert not (take.parent / "out").exists()


def test_openpose_needs_a_frame_rate(take):
    assert_refused(process(take), "--fps")


@needs_shared
def test_campus_keeps_its_frame_numbers_and_two_runs_are_identical(tmp_path):
    campus = DATA / "campus"
    for out in "ab":
        options = (
            "--calibration",
            campus / "calibration.toml",
            "--fps",
            25,
            "--causal",
            "--out",
            tmp_path / out,
        )
        assert cli("process", campus / "openpose", *options).returncode == 0
    poses = tmp_path / "a" / "poses.jsonl"
    assert poses.read_bytes() == (tmp_path / "b" / "poses.jsonl").read_bytes()
    assert [line["frame"] for line in lines(poses)] == [*range(350, 471), *range(650, 751)]
    score = json.loads(
        subprocess.check_output([sys.executable, SHARED / "tools/score.py", campus / "truth.jsonl", poses])
    )
    assert score["pcp"] >= 96
    assert score["mpjpe_mm"] <= 76


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """The first frames of the one-person footage, two of whose videos are 1080 wide for a calibrated 1088."""
    folder, source = tmp_path_factory.mktemp("clips"), store.footage("one-person")
    for video in source.glob("*.mp4"):
        write_video(
            folder / video.name, (p.image for p in itertools.islice(open_video(video).pictures, 8)), 60
        )
    return folder


@pytest.fixture
def videos(clips, tmp_path):
    Rig.load(store.footage("one-person") / "Calib.qca.txt").save(tmp_path / "rig.toml")
    return shutil.copytree(clips, tmp_path / "take")


def reencode(path, change, frames=None):
    images = [change(picture.image) for picture in open_video(path).pictures]
    write_video(path, images[:frames], 60)


def test_videos_of_unequal_length_and_even_scale_just_work(videos):
    full = poses_of(videos, "--causal")
    reencode(
        videos / "cam01.mp4",
        lambda image: cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
    )
    reencode(videos / "cam03.mp4", lambda image: image, frames=5)
    changed = poses_of(videos, "--causal")
    assert [len(line["cameras"]) for line in changed] == [4] * 5 + [3] * 3
    before, after = (
        [list(line["people"][0]["joints"].values()) for line in poses[:5]] for poses in (full, changed)
    )
    assert np.linalg.norm(np.subtract(before, after), axis=-1).mean() < 0.015


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: reencode(path, np.rot90), "sideways"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "not a readable video"),
        (lambda path: path.write_bytes(b""), "not a readable video"),
        (lambda path: (path.unlink(), path.symlink_to("unplugged/cam02.mp4")), "no such video"),
        (
            lambda p: p.write_bytes(
                (b := p.read_bytes())[: len(b) * 3 // 4] + bytes(9000) + b[len(b) * 3 // 4 + 9000 :]
            ),
            "damaged",
        ),
    ],
)
def test_a_bad_video_gets_one_message(videos, damage, cause):
    damage(videos / "cam02.mp4")
    assert_refused(process(videos), "cam02.mp4", cause)
    assert not (videos.parent / "out").exists()
