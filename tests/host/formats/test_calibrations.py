"""Calibration files, as other tools write them and as users save them."""

import json
import shutil
import unicodedata
from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml

from benchmarks.datasets import DATA
from steadypose import InputError, Rig
from steadypose.geometry.camera import rotation_vector
from steadypose.simulation import ring_rig
from tests.support import assert_refused, cli, needs_shared

POINTS = np.random.default_rng(0).uniform([-2, -2, 0], [2, 2, 2], (200, 3))
RIG = ring_rig(lens="distorted")
USERS = {
    "calibrations/caliscope_camera_array.toml": 4,
    "calibrations/easymocap": 11,
    "calibrations/easymocap/intri.yml": 11,
    "calibrations/freemocap_previous.toml": 5,
    "calibrations/freemocap_test_data.toml": 3,
    "calibrations/kalibr_camchain.yaml": 1,
    "calibrations/pose2sim_scene.toml": 4,
    "calibrations/ros_ost.yaml": 1,
    "campus/calibration.toml": 3,
    "panoptic/calibration_160422_ultimatum1.json": 520,
    "shelf/calibration.toml": 5,
    "utrecht-four": 4,
    "utrecht-one": 4,
    "utrecht-one/cam2/config.xml": 1,
}


def assert_same(a, b):
    assert list(a) == list(b)
    for name in a:
        assert a[name].size == b[name].size
        np.testing.assert_allclose(a[name].project(POINTS), b[name].project(POINTS), atol=1e-5)


def test_any_name_survives_saving(tmp_path):
    names = 'caméra "1"', "a.b]", "metadata", "cam10"
    rig = Rig(
        replace(camera, name=name)
        for name, camera in zip(names, ring_rig(lens="fisheye").values(), strict=True)
    )
    rig.save(tmp_path / "rig.toml")
    assert_same(rig, Rig.load(tmp_path / "rig.toml"))


def test_a_file_saved_on_windows_in_other_letter_case_reads_the_same(tmp_path):
    path = tmp_path / "rig.toml"
    ring_rig().save(path)
    path.write_text(path.read_text().replace("matrix", "Matrix"), "utf-8-sig", newline="\r\n")
    assert_same(ring_rig(), Rig.load(path))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[cam1]", "[cam1", "not valid TOML"),
        ("translation", "position", "cam0 has no translation"),
        ("distortions", "bend", "cam0 has no distortions"),
        ("1100.0", "nan", "cam0: matrix holds a value that is not finite"),
        ("1100.0", "-1100.0", "positive fx"),
        ("1100.0", '"wide"', "not an array of numbers"),
        ("1920,", "", "width, height"),
        ('"cam1"', '"cam0"', "two cameras are called cam0"),
        ("false", '"false"', "fisheye must be true or false"),
    ],
)
def test_a_broken_calibration_names_the_file_and_the_cause(tmp_path, old, new, cause):
    path = tmp_path / "rig.toml"
    ring_rig().save(path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=rf"rig\.toml: .*{cause}"):
        Rig.load(path)


def test_a_qualisys_file_gives_cameras_that_look_at_the_stage(footage, tmp_path):
    rig = Rig.load(footage / "Calib.qca.txt")
    assert rig["cam01"].centre == pytest.approx([1.460, -1.909, 1.897], abs=1e-3)
    assert rig["cam01"].matrix[0] == pytest.approx([1681.24, 0, 532.97], abs=0.01)
    for camera in rig.values():
        assert np.abs(camera.project(np.array([-0.5, 0, 1])) - np.divide(camera.size, 2)).max() < 400
    (tmp_path / "cut.qca.txt").write_text((footage / "Calib.qca.txt").read_text().replace(' r23="', ' x23="'))
    with pytest.raises(InputError, match="cam01: <transform> has no number for r23"):
        Rig.load(tmp_path / "cut.qca.txt")


@needs_shared
@pytest.mark.parametrize(("name", "cameras"), USERS.items())
def test_users_own_files_load_and_survive_a_round_trip(tmp_path, name, cameras):
    rig = Rig.load(DATA / name)
    assert len(rig) == cameras
    rig.save(tmp_path / "again.toml")
    for ours, again in zip(rig.values(), Rig.load(tmp_path / "again.toml").values(), strict=True):
        for field, value in vars(ours).items():
            assert getattr(again, field) == (value if field == "name" else pytest.approx(value, abs=1e-5))


@needs_shared
def test_each_tools_numbers_land_in_the_right_place():
    ros, kalibr = (
        Rig.load(DATA / "calibrations" / name) for name in ("ros_ost.yaml", "kalibr_camchain.yaml")
    )
    assert (ros["narrow_stereo"].size, ros["narrow_stereo"].matrix[0, 0]) == ((1920, 1080), 1588.052924)
    assert kalibr["cam0"].matrix[:2, 2] == pytest.approx([637.524, 385.529], abs=1e-3)
    easymocap = DATA / "calibrations" / "easymocap"
    assert Rig.load(easymocap)["11"].rotation[0] == pytest.approx([0.287431, -0.957452, -0.025882], abs=1e-5)
    assert len(Rig.load(easymocap, posed=False)) == 32
    assert all(it.fisheye for it in Rig.load(DATA / "calibrations" / "freemocap_previous.toml").values())


@needs_shared
@pytest.mark.parametrize("name", ["calibrations/easymocap", "utrecht-one", "calibrations/ros_ost.yaml"])
def test_a_byte_order_mark_and_windows_line_ends_change_nothing(tmp_path, name):
    copy = tmp_path / "copy"
    (shutil.copytree if (DATA / name).is_dir() else shutil.copy)(DATA / name, copy)
    for path in [copy] if copy.is_file() else copy.rglob("*.?ml"):
        path.chmod(0o600)
        path.write_text("\n" + path.read_text(), "utf-8-sig", newline="\r\n")
    assert Rig.load(copy).digest == Rig.load(DATA / name).digest


@pytest.mark.parametrize("suffix", ["xml", "yml", "json"])
@pytest.mark.parametrize(("turn", "shift"), [("rvec", "tvec"), ("RotationValues", "TranslationValues")])
def test_a_file_for_each_camera_as_opencv_writes_them(tmp_path, suffix, turn, shift):
    for name, camera in RIG.items():
        storage = cv2.FileStorage(str(tmp_path / f"{name}.{suffix}"), cv2.FILE_STORAGE_WRITE)
        pose = {turn: rotation_vector(camera.rotation), shift: camera.translation}
        for key, value in {"camera_matrix": camera.matrix, "dist_coeffs": camera.distortions, **pose}.items():
            storage.write(key, np.atleast_2d(value))
        storage.write("image_width", 1920)
        storage.write("image_height", 1080)
        storage.release()
    assert_same(RIG, Rig.load(tmp_path))


def test_a_kalibr_chain_is_posed_against_its_first_camera(tmp_path):
    rig, chain, before = ring_rig(3, lens="fisheye"), {}, None
    for name, camera in rig.items():
        pose = np.block([[camera.rotation, camera.translation[:, None]], [0, 0, 0, 1]])
        chain[name] = {
            "intrinsics": camera.matrix[[0, 1, 0, 1], [0, 1, 2, 2]].tolist(),
            "distortion_model": "equidistant",
            "distortion_coeffs": camera.distortions.tolist(),
            "resolution": list(camera.size),
        } | ({} if before is None else {"T_cn_cnm1": (pose @ np.linalg.inv(before)).tolist()})
        before = pose
    (path := tmp_path / "camchain.yaml").write_text(yaml.dump(chain))
    points = POINTS @ rig["cam0"].rotation.T + rig["cam0"].translation
    np.testing.assert_allclose(Rig.load(path)["cam2"].project(points), rig["cam2"].project(POINTS), atol=1e-6)
    path.write_text(yaml.dump(chain).replace("equidistant", "fov"))
    with pytest.raises(InputError, match="lens model, fov"):
        Rig.load(path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: &x [1]\nb: *x", "aliases"),
        ("a: " + "[" * 5000, "nested too deeply"),
        ('{"a":' * 100_000, "nested too deeply"),
        (json.dumps({"cameras": [{"K": [1] * 9}]}), "camera 0 has no distortions"),
        ("", "holds 1 to 1024 cameras"),
        ("#" * (5 << 20), "larger than the limit"),
    ],
    ids=range(6),
)
def test_what_is_no_calibration_is_refused_at_once(tmp_path, text, cause):
    (tmp_path / "odd").write_text(text)
    with pytest.raises(InputError, match=f"odd: .*{cause}"):
        Rig.load(tmp_path / "odd")


def test_a_file_without_a_size_takes_pictures_that_fit_its_principal_point():
    camera = replace(RIG["cam0"], size=(1990, 1050), size_guessed=True)
    assert camera.scale_from((1920, 1080)) == 1
    with pytest.raises(InputError, match="states no size"):
        camera.scale_from((960, 540))


def test_names_match_across_case_and_accents_and_can_be_mapped_either_way():
    rig = RIG.renamed({"cam0": "Caméra 1", "left": "CAM1"})
    assert rig.camera(unicodedata.normalize("NFD", "CAMÉRA 1")).name == "Caméra 1"
    assert list(rig) == ["Caméra 1", "left", "cam2", "cam3"]
    with pytest.raises(InputError, match="two cameras are called cam2"):
        RIG.renamed({"cam1": "cam2"})


def test_show_sorts_cameras_as_people_count_and_convert_needs_to_be_told_what_it_cannot_know(tmp_path):
    rig = Rig(
        replace(it, translation=1000 * it.translation) for it in RIG.renamed({"cam0": "cam10"}).values()
    )
    rig.save(path := tmp_path / "rig.toml")
    assert [line.split()[0] for line in cli("rig", "show", path).stdout.splitlines()[1:5]] == [
        "cam1",
        "cam2",
        "cam3",
        "cam10",
    ]
    convert = "rig", "convert", path, "--out", tmp_path / "metres.toml", "--map", "cam10=cam0"
    assert_refused(cli(*convert), "rig.toml", "--unit")
    assert_refused(cli("host", "--calibration", path, "--out", tmp_path / "runs"), "rig.toml", "--unit")
    assert cli(*convert, "--unit", "MM").returncode == 0
    assert_same(RIG, Rig.load(tmp_path / "metres.toml"))
