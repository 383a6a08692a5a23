"""Zones: who is inside, who enters and leaves, and when that is not known."""

import numpy as np
import pytest

from steadypose import Fuser, InputError
from steadypose.cli.host_settings import HostSettings
from steadypose.core.selection import depths_in, polygon
from steadypose.simulation import Simulation, absent, faults, ring_rig, standing, walk
from steadypose.stages.zones import Zones
from steadypose.timing.intake import SKELETON
from tests.support import assert_refused, cli, lines, playing, wait_for

RIG = ring_rig()
CELL = {"cell": "0,-1,1,1"}


def judged(people, seconds, outlines=CELL, cameras=lambda time: RIG, seed=0):
    simulation = Simulation(RIG, people, [faults.bias(), *faults.realistic()], SKELETON, seed=seed)
    fuser, zones = Fuser(RIG, SKELETON, trust_calibration=True), Zones(outlines)
    return [
        zones.judged(fuser.step(time, {name: views[name] for name in cameras(time)}, colours), RIG)
        for time, views, colours in simulation.frames(np.arange(0, seconds, 1 / 30))
    ]


def events_of(scenes):
    return [event for scene in scenes for event in scene.zone_events]


@pytest.mark.parametrize("speed", [0.7, 1.3, 3.0])
def test_someone_who_walks_through_enters_and_leaves_within_two_frames(speed):
    walker = walk([0, 4 / speed], [(-2, 0), (2, 0)])
    scenes = judged([walker], 4 / speed)
    trunk = walker(np.array([it.time for it in scenes]))[:, [5, 6, 11, 12], 0].mean(axis=1)
    entered, left = events_of(scenes)
    assert (entered.kind, left.kind, entered.person, left.zone) == ("entered", "left", 1, "cell")
    for event, edge in ((entered, 0), (left, 1)):
        assert abs(round(30 * event.time) - np.argmax(trunk > edge)) <= 2
    for scene in scenes:
        inside = entered.time <= scene.time < left.time
        assert scene.zones == (("cell", "occupied", (1,)) if inside else ("cell", "empty", ()),)


@pytest.mark.parametrize("seed", range(3))
def test_someone_who_sways_on_the_edge_enters_once(seed):
    still = standing((0, 0))
    scenes = judged([lambda at: still(at) + np.outer(np.sin(2 * at), [0.05, 0, 0])[:, None]], 15, seed=seed)
    assert [event.kind for event in events_of(scenes)] == ["entered"]


def test_someone_who_is_hidden_for_a_moment_stays_and_someone_who_vanishes_has_left():
    scenes = judged([absent(absent(standing((0.5, 0)), 1, 1.6), 3, 9)], 5)
    assert [(it.kind, round(it.time)) for it in events_of(scenes)] == [("entered", 0), ("left", 4)]


def test_a_zone_that_two_cameras_do_not_see_whole_is_unknown_unless_someone_is_seen_in_it():
    outlines = CELL | {"yard": "20,20,22,22", "hall": "-30,-1,30,1", "wing": "-30,1,30,2"}
    states = [zone.state for zone in judged([standing((-1, 0))], 0.2, outlines)[-1].zones]
    assert states == ["empty", "unknown", "occupied", "unknown"]


def test_nobody_leaves_while_the_rig_is_blind():
    scenes = judged([standing((0.5, 0))], 4, cameras=lambda time: ["cam0"] if 1 < time < 3 else RIG)
    assert [event.kind for event in events_of(scenes)] == ["entered"]
    assert scenes[80].zones[0].state == "unknown"
    assert "empty" not in {scene.zones[0].state for scene in scenes}


def test_depth_counts_from_the_nearest_side_of_any_polygon():
    corner = polygon([(0, 0), (0, 2), (1, 2), (1, 1), (2, 1), (2, 0), (0, 0)])
    points = np.array([(0.4, 1.5), (1.5, 1.3), (5, 5), (np.nan, 0)])
    assert depths_in(corner, points) == pytest.approx([0.4, -0.3, -5, np.nan], nan_ok=True)


def test_a_settings_file_gives_an_outline_in_any_of_three_ways(tmp_path):
    (file := tmp_path / "host.toml").write_text(
        '[zones]\nA = "0,0; 1,2"\nb = [0, 0, 1, 2]\nc = [[0, 0], [1, 2]]'
    )
    outlines = Zones(HostSettings.load(file, {}).zones).outlines
    assert {name: it.tolist() for name, it in outlines.items()} == {
        name: [[0, 0], [1, 0], [1, 2], [0, 2]] for name in "Abc"
    }


@pytest.mark.parametrize(
    "outline", ["", "1,2,3", "0,0,0,1", "0,0,nan,1", "a,b,c,d", [[0, 0], [1, 1], [2, 2]]]
)
def test_an_outline_without_an_area_is_refused(outline):
    with pytest.raises(InputError, match="two opposite corners"):
        Zones({"cell": outline})


def test_a_host_tells_subscribers_status_and_its_events_file(start_host, tmp_path):
    assert_refused(cli("host", "--out", tmp_path / "no", "--zone", "0,0,1,1"), "needs a name")
    host = start_host(RIG, "--zone", "robot cell=0,-1,1,1")
    scenes = host.subscribe()
    assert scenes[0].zones[0].state == "unknown"
    with playing(Simulation(RIG, [standing((0.5, 0))]), host.address, 30):
        wait_for(lambda: scenes[-1].zones[0].people)
        assert "robot cell is occupied: 1." in cli("status", "--host", host.address).stdout
        assert host.status().zones[0].corners == [0, -1, 1, -1, 1, 1, 0, 1]
    wait_for(lambda: scenes[-1].zones[0].state == "unknown")
    host.stop()
    assert [(it.kind, it.zone, it.person) for scene in scenes for it in scene.events] == [
        ("entered", "robot cell", 1)
    ]
    (event,) = (it for it in lines(host.folder / "events.jsonl") if it["event"] == "entered")
    assert (event["zone"], event["person"]) == ("robot cell", 1)
    for arguments in (
        ("report", host.folder),
        ("process", host.folder / "recording.mcap", "--out", tmp_path / "o"),
    ):
        assert cli(*arguments).returncode == 0
