"""Calibrating afresh: poses from people, and the world frame."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import repair
from benchmarks.report import Report
from steadypose import InputError, Rig
from steadypose.calibrate.extrinsics import sampled, solve_extrinsics
from steadypose.calibrate.floor import find_floor
from steadypose.calibrate.pairing import unknown_lens
from steadypose.calibrate.survey import between_cameras
from steadypose.core.scene import Instant
from steadypose.simulation import Simulation, crowd, faults, mishaps, ring_rig, standing, walk
from tests.host.calibrate.rigs import PLATE, RIG, errors, marks_csv
from tests.support import assert_refused, cli, needs_shared, write_openpose


def solve(simulation, seconds=4):
    instants = (Instant(*frame, {}) for frame in simulation.frames(np.arange(0, seconds, 1 / 30)))
    return solve_extrinsics(simulation.rig, simulation.skeleton, sampled(instants))


def aligned_errors(rig, true):
    return errors(rig, true, between_cameras([(rig[name], true[name]) for name in true]))


def test_exact_views_give_exact_poses():
    assert (aligned_errors(solve(Simulation(RIG, crowd(2, 4))).rig, RIG) < (0.01, 0.001)).all()


@pytest.mark.parametrize(
    ("rig", "people"),
    [(ring_rig(2), 1), (ring_rig(4, 3.5, "fisheye"), 2), (ring_rig(5, lens="distorted"), 5)],
)
def test_poses_and_the_floor_are_found_through_every_fault(rig, people):
    solution = solve(Simulation(rig, crowd(people, 4), faults.realistic()))
    assert (aligned_errors(solution.rig, rig) < (0.15, 0.01)).all()
    floor, change = (
        find_floor(solution.evidence, solution.rig),
        between_cameras([(solution.rig[name], rig[name]) for name in rig]),
    )
    assert np.degrees(np.arccos((change.rotation @ floor.up)[2])) < 0.5
    assert abs(change.points(floor.origin)[2]) < 0.02


@pytest.mark.parametrize(
    ("simulation", "cause"),
    [
        (Simulation(RIG, [standing()], [faults.noise(2)]), "standing still"),
        (Simulation(RIG, []), "no two cameras agree"),
        (Simulation(RIG, crowd(1, 4), [faults.covered("cam2", 1.0)]), "cam2 saw none"),
        (
            Simulation(ring_rig(2, 40), [walk([0, 4], [[0, 0], [0.5, 0]])], [faults.noise(2)]),
            "fixes cam. only|no two",
        ),
    ],
    ids=["still", "empty", "covered", "distant"],
)
def test_a_take_that_cannot_fix_the_cameras_is_refused(simulation, cause):
    with pytest.raises(InputError, match=cause):
        solve(simulation)


def test_a_take_without_feet_leaves_the_floor_undetermined():
    legless = Simulation(RIG, crowd(2, 4), [lambda shots, _: shots.hiding(np.arange(17) >= 15)])
    solution = solve(legless)
    floor = find_floor(solution.evidence, solution.rig)
    assert (floor.has_feet, floor.is_fixed) == (False, False)


def test_a_long_take_is_sampled_from_end_to_end_in_bounded_clips():
    views = {"a": np.ones((1, 17, 3)), "b": np.ones((1, 17, 3))}
    times = [instant.time for instant in sampled(Instant(n / 60, views, {}, {}) for n in range(60_000))]
    assert 200 <= len(times) <= 400
    assert times[-1] > 850
    assert np.median(np.diff(times)) == pytest.approx(1 / 30)


def test_the_commands_lead_from_lenses_to_a_surveyed_frame_that_calibrating_again_keeps(tmp_path):
    lenses, first, lab, again = (tmp_path / f"{name}.toml" for name in ("lenses", "first", "lab", "again"))
    RIG.save(lenses)
    lenses.write_text(lenses.read_text().replace("rotation", "unused").replace("translation", "ignored"))
    scene = Simulation(RIG, [walk([0, 2, 4], [[-2, 0], [0, 1], [1, -1]], 1.9)], [faults.noise(2)])
    write_openpose(tmp_path / "take", scene, np.arange(0, 4, 1 / 30))

    def calibrate(take, intrinsics, out, *options):
        return cli(
            "calibrate", tmp_path / take, "--intrinsics", intrinsics, "--out", out, "--fps", 30, *options
        )

    result = calibrate("take", lenses, first, "--height", 1.9)
    assert "given body height" in result.stdout
    assert "cam3 has a median error" in result.stdout
    heights = [camera.centre[2] for camera in Rig.load(first).values()]
    np.testing.assert_allclose(heights, [camera.centre[2] for camera in RIG.values()], atol=0.06)
    assert_refused(calibrate("take", lenses, first), "--overwrite")
    assert (
        "7 m from cam0"
        in calibrate("take", lenses, first, "--overwrite", "--distance", "cam0", "CAM1", 7).stdout
    )
    assert np.linalg.norm(Rig.load(first)["cam0"].centre - Rig.load(first)["cam1"].centre) == pytest.approx(7)

    (tmp_path / "plate.csv").write_text(marks_csv(RIG, 3 * PLATE))
    assert cli("rig", "align", first, tmp_path / "plate.csv", "--out", lab).returncode == 0
    assert (errors(Rig.load(lab)) < (0.2, 0.02)).all()

    moved = replace(scene, mishaps={"cam2": mishaps.knock(0, (3, 5, 0), (0.5, 0, 0))})
    write_openpose(tmp_path / "later", moved, np.arange(0, 4, 1 / 30))
    assert "carried over by cam0, cam1, cam3" in calibrate("later", lab, again).stdout
    assert (errors(Rig.load(again), RIG.with_cameras([moved.camera_at("cam2", 0)])) < (0.3, 0.03)).all()
    assert Rig.load(again).surveyed


@needs_shared
def test_shelf_is_calibrated_within_its_targets():
    repair.calibration_from_people(report := Report())
    reached = [it.is_reached for it in report.lines if "seconds" not in it.name]
    assert reached == [True] * 4


def test_unknown_lenses_are_found_through_pixels_that_are_not_square():
    squeezed = Rig(
        replace(it, size=(1440, 1080), matrix=np.diag([0.75, 1, 1]) @ it.matrix) for it in RIG.values()
    )
    simulation = Simulation(squeezed, crowd(2, 6), [faults.noise(1)])
    instants = sampled(Instant(*frame, {}) for frame in simulation.frames(np.arange(0, 6, 1 / 30)))
    lenses = Rig(unknown_lens(name, (1440, 1080), 4 / 3) for name in RIG)
    found = solve_extrinsics(lenses, simulation.skeleton, instants, RIG).rig
    assert found["cam1"].matrix.diagonal() == pytest.approx(squeezed["cam1"].matrix.diagonal(), rel=0.01)
