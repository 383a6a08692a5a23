"""Many takes at once: on local cores and on a Dask cluster, through failures and interruptions."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster

from steadypose.offline.batch import jobs_for
from steadypose.offline.keywords import options_of
from steadypose.offline.options import FusionOptions, InputOptions
from steadypose.offline.pools import Pool, Task
from steadypose.offline.take_files import TakeFiles
from steadypose.simulation import Simulation, crowd, ring_rig
from steadypose.simulation.silhouettes import render
from tests.support import cli, command, lines, wait_for, write_openpose, write_video

RIG = ring_rig()


@pytest.fixture
def options(tmp_path):
    RIG.save(tmp_path / "rig.toml")
    return "--calibration", tmp_path / "rig.toml", "--fps", 30, "--out", tmp_path / "out"


def test_a_bad_take_stops_no_other_and_a_second_start_does_only_what_is_left(tmp_path, options):
    takes = [tmp_path / day / "walk" for day in ("monday", "tuesday")]
    for seed, take in enumerate(takes):
        write_openpose(take, Simulation(RIG, crowd(seed + 1, 1)), np.arange(10) / 30)
    whole = (broken := next(takes[1].glob("*/*"))).read_text()
    broken.write_text("{")
    result = cli("process", *takes, *options)
    assert (result.returncode, broken.name in result.stderr) == (2, True)
    written = (first := tmp_path / "out/monday/walk/poses.jsonl").stat().st_mtime_ns
    broken.write_text(whole)
    assert cli("process", *takes, *options).returncode == 0
    assert first.stat().st_mtime_ns == written
    assert len(lines(tmp_path / "out/tuesday/walk/poses.jsonl")[-1]["people"]) == 2


def test_a_cluster_finishes_videos_although_a_worker_is_killed(tmp_path, options):
    takes, rng = [tmp_path / name for name in "ab"], np.random.default_rng()
    for take in takes:
        take.mkdir()
        bodies = crowd(1, 1)[0](np.arange(8) / 30)
        for name, camera in RIG.items():
            masks = (200 * render(camera, body[None], shrink=8) for body in bodies)
            # Noise, so that no earlier run has left their detections in the cache.
            write_video(
                take / f"{name}.mp4",
                (np.dstack([it] * 3)[:134] + rng.integers(20, size=3, dtype="u1") for it in masks),
            )
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1") as cluster,
        Client(cluster) as client,
    ):
        pids = client.run(os.getpid)
        arguments = command(
            "steadypose", "process", *takes, *options, "--masks", "--cluster", cluster.scheduler_address
        )
        with subprocess.Popen(arguments) as process:
            wait_for(lambda: all(client.processing().values()), 60)
            os.kill(next(iter(pids.values())), signal.SIGKILL)
        assert process.returncode == 0
    for take in takes:
        assert [
            line["parts"][0]["volume"] > 0.04 for line in lines(tmp_path / "out" / take.name / "poses.jsonl")
        ] == [True] * 8


def write_takes(folder, count=2):
    scene = Simulation(RIG, crowd(1, 1))
    return [write_openpose(folder / f"take{n}", scene, np.arange(10) / 30) for n in range(count)]


def test_results_that_were_made_with_other_options_or_files_are_made_again(tmp_path, options):
    takes, out = write_takes(tmp_path), tmp_path / "out"
    assert cli("process", *takes, *options).returncode == 0
    assert cli("export", out / "take0", "--format", "trc").returncode == 0
    assert cli("report", out / "take0").returncode == 0
    (out / "take0/export/notes.txt").touch()

    def done(fps=30.0, fusion=None):
        jobs = jobs_for(takes, tmp_path / "rig.toml", out, InputOptions(fps=fps), fusion or FusionOptions())
        return [job.is_done for job in jobs]

    assert done() + done(60.0) + done(fusion=FusionOptions(causal=True)) == [True] * 2 + [False] * 4
    next(takes[1].glob("*/*")).unlink()
    assert done() == [True, False]
    assert cli("process", *takes, *options, "--fps", 60).returncode == 0
    assert lines(out / "take0/poses.jsonl")[-1]["time"] == 9 / 60
    assert [it.name for it in out.glob("take0/export/*")] == ["notes.txt"]
    assert not (out / "take0/report.html").exists()


def test_results_of_other_takes_of_the_same_names_stay_unless_they_are_overwritten(tmp_path, options):
    monday, tuesday = write_takes(tmp_path / "monday"), write_takes(tmp_path / "tuesday")
    assert cli("process", *monday, *options).returncode == 0
    refused, summary = cli("process", *tuesday, *options), tmp_path / "out/take0/summary.json"
    assert (refused.returncode, f"holds the results of {monday[0]}" in refused.stderr) == (2, True)
    assert "monday" in summary.read_text()
    assert cli("process", *tuesday, *options, "--overwrite").returncode == 0
    assert "tuesday" in summary.read_text()


def test_results_of_the_first_release_are_replaced_only_with_overwrite(tmp_path, options):
    takes = write_takes(tmp_path)
    old = shutil.copytree(Path(__file__).parents[2] / "stored/0.1.0/runs/run", tmp_path / "out/take0")
    assert "add --overwrite" in cli("process", *takes, *options).stderr
    assert len(lines(old / "poses.jsonl")) == 40
    assert cli("process", *takes, *options, "--overwrite").returncode == 0
    assert len(lines(old / "poses.jsonl")) == 10


@pytest.mark.parametrize("option", ["head_model", "motion_model", "network", "background"])
def test_a_recipe_changes_with_each_file_that_an_option_names(tmp_path, option):
    (take,), file = write_takes(tmp_path, 1), tmp_path / "other/cam0.mp4"
    file.parent.mkdir()
    given = {option: file.parent if option == "background" else file, "masks": option == "motion_model"}

    def recipe(content):
        file.write_bytes(content)
        inputs, fusion = options_of(given)
        return TakeFiles(take, None, inputs).recipe(fusion)

    assert recipe(b"first") != recipe(b"the second")


def test_options_keep_the_recipe_that_they_had_in_ddc8771(tmp_path):
    (take := tmp_path / "take").mkdir()
    (video := take / "cam0.mp4").touch()
    os.utime(video, ns=(1, 1))
    inputs, fusion = options_of({"fps": 30})
    assert TakeFiles(take, None, inputs).recipe(fusion) == "6062fb1eaa5565a3"


def test_a_task_that_kills_its_worker_fails_alone():
    tasks = [Task(signal.raise_signal, lambda: (signal.SIGKILL,)), *[Task(abs, lambda: (-1,))] * 3]
    with Pool(None) as pool:
        results = dict(pool.results(tasks))
    assert "its worker died" in str(results.pop(0))
    assert results == {1: 1, 2: 1, 3: 1}


def test_a_worker_that_died_between_tasks_is_replaced():
    with Pool(None) as pool:
        ((_, pid),) = pool.results([Task(os.getpid, tuple)])
        os.kill(pid, signal.SIGKILL)
        wait_for(lambda: not Path(f"/proc/{pid}").exists())
        assert list(pool.results([Task(abs, lambda: (-1,))])) == [(0, 1)]
