"""Markers and gait events as C3D, in millimetres and the world's own axes.

A C3D file has no times but its frames' numbers, so frame 1 is at the run's time 0.
"""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import c3d
import numpy as np

from steadypose.outputs.export.cleaning import marker_blocks
from steadypose.outputs.export.clinical import gait_of
from steadypose.outputs.export.markers import markers_of
from steadypose.outputs.export.omissions import Omissions
from steadypose.outputs.export.tracks import Trajectory
from steadypose.outputs.gait.strides import HEEL_STRIKE, TOE_OFF, GaitEvent
from steadypose_common.arrays import Floats

MOST_FRAMES = 32767
"""A file holds at most so many frames, since many readers count them in a signed word."""
MOST_EVENTS = 255
"""The format counts a file's events in a byte."""

_LABELS = {HEEL_STRIKE: ("Foot Strike", 1), TOE_OFF: ("Foot Off", 2)}
"""Gait software knows the events by these labels and icons."""


class _Writer(c3d.Writer):  # type: ignore[misc]
    first_frame = 1
    """This replaces the library's own property, which misreads numbers beyond 16 bits."""


def write_c3d(track: Trajectory, path: Path, omissions: Omissions) -> None:
    """A long track goes on in NAME.2.c3d and so on."""
    (names, rows), grid = markers_of(track), track.grid
    first_frame = max(round(grid.start_s * grid.rate), 0)
    for part, (steps, joints, events) in enumerate(_parts(track)):
        writer = _Writer(grid.rate, point_units="mm")
        writer.first_frame = first_frame + steps.start + 1
        writer.set_point_labels(names)
        writer.set_screen_axis("+X", "+Z")
        if track.scale_from:
            source = track.scale_from.encode("ascii", "replace").decode()[:250]
            _add_texts(writer.get_create("PROCESSING"), "SCALE_FROM", [source])
        if events:
            _add_events(writer.get_create("EVENT"), events, first_frame / grid.rate - grid.start_s)
        omissions.add(is_known := np.isfinite(joints[:, rows, 0]))
        # The format has a residual of -1 for a missing point, and of 0 for one that was filtered.
        points = np.dstack([1000 * np.nan_to_num(joints[:, rows]), is_known - 1.0, np.zeros(is_known.shape)])
        frames = np.empty((len(points), 2), object)
        for frame, own in zip(frames, points, strict=True):
            frame[:] = own, np.empty((0, 0))
        writer.add_frames(frames)
        with (
            (path.with_suffix(f".{part + 1}.c3d") if part else path).open("wb") as file,
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", ".*analog")
            writer.write(file)


def _parts(track: Trajectory) -> Iterator[tuple[range, Floats, list[GaitEvent]]]:
    events = gait_of(track).events
    at = np.array([(event.time - track.grid.start_s) * track.grid.rate for event in events]).astype(int)
    for steps, _, joints, *_ in marker_blocks(track, MOST_FRAMES):
        while steps:
            first = int(np.searchsorted(at, steps.start))
            count = min([len(steps), *(at[first + MOST_EVENTS :][:1] - steps.start)])
            yield steps[:count], joints[:count], events[first : np.searchsorted(at, steps.start + count)]
            steps, joints = steps[count:], joints[count:]


def _add_events(group: Any, events: list[GaitEvent], later_s: float) -> None:
    labels, icons = zip(*(_LABELS[event.event] for event in events), strict=True)
    group.add("USED", "", 2, "<h", len(events))
    times = np.column_stack(np.divmod([it.time + later_s for it in events], 60))
    group.add_param(
        "TIMES", bytes_per_element=4, dimensions=[2, len(times)], bytes=times.astype("<f4").tobytes()
    )
    _add_texts(group, "CONTEXTS", [event.side.title() for event in events])
    _add_texts(group, "LABELS", list(labels))
    for key in ("DESCRIPTIONS", "SUBJECTS"):
        _add_texts(group, key, [" "] * len(events))
    group.add_array("ICON_IDS", "", np.array(icons, np.int16))
    group.add_array("GENERIC_FLAGS", "", np.zeros(len(events), np.int16))


def _add_texts(group: Any, key: str, texts: list[str]) -> None:
    group.add_str(key, "", *c3d.Writer.pack_labels(texts), len(texts))
