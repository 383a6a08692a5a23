"""Any world is levelled where upright people fix it, and never called z up where they do not."""

from functools import cache

import numpy as np
import pytest

from steadypose import Rig
from steadypose.calibrate.world import World, world_of
from steadypose.core.scene import Instant
from steadypose.geometry.camera import rotation_matrix
from steadypose.geometry.registration import Similarity
from steadypose.offline.take_files import TakeFiles
from steadypose.simulation import Simulation, crowd, faults, seated
from steadypose_proto.skeletons import HALPE26
from tests.host.calibrate.rigs import RIG


@cache
def seen(*, walking=True):
    people, hidden = (crowd(2, 5), []) if walking else ([seated()], [faults.legs_hidden()])
    simulation = Simulation(RIG, people, [faults.bias(), faults.noise(2), *hidden], skeleton=HALPE26)
    return [Instant(*frame, {}) for frame in simulation.frames(np.arange(0, 4, 0.1))]


def tilted(turn_deg, unit_m=1.0):
    return RIG.moved(Similarity(rotation_matrix(np.radians(turn_deg)), np.array([1, -2, 3]), 1 / unit_m))


@pytest.mark.parametrize(("turn_deg", "unit_m"), [((9, 0, 0), 1), ((40, 30, 10), 0.001), ((0, 125, 0), 0.01)])
def test_a_tilted_world_gets_z_up_and_its_floor_at_height_0(turn_deg, unit_m):
    world = world_of(theirs := tilted(turn_deg, unit_m), seen)
    for name, camera in world.applied(theirs).items():
        assert np.degrees(np.arccos(camera.rotation[:, 2] @ RIG[name].rotation[:, 2])) < 1.5
        assert camera.centre[2] == pytest.approx(RIG[name].centre[2], abs=0.12)
    assert World.of_summary(world.summary()).applied(theirs).digest == world.applied(theirs).digest


def test_a_stated_axis_a_surveyed_frame_and_a_slight_tilt_stay_as_they_are():
    steep, slight = tilted((20, 0, 0)), tilted((3.5, 0, 0))
    for rig, up in ((steep, "z"), (Rig(steep.values(), surveyed=True), None), (slight, None)):
        assert world_of(rig, seen, up=up).applied(rig).digest == rig.digest


def test_a_tilted_world_in_which_nobody_stands_is_not_called_z_up():
    assert world_of(tilted((25, 20, 0)), lambda: seen(walking=False)).summary()["up"] is None
    assert world_of(RIG, lambda: seen(walking=False)).summary()["up"] == "z"


@pytest.mark.parametrize("turn_deg", [(0, 1.5, 0), (0, -1.5, 0), (1.5, 0, 0)])
def test_people_who_lean_on_real_video_do_not_tilt_a_world_that_is_nearly_level(footage, turn_deg):
    rig, turn = Rig.load(footage / "Calib.qca.txt"), rotation_matrix(np.radians(turn_deg))
    instants = [it for _, it in TakeFiles(footage, None).detect(rig).instants()]
    assert world_of(rig.moved(Similarity(turn, np.zeros(3))), lambda: instants).level.tilt_deg == 0
