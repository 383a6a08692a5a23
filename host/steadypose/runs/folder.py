"""A run's folder: which files in it are ours, and how new results replace them."""

import json
import logging
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from steadypose_common.cache import file_digest
from steadypose_common.errors import InputError
from steadypose_common.text import natural, parse_file

FORMAT_VERSION = 1
POSES, EVENTS, CALIBRATION, SUMMARY, RECORDING = FILES = (
    "poses.jsonl",
    "events.jsonl",
    "calibration.toml",
    "summary.json",
    "recording.mcap",
)
EXPORTS = "export"
REPORT = "report.html"
PREVIEW = "preview.mp4"
LEDGER = ".written.jsonl"
"""The ledger has the name and checksum of each further file that we wrote, such as an export."""

_LOCK = ".writing.lock"
_SCRATCH = ".unfinished-"

log = logging.getLogger(__name__)


def read_summary(folder: Path) -> dict[str, Any]:
    def parse(text: str) -> dict[str, Any]:
        try:
            return dict(json.loads(text))
        except (ValueError, TypeError):
            raise InputError("it is not as steadypose writes it") from None

    return parse_file(folder / SUMMARY, parse, limit_mb=256)


def check_replaceable(folder: Path, *, overwrite: bool, keep: Iterable[Path | None] = ()) -> None:
    """Raise `InputError` unless new results may go there. They never replace `keep`, the user's inputs."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and --out needs a folder")
    existing = _results_in(folder)
    for own in filter(None, keep):
        if own.exists() and any(map(own.samefile, existing)):
            raise InputError(
                f"the results would replace your calibration or recording, {own}: choose another --out"
            )
    if existing and not {POSES, EVENTS} & {it.name for it in existing}:
        raise InputError(f"{existing[0]} is not part of earlier results, so it stays: choose another --out")
    if existing and not overwrite:
        raise InputError(f"{existing[0]} exists: choose another --out, or add --overwrite")


@contextmanager
def staged(
    folder: Path, *, overwrite: bool | Callable[[], bool], keep: Iterable[Path | None] = ()
) -> Iterator[Path]:
    """A scratch folder, whose files move into `folder` only if the block succeeds.

    Only one run at a time may write to a folder. If `overwrite` is a function, it is asked once that is so.
    """
    with alone_in(folder):
        overwrite = overwrite() if callable(overwrite) else overwrite
        check_replaceable(folder, overwrite=overwrite, keep=keep)
        for left in folder.glob(f"{_SCRATCH}run-*"):  # A run that was killed has left it.
            shutil.rmtree(left)
        with tempfile.TemporaryDirectory(prefix=f"{_SCRATCH}run-", dir=folder) as scratch:
            yield Path(scratch)
            _replace_results(folder, Path(scratch), overwrite=overwrite)


def scratch_in(folder: Path) -> tempfile.TemporaryDirectory[str]:
    """A folder for drafts, which `publish` can move into place."""
    return tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=folder)


def publish(folder: Path, targets: Mapping[Path, Path], *, overwrite: bool) -> None:
    """Move each draft to its target, or none. In a run's `folder` they are noted as made of its results."""
    check_free(targets.values(), overwrite=overwrite)
    for draft, target in targets.items():
        target.parent.mkdir(exist_ok=True)
        if (folder / EVENTS).exists():
            _note(folder, target, draft)
        draft.replace(target)


def write_ours(folder: Path, name: str, text: str) -> None:
    """Write a file that is made of results, unless it already has this text."""
    with scratch_in(folder) as scratch:
        (draft := Path(scratch, name)).write_bytes(text.encode(errors="replace"))
        if not ((folder / name).is_file() and (folder / name).read_bytes() == draft.read_bytes()):
            _note(folder, folder / name, draft)
            draft.replace(folder / name)


def is_ours(folder: Path, name: str) -> bool:
    """Whether nothing of the user's is lost if this file is replaced."""
    return not (folder / name).exists() or folder / name in _derived(folder)


def runs_in(path: Path) -> list[Path]:
    """The runs in a batch's folder, or else the path itself."""
    if not path.is_dir() or (path / EVENTS).exists() or (path / POSES).exists():
        return [path]
    found = (
        it.parent for it in path.rglob(POSES) if not any(own[0] == "." for own in it.relative_to(path).parts)
    )
    return sorted(found, key=lambda it: natural(str(it))) or [path]


def _note(folder: Path, target: Path, draft: Path) -> None:
    with (folder / LEDGER).open("a", encoding="utf-8") as ledger:
        ledger.write(json.dumps([target.relative_to(folder).as_posix(), file_digest(draft)]) + "\n")


def check_free(targets: Iterable[Path], *, overwrite: bool) -> None:
    if not overwrite and (existing := next(filter(Path.exists, targets), None)):
        raise InputError(f"{existing} exists: add --overwrite")


def fresh_folder(wish: Path) -> Path:
    """Make a folder of that name, or of that name with the first number that is free."""
    wish.parent.mkdir(parents=True, exist_ok=True)
    folder, number = wish, 1
    while True:
        try:
            folder.mkdir()
        except FileExistsError:
            number += 1
            folder = wish.with_name(f"{wish.name}-{number}")
        else:
            return folder


@contextmanager
def alone_in(folder: Path) -> Iterator[None]:
    """No other run may write to the folder during the block."""
    from filelock import FileLock, Timeout  # It is slow to import, and readers have no use for it.

    if not folder.is_dir():
        check_replaceable(folder, overwrite=False)
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        (lock := FileLock(folder / _LOCK)).acquire(blocking=False)
    except Timeout:
        raise InputError(f"another run is writing to {folder}: choose another --out") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows deletes no open file, and there the release does it.
            (folder / _LOCK).unlink()
        lock.release()
        if is_new and not any(folder.iterdir()):
            folder.rmdir()


def _results_in(folder: Path) -> list[Path]:
    """The files of a run that are there, with the later parts of its recording."""
    parts = [it for it in folder.glob("recording.*.mcap") if it.suffixes[0][1:].isdecimal()]
    parts = [it for it in parts if len(it.suffixes) == 2]
    return [it for name in FILES if (it := folder / name).exists()] + parts


def _replace_results(folder: Path, scratch: Path, *, overwrite: bool) -> None:
    own = sorted(_results_in(scratch), key=lambda it: it.name == SUMMARY)  # It says that the rest is whole.
    further = {it: folder / it.name for it in scratch.iterdir() if it not in own}
    check_free(further.values(), overwrite=overwrite)
    earlier, derived = _results_in(folder), _derived(folder)
    for stale in (folder / SUMMARY, *earlier, *derived, folder / LEDGER):
        stale.unlink(missing_ok=True)
    with suppress(OSError):  # It stays if anything is left in it.
        (folder / EXPORTS).rmdir()
    for path in own:
        path.replace(folder / path.name)
    publish(folder, further, overwrite=True)
    others = [folder / name for name in (EXPORTS, REPORT, PREVIEW) if scratch / name not in further]
    if earlier and (kept := [it.name for it in others if it.exists()]):
        log.warning("Kept %s in %s, which may show the results that were replaced.", ", ".join(kept), folder)


def _derived(folder: Path) -> list[Path]:
    """The files that we made of the results, and that nobody has changed since."""
    found = []
    for line in (folder / LEDGER).read_bytes().splitlines() if (folder / LEDGER).is_file() else ():
        with suppress(OSError, ValueError, TypeError):
            name, digest = json.loads(line)
            if (path := folder / name).parent in (folder, folder / EXPORTS) and file_digest(path) == digest:
                found.append(path)
    return found
