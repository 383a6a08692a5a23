"""Which of the tracked people is the one whose height set the scale."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from steadypose.calibrate.bodies import mean_of_known
from steadypose.calibrate.from_people import Calibrated
from steadypose.offline.options import FusionOptions, InputOptions
from steadypose.offline.preparation import Preparation
from steadypose.offline.tracking import track
from steadypose.runs.moment import Moment
from steadypose.stages.extras import Extras
from steadypose.timing.intake import SKELETON
from steadypose.timing.takes import Take
from steadypose_common.errors import InputError

SAME_TIME_S = 0.05
"""A tracked person is a measured one only if they are this near in time."""
SAME_PLACE = 0.2
"""They must also be within this share of a height."""


class Lookout:
    """It counts how often each id is where each of the measured people was."""

    def __init__(self, calibrated: Calibrated | None) -> None:
        self._people, self._subject = (calibrated.people, calibrated.subject) if calibrated else ((), None)
        self._votes = [Counter[int]() for _ in self._people]
        self.until = max((it.times[-1] for it in self._people), default=-np.inf)

    def watching(self, moments: Iterable[Moment]) -> Iterator[Moment]:
        for moment in moments:
            if (scene := moment.scene).people and scene.time <= self.until:
                places = mean_of_known(np.array([it.joints[SKELETON.limb_joints] for it in scene.people]), 1)
                for measured, votes in zip(self._people, self._votes, strict=True):
                    row = min(int(np.searchsorted(measured.times, scene.time)), len(measured.times) - 1)
                    if abs(measured.times[row] - scene.time) < SAME_TIME_S:
                        gaps = np.linalg.norm(places - measured.places[row], axis=1) / measured.height.whole
                        votes.update(scene.people[it].id for it in np.flatnonzero(gaps < SAME_PLACE))
            yield moment

    def summary(self) -> dict[str, int | None]:
        return {} if self._subject is None else {"measured_person": self.id_of(self._subject)}

    def id_of(self, measured: int) -> int | None:
        return max(votes := self._votes[measured], key=votes.__getitem__, default=None)

    def measured_as(self, id: int) -> int:
        best = max(range(len(self._votes)), key=lambda it: self._votes[it][id])
        if not self._votes[best][id]:
            ids = sorted({it for it in map(self.id_of, range(len(self._votes))) if it})
            raise InputError(
                f"--height names person {id}, and those who were measured are {', '.join(map(str, ids))}"
            )
        return best


def with_named_height(
    take: Take, preparation: Preparation, options: InputOptions, fusion: FusionOptions
) -> tuple[Take, Preparation]:
    """Both at the scale of `--height ID=METRES`. The ids are those that the take has without any height."""
    if not (options.subject and options.height and (found := preparation.calibrated)):
        return take, preparation
    lookout = Lookout(found)
    for moment in lookout.watching(track(take, preparation, replace(fusion, extras=Extras())).moments):
        if moment.scene.time > lookout.until:
            break
    found = found.with_height(lookout.measured_as(options.subject), options.height, options.floor or 0.0)
    rig = found.rig.holding(replace(it, delay=take.rig[name].delay) for name, it in found.rig.items())
    return replace(take, rig=rig), preparation._replace(rig=rig, calibrated=found)
