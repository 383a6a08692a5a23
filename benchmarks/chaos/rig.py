"""A host with keys, four devices and two subscribers, each a process. `VICTIM` is behind the wire."""

import json
import os
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import steadypose
from benchmarks.chaos.party import PEOPLE, RIG, SUBSCRIBER
from benchmarks.chaos.wire import FAR
from steadypose.live.authority import CAMERA, OPERATOR_KEY, Authority

HOST = "host"
VICTIM = "cam3"
PORT = 50707


class Receipt(NamedTuple):
    time: float
    unix_time: float
    frame: int
    cameras: set[str]


class LiveRig(ExitStack):
    def __init__(self, folder: Path, environment: dict[str, str] | None = None) -> None:
        """`environment` is for the host and the victim."""
        super().__init__()
        self.folder, self.out, self._environment = folder, folder / "out", environment or {}
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.arrivals: list[Receipt] = []
        """Of the scenes that hold everyone, at a subscriber in this process."""
        self.times = defaultdict[str, list[float]](list)
        """Of all the scenes at that subscriber, by run."""
        authority = Authority.create(folder / "keys")
        for name in RIG:
            authority.enrol(CAMERA, name, folder / f"{name}.pem")
        RIG.save(folder / "rig.toml")
        self.out.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", self.out], check=True)
        self.callback(subprocess.check_call, ["umount", "--lazy", str(self.out)])
        self._closed = threading.Event()
        self.callback(self._closed.set)
        threading.Thread(target=self._listen, daemon=True).start()
        for name in (HOST, *RIG, SUBSCRIBER):
            self.start(name)

    def start(self, name: str) -> None:
        folder, keys = self.folder, self.folder / "keys"
        arguments: list[Any]
        if name == HOST:
            arguments = ["steadypose", "host", "--calibration", folder / "rig.toml", "--out", self.out]
            arguments += ["--keys", keys, "--listen", f"0.0.0.0:{PORT}"]
        else:
            address = f"{FAR if name == VICTIM else '127.0.0.1'}:{PORT}"
            key = keys / OPERATOR_KEY if name == SUBSCRIBER else folder / f"{name}.pem"
            arguments = ["benchmarks.chaos.party", name, address, key]
        environment = os.environ | (self._environment if name in (HOST, VICTIM) else {})
        with (folder / f"{name}.out").open("ab") as out, (folder / f"{name}.log").open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", *arguments], stdout=out, stderr=log, env=environment
            )
        self.processes[name] = process
        self.callback(process.wait)
        self.callback(process.kill)

    def whole(self) -> bool:
        """Whether all cameras have been in every scene of the last third of a second."""
        recent = self.arrivals[-10:]
        return (
            len(recent) == 10
            and time.monotonic() < recent[0].time + 0.6
            and all(it.cameras == set(RIG) for it in recent)
        )

    def subscriber_is_current(self) -> bool:
        lines = (self.folder / f"{SUBSCRIBER}.out").read_text().split("\n")[:-1]
        return bool(lines) and abs(int(lines[-1].split()[1]) - self.arrivals[-1].frame) < 5

    def oldest_scene_s(self) -> float:
        """The greatest age of a scene with people, as the `SUBSCRIBER` was given it."""
        lines = (self.folder / f"{SUBSCRIBER}.out").read_text().split("\n")[:-1]
        return max(float(line.split()[2]) for line in lines)

    def steps_back(self) -> int:
        """How often a scene or an event has had an earlier time than the one before it in its run."""
        events = [
            [json.loads(line)["time"] for line in path.read_text().splitlines()]
            for path in self.out.glob("*/events.jsonl")
        ]
        return sum(int((np.diff(times) < 0).sum()) for times in (*self.times.values(), *events))

    def memory_mb(self) -> float:
        """Resident, of all its processes."""
        pages = (
            Path(f"/proc/{process.pid}/statm").read_text().split()[1] for process in self.processes.values()
        )
        return sum(map(int, pages)) * os.sysconf("SC_PAGE_SIZE") / 1e6

    def _listen(self) -> None:
        for scene in steadypose.subscribe(f"127.0.0.1:{PORT}", self.folder / "keys" / OPERATOR_KEY):
            if self._closed.is_set():
                return
            if scene.run_id:
                self.times[scene.run_id].append(scene.time)
            if scene.frame is not None and len(scene.people) == PEOPLE:
                self.arrivals.append(
                    Receipt(time.monotonic(), scene.unix_time, scene.frame, set(scene.cameras))
                )


def seconds_until(condition: Callable[[], bool], patience_s: float = 60.0) -> float:
    start = time.monotonic()
    while not condition():
        if time.monotonic() > start + patience_s:
            return float("inf")
        time.sleep(0.02)
    return time.monotonic() - start
