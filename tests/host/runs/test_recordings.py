"""Recording, and replaying what was recorded."""

import resource
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import descriptor_pb2
from mcap.reader import make_reader

from steadypose import Fuser, InputError
from steadypose.live.hub import Hub
from steadypose.live.run import Run
from steadypose.offline.options import FusionOptions
from steadypose.offline.process import process
from steadypose.offline.take_files import TakeFiles
from steadypose.runs import disk, recorder, recording
from steadypose.runs.reading.run import StoredRun
from steadypose.simulation import Shutter, Simulation, absent, crowd, faults, mishaps, play, ring_rig
from steadypose.timing.intake import SKELETON
from steadypose_proto.codec import Codec, make_hello
from steadypose_proto.skeletons import COCO17
from steadypose_proto.v1 import steadypose_pb2 as pb
from tests.support import assert_refused, cli, lines, wait_for

RIG = ring_rig()
PEOPLE = crowd(3, 30)
SCENE = Simulation(
    RIG,
    [absent(PEOPLE[0], 0.5, 2.8), *PEOPLE[1:]],
    faults.realistic(),
    mishaps={"cam1": mishaps.knock(1.5, (1, 3, 0))},
)


def replayed(path, out, calibration=None, fusing=None):
    out.mkdir()
    process(TakeFiles(path, calibration), out, fusing or FusionOptions(causal=True))
    return lines(out / "poses.jsonl")


def hosted(folder, seconds, own_disk=None, scene=SCENE, each_frame=lambda number, hub: None):
    """A hub without sockets, whose take is `take.mcap`."""
    folder.mkdir(exist_ok=True)
    own_disk, fuser = own_disk or disk.Disk(), Fuser(scene.rig, SKELETON)
    hub = Hub(Run(fuser, folder, None, recorder.Recorder(folder, own_disk, scene.rig)))
    hub.recorder.start("take")
    links = [
        hub.connect(make_hello(name, (1920, 1080), COCO17, 30, live=False), lambda: None, 0.0)
        for name in scene.rig
    ]
    times = np.arange(0, seconds, 1 / 30)
    for number, views in enumerate(zip(*(scene.views(name, times) for name in scene.rig), strict=True)):
        for link, view in zip(links, views, strict=True):
            hub.receive(
                link, Codec(link.hello).encode(number, round(1e9 * times[number]), view), times[number]
            )
        each_frame(number, hub)
    hub.run.close()
    return lines(folder / "poses.jsonl")


def test_a_live_run_with_a_repair_and_an_undo_replays_exactly_and_so_does_a_take_from_its_middle(
    start_host, tmp_path
):
    host, rng = start_host(RIG), np.random.default_rng(0)
    shutters = {
        name: Shutter.unsynchronised(rate, rng) for name, rate in zip(RIG, (25, 30, 60, 30), strict=True)
    }
    with ThreadPoolExecutor() as threads:
        threads.submit(play, SCENE, host.address, 7, shutters)
        wait_for(lambda: "suspect" in (host.folder / "events.jsonl").read_text())
        take = Path(host.stub.Record(pb.RecordRequest(take="../walk 1.é")).take)
        wait_for(lambda: "repaired" in (host.folder / "events.jsonl").read_text())
        assert cli("rig", "undo", tmp_path / "runs").returncode == 0
    poses = host.stop()
    assert take == host.folder / "%2E%2E%2Fwalk 1.é.mcap"
    options = "--calibration", tmp_path / "rig.toml", "--causal", "--out", tmp_path / "first"
    assert cli("process", host.folder / "recording.mcap", *options).returncode == 0
    first, second = lines(tmp_path / "first/poses.jsonl"), replayed(take, tmp_path / "second")
    assert first + second == poses
    assert {"repaired", "undone"} <= {event["event"] for event in lines(tmp_path / "second/events.jsonl")}
    assert min(len(first), len(second)) > 50
    assert len(replayed(take, tmp_path / "smoothed", fusing=FusionOptions())) == len(second)


def test_takes_start_and_stop_from_the_command_line_and_replace_nothing(start_host):
    host = start_host(RIG, "--no-record")
    assert not list(host.folder.glob("*.mcap"))
    for name in ("walk.mcap", "walk-2.mcap"):
        assert (
            cli("take", "start", "walk", "--host", host.address).stdout
            == f"Recording to {host.folder / name}\n"
        )
    assert_refused(cli("take", "start", "", "--host", host.address), "empty")
    assert cli("take", "stop", "--host", host.address).stdout == "Not recording.\n"
    assert_refused(cli("process", host.folder / "walk.mcap", "--out", host.folder / "out"), "no instants")


def test_a_long_take_goes_on_in_further_files_each_of_which_replays_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "PART_BYTES", 100_000)
    monkeypatch.setattr(recorder, "FLUSH_S", 0)
    poses = hosted(tmp_path / "run", 4)
    assert len(recording.parts_from(tmp_path / "run/take.mcap")) > 3
    assert replayed(tmp_path / "run/take.mcap", tmp_path / "all") == poses
    later = replayed(tmp_path / "run/take.3.mcap", tmp_path / "later")
    assert later == poses[-len(later) :]


def test_another_calibration_or_method_fuses_the_same_frames_afresh(tmp_path):
    knocked = replace(SCENE, mishaps={"cam1": mishaps.knock(0, (1, 3, 0))})
    hosted(tmp_path / "run", 1, scene=knocked)
    RIG.with_cameras([knocked.camera_at("cam1", 0)]).save(tmp_path / "right.toml")
    poses = replayed(tmp_path / "run/take.mcap", tmp_path / "right", tmp_path / "right.toml")
    assert {line.get("reason") for line in poses} <= {
        None,
        "sides",
    }  # while a newcomer's left and right settle
    assert [line["status"] for line in poses[20:]] == ["sound"] * 10
    by_paper = replayed(tmp_path / "run/take.mcap", tmp_path / "paper", fusing=FusionOptions(method="paper"))
    assert len(by_paper[0]["people"]) == 3


def test_any_mcap_reader_finds_its_topics_with_their_schemas(tmp_path):
    hosted(tmp_path, 0.2)
    with (tmp_path / "take.mcap").open("rb") as file:
        messages = list(make_reader(file).iter_messages())
    assert {channel.topic for _, channel, _ in messages} == {
        *("/start", "/stance", "/steps", "/events", "/scenes", "/3d/people", "/3d/cameras"),
        *(f"/frames/{name}" for name in RIG),
    }
    for schema, _, _ in messages:
        *_, file = descriptor_pb2.FileDescriptorSet.FromString(schema.data).file
        assert schema.name in [f"{file.package}.{message.name}" for message in file.message_type]


def test_after_a_kill_at_most_the_last_second_is_missing(start_host, tmp_path):
    host = start_host(RIG)
    with ThreadPoolExecutor() as threads:
        threads.submit(play, SCENE, host.address, 2.5)
        wait_for(lambda: host.status().frames > 60)
        host.kill()
    poses, again = (
        lines(host.folder / "poses.jsonl"),
        replayed(host.folder / "recording.mcap", tmp_path / "out"),
    )
    assert again == poses[: len(again)]
    assert poses[-1]["time"] - again[-1]["time"] < 1


def test_a_disk_that_fills_stops_the_writing_and_not_the_stream(start_host, tmp_path):
    host = start_host(RIG)
    scenes = host.subscribe()
    resource.prlimit(host.process.pid, resource.RLIMIT_FSIZE, (150_000, 150_000))
    with ThreadPoolExecutor() as threads:
        threads.submit(play, SCENE, host.address, 5)
        wait_for(lambda: host.status().write_error)
    assert max(scene.frame for scene in scenes) >= 145
    host.stop()
    assert len(list(StoredRun(host.folder / "recording.mcap").moments())) > 10


def test_a_spent_budget_counts_earlier_runs_deletes_nothing_and_ends_when_room_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "RETRY_S", 0.01)
    monkeypatch.setattr(recorder, "RETRY_S", 0.01)
    monkeypatch.setattr(recorder, "FLUSH_S", 0)
    (old := tmp_path / "an earlier run").write_bytes(bytes(1_600_000))
    budget, used = disk.HostDisk(tmp_path, 0.002), []

    def each_frame(number, hub):
        used.append(sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()))
        time.sleep(0.003)
        if number == 90:
            assert "budget of 0.002 GB" in budget.error
            old.unlink()

    poses = hosted(tmp_path / "run", 4, budget, each_frame=each_frame)
    assert 1_900_000 < max(used) <= 2_000_000
    assert not budget.error
    frames, recorded = (
        [line["frame"] for line in poses],
        [it.frame for it in StoredRun(tmp_path / "run/take.mcap").moments()],
    )
    assert frames[-1] == recorded[-1] == 119
    assert 80 not in frames + recorded
    again = {line["frame"]: line for line in replayed(tmp_path / "run/take.mcap", tmp_path / "out")}
    assert (again[0], again[119]) == (poses[0], poses[-1])


def test_a_file_cut_anywhere_gives_what_it_has_and_a_damaged_one_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "FLUSH_S", 0)
    hosted(tmp_path, 0.4)
    whole, counts = (tmp_path / "take.mcap").read_bytes(), []
    for size in range(100, len(whole), 397):
        (tmp_path / "cut.mcap").write_bytes(whole[:size])
        counts.append(len(list(StoredRun(tmp_path / "cut.mcap").moments())))
    assert counts == sorted(counts)
    assert set(counts) == set(range(13))
    for content, cause in (
        (whole[:20_000] + bytes(300) + whole[20_300:], "damaged"),
        (whole.replace(b"steadypose recording 3", b"steadypose recording 4"), "a later steadypose"),
        (b"", "not a steadypose recording"),
        (b"some text, and a little more", "not a steadypose recording"),
    ):
        (tmp_path / "bad.mcap").write_bytes(content)
        with pytest.raises(InputError, match=rf"bad\.mcap .*{cause}"):
            list(StoredRun(tmp_path / "bad.mcap").moments())
