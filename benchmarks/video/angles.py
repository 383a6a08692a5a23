"""How right the angles are without a calibration, and whether their uncertainties hold."""

from pathlib import Path

import numpy as np

import steadypose
from benchmarks.report import Report
from benchmarks.scoring import filmed as filmed_scorer
from benchmarks.video.takes import Effort, FilmedTake, Truth, command, scored
from steadypose_common.arrays import Flags

ANGLES = {"hip_flexion": "hip", "knee_angle": "knee", "ankle_angle": "ankle", "elbow_flex": "elbow"}
COSTS: dict[str, Effort] = {}
"""By take, what its run here has cost."""


def coverage(take: FilmedTake, folder: Path) -> dict[str, Flags]:
    """By angle, whether each of its values is within its uncertainty, once the mean error is taken out."""
    results, held = steadypose.load(folder), {name: list[Flags]() for name in ANGLES}
    truth = Truth(take, results)
    for person in results.people.values():
        true = filmed_scorer.angles(truth.joints_of(person))
        for name in person.angles.keys() & true.keys():
            errors = person.angles[name] - true[name]
            if name[:-2] in held and (is_given := np.isfinite(errors)).any():
                is_held = np.abs(errors - np.nanmean(errors)) <= person.uncertainties[name]
                held[name[:-2]].append(is_held[is_given])
    return {name: np.concatenate(it) for name, it in held.items()}


def run(report: Report, takes: list[FilmedTake], out: Path) -> None:
    command("process", takes[0].folder / "videos", "--out", out / "first")  # It fetches and compiles.
    rows, held = [], []
    for take in takes:
        folder = out / take.name
        COSTS[take.name] = command(
            "process", take.folder / "videos", "--height", take.height_m, "--out", folder
        )
        command("export", folder, "--format", "mot")
        figures = scored(take, folder)
        held.append(coverage(take, folder))
        report.figure(f"{take.name}: angles, degrees", figures["angles_deg"], most=take.target_deg)
        report.figure(
            "  the lesser share of people and of angles that are given",
            min(figures["found_share"], figures["angles_share"]),
            least=0.95,
        )
        cells = [f"{figures[f'{it}_less_mean_deg']:.1f} ({figures[f'{it}_rms_deg']:.1f})" for it in ANGLES]
        within = np.concatenate(list(held[-1].values())).mean()
        rows.append([take.name, *cells, f"{figures['joints_mm']:.0f}", f"{within:.0%}"])
    for name, title in ANGLES.items():
        share = np.concatenate([it[name] for it in held]).mean()
        report.figure(f"{title} angles within their uncertainty, %", 100 * share, least=92, most=98)
    report.table(["take", *ANGLES.values(), "joints, mm", "within the uncertainty"], rows)
