"""The console of a live host, in a real browser."""

import re
import socket
import threading
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from urllib.parse import urlsplit

import cv2
import numpy as np
from playwright.sync_api import expect

from steadypose.outputs import colours
from steadypose.simulation import Shutter, Simulation, crowd, devices, faults, mishaps, ring_rig, standing
from steadypose.simulation.scenes import wardrobe
from steadypose.simulation.silhouettes import render
from steadypose_proto.silhouettes import Silhouette
from tests.host.pages import (
    ANY_PORT,
    WHITE,
    assert_fits,
    comes_to_show,
    facts,
    painted,
    pixels_of,
    tile,
    viewing,
)
from tests.support import playing, stopped, wait_for

NAME = '<img src=x onerror="document.title=1">'
RIG = ring_rig().renamed({"cam1": NAME})
"""That is the first tile."""
SCENE = Simulation(RIG, crowd(2, 200), [faults.noise(1.5), faults.colours(cast=0)], clothes=wardrobe(5)[3:])
RED, GREEN, PEOPLE = colours.STATES["suspect"], colours.STATES["sound"], [*map(colours.of_person, (1, 2))]


class Cable:
    """A relay to a port on this machine, which can be cut."""

    def __init__(self, port):
        self._port, self._ends, self.is_cut = port, [], False
        self.socket = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self.is_cut = True
        for end in self._ends:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while near := self.socket.accept()[0]:
                if self.is_cut:
                    near.close()
                    continue
                self._ends += near, (far := socket.create_connection(("127.0.0.1", self._port)))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with suppress(OSError):
            while content := source.recv(1 << 16):
                sink.sendall(content)
            sink.shutdown(socket.SHUT_WR)


def expect_live(page):
    expect(page.locator("#link")).to_have_text("live")
    expect(page.locator("#moment")).to_contain_text("2 people")


def expect_down(page):
    expect(page.locator("#headline")).to_have_text("No longer live.")
    expect(tile(page, 0)).to_have_attribute("data-state", "unknown")
    expect(page.locator("#people p")).to_have_text("Not known.")
    expect(page.get_by_role("button", name="Start")).to_be_disabled()
    assert not any(pixels_of(where, it) for where in (page.locator("#stage"), tile(page, 1)) for it in PEOPLE)


def test_it_says_when_it_is_no_longer_live_and_comes_back_by_itself(start_host, page, tmp_path):
    host = start_host(RIG, "--view", *ANY_PORT)
    page.clock.install()
    cable = Cable(port := urlsplit(host.viewer).port)
    with playing(SCENE, host.address, 200), cable.socket:
        page.goto(host.viewer.replace(f":{port}/", f":{cable.socket.getsockname()[1]}/"))
        expect_live(page)
        shown = page.locator("#clock").inner_text()
        assert shown in [time.strftime("%H:%M:%S", time.localtime(time.time() - ago)) for ago in range(9)]
        with stopped(host.process.pid):
            page.clock.run_for(1900)  # of the page's own time, so a busy machine does not count
            assert page.locator("#link").text_content() == "Not live"
            expect_down(page)
            assert_fits(page, tmp_path / "frozen")
        expect_live(page)
        cable.cut()
        expect_down(page)
        cable.is_cut = False
        expect_live(page)
        listed = page.locator("#events li", has_text="cam0 connected")
        expect(listed).to_have_count(1)
    page.goto(host.viewer)
    expect(page.locator("#link")).to_have_text("live")
    host.stop()
    expect_down(page)
    start_host(RIG, "--view", "--view-address", f"127.0.0.1:{port}")
    expect(page.locator("#cause")).to_contain_text("new token")


class Outlined(Simulation):
    """Its silhouettes also hold a statue."""

    def views(self, camera, times):
        body = np.concatenate([person(np.zeros(1)) for person in (*self.people, standing((1.5, -1.5)))])
        outline = Silhouette.of(render(self.rig[camera], body, shrink=8))
        return (view._replace(silhouette=outline) for view in super().views(camera, times))


def test_a_lost_camera_looks_lost_its_return_is_listed_and_no_hull_outlasts_the_cameras(
    start_host, page, tmp_path
):
    host, stage = start_host(RIG, "--view", *ANY_PORT, "--shape", "--voxel", 0.08), page.locator("#stage")
    scene, slow = Outlined(RIG, [standing((0.7, 0.3)), standing((-0.8, -0.5))]), Shutter(15)
    page.goto(host.viewer)
    expect(page.locator("#headline")).to_have_text("Waiting for cameras…")
    with playing(scene, host.address, 200, dict.fromkeys(["cam0", "cam2", "cam3"], slow)):
        with playing(scene, host.address, 200, {NAME: slow}):
            expect(page.locator("#headline")).to_have_text("The rig is sound.")
            comes_to_show(tile(page, 0), *PEOPLE)
            whole = page.locator("#covered").inner_text()
        expect(tile(page, 0)).to_have_attribute("data-state", "lost")
        expect(page.locator("#verdict")).to_contain_text(f"degraded.A camera gave no picture.{NAME} lost")
        comes_to_show(tile(page, 0), without=[*PEOPLE, WHITE])
        assert page.locator("#covered").inner_text() != whole
        assert_fits(page, tmp_path / "lost")
        with playing(scene, host.address, 200, {NAME: slow}):
            expect(page.locator("#events li").first).to_contain_text(f"{NAME} returned")
            comes_to_show(tile(page, 0), *PEOPLE)
        wait_for(lambda: object_pixels(stage) > 300)
    expect(page.locator("#headline")).to_have_text("The rig is blind.")
    expect(page.locator('[data-state="lost"]')).to_have_count(4)
    assert object_pixels(stage) < 30


def object_pixels(stage):
    """In the bluish grey of a hull that is nobody's, whatever the light."""
    red, green, blue, alpha = np.moveaxis(painted(stage), -1, 0)
    return (
        (abs(red - 95) < 30) & (abs(green - red - 10) < 10) & (abs(blue - red - 30) < 25) & (alpha > 128)
    ).sum()


def test_a_knock_shows_red_until_its_repair_which_can_be_undone(start_host, page, tmp_path):
    host, stage = start_host(RIG, "--view", *ANY_PORT), page.locator("#stage")
    page.goto(host.viewer)
    with playing(replace(SCENE, mishaps={NAME: mishaps.knock(2, (2, 3, 1))}), host.address, 200):
        with stopped(host.worker()):  # so that the camera stays red for the slowest browser
            expect(tile(page, 0)).to_have_attribute("data-state", "suspect")
            expect(page.locator("#cause")).to_contain_text("was left out")
            comes_to_show(stage, RED, GREEN, *PEOPLE, *45 + 0.8 * SCENE.clothes[:, 0])
            assert_fits(page, tmp_path / "knocked")
        expect(page.locator("#events")).to_contain_text(f"{NAME} repaired")
        expect(page.locator("#headline")).to_have_text("The rig is sound.")
        comes_to_show(stage, GREEN, without=[RED])
        expect(page.locator("#repairs li")).to_contain_text(re.compile(r"turned 3\.\d\d degrees"))
        expect(page.locator("#people .person")).to_have_count(2)
        expect(page.locator("#key")).to_contain_text("suspect: left out")
    for answer in ("Cancel", "Undo it"):
        assert "undone" not in (host.folder / "events.jsonl").read_text()
        page.get_by_role("button", name="Undo", exact=True).dblclick()
        page.get_by_role("button", name=answer).click()
    expect(page.locator("#events")).to_contain_text(f"{NAME} undone")
    expect(page.locator("#repairs")).to_be_hidden()
    assert page.locator("img[src=x]").count() == 0
    expect(page).to_have_title("steadypose")


def test_takes_zones_devices_and_the_picture_of_only_a_device_that_allows_it(
    start_host, page, tmp_path, monkeypatch
):
    monkeypatch.setattr(devices, "Uplink", partial(devices.Uplink, thermometer=lambda: 51.2))
    zones = "--zone", "<u>cell=0,0,1,1", "--zone", "door=-2,-2,-1.5,-1", "--zone", "yard=30,30,31,31"
    host, close, blue = start_host(RIG, "--view", *ANY_PORT, *zones), page.locator("#close-up"), (20, 60, 200)
    picture = cv2.imencode(".jpg", np.full((90, 160, 3), blue[::-1], np.uint8))[1].tobytes()
    scene = replace(SCENE, people=[standing((0.5, 0.5)), standing((-0.8, -0.5))])
    page.goto(host.viewer)
    with playing(scene, host.address, 200, pictures={"cam0": picture}):
        rows = [re.compile(r"<u>cellperson \d"), "doorempty", "yardunknown"]
        expect(page.locator("#zones li")).to_have_text(rows)
        expect(page.locator("#events")).to_contain_text("zone <u>cell")
        expect(tile(page, 1)).to_contain_text(re.compile(r"(2[5-9]|3\d) fps · \d+ ms · 51 °C"))
        page.get_by_label("Name of the take").fill(NAME)
        page.get_by_role("button", name="Start").dblclick()
        expect(page.locator("#recording")).to_have_text(f"Recording “{NAME}”")
        page.get_by_role("button", name="Floor").click()
        assert_fits(page, tmp_path / "floor")
        page.get_by_role("button", name="Stop", exact=True).click()
        page.get_by_role("button", name="Stop it").click()
        expect(page.locator("#recording")).to_have_text("Recording continuously")
        expect(page.locator("#stop")).to_be_disabled()
        assert len(list(host.folder.glob("*img*"))) == 1
        page.get_by_label("Name of the take").fill("x" * 300)
        page.get_by_label("Name of the take").press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("too long")
        page.get_by_role("button", name="Cameras").click()
        tile(page, 1).click()
        comes_to_show(close, blue, WHITE)
        assert facts(close).keys() >= {"error", "rate", "latency", "network", "people found"}
        assert_fits(page, tmp_path / "aiming")
        page.get_by_label("Next camera").click()
        expect(page.locator("#excuse")).to_contain_text("pictures = true")
        comes_to_show(close, WHITE, without=[blue])
    expect(page.locator("#zones li")).to_contain_text(["unknown"] * 3)
    assert page.locator("img[src=x], u").count() == 0
    host.stop()
    (host.folder / "poses.jsonl").unlink()
    with viewing(host.folder) as url:
        page.goto(url)
        page.locator("#events li", has_text="entered").click()
        expect(page.locator("#zones li")).to_have_text(rows)
        assert 0 < time.time() - float(page.locator("#clock").get_attribute("data-unix")) < 600


def test_a_host_without_a_calibration_shows_its_progress_and_where_to_walk_and_then_the_rig(
    start_host, page, tmp_path
):
    host, card = start_host(None, "--view", *ANY_PORT), page.locator("#calibration")
    page.goto(host.viewer)
    expect(card).to_contain_text("at least two cameras")
    with playing(Simulation(ring_rig(), crowd(3, 90), faults.realistic()), host.address, 90):
        expect(page.locator('[data-state="unplaced"]')).to_have_count(4)
        expect(card).to_contain_text(
            re.compile(r"[1-9]\d%.*Nobody has been in the \w+.* of cam\d's picture", re.S)
        )
        assert any(pixels_of(tile(page, it), (23, 44, 83), 9) > 1000 for it in range(4))
        assert_fits(page, tmp_path / "calibrating")
        expect(page.locator("#moment")).to_contain_text("3 people", timeout=85_000)
        expect(card).to_be_hidden()
        comes_to_show(page.locator("#stage"), GREEN)
