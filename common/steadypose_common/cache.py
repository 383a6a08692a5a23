"""The user's cache. Everything in it can be deleted, and is then made again.

Each entry has a seal beside it, with the checksums of its files, so one that a power cut has damaged is made
again too. The cache holds data about people, so only its owner can read it.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import platformdirs

from steadypose_common.errors import InputError

LIMIT_GB = 5.0
"""The detections in the cache are kept below this size, unless `STEADYPOSE_CACHE_GB` gives another."""

_PRIVATE = 0o700
_in_use: set[Path] = set()


def cache_folder() -> Path:
    return Path(os.environ.get("STEADYPOSE_CACHE") or platformdirs.user_cache_dir("steadypose"))


def private_folder(name: str | Path) -> Path:
    """A folder of the cache that exists, and that other users cannot enter."""
    folder = cache_folder() / name
    for own in (cache_folder(), folder):
        own.mkdir(_PRIVATE, parents=True, exist_ok=True)
    for own in {cache_folder(), folder}:
        with suppress(OSError):  # A cache that belongs to someone else is theirs to guard.
            own.chmod(_PRIVATE)
    return folder


def cached(name: str, build: Callable[[Path], object], sha256: str | None = None) -> Path:
    """The cache's file or folder of that name, which `build(path)` makes unless it is there and whole.

    It appears all at once, and of several processes that ask together only one builds it. A file whose
    `sha256` is known beforehand needs no seal.
    """
    _in_use.add(target := private_folder(Path(name).parent) / Path(name).name)
    if is_cached(name, sha256):
        return target
    from filelock import FileLock  # It is slow to import, and a warm cache has no use for it.

    workshop = _beside(target, "partial")
    with FileLock(_beside(target, "lock")):
        if not is_cached(name, sha256):
            shutil.rmtree(workshop, ignore_errors=True)  # A process that was killed may have left it.
            workshop.mkdir()
            try:
                build(draft := workshop / target.name)
                files = [it for it in (draft, *draft.rglob("*")) if it.is_file() and not it.is_symlink()]
                seal = {str(it.relative_to(draft)): file_digest(it) for it in files}
                if draft.is_file():
                    draft.chmod(0o600)
                shutil.rmtree(target, ignore_errors=True)
                draft.replace(target)
                _beside(target, "seal").write_text(json.dumps(seal), "utf-8")
            finally:
                shutil.rmtree(workshop)
    return target


def is_cached(name: str, sha256: str | None = None) -> bool:
    """Whether the entry is there and whole. Asking counts as a use of it."""
    target = cache_folder() / name
    try:
        seal = {".": sha256} if sha256 else json.loads(_beside(target, "seal").read_bytes())
        is_whole = target.exists() and all(file_digest(target / it) == seal[it] for it in seal)
    except (OSError, ValueError, TypeError):
        return False
    with suppress(OSError):
        os.utime(_beside(target, "seal"))
    return is_whole


def trim(name: str) -> None:
    """Delete the entries of this folder that were used longest ago, until it is within the cache's limit.

    Entries that this process has asked for stay, since it may read them again.
    """
    try:
        room = 1e9 * float(os.environ.get("STEADYPOSE_CACHE_GB") or LIMIT_GB)
    except ValueError:
        raise InputError("STEADYPOSE_CACHE_GB must be a number of gigabytes, such as 5") from None
    entries = []
    for path in (cache_folder() / name).glob("[!.]*"):
        with suppress(OSError):  # Another process may have just deleted it.
            seal = _beside(path, "seal")
            used = (seal if seal.exists() else path).stat().st_mtime
            entries.append((path in _in_use, used, path.stat().st_size, path))
    for is_in_use, _, size, path in sorted(entries, reverse=True):
        if (room := room - size) < 0 and not is_in_use:
            for own in (path, _beside(path, "seal"), _beside(path, "lock")):
                with suppress(OSError):
                    own.unlink()


def file_digest(path: Path) -> str:
    """The SHA-256 of a file. One process reads each version of a file only once."""
    stat = path.stat()
    return _file_digest(path, (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))


@lru_cache(256)
def _file_digest(path: Path, version: tuple[int, ...]) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def _beside(target: Path, role: str) -> Path:
    return target.with_name(f".{target.name}.{role}")
