"""Commands that use the results of a run."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from steadypose.cli.options import (
    VIEW_ADDRESS,
    Fps,
    Pattern,
    People,
    Result,
    ViewAddress,
    ViewCertificate,
    Zone,
)

app = typer.Typer()

Videos = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Its videos or pictures. By default where they were.")
]


class Format(str, Enum):
    TRC = "trc"
    C3D = "c3d"
    BVH = "bvh"
    GLB = "glb"
    MOT = "mot"
    UNCERTAINTY = "uncertainty"
    GAIT = "gait"
    CSV = "csv"
    PLY = "ply"


@app.command()
def export(
    run: Result,
    format: Annotated[
        list[Format],
        typer.Option(
            case_sensitive=False,
            help="TRC, C3D and CSV have markers; BVH and GLB skeletons; MOT joint angles, and UNCERTAINTY "
            "how far off they may be; GAIT events and strides; and PLY the hull. Repeat it for several.",
        ),
    ],
    cutoff: Annotated[
        float, typer.Option(min=0, max=1000, metavar="HZ", help="Of the zero-lag filter; 0 for none.")
    ] = 6.0,
    max_gap: Annotated[
        float, typer.Option(min=0, max=60, metavar="SECONDS", help="Fill gaps up to this long.")
    ] = 0.3,
    motion: Annotated[
        bool, typer.Option("--motion", help="Fill longer gaps from each person's own gait.")
    ] = False,
    rate: Annotated[
        float | None, typer.Option(min=1, max=2000, help="Frames a second. By default the run's.")
    ] = None,
    keep_unsound: Annotated[
        bool, typer.Option("--keep-unsound", help="Keep frames whose people may be in the wrong place.")
    ] = False,
    person: People = None,
    zone: Zone = None,
    frame: Annotated[list[int] | None, typer.Option(help="For PLY. Repeat it. By default the first.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace earlier exports.")] = False,
) -> None:
    """Write the people as files for other tools, into DIR/export."""
    from steadypose.core.selection import Selection
    from steadypose.outputs.export.files import export
    from steadypose.outputs.export.tracks import Cleaning

    selection = Selection.parse(person or [], zone)
    for path in export(
        run,
        [it.value for it in format],
        selection,
        Cleaning(cutoff, max_gap, rate, motion, keep_unsound),
        frame or (),
        overwrite=overwrite,
    ):
        print(path)


@app.command()
def preview(
    run: Result,
    videos: Videos = None,
    fps: Fps = None,
    pattern: Pattern = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier preview.")] = False,
) -> None:
    """Draw the people over the cameras' own pictures, into DIR/preview.mp4."""
    from steadypose.cli.previewing import write_preview

    print(write_preview(run, videos, fps, pattern, overwrite=overwrite))


@app.command()
def view(
    run: Result,
    videos: Videos = None,
    view_address: ViewAddress = VIEW_ADDRESS,
    view_certificate: ViewCertificate = None,
) -> None:
    """Show a result or a recording in a browser, with a timeline, until interrupted."""
    from steadypose.outputs.viewer.replay import play

    play(run, videos, view_address, view_certificate)


@app.command()
def report(
    run: Result,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier report.")] = False,
) -> None:
    """Write a page about a run: its coverage, each camera's error over time, its repairs, and gait."""
    from steadypose.outputs.report import report_of
    from steadypose.runs.folder import REPORT, publish, scratch_in
    from steadypose.runs.reading.run import StoredRun

    page, out = (
        report_of(StoredRun(run, strict=False)),
        run / REPORT if run.is_dir() else run.with_suffix(".html"),
    )
    with scratch_in(out.parent) as scratch:
        (draft := Path(scratch, REPORT)).write_text(page, "utf-8")
        publish(run, {draft: out}, overwrite=overwrite)
    print(out)
