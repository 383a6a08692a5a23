"""Folders of OpenPose JSON, one file a frame, as OpenPose and Pose2Sim write them."""

import json
import os
import re
import struct
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from steadypose.formats.keypoint_layouts import Layout, layout_of
from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError
from steadypose_common.text import parse_file
from steadypose_proto.codec import MAX_PEOPLE_IN_VIEW
from steadypose_proto.hands import HAND_JOINTS

SAMPLE = 60
"""So many people show their layout."""
USUAL_BYTES = 1 << 16
"""A file that is shorter takes one read."""

_LAST_NUMBER = re.compile(r"(.*[^0-9]|)([0-9]+)([^0-9]*)", re.DOTALL)


class FrameFiles:
    """A folder's files in order, each with its frame number: the last number in its name.

    Names are kept as patterns, so a folder that is numbered without gaps takes no memory for each file.
    """

    def __init__(self, folder: Path, entries: Iterable[os.DirEntry[str]] | None = None) -> None:
        """A caller who lists the folder anyway gives its `entries`."""
        self.folder = folder
        numbers, kinds, patterns = _listed(os.scandir(folder) if entries is None else entries)
        self._patterns = [(os.path.join(folder, head), digits, tail) for head, digits, tail in patterns]  # noqa: PTH118
        if not len(numbers):
            raise InputError(f"{folder} holds no .json files")
        self.numbers: Sequence[int] = numbers
        if len(patterns) == 1:
            numbers.sort()
            self._kinds = np.broadcast_to(0, len(numbers))
        else:
            self.numbers, self._kinds = numbers[order := numbers.argsort()], kinds[order]
            for at in np.flatnonzero(np.diff(self.numbers) == 0)[:1].tolist():
                (number, path), (_, other) = self[at], self[at + 1]
                raise InputError(f"{path} and {other.name} are both frame {number}")
        whole = range(int(self.numbers[0]), int(self.numbers[-1]) + 1)
        if whole.stop - whole.start == len(numbers):
            self.numbers = whole

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: int) -> tuple[int, Path]:
        return int(self.numbers[index]), Path(*self.paths(slice(index, index + 1 or None)))

    def __iter__(self) -> Iterator[tuple[int, Path]]:
        return map(self.__getitem__, range(len(self)))

    def paths(self, span: slice) -> list[str]:
        patterns = map(self._patterns.__getitem__, self._kinds[span].tolist())
        return [
            f"{head}{str(number).zfill(digits)}{tail}"
            for number, (head, digits, tail) in zip(self.numbers[span], patterns, strict=True)
        ]


def _listed(entries: Iterable[os.DirEntry[str]]) -> tuple[Any, Any, list[tuple[str, int, str]]]:
    """Each file's number, and the place in the list of the rest of its name."""
    numbers, kinds, patterns = array("Q"), array("I"), dict[tuple[str, int, str], int]()
    for entry in entries:
        if (name := entry.name)[-5:].lower() != ".json" or name[0] == ".":
            continue
        if (parts := _LAST_NUMBER.fullmatch(name)) is None:
            raise InputError(f"{entry.path} has no frame number in its name")
        head, digits, tail = parts.groups()
        try:
            numbers.append(int(digits))
        except OverflowError:
            raise InputError(f"the last number in {entry.path} is too large for a frame's") from None
        kinds.append(patterns.setdefault((head, len(digits), tail), len(patterns)))
    return np.asarray(numbers), np.asarray(kinds), list(patterns)


def layout_in(files: FrameFiles, name: str | tuple[str, ...] | None = None) -> Layout | None:
    """The layout of a folder's people, if it has any. A sample from all over it decides, unless a `name`
    does.
    """
    people: list[Floats] = []
    for index in _scattered(len(files)):
        people += [it for it in read_rows(files[index][1]) if not people or len(it) == len(people[0])]
        if len(people) >= SAMPLE:
            break
    try:
        return layout_of(np.array(people), name) if people else None
    except InputError as error:
        raise InputError(f"{files.folder}: {error}") from None


def _scattered(count: int) -> Iterator[int]:
    """Every index once, in steps of about the golden section, so that any first few lie all over."""
    stride = round(0.618 * count)
    while np.gcd(stride, count) > 1:
        stride += 1
    return (step * stride % count for step in range(count))


def read_all(paths: list[str], layout: Layout) -> tuple[list[int], Floats]:
    """How many people each file has, and all of them as (people, joints, 3) in the layout's skeleton."""
    pack, counts, packed = struct.Struct(f"{3 * layout.joints}d").pack, list[int](), list[bytes]()
    for path in paths:
        try:
            descriptor = os.open(path, os.O_RDONLY)
            try:
                content = os.read(descriptor, USUAL_BYTES)
            finally:
                os.close(descriptor)
            people = [*starmap(pack, _poses(orjson.loads(content)))]
            is_usual = len(people) <= MAX_PEOPLE_IN_VIEW and len(content) < USUAL_BYTES
        except (OSError, KeyError, TypeError, ValueError, struct.error):
            is_usual = False
        if not is_usual:  # such as Pose2Sim's NaN, which is no JSON. This also names any fault.
            people = [it.tobytes() for it in _read_checked(Path(path), layout)]
        counts.append(len(people))
        packed += people
    return counts, np.frombuffer(b"".join(packed)).reshape(-1, layout.joints, 3).take(layout.rows, axis=1)


def read(path: Path, layout: Layout) -> Floats:
    """(people, joints, 3) in the layout's skeleton."""
    return read_all([str(path)], layout)[1]


def read_hands(path: Path, layout: Layout) -> Floats:
    """(hands, 21, 3) from a whole-body layout, or from OpenPose's own lists for hands."""

    def parse(text: str) -> Floats:
        try:
            people = [it for it in json.loads(text)["people"] if it]
            lists = [
                own
                for it in people
                for side in ("left", "right")
                if (own := it.get(f"hand_{side}_keypoints_2d"))
            ]
            return np.array(lists, float).reshape(len(lists), len(HAND_JOINTS), 3)
        except (TypeError, ValueError):
            raise InputError(
                f"a hand must have x, y and a score for each of {len(HAND_JOINTS)} joints"
            ) from None

    if layout.hands and len(rows := read_rows(path)):
        return rows[:, layout.hands].reshape(-1, len(HAND_JOINTS), 3)
    return parse_file(path, parse, limit_mb=16)


def _read_checked(path: Path, layout: Layout) -> Floats:
    if len(rows := read_rows(path)) and rows.shape[1] != layout.joints:
        raise InputError(f"{path}: people have {rows.shape[1]} joints, and in other frames {layout.joints}")
    return rows


def read_rows(path: Path) -> Floats:
    """(people, joints, 3), as the file has them."""
    return parse_file(path, _parse, limit_mb=16)


def _poses(document: Any) -> list[list[float]]:
    return [pose for person in document["people"] if person and (pose := person["pose_keypoints_2d"])]


def _parse(text: str) -> Floats:
    try:
        values = np.array(_poses(json.loads(text)), float)
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON: {error}") from None
    except (KeyError, TypeError, ValueError, OverflowError):
        raise InputError(
            'not OpenPose output: it needs "people", each with numbers in "pose_keypoints_2d"'
        ) from None
    if len(values) > MAX_PEOPLE_IN_VIEW:
        raise InputError(f"{len(values)} people; the limit is {MAX_PEOPLE_IN_VIEW}")
    if len(values) and values[0].size % 3:
        raise InputError(f"people have {values[0].size} numbers, and each joint takes x, y and a score")
    return values.reshape(len(values), -1, 3) if len(values) else np.empty((0, 0, 3))
