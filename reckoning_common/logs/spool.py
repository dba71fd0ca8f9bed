"""Stamped rows in a temporary file, so that a log of any length takes the same memory."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile
from weakref import finalize

import numpy as np

from reckoning_common.logs.order import LONG_STEP_S, in_order

BLOCK_ROWS, SAMPLE_ROWS = 4096, 65536
IN_MEMORY_BYTES = 2**21  # A short log never reaches the disk.


class Spool:
    """Rows of floats, each led by its stamp. Each iteration yields them anew, in blocks."""

    def __init__(self, blocks: Iterable[np.ndarray] = ()) -> None:
        self._file = SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        finalize(self, self._file.close)
        self._count, self._width = 0, 1
        for block in blocks:
            self.append(block)

    def append(self, block: np.ndarray) -> None:
        """Add rows at the end."""
        self._file.seek(8 * self._count * self._width)
        self._file.write(np.asarray(block, float).tobytes())
        self._count, self._width = self._count + len(block), block.shape[1]

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self.rows(first, first + BLOCK_ROWS) for first in range(0, len(self), BLOCK_ROWS))

    def rows(self, first: int = 0, end: int | None = None) -> np.ndarray:
        """Return a copy of some rows; by default of all."""
        self._file.seek(8 * first * self._width)
        data = self._file.read(8 * len(range(len(self))[first:end]) * self._width)
        return np.frombuffer(data).reshape(-1, self._width).copy()

    def sample(self) -> np.ndarray:
        """Return a short log whole, and of a long one the first rows of each block."""
        share = max(BLOCK_ROWS * SAMPLE_ROWS // max(len(self), 1), 1)
        return np.concatenate([self.rows(0, 0), *(block[:share].copy() for block in self)])

    def sortable(self) -> Iterable[np.ndarray]:
        """Blocks in which no row is over LONG_STEP_S late; one whole block if the log has such."""
        newest = -np.inf
        for block in self:
            t = np.r_[newest, block[np.isfinite(block[:, 0]), 0]]
            so_far = np.maximum.accumulate(t)
            if (t < so_far - LONG_STEP_S).any():
                return [self.rows()]
            newest = so_far[-1]
        return self

    def in_order(self, source: str, required: int | None = None) -> "Spool":
        """Do as `order.in_order`."""
        ordered, held = Spool(), self.rows(0, 0)
        for block in self.sortable():
            rows = in_order(np.concatenate([held, block]), source, required)
            settled = rows[:, 0] < rows[:, 0].max(initial=-np.inf) - LONG_STEP_S
            ordered.append(rows[settled])
            held = rows[~settled]
        ordered.append(held)
        return ordered

    def around(self, t: np.ndarray) -> np.ndarray:
        """Of rows that are in order, those that interpolating at the rising times `t` needs."""
        first, last = (
            bisect_left(range(len(self)), stamp, key=lambda k: self.rows(k, k + 1)[0, 0])
            for stamp in t[[0, -1]]
        )
        return self.rows(max(first - 1, 0), last + 1)
