"""Which joints a keypoint file's rows are. The orders here are those that each network's makers document."""

import json

import numpy as np
import pytest

from steadypose import InputError
from steadypose.formats import openpose
from steadypose.simulation import Simulation, crowd, faults, ring_rig, seated
from steadypose_proto.skeletons import COCO17

COCO = " ".join(COCO17.joints)
OPENPOSE_ARMS = "nose - right_shoulder right_elbow right_wrist left_shoulder left_elbow left_wrist"
OPENPOSE_REST = (
    "right_hip right_knee right_ankle left_hip left_knee left_ankle right_eye left_eye right_ear left_ear"
)
ORDERS = {
    "coco17": (17, COCO),
    "coco18": (18, f"{OPENPOSE_ARMS} {OPENPOSE_REST}"),
    "body25": (25, f"{OPENPOSE_ARMS} - {OPENPOSE_REST}"),
    "body25b": (25, COCO),
    "halpe26": (26, COCO),
    "wholebody133": (133, COCO),
    "body135": (135, COCO),
    "blazepose33": (
        33,
        "nose - left_eye - - right_eye - left_ear right_ear - - left_shoulder right_shoulder left_elbow "
        "right_elbow left_wrist right_wrist - - - - - - left_hip right_hip left_knee right_knee left_ankle "
        "right_ankle",
    ),
    "h36m17": (
        17,
        "- right_hip right_knee right_ankle left_hip left_knee left_ankle - - nose - left_shoulder "
        "left_elbow left_wrist right_shoulder right_elbow right_wrist",
    ),
}
WALKERS = Simulation(ring_rig(6, 4.0, seed=3), crowd(3, 4, 2, seed=3), (faults.bias(), *faults.realistic()))
AT_A_DESK = Simulation(
    ring_rig(4, 2.0), [seated()], (faults.bias(1.7), faults.legs_hidden(), faults.noise(2))
)


def written(folder, layout, simulation=WALKERS, camera="cam3"):
    """The files, and their people in COCO's order."""
    (count, order), views = ORDERS[layout], list(simulation.views(camera, np.arange(0, 3, 0.1)))
    for number, view in enumerate(views):
        rows = np.zeros((len(view.keypoints), count, 3))
        for row, name in enumerate(order.split()):
            rows[:, row] = 0 if name == "-" else view.keypoints[:, COCO17.joints.index(name)]
        people = [{"pose_keypoints_2d": person.ravel().tolist()} for person in rows]
        (folder / f"{number}.json").write_text(json.dumps({"people": people}))
    return openpose.FrameFiles(folder), views[-1].keypoints


@pytest.mark.parametrize("simulation", [WALKERS, AT_A_DESK], ids=["walkers", "at a desk"])
@pytest.mark.parametrize("name", ORDERS)
def test_each_layout_is_known_by_its_count_and_its_bodies(tmp_path, name, simulation):
    files, people = written(tmp_path, name, simulation)
    layout = openpose.layout_in(files)
    joints = [joint for joint in ORDERS[name][1].split() if joint != "-"]
    found = openpose.read(files[-1][1], layout)[:, layout.skeleton.indices(joints)]
    np.testing.assert_array_equal(found, people[:, COCO17.indices(joints)])


def test_a_stated_skeleton_settles_it_in_any_spelling(tmp_path):
    files, _ = written(tmp_path, "body25b")
    assert openpose.layout_in(files, "BODY_25").skeleton.joints[1] == "neck"
    assert openpose.layout_in(files, "Body-25B").skeleton.joints[1] == "left_eye"
    with pytest.raises(InputError, match="25 joints, and COCO-WholeBody has 133"):
        openpose.layout_in(files, "COCO-WholeBody")
    with pytest.raises(InputError, match=r"unknown skeleton 'mpii'.*coco18"):
        openpose.layout_in(files, "mpii")


@pytest.mark.parametrize(("count", "cause"), [(25, "give --skeleton"), (19, r"19 joints, not 17 \(coco17\)")])
def test_rows_that_are_no_known_body_are_refused(tmp_path, count, cause):
    rows = np.random.default_rng(0).uniform([0, 0, 0.5], [500, 500, 1], (20, count, 3))
    people = [{"pose_keypoints_2d": person.ravel().tolist()} for person in rows]
    (tmp_path / "0.json").write_text(json.dumps({"people": people}))
    with pytest.raises(InputError, match=cause):
        openpose.layout_in(openpose.FrameFiles(tmp_path))
