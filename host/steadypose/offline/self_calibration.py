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
    aspects = {name: job.pixel_aspect for name, job in files.detection_jobs(None).items()}
    unknown = [
        unknown_lens(name, size, aspects.get(name, 1.0)) for name, size in files.picture_sizes(lenses).items()
    ]
    rig = Rig(it.posed(np.eye(3), np.zeros(3)) for it in [*(lenses or {}).values(), *unknown])
    _yardstick(files.options)._replace(height_m=files.options.height).check(rig)
    return rig


def self_calibrated(
    files: TakeFiles, take: Take, lenses: Rig | None = None, surveyed: Rig | None = None
) -> tuple[Rig, Calibrated]:
    """The take must be of the `unposed_rig`. The rig that comes first has the clips' starts as its delays."""
    options = files.options
    try:
        if options.sync and not files.is_recording:
            timed_take = with_starts(take, heard := files.heard_delays(take.rig), unposed_curve)
            is_guess = not heard and any(it.delay for it in timed_take.rig.values())
            # In a crowd, motion may suggest wrong starts. Clips that started together are the next guess.
            candidates = [timed_take, take][: 1 + is_guess]
        else:
            candidates = [take]
        starts, found = _first_that_fits(files, candidates, lenses, surveyed)
    except InputError as error:
        raise InputError(f"{files.path}: {error}") from None
    delays = {name: starts[name] + camera.delay for name, camera in found.rig.items()}
    zero = found.rig[min(starts, key=lambda name: (abs(starts[name]), abs(delays[name])))].delay
    timed = (replace(found.rig[name], delay=delay - zero) for name, delay in delays.items())
    people = [it._replace(times=it.times + zero) for it in found.people]
    return found.rig.with_cameras(timed), found._replace(people=people)


def _first_that_fits(
    files: TakeFiles, takes: list[Take], lenses: Rig | None, surveyed: Rig | None
) -> tuple[dict[str, float], Calibrated]:
    """The takes differ in their clips' starts. It gives those under which a calibration is found."""
    refusals, yardstick = [], _yardstick(files.options)
    for take in takes:
        starts, pictures = {name: camera.delay for name, camera in take.rig.items()}, None
        if jobs := files.detection_jobs(take.rig):
            from steadypose.offline.pictures import TakePictures  # It brings in the device's libraries.

            pictures = TakePictures(jobs, starts)
        instants = sampled((_on_one_clock(it, starts) for _, it in take.instants()), LONGEST_S)
        together = take.rig.with_cameras(replace(it, delay=0.0) for it in take.rig.values())
        unknown = [name for name in take.rig if name not in (lenses or {})]
        try:
            return starts, calibrated(together, instants, unknown, yardstick, surveyed, pictures)
        except InputError as refusal:
            refusals.append(refusal)
    if len(takes) == 1:
        raise refusals[0]
    raise InputError(
        "the clips seem to have started apart, and the motion may not show by how much: film with sound, or "
        f"trim them to one start. With the likeliest starts, {refusals[0]}"
    )


def _yardstick(options: InputOptions) -> Yardstick:
    """A height that names its person is applied later, when people have their ids."""
    height_m = None if options.subject else options.height
    return Yardstick(height_m, options.distance, options.axes or AXES[0], options.floor or 0.0)


def _on_one_clock(instant: Instant, starts: dict[str, float]) -> Instant:
    return instant._replace(times={name: time - starts[name] for name, time in instant.times.items()})
