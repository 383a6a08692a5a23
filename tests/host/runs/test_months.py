"""Recording for months: the packed recording, checkpoints, retention and the disk's reserve."""

import math
import os
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader
from mcap.records import Metadata
from mcap.stream_reader import StreamReader

import steadypose
from benchmarks.storage import SimulatedHost, daily_gb, week
from steadypose import Person, RigStatus, Scene
from steadypose.runs import disk, recorder, recording
from steadypose.runs.messages import scene_message, scene_of
from steadypose.runs.packing import Packer
from steadypose.runs.reading.moments import moments_in
from steadypose.runs.reading.remarks import Remarks
from steadypose.runs.reading.run import StoredRun
from steadypose.runs.retention import DAY_S, Retention
from steadypose.simulation import Simulation, absent, crowd, faults, ring_rig, standing
from steadypose_proto.codec import make_hello
from steadypose_proto.skeletons import COCO17
from steadypose_proto.v1 import steadypose_pb2 as pb
from tests.support import cli, lines, playing, wait_for

RIG = ring_rig()
SCENE = Simulation(RIG, crowd(3, 30), faults.realistic())


def joints(scene):
    return [(person.id, person.joints.tobytes()) for person in scene.people]


def moments_from(path, start_s):
    """The moments from the last checkpoint before this time, read without what comes earlier."""
    starts = [(part, it) for part in recording.parts_from(path) for it in recording.checkpoints(part)]
    first, start = [it for it in starts if it[1].time <= start_s][-1]
    for part in recording.parts_from(first):
        yield from moments_in(part, Remarks(strict=True), start if part == first else None)


@given(st.lists(st.lists(st.binary(min_size=85, max_size=85), max_size=3), min_size=1, max_size=6))
def test_any_frames_come_out_of_their_batches_as_they_went_in(people):
    hello, packer, unpacker = make_hello("a", (9, 9), COCO17, 30, live=True), Packer(), Packer()
    frames = [
        pb.Frame(number=number, keypoints=b"".join(it), colours=b"rgb") for number, it in enumerate(people)
    ]
    for batch in (frames[:2], frames[2:])[: 1 + (len(frames) > 2)]:
        for frame in batch:
            packer.add(7, 50 - frame.number, frame, hello)
        unpacked = unpacker.unpacked(packer.batch()[0], {7: (pb.Frame, hello)})
        assert list(unpacked) == [(frame, 50 - frame.number, hello) for frame in batch]


def test_four_cameras_and_three_people_take_under_4_gb_a_day_and_are_read_as_they_were_published(tmp_path):
    gigabytes, wrong = daily_gb(tmp_path, SCENE, 15)
    assert (gigabytes < 4, wrong) == (True, 0)


def test_any_people_come_out_of_their_batches_to_a_tenth_of_a_millimetre():
    rng, packer, unpacker = np.random.default_rng(0), Packer(), Packer()

    def person(id):
        joints, raw = np.where(rng.random((2, 26, 1)) < 0.3, np.nan, rng.normal(0, 50, (2, 26, 3))).round(4)
        extras = (np.eye(3), None, rng.random(33)) if rng.random() < 0.5 else ()
        return Person(int(id), joints, raw, np.array([[1.0, 2, 255], [np.nan] * 3]), *extras)

    for _ in range(5):
        crowds = (rng.permutation(4)[: rng.integers(4)] for _ in range(3))
        scenes = [Scene(1.0, list(map(person, ids)), ("a",), RigStatus.SOUND) for ids in crowds]
        for scene in scenes:
            packer.add(7, 0, scene_message(3, scene, 0), None)
        unpacked = unpacker.unpacked(packer.batch()[0], {7: (pb.Scene, None)})
        for scene, (message, *_) in zip(scenes, unpacked, strict=True):
            for sent, stored in zip(scene.people, scene_of(message).people, strict=True):
                np.testing.assert_equal([np.round(it, 4) for it in stored[:4]], list(sent[:4]))
                np.testing.assert_equal(
                    (stored.head, stored.kinematics is None), (sent.head, sent.head is None)
                )
                np.testing.assert_allclose(stored.velocity, sent.velocity, atol=0.0051)
                np.testing.assert_allclose(stored.uncertainty, sent.uncertainty, atol=0.00051)


def test_a_recording_gives_the_same_people_after_a_constant_of_the_tracker_has_changed(tmp_path):
    host = SimulatedHost(tmp_path / "runs")
    host.watch(SCENE, 0.5)
    host.hub.run.close()
    script = """
import sys
from steadypose.fusion import tuning
tuning.AGILITY = 300.0
import steadypose
steadypose.process(sys.argv[1], sys.argv[2], causal=True, repair=sys.argv[3] == "stored")
"""
    for how in ("stored", "afresh"):  # Without the compiler, the constant counts at once.
        arguments = [sys.executable, "-c", script, host.folder / "recording.mcap", tmp_path / how, how]
        subprocess.run(arguments, check=True, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    recorded, stored, afresh = (
        steadypose.load(it) for it in (host.folder, tmp_path / "stored", tmp_path / "afresh")
    )
    for id, person in recorded.people.items():
        np.testing.assert_allclose(stored.people[id].joints, person.joints, atol=1e-6)
    assert not np.allclose(
        afresh.people[1].joints[-1], recorded.people[1].joints[-1], atol=1e-3, equal_nan=True
    )


@pytest.mark.parametrize("take", [None, "walk"])
def test_a_reader_starts_at_the_checkpoint_before_any_time_and_gets_the_same(tmp_path, monkeypatch, take):
    monkeypatch.setattr(recorder, "CHECKPOINT_S", 0.5)
    monkeypatch.setattr(recorder, "PART_S", 1.7)
    host = SimulatedHost(tmp_path)
    if take:
        host.hub.record(take)
    host.watch(replace(SCENE, people=[absent(SCENE.people[0], 0.4, 2.2), *SCENE.people[1:]]), 4)
    path = host.hub.recorder.take
    host.hub.run.close()
    whole = [(it.frame, joints(it.scene)) for it in StoredRun(path).moments()]
    assert len(recording.parts_from(path)) == 3
    for start_s in (0.1, 0.9, 1.8, 2.5, 3.9):
        later = list(moments_from(path, start_s))
        assert start_s - 0.6 < later[0].scene.time < start_s + 0.05
        assert [(it.frame, joints(it.scene)) for it in later] == whole[-len(later) :]


@pytest.mark.parametrize("take", [None, "walk"])
def test_foxglove_finds_people_and_cameras_in_its_own_schema_and_no_topic_has_gaps(tmp_path, take):
    host = SimulatedHost(tmp_path)
    if take:
        host.hub.record(take)
    host.watch(scene := Simulation(RIG, [standing((0.5, 0.2))]), 1)
    path, topics, sequences = host.hub.recorder.take, defaultdict(list), defaultdict(list)
    host.hub.run.close()
    with path.open("rb") as file:
        for schema, channel, message in make_reader(file).iter_messages(log_time_order=False):
            pool = descriptor_pool.DescriptorPool()  # only what the file itself holds
            for definition in descriptor_pb2.FileDescriptorSet.FromString(schema.data).file:
                pool.Add(definition)
            kind = message_factory.GetMessageClass(pool.FindMessageTypeByName(schema.name))
            topics[channel.topic, schema.name].append(kind.FromString(message.data))
            sequences[channel.id].append(message.sequence)
    assert all(numbers == list(range(1, len(numbers) + 1)) for numbers in sequences.values())
    (person,) = topics["/3d/people", "foxglove.SceneUpdate"][-1].entities
    points = np.array([(it.x, it.y, it.z) for it in person.lines[0].points])
    assert len(points) == 13
    assert np.linalg.norm(points[:, None] - scene.truth(np.zeros(1))[0, 0], axis=-1).min(axis=1).max() < 0.005
    (cameras,) = topics["/3d/cameras", "foxglove.SceneUpdate"]
    for entity, camera in zip(cameras.entities, RIG.values(), strict=True):
        lens = entity.lines[0].points[0]
        assert (entity.id, [lens.x, lens.y, lens.z]) == (camera.name, pytest.approx(camera.centre, abs=0.005))


def test_days_of_a_host_obey_its_retention_through_a_kill_and_a_full_disk(tmp_path):
    old = shutil.copytree(
        Path(__file__).parents[2] / "stored/0.1.0/runs/run", tmp_path / "run-20200101-000000"
    )
    stored = {path: path.read_bytes() for path in old.iterdir()}
    first, second = week(tmp_path, (0.5, 2e-4), 0.3, days=2)
    hours = first + second
    assert len(hours) == 48
    assert 1e5 < max(it.held_bytes for it in hours) <= 2e5
    assert max(it.oldest_s for it in hours) <= 0.5 * DAY_S
    assert [it.is_writing for it in (hours[39], hours[43], hours[-1])] == [True, False, True]
    assert max(it.handles for it in second) <= second[0].handles + 1
    assert {path: path.read_bytes() for path in old.iterdir()} == stored
    for folder in tmp_path.glob("run-simulated*"):
        (take,) = folder.glob("noon ?.mcap")
        assert any(moment.scene.people for moment in StoredRun(take).moments())
        assert StoredRun(folder).events()[0].kind == "connected"


@pytest.mark.parametrize(("days", "left"), [(None, 3), (1.1, 2), (0.9, 1)])
def test_only_the_old_of_the_continuous_recording_is_deleted_and_only_if_asked(tmp_path, days, left):
    host = SimulatedHost(tmp_path, Retention(tmp_path, days))
    for day in range(3):
        host.now = day * DAY_S
        host.hub.record("recording")  # a take, whatever its name
        host.hub.record(None)
        host.watch(SCENE, 0.3)
        host.hub.recorder.tend()
        kept = shutil.copy(host.hub.recorder.writing, host.folder / f"accident {day}.mcap")
        host.hub.record("next")
        host.tidy()
    with_people = [it for it in host.folder.glob("recording*") if next(StoredRun(it).moments(), None)]
    assert len(with_people) == left
    assert sum(not recording.is_expendable(it) for it in host.folder.glob("recording*")) == 3
    assert not recording.is_expendable(kept)
    assert len(list(host.folder.glob("accident*"))) == 3


@pytest.mark.parametrize("release", ["this", "ddc8771"])
def test_a_recording_that_was_renamed_copied_or_moved_is_never_deleted(tmp_path, release):
    if release == "this":
        (host := SimulatedHost(tmp_path)).watch(SCENE, 0.3)
        host.hub.run.close()
        folder = host.folder
    else:
        (stored,) = (Path(__file__).parents[2] / "stored/ddc8771").glob("run-*")
        folder = shutil.copytree(stored, tmp_path / stored.name)
    kept = [folder / f"recording{it}.mcap" for it in (" of the fall KEEP", " (copy)", "-2027", ".keep")]
    kept += [tmp_path / it / "recording.mcap" for it in ("run-to-keep", f"{folder.name} (copy)")]
    for path in kept:
        path.parent.mkdir(exist_ok=True)
        shutil.copy(folder / "recording.mcap", path)
    Retention(tmp_path, days=1).sweep(time.time() + 2 * DAY_S)
    assert [it.exists() for it in (folder / "recording.mcap", *kept)] == [False] + [True] * len(kept)


def test_writing_stops_at_the_reserve_but_for_events_and_the_time_left_says_when(tmp_path, monkeypatch):
    def usage(_):
        return (
            10**12,
            0,
            2.004e9 - sum(it.stat().st_size for it in tmp_path.rglob("*") if it.is_file()) - taken,
        )

    taken = 0
    monkeypatch.setattr(disk.shutil, "disk_usage", usage)
    host = SimulatedHost(tmp_path)
    host.tidy()
    host.watch(SCENE, 4)
    host.tidy()
    size = host.hub.recorder.writing.stat().st_size
    assert host.hub.status(host.now).recording_left_s == pytest.approx((4e6 - size) / (size / 4), rel=0.05)
    host.retention = Retention(tmp_path, gigabytes=0.003)
    host.tidy()
    assert host.disk.left_s == math.inf
    taken = 4e6 - size - 30_000
    host.tidy()
    host.watch(SCENE, 4)
    host.wait(host.now + 2, 0.25)
    host.tidy()
    status = host.hub.status(host.now)
    assert (status.write_error, status.recording_left_s) == (
        "the disk is full, but for its reserve of 2 GB",
        0,
    )
    assert size < (host.folder / "recording.mcap").stat().st_size < size + 30_000
    assert [event.kind for event in StoredRun(host.folder).events()][-4:] == ["lost"] * 4


def test_a_host_stores_people_once_goes_on_after_a_take_and_its_folder_exports(start_host, tmp_path):
    host = start_host(RIG, poses=False)
    scenes = host.subscribe()
    with playing(SCENE, host.address, 30):
        for take in ("walk", None):
            count = len(scenes)
            wait_for(lambda count=count: sum(bool(it.people) for it in scenes[count:]) > 15)
            host.stub.Record(pb.RecordRequest(take=take))
        wait_for(lambda: host.status().recording_left_s)
        assert "At this rate there is room for" in cli("status", "--host", host.address).stdout
    host.process.terminate()
    assert host.process.wait(10) == 0
    files = {
        "recording.mcap",
        "walk.mcap",
        "recording-2.mcap",
        "events.jsonl",
        "summary.json",
        "calibration.toml",
    }
    assert {path.name for path in host.folder.iterdir()} == files
    stored = dict(StoredRun(host.folder).scenes())
    assert list(stored) == list(range(len(stored)))
    for told in (it for it in scenes if it.people):
        again = [person.joints.astype(np.float32).ravel() for person in stored[told.frame].people]
        np.testing.assert_allclose(again, [person.joints for person in told.people], rtol=0, atol=0.51e-4)
    assert cli("export", host.folder, "--format", "csv").returncode == 0
    assert (
        cli("process", host.folder / "recording-2.mcap", "--causal", "--out", tmp_path / "o").returncode == 0
    )
    assert lines(tmp_path / "o/poses.jsonl")[-1]["frame"] == len(stored) - 1


def test_a_host_that_records_nothing_writes_poses(start_host):
    host = start_host(RIG, "--no-record", poses=False)
    assert (host.folder / "poses.jsonl").exists()


def test_checkpoints_do_not_grow_with_each_start_of_a_device(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "CHECKPOINT_S", 0.2)
    host = SimulatedHost(tmp_path)
    for _ in range(12):
        host.watch(SCENE, 0.3)
    host.hub.run.close()
    with (path := host.folder / "recording.mcap").open("rb") as file:
        notes = [
            it for it in StreamReader(file).records if isinstance(it, Metadata) and it.name == "checkpoint"
        ]
    assert max(it.metadata["channels"].count("/frames/") for it in notes) == 2 * len(RIG)
    last = list(StoredRun(path).moments())[-1].frame
    assert {list(moments_from(path, it.time))[-1].frame for it in recording.checkpoints(path)[-4:]} == {last}
