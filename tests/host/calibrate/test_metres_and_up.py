"""Up, the floor, the scale and the axes, for people who are not one upright adult on a flat floor."""

import numpy as np
import pytest

import steadypose
from benchmarks.exporting.readers import read_bvh
from benchmarks.exporting.takes import acrobat
from benchmarks.feedback import sample_take
from steadypose import InputError, Rig
from steadypose.calibrate import gravity
from steadypose.calibrate.bodies import Bodies
from steadypose.calibrate.floor import find_floor
from steadypose.calibrate.survey import between_cameras
from steadypose.calibrate.world import world_of
from steadypose.core.scene import Instant
from steadypose.geometry.camera import rotation_matrix
from steadypose.geometry.humanoid import TOES
from steadypose.geometry.kinematics import turn, unit
from steadypose.repair.evidence import retrack
from steadypose.simulation import Simulation, faults, seated, standing, walk
from steadypose.timing.intake import SKELETON
from steadypose_proto.skeletons import HALPE26
from tests.host.calibrate.rigs import RIG
from tests.host.outputs.people import TIMES, strider, write_people
from tests.support import assert_refused, cli, write_openpose

UP = np.array([0, 0, 1.0])
LINE = walk([0, 5], [(-2, 0), (2, 0)])
ROUND = walk([0, 1.5, 3, 4.5, 6], [(-1.5, -1), (1, -1.2), (1.4, 1), (-1, 1.3), (-1.5, -1)], 1.8)
OPTIONS = {"fps": 25, "size": "1920x1080"}


def degrees_off(direction):
    return np.degrees(np.arccos(min(direction @ UP, 1)))


def on_ground(motion, ground):
    def moved(at):
        joints = motion(at)
        return joints + ground(joints[:, 19, 0])[:, None, None] * UP

    return moved


def stooped(at):
    joints = ROUND(at)
    hips, upper = joints[:, 19:20], [*range(11), 17, 18]
    lefts = unit(joints[:, 11] - joints[:, 12])
    joints[:, upper] = hips + (joints[:, upper] - hips) @ np.array(
        [rotation_matrix(0.55 * it).T for it in lefts]
    )
    return joints


def rolled(at):
    path, sitting = ROUND(at), seated()(0 * at)
    lefts = path[:, 11] - path[:, 12]
    turns = turn(2, np.arctan2(-lefts[:, 0], lefts[:, 1]))
    return sitting @ turns.swapaxes(1, 2) + path[:, 19:20] * [1, 1, 0]


def one_legged(shots, _):
    return shots.hiding(np.isin(np.arange(len(HALPE26)), [15, 20, 22, 24]))


def instants(motion, *steps, seconds=5.0):
    simulation = Simulation(RIG, [motion], [faults.bias(), faults.noise(2), *steps], skeleton=HALPE26)
    return [Instant(*frame, {}) for frame in simulation.frames(np.arange(0, seconds, 1 / 30))]


STAIRS = on_ground(LINE, lambda x: 0.17 * np.floor((x + 1) / 0.29).clip(0, 7))
RAMP = on_ground(LINE, lambda x: 0.12 * (x + 2))


@pytest.mark.parametrize("motion", [STAIRS, RAMP], ids=["stairs", "ramp"])
def test_a_true_calibration_is_not_levelled_to_a_slope(motion):
    seen = instants(motion)
    assert world_of(RIG, lambda: seen).applied(RIG).digest == RIG.digest


@pytest.mark.parametrize(
    ("motion", "steps", "is_flat"),
    [
        (STAIRS, (), False),
        (RAMP, (), False),
        (stooped, (), True),
        (rolled, (), True),
        (ROUND, (one_legged,), True),
    ],
    ids=["stairs", "ramp", "stooped", "wheelchair", "one foot"],
)
def test_up_is_within_its_bound_for_a_clinics_users(motion, steps, is_flat):
    floor = find_floor(retrack(RIG, HALPE26, instants(motion, *steps)).evidence(), RIG)
    assert degrees_off(floor.up) < min(floor.tilt_deg, 3)
    assert (floor.is_fixed, floor.is_flat) == (True, is_flat)
    assert abs(floor.origin[2]) < 0.08


@pytest.mark.parametrize("understated", [1, 2, 3])
def test_the_bound_on_up_holds_if_its_witnesses_err_more_than_they_claim(understated):
    rng, claimed, holds = np.random.default_rng(understated), np.full(12, np.radians(2)), []
    for headings in rng.uniform(0, 2 * np.pi, (200, len(claimed))):
        level = np.column_stack([np.cos(headings), np.sin(headings), rng.normal(0, understated * claimed)])
        up = gravity.up_by([gravity.Testimony(unit(level), claimed)], UP)
        holds.append(degrees_off(up.direction) < up.scatter * up.bound_deg)
    assert np.mean(holds) > 0.9


def test_up_from_keypoints_alone_is_within_its_bound_on_real_footage_with_rolled_cameras():
    take = sample_take("two-people", guidance=False)
    evidence = retrack(take.rig, SKELETON, [it for _, it in take.instants()]).evidence()
    floor = find_floor(evidence, take.rig)
    assert degrees_off(floor.up) < floor.tilt_deg


def test_feet_on_a_level_floor_put_a_wrong_guess_right():
    ankles, guess = (
        np.random.default_rng(0).normal(0, [1.5, 1.5, 0.01], (300, 3)),
        unit(np.array([0.05, 0, 1])),
    )
    assert degrees_off(gravity.up_by([gravity.by_feet(ankles, guess, 1.7)], guess).direction) < 0.2


def test_a_jump_shows_up_and_a_walk_does_not():
    guess = unit(np.array([0.15, 0, 1]))
    for motion, jumps in ((acrobat(0.6), True), (LINE, False)):
        bodies = Bodies.of(retrack(RIG, HALPE26, instants(motion, seconds=2.5)).evidence())
        testimony = gravity.by_falls([bodies], guess, 1.7)
        assert bool(len(testimony.directions)) == jumps
        assert (degrees_off(gravity.up_by([testimony], guess).direction) < 3) == jumps


@pytest.mark.parametrize("uprights", [0, 25])
def test_upright_lines_show_up_among_others_that_lie_any_way(uprights):
    rng, guess = np.random.default_rng(uprights), unit(np.array([0.06, -0.08, 1]))
    starts = rng.uniform([4, -3, -1], [8, 3, 1], (200 + uprights, 3))
    ways = np.concatenate([unit(rng.normal(size=(200, 3))), np.tile(UP, (uprights, 1))])
    ends = unit(np.stack([starts, starts + ways], axis=1)) + rng.normal(0, 3e-4, (len(starts), 2, 3))
    testimony = gravity.by_lines(ends, 1e-3, guess)
    assert bool(len(testimony.directions)) == bool(uprights)
    assert (degrees_off(gravity.up_by([testimony], guess).direction) < 1) == bool(uprights)


@pytest.fixture(scope="module")
def take(tmp_path_factory):
    """An adult of 1.8 m walks, and a child of 1.2 m stands by."""
    scene = Simulation(RIG, [ROUND, standing((0, 0), 1.2)], [faults.noise(2)])
    return write_openpose(
        tmp_path_factory.mktemp("take"), scene, np.arange(0, 6, 1 / 25), dict.fromkeys(RIG, HALPE26)
    )


def size_of(results):
    return 1 / between_cameras([(results.rig[name], RIG[name]) for name in RIG]).scale


def child_in(results):
    return min(results.people.values(), key=lambda it: np.nanmax(it.joints[..., 2])).id


@pytest.fixture(scope="module")
def assumed(take, tmp_path_factory):
    return steadypose.process(take, tmp_path_factory.mktemp("assumed"), **OPTIONS)


def test_a_height_is_the_main_subjects_or_that_of_the_person_named(take, assumed, tmp_path):
    main = steadypose.process(take, tmp_path / "main", height=1.8, **OPTIONS)
    assert size_of(main) == pytest.approx(1, abs=0.03)
    assert main.summary["measured_person"] == 3 - child_in(main)
    child = child_in(assumed)
    result = cli(
        "process",
        take,
        "--fps",
        25,
        "--size",
        "1920x1080",
        "--height",
        f"{child}=1,2",
        "--out",
        tmp_path / "named",
    )
    assert f"person {child}'s" in result.stdout
    assert size_of(steadypose.load(tmp_path / "named")) == pytest.approx(1, abs=0.03)
    with pytest.raises(InputError, match="names person 7, and those who were measured are 1, 2"):
        steadypose.process(take, tmp_path / "nobody", height={7: 1.8}, **OPTIONS)


@pytest.mark.parametrize("height", ["180", "2=", "Ada=1.8", "0=1.8", "nan", {1: 1.8, 2: 1.2}])
def test_a_height_that_is_none_is_refused(take, tmp_path, height):
    with pytest.raises(InputError, match="--height takes one person's"):
        steadypose.process(take, tmp_path, height=height, **OPTIONS)


def test_an_assumed_scale_is_said_by_exports_the_report_and_the_next_take(take, assumed, tmp_path):
    later = steadypose.process(take, tmp_path, calibration=assumed.path / "calibration.toml", fps=25)
    for run in (assumed.path, later.path):
        assert (
            "an assumed height of 1.7 m" in cli("export", run, "--format", "gait", "--format", "mot").stderr
        )
        assert "an assumed height" in (run / "export/person-1.mot").read_text().partition("endheader")[0]
        cli("report", run)
        assert "an assumed height" in (run / "report.html").read_text()


def test_y_runs_as_the_subject_faces_or_walks_or_x_points_at_a_camera(tmp_path):
    heading = turn(2, 0.7)

    def sideways(at):
        """They face along the turned x axis, and drift mostly along its y."""
        return (strider(at) * [1, 1, 1] + np.outer(at, [-0.9, 0.8, 0])[:, None] - [0.5, 2, 0]) @ heading.T

    RIG.save(lenses := tmp_path / "lenses.toml")
    take = write_openpose(
        tmp_path / "take", Simulation(RIG, [sideways], [faults.noise(1)]), np.arange(0, 5, 1 / 25)
    )

    def change(*options):
        cli(
            "calibrate",
            take,
            "--intrinsics",
            lenses,
            "--fps",
            25,
            "--out",
            tmp_path / "rig.toml",
            "--overwrite",
            *options,
        )
        found = Rig.load(tmp_path / "rig.toml")
        return found, between_cameras([(found[name], RIG[name]) for name in RIG])

    assert change()[1].rotation[:, 1] == pytest.approx(heading[:, 0], abs=0.05)
    _, to_truth = change("--axes", "Walk", "--floor", 0.2)
    assert to_truth.rotation[:, 1] == pytest.approx(heading @ unit(np.array([0.19, 0.8, 0])), abs=0.05)
    assert to_truth.points(np.array([0, 0, 0.2]))[2] == pytest.approx(0, abs=0.03)
    assert change("--axes", "cam2")[0]["cam2"].centre[:2] == pytest.approx([5, 0], abs=1.0)
    assert_refused(
        cli(
            "calibrate", take, "--intrinsics", lenses, "--fps", 25, "--out", tmp_path / "x", "--axes", "north"
        ),
        "north",
    )


def test_a_bystander_under_the_floor_does_not_make_the_others_float(tmp_path):
    write_people(tmp_path, {1: strider(TIMES), 2: np.add(strider(TIMES), [0, 4, -0.2])})
    for options in (["--person", 1], []):
        cli("export", tmp_path, "--format", "bvh", "--overwrite", *options)
        for file in tmp_path.glob("export/*.bvh"):
            assert read_bvh(file)[0][:, TOES, 2].min() == pytest.approx(0, abs=0.005)
    assert len(list(tmp_path.glob("export/*.bvh"))) == 2
