"""The arrays of an npz, read and written a block of rows at a time."""

from collections.abc import Iterable, Iterator
from math import prod
from pathlib import Path
from typing import NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
from numpy.lib import format as npy

from reckoning_common.outputs import atomic_output

BLOCK_ROWS = 8192


class Blocks(NamedTuple):
    """An array of floats that is never held whole."""

    shape: tuple[int, ...]
    parts: Iterable[np.ndarray]


def read_blocks(file: ZipFile, name: str, flat: bool = False) -> Blocks:
    """Open an array. Its parts have BLOCK_ROWS rows, or if `flat` that many numbers."""
    with file.open(f"{name}.npy") as entry:
        old = npy.read_magic(entry) == (1, 0)
        shape, by_column, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(
            entry
        )
        start = entry.tell()
    if dtype.hasobject:
        raise ValueError(f"{name} is a pickle, which could run code")
    shape = (prod(shape),) if flat else shape

    def parts() -> Iterator[np.ndarray]:
        with file.open(f"{name}.npy") as entry:
            if by_column:  # Its rows lie scattered over the file.
                whole = npy.read_array(entry).reshape(shape).astype(float)
                yield from (whole[at : at + BLOCK_ROWS] for at in range(0, len(whole), BLOCK_ROWS))
                return
            entry.read(start)
            for at in range(0, shape[0], BLOCK_ROWS):
                part = (min(BLOCK_ROWS, shape[0] - at), *shape[1:])
                data = entry.read(prod(part) * dtype.itemsize)
                yield np.frombuffer(data, dtype).reshape(part).astype(float)

    return Blocks(shape, parts())


def save_arrays(arrays: Iterable[tuple[str, np.ndarray | Blocks]], path: Path) -> None:
    """Write an npz whole or not at all."""
    with atomic_output(path) as draft, ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1) as file:
        for name, values in arrays:
            with file.open(f"{name}.npy", "w", force_zip64=True) as entry:
                if isinstance(values, Blocks):
                    header = {"descr": "<f8", "fortran_order": False, "shape": values.shape}
                    npy.write_array_header_1_0(entry, header)
                    entry.writelines(part.astype("<f8").tobytes() for part in values.parts)
                else:
                    np.save(entry, values, allow_pickle=False)
