"""The fourth step of a take's path: who is who, by the live tracker or as a host recorded it."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from steadypose.core.axes import Axes
from steadypose.core.rig import Rig
from steadypose.fuser import Fuser
from steadypose.offline.options import FusionOptions
from steadypose.offline.preparation import Preparation
from steadypose.offline.stature import ScaledFuser, scaled_rig
from steadypose.offline.take_files import TakeFiles
from steadypose.runs.moment import Method, Moment, Stepper
from steadypose.runs.reading.run import StoredRun
from steadypose.runs.replay import Replay
from steadypose.timing.alignment import Aligner
from steadypose.timing.intake import SKELETON
from steadypose.timing.takes import Take
from steadypose_common.errors import InputError


class Tracking(NamedTuple):
    calibration: Rig
    """This is the rig before any repair."""
    stepper: Stepper[Method]
    moments: Iterator[Moment]
    """Each moment is made when it is asked for."""
    length: int | None = None
    stature: float = 1.0


def track(take: Take, preparation: Preparation, fusion: FusionOptions) -> Tracking:
    method, aligner = _method(take, preparation, fusion), Aligner(SKELETON, live=False)
    stepper = Stepper(method, fusion.extras.stages(method.rig), fits_hands=not fusion.refines)

    def moments() -> Iterator[Moment]:
        for frame, instant in take.instants(aligner):
            yield (moment := stepper.step(frame, instant, aligner.picks))
            if moment.scene.events:
                aligner.retime(method.rig)

    return Tracking(preparation.calibration, stepper, moments(), take.length, take.stature)


def is_hosts_own(files: TakeFiles, fusion: FusionOptions) -> bool:
    """Whether the take is a host's recording, of which nothing is asked that the host did not do."""
    (recorded, by_host), options = files.recorded_calibration, files.options
    if not (recorded and files.rig and by_host and fusion.repairs) or options.height or options.distance:
        return False
    return recorded.digest == Axes(options.unit or "m", options.up or "z").applied(files.rig).digest


def replay(files: TakeFiles, fusion: FusionOptions) -> Tracking:
    recorded, (calibration, _) = StoredRun(files.path).moments(), files.recorded_calibration
    if not (calibration and (first := next(recorded, None))):
        raise InputError(f"{files.path} holds no instants: no camera was streaming")
    method = Replay(first, motion=fusion.motion)
    stepper = Stepper[Method](method, fusion.extras.stages(method.rig), fits_hands=not fusion.refines)

    def moments() -> Iterator[Moment]:
        for moment in itertools.chain([first], recorded):
            method.cue(moment)
            yield stepper.step(moment.frame, moment.instant, moment.picks)._replace(before=moment.before)

    return Tracking(calibration, stepper, moments())


def _method(take: Take, preparation: Preparation, fusion: FusionOptions) -> Method:
    if fusion.method == "default":
        rig, trusting = scaled_rig(take.rig, 1 / take.stature), fusion.trust_calibration
        fuser = Fuser(rig, SKELETON, repair=fusion.repair, trust_calibration=trusting, motion=fusion.motion)
        fuser.network_error = preparation.findings.network_error if preparation.findings else 1.0
        return fuser if take.stature == 1 else ScaledFuser(fuser, take.stature)
    if fusion.motion:
        raise InputError("--motion needs the default --method")
    from steadypose.paper import PaperFuser  # It brings in SciPy's optimisers.

    return PaperFuser(take.rig, SKELETON, fusion.method)
