"""Commands that calibrate a rig."""

from pathlib import Path
from typing import Annotated

import typer

from steadypose.cli.options import (
    BOARD_HELP,
    Distance,
    FloorHeight,
    Fps,
    Height,
    Map,
    Models,
    Network,
    OutFile,
    Overwrite,
    Pattern,
    Size,
    Skeleton,
    Sync,
    Take,
    WorldAxes,
    input_options_of,
)
from steadypose.cli.summary import check_output

app = typer.Typer()


@app.command()
def calibrate(
    context: typer.Context,
    take: Take,
    out: OutFile,
    intrinsics: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The lenses of some cameras or all. Any poses in it are ignored."),
    ] = None,
    board: Annotated[
        str | None,
        typer.Option(metavar="SPEC", help=f"Calibrate by a board that is moved about. {BOARD_HELP}"),
    ] = None,
    fps: Fps = None,
    height: Height = None,
    distance: Distance = None,
    axes: WorldAxes = None,
    floor: FloorHeight = None,
    sync: Sync = True,
    new_frame: Annotated[
        bool, typer.Option("--new-frame", help="Give up the frame that `rig align` set.")
    ] = False,
    overwrite: Overwrite = False,
    network: Network = "blazepose",
    models: Models = None,
    pattern: Pattern = None,
    map: Map = None,
    size: Size = None,
    skeleton: Skeleton = None,
) -> None:
    """Find where the cameras are, and their lenses, from people who walk or from a board."""
    from steadypose.cli import first_calibration

    check_output(out, overwrite=overwrite)
    if board:
        from steadypose.calibrate.boards import Board
        from steadypose.cli.board_calibration import calibrate_by_board

        calibrate_by_board(take, Board.parse(board), intrinsics, out, input_options_of(context))
        return
    first_calibration.calibrate(take, intrinsics, out, input_options_of(context), new_frame=new_frame)


@app.command()
def intrinsics(
    take: Annotated[
        Path,
        typer.Argument(
            metavar="INPUT", help="A video (NAME.mp4), or a folder of videos or of image folders."
        ),
    ],
    board: Annotated[str, typer.Option(metavar="SPEC", help=BOARD_HELP)],
    out: OutFile,
    fisheye: Annotated[
        bool, typer.Option("--fisheye", help="For lenses wider than about 120 degrees.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Measure each camera's lens, from a board that is moved and tilted before it."""
    from steadypose.calibrate.boards import Board
    from steadypose.cli import first_calibration

    check_output(out, overwrite=overwrite)
    first_calibration.intrinsics(take, Board.parse(board), out, fisheye=fisheye)


@app.command()
def board(
    spec: Annotated[str, typer.Argument(metavar="SPEC", help=BOARD_HELP)],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where the PNG goes.")],
    overwrite: Overwrite = False,
) -> None:
    """Draw a board to print. Measure a square afterwards, since printers scale."""
    import cv2

    from steadypose.calibrate.boards import Board

    check_output(out, overwrite=overwrite)
    out.write_bytes(cv2.imencode(".png", Board.parse(spec).drawn(square_px=300))[1].tobytes())
