"""A stored run in the viewer and in the report, in a real browser."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.browser import PHONE
from steadypose.outputs import colours
from steadypose.simulation import Simulation, crowd, faults, mishaps, ring_rig
from tests.host.pages import WHITE, assert_fits, comes_to_show, facts, painted, pixels_of, tile, viewing
from tests.support import assert_refused, cli, lines, wait_for, write_openpose, write_video

NAME, FIRST, FRAMES = "<b>x&y", 500, 120
RIG = ring_rig().renamed({"cam1": NAME})
KNOCKED = 0
"""Its tile: names are in their natural order."""


def processed(folder, rig, frames, *options, **mishaps):
    """Its files are numbered from `FIRST`."""
    scene = Simulation(rig, crowd(2, 9), [faults.noise(2.0)], mishaps=mishaps)
    take = write_openpose(folder / "take", scene, np.arange(frames) / 30)
    for file in list(take.glob("*/*.json")):
        file.rename(file.with_name(re.sub(r"_(\d{6})_", lambda it: f"_{int(it[1]) + FIRST:06}_", file.name)))
    rig.save(folder / "rig.toml")
    options += "--calibration", folder / "rig.toml", "--fps", 30, "--out", folder / "<i>run"
    assert cli("process", take, *options).returncode == 0
    return folder / "<i>run"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return processed(tmp_path_factory.mktemp("run"), RIG, FRAMES, **{NAME: mishaps.knock(1.5, (2, 3, 1))})


@pytest.fixture
def run(original, tmp_path):
    return Path(shutil.copytree(original, tmp_path / original.name))


def frame_of(run, kind):
    return next(event["frame"] for event in lines(run / "events.jsonl") if event["event"] == kind)


def expect_frame(page, frame):
    expect(page.locator("#moment")).to_contain_text(f"frame {frame} ·")


def go(page, frame):
    page.locator("#frame").fill(str(frame))
    page.locator("#frame").blur()
    expect_frame(page, frame)


def open_report(page, run):
    page.goto(Path(cli("report", run, "--overwrite").stdout.strip()).as_uri())


def test_the_viewer_the_report_and_the_summary_agree_on_figures_and_frames(run, page):
    summary, repaired = json.loads((run / "summary.json").read_text()), frame_of(run, "repaired")
    sound = summary["frames_by_status"]["sound"]
    expected = {
        "frames": str(FRAMES),
        "people": "2",
        "repairs": "1",
        "sound": f"{sound / FRAMES:.1%} ({sound})",
    }
    assert sound == sum(it["status"] == "sound" for it in lines(run / "poses.jsonl"))
    open_report(page, run)
    reported = facts(page.locator("#totals"))
    assert reported.items() >= expected.items()
    expect(page.locator("#events .row", has_text="repaired")).to_contain_text(f"frame {repaired} ")
    line = lines(run / "poses.jsonl")[70]
    assert line["frame"] == FIRST + 70
    for path in (run, run / "recording.mcap"):
        with viewing(path) as url:
            page.goto(url)
            expect(page.locator("#totals")).to_contain_text("duration")
            shown = facts(page.locator("#totals"))
            assert shown == reported
            expect(page.locator("#events li", has_text="repaired")).to_contain_text(f"frame {repaired} ")
            go(page, line["frame"])
            expect(page.locator("#moment")).to_have_text(
                f"2 people · frame {line['frame']} · {line['time']:.2f} s"
            )
            expect(page).to_have_title(f"{path.name} · steadypose")
        expect(page.locator("#headline")).to_have_text("The viewer has stopped.")


def test_every_event_is_listed_and_marked_from_the_start_and_a_click_goes_there(run, page, tmp_path):
    suspect, repaired = frame_of(run, "suspect"), frame_of(run, "repaired")
    with viewing(run) as url:
        page.goto(url)
        go(page, FIRST)
        expect(page.locator("#events li")).to_have_count(len(lines(run / "events.jsonl")))
        page.locator("#events li", has_text=f"{NAME} suspect").click()
        expect_frame(page, suspect)
        go(page, repaired - 1)
        expect(tile(page, KNOCKED)).to_have_attribute("data-state", "suspect")
        expect(page.locator("#cause")).to_have_text("A later repair mended this frame.")
        comes_to_show(
            page.locator("#stage"), colours.STATES["suspect"], colours.of_person(1), colours.of_person(2)
        )
        assert_fits(page, tmp_path / "knocked")
        mark, slider = page.get_by_title(f"{NAME} repaired at frame {repaired}"), page.locator("#slider")
        place, track = mark.bounding_box(), slider.bounding_box()
        assert (place["x"] - track["x"]) / track["width"] == pytest.approx(
            (repaired - FIRST) / FRAMES, abs=0.02
        )
        mark.click()
        expect_frame(page, repaired)
        expect(page.locator('[data-state="sound"]')).to_have_count(4)
        page.get_by_label("routine ones too").uncheck()
        expect(page.locator("#events li b")).to_have_text([f"{NAME} suspect", f"{NAME} repaired"])
        expect(page.locator("#events li")).to_have_count(2)
        page.locator("#events li", has_text="repaired").locator("small").last.select_text()
        page.locator("#back").dispatch_event("click")
        expect_frame(page, repaired - 1)
        assert re.match(r"turned 3\.\d\d degrees", page.evaluate("getSelection().toString()"))


def test_a_long_list_of_events_comes_in_pages(run, page):
    entered = {"frame": FIRST + FRAMES - 1, "time": 99.0, "camera": "", "event": "entered", "zone": "door"}
    with (run / "events.jsonl").open("a") as file:
        file.writelines(json.dumps(entered | {"person": n}) + "\r\n" for n in range(300))
    with viewing(run) as url:
        page.goto(url)
        page.get_by_role("button", name="More (").click()
        page.get_by_text("person 299 entered").click()
        expect_frame(page, FIRST + FRAMES - 1)
        expect(page.locator("#events li")).to_have_count(len(lines(run / "events.jsonl")))


def test_keys_and_buttons_move_the_playhead_and_only_the_pointer_moves_the_scene(run, page):
    stage = page.locator("#stage")
    with viewing(run) as url:
        page.goto(url)
        go(page, FIRST + 20)
        before = painted(stage)
        for key, frame in (
            ("ArrowRight", 21),
            ("Shift+ArrowRight", 31),
            ("Shift+ArrowLeft", 21),
            ("ArrowLeft", 20),
        ):
            page.keyboard.press(key)
            expect_frame(page, FIRST + frame)
        assert (painted(stage) == before).all()
        for name, frame in (("Next frame", 21), ("Previous frame", 20)):
            page.get_by_label(name).click()
            expect_frame(page, FIRST + frame)
        for move in (
            lambda: stage.drag_to(page.locator("#key")),
            lambda: (stage.hover(), page.mouse.wheel(0, 200)),
            page.get_by_label("Zoom in").click,
            page.get_by_label("Zoom out").click,
        ):
            move()
            wait_for(lambda: (painted(stage) != before).any())
            page.get_by_text("Reset view").click()
            wait_for(lambda: (painted(stage) == before).all())
        for key, frame in (("End", FRAMES - 1), ("ArrowRight", FRAMES - 1), ("Home", 0), ("ArrowLeft", 0)):
            page.keyboard.press(key)
            expect_frame(page, FIRST + frame)
        page.locator("#slider").fill(str(FIRST + 50))
        page.locator("#slider").press("ArrowRight")
        expect_frame(page, FIRST + 51)
        page.get_by_label("Speed").select_option("0.1")
        page.get_by_role("button", name="Play").click()
        page.wait_for_timeout(700)
        page.get_by_role("button", name="Pause").click()
        assert 51 < int(page.locator("#frame").input_value()) - FIRST < 70
        page.locator("#slider").press(" ")
        expect(page.locator("#play")).to_have_text("Pause")


def test_a_close_up_is_large_and_has_its_error_and_that_frame_of_the_video(run, page, tmp_path):
    (videos := tmp_path / "videos").mkdir()
    for name in (NAME, "cam0"):
        shades = (np.full((54, 96, 3), 20 * (n % 8), np.uint8) for n in range(FIRST + FRAMES))
        write_video(videos / f"{name}.mp4", shades)
    close, repaired = page.locator("#close-up"), frame_of(run, "repaired")
    with viewing(run, "--videos", videos) as url:
        page.goto(url)
        go(page, repaired - 1)
        page.get_by_role("button", name=f"{NAME} suspect", exact=True).click()
        for frame, low, high in ((repaired - 1, 40, 90), (repaired + 9, 0, 5), (FIRST + 2, 0, 5)):
            go(page, frame)
            wait_for(lambda shade=20 * (frame % 8): pixels_of(close, [shade] * 3, 5) > 0.9 * 880 * 495)
            assert low < float(facts(close)["error"].removesuffix(" px")) < high
        assert facts(close)["repairs"] == "1"
        assert_fits(page, tmp_path / "close-up")
        coloured, place = (
            pixels_of(close, colours.of_person(1)),
            np.argwhere((painted(close)[..., :3] == colours.of_person(1)).all(axis=-1)).mean(axis=0),
        )
        close.locator("canvas").click(position={"x": place[1], "y": place[0]})
        wait_for(lambda: pixels_of(close, colours.of_person(1)) > 1.5 * coloured)
        page.get_by_label("Previous camera").click()
        expect(page.locator("#close-name")).to_have_text("cam3")
        expect(page.locator("#excuse")).to_contain_text("--videos")
        page.get_by_label("Next camera").click()
        expect(page.locator("#close-name")).to_have_text(NAME)
        page.keyboard.press("Escape")
        tile(page, 1).click()
        page.get_by_role("button", name="Close").click()
        expect(page.locator("#stage")).to_be_visible()
    assert_refused(cli("view", run, "--videos", tmp_path / "gone"), "gone")


@pytest.mark.parametrize("count", [7, 14])
def test_every_camera_of_a_large_rig_has_a_whole_tile(page, tmp_path, count):
    with viewing(processed(tmp_path, ring_rig(count), 6, "--trust-calibration")) as url:
        page.goto(url)
        expect(page.locator(".tile")).to_have_count(count)
        for tab in ("3D", "Cameras"):
            page.get_by_role("button", name=tab).click()
            for number in range(count):
                expect(tile(page, number)).to_be_in_viewport(ratio=0.99)
            wait_for(lambda: (painted(tile(page, count - 1))[..., :3] > 100).any())
            assert_fits(page, tmp_path / tab)
        expect(tile(page, count - 1)).to_contain_text("px")


@pytest.mark.parametrize(
    "name", ["other.mcap", "recording.mcap", "poses.jsonl", "events.jsonl", "summary.json"]
)
def test_the_rest_of_a_folder_opens_past_a_damaged_file(run, page, name):
    content = bytearray((run / name).read_bytes() if (run / name).exists() else b"no recording")
    content[len(content) // 4 : len(content) // 4 + 9] = b'"' * 9
    (run / name).write_bytes(content)
    with viewing(run) as url:
        page.goto(url)
        for frame in (FIRST + FRAMES // 4, FIRST + FRAMES // 4 - 1, FIRST + 5):
            page.locator("#frame").fill(str(frame))
            page.wait_for_timeout(150)
        go(page, FIRST + 100)
        expect(page.locator("#damage")).to_contain_text(name)
        expect(page.locator("#moment")).to_contain_text("2 people")
        expect(page.locator("#events")).to_contain_text("repaired")
        expect(page.locator("#totals")).to_contain_text("duration")
        if name != "recording.mcap":
            tile(page, 1).click()
            comes_to_show(page.locator("#close-up"), WHITE)
    if name != "poses.jsonl":
        open_report(page, run)
        expect(page.locator(".damage")).to_contain_text([name])
        assert facts(page.locator("#totals"))["frames"] == str(FRAMES)


def test_the_report_reads_on_a_phone_shows_the_error_fall_and_has_every_event(run, page, tmp_path):
    late = {"frame": FIRST + FRAMES - 1, "time": 99.0, "camera": "cam2"}
    with (run / "events.jsonl").open("a") as file:
        print(json.dumps(late | {"event": "lost", "last_seen": 20.6}), file=file)
        print(json.dumps(late | {"event": "repaired", "turn_deg": 1.5, "shift_m": 0.021}), file=file)
    with page.context.browser.new_context(viewport=PHONE, is_mobile=True) as context:
        open_report(phone := context.new_page(), run)
        phone.screenshot(path=tmp_path / "report.png", full_page=True)
        assert phone.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        assert min(it.bounding_box()["height"] for it in phone.locator("small:visible, text").all()) > 12
        assert phone.locator(".chart").first.bounding_box()["width"] > 340
        expect(phone.locator("h1")).to_have_text("<i>run")
        expect(phone.locator("#events")).to_contain_text("cam2 lost")
        expect(phone.locator("#events")).to_contain_text("turned 1.50 degrees, moved 2.1 cm")
        words = phone.locator(".row:has(.chart)", has_text=NAME).inner_text()
        before, since = map(float, re.search(r"(\S+) px before its repair, (\S+) px since", words).groups())
        assert before > 40 > 5 > since
        assert len(set(phone.locator(".chart small").all_text_contents())) == 1
    assert_refused(cli("report", run), "--overwrite")


def test_time_without_frames_is_blank_in_the_report(tmp_path, page):
    run = processed(tmp_path, RIG, 90, "--causal")
    for file in list(tmp_path.glob("take/*/*_0005[345]?_*")):
        file.unlink()
    assert (
        cli(
            "process",
            tmp_path / "take",
            "--calibration",
            tmp_path / "rig.toml",
            "--fps",
            30,
            "--out",
            run,
            "--overwrite",
        ).returncode
        == 0
    )
    open_report(page, run)
    for label in ("rig", "person 1"):
        bands = page.locator(".row", has_text=re.compile(f"^{label}")).first.locator("rect").all()
        spans = [(x := float(it.get_attribute("x")), x + float(it.get_attribute("width"))) for it in bands]
        assert (spans[0][0], spans[-1][1] >= 1000) == (0, True)
        assert not any(left < 660 and right > 335 for left, right in spans)


def test_a_page_that_is_left_open_goes_on_with_the_results_that_replace_its_own(run, page, tmp_path):
    with viewing(run) as url:
        page.goto(url)
        go(page, FIRST + 100)
        expect(page.locator("#events")).to_contain_text("repaired")
        assert processed(tmp_path, ring_rig(3), 12, "--overwrite") == run
        expect(page.locator(".tile")).to_have_count(3)
        expect(page.locator("#events")).not_to_contain_text("repaired")
        assert facts(page.locator("#totals"))["frames"] == "12"
        go(page, FIRST + 5)
        expect(page.locator("#damage")).to_be_hidden()


def test_space_plays_after_any_click_and_a_reload_keeps_the_frame(run, page):
    with viewing(run) as url:
        page.goto(url)
        go(page, FIRST + 20)
        page.get_by_label("Next frame").click()
        expect(page).to_have_url(re.compile(f"#frame={FIRST + 21}$"))
        page.reload()
        expect_frame(page, FIRST + 21)
        for control in (
            page.get_by_label("Next frame"),
            page.get_by_text("Floor", exact=True),
            page.locator("#routine"),
        ):
            control.click()
            for label in ("Pause", "Play"):
                page.keyboard.press("Space")
                expect(page.locator("#play")).to_have_text(label)


def test_a_click_beside_the_picture_magnifies_its_edge(run, page):
    close, ground = page.locator("#close-up"), (7, 9, 12)
    with viewing(run) as url:
        page.set_viewport_size({"width": 2200, "height": 700})
        page.goto(url)
        go(page, FIRST + 2)
        tile(page, 1).click()
        comes_to_show(close, WHITE)
        before = pixels_of(close, ground, 3)
        assert not painted(close)[9, 9, 3]
        close.locator("canvas").click(position={"x": 9, "y": 9})
        wait_for(lambda: pixels_of(close, ground, 3) > 1.5 * before)
