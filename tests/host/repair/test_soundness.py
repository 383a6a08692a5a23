"""`sound` is earned. `python -m benchmarks soundness` makes 500 of these draws."""

import numpy as np
import pytest

from benchmarks import soundness
from steadypose import RigStatus
from steadypose.core.scene import REASONS
from steadypose.fusion.soundness import DOUBTS
from steadypose.runs.verdict import WAYS_OUT, complaint, refusal
from steadypose.simulation import Simulation, crowd, faults, ring_rig

LEFT_FOR_RIGHT, PHANTOMS, ALL_ZOOMED = (301, 453), (13, 231), (90, 305, 397)


@pytest.mark.parametrize("seed", [*range(6), *LEFT_FOR_RIGHT, *PHANTOMS, *ALL_ZOOMED])
def test_no_frame_of_a_rig_with_faults_is_sound_and_wrong(seed):
    assert soundness.wrongly_sound(seed)[1] == 0


def test_sound_rigs_are_called_sound():
    assert np.mean([soundness.sound_share(seed) for seed in range(8)]) >= 0.99


@pytest.mark.parametrize("radius_m", [2, 3])
def test_people_who_hide_each_other_in_a_crowd_are_not_taken_for_duplicates(radius_m):
    simulation = Simulation(ring_rig(4), crowd(20, soundness.SECONDS, radius_m), faults.realistic())
    assert np.mean([it.status == RigStatus.SOUND for it in soundness.fused(simulation)]) >= 0.95


@pytest.mark.parametrize(("seed", "since"), [(90, 1.63), (305, 1.82), (387, None), (397, None)])
def test_a_zoom_of_all_lenses_is_dated_and_stays_right_when_it_is_refined(seed, since):
    simulation = soundness.draw(seed).simulation
    scenes = soundness.fused(simulation)
    events = [event for scene in scenes for event in scene.events if event.camera == "cam0"]
    assert [it.kind for it in events if it.kind != "refined"] == ["repaired"]
    assert events[0].details["since"] == (since and pytest.approx(since, abs=0.3))
    true = simulation.camera_at("cam0", soundness.SECONDS).matrix[0, 0] / simulation.rig["cam0"].matrix[0, 0]
    assert np.cumprod([it.details["zoom"] for it in events]) == pytest.approx(true, rel=0.025)
    assert scenes[-1].status == RigStatus.SOUND


def test_two_cameras_that_are_off_do_not_pass_between_two_doubts():
    scenes = soundness.fused(soundness.draw(171).simulation)
    assert {scene.status for scene in scenes if scene.time < 1.3} == {RigStatus.SOUND}
    assert {scene.status for scene in scenes if scene.time > 2} == {RigStatus.DEGRADED}


@pytest.mark.parametrize(
    ("reasons", "complains", "refuses"),
    [
        ({}, False, False),
        ({"disagreement": 50}, True, False),
        ({"disagreement": 89}, True, False),
        ({"disagreement": 75, "suspect": 25}, True, True),
        ({"disagreement": 5, "suspect": 95}, True, False),
        ({"late": 100}, True, False),
    ],
)
def test_a_run_that_is_not_all_sound_says_why_and_a_hopeless_one_is_refused(reasons, complains, refuses):
    summary = {"frames_by_reason": reasons, "frames_with_detections": 100}
    assert (bool(complaint(summary)), bool(refusal(summary))) == (complains, refuses)


def test_every_reason_has_its_way_out():
    assert set(DOUBTS) <= WAYS_OUT.keys() == REASONS.keys()
