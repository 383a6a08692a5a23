"""Phones as people use them: in the hand, with their own file names, and with their own kinds of file."""

import logging
import os
import threading
import time
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

import steadypose
from benchmarks import bumps, soundness
from benchmarks.datasets import DATA, shared_tool
from steadypose import InputError, Rig
from steadypose.calibrate.pairing import unknown_lens
from steadypose.offline.folders import TakeFolder
from steadypose.offline.options import InputOptions
from steadypose.offline.recognition import backdrop_of, by_backdrops
from steadypose.offline.take_files import TakeFiles
from steadypose.offline.videos import open_footage
from steadypose.simulation import Simulation, crowd, faults, mishaps, ring_rig, standing
from steadypose.timing.intake import widened
from steadypose.timing.pace import too_slow
from steadypose.timing.takes import CameraStream
from steadypose_device.capture import sources
from steadypose_device.capture.sources import open_video
from steadypose_proto.codec import View
from steadypose_proto.skeletons import COCO17
from tests.host.outputs.people import strider
from tests.support import cli, lines, needs_shared, write_openpose, write_video

RING = ring_rig(4)
RIG = RING.with_cameras(
    it.looking_at((0.2 * c, 0, 1), it.centre * [1 + 0.1 * c, 1, 1] + [0, 0.5 * (c % 2), 0])
    for c, it in enumerate(RING.values())
)
TIMES = np.arange(0, 12, 1 / 30)
UNCALIBRATED = {"fps": 30, "size": "1920x1080"}


def filmed(folder, rig=RIG, times=TIMES, **particulars):
    return write_openpose(folder, Simulation(rig, crowd(2, 13), [faults.noise(2)], **particulars), times)


def test_a_rate_that_is_a_little_off_is_found_without_a_calibration(tmp_path):
    take = filmed(tmp_path / "take", RIG.only(["cam0", "cam1", "cam2"]))
    filmed(take, RIG.only(["cam3"]), 0.4 + TIMES * 1.03)
    cameras = steadypose.process(take, tmp_path / "out", **UNCALIBRATED).summary["cameras"]
    assert [it["time_scale"] for it in cameras.values()] == pytest.approx([1, 1, 1, 1.03], abs=0.003)
    assert cameras["cam3"]["delay_s"] == pytest.approx(-0.4, abs=0.03)


def test_a_mirrored_clip_is_put_right_by_three_cameras_and_named_by_two(tmp_path):
    selfie = {"cam1": mishaps.instead(replace(RIG["cam1"], mirrored=True))}
    take = filmed(tmp_path / "three", RIG.only(["cam0", "cam1", "cam2"]), mishaps=selfie)
    summary = steadypose.process(take, tmp_path / "out", **UNCALIBRATED).summary
    assert [it["mirrored"] for it in summary["cameras"].values()] == [False, True, False]
    assert (summary["people"], summary["cameras"]["cam1"]["frames"]) == (2, len(TIMES))
    take = filmed(tmp_path / "two", RIG.only(["cam0", "cam1"]), mishaps=selfie)
    with pytest.raises(InputError, match="one of cam0 and cam1 is mirrored"):
        steadypose.process(take, tmp_path / "refused", **UNCALIBRATED)


@pytest.mark.parametrize(("size", "cause"), [("1080x720", "reach to x"), ("3840x2160", "been smaller")])
def test_a_size_that_the_keypoints_contradict_is_refused(tmp_path, size, cause):
    with pytest.raises(InputError, match=f"{cause}.*--size"):
        steadypose.process(filmed(tmp_path / "take", times=TIMES[:150]), tmp_path / "out", fps=30, size=size)


def test_clips_with_new_names_are_known_by_geometry_unless_the_rig_is_symmetric(tmp_path):
    names = {"cam0": "IMG_9", "cam1": "IMG_2", "cam2": "IMG_7", "cam3": "IMG_1"}
    for folder, rig in (
        ("uneven", RIG),
        ("even", RING.with_cameras(map(_in_corner, RING.values(), range(4)))),
    ):
        rig.save(calibration := tmp_path / f"{folder}.toml")
        take = filmed(tmp_path / folder, rig.renamed(names), TIMES[15:150])
        files = TakeFiles(take, calibration, InputOptions(fps=30))
        if folder == "uneven":
            assert files.rig.digest == rig.renamed(names).digest
        else:
            with pytest.raises(InputError, match="--map"):
                files.footage(files.rig)


def _in_corner(camera, corner):
    return camera.looking_at((0, 0, 1), [5 * np.cos(corner * np.pi / 2), 5 * np.sin(corner * np.pi / 2), 2])


@needs_shared
@pytest.mark.parametrize("videos", ["filmed/hand-held/videos/*", "soccer/*.mp4", "zju/videos/*"])
def test_clips_are_known_by_their_backdrops_wherever_their_people_have_gone(videos, tmp_path):
    early, late = (
        {
            it.stem: backdrop_of(next(islice(open_video(it).pictures, at, None)).image)
            for it in DATA.glob(videos)
        }
        for at in (0, 150)
    )
    Rig(replace(unknown_lens(name, (16, 9)), backdrop=it) for name, it in early.items()).save(
        tmp_path / "rig.toml"
    )
    rig = Rig.load(tmp_path / "rig.toml", posed=False)
    assert by_backdrops({f"new {name}": it for name, it in late.items()}, rig) == {
        it: f"new {it}" for it in rig
    }
    elsewhere = next(open_video(DATA / "filmed/gait/videos/cam1.mp4").pictures).image
    assert by_backdrops({"stranger": backdrop_of(elsewhere)}, rig) == {}


def test_gopro_chapters_are_one_recording(tmp_path):
    for name in ("GX010042", "GX020042", "GOPR0007", "GP010007", "GX010043"):
        write_video(tmp_path / f"{name}.MP4", [np.zeros((48, 64, 3), np.uint8)] * 6)
    footage = TakeFolder(tmp_path).footage(None)
    assert {name: len(it.files) for name, it in footage.items()} == {
        "GX010042": 2,
        "GOPR0007": 2,
        "GX010043": 1,
    }
    times = [it.time_ns / 1e9 for it in open_footage(footage["GOPR0007"], None).pictures]
    assert times == pytest.approx(np.arange(12) / 30, abs=1e-6)
    (tmp_path / "GX020042.MP4").rename(tmp_path / "GX030042.MP4")
    with pytest.raises(InputError, match="lacks chapter 2"):
        TakeFolder(tmp_path).footage(None)


@needs_shared
def test_a_picture_that_freezes_is_left_out_and_named(tmp_path, caplog):
    take = DATA / "filmed/gait"
    (videos := tmp_path / "videos").mkdir()
    for name in ("cam1", "cam2", "cam3"):
        images = [it.image for it in islice(open_video(take / f"videos/{name}.mp4").pictures, 30, 190, 2)]
        images[21:50] = images[20:21] * 29 if name == "cam2" else images[21:50]
        write_video(videos / f"{name}.mp4", images)
    with caplog.at_level(logging.WARNING):
        results = steadypose.process(
            videos, tmp_path / "out", calibration=take / "calibration.toml", fast=True
        )
    assert caplog.text.count("cam2's picture is frozen from 0.7 to 1.7 s") == 1
    assert results.summary["frames_by_reason"] == {"absent": 29}
    assert results.summary["cameras"]["cam2"]["repairs"] == 0


def _seen(joints, rate):
    """A stream of someone's (frames, 17, 3) joints, which have been filmed for this rate."""
    views = [
        View(widened(np.dstack([it[None], np.ones((1, 17))]), COCO17)) for it in RIG["cam0"].project(joints)
    ]
    return CameraStream(1 / rate, len(views), lambda: zip(np.arange(len(views)) / rate, views, strict=True))


@needs_shared
@pytest.mark.parametrize(
    ("take", "person", "cause"),
    [("walk", 0, "gait"), ("gait", 0, "gait"), ("squats", 0, None), ("group", 1, None)],
)
def test_slow_motion_is_noticed_and_ordinary_motion_is_not(take, person, cause):
    truth = np.load(DATA / "filmed" / take / "truth.npz")
    rows = [list(truth["names"]).index(it if it in truth["names"] else "left_eye") for it in COCO17.joints]
    joints = truth["joints"][:, person, rows]
    assert too_slow(_seen(joints[::4], 30)) is None
    if cause:
        assert f"too slow for {cause}" in too_slow(_seen(np.concatenate([joints[:48:4], joints[48:]]), 30))


@pytest.mark.parametrize(("slowed", "is_noticed"), [(1, False), (4, True)])
def test_a_leap_that_is_too_slow_for_gravity_is_noticed(slowed, is_noticed):
    times = np.arange(0, 2, 1 / 30 / slowed)
    joints = Simulation(RIG, [standing()]).truth(times)[:, 0]
    joints[..., 2] += (0.35 - 9.81 / 2 * (times[:, None] - 1) ** 2).clip(0)
    assert ("too slow for gravity" in (too_slow(_seen(joints, 30)) or "")) == is_noticed


@needs_shared
def test_a_slow_patient_is_not_taken_for_slow_motion():
    assert too_slow(_seen(shared_tool("cases/kit").walker(30, stride=0.7, period=2.7)[:, :17], 30)) is None


@needs_shared
def test_a_clip_with_a_speed_ramp_is_refused_with_the_way_to_its_original(tmp_path):
    take = DATA / "filmed/gait"
    (videos := tmp_path / "videos").mkdir()
    for name, frames in (
        ("cam1", [*range(0, 20, 2), *np.arange(20, 200, 0.5).astype(int)]),
        ("cam2", range(0, 200, 2)),
    ):
        images = [it.image[::2, ::2].copy() for it in open_video(take / f"videos/{name}.mp4").pictures]
        write_video(videos / f"{name}.mov", [images[it] for it in frames])
    with pytest.raises(InputError, match=r"cam1\.mov seems to be in slow motion.*Unmodified Original"):
        steadypose.process(videos, tmp_path / "out")


@needs_shared
def test_phones_in_the_hand_calibrate_themselves(tmp_path):
    take = DATA / "filmed/hand-held"
    steadypose.process(take / "videos", tmp_path, height=1.68, fast=True)
    figures = shared_tool("film/score").score(take, tmp_path, True)
    assert figures["found_share"] > 0.97
    assert figures["joints_mm"] < 28
    assert {it["event"] for it in lines(tmp_path / "events.jsonl")} <= {"connected", "lost", "delayed"}


def test_from_keypoints_alone_a_rig_that_sways_by_two_degrees_or_more_is_never_sound():
    assert [len(soundness.swaying(seed)) for seed in (2, 3, 4, 7)] == [0] * 4


def test_start_and_end_trim_the_results_and_keep_their_times(tmp_path):
    RIG.save(tmp_path / "rig.toml")
    options = {"calibration": tmp_path / "rig.toml", "fps": 30}
    steadypose.process(take := filmed(tmp_path / "take"), tmp_path / "out", start=4, end=6, **options)
    assert [it["frame"] for it in lines(tmp_path / "out/poses.jsonl")] == list(range(120, 181))
    with pytest.raises(InputError, match="no frames between --start and --end"):
        steadypose.process(take, tmp_path / "late", start=40, **options)


def test_a_calibration_from_one_spot_says_so_and_repairs_no_camera_of_a_take_elsewhere(tmp_path):
    rig, errors = ring_rig(), [faults.noise(1.0)]
    waver = Simulation(rig, [lambda it: strider(it, belt=True)], errors)
    write_openpose(tmp_path / "waving", waver, np.arange(180) / 30)
    first = cli(
        "process",
        tmp_path / "waving",
        "--fps",
        30,
        "--size",
        "1920x1080",
        "--no-sync",
        "--out",
        tmp_path / "first",
    )
    assert "stayed on one spot" in first.stderr
    assert steadypose.Rig.load(tmp_path / "first/calibration.toml").one_spot
    off = steadypose.Rig(bumps.bumped(rig, ("cam1",), 3).values(), one_spot=True)
    off.save(tmp_path / "off.toml")
    write_openpose(tmp_path / "walking", Simulation(rig, crowd(2, 9), errors), np.arange(180) / 30)
    with pytest.raises(steadypose.InputError, match="stayed on one spot"):
        steadypose.process(tmp_path / "walking", tmp_path / "next", calibration=tmp_path / "off.toml", fps=30)


def test_a_file_that_a_cloud_drive_is_slow_to_give_is_waited_for(tmp_path, monkeypatch):
    video = write_video(tmp_path / "clip.mkv", np.zeros((5, 48, 64, 3), np.uint8))
    os.mkfifo(slow := tmp_path / "slow.mkv")
    monkeypatch.setattr(sources, "STREAM_TIMEOUT_S", 0.05)

    def fetch():
        with slow.open("wb", buffering=0) as pipe:
            for part in (video.read_bytes()[:30], video.read_bytes()[30:]):
                time.sleep(0.3)
                pipe.write(part)

    threading.Thread(target=fetch).start()
    with sources._open_container(f"file:{slow}", "slow") as container:
        assert len(list(container.decode(video=0))) == 5
