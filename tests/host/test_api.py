"""`steadypose.process`, `steadypose.load`, and the layouts that a `Fuser` takes."""

import os
import sys
from collections import Counter

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import steadypose
from steadypose import Fuser, InputError
from steadypose.formats.keypoint_layouts import LAYOUTS
from steadypose.repair.jobs import Inline
from steadypose.simulation import Simulation, crowd, faults, ring_rig
from steadypose_proto.skeletons import COCO17, HALPE26
from tests.support import cli, lines, write_openpose, write_video

RIG = ring_rig()
SCENE = Simulation(RIG, crowd(2, 9), [faults.noise(1.0)])


def test_python_gives_what_the_command_writes_and_exports(tmp_path):
    take = write_openpose(tmp_path / "take", SCENE, np.arange(40) / 30)
    RIG.renamed({"cam0": "old"}).save(rig := tmp_path / "rig.toml")
    run = steadypose.process(
        str(take), tmp_path / "a", calibration=str(rig), fps=30, map={"old": "cam0"}, size=(1920, 1080)
    )
    options = "--calibration", rig, "--fps", 30, "--map", "old=cam0", "--size", "1920x1080"
    assert cli("process", take, *options, "--out", tmp_path / "b").returncode == 0
    assert (poses := lines(tmp_path / "a/poses.jsonl")) == lines(tmp_path / "b/poses.jsonl")
    assert run.summary["recipe"] == steadypose.load(tmp_path / "b").summary["recipe"]
    person, knee = run.people[2], run.people[2].joint_names.index("left_knee")
    assert person.joints[:, knee].tolist() == [it["people"][1]["joints"]["left_knee"] for it in poses]
    assert person.times.tolist() == [it["time"] for it in poses]
    assert [(it.camera, it.kind) for it in run.events] == [(name, "connected") for name in RIG]
    motion = cli("export", tmp_path / "a", "--format", "mot", "--person", 2).stdout.strip()
    angles, table = np.genfromtxt(motion, names=True, skip_header=6), run.to_pandas()
    own = table[table.person == 2]
    np.testing.assert_allclose(own.knee_angle_l, angles["knee_angle_l"], atol=0.01)
    assert (len(table), own.left_knee_z.tolist()) == (80, person.joints[:, knee, 2].tolist())
    with pytest.raises(InputError, match="exists"):
        steadypose.process(take, tmp_path / "a", calibration=rig, fps=30)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"speed": 2}, "no option speed"),
        ({"fps": 0}, "fps=0"),
        ({"unit": "yard"}, "unit="),
        ({"size": "big"}, "width"),
    ],
)
def test_a_bad_option_is_named(tmp_path, options, words):
    with pytest.raises(InputError, match=words):
        steadypose.process(tmp_path, tmp_path / "out", **options)


def test_an_uncalibrated_take_is_scanned_once(tmp_path, monkeypatch):
    take, scans = write_openpose(tmp_path / "take", SCENE, np.arange(120) / 15), Counter()
    for lister in (os.scandir, os.listdir):
        monkeypatch.setattr(
            os, lister.__name__, lambda path, own=lister: scans.update([str(path)]) or own(path)
        )
    assert len(steadypose.process(take, tmp_path / "out", fps=15, size="1920x1080").people) == 2
    assert [count for path, count in scans.items() if path.startswith(str(take))] == [1] * 5


@pytest.fixture
def numbered_videos(tmp_path):
    """Each picture's red is its frame's number, and its blue is its camera's."""
    (tmp_path / "videos").mkdir()
    for c, name in enumerate(RIG):
        images = (np.full((54, 96, 3), (60 * c, 0, 20 * n), np.uint8) for n in range(10))
        write_video(tmp_path / f"videos/{name}.mp4", images)
    RIG.save(tmp_path / "rig.toml")
    return tmp_path / "videos"


@pytest.mark.parametrize("skeleton", [None, [name.upper() for name in reversed(COCO17.joints)]])
def test_a_users_own_detector_gets_rgb_pictures_and_its_people_are_tracked(
    numbered_videos, tmp_path, skeleton
):
    times = np.arange(10) / 30
    views = [list(SCENE.views(name, times)) for name in RIG]

    def detector(picture):
        red, _, blue = picture[0, 0]
        keypoints = views[round(blue / 60)][round(red / 20)].keypoints.copy()
        keypoints[..., :2] = (keypoints[..., :2] + 0.5) / 20 - 0.5
        return keypoints[:, ::-1] if skeleton else keypoints

    options = {
        "calibration": tmp_path / "rig.toml",
        "detector": detector,
        "skeleton": skeleton,
        "sync": False,
    }
    people = steadypose.process(numbered_videos, tmp_path / "out", **options).people.values()
    noses = sorted(it.joints[-1, it.joint_names.index("nose")].tolist() for it in people)
    np.testing.assert_allclose(noses, sorted(SCENE.truth(times)[-1, :, 0].tolist()), atol=0.03)


@pytest.mark.parametrize(
    ("found", "words"), [(np.ones((1, 17, 2)), "shape"), ("nobody", "numbers"), (np.ones((5, 3)), "5 joints")]
)
def test_a_detector_that_returns_something_else_is_told_what_to_return(
    numbered_videos, tmp_path, found, words
):
    with pytest.raises(InputError, match=words):
        steadypose.process(
            numbered_videos, tmp_path / "out", calibration=tmp_path / "rig.toml", detector=lambda _: found
        )


@pytest.mark.skipif(sys.platform == "darwin", reason="NumPy uses Accelerate there, which has no such setting")
def test_linear_algebra_has_one_thread_in_our_work_and_the_callers_number_afterwards(
    numbered_videos, tmp_path
):
    def threads():
        return {it["num_threads"] for it in threadpool_info() if "numpy.libs" in it["filepath"]}

    def detector(_):
        during.update(threads())
        return "nobody"

    during = set()
    with threadpool_limits(2, "blas"):
        with pytest.raises(InputError, match="numbers"):
            steadypose.process(
                numbered_videos, tmp_path / "out", calibration=tmp_path / "rig.toml", detector=detector
            )
        assert (during, Inline().submit(threads).result(), threads()) == ({1}, {1}, {2})


OWN_NAMES = [
    "spine",
    "LShoulder",
    "RShoulder",
    "Left Hip",
    "hip_r",
    "LEFT_KNEE",
    "r-elbow",
    "LEFT_FOOT_INDEX",
]
OURS = [
    None,
    "left_shoulder",
    "right_shoulder",
    "left_hip",
    "right_hip",
    "left_knee",
    "right_elbow",
    "left_big_toe",
]


@pytest.mark.parametrize("skeleton", [*LAYOUTS, OWN_NAMES])
def test_a_fuser_takes_any_layout_and_answers_in_its_order(skeleton):
    if isinstance(skeleton, str):
        layout = LAYOUTS[skeleton]
        count, rows = layout.joints, dict(zip(layout.rows, layout.skeleton.joints, strict=True))
    else:
        count, rows = len(OURS), {row: name for row, name in enumerate(OURS) if name}
    scene, fuser = Simulation(RIG, crowd(1, 1), skeleton=HALPE26), Fuser(RIG, skeleton)
    places = HALPE26.indices(tuple(rows.values()))
    for time, views, _ in scene.frames(times := np.arange(3) / 30):
        own = {name: np.full((1, count, 3), 0.9) for name in views}
        for name, view in views.items():
            own[name][:, list(rows)] = view[:, places]
        (person,) = fuser.step(time, own).people
    np.testing.assert_allclose(person.raw_joints[list(rows)], scene.truth(times)[-1, 0, places], atol=1e-3)
    assert (np.isfinite(person.joints[:, 0]).sum(), person.uncertainty.shape) == (len(rows), (count,))
    np.testing.assert_array_equal(fuser.matches()[1]["cam0"][list(rows)], own["cam0"][0, list(rows)])


@pytest.mark.parametrize(
    ("names", "words"), [(["nose", "tail"], "shoulders"), ([*OWN_NAMES, "l_hip"], "both the left_hip")]
)
def test_joint_names_that_make_no_body_are_refused(names, words):
    with pytest.raises(InputError, match=words):
        Fuser(RIG, names)
