"""Scores a run of a filmed take: `python -m benchmarks.scoring.filmed TAKE RUN`.

The run needs its `.mot` exports for the angles. Its clock and its world are its own, so one offset in time
and one similarity are fitted first.
"""

import json
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tomli
from scipy.interpolate import make_interp_spline
from scipy.optimize import minimize_scalar
from scipy.spatial.transform import Rotation
from scipy.stats import pearsonr

from benchmarks.scoring.labelled import LIMB_JOINTS, Array

HEADLINE = ("hip_flexion", "knee_angle", "ankle_angle", "elbow_flex")
FINGERS = [f"{it}_{number}" for it in ("thumb", "index", "middle", "ring", "pinky") for number in range(1, 5)]
SAME_PERSON_M = 0.25
EDGE_S = 0.2
"""Nobody need be found so soon after the last camera has started, or so soon before the end."""


def degrees_between(a: Array, b: Array) -> Array:
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b), axis=-1), (a * b).sum(axis=-1)))


def angles(joints: dict[str, Array]) -> dict[str, Array]:
    """Degrees under OpenSim's names, from the joints' places alone. The trunk stands in for the pelvis."""
    across = joints["left_hip"] - joints["right_hip"]
    ahead = np.cross(across, sum(joints[f"{it}_shoulder"] - joints[f"{it}_hip"] for it in ("left", "right")))
    down, found = np.cross(across, ahead), {}
    for side, inwards in ("left", -across), ("right", across):
        bone = {
            outer: joints[f"{side}_{outer}"] - joints[f"{side}_{inner}"]
            for inner, outer in (
                ("hip", "knee"),
                ("knee", "ankle"),
                ("heel", "toe"),
                ("shoulder", "elbow"),
                ("elbow", "wrist"),
            )
        }
        forwards, downwards = (np.cos(np.radians(degrees_between(bone["knee"], it))) for it in (ahead, down))
        found[f"hip_flexion_{side[0]}"] = np.degrees(np.arctan2(forwards, downwards))
        found[f"hip_adduction_{side[0]}"] = 90 - degrees_between(bone["knee"], inwards)
        found[f"knee_angle_{side[0]}"] = degrees_between(bone["knee"], bone["ankle"])
        found[f"ankle_angle_{side[0]}"] = degrees_between(bone["ankle"], bone["toe"]) - 90
        found[f"elbow_flex_{side[0]}"] = degrees_between(bone["elbow"], bone["wrist"])
    return found


def curls(hands: Array) -> Array:
    """(..., 4) degrees from the length of the palm to each finger's last two bones, for (..., 21, 3)
    hands.
    """
    return degrees_between(hands[..., 8::4, :] - hands[..., 6::4, :], hands[..., [9], :] - hands[..., [0], :])


class TrueFromRun(NamedTuple):
    scale: float
    rotation: Array
    shift: Array

    @classmethod
    def fitted(cls, own: Array, true: Array) -> "TrueFromRun":
        own, true = (it[np.isfinite(own).all(axis=-1)] for it in (own, true))
        spokes = [it - it.mean(axis=0) for it in (true, own)]
        rotation = Rotation.align_vectors(*spokes)[0].as_matrix()
        scale = np.vdot(spokes[0], spokes[1] @ rotation.T) / np.vdot(spokes[1], spokes[1])
        return cls(float(scale), rotation, true.mean(axis=0) - scale * rotation @ own.mean(axis=0))

    def __call__(self, points: Array) -> Array:
        return self.scale * points @ self.rotation.T + self.shift


def _camera_marks(folder: Path) -> dict[str, Array]:
    """Each camera's centre and a point below it, which fix a similarity even for two cameras."""
    tables = tomli.loads((folder / "calibration.toml").read_text("utf-8")).values()
    return {
        it["name"]: (np.outer([0, 1], [0, 1, 0]) - it["translation"])
        @ Rotation.from_rotvec(it["rotation"]).as_matrix()
        for it in tables
        if isinstance(it, dict) and "rotation" in it
    }


class AlignedRun:
    """Each row is one person in one frame, beside the nearest true person at that time."""

    def __init__(self, take: Path, run: Path, *, own_world: bool) -> None:
        self.truth, self.run = np.load(take / "truth.npz"), run
        self.names: list[str] = self.truth["names"].tolist()
        self.true_at = make_interp_spline(self.truth["times"], self.truth["joints"], k=1)
        self.frames = [json.loads(it) for it in (run / "poses.jsonl").read_text("utf-8").splitlines()]
        people = [(frame["time"], it) for frame in self.frames for it in frame["people"]]
        self.times, self.ids = np.array([it for it, _ in people]), np.array([it["id"] for _, it in people])
        own = np.array([[it["joints"].get(name) or [np.nan] * 3 for name in self.names] for _, it in people])
        self.limbs, self.world = (
            list(map(self.names.index, LIMB_JOINTS)),
            TrueFromRun(1, np.eye(3), np.zeros(3)),
        )
        if own_world:
            ours, theirs = _camera_marks(run), _camera_marks(take)
            self.world = TrueFromRun.fitted(
                np.array(list(ours.values())), np.array([theirs[it] for it in ours])
            )
        self.joints = self.world(own)
        self.offset_s = min(self.truth["starts"], key=self._misfit)
        for _ in range(3):
            self.offset_s = minimize_scalar(self._misfit, bounds=self.offset_s + np.array([-0.1, 0.1])).x
            distances = self._distances(self.offset_s)
            self.who = distances.argmin(axis=1)
            self.true = self.true_at(self.times + self.offset_s)[np.arange(len(own)), self.who]
            if own_world:
                rows = distances.min(axis=1) < max(SAME_PERSON_M, self._misfit(self.offset_s))
                self.world = TrueFromRun.fitted(own[rows][:, self.limbs], self.true[rows][:, self.limbs])
                self.joints = self.world(own)
        self.is_found = self._distances(self.offset_s).min(axis=1) < SAME_PERSON_M

    def _distances(self, offset_s: float) -> Array:
        """(rows, true people) the mean over the limb joints, of which a missing or wild one counts as 1 m."""
        offsets = self.true_at(self.times + offset_s)[:, :, self.limbs] - self.joints[:, None, self.limbs]
        return np.fmin(np.linalg.norm(offsets, axis=-1), 1).mean(axis=-1)

    def _misfit(self, offset_s: float) -> float:
        return float(np.median(self._distances(offset_s).min(axis=1)))

    def of_places(self) -> dict[str, Any]:
        stamps = np.array([it["time"] for it in self.frames])
        start, end = (
            np.array([self.truth["starts"].max() + EDGE_S, self.truth["times"][-1] - EDGE_S]) - self.offset_s
        )
        is_due = self.is_found & (self.times >= start) & (self.times <= end)
        due = max(((stamps >= start) & (stamps <= end)).sum(), (end - start) / np.median(np.diff(stamps)))
        errors = np.linalg.norm((self.joints - self.true)[self.is_found][:, self.limbs], axis=-1)
        return {
            "found_share": np.unique([self.times[is_due], self.who[is_due]], axis=1).shape[1]
            / due
            / len(self.truth["heights"]),
            "joints_mm": 1000 * np.nanmean(errors),
            "joints_95_mm": 1000 * np.nanpercentile(errors, 95),
            "scale_percent": 100 * abs(1 / self.world.scale - 1),
            "tilt_deg": degrees_between(self.world.rotation[:, 2], np.eye(3)[2]),
            "floor_mm": 1000 * abs(self.world.shift[2]),
        }

    def of_hands(self) -> dict[str, Any]:
        rows = [
            [self.names.index(f"{side}_{it}") for it in ("wrist", *FINGERS)] for side in ("left", "right")
        ]
        both = np.array([self.joints, self.true])[:, self.is_found][:, :, rows]
        if not (both := both[:, np.isfinite(both[0]).all(axis=(-1, -2))]).size:
            return {}
        fingers = both[:, :, 1:] - both[:, :, 1:].mean(axis=2, keepdims=True)
        normals = np.cross(both[:, :, 9] - both[:, :, 0], both[:, :, 5] - both[:, :, 17])
        return {
            "fingers_mm": 1000 * np.linalg.norm(fingers[0] - fingers[1], axis=-1).mean(),
            "palm_deg": degrees_between(*normals).mean(),
            "curl_correlation": pearsonr(*curls(both).reshape(2, -1)).statistic,
        }

    def of_angles(self) -> dict[str, Any]:
        errors = {name: list[Array]() for name in HEADLINE}
        for id in np.unique(self.ids[self.is_found]):
            if (file := self.run / "export" / f"person-{id}.mot").exists():
                table = np.genfromtxt(
                    file.read_text("utf-8").partition("endheader\n")[2].splitlines(), names=True
                )
                who = np.bincount(self.who[self.is_found & (self.ids == id)]).argmax()
                true = angles(
                    dict(
                        zip(
                            self.names,
                            self.true_at(table["time"] + self.offset_s)[:, who].swapaxes(0, 1),
                            strict=True,
                        )
                    )
                )
                for name in (it for it in table.dtype.names or () if it[:-2] in errors):
                    error = (table[name] - true[name] + 180) % 360 - 180
                    errors[name[:-2]].append(error[np.isfinite(error)])
        if not all(errors.values()):
            return {}
        figures = {}
        for name, each in errors.items():
            figures[f"{name}_rms_deg"] = np.sqrt(np.mean(np.concatenate(each) ** 2))
            figures[f"{name}_less_mean_deg"] = np.concatenate(
                [it - it.mean() for it in each if len(it)]
            ).std()
        given = sum(len(it) for each in errors.values() for it in each)
        return figures | {
            "angles_deg": np.mean([figures[f"{it}_less_mean_deg"] for it in HEADLINE]),
            "angles_share": min(given / (2 * len(HEADLINE) * self.is_found.sum()), 1),
        }


def score(take: Path, run: Path, own_world: bool = True) -> dict[str, float]:
    aligned = AlignedRun(take, run, own_world=own_world)
    figures = aligned.of_places() | aligned.of_hands() | aligned.of_angles()
    return {name: round(float(value), 3) for name, value in figures.items()}


if __name__ == "__main__":
    print(json.dumps(score(Path(sys.argv[1]), Path(sys.argv[2]))))
