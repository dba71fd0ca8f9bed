"""The recent past of something, as one contiguous array that compiled code can read."""

import numpy as np

MAX_ROWS = 16384  # Bounds memory whatever the stamps do: 16 s at 1 kHz.


class TimeBuffer:
    """Rows in time order, each beginning with its stamp. Those older than `span_s` fall away."""

    def __init__(self, row: np.dtype, span_s: float) -> None:
        self._row, self._span_s = row, span_s
        self._store = np.zeros(32, row)
        self.rows = self._store[:0]

    def extend(self, count: int) -> int:
        """Add zeroed rows and return the index of the first. Earlier rows may move."""
        used = len(self.rows)
        if used + count > len(self._store):
            if used:
                stamps = self.rows.view(float).reshape(used, -1)[:, 0]
                old = int(np.searchsorted(stamps, stamps[-1] - self._span_s))
                self.rows = self.rows[max(old, used - MAX_ROWS) :]
                used = len(self.rows)
            fits = count + used + used // 4 <= len(self._store)  # Fresh memory is slow to touch.
            self._store = self._store if fits else np.zeros(3 * (used + count), self._row)
            self._store[:used].view(float)[:] = self.rows.view(float)  # Not field by field.
            if fits:
                self._store[used:].view(float)[:] = 0.0
        self.rows = self._store[: used + count]
        return used

    def drop(self, count: int) -> None:
        """Forget the oldest rows."""
        self._store, self.rows = self._store[count:], self.rows[count:]
