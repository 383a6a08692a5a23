"""Options that several commands share."""

from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from steadypose.offline.options import FusionOptions, InputOptions

VIEW_ADDRESS = "127.0.0.1:8080"

Units = Enum("Units", {name: name for name in ("m", "cm", "mm")}, type=str)  # type: ignore[misc]
Ups = Enum("Ups", {name: name for name in ("x", "-x", "y", "-y", "z", "-z")}, type=str)  # type: ignore[misc]

Calibration = Annotated[Path, typer.Argument(metavar="CALIBRATION", help="A file or folder, from any tool.")]
Unit = Annotated[Units | None, typer.Option(case_sensitive=False, help="The calibration's unit.")]
Up = Annotated[Ups | None, typer.Option(case_sensitive=False, help="The calibration's axis that points up.")]
Map = Annotated[
    list[str] | None,
    typer.Option(metavar="OLD=NEW", help="Rename one of the calibration's cameras. Repeat it."),
]
Skeleton = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="The layout of keypoint files, such as body25b. By default it is found."
    ),
]
Size = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[CAMERA=]WxH",
        help="Of the pictures that keypoint files came from. Repeat it if they differ.",
    ),
]
Pattern = Annotated[str | None, typer.Option(metavar="GLOB", help="Use only such files, as in 'frame*.jpg'.")]
Result = Annotated[Path, typer.Argument(metavar="INPUT", help="A run's folder, or an .mcap.")]
People = Annotated[list[str] | None, typer.Option(metavar="ID[=NAME]", help="Only this person. Repeat it.")]
Zone = Annotated[
    str | None,
    typer.Option(metavar="X,Y,X,Y", help="Only people inside: two opposite corners, or a polygon's."),
]
Credential = Annotated[
    Path | None, typer.Option(metavar="FILE", help="From `steadypose keys`, if the host has keys.")
]
ViewAddress = Annotated[
    str, typer.Option(metavar="ADDRESS", help="Where the viewer listens. Off loopback it uses TLS.")
]
ViewCertificate = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="The viewer's key and certificate, as PEM. By default it signs its own."
    ),
]
Take = Annotated[
    Path,
    typer.Argument(
        metavar="INPUT", help="A folder of videos (NAME.mp4), pictures or OpenPose folders, or an .mcap."
    ),
]
Fps = Annotated[
    float | None,
    typer.Option(
        min=0.01, max=2000, help="Frame rate of pictures or OpenPose input, or in place of videos' own."
    ),
]
Height = Annotated[
    str | None,
    typer.Option(
        metavar="[ID=]METRES", help="The main subject's height, or that person's, to set the scale."
    ),
]
WorldAxes = Annotated[
    str | None,
    typer.Option(
        metavar="facing|walk|CAMERA",
        help="Without a calibration: y runs as the subject mostly faces, or walks; or x points at a camera.",
    ),
]
FloorHeight = Annotated[
    float | None,
    typer.Option(metavar="METRES", help="Without a calibration: the height of what people stand on."),
]
Distance = Annotated[
    tuple[str, str, float] | None,
    typer.Option(metavar="CAMERA CAMERA METRES", help="Between two lenses, to set the scale."),
]
Start = Annotated[
    float | None, typer.Option(min=0, metavar="SECONDS", help="Leave out all before this time.")
]
End = Annotated[float | None, typer.Option(min=0, metavar="SECONDS", help="Leave out all after this time.")]
Sync = Annotated[bool, typer.Option(help="Find by how much the recordings' starts are apart.")]
OutFile = Annotated[Path, typer.Option("--out", metavar="FILE", help="Where the calibration goes.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results at --out.")]
Repair = Annotated[
    bool, typer.Option(help="Repair the calibration of a camera that has moved. If not, it is only left out.")
]
Trust = Annotated[
    bool | None,
    typer.Option(
        "--trust-calibration", help="Use every camera as it is calibrated, whatever the people show."
    ),
]
Models = Annotated[
    Path | None,
    typer.Option(
        envvar="STEADYPOSE_MODELS",
        metavar="DIR",
        help="Take the networks from this folder and download nothing.",
    ),
]
Address = Annotated[str, typer.Option(metavar="ADDRESS", help="Where the host listens.")]
Network = Annotated[
    str,
    typer.Option(
        help="For videos: blazepose, blazepose-heavy, rtmo, rtmpose, rtmpose-feet, none, or an Ultralytics "
        "ONNX file."
    ),
]
Shape = Annotated[bool | None, typer.Option("--shape", help="Build the visual hull from silhouettes.")]
Voxel = Annotated[
    float | None, typer.Option(min=1e-4, max=1, metavar="METRES", help="The hull's. By default 0.04.")
]
Space = Annotated[
    str | None,
    typer.Option(metavar="X,Y,Z,X,Y,Z", help="Opposite corners of the hull's box. By default the rig's."),
]
Heads = Annotated[bool | None, typer.Option("--heads", help="Give each person a head rotation.")]
Motion = Annotated[
    bool | None, typer.Option("--motion", help="Learn each person's gait, and fill in what no camera sees.")
]
MotionModel = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="From `train motion`. Follows one person by silhouettes alone."),
]
BOARD_HELP = (
    "Its kind, squares across and down, and their side: charuco:7x5:40mm or chessboard:10x7:25mm. "
    "Or Caliscope's charuco.toml."
)


def options_in(context: typer.Context, take: Path | None = None) -> tuple["InputOptions", "FusionOptions"]:
    """Those of the options of `process` that this command has."""
    from steadypose.offline.keywords import Keywords, options_of

    given = {name: getattr(value, "value", value) for name, value in context.params.items() if value != ()}
    given |= {name: list(given[name]) for name in ("map", "size") if given.get(name)}
    return options_of({name: it for name, it in given.items() if name in Keywords.__annotations__}, take)


def input_options_of(context: typer.Context) -> "InputOptions":
    return options_in(context)[0]
