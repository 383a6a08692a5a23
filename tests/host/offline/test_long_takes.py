"""Long takes of keypoints: their files, and what is recorded of them."""

import json
import os
import tracemalloc

import numpy as np
import pytest
from mcap.reader import make_reader

import steadypose
from steadypose.formats import openpose
from steadypose.formats.keypoint_layouts import LAYOUTS
from steadypose.offline.folders import TakeFolder
from steadypose.runs.reading.run import StoredRun
from steadypose.simulation import Simulation, absent, crowd, faults, mishaps, ring_rig
from steadypose.timing.takes import CameraStream
from steadypose_common.errors import InputError
from tests.support import write_openpose

FRAMES = 700


@pytest.fixture(scope="module")
def take(tmp_path_factory):
    """In which a camera is knocked, another drops frames, and for a while nobody is there."""
    folder, people = tmp_path_factory.mktemp("long"), [absent(it, 8, 20) for it in crowd(2, 30)]
    simulation = Simulation(
        ring_rig(), people, faults.realistic(), mishaps={"cam1": mishaps.knock(3.0, (3, 3, 0))}
    )
    simulation.rig.save(folder / "rig.toml")
    write_openpose(folder / "take", simulation, np.arange(FRAMES) / 25)
    for path in folder.glob("take/cam2_json/*_0006[12]?_*"):
        path.unlink()
    return folder / "take"


def processed(take, out):
    return steadypose.process(take, out, calibration=take.parent / "rig.toml", fps=25)


def test_a_bad_file_late_in_a_take_is_named(take, tmp_path):
    (bad := take / "cam0_json" / "cam0_002000_keypoints.json").write_text('{"people": [')
    fillers = [bad.with_name(f"cam0_{number:06}_keypoints.json") for number in range(FRAMES, 2000)]
    for path in fillers:
        path.write_text('{"people": []}')
    try:
        with pytest.raises(InputError, match=r"cam0_002000_keypoints.json: not valid JSON"):
            processed(take, tmp_path / "out")
    finally:
        for path in (bad, *fillers):
            path.unlink()


def test_the_recording_holds_each_step_and_the_mcap_library_seeks_in_it(take, tmp_path):
    processed(take, out := tmp_path / "out")
    recorded, scenes = list(StoredRun(out / "recording.mcap").moments()), list(StoredRun(out).scenes())
    assert [it.frame for it in recorded] == [frame for frame, _ in scenes] == list(range(FRAMES))
    assert [it[:3] for moment in recorded for it in moment.scene.events] == [
        (pytest.approx(it.time), *it[1:3]) for it in StoredRun(out).events()
    ]
    given = openpose.read(take / "cam3_json" / "cam3_000615_keypoints.json", LAYOUTS["coco17"])
    assert sorted(recorded[615].instant.views) == ["cam0", "cam1", "cam3"]
    kept = recorded[615].instant.views["cam3"][:, LAYOUTS["coco17"].skeleton.places_in_halpe26]
    assert np.abs(kept - given)[given[..., 2] > 0].max() < 0.05
    with (out / "recording.mcap").open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        assert reader.get_summary().statistics.message_count == len(list(reader.iter_messages()))
        second = [it for _, _, it in reader.iter_messages(["/scenes"]) if 10 <= it.log_time / 1e9 < 11]
    assert [it.sequence for it in second] == list(range(251, 276))


@pytest.mark.parametrize("length", [3, 5, 9])
def test_a_stream_reads_its_start_once_however_often_it_is_asked(monkeypatch, length):
    def views():
        for number in range(length):
            read.append(number)
            yield number / 25, None

    monkeypatch.setattr("steadypose.timing.takes.KEPT_VIEWS", 5)
    read, stream = [], CameraStream(0.04, length, views).keeping_start()
    early = stream.views()
    assert [next(early)[0], next(stream.views())[0]] == [0, 0]
    assert list(stream.views()) == [(number / 25, None) for number in range(length)]
    assert read == list(range(length))
    assert [time for time, _ in early] == [number / 25 for number in range(1, length)]


def test_a_folder_takes_no_memory_for_each_of_its_files(tmp_path):
    (first := tmp_path / "cam_000000.json").touch()
    for number in range(1, 5000):
        os.link(first, tmp_path / f"cam_{number:06}.json")
    tracemalloc.start()
    files = openpose.FrameFiles(tmp_path)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert files[-1] == (4999, tmp_path / "cam_004999.json")
    assert held < 10_000


def test_names_of_any_form_keep_their_order(tmp_path):
    names = ["0.json", "b{}%s_2.JSON", "a_10_keypoints.json", "take2_0011.json", "x_1700000000123456789.json"]
    for name in [*names, ".hidden_5.json", "notes_6.txt"]:
        (tmp_path / name).touch()
    numbers = 0, 2, 10, 11, 1700000000123456789
    assert list(openpose.FrameFiles(tmp_path)) == [
        (n, tmp_path / it) for n, it in zip(numbers, names, strict=True)
    ]


@pytest.mark.parametrize(
    ("mark", "first", "spaces"),
    [("", "1", 0), ("\ufeff", "1", 0), ("", "NaN", 0), ("", "null", 0), ("", "1", 70_000)],
)
def test_files_that_need_the_slower_parser_give_the_same_people(tmp_path, mark, first, spaces):
    rest = json.dumps(list(range(50)))[1:]
    text = f'{mark}{{"people": [{{}}, {{"pose_keypoints_2d": [{first}, {rest}}}]{" " * spaces}}}'
    (path := tmp_path / "0.json").write_text(text, "utf-8")
    counts, people = openpose.read_all([str(path)] * 2, LAYOUTS["coco17"])
    assert counts == [1, 1]
    np.testing.assert_array_equal(people[1].ravel(), [1 if first == "1" else np.nan, *range(50)])


def test_the_digest_of_a_take_changes_with_any_file(tmp_path):
    (tmp_path / "a_json").mkdir()
    for number in range(3):
        (tmp_path / "a_json" / f"{number}.json").write_text("{}")
    digests = [TakeFolder(tmp_path).digest]
    (tmp_path / "results").mkdir()
    assert TakeFolder(tmp_path).digest == digests[0]
    os.utime(tmp_path / "a_json/1.json", ns=(1, 1))
    digests.append(TakeFolder(tmp_path).digest)
    (tmp_path / "a_json/2.json").unlink()
    assert len({*digests, TakeFolder(tmp_path).digest}) == 3
