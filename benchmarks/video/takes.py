"""The filmed takes, and runs of `process` on them."""

import os
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline

import steadypose
from benchmarks import datasets
from benchmarks.environments import output_of
from benchmarks.scoring import filmed
from steadypose_common.arrays import Floats
from steadypose_common.cache import cache_folder, cached

OWN_CACHE = cache_folder() / "peers" / "own-cache"
"""Timed runs have this cache, so that their detections can be deleted."""


class FilmedTake(NamedTuple):
    name: str
    height_m: float
    target_deg: float
    film: Callable[[Any, Path], None] | None = None
    """A take that is not among the shared data is filmed by this, with the module of the shared takes."""

    @property
    def folder(self) -> Path:
        if not (film := self.film):
            return datasets.DATA / "filmed" / self.name
        sys.path.append(str(datasets.SHARED / "tools" / "film"))
        return cached(f"peers/filmed-{self.name}", lambda it: film(datasets.shared_tool("film/takes"), it))


def _turning(studio: Any, folder: Path) -> None:
    actor = studio.actor("Black_M_1_Busi", 1.83, "16_17", heading_deg=120, seed=11)
    studio.film(folder, [actor], studio.by_hand(studio.ring(3, 5.0, first_deg=10)), 4.2, seed=11, sound=True)


def _sitting(studio: Any, folder: Path) -> None:
    actor = studio.actor("White_F_2_Casual", 1.64, "14_30", start_s=2, heading_deg=20, seed=12)
    phones = studio.by_hand(studio.ring(2, 3.6, first_deg=-50, span_deg=160))
    studio.film(folder, [actor], phones, 10, seed=12, sound=True)


def _jumping(studio: Any, folder: Path) -> None:
    actor = studio.actor("Asian_M_3_Medi", 1.76, "02_04", heading_deg=200, seed=13)
    phones = studio.by_hand(studio.ring(4, 4.2, first_deg=70, fps=60, exposure_s=1 / 250))
    studio.film(folder, [actor], phones, 4, seed=13, sound=True)


def _shaky(studio: Any, folder: Path) -> None:
    actor = studio.actor("Hispanic_M_2_Casual", 1.79, "09_12", heading_deg=250, seed=14)
    phones = studio.by_hand(studio.ring(3, 4.8, first_deg=80, shake_deg=1.6))
    studio.film(folder, [actor], phones, 10, seed=14, sound=True)


def _gesturing(studio: Any, folder: Path) -> None:
    actor = studio.actor("Black_F_2_Default", 1.68, "14_06", start_s=33, seed=15)
    lens = {"size": (1080, 1920), "focal": 1550, "exposure_s": 1 / 250}
    studio.film(folder, [actor], studio.ring(4, 2.6, first_deg=-70, span_deg=200, **lens), 4, seed=15)


SHARED = [
    FilmedTake("gait", 1.62, 2.1),
    FilmedTake("walk", 1.80, 2.8),
    FilmedTake("squats", 1.70, 3.3),
    FilmedTake("two-phones", 1.75, 4.0),
    FilmedTake("group", 1.74, 4.0),
]
NEW = [
    FilmedTake("turning", 1.83, np.inf, _turning),
    FilmedTake("sitting", 1.64, np.inf, _sitting),
    FilmedTake("jumping", 1.76, np.inf, _jumping),
]
"""Nothing was tuned on these."""
HAND_HELD = [FilmedTake("hand-held", 1.68, 3.5), FilmedTake("shaky", 1.79, np.inf, _shaky)]
"""The second shakes twice as much as the first."""
WITH_HANDS = [FilmedTake("hands", 1.75, np.inf), FilmedTake("gesturing", 1.68, np.inf, _gesturing)]


class Effort(NamedTuple):
    processor_s: float
    wall_s: float


def cost_of(work: Callable[[], object]) -> Effort:
    """The cost of the processes that `work` waits for."""
    before, start = os.times(), time.perf_counter()
    work()
    return Effort(sum(os.times()[2:4]) - sum(before[2:4]), time.perf_counter() - start)


def command(*words: object, settings: dict[str, str] | None = None) -> Effort:
    """Run `steadypose` with no detections in its cache."""
    settings = settings or {"STEADYPOSE_CACHE": str(OWN_CACHE)}
    shutil.rmtree(Path(settings["STEADYPOSE_CACHE"], "detections"), ignore_errors=True)
    return cost_of(lambda: output_of(sys.executable, "-m", "steadypose", *words, settings=settings))


def scored(take: FilmedTake, results: Path, *, own_world: bool = True) -> dict[str, float]:
    return filmed.score(take.folder, results, own_world)


class Truth:
    """A take's truth on the clock of a run."""

    def __init__(self, take: FilmedTake, results: steadypose.Results) -> None:
        self._stored, cameras = np.load(take.folder / "truth.npz"), results.summary["cameras"]
        starts = zip(self._stored["cameras"], self._stored["starts"], strict=True)
        self._offset_s = np.mean([start + cameras[name]["delay_s"] for name, start in starts])
        self.names: list[str] = self._stored["names"].tolist()

    def at(self, field: str, times: Floats) -> Floats:
        """(times, people, ...) of `joints` or `heads`."""
        return make_interp_spline(self._stored["times"], self._stored[field], k=1)(times + self._offset_s)

    def joints_of(self, person: steadypose.PersonTrack) -> dict[str, Floats]:
        """They are those of the true person whose wrist and other ankle keep the most similar distance."""
        ends, true = ("left_wrist", "right_ankle"), self.at("joints", person.times)
        own = np.subtract(*(person.joints[:, None, person.joint_names.index(it)] for it in ends))
        theirs = np.subtract(*(true[:, :, self.names.index(it)] for it in ends))
        misses = np.abs(np.linalg.norm(own, axis=-1) - np.linalg.norm(theirs, axis=-1))
        return dict(zip(self.names, true[:, np.nanmean(misses, axis=0).argmin()].swapaxes(0, 1), strict=True))
