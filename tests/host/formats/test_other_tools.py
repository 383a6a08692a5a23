"""The particulars of each tool's calibration, each also as another system or editor would save it."""

import json
import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tomli_w
import yaml
from scipy.spatial.transform import Rotation

from steadypose import InputError, Rig
from steadypose.geometry.camera import rotation_vector
from steadypose.geometry.registration import Similarity
from steadypose.offline.options import InputOptions
from steadypose.offline.take_files import TakeFiles
from steadypose.simulation import ring_rig
from tests.support import write_video

POINTS = np.random.default_rng(0).uniform([-1.5, -1.5, 0], [1.5, 1.5, 2], (100, 3))
RIG = ring_rig(12, lens="distorted")
_KEY = re.compile(r'\b(?!cam\d|names\b)[A-Za-z_]+(?=\w*"? ?[:=])')
SAVED = {
    "clean": str,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "empty rows": lambda text: "\n" + text.replace("\n", " \n\n"),
    "other case": lambda text: _KEY.sub(lambda key: key[0].swapcase(), text),
}


@pytest.fixture(params=SAVED)
def load(request, tmp_path):
    """Saves texts by their files' names, and reads the first."""

    def loaded(texts, **keywords):
        for name, text in texts.items():
            (tmp_path / name).write_bytes(SAVED[request.param](text).encode())
        return Rig.load(tmp_path / next(iter(texts)), **keywords)

    return loaded


def assert_sees_as(rig, true, change=None, atol=1e-4):
    """Cameras are paired by their numbers. `change` is from the true world to the file's."""
    by_number = {re.search(r"\d+", name)[0]: camera for name, camera in rig.items()}
    assert by_number.keys() == {name[3:] for name in true}
    for name, camera in true.items():
        found = by_number[name[3:]].project(change.points(POINTS) if change else POINTS)
        np.testing.assert_allclose(found, camera.project(POINTS), atol=atol)


def pose(camera):
    return np.block([[camera.rotation, camera.translation[:, None]], [0, 0, 0, 1]])


def kalibr(camera, **poses):
    return {
        "camera_model": "pinhole",
        "intrinsics": camera.matrix[[0, 1, 0, 1], [0, 1, 2, 2]].tolist(),
        "distortion_model": "radtan",
        "distortion_coeffs": camera.distortions.tolist(),
        "resolution": list(camera.size),
        "rostopic": f"/{camera.name}/image_raw",
    } | {key: matrix.tolist() for key, matrix in poses.items()}


def test_a_kalibr_chain_is_joined_by_number_although_its_file_has_cam10_before_cam2(load):
    first, *others = RIG.values()
    chain = {first.name: kalibr(first)} | {
        camera.name: kalibr(camera, T_cn_cnm1=pose(camera) @ np.linalg.inv(pose(before)))
        for before, camera in zip(RIG.values(), others, strict=False)
    }
    text = yaml.dump(chain)
    assert text.index("cam10:") < text.index("cam2:")
    assert_sees_as(load({"camchain.yaml": text}), RIG, Similarity(first.rotation, first.translation))


@pytest.mark.parametrize(("key", "form"), [("T_cam_imu", np.asarray), ("T_imu_cam", np.linalg.inv)])
def test_kalibr_poses_against_an_imu_are_kept(load, key, form):
    chain = {name: kalibr(camera, **{key: form(pose(camera))}) for name, camera in RIG.items()}
    assert_sees_as(load({"camchain-imucam.yaml": yaml.dump(chain)}), RIG)


def caliscope(number, camera, *, placed=True):
    return {
        "port": number,
        "size": list(camera.size),
        "rotation_count": 0,
        "matrix": camera.matrix.tolist(),
        "distortions": camera.distortions.tolist(),
        "ignore": False,
        "rotation": rotation_vector(camera.rotation).tolist() if placed else "null",
        "translation": camera.translation.tolist() if placed else "null",
    }


def test_caliscopes_unplaced_cameras_and_stereo_tables_are_passed_over(load):
    tables = {f"cam_{n}": caliscope(n, camera, placed=n != 3) for n, camera in enumerate(RIG.values())}
    stereo = {"rotation": np.eye(3).tolist(), "translation": [[1.0], [0.0], [0.0]], "RMSE": 0.4}
    texts = {
        "config.toml": tomli_w.dumps({"fps": 30, **tables, "stereo_10_11": stereo, "stereo_0_1": stereo})
    }
    assert_sees_as(load(texts), RIG.only(RIG.keys() - {"cam3"}))
    assert len(load(texts, posed=False)) == 12


def test_caliscopes_lenses_load_before_any_camera_is_placed(load):
    tables = {str(n): caliscope(n, camera, placed=False) for n, camera in enumerate(RIG.values())}
    rig = load({"camera_array.toml": tomli_w.dumps({"cameras": tables})})
    assert (len(rig), rig.span) == (12, 0)
    np.testing.assert_array_equal(rig["cam_11"].matrix, RIG["cam11"].matrix)


def opencv_yaml(values):
    storage = cv2.FileStorage(".yml", cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for key, value in values.items():
        storage.write(key, value if isinstance(value, int | list) else np.atleast_2d(value))
    return storage.releaseAndGetString()


@pytest.mark.parametrize("unknown", [0, -1])
def test_easymocap_may_state_that_it_does_not_know_a_size(load, unknown):
    intri, extri = ({"names": [name[3:] for name in RIG]} for _ in range(2))
    for n, camera in enumerate(RIG.values()):
        intri |= {
            f"K_{n}": camera.matrix,
            f"dist_{n}": camera.distortions,
            f"H_{n}": unknown,
            f"W_{n}": unknown,
        }
        extri |= {f"R_{n}": rotation_vector(camera.rotation), f"Rot_{n}": camera.rotation}
        extri |= {f"T_{n}": camera.translation}
    rig = load({"intri.yml": opencv_yaml(intri), "extri.yml": opencv_yaml(extri)})
    assert_sees_as(rig, RIG)
    assert rig["0"].size_guessed


@pytest.mark.parametrize("letters", ["DKRP", "dkrp"], ids=["ROS 1", "ROS 2"])
def test_a_dump_of_a_ros_topic_gives_its_lens_and_no_pose(load, letters):
    camera = RIG["cam0"]
    values = camera.distortions, camera.matrix, Rotation.from_rotvec([0, 0.1, 0]).as_matrix(), np.eye(3, 4)
    message = {
        "header": {"stamp": {"secs": 1, "nsecs": 2}, "frame_id": "camera_optical"},
        "height": 1080,
        "width": 1920,
        "distortion_model": "plumb_bob",
        **{key: value.ravel().tolist() for key, value in zip(letters, values, strict=True)},
        "binning_x": 0,
        "roi": {"x_offset": 0, "height": 0, "width": 0, "do_rectify": False},
    }
    found = load({"left.txt": 2 * (yaml.dump(message, sort_keys=False) + "---\n")})["left"]
    assert found.lens == camera.lens
    np.testing.assert_array_equal(pose(found), np.eye(4))


def test_4d_associations_json(load):
    rig = RIG.with_cameras([replace(RIG["cam1"], distortions=np.zeros(4))])
    tables = {
        name[3:]: {"K": it.matrix.ravel().tolist(), "RT": pose(it)[:3].ravel().tolist(), "imgSize": it.size}
        | ({"distCoeff": it.distortions.tolist()} if it.distortions.any() else {})
        for name, it in rig.items()
    }
    assert_sees_as(load({"calibration.json": json.dumps(tables, indent="\t")}), rig)


def test_mmposes_json_has_each_cameras_place_in_millimetres(load):
    tables = {
        name[3:]: {
            "k": it.distortions[[0, 1, 4], None].tolist(),
            "p": it.distortions[2:4, None].tolist(),
            "R": it.rotation.tolist(),
            "T": (1000 * it.centre[:, None]).tolist(),
            **dict(zip(("fx", "fy", "cx", "cy"), it.matrix[[0, 1, 0, 1], [0, 1, 2, 2]], strict=True)),
        }
        for name, it in RIG.items()
    }
    rig = load({"calibration_shelf.json": json.dumps(tables, indent=2)})
    assert_sees_as(rig, RIG, Similarity(np.eye(3), np.zeros(3), 1000))


def xcp(rig, radial, infrared="cam11"):
    def words(values):
        return " ".join(map(repr, np.ravel(values).tolist()))

    cameras = (
        f'<Camera DEVICEID="{name[3:]}" DISPLAY_TYPE="{"Vero v2.2" if name == infrared else "Vue"}" '
        f'PIXEL_ASPECT_RATIO="1" SENSOR_SIZE="{words(it.size)}" SKEW="0">\n<ControlFrames/>\n<KeyFrames>\n'
        f'<KeyFrame FOCAL_LENGTH="{it.matrix[0, 0]}" FRAME="0" POSITION="{words(1000 * it.centre)}" '
        f'ORIENTATION="{words(Rotation.from_matrix(it.rotation).as_quat())}" '
        f'PRINCIPAL_POINT="{words(it.matrix[:2, 2])}" {radial}/>\n</KeyFrames>\n</Camera>\n'
        for name, it in rig.items()
    )
    return f'<Cameras NAME="" VERSION="1.0">\n{"".join(cameras)}</Cameras>\n'


@pytest.mark.parametrize(
    "radial", ['VICON_RADIAL="4e-08 1e-14"', 'VICON_RADIAL2="Vicon3Parameter 960 540 4e-08 1e-14 0"']
)
def test_vicons_video_cameras_are_read_with_their_own_lens_model(load, radial):
    ideal = ring_rig(12)
    rig = load({"trial.xcp": xcp(ideal, radial)})
    assert list(rig) == list(map(str, range(11)))
    for name, camera in rig.items():
        offsets = camera.project(POINTS) - [960, 540]
        squares = (offsets**2).sum(axis=1, keepdims=True)
        straightened = offsets * (1 + 4e-8 * squares + 1e-14 * squares**2) + [960, 540]
        np.testing.assert_allclose(straightened, ideal[f"cam{name}"].project(POINTS), atol=0.05)
    with pytest.raises(InputError, match="camera 0: POSITION must hold 3"):
        load({"trial.xcp": xcp(ideal, radial).replace('POSITION="', 'POSITION="1 ')})


def test_a_calibration_without_sizes_gets_those_of_the_videos(tmp_path):
    (tmp_path / "take").mkdir()
    for name, camera in RIG.only(["cam0", "cam1"]).items():
        matrix = np.array([[100, 0, 70.5], [0, 100, 44], [0, 0, 1]])
        values = {"K": matrix, "dist": np.zeros(5), "R": camera.rotation, "T": camera.translation}
        (tmp_path / f"{name}.yml").write_text(opencv_yaml(values))
        write_video(tmp_path / "take" / f"{name}.mp4", np.zeros((2, 96, 128, 3), np.uint8))
    camera = (
        TakeFiles(tmp_path / "take", None, InputOptions(masks=True)).detect(Rig.load(tmp_path)).rig["cam1"]
    )
    assert (camera.size, camera.size_guessed, camera.matrix[0, 2]) == ((128, 96), False, 70.5)
