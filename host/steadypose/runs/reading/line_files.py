"""`events.jsonl` and `poses.jsonl`, from start to end; and any frame of the second, by binary search."""

import bisect
import mmap
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from steadypose.core.scene import Scene
from steadypose.runs.lines import BAD_LINE, scene_of_line
from steadypose.runs.reading.remarks import Remarks
from steadypose.runs.reading.stamps import Stamp, Target
from steadypose_common.errors import InputError

LONGEST_LINE = 16 << 20
PARSED_LINES = 128
"""So many lines are remembered, since the first steps of every search look at the same ones."""

Parsed = TypeVar("Parsed")


def read_lines(path: Path, parse: Callable[[bytes], Parsed], remarks: Remarks) -> Iterator[Parsed]:
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(LONGEST_LINE), b""), 1):
            if parsed := _parsed(line, parse, f"{path}: line {number}", remarks):
                yield parsed


def _parsed(line: bytes, parse: Callable[[bytes], Parsed], place: str, remarks: Remarks) -> Parsed | None:
    try:
        return parse(line) if line.strip() else None
    except BAD_LINE:
        if line.endswith(b"\n") or len(line) >= LONGEST_LINE:
            remarks.damage(f"{place} is not as steadypose writes it")
        else:
            remarks.note(f"{place} is cut off, or is still being written")
        return None


class PoseIndex:
    """The file stays as it was when it was opened. A damaged line counts as the last whole one before it."""

    def __init__(self, path: Path, remarks: Remarks) -> None:
        self._path, self._remarks, self._line_at = path, remarks, lru_cache(PARSED_LINES)(self._parse)
        with path.open("rb") as file:
            self._content = (
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if path.stat().st_size else b""
            )
        start = 0
        while not (first := self._line_at(start)):
            if not (start := self._content.find(b"\n", start) + 1):
                raise InputError(f"{path} has no frames to show")
        self._start, self._first = start, first

    def find(self, target: Target) -> tuple[int, Scene]:
        def value(byte: int) -> float:
            frame, scene = self._around(byte)
            return target.of(Stamp(frame, scene.time))

        places = range(len(self._content))
        if target.ahead:
            return self._around(bisect.bisect_left(places, target.value, key=value))
        return self._around(max(bisect.bisect_right(places, target.value, key=value) - 1, 0))

    def _around(self, byte: int) -> tuple[int, Scene]:
        while (start := self._content.rfind(b"\n", 0, byte) + 1) > self._start:
            if line := self._line_at(start):
                return line
            byte = start - 1
        return self._first

    def _parse(self, start: int) -> tuple[int, Scene] | None:
        line = self._content[start : self._content.find(b"\n", start) + 1 or None]
        return _parsed(line, scene_of_line, f"{self._path}: a line", self._remarks)
