"""What programs ask of a person: where they are, how they move and face, and how sure each joint is."""

import math

from steadypose.core.scene import HEADING, UNCERTAINTY, VELOCITY
from steadypose.fusion.records import ARMS_END, Detection, Track
from steadypose.fusion.triangulation import ray_variance
from steadypose.kernels.compiler import inline, kernel
from steadypose.kernels.records import Table
from steadypose.kernels.vectors import at, minus, plus
from steadypose_common.arrays import Floats, Indices

LEAST_NOISE = 0.3
"""A ray has at least this share of its usual noise. Views that agree better do so by chance."""
SPREAD = 0.61
"""This factor leads from the filter's RMS error to the stated one, whose double holds 19 errors in 20."""
FEW_VIEWS_SPREAD = 0.66
"""This is divided by the rays' degrees of freedom and added, since few views say little of their own noise,
as in Student's distribution.
"""


@inline
def _noise(track: Track, detections: Table[Detection]) -> float:
    """The variance of this step's rays against what the filter assumes, by how far they miss the joints."""
    if track.view_count < 2:
        return 1.0
    total = 0.0
    for v in range(track.view_count):
        detection = detections[track.views[v]]
        total += detection.disagreement**2 / ray_variance(track, detection)
    # Each ray has two degrees of freedom, and the joint takes three. A mean distance is 0.89 of its RMS.
    return max(total * (4 / math.pi) / (2 * track.view_count - 3), LEAST_NOISE**2)


@kernel
def describe(track: Track, detections: Table[Detection], slots: Indices, out: Floats) -> None:
    """Fill a person's `kinematics`."""
    position, velocity, leftward, count = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0), 0.0
    for left in (0, ARMS_END):  # shoulders, hips
        for j in (left, left + 1):
            position = plus(position, at(track.position, j), track.known[j])
            velocity = plus(velocity, at(track.velocity, j), track.known[j])
            count += track.known[j]
        across = minus(at(track.position, left), at(track.position, left + 1))
        leftward = plus(leftward, across, track.known[left] * track.known[left + 1])
    for axis in range(3):
        out[axis] = position[axis] / count if count else track.centre[axis]
        out[VELOCITY + axis] = velocity[axis] / count if count else track.mean_velocity[axis]
    out[HEADING] = math.atan2(-leftward[0], leftward[1]) if leftward[0] or leftward[1] else math.nan
    noise = _noise(track, detections)
    for k in range(len(slots)):
        j = slots[k]
        variance = track.covariance[0, j] + track.covariance[1, j] + track.covariance[2, j]
        variance *= noise if track.ray_count[j] > 1 else 1.0
        spread = SPREAD + FEW_VIEWS_SPREAD / max(2 * track.ray_count[j] - 3, 1.0)
        out[UNCERTAINTY + k] = spread * math.sqrt(variance) if track.known[j] else math.nan
