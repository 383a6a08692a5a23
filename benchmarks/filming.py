"""What the placing of cameras, the size of people, the shutter and the light cost, on one filmed walk."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import steadypose
from benchmarks.exporting.takes import all_exported
from benchmarks.report import Report
from benchmarks.video.takes import FilmedTake, scored
from benchmarks.walk_in import scratch
from steadypose_device.capture.sources import open_video
from steadypose_device.capture.video import write_video

HEIGHT_M = 1.74
BEARINGS_DEG = (0, 30, 90, 180, 270)
CASES = {
    "two cameras, 90 degrees apart": "at0 at90",
    "two cameras, 30 degrees apart": "at0 at30",
    "two cameras that face each other": "at0 at180",
    "three cameras": "at0 at90 at180",
    "four cameras": "at0 at90 at180 at270",
    "two at 90 degrees, with the person under half as tall": "small0 small90",
    "two at 90 degrees, with a shutter of 1/30 s": "blurred0 blurred90",
    "two at 90 degrees, in dim light": "dim0 dim90",
}
DIM = 0.25
"""A dim picture has this share of the grey levels."""
GRAIN = 6.0
"""Its noise is so many grey levels."""


def _film(studio: Any, folder: Path) -> None:
    phones = [replace(studio.ring(1, 4.8, first_deg=it - 40)[0], name=f"at{it}") for it in BEARINGS_DEG]
    for name, change in ("small", {"focal": 420}), ("blurred", {"exposure_s": 1 / 30}):
        phones += [replace(it, name=it.name.replace("at", name), **change) for it in (phones[0], phones[2])]
    studio.film(folder, [studio.actor("Asian_M_3_Medi", HEIGHT_M, "09_12", seed=21)], phones, 8, seed=21)


def _clips(take: Path, names: list[str], folder: Path) -> Path:
    folder.mkdir(parents=True)
    for name in names:
        source = take / "videos" / f"{name.replace('dim', 'at')}.mp4"
        if name.startswith("dim"):
            rng, images = np.random.default_rng(0), (it.image for it in open_video(source).pictures)
            dimmed = (DIM * it + rng.normal(0, GRAIN, (*it.shape[:2], 1)) for it in images)
            write_video(folder / source.name, (it.clip(0, 255).astype(np.uint8) for it in dimmed), 30)
        else:
            (folder / source.name).symlink_to(source)
    return folder


def run(report: Report, *, quick: bool) -> None:
    take, rows, angles = FilmedTake("placings", HEIGHT_M, np.inf, _film), [], {}
    with scratch() as out:
        for number, (title, names) in enumerate(list(CASES.items())[: 1 if quick else None]):
            results = out / str(number) / "results"
            try:
                steadypose.process(
                    _clips(take.folder, names.split(), results.with_name("videos")), results, height=HEIGHT_M
                )
            except steadypose.InputError:
                rows.append([title, "refused", "", "", ""])
                continue
            all_exported(results, "mot")
            figures = scored(take, results)
            angles[title] = figures["angles_deg"]
            cells = f"{angles[title]:.1f}", f"{figures['joints_mm']:.0f}", f"{figures['scale_percent']:.1f}"
            rows.append([title, *cells, f"{100 * figures['found_share']:.0f}"])
    report.table(["filmed with", "angles, degrees", "joints, mm", "scale, %", "frames found, %"], rows)
    report.figure("two cameras, as advised: angles, degrees", angles.get(next(iter(CASES)), np.nan), most=4)
