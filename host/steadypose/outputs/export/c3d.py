"""Markers and gait events as C3D, in millimetres and the world's own axes.

A C3D file has no times but its frames' numbers, so frame 1 is at the run's time 0.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from steadypose.outputs.export.cleaning import marker_blocks
from steadypose.outputs.export.clinical import gait_of
from steadypose.outputs.export.markers import markers_of
from steadypose.outputs.export.omissions import Omissions
from steadypose.outputs.export.tracks import Trajectory
from steadypose.outputs.gait.strides import HEEL_STRIKE, TOE_OFF, GaitEvent
from steadypose_common.arrays import Floats

MOST_FRAMES, MOST_EVENTS = 32767, 255
"""In one file: many readers count frames in a signed word, and the format counts events in a byte."""
LAST_IN_HEADER = 65535
"""The header numbers frames in one word. Later ones are numbered in the TRIAL group, in two."""

_LABELS = {HEEL_STRIKE: ("Foot Strike", 1), TOE_OFF: ("Foot Off", 2)}
"""With their icons, as gait software knows them."""


def write_c3d(track: Trajectory, path: Path, omissions: Omissions) -> None:
    """A long track goes on in NAME.2.c3d and so on."""
    import ezc3d

    (names, rows), grid = markers_of(track), track.grid
    first_frame = max(round(grid.start_s * grid.rate), 0)
    for part, (steps, joints, events) in enumerate(_parts(track)):
        c3d, first, last = ezc3d.c3d(), first_frame + steps.start + 1, first_frame + steps.stop
        for key, values in {"RATE": [grid.rate], "LABELS": names, "UNITS": ["mm"]}.items():
            c3d["parameters"]["POINT"][key]["value"] = values
        c3d.add_parameter("POINT", "X_SCREEN", ["+X"])
        c3d.add_parameter("POINT", "Y_SCREEN", ["+Z"])
        if track.scale_from:
            c3d.add_parameter(
                "PROCESSING", "SCALE_FROM", [track.scale_from.encode("ascii", "replace").decode()[:250]]
            )
        if last <= LAST_IN_HEADER:
            c3d["header"]["points"]["first_frame"] = first - 1
        else:
            for key, frame in {"ACTUAL_START_FIELD": first, "ACTUAL_END_FIELD": last}.items():
                _add_words(c3d, "TRIAL", key, np.array([frame], "<u4").view("<i2").tolist())
        if events:
            _add_events(c3d, events, first_frame / grid.rate - grid.start_s)
        omissions.add(np.isfinite(joints[:, rows, 0]))
        points = 1000 * joints[:, rows].T
        c3d["data"]["points"] = np.concatenate([points, np.ones_like(points[:1])])
        # The format has -1 for a missing point, and 0 for one that was filtered.
        c3d["data"]["meta_points"]["residuals"] = np.where(np.isnan(points[:1]), -1.0, 0.0)
        c3d.write(str(path.with_suffix(f".{part + 1}.c3d") if part else path))


def _parts(track: Trajectory) -> Iterator[tuple[range, Floats, list[GaitEvent]]]:
    events = gait_of(track).events
    at = np.array([(event.time - track.grid.start_s) * track.grid.rate for event in events]).astype(int)
    for steps, _, joints, *_ in marker_blocks(track, MOST_FRAMES):
        while steps:
            first = int(np.searchsorted(at, steps.start))
            count = min([len(steps), *(at[first + MOST_EVENTS :][:1] - steps.start)])
            yield steps[:count], joints[:count], events[first : np.searchsorted(at, steps.start + count)]
            steps, joints = steps[count:], joints[count:]


def _add_events(c3d: Any, events: list[GaitEvent], later_s: float) -> None:
    labels, icons = zip(*(_LABELS[event.event] for event in events), strict=True)
    _add_words(c3d, "EVENT", "USED", [len(events)])
    c3d.add_parameter("EVENT", "TIMES", np.array(np.divmod([it.time + later_s for it in events], 60)))
    c3d.add_parameter("EVENT", "CONTEXTS", [event.side.title() for event in events])
    c3d.add_parameter("EVENT", "LABELS", list(labels))
    for key in ("DESCRIPTIONS", "SUBJECTS"):
        c3d.add_parameter("EVENT", key, [""] * len(events))
    _add_words(c3d, "EVENT", "ICON_IDS", list(icons))
    _add_words(c3d, "EVENT", "GENERIC_FLAGS", [0] * len(events))


def _add_words(c3d: Any, group: str, key: str, values: list[int]) -> None:
    """ezc3d would store a list of integers as floats."""
    c3d.add_parameter(group, key, 0)
    c3d["parameters"][group][key]["value"] = np.array(values)
