"""Each command that ends by itself, and its inputs at any multiple of the usual size."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.exporting.takes import exported, scene_of, write_scenes
from benchmarks.waiting.takes import CALIBRATION, RATE, openpose_take
from steadypose import Rig
from steadypose.calibrate.boards import Board
from steadypose.core.scene import Event
from steadypose.geometry.camera import rotation_matrix
from steadypose.geometry.humanoid import ADULT
from steadypose.live.authority import CAMERA, Authority
from steadypose.runs.repair_history import RepairHistory
from steadypose.simulation import ring_rig
from steadypose_device.capture.video import write_video

TAKE_S = 30
CLIP_S = 0.5
BOARD = "charuco:7x6:40mm"
TAKE = f"--calibration ../take/{CALIBRATION} --fps {RATE}"


class Command(NamedTuple):
    name: str
    usual: str
    """What is ten times as large in the second run."""
    line: str
    """It runs in a folder beside its inputs, after those that come before it."""
    is_new: bool = False
    """This says whether release 0.1.0 lacks it."""
    first: str = ""
    """A command that makes its input."""


def commands(size: int) -> list[Command]:
    take, across = f"{TAKE_S} s", round(7 * size**0.5)
    return [
        Command("--help", "the same", "--help"),
        Command("process", take, f"process ../take {TAKE} --out run"),
        Command("process --causal", take, f"process ../take {TAKE} --causal --out causal"),
        Command("process, a recording", take, "process run/recording.mcap --out again"),
        Command(
            "process, no calibration", take, f"process ../take --fps {RATE} --size 1920x1080 --out own", True
        ),
        *(
            Command(f"export --format {it}", take, f"export run --format {it}", it in ("glb", "mot", "gait"))
            for it in ("trc", "csv", "c3d", "bvh", "glb", "mot", "gait")
        ),
        Command(
            "export --character",
            take,
            "export run --format glb --character ../character.glb --overwrite",
            True,
        ),
        Command("study", "2 trials of 5 s", f"study ../study {TAKE} --out study", True),
        Command("report", take, "report run"),
        Command(
            "preview",
            f"{CLIP_S} s",
            "preview clip --videos ../videos",
            True,
            f"process ../clip {TAKE} --out clip",
        ),
        Command("train motion", take, "train motion run --out gait.npz"),
        Command(
            "calibrate", take, f"calibrate ../take --intrinsics ../lenses.toml --fps {RATE} --out found.toml"
        ),
        Command("intrinsics", "15 pictures", f"intrinsics ../board.mp4 --board {BOARD} --out lens.toml"),
        Command("board", "49 squares", f"board charuco:{across}x{across}:40mm --out board.png"),
        Command("rig show", "4 cameras", "rig show ../many.toml"),
        Command("rig check", take, f"rig check ../take/{CALIBRATION} ../take --fps {RATE}"),
        Command("rig convert", "4 cameras", "rig convert ../many.toml --out converted.toml"),
        Command("rig align", "8 points", f"rig align ../take/{CALIBRATION} ../points.csv --out aligned.toml"),
        Command("rig history", "10 repairs", "rig history repairs"),
        Command("rig undo", "10 repairs", "rig undo repairs --all"),
        Command("keys init", "the same", "keys init new-keys"),
        Command("keys enrol", "4 members", "keys enrol keys --subscriber robot --out robot.pem"),
        Command("keys list", "4 members", "keys list keys"),
        Command("keys revoke", "4 members", "keys revoke keys robot"),
    ]


def write_inputs(folder: Path, size: int) -> None:
    rig, rng = Rig.load(openpose_take(folder / "take", TAKE_S * size) / CALIBRATION), np.random.default_rng(0)
    rest = ADULT.at_rest().joints[0]
    openpose_take(folder / "clip", CLIP_S * size)
    for number in range(2 * size):
        openpose_take(folder / "study" / "P1" / f"walk {number}", 5)
    (folder / "study" / "participants.csv").write_text("name,height\nP1,1.75\n")
    figure = write_scenes(folder / "figure", [scene_of(it / RATE, {1: (rest, rest)}) for it in range(9)])
    exported(figure, "glb").rename(folder / "character.glb")
    (folder / "videos").mkdir()
    for name in rig:
        grey = [np.full((360, 640, 3), 128, np.uint8)] * round(CLIP_S * size * RATE)
        write_video(folder / f"videos/{name}.mp4", grey, RATE)
    write_video(folder / "board.mp4", _waved_board(15 * size, rng), RATE)
    rig.save(folder / "lenses.toml")
    ring_rig(4 * size).save(folder / "many.toml")
    points = rng.uniform((-1, -1, 0), (1, 1, 1), (8 * size, 3))
    rows = [(*point, name, *camera.project(point)) for point in points for name, camera in rig.items()]
    lines = (",".join(map(str, row)) for row in [(*"xyz", "camera", *"uv"), *rows])
    (folder / "points.csv").write_text("\n".join(lines))


def write_changed_inputs(folder: Path, size: int) -> None:
    """Those that commands change, in the folder where they run."""
    rig, authority = Rig.load(folder.parent / "take" / CALIBRATION), Authority.create(folder / "keys")
    for number in range(4 * size):
        authority.enrol(CAMERA, f"cam{number}", folder / f"cam{number}.pem")
    (folder / "repairs").mkdir()
    events = [Event(time, "cam0", "repaired", {"turn_deg": 1.0, "shift_m": 0.0}) for time in range(10 * size)]
    RepairHistory(folder / "repairs", rig).keep(events, rig)


def _waved_board(count: int, rng: np.random.Generator) -> Iterator[np.typing.NDArray[np.uint8]]:
    sheet, lens = Board.parse(BOARD).drawn(40), np.array([[500, 0, 320], [0, 500, 180], [0, 0, 1]])
    centred = np.array([[1, 0, -sheet.shape[1] / 2], [0, 1, -sheet.shape[0] / 2], [0, 0, 1]])
    for _ in range(count):
        pose = rotation_matrix(rng.normal(0, (0.35, 0.35, 0.2))).copy()
        pose[:, 2] = rng.uniform((-150, -50, 600), (150, 50, 700))
        picture = cv2.warpPerspective(sheet, lens @ pose @ centred, (640, 360), borderValue=(128,))
        yield np.dstack([picture] * 3)
