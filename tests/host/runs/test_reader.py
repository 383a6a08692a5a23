"""A run's folder and its recording read alike, and a file that is cut off is named."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import steadypose
from steadypose.outputs.footage import films_of
from steadypose.outputs.overview import stated_overview
from steadypose.runs.reading.run import StoredRun
from steadypose.runs.reading.stamps import LAST
from steadypose.simulation import Simulation, crowd, faults, play, ring_rig, standing
from steadypose_proto.v1 import steadypose_pb2 as pb
from tests.support import cli, write_openpose

RIG, LATE_FRAMES = ring_rig(), 12


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """The results of a take whose cam1 started late."""
    folder, scene = tmp_path_factory.mktemp("late"), Simulation(RIG, crowd(2, 9), [faults.noise(1.0)])
    for name in RIG:
        times = (np.arange(150) + LATE_FRAMES * (name == "cam1")) / 30
        write_openpose(folder / "take", Simulation(RIG.only([name]), scene.people, scene.steps), times)
        (folder / "videos").mkdir(exist_ok=True)
        (folder / f"videos/{name}.mp4").touch()
    RIG.save(folder / "rig.toml")
    return steadypose.process(folder / "take", folder / "run", calibration=folder / "rig.toml", fps=30).path


@pytest.fixture
def run(original, tmp_path):
    return Path(shutil.copytree(original, tmp_path / "run"))


def test_a_recording_has_the_people_totals_exports_and_video_times_of_its_folder(run, original, tmp_path):
    alone = Path(shutil.copy(run / "recording.mcap", tmp_path / "walk.mcap"))
    folder, recorded = steadypose.load(run), steadypose.load(alone)
    assert recorded.summary == folder.summary == json.loads((run / "summary.json").read_text())
    assert [it[1:] for it in recorded.events] == [it[1:] for it in folder.events]
    for id, person in folder.people.items():
        np.testing.assert_allclose(recorded.people[id].joints, person.joints, rtol=0, atol=1e-6)
        np.testing.assert_allclose(
            recorded.people[id].angles["knee_angle_l"], person.angles["knee_angle_l"], atol=0.1
        )
    assert stated_overview(StoredRun(alone)) == stated_overview(StoredRun(run))
    for path in (run, alone):
        films = films_of(StoredRun(path), 30, original.parent / "videos")
        assert films["cam0"].stamp(2.0) - films["cam1"].stamp(2.0) == pytest.approx(
            LATE_FRAMES / 30, abs=0.005
        )
    assert cli("export", alone, "--format", "csv").stdout.split()[0] == str(
        tmp_path / "walk-export/person-1.csv"
    )


def test_a_take_from_the_middle_of_a_hosts_run_has_its_zones_and_who_was_already_inside(start_host):
    host = start_host(RIG, "--zone", "cell=-1,-1,1,1", poses=False)
    for take in ("later", None):
        play(Simulation(RIG, [standing((0, 0))]), host.address, 0.5, live=False)
        host.stub.Record(pb.RecordRequest(take=take))
    host.process.terminate()
    host.process.wait(10)
    for path in (host.folder, host.folder / "recording.mcap", host.folder / "later.mcap"):
        run = StoredRun(path)
        assert run.zones.outlines["cell"].tolist() == [[-1, -1], [1, -1], [1, 1], [-1, 1]]
        scene = run.at(LAST, []).scene
        assert (
            scene.zones
            == list(run.frames())[-1].scene.zones
            == (("cell", "occupied", (scene.people[0].id,)),)
        )


@pytest.mark.parametrize(
    ("name", "at_a_line"), [("poses.jsonl", True), ("poses.jsonl", False), ("recording.mcap", False)]
)
def test_a_file_that_is_cut_off_gives_what_it_has_and_is_named(run, name, at_a_line):
    content = (run / name).read_bytes()[: (run / name).stat().st_size * 3 // 4]
    (run / name).write_bytes(content[: content.rindex(b"\n") + 1] if at_a_line else content)
    path = run if name == "poses.jsonl" else run / name
    for command in (["export", path, "--format", "csv"], ["report", path]):
        result = cli(*command)
        assert (result.returncode, name in result.stderr, "cut off" in result.stderr) == (0, True, True)
    assert "cut off" in Path(result.stdout.strip()).read_text()
    assert 0 < len((loaded := steadypose.load(path)).people[1].times) < 150
    (sought := StoredRun(path)).span()
    assert all(name in it.remarks[0] for it in (loaded, sought))
