"""Scores a run of Shelf or Campus: `python -m benchmarks.scoring.labelled TRUTH.jsonl POSES.jsonl`.

A part is correct if its two ends are, on average, within half its length of the labels (Belagiannis et al.,
2014). PCP is the share of correct parts, averaged over the first three actors.
"""

import itertools
import json
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

Array = NDArray[np.float64]
People = Mapping[int, list[dict[str, Any]]]
"""By frame, these are the people as `poses.jsonl` or `truth.jsonl` has them."""

_LEG = ("hip", "knee", "ankle")
_ARM = ("shoulder", "elbow", "wrist")
LIMB_JOINTS = tuple(
    f"{side}_{it}"
    for limb in (_LEG, _ARM)
    for side, way in (("right", -1), ("left", 1))
    for it in limb[::way]
)
"""The labels have these joints, and then the neck and the crown."""
SCORED_ACTORS = (0, 1, 2)
SAME_PERSON_M = 0.5
DUPLICATE_M = 0.2
"""Two people who are nearer than this are one person twice."""
FEWEST_JOINTS = 6
REMEMBERED_FRAMES = 25
"""A new id after a longer absence is no switch."""


class Appearance(NamedTuple):
    actor: int
    frame: int
    id: int | None
    """This is the id of the person who was found for the actor, if there is one."""
    labels: Array
    offsets: Array
    """(14, 3) from each label to its joint, or NaN."""


def read_frames(path: Path) -> dict[int, list[dict[str, Any]]]:
    with path.open(encoding="utf-8") as file:
        return {it["frame"]: it["people"] for it in map(json.loads, filter(str.strip, file))}


def as_labelled(joints: Mapping[str, Any]) -> Array:
    """(14, 3) joints. Neck and crown are placed from the face, as VoxelPose's evaluation does."""
    names = *LIMB_JOINTS, "nose", "left_ear", "right_ear"
    points = np.array([joints.get(it) or [np.nan] * 3 for it in names], float)
    limbs, face = points[:12], np.array([points[12], points[13:].mean(axis=0)])
    shoulders = limbs[8:10].mean(axis=0)
    to_nose, to_ears = np.where(np.isnan(face), face[::-1], face) - shoulders
    neck = shoulders + (3 * to_nose + to_ears) / 8
    crown = shoulders + to_nose * [9 / 16, 9 / 16, 9 / 8] + 3 * to_ears / 8
    return np.vstack([limbs, neck, crown])


def _apart(offsets: Array) -> Array:
    """The mean length of (..., 14, 3) offsets over the limb joints. It is infinite where too few are
    known."""
    distances = np.linalg.norm(offsets[..., :12, :], axis=-1)
    counts = np.isfinite(distances).sum(axis=-1)
    return np.where(counts < FEWEST_JOINTS, np.inf, np.nansum(distances, axis=-1) / counts.clip(1))


def appearances(truth: People, poses: People, first_frame: int) -> Iterator[Appearance]:
    for frame, actors in truth.items():
        if frame < first_frame or not actors:
            continue
        people, labels = poses.get(frame, []), np.array([it["joints"] for it in actors], float)
        offsets = np.reshape([as_labelled(it["joints"]) for it in people], (-1, 14, 3)) - labels[:, None]
        costs = _apart(offsets)
        columns = dict(zip(*linear_sum_assignment(costs.clip(max=SAME_PERSON_M)), strict=True))
        for row, actor in enumerate(actors):
            if row in columns and costs[row, columns[row]] < SAME_PERSON_M:
                yield Appearance(
                    actor["id"], frame, people[columns[row]]["id"], labels[row], offsets[row, columns[row]]
                )
            else:
                yield Appearance(actor["id"], frame, None, labels[row], np.nan * labels[row])


def _ends(points: Array) -> Array:
    """(n, 10, 2, 3) both ends of each part: eight of the limbs, the head, and the trunk."""
    points = np.concatenate([points, points[:, 2:4].mean(axis=1, keepdims=True)], axis=1)
    return points[:, [(it, it + 1) for it in range(12) if it % 3 < 2] + [(12, 13), (12, 14)]]


def score(truth: People, poses: People, first_frame: int = 0) -> dict[str, Any]:
    found = list(appearances(truth, poses, first_frame))
    actors, labels, offsets = (
        np.array([getattr(it, name) for it in found]) for name in ("actor", "labels", "offsets")
    )
    lengths = np.linalg.norm(np.diff(_ends(labels), axis=2)[:, :, 0], axis=-1)
    is_correct = np.linalg.norm(_ends(offsets), axis=-1).mean(axis=-1) <= lengths / 2
    errors = np.linalg.norm(offsets[np.isin(actors, SCORED_ACTORS), :12], axis=-1)
    errors, by_actor = (
        errors[np.isfinite(errors)],
        sorted((it for it in found if it.id is not None), key=lambda it: it[:2]),
    )
    pcps = [100 * float(is_correct[actors == it].mean()) for it in SCORED_ACTORS if it in actors]
    frames = ([as_labelled(it["joints"]) for it in poses.get(n, ())] for n in truth if n >= first_frame)
    return {
        "pcp": round(float(np.mean(pcps)), 2),
        "pcp_by_actor": [round(it, 1) for it in pcps],
        "duplicates": sum(
            bool(_apart(a - b) < DUPLICATE_M) for it in frames for a, b in itertools.combinations(it, 2)
        ),
        "frames_by_head_count": dict(sorted(Counter(map(len, poses.values())).items())),
        "mpjpe_mm": round(1000 * float(errors.mean()), 1) if len(errors) else None,
        "joint_recall": round(len(errors) / 12 / int(np.isin(actors, SCORED_ACTORS).sum()), 4),
        "id_switches": sum(
            a.actor == b.actor and a.id != b.id and b.frame - a.frame <= REMEMBERED_FRAMES
            for a, b in itertools.pairwise(by_actor)
        ),
    }


if __name__ == "__main__":
    print(json.dumps(score(*(read_frames(Path(it)) for it in sys.argv[1:3]))))  # type: ignore[arg-type]
