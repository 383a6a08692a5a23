import time
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from steadypose_common.errors import InputError
from steadypose_device.capture.cameras import open_source
from steadypose_device.capture.sources import open_video, played_live
from steadypose_device.pipeline import read_ahead
from tests.support import write_video


def ramp(frames):
    return [np.full((48, 64, 3), 4 * n % 256, np.uint8) for n in range(frames)]


def test_a_video_gives_every_frame_with_its_time(tmp_path):
    source = open_source(str(write_video(tmp_path / "a: b.mp4", ramp(20), rate=25)))
    assert (source.size, source.frame_rate, source.live, source.length) == ((64, 48), 25, False, 20)
    assert [picture.time_ns for picture in source.pictures] == [40_000_000 * n for n in range(20)]


def test_a_video_whose_tags_are_not_utf8_opens(tmp_path):
    path = write_video(tmp_path / "old camera.avi", ramp(5))
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"L\xe9vf"))
    assert len(list(open_video(path).pictures)) == 5


def test_a_rotation_tag_is_applied_as_players_apply_it(tmp_path):
    image = np.zeros((48, 64, 3), np.uint8)
    image[:16, :16] = 255
    path = write_video(tmp_path / "phone.mp4", [image] * 3, rotation=-90)
    picture = next(open_video(path).pictures).image
    assert picture.shape == (64, 48, 3)
    assert np.abs(picture.astype(int) - cv2.VideoCapture(str(path)).read()[1]).mean() < 3


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
def test_a_video_that_was_cut_short_is_reported(tmp_path, suffix):
    noise = np.random.default_rng(0).integers(0, 256, (90, 48, 64, 3), np.uint8)
    path = write_video(
        tmp_path / f"cut.{suffix}", noise, **({"movflags": "faststart"} if suffix == "mp4" else {})
    )
    assert len(list(open_video(path).pictures)) == 90
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=rf"cut\.{suffix} is damaged"):
        list(open_video(path).pictures)


def write_timed(path, ticks, ticks_a_second, codec="libx264", **options):
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, 30)
        stream.width, stream.height = 64, 48
        stream.time_base = stream.codec_context.time_base = Fraction(1, ticks_a_second)
        for tick, image in zip(ticks, ramp(len(ticks)), strict=True):
            frame = av.VideoFrame.from_ndarray(image, format="bgr24")
            frame.pts, frame.time_base = int(tick), Fraction(1, ticks_a_second)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("jitter", [1, 5])
@pytest.mark.parametrize("rate", [24, 30, 60])
def test_a_phones_jittery_times_do_not_multiply_its_frame_rate(tmp_path, rate, jitter):
    ticks = np.arange(150) * 600 // rate + jitter * np.random.default_rng(0).integers(2, size=150)
    source = open_video(write_timed(tmp_path / "phone.MOV", ticks, 600, video_track_timescale="600"))
    assert source.frame_rate == pytest.approx(rate, rel=0.01)
    times = [picture.time_ns / 1e9 for picture in source.pictures]
    assert times == pytest.approx((ticks - ticks[0]) / 600, abs=1e-6)


@pytest.mark.parametrize(("suffix", "codec"), [("mkv", "libx264"), ("webm", "libvpx"), ("ts", "libx264")])
def test_times_that_start_late_count_from_the_first_frame(tmp_path, suffix, codec):
    source = open_video(write_timed(tmp_path / f"cut.{suffix}", 75_000 + 40 * np.arange(50), 1000, codec))
    assert source.frame_rate == pytest.approx(25)
    assert [picture.time_ns for picture in source.pictures] == [40_000_000 * n for n in range(50)]


def test_images_come_in_the_order_of_their_numbers(tmp_path):
    for number, image in enumerate(ramp(12)):
        cv2.imwrite(str(tmp_path / f"shot{number}.PNG"), image)
    (tmp_path / "._shot1.png").write_bytes(b"a resource fork")
    assert [picture.image[0, 0, 0] for picture in open_source(str(tmp_path), 10).pictures] == list(
        range(0, 48, 4)
    )
    with pytest.raises(InputError, match="--fps"):
        open_source(str(tmp_path))
    cv2.imwrite(str(tmp_path / "shot12.png"), np.zeros((9, 9, 3), np.uint8))
    with pytest.raises(InputError, match="picture 12 is not 64x48"):
        list(open_source(str(tmp_path), 10).pictures)


def read_slowly(source):
    numbers = []
    for picture in read_ahead(source):
        numbers.append(picture.number)
        time.sleep(0.03)
    return numbers


def test_a_slow_network_loses_no_frame_of_a_file(tmp_path):
    assert read_slowly(open_video(write_video(tmp_path / "a.mp4", ramp(20), rate=200))) == list(range(20))


def test_live_the_newest_frame_wins(tmp_path):
    numbers = read_slowly(played_live(open_video(write_video(tmp_path / "a.mp4", ramp(60), rate=200))))
    assert len(numbers) < 30
    assert numbers[-1] == 59


@pytest.mark.parametrize(("tag", "rate"), [("240.000000", 240), ("30.000000", 30), ("fast", 30), ("inf", 30)])
def test_androids_slow_motion_has_its_true_times(tmp_path, tag, rate):
    images = np.zeros((9, 48, 64, 3), np.uint8)
    path = write_video(
        tmp_path / "a.mp4", images, tags={"com.android.capture.fps": tag}, movflags="use_metadata_tags"
    )
    source = open_video(path)
    assert source.frame_rate == pytest.approx(rate)
    assert [it.time_ns / 1e9 for it in source.pictures] == pytest.approx(np.arange(9) / rate)
    assert open_video(path, 60).frame_rate == 60


@pytest.mark.parametrize(("rotation", "aspect"), [(0, 4 / 3), (90, 3 / 4)])
def test_pixels_that_are_not_square_are_stated(tmp_path, rotation, aspect):
    images = np.zeros((3, 48, 64, 3), np.uint8)
    path = write_video(tmp_path / "a.mp4", images, rotation=rotation, pixel_aspect=Fraction(4, 3))
    assert open_video(path).pixel_aspect == pytest.approx(aspect)
