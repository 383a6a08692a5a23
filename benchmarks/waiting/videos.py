"""The commands that run networks, on real footage of any length."""

import itertools
import os
import time
from collections.abc import Iterable
from pathlib import Path

import cv2

from benchmarks.waiting.costs import steadypose
from benchmarks.waiting.services import STREAM_S
from steadypose_device.capture.sources import open_video
from steadypose_device.capture.video import write_video
from steadypose_models import store

RATE = 15
CLIP_S = 2


def write_videos(folder: Path, seconds: float, shrunk: int, cameras: Iterable[int] = (1, 2, 3, 4)) -> Path:
    """Plays the one-person sample back and forth, with each side `shrunk` times smaller."""
    folder.mkdir(parents=True)
    for name in (f"cam0{it}.mp4" for it in cameras):
        source = open_video(store.footage("one-person") / name)
        size = [side // shrunk for side in source.size]
        images = [cv2.resize(it.image, size, interpolation=cv2.INTER_AREA) for it in source.pictures]
        played = itertools.cycle(images[:97:2] + images[94:0:-2])
        write_video(folder / name, itertools.islice(played, round(seconds * RATE)), RATE)
        with (folder / name).open("ab") as file:  # An MP4's padding makes it new to the cache of detections.
            file.write(b"\0\0\0\x18free" + os.urandom(16))
    return folder


def on_videos(folder: Path, size: int) -> dict[tuple[str, str], float]:
    """Gives processor seconds, by interface and usual size."""
    costs, calibration = {}, f"--calibration {store.footage('one-person') / 'Calib.qca.txt'}"
    runs = {"warm": "--hands"} if size == 1 else {}  # It fetches the networks and compiles the kernels.
    for name, option in (runs | {"plain": "", "fast": "--fast", "hands": "--hands"}).items():
        write_videos(folder / name, CLIP_S * size, 2, (1, 2))
        cost = steadypose(f"process {name} {calibration} {option} --no-sync --out {name}-run", folder).cost()
        if name not in runs:
            costs[f"`{f'process {option}'.strip()}`, videos", f"2 of {CLIP_S} s"] = cost.processor_s
    sources = "--source a=plain/cam01.mp4 --source b=plain/cam02.mp4"
    host = steadypose(f"host {sources} --listen 127.0.0.1:0", folder)
    try:
        host.said("Listening")
        time.sleep(STREAM_S * size)
        costs["`host --source`", f"{STREAM_S} s live"] = host.stopped().processor_s
    finally:
        host.kill()
    return costs
