"""The background as a witness: from pictures, through the device's code, to the host's verdict."""

import time
from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks import witness
from benchmarks.witness import NOBODY, edited, knocking, watch
from steadypose import Fuser, InputError, Rig
from steadypose.geometry.camera import rotation_matrix
from steadypose.repair.witness import reference_name
from steadypose.simulation import Simulation, crowd, faults, mishaps, ring_rig
from steadypose_device.background.witness import Witness
from steadypose_proto.background import BackgroundMotion
from steadypose_proto.sway import Sway
from steadypose_proto.v1 import steadypose_pb2 as pb
from tests.support import cli, lines, needs_shared, write_video

RIG = Rig(
    replace(it, size=(640, 360), matrix=np.diag([1 / 3, 1 / 3, 1]) @ it.matrix)
    for it in ring_rig(2, lens="distorted").values()
)
TURN = rotation_matrix(np.radians([1.0, -2.0, 0.5]))


def texture(seed):
    blocks = np.random.default_rng(seed).integers(40, 220, (36, 64, 3), np.uint8)
    return cv2.blur(cv2.resize(blocks, (640, 360), interpolation=cv2.INTER_NEAREST), (3, 3))


ROOM = texture(0)
KNOCKED = knocking(RIG["cam0"], TURN)(ROOM)


def story(film):
    events, rig = watch(RIG, {"cam0": film}, 30)
    return [event.kind for event in events], rig["cam0"]


def error_deg(camera):
    return np.degrees(camera.angle_to(RIG["cam0"].turned(TURN)))


def test_a_knock_in_an_empty_room_on_two_cameras_is_repaired():
    kinds, camera = story([ROOM] * 5 + [KNOCKED] * 12)
    assert kinds == ["repaired"]
    assert error_deg(camera) < 0.02


@pytest.mark.parametrize(("turn_deg", "kinds"), [(0.2, []), (0.3, ["repaired"])])
def test_only_a_turn_beyond_the_measurements_own_error_counts(turn_deg, kinds):
    turn = rotation_matrix(np.radians([0, turn_deg, 0]))
    assert story(edited([ROOM] * 20, knocking(RIG["cam0"], turn)))[0] == kinds


def test_a_knock_in_the_dark_is_repaired_when_the_light_comes_back():
    kinds, camera = story([ROOM] * 5 + [ROOM // 64] * 600 + [KNOCKED // 2] * 60)
    assert kinds == ["repaired"]
    assert error_deg(camera) < 0.02


def test_a_camera_that_may_not_be_repaired_is_left_out_until_it_is_back():
    fuser, film = Fuser(RIG, repair=False), [ROOM] * 5 + [KNOCKED] * 15 + [ROOM] * 15
    kinds = []
    for number, (motion, _) in enumerate(witness.witnessed(film, 30)):
        fuser.witness(number / 30, {"cam0": motion})
        kinds += [it.kind for it in fuser.step(number / 30, dict.fromkeys(RIG, NOBODY)).events]
    assert kinds == ["suspect", "cleared"]


def test_a_camera_that_swings_is_steadied_in_every_frame_and_comes_back_unchanged():
    turns = [rotation_matrix([0.02 * np.cos(step), 0.01 * np.sin(step / 3), 0]) for step in range(20)]
    film = [ROOM] * 5 + [knocking(RIG["cam0"], it)(ROOM) for it in turns] + [ROOM] * 40
    sways = [sway for _, sway in witness.witnessed(film, 30)]
    errors = [witness.steadying_error_deg(RIG["cam0"], *it) for it in zip(turns, sways[5:], strict=False)]
    assert np.mean(errors) < 0.08
    assert max(errors) < 0.2  # A homography knows nothing of this lens's distortion.
    assert sways[4] is sways[-1] is None
    assert story(film) == ([], RIG["cam0"])


def test_a_pan_is_followed_beyond_the_first_picture():
    camera = replace(
        RIG["cam0"], distortions=np.zeros(4), matrix=np.array([[900, 0, 319.5], [0, 900, 179.5], [0, 0, 1]])
    )
    wall, turns = (
        np.hstack([ROOM, texture(2), texture(3)]),
        [rotation_matrix([0, -it, 0]) for it in np.linspace(0, 0.6, 90)],
    )
    film = (cv2.warpPerspective(wall, camera.homography(it), (640, 360)) for it in turns)
    *_, (_, sway) = witness.witnessed(film, 30)
    assert witness.steadying_error_deg(camera, turns[-1], sway) < 0.2


def test_a_sway_that_is_no_homography_is_refused():
    for packed in (bytes(36), bytes(7), np.full(9, np.nan, "<f4").tobytes()):
        with pytest.raises(InputError, match="homography"):
            Sway.of_message(packed)


def curtain(step):
    return np.hstack([np.roll(texture(1), 3 * step, axis=1)[:, :440], ROOM[:, 440:]])


def waving(step):
    rows, columns = np.indices((360, 640), np.float32)
    return cv2.remap(ROOM, columns + 9 * np.sin(columns / 35 + step / 3) * (step > 4), rows, cv2.INTER_LINEAR)


def people_before_a_wall(step):
    image = np.full_like(ROOM, 150)
    image[100:260, 200 + 2 * step : 330 + 2 * step] = ROOM[:160, :130]
    return image


@pytest.mark.parametrize(
    "picture",
    [
        curtain,
        waving,
        people_before_a_wall,
        lambda step: ROOM if step < 5 else texture(step),
        lambda step: (ROOM * np.linspace(1, 0.3 if step > 4 else 1, 640)[:, None]).astype(np.uint8),
        lambda step: np.random.default_rng(step).integers(145, 155, ROOM.shape, np.uint8),
        lambda step: ROOM if step < 5 else cv2.resize(ROOM[18:-18, 32:-32], (640, 360)),
    ],
    ids=["a curtain", "waves", "a moving object", "a crowd", "side light", "a blank wall", "a zoom"],
)
def test_whatever_else_changes_the_picture_is_no_knock(picture):
    assert story(map(picture, range(60)))[0] == []


@pytest.mark.parametrize("picture", [curtain, people_before_a_wall])
def test_what_moves_before_a_still_camera_is_no_sway(picture):
    assert not any(sway for _, sway in witness.witnessed(map(picture, range(60)), 30))


def test_a_knock_while_the_device_was_off_is_found_under_the_same_calibration_only(tmp_path):
    before = Witness((640, 360), file := tmp_path / "references/cam0.npz")
    before.tie(reference_name(RIG["cam0"]))
    before(ROOM, NOBODY, 0.0)
    for rig, changed in ((RIG, True), (RIG.with_cameras([RIG["cam0"].turned(TURN)]), False)):
        device, fuser = Witness((640, 360), file), Fuser(rig)
        for at in np.arange(20) / 30:
            fuser.witness(at, {"cam0": device(KNOCKED, NOBODY, at)})
            fuser.step(at, dict.fromkeys(rig, NOBODY))
            device.tie(reference_name(fuser.rig["cam0"]) if fuser.state("cam0") == "sound" else None)
        assert (fuser.rig is not rig) == changed
        assert error_deg(fuser.rig["cam0"]) < 0.02


@pytest.mark.parametrize("steady", [False, True])
def test_a_background_that_stays_vetoes_a_knock_that_the_people_suggest(steady):
    simulation = Simulation(
        ring_rig(), crowd(2, 4), [faults.noise(2)], mishaps={"cam1": mishaps.knock(1, (1, 2, 0))}
    )
    fuser = Fuser(simulation.rig)
    fuser.witness(0, {"cam1": BackgroundMotion(0, np.empty((0, 2, 2)) if steady else None)})
    for frame in simulation.frames(np.arange(0, 4, 1 / 30)):
        fuser.step(*frame)
    assert (dict(fuser.rig) == dict(simulation.rig), fuser.state("cam1")) == (
        steady,
        "suspect" if steady else "sound",
    )


def test_process_and_a_live_device_both_repair_a_knocked_video(tmp_path, start_host):
    host = start_host(RIG)
    (take := tmp_path / "take").mkdir()
    for name, film in (("cam0", [ROOM] * 30 + [KNOCKED] * 30), ("cam1", [ROOM] * 60)):
        write_video(take / f"{name}.mp4", film)
    options = "--calibration", tmp_path / "rig.toml", "--out", tmp_path / "out", "--network", "none"
    assert cli("process", take, *options).returncode == 0
    device = "run", "--camera", "cam0", "--source", take / "cam0.mp4", "--live", "--network", "none"
    environment = {"STEADYPOSE_CACHE": str(tmp_path / "cache")}
    assert cli(*device, "--host", host.address, program="steadypose-device", env=environment).returncode == 0
    time.sleep(0.2)
    host.stop()
    for folder in (tmp_path / "out", host.folder):
        assert "repaired" in [it["event"] for it in lines(folder / "events.jsonl")]
        assert error_deg(Rig.load(folder / "calibration.toml")["cam0"]) < 0.05
    with np.load(tmp_path / "cache/references/cam0.npz") as kept:
        assert kept["name"] == reference_name(Rig.load(host.folder / "calibration.toml")["cam0"])


def test_matches_that_are_not_whole_are_refused():
    with pytest.raises(InputError, match="whole matches"):
        BackgroundMotion.of_message(pb.BackgroundMotion(matches=bytes(7)), (640, 360))


@needs_shared
@pytest.mark.parametrize("name", ["utrecht-four", "sideways"])
def test_real_videos_knocked_all_together_are_repaired_and_raise_no_alarm_unknocked(name):
    assert (witness.knocks(name, angles_deg=(0.5, 10)).max(axis=0) <= [3, 0.5, 0.1]).all()
    assert witness.alarms(name) == 0
