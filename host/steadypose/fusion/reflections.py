"""Whether a track is only someone's image in a mirror, which the cameras triangulate like a person.

An image has the person's clothes and their pose with left and right exchanged, across a plane that has all of
the image's cameras on the person's side.
"""

from steadypose.fusion.appearance import colour_clash
from steadypose.fusion.records import LIMBS_END, CameraRow, Track
from steadypose.kernels.compiler import inline, kernel
from steadypose.kernels.records import Table
from steadypose.kernels.vectors import at, dot, minus, norm, plus, scaled, unit, vector

LIKENESS_M = 0.06
"""The limb joints of an image are at most so far, on average, from the person's mirrored ones."""
FEWEST_JOINTS = 8
"""Fewer limb joints than this cannot show that two poses are alike."""
PRESUMED_S = 0.5
"""A newcomer who looks like an image starts with this much evidence, and is held back while any is left."""
PROVEN_S = 2.0
"""From this much evidence on, an image stays one even while the person keeps still."""
LEAST_S = -1.0
"""The evidence is kept above this, so that it can turn within a second or two."""
MOST_S = 3.0
"""It is kept below this for the same reason."""
UNLIKE = -2.0
"""This is the evidence of a second in which a track mirrors nobody."""
TELLING_M_S = 0.1
"""Two people may stand alike, but they do not move alike. Limbs that are faster than this add evidence."""


@inline
def _is_behind(image: Track, person: Track, cameras: Table[CameraRow]) -> bool:
    """Whether every camera is nearer to the person, as it is if the plane between the two is a wall."""
    for camera in cameras:
        near, far = (
            minus(vector(person.centre), vector(camera.centre)),
            minus(vector(image.centre), vector(camera.centre)),
        )
        if dot(far, far) <= dot(near, near):
            return False
    return True


@kernel
def _evidence(image: Track, person: Track) -> float:
    """The evidence that each second adds, which is -1 for a still image and 0 where it cannot tell."""
    way = minus(vector(image.centre), vector(person.centre))
    normal, middle = unit(way), plus(vector(person.centre), way, 0.5)
    mirrored = shifted = speed = count = 0.0
    for j in range(LIMBS_END):
        if person.known[j] and image.known[j] and image.known[j ^ 1]:
            joint = at(person.position, j)
            across = scaled(normal, -2 * dot(minus(joint, middle), normal))
            mirrored += norm(minus(plus(joint, across, 1.0), at(image.position, j ^ 1)))
            shifted += norm(minus(plus(joint, way, 1.0), at(image.position, j)))
            speed, count = speed + norm(at(person.velocity, j)), count + 1
    if count < FEWEST_JOINTS or mirrored > LIKENESS_M * count or colour_clash(image.colours, person.colours):
        return UNLIKE
    # People who stand side by side and do the same also mirror each other, but a shift explains them as well.
    return (
        min(speed / count / TELLING_M_S - 1, -UNLIKE) if shifted > 2 * mirrored + LIKENESS_M * count else 0.0
    )


@kernel
def weigh_reflections(tracks: Table[Track], dt: float, cameras: Table[CameraRow]) -> None:
    """Update each track's `reflection_s`, which is positive while it is taken for an image."""
    for t in range(len(tracks)):
        image, rate = tracks[t], UNLIKE
        for u in range(len(tracks)):
            if u != t and not tracks[u].ended and _is_behind(image, tracks[u], cameras):
                rate = max(rate, _evidence(image, tracks[u]))
        if not (image.id or image.reflection_s) and rate not in (UNLIKE, 0.0):
            image.reflection_s = PRESUMED_S
        elif rate != UNLIKE and image.reflection_s >= PROVEN_S:
            rate = max(rate, 0.0)
        image.reflection_s = min(max(image.reflection_s + rate * dt, LEAST_S), MOST_S)
