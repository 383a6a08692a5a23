"""What users stored with an earlier release opens whole.

`stored/0.1.0` was written by commit bbebfa1 and is never regenerated. In its run cam1 is knocked and
repaired; the recording begins at frame 8. Its keys guard nothing, and their certificates expire in 2036.

`stored/ddc8771` was written by that commit: a host's run with recordings of format 2, and a results folder,
whose `input` path was shortened.
"""

import json
import shutil
from pathlib import Path

import grpc
import numpy as np
import pytest

import steadypose
from steadypose import Rig
from steadypose.runs.reading.run import StoredRun
from steadypose.runs.repair_history import RepairHistory
from steadypose.simulation import Shutter, Simulation, crowd, play
from steadypose.stages.motion.model import MotionModel
from steadypose_device.networks.heads import HeadModel
from steadypose_proto.channels import Credential, open_channel
from steadypose_proto.v1 import steadypose_pb2 as pb
from steadypose_proto.v1.steadypose_pb2_grpc import HostStub
from tests.support import cli, lines


@pytest.fixture
def stored(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "stored" / "0.1.0", tmp_path / "stored")
    for key in folder.rglob("*.pem"):
        key.chmod(0o600)  # git keeps no permissions
    return folder


def assert_same_people(found, written):
    """Single precision can round a position the other way, by a tenth of a millimetre."""
    assert [it | {"people": len(it["people"])} for it in found] == [
        it | {"people": len(it["people"])} for it in written
    ]
    for ours, theirs in zip(
        *([it for line in own for it in line["people"]] for own in (found, written)), strict=True
    ):
        for key in ("joints", "raw_joints"):
            assert list(ours[key]) == list(theirs[key])
            np.testing.assert_allclose(
                [*ours.pop(key).values()], [*theirs.pop(key).values()], rtol=0, atol=1.01e-4
            )
        assert ours == theirs


def test_a_recording_gives_the_people_and_events_that_it_holds(stored, tmp_path):
    run = stored / "runs/run"
    assert cli("process", run / "recording.mcap", "--causal", "--out", tmp_path / "out").returncode == 0
    assert_same_people(lines(tmp_path / "out/poses.jsonl"), lines(run / "poses.jsonl")[8:])
    assert lines(tmp_path / "out/events.jsonl")[4:] == lines(run / "events.jsonl")[4:]


def test_recordings_of_format_2_open_and_say_where_their_people_were_made_again(tmp_path):
    (run,) = (Path(__file__).parent / "stored/ddc8771").glob("run-*")
    written, found = lines(run / "poses.jsonl"), []
    for name in ("recording", "walk"):
        result = cli("process", run / f"{name}.mcap", "--causal", "--out", tmp_path / name)
        assert (result.returncode, "made again" in result.stderr) == (0, name == "recording")
        found += lines(tmp_path / name / "poses.jsonl")
    assert_same_people(found, written)
    (shutil.copytree(run, tmp_path / "run") / "poses.jsonl").unlink()
    loaded = steadypose.load(tmp_path / "run")
    assert (len(loaded.people[1].times), "made again" in loaded.remarks[0]) == (len(written), True)
    assert "made again" in cli("export", tmp_path / "run", "--format", "csv").stderr
    assert "made again" in Path(cli("report", tmp_path / "run").stdout.strip()).read_text()


def test_a_results_folder_of_ddc8771_and_its_recording_load_and_export(tmp_path):
    run = shutil.copytree(Path(__file__).parent / "stored/ddc8771/results", tmp_path / "run")
    (person,), written = steadypose.load(run).people.values(), lines(run / "poses.jsonl")
    assert person.joints[:, person.joint_names.index("nose")].tolist() == [
        it["people"][0]["joints"]["nose"] for it in written
    ]
    assert steadypose.load(run / "recording.mcap").people[1].frames.tolist() == person.frames.tolist()
    assert cli("export", run, "--format", "mot", "--format", "trc").returncode == 0
    assert sorted(it.name for it in run.glob("export/*")) == ["person-1.mot", "person-1.trc"]


def test_a_results_folder_gives_every_scene_and_event_and_can_be_exported(stored):
    run = stored / "runs/run"
    scenes = [scene for _, scene in StoredRun(run).scenes()]
    assert len(scenes) == json.loads((run / "summary.json").read_text())["frames"] == 40
    for scene, line in zip(scenes, lines(run / "poses.jsonl"), strict=True):
        (person,), (written,) = scene.people, line["people"]
        assert person.joints[:17].tolist() == list(written["joints"].values())
        assert person.colours.tolist() == list(written["colours"].values())
    assert [event.kind for event in StoredRun(run).events()] == ["connected"] * 4 + ["suspect", "repaired"]
    assert cli("export", run, "--format", "csv").returncode == 0
    assert len((run / "export/person-1.csv").read_text().splitlines()) == 41
    assert "cam1 repaired" in Path(cli("report", run).stdout.strip()).read_text()


def test_a_repair_history_gives_the_repaired_rig_and_can_be_undone(stored):
    repairs, repaired = RepairHistory.find(stored / "runs"), Rig.load(stored / "runs/run/calibration.toml")
    assert repairs.rig.digest == repaired.digest
    assert "cam1 repaired: turned 3.61 degrees" in cli("rig", "history", stored / "runs").stdout
    assert cli("rig", "undo", stored / "runs").returncode == 0
    assert RepairHistory.find(stored / "runs").rig.digest == repairs.calibration.digest


def test_a_key_folder_serves_a_host_that_admits_its_members_and_no_revoked_one(stored, start_host):
    rig = Rig.load(stored / "runs/run/calibration.toml")
    host = start_host(rig, "--keys", stored / "keys", credential=stored / "keys/operator.pem")
    keys = {"cam0": Credential.load(stored / "cam0.pem")}
    play(Simulation(rig, crowd(1, 1)), host.address, 0.5, {"cam0": Shutter()}, credentials=keys)
    assert host.status().frames
    with (
        open_channel(host.address, Credential.load(stored / "revoked.pem")) as channel,
        pytest.raises(grpc.RpcError, match="revoked"),
    ):
        HostStub(channel).Status(pb.StatusRequest(), timeout=5)
    enrolled = cli("keys", "enrol", stored / "keys", "--camera", "cam1", "--out", stored / "cam1.pem")
    assert enrolled.returncode == 0, enrolled.stderr


def test_a_motion_model_walks_the_same(stored):
    model = MotionModel.load(stored / "motion.model")
    assert model.film[40, 15] == pytest.approx([-0.222, 0.1049, 0.0046], abs=1e-3)


def test_a_head_model_reads_the_same(stored):
    image = (np.indices((60, 60, 3)).prod(axis=0) % 251).astype(np.uint8)
    heads = HeadModel.load(stored / "heads.model")(image, np.array([[30.0, 30, 36]]))
    assert heads[0] == pytest.approx([-0.091, 0.232, 0.017, 0.056], abs=0.01)
