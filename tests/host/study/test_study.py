"""A study of simulated keypoints, from its folders to its table and its page."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from benchmarks.browser import PHONE
from benchmarks.exporting.takes import GRAVITY, acrobat
from steadypose import InputError
from steadypose.geometry.humanoid import ADULT
from steadypose.geometry.kinematics import turn
from steadypose.outputs.tasks.analysis import task_named
from steadypose.simulation import Simulation, faults, ring_rig, standing
from steadypose.study.design import trials_in
from steadypose_proto.skeletons import HALPE26
from tests.host.outputs.people import posed, strider
from tests.support import cli, write_openpose

RIG, NAME, FLIGHT_S = ring_rig(radius_m=5.5), "=1+<b>Zoë", 0.5


def bending(degrees):
    """Someone on flat feet, whose knees bend by this function of time."""

    def motion(times):
        half = np.radians(degrees(times)) / 2
        turns = {
            side + bone: turn(1, share * half)
            for side in ("Left", "Right")
            for bone, share in {"UpperLeg": -1, "LowerLeg": 2, "Foot": -1}.items()
        }
        heights = ADULT.hips_m - ADULT.leg_m * (1 - np.cos(half))
        return posed(len(times), np.outer(heights, [0, 0, 1]), **turns).joints

    return motion


TRIALS = {
    "Squat_01": (
        [standing((1.8, 1.2)), bending(lambda it: 100 * np.sin(np.pi * (it - 0.5).clip(0, 6) / 2) ** 2)],
        7,
    ),
    "5xSTS": ([bending(lambda it: 90 * np.cos(np.pi * (it - 0.5).clip(0, 4.5) / 3) ** 2)], 6),
    "CMJ": ([acrobat(FLIGHT_S)], 2.4),
    "fastWalk": ([lambda it: strider(it) - [2, 0, 0]], 4),
    "waiting": ([bending(lambda it: 30 + 0 * it)], 1),
}


def add_trial(folder, name):
    people, seconds = TRIALS[name]
    simulation, times = Simulation(RIG, people, [faults.noise(1.0)]), np.arange(0, seconds, 1 / 30)
    write_openpose(folder / NAME / name, simulation, times, dict.fromkeys(RIG, HALPE26))


def study(root):
    return cli(
        "study", root / "study", "--out", root / "out", "--calibration", root / "rig.toml", "--fps", 30
    )


def values_in(out):
    rows = list(csv.DictReader((out / "trials.csv").read_text("utf-8").splitlines()))
    assert {it["participant"] for it in rows} == {f"'{NAME}"}
    return {(it["trial"], it["measure"], it["side"]): float(it["value"]) for it in rows}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    root = tmp_path_factory.mktemp("study")
    for name in TRIALS:
        add_trial(root / "study", name)
    (root / "study" / NAME / "empty").mkdir()
    (root / "study/participants.csv").write_text(f"name,height,mass\n{NAME},1.72,61\n", "utf-8")
    RIG.save(root / "rig.toml")
    result = study(root)
    assert (result.returncode, "1 of 6 trials failed" in result.stderr) == (2, True), result.stderr
    return root


def test_each_task_gets_its_repetitions_and_measures_of_the_participant_and_not_the_bystander(original):
    values = values_in(original / "out")
    assert [values[it, "repetitions", "both"] for it in ("Squat_01", "5xSTS", "CMJ")] == [3, 2, 1]
    assert values["Squat_01", "knee_angle_max", "left"] == pytest.approx(100, abs=3)
    assert values["Squat_01", "depth", "both"] == pytest.approx(
        ADULT.leg_m * (1 - np.cos(np.radians(50))), abs=0.01
    )
    assert values["5xSTS", "rise", "both"] == pytest.approx(ADULT.leg_m * (1 - np.cos(np.pi / 4)), abs=0.025)
    assert values["CMJ", "jump_height", "both"] == pytest.approx(GRAVITY * FLIGHT_S**2 / 8, abs=0.02)
    assert values["CMJ", "flight_time", "both"] == pytest.approx(FLIGHT_S, abs=0.04)
    assert values["fastWalk", "stride_length", "right"] == pytest.approx(1.2, rel=0.025)
    assert values["waiting", "knee_angle_max", "left"] == pytest.approx(30, abs=3)
    stated = json.loads((original / "out/runs" / NAME / "CMJ/participant.json").read_text())
    assert stated["mass_kg"] == 61


def test_a_second_run_does_only_what_has_changed_and_a_table_overrules(original, tmp_path):
    def stamps():
        return {it.parent.name: it.stat().st_mtime_ns for it in (original / "out").rglob("poses.jsonl")}

    before, kept = stamps(), shutil.copytree(original / "out", tmp_path / "kept")
    assert "5 of the 6 trials were done before" in study(original).stdout
    assert stamps() == before
    table = original / "study/trials.csv"
    table.write_text(f"participant;trial;task;end\n{NAME};squat_1;;2,8\n{NAME};waiting;Jump;\n", "utf-8")
    try:
        assert "No jump was found, since" in study(original).stderr + (original / "out/study.html").read_text(
            "utf-8"
        )
        assert {name for name, _ in stamps().items() - before.items()} == {"Squat_01"}
        assert values_in(original / "out")["Squat_01", "repetitions", "both"] == 1
    finally:
        table.unlink()
        study(original)
    assert values_in(original / "out") == values_in(kept)


def test_the_page_fits_a_phone_and_names_stay_text(original, page):
    page.set_viewport_size(PHONE)
    page.goto((original / "out/study.html").as_uri())
    assert page.evaluate("document.body.scrollWidth") <= PHONE["width"]
    assert f"{NAME}/empty It failed" in page.inner_text("body")
    assert "2 people were in view" in page.inner_text("body")
    assert "5 trials of 1 participant were filmed with 4 cameras" in page.inner_text("#methods")


def test_export_and_report_take_the_folder_of_all_runs(original, tmp_path):
    runs = shutil.copytree(original / "out/runs", tmp_path / "runs")
    assert cli("export", runs, "--format", "mot", "--start", 0.2, "--end", 0.8).returncode == 0
    assert cli("report", runs).returncode == 0
    assert "Squat: 3 repetitions" in (runs / NAME / "Squat_01/report.html").read_text("utf-8")
    times = np.loadtxt(
        (runs / NAME / "CMJ/export/person-1.mot").read_text().partition("endheader")[2].splitlines()[2:]
    )[:, 0]
    assert times[[0, -1]] == pytest.approx([0.2, 0.8], abs=0.002)


def participants(tmp_path, content):
    (tmp_path / "007/walk").mkdir(parents=True, exist_ok=True)
    (tmp_path / "Participants.CSV").write_bytes(content)
    return trials_in(tmp_path, Path("out"))[0].participant


@pytest.mark.parametrize(
    "text",
    [
        "name,height,mass\n007,1.72,61.5\n",
        "\ufeffName;Height;Mass\r\n7;1,72;61,5\r\n;;\r\n",
        "mass\theight\tname\n61.5\t172\t007",
        '"name","height (cm)","mass (kg)","notes"\n"007","172","61.5","left, knee"\n',
        "sep=;\nname;height;mass\n007;1720;61.5\n",
    ],
)
def test_participants_read_alike_however_they_were_saved(tmp_path, text):
    assert participants(tmp_path, text.encode()) == ("007", 1.72, 61.5)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("007,68,61", "name the unit"),
        ("008,1.7,61", "no row for the folder 007"),
        ("7,1.7,61\n007,1.7,6", "twice"),
    ],
)
def test_a_doubtful_table_of_participants_is_refused_with_its_cause(tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause):
        participants(tmp_path, f"name,height,mass\n{rows}".encode())


def test_a_task_is_named_by_a_whole_word():
    names = "Gait 2", "sit2stand", "trunk", "running_03", "squatJump"
    assert list(map(task_named, names)) == ["walking", "sit-to-stand", None, "running", "jump"]
