"""Commands for a live rig."""

import re
from pathlib import Path
from typing import Annotated

import typer

from steadypose.cli.options import (
    VIEW_ADDRESS,
    Address,
    Credential,
    Heads,
    Map,
    Motion,
    MotionModel,
    People,
    Shape,
    Space,
    Trust,
    Unit,
    Up,
    ViewCertificate,
    Voxel,
    Zone,
)
from steadypose_common.errors import InputError
from steadypose_proto.transport import DEFAULT_ADDRESS

app = typer.Typer()
takes = typer.Typer(help="Start and stop a running host's recording.", no_args_is_help=True)


@app.command()
def host(
    context: typer.Context,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A TOML file of these options, which they override.")
    ] = None,
    source: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=SOURCE",
            help="Run a device on this machine for a camera's number, a stream or a video. Repeat it.",
        ),
    ] = None,
    device_config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A TOML file of settings for all those devices.")
    ] = None,
    calibration: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Without one, the host calibrates itself from people.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Each start makes a new run folder in here. With --source it is steadypose-runs by default.",
        ),
    ] = None,
    height: Annotated[
        float | None,
        typer.Option(metavar="METRES", help="The height of whoever walks most, to calibrate by."),
    ] = None,
    distance: Annotated[
        tuple[str, str, float] | None,
        typer.Option(metavar="CAMERA CAMERA METRES", help="Between two lenses, to calibrate by."),
    ] = None,
    listen: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help=f"By default {DEFAULT_ADDRESS}.")
    ] = None,
    keys: Annotated[
        Path | None, typer.Option(metavar="DIR", help="From `steadypose keys init`; needed off loopback.")
    ] = None,
    metrics: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Serve Prometheus metrics here, on loopback.")
    ] = None,
    repair: Annotated[
        bool | None, typer.Option("--repair/--no-repair", help="Without, a moved camera is only left out.")
    ] = None,
    trust_calibration: Trust = None,
    feedback: Annotated[
        bool | None,
        typer.Option(
            "--feedback/--no-feedback", help="Tell devices where to look for people whom they miss."
        ),
    ] = None,
    record: Annotated[
        bool | None,
        typer.Option("--record/--no-record", help="Without, nothing is recorded until `take start`."),
    ] = None,
    poses: Annotated[
        bool | None,
        typer.Option("--poses/--no-poses", help="Write poses.jsonl. By default only with --no-record."),
    ] = None,
    budget_gb: Annotated[float | None, typer.Option(help="Stop writing when --out holds this much.")] = None,
    reserve_gb: Annotated[
        float | None, typer.Option(help="Stop writing when the disk has only this much free. By default 2.")
    ] = None,
    keep_days: Annotated[
        float | None, typer.Option(help="Delete what is older of the continuous recording.")
    ] = None,
    keep_gb: Annotated[
        float | None, typer.Option(help="Delete the oldest of the continuous recording beyond this.")
    ] = None,
    view: Annotated[
        bool | None, typer.Option("--view", help="Show the rig and its people in a browser.")
    ] = None,
    view_address: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help=f"By default {VIEW_ADDRESS}.")
    ] = None,
    view_certificate: ViewCertificate = None,
    map: Map = None,
    unit: Unit = None,
    up: Up = None,
    shape: Shape = None,
    voxel: Voxel = None,
    space: Space = None,
    heads: Heads = None,
    motion: Motion = None,
    motion_model: MotionModel = None,
    zone: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=X,Y,X,Y", help="Two opposite corners, or a polygon's. Repeat it."),
    ] = None,
) -> None:
    """Fuse the devices' streams live, and serve the 3D people to subscribers, until interrupted."""
    from steadypose.cli.host import HostSettings, run_host
    from steadypose.core.rig import names_of

    zones = {name: outline for name, _, outline in (text.rpartition("=") for text in zone or [])}
    sources = dict(text.partition("=")[::2] for text in source or [])
    if len(sources) < len(source or []) or not all(
        re.fullmatch(r"[^:/]+", name) and it for name, it in sources.items()
    ):
        raise InputError("give each --source as NAME=SOURCE with a name of its own, such as left=0")
    run_host(
        HostSettings.load(
            config,
            context.params
            | {"map": names_of(map) or None, "unit": unit and unit.value, "up": up and up.value}
            | {"zones": zones or None, "sources": sources or None},
        )
    )


@app.command()
def cameras() -> None:
    """List this machine's cameras, with the number that `host --source` takes for each."""
    from steadypose_device import cli

    cli.cameras()


@app.command()
def status(host: Address = DEFAULT_ADDRESS, credential: Credential = None) -> None:
    """Show how a running host and its cameras are doing."""
    from steadypose.cli.status import print_status

    print_status(host, credential)


@takes.command()
def start(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    host: Address = DEFAULT_ADDRESS,
    credential: Credential = None,
) -> None:
    """Start recording a take of this name, and end any other."""
    from steadypose.cli.status import record

    record(host, credential, name)


@takes.command()
def stop(host: Address = DEFAULT_ADDRESS, credential: Credential = None) -> None:
    """End the take, after which the continuous recording goes on. With no take, end that."""
    from steadypose.cli.status import record

    record(host, credential, None)


@app.command()
def vmc(
    to: Annotated[
        list[str] | None,
        typer.Option(metavar="ADDRESS", help="A receiver for each performer. By default 127.0.0.1:39539."),
    ] = None,
    host: Address = DEFAULT_ADDRESS,
    credential: Credential = None,
    avatar: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="The receivers' VRM avatar: one for all, or one for each."),
    ] = None,
    person: People = None,
    zone: Zone = None,
) -> None:
    """Drive avatars from a running host, by the VMC protocol, until interrupted."""
    from contextlib import closing

    from steadypose.core.selection import Selection
    from steadypose.live.client import subscribe
    from steadypose.outputs.vmc import Performers
    from steadypose_common.systemd import Service

    Service()
    with closing(
        Performers(to or ["127.0.0.1:39539"], Selection.parse(person or [], zone), avatar or [])
    ) as performers:
        for scene in subscribe(host, credential):
            performers.send(scene)


@app.command()
def simulate(
    calibration: Annotated[
        Path,
        typer.Option(
            metavar="FILE",
            help="The rig to simulate. If there is no such file, a ring of cameras is saved there.",
        ),
    ],
    host: Address = DEFAULT_ADDRESS,
    credentials: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Holds each camera's NAME.pem.")
    ] = None,
    people: Annotated[int, typer.Option(min=0, max=200)] = 3,
    seconds: Annotated[float, typer.Option(min=0, max=86400)] = 60,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    bump: Annotated[
        str | None, typer.Option(metavar="CAMERA", help="Knock this camera halfway through.")
    ] = None,
) -> None:
    """Act as a rig of live devices that watch simulated people, to try a host without cameras."""
    import numpy as np

    from steadypose import simulation
    from steadypose.core.rig import Rig
    from steadypose_proto import channels

    if not calibration.exists():
        simulation.ring_rig(seed=seed).save(calibration)
    rig, rng = Rig.load(calibration), np.random.default_rng(seed)
    walkers = simulation.crowd(people, seconds, radius_m=max(2.5, people**0.5), seed=seed)
    mishaps = (
        {rig.camera(bump).name: simulation.mishaps.knock(seconds / 2, simulation.mishaps.KNOCK_DEG)}
        if bump
        else {}
    )
    scene = simulation.Simulation(rig, walkers, simulation.faults.realistic(), seed=seed, mishaps=mishaps)
    print(f"Streaming {', '.join(rig)} to {host} for {seconds:g} s", flush=True)
    shutters = {name: simulation.Shutter.unsynchronised(30, rng) for name in rig}
    keys = (
        {name: channels.Credential.load(credentials / f"{name}.pem") for name in rig} if credentials else {}
    )
    simulation.play(scene, host, seconds, shutters, credentials=keys)
