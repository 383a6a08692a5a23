"""What a video says of when it was taken: its sound track, and its date."""

from datetime import datetime
from pathlib import Path

import numpy as np

from steadypose_common.arrays import Singles
from steadypose_common.slow_motion import slowed_by


def sound_track(path: Path, rate_hz: int, longest_s: float) -> Singles | None:
    """The sound in mono, from the time of the first picture on. None if it has none that is readable and in
    time.
    """
    import av  # slow to import

    try:
        with av.open(f"file:{path}") as container:
            if not (container.streams.audio and container.streams.video) or slowed_by(container) != 1:
                return None
            video, resampler = container.streams.video[0], av.AudioResampler("flt", "mono", rate_hz)
            start_s = float((video.start_time or 0) * (video.time_base or 0))
            parts, first_s = list[Singles](), None
            for frame in container.decode(audio=0):
                first_s = (frame.time or 0.0) if first_s is None else first_s
                parts += [it.to_ndarray().ravel().astype(np.float32) for it in resampler.resample(frame)]
                if (frame.time or 0.0) > start_s + longest_s:
                    break
    except (av.FFmpegError, ValueError):
        return None
    if first_s is None or abs(first_s - start_s) > longest_s:
        return None
    late = round((first_s - start_s) * rate_hz)
    return np.concatenate([np.zeros(max(late, 0), np.float32), *parts])[max(-late, 0) :]


def recording_span(path: Path) -> tuple[float, float] | None:
    """The Unix time that its file states, and its length in seconds. It is None if it states no time."""
    import av

    try:
        with av.open(f"file:{path}") as container:
            date = datetime.fromisoformat(container.metadata["creation_time"].replace("Z", "+00:00"))
            return date.timestamp(), (container.duration or 0) / av.time_base
    except (av.FFmpegError, KeyError, ValueError):
        return None
