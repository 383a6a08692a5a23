"""An operator at the console of a live host, in a real browser: devices, takes and undoing."""

import time
from contextlib import ExitStack
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from benchmarks.browser import PHONE
from steadypose import InputError
from steadypose.outputs.viewer import certificate
from steadypose.simulation import Shutter, Simulation, crowd, faults, mishaps, play, ring_rig, standing
from steadypose_proto.v1 import steadypose_pb2 as pb
from tests.host.pages import ANY_PORT, WHITE, assert_fits, comes_to_show, tile
from tests.support import is_running, lines, playing, stopped, wait_for

RIG = ring_rig()
SCENE = Simulation(RIG, crowd(2, 200), [faults.noise(1.5)])


def opened(start_host, page, *options, rig=RIG):
    host = start_host(rig, "--view", *ANY_PORT, *options)
    page.goto(host.viewer)
    expect(page.locator("#link")).to_have_text("live")
    return host


def start_take(page, name):
    page.get_by_label("Name of the take").fill(name)
    page.get_by_label("Name of the take").press("Enter")


def events_of(host):
    return [(it["camera"], it["event"]) for it in lines(host.folder / "events.jsonl")]


def test_a_host_without_devices_shows_their_command_and_who_was_refused(start_host, page, tmp_path):
    host = opened(start_host, page)
    expect(page.locator("#joining pre")).to_have_text(
        f"steadypose-device run --camera NAME --source 0 --host {host.address}"
    )
    with pytest.raises(InputError, match="refused"):
        play(replace(SCENE, rig=RIG.only(["cam1"]).renamed({"cam1": "<b>door"})), host.address, 5)
    expect(page.locator("#refused li")).to_contain_text("<b>door: ")
    expect(page.locator("#refused li")).to_contain_text("cam0, cam1, cam2, cam3")
    assert_fits(page, tmp_path / "joining")
    with playing(SCENE, host.address, 200):
        expect(page.locator("#joining")).to_be_hidden()
        expect(page.locator("#moment")).to_contain_text("2 people")
    expect(page.locator("#headline")).to_have_text("The rig is blind.")
    expect(page.locator("#moment")).to_contain_text("people unknown")


def test_a_frozen_host_obeys_no_stale_order_and_loses_no_camera(start_host, page):
    host = opened(start_host, page)
    with playing(SCENE, host.address, 200):
        expect(page.locator("#headline")).to_have_text("The rig is sound.")
        page.get_by_label("Name of the take").fill("late")
        page.route(
            "**/ask*", lambda it: held.append(it) if "late" in it.request.post_data else it.continue_()
        )
        held = []
        page.get_by_role("button", name="Start").click()
        while not held:
            page.wait_for_timeout(20)
        with stopped(host.process.pid):
            held[0].continue_()
            time.sleep(3.5)
        expect(page.get_by_role("alert")).to_contain_text("That failed")
        frames = host.status().frames
        wait_for(lambda: host.status().frames > frames + 90)
        assert "late" not in host.status().take
        assert not [it for it in events_of(host) if it[1] == "lost"]
        expect(page.locator("#events")).not_to_contain_text("returned")


def test_no_take_is_ended_unasked_or_by_a_dialog_about_another(start_host, page):
    host = opened(start_host, page)
    start_take(page, "first")
    expect(page.locator("#recording")).to_have_text("Recording “first”")
    page.wait_for_timeout(700)  # Sooner, it would count as a double click.
    start_take(page, "second")
    expect(page.locator("dialog p")).to_have_text("End “first” and start “second”?")
    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Stop", exact=True).click()
    assert host.status().take.endswith("first.mcap")
    host.stub.Record(pb.RecordRequest(take="theirs"))
    expect(page.locator("#recording")).to_have_text("Recording “theirs”")
    page.get_by_role("button", name="Stop it").click()
    expect(page.get_by_role("alert")).to_contain_text("someone has started the take “theirs”")
    assert host.status().take.endswith("theirs.mcap")


def test_takes_keep_their_names_are_listed_and_replay_also_over_tls(start_host, page, tmp_path, monkeypatch):
    with monkeypatch.context() as own:
        own.setenv("STEADYPOSE_CACHE", str(tmp_path))
        certificate.tls_context(None)
    host = opened(start_host, page, "--view-certificate", *tmp_path.glob("*.pem"))
    assert host.viewer.startswith("https://")
    with playing(SCENE, host.address, 200):
        for name in ("walk 1", "walk 1.2"):
            start_take(page, name)
            expect(page.locator("#recording")).to_have_text(f"Recording “{name}”")
            frames = host.status().frames
            wait_for(lambda frames=frames: host.status().frames > frames + 30)
            page.get_by_role("button", name="Stop", exact=True).click()
            page.get_by_role("button", name="Stop it").click()
            expect(page.locator("#recording")).to_have_text("Recording continuously")
    assert sorted(it.name for it in host.folder.glob("walk*")) == ["walk 1.2.mcap", "walk 1.mcap"]
    assert_fits(page, tmp_path / "takes")
    spans = []
    for name in ("walk 1", "walk 1.2"):
        with page.context.expect_page() as opening:
            page.get_by_role("link", name=name, exact=True).click()
        expect(opening.value.locator("#moment")).to_contain_text("2 people")
        expect(opening.value.locator("#title")).to_have_text(f"{name}.mcap")
        spans += [int(opening.value.locator("#slider").get_attribute(it)) for it in ("min", "max")]
        opening.value.close()
    assert spans == sorted(spans)
    elsewhere = host.viewer.replace("/?", "/replay?take=../rig.toml&")
    assert page.request.get(elsewhere).status == 404
    assert page.request.get(elsewhere.partition("&")[0]).status == 403
    helpers = host.helpers()
    host.stop()
    wait_for(lambda: not any(map(is_running, helpers)))


def test_a_take_that_cannot_be_written_shows_at_the_top_of_a_phone(start_host, page):
    page.set_viewport_size(PHONE)
    host = opened(start_host, page, "--budget-gb", 1e-4)
    with playing(SCENE, host.address, 200):
        expect(page.locator("header #warning")).to_contain_text("Nothing is being recorded")
        page.mouse.wheel(0, 2000)
        expect(page.locator("#warning")).to_be_in_viewport()


def test_after_an_undo_the_camera_is_never_called_sound_and_no_other_is_blamed(start_host, page):
    host = opened(start_host, page)
    with playing(replace(SCENE, mishaps={"cam1": mishaps.knock(2, (2, 3, 1))}), host.address, 200):
        expect(page.locator("#repairs li")).to_contain_text("cam1")
        with stopped(host.worker()):  # No job can then find the fault anew.
            page.get_by_role("button", name="Undo", exact=True).click()
            page.get_by_role("button", name="Undo it").click()
            expect(page.locator("#events")).to_contain_text("cam1 undone")
            expect(tile(page, 1)).to_have_attribute("data-state", "suspect")
        wait_for(lambda: events_of(host).count(("cam1", "repaired")) > 1, 30)
        expect(tile(page, 1)).to_have_attribute("data-state", "sound")
    events = events_of(host)
    assert events[events.index(("cam1", "undone")) + 1] == ("cam1", "suspect")
    assert {camera for camera, kind in events if kind in ("suspect", "undecided")} == {"cam1"}


def test_a_camera_that_joins_shows_its_skeletons_unplaced_and_logs_nothing_of_the_others(start_host, page):
    rig = ring_rig(5)
    host = opened(start_host, page, rig=rig.only([f"cam{it}" for it in range(4)]))
    scene = Simulation(rig, [standing((0.5, 0.5)), *crowd(2, 200)], [faults.noise(1.5)])
    with ExitStack() as devices:
        devices.enter_context(playing(scene, host.address, 200, dict.fromkeys(list(rig)[:4], Shutter(30))))
        expect(page.locator("#headline")).to_have_text("The rig is sound.")
        devices.enter_context(playing(scene, host.address, 200, {"cam4": Shutter(30)}))
        expect(tile(page, 4)).to_have_attribute("data-state", "unplaced")
        comes_to_show(tile(page, 4), WHITE)
        expect(page.locator("#events")).to_contain_text("cam4 connected", timeout=85_000)
        for name in rig:
            expect(page.locator("#events li", has_text=name)).to_have_count(1)
