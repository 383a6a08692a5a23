"""`steadypose calibrate --board`."""

import itertools
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from steadypose.calibrate.boards import Board, Corners, lens_from
from steadypose.calibrate.from_board import calibrated_by_board
from steadypose.cli.summary import NOTABLE_DELAY_S
from steadypose.core.rig import Rig
from steadypose.geometry.camera import rescaled
from steadypose.offline.options import InputOptions
from steadypose.offline.self_calibration import unposed_rig
from steadypose.offline.take_files import TakeFiles
from steadypose.offline.videos import DetectionJob, open_footage
from steadypose_common.errors import InputError
from steadypose_common.progress import progress_bars

LOOKS_HZ = 15.0
"""The board is sought about so often."""
LONGEST_S = 180.0
"""At most so much of each video is searched."""


def calibrate_by_board(
    take: Path, board: Board, intrinsics: Path | None, out: Path, options: InputOptions
) -> None:
    if not board.charuco:
        raise InputError(
            "a chessboard looks the same from both ends, so it cannot place cameras: use a ChArUco board"
        )
    if options.height or options.distance or options.axes or options.floor:
        raise InputError("a board sets the scale itself, and `steadypose rig align` the floor and the axes")
    known = Rig.load(intrinsics, posed=False).renamed(options.names) if intrinsics else None
    files = TakeFiles(take, None, options)
    if not files.detection_jobs(None):
        raise InputError(f"{take} holds no videos or pictures in which to find a board")
    rig = unposed_rig(files, known)
    jobs, starts = files.detection_jobs(rig), files.heard_delays(rig) if options.sync else {}
    sightings = _sightings(board, jobs, rig)
    seeing = [name for name, own in sightings.items() if own]
    unknown, lenses = [name for name in seeing if name not in (known or {})], dict(rig)
    try:
        for name in unknown:
            try:
                lenses[name] = lens_from(name, rig[name].size, [it for _, it in sightings[name]]).camera
            except InputError as error:
                raise InputError(f"{name}: {error}; or give its lens with --intrinsics") from None
        timed = Rig(replace(it, delay=starts.get(name, 0.0)) for name, it in lenses.items())
        found = calibrated_by_board(timed, board, sightings, unknown)
    except InputError as error:
        raise InputError(f"{take}: {error}") from None
    found.rig.holding(replace(it, delay=0.0) for it in found.rig.values()).save(out)
    for name in sorted(jobs.keys() - found.rig.keys()):
        print(f"{name} is left out, since it does not see the board with another camera.", file=sys.stderr)
    for name, camera in found.rig.items():
        late = f"; it started {abs(camera.delay):.3f} s {'early' if camera.delay > 0 else 'late'}"
        fit = f"the board in {len(sightings[name])} pictures, median error {found.errors_px[name]:.2f} px"
        print(f"{name}: {fit}{late * (abs(camera.delay) > NOTABLE_DELAY_S)}")
    print(f"The scale comes from {found.rig.scale_from}.")
    print("Up is a guess from how the cameras are mounted, and there is no floor: `rig align` sets both.")
    print(f"Saved {out}")


def _sightings(
    board: Board, jobs: dict[str, DetectionJob], rig: Rig
) -> dict[str, list[tuple[float, Corners]]]:
    """By camera, each time at which the board is seen, with its corners in calibrated pixels."""
    progress = progress_bars()

    def found(name: str) -> list[tuple[float, Corners]]:
        source, own = open_footage(jobs[name].footage, jobs[name].input_options.fps), replace(board)
        stride, scale = max(round(source.frame_rate / LOOKS_HZ), 1), rig[name].scale_from(source.size)
        pictures = itertools.takewhile(lambda it: it.time_ns < 1e9 * LONGEST_S, source.pictures)
        return [
            (it.time_ns / 1e9, corners._replace(pixels=rescaled(corners.pixels, scale)))
            for it in itertools.islice(
                progress.track(pictures, source.length, description=name), 0, None, stride
            )
            if (corners := own.find(it.image))
        ]

    with progress, ThreadPoolExecutor() as pool:
        return dict(zip(jobs, pool.map(found, jobs), strict=True))
