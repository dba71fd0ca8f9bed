"""Rows of numbers, sorted by key onto disk, so that a long recording takes no more memory."""

import os
import weakref
from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np

MOST_HELD = 250_000  # Numbers in memory: 2 MB.


class Buckets:
    """Each key's rows come back in the order in which they were added."""

    def __init__(self, columns: int) -> None:
        self.columns = columns
        self._held: defaultdict[Hashable, array[float]] = defaultdict(lambda: array("d"))
        self._stored: dict[Hashable, list[tuple[int, int]]] = {}  # Sizes and offsets, in bytes.
        self._room = MOST_HELD

    def add(self, key: Hashable, row: Iterable[float]) -> None:
        """Append one row."""
        self._held[key].extend(row)
        self._room -= self.columns
        if self._room < 0:
            self._store()

    def add_rows(self, key: Hashable, rows: np.ndarray) -> None:
        """Append a table."""
        self._held[key].frombytes(rows.astype(float, copy=False).tobytes())
        self._room -= rows.size
        if self._room < 0:
            self._store()

    def sort_rows(self, keys: np.ndarray, rows: np.ndarray, *key_end: Hashable) -> None:
        """Append each row of a table under the key (its entry of `keys`, *key_end)."""
        for key in np.unique(keys).tolist():
            self.add_rows((key, *key_end), rows[keys == key])

    def keys(self) -> list[Any]:
        """Return the keys in the order of their first use."""
        return list(dict.fromkeys([*self._stored, *self._held]))

    def count(self, key: Hashable) -> int:
        """Return how many rows a key has."""
        stored = sum(size for size, _ in self._stored.get(key, ())) // 8
        return (stored + len(self._held.get(key, ()))) // self.columns

    def blocks(self, key: Hashable) -> Iterator[np.ndarray]:
        """Yield a key's rows in tables of a bounded size."""
        for size, offset in self._stored.get(key, ()):
            data = os.pread(self._file.fileno(), size, offset)
            yield np.frombuffer(data).reshape(-1, self.columns)
        if key in self._held:
            yield np.array(self._held[key]).reshape(-1, self.columns)

    def rows(self, key: Hashable) -> np.ndarray:
        """Return all of a key's rows."""
        return np.concatenate([np.empty((0, self.columns)), *self.blocks(key)])

    @cached_property
    def _file(self) -> IO[bytes]:
        file = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def _store(self) -> None:
        for key, values in self._held.items():
            self._stored.setdefault(key, []).append((8 * len(values), self._file.tell()))
            self._file.write(values)
        self._file.flush()
        self._held.clear()
        self._room = MOST_HELD
