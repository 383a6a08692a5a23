"""Commands that use the results of a run."""

import re
import sys
from collections.abc import Callable
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from steadypose.cli.options import (
    VIEW_ADDRESS,
    End,
    Fps,
    Pattern,
    People,
    Result,
    Start,
    ViewAddress,
    ViewCertificate,
    Zone,
)
from steadypose_common.errors import InputError

app = typer.Typer()

Videos = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Its videos or pictures. By default where they were.")
]


class Format(str, Enum):
    TRC = "trc"
    C3D = "c3d"
    BVH = "bvh"
    GLB = "glb"
    FBX = "fbx"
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
            help="TRC, C3D and CSV have markers; BVH, GLB and FBX skeletons; MOT joint angles, and "
            "UNCERTAINTY "
            "how far off they may be; GAIT events and strides; and PLY the hull. Repeat it for several.",
        ),
    ],
    character: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[ID=]FILE", help="For GLB and FBX: your own glb, VRM or FBX character. Repeat it."
        ),
    ] = None,
    bones: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table that names a character's bones.")
    ] = None,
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
    start: Start = None,
    end: End = None,
    person: People = None,
    zone: Zone = None,
    frame: Annotated[list[int] | None, typer.Option(help="For PLY. Repeat it. By default the first.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace earlier exports.")] = False,
) -> None:
    """Write the people as files for other tools, into DIR/export."""
    from steadypose.core.selection import Selection
    from steadypose.offline.options import InputOptions
    from steadypose.outputs.export.files import export
    from steadypose.outputs.export.tracks import Cleaning

    selection = Selection.parse(person or [], zone)
    cleaning, span = (
        Cleaning(cutoff, max_gap, rate, motion, keep_unsound),
        InputOptions(start=start, end=end).span,
    )
    formats, characters = [it.value for it in format], None
    if character or bones:
        from steadypose.outputs.export.character import characters_of

        if not (character and {"glb", "fbx"} & set(formats)):
            raise InputError("--bones needs --character, and that needs --format glb or --format fbx")
        characters = characters_of(character, bones)
    _for_each(
        run,
        lambda own: export(
            own, formats, selection, cleaning, frame or (), span, overwrite=overwrite, characters=characters
        ),
    )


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
    task: Annotated[
        str | None,
        typer.Option(
            help="walking, running, squat, sit-to-stand, jump or other. By default the run's name says."
        ),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier report.")] = False,
) -> None:
    """Write a page about a run: its coverage, each camera's error, its repairs, and each person's
    movement.
    """
    from steadypose.outputs.report import report_of
    from steadypose.outputs.tasks.analysis import TASKS, task_named
    from steadypose.runs.folder import REPORT, publish, scratch_in
    from steadypose.runs.reading.run import StoredRun

    if task and not task_named(task):
        raise InputError(f"--task takes one of {', '.join(TASKS)}, and not {task}")

    def write(path: Path) -> list[Path]:
        # A folder that is merely called `run` says nothing of running.
        name = task or re.sub(r"(?i)\bruns?(?![a-z])", "", path.resolve().stem)
        page = report_of(StoredRun(path, strict=False), task_named(name) or "walking")
        out = path / REPORT if path.is_dir() else path.with_suffix(".html")
        with scratch_in(out.parent) as scratch:
            (draft := Path(scratch, REPORT)).write_text(page, "utf-8")
            publish(path, {draft: out}, overwrite=overwrite)
        return [out]

    _for_each(run, write)


def _for_each(path: Path, write: Callable[[Path], list[Path]]) -> None:
    """Write for one run, or for each in a batch's folder, and name the files. A failure stops no other."""
    from steadypose.runs.folder import runs_in

    runs, failed = runs_in(path), 0
    for run in runs:
        try:
            print(*write(run), sep="\n")
        except InputError as error:
            if runs == [path]:
                raise
            failed += 1
            print(f"{run} failed: {error}", file=sys.stderr)
    if failed:
        raise InputError(f"{failed} of {len(runs)} runs failed")
