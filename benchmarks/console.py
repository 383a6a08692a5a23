"""The console under a full hall and on an hour's run.

`python -m benchmarks.console` makes the README's picture.
"""

import gc
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Event

import numpy as np
from playwright.sync_api import Page, expect

from benchmarks.browser import LAPTOP, chromium
from benchmarks.report import PICTURES, Report
from benchmarks.storage import SimulatedHost
from steadypose import Rig
from steadypose.simulation import Simulation, crowd, faults, hall_rig, mishaps, play, ring_rig
from steadypose_proto.codec import Codec, make_hello
from steadypose_proto.skeletons import COCO17
from steadypose_proto.uplink import Uplink
from steadypose_proto.v1 import steadypose_pb2 as pb

RATE = 30
SIDE_M = 24.0
WARM_UP_S = 2.0
SEEKS = 40

_AGES = """(seconds) => new Promise((done) => {
    const [ages, end] = [[], Date.now() + 1000 * seconds];
    (function sample() {
        ages.push(Date.now() / 1000 - document.querySelector("#clock").dataset.unix);
        Date.now() < end ? requestAnimationFrame(sample) : done(ages);
    })();
})"""
"""Of the scene on the screen, from its capture, each time that the screen is drawn."""
_SHOWN = """(words) => new Promise(function look(done) {
    const isThere = document.querySelector("#moment").textContent.includes(words);
    isThere ? done() : requestAnimationFrame(() => look(done));
})"""
_SEEK = f"""async (frame) => {{
    const [slider, start] = [document.querySelector("#slider"), performance.now()];
    slider.value = frame;
    slider.dispatchEvent(new Event("input"));
    await ({_SHOWN})(`frame ${{frame}} `);
    return (performance.now() - start) / 1000;
}}"""
_FREEZE_ON_ALARM = """new MutationObserver(() => {
    if (!/left out.*cam1 suspect/.test(document.querySelector("#verdict").textContent)) return;
    const now = performance.now();
    [window.requestAnimationFrame, performance.now] = [() => {}, () => now];
}).observe(document.body, { subtree: true, childList: true })"""


@contextmanager
def _command(folder: Path, *arguments: str) -> Iterator[Iterator[str]]:
    """With a viewer, and scheduled apart from the devices. Gives the lines that it prints."""
    command = sys.executable, "-m", "steadypose", *arguments, "--view-address", "127.0.0.1:0"
    with subprocess.Popen(
        command,
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
    ) as own:
        try:
            assert own.stdout
            yield own.stdout
        finally:
            own.terminate()
            own.communicate()


@contextmanager
def _host(folder: Path, rig: Rig, *options: str) -> Iterator[tuple[str, str]]:
    """Gives the addresses of its viewer and of itself."""
    rig.save(folder / "rig.toml")
    options += "--calibration", "rig.toml", "--out", "runs", "--listen", "127.0.0.1:0", "--view"
    with _command(folder, "host", *options) as said:
        yield next(said).split()[-1], next(said).split()[2].rstrip(",")


def _stream(address: str, films: list[tuple[pb.Hello, list[pb.Frame]]], began: Event) -> None:
    with ExitStack() as stack:
        uplinks = [stack.enter_context(Uplink(address, hello)) for hello, _ in films]
        time.sleep(WARM_UP_S)
        start = time.monotonic()
        began.set()
        for number, frames in enumerate(zip(*(frames for _, frames in films), strict=True)):
            time.sleep(max(start + number / RATE - time.monotonic(), 0))
            for uplink, frame in zip(uplinks, frames, strict=True):
                frame.time_ns = round(1e9 * (start + number / RATE))
                uplink.send(frame)


def hall(report: Report, page: Page, seconds: float) -> None:
    scene = Simulation(hall_rig(32, SIDE_M), crowd(50, seconds + 1, SIDE_M / 2.4), faults.realistic())
    times, films = np.arange(0, seconds, 1 / RATE), []
    for name, camera in scene.rig.items():
        codec = Codec(hello := make_hello(name, camera.size, COCO17, RATE, live=True))
        films.append((hello, [codec.encode(n, 0, view) for n, view in enumerate(scene.views(name, times))]))
    gc.freeze()  # a collection here would stall all devices at once
    for tab in (None, "3D", "Cameras"):
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as threads:
            with _host(Path(folder), scene.rig) as (url, address):
                if tab:
                    page.goto(url)
                    page.get_by_role("button", name=tab).click()
                streaming = threads.submit(_stream, address, films, began := Event())
                began.wait(60)
                time.sleep(WARM_UP_S)
                ages = page.evaluate(_AGES, seconds - WARM_UP_S - 0.5) if tab else []
                streaming.result()
                page.goto("about:blank")
            summary = json.loads(next(Path(folder).glob("runs/*/summary.json")).read_text())
        missed = sum(max(len(times) - camera["frames"], 0) for camera in summary["cameras"].values())
        if not tab:
            report.figure(f"32 cameras, 50 people, no page: of {32 * len(times)} frames, not fused", missed)
            continue
        report.figure(f"with the {tab} tab open: frames not fused", missed, most=0)
        report.figure("  s from capture to the screen, median", np.median(ages))
        report.figure("  the worst", max(ages), most=0.3)
    report.note(
        f"The host, the devices and the browser shared a machine with a load of {os.getloadavg()[0]:.1f}."
    )


def write_runs(folder: Path, seconds: float) -> None:
    """A host's, which is tracked again at each seek; and the same once `process` has written its poses."""
    host = SimulatedHost(folder)
    host.watch(Simulation(host.rig, crowd(3, seconds + 1), faults.realistic()), seconds)
    host.hub.run.close()
    again = "process", "host/recording.mcap", "--causal", "--out", "process"
    host.folder.rename(folder / "host")
    subprocess.run([sys.executable, "-m", "steadypose", *again], cwd=folder, check=True, capture_output=True)


def stored(report: Report, page: Page, folder: Path, seconds: float) -> None:
    for writer in ("host", "process"):
        start = time.perf_counter()
        with _command(folder, "view", writer) as said:
            page.goto(next(said).split()[-1])
            page.evaluate(_SHOWN, "frame ")
            opening_s = time.perf_counter() - start
            frames = np.random.default_rng(0).integers(0, int(RATE * seconds) - RATE, SEEKS).tolist()
            seeks = [page.evaluate(_SEEK, frame) for frame in frames]
        report.figure(
            f"{seconds:.0f} s of 4 cameras and 3 people from `{writer}`: s to open", opening_s, most=3
        )
        report.figure("  s to seek, median", np.median(seeks))
        report.figure("  the worst", max(seeks), most=0.2)


def run(report: Report, *, quick: bool) -> None:
    with chromium() as browser, tempfile.TemporaryDirectory() as folder:
        page, seconds = browser.new_page(viewport=LAPTOP), 30 if quick else 3600
        hall(report, page, 4 if quick else 30)
        write_runs(Path(folder), seconds)
        stored(report, page, Path(folder), seconds)


def main() -> None:
    knocks = {"cam3": mishaps.knock(3, (1, -2, 0)), "cam1": mishaps.knock(14, mishaps.KNOCK_DEG)}
    scene = Simulation(ring_rig(5, 4.2), crowd(5, 30, 2.3, 3), faults.realistic(), mishaps=knocks)
    zones = "--zone", "robot cell=0.5,-2,2.2,0", "--zone", "door=-2.4,0.8,-1.2,2"
    with (
        tempfile.TemporaryDirectory() as folder,
        _host(Path(folder), scene.rig, *zones) as (url, address),
        chromium() as browser,
        ThreadPoolExecutor() as threads,
    ):
        page = browser.new_page(viewport=LAPTOP)
        page.goto(url)
        page.get_by_label("routine ones too").uncheck()
        threads.submit(play, scene, address, 17)
        page.evaluate(_FREEZE_ON_ALARM)
        expect(page.locator("#verdict")).to_contain_text("left out.cam1 suspect", timeout=30_000)
        page.screenshot(path=PICTURES / "viewer.png")


if __name__ == "__main__":
    main()
