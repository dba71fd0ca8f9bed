"""Read the arrays and plain lists in Vi-Fi's pickles, without letting a file run code.

NumPy's own constructors are kept out as well: given an object dtype and a buffer, they would turn
a file's bytes into pointers. Stand-ins take their place and accept numbers only.
"""

import pickle
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from reckoning_common.errors import ReckoningError


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        if not re.fullmatch(r"[biuf]\d+", code):
            raise pickle.UnpicklingError(f"it holds an array of {code!r}, not of numbers")
        self.dtype = np.dtype(code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    values = np.empty(0)

    def __init__(self, *_: object) -> None:
        """Pickle protocols before 5 make an empty array, then give it its state."""

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, dtype, fortran, data = state
        self.values = _from_buffer(data, dtype, shape, "F" if fortran else "C").values


def _from_buffer(data: bytes | str, dtype: _Dtype, shape: tuple[int, ...], order: Any) -> _Array:
    array = _Array()
    raw = _encode(data) if isinstance(data, str) else data
    array.values = np.frombuffer(raw, dtype.dtype).reshape(shape, order=order)
    return array


def _encode(text: str = "", *_: object) -> bytes:
    """Protocols before 3 spell bytes as text."""
    return text.encode("latin1")


_STAND_INS = {
    ("numpy", "dtype"): _Dtype,
    ("numpy", "ndarray"): _Array,
    ("numpy.core.multiarray", "_reconstruct"): _Array,
    ("numpy.core.numeric", "_frombuffer"): _from_buffer,
    ("_codecs", "encode"): _encode,
    ("__builtin__", "bytes"): _encode,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        stand_in = _STAND_INS.get((module.replace("numpy._core", "numpy.core"), name))
        if stand_in is None:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}")
        return stand_in


def load_array(path: Path) -> np.ndarray:
    """Return the array, or the nested lists of numbers, in a pickle."""
    with _unpickled(path, "array of numbers") as content:
        if isinstance(content, list):
            return np.array(content, dtype=float)
        if not isinstance(content, _Array):
            raise pickle.UnpicklingError(f"it holds a {type(content).__name__}")
        return content.values


def load_names(path: Path) -> list[str]:
    """Return the list of strings or whole numbers in a pickle."""
    with _unpickled(path, "list of names") as content:
        if not (isinstance(content, list) and all(isinstance(x, str | int) for x in content)):
            raise pickle.UnpicklingError("it holds something else")
        return [str(name) for name in content]


@contextmanager
def _unpickled(path: Path, expected: str) -> Iterator[Any]:
    with path.open("rb") as file:
        try:
            yield _Unpickler(file, encoding="latin1").load()
        except Exception as error:  # Damaged pickles raise nearly every built-in exception.
            raise ReckoningError(f"{path} is not a pickled {expected}: {error}") from None
