"""Rows of numbers as text. Python's own formatting would cost half as much as the estimator."""

from pathlib import Path

import numpy as np
from numba import njit

from reckoning_common.kernel_cache import cached_kernel

LARGEST = 1e18  # the whole part must fit an int64
WIDEST_WHOLE_PART = 22  # sign, digits, point and separator


def format_rows(rows: np.ndarray, decimals: tuple[int, ...]) -> bytes:
    """Return a line for each row, with the given decimals in each column, separated by spaces."""
    if not np.abs(rows).max(initial=0) < LARGEST:
        raise ValueError("only finite numbers under 1e18 can be written")
    text = np.empty(len(rows) * (sum(decimals) + WIDEST_WHOLE_PART * len(decimals)), np.uint8)
    return text[: _format(np.ascontiguousarray(rows), np.array(decimals), text)].tobytes()


@cached_kernel(Path(__file__).parent)
def _format(rows: np.ndarray, decimals: np.ndarray, text: np.ndarray) -> int:
    scales, end = 10**decimals, 0
    for row in range(rows.shape[0]):
        for column in range(rows.shape[1]):
            value = rows[row, column]
            whole = int(abs(value))
            fraction = int((abs(value) - whole) * scales[column] + 0.5)
            if fraction == scales[column]:
                whole, fraction = whole + 1, 0
            if value < 0 and (whole or fraction):
                text[end] = 45  # -
                end += 1
            digits, limit = 1, 10
            while whole >= limit:
                digits, limit = digits + 1, limit * 10
            end = _put(text, end, whole, digits)
            text[end] = 46  # .
            end = _put(text, end + 1, fraction, decimals[column])
            text[end] = 32  # space
            end += 1
        text[end - 1] = 10  # line feed
    return end


@njit(inline="always")
def _put(text: np.ndarray, start: int, number: int, digits: int) -> int:
    rest, ten = np.uint64(number), np.uint64(10)
    for place in range(start + digits - 1, start - 1, -1):
        text[place] = np.uint64(48) + rest % ten
        rest //= ten
    return start + digits
