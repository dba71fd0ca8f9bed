"""Keep numba's compiler out of a node that will run for hours.

Compiling takes about 250 MB, which a process never gives back. So on the first start a child
process fills the cache, and the node only loads from it.
"""

import atexit
import subprocess
import sys
from collections.abc import Callable
from typing import TypeVar

from numba.core.event import Event, Listener, install_listener

T = TypeVar("T")


class _NotCached(BaseException):
    """Not an Exception, so that numba passes it on as it is."""


class _RefuseToCompile(Listener):
    def on_start(self, event: Event) -> None:
        raise _NotCached

    def on_end(self, event: Event) -> None:
        """Never reached."""


def from_cache(prepare: Callable[[], T], filler: str) -> T:
    """Return `prepare()`. If it would compile, first run the Python code `filler` in a child.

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
