"""Now means now: what subscribers get when they stall, and when the host does."""

import json
import signal
import subprocess
import sys
import time
from contextlib import closing
from itertools import islice

import numpy as np
import pytest

import steadypose
from benchmarks.storage import SimulatedHost
from steadypose.live.subscriptions import Subscription
from steadypose.runs.reading.run import StoredRun
from steadypose.simulation import Simulation, crowd, faults, ring_rig, walk
from steadypose_proto.v1 import steadypose_pb2 as pb
from tests.support import command, lines, playing, wait_for

RIG = ring_rig()
SCENE = Simulation(RIG, crowd(2, 60), [faults.noise(1.0)])
STALL_S = 2.5


def tracked(scenes):
    return next(scene for scene in islice(scenes, 2000) if scene.people)


def test_after_a_stall_a_subscriber_has_the_present_and_a_logger_every_scene(start_host):
    host = start_host(RIG, "--zone", "door=-0.2,-1,0.2,1")
    pacing = walk(np.arange(-1, 61), [(-1 + 2 * (second % 2), 0) for second in range(62)])
    with (
        playing(Simulation(RIG, [pacing]), host.address, 60),
        closing(steadypose.subscribe(host.address)) as newest,
        closing(steadypose.subscribe(host.address, every_scene=True)) as every,
    ):
        logged = [tracked(every)]
        before = next(it for it in newest if it.people and it.frame > logged[0].frame)
        time.sleep(STALL_S)
        resumed, given = time.time(), []
        while not (given and given[-1].people):
            given.append(next(newest))
        while logged[-1].frame != (after := given[-1]).frame:
            logged.append(next(every))
    assert resumed - given[0].unix_time < 0.5
    assert after.skipped == after.frame - before.frame - 1 > 30
    assert after.run_id == before.run_id == host.status().run_id != ""
    assert [it.frame for it in logged if it.frame is not None] == list(
        range(logged[0].frame, after.frame + 1)
    )
    missed = [event for scene in logged for event in scene.events if event.time > before.time]
    assert [event for scene in given for event in scene.events] == missed
    assert len(missed) >= 4


def test_a_subscriber_that_is_frozen_while_it_waits_is_given_no_old_scene(start_host):
    host = start_host(RIG)
    program = (
        "import steadypose, sys\n"
        "for scene in steadypose.subscribe(sys.argv[1]):\n"
        "    print(len(scene.people), scene.unix_time, flush=True)"
    )
    with (
        playing(SCENE, host.address, 60),
        subprocess.Popen([sys.executable, "-c", program, host.address], stdout=subprocess.PIPE) as frozen,
    ):
        try:
            rows = (tuple(map(float, line.split())) for line in frozen.stdout)
            next(row for row in rows if row[0])
            time.sleep(0.02)
            frozen.send_signal(signal.SIGSTOP)
            stopped = time.time()
            time.sleep(STALL_S)
            frozen.send_signal(signal.SIGCONT)
            times = np.array([at for _, at in islice(rows, 30)]) - stopped
        finally:
            frozen.kill()
    assert times[-1] > STALL_S
    assert not ((times > 0) & (times < STALL_S - 0.5)).any()


def test_json_lines_do_not_pile_up_for_a_reader_that_stalls(start_host):
    host = start_host(RIG, "--zone", "all=-3,-3,3,3")
    arguments = command("steadypose", "subscribe", "--host", host.address)
    with (
        playing(SCENE, host.address, 60),
        subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as feed,
    ):
        scenes = map(json.loads, feed.stdout)
        first = next(scene for scene in scenes if len(scene["people"]) == 2)
        time.sleep(STALL_S)
        resumed = time.time()
        _, second = islice(scenes, 2)
        feed.stdout.close()
        assert (feed.wait(20), feed.stderr.read()) == (0, b"")
    assert resumed - second["unix_time"] < 0.5
    assert first["zones"] == {"all": {"state": "occupied", "people": [1, 2]}}
    person = first["people"][0]
    assert person["position"][2] == pytest.approx(1.2, abs=0.25)
    assert person["uncertainty"].keys() == person["joints"].keys() >= {"nose", "left_knee"}


@pytest.mark.parametrize(("age_s", "reason"), [(0.45, ""), (0.55, "late")])
def test_a_scene_that_is_too_old_is_blind_and_its_zones_unknown(age_s, reason):
    subscription, zones = Subscription(0.5), [pb.Zone(name="cell", state="empty")]
    subscription.put(
        pb.Scene(frame=3, status="RIG_STATUS_SOUND", people=[pb.Person(id=1)], zones=zones), 10.0
    )
    scene = subscription.take(10 + age_s, 10.0)
    assert scene.reason == reason
    assert (scene.status, len(scene.people), scene.zones[0].state) == (
        (pb.RIG_STATUS_BLIND, 0, "unknown") if reason else (pb.RIG_STATUS_SOUND, 1, "empty")
    )


def test_times_never_go_back_when_the_host_is_paused_and_a_restart_has_another_run_id(start_host):
    host = start_host(RIG)
    scenes = host.subscribe()
    with playing(SCENE, host.address, 60):
        for pause_s in (0.3, 0.7, 1.5):
            count = len(scenes)
            wait_for(lambda count=count: sum(bool(it.people) for it in scenes[count:]) > 10)
            host.process.send_signal(signal.SIGSTOP)
            time.sleep(pause_s)
            host.process.send_signal(signal.SIGCONT)
        time.sleep(1)
    wait_for(lambda: "lost" in (host.folder / "events.jsonl").read_text())
    host.stop()
    events = lines(host.folder / "events.jsonl")
    for times in (
        [it.time for it in scenes],
        [it.unix_time_ns for it in scenes],
        [it["time"] for it in events],
    ):
        assert np.diff(times).min() >= 0
    assert json.loads((host.folder / "summary.json").read_text())["run_id"] == scenes[0].run_id
    assert start_host(RIG).subscribe()[0].run_id not in ("", scenes[0].run_id)


def test_frames_that_waited_through_a_pause_are_recorded_and_not_told_after_its_heartbeat(tmp_path):
    host, told = SimulatedHost(tmp_path), []
    hub, receive = host.hub, host.hub.receive
    hub.listeners.append(lambda frame, scene: told.append((frame, scene.time)))

    def paused_from_1_to_2_s(link, frame, now):
        if 1 < now < 2:
            for alarm in (1.15, 1.2) if hub.now < 2 else ():
                hub.advance(alarm)
            hub.advance(now := 2.0)
        receive(link, frame, now)

    hub.receive = paused_from_1_to_2_s
    host.watch(SCENE, 3)
    hub.run.close()
    frames, times = zip(*told, strict=True)
    events = list(StoredRun(host.folder).events())
    assert min(np.diff(times).min(), np.diff([event.time for event in events]).min()) >= 0
    assert [event.kind for event in events] == ["connected"] * 4  # The silence was the host's own.
    assert hub.frames - len(set(frames) - {None}) > 20


@pytest.mark.parametrize("every_scene", [False, True])
def test_a_program_can_end_while_it_still_holds_its_subscription(start_host, every_scene):
    host = start_host(RIG, stderr=subprocess.PIPE)
    program = (
        f"import steadypose, sys\nscenes = steadypose.subscribe(sys.argv[1], every_scene={every_scene})\n"
    )
    program += "while not next(scenes).run_id: pass"
    ended = subprocess.run([sys.executable, "-c", program, host.address], capture_output=True, timeout=20)
    assert (ended.returncode, ended.stderr) == (0, b"")
    wait_for(lambda: not host.status().subscribers)
    host.stop()
    assert "Traceback" not in host.process.stderr.read()
