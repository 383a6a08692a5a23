"""A take's path, from its files to a run's folder. Each step runs once, and hands a value to the next."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

from steadypose.core.scene import Event
from steadypose.offline.options import WHOLE, FusionOptions
from steadypose.offline.preparation import Preparation, announce, first_rig, prepare
from steadypose.offline.redetection import redetected
from steadypose.offline.refinement import Refiner
from steadypose.offline.storing import store
from steadypose.offline.subject import Lookout, with_named_height
from steadypose.offline.take_files import TakeFiles
from steadypose.offline.tracking import is_hosts_own, replay, track
from steadypose.runs.moment import Moment
from steadypose.runs.verdict import refusal
from steadypose.timing.alignment import SAME_INSTANT_S
from steadypose.timing.takes import Take
from steadypose_common.errors import InputError
from steadypose_common.progress import progress_bars


def process(
    files: TakeFiles, folder: Path, fusion: FusionOptions, preparation: Preparation | None = None
) -> dict[str, Any]:
    """Write the results into `folder`, and return their summary. A batch brings its `preparation`."""
    options = files.options
    source = {"path": str(files.path.absolute()), "fps": options.fps, "pattern": options.pattern}
    about: dict[str, Any] = {"input": source | {"names": dict(options.names)}, "recipe": files.recipe(fusion)}
    looks, progress = None, progress_bars()
    if is_hosts_own(files, fusion):
        tracking = replay(files, fusion)
    else:
        take = files.detect(first_rig(files))
        preparation = preparation or prepare(files, take, repair=fusion.looks_ahead)
        take = preparation.applied(take)
        if fusion.looks_again and (jobs := files.detection_jobs(take.rig)):
            from steadypose.offline.close_look import CloseLooks  # It brings in the device's libraries.

            take = redetected(take, jobs)
            looks = CloseLooks.of(jobs, take, progress) if fusion.refines else None
        take, preparation = with_named_height(take, preparation, options, fusion)
        announce(files, preparation)
        about["network"] = _network(files, take, closely=bool(looks))
        tracking, about = track(take, preparation, fusion), about | preparation.summary()
    with progress:
        moments = progress.track(tracking.moments, tracking.length, description="Tracking")
        lookout = Lookout(preparation.calibrated if preparation else None)
        refiner = Refiner(fusion, tracking.stature, looks)
        moments = lookout.watching(refiner.refined(moments) if fusion.refines else moments)
        moments = _within(moments, *options.span)
        summary = store(
            folder, tracking, moments, preparation, lambda: about | refiner.summary() | lookout.summary()
        )
    if preparation and fusion.repairs and (cause := refusal(summary)):
        raise InputError(f"{files.path}: {cause}")
    return summary


def _network(files: TakeFiles, take: Take, *, closely: bool) -> str:
    """Where the keypoints came from, in words."""
    if not (jobs := files.detection_jobs(take.rig)):
        return "a recording" if files.is_recording else "keypoint files"
    name = "the user's own detector" if files.options.detector else next(iter(jobs.values())).choice.name
    return name + ", then blazepose-heavy on crops from the 3D bodies" * closely


def _within(moments: Iterable[Moment], start_s: float, end_s: float) -> Iterator[Moment]:
    """The moments between these times. The first has the events of all before it."""
    earlier, is_empty = list[Event](), True
    for moment in takewhile(lambda it: it.instant.time <= end_s + SAME_INSTANT_S, moments):
        if moment.instant.time < start_s - SAME_INSTANT_S:
            earlier += moment.scene.events
        elif is_empty:
            is_empty = False
            yield moment._replace(scene=moment.scene._replace(events=(*earlier, *moment.scene.events)))
        else:
            yield moment
    if is_empty and (start_s, end_s) != WHOLE:
        raise InputError("the take has no frames between --start and --end, which are in seconds")
