"""The body for a gait lab: joint angles as an OpenSim motion, and events and strides as tables."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from steadypose.geometry.humanoid import ANKLES, HEELS, TOES
from steadypose.outputs.export.fitting import FittedBlock, FittedTrack
from steadypose.outputs.export.omissions import Omissions
from steadypose.outputs.export.tables import table
from steadypose.outputs.export.tracks import Trajectory
from steadypose.outputs.gait.angles import PLACES, Goniometer, fixed_by
from steadypose.outputs.gait.strides import Gait, GaitEvent, Stride, Walk, find_gait
from steadypose.outputs.gait.uncertainty import uncertainties
from steadypose_common.arrays import Floats

STRIDE_COLUMNS = Stride._fields[:7]


def readings_of(fitted: FittedTrack, names: list[str]) -> Iterator[tuple[FittedBlock, Floats]]:
    """Each block, with the (2, frames, names) angles and their uncertainties. What nobody saw is NaN."""
    goniometer = Goniometer(fitted.physique)
    for block in fitted:
        readings = np.empty((2, len(block.steps), len(names)))
        if names:
            both = goniometer.read(block.pose), uncertainties(block.deviations, block.seen)
            readings[:] = [np.column_stack([own[name] for name in names]) for own in both]
            readings[:, np.isnan(readings[1]) | ~(block.present & block.is_trusted)[:, None]] = np.nan
        yield block, readings


def walk_in(track: Trajectory, block: FittedBlock) -> Walk:
    pose, seen = block.pose, block.seen
    is_seen = seen[:, ANKLES] & (seen[:, HEELS] | ~track.seen[HEELS])  # Some networks have no heels.
    hips, axes = pose.places[:, 0].copy(), pose.rotations[:, 0].copy()
    return Walk(
        track.grid.times(block.steps), hips, axes, pose.joints[:, HEELS], pose.joints[:, TOES], is_seen
    )


def gait_of(track: Trajectory, omissions: Omissions | None = None) -> Gait:
    fitted = FittedTrack(track)
    if not (parts := [walk_in(track, it) for it in fitted]):
        return Gait([], [], "two cameras never saw both hips or both shoulders")
    walk = Walk(*map(np.concatenate, zip(*parts, strict=True)))
    if omissions:
        omissions.add(walk.seen)
    return find_gait(walk, fitted.physique.leg_m)


def angles_at(track: Trajectory, times: Floats) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """The angles that the person's joints fix at these times, and their uncertainties."""
    names = [it for it in fixed_by(track.seen) if it not in PLACES]
    blocks = [(track.grid.times(it.steps), own) for it, own in readings_of(FittedTrack(track), names)]
    if not blocks:
        return {}, {}
    stamps, readings = np.hstack([it[0] for it in blocks]), np.concatenate([it[1] for it in blocks], axis=1)
    # Rounding keeps a frame that lies on the grid clear of a neighbour that is NaN.
    places = np.interp(times, stamps, np.arange(len(stamps))).round(2)
    angles, widths = (
        {name: np.interp(places, np.arange(len(stamps)), it) for name, it in zip(names, own.T, strict=True)}
        for own in readings
    )
    return angles, widths


def write_gait(track: Trajectory, path: Path, omissions: Omissions) -> None:
    gait = gait_of(track, omissions)
    omissions.notes += [f"{track.name} has no stride, since {gait.why_none}."] * (not gait.strides)
    tables: dict[str, tuple[tuple[str, ...], list[GaitEvent] | list[Stride]]] = {
        "events": (GaitEvent._fields, gait.events),
        "strides": (STRIDE_COLUMNS, gait.strides),
    }
    for kind, (titles, rows) in tables.items():
        cells = (
            [it if isinstance(it, str) else f"{it:.4f}" for it in row[: len(titles)]]
            for row in (titles, *rows)
        )
        text = "".join(",".join(row) + "\n" for row in cells)
        path.with_suffix(f".{kind}.csv").write_text(text, encoding="ascii", newline="")


def write_mot(track: Trajectory, path: Path, omissions: Omissions) -> None:
    _write_storage(track, path, omissions, "Coordinates", 0)


def write_uncertainty(track: Trajectory, path: Path, omissions: Omissions) -> None:
    _write_storage(track, path.with_name(f"{path.name}.sto"), omissions, "Uncertainties", 1)


def _write_storage(track: Trajectory, path: Path, omissions: Omissions, title: str, part: int) -> None:
    """One part of the readings as an OpenSim table. It has no rows for the times when the person was gone."""
    names, sizes = fixed_by(track.seen), list[int]()
    is_ever_measured = np.zeros(len(names), bool)
    with tempfile.TemporaryFile(dir=path.parent) as waiting:
        for block, readings in readings_of(FittedTrack(track), names):
            np.save(waiting, track.grid.times(block.steps)[block.present])
            np.save(waiting, values := readings[part, block.present])
            sizes.append(len(values))
            omissions.add(np.isfinite(values))
            is_ever_measured |= np.isfinite(values).any(axis=0)
        if not sum(sizes):
            return
        titles = ["time", *np.compress(is_ever_measured, names)]
        header = [title, "version=1", f"nRows={sum(sizes)}", f"nColumns={len(titles)}", "inDegrees=yes"]
        header += [f"The scale comes from {track.scale_from}.".replace("=", " ")] * bool(track.scale_from)
        with path.open("w", encoding="ascii", errors="replace", newline="") as file:
            file.write("\n".join([*header, "endheader", "\t".join(titles), ""]))
            waiting.seek(0)
            for _ in sizes:
                columns = [np.load(waiting), np.load(waiting)[:, is_ever_measured]]
                file.write(table(columns, ["%.6f", "%.4f"], "\t").replace("nan", "NaN"))
