"""Repairs through the commands: in a run's files, in a live host, and from one run to the next."""

import json
import os
import signal
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from steadypose import InputError, Rig
from steadypose.core.scene import Event
from steadypose.runs.repair_history import RepairHistory
from steadypose.simulation import Simulation, crowd, faults, mishaps, play, ring_rig
from steadypose_proto.codec import make_hello
from steadypose_proto.skeletons import COCO17
from steadypose_proto.uplink import Uplink
from tests.support import assert_refused, cli, joints_of, lines, playing, wait_for, write_openpose

RIG = ring_rig()
SCENE = Simulation(RIG, crowd(2, 20), [faults.noise(2.0)], mishaps={"cam1": mishaps.knock(1.0, (1, 3, 0))})
KNOCKED = SCENE.camera_at("cam1", 2)


def off_deg(calibration, camera=KNOCKED):
    return np.degrees(Rig.load(calibration)[camera.name].angle_to(camera))


def kinds(folder):
    return [
        event["event"]
        for event in lines(folder / "events.jsonl")
        if event["event"] not in ("connected", "lost")
    ]


def process(tmp_path, scene, seconds, *runs):
    """For each list of options, the run's folder and each frame's mean error."""
    times = np.arange(0, seconds, 1 / 30)
    scene.rig.save(tmp_path / "rig.toml")
    write_openpose(tmp_path / "take", scene, times)
    for number, options in enumerate(runs):
        out = tmp_path / f"out{number}"
        result = cli(
            "process",
            tmp_path / "take",
            "--calibration",
            tmp_path / "rig.toml",
            "--out",
            out,
            "--fps",
            30,
            *options,
        )
        assert result.returncode == 0, result.stderr
        gaps = np.linalg.norm(
            joints_of(lines(out / "poses.jsonl"))[:, :, None] - scene.truth(times)[:, None], axis=-1
        )
        yield out, np.nanmin(gaps.mean(axis=-1), axis=1).mean(axis=1)


def test_the_solve_gives_the_frames_before_a_repair_their_camera_back(tmp_path):
    scene = replace(SCENE, rig=ring_rig(3))
    (causal, first), (both, second) = process(tmp_path, scene, 5, ["--causal"], [])
    assert (both / "events.jsonl").read_text() == (causal / "events.jsonl").read_text()
    assert kinds(both)[:2] == ["suspect", "repaired"]
    assert off_deg(both / "calibration.toml", scene.camera_at("cam1", 2)) < 0.05
    assert off_deg(tmp_path / "rig.toml", scene.rig["cam1"]) < 1e-6
    assert second[30:48].mean() < min(0.8 * first[30:48].mean(), 1.2 * second[60:].mean())
    poses = [lines(out / "poses.jsonl") for out in (causal, both)]
    assert [run[40]["status"] for run in poses] == ["degraded", "sound"]
    assert {person["id"] for line in poses[1] for person in line["people"]} == {1, 2}
    assert json.loads((both / "summary.json").read_text())["cameras"]["cam1"]["repairs"] == 1


def test_a_late_cameras_frames_are_chosen_by_their_true_times(tmp_path):
    scene = replace(SCENE, rig=ring_rig(3), mishaps={"cam1": mishaps.late(0.4)})
    ((out, errors),) = process(tmp_path, scene, 5, ["--causal"])
    assert json.loads((out / "summary.json").read_text())["cameras"]["cam1"]["delay_s"] == pytest.approx(
        0.4, abs=0.003
    )
    assert lines(out / "poses.jsonl")[120]["status"] == "sound"
    assert errors[90:130].mean() < 0.01
    assert "repaired" not in kinds(out)


def test_the_papers_methods_run_from_the_command_line_or_say_what_they_lack(tmp_path):
    ((_, errors),) = process(tmp_path, SCENE, 0.5, ["--method", "geometry"])
    assert errors.mean() < 0.02
    options = (
        "--calibration",
        tmp_path / "rig.toml",
        "--out",
        tmp_path / "none",
        "--fps",
        30,
        "--method",
        "paper",
    )
    assert_refused(cli("process", tmp_path / "take", *options), "colours")
    assert not (tmp_path / "none").exists()


def test_a_live_repair_drops_no_frame_reaches_the_device_survives_a_kill_and_can_be_undone(
    start_host, tmp_path
):
    first = start_host(RIG)
    original = (tmp_path / "rig.toml").read_bytes()
    play(SCENE, first.address, 4)
    wait_for(lambda: (first.folder / "poses.jsonl").read_text().count("\n") == 120)
    first.kill()
    assert kinds(first.folder)[:2] == ["suspect", "repaired"]
    assert (tmp_path / "rig.toml").read_bytes() == original

    second = start_host(RIG)
    assert off_deg(second.folder / "calibration.toml") < 0.1
    with Uplink(second.address, make_hello("cam1", (1920, 1080), COCO17, 30, live=True)) as device:
        wait_for(lambda: device.calibration)
        np.testing.assert_allclose(device.calibration.rotation, KNOCKED.rotation.ravel(), atol=2e-3)
        assert "cam1 repaired: turned 3." in cli("rig", "history", tmp_path / "runs").stdout
        assert "cam1" in cli("rig", "undo", tmp_path / "runs").stdout
        wait_for(lambda: np.allclose(device.calibration.rotation, RIG["cam1"].rotation.ravel()))
    second.stop()
    assert kinds(second.folder) == ["undone"]
    assert off_deg(second.folder / "calibration.toml", RIG["cam1"]) < 1e-6
    assert_refused(cli("rig", "undo", tmp_path / "runs"), "no repair")


def running(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and stat.read_text().rpartition(")")[2].split()[0] != "Z"


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="finds processes through /proc")
def test_frames_go_on_while_a_job_hangs_and_a_dead_worker_is_replaced(start_host):
    host = start_host(RIG)
    worker = host.worker()
    os.kill(worker, signal.SIGSTOP)
    with playing(SCENE, host.address, 40):
        time.sleep(3.5)
        assert kinds(host.folder) == ["suspect"]
        assert len(lines(host.folder / "poses.jsonl")) > 75
        os.kill(worker, signal.SIGKILL)
        wait_for(lambda: "repaired" in kinds(host.folder), 35)
    helpers = host.helpers()
    host.kill()
    wait_for(lambda: not any(map(running, helpers)))


def test_recordings_over_grpc_are_repaired_at_the_same_instant_as_offline(start_host, tmp_path):
    host = start_host(RIG)
    play(SCENE, host.address, 3, live=False)
    host.stop()
    ((out, _),) = process(tmp_path, SCENE, 3, ["--causal"])
    live, offline = (
        [(e["frame"], e["event"]) for e in lines(folder / "events.jsonl")][4:6]
        for folder in (host.folder, out)
    )
    assert live == offline


def repair(repairs, kind, name, degrees):
    camera = mishaps.knock(0, (degrees, 0, 0))(RIG[name], 0)
    repairs.keep([Event(0, name, kind, {})], RIG.with_cameras([camera]))


def turns(repairs):
    return [round(np.degrees(repairs.rig[name].angle_to(RIG[name])), 6) for name in RIG]


def test_undoing_takes_back_one_repair_with_its_refinements_and_keeps_the_history(tmp_path):
    repairs = RepairHistory(tmp_path, RIG)
    for change in (
        ("repaired", "cam1", 1),
        ("refined", "cam1", 2),
        ("repaired", "cam2", 3),
        ("repaired", "cam1", 4),
        ("refined", "cam1", 5),
    ):
        repair(repairs, *change)
    assert turns(RepairHistory.find(tmp_path)) == [0, 5, 3, 0]
    RepairHistory.find(tmp_path).undo()
    assert [camera.name for camera in repairs.undone()] == ["cam1"]
    assert turns(repairs) == [0, 2, 3, 0]
    repairs.undo("CAM2")
    assert turns(repairs) == [0, 2, 0, 0]
    repair(repairs, "repaired", "cam1", 6)
    repairs.undo(everything=True)
    assert turns(RepairHistory.find(tmp_path)) == [0, 0, 0, 0]
    assert len(repairs.history) == 10


def test_repairs_belong_to_a_calibration_however_it_is_saved(tmp_path):
    repair(RepairHistory(tmp_path, RIG), "repaired", "cam1", 1)
    Rig(reversed(list(RIG.values()))).save(tmp_path / "again.toml")
    assert turns(RepairHistory(tmp_path, Rig.load(tmp_path / "again.toml"))) == [0, 1, 0, 0]
    other = RepairHistory(tmp_path, ring_rig(seed=1))
    assert not other.history
    repair(other, "repaired", "cam1", 1)
    with pytest.raises(InputError, match="--calibration"):
        RepairHistory.find(tmp_path)


def test_a_repair_that_cannot_be_saved_is_saved_with_the_next(tmp_path, caplog):
    repairs = RepairHistory(tmp_path, RIG)
    repairs.path.mkdir()
    repair(repairs, "repaired", "cam1", 1)
    assert "could not be saved" in caplog.text
    repairs.path.rmdir()
    repair(repairs, "repaired", "cam2", 2)
    assert turns(RepairHistory.find(tmp_path)) == [0, 1, 2, 0]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:-40], "damaged"),
        (lambda text: text.replace('"format": 1', '"format": 3'), "later"),
    ],
)
def test_an_unreadable_history_is_named_and_left_as_it_is(tmp_path, damage, cause):
    repair(repairs := RepairHistory(tmp_path, RIG), "repaired", "cam1", 1)
    repairs.path.write_text(text := damage(repairs.path.read_text()))
    with pytest.raises(InputError, match=cause):
        RepairHistory(tmp_path, RIG)
    repair(repairs, "repaired", "cam2", 1)
    assert repairs.path.read_text() == text
