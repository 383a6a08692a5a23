"""A host's takes as the console lists them, and their replays.

A replay is a `steadypose view` of its own at a low priority, so that it takes no time from live fusion.
"""

import threading
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, STDOUT, Popen
from urllib.parse import unquote, urlsplit

from steadypose.outputs.viewer.feed import Json
from steadypose.runs.recording import SUFFIX, is_first_part, parts_from
from steadypose_common.errors import InputError
from steadypose_common.processes import end_helpers, lower_priority, start_helper

MOST_LISTED = 200
MOST_REPLAYS = 4
"""So many replays run at once, and one more ends the oldest."""


class TakeShelf:
    def __init__(self, out: Path, options: list[str], settings: dict[str, str]) -> None:
        """Each replay is given these options of `view`, and these environment variables."""
        self._out, self._options, self._settings = out, options, settings
        self._replays: dict[tuple[str, int], tuple[Popen[str], int]] = {}
        self._lock = threading.Lock()

    def listed(self) -> list[Json]:
        """The newest come first. `file` is a take's place in the host's folder."""
        takes: list[Json] = []
        for folder in sorted(self._out.glob("run-*"), reverse=True):
            own: list[Json] = []
            with suppress(OSError):  # Retention may delete a file meanwhile.
                for file in filter(is_first_part, folder.glob(f"*{SUFFIX}")):
                    stats = [it.stat() for it in parts_from(file)]
                    own.append(
                        {
                            "name": unquote(file.stem),
                            "file": file.relative_to(self._out).as_posix(),
                            "clock": stats[-1].st_mtime,
                            "bytes": sum(it.st_size for it in stats),
                        }
                    )
            if len(takes := takes + sorted(own, key=lambda it: -it["clock"])) >= MOST_LISTED:
                break
        return takes[:MOST_LISTED]

    def replay(self, file: str) -> int:
        """The port of a console that replays one of the `listed` takes."""
        if not (take := next((it for it in self.listed() if it["file"] == file), None)):
            raise InputError("there is no such take")
        with self._lock:
            if (key := (file, take["bytes"])) not in self._replays:
                if len(self._replays) >= MOST_REPLAYS:
                    end_helpers([self._replays.pop(next(iter(self._replays)))[0]])
                self._replays[key] = self._started(self._out.absolute() / file)
            return self._replays[key][1]

    def _started(self, path: Path) -> tuple["Popen[str]", int]:
        words = "view", str(path), *self._options
        process = start_helper("steadypose", *words, settings=self._settings, stdout=PIPE, stderr=STDOUT)
        lower_priority(process.pid)
        line = ""
        for line in process.stdout or ():
            if "token=" in line:
                return process, urlsplit(line.split()[-1]).port or 0
        end_helpers([process])
        raise InputError(line.strip().removeprefix("error: "))

    def close(self) -> None:
        end_helpers([process for process, _ in self._replays.values()])
