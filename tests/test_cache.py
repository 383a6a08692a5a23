"""The cache is checked, private and bounded."""

import os
import shutil

import pytest

from steadypose_common import cache
from steadypose_common.cache import cache_folder, cached, is_cached, trim
from tests.support import cli

DAMAGE = {"empty": lambda it: b"", "short": lambda it: it[: len(it) // 2], "zeros": lambda it: bytes(len(it))}


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STEADYPOSE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("victim", ["a/file", "a/.file.seal", "a/folder/part"])
def test_a_damaged_entry_is_made_again(own_cache, damage, victim):
    def contents():
        file = cached("a/file", lambda path: path.write_text("content"))
        folder = cached("a/folder", lambda path: path.mkdir() or (path / "part").write_text("content"))
        return file.read_text(), (folder / "part").read_text()

    contents()
    (own_cache / victim).write_bytes(DAMAGE[damage]((own_cache / victim).read_bytes()))
    assert is_cached("a/file") != is_cached("a/folder")
    assert contents() == ("content", "content")


def test_only_its_owner_can_read_it_even_if_an_earlier_release_made_it(own_cache):
    (own_cache / "detections").mkdir(0o755, parents=True)
    file = cached("detections/a", lambda path: path.write_text("people"))
    assert [it.stat().st_mode & 0o077 for it in (own_cache, file.parent, file)] == [0, 0, 0]


def test_what_was_used_longest_ago_goes_when_it_is_over_its_limit(own_cache, monkeypatch):
    for age, name in enumerate("dcba"):
        cached(f"detections/{name}", lambda path: path.write_bytes(bytes(1000)))
        os.utime(own_cache / f"detections/.{name}.seal", (1000 - age, 1000 - age))
    monkeypatch.setattr(cache, "_in_use", set())
    monkeypatch.setenv("STEADYPOSE_CACHE_GB", "2.5e-6")
    assert is_cached("detections/a")
    trim("detections")
    assert sorted(it.name for it in own_cache.glob("detections/[!.]*")) == ["a", "d"]


def test_damaged_detections_and_kernels_give_the_same_results(footage, tmp_path):
    arguments = "process", footage, "--calibration", footage / "Calib.qca.txt", "--causal", "--out"
    assert cli(*arguments, tmp_path / "first").returncode == 0
    for name in ("models", "kernels", "detections"):
        shutil.copytree(
            cache_folder() / name, tmp_path / "cache" / name, ignore=shutil.ignore_patterns("*.partial")
        )
    for file in [
        *tmp_path.glob("cache/detections/[!.]*"),
        *tmp_path.glob("cache/kernels/**/interpolation.*.nb?"),
    ]:
        file.write_bytes(DAMAGE["short"](file.read_bytes()))
    result = cli(
        *arguments, tmp_path / "second", env=os.environ | {"STEADYPOSE_CACHE": str(tmp_path / "cache")}
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert (tmp_path / "second/poses.jsonl").read_bytes() == (tmp_path / "first/poses.jsonl").read_bytes()
