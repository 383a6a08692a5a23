"""One solve of each body against the keypoints of all views, and what exports make of it."""

import json
from dataclasses import replace

import numpy as np
import pytest

import steadypose
from benchmarks.exporting.readers import read_table
from benchmarks.exporting.takes import all_exported, exported
from steadypose.offline import refinement
from steadypose.outputs.export import fitting
from steadypose.outputs.export.tracks import Cleaning
from steadypose.simulation import Simulation, faults, ring_rig
from steadypose.simulation.mishaps import knock, late
from steadypose_proto.skeletons import HALPE26
from tests.host.outputs.people import strider
from tests.support import cli, write_openpose

RATE = 30
LEFT_SHANK = HALPE26.indices(("left_ankle", "left_heel", "left_big_toe", "left_small_toe"))
LEGS = HALPE26.indices(tuple(f"left_{it}" for it in ("knee", "ankle")))


def walker(times):
    return strider(times) - [2.2, 0, 0]


def processed(folder, steps=(), cameras=4, mishaps=None, **options):
    rig, times = (
        ring_rig(max(cameras, 3)).only([f"cam{it}" for it in range(cameras)]),
        np.arange(4 * RATE) / RATE,
    )
    simulation = Simulation(rig, [walker], [faults.noise(1.0), *steps], mishaps=mishaps or {})
    write_openpose(folder / "take", simulation, times, dict.fromkeys(rig, HALPE26))
    rig.save(folder / "rig.toml")
    return steadypose.process(
        folder / "take", folder / "run", calibration=folder / "rig.toml", fps=RATE, **options
    )


def errors_mm(results):
    """(frames, 26) of the only person."""
    (person,) = results.people.values()
    joints = np.full((len(person.times), len(HALPE26), 3), np.nan)
    joints[:, HALPE26.indices(person.joint_names)] = person.joints
    return 1000 * np.linalg.norm(joints - walker(person.times), axis=-1)


def hidden(joints, from_s, until_s, but=()):
    def step(shots, _):
        keypoints = shots.keypoints.copy()
        if shots.camera.name not in but:
            keypoints[np.ix_((from_s <= shots.times) & (shots.times < until_s), [0], joints)] = 0
        return replace(shots, keypoints=keypoints)

    return step


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return processed(tmp_path_factory.mktemp("clean"))


def test_the_solve_is_nearer_the_truth_than_the_tracker(clean, tmp_path):
    assert np.nanmean(errors_mm(clean)) < 0.8 * np.nanmean(errors_mm(processed(tmp_path, causal=True)))


def test_one_of_two_views_may_exchange_the_legs_for_half_a_second(tmp_path):
    def exchanged(shots, _):
        legs = [
            row
            for row, it in enumerate(HALPE26.joints)
            if it.endswith(("hip", "knee", "ankle", "heel", "toe"))
        ]
        keypoints, during = shots.keypoints.copy(), (shots.times > 2) & (shots.times < 2.5)
        if shots.camera.name == "cam1":
            keypoints[np.ix_(during, [0], legs)] = keypoints[
                np.ix_(during, [0], np.take(HALPE26.mirror, legs))
            ]
        return replace(shots, keypoints=keypoints)

    assert errors_mm(processed(tmp_path, [exchanged], 2, repair=False))[:, LEGS].max() < 40


def test_each_view_counts_at_its_own_time(clean, tmp_path):
    results = processed(tmp_path, mishaps={"cam1": late(0.016), "cam2": late(-0.012)})
    assert errors_mm(results)[5:-5, LEGS].mean() < errors_mm(clean)[5:-5, LEGS].mean() + 3


def test_a_joint_that_one_camera_sees_still_counts(tmp_path):
    results = processed(tmp_path, [hidden(LEFT_SHANK, 1, 3, but=("cam1",))])
    assert results.people[1].predicted[45, LEFT_SHANK[0]]
    assert errors_mm(results)[30:90, LEFT_SHANK[0]].mean() < 20


def test_windows_join_without_a_seam(clean, tmp_path, monkeypatch):
    monkeypatch.setattr(refinement, "WINDOW_S", 2.5)
    monkeypatch.setattr(refinement, "MARGIN_S", 0.7)
    parts = processed(tmp_path).people[1]
    assert parts.frames.tolist() == clean.people[1].frames.tolist()
    assert np.abs(parts.joints - clean.people[1].joints).max() < 0.01


def test_exports_use_the_stored_body_unless_the_cutoff_differs(clean, monkeypatch):
    fits, fit_body = [], fitting.fit_body
    monkeypatch.setattr(fitting, "fit_body", lambda *arguments: fits.append(1) or fit_body(*arguments))
    stored = read_table(exported(clean.path, "mot"))["knee_angle_l"]
    assert not fits
    again = read_table(exported(clean.path, "mot", Cleaning(cutoff_hz=8)))["knee_angle_l"]
    assert fits
    assert np.abs(stored - again).mean() < 1.5
    assert stored == pytest.approx(clean.people[1].angles["knee_angle_l"], abs=1e-3)


def test_a_recording_holds_the_same_bodies_as_its_folder(clean):
    recorded = steadypose.load(clean.path / "recording.mcap").people[1]
    assert recorded.angles["knee_angle_r"] == pytest.approx(clean.people[1].angles["knee_angle_r"], abs=0.05)


def test_a_run_whose_bodies_are_damaged_is_fitted_again(tmp_path):
    results = processed(tmp_path)
    results.summary["bodies"]["people"]["1"]["offsets"] = [1, 2]
    (results.path / "summary.json").write_text(json.dumps(results.summary))
    knees = (it.people[1].angles["knee_angle_r"] for it in (results, steadypose.load(results.path)))
    assert np.abs(np.subtract(*knees)).mean() < 1.5


@pytest.mark.parametrize("causal", [False, True])
def test_angles_and_strides_that_nobody_saw_are_left_out_and_counted(tmp_path, causal):
    results = processed(tmp_path, [hidden(LEFT_SHANK, 1.5, 2.4)], causal=causal)
    said = cli(
        "export", results.path, "--format", "mot", "--format", "uncertainty", "--format", "gait"
    ).stderr
    angles, widths = (read_table(results.path / f"export/person-1.{it}") for it in ("mot", "uncertainty.sto"))
    unseen = np.isnan(angles["knee_angle_l"])
    assert unseen[54:64].all()
    assert not unseen[np.r_[:44, 73:120]].any()
    assert np.isfinite([angles["knee_angle_r"], angles["hip_flexion_l"]]).all()
    assert (np.isnan(widths["knee_angle_l"]) == unseen).all()
    assert (np.isnan(results.people[1].angles["knee_angle_l"]) == unseen).all()
    assert f"mot: {np.isnan(angles.tolist()).sum()} of " in said
    strides = read_table(results.path / "export/person-1.strides.csv")
    assert not ((strides["start"] < 2.3) & (strides["start"] + strides["duration"] > 1.6)).any()


def test_a_stride_needs_its_heel(clean, tmp_path):
    def starts(results):
        return read_table(all_exported(results.path, "gait")[1])["start"]

    assert (starts(clean) < 1.5).any()
    assert not (starts(processed(tmp_path, [hidden(LEFT_SHANK[1:2], 0, 1.5)])) < 1.5).any()


def test_noisier_keypoints_give_wider_uncertainties(clean, tmp_path):
    noisy = processed(tmp_path, [faults.noise(5.0)]).people[1]
    assert np.median(noisy.uncertainties["knee_angle_l"]) > 2 * np.median(
        clean.people[1].uncertainties["knee_angle_l"]
    )
    errors = noisy.angles["knee_angle_l"] - clean.people[1].angles["knee_angle_l"]
    assert (np.abs(errors) < noisy.uncertainties["knee_angle_l"]).mean() > 0.85


def test_frames_that_may_be_wrong_are_left_out_unless_they_are_asked_for(tmp_path):
    knocks = {"cam1": knock(2.0, [0, 3, 0]), "cam2": knock(2.0, [1, -3, 0])}
    results = processed(tmp_path, cameras=3, mishaps=knocks, repair=False)
    unsound = ~results.people[1].sound
    assert unsound.sum() > 10
    for options, is_kept in (((), False), (("--keep-unsound",), True)):
        said = cli("export", results.path, "--format", "csv", "--overwrite", *options).stderr
        table = read_table(results.path / "export/person-1.csv")
        rows = np.isin(table["frame"], results.people[1].frames[unsound])
        assert set(table["status"][rows]) <= {"degraded", "blind"}
        assert np.isfinite(table["left_hip_x"][rows][5:]).any() == is_kept
        assert f"{unsound.sum()} " in said


def test_a_floor_that_is_too_high_does_not_bend_the_ankles(clean, tmp_path):
    rig = ring_rig()
    write_openpose(
        tmp_path / "take",
        Simulation(rig, [lambda at: walker(at) - [0, 0, 0.04]], [faults.noise(1.0)]),
        np.arange(4 * RATE) / RATE,
        dict.fromkeys(rig, HALPE26),
    )
    rig.save(tmp_path / "rig.toml")
    sunk = steadypose.process(
        tmp_path / "take", tmp_path / "run", calibration=tmp_path / "rig.toml", fps=RATE
    )
    assert np.abs(sunk.people[1].angles["ankle_angle_l"] - clean.people[1].angles["ankle_angle_l"]).max() < 1
