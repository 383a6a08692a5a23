"""A take that brings no calibration gets its lenses, its clips' starts and its cameras from its people."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadypose.calibrate.extrinsics import sampled
from steadypose.calibrate.from_people import AXES, Calibrated, Yardstick, calibrated
from steadypose.calibrate.lags import unposed_curve
from steadypose.calibrate.oddities import Oddities
from steadypose.calibrate.pairing import unknown_lens
from steadypose.calibrate.units import check_within_pictures
from steadypose.core.rig import Rig
from steadypose.core.scene import Instant
from steadypose.offline.clocks import with_delays
from steadypose.offline.options import InputOptions
from steadypose.offline.take_files import TakeFiles
from steadypose.timing.films import films_of
from steadypose.timing.mending import at_first_rest, unmirrored
from steadypose.timing.starts import FINEST_S, LOOK_S, likely_starts
from steadypose.timing.takes import Take
from steadypose_common.errors import InputError

LONGEST_S = 300.0
"""So much of a take is sampled, from when two cameras first see someone."""


class SelfCalibration(NamedTuple):
    rig: Rig
    """Its delays are the clips' starts."""
    found: Calibrated
    time_scales: dict[str, float]


def unposed_rig(files: TakeFiles, lenses: Rig | None = None) -> Rig:
    """The take's cameras, all at the origin. Those that are not among the `lenses` get an ordinary lens."""
    jobs = files.detection_jobs(None)
    unknown = [
        unknown_lens(name, size, jobs[name].pixel_aspect if name in jobs else 1.0)
        for name, size in files.picture_sizes(lenses).items()
    ]
    rig = Rig(it.posed(np.eye(3), np.zeros(3)) for it in [*(lenses or {}).values(), *unknown])
    yardstick_of(files.options)._replace(height_m=files.options.height).check(rig)
    return rig.with_cameras(
        replace(camera, backdrop=job.backdrop) for name, job in jobs.items() if (camera := rig.find(name))
    )


def self_calibrated(
    files: TakeFiles, take: Take, lenses: Rig | None = None, surveyed: Rig | None = None
) -> SelfCalibration:
    """The take must be of the `unposed_rig`. Of its likely starts, the first that gives a calibration
    holds.
    """
    unknown, refusals = [name for name in take.rig if name not in (lenses or {})], []
    try:
        check_within_pictures(take, [name for name in take.streams if files.options.size_of(name)])
        for timed in timed_takes(files, take):
            starts, pictures = {name: camera.delay for name, camera in timed.rig.items()}, None
            jobs = {
                name: it
                for name, it in files.detection_jobs(take.rig).items()
                if not timed.rig[name].mirrored
            }
            if jobs:
                from steadypose.offline.pictures import TakePictures  # It brings in the device's libraries.

                pictures = TakePictures(jobs, timed)
            together = take.rig.with_cameras(replace(it, delay=0.0) for it in take.rig.values())
            try:
                found = calibrated(
                    together, sample_of(timed), unknown, yardstick_of(files.options), surveyed, pictures
                )
            except InputError as refusal:
                refusals.append(refusal)
            else:
                return _with_starts(found, timed, starts)
    except InputError as error:
        raise InputError(f"{files.path}: {error}") from None
    doubt = ". The motion also leaves the clips' starts in doubt: film with sound" * (len(refusals) > 1)
    raise InputError(f"{files.path}: {refusals[0]}{doubt}")


def timed_takes(files: TakeFiles, take: Take) -> Iterator[Take]:
    """The take under each likely set of starts, as if no camera had moved or mirrored its picture."""
    if files.is_recording:
        yield take
        return
    take = take.mended({name: at_first_rest(it, take.rig[name].size) for name, it in take.streams.items()})
    if not files.options.sync:
        yield _without_oddities(take, restart=False)
        return
    heard, stated = files.heard_delays(take.rig), files.stated_delays(take.rig)
    for delays in likely_starts(take, heard, unposed_curve, stated):
        yield _without_oddities(with_delays(take, delays), restart=True)


def sample_of(timed: Take) -> list[Instant]:
    """The take's `sampled` instants, with all times on one clock."""

    def on_one_clock(instant: Instant) -> Instant:
        times = {name: time - timed.rig[name].delay for name, time in instant.times.items()}
        return instant._replace(times=times)

    return sampled((on_one_clock(it) for _, it in timed.instants()), LONGEST_S)


def _without_oddities(take: Take, *, restart: bool) -> Take:
    """A mirrored camera is marked as such, and its views are flipped back."""

    def oddities() -> Oddities:
        step = max(min(take.periods.values()), FINEST_S)
        starts = {name: camera.delay for name, camera in take.rig.items()}
        rig = take.rig.with_cameras(replace(it, mirrored=False) for it in take.rig.values())
        return Oddities(
            films_of(rig, take.arrivals(), step, np.ptp([*starts.values()]) + LOOK_S), starts, step
        )

    if name := (found := oddities()).mirrored():
        if len(take.rig) == 2:
            raise InputError(
                f"one of {' and '.join(take.rig)} is mirrored, as a front camera's clip often is, and two "
                "cameras cannot tell which: flip that clip back in a video editor, or film it with the "
                "rear camera"
            )
        take = take.mended({name: unmirrored(take.streams[name], take.rig[name].size[0])})
        take = replace(take, rig=take.rig.with_cameras([replace(take.rig[name], mirrored=True)]))
        found = oddities()
    while len(take.time_scales) < len(take.rig) // 2 and (wrong := found.wrong_rate()):
        name, scale, delay = wrong
        if name in take.time_scales:
            break
        camera = replace(take.rig[name], delay=delay * restart)
        take = replace(take, rig=take.rig.with_cameras([camera])).retimed(name, scale)
        found = oddities()
    return take


def _with_starts(found: Calibrated, timed: Take, starts: dict[str, float]) -> SelfCalibration:
    delays = {name: starts[name] + camera.delay for name, camera in found.rig.items()}
    zero = found.rig[min(starts, key=lambda name: (abs(starts[name]), abs(delays[name])))].delay
    cameras = (
        replace(found.rig[name], delay=delay - zero, mirrored=timed.rig[name].mirrored)
        for name, delay in delays.items()
    )
    people = [it._replace(times=it.times + zero) for it in found.people]
    return SelfCalibration(found.rig.with_cameras(cameras), found._replace(people=people), timed.time_scales)


def yardstick_of(options: InputOptions) -> Yardstick:
    """A height that names its person is applied later, when people have their ids."""
    height_m = None if options.subject else options.height
    return Yardstick(height_m, options.distance, options.axes or AXES[0], options.floor or 0.0)
