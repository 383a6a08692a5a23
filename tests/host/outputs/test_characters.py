"""The user's own character, from the command line and in Blender."""

import shutil

import pytest

from benchmarks.animation import characters
from benchmarks.animation.rigs import derive
from benchmarks.datasets import DATA
from benchmarks.exporting.takes import exported
from benchmarks.report import Report
from steadypose.formats.gltf import read_document
from tests.host.outputs.people import TIMES, noisy, strider, write_people
from tests.support import assert_refused, cli, needs_shared

AVATAR = DATA / "avatars/Asian_F_1_Default.glb"
needs_programs = pytest.mark.skipif(
    not (shutil.which("blender") and shutil.which("npm")), reason="Blender or npm is not installed"
)
pytestmark = needs_shared


@pytest.fixture
def run(tmp_path):
    return write_people(tmp_path / "run", {1: noisy(strider(TIMES), 0.002)})


def export(run, *options, format="glb", **settings):
    return cli("export", run, "--format", format, "--overwrite", *options, **settings)


@needs_programs
def test_rigs_of_each_naming_pose_and_axes_follow_the_fit_with_planted_toes(run):
    characters.untouched(report := Report(), run, AVATAR)
    characters.retargeted(report, run, AVATAR, characters.RIGS)
    assert not report.missed


@needs_programs
def test_fbx_goes_in_and_out_with_the_same_motion(run):
    characters.through_fbx(report := Report(), run, AVATAR)
    assert not report.missed


def test_without_blender_fbx_says_how_to_get_it(run, monkeypatch):
    monkeypatch.setenv("STEADYPOSE_BLENDER", str(run / "absent"))
    assert_refused(export(run, format="fbx"), "blender.org")


def test_each_performer_gets_their_own_and_the_rest_the_plain_figure(tmp_path):
    run = write_people(tmp_path / "run", {id: strider(TIMES) + id for id in (1, 2)})
    assert export(run, "--character", f"2={AVATAR}").returncode == 0
    assert sorted(it.name for it in (run / "export").iterdir()) == ["person-2.glb", "scene.glb"]
    assert read_document(run / "export/person-2.glb")["meshes"] == read_document(AVATAR)["meshes"]
    assert_refused(export(run, "--character", f"3={AVATAR}"), "person 3")


def test_unknown_bones_are_refused_by_name_and_a_table_names_them(run, tmp_path):
    names = derive(AVATAR, rig := tmp_path / "rig.glb", "VRM")
    rig.write_bytes(rig.read_bytes().replace(b"VRMC_vrm", b"OTHER_ex"))
    assert_refused(export(run, "--character", rig), "rig.glb", "lacks Hips, Head, LeftArm", "--bones")
    known = [it["name"] for it in read_document(exported(run, "glb"))["nodes"] if it["name"] in names]
    rows = "".join(f"{it.lower()};{names[it]}\r\n" for it in known)
    (table := tmp_path / "bones.csv").write_text(f"Bone;Name\r\n\r\n{rows}")
    assert export(run, "--character", rig, "--bones", table).returncode == 0
    assert len(read_document(run / "export/person-1.glb")["animations"][0]["channels"]) > len(known)


def test_a_file_that_is_cut_off_or_no_glb_is_refused(run, tmp_path):
    for content, cause in (AVATAR.read_bytes()[:-99], "cut off"), (b"solid cube", "not a whole binary glTF"):
        (file := tmp_path / "bad.glb").write_bytes(content)
        assert_refused(export(run, "--character", file), cause)
