"""Takes as users have them: other units and axes, other names, other starts, other layouts."""

import shlex
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from benchmarks import bumps
from benchmarks.datasets import DATA
from steadypose import InputError, Rig
from steadypose.calibrate.world import world_of
from steadypose.cli import app
from steadypose.core.axes import METRES, OURS_FROM_THEIRS, Axes
from steadypose.geometry.kinematics import turn
from steadypose.geometry.registration import Similarity
from steadypose.offline.folders import TakeFolder, suggestion
from steadypose.offline.options import InputOptions
from steadypose.offline.preparation import prepared_take
from steadypose.offline.take_files import TakeFiles
from steadypose.simulation import Simulation, absent, crowd, faults, ring_rig, standing
from steadypose.timing.intake import widened
from steadypose.timing.starts import start_delays
from steadypose.timing.takes import CameraStream, Take
from steadypose_proto.codec import View
from steadypose_proto.skeletons import COCO17
from tests.support import cli, joints_of, lines, needs_shared, write_openpose

RIG = ring_rig()
SCENE = Simulation(RIG, crowd(3, 30), faults.realistic())


def take_of(scene=SCENE, seconds=3, starts=(0, 0, 0, 0), rig=RIG):
    """Each camera starts so many frames late."""

    def stream(name, start):
        times = np.arange(start, 30 * seconds) / 30
        views = [View(widened(view.keypoints, COCO17)) for view in scene.views(name, times)]
        return CameraStream(1 / 30, len(views), lambda: zip(times - times[0], views, strict=True))

    return Take.of(rig, dict(zip(rig, map(stream, rig, starts), strict=True)))


def theirs(rotation, metres=1.0):
    """The rig in a world of other axes, and whose unit is so many metres."""
    return Rig(map(Similarity(np.transpose(rotation), np.zeros(3), 1 / metres).camera, RIG.values()))


def instants(*arguments):
    return [instant for _, instant in take_of(*arguments).instants()]


def axes_of(rig, seen, **stated):
    return world_of(rig, lambda: seen, **stated).axes


def test_every_unit_and_signed_axis_is_found_and_undone():
    seen = instants()
    for axes in (Axes(unit, up) for unit in METRES for up in OURS_FROM_THEIRS):
        rig = theirs(OURS_FROM_THEIRS[axes.up], METRES[axes.unit])
        assert axes_of(rig, seen) == axes
        assert axes.applied(rig).digest == RIG.digest


def test_it_waits_for_people_and_is_not_misled_by_a_knocked_camera():
    late = instants(replace(SCENE, people=[absent(person, 0, 8) for person in SCENE.people]), 11)
    assert axes_of(bumps.bumped(theirs(OURS_FROM_THEIRS["-y"], 0.01), ("cam1",), 10), late) == Axes(
        "cm", "-y"
    )


@pytest.mark.parametrize(
    ("metres", "tall"), [(0.3048, r"(5\.\d|6)"), (0.0254, r"[67]\d"), (0.058, r"[23]\d"), (5.0, r"0\.3")]
)
def test_another_unit_is_never_rescaled(metres, tall):
    with pytest.raises(InputError, match=rf"about {tall}.* tall.*rig align"):
        axes_of(theirs(np.eye(3), metres), instants())


def test_a_wrong_unit_and_a_world_without_people_name_their_options():
    with pytest.raises(InputError, match="correct --unit"):
        axes_of(RIG, instants(), unit="cm")
    with pytest.raises(InputError, match="give --up"):
        axes_of(theirs(turn(0, np.radians(130))), [])
    with pytest.raises(InputError, match="give --unit"):
        axes_of(theirs(np.eye(3), 0.001), [])


def test_someone_who_lies_on_the_floor_does_not_turn_the_world():
    lying = Simulation(RIG, [lambda at: standing()(at) @ turn(1, np.pi / 2).T + [0, 0, 0.3]])
    assert axes_of(RIG, instants(lying)) == Axes()


@pytest.mark.parametrize("starts", [(0, 0, 9, 0), (40, 0, 15, 77), (20, 20, 0, 20)])
def test_starts_are_found_to_the_frame_and_count_from_most_cameras_or_else_the_earliest(starts):
    delays = start_delays(take_of(seconds=10, starts=starts))
    origin = max(starts, key=lambda start: (starts.count(start), -start))
    assert [30 * delays.get(name, 0) for name in RIG] == pytest.approx([origin - start for start in starts])


@pytest.mark.parametrize("people", [[standing()], [], SCENE.people], ids=["still", "nobody", "walking"])
def test_recordings_that_started_together_stay_together_even_if_a_camera_is_off(people):
    for angle in (0, 3, 30):
        assert not start_delays(
            take_of(replace(SCENE, people=people), 8, rig=bumps.bumped(RIG, ("cam0",), angle))
        )


def test_the_command_takes_other_units_axes_names_and_starts_and_says_so(tmp_path):
    scene, times = replace(SCENE, steps=[faults.noise(1.0)]), np.arange(120) / 30
    for name, start in zip(RIG, (0, 0, 12, 0), strict=True):
        write_openpose(tmp_path / "take", replace(scene, rig=RIG.only([name])), times[start:])
    theirs(OURS_FROM_THEIRS["y"], 0.001).renamed({name: f"int_é 0{name[-1]}_img" for name in RIG}).save(
        tmp_path / "c.toml"
    )
    options = tmp_path / "take", "--calibration", tmp_path / "c.toml", "--fps", 30, "--out", tmp_path / "out"
    result = cli("process", *options)
    assert "is in millimetres, with y up" in result.stderr
    assert "cam2's times were 0.400 s off" in result.stdout
    gaps = np.linalg.norm(
        joints_of(lines(tmp_path / "out/poses.jsonl"))[:, :, None] - scene.truth(times)[:, None], axis=-1
    )
    assert gaps.mean(axis=-1).min(axis=1).mean() < 0.01
    assert np.allclose(Rig.load(tmp_path / "out/calibration.toml")["cam1"].centre, RIG["cam1"].centre)
    check = cli("rig", "check", tmp_path / "c.toml", tmp_path / "take", "--fps", 30)
    assert (check.returncode, "--unit mm --up y" in check.stdout) == (0, True)


def test_a_suggestion_pairs_by_number_before_likeness():
    rig = RIG.renamed({"cam0": "port_10", "cam1": "port_2"})
    assert suggestion(["cam2", "cam3", "video2", "video10"], rig).endswith(
        "--map port_2=video2 --map port_10=video10"
    )


@pytest.mark.parametrize("theirs", [["a=b", "it's 2"], ["-left", "$HOME é"], ["cam3 ", "1"]])
@pytest.mark.parametrize("ours", [["cam0", "cam1"], ["k=0", "-1"]])
def test_a_suggested_map_works_when_pasted(tmp_path, ours, theirs):
    rig = RIG.only(["cam0", "cam1"]).renamed(dict(zip(["cam0", "cam1"], ours, strict=True)))
    rig.save(tmp_path / "rig.toml")
    words = shlex.split(suggestion(theirs, rig).partition(" add ")[2])
    arguments = "rig", "convert", str(tmp_path / "rig.toml"), "--out", str(tmp_path / "new.toml"), *words
    assert CliRunner().invoke(app, arguments).exit_code == 0
    assert all(map(Rig.load(tmp_path / "new.toml").find, theirs))


def test_no_camera_is_dropped_for_being_kept_in_another_way_than_the_others(tmp_path):
    for name in ("cam0.mp4", "cam1/clip.MOV", "cam2_json/0.json", "cam2.mp4", "cam3/7.png", "cam4_0001.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "room.jpg").touch()
    for rig in (ring_rig(5), None):
        found = {name: it.files[0].name for name, it in sorted(TakeFolder(tmp_path).footage(rig).items())}
        assert list(found.values()) == ["cam0.mp4", "clip.MOV", "cam2_json", "7.png", "cam4_0001.jpg"]


def test_a_folder_of_another_name_beside_videos_is_not_dropped_while_a_camera_is_missing(tmp_path):
    for name in ("cam0.mp4", "cam1.mp4", "cam2.mp4", "gopro/GX010042.MP4"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list(TakeFolder(tmp_path).footage(RIG.only(["cam0", "cam1", "cam2"]))) == ["cam0", "cam1", "cam2"]
    with pytest.raises(InputError, match="--map cam3=gopro"):
        TakeFolder(tmp_path).footage(RIG)


def test_pictures_are_found_in_a_folder_for_each_camera_or_by_their_names(tmp_path):
    for name in (
        "a/cam0/f9.png",
        "a/cam0/f10.png",
        "a/cam0/mask9.png",
        "a/CAM1/F9.PNG",
        "b/cam0_007.jpg",
        "b/cam1.jpg",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()

    def numbers(*arguments):
        return {
            name: [number for number, _ in it.pictures]
            for name, it in TakeFolder(arguments[0]).footage(*arguments[1:]).items()
        }

    with pytest.raises(InputError, match=r"--pattern 'f\*.png' or 'mask\*.png'"):
        numbers(tmp_path / "a", RIG)
    assert numbers(tmp_path / "a", RIG, "f*") == {"cam0": [9, 10], "cam1": [9]}
    assert numbers(tmp_path / "b", RIG) == {"cam0": [7], "cam1": [0]}


@needs_shared
def test_shelf_and_campus_are_in_metres_and_in_step():
    for name in ("shelf", "campus"):
        rig = Rig.load(DATA / name / "calibration.toml")
        take, world = prepared_take(
            TakeFiles(DATA / name / "openpose", DATA / name / "calibration.toml", InputOptions(fps=25))
        )
        assert (world.axes, take.rig.digest, any(camera.delay for camera in take.rig.values())) == (
            Axes(),
            rig.digest,
            False,
        )
