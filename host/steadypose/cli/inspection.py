"""`steadypose rig check` and `convert`."""

import itertools
import math
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from steadypose.calibrate.world import World
from steadypose.cli.summary import print_table
from steadypose.core.axes import Axes, stated_axes
from steadypose.core.rig import Rig
from steadypose.fuser import Fuser
from steadypose.offline.options import InputOptions
from steadypose.offline.preparation import prepared_take
from steadypose.offline.stature import scaled_rig
from steadypose.offline.take_files import TakeFiles
from steadypose.outputs.quality import errors_px
from steadypose.runs.summary import RunSummary
from steadypose.runs.verdict import complaint, is_mostly_sound
from steadypose.timing.intake import SKELETON
from steadypose_common.text import natural

CHECKED_INSTANTS = 3000


def check(calibration: Path, path: Path | None, input_options: InputOptions) -> bool:
    """Returns whether all is well."""
    rig = Rig.load(calibration).renamed(input_options.names)
    if path is None:
        axes = stated_axes(rig, calibration, input_options.unit, input_options.up)
        print(f"{len(rig)} cameras, taken to be {axes}. Only a take can show whether they agree.")
        return True
    take, world = prepared_take(TakeFiles(path, calibration, input_options))
    take = replace(take, rig=scaled_rig(take.rig, 1 / take.stature))
    fuser, errors, verdicts, crowd = (
        Fuser(take.rig, SKELETON),
        defaultdict[str, list[float]](list),
        dict[str, str](),
        0,
    )
    totals = RunSummary(list(take.rig))
    fuser.audit()
    for _, instant in itertools.islice(take.instants(), CHECKED_INSTANTS):
        totals.record(scene := fuser.step(*instant), instant.views)
        crowd, joints = max(crowd, len(scene.people)), np.array([person.joints for person in scene.people])
        for name, view in instant.views.items() if scene.people else ():
            errors[name] += errors_px(take.rig[name], joints, view)
    for name, camera in fuser.rig.items():
        turn_deg = math.degrees(camera.angle_to(take.rig[name]))
        verdicts[name] = (
            f"off by {turn_deg:.1f} degrees"
            if turn_deg > 0.01
            else "mirrored"
            if camera.mirrored
            else "zoomed"
            if camera.lens != take.rig[name].lens
            else fuser.state(name)
            if errors[name]
            else "sees nobody"
        )
    options = f"--unit {world.unit}" + f" --up {world.level.axis}" * (
        world.level.known and not world.level.tilt_deg
    )
    print(f"It is {world}: {options}. People seen at once: {crowd}.")
    rows = [
        [
            name,
            f"{np.median(errors[name]):.1f}" if errors[name] else "-",
            f"{fuser.rig[name].delay:.3f}",
            verdicts[name],
        ]
        for name in sorted(take.rig, key=natural)
    ]
    print_table(["camera", "median error px", "delay s", "calibration"], rows)
    summary = totals.summary(fuser.rig, fuser.health())
    if cause := complaint(summary):
        print(cause)
    return set(verdicts.values()) == {"sound"} and is_mostly_sound(summary)


def convert(calibration: Path, path: Path | None, input_options: InputOptions, out: Path) -> None:
    rig = Rig.load(calibration).renamed(input_options.names)
    if rig.span:
        axes: World | Axes = (
            prepared_take(TakeFiles(path, calibration, input_options))[1]
            if path
            else stated_axes(rig, calibration, input_options.unit, input_options.up)
        )
        rig = axes.applied(rig)
        print(f"It was {axes}.")
    rig.save(out)
    print(f"Saved {out}")
