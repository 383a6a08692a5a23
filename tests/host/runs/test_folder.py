"""New results replace old ones only when asked, and never a file that is the user's."""

import subprocess

import numpy as np
import pytest

from steadypose import InputError
from steadypose.runs.folder import staged
from steadypose.simulation import Simulation, crowd, ring_rig
from tests.support import assert_refused, cli, command, write_openpose


@pytest.fixture
def arguments(tmp_path):
    ring_rig().save(tmp_path / "rig.toml")
    take = write_openpose(tmp_path / "take", Simulation(ring_rig(), crowd(2, 1)), np.arange(10) / 30)
    return "process", take, "--calibration", tmp_path / "rig.toml", "--fps", 30, "--out", tmp_path / "out"


def test_overwrite_removes_what_we_made_of_the_old_results_and_keeps_the_users_files(arguments):
    out = arguments[-1]
    assert (
        cli(*arguments).returncode == cli("export", out, "--format", "bvh", "--format", "TRC").returncode == 0
    )
    assert sorted(it.name for it in out.glob("export/*")) == [
        f"person-{id}.{it}" for id in "12" for it in ("bvh", "trc")
    ]
    own = ["export/cleaned.bvh", "export/person-2.bvh", "report.html", "preview.mp4", "recording.mine.mcap"]
    for name in own:
        (out / name).write_text("a day's work")
    result = cli(*arguments, "--overwrite")
    assert (result.returncode, "Kept export, report.html, preview.mp4" in result.stderr) == (0, True)
    assert sorted(it.name for it in out.glob("export/*")) == ["cleaned.bvh", "person-2.bvh"]
    assert {(out / name).read_text() for name in own} == {"a day's work"}


@pytest.mark.parametrize("name", ["calibration.toml", "summary.json", "recording.mcap"])
def test_a_file_that_only_has_the_name_of_a_result_is_not_overwritten(arguments, name):
    arguments[-1].mkdir()
    (own := arguments[-1] / name).write_text("mine")
    assert_refused(cli(*arguments, "--overwrite"), name, "choose another --out")
    assert own.read_text() == "mine"


def test_a_second_run_into_a_folder_is_refused_while_the_first_goes_on(arguments):
    with pytest.raises(InputError, match="ended"), staged(arguments[-1], overwrite=True):  # noqa: PT012
        assert_refused(cli(*arguments, "--overwrite"), "another run is writing")
        raise InputError("ended")
    runs = [subprocess.Popen(command("steadypose", *arguments)) for _ in range(2)]
    assert sorted(it.wait() for it in runs) == [0, 2]
    assert not list(arguments[-1].glob(".*"))
