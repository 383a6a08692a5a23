"""`process` on video with a known truth, through the real networks."""

import numpy as np

import steadypose
from benchmarks.datasets import DATA
from benchmarks.exporting.takes import exported
from benchmarks.video.angles import coverage
from benchmarks.video.real import impossibilities
from benchmarks.video.takes import SHARED, scored
from steadypose.runs.verdict import complaint
from tests.support import needs_shared


@needs_shared
def test_a_filmed_walk_gives_right_angles_metres_and_uncertainties_and_fast_is_rougher(tmp_path):
    take, figures = SHARED[0], {}
    for fast in (False, True):
        steadypose.process(
            take.folder / "videos", out := tmp_path / str(fast), height=take.height_m, fast=fast
        )
        exported(out, "mot")
        figures[fast] = scored(take, out)
    assert figures[False]["angles_deg"] < take.target_deg < figures[True]["angles_deg"] < 3.5
    assert np.less([figures[False][it] for it in ("scale_percent", "tilt_deg", "floor_mm")], [2, 2, 25]).all()
    assert "from crown to sole" in steadypose.load(tmp_path / "False").rig.scale_from
    assert min(figures[False]["found_share"], figures[False]["angles_share"]) > 0.95
    assert np.concatenate(list(coverage(take, tmp_path / "False").values())).mean() > 0.92


@needs_shared
def test_the_solve_leaves_no_impossible_body_on_real_keypoints(tmp_path):
    campus = DATA / "campus"
    results = steadypose.process(
        campus / "openpose", tmp_path, calibration=campus / "calibration.toml", fps=25
    )
    reversed_count, top_m_s = impossibilities(results)
    assert (reversed_count, top_m_s < 15) == (0, True)


def test_any_share_of_frames_that_are_not_sound_is_said_with_each_reason():
    said = complaint({"frames_with_detections": 100, "frames_by_reason": {"absent": 3, "suspect": 44}})
    assert said.startswith("47 of the 100 frames with people are not sound (47%): a camera disagreed")
    assert said.endswith("In 3 of them, a camera gave no picture.")
    assert complaint({"frames_with_detections": 100, "frames_by_reason": {}}) is None
