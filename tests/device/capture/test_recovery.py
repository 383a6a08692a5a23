"""A device's capture under the faults of a Jetson: real processes, and a stand-in for Argus."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import cv2
import pytest

from steadypose_device.capture import argus, cameras, process
from steadypose_device.capture.drivers import CameraSpec
from steadypose_device.inference.figure import figure
from tests.device.stand_in import argus as stand_in
from tests.support import assert_refused, cli, wait_for

REPOSITORY = Path(__file__).parents[3]
DEVICE = """
import os, pathlib
from tests.device.stand_in import argus
argus.install()
if __name__ == "__main__":
    from steadypose_device.capture import argus, process
    from steadypose_device.cli import main
    argus.RESTART_SOCKET, argus.FRESH_S = pathlib.Path(os.environ["RESTART_SOCKET"]), 2.0
    process.OPENING_S, process.RELEASE_S = 5.0, 1.0
    main()
"""


class Board:
    """The daemon, the helper that restarts it, and devices that use both."""

    def __init__(self, folder):
        self.folder, self.picture, self.restarts = folder, folder / "view.png", 0
        self.environment = os.environ | {
            "ARGUS_SOCKET": str(folder / "argus"),
            "RESTART_SOCKET": str(folder / "restart"),
            "PYTHONPATH": str(REPOSITORY),
        }
        (folder / "device.py").write_text(DEVICE)
        self.plug_in()
        self.processes = [self._daemon()]
        self.helper = socket.create_server(str(folder / "restart"), family=socket.AF_UNIX)
        threading.Thread(target=self._help, daemon=True).start()

    def plug_in(self):
        cv2.imwrite(str(self.folder / "new.png"), figure((320, 320)))
        (self.folder / "new.png").replace(self.picture)

    def log(self):
        return (self.folder / "log").read_text().split()

    def _daemon(self):
        with (self.folder / "log").open("a") as log:
            arguments = [sys.executable, stand_in.__file__, self.picture]
            daemon = subprocess.Popen(arguments, env=self.environment, stdout=log)
        wait_for(lambda: self.log().count("listening") > self.restarts)
        return daemon

    def _help(self):
        with suppress(OSError):
            while True:
                with self.helper.accept()[0]:
                    self.processes[0].kill()
                    self.restarts += 1
                    self.processes[0] = self._daemon()

    def start(self, *arguments, source="csi:0", **environment):
        command = [sys.executable, self.folder / "device.py", *map(str, arguments), "--source", source]
        environment = self.environment | {"STEADYPOSE_CACHE": str(self.folder / "cache")} | environment
        self.processes.append(subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True))
        return self.processes[-1]

    def stream(self, host, name="a", **options):
        return self.start("run", "--camera", name, "--network", "none", "--host", host.address, **options)

    def close(self):
        self.helper.close()
        for running in self.processes:
            running.kill()
            running.wait()


@pytest.fixture
def board():
    with tempfile.TemporaryDirectory() as folder, closing(Board(Path(folder))) as board:  # a short path
        yield board


def streams(host, frames=5):
    goal = host.status().frames + frames
    wait_for(lambda: host.status().frames > goal, 60)


def capture_of(device):
    tasks = Path(f"/proc/{device.pid}/task").iterdir()
    children = [int(child) for task in tasks for child in (task / "children").read_text().split()]
    return next(pid for pid in children if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes())


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_a_device_releases_its_camera_however_it_ends(board, start_host, ending):
    device = board.stream(host := start_host(None))
    streams(host)
    device.send_signal(ending)
    wait_for(lambda: len(board.log()) == 3)
    assert board.log() == ["listening", "opened", "released"]


def test_a_forwarded_display_does_not_reach_argus_and_its_chatter_not_the_output(board):
    device = board.start("snapshot", board.folder / "aim.png", DISPLAY="localhost:10.0", PYTHONUNBUFFERED="1")
    assert device.communicate(timeout=60)[0] == f"Saved {board.folder / 'aim.png'}, 320x320\n"
    assert board.restarts == 0


def test_a_daemon_that_is_stuck_at_the_start_is_restarted(board):
    with socket.socket(socket.AF_UNIX) as careless:
        careless.connect(board.environment["ARGUS_SOCKET"])
    wait_for(lambda: "abandoned" in board.log())
    assert board.start("snapshot", board.folder / "aim.png").wait(60) == 0
    assert board.restarts == 1


def test_two_cameras_recover_from_a_stuck_daemon_with_one_restart(board, start_host):
    host = start_host(None)
    devices = [board.stream(host, f"cam{sensor}", source=f"csi:{sensor}") for sensor in range(2)]

    def both_stream():
        return [camera.frame_rate > stand_in.RATE / 2 for camera in host.status().cameras] == [True, True]

    wait_for(both_stream, 60)
    streams(host, 3 * cameras.STEADY_PICTURES)
    os.kill(capture_of(devices[0]), signal.SIGKILL)
    wait_for(lambda: board.restarts, 60)
    streams(host, 3 * cameras.STEADY_PICTURES)
    wait_for(both_stream, 60)
    assert (board.restarts, [device.poll() for device in devices]) == (1, [None, None])


def test_an_unplugged_camera_is_waited_for_with_the_watchdog_fed_and_argus_left_in_peace(board, start_host):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address := str(board.folder / "notify"))
        host = start_host(None)
        device = board.stream(host, NOTIFY_SOCKET=address, WATCHDOG_USEC="30000000")
        streams(host)
        board.picture.unlink()
        wait_for(lambda: board.restarts, 30)
        systemd.setblocking(False)
        with suppress(BlockingIOError):
            while systemd.recv(99):
                pass
        systemd.settimeout(15)
        assert [systemd.recv(99) for _ in range(8)] == [b"WATCHDOG=1"] * 8
        board.plug_in()
        streams(host)
    assert (board.restarts, device.poll()) == (1, None)


def test_restarts_that_bring_nothing_grow_rare_even_across_programs(board, monkeypatch):
    monkeypatch.setenv("STEADYPOSE_CACHE", str(board.folder / "cache"))
    monkeypatch.setattr(argus, "RESTART_SOCKET", board.folder / "restart")
    now, restarts = 1000.0, []
    monkeypatch.setattr(argus, "time", type("Clock", (), {"perf_counter": lambda: now}))
    for now in range(1000, 1500, 5):
        before = board.restarts
        argus.Argus(CameraSpec("csi:0")).restart()
        restarts += [now - 1000] * (board.restarts - before)
    assert restarts == [0, 30, 90, 210, 450]
    argus.Argus(CameraSpec("csi:0")).served()
    assert argus.Argus(CameraSpec("csi:0")).restart()
    assert not argus.Argus(CameraSpec("/dev/video0")).restart()
    assert board.restarts == 6


def test_each_remedy_ends_before_the_watchdog_would_cut_it_short():
    def limit_s(unit, name):
        return float(re.search(rf"^{name}=(\d+)$", (REPOSITORY / "systemd" / unit).read_text(), re.M)[1])

    watchdog_s = limit_s("steadypose-device@.service", "WatchdogSec")
    assert watchdog_s > process.OPENING_S + process.RELEASE_S + cameras.RETRY_PAUSE_S
    assert watchdog_s / 4 + process.HUNG_S + process.RELEASE_S < watchdog_s
    assert limit_s("steadypose-argus@.service", "TimeoutStartSec") < argus.RESTART_S < watchdog_s


def test_a_route_that_hangs_on_opening_gives_way_to_the_next(board):
    """OpenCV waits 30 s for a GStreamer pipeline that gives nothing, or for ever."""
    hanging = """
import cv2, time
csi = cv2.VideoCapture
cv2.VideoCapture = lambda route, *_: time.sleep(99) if "image/jpeg" in route else csi("nvarguscamerasrc")
"""
    (board.folder / "device.py").write_text(DEVICE.replace("if __name__", hanging + "if __name__"))
    start = time.monotonic()
    assert board.start("snapshot", board.folder / "aim.png", source="/dev/video93").wait(60) == 0
    assert time.monotonic() - start > 5


@pytest.mark.skipif(os.geteuid() or not shutil.which("setpriv"), reason="needs root and setpriv")
@pytest.mark.parametrize("inside", [".", "open"], ids=["a closed home", "an open folder in it"])
def test_a_camera_opens_from_a_home_that_is_closed_to_the_user(board, inside):
    """As after `sudo -u steadypose`. Root without its capabilities is refused like any other user."""
    (home := board.folder / "home").mkdir(0o750)
    (home / "open").mkdir()
    os.chown(home, 12345, 12345)
    out = board.folder / "aim.png" if inside == "." else Path("aim.png")
    powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all", "--clear-groups"]
    command = [*powerless, sys.executable, board.folder / "device.py", "snapshot", out, "--source", "csi:0"]
    subprocess.run(command, cwd=home / inside, env=board.environment, check=True, timeout=60)
    assert cv2.imread(str(home / inside / out)).shape == (320, 320, 3)


def test_acceptance_holds_the_camera_kills_its_capture_and_writes_one_report(board, start_host, footage):
    report = board.folder / "report.json"
    options = "doctor", "--accept", "--seconds", 3, "--report", report, "--host", start_host(None).address
    assert cli("fetch", board.folder / "models", program="steadypose-device").returncode == 0
    doctor = board.start(*options, "--models", board.folder / "models")
    output = doctor.communicate(timeout=120)[0]
    found = json.loads(report.read_text())
    assert (doctor.returncode, found["accepted"], board.restarts) == (0, True, 1), output
    assert (found["people"], found["size"], found["backend"]) == (1, [320, 320], "cpu")
    assert 3 <= found["seconds"] < 4
    assert stand_in.RATE / 2 < found["camera_fps"] < stand_in.RATE + 1
    assert 0 < found["latency_ms"]["median"] <= found["latency_ms"]["p99"] < 1000
    assert found["recovery_s"] > 5  # the daemon stuck, so one opening had to time out
    assert found["versions"]["opencv"] == cv2.__version__


def test_acceptance_fails_without_a_camera_and_replaces_only_a_report(tmp_path, footage):
    def accept(source):
        options = "--accept", "--source", source, "--network", "none", "--host", "no address"
        return cli("doctor", *options, program="steadypose-device", cwd=tmp_path)

    report = tmp_path / "steadypose-acceptance.json"
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for _ in range(2):
            result = accept(f"rtsp://admin:hunter2@127.0.0.1:{unused.getsockname()[1]}/")
            assert (result.returncode, json.loads(report.read_text())["accepted"]) == (1, False)
    assert "FAIL  hold" in result.stdout
    assert "hunter2" not in report.read_text()
    assert_refused(accept(footage / "cam04.mp4"), "tests a camera")
    report.write_text("my notes")
    assert_refused(accept("93"), "choose another --report")
