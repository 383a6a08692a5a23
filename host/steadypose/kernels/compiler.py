"""How kernels are compiled, and where the result is kept.

Only this module and `linking` use Numba's private interface, for which `pyproject.toml` bounds its version:
the options below that drop reference counts and wrappers, and a cache that loads without the compiler.
With `NUMBA_DISABLE_JIT=1` kernels are plain Python, for a debugger.
"""

import hashlib
import itertools
import re
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import caching, compiler_lock, event, runtime
from numba.extending import register_jitable

from steadypose.kernels.linking import EntryCompiler, InlineCompiler, KernelCompiler
from steadypose_common.cache import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

NEWS_EVERY = 30
"""A line of progress comes after so many compiled functions."""
NEWS_EVERY_S = 2
"""One also comes after this time of waiting for another process."""

# Reordering lets loops over joints use vector instructions. NaN keeps its meaning.
_OPTIONS = {
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_PART = {"_nrt": False, "no_cpython_wrapper": True}
_IMPORT = re.compile(r"^from (steadypose[\w.]*) import", re.MULTILINE)


@cache
def _source(module: str) -> str:
    return Path(sys.modules[module].__file__ or "").read_text("utf-8")


def dependencies(module: str) -> set[str]:
    """This module, and those of ours from which it imports names, directly or not."""
    found, waiting = set[str](), {module}
    while waiting:
        found |= waiting
        waiting = {other for name in waiting for other in _IMPORT.findall(_source(name))} - found
    return found


@cache
def _cache_path(module: str) -> Path:
    """Numba misses an edit to a helper or a constant in another file, so the folder is named for them all."""
    digest = hashlib.sha256("".join(map(_source, sorted(dependencies(module)))).encode())
    return cache_folder() / "kernels" / digest.hexdigest()[:16]


def needs_compiling(module: str) -> bool:
    """Whether no entry of this module, which must have been imported, has been compiled yet."""
    pattern = f"{module.rpartition('.')[2]}.*.nbc"
    return not numba.config.DISABLE_JIT and not any(_cache_path(module).rglob(pattern))


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """Of several processes that miss an entry together, one compiles it and the others wait."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._function, self.turn = function.__name__, ExitStack()

    def load_overload(self, signature: object, context: object) -> object:
        """Numba's own first loads its compiler and SciPy, for 0.6 s. Cached code needs only its runtime."""
        runtime.rtsys.initialize(context)
        if (loaded := self._loaded(signature, context)) is not None:
            return loaded
        self._wait_for_turn()
        if (loaded := self._loaded(signature, context)) is None:
            _announce_compiling()
        return loaded

    def _loaded(self, signature: object, context: object) -> object:
        """An entry whose files are damaged counts as missing, and is compiled again."""
        try:
            return self._load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise almost anything.
            self.flush()
            return None

    def _wait_for_turn(self) -> None:
        from filelock import FileLock, Timeout  # slow to import, and a warm cache has no use for it

        lock = FileLock(Path(self.cache_path) / f"{self._function}.lock", timeout=NEWS_EVERY_S)
        for waited_s in itertools.count(NEWS_EVERY_S, NEWS_EVERY_S):
            with suppress(Timeout):
                self.turn.enter_context(lock)
                return
            _say(f"waited {waited_s} s")


def entry(function: Function) -> Function:
    """A kernel that Python calls. It is compiled on first use and cached on disk."""
    return _entry(function)


def lean_entry(function: Function) -> Function:
    """An entry that allocates nothing and returns no array, and so is quicker to compile and to call."""
    return _entry(function, _nrt=False)


def _entry(function: Function, **options: bool) -> Function:
    if numba.config.DISABLE_JIT:
        return np.errstate(all="ignore")(function)  # as compiled code, which gives NaN and infinity silently
    others = numba.config.CACHE_DIR  # the program around us may use Numba too
    numba.config.CACHE_DIR = str(_cache_path(function.__module__))
    try:
        compiled = numba.njit(function, pipeline_class=EntryCompiler, **_OPTIONS, **options)
        compiled._cache = _Cache(function)
    finally:
        numba.config.CACHE_DIR = others
    load_or_compile = compiled.compile

    def in_turn(signature: object) -> object:
        with compiler_lock.global_compiler_lock, compiled._cache.turn:
            return load_or_compile(signature)

    compiled.compile = in_turn
    return compiled


def kernel(function: Function) -> Function:
    """A part of an entry. It must allocate nothing, since it counts no references to arrays.

    If it takes a record, what it writes through one argument it must not read or write through another.
    A loop that writes to a record uses vector instructions only if that record's scalars are read before it.
    """
    return register_jitable(**_PART, pipeline_class=KernelCompiler, **_OPTIONS)(function)


def inline(function: Function) -> Function:
    """A kernel that is inlined into its caller."""
    return register_jitable(**_PART, pipeline_class=InlineCompiler, **_OPTIONS)(function)


@cache
def _announce_compiling() -> None:
    """From now on, say how far Numba has come."""

    class Listener(event.Listener):  # type: ignore[misc]
        count = 0

        def on_start(self, _: object) -> None:
            if self.count % NEWS_EVERY == 0:
                _say(f"{self.count} functions")
            self.count += 1

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Listener())


def _say(progress: str) -> None:
    if sys.stderr and sys.stderr.isatty():
        print(f"Compiling for this machine, once: {progress} so far", file=sys.stderr)
