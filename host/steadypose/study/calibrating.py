"""One calibration for a set-up, from the people of all its trials and from their stated heights."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadypose.calibrate.extrinsics import sampled
from steadypose.calibrate.from_people import Calibrated, calibrated
from steadypose.core.scene import Instant
from steadypose.geometry.camera import Camera
from steadypose.geometry.registration import Similarity
from steadypose.offline.pictures import TakePictures
from steadypose.offline.self_calibration import LONGEST_S, sample_of, timed_takes, unposed_rig
from steadypose.offline.take_files import TakeFiles
from steadypose.study.design import Participant, Trial
from steadypose.study.setups import Placing, Setup
from steadypose.timing.takes import Take
from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError
from steadypose_proto.sway import in_picture, steadied

MOST_TRIALS = 12
"""A set-up is calibrated from at most so many, since more add time and no accuracy."""
APART_S = 100 * LONGEST_S
"""The trials are laid on one clock this far apart, so that nobody of one is taken for someone of the next."""
TRAVELLING = ("walking", "running")
"""These tasks cover the most ground, so their trials are taken first."""


class _TimedTrial(NamedTuple):
    participant: Participant
    files: TakeFiles
    take: Take
    placing: Placing


def calibrate(setup: Setup, trials: Sequence[tuple[Trial, TakeFiles, Placing]]) -> None:
    """Give the set-up its cameras' poses, and its `facts`."""
    timed: list[_TimedTrial] = []
    for trial, files, placing in sorted(trials, key=lambda it: it[0].task not in TRAVELLING):
        with suppress(InputError):  # The trial itself will say why its clips cannot be aligned.
            if len(timed) < MOST_TRIALS:
                take = next(timed_takes(files, files.detect(unposed_rig(files))))
                timed.append(_TimedTrial(trial.participant, files, take, placing))
    instants = sampled(
        it for number, own in enumerate(timed) for it in _instants(setup, own, number * APART_S)
    )
    pictures = _SetupPictures(timed) if setup.pictures else None
    found = _scaled(calibrated(setup.rig, instants, list(setup.rig), pictures=pictures), timed)
    setup.rig = found.rig.holding(replace(it, delay=0.0) for it in found.rig.values())
    setup.facts = found.summary() | {"trials": len(timed), "is_level": found.is_level}


def _instants(setup: Setup, trial: _TimedTrial, start_s: float) -> Iterator[Instant]:
    """The trial's sample, as the set-up's cameras would have seen it from this time on."""
    for own in sample_of(trial.take):
        instant = Instant(start_s + own.time, {}, {}, {})
        for camera, (clip, sway) in trial.placing.items():
            if clip in own.views:
                keypoints = steadied(own.views[clip], sway, setup.rig[camera].size)
                instant.add(camera, keypoints, own.colours.get(clip), start_s + own.times[clip])
        yield instant


def _trial_at(time: float) -> int:
    return round(time / APART_S)


def _scaled(found: Calibrated, trials: Sequence[_TimedTrial]) -> Calibrated:
    """The rig at the scale on which the participants agree. In each trial, the main subject is taken for
    them.
    """
    subjects = {_trial_at(it.times[0]): it.height for it in reversed(found.people)}
    within, scales = min(it.within for it in subjects.values()), defaultdict[Participant, list[float]](list)
    for number, height in subjects.items():
        if height.within == within:
            scales[trials[number].participant].append(trials[number].participant.height_m / height.whole)
            method = height.method
    scale = float(np.median([np.median(it) for it in scales.values()]))
    words = f"the stated heights of {len(scales)} of the participants, measured {method}"
    return found.moved(Similarity(np.eye(3), np.zeros(3), scale), words, within)


class _SetupPictures:
    """Each time belongs to one trial, whose pictures answer for it."""

    def __init__(self, trials: Sequence[_TimedTrial]) -> None:
        self._trials = trials
        self._pictures = [TakePictures(it.files.detection_jobs(None), it.take) for it in trials]

    def edges(self, camera: Camera) -> Floats:
        for trial, pictures in zip(self._trials, self._pictures, strict=True):
            if clip := trial.placing.get(camera.name):
                return steadied(pictures.edges(replace(camera, name=clip.name)), clip.sway, camera.size)
        return np.empty((0, 2, 2))

    def outlines(self, asked: Mapping[Camera, Sequence[tuple[float, Floats]]]) -> dict[Camera, list[Floats]]:
        found = {camera: [np.empty((0, 2))] * len(crops) for camera, crops in asked.items()}
        for number, (trial, pictures) in enumerate(zip(self._trials, self._pictures, strict=True)):
            own_asked, sources = {}, {}
            for camera, crops in asked.items():
                rows = [row for row, (time, _) in enumerate(crops) if _trial_at(time) == number]
                if rows and (clip := trial.placing.get(camera.name)):
                    sources[own := replace(camera, name=clip.name)] = camera, rows, clip.sway
                    own_asked[own] = [
                        (crops[it][0] - number * APART_S, in_picture(crops[it][1], clip.sway, camera.size))
                        for it in rows
                    ]
            for own, outlines in pictures.outlines(own_asked).items() if own_asked else ():
                camera, rows, sway = sources[own]
                for row, outline in zip(rows, outlines, strict=True):
                    found[camera][row] = steadied(outline, sway, camera.size)
        return found
