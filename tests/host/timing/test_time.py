from dataclasses import replace

import numpy as np
import pytest

from benchmarks import timing
from steadypose import Fuser, Rig
from steadypose.live.clock import ClockEstimate
from steadypose.live.hub import Hub
from steadypose.live.run import Run
from steadypose.simulation import ring_rig, walk
from steadypose.timing.alignment import LIVE_PATIENCE_S, Aligner
from steadypose.timing.intake import SKELETON
from steadypose.timing.interpolation import interpolate
from steadypose.timing.takes import CameraStream, Take
from steadypose_proto.codec import View, make_hello
from steadypose_proto.skeletons import COCO17, HALPE26
from steadypose_proto.v1 import steadypose_pb2 as pb
from tests.support import lines

POSE = np.random.default_rng(0).uniform([0, 0, 1], [100, 400, 1], (1, 26, 3))


def view(time):
    """Someone who moves right at 100 px a second."""
    return View(np.add(POSE, [100 * time, 0, 0]))


def instants(streams):
    rig = Rig(
        replace(camera, name=name)
        for name, camera in zip(streams, ring_rig(len(streams)).values(), strict=True)
    )
    return Take.of(rig, streams).instants()


def stream(fps, numbers):
    return CameraStream(1 / fps, len(numbers), lambda: ((n / fps, view(n / fps)) for n in numbers))


def live_aligner(*cameras):
    aligner = Aligner(HALPE26, live=True)
    for camera in cameras:
        aligner.open(camera, 0.04)
    return aligner


def test_instants_follow_the_fastest_camera_and_the_others_are_interpolated():
    steps = list(
        instants(
            {"slow": stream(25, range(26)), "fast": stream(60, range(61)), "other": stream(30, range(31))}
        )
    )
    assert [frame for frame, _ in steps] == list(range(61))
    for frame, instant in steps:
        assert instant.time == pytest.approx(frame / 60)
        for keypoints in instant.views.values():
            np.testing.assert_allclose(keypoints, view(instant.time).keypoints, atol=0.1)


def test_gaps_and_unequal_lengths_lose_no_frame_and_invent_none():
    steps = dict(instants({"a": stream(25, [5, 6, 7, 40, 41]), "b": stream(25, [6, 7, 20, 40, 41, 42])}))
    cameras = {frame: "".join(instant.views) for frame, instant in steps.items()}
    assert cameras == {5: "a", 6: "ab", 7: "ab", 20: "b", 40: "ab", 41: "ab", 42: "b"}


def test_a_dead_camera_is_waited_for_once_and_is_welcome_back():
    aligner, out = live_aligner("a", "b"), []
    for number in range(50):
        now = number * 0.04
        for camera in "a" if 10 <= number < 40 else "ab":
            aligner.push(camera, number, now, view(now), now)
        out += [(now - instant.time, len(instant.views)) for instant in aligner.pop(now)]
    delays, cameras = np.array(out).T
    assert len(out) == 50
    assert delays.max() == pytest.approx(LIVE_PATIENCE_S, abs=0.04)
    assert not delays[15:].any()
    assert cameras[[9, 20, 45]].tolist() == [2, 1, 2]


def test_the_deadline_says_when_waiting_ends():
    aligner = live_aligner("a", "b")
    aligner.push("a", 0, 1.0, view(1), 1.0)
    assert not list(aligner.pop(1.0))
    assert not list(aligner.pop(1.0 + 0.9 * LIVE_PATIENCE_S))
    assert len(list(aligner.pop(aligner.deadline))) == 1


def test_many_cameras_of_one_rate_do_not_multiply_the_instants():
    aligner, count = live_aligner(*map(str, range(16))), 0
    phases = np.sort(np.random.default_rng(0).uniform(0, 0.04, 16))
    for number in range(100):
        for camera, phase in enumerate(phases):
            aligner.push(str(camera), number, now := number * 0.04 + phase, view(0), now)
            count += len(list(aligner.pop(now)))
    assert 98 <= count <= 100


def test_a_pose_is_not_blended_with_its_mirror_image_or_with_someone_else():
    near = np.ascontiguousarray(POSE[:, :17])
    twins = np.array(COCO17.mirror)
    for far in (np.ascontiguousarray(near[:, twins]), np.add(near, [500, 0, 0]), near[:0]):
        np.testing.assert_array_equal(interpolate(near, far, 0.4, twins), near)


def test_a_clock_hours_off_and_drifting_is_followed_through_a_jittery_network():
    rng, clock, errors = np.random.default_rng(0), ClockEstimate(), []

    def device(host_s):
        return 11 * 3600 + host_s * (1 - 80e-6)

    for sent in np.arange(0, 300, 0.5):
        out, back = 0.0003 + rng.exponential(0.002, 2) + 0.2 * (rng.random(2) < 0.05)
        clock.add(sent, device(sent + out), sent + out + back)
        errors.append(abs(clock.to_host(device(sent + 0.5)) - sent - 0.5))
    assert max(errors[20:]) < 0.001
    assert clock.drift == pytest.approx(80e-6, abs=5e-6)


@pytest.mark.parametrize("step_s", [0.02, -0.02, -5, 3600, -1e9])
def test_one_probe_follows_a_clock_that_was_set(step_s):
    clock = ClockEstimate()
    for sent in np.arange(0, 60, 0.5):
        clock.add(sent, sent + 0.001 + step_s * (sent > 59), sent + 0.002)
    assert clock.to_host(60 + step_s) == pytest.approx(60, abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_unsynchronised_cameras_are_as_good_as_a_synchronised_rig(seed):
    synchronised, unsynchronised = timing.compare(walk([-1, 2], [[-6, 0], [6, 0]]), seed)
    assert unsynchronised.error_m <= 1.1 * synchronised.error_m
    assert unsynchronised.longest_wait_s <= 0.04


def test_a_slow_and_late_rig_is_neither_blind_nor_lost_between_its_frames(tmp_path):
    rig, told = ring_rig(2), []
    run = Run(Fuser(rig, SKELETON), tmp_path)
    hub = Hub(run, [lambda frame, scene: told.append((frame, scene.time))])
    links = [
        hub.connect(make_hello(name, (1920, 1080), COCO17, 3, live=True), lambda: None, 0.0) for name in rig
    ]
    for link in links:
        link.clock.add(0.0, 0.0, 0.0)
    for tick in range(30, 600):
        for link in links if tick % 30 == 0 and tick < 400 else []:
            hub.receive(link, pb.Frame(number=tick, time_ns=(tick - 28) * 10**7), tick / 100)
        hub.advance(tick / 100)
    frames, times = zip(*told, strict=True)
    assert frames[frames.index(1) : frames.index(12)] == tuple(range(1, 12))
    assert frames[-4:] == (None,) * 4
    assert list(times) == sorted(times)
    assert [event["event"] for event in lines(tmp_path / "events.jsonl")] == ["connected"] * 2 + ["lost"] * 2
