"""A network's steady errors change no calibration, and faults that are no knock are not taken for one."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import biased, knocks
from benchmarks.datasets import DATA, FPS, apart_mm, dataset
from steadypose import Fuser, Rig
from steadypose.repair.bias import count_places
from steadypose.runs.reading.run import StoredRun
from steadypose.simulation import Simulation, crowd, faults, mishaps, on_treadmill, ring_rig, seated
from steadypose_models import store
from steadypose_proto.skeletons import COCO17
from tests.support import cli, lines, mishap, needs_shared, pcp, write_openpose

YOLO = DATA / "test-models/yolo11n-pose_deq.onnx"
TIMES = np.arange(0, 8, 1 / 30)


def events_of(simulation, edit=lambda views: views, **options):
    fuser = Fuser(simulation.rig, **options)
    scenes = [fuser.step(time, edit(views)) for time, views, _ in simulation.frames(TIMES)]
    return (
        fuser,
        scenes,
        [(it.camera, it.kind) for scene in scenes for it in scene.events if it.kind != "refined"],
    )


def test_places_count_people_and_ground_covered_but_not_time():
    here = np.zeros((500, 3))
    assert count_places(here) == pytest.approx(1)
    assert count_places(np.r_[here, here + 2]) == pytest.approx(2, abs=0.01)
    assert 4 < count_places(np.linspace([0, 0, 1], [2, 0, 1], 100)) < 5


LEGLESS = 68, 314, 590, 698, 728, 978, 1034, 1874
DECOYS = 287, 316, 1415, 1864


@pytest.mark.parametrize("seed", [*range(12), 17, 42, 56, 98, 142, 155, 170, 172, *LEGLESS, *DECOYS])
def test_a_biased_scene_changes_no_camera(seed):
    assert not biased.changes(seed)


def test_a_knock_is_repaired_from_upper_bodies_too():
    steps = faults.bias(biased.CLOSE_UP, 1), faults.legs_hidden(), *faults.realistic()
    simulation = Simulation(ring_rig(5), crowd(2, 8, 2), steps, mishaps={"cam1": mishaps.knock(2, (0, 4, 0))})
    camera = events_of(simulation)[0].rig["cam1"]
    assert np.degrees(camera.angle_to(simulation.camera_at("cam1", 8))) < 1


@needs_shared
def test_a_slight_roll_that_one_person_shows_is_kept_in_mind_until_more_do():
    assert knocks.knock("shelf", "cam1", np.array([0, 0, 2]), 0.3).error_deg < 0.5


def test_a_seated_persons_low_arms_in_one_view_leave_the_camera_in_use():
    steps = faults.legs_hidden(), faults.offset("cam1", ("elbow", "wrist", "hip"), (0, 40)), faults.noise(2)
    fuser, scenes, _ = events_of(simulation := Simulation(ring_rig(4, 1.6), [seated()], steps))
    assert dict(fuser.rig) == dict(simulation.rig)
    assert len(scenes[-1].cameras) == 4


def test_a_knock_that_only_a_treadmill_shows_is_left_out_and_never_guessed_at():
    simulation = Simulation(
        ring_rig(), [on_treadmill()], [faults.noise(2)], mishaps={"cam1": mishaps.knock(1, (3, 0, 0))}
    )
    fuser, _, events = events_of(simulation)
    assert events == [("cam1", "suspect"), ("cam1", "undecided")]
    assert dict(fuser.rig) == dict(simulation.rig)


def test_a_trusted_calibration_has_every_camera_used_as_it_is():
    simulation = Simulation(ring_rig(), crowd(2, 8), mishaps={"cam1": mishaps.knock(1, (1, 0, 0))})
    fuser, scenes, events = events_of(simulation, trust_calibration=True)
    assert (events, {len(scene.cameras) for scene in scenes}) == ([], {4})
    assert dict(fuser.rig) == dict(simulation.rig)


@pytest.mark.parametrize("from_s", [0, 2])
def test_one_zoomed_camera_gets_a_focal_length_and_keeps_its_place(from_s):
    simulation = Simulation(
        ring_rig(), crowd(3, 8), [faults.noise(2)], mishaps={"cam2": mishaps.zoom(1.15, from_s)}
    )
    camera = events_of(simulation)[0].rig["cam2"]
    assert camera.matrix[0, 0] == pytest.approx(1.15 * 1100, rel=0.003)
    assert camera.centre == pytest.approx(simulation.rig["cam2"].centre)
    assert np.degrees(camera.angle_to(simulation.rig["cam2"])) < 0.05


def test_a_mirrored_picture_is_named_and_used_again_with_its_pose():
    def mirror(views):
        return views | {"cam0": views["cam0"][:, COCO17.mirror] * [-1, 1, 1] + [1919, 0, 0]}

    fuser, scenes, events = events_of(
        simulation := Simulation(ring_rig(3, lens="distorted"), crowd(2, 8)), mirror
    )
    assert ("cam0", "mirrored") in events
    assert fuser.rig["cam0"].lens == replace(simulation.rig["cam0"], mirrored=True).lens
    assert fuser.rig.digest == simulation.rig.digest
    found = np.sort([person.raw_joints for person in scenes[-1].people], axis=0)
    np.testing.assert_allclose(found, np.sort(simulation.truth(TIMES[-1:])[0], axis=0), atol=1e-3)


def test_takes_share_a_repair_unless_the_camera_moved_between_them(tmp_path):
    (rig := ring_rig()).save(tmp_path / "rig.toml")
    turns = {"sitting": (0.7, 0.7, 0), "walk": (0.7, 0.7, 0), "again": (0.7, 0.7, 0), "later": (-2, 1, 0)}
    for seed, (name, turn) in enumerate(turns.items()):
        people = [seated()] if name == "sitting" else crowd(2, 4, seed=seed)
        simulation = Simulation(
            rig, people, [faults.noise(2)], seed=seed, mishaps={"cam1": mishaps.knock(0, turn)}
        )
        write_openpose(tmp_path / name, simulation, TIMES[:120])
    options = "--calibration", tmp_path / "rig.toml", "--fps", 30, "--out", tmp_path / "out"
    for count in (2, 4):  # the later two join what is done
        assert cli("process", *(tmp_path / name for name in list(turns)[:count]), *options).returncode == 0
    found = {name: Rig.load(tmp_path / "out" / name / "calibration.toml") for name in turns}
    assert len({found[name].digest for name in ("sitting", "walk", "again")}) == 1
    for name, turn in turns.items():
        assert np.degrees(found[name]["cam1"].angle_to(mishaps.knock(0, turn)(rig["cam1"], 0))) < 0.1


@needs_shared
@pytest.mark.parametrize("network", ["blazepose", YOLO], ids=["blazepose", "yolo"])
@pytest.mark.parametrize("name", ["board", "sideways"])
def test_a_seated_person_on_real_video_is_tracked_and_no_camera_changes(tmp_path, name, network):
    take = DATA / "seated" / name
    options = "--calibration", take / "camera_array.toml", "--network", network, "--out", tmp_path
    assert cli("process", take, *options).returncode == 0
    assert not [it for it in lines(tmp_path / "events.jsonl") if "solved" in it]
    assert np.mean([len(line["people"]) == 1 for line in lines(tmp_path / "poses.jsonl")]) >= 0.95


@needs_shared
@pytest.mark.parametrize("name", ["one-person", "two-people"])
def test_a_poor_network_changes_no_lens_and_the_calibration_is_not_blamed(tmp_path, name):
    options = "--calibration", DATA / "calibrations/pose2sim_repaired.toml", "--network", YOLO
    assert (result := cli("process", store.footage(name), *options, "--out", tmp_path)).returncode == 0
    assert {it["event"] for it in lines(tmp_path / "events.jsonl")} == {"connected"}
    assert "calibration" not in result.stderr


def test_real_video_with_one_camera_a_little_off_is_mostly_sound(tmp_path):
    take = store.footage("one-person")
    assert cli("process", take, "--calibration", take / "Calib.qca.txt", "--out", tmp_path).returncode == 0
    assert np.mean([line["status"] == "sound" for line in lines(tmp_path / "poses.jsonl")]) >= 0.7


@needs_shared
@pytest.mark.parametrize("legs", [True, False])
def test_no_three_or_four_of_shelfs_cameras_get_a_repair(legs):
    shelf = dataset("shelf")
    frames = list(shelf.frames.values())
    seen = np.array(
        [legs or not it.endswith(("knee", "ankle", "toe", "heel")) for it in shelf.skeleton.joints]
    )
    for names in (names for count in (3, 4) for names in itertools.combinations(shelf.rig, count)):
        fuser = Fuser(rig := shelf.rig.only(names), shelf.skeleton)
        for number, views in enumerate(frames + frames[-2::-1]):
            fuser.step(
                number / FPS, {it: views[it] * seen[:, None] if len(views[it]) else [] for it in names}
            )
        assert dict(fuser.rig) == dict(rig), names


def processed(folder, case, *arguments, source="shelf"):
    result = cli("process", *mishap(case, folder, *arguments, source=source), "--out", folder / "out")
    assert result.returncode == 0, result.stderr
    return folder / "out", result.stdout


@needs_shared
@pytest.mark.parametrize(("source", "most_mm"), [("shelf", 10), ("campus", 25)])
def test_zoomed_pictures_get_their_focal_lengths(tmp_path, source, most_mm):
    runs = (processed(tmp_path / str(case), case, source=source)[0] for case in ("zoomed", None))
    assert apart_mm(*(dict(StoredRun(run).scenes()) for run in runs)) < most_mm


@needs_shared
@pytest.mark.parametrize(("source", "camera"), [("shelf", "cam3"), ("campus", "cam1")])
@pytest.mark.parametrize(("case", "words"), [("mirrored", "is mirrored"), ("slow_motion", "ran at 2 times")])
def test_a_mirrored_or_slowed_camera_is_named_and_keeps_its_pose(tmp_path, source, camera, case, words):
    (out, said), clean = (
        processed(tmp_path / case, case, camera, source=source),
        processed(tmp_path / "clean", None, source=source)[0],
    )
    assert any(camera in line and words in line for line in said.splitlines())
    assert Rig.load(out / "calibration.toml").digest == Rig.load(clean / "calibration.toml").digest
    assert pcp(out, source) > pcp(clean, source) - 1
