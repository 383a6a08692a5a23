"""Lenses, and the world frame, from a printed board."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.datasets import DATA
from benchmarks.report import Report
from benchmarks.video.world import by_board
from steadypose import InputError, Rig
from steadypose.calibrate.boards import Board, solve_lens
from steadypose.calibrate.survey import between_cameras
from steadypose.fusion.rays import rays_through
from steadypose.geometry.camera import rotation_matrix
from steadypose.offline.videos import some_pictures
from steadypose.simulation import ring_rig
from steadypose_models import store
from steadypose_models.catalogue import FOOTAGE_FOLDERS, POSE2SIM
from tests.host.calibrate.rigs import ELSEWHERE, RIG, errors
from tests.support import assert_refused, cli, needs_shared, write_video


def small(camera):
    return replace(camera, size=(640, 360), matrix=np.diag([1 / 3, 1 / 3, 1]) @ camera.matrix)


def photographer(camera, board):
    """Takes pictures, through the camera's lens, of the board with its bottom left corner at the origin."""
    square_px, (width, height) = 40, camera.size
    sheet = cv2.GaussianBlur(board.drawn(square_px), (0, 0), 0.7)
    rays = rays_through(camera, np.mgrid[:height, :width][::-1].reshape(2, -1).T.astype(float))

    def picture(posed):
        world = rays @ posed.rotation
        x, y, _ = (posed.centre - world * posed.centre[2] / world[:, 2:]).T / board.square_m
        maps = (
            np.nan_to_num(square_px * v - 0.5, nan=-1).reshape(height, width).astype(np.float32)
            for v in (x + 0.5, board.squares[1] - y + 0.5)
        )
        return cv2.cvtColor(cv2.remap(sheet, *maps, cv2.INTER_LINEAR, borderValue=128), cv2.COLOR_GRAY2BGR)

    return picture


def waved(camera, board, tilt=0.35, count=14):
    rng, picture, middle = (
        np.random.default_rng(0),
        photographer(camera, board),
        np.r_[board.squares, 0] * board.square_m / 2,
    )
    distance = camera.matrix[0, 0] * board.squares[1] * board.square_m / 170
    for _ in range(count):
        turn = rotation_matrix([np.pi, 0, 0]) @ rotation_matrix(rng.normal(0, 1, 3) * [tilt, tilt, 0.2])
        place = np.r_[rng.uniform(-1, 1, 2) * [150, 50] / camera.matrix[0, 0], 1] * distance
        yield picture(camera.posed(turn, middle - turn.T @ place))


@pytest.mark.parametrize(
    ("spec", "lens"), [("charuco:7x5:40mm", "fisheye"), ("chessboard:8x5:3cm", "distorted")]
)
def test_a_lens_is_measured_from_either_kind_of_board(spec, lens):
    camera, board = small(ring_rig(lens=lens)["cam0"]), Board.parse(spec)
    found = solve_lens("cam0", board, waved(camera, board), fisheye=camera.fisheye).camera
    np.testing.assert_allclose(found.matrix, camera.matrix, atol=4)
    assert found.distortions[0] == pytest.approx(camera.distortions[0], abs=0.03)


def test_the_intrinsics_command_reads_videos_and_refuses_a_board_that_is_never_tilted(tmp_path):
    camera, board = small(RIG["cam0"]), Board.parse("charuco:7x6:40mm")
    options = "--board", "ChArUco:7x6:4cm", "--out", tmp_path / "lens.toml"
    assert_refused(
        cli("intrinsics", write_video(tmp_path / "flat.mp4", waved(camera, board, 0)), *options),
        "flat.mp4",
        "tilt",
    )
    assert (
        cli("intrinsics", write_video(tmp_path / "left.mp4", waved(camera, board)), *options).returncode == 0
    )
    np.testing.assert_allclose(Rig.load(tmp_path / "lens.toml")["left"].matrix, camera.matrix, atol=4)
    assert_refused(cli("board", "charuco:7x5", "--out", tmp_path / "board.png"), "charuco:7x5:40mm")
    assert cli("board", "charuco:7x6:40mm", "--out", tmp_path / "board.png").returncode == 0
    assert len(board.find(cv2.imread(str(tmp_path / "board.png"))).points) == 30


def test_a_board_on_the_floor_sets_the_frame(tmp_path):
    rig, board = (
        Rig(small(c).looking_at([1, 0.7, 0], c.centre * [0.4, 0.4, 1] + [1, 0.7, 0]) for c in RIG.values()),
        Board.parse("charuco:7x5:30cm"),
    )
    (tmp_path / "floor").mkdir()
    for name, camera in rig.items():
        cv2.imwrite(str(tmp_path / "floor" / f"{name}.png"), photographer(camera, board)(camera))
    rig.moved(ELSEWHERE).save(tmp_path / "rig.toml")
    result = cli(
        "rig",
        "align",
        tmp_path / "rig.toml",
        tmp_path / "floor",
        "--board",
        "charuco:7x5:30cm",
        "--out",
        tmp_path / "lab.toml",
    )
    assert result.returncode == 0, result.stderr
    assert (errors(Rig.load(tmp_path / "lab.toml"), rig) < (0.2, 0.02)).all()


def test_a_board_that_is_printed_white_on_black_gives_the_same_corners():
    camera, board = small(RIG["cam0"]), Board.parse("charuco:7x5:40mm")
    picture = next(waved(camera, board))
    usual, inverted = board.find(picture), board.find(255 - picture)
    np.testing.assert_array_equal(inverted.points, usual.points)
    np.testing.assert_allclose(inverted.pixels, usual.pixels, atol=0.01)


@needs_shared
def test_caliscopes_board_file_gives_a_lens_from_its_real_video_unless_the_board_stays_small():
    take = DATA / "seated" / "board"
    board, rig = Board.parse(str(take / "charuco.toml")), Rig.load(take / "camera_array.toml")
    found = solve_lens("cam_1", board, some_pictures(take / "cam_1.mp4", 200)).camera
    assert found.matrix[0, 0] == pytest.approx(rig["cam_1"].matrix[0, 0], rel=0.03)
    with pytest.raises(InputError, match=r"focal length open.*nearer"):
        solve_lens("cam_3", board, some_pictures(take / "cam_3.mp4", 200))


def test_pose2sims_seven_pictures_give_the_lens_that_qualisys_measured(footage, tmp_path):
    """In two of them OpenCV's better detector finds a false row."""
    wheel, inside = store._open(POSE2SIM), f"{FOOTAGE_FOLDERS['one-person']}/calibration/intrinsics"
    wheel.extractall(tmp_path, [name for name in wheel.namelist() if name.startswith(inside)])
    folder = tmp_path / inside
    lens = solve_lens("cam01", Board.parse("chessboard:5x8:60mm"), some_pictures(folder / "int_cam01_img", 7))
    true = Rig.load(footage / "Calib.qca.txt")["cam01"]
    assert (lens.views, lens.error_px < 0.3) == (7, True)
    assert lens.camera.matrix[0, 0] == pytest.approx(true.matrix[0, 0], rel=0.01)
    corner = np.array([0.3, 0.55, 1])
    reach, true_reach = (
        np.linalg.norm(it.pixels_of(corner) - it.matrix[:2, 2]) for it in (lens.camera, true)
    )
    assert reach == pytest.approx(true_reach, rel=0.01)


def carried(folder, rig, board, starts):
    """Each camera films a board that is carried about above the origin, from its own first frame on."""
    middle = np.r_[board.squares, 0] * board.square_m / 2
    for name, camera in rig.items():
        picture, pictures = photographer(camera, board), []
        for time in np.arange(starts[name], 60) / 15:
            turn = rotation_matrix(0.4 * np.sin(time * np.array([1.9, 1.3, 0.7])))
            place = 0.08 * np.sin(time * np.array([1.1, 1.7, 2.3]) + 1)
            pictures.append(
                picture(camera.posed(camera.rotation @ turn, (camera.centre - place) @ turn + middle))
            )
        write_video(folder / f"{name}.mp4", pictures)


def test_a_board_that_is_carried_about_places_cameras_that_started_apart(tmp_path):
    board, places = (
        Board.parse("charuco:7x5:50mm"),
        [(0.3, 0.1, 0.7), (-0.3, 0.1, 0.75), (0, -0.35, 0.7), (3, 0, 0.1)],
    )
    rig = Rig(small(it).looking_at([0, 0, 0], place) for it, place in zip(RIG.values(), places, strict=True))
    (take := tmp_path / "take").mkdir()
    carried(take, rig, board, {"cam0": 0, "cam1": 9, "cam2": 3, "cam3": 55})
    rig.save(lenses := tmp_path / "lenses.toml")
    options = take, "--fps", 15, "--intrinsics", lenses, "--out", tmp_path / "rig.toml", "--board"
    assert_refused(cli("calibrate", *options, "chessboard:7x5:50mm"), "ChArUco")
    assert_refused(cli("calibrate", *options, "charuco:7x5:50mm:6x6"), "no two cameras see the board")
    result = cli("calibrate", *options, "charuco:7x5:50mm")
    assert "cam3 is left out" in result.stderr
    assert "it started 0.60" in result.stdout
    found, true = Rig.load(tmp_path / "rig.toml"), rig.only(["cam0", "cam1", "cam2"])
    change = between_cameras([(found[name], true[name]) for name in true])
    assert change.scale == pytest.approx(1, abs=0.004)
    assert (errors(found, true, change) < (0.3, 0.003)).all()
    assert "squares of 50 mm" in found.scale_from


@needs_shared
def test_real_boards_give_caliscopes_calibration(tmp_path):
    by_board(report := Report(), tmp_path)
    assert not report.missed
