"""Clips that were started by hand."""

from fractions import Fraction

import av
import numpy as np
import pytest
from scipy.signal import fftconvolve

from steadypose import InputError, Rig
from steadypose.calibrate.lags import unposed_curve
from steadypose.calibrate.pairing import unknown_lens
from steadypose.formats.audio import sound_track
from steadypose.offline.clocks import with_exact_starts, with_starts
from steadypose.offline.take_files import TakeFiles
from steadypose.simulation import Simulation, crowd, faults, ring_rig, standing
from steadypose.simulation.motion import on_treadmill
from steadypose.timing.intake import widened
from steadypose.timing.sound import LISTEN_S, RATE_HZ, heard_delays
from steadypose.timing.starts import likely_starts, start_delays
from steadypose.timing.takes import CameraStream, Take
from steadypose_proto.codec import View
from steadypose_proto.skeletons import COCO17

RIG = ring_rig(3)
UNPOSED = Rig(unknown_lens(name, camera.size) for name, camera in RIG.items())
AUDIO_HZ = 48000


def clips(people, starts_s, end_s, rates=(30, 30, 30), rig=RIG):
    scene = Simulation(RIG, people, faults.realistic())

    def stream(name, start_s, rate):
        times = np.arange(start_s, end_s, 1 / rate)
        views = [View(widened(view.keypoints, COCO17)) for view in scene.views(name, times)]
        return CameraStream(1 / rate, len(views), lambda: zip(times - start_s, views, strict=True))

    return Take.of(rig, dict(zip(rig, map(stream, rig, starts_s, rates), strict=True)))


def starts_of(delays):
    return [delays.get("cam0", 0) - delays.get(name, 0) for name in RIG]


def delays_of(take):
    return {name: camera.delay for name, camera in take.rig.items()}


def test_starts_a_minute_apart_at_other_rates_are_found_to_a_fraction_of_a_frame():
    starts = (0, 59.013, 31.48)
    take = with_exact_starts(with_starts(clips(crowd(2, 80), starts, 80, (30, 25, 60))))
    assert starts_of(delays_of(take)) == pytest.approx(starts, abs=0.004)


@pytest.mark.parametrize("starts", [(0, 0, 0), (0, 2.3, 0.9), (0, 14, 3)])
def test_starts_are_found_without_a_calibration(starts):
    take = clips(crowd(2, 30), starts, max(starts) + 9, (30, 25, 30), UNPOSED)
    assert starts_of(start_delays(take, unposed=unposed_curve)) == pytest.approx(starts, abs=0.07)


def dated_video(path, date, seconds):
    with av.open(path, "w") as container:
        container.metadata["creation_time"] = date
        stream = container.add_stream("libx264", 5, width=64, height=48)
        for _ in range(5 * seconds):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8))))
        container.mux(stream.encode())


def test_the_files_own_dates_are_read_both_as_starts_and_as_ends(tmp_path):
    for name, second, seconds in (("cam0", 10, 9), ("cam1", 14, 5), ("cam2", 12, 2)):
        dated_video(tmp_path / f"{name}.mp4", f"2026-05-01T09:30:{second}.000000Z", seconds)
    as_starts, as_ends = TakeFiles(tmp_path, None).stated_delays(UNPOSED)
    assert starts_of(as_starts) == pytest.approx([0, 4, 2])
    assert starts_of(as_ends) == pytest.approx([0, 8, 9])


def test_rough_dates_add_a_guess_near_them_for_the_calibration_to_try():
    take = clips(crowd(2, 30), (0, 4.3), 14, (30, 30), UNPOSED.only(["cam0", "cam1"]))

    def misled(first, second, lags, step):
        """A chance fit on a short overlap beats the true one, as in a crowd."""
        return np.where(np.isclose(lags * step, 9), 0, unposed_curve(first, second, lags, step))

    without, dated = (
        [starts_of(it)[1] for it in likely_starts(take, None, misled, stated)]
        for stated in ([], [{"cam0": 0, "cam1": -5}])
    )
    assert pytest.approx(4.3, abs=0.07) not in without
    assert pytest.approx(4.3, abs=0.07) in dated


def test_on_a_treadmill_what_does_not_repeat_picks_the_stride():
    def waving(at):
        joints = on_treadmill()(at)
        joints[:, [7, 9], 2] += np.outer(np.exp(-((at - 6) ** 2)), [0.5, 1.0])
        return joints

    assert starts_of(start_delays(clips([waving], (0, 2, 0), 14))) == pytest.approx((0, 2, 0), abs=0.02)


def repeating(at, period_s=1.12):
    phase = 2 * np.pi * at[:, None] / period_s
    joints = standing()(at)
    joints[:, [9, 16, 7, 14], 0] += np.sin(phase) * [0.3, 0.3, 0.15, 0.15]
    joints[:, [9, 16, 7, 14], 2] += (np.cos(phase) + 1) * [0.25, 0.2, 0.12, 0.1]
    return joints


def test_motion_that_only_repeats_is_refused_unless_the_clips_started_together():
    assert not start_delays(clips([repeating], (0, 0, 0), 14))
    with pytest.raises(InputError, match=r"repeats.*with sound"):
        start_delays(clips([repeating], (0, 1.7, 0), 14))


def room_sound(seconds, seed=0):
    """Steps and voices, as noise whose loudness comes and goes."""
    rng = np.random.default_rng(seed)
    loudness = np.repeat(rng.exponential(size=10 * seconds), AUDIO_HZ // 10)
    return 0.05 * loudness * fftconvolve(rng.normal(size=len(loudness)), np.hanning(12) / 3, "same")


def write_clip(path, sound, start_s, seed, codec="aac"):
    """Its microphone adds echoes, and as much noise of its own as there is sound."""
    rng, heard = np.random.default_rng(seed), sound[round(start_s * AUDIO_HZ) :]
    echoes = np.r_[1, rng.normal(0, 0.02, 4800) * np.exp(-np.arange(4800) / 1500)]
    heard = fftconvolve(heard, echoes)[: len(heard)] + rng.normal(0, heard.std(), len(heard))
    with av.open(path, "w") as container:
        video, audio = (
            container.add_stream("libx264", 30),
            container.add_stream(codec, AUDIO_HZ, layout="mono"),
        )
        video.codec_context.width = video.codec_context.height = 16
        for _ in range(30):
            container.mux(video.encode(av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))))
        frame = av.AudioFrame.from_ndarray(heard[None].astype(np.float32), "fltp", "mono")
        frame.sample_rate, frame.pts, frame.time_base = AUDIO_HZ, 0, Fraction(1, AUDIO_HZ)
        container.mux([*audio.encode(frame), *audio.encode(), *video.encode()])
    return sound_track(path, RATE_HZ, LISTEN_S)


@pytest.mark.parametrize("motion", [on_treadmill(), repeating], ids=["treadmill", "repeating"])
def test_a_shared_noisy_sound_track_aligns_clips_to_five_milliseconds(tmp_path, motion):
    starts, sound = (0, 2.004, 0.737), room_sound(12)
    files = zip(RIG, ("a.mp4", "b.mov", "c.mkv"), starts, strict=True)
    heard = heard_delays(
        {name: write_clip(tmp_path / file, sound, at, ord(file[0])) for name, file, at in files}
    )
    take = with_exact_starts(with_starts(clips([motion], starts, 12), heard))
    assert starts_of(delays_of(take)) == pytest.approx(starts, abs=0.005)


def test_the_time_that_sound_takes_to_a_far_camera_is_taken_out():
    starts = (0, 2.0, 0.7)
    heard = {"cam0": 0.0, "cam1": -2.0 + 0.022, "cam2": -0.7}
    take = with_exact_starts(with_starts(clips(crowd(2, 12), starts, 12), heard))
    assert starts_of(delays_of(take)) == pytest.approx(starts, abs=0.005)


def test_sounds_that_are_not_shared_or_that_repeat_say_nothing():
    first, second = (room_sound(8, seed)[::12].astype(np.float32) for seed in (1, 2))
    assert not heard_delays({"a": first, "b": second, "silent": 0 * first})
    loop = np.tile(first[: RATE_HZ // 2], 16)
    hiss = np.random.default_rng(0).normal(0, loop.std() / 3, (2, 6 * RATE_HZ)).astype(np.float32)
    assert not heard_delays({"a": loop[: 6 * RATE_HZ] + hiss[0], "b": loop[700:][: 6 * RATE_HZ] + hiss[1]})
    assert heard_delays({"a": second, "b": first, "c": first[RATE_HZ:]}) == {"b": 0, "c": -1}


def test_motion_overrules_music_that_was_dubbed_over_each_clip_and_places_a_mute_one():
    take = clips(crowd(2, 12), starts := (0, 2.0, 0.7), 12)
    for heard in (dict.fromkeys(RIG, 0.0), {"cam0": 0.0, "cam1": -2.0}):
        assert starts_of(start_delays(take, heard)) == pytest.approx(starts, abs=0.02)


def test_sound_holds_against_a_chance_fit_of_cameras_without_poses():
    def curve(first, second, lags, step):
        """It dips at the heard lag of a second either way, and a little deeper far from that."""
        seconds = np.abs(lags) * step
        return 1 - 0.2 * np.exp(-((seconds - 1) ** 2) / 0.05) - 0.3 * np.exp(-((seconds - 4) ** 2) / 0.05)

    take = clips(crowd(1, 6), (0, 1, 0), 6)
    take = take.of(take.rig, {name: take.streams[name] for name in ("cam0", "cam1")})
    assert start_delays(take, {"cam0": 0.0, "cam1": -1.0}, curve) == {"cam1": -1.0}
