import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import pytest

from benchmarks.datasets import DATA
from steadypose.simulation import Simulation, play, ring_rig, standing
from tests.support import needs_shared

FIRST, SECOND, THIRD, FOURTH = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))


@pytest.mark.parametrize(("example", "words"), [(FIRST, "Person 2 has"), (SECOND, "cam2 repaired")])
def test_an_example_prints_its_result(example, words):
    assert words in subprocess.check_output([sys.executable, example], text=True)


def test_the_subscriber_example_is_blind_without_cameras_sees_someone_and_is_blind_without_a_host(start_host):
    host, done = start_host(ring_rig()), threading.Event()
    with (
        subprocess.Popen([sys.executable, THIRD, host.address], stdout=subprocess.PIPE, text=True) as guard,
        ThreadPoolExecutor() as threads,
    ):
        try:
            assert "blind" in guard.stdout.readline()
            threads.submit(play, Simulation(ring_rig(), [standing((-1, 0))]), host.address, 60, stop=done)
            nearest = next(line for line in guard.stdout if "nearest" in line)
            host.kill()
            assert any("blind" in line for line in guard.stdout)
        finally:
            done.set()
            guard.kill()
    assert float(nearest.split()[4]) == pytest.approx(1.9, abs=0.15)


@needs_shared
def test_ten_lines_go_from_videos_to_a_plot_of_a_knee(tmp_path):
    assert sum(bool(line) for line in FOURTH.read_text().splitlines()) <= 10
    subprocess.run([sys.executable, FOURTH, DATA / "filmed/gait/videos"], check=True, cwd=tmp_path)
    blue, _, red = cv2.split(cv2.imread(str(tmp_path / "knee.png")))
    assert (blue > red + 100.0).any(axis=0).mean() > 0.6  # The curve spans the plot.
