"""By how much recordings are apart, from their sound tracks: the cross-correlation of whitened spectra."""

import itertools
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from steadypose.formats.audio import sound_track
from steadypose.timing.starts import FARTHEST_S
from steadypose_common.arrays import Singles

RATE_HZ = 4000
LISTEN_S = FARTHEST_S + 60
LOWEST_HZ = 80
"""Below it are hum and wind, which each microphone has of its own."""
BANDS = 128
"""Each is brought to one loudness. Whitening every bin alone would hide that a sound repeats."""
ECHOES_S = 0.15
"""A peak within this time of the highest is one of its echoes."""
PLAINLY = 1.6
"""The highest peak must be so many times any other. A beat that repeats has no such peak."""
TOGETHER_S = 0.025
"""Sound takes this long to cross a room, so clips that are no farther apart may have started together."""

Spectrum = NDArray[np.complexfloating]


def heard_delays(tracks: Mapping[str, Singles]) -> dict[str, float]:
    """For the most tracks that share a sound, by how much it comes later in each than in the first of them.

    Each has `RATE_HZ` samples a second, from its video's first frame on.
    """
    size = 1 << (max(map(len, tracks.values()), default=0) + round(FARTHEST_S * RATE_HZ)).bit_length()
    spectra, best = {name: _whitened(track, size) for name, track in tracks.items()}, dict[str, float]()
    waiting = sorted(tracks)
    while len(waiting) > max(len(best), 1):
        delays = {waiting.pop(0): 0.0}
        for heard in itertools.takewhile(lambda _: waiting, group := list(delays)):
            for name in list(waiting):
                if (lag := _lag(spectra[heard], spectra[name])) is not None:
                    delays[name] = delays[heard] + lag
                    group.append(waiting.pop(waiting.index(name)))
        best = max(best, delays, key=len)
    if len(best) < 2:
        return {}
    return dict.fromkeys(best, 0.0) if np.ptp(list(best.values())) < TOGETHER_S else best


def _whitened(track: Singles, size: int) -> Spectrum:
    spectrum = np.fft.rfft(track, size)
    spectrum[: size * LOWEST_HZ // RATE_HZ] = 0
    bands = spectrum[1:].reshape(BANDS, -1)
    return np.append(0, bands / (np.sqrt((np.abs(bands) ** 2).mean(axis=1, keepdims=True)) + 1e-12))


def _lag(first: Spectrum, second: Spectrum) -> float | None:
    reach, echoes = round(FARTHEST_S * RATE_HZ), round(ECHOES_S * RATE_HZ)
    strengths = np.abs(np.roll(np.fft.irfft(second * first.conj()), reach)[: 2 * reach + 1])
    peak = strengths[at := int(strengths.argmax())]
    strengths[max(at - echoes, 0) : at + echoes] = 0
    return (at - reach) / RATE_HZ if peak > PLAINLY * strengths.max() else None


def delays_of_videos(videos: Mapping[str, Path]) -> dict[str, float]:
    """The `heard_delays` of these files' sound tracks."""
    tracks = {name: sound_track(video, RATE_HZ, LISTEN_S) for name, video in videos.items()}
    return heard_delays({name: track for name, track in tracks.items() if track is not None})
