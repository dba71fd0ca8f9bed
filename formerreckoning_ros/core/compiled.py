"""How the core is compiled with numba."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any  # One element of a structured array; compiled code reads its fields as attributes.

_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]


def compiled(function: Function) -> Function:
    """Mark a function that allocates nothing. Entry points compile it; Python runs it as it is."""
    # Without the runtime (_nrt) no array view is reference-counted, which halves the cost.
    return cast(Function, register_jitable(error_model="numpy", _nrt=False)(function))


def entry_point(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code on disk.

    numba notices edits to the function's own file only, and would go on running stale callees.
    It names its cache files after the function, so the name takes a digest of the whole core.
    """
    function.__qualname__ += f"_{_DIGEST}"
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
