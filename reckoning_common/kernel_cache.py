"""numba's cache on disk: never stale, and filled outside a node that will run for hours."""

import atexit
import hashlib
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from numba import njit
from numba.core.event import Event, Listener, install_listener

T = TypeVar("T")


@cache
def _digest(folder: Path) -> str:
    # After an upgrade, colcon's --symlink-install leaves links to files that are gone.
    sources = (path.read_bytes() for path in sorted(folder.rglob("*.py")) if path.exists())
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]


def cached_kernel(callees: Path, **options: Any) -> Callable[[Any], Any]:
    """Return `njit(cache=True)` for a function whose callees and constants are in a folder.

    numba notices edits to the function's own file only, and would go on running stale callees.
    It names its cache files after the function, so the name takes a digest of the whole folder.
    """

    def decorate(function: Any) -> Any:
        function.__qualname__ += f"_{_digest(callees)}"
        return njit(cache=True, **options)(function)

    return decorate


class _NotCached(BaseException):
    """Not an Exception, so that numba passes it on as it is."""


class _RefuseToCompile(Listener):
    def on_start(self, event: Event) -> None:
        raise _NotCached

    def on_end(self, event: Event) -> None:
        """Never reached."""


def from_cache(prepare: Callable[[], T], filler: str) -> T:
    """Return `prepare()`. If it would compile, first run the Python code `filler` in a child.

    Compiling takes about 250 MB, which a process never gives back.
    Whatever the child fails to cache is then compiled here after all.
    """
    try:
        with install_listener("numba:compile", _RefuseToCompile()):
            return prepare()
    except _NotCached:
        pass
    quiet = subprocess.DEVNULL
    child = subprocess.Popen([sys.executable, "-P", "-c", filler], stdout=quiet, stderr=quiet)
    atexit.register(child.terminate)
    child.wait()
    return prepare()
