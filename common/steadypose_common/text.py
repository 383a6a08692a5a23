"""Users' text: reading a file so that every complaint names it, writing one whole, and names."""

import os
import re
import shlex
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from steadypose_common.errors import InputError

Parsed = TypeVar("Parsed")
_UNSAFE = r"(?i)[^\w .-]|^[ -]|[ .]$|(?<!\w)\.|^(?=(con|prn|aux|nul|com\d|lpt\d) *(\.|$))."
"""The last kind is the first letter of a name that Windows keeps for a device."""


def parse_file(path: Path, parse: Callable[[str], Parsed], *, limit_mb: int) -> Parsed:
    try:
        if path.stat().st_size > limit_mb << 20:
            raise InputError(f"larger than the limit of {limit_mb} MB for such a file")
        return parse(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def natural(text: str) -> str:
    """A key that sorts cam2 before cam10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text.casefold())


def file_name(text: str) -> str:
    """A user's text as one harmless part of a path: what any system might misread is escaped."""
    escaped = re.sub(_UNSAFE, lambda it: "".join(f"%{byte:02X}" for byte in it[0].encode()), text)
    if not 0 < len(escaped.encode()) <= 200:
        raise InputError(f"the name {text[:40]!r} is empty, or too long for a file")
    return escaped


def shell_quoted(text: str) -> str:
    """The text, quoted for this system's shell."""
    return subprocess.list2cmdline([text]) if os.name == "nt" else shlex.quote(text)


def write_whole(path: Path, text: str, mode: int = 0o666) -> None:
    """After a crash or a full disk, the file holds either all of its old text or all of the new."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.unlink(missing_ok=True)
        with os.fdopen(
            os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "w", encoding="utf-8"
        ) as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
