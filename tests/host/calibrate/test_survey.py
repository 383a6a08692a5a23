"""The world frame from surveyed points."""

import numpy as np
import pytest

from steadypose import InputError, Rig
from steadypose.calibrate.survey import check_size, onto, survey
from steadypose.formats import points
from steadypose.formats.tables import LENGTHS
from steadypose.geometry.registration import Similarity
from steadypose.simulation import mishaps, ring_rig
from tests.host.calibrate.rigs import ELSEWHERE, PLATE, RIG, errors, marks_csv
from tests.support import assert_refused, cli


def test_a_frame_is_lost_once_most_cameras_have_moved():
    rig = RIG.with_cameras(mishaps.knock(0, (4 * n, 5, 0))(RIG[f"cam{n}"], 0) for n in range(3))
    with pytest.raises(InputError, match="--new-frame"):
        onto(rig.moved(ELSEWHERE), RIG)


@pytest.mark.parametrize(
    "saved",
    [
        str,
        lambda text: "\ufeff\n" + text.upper().replace("\n", "\r\n\r\n"),
        lambda text: text.replace(",", ";").replace(".", ","),
    ],
)
def test_surveyed_points_restore_the_frame_exactly_however_their_table_is_saved(tmp_path, saved):
    (tmp_path / "plate.csv").write_text(saved(marks_csv(RIG)), "utf-8")
    rig = RIG.moved(ELSEWHERE)
    assert (
        errors(rig, RIG, survey(rig, points.read(tmp_path / "plate.csv")[0]).change) < (0.01, 0.002)
    ).all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (marks_csv(RIG, PLATE[:2]), "three points"),
        (marks_csv(RIG, PLATE * [1, 0, 0] + np.arange(4)[:, None] * [1, 0, 0]), "one line"),
        (marks_csv(RIG).replace("0.6,0.4", "0.9,0.4"), "from where it is seen"),
        (marks_csv(RIG).replace("x,y", "y,x"), "right-handed"),
        (marks_csv(RIG).replace("cam2", "left"), "no camera left"),
        (marks_csv(RIG).replace("0.6,0.4", "0,6,0.4"), "line 10"),
        ("x,y,z\n0,0,0", "columns"),
    ],
    ids=["two", "line", "mistyped", "left-handed", "stranger", "comma", "header"],
)
def test_points_that_cannot_set_a_frame_are_refused(tmp_path, text, cause):
    (tmp_path / "plate.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        survey(RIG, points.read(tmp_path / "plate.csv")[0])


def test_a_table_may_have_titles_and_an_ambiguous_comma_is_refused(tmp_path):
    (path := tmp_path / "points.csv").write_text(
        "sep=;\nLab 2, plate\n\nX;Y;Z;Camera;U;V\n0,6;0;0;a;1,032;7\n"
    )
    assert points.read(path)[0] == [points.Mark((0.6, 0, 0), "a", (1.032, 7))]
    path.write_text('x,y,z,camera,u,v\n0.6,0,0,a,"1,032",7\n')
    with pytest.raises(InputError, match="line 2, column u: '1,032'"):
        points.read(path)[0]


def test_points_in_millimetres_need_their_unit_and_then_give_metres(tmp_path):
    rig, table, out = (tmp_path / name for name in ("rig.toml", "plate.csv", "lab.toml"))
    RIG.moved(ELSEWHERE).save(rig)
    text = marks_csv(RIG).replace("0.6,", "600,").replace("0.4,", "400,")
    table.write_text(text)
    assert_refused(cli("rig", "align", rig, table, "--out", out), "plate.csv", "x (mm), y (mm), z (mm)")
    assert not out.exists()
    table.write_text(text.replace("x,y,z", "x (mm),y (mm),z (mm)"))
    assert cli("rig", "align", rig, table, "--out", out).returncode == 0
    assert (errors(Rig.load(out)) < (0.01, 0.002)).all()


@pytest.mark.parametrize("unit", ["cm", "mm", "in"])
@pytest.mark.parametrize("radius_m", [0.8, 5])
def test_no_smaller_unit_passes_for_metres(unit, radius_m):
    with pytest.raises(InputError, match="state their unit"):
        check_size(
            ring_rig(4, radius_m), Similarity(np.eye(3), np.zeros(3), 1 / LENGTHS[unit]), in_metres=False
        )
