"""A stored run in, files for other tools out."""

import math
import sys
import tempfile
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from steadypose.core.selection import Selection
from steadypose.formats import blender
from steadypose.outputs.export.omissions import Omissions, remarks
from steadypose.outputs.export.tracks import Cleaning, Trajectory, gather
from steadypose.runs.folder import EXPORTS, publish, scratch_in
from steadypose.runs.reading.run import StoredRun
from steadypose.runs.reading.states import ROUNDING_S
from steadypose_common.errors import InputError
from steadypose_common.text import file_name

if TYPE_CHECKING:
    from steadypose.outputs.export.character import Character

WRITERS = {
    "trc": "markers",
    "csv": "markers",
    "c3d": "c3d",
    "bvh": "bvh",
    "mot": "clinical",
    "uncertainty": "clinical",
    "gait": "clinical",
}
"""Each format's `write_FORMAT` is in this module. Only one is imported, since all would take longer than an
export.
"""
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
    characters: "Mapping[int | None, Character] | None" = None,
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
        if absent := sorted(
            it for it in characters or () if it and all(it != own.id for own in named.values())
        ):
            raise InputError(
                f"--character names person {absent[0]}, who is not among those of {path} that are exported"
            )
        for format in dict.fromkeys(formats):
            before = set(drafts.iterdir())
            if format == "ply":
                from steadypose.outputs.export.hulls import write_hulls

                write_hulls(run, list(frames), selection, drafts)
            else:
                _write_people(
                    format, named, drafts, by_format.setdefault(format, Omissions()), characters or {}
                )
            if set(drafts.iterdir()) == before:
                raise InputError(
                    f"{path} shows nobody's two hips or two shoulders, so no skeleton can be fitted"
                )
        targets = {draft: folder / draft.name for draft in sorted(drafts.iterdir())}
        publish(path, targets, overwrite=overwrite)
    for remark in remarks(named.values(), by_format):
        print(remark, file=sys.stderr)
    for track in named.values() if {"bvh", "glb", "fbx"} & set(formats) else ():
        if track.floor_m:
            words = (
                f"The floor is at z = {track.floor_m} m by the feet of {track.name}, and at 0 in BVH and glb."
            )
            print(words, file=sys.stderr)
    if run.scale_from:
        print(f"The scale comes from {run.scale_from}.", file=sys.stderr)
    return list(targets.values())


def _write_people(
    format: str,
    named: dict[str, Trajectory],
    folder: Path,
    omissions: Omissions,
    characters: "Mapping[int | None, Character]",
) -> None:
    if format == "fbx":
        blender.program()  # It is looked for before the work is done.
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            _write_people("glb", named, Path(scratch), omissions, characters)
            for glb in Path(scratch).iterdir():
                blender.convert(
                    glb, folder / glb.with_suffix(".fbx").name, next(iter(named.values())).grid.rate
                )
        return
    if format == "glb":
        from steadypose.outputs.export.character import write_character
        from steadypose.outputs.export.glb import write_glb

        cast = {name: characters.get(it.id, characters.get(None)) for name, it in named.items()}
        write_glb((named[name] for name, it in cast.items() if not it), folder / SCENE, omissions)
        for name, character in cast.items():
            if character:
                write_character(named[name], character, folder / f"{name}.glb", omissions)
        return
    write = getattr(import_module(f"{__package__}.{WRITERS[format]}"), f"write_{format}")
    for name, track in named.items():
        write(track, folder / f"{name}.{format}", omissions)


def _named(run: Path, tracks: list[Trajectory], selection: Selection, when: str) -> dict[str, Trajectory]:
    where = " in the zone" * (selection.zone is not None) + when
    if absent := sorted(selection.names.keys() - {track.id for track in tracks}):
        raise InputError(f"{run} has no person {absent[0]}{where}: `steadypose report` shows who is there")
    if not tracks:
        raise InputError(f"{run} has nobody{where}")
    if len({track.name.casefold() for track in tracks}) < len(tracks):
        raise InputError("two people have one name, and would share a file: name them differently")
    return {file_name(track.name): track for track in tracks}
