"""The body fit for a gait lab: joint angles as an OpenSim motion, and events and strides as tables."""

import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np

from steadypose.geometry.humanoid import ANKLES, HEELS, TOES
from steadypose.outputs.export.fitting import FittedTrack
from steadypose.outputs.export.tables import table
from steadypose.outputs.export.tracks import Trajectory
from steadypose.outputs.gait.angles import NEEDS, PLACES, Goniometer, fixed_by
from steadypose.outputs.gait.strides import GaitEvent, Stride, Walk, find_gait
from steadypose_common.arrays import Floats


class Gait(NamedTuple):
    events: list[GaitEvent]
    strides: list[Stride]
    times: Floats
    angles: dict[str, Floats]
    """Those that were asked for, and that the person's joints fix."""


def gait_of(track: Trajectory, angles: Collection[str] = ()) -> Gait:
    fitted = FittedTrack(track)
    goniometer, names = Goniometer(fitted.physique), [it for it in fixed_by(track.seen) if it in angles]
    parts: list[Walk] = []
    readings: list[Floats] = []
    for steps, pose, _, seen in fitted:
        hips, axes = pose.places[:, 0].copy(), pose.rotations[:, 0].copy()
        feet = pose.joints[:, HEELS], pose.joints[:, TOES], seen[:, ANKLES]
        parts.append(Walk(track.grid.times(steps), hips, axes, *feet))
        if names:
            readings.append(np.array(list(map(goniometer.read(pose).__getitem__, names))))
    if not parts:
        return Gait([], [], np.empty(0), {})
    walk = Walk(*map(np.concatenate, zip(*parts, strict=True)))
    values = dict(zip(names, np.hstack(readings), strict=True)) if names else {}
    return Gait(*find_gait(walk, fitted.physique.leg_m), walk.times, values)


def angles_at(track: Trajectory, times: Floats) -> dict[str, Floats]:
    """The angles that the person's joints fix, at these times."""
    gait = gait_of(track, [name for name in NEEDS if name not in PLACES])
    return {name: np.interp(times, gait.times, values) for name, values in gait.angles.items()}


def write_gait(track: Trajectory, path: Path) -> None:
    gait = gait_of(track)
    tables: dict[str, tuple[tuple[str, ...], list[GaitEvent] | list[Stride]]] = {
        "events": (GaitEvent._fields, gait.events),
        "strides": (Stride._fields, gait.strides),
    }
    for kind, (titles, rows) in tables.items():
        cells = ([it if isinstance(it, str) else f"{it:.4f}" for it in row] for row in (titles, *rows))
        text = "".join(",".join(row) + "\n" for row in cells)
        path.with_suffix(f".{kind}.csv").write_text(text, encoding="ascii", newline="")


def write_mot(track: Trajectory, path: Path) -> None:
    """It has no rows for the times at which the person was gone."""
    fitted, names, count = FittedTrack(track), fixed_by(track.seen), 0
    goniometer = Goniometer(fitted.physique)
    with tempfile.TemporaryFile("w+", dir=path.parent) as rows:
        for steps, pose, present, _ in fitted:
            values = goniometer.read(pose)
            columns = [it[present] for it in (track.grid.times(steps), *map(values.__getitem__, names))]
            rows.write(table(columns, ["%.6f", "%.4f"], "\t"))
            count += present.sum()
        if not count:
            return
        header = ["Coordinates", "version=1", f"nRows={count}", f"nColumns={len(names) + 1}", "inDegrees=yes"]
        with path.open("w", encoding="ascii", newline="") as file:
            file.write("\n".join([*header, "endheader", "\t".join(["time", *names]), ""]))
            rows.seek(0)
            shutil.copyfileobj(rows, file)
