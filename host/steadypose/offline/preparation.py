"""The third step of a take's path: its clips' starts, a calibration or its check, repairs, and its world."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from steadypose.calibrate.from_people import Calibrated
from steadypose.calibrate.levelling import Level
from steadypose.calibrate.units import check_picture_size
from steadypose.calibrate.world import World, world_of
from steadypose.core.axes import Axes
from steadypose.core.rig import ONE_SPOT_ONLY, Rig, check_one_unit, check_posed
from steadypose.core.scene import Event, Instant
from steadypose.offline.clocks import with_exact_starts, with_rates, with_starts
from steadypose.offline.preflight import Findings, preflight
from steadypose.offline.self_calibration import self_calibrated, unposed_rig
from steadypose.offline.take_files import TakeFiles
from steadypose.timing.pace import too_slow
from steadypose.timing.takes import Take
from steadypose_common.errors import InputError


class Preparation(NamedTuple):
    """A preparation holds none of the take's detections, so a batch can compare those of its takes."""

    rig: Rig
    """This is the calibration as it was given or found, with the clips' starts as its delays."""
    world: World
    time_scales: dict[str, float]
    findings: Findings | None = None
    calibrated: Calibrated | None = None

    @property
    def calibration(self) -> Rig:
        """The rig in the world of the results, before any repair."""
        return self.world.applied(self.rig)

    def applied(self, take: Take) -> Take:
        """The take on one clock, in the world of the results, and with the repairs of its start."""
        for name, scale in self.time_scales.items():
            take = take.retimed(name, scale)
        rig, stature = self.calibration, self.world.stature
        return replace(
            take, rig=self.findings.applied(rig, stature) if self.findings else rig, stature=stature
        )

    def events(self, time: float) -> list[Event]:
        """What holds from the take's start, which is at this time."""
        news: list[tuple[str, str, dict[str, Any]]] = []
        for name, scale in self.time_scales.items():
            reason = f"by people's motion, it ran at {1 / scale:.3g} times its stated frame rate"
            news.append((name, "retimed", {"time_scale": round(scale, 6), "reason": reason}))
        for name, camera in self.rig.items():
            if delay := camera.delay:
                reason = f"its recording starts {abs(delay):.3f} s {'early' if delay > 0 else 'late'}"
                news.append((name, "delayed", {"delay_s": round(delay, 4), "reason": reason}))
            if camera.mirrored and self.calibrated:
                news.append(
                    (name, "mirrored", {"since": None, "reason": "its picture has left and right exchanged"})
                )
        if found := self.findings:
            news += [(name, *event) for name, event in found.others.items()]
            news += [(name, "repaired", it.details | {"since": None}) for name, it in found.changes.items()]
        return [Event(time, *it) for it in news]

    def summary(self) -> dict[str, Any]:
        found = {"calibrated": self.calibrated.summary()} if self.calibrated else {}
        scale_from = {"scale_from": self.rig.scale_from} if self.rig.scale_from else {}
        return (
            found
            | scale_from
            | ({"one_spot": True} if self.rig.one_spot else {})
            | {"world": self.world.summary()}
        )


def first_rig(files: TakeFiles) -> Rig:
    """The cameras with which a take's people are detected: the calibrated ones, or ones without poses."""
    options = files.options
    if files.rig:
        if options.height or options.distance or options.axes or options.floor:
            raise InputError(
                "--height, --distance, --axes and --floor set the world of a take that has no calibration"
            )
        return files.rig
    if options.unit or options.up or options.names:
        raise InputError("--unit, --up and --map describe a calibration: give it with --calibration")
    if options.network == "none":
        raise InputError("silhouettes cannot calibrate cameras: give --calibration")
    return unposed_rig(files)


def prepare(files: TakeFiles, take: Take, *, repair: bool = False) -> Preparation:
    """With `repair`, a trial run finds what was wrong with a given calibration from the start."""
    try:
        preparation = _prepared(files, take, repair=repair)
    except InputError:
        _check_pace(files, take)  # Slow motion in one clip would be the true cause.
        raise
    _check_pace(files, preparation.applied(take))
    return preparation


def _check_pace(files: TakeFiles, take: Take) -> None:
    """A frame rate that the user has stated is believed."""
    for name, stream in take.streams.items():
        if not files.options.fps and (evidence := too_slow(stream)):
            raise InputError(
                f"{files.footage(take.rig)[name].path} seems to be in slow motion: {evidence}. A shared "
                "clip has the slowing baked in, so use the original: on an iPhone, choose Export Unmodified "
                "Original in Photos. If the whole clip has one speed, give the rate at which it was filmed "
                "with --fps"
            )


def _prepared(files: TakeFiles, take: Take, *, repair: bool) -> Preparation:
    if not files.rig:
        rig, found, time_scales = self_calibrated(files, take)
        return Preparation(rig, World(level=Level.along("z", known=found.is_level)), time_scales, None, found)
    sync = files.options.sync and not files.is_recording and bool(take.rig.span)
    take, world = _checked(files, take, sync=sync)
    placed = replace(take, rig=world.applied(take.rig), stature=world.stature)
    placed = with_exact_starts(with_rates(placed)) if sync else placed
    rig = take.rig.with_cameras(replace(take.rig[name], delay=it.delay) for name, it in placed.rig.items())
    findings = preflight(placed) if repair else None
    if rig.one_spot and findings and findings.changes:
        raise InputError(
            f"{files.calibration} does not fit this take: {ONE_SPOT_ONLY}. Leave out --calibration"
        )
    return Preparation(rig, world, placed.time_scales, findings)


def prepared_take(files: TakeFiles) -> tuple[Take, World]:
    """The first three steps, for commands that only look at a take. Its calibration is not repaired."""
    preparation = prepare(files, take := files.detect(first_rig(files)))
    return preparation.applied(take), preparation.world


def announce(files: TakeFiles, preparation: Preparation) -> None:
    """Tell the user what was found that they did not state."""
    options, world = files.options, preparation.world
    if preparation.calibrated:
        print(
            "The cameras were calibrated from the people in view.",
            *preparation.calibrated.report(),
            sep="\n  ",
            file=sys.stderr,
        )
    elif world.axes != Axes(options.unit or "m", options.up or "z") or world.level.tilt_deg:
        results = "in metres" + ", with z up" * world.level.known
        print(f"By its people, {files.calibration} is {world}. Results are {results}.", file=sys.stderr)


def _checked(files: TakeFiles, take: Take, *, sync: bool) -> tuple[Take, World]:
    """The take with its clips' starts, and the world that its calibration is in."""

    def instants() -> Iterator[Instant]:
        return (instant for _, instant in take.instants())

    try:
        check_posed(take.rig)
        check_one_unit(take.rig)
        if not (files.is_recording or files.detection_jobs(take.rig)):
            check_picture_size(take.rig, instants())
        take = with_starts(take, files.heard_delays(take.rig)) if sync else take
        if not files.calibration:  # A recording's own is in metres, with z up.
            return take, world_of(take.rig, instants, "m", "z")
        return take, world_of(take.rig, instants, files.options.unit, files.options.up)
    except InputError as error:
        if files.calibration and str(files.path) in str(error):
            raise
        raise InputError(f"{files.calibration or files.path}: {error}") from None
