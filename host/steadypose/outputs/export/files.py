"""A stored run in, files for other tools out."""

import math
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from steadypose.core.selection import Selection
from steadypose.outputs.export.omissions import Omissions, remarks
from steadypose.outputs.export.tracks import Cleaning, Trajectory, gather
from steadypose.runs.folder import EXPORTS, publish, scratch_in
from steadypose.runs.reading.run import StoredRun
from steadypose.runs.reading.states import ROUNDING_S
from steadypose_common.errors import InputError
from steadypose_common.text import file_name

WRITERS = {
    "trc": "markers",
    "csv": "markers",
    "c3d": "c3d",
    "bvh": "bvh",
    "mot": "clinical",
    "uncertainty": "clinical",
    "gait": "clinical",
}
"""The module of each format's `write_FORMAT`. Only one is imported: all would take longer than an export."""
SCENE = "scene.glb"


def export(
    path: Path,
    formats: Sequence[str],
    selection: Selection,
    cleaning: Cleaning,
    frames: Sequence[int] = (),
    span: tuple[float, float] = (-math.inf, math.inf),
    *,
    overwrite: bool,
) -> list[Path]:
    """The files of all formats appear together, or not at all. `frames` are for meshes."""
    run = StoredRun(path)
    folder = path / EXPORTS if run.is_folder else path.with_name(f"{path.stem}-{EXPORTS}")
    with scratch_in(folder.parent) as scratch:
        (drafts := Path(scratch, EXPORTS)).mkdir()
        named, by_format = {}, dict[str, Omissions]()
        if set(formats) != {"ply"}:
            scenes = (it for it in run.scenes() if span[0] - ROUNDING_S <= it[1].time <= span[1] + ROUNDING_S)
            tracks = gather(scenes, selection, cleaning, Path(scratch), run.summary, run.scale_from)
            named = _named(
                path, tracks, selection, " between --start and --end" * any(map(math.isfinite, span))
            )
        for format in dict.fromkeys(formats):
            before = set(drafts.iterdir())
            if format == "ply":
                from steadypose.outputs.export.hulls import write_hulls

                write_hulls(run, list(frames), selection, drafts)
            else:
                _write_people(format, named, drafts, by_format.setdefault(format, Omissions()))
            if set(drafts.iterdir()) == before:
                raise InputError(
                    f"{path} shows nobody's two hips or two shoulders, so no skeleton can be fitted"
                )
        targets = {draft: folder / draft.name for draft in sorted(drafts.iterdir())}
        publish(path, targets, overwrite=overwrite)
    for remark in remarks(named.values(), by_format):
        print(remark, file=sys.stderr)
    for track in named.values() if {"bvh", "glb"} & set(formats) else ():
        if track.floor_m:
            words = (
                f"The floor is at z = {track.floor_m} m by the feet of {track.name}, and at 0 in BVH and glb."
            )
            print(words, file=sys.stderr)
    if run.scale_from:
        print(f"The scale comes from {run.scale_from}.", file=sys.stderr)
    return list(targets.values())


def _write_people(format: str, named: dict[str, Trajectory], folder: Path, omissions: Omissions) -> None:
    if format == "glb":
        from steadypose.outputs.export.glb import write_glb

        write_glb(named.values(), folder / SCENE, omissions)
        return
    write = getattr(import_module(f"{__package__}.{WRITERS[format]}"), f"write_{format}")
    for name, track in named.items():
        write(track, folder / f"{name}.{format}", omissions)


def _named(run: Path, tracks: list[Trajectory], selection: Selection, when: str) -> dict[str, Trajectory]:
    where = " in the zone" * (selection.zone is not None) + when
    if absent := sorted(selection.names.keys() - {track.id for track in tracks}):
        raise InputError(f"{run} has no person {absent[0]}{where}")
    if not tracks:
        raise InputError(f"{run} has nobody{where}")
    if len({track.name.casefold() for track in tracks}) < len(tracks):
        raise InputError("two people have one name, and would share a file")
    return {file_name(track.name): track for track in tracks}
