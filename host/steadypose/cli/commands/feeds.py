"""Commands that pass a running host's people on to other programs."""

import os
import sys
from contextlib import closing
from typing import Annotated

import typer

from steadypose.cli.options import Address, Credential
from steadypose_common.systemd import Service
from steadypose_proto.transport import DEFAULT_ADDRESS, MAX_AGE_S

app = typer.Typer()

MaxAge = Annotated[
    float, typer.Option(metavar="SECONDS", help="A blind scene stands in for one that is older.")
]


@app.command()
def subscribe(
    host: Address = DEFAULT_ADDRESS,
    credential: Credential = None,
    every_scene: Annotated[
        bool, typer.Option("--every-scene", help="For a log: skip none, however old.")
    ] = False,
    max_age: MaxAge = MAX_AGE_S,
) -> None:
    """Print a running host's scenes as JSON lines, until interrupted."""
    from steadypose.live import client
    from steadypose.outputs.feeds.lines import json_line, wait_until_read

    Service()
    try:
        for scene in client.subscribe(host, credential, every_scene=every_scene, max_age_s=max_age):
            sys.stdout.buffer.write(json_line(scene))
            sys.stdout.buffer.flush()
            if not every_scene:
                wait_until_read(sys.stdout.fileno())
    except BrokenPipeError:  # the reader has had enough, and Python's last flush must not complain
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@app.command()
def osc(
    to: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where the receiver listens.")
    ] = "127.0.0.1:9000",
    host: Address = DEFAULT_ADDRESS,
    credential: Credential = None,
    max_age: MaxAge = MAX_AGE_S,
) -> None:
    """Send a running host's people and zones as OSC messages, until interrupted."""
    from steadypose.live import client
    from steadypose.outputs.feeds.osc import OscFeed

    Service()
    with closing(OscFeed(to)) as feed:
        for scene in client.subscribe(host, credential, max_age_s=max_age):
            feed.send(scene)


@app.command()
def ros2(
    domain: Annotated[int, typer.Option(envvar="ROS_DOMAIN_ID", min=0, max=232)] = 0,
    frame: Annotated[str, typer.Option(metavar="NAME", help="What the world's frame is called.")] = "world",
    subnet: Annotated[
        bool, typer.Option("--subnet", help="Publish to the local network, and not only to this machine.")
    ] = False,
    host: Address = DEFAULT_ADDRESS,
    credential: Credential = None,
    max_age: MaxAge = MAX_AGE_S,
) -> None:
    """Publish a running host's people as ROS 2 markers, transforms and diagnostics, until interrupted."""
    from steadypose.live import client
    from steadypose.outputs.feeds.ros2 import Ros2Feed

    Service()
    feed = Ros2Feed(domain, frame, subnet=subnet)
    if not (subnet or os.environ.get("CYCLONEDDS_URI")):
        print(
            "It publishes to this machine only. ROS 2 Humble with Cyclone DDS then needs "
            "ROS_LOCALHOST_ONLY=1; or add --subnet here.",
            file=sys.stderr,
        )
    for scene in client.subscribe(host, credential, max_age_s=max_age):
        feed.send(scene)
