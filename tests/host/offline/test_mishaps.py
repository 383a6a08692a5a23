"""Set-ups that went wrong, or only differ: each gives the right result, or a refusal that names the cause.

Zoomed, mirrored and slowed cameras of Shelf and Campus are among the repairs' tests.
"""

import json
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.datasets import DATA, apart_mm, shared_tool
from steadypose import InputError, Rig
from steadypose.offline.options import FusionOptions, InputOptions
from steadypose.offline.process import process
from steadypose.offline.take_files import TakeFiles
from steadypose.runs.reading.run import StoredRun
from steadypose.simulation import Simulation, crowd, faults, ring_rig
from tests.support import needs_shared, write_openpose

pytestmark = needs_shared

FRAMES = 75
SOURCES = {"shelf": "cam2", "campus": "cam1", "simulated": "cam3"}
"""And the camera that a fault of one camera strikes."""


def first(frames, take):
    return replace(take, views={name: dict([*own.items()][:frames]) for name, own in take.views.items()})


class Source:
    """The first frames of a take, to which a case of the shared `mishaps.py` can be done."""

    def __init__(self, name, folders, frames=FRAMES):
        self.camera, self._folders, self._mishaps = SOURCES[name], folders, shared_tool("mishaps")
        if not (folder := DATA / name).is_dir():
            rig, folder = ring_rig(6, 4.0, "distorted", seed=3), folders.mktemp(name)
            simulation = Simulation(rig, crowd(3, 9, 2, seed=3), (faults.bias(seed=3), *faults.realistic()))
            write_openpose(folder / "openpose", simulation, np.arange(frames) / 25)
            rig.save(folder / "calibration.toml")
        whole, self.rig = self._mishaps.Take.read(folder), Rig.load(folder / "calibration.toml")
        self._take = first(frames, whole)
        self.clean = self.run(None)

    def run(self, case, *arguments, frames=None, **options):
        """The scenes by frame."""
        folder = self._folders.mktemp(str(case))
        take = first(frames, self._take)
        (getattr(self._mishaps, case)(take, *arguments) if case else take).write(folder)
        (out := folder / "out").mkdir()
        self.calibration, self.out = folder / "calibration.toml", out
        process(
            TakeFiles(folder / "openpose", self.calibration, InputOptions(fps=25, **options)),
            out,
            FusionOptions(),
        )
        return dict(StoredRun(out).scenes())

    def assert_clean(self, scenes, most_mm=0.5, **keywords):
        people = [sum(len(scene.people) for scene in run.values()) for run in (scenes, self.clean)]
        assert people[0] == pytest.approx(people[1], rel=0.05)
        assert apart_mm(scenes, self.clean, **keywords) < most_mm
        assert np.mean([scene.status == "sound" for scene in scenes.values()]) > 0.95


@pytest.fixture(scope="module", params=SOURCES)
def source(request, tmp_path_factory):
    return Source(request.param, tmp_path_factory)


@pytest.mark.parametrize("case", ["body25b", "coco18", "wholebody133"])
def test_another_layout_gives_the_clean_result(source, case):
    source.assert_clean(source.run(case))


def test_a_world_that_is_one_cameras_frame_is_levelled_and_the_results_say_how(source):
    source.assert_clean(source.run("tilted", source.camera), 3, aligned=True)
    world = json.loads((source.out / "summary.json").read_text())["world"]
    given, levelled = (
        Rig.load(it)[source.camera] for it in (source.calibration, source.out / "calibration.toml")
    )
    assert (world["results_from_calibration"] @ np.r_[given.centre, 1])[:3] == pytest.approx(levelled.centre)
    true_up = source.rig[source.camera].rotation[:, 2]
    assert world["up"] == "z"
    assert np.degrees(np.arccos(levelled.rotation[:, 2] @ true_up)) < 2


@pytest.mark.parametrize(("factor", "tall"), [(1.6, r"[23]\.\d"), (0.4, r"0\.[67]")])
def test_a_mistyped_square_size_is_refused_with_the_peoples_height_and_the_way_out(source, factor, tall):
    with pytest.raises(InputError, match=rf"about {tall}.* tall.*rig align"):
        source.run("scaled", factor)


def test_a_stated_unit_is_believed_for_an_infant(source):
    small = source.run("infant", unit="m")
    grown = {
        frame: it._replace(people=[p._replace(joints=p.joints / 0.38) for p in it.people])
        for frame, it in small.items()
    }
    source.assert_clean(grown, 5)


@pytest.mark.parametrize(("factor", "unit"), [(1000, "millimetres"), (100, "centimetres")])
def test_one_camera_in_another_unit_is_named(source, factor, unit):
    with pytest.raises(InputError, match=f"camera {source.camera} .*{unit}"):
        source.run("scaled", factor, source.camera)


@pytest.mark.parametrize("factor", [0.5, 2.0])
def test_keypoints_from_pictures_of_another_size_are_refused_with_an_option_that_works(source, factor):
    with pytest.raises(InputError, match=r"--size \d+x\d+$") as refusal:
        source.run("half_size", factor)
    size = tuple(map(int, str(refusal.value).split()[-1].split("x")))
    source.assert_clean(source.run("half_size", factor, sizes={"": size}), 25)  # half a pixel of Campus


def test_with_all_cameras_but_one_turned_the_rig_is_refused(source):
    with pytest.raises(InputError, match=r"cannot be right.*leave out --calibration"):
        source.run("most_wrong", frames=30)
    assert not any(scene.status == "sound" for _, scene in StoredRun(source.out).scenes())


def test_simulated_cameras_that_are_zoomed_mirrored_or_slowed_are_mended_and_keep_their_poses(
    tmp_path_factory,
):
    source = Source("simulated", tmp_path_factory, 200)
    for case, arguments in {"zoomed": [0.9], "mirrored": ["cam4"], "slow_motion": ["cam1"]}.items():
        source.assert_clean(source.run(case, *arguments), 10)
        for name, camera in Rig.load(source.out / "calibration.toml").items():
            assert camera.centre == pytest.approx(source.rig[name].centre)
            assert camera.angle_to(source.rig[name]) < 1e-6
