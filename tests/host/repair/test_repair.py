"""The default method in a bare Fuser, on simulated mishaps and on the recorded sets."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import bumps, harmless, knocks
from benchmarks.datasets import dataset
from benchmarks.halls import follow
from steadypose import Fuser, Rig, RigStatus
from steadypose.geometry.camera import rotation_matrix
from steadypose.simulation import Simulation, absent, crowd, faults, hall_rig, mishaps, ring_rig, standing
from steadypose.simulation.scenes import wardrobe
from tests.support import needs_shared

NOISY = (faults.noise(2.0),)
KNOCK = mishaps.knock(1.0, (1, 2, 0))


class Run:
    def __init__(self, cameras, people, seconds, steps=NOISY, clothes=None, repair=True, **happenings):
        rig = ring_rig(cameras) if isinstance(cameras, int) else cameras
        people = crowd(people, seconds) if isinstance(people, int) else people
        self.simulation = Simulation(rig, people, steps, clothes=clothes, mishaps=happenings)
        self.fuser, self.times = Fuser(rig, repair=repair), np.arange(0, seconds, 1 / 30)
        self.scenes = [self.fuser.step(*frame) for frame in self.simulation.frames(self.times)]
        self.events = [event for scene in self.scenes for event in scene.events]

    def story(self):
        return [(event.camera, event.kind) for event in self.events if event.kind != "refined"]

    def first(self, kind):
        return next(event for event in self.events if event.kind == kind)

    def error(self, name):
        """Degrees and metres."""
        ours, true = self.fuser.rig[name], self.simulation.camera_at(name, self.times[-1])
        return np.degrees(ours.angle_to(true)), np.linalg.norm(ours.centre - true.centre)

    def changed(self):
        return {name for name, camera in self.simulation.rig.items() if self.fuser.rig[name] is not camera}


def test_exact_views_give_an_exact_repair():
    assert Run(4, 2, 3, steps=(), cam1=KNOCK).error("cam1")[0] < 0.005


@pytest.mark.parametrize(
    ("cameras", "people", "turn_deg"),
    [(3, 1, (2, 0, 0)), (3, 1, (0, -2, 0)), (4, 3, (2, 0, 0)), (4, 3, (0, -2, 0)), (4, 3, (0, 0, 2))],
)
def test_a_knock_is_named_left_out_and_repaired_and_no_other_camera_moves(cameras, people, turn_deg):
    run = Run(cameras, people, 4, cam1=mishaps.knock(1.0, turn_deg))
    assert run.story() == [("cam1", "suspect"), ("cam1", "repaired")]
    suspect, repaired = run.first("suspect"), run.first("repaired")
    assert suspect.time < 1.5
    assert repaired.time < 2
    between = [scene for scene in run.scenes if suspect.time < scene.time <= repaired.time]
    assert {(scene.status, "cam1" in scene.cameras) for scene in between} == {(RigStatus.DEGRADED, False)}
    assert run.scenes[-1].status == RigStatus.SOUND
    assert repaired.details["solved"] == ["turn"]
    assert repaired.details["turn_deg"] == pytest.approx(2, abs=0.2)
    assert repaired.details["since"] == pytest.approx(1, abs=0.1)
    assert repaired.details["after_px"] < repaired.details["before_px"]
    assert run.error("cam1")[0] < 0.05
    assert run.changed() == {"cam1"}
    assert len({person.id for scene in run.scenes for person in scene.people}) == people


def test_a_roll_that_hardly_moves_the_one_person_in_the_picture_is_repaired_later():
    run = Run(3, 1, 8, cam1=mishaps.knock(1.0, (0, 0, 2)))
    assert run.story() == [("cam1", "suspect"), ("cam1", "repaired")]
    assert run.error("cam1")[0] < 0.2


@pytest.mark.parametrize(("turn_deg", "repaired"), [(0.4, False), (0.9, True)])
def test_only_a_turn_beyond_what_sound_calibrations_have_is_repaired(turn_deg, repaired):
    assert bool(Run(4, 3, 4, cam1=mishaps.knock(0, (turn_deg, 0, 0))).changed()) == repaired


@pytest.mark.parametrize("colours", [False, True])
def test_a_camera_that_has_lost_everyone_finds_them_in_a_crowd(colours):
    steps = (faults.occlusion(), *NOISY, faults.mirroring(0.05), *[faults.colours()] * colours)
    run = Run(5, 8, 3, steps, cam1=mishaps.knock(1.0, (5, 20, 10)))
    assert run.story() == [("cam1", "suspect"), ("cam1", "repaired")]
    assert run.error("cam1")[0] < 0.05


def test_a_calibration_that_has_a_camera_looking_past_everyone_is_repaired():
    true = ring_rig(3)
    fuser = Fuser(bumps.bumped(true, ("cam0",), 40))
    for frame in Simulation(true, crowd(1, 5), NOISY).frames(np.arange(0, 5, 1 / 30)):
        fuser.step(*frame)
    assert np.degrees(fuser.rig["cam0"].angle_to(true["cam0"])) < 0.1


@pytest.mark.parametrize("shift_m", [(0.3, 0, 0), (1.0, -1.0, -0.8)])
def test_a_camera_that_was_carried_gets_a_new_place(shift_m):
    run = Run(5, 2, 6, faults.realistic(), cam1=mishaps.knock(1.0, (6, 8, 0), shift_m))
    degrees, metres = run.error("cam1")
    assert degrees < 0.1
    assert metres < 0.01
    assert run.changed() == {"cam1"}


def test_two_cameras_at_once_and_one_in_a_hall():
    run = Run(5, 3, 3, faults.realistic(), cam1=KNOCK, cam3=mishaps.knock(1.0, (-4, 1, 3)))
    assert run.changed() == {"cam1", "cam3"}
    assert max(run.error("cam1")[0], run.error("cam3")[0]) < 0.05
    hall = Run(hall_rig(16, 14), crowd(20, 2, 6), 2, faults.realistic(), cam5=KNOCK)
    assert hall.story() == [("cam5", "suspect"), ("cam5", "repaired")]


def test_a_knock_in_an_empty_room_is_repaired_when_someone_comes():
    run = Run(4, [absent(crowd(1, 8)[0], 0.8, 5)], 8, cam1=KNOCK)
    assert 5 < run.first("repaired").time < 6
    assert run.error("cam1")[0] < 0.05


def test_slow_sag_never_builds_up():
    run = Run(4, 2, 24, cam1=mishaps.sag((0.1, 0, 0)))
    assert run.changed() == {"cam1"}
    assert run.error("cam1")[0] < 0.8  # of 2.4


@pytest.mark.parametrize("hertz", [1, 3])
def test_a_shaking_camera_is_left_out_until_it_is_calm_and_never_changed(hertz):
    run = Run(4, 3, 11, cam1=mishaps.sway((0.5, 1, 0), hertz, 1, 6))
    assert [kind for camera, kind in run.story() if camera == "cam1" and kind != "undecided"] == [
        "suspect",
        "cleared",
    ]
    assert not any("cam1" in scene.cameras for scene in run.scenes if 2 < scene.time < 6)
    assert run.scenes[-1].status == RigStatus.SOUND
    assert not run.changed()


def test_a_camera_that_is_put_back_is_repaired_again():
    run = Run(4, 2, 8, cam1=mishaps.knock(1.0, (1, 3, 0), until_s=5))
    assert run.story() == [("cam1", "suspect"), ("cam1", "repaired")] * 2
    assert run.error("cam1")[0] < 0.05


@pytest.mark.parametrize("delay_s", [0.025, 0.1, -0.1, 0.3])
def test_a_late_camera_on_one_way_walks_is_given_its_delay_and_keeps_its_pose(delay_s):
    run = Run(4, [harmless.one_way_walks()], 4, cam1=mishaps.late(delay_s))
    assert "repaired" not in dict(map(reversed, run.story()))
    assert run.first("delayed").camera == "cam1"
    assert run.fuser.health()["cam1"].delay_s == pytest.approx(delay_s, abs=0.005)
    assert run.error("cam1") == pytest.approx((0, 0), abs=1e-9)


@pytest.mark.parametrize("seed", [2, 17, 23, 31])
def test_a_glance_at_a_late_camera_is_not_taken_for_a_turn(seed):
    kinds, delay_s = harmless.watch("a late camera", 6, seed)
    assert "repaired" not in kinds
    assert delay_s == pytest.approx(0.1, abs=0.005)


def test_a_camera_that_is_both_late_and_turned_from_the_start_is_mended_in_both():
    run = Run(4, 2, 8, cam1=mishaps.together(mishaps.late(0.1), mishaps.knock(0, (1, 1, 0))))
    assert run.fuser.rig["cam1"].delay == pytest.approx(0.1, abs=0.005)
    assert run.error("cam1")[0] < 0.1


def test_a_late_camera_can_still_be_knocked():
    run = Run(4, 3, 7, cam1=mishaps.together(mishaps.late(0.1), mishaps.knock(4, (1, 2, 0))))
    assert run.story() == [("cam1", "delayed"), ("cam1", "suspect"), ("cam1", "repaired")]
    assert run.error("cam1")[0] < 0.1


def on_one_truss(at_s):
    turn = rotation_matrix([0, 0, 0.06])
    return lambda camera, time: (
        camera.posed(camera.rotation @ turn.T, turn @ camera.centre + [0.6, 0, 0]) if time >= at_s else camera
    )


@pytest.mark.parametrize(
    ("cameras", "people", "happenings"),
    [
        (2, 2, {"cam1": mishaps.knock(1.0, (4, 2, 0))}),
        (
            5,
            2,
            {"cam0": mishaps.knock(1.0, (3, 2, 0)), "cam1": KNOCK, "cam3": mishaps.knock(1.0, (-4, 1, 3))},
        ),
        (5, 2, dict.fromkeys(["cam0", "cam1", "cam2"], on_one_truss(1.0))),
        (4, [standing()], {"cam1": KNOCK}),
    ],
    ids=["two cameras", "most of the rig", "most of the rig as one", "one person standing still"],
)
def test_where_the_culprit_cannot_be_known_it_says_so_and_changes_nothing(cameras, people, happenings):
    run = Run(cameras, people, 4, **happenings)
    assert run.first("undecided").details["reason"]
    assert run.scenes[-1].status != RigStatus.SOUND
    assert not run.changed()


def test_a_camera_that_points_at_the_ceiling_is_reported():
    run = Run(4, 1, 13, cam1=mishaps.knock(1.0, (-70, 0, 0), until_s=12))
    assert run.story() == [("cam1", "blocked"), ("cam1", "cleared")]


def test_without_repair_a_knocked_camera_is_only_left_out():
    run = Run(4, 2, 3, repair=False, cam1=KNOCK)
    assert run.story() == [("cam1", "suspect")]
    assert run.fuser.health()["cam1"].state == "suspect"
    assert follow(run.scenes, run.simulation.truth(run.times))[1][45:].mean() < 0.012


def test_a_calibration_from_outside_takes_effect_and_restores_trust():
    run = Run(4, 2, 2, repair=False, cam1=KNOCK)
    run.fuser.recalibrate(run.simulation.camera_at("cam1", 2))
    scene = run.fuser.step(*next(run.simulation.frames(np.array([2.0]))))
    assert scene.status == RigStatus.SOUND


@pytest.mark.parametrize("name", harmless.SITUATIONS)
def test_situations_that_invite_a_false_repair_get_none(name):
    assert "repaired" not in harmless.watch(name, 40, seed=1)[0]


def test_a_repair_does_not_depend_on_the_cameras_names_or_order():
    run = Run(4, 2, 2.5, clothes=wardrobe(2), cam1=KNOCK)
    aliases = dict(zip(reversed(list(run.simulation.rig)), "zaqb", strict=True))
    fuser = Fuser(Rig(replace(run.simulation.rig[name], name=alias) for name, alias in aliases.items()))
    for time, views, _ in run.simulation.frames(run.times):
        scene = fuser.step(time, {aliases[name]: view for name, view in views.items()})
    np.testing.assert_array_equal(fuser.rig[aliases["cam1"]].rotation, run.fuser.rig["cam1"].rotation)
    np.testing.assert_equal(scene.people, run.scenes[-1].people)


@needs_shared
@pytest.mark.parametrize("name", ["shelf", "campus"])
def test_the_recorded_rigs_are_left_alone(name):
    assert not any(scene.events for scene in dataset(name).fuse().values())


@needs_shared
@pytest.mark.parametrize(
    ("name", "angle", "cameras"),
    [("shelf", 3, ("cam1", "cam3")), ("shelf", 30, ("cam0", "cam4")), ("campus", 1, ("cam1",))],
)
def test_a_bumped_calibration_costs_under_two_points(name, angle, cameras):
    sound, bumped = (bumps.attempt(bumps.BumpTrial(name, "default", a, cameras)).pcp for a in (0, angle))
    assert bumped > sound - 2


@needs_shared
@pytest.mark.parametrize("camera", ["cam0", "cam1", "cam2"])
def test_a_turn_is_repaired_within_a_second_of_a_lone_walk_that_a_mirror_fits_almost_as_well(camera):
    campus = dataset("campus")
    scenes = list(campus.fuse(bumps.bumped(campus.rig, (camera,), 3)).values())
    events = [(event.kind, event.camera) for scene in scenes[:25] for event in scene.events]
    assert events == [("suspect", camera), ("repaired", camera)]


@needs_shared
def test_on_shelf_a_slight_roll_is_repaired_within_a_second_and_a_carried_camera_is_placed():
    outcome = knocks.knock("shelf", "cam2", np.array([0, 0, 2.0]))
    assert outcome.flagged_s <= 0.5
    assert outcome.repaired_s <= 1
    assert outcome.error_deg <= 0.5
    assert outcome.switches == outcome.others_repaired == 0
    degrees, centimetres = knocks.carry("cam1", np.array([1.0, 0, 0]))
    assert degrees <= 0.7
    assert centimetres <= 6
