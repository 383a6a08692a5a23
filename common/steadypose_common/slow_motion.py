"""Android stores slow motion at an ordinary frame rate, and states the true one in a tag."""

from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from av.container import InputContainer

CAPTURE_RATE_TAG = "com.android.capture.fps"
CLEARLY = 1.5
"""An ordinary clip has the tag too, and its rate may sag under that in dim light, but by less than this."""
FASTEST_HZ = 10_000.0
"""No phone films faster."""
SLOWEST_PLAYBACK_HZ = 23.0
"""A clip that is stored at a lower rate has dropped frames, and was not slowed."""


def slowed_by(container: "InputContainer") -> float:
    """How many times as long the video plays as what it shows took."""
    stored = float(container.streams.video[0].average_rate or 0)
    with suppress(ValueError):
        captured = float(container.metadata.get(CAPTURE_RATE_TAG, ""))
        if SLOWEST_PLAYBACK_HZ < stored < captured / CLEARLY and captured < FASTEST_HZ:
            return captured / stored
    return 1.0
