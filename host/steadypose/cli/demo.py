"""`steadypose demo`: sample footage through four device processes, gRPC and a host."""

import asyncio
import shutil
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from steadypose.cli.compiling import compile_others, compiling_ahead
from steadypose.cli.summary import print_summary
from steadypose.core.rig import Rig
from steadypose.core.scene import Scene
from steadypose.fuser import Fuser
from steadypose.geometry.camera import Camera, rotation_matrix
from steadypose.live.hub import Hub
from steadypose.live.run import Run
from steadypose.live.server import Listening
from steadypose.outputs.preview import FRAME_RATE, preview
from steadypose.outputs.quality import Quality
from steadypose.runs.disk import Disk
from steadypose.runs.events import describe
from steadypose.runs.folder import PREVIEW, RECORDING, fresh_folder, staged
from steadypose.runs.reading.run import StoredRun
from steadypose.runs.recorder import Recorder
from steadypose.simulation.mishaps import KNOCK_DEG
from steadypose.timing.intake import SKELETON
from steadypose_common.errors import InputError
from steadypose_common.processes import lower_priority
from steadypose_common.progress import progress_bars
from steadypose_device.capture.sources import open_video
from steadypose_device.capture.video import write_video
from steadypose_device.networks.choice import Choice
from steadypose_device.pipeline import read_ahead
from steadypose_models import store

if TYPE_CHECKING:
    from steadypose.outputs.viewer.window import Window

KNOCK_S = 0.6

Attach = Callable[[Hub], None] | None


@dataclass(frozen=True, repr=False)  # `asyncio.run` would spell out every scene, for a second
class _Streamed:
    scenes: list[Scene]
    rigs: list[Rig]
    """This holds the calibration before each scene."""
    quality: Quality
    summary: dict[str, Any]


def run_demo(
    out: Path | None, take: str, bump: str | None, view_address: str | None, *, overwrite: bool
) -> None:
    with ExitStack() as cleanup:
        attach, compiling = None, cleanup.enter_context(compiling_ahead(others=False))
        if view_address:
            from steadypose.outputs.viewer.live import follow
            from steadypose.outputs.viewer.window import Window

            window = cleanup.enter_context(Window(view_address))
            attach = partial(follow, window=window, notice="Starting: the sample is played once")
        footage = store.footage(take)
        Choice().files()  # once, and not in each device
        calibration = footage / "Calib.qca.txt"
        rig = Rig.load(calibration)
        videos = originals = {name: footage / f"{name}.mp4" for name in rig}
        if bump := bump and rig.camera(bump).name:
            scratch = Path(cleanup.enter_context(TemporaryDirectory()))
            videos = originals | {bump: _knocked(originals[bump], rig[bump], scratch)}
        out = out or fresh_folder(Path("steadypose-demo"))
        with staged(out, overwrite=overwrite, keep=[calibration]) as folder:
            streamed = asyncio.run(_stream(rig, calibration, videos, folder, attach, compiling=compiling))
            _draw(streamed, videos, folder / PREVIEW)
        _report(streamed, out)
        if view_address:
            _play_in(window, out, originals, bump)


def copy_footage(take: str, folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty: choose a new folder")
    source = store.footage(take)
    folder.mkdir(parents=True, exist_ok=True)
    for file in [*source.glob("*.mp4"), source / "Calib.qca.txt"]:
        shutil.copyfile(file, folder / file.name)
    print(
        f"The videos are in {folder}. They are by David Pagnon and the Pose2Sim contributors, under "
        "BSD-3-Clause."
    )


def _play_in(window: "Window", run: Path, videos: dict[str, Path], bump: str | None) -> None:
    """Plays the take under the calibration as it has been repaired, but with the bump undone."""
    from steadypose.outputs.viewer.demo_feed import DemoFeed
    from steadypose.outputs.viewer.pictures import jpeg

    take, back, is_turned = [], rotation_matrix(np.radians(KNOCK_DEG)).T, False
    for moment in StoredRun(run / RECORDING).moments():
        rig, instant = moment.after.rig, moment.instant
        # Until the repair, the camera's keypoints are steadied, as if it had not been bumped.
        repaired = {it.camera for it in moment.scene.events if it.kind == "repaired"}
        is_turned |= bump in repaired and instant.time >= KNOCK_S
        if bump and is_turned:
            rig = rig.with_cameras([rig[bump].turned(back)])
            instant = instant._replace(
                views=instant.views | {bump: rig[bump].warped(back, instant.views[bump])}
            )
        take.append(instant)
    pictures = {name: [jpeg(it.image) for it in open_video(path).pictures] for name, path in videos.items()}
    print(f"Now knock a camera yourself, at {window.url} (Ctrl-C ends it)", flush=True)
    with suppress(KeyboardInterrupt):
        DemoFeed(rig, take, pictures).run(window)


def _draw(streamed: _Streamed, videos: dict[str, Path], path: Path) -> None:
    films = zip(*(read_ahead(open_video(video)) for video in videos.values()), strict=False)
    pictures = ({name: picture.image for name, picture in zip(videos, film, strict=True)} for film in films)
    with progress_bars() as progress:
        shown = progress.track(pictures, len(streamed.scenes), description="Drawing the preview")
        write_video(path, preview(SKELETON, streamed.scenes, streamed.rigs, shown), FRAME_RATE)


def _report(streamed: _Streamed, out: Path) -> None:
    print_summary(streamed.summary, out)
    for event in (event for scene in streamed.scenes for event in scene.events):
        print(f"  {describe(event)}")
    for person, figures in streamed.quality.figures().items():
        print(
            f"  person {person}: {figures.frames} frames, limb-length SD at most "
            f"{figures.limb_sd_mm:.1f} mm, median reprojection error {figures.reprojection_px:.1f} px"
        )
    print(f"Watch {out / PREVIEW}")


def _knocked(video: Path, camera: Camera, folder: Path) -> Path:
    """A copy of the video, as if the camera had been knocked part of the way through."""
    source, warp = open_video(video), camera.homography(rotation_matrix(np.radians(KNOCK_DEG)))
    images = (
        image
        if time_ns < 1e9 * KNOCK_S
        else cv2.warpPerspective(image, warp, source.size, borderMode=cv2.BORDER_REPLICATE)
        for _, time_ns, image in source.pictures
    )
    write_video(folder / video.name, images, source.frame_rate)
    return folder / video.name


async def _stream(
    rig: Rig, calibration: Path, videos: dict[str, Path], folder: Path, attach: Attach, *, compiling: bool
) -> _Streamed:
    """The devices start first, and run their networks while the host waits for its kernels."""
    port, devices = Listening("127.0.0.1:0"), dict[str, Process]()
    try:
        for name, video in videos.items():
            options = "--camera", name, "--source", str(video), "--host", port.address, "--threads", "1"
            command = sys.executable, "-m", "steadypose_device", "run", *options
            devices[name] = await asyncio.create_subprocess_exec(*command, stderr=PIPE)
            if compiling:  # The devices can only get so far ahead of a host that waits for its kernels.
                lower_priority(devices[name].pid)
        length = open_video(videos[min(videos)]).length
        return await _host(rig, calibration, folder, attach, port, devices, length)
    finally:
        for device in devices.values():
            if device.returncode is None:
                device.kill()


async def _host(
    rig: Rig,
    calibration: Path,
    folder: Path,
    attach: Attach,
    port: Listening,
    devices: dict[str, Process],
    length: int | None,
) -> _Streamed:
    compile_others()  # in mid-stream that can outlast the host's patience with its devices
    fuser = Fuser(rig, SKELETON)
    about: dict[str, Any] = {
        "input": {"path": str(calibration.parent), "fps": None, "pattern": None, "names": {}}
    }
    run = Run(fuser, folder, recorder=(recorder := Recorder(folder, Disk(), rig, about=about)))
    recorder.start(Path(RECORDING).stem)
    scenes, rigs, quality = list[Scene](), [rig], Quality(SKELETON)
    with progress_bars() as progress:
        bar = progress.add_task("Streaming from four devices", total=length)

        def watch(frame: int | None, scene: Scene) -> None:
            if frame is not None:
                scenes.append(scene)
                quality.add(scene, run.fuser.matches(), rigs[-1])
                rigs.append(run.fuser.rig)
                progress.advance(bar)

        hub = Hub(run, [watch])
        if attach:
            attach(hub)
        try:
            async with port.serving(hub) as service:
                played: asyncio.Future[Any] = asyncio.gather(*map(_succeed, devices, devices.values()))
                done, _ = await asyncio.wait([service.failure, played], return_when=asyncio.FIRST_COMPLETED)
                done.pop().result()
        finally:
            summary = run.close()
    return _Streamed(scenes, rigs, quality, summary)


async def _succeed(name: str, device: Process) -> None:
    _, complaints = await device.communicate()
    if device.returncode:
        raise InputError(f"the device for {name} failed: {complaints.decode(errors='replace').strip()}")
