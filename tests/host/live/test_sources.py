"""A host that runs its own devices, on videos that play as cameras."""

import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from benchmarks.datasets import DATA
from steadypose.simulation import Shutter, Simulation, crowd, devices, faults, ring_rig
from tests.support import assert_refused, cli, is_running, lines, needs_shared, playing, wait_for, write_video


def devices_of(host):
    """By camera, the process of its device."""
    words = {pid: Path(f"/proc/{pid}/cmdline").read_text().split("\0") for pid in host.helpers()}
    return {it[9:]: pid for pid, own in words.items() for it in own if it.startswith("--camera=")}


def streaming(host):
    return {it.name for it in host.status().cameras if it.connected and it.frame_rate}


@needs_shared
def test_one_command_calibrates_and_tracks_revives_a_device_and_leaves_no_process(start_host):
    videos = sorted((DATA / "filmed/walk/videos").iterdir())
    host = start_host(None, *(f"--source={it.stem}={it}" for it in videos), "--height", 1.8)
    wait_for(lambda: host.status().calibrated, 150)
    scenes = host.subscribe()
    wait_for(lambda: sum(len(it.people) == 1 for it in scenes) > 90, 60)
    killed = devices_of(host)["cam2"]
    os.kill(killed, signal.SIGKILL)
    wait_for(lambda: "cam2" not in streaming(host))
    wait_for(lambda: "cam2" in streaming(host), 60)
    helpers = host.helpers()
    assert len(devices_of(host)) == 4
    assert killed not in helpers
    host.process.send_signal(signal.SIGINT)
    assert host.process.wait(20) == 0
    wait_for(lambda: not any(map(is_running, helpers)))
    joints = [it["people"][0]["joints"] for it in lines(host.folder / "poses.jsonl") if it["people"]]
    thighs = [
        np.subtract(it["left_hip"], it["left_knee"])
        for it in joints
        if {"left_hip", "left_knee"} <= it.keys()
    ]
    assert np.median(np.linalg.norm(thighs, axis=1)) == pytest.approx(0.44, abs=0.06)


def test_the_devices_of_a_host_that_is_killed_end_too(start_host, tmp_path):
    video = write_video(tmp_path / "a=b.mp4", np.zeros((10, 48, 64, 3), np.uint8))
    host = start_host(None, "--source", f"Zoë={video}")
    wait_for(lambda: streaming(host) == {"Zoë"}, 60)
    (device,) = devices_of(host).values()
    host.kill()
    wait_for(lambda: not is_running(device))


@pytest.mark.parametrize(
    ("sources", "cause"),
    [
        (["0"], "NAME=SOURCE"),
        (["a=0", "a=1"], "a name of its own"),
        (["a=0", "b=0"], "camera 0 is given as the source of two"),
        (["a=absent.mp4"], "no such video"),
    ],
)
def test_a_source_that_cannot_serve_is_refused(sources, cause, tmp_path):
    words = (f"--source={it}" for it in sources)
    assert_refused(cli("host", *words, "--listen", "127.0.0.1:0", cwd=tmp_path), cause)
    assert not list(tmp_path.iterdir())


def test_a_camera_that_does_not_open_ends_the_host_with_its_cause(tmp_path):
    result = cli("host", "--source", "left=/dev/null", "--listen", "127.0.0.1:0", cwd=tmp_path)
    assert result.returncode == 2
    assert "the device of left cannot start: /dev/null cannot be opened" in result.stderr


def test_while_one_camera_drops_out_the_others_go_on_with_the_same_people(start_host):
    rig = ring_rig()
    host, scene = start_host(rig), Simulation(rig, crowd(2, 200), [faults.noise(1.5)])
    with playing(scene, host.address, 200, dict.fromkeys(["cam0", "cam2", "cam3"], Shutter(30))):
        with playing(scene, host.address, 200, {"cam1": Shutter(30)}):
            scenes = host.subscribe()
            wait_for(lambda: len(scenes[-1].cameras) == 4 and len(scenes[-1].people) == 2)
            first = len(scenes) - 1
        wait_for(lambda: sum(len(it.cameras) == 3 for it in scenes[first:]) > 60)
        during = [it for it in scenes[first:] if it.cameras]
    assert {tuple(it.id for it in own.people) for own in during} == {(1, 2)}
    host.stop()
    lost = [it["camera"] for it in lines(host.folder / "events.jsonl") if it["event"] == "lost"]
    assert lost[0] == "cam1"


def test_devices_that_cannot_keep_up_are_named_and_the_calibration_is_not_blamed(start_host, monkeypatch):
    send = devices.Uplink.send
    monkeypatch.setattr(devices.Uplink, "send", lambda it, frame: frame.number % 6 or send(it, frame))
    host = start_host(rig := ring_rig(), stderr=subprocess.PIPE)
    with playing(Simulation(rig, crowd(2, 200)), host.address, 200):
        said = next(it for it in host.process.stderr if "keep up" in it)
    assert "of its 30 frames a second. To mend that, use fewer cameras" in said
    host.stop()
    assert "calibration" not in host.process.stderr.read()
