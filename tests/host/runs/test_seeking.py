"""Seeking in a stored run gives what reading it through gives."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from steadypose.outputs.viewer.browsing import Browser
from steadypose.runs import recording
from steadypose.runs.reading.run import StoredRun
from steadypose.runs.reading.stamps import Target
from steadypose.simulation import Simulation, crowd, faults, mishaps, play, ring_rig
from steadypose_proto.v1 import steadypose_pb2 as pb
from tests.support import wait_for

STORED = Path(__file__).parents[2] / "stored/0.1.0/runs/run"


def assert_seeks_as_it_reads(path):
    whole = list(StoredRun(path).frames())
    assert any(it.views for it in whole)
    with Browser(path) as browser:
        wait_for(lambda: browser.is_read, 60)
        assert (browser.first.frame, browser.last.frame) == (whole[0].frame, whole[-1].frame)
        edges = [
            n for n in (1, 59, 60, 149, 150, 151, 152, 329, 330, 331, 339, len(whole) - 1) if n < len(whole)
        ]
        for place in [*np.random.default_rng(0).integers(1, len(whole), 8), *edges]:
            read, between = whole[place], (whole[place - 1].scene.time + whole[place].scene.time) / 2
            sought = browser.display(Target("frame", read.frame))
            assert (sought.frame, sought.states, sought.views.keys()) == (
                read.frame,
                read.states,
                read.views.keys(),
            )
            np.testing.assert_array_equal(*([it.joints for it in own.scene.people] for own in (sought, read)))
            np.testing.assert_equal(sought.views, read.views)
            np.testing.assert_array_equal(sought.rig["cam1"].rotation, read.rig["cam1"].rotation)
            assert browser.display(Target("time", between, ahead=True)).frame == read.frame
            assert browser.display(Target("time", between)).frame == whole[place - 1].frame
        assert not browser.run.remarks
        return browser


def test_what_the_first_release_stored(tmp_path):
    run = Path(shutil.copytree(STORED, tmp_path / "run"))
    folder, alone = map(assert_seeks_as_it_reads, (run, run / "recording.mcap"))
    listed, recorded = ([(it.frame, it.event.kind) for it in own.happenings] for own in (folder, alone))
    assert recorded == [it for it in listed if it[0] >= alone.first.frame] != []


@pytest.fixture
def hosted(start_host):
    """A host's run, with a take in the middle of its continuous recording."""
    host, knock = start_host(rig := ring_rig()), {"cam1": mishaps.knock(3, (2, 3, 1))}
    scene = Simulation(rig, crowd(2, 14), [faults.noise(2.0)], mishaps=knock)
    play(scene, host.address, 11, live=False)
    for request in (pb.RecordRequest(take="empty"), pb.RecordRequest(take="a"), pb.RecordRequest()):
        host.stub.Record(request)
        play(scene, host.address, 0.3 * (request.take != "empty"), live=False)
    host.stop()
    return host.folder


def test_what_a_host_wrote_with_its_poses_without_them_and_then_damaged(hosted):
    totals = assert_seeks_as_it_reads(hosted).overview.totals
    (hosted / "poses.jsonl").unlink()
    (hosted / "summary.json").unlink()
    assert assert_seeks_as_it_reads(hosted).overview.totals == totals
    file, damaged = hosted / "recording.mcap", StoredRun(hosted, strict=False)
    assert assert_seeks_as_it_reads(file).last.frame == 329
    _, start, end, *_ = recording.checkpoints(file)
    with file.open("r+b") as own:
        own.seek(start.offset + 3000)
        own.write(b"damage")
    read = [it.frame for it in damaged.frames()]
    assert len(damaged.remarks) == 1
    assert set(range(348)) - set(read) <= set(range(start.frame + 1, end.frame + 1))
    assert len(read) < 348
    with Browser(hosted) as browser:
        before, after = (browser.display(Target("frame", end.frame, ahead)).frame for ahead in (False, True))
        assert (before, after) == (read[read.index(end.frame + 1) - 1], end.frame + 1)
        assert browser.run.remarks == damaged.remarks
