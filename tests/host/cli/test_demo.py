"""`steadypose demo`, as users run it."""

import itertools
import re
import subprocess
import time

import numpy as np
from playwright.sync_api import expect

from steadypose_device.capture.sources import open_video
from tests.host.pages import ANY_PORT, assert_fits, painted, tile
from tests.support import assert_refused, cli, command, lines, politely, wait_for

NOTE_WHAT_SHOWS = """window.shown = new Set();
new MutationObserver(() => {
    for (const it of document.querySelectorAll("#headline, #culprits button")) shown.add(it.textContent);
}).observe(document.body, { subtree: true, childList: true })"""


def assert_everyone_is_steady(said):
    figures = re.findall(
        r"(\d+) frames, limb-length SD at most (\S+) mm, median reprojection error (\S+)", said
    )
    assert len(figures) == 3  # two on the treadmill, and one who watches
    for count, spread_mm, error_px in figures:
        assert int(count) >= 95
        assert float(spread_mm) <= 12
        assert float(error_px) <= 11


def test_the_demo_succeeds_and_gives_the_same_poses_live_as_offline(tmp_path, footage):
    result = subprocess.run(
        politely(command("steadypose", "demo")), cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert_everyone_is_steady(result.stdout)
    assert re.findall(r"(\w+) repaired at", result.stdout) == ["cam03"]
    options = "--calibration", footage / "Calib.qca.txt", "--causal", "--out", tmp_path / "offline"
    assert cli("process", footage, *options).returncode == 0
    assert lines(tmp_path / "offline/poses.jsonl") == lines(tmp_path / "steadypose-demo/poses.jsonl")


def test_the_demo_follows_everyone_through_a_knock_and_then_lets_the_user_knock(tmp_path, page):
    arguments = command("steadypose", "demo", "--bump", "cam02", "--view", *ANY_PORT)
    with subprocess.Popen(politely(arguments), cwd=tmp_path, stdout=subprocess.PIPE, text=True) as demo:
        try:
            page.goto(demo.stdout.readline().split()[-1])
            expect(page.locator("#headline")).to_contain_text("Starting")
            page.evaluate(NOTE_WHAT_SHOWS)
            said = "".join(itertools.takewhile(lambda line: "Now knock" not in line, demo.stdout))
            expect(page.get_by_role("button", name="Knock it")).to_be_enabled()
            time.sleep(4)  # The take plays through once, with nothing to repair.
            page.locator("#knock select").select_option("cam04")
            page.get_by_role("button", name="Knock it").dblclick()
            expect(page.locator("#events")).to_contain_text("cam04 repaired")
            expect(page.get_by_role("button", name="Knock it")).to_be_enabled()
            expect(page.locator("#events li b")).to_have_text(["cam04 repaired", "cam04 suspect"])
            shown = page.evaluate("[...shown]")
            assert "cam04 suspect" in shown
            assert "The rig is blind." not in shown
            tile(page, 3).click()
            wait_for(
                lambda: (
                    len(np.unique(painted(page.locator("#close-up"))[::9, ::9, :3] @ [1, 256, 65536])) > 800
                )
            )
            assert_fits(page, tmp_path / "demo")
        finally:
            demo.terminate()
    assert re.findall(r"(\w+) repaired at", said) == ["cam03", "cam02"]
    assert_everyone_is_steady(said)
    assert_refused(cli("demo", "--out", tmp_path / "steadypose-demo"), "--overwrite")
    frames = open_video(tmp_path / "steadypose-demo" / "preview.mp4").pictures
    rims = [picture.image[200, 207].astype(int) for picture in frames]  # the left edge of cam02's tile
    assert len(rims) == 100
    events = lines(tmp_path / "steadypose-demo/events.jsonl")
    ((kind, green),) = [(it["event"], it["frame"]) for it in events if it["camera"] == "cam02"][1:]
    assert kind == "repaired"  # Its background steadies it until then, so it is never suspect.
    assert not any(rim[2] - rim[1] > 100 for rim in rims)
    assert rims[green][1] - rims[green][2] > 100
