"""The body fit, and the BVH and glb files that hold it."""

import numpy as np
import pytest

from benchmarks.exporting import skeletons
from benchmarks.exporting.readers import gaps_mm, read_bvh, read_table
from benchmarks.exporting.skeletons import turns_deg
from benchmarks.exporting.takes import (
    acrobat,
    all_exported,
    demo_run,
    exported,
    scene_of,
    shelf_run,
    write_scenes,
)
from benchmarks.report import Report
from steadypose import InputError
from steadypose.core.selection import Selection
from steadypose.formats.gltf import read_document
from steadypose.geometry.humanoid import ANKLES, HEELS, HIPS, INDEX, TOES
from steadypose.geometry.kinematics import euler_zxy, turn
from steadypose.outputs.export.animation import NAMES
from steadypose.outputs.export.fitting import FittedTrack
from steadypose.outputs.export.tracks import Cleaning, gather
from steadypose.runs.reading.run import StoredRun
from steadypose_proto.skeletons import COCO17, HALPE26
from tests.host.outputs.people import TIMES, TWISTED, degrees_between, noisy, posed, strider, write_people
from tests.support import assert_refused, cli, needs_shared

STRIDES = strider(TIMES)
KNEE, ELBOW, WRIST = HALPE26.indices(("left_knee", "left_elbow", "left_wrist"))


def fitted(folder, joints, times=TIMES, tracked=None, size=4096, **cleaning):
    write_people(folder, {1: joints}, times, None if tracked is None else {1: tracked})
    (track,) = gather(StoredRun(folder).scenes(), Selection(), Cleaning(**cleaning), folder)
    poses = [block.pose for block in FittedTrack(track, size, planted=True)]
    return type(poses[0])(*map(np.concatenate, zip(*poses, strict=True)))


def test_bvh_bones_have_their_twist_and_their_side(tmp_path):
    pose = posed(9, **TWISTED)
    found, rotations = read_bvh(exported(write_people(tmp_path, {1: pose.joints}, TIMES[:9]), "bvh"))
    assert np.nanmax(gaps_mm(found, pose.joints)) < 2
    true = dict(zip(NAMES, pose.rotations[4], strict=True))
    true["LeftToeBase"] = TWISTED["Hips"]  # That foot stands on its toes, which lie flat.
    for name in NAMES:
        assert degrees_between(rotations[name][4], true[name]) < 2, name


def test_a_straight_limb_does_not_spin_with_noise_and_missing_feet_follow_the_shin(tmp_path):
    joints = noisy(posed(120).joints)
    joints[:, len(COCO17) :] = np.nan
    errors = degrees_between(fitted(tmp_path, joints).local_rotations, np.eye(3))
    assert (np.percentile(errors, [50, 99, 100]) < [3, 12, 20]).all()


def test_a_knee_that_is_seen_bent_forwards_stays_within_its_range(tmp_path):
    pose = fitted(tmp_path, posed(120, LeftLowerLeg=turn(1, -0.35)).joints)
    shank = pose.local_rotations[:, INDEX["LeftLowerLeg"]]
    assert np.degrees(np.arctan2(shank[:, 0, 2], shank[:, 0, 0])).min() > -6
    assert degrees_between(pose.local_rotations[:, INDEX["LeftUpperLeg"]], np.eye(3)).max() < 20


def test_a_joint_that_is_only_inferred_or_jitters_pulls_less_than_a_steady_one(tmp_path):
    still = posed(120, LeftLowerArm=turn(2, -1.5)).joints
    wrong = still.copy()
    wrong[40:80, WRIST, 0] += 0.06  # along the forearm, which only the elbow can give way to
    unseen, jittery = wrong.copy(), wrong.copy()
    unseen[40:80, WRIST] = np.nan
    jittery[40:80, WRIST, 2] += 0.03 * (-1) ** np.arange(40)
    steady, *doubtful = (
        gaps_mm(fitted(tmp_path / str(n), raw, tracked=wrong).joints, still)[60, ELBOW]
        for n, raw in enumerate((wrong, unseen, jittery))
    )
    assert max(doubtful) < steady / 2


def test_a_limb_that_a_network_throws_about_does_not_flip(tmp_path):
    joints = posed(120, LeftLowerArm=turn(2, -1.5)).joints
    joints[50:70] = posed(20, LeftLowerArm=turn(2, -1.5), LeftUpperArm=turn(2, -1.5) @ turn(1, -1.5)).joints
    pose = fitted(tmp_path, joints)
    assert turns_deg(pose.rotations).max() < 30
    assert np.nanmax(gaps_mm(pose.joints, joints)[[30, 60, 90]]) < 15


@pytest.mark.parametrize("layout", [HALPE26, COCO17])
def test_feet_stay_put_while_they_bear_weight(tmp_path, layout):
    joints = noisy(STRIDES)
    joints[:, len(layout) :] = np.nan
    feet = fitted(tmp_path, joints).joints[:, HEELS + TOES + ANKLES]
    phases = (TIMES[1:, None] / 1.1 + [0, 0.5] * 3) % 1
    speeds = 30 * np.linalg.norm(np.diff(feet, axis=0), axis=-1)
    assert speeds[(phases > 0.1) & (phases < 0.53)].max() < 0.02
    assert feet[..., 2].min() > -0.003
    assert gaps_mm(feet, STRIDES[:, HEELS + TOES + ANKLES])[:, 4:].mean() < 12


@pytest.mark.parametrize(("height", "written"), [(-0.2, 0), (-0.02, 0), (-0.008, 0), (0.3, 0.3)])
def test_feet_under_the_calibrations_floor_are_put_on_it_and_those_on_a_stage_stay(tmp_path, height, written):
    write_people(tmp_path, {1: np.add(STRIDES, [0, 0, height])})
    result = cli("export", tmp_path, "--format", "bvh")
    assert read_bvh(tmp_path / "export/person-1.bvh")[0][:, TOES, 2].min() == pytest.approx(
        written, abs=0.004
    )
    assert (f"z = {height} m" in result.stderr) == (height < -0.015)


def test_someone_who_goes_down_to_a_lower_floor_is_not_held_up(tmp_path):
    times = np.arange(600) / 30
    joints = strider(times) - np.outer((times - 16).clip(0), [0, 0, 0.1])[:, None]
    assert np.nanmax(gaps_mm(fitted(tmp_path, joints, times).joints, joints)[-30:, HIPS]) < 50  # of 400


def test_hops_jumps_and_cartwheels_keep_their_flight(tmp_path):
    skeletons.flights(report := Report(), tmp_path)
    assert not report.missed


def test_bvh_channels_do_not_jump_in_a_somersault(tmp_path):
    times = np.arange(180) / 60
    joints = acrobat(1.0, 2 * np.pi)(times) @ turn(2, 1.0).T
    text = exported(write_people(tmp_path, {1: joints}, times), "bvh").read_text()
    assert np.abs(np.diff(np.loadtxt(text.partition("Time: ")[2].splitlines()[1:]), axis=0)).max() < 30


def test_euler_angles_carry_on_through_gimbal_lock_and_whole_turns():
    angles = np.outer(np.linspace(0, 1, 201), [-7, 2 * np.pi, 1]) + np.array([0, 0.01, 0])
    rotations = turn(2, angles[:, 0]) @ turn(0, angles[:, 1]) @ turn(1, angles[:, 2])
    assert euler_zxy(rotations) == pytest.approx(angles)
    assert euler_zxy(rotations[100:], angles[99]) == pytest.approx(angles[100:])


def test_blocks_join_without_a_seam_even_across_a_long_absence(tmp_path):
    joints = noisy(strider(times := np.arange(900) / 30))
    joints[300:700] = np.nan
    whole, parts = (fitted(tmp_path / str(size), joints, times, size=size) for size in (900, 70))
    assert np.nanmax(gaps_mm(whole.joints, parts.joints)[np.r_[:280, 720:900]]) < 3
    assert turns_deg(parts.rotations).max() < 30


@pytest.mark.parametrize("rate", [None, 24.0, 100.0])
def test_people_who_come_late_and_leave_early_keep_the_runs_clock(tmp_path, rate):
    late = np.add(STRIDES, [0, 2, 0])
    late[:45] = late[70:90] = late[105:] = np.nan
    write_people(tmp_path, {1: STRIDES, 2: late})
    first, second = (
        read_bvh(it)[0][:, HIPS].mean(axis=1) for it in all_exported(tmp_path, "bvh", Cleaning(rate=rate))
    )
    times = np.arange(len(first)) / (rate or 30)
    assert times[-1] == pytest.approx(TIMES[-1], abs=0.021)
    assert second[:, 0] == pytest.approx(times.clip(1.5, 104 / 30) * 1.2 / 1.1, abs=0.04)
    assert second[:, 1] == pytest.approx(2, abs=0.02)
    written = read_table(all_exported(tmp_path, "mot", Cleaning(rate=rate))[1])["time"]
    (gap,) = np.flatnonzero(np.diff(written) > 0.1)
    assert written[[0, gap, gap + 1, -1]] == pytest.approx(TIMES[[45, 69, 90, 104]], abs=0.025)


def test_a_glb_hides_people_while_they_are_away_and_keeps_their_names_as_text(tmp_path):
    late = STRIDES.copy()
    late[:45] = late[105:] = np.nan
    write_people(tmp_path, {1: STRIDES, 2: late})
    result = cli("export", tmp_path, "--format", "glb", "--person", 1, "--person", '2="Zoë"/..')
    assert result.stdout.split() == [str(tmp_path / "export/scene.glb")]
    document = read_document(tmp_path / "export/scene.glb")
    assert [it["name"] for it in document["skins"]] == ["person-1", '"Zoë"/..']
    (animation,) = document["animations"]
    (hiding,) = (it for it in animation["channels"] if it["target"]["path"] == "scale")
    assert hiding["target"]["node"] == document["skins"][1]["joints"][0]
    clock = document["accessors"][animation["samplers"][hiding["sampler"]]["input"]]
    assert (clock["count"], *clock["min"], *clock["max"]) == pytest.approx((3, 0, 104.5 / 30))


@pytest.mark.parametrize("frames", [1, 2, 3, 40])
@pytest.mark.parametrize("hidden", ["", "hip knee ankle toe heel", "shoulder elbow wrist eye ear nose"])
def test_every_format_takes_the_briefest_track_and_half_a_body(tmp_path, frames, hidden):
    joints = STRIDES[:frames].copy()
    joints[:, [name.endswith(tuple(hidden.split())) for name in HALPE26.joints]] = np.nan
    write_people(tmp_path, {1: joints}, TIMES[:frames])
    for format in ("trc", "c3d", "csv", "mot", "gait", "glb"):
        assert exported(tmp_path, format).stat().st_size
    assert np.nanmean(gaps_mm(read_bvh(exported(tmp_path, "bvh"))[0], joints)) < 15


@pytest.mark.parametrize("format", ["bvh", "glb", "mot"])
def test_a_face_alone_gives_no_skeleton(tmp_path, format):
    joints = STRIDES.copy()
    joints[:, 5:] = np.nan
    assert_refused(
        cli("export", write_people(tmp_path, {1: joints}), "--format", format), "hips", "shoulders"
    )


def test_a_giant_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"legs of 8.4e\+29 m"):
        exported(write_people(tmp_path, {1: STRIDES * 1e30}), "bvh")


def test_a_heads_own_rotation_goes_before_its_face_points(tmp_path):
    scenes = [scene_of(time, {1: (joints, joints)}) for time, joints in zip(TIMES, STRIDES, strict=True)]
    write_scenes(tmp_path, (it._replace(people=[it.people[0]._replace(head=turn(2, 0.7))]) for it in scenes))
    assert degrees_between(read_bvh(exported(tmp_path, "bvh"))[1]["Head"], turn(2, 0.7)).max() < 5


@needs_shared
def test_shelf_neither_flips_nor_skates_nor_sinks(tmp_path):
    skeletons.real_run(report := Report(), "Shelf", shelf_run(tmp_path / "run"))
    assert not report.missed


@pytest.mark.usefixtures("footage")
def test_the_demo_neither_flips_nor_skates_nor_sinks(tmp_path):
    skeletons.real_run(report := Report(), "demo", demo_run(tmp_path / "run"))
    assert not report.missed
