"""The `steadypose-device` command. Heavy imports wait for the command that needs them."""

import itertools
import logging
import os
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from steadypose_common.errors import InputError, exit_on_bad_input
from steadypose_common.processes import prepare_command

if TYPE_CHECKING:
    from steadypose_common.arrays import Image
    from steadypose_device.settings import DeviceSettings

app = typer.Typer(
    no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)
log = logging.getLogger(__name__)

SETTLING_S = 1.0
"""A camera's exposure takes this long."""
AIMING_PX = 640
"""This is the longer side of a picture for aiming."""

Config = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A TOML file of these options, which they override.")
]
Camera = Annotated[
    str | None, typer.Option(metavar="NAME", help="This camera's name in the host's calibration.")
]
Source = Annotated[
    str | None,
    typer.Option(
        help="csi:0, a camera index or /dev path, a stream address, gst:PIPELINE, a video or an image folder."
    ),
]
Host = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Where the host listens. By default on loopback.")
]
Key = Annotated[
    Path | None, typer.Option(metavar="FILE", help="From `steadypose keys enrol`; needed off loopback.")
]
Network = Annotated[
    str | None,
    typer.Option(
        help="blazepose (the default), rtmo, rtmpose, rtmpose-feet, none, an Ultralytics ONNX file, "
        "or DETECTOR+LANDMARKS such as ssd+rtmpose."
    ),
]
Models = Annotated[
    Path | None,
    typer.Option(
        envvar="STEADYPOSE_MODELS",
        metavar="DIR",
        help="Take the networks from this folder and download nothing.",
    ),
]
Backend = Annotated[
    str | None, typer.Option(help="tensorrt, cuda or cpu; by default the first that works. Or tensorrt-fp32.")
]
Size = Annotated[
    str | None, typer.Option(metavar="WxH", help="The size to ask a camera for, before rotation.")
]
Fps = Annotated[float | None, typer.Option(help="The rate to ask a camera for, or to give a recording.")]
Rotate = Annotated[int | None, typer.Option(metavar="DEGREES", help="Clockwise: 90, 180 or 270.")]


def _settings(context: typer.Context) -> "DeviceSettings":
    from steadypose_device.settings import DeviceSettings

    options: dict[str, Any] = context.params
    return DeviceSettings.load(options["config"], options)


@app.callback()
def _device() -> None:
    """Find people in one camera's pictures, and stream their 2D poses to a steadypose host."""


@app.command()
def run(
    context: typer.Context,
    config: Config = None,
    camera: Camera = None,
    source: Source = None,
    host: Host = None,
    credential: Key = None,
    network: Network = None,
    models: Models = None,
    backend: Backend = None,
    threads: Annotated[
        int | None, typer.Option(help="CPU threads for the networks. By default all cores.")
    ] = None,
    size: Size = None,
    fps: Fps = None,
    rotate: Rotate = None,
    live: Annotated[
        bool | None, typer.Option("--live", help="Play a file at its own pace, as a camera.")
    ] = None,
    loop: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Play so much of a file as a camera, over and over."),
    ] = None,
    skip: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="With --loop: begin so far into the file.")
    ] = None,
    background: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A video or picture of the empty room. Sends silhouettes."),
    ] = None,
    head_model: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="From `steadypose train heads`. Sends head directions."),
    ] = None,
    hands: Annotated[
        bool | None, typer.Option("--hands", help="Also find hands that are large enough.")
    ] = None,
    pictures: Annotated[
        bool | None,
        typer.Option("--pictures/--no-pictures", help="Let the host's console show this camera's picture."),
    ] = None,
) -> None:
    """Stream until the source ends. Without --pictures, no picture leaves this machine."""
    from steadypose_common.cache import cache_folder
    from steadypose_common.systemd import Service
    from steadypose_common.text import file_name
    from steadypose_device.board import has_gpu, temperature_c
    from steadypose_device.inference.backends import Backends
    from steadypose_device.inference.late_gpu import gpu_arrival
    from steadypose_device.pipeline import Pipeline
    from steadypose_proto.channels import Credential, check_address
    from steadypose_proto.uplink import Uplink

    settings, service = _settings(context), Service()
    name, choice = settings.needed("camera"), settings.choice
    key = Credential.load(settings.credential) if settings.credential else None
    check_address(settings.host, secure=key is not None)
    heads, opened = choice.heads(), settings.open()
    outline = settings.outline(opened.size)
    with Backends(settings.backend, settings.threads) as backends:
        pipeline = Pipeline(
            name,
            opened,
            choice.estimator(backends),
            outline,
            heads,
            cache_folder() / "references" / f"{file_name(name)}.npz",
            choice.hands(backends, choice.skeleton),
            backend=backends.name,
            network=choice.name,
        )
        for better, cause in backends.passed_over.items():
            log.log(logging.WARNING if has_gpu() else logging.DEBUG, "not using %s: %s", better, cause)
        pipeline.hello.pictures = settings.pictures
        late_gpu = gpu_arrival() if backends.missed_gpu and service.is_managed else None
        with Uplink(settings.host, pipeline.hello, credential=key, thermometer=temperature_c) as uplink:
            service.ready(f"{choice.name} on {backends.name}")
            for frame in pipeline.frames(uplink):
                uplink.send(frame)
                if uplink.wants_picture and pipeline.picture is not None:
                    uplink.show(_small_jpeg(pipeline.picture))
                service.progress()
                if late_gpu and late_gpu.is_set():
                    log.warning("CUDA works now, so this device ends, and systemd starts it on the GPU")
                    break


def _small_jpeg(image: "Image") -> bytes:
    import cv2

    scale = min(AIMING_PX / max(image.shape), 1.0)
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 70])[1].tobytes()


@app.command()
def cameras() -> None:
    """List this machine's cameras, with the number that --source takes for each."""
    from steadypose_device.capture.cameras import described_cameras

    print(*described_cameras(), sep="\n")


@app.command()
def snapshot(
    context: typer.Context,
    out: Annotated[Path, typer.Argument(metavar="FILE", help="A .jpg or .png, or with --seconds an .mp4.")],
    seconds: Annotated[
        float | None, typer.Option(min=0.1, max=3600, help="Save a video of this length.")
    ] = None,
    config: Config = None,
    source: Source = None,
    size: Size = None,
    fps: Fps = None,
    rotate: Rotate = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file.")] = False,
) -> None:
    """Save what the camera sees on this machine: a picture for aiming, or a video for intrinsics."""
    import cv2

    from steadypose_device.capture.video import write_video
    from steadypose_device.pipeline import read_ahead

    if out.suffix.lower() not in ((".mp4",) if seconds else (".jpg", ".jpeg", ".png")):
        raise InputError(f"{out} must end in .jpg or .png, or with --seconds in .mp4")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists: choose another name, or add --overwrite")
    camera = _settings(context).open()
    with closing(read_ahead(camera)) as pictures:
        start_ns = (first := next(pictures)).time_ns + round(1e9 * SETTLING_S) * camera.live
        settled = itertools.dropwhile(lambda it: it.time_ns < start_ns, itertools.chain([first], pictures))
        if seconds:
            taken = itertools.takewhile(lambda picture: picture.time_ns < start_ns + 1e9 * seconds, settled)
            write_video(out, (picture.image for picture in taken), camera.frame_rate)
        else:
            out.write_bytes(cv2.imencode(out.suffix.lower(), next(settled, first).image)[1].tobytes())
    print(f"Saved {out}, {camera.size[0]}x{camera.size[1]}")


@app.command()
def doctor(
    context: typer.Context,
    config: Config = None,
    camera: Camera = None,
    source: Source = None,
    host: Host = None,
    credential: Key = None,
    network: Network = None,
    models: Models = None,
    backend: Backend = None,
    accept: Annotated[
        bool, typer.Option("--accept", help="Also hold the camera, kill its capture, and write a report.")
    ] = False,
    seconds: Annotated[float, typer.Option(min=1, max=86400, help="How long --accept holds it.")] = 60,
    report: Annotated[Path, typer.Option(metavar="FILE", help="Where --accept writes.")] = Path(
        "steadypose-acceptance.json"
    ),
) -> None:
    """Check this device. Ends with status 1 if anything must be mended."""
    from steadypose_device.doctor.acceptance import Acceptance
    from steadypose_device.doctor.checks import Doctor

    settings, failed = _settings(context), False
    for finding in (Acceptance(settings, seconds, report) if accept else Doctor(settings)).findings():
        print(finding, flush=True)
        failed |= finding.mark == "FAIL"
    raise typer.Exit(int(failed))


@app.command()
def prepare(
    sensor: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Of the CSI cameras, such as imx219, or an overlay's name."),
    ] = None,
    power: Annotated[str, typer.Option(metavar="MODE", help="max, keep, or a mode such as 25W.")] = "max",
    reboot: Annotated[bool, typer.Option("--reboot", help="Reboot, if a change needs that.")] = False,
) -> None:
    """Enable a Jetson's CSI cameras and set its power mode, as root."""
    from steadypose_device.board import preparation

    if os.name != "posix" or os.geteuid():
        raise InputError("run this as root")
    for change in preparation.prepare(sensor, power, reboot=reboot):
        print(change, flush=True)


@app.command()
def fetch(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    network: Annotated[
        str,
        typer.Option(help="blazepose, blazepose-heavy, rtmo, rtmpose, rtmpose-feet, or DETECTOR+LANDMARKS."),
    ] = "blazepose",
) -> None:
    """Download a network into a folder, for --models on a machine without internet."""
    from steadypose_models.catalogue import (
        BLAZEPOSE_HEAVY,
        BLAZEPOSE_LANDMARKS,
        BLAZEPOSE_MASK,
        CHOICES,
        CHOICES_IN_WORDS,
        HAND_LANDMARKS,
    )
    from steadypose_models.store import fill

    if network.lower() not in CHOICES:
        raise InputError(f"there is no network {network}: choose {CHOICES_IN_WORDS}")
    networks = list(CHOICES[network.lower()])
    if BLAZEPOSE_LANDMARKS in networks:
        # `process` looks closely, measures heights and finds hands with these.
        networks += [BLAZEPOSE_HEAVY, BLAZEPOSE_MASK, HAND_LANDMARKS]
    for path, source in zip(fill(folder, networks), networks, strict=True):
        print(f"{path}: {source.credit}")


def main() -> None:
    prepare_command()
    with exit_on_bad_input():
        app(prog_name="steadypose-device")
