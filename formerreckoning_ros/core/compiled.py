"""How the core is compiled with numba, and the records that hold its state."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import typeof

from reckoning_common.kernel_cache import cached_kernel
from reckoning_common.vectors import compiled as compiled

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any  # One element of a structured array; compiled code reads its fields as attributes.


def record(**fields: Any) -> np.dtype:
    """A record type. A field is `float`, `int`, another record, or the shape of a float array."""
    kinds = [(k, "f8", v) if isinstance(v, tuple) else (k, v) for k, v in fields.items()]
    return np.dtype(kinds, align=True)


def blank(kind: np.dtype) -> np.recarray:
    """One record of zeros, in the array that entry points take."""
    return np.zeros(1, kind).view(np.recarray)


def entry_point(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code on disk."""
    compile_it = cached_kernel(Path(__file__).parent, nogil=True, error_model="numpy")
    return cast(Function, compile_it(function))


def bound(kernel: Any, *arguments: Any) -> Callable[[], Any]:
    """An entry point on these very arguments. It spares each call the look at their types."""
    return partial(kernel.compile(tuple(map(typeof, arguments))), *arguments)


@compiled
def fading(dt: float, memory_s: float) -> float:
    """The share of a new value in a running mean over `memory_s`."""
    return min(1.0, dt / memory_s)
