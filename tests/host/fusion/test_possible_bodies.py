"""The tracker reports no body that cannot be: twisted, jumping, in two places, or in a mirror."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.people import RATE, fused
from steadypose import Fuser
from steadypose.simulation import Simulation, absent, faults, reflected, ring_rig, standing, walk
from steadypose_proto.skeletons import COCO17

RIG = ring_rig()
FRONT = ring_rig(8).only([name for name, it in ring_rig(8).items() if it.centre[0] < 0.5])
WALKER = walk([-1, 5], [(-1.5, -1.5), (0.5, 1.5)])
ARMS = list(range(5, 11))
SAME_CLOTHES = np.full((2, 2, 3), 120.0)


def tracks(scenes):
    return np.array([scene.people[0].joints for scene in scenes])


@pytest.mark.parametrize("misled", [2, 3, 4])
def test_views_that_exchange_only_the_arms_never_turn_the_shoulders_backwards(misled):
    def arms_exchanged(shots, _):
        keypoints = shots.keypoints.copy()
        if int(shots.camera.name[-1]) < misled:
            during = np.ix_(shots.times > 1, [0], ARMS)
            keypoints[during] = keypoints[np.ix_(shots.times > 1, [0], np.take(COCO17.mirror, ARMS))]
        return replace(shots, keypoints=keypoints)

    joints = tracks(fused(Simulation(RIG, [WALKER], [faults.noise(1.0), arms_exchanged]), 3)[0])
    assert (((joints[:, 5] - joints[:, 6]) * (joints[:, 11] - joints[:, 12])).sum(axis=1) > 0).all()


def test_a_wrist_that_all_views_put_elsewhere_glides_there():
    def jumping(at):
        joints = WALKER(at)
        joints[at > 1, 9, 2] += 0.9
        return joints

    wrists = tracks(fused(Simulation(RIG, [jumping]), 2)[0])[:, 9]
    assert np.linalg.norm(np.diff(wrists, axis=0), axis=1).max() * RATE < 15
    assert wrists[-1, 2] > wrists[0, 2] + 0.6


def test_a_throw_at_twenty_metres_a_second_is_followed():
    def throwing(at):
        joints = standing()(at)
        angles = 36 * np.cumsum(np.interp(at, [0.5, 0.8], [0, 1])) / 240  # The arm whirls at 36 rad/s.
        for joint, radius in ((7, 0.29), (9, 0.55)):
            joints[:, joint] = joints[:, 5] + radius * np.column_stack(
                [np.sin(angles), 0 * at, -np.cos(angles)]
            )
        return joints

    times, fuser = np.arange(240) / 240, Fuser(RIG)
    truth = throwing(times)
    views = Simulation(RIG, [lambda at: truth[np.rint(at * 240).astype(int)]]).frames(times)
    wrists = tracks([fuser.step(*it) for it in views])[:, 9]
    assert np.linalg.norm(wrists - truth[:, 9], axis=1).max() < 0.12


def test_a_team_mate_who_turns_up_too_far_away_is_someone_else():
    people = [absent(standing((-3, 0)), 1, 9), absent(standing((3, 0)), -9, 1.9)]
    steps = [faults.noise(1.0), faults.colours()]
    scenes, _ = fused(Simulation(ring_rig(6, 9), people, steps, clothes=SAME_CLOTHES), 3)
    assert [person.id for person in scenes[-1].people] == [2]


@pytest.mark.parametrize("colours", [[], [faults.colours()]])
def test_a_mirror_wall_gives_no_second_person(colours):
    people = [WALKER, reflected(WALKER, 0.0, 1.2)]
    scenes, truth = fused(Simulation(FRONT, people, [faults.noise(2.0), *colours], clothes=SAME_CLOTHES), 4)
    assert {person.id for scene in scenes for person in scene.people} == {1}
    assert np.abs(tracks(scenes) - truth[:, 0]).mean() < 0.02
    assert {scene.status.value for scene in scenes[RATE:]} == {"sound"}


@pytest.mark.parametrize(("rig", "clothes"), [(RIG, SAME_CLOTHES), (FRONT, None)])
def test_a_partner_who_mirrors_someone_is_a_person_by_a_camera_behind_them_or_by_their_clothes(rig, clothes):
    people = [WALKER, reflected(WALKER, 0.0, 1.2)]
    scenes, _ = fused(Simulation(rig, people, [faults.noise(2.0), faults.colours()], clothes=clothes), 4)
    assert np.mean([len(scene.people) == 2 for scene in scenes]) > 0.97


def test_twins_who_stand_face_to_face_are_both_reported_within_a_second():
    people = [standing(), reflected(standing(), 0.0, 0.8)]
    scenes, _ = fused(Simulation(FRONT, people, [faults.noise(0.5)]), 3)
    assert {len(scene.people) for scene in scenes[RATE:]} == {2}
