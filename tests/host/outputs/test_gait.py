"""Joint angles, events and strides, and their plots."""

import re

import numpy as np
import pytest

from benchmarks.exporting.readers import read_table
from benchmarks.exporting.takes import all_exported, exported
from benchmarks.exporting.walking import walking
from benchmarks.report import Report
from steadypose.geometry.kinematics import turn
from steadypose_proto.skeletons import COCO17, HALPE26
from tests.host.outputs.people import TIMES, noisy, posed, strider, write_people
from tests.support import cli, needs_shared

LONGER = np.arange(420) / 60
HANGING = {"LeftUpperArm": turn(0, -np.pi / 2), "RightUpperArm": turn(0, np.pi / 2)}


def gait(folder, joints, times=LONGER):
    return map(read_table, all_exported(write_people(folder, {1: joints}, times), "gait"))


@needs_shared
def test_motion_capture_gives_its_own_angles_events_and_strides_and_dancing_none(tmp_path):
    walking(report := Report(), tmp_path, seeds=1)
    assert not report.missed


@pytest.mark.parametrize(("side", "y"), [("Left", 1), ("Right", -1)])
def test_angles_have_opensims_names_and_signs(tmp_path, side, y):
    def ball(flexion, adduction, rotation):
        return (
            turn(1, -np.radians(flexion))
            @ turn(0, -y * np.radians(adduction))
            @ turn(2, -y * np.radians(rotation))
        )

    turns = HANGING | {
        "Hips": turn(2, np.radians(110)) @ turn(1, np.radians(-1.5)),
        "Chest": turn(2, np.radians(20)),
        f"{side}UpperLeg": turn(1, np.radians(1.5)) @ ball(40, 10, 15),
        f"{side}LowerLeg": ball(-60, 0, 0),
        f"{side}Foot": ball(12, 0, 0),
        f"{side}UpperArm": turn(1, np.radians(1.5)) @ ball(30, -25, 35) @ HANGING[f"{side}UpperArm"],
        f"{side}LowerArm": turn(2, -y * np.radians(80)),
    }
    path = exported(write_people(tmp_path, {1: posed(9, (1, 2, 1), **turns).joints}, TIMES[:9]), "mot")
    own = dict(hip_flexion=40, hip_adduction=10, hip_rotation=15 - 4, knee_angle=60, ankle_angle=12)  # noqa: C408
    own |= {"arm_flex": 30, "arm_add": -25, "arm_rot": 35 - 15, "elbow_flex": 80}
    expected = {f"{name}_{side[0].lower()}": angle for name, angle in own.items()}
    expected |= {"pelvis_tilt": 0, "pelvis_list": 0, "pelvis_rotation": 20, "lumbar_rotation": 20}
    row = read_table(path)[4]
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1)
    assert [row[f"pelvis_t{axis}"] for axis in "xyz"] == pytest.approx([2.066, 1.07, 0.976], abs=0.005)
    assert path.read_text().startswith(
        "Coordinates\nversion=1\nnRows=9\nnColumns=27\ninDegrees=yes\nendheader\n"
    )


def test_an_angle_that_no_joint_fixes_is_left_out(tmp_path):
    joints = strider(TIMES)
    everything = set(read_table(exported(write_people(tmp_path / "all", {1: joints}), "mot")).dtype.names)
    joints[:, len(COCO17) :] = joints[:, HALPE26.joints.index("left_wrist")] = np.nan
    fewer = set(read_table(exported(write_people(tmp_path / "few", {1: joints}), "mot")).dtype.names)
    assert everything - fewer == {"ankle_angle_l", "ankle_angle_r", "arm_rot_l", "elbow_flex_l"}
    assert not everything & {"lumbar_extension", "pro_sup_r", "wrist_flex_r", "mtp_angle_r"}


@pytest.mark.parametrize(
    ("heading", "layout", "belt"),
    [(0, HALPE26, False), (2.5, HALPE26, False), (-1, COCO17, False), (1, HALPE26, True)],
)
def test_strides_have_their_size_in_any_direction_without_feet_and_on_a_treadmill(
    tmp_path, heading, layout, belt
):
    joints = noisy(strider(LONGER, width_m=0.14, belt=belt), 0.004) @ turn(2, heading).T
    joints[:, len(layout) :] = np.nan
    events, strides = gait(tmp_path, joints)
    assert events.dtype.names == ("time", "side", "event")
    assert strides.dtype.names == ("side", "start", "duration", "length", "width", "speed", "stance_share")
    assert strides["side"].tolist() == ["right", "left"] * 5
    # This foot overtakes the pelvis from 2.9% of a stride after it lifts, until as long before it lands.
    assert strides["start"] == pytest.approx(0.55 * np.arange(1, 11) - 0.032, abs=0.02)
    for name, (value, tolerance) in {
        "duration": (1.1, 0.02),
        "length": (1.2, 0.025),
        "width": (0.14, 0.02),
        "speed": (1.2 / 1.1, 0.03),
        "stance_share": (0.658, 0.025),
    }.items():
        assert strides[name] == pytest.approx(value, abs=tolerance), name


def test_no_stride_or_event_is_invented_while_the_feet_are_hidden(tmp_path):
    joints = strider(LONGER)
    joints[180:240, [name.endswith(("ankle", "heel", "toe")) for name in HALPE26.joints]] = np.nan
    events, strides = gait(tmp_path, joints)
    assert not ((events["time"] > 3) & (events["time"] < 4)).any()
    assert strides["start"] == pytest.approx(0.55 * np.array([1, 2, 3, 8, 9, 10]) - 0.032, abs=0.02)


@pytest.mark.parametrize(
    "joints",
    [strider(LONGER, stride_m=0.01), strider(LONGER)[::-1], strider(LONGER, stride_m=0.3)],
    ids=["on the spot", "backwards", "shuffling"],
)
def test_other_steps_are_no_strides(tmp_path, joints):
    assert [len(it) for it in gait(tmp_path, noisy(joints))] == [0, 0]


def test_the_report_plots_each_walkers_angles_left_against_right(tmp_path):
    write_people(tmp_path, {1: posed(420).joints, 2: strider(LONGER)}, LONGER)
    assert cli("report", tmp_path).returncode == 0
    stander, walker = (tmp_path / "report.html").read_text().partition("<h2>Movement")[2].split("<h3>")[1:]
    assert stander.startswith("person 1</h3><p>No walking was found, since ")
    assert walker.startswith("person 2</h3><p>Walking: 10 repetitions.")
    assert re.search(r"Stride time, s<td>1\.10 <small>± 0\.0\d</small><td>1\.10 ", walker)
    knees = walker.partition("Knee flexion")[2].partition("</svg>")[0]
    curves = [np.loadtxt(it.split(), delimiter=",") for it in re.findall('<polyline points="(.*?)"', knees)]
    assert curves[0] == pytest.approx(curves[1], abs=2)
    assert curves[0][:, 1].argmin() / 100 == pytest.approx(0.83, abs=0.04)  # most bent in mid-swing
