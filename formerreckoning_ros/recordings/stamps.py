"""Stamps in text files: dates, or numbers in seconds, milliseconds, microseconds or nanoseconds."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timezone
from functools import lru_cache
from pathlib import Path

import numpy as np

from reckoning_common.errors import ReckoningError
from reckoning_common.tables import Table

PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_CLOCK_TIME = re.compile(r"(\d{1,2}):(\d\d):(\d\d(?:[.,]\d+)?)")
# Both orders of day and month are tried; a date that fits both differently is refused.
_DATE_FORMATS = ("%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%d-%b-%Y")


def parse_dates(texts: Sequence[str], line_numbers: Sequence[int], path: Path) -> np.ndarray:
    """Return dates as Unix time (UTC if they name no zone), bare times as seconds of the day."""
    seconds = np.empty(len(texts))
    for index, text in enumerate(texts):
        if clock := _CLOCK_TIME.fullmatch(text):
            second = float(clock[3].replace(",", "."))
            seconds[index] = 3600 * int(clock[1]) + 60 * int(clock[2]) + second
            continue
        date, space, time = text.rpartition(" ")
        try:
            moment = datetime.fromisoformat(_iso_date(date) + space + time)
        except ValueError:
            raise ReckoningError(
                f"{path}, line {line_numbers[index]}: cannot read the time {text[:40]!r}; "
                "write it as 2024-01-31 13:54:59.565 or in seconds"
            ) from None
        seconds[index] = moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()
    return seconds


@lru_cache(maxsize=8)
def _iso_date(text: str) -> str:
    readings = set()
    for spelling in _DATE_FORMATS:
        with suppress(ValueError):
            readings.add(datetime.strptime(text, spelling).date().isoformat())
    return readings.pop() if len(readings) == 1 else text


def read_stamped(table: Table, columns: Sequence[int]) -> tuple[np.ndarray, bool]:
    """Return columns as numbers, and whether the first, the time, held dates."""
    parts: list[np.ndarray] = []
    dated = False
    for line_numbers, rows in table.blocks():
        dated = dated or (not parts and ":" in rows[0][columns[0]])
        if dated:
            texts = [row[columns[0]].strip() for row in rows]
            stamps = parse_dates(texts, line_numbers, table.path)
            parts.append(np.column_stack([stamps, table.parse(line_numbers, rows, columns[1:])]))
        else:
            parts.append(table.parse(line_numbers, rows, columns))
    return np.concatenate(parts), dated


def typical_step(stamps: np.ndarray) -> float:
    """Return the median step between distinct stamps; 0 if there is none."""
    steps = np.diff(np.unique(stamps[np.isfinite(stamps)]))
    return float(np.median(steps)) if len(steps) else 0.0
