"""The commands that run until they are stopped, and those that talk to a host."""

import socket
import urllib.request
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from benchmarks.waiting.commands import TAKE_S
from benchmarks.waiting.costs import Running, steadypose
from benchmarks.waiting.takes import CALIBRATION

STREAM_S = 3
NEW = "subscribe", "osc"
"""Release 0.1.0 lacks these."""

_SUBSCRIBER = "import steadypose, sys\nfor scene in steadypose.subscribe(sys.argv[1]): pass"


def session(folder: Path, size: int, settings: Mapping[str, str]) -> dict[tuple[str, str], float]:
    """Processor seconds by interface and usual size. With `settings`, it is the release before."""
    costs, usual, rig = {}, f"{STREAM_S} s live", f"--calibration ../take/{CALIBRATION}"
    with ExitStack() as stack, socket.socket(type=socket.SOCK_DGRAM) as receiver:

        def started(line: str) -> Running:
            stack.callback((running := steadypose(line, folder, settings)).kill)
            return running

        receiver.bind(("127.0.0.1", 0))
        host = started(f"host {rig} --out hosted --listen 127.0.0.1:0")
        address = host.said("127.0.0.1:").split()[2].rstrip(",")
        to = f"--to 127.0.0.1:{receiver.getsockname()[1]}"
        feeds = {
            f"`{name}`": started(f"{name} --host {address} {options}")
            for name, options in (("subscribe", ""), ("osc", to), ("vmc", to))
            if not (settings and name in NEW)
        }
        feeds["`subscribe()`"] = own = Running(["-c", _SUBSCRIBER, address], folder, settings)
        stack.callback(own.kill)
        for name, line in {
            "simulate": f"simulate {rig} --people 2 --seconds {STREAM_S * size}",
            "status": "status",
            "take start": "take start walk",
            "take stop": "take stop",
        }.items():
            costs[f"`{name}`", usual] = started(f"{line} --host {address}").cost().processor_s
        for name, running in (feeds | {"`host`": host}).items():
            costs[name, usual] = running.stopped().processor_s
        if settings:  # That release's viewer needs packages that this one no longer installs.
            return costs
        viewer = started("view run --view-address 127.0.0.1:0")
        url = next(word for word in viewer.said("127.0.0.1:").split() if word.startswith("http"))
        urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
        ).open(url).close()
        costs["`view`, until its page is served", f"{TAKE_S} s"] = viewer.stopped().processor_s
    return costs
