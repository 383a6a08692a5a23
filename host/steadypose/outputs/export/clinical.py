"""The body for a gait lab: joint angles as an OpenSim motion, and events and strides as tables."""

import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from steadypose.geometry.humanoid import ANKLES, HEELS, TOES
from steadypose.outputs.export.fitting import FittedBlock, FittedTrack
from steadypose.outputs.export.omissions import Omissions
from steadypose.outputs.export.tables import table
from steadypose.outputs.export.tracks import Trajectory
from steadypose.outputs.gait.angles import PLACES, Goniometer, fixed_by
from steadypose.outputs.gait.strides import GaitEvent, Stride, Walk, find_gait
from steadypose.outputs.gait.uncertainty import uncertainties
from steadypose_common.arrays import Flags, Floats


class Gait(NamedTuple):
    events: list[GaitEvent]
    strides: list[Stride]
    times: Floats
    angles: dict[str, Floats]
    """Those that were asked for and that the person's joints fix are here, with NaN where unmeasured."""
    feet_seen: Flags
    """(times, 2) for the left and the right foot."""


def _readings(fitted: FittedTrack, names: list[str]) -> Iterator[tuple[FittedBlock, Floats]]:
    """Each block, with the (2, frames, names) angles and their uncertainties. What nobody saw is NaN."""
    goniometer = Goniometer(fitted.physique)
    for block in fitted:
        readings = np.empty((2, len(block.steps), len(names)))
        if names:
            both = goniometer.read(block.pose), uncertainties(block.deviations, block.seen)
            readings[:] = [np.column_stack([own[name] for name in names]) for own in both]
            readings[:, np.isnan(readings[1]) | ~(block.present & block.is_trusted)[:, None]] = np.nan
        yield block, readings


def gait_of(track: Trajectory, angles: Collection[str] = ()) -> Gait:
    fitted, names = FittedTrack(track), [it for it in fixed_by(track.seen) if it in angles]
    parts, values = list[Walk](), list[Floats]()
    for (steps, pose, _, seen, *_), readings in _readings(fitted, names):
        hips, axes = pose.places[:, 0].copy(), pose.rotations[:, 0].copy()
        is_seen = seen[:, ANKLES] & (seen[:, HEELS] | ~track.seen[HEELS])  # Some networks have no heels.
        parts.append(
            Walk(track.grid.times(steps), hips, axes, pose.joints[:, HEELS], pose.joints[:, TOES], is_seen)
        )
        values.append(readings[0])
    if not parts:
        return Gait([], [], np.empty(0), {}, np.empty((0, 2), bool))
    walk = Walk(*map(np.concatenate, zip(*parts, strict=True)))
    columns = dict(zip(names, np.concatenate(values).T, strict=True))
    return Gait(*find_gait(walk, fitted.physique.leg_m), walk.times, columns, walk.seen)


def angles_at(track: Trajectory, times: Floats) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """The angles that the person's joints fix at these times, and their uncertainties."""
    names = [it for it in fixed_by(track.seen) if it not in PLACES]
    blocks = [(track.grid.times(it.steps), own) for it, own in _readings(FittedTrack(track), names)]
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
    gait = gait_of(track)
    omissions.add(gait.feet_seen)
    tables: dict[str, tuple[tuple[str, ...], list[GaitEvent] | list[Stride]]] = {
        "events": (GaitEvent._fields, gait.events),
        "strides": (Stride._fields, gait.strides),
    }
    for kind, (titles, rows) in tables.items():
        cells = ([it if isinstance(it, str) else f"{it:.4f}" for it in row] for row in (titles, *rows))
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
        for block, readings in _readings(FittedTrack(track), names):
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
