"""Moving bodies, made up or read from motion capture."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from steadypose.formats import bvh
from steadypose.geometry.face import FACE_M
from steadypose.geometry.kinematics import Y_UP_FROM_WORLD, turn
from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError
from steadypose_proto.skeletons import HALPE26

Motion = Callable[[Floats], Floats]
"""From (frames,) times to (frames, 26, 3) joints of HALPE-26. NaN while the person is not there."""

# Proportions of a body of height 1, in its own axes: x forward, y left, z up.
_THIGH = 0.245
_SHIN = 0.245
_ANKLE_HEIGHT = 0.04
_UPPER_ARM = 0.17
_FOREARM = 0.145
_HIP = np.array([0, 0.06, 0])
_SHOULDER = np.array([0, 0.105, 0.29])
_SKULL_BASE = np.array([0, 0, 0.37])
_ON_HEAD = {name: np.divide(place, 1.75) for name, place in FACE_M.items()} | {"head": np.array([0, 0, 0.1])}
_ON_LEFT_FOOT = {
    "heel": (-0.03, 0, -0.03),
    "big_toe": (0.1, -0.01, -0.035),
    "small_toe": (0.085, 0.03, -0.035),
}
_SIDES = {"left": np.array([1, 1, 1]), "right": np.array([1, -1, 1])}

_BVH_NAMES = {
    "shoulder": ("{side}arm", "{s}shldr", "{side}upperarm"),
    "elbow": ("{side}forearm", "{s}forearm", "{side}lowerarm", "{side}elbow"),
    "wrist": ("{side}hand", "{s}hand", "{side}wrist"),
    "hip": ("{side}upleg", "{s}thigh", "{side}upperleg", "{side}hip"),
    "knee": ("{side}leg", "{s}shin", "{side}lowerleg", "{side}knee"),
    "ankle": ("{side}foot", "{s}foot", "{side}ankle"),
}


def _fleshed_out(
    joints: dict[str, Floats], skull: Floats, axes: dict[str, Floats], height_m: float
) -> Floats:
    """All 26 joints, from the limb joints and the (frames, 3, 3) `axes` of the head and each ankle."""
    joints = joints | {name: skull + axes["head"] @ offset * height_m for name, offset in _ON_HEAD.items()}
    for side, flip in _SIDES.items():
        for name, offset in _ON_LEFT_FOOT.items():
            joints[f"{side}_{name}"] = joints[f"{side}_ankle"] + axes[side] @ (flip * offset) * height_m
    joints["neck"] = (joints["left_shoulder"] + joints["right_shoulder"]) / 2
    joints["pelvis"] = (joints["left_hip"] + joints["right_hip"]) / 2
    return np.stack([joints[name] for name in HALPE26.joints], axis=1)


def walk(times: ArrayLike, places: ArrayLike, height_m: float = 1.75) -> Motion:
    """Someone who passes through (n, 2) floor `places` at these times, walking or running as needed."""
    path = CubicSpline(times, places, bc_type="natural", extrapolate=False)
    dense = np.linspace(path.x[0], path.x[-1], 2 + int(20 * (path.x[-1] - path.x[0])))
    speeds = np.linalg.norm(path(dense, 1), axis=1)
    stride_angle = CubicSpline(dense, 2 * np.pi * (0.7 + 0.17 * speeds)).antiderivative()
    down = np.array([0, 0, -height_m])

    def motion(at: Floats) -> Floats:
        velocity, phase = path(at, 1), stride_angle(at) + 40 * height_m
        vigour = np.tanh(np.linalg.norm(velocity, axis=1) / 2.5)
        body = turn(2, np.arctan2(velocity[:, 1], velocity[:, 0]))
        torso = body @ turn(1, 0.15 * vigour) @ turn(2, 0.15 * vigour * np.sin(phase))
        level = _THIGH + _SHIN + _ANKLE_HEIGHT - 0.02 * vigour * (1 - np.cos(2 * phase))
        pelvis = np.column_stack([path(at), level * height_m])
        joints, axes = {}, {"head": body @ turn(2, 0.3 * np.sin(0.7 * at + 9 * height_m))}
        for side, flip in _SIDES.items():
            swing = flip[1] * vigour * np.sin(phase)
            thigh = body @ turn(1, -0.7 * swing - 0.15 * vigour)
            shin = thigh @ turn(1, 0.05 + 0.35 * vigour * (1 + flip[1] * np.cos(phase)) ** 2)
            arm = torso @ turn(0, 0.12 * flip[1]) @ turn(1, 0.7 * swing)
            forearm = arm @ turn(1, -0.25 - vigour**2)
            hip = joints[f"{side}_hip"] = pelvis + body @ (flip * _HIP) * height_m
            knee = joints[f"{side}_knee"] = hip + thigh @ down * _THIGH
            joints[f"{side}_ankle"], axes[side] = knee + shin @ down * _SHIN, shin
            shoulder = joints[f"{side}_shoulder"] = pelvis + torso @ (flip * _SHOULDER) * height_m
            elbow = joints[f"{side}_elbow"] = shoulder + arm @ down * _UPPER_ARM
            joints[f"{side}_wrist"] = elbow + forearm @ down * _FOREARM
        return _fleshed_out(joints, pelvis + torso @ _SKULL_BASE * height_m, axes, height_m)

    return motion


def crowd(people: int, duration_s: float, radius_m: float = 2.5, seed: int = 0) -> list[Motion]:
    """People who wander about a disc around the origin, crossing paths but stepping around each other."""
    rng, dt = np.random.default_rng(seed), 0.1
    times = np.arange(-1, duration_s + 1, dt)

    def spots(shares: Floats, angles: Floats) -> Floats:
        return radius_m * np.sqrt(shares) * np.exp(1j * angles)  # the floor as the complex plane

    order = np.arange(people)
    place = spots((order + 0.5) / max(people, 1), 2.4 * order + rng.uniform(0, 7))
    goal, heading, speed = place.copy(), rng.uniform(0, 7, people), rng.uniform(0.7, 1.4, people)
    trail = np.empty((len(times), people), complex)
    for row in trail:
        arrived = abs(goal - place) < 0.8
        goal[arrived] = spots(rng.random(people), 2 * np.pi * rng.random(people))[arrived]
        apart = place[:, None] - place
        push = (apart / (abs(apart) + 0.05) * np.exp(-((abs(apart) / 0.75) ** 2))).sum(axis=1)
        wish = (goal - place) / (abs(goal - place) + 0.05) + 3 * push
        heading += np.angle(wish * np.exp(-1j * heading)).clip(-2.5 * dt, 2.5 * dt)
        row[:] = place = place + dt * (speed * np.exp(1j * heading) + 2 * push)
    heights = rng.uniform(1.55, 1.9, people)
    return [
        walk(times[::3], np.column_stack([p.real, p.imag])[::3], h)
        for p, h in zip(trail.T, heights, strict=True)
    ]


def from_bvh(path: str | os.PathLike[str], height_m: float = 1.75, skip_frames: int = 0) -> Motion:
    """A y-up BVH take in any unit, scaled to this height and centred on the origin. It starts at time 0."""
    return CubicSpline(*bvh_joints(Path(path), height_m, skip_frames), extrapolate=False)


def bvh_joints(path: Path, height_m: float = 1.75, skip_frames: int = 0) -> tuple[Floats, Floats]:
    """The same as its frames' times and (frames, 26, 3) joints."""
    clip = bvh.read(path)
    positions = clip.positions[skip_frames:] @ Y_UP_FROM_WORLD
    rotations = Y_UP_FROM_WORLD.T @ clip.rotations[skip_frames:] @ Y_UP_FROM_WORLD
    names = [name.lower().replace("_", "").rpartition(" ")[2] for name in clip.names]

    def find(*aliases: str) -> int:
        for alias in aliases:
            if alias in names:
                return names.index(alias)
        raise InputError(f"{path} has no joint called {' or '.join(aliases)}")

    index = {
        f"{side}_{joint}": find(*(alias.format(side=side, s=side[0]) for alias in aliases))
        for side in _SIDES
        for joint, aliases in _BVH_NAMES.items()
    }
    leg = positions[0, [index[f"left_{joint}"] for joint in ("hip", "knee", "ankle")]]
    positions *= (_THIGH + _SHIN) * height_m / np.linalg.norm(np.diff(leg, axis=0), axis=1).sum()
    axes = {side: rotations[:, index[f"{side}_ankle"]] for side in _SIDES} | {
        "head": rotations[:, find("head")]
    }
    joints = {name: positions[:, j] for name, j in index.items()}
    body = _fleshed_out(joints, positions[:, find("head")], axes, height_m)
    body -= [*body[..., :2].mean(axis=(0, 1)), np.percentile(body[..., 2].min(axis=1), 10)]
    return np.arange(len(body), dtype=float) * clip.frame_time_s, body


def standing(place: ArrayLike = (0, 0), height_m: float = 1.75) -> Motion:
    """Someone who does not move at all."""
    pose = walk([0, 1], np.add(place, np.outer([0, 1e-3], [1, 0])), height_m)(np.zeros(1))
    return lambda at: pose.repeat(len(at), axis=0)


def on_treadmill(
    place: ArrayLike = (0, 0), heading: float = 0.0, speed_m_s: float = 1.3, height_m: float = 1.75
) -> Motion:
    """Someone who walks on the spot, for up to an hour, and drifts a little along the belt."""
    velocity = speed_m_s * np.array([np.cos(heading), np.sin(heading), 0])
    walker = walk([-10, 3600], np.add(place, np.outer([-10, 3600], velocity[:2])), height_m)
    return lambda at: walker(at) - np.outer(at + 0.06 * np.sin(0.5 * at), velocity)[:, None]


def seated(place: ArrayLike = (0, 0), heading: float = 0.0, height_m: float = 1.75) -> Motion:
    """Someone on a swivel chair, who leans, turns a little and moves their arms."""
    down = np.array([0, 0, -height_m])

    def motion(at: Floats) -> Floats:
        body = turn(2, heading + 0.3 * np.sin(0.6 * at))
        torso = body @ turn(1, 0.1 + 0.15 * np.sin(0.9 * at))
        pelvis = np.tile([*np.ravel(place), (_SHIN + _ANKLE_HEIGHT) * height_m], (len(at), 1))
        joints, axes = {}, {"head": body @ turn(2, 0.4 * np.sin(1.1 * at))}
        for side, flip in _SIDES.items():
            arm = torso @ turn(0, 0.25 * flip[1]) @ turn(1, -0.5 - 0.4 * np.sin(1.3 * at + flip[1]))
            forearm = arm @ turn(1, -1.2 - 0.5 * np.sin(1.7 * at - flip[1]))
            hip = joints[f"{side}_hip"] = pelvis + body @ (flip * _HIP) * height_m
            knee = joints[f"{side}_knee"] = hip + body[..., 0] * _THIGH * height_m
            joints[f"{side}_ankle"], axes[side] = knee + down * _SHIN, body
            shoulder = joints[f"{side}_shoulder"] = pelvis + torso @ (flip * _SHOULDER) * height_m
            elbow = joints[f"{side}_elbow"] = shoulder + arm @ down * _UPPER_ARM
            joints[f"{side}_wrist"] = elbow + forearm @ down * _FOREARM
        return _fleshed_out(joints, pelvis + torso @ _SKULL_BASE * height_m, axes, height_m)

    return motion


def reflected(motion: Motion, heading: float, distance_m: float) -> Motion:
    """The same person in a wall's mirror, so far from the origin in this direction. Left becomes right."""
    normal = np.array([np.cos(heading), np.sin(heading), 0])

    def image(at: Floats) -> Floats:
        joints = motion(at)[:, HALPE26.mirror]
        return joints + 2 * (distance_m - joints @ normal)[..., None] * normal

    return image


def absent(motion: Motion, start_s: float, end_s: float) -> Motion:
    """The same person, gone from `start_s` until `end_s`."""
    return lambda at: np.where(((at >= start_s) & (at < end_s))[:, None, None], np.nan, motion(at))
