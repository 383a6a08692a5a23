"""A take that brings no calibration gets its lenses, its clips' starts and its cameras from its people."""

from dataclasses import replace

import numpy as np

from steadypose.calibrate.extrinsics import sampled
from steadypose.calibrate.from_people import AXES, Calibrated, Yardstick, calibrated
from steadypose.calibrate.lags import unposed_curve
from steadypose.calibrate.pairing import unknown_lens
from steadypose.core.rig import Rig
from steadypose.core.scene import Instant
from steadypose.offline.clocks import with_starts
from steadypose.offline.options import InputOptions
from steadypose.offline.take_files import TakeFiles
from steadypose.timing.takes import Take
from steadypose_common.errors import InputError

LONGEST_S = 300.0
"""So much of a take is sampled, from when two cameras first see someone."""


def unposed_rig(files: TakeFiles, lenses: Rig | None = None) -> Rig:
    """The take's cameras, all at the origin. Those that are not among the `lenses` get an ordinary lens."""
    unknown = [unknown_lens(name, size) for name, size in files.picture_sizes(lenses).items()]
    rig = Rig(it.posed(np.eye(3), np.zeros(3)) for it in [*(lenses or {}).values(), *unknown])
    _yardstick(files.options).check(rig)
    return rig


def self_calibrated(
    files: TakeFiles, take: Take, lenses: Rig | None = None, surveyed: Rig | None = None
) -> tuple[Rig, Calibrated]:
    """The take must be of the `unposed_rig`. The rig that comes first has the clips' starts as its delays."""
    options, unknown = files.options, [name for name in take.rig if name not in (lenses or {})]
    try:
        if options.sync and not files.is_recording:
            take = with_starts(take, files.heard_delays(take.rig), unposed_curve)
        starts = {name: camera.delay for name, camera in take.rig.items()}
        instants = sampled((_on_one_clock(it, starts) for _, it in take.instants()), LONGEST_S)
        together = take.rig.with_cameras(replace(it, delay=0.0) for it in take.rig.values())
        pictures = None
        if jobs := files.detection_jobs(take.rig):
            from steadypose.offline.pictures import TakePictures  # It brings in the device's libraries.

            pictures = TakePictures(jobs, starts)
        found = calibrated(together, instants, unknown, _yardstick(options), surveyed, pictures)
    except InputError as error:
        raise InputError(f"{files.path}: {error}") from None
    delays = {name: starts[name] + camera.delay for name, camera in found.rig.items()}
    zero = found.rig[min(starts, key=lambda name: (abs(starts[name]), abs(delays[name])))].delay
    timed = (replace(found.rig[name], delay=delay - zero) for name, delay in delays.items())
    people = [it._replace(times=it.times + zero) for it in found.people]
    return found.rig.with_cameras(timed), found._replace(people=people)


def _yardstick(options: InputOptions) -> Yardstick:
    """A height that names its person is applied later, when people have their ids."""
    if options.subject and options.distance:
        raise InputError("give either --height or --distance, since each sets the scale")
    height_m = None if options.subject else options.height
    return Yardstick(height_m, options.distance, options.axes or AXES[0], options.floor or 0.0)


def _on_one_clock(instant: Instant, starts: dict[str, float]) -> Instant:
    return instant._replace(times={name: time - starts[name] for name, time in instant.times.items()})
