"""Real footage, which has no truth: pairs of cameras check each other, and bodies must be possible."""

from pathlib import Path

import numpy as np

import steadypose
from benchmarks.datasets import DATA
from benchmarks.report import Report
from benchmarks.video.angles import ANGLES
from steadypose_proto.skeletons import HALPE26

PAIRS = ("1", "5"), ("13", "21")
LIMBS = [HALPE26.joints[it] for it in HALPE26.limb_joints]


def _seen_by(cameras: tuple[str, ...], out: Path) -> steadypose.PersonTrack:
    (take := out / "-".join(cameras)).mkdir()
    for name in cameras:
        (take / f"{name}.mp4").symlink_to(DATA / f"zju/videos/{name}.mp4")
    results = steadypose.process(take, out / f"{take.name}-run", calibration=DATA / "zju/calibration")
    return max(results.people.values(), key=lambda it: len(it.times))


def impossibilities(results: steadypose.Results) -> tuple[int, float]:
    """The bodies whose shoulders face away from their hips, and the top speed of a limb joint when sound."""
    reversed_count, top_m_s = 0, 0.0
    for person in results.people.values():
        joints = dict(zip(person.joint_names, person.joints.swapaxes(0, 1), strict=True))
        shoulders, hips = (joints[f"left_{it}"] - joints[f"right_{it}"] for it in ("shoulder", "hip"))
        reversed_count += int(((shoulders * hips).sum(axis=1) < 0).sum())
        steps = np.linalg.norm(np.diff([joints[it] for it in LIMBS if it in joints], axis=1), axis=-1)
        top_m_s = max(top_m_s, np.nanmax((steps / np.diff(person.times))[:, person.sound[1:]], initial=0))
    return reversed_count, top_m_s


def run(report: Report, out: Path) -> None:
    first, second = (_seen_by(it, out) for it in PAIRS)
    _, own, other = np.intersect1d(first.frames, second.frames, return_indices=True)
    apart = np.array(
        [[first.angles[f"{it}_{s}"][own] - second.angles[f"{it}_{s}"][other] for s in "lr"] for it in ANGLES]
    )
    each = np.sqrt(np.nanmean(apart**2, axis=(1, 2)))
    report.figure("zju: cameras 1 and 5 against 13 and 21, RMS degrees", each.mean(), most=8)
    report.figure("  the worst of the four angles", each.max())
    report.figure("  the share of angles that both pairs give", np.isfinite(apart).mean())
    for causal in (False, True):
        count, top_m_s = impossibilities(
            steadypose.process(DATA / "soccer", out / f"soccer-{causal}", causal=causal)
        )
        report.figure(f"soccer{' with `--causal`' * causal}: reversed torsos", count, most=0)
        report.figure("  the fastest limb joint in a sound frame, m/s", top_m_s, most=15)
