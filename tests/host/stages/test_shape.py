"""The visual hull, its parts and their bodies."""

import itertools
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import hull
from benchmarks.datasets import DATA
from steadypose import Person, Rig, RigStatus, Scene
from steadypose.core.occupancy import FREE, OCCUPIED, UNKNOWN, Grid
from steadypose.geometry.body import capsule_ends
from steadypose.geometry.camera import rotation_matrix
from steadypose.runs.messages import scene_message, scene_of
from steadypose.runs.reading.run import StoredRun
from steadypose.simulation import ring_rig, standing
from steadypose.simulation.silhouettes import render
from steadypose.stages.shape.carving import carve, extended, naive, views_of
from steadypose.stages.shape.meshes import surface
from steadypose.stages.shape.planes import Planes
from steadypose.stages.shape.shapes import Shapes, whole_space
from steadypose.timing.alignment import Pick
from steadypose_device.capture.sources import open_video
from steadypose_proto.codec import View
from steadypose_proto.silhouettes import Silhouette
from tests.support import assert_refused, cli, command, lines, needs_shared, write_video

GRID = Grid.spanning((-2, -2, 0), (2, 2, 2.2), 0.04)
BODIES = np.concatenate([standing(place)(np.zeros(1)) for place in ((0.7, 0.3), (-0.8, -0.5))])
CHESTS = BODIES[:, [5, 6, 11, 12]].mean(axis=1)


def shaped(rig, true_rig=None, cameras=None, tracked=1):
    picks = {
        name: Pick(View(np.empty(0), None, Silhouette.of(render(camera, BODIES, shrink=4))), (), 0)
        for name, camera in (true_rig or rig).items()
    }
    people = [Person(7 + row, body, body, body[:2]) for row, body in enumerate(BODIES[:tracked])]
    return Shapes(rig, GRID)(
        Scene(0, people, tuple(rig) if cameras is None else cameras, RigStatus.SOUND), picks, rig
    )


@settings(max_examples=12)
@given(
    st.integers(0, 99),
    st.integers(2, 9),
    st.sampled_from([extended, naive]),
    st.sampled_from(["ideal", "fisheye"]),
)
def test_the_octree_equals_dense_carving_even_with_cameras_inside_the_space(seed, cameras, rule, lens):
    rng, rig = np.random.default_rng(seed), ring_rig(cameras, 1.7, lens, seed)
    grid = Grid.spanning((-2, -2, 0), rng.uniform(1, 3, 3), 0.07)
    masks = {name: Silhouette.of(np.kron(rng.random((9, 16)) < 0.7, np.ones((6, 6), bool))) for name in rig}
    views, states = views_of(rig, masks, grid, Planes()), np.empty(grid.shape, np.uint8)
    hull.dense(views, rule(cameras), states)
    cubes, _, unknown = carve(views, grid, rule(cameras), block=1)
    assert np.array_equal(hull.solid(cubes, grid), states == OCCUPIED)
    assert np.array_equal(unknown, states == UNKNOWN)


@pytest.mark.parametrize("lens", ["ideal", "distorted", "fisheye"])
def test_a_tracked_person_gets_their_hull_and_body_and_anyone_else_is_an_object(lens):
    scene = scene_of(scene_message(0, shaped(ring_rig(6, 4, lens)), 0))
    person, thing, *crumbs = scene.occupancy.parts
    assert (person.person, thing.person) == (7, 0)
    for part, chest in zip((person, thing), CHESTS, strict=True):
        assert 0.06 < scene.occupancy.volume_m3(part) < 0.16
        assert scene.occupancy.bounds(part).mean(axis=0)[:2] == pytest.approx(chest[:2], abs=0.1)
    assert sum(map(scene.occupancy.volume_m3, crumbs)) < 0.01
    assert np.abs(scene.people[0].capsules[:, :6] - capsule_ends(BODIES[0]).reshape(-1, 6)).mean() < 0.02
    assert scene.occupancy.states([*CHESTS, (0, 1, 1), (0, 0, 9)]).tolist() == [
        OCCUPIED,
        OCCUPIED,
        FREE,
        UNKNOWN,
    ]


def test_a_knocked_camera_ruins_the_hull_unless_it_is_left_out_or_repaired():
    rig = ring_rig(5, 4)
    knocked = rig.with_cameras([rig["cam1"].turned(rotation_matrix([0, 0.15, 0]))])
    assert (shaped(rig, knocked).occupancy.states(CHESTS) == FREE).all()
    for scene in shaped(rig, knocked, ("cam0", "cam2", "cam3", "cam4")), shaped(knocked):
        assert (scene.occupancy.states(CHESTS) == OCCUPIED).all()


@pytest.mark.parametrize("cameras", [(), ("cam0",), ("cam0", "cam1")])
def test_what_too_few_cameras_see_is_never_free(cameras):
    assert (shaped(ring_rig(5, 4), cameras=cameras).occupancy.states(CHESTS) == UNKNOWN).all()


def test_the_default_space_holds_what_cameras_on_one_side_look_at():
    lens = ring_rig()["cam0"]
    rig = Rig(replace(lens.looking_at([0, 0, 1], [x, -4, 2]), name=f"at {x}") for x in (-3, 0, 3))
    grid = whole_space(rig, 0.1)
    assert (np.array(grid.origin[:2]) < -1.5).all()
    assert (grid.origin + 0.1 * np.array(grid.shape) > 1.5).all()


def test_a_mesh_is_closed_faces_outwards_and_holds_its_volume():
    occupancy = shaped(ring_rig(6, 4)).occupancy
    vertices, faces = surface(occupancy.parts[0].cubes, GRID)
    edges = {tuple(edge) for edge in faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)}
    assert all((b, a) in edges for a, b in edges)
    assert np.linalg.det(vertices[faces]).sum() / 6 == pytest.approx(
        occupancy.volume_m3(occupancy.parts[0]), rel=0.35
    )


def test_masks_are_processed_and_exported_as_a_mesh(tmp_path):
    (rig := ring_rig(5, 4)).save(tmp_path / "rig.toml")
    (tmp_path / "take").mkdir()
    for name, camera in rig.items():
        write_video(
            tmp_path / f"take/{name}.mp4", [np.dstack([255 * render(camera, BODIES, shrink=4)] * 3)] * 3
        )
    arguments = (
        "process",
        tmp_path / "take",
        "--calibration",
        tmp_path / "rig.toml",
        "--out",
        tmp_path / "out",
    )
    assert_refused(cli(*arguments, "--masks", "--space", "1,2"), "--space")
    assert cli(*arguments, "--masks").returncode == 0
    assert [
        sum(it["volume"] > 0.06 for it in line["parts"]) for line in lines(tmp_path / "out/poses.jsonl")
    ] == [2] * 3
    assert cli("export", tmp_path / "out", "--format", "ply", "--frame", 1).returncode == 0
    header, _, body = (tmp_path / "out/export/frame-1.ply").read_bytes().partition(b"end_header\n")
    vertices, faces = (int(line.split()[-1]) for line in header.splitlines() if line.startswith(b"element"))
    assert len(body) == 15 * vertices + 13 * faces > 10_000


@needs_shared
def test_a_real_object_fits_its_published_box():
    misses = np.sort(np.abs(hull.dino()[0].ravel()))
    assert misses[4] <= 2
    assert misses[5] <= 8


@needs_shared
def test_the_capsule_fit_finds_a_body_from_15_cm_off():
    assert (hull.fit_errors(1).mean(axis=0) < 40).all()


@needs_shared
def test_utrechts_seated_person_comes_from_videos_over_grpc_in_every_frame(start_host, tmp_path):
    folder = DATA / "utrecht-one"
    host = start_host(Rig.load(folder), "--unit", "mm", "--up", "-z", "--shape", "--space", "-1,-1,0,1.5,1,2")
    scenes, devices = host.subscribe(), []
    for camera in sorted(folder.iterdir()):
        images = (it.image for it in itertools.islice(open_video(camera / "video.avi").pictures, 30))
        options = (
            "--source",
            write_video(tmp_path / f"{camera.name}.mp4", images),
            "--background",
            camera / "background.avi",
            "--network",
            "none",
        )
        devices.append(
            subprocess.Popen(
                command("steadypose-device", "run", "--camera", camera.name, "--host", host.address, *options)
            )
        )
    assert [device.wait(120) for device in devices] == [0] * 4
    largest = [line["parts"][0] for line in host.stop()]
    assert len(largest) == 30
    assert all(0.15 < it["volume"] < 0.3 and 1.3 < it["bounds"][1][2] < 1.6 for it in largest)
    assert sum(scene.HasField("occupancy") for scene in scenes) >= 29
    assert (
        next(StoredRun(host.folder / "recording.mcap").moments()).picks["cam1"].near.silhouette.mask().sum()
        > 5000
    )
