"""Commands that make results from recordings."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from steadypose.cli.help import GroupedOptions
from steadypose.cli.options import (
    VIEW_ADDRESS,
    Distance,
    End,
    FloorHeight,
    Fps,
    Heads,
    Height,
    Map,
    Models,
    Motion,
    MotionModel,
    Network,
    Overwrite,
    Pattern,
    Repair,
    Shape,
    Size,
    Skeleton,
    Space,
    Start,
    Sync,
    Trust,
    Unit,
    Up,
    ViewAddress,
    Voxel,
    WorldAxes,
    options_in,
)

app = typer.Typer()

Fast = Annotated[
    bool, typer.Option("--fast", help="Skip the second look at the videos, at some cost in accuracy.")
]
Cutoff = Annotated[
    float,
    typer.Option(
        min=0, max=1000, metavar="HZ", help="Where smoothing begins. Raise it for sprints and throws."
    ),
]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, whose workers see the same files.")
]


class MethodName(str, Enum):
    DEFAULT = "default"
    PAPER = "paper"
    GEOMETRY = "geometry"
    APPEARANCE = "appearance"


class SampleFootage(str, Enum):
    TWO_PEOPLE = "two-people"
    ONE_PERSON = "one-person"


@app.command()
def demo(
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where results go. By default a new steadypose-demo folder."),
    ] = None,
    footage: Annotated[
        SampleFootage, typer.Option(help="Which sample take to play.")
    ] = SampleFootage.TWO_PEOPLE,
    bump: Annotated[
        str | None, typer.Option(metavar="CAMERA", help="Knock this camera in mid-take, such as cam02.")
    ] = None,
    view: Annotated[
        bool, typer.Option("--view", help="Watch in a browser, and then knock cameras yourself.")
    ] = False,
    view_address: ViewAddress = VIEW_ADDRESS,
    overwrite: Overwrite = False,
) -> None:
    """Run a host and four devices on sample footage, and make a preview video."""
    from steadypose.cli.demo import run_demo

    run_demo(out, footage.value, bump, view_address if view else None, overwrite=overwrite)


@app.command()
def sample(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder for the videos.")],
    footage: Annotated[SampleFootage, typer.Option(help="Which sample take.")] = SampleFootage.TWO_PEOPLE,
) -> None:
    """Fetch four sample videos and their calibration, to try the other commands on."""
    from steadypose.cli.demo import copy_footage

    copy_footage(footage.value, folder)


@app.command(cls=GroupedOptions)
def process(
    context: typer.Context,
    takes: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...",
            help="A folder of videos, pictures or OpenPose folders, or an .mcap. Or several.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where results go.")],
    calibration: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A file or folder, from any tool. By default the people give one."),
    ] = None,
    fps: Fps = None,
    start: Start = None,
    end: End = None,
    causal: Annotated[
        bool, typer.Option("--causal", help="Use no later frames, as a live host does.")
    ] = False,
    fast: Fast = False,
    cutoff: Cutoff = 6.0,
    method: Annotated[
        MethodName, typer.Option(help="Ours, or the paper's method or one of its baselines.")
    ] = MethodName.DEFAULT,
    repair: Repair = True,
    trust_calibration: Trust = None,
    sync: Sync = True,
    height: Height = None,
    distance: Distance = None,
    axes: WorldAxes = None,
    floor: FloorHeight = None,
    overwrite: Overwrite = False,
    network: Network = "blazepose",
    every_frame: Annotated[
        bool, typer.Option("--every-frame", help="Run the network on every frame, also where little moves.")
    ] = False,
    models: Models = None,
    pattern: Pattern = None,
    map: Map = None,
    size: Size = None,
    skeleton: Skeleton = None,
    unit: Unit = None,
    up: Up = None,
    shape: Shape = None,
    background: Annotated[
        str | None,
        typer.Option(
            metavar="DIR|GLOB", help="The empty room, for silhouettes: a take, or this one's files."
        ),
    ] = None,
    masks: Annotated[bool, typer.Option("--masks", help="The pictures are silhouettes already.")] = False,
    voxel: Voxel = None,
    space: Space = None,
    hands: Annotated[
        bool, typer.Option("--hands", help="Also capture wrists and fingers. Cameras must be near.")
    ] = False,
    heads: Heads = None,
    head_model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="From `steadypose train heads`.")
    ] = None,
    motion: Motion = None,
    motion_model: MotionModel = None,
    cluster: Cluster = None,
) -> None:
    """Turn videos from two or more cameras into tracked 3D people.

    Most takes need only: steadypose process VIDEOS --height METRES --out RESULTS
    """
    from steadypose.cli.processing import process_takes

    process_takes(takes, calibration, out, *options_in(context, takes[0]), cluster, overwrite=overwrite)


@app.command()
def study(
    context: typer.Context,
    folder: Annotated[
        Path,
        typer.Argument(metavar="FOLDER", help="It holds participants.csv, and videos in PARTICIPANT/TRIAL/."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where results go.")],
    calibration: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="One for all trials. By default the people give one for each set-up."
        ),
    ] = None,
    fast: Fast = False,
    cutoff: Cutoff = 6.0,
    fps: Fps = None,
    size: Size = None,
    sync: Sync = True,
    network: Network = "blazepose",
    models: Models = None,
    cluster: Cluster = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace tables that you have changed.")
    ] = False,
) -> None:
    """Turn a study's trials into one table for statistics, and a page that compares them."""
    from steadypose.cli.studying import run_study

    run_study(folder, out, calibration, *options_in(context), cluster, overwrite=overwrite)
