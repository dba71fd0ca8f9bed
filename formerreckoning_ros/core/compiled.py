"""How the core is compiled with numba."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba.extending import register_jitable

from reckoning_common.kernel_cache import cached_kernel

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any  # One element of a structured array; compiled code reads its fields as attributes.


def compiled(function: Function) -> Function:
    """Mark a function that allocates nothing. Entry points compile it; Python runs it as it is."""
    # Without the runtime (_nrt) no array view is reference-counted, which halves the cost.
    return cast(Function, register_jitable(error_model="numpy", _nrt=False)(function))


def entry_point(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code on disk."""
    compile_it = cached_kernel(Path(__file__).parent, nogil=True, error_model="numpy")
    return cast(Function, compile_it(function))
