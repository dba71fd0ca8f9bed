"""numba's cache on disk: never stale, never needed, and filled outside a node that runs for hours.

`njit(cache=True)` fails where it can write nowhere, fails on a file that a power cut left empty,
and does not read a read-only installation's cache. So each kernel gets a cache that does better.
"""

import atexit
import hashlib
import mmap
import re
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from ctypes import CDLL, c_size_t, c_void_p
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from llvmlite.binding import add_symbol, parse_bitcode
from numba import config, njit
from numba.core.caching import CompileResultCacheImpl, FunctionCache, NullCache
from numba.core.event import Event, Listener, install_listener
from numba.core.runtime import _nrt_python

T = TypeVar("T")

_InTree: Any = next(c for c in CompileResultCacheImpl._locator_classes if "InTree" in c.__name__)


class _InstalledLocator(_InTree):
    def ensure_cache_path(self) -> None:
        """It is only read."""


class _LeanImpl(CompileResultCacheImpl):
    def rebuild(self, context: Any, payload: Any) -> Any:
        codegen = context.codegen()
        codegen.unserialize_library = partial(_load_machine_code, codegen)
        try:
            return super().rebuild(context, payload)
        finally:
            del codegen.unserialize_library


class _WritableCache(FunctionCache):
    _impl_class = _LeanImpl


class _InstalledImpl(_LeanImpl):
    _locator_classes = (_InstalledLocator,)


class _InstalledCache(FunctionCache):
    """What the build left beside the sources."""

    _impl_class = _InstalledImpl


@cache
def _declare_runtime() -> None:
    """All that cached machine code needs from outside itself: numba's memory management."""
    for name, address in _nrt_python.c_helpers.items():
        add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


def _load_machine_code(codegen: Any, stored: Any) -> Any:
    """numba would also parse the bitcode, at 15 times its size. Only a new caller needs that."""
    name, _, (machine_code, bitcode) = stored
    library = codegen.create_library(name)
    library.enable_object_caching()
    library._set_compiled_object(machine_code)
    library._finalize_final_module()
    # numba's own would look for the name among those of the bitcode.
    library.get_pointer_to_function = codegen._engine.get_function_address
    library._get_module_for_linking = cache(partial(parse_bitcode, bitcode))
    return library


class _BestEffortCache(NullCache):
    """Writes where numba would, if anywhere. NUMBA_CACHE_DIR, if set, is the only place read."""

    def __init__(self, function: Any) -> None:
        self._writable = NullCache()
        with suppress(RuntimeError):
            self._writable = _WritableCache(function)
        self._installed = NullCache() if config.CACHE_DIR else _InstalledCache(function)

    @property
    def cache_path(self) -> str | None:
        return self._writable.cache_path

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba's own first readies its compiler, and imports scipy for it: 45 MB and 0.3 s."""
        _declare_runtime()
        for place in (self._writable, self._installed):
            with suppress(Exception):  # Unpickling a damaged file can raise anything.
                if (compiled := place._load_overload(signature, context)) is not None:
                    return compiled
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            try:
                self._writable.save_overload(signature, compiled)
            except Exception:  # Saving reads the index, which may be damaged.
                self._writable.flush()
                self._writable.save_overload(signature, compiled)


@cache
def _digest(folder: Path) -> str:
    # After an upgrade, colcon's --symlink-install leaves links to files that are gone.
    paths = [*sorted(folder.rglob("*.py")), Path(__file__).with_name("vectors.py")]
    sources = (path.read_bytes() for path in paths if path.exists())
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]


def cached_kernel(callees: Path, **options: Any) -> Callable[[Any], Any]:
    """Return a caching `njit` for a function whose callees and constants are in a folder.

    They may also be in `vectors`.

    numba notices edits to the function's own file only, and would go on running stale callees.
    It names its cache files after the function, so the name takes a digest of the whole folder.
    """

    def decorate(function: Any) -> Any:
        function.__qualname__ += f"_{_digest(callees)}"
        kernel = njit(**options)(function)
        kernel._cache = _BestEffortCache(function)
        return kernel

    return decorate


class _NotCached(BaseException):
    """Not an Exception, so that numba passes it on as it is. Its argument is the kernel."""


class _RefuseToCompile(Listener):
    def on_start(self, event: Event) -> None:
        raise _NotCached(event.data["dispatcher"])

    def on_end(self, event: Event) -> None:
        """Never reached."""


def _release_llvm() -> None:
    """Unmap 15 MB of LLVM's code that only its import has touched. A page comes back if needed."""
    maps = Path("/proc/self/maps").read_bytes()
    for span in re.findall(rb"^(\w+)-(\w+) r-xp .*/libllvmlite\.so$", maps, re.MULTILINE):
        start, end = (int(address, 16) for address in span)
        CDLL(None).madvise(c_void_p(start), c_size_t(end - start), mmap.MADV_DONTNEED)


def from_cache(prepare: Callable[[], T], filler: str, compiling: Callable[[bool], None]) -> T:
    """Return `prepare()`. If it would compile, first run the Python code `filler` in a child.

    Compiling takes about 250 MB, which a process never gives back. Whatever the child fails to
    cache is then compiled here after all. `compiling` is told first, and whether there is a cache.
    """
    _release_llvm()
    try:
        with install_listener("numba:compile", _RefuseToCompile()):
            return prepare()
    except _NotCached as missing:
        can_keep = missing.args[0].stats.cache_path is not None
    compiling(can_keep)
    if can_keep:
        # In a session of its own, or Ctrl-C would end it and so start the compilation here.
        child = subprocess.Popen(
            [sys.executable, "-c", f"import sys; sys.path[:] = {sys.path!r}\n{filler}"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        atexit.register(child.terminate)
        child.wait()
    return prepare()
