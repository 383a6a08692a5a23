"""The benchmarks' scorers agree with the independent ones, and a figure fails beyond its limit."""

import json
from pathlib import Path

import pytest

import steadypose
from benchmarks.datasets import DATA, dataset, shared_tool
from benchmarks.exporting.takes import all_exported
from benchmarks.report import Report
from benchmarks.scoring import filmed, labelled
from tests.support import needs_shared

REPOSITORY = Path(__file__).parents[1]


def test_a_goal_that_is_missed_fails_only_beyond_its_limit():
    report = Report(limits={"walk / the worst": 5, "speed": 1.5})
    for name, value, goal in (
        ("walk", 1, {"most": 2}),
        ("  the worst", 4.9, {"most": 3}),
        ("speed", 1.6, {"least": 2}),
    ):
        report.figure(name, value, **goal)
    assert (report.missed, report.failed) == (2, 0)
    report.figure("speed", 1.4, least=2)
    report.figure("  the worst", 3.1, most=3)
    report.figure("speed", float("nan"), least=2)
    assert report.failed == 3


@needs_shared
@pytest.mark.parametrize("name", ["shelf", "campus"])
def test_the_scorer_of_labelled_frames_agrees_with_the_independent_one(name):
    data = dataset(name)
    poses = {
        number: [
            {
                "id": it.id + number // 70,
                "joints": dict(
                    zip(data.skeleton.joints[number % 2 :], it.joints[number % 2 :].tolist(), strict=True)
                ),
            }
            for it in scene.people[number % 9 == 0 :]
        ]
        for number, scene in data.fuse().items()
    }
    ours, theirs = (it.score(data.truth, poses, min(poses) + 9) for it in (labelled, shared_tool("score")))
    assert ours["id_switches"] > 0
    assert ours == {key: pytest.approx(theirs[key]) for key in ours}


@needs_shared
def test_the_scorer_of_filmed_takes_agrees_with_the_independent_one(tmp_path):
    take = DATA / "filmed/hands"
    steadypose.process(take / "videos", tmp_path, height=1.75, hands=True)
    all_exported(tmp_path, "mot")
    ours, theirs = filmed.score(take, tmp_path), shared_tool("film/score").score(take, tmp_path, True)
    assert {"angles_deg", "palm_deg", "tilt_deg"} < ours.keys()
    assert ours == {key: pytest.approx(theirs[key], abs=0.003) for key in ours}
    assert ours["palm_deg"] < 9
    assert ours["curl_correlation"] > 0.83
    assert json.loads((tmp_path / "summary.json").read_text())["hands"]["seen_share"] > 0.9
