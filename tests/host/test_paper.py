import numpy as np
import pytest

from benchmarks import bumps
from benchmarks.halls import follow
from steadypose import InputError
from steadypose.paper import METHODS, PaperFuser
from steadypose.simulation import Simulation, crowd, faults, ring_rig
from steadypose_proto.skeletons import COCO17
from tests.support import needs_shared

TIMES = np.arange(0, 0.3, 1 / 30)
SCENE = Simulation(ring_rig(4, lens="distorted"), crowd(3, 1), [faults.colours()])


def fuse(method, rig=SCENE.rig):
    fuser = PaperFuser(rig, COCO17, method)
    return fuser, [fuser.step(*frame) for frame in SCENE.frames(TIMES)]


@pytest.mark.parametrize("method", METHODS)
def test_exact_views_give_exact_people_who_keep_their_numbers(method):
    scenes = fuse(method)[1]
    ids, errors = follow(scenes, SCENE.truth(TIMES))
    assert errors.max() < 0.001
    assert (ids == ids[0]).all()
    assert not any(scene.events for scene in scenes)


def test_only_the_papers_method_repairs_the_camera_that_colour_places_and_geometry_does_not():
    wrong = bumps.bumped(SCENE.rig, ("cam2",), 10)
    fuser, scenes = fuse("paper", wrong)
    assert [(event.camera, event.kind) for scene in scenes for event in scene.events] == [
        ("cam2", "repaired")
    ]
    assert np.degrees(fuser.rig["cam2"].angle_to(SCENE.rig["cam2"])) < 0.01
    assert fuse("geometry", wrong)[0].rig["cam2"] is wrong["cam2"]


@pytest.mark.parametrize("method", ["paper", "appearance"])
def test_without_colours_the_methods_that_need_them_refuse(method):
    time, views, _ = next(SCENE.frames(TIMES))
    with pytest.raises(InputError, match="needs clothing colours"):
        PaperFuser(SCENE.rig, COCO17, method).step(time, views)


@needs_shared
def test_on_bumped_shelf_the_papers_method_reaches_its_published_score_and_beats_its_baseline():
    paper, geometry = (
        bumps.attempt(bumps.BumpTrial("shelf", method, 3, ("cam1", "cam3"))).pcp for method in METHODS[:2]
    )
    assert paper >= 88 > geometry
