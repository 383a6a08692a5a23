"""Markers, read back by other people's libraries; and whom an export holds."""

import csv
import struct

import ezc3d
import numpy as np
import pytest

from benchmarks.exporting.readers import gaps_mm, read_bvh, read_c3d, read_csv, read_table, read_trc
from benchmarks.exporting.takes import all_exported, exported
from steadypose import InputError
from steadypose.core.selection import Selection
from steadypose.outputs.export import c3d, tracks
from steadypose.outputs.export.tracks import Cleaning
from steadypose.simulation import crowd, standing, walk
from steadypose_proto.skeletons import HALPE26
from tests.host.outputs.people import TIMES, WALK, strider, write_people
from tests.support import assert_refused, cli

KNEE, ANKLE, WRIST = HALPE26.indices(("left_knee", "left_ankle", "left_wrist"))
RAW = Cleaning(cutoff_hz=0)


def test_a_trc_has_pose2sims_names_opensims_axes_and_the_runs_own_frames(tmp_path):
    header, table = exported(write_people(tmp_path, {1: WALK}), "trc", RAW).read_text().split("Z26\n")
    _, _, figures, names, _ = (line.split("\t") for line in header.splitlines())
    assert figures[:5] == ["30", "30", "120", "26", "m"]
    assert names[-4:] == ["LEar", "", "", ""]  # Pose2Sim adds its own markers after these tabs
    assert " ".join(names[2:24:3]) == "Hip RHip RKnee RAnkle RBigToe RSmallToe RHeel LHip"
    rows = np.loadtxt(table.splitlines())
    assert rows[7, :2] == pytest.approx([107, 7 / 30], abs=1e-6)
    column = names.index("LKnee")
    assert rows[:, column : column + 3] == pytest.approx(WALK[:, KNEE, [1, 2, 0]], abs=1e-4)


def test_filtering_starts_from_the_unsmoothed_joints_has_no_lag_and_halves_the_power_at_its_cutoff(tmp_path):
    times, still = np.arange(600) / 60, standing()(np.zeros(600))
    waves = 0.02 * np.sin(2 * np.pi * np.outer(times, [1, 6, 20]))
    moved = (
        read_csv(exported(write_people(tmp_path, {1: still + waves[:, None]}, times, {1: still}), "csv"))
        - still
    )
    gains = (moved[60:-60, KNEE] * waves[60:-60]).sum(axis=0) / (waves[60:-60] ** 2).sum(axis=0)
    assert gains == pytest.approx([1, 0.707, 0], abs=0.01)
    assert np.abs(moved[60:-60, KNEE, 0] - waves[60:-60, 0]).max() < 2e-4


def test_short_gaps_and_outliers_are_bridged_and_long_gaps_stay_empty(tmp_path):
    raw, tracked = WALK.copy(), WALK + 0.03
    raw[20:25, KNEE], raw[40, KNEE], raw[60:90, WRIST] = np.nan, 9.0, np.nan
    write_people(tmp_path, {1: raw}, tracked={1: tracked})
    for format, read in (("csv", read_csv), ("c3d", read_c3d), ("trc", read_trc)):
        joints = read(exported(tmp_path, format))
        assert gaps_mm(joints, WALK)[:, KNEE].max() < 10
        assert np.flatnonzero(np.isnan(joints[:, WRIST, 0])).tolist() == list(range(60, 90))
    assert np.isfinite(read_bvh(exported(tmp_path, "bvh"))[0][:, WRIST]).all()


@pytest.mark.parametrize(
    ("stretch", "kept"), [(0.5, False), (0.8, False), (0.88, True), (1.12, True), (1.2, False)]
)
def test_a_limb_of_a_wrong_length_loses_its_outer_marker_even_if_the_tracker_agrees(tmp_path, stretch, kept):
    joints = WALK.copy()
    joints[40:70, ANKLE] = WALK[40:70, KNEE] + stretch * (WALK[40:70, ANKLE] - WALK[40:70, KNEE])
    written = read_trc(exported(write_people(tmp_path, {1: joints}), "trc"))
    assert np.isfinite(written[:, KNEE]).all()
    assert np.flatnonzero(np.isnan(written[:, ANKLE, 0])).tolist() == ([] if kept else list(range(40, 70)))


def test_a_missing_c3d_point_has_a_negative_residual(tmp_path):
    joints = WALK.copy()
    joints[:30, HALPE26.joints.index("pelvis")] = joints[:30, HALPE26.joints.index("right_hip")] = np.nan
    content = exported(write_people(tmp_path, {1: joints}), "c3d").read_bytes()
    (block,) = struct.unpack_from("<H", content, 16)
    residuals = np.frombuffer(content, "<f4", 120 * 26 * 4, 512 * (block - 1)).reshape(120, 26, 4)[..., 3]
    assert np.argwhere(residuals < 0).tolist() == [
        [frame, marker] for frame in range(30) for marker in (0, 1)
    ]


@pytest.mark.parametrize("first", [0, 32700, 65415, 65416, 200_000])
def test_c3d_frames_keep_the_runs_numbers_however_late(tmp_path, first):
    file = ezc3d.c3d(str(exported(write_people(tmp_path, {1: WALK}, TIMES + first / 30), "c3d")))
    numbers = [1 + file["header"]["points"][it] for it in ("first_frame", "last_frame")]
    if first + 120 > 65535:
        words = [file["parameters"]["TRIAL"][f"ACTUAL_{it}_FIELD"]["value"] for it in ("START", "END")]
        numbers = (np.array(words) % 65536 @ [1, 65536]).tolist()
    assert numbers == [first + 1, first + 120]
    assert file["data"]["points"].shape == (4, 26, 120)


def test_c3d_carries_every_event_on_the_runs_clock_in_as_many_files_as_that_takes(tmp_path):
    times = 50 + np.arange(2400) / 30
    write_people(tmp_path, {1: strider(times)}, times)
    events, found, frames = read_table(exported(tmp_path, "gait")), [], []
    for path in reversed(all_exported(tmp_path, "c3d")):
        file = ezc3d.c3d(str(path))
        group, header = file["parameters"]["EVENT"], file["header"]["points"]
        assert group["USED"]["value"] == [len(group["LABELS"]["value"])]
        found += zip(
            [60, 1] @ group["TIMES"]["value"],
            group["CONTEXTS"]["value"],
            group["LABELS"]["value"],
            strict=True,
        )
        frames += range(header["first_frame"], header["last_frame"] + 1)
    labels = {"heel_strike": "Foot Strike", "toe_off": "Foot Off"}
    assert len(events) > 255
    assert frames == list(range(1500, 3900))
    assert found == [
        (pytest.approx(time, abs=1e-3), side.title(), labels[kind]) for time, side, kind in events
    ]


def test_a_live_hosts_uneven_times_get_an_even_grid(tmp_path):
    times = TIMES[1:-1] + np.random.default_rng(0).uniform(-0.008, 0.008, 118)
    motion = walk([0, 4], [[-2, 0.5], [2, 0.5]])
    path = exported(write_people(tmp_path, {1: motion(times)}, times), "csv", RAW)
    written = np.genfromtxt(path, delimiter=",", names=True, encoding="utf-8")["time"]
    assert np.diff(written) == pytest.approx(1 / 30, abs=2e-6)
    assert gaps_mm(read_csv(path), motion(written))[:-1].max() < 2


def test_blocks_join_without_a_seam_and_a_long_c3d_goes_on_in_another_file(tmp_path, monkeypatch):
    times = np.arange(600) / 30
    noisy = crowd(1, 20)[0](times) + np.random.default_rng(0).normal(0, 0.01, (600, 26, 3))
    whole = read_csv(exported(write_people(tmp_path, {1: noisy}, times), "csv"))
    monkeypatch.setattr(c3d, "MOST_FRAMES", 250)
    monkeypatch.setattr(tracks, "BUFFERED_ROWS", 64)
    exported(tmp_path, "c3d")
    parts = [read_c3d(tmp_path / "export" / f"person-1{part}.c3d") for part in ("", ".2", ".3")]
    assert gaps_mm(np.concatenate(parts), whole).max() < 0.02


def test_people_are_chosen_by_identity_or_zone_and_their_names_stay_text(tmp_path):
    write_people(tmp_path, {1: WALK, 2: np.add(WALK, [0, 3, 0]), 3: WALK[:, :, [1, 0, 2]]})
    name = '=SUM(1,"2")/../é'
    result = cli(
        "export", tmp_path, "--format", "CSV", "--person", f"1={name}", "--person", 3, "--zone", "-1,0,1,1"
    )
    assert sorted(path.name for path in (tmp_path / "export").iterdir()) == [
        "%3DSUM%281%2C%222%22%29%2F%2E%2E%2Fé.csv",
        "person-3.csv",
    ]
    with open(result.stdout.splitlines()[0], encoding="utf-8") as file:  # noqa: PTH123
        rows = list(csv.DictReader(file))
    assert {row["person"] for row in rows} == {f"'{name}"}
    assert [float(rows[end]["pelvis_x"]) for end in (0, -1)] == pytest.approx([-1, 1], abs=0.1)
    assert_refused(cli("export", tmp_path, "--format", "csv"), "person-3.csv exists", "--overwrite")
    assert_refused(
        cli("export", tmp_path, "--format", "trc", "--person", 2, "--zone", "-1,0,1,1"), "no person 2"
    )
    assert_refused(cli("export", tmp_path / "export", "--format", "trc"), "no poses.jsonl")
    assert [it.name for it in tmp_path.glob(".*")] == [".written.jsonl"]


@pytest.mark.parametrize("zone", ["1,2,3", "0,0,0,1", "a,b,c,d", "0,0,nan,1"])
def test_a_zone_without_an_area_is_refused(zone):
    with pytest.raises(InputError, match="--zone"):
        Selection.parse([], zone)


def test_a_line_that_is_damaged_is_named_but_an_unfinished_last_one_is_not(tmp_path):
    text = (poses := write_people(tmp_path, {1: WALK}) / "poses.jsonl").read_text()
    poses.write_text(text[:-500])
    assert len(read_csv(exported(tmp_path, "csv"))) == 119
    poses.write_text(text.replace('"frame":103,', ""))
    with pytest.raises(InputError, match="line 4"):
        exported(tmp_path, "csv")
