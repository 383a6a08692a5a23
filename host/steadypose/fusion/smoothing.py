"""A constant-velocity Kalman filter for each joint, tied together by the person's own bone lengths.

Each joint keeps one variance for all axes, but is measured with the full information matrix of its
rays. So a joint that one camera sees moves across that ray and keeps its depth.
"""

import math

from steadypose.fusion.records import (
    ADULT_BONES_M,
    BONE_COUNT,
    BONES,
    JOINTS,
    LIMBS_END,
    NOBODY,
    TORSO_BONES,
    Track,
)
from steadypose.fusion.tuning import (
    AGILITY,
    BONE_MEMORY,
    BONE_SLACK_M,
    CALM_ACCELERATION,
    FORGET_JOINT_S,
    GATE_M,
    INNOVATION_GAIN,
    MAX_GATE_M,
    MOST_CORRECTION_M_S,
    NEW_SPEED_M_S,
    SETTLE_S,
    TORSO_SLACK_M,
)
from steadypose.kernels.compiler import inline, kernel
from steadypose.kernels.vectors import (
    at,
    dot,
    inverse,
    matrix_at,
    minus,
    norm,
    plus,
    plus_identity,
    product,
    put,
    put_matrix,
    scaled,
    vector,
)

BONE_PASSES = 2
LONGEST_BONE = 1.7
"""No bone is longer than so many times a typical adult's. The tallest people's are so, as a network draws
them.
"""
NEW_JOINT_VARIANCE = 0.3**2
"""Square metres within which a joint that one ray has just found lies at the body's depth."""
MAX_VARIANCE = 0.5**2
GOOD_BONE_VARIANCE = 0.02**2
"""A measurement of a bone's length with this variance, in m^2, has half weight."""


@kernel
def locate(track: Track) -> None:
    """Update the centre and mean velocity of the known limb joints, and the gate."""
    centre, mean_velocity, variance, count = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0), 0.0, 1e-9
    for j in range(LIMBS_END):
        centre = plus(centre, at(track.position, j), track.known[j])
        mean_velocity = plus(mean_velocity, at(track.velocity, j), track.known[j])
        variance += track.variance[0, j] * track.known[j]
        count += track.known[j]
    track.centre[0], track.centre[1], track.centre[2] = scaled(centre, 1 / count)
    track.mean_velocity[0], track.mean_velocity[1], track.mean_velocity[2] = scaled(mean_velocity, 1 / count)
    track.gate = min(GATE_M + math.sqrt(variance / count), MAX_GATE_M)


@kernel
def predict(track: Track, dt: float) -> None:
    """Carry the track `dt` seconds on. Limbs settle towards the motion of the whole body."""
    kept, mean_velocity = math.exp(-dt / SETTLE_S), vector(track.mean_velocity)
    for j in range(JOINTS):
        own = minus(at(track.velocity, j), mean_velocity)
        velocity = plus(mean_velocity, own, kept)
        put(track.velocity, j, velocity)
        put(track.position, j, plus(at(track.position, j), velocity, dt))
        noise = (CALM_ACCELERATION + AGILITY * dot(velocity, velocity)) * dt
        pp, pv, vv = at(track.variance, j)
        pp += dt * (2 * pv + dt * (vv + noise / 3))
        pv += dt * (vv + noise / 2)
        shrink = min(1.0, MAX_VARIANCE / pp)
        put(track.variance, j, scaled((pp, pv, vv + noise), shrink))
        track.unseen[j] += dt
        track.known[j] *= track.unseen[j] < FORGET_JOINT_S
    locate(track)
    track.view_count, track.last_camera = 0, NOBODY


@kernel
def _admit_new_joints(track: Track) -> None:
    mean_velocity = vector(track.mean_velocity)
    for j in range(JOINTS):
        if track.ray_count[j] and not track.known[j]:
            put(track.position, j, at(track.raw, j))
            put(track.velocity, j, mean_velocity)
            put(track.variance, j, (NEW_JOINT_VARIANCE, 0.0, NEW_SPEED_M_S**2))
            track.known[j] = 1.0


@kernel
def _update_joints(track: Track) -> None:
    """The Kalman update of each position, into `fitted` and `covariance`."""
    for j in range(JOINTS):
        information, innovation = (
            matrix_at(track.information, j),
            minus(at(track.raw, j), at(track.position, j)),
        )
        gradient = product(information, innovation)
        # A large innovation inflates the variance: along the well-seen axes, and if several cameras saw it.
        jump = 3 * dot(innovation, gradient) / (information[0] + information[1] + information[2])
        agreed = min(max(track.ray_count[j] - 1, 0.0), 2.0) / 2
        pp = track.variance[0, j] + INNOVATION_GAIN * agreed * jump
        covariance = inverse(plus_identity(information, 1 / pp))
        put_matrix(track.covariance, j, covariance)
        put(track.fitted, j, plus(at(track.position, j), product(covariance, gradient), 1.0))


@inline
def _variance_along(track: Track, a: int, b: int, axis: tuple[float, float, float]) -> float:
    return dot(
        axis,
        plus(
            product(matrix_at(track.covariance, a), axis), product(matrix_at(track.covariance, b), axis), 1.0
        ),
    )


@inline
def _longest(bone: int) -> float:
    """Two cameras that face each other can put a joint anywhere between them, and agree on it."""
    return LONGEST_BONE * ADULT_BONES_M[bone] if bone < len(ADULT_BONES_M) else math.inf


@kernel
def _learn_lengths(track: Track) -> None:
    """A running mean of each bone's length, weighted by its variance and robust to outliers."""
    for bone in range(BONE_COUNT):
        a, b = BONES[bone, 0], BONES[bone, 1]
        if track.ray_count[a] > 1 and track.ray_count[b] > 1:
            span = minus(at(track.raw, a), at(track.raw, b))
            length = norm(span) + 1e-9
            if length > _longest(bone):
                continue
            variance = _variance_along(track, a, b, span) / length**2
            change, held = length - track.length[bone], track.length_weight[bone]
            weight = GOOD_BONE_VARIANCE / (GOOD_BONE_VARIANCE + variance + min(held, 1.0) * change**2 / 4)
            track.length_weight[bone] = min(held + weight, BONE_MEMORY)
            track.length[bone] += change * weight / (held + weight)


@kernel
def _constrain_lengths(track: Track) -> None:
    """Move the ends of each bone towards its length, most where they are least certain."""
    for _ in range(BONE_PASSES):
        for bone in range(BONE_COUNT):
            a, b = BONES[bone, 0], BONES[bone, 1]
            span, held = minus(at(track.fitted, a), at(track.fitted, b)), track.length_weight[bone]
            square = dot(span, span) + 1e-18
            length = math.sqrt(square)
            if track.known[a] and track.known[b] and (held or length > _longest(bone)):
                wanted = track.length[bone] if held else _longest(bone) / LONGEST_BONE
                gain_a = product(matrix_at(track.covariance, a), span)
                gain_b = product(matrix_at(track.covariance, b), span)
                slack = (TORSO_SLACK_M if bone < TORSO_BONES else BONE_SLACK_M) ** 2
                slack += GOOD_BONE_VARIANCE / (held if held and length < _longest(bone) else 1 + held)
                multiplier = (wanted * length - square) / (
                    dot(span, plus(gain_a, gain_b, 1.0)) + slack * square
                )
                put(track.fitted, a, plus(at(track.fitted, a), gain_a, multiplier))
                put(track.fitted, b, plus(at(track.fitted, b), gain_b, -multiplier))


@kernel
def correct(track: Track, dt: float) -> None:
    """Update the filter with this step's triangulation."""
    _admit_new_joints(track)
    _update_joints(track)
    _learn_lengths(track)
    _constrain_lengths(track)
    for j in range(JOINTS):
        pp, pv, vv = at(track.variance, j)
        information = matrix_at(track.information, j)
        remaining = 1 / (1 + pp * (information[0] + information[1] + information[2]) / 3)
        change = minus(at(track.fitted, j), at(track.position, j))
        # A larger change mends an error, and is no motion: the joint glides there, and gains no speed.
        share = min(MOST_CORRECTION_M_S * dt / (norm(change) + 1e-9), 1.0) if track.id else 1.0
        put(track.velocity, j, plus(at(track.velocity, j), change, (share == 1) * pv / pp))
        put(track.position, j, plus(at(track.position, j), change, share))
        put(track.variance, j, (pp * remaining, pv * remaining, vv - pv * pv / pp * (1 - remaining)))
        track.unseen[j] *= track.ray_count[j] == 0
    locate(track)
