"""The time of a table's rows: from dates, from numbers in any unit, or from a counter."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timezone
from functools import lru_cache, partial
from statistics import mode
from typing import Any

import numpy as np

from reckoning_common.errors import ReckoningError
from reckoning_common.logs.columns import Column, beside, matching, unit_size
from reckoning_common.logs.spool import Spool
from reckoning_common.tables import OVERLAP_LINES, Place, Table

DAY_S, GPS_EPOCH_S, SIZES = 86400.0, 315964800, (1.0, 1e-3, 1e-6, 1e-9)
AGREEMENT_S = 2e-6  # what a float64 loses of a Unix time
# GPS time led UTC by 14 s from 2006, and by one more from each of these moments.
LEAP_SECONDS = (1230768000, 1341100800, 1435708800, 1483228800)
_MOMENT = re.compile(
    r"(.*?)[T_, ]*(\d\d?):(\d\d?):(\d\d?)(?:[.,:](\d+))? ?([AP]M)? ?(?:Z|UTC|([-+]\d\d):?(\d\d)?)?"
)
# Both orders of day and month are tried; a date that fits both differently is refused.
_DATES = "%Y-%m-%d|%Y/%m/%d|%Y.%m.%d|%d.%m.%Y|%d/%m/%Y|%m/%d/%Y|%d %b %Y|%d-%b-%Y"
_RATE = re.compile(
    r"(?:(?:sampl\w+|update|output) ?(?:rate|frequency)\D{0,9}|^)([\d.]*[1-9][\d.]*) ?hz", re.I
)

log = logging.getLogger(__name__)


def read_stamped(
    table: Table,
    columns: Sequence[Column],
    longest_step_s: float,
    unit_s: float | None = None,
    rate_hz: float | None = None,
) -> Spool:
    """Return the time in seconds and the columns, of each row that has any of their values.

    A long table is read in windows. If they cannot each be read, or disagree, it is read whole.
    """
    read = partial(_read_rows, columns, longest_step_s, unit_s, rate_hz)
    with suppress(ReckoningError):
        return Spool(_stitched(table, read))
    return Spool([read(table)[1]])


def _stitched(
    table: Table, read: Callable[[Table], tuple[np.ndarray, np.ndarray]]
) -> Iterator[np.ndarray]:
    """Yield the windows' rows on the first one's clock; a counter starts anew in each."""
    held_lines, held = np.empty(0), None
    for window in table.windows():
        lines, rows = read(window)
        if held is not None:
            # Not the overlap's ends, where rows that share a stamp are cut apart.
            overlap = list(window.window or ())[OVERLAP_LINES // 4 : 3 * OVERLAP_LINES // 4]
            before, after = held[np.isin(held_lines, overlap)], np.isin(lines, overlap)
            shifts = before[:, 0] - rows[after, 0] if len(before) == after.sum() else np.empty(0)
            shifts = shifts[np.isfinite(shifts)]
            if not (len(shifts) and np.ptp(shifts) < AGREEMENT_S):
                raise ReckoningError("the windows disagree")
            rows[:, 0] += shifts[0]
            yield held[held_lines < overlap[0]]
            lines, rows = lines[lines >= overlap[0]], rows[lines >= overlap[0]]
        held_lines, held = lines, rows
    assert held is not None
    yield held


def _read_rows(
    columns: Sequence[Column],
    longest_step_s: float,
    unit_s: float | None,
    rate_hz: float | None,
    table: Table,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows' line numbers, and the rows.

    Of the columns that could be the time, the first that gives rows their own stamps is taken.
    """
    topic, places = columns[0].topic, [column.place for column in columns]
    more = {q: beside(table, q, topic)[:1] for q in ("date", "nanosec", "counter", "sensor")}
    times = beside(table, "time", topic) or [c[0] for c in matching(table, "time") if len(c) == 1]
    halves = [column.place for column in more["date"] + more["nanosec"]]
    times = [column for column in times if column.place not in halves] or times
    cells = table.cells(list(dict.fromkeys(places + [c.place for c in sum(more.values(), times)])))
    values = table.parse(cells[places])
    kept = np.isfinite(values).any(axis=1)
    for column in more["sensor"]:
        sensors = cells[column.place][kept].dropna().astype(str).str.strip("/ ")
        if sensors.nunique() > 1:
            log.warning("%s: sensors share it; only %r is read", table.path, mode(sensors))
            kept &= cells.index.isin(sensors.index[sensors == mode(sensors)])
    cells, values, readings = cells[kept], values[kept], []
    lines, rate_hz = cells.index.to_numpy(), rate_hz or stated_rate(table.title)
    for column in times if len(values) else ():
        readings.append(_seconds(table, cells, column, more, longest_step_s, unit_s))
        if readings[-1] is not None and len(_distinct(readings[-1])) > 0.9 * len(values):
            return lines, np.column_stack([readings[-1], values])
    if rate_hz:
        counters = [c for c, t in zip(times, readings, strict=False) if t is None] + more["counter"]
        count = _numbers(table, cells, counters[0]) if counters else np.arange(len(values))
        return lines, np.column_stack([_unwrapped(count) / rate_hz, values])
    if not len(values):
        raise ReckoningError(f"{table.path}: the column {table.names[places[0]]!r} has no numbers")
    if not any(t is not None for t in readings):
        raise ReckoningError(
            f"{table.path}: has no time column, or one that may be a counter; give the rate with "
            "--units 100Hz, or the unit with --units ms"
        )
    best = max((t for t in readings if t is not None), key=lambda t: len(_distinct(t)))
    spread = _spread(best, values, table.path, max(longest_step_s, 1.0))
    return lines, np.column_stack([spread, values])


def stated_rate(text: str) -> float | None:
    """Return the rate in a text such as 'Sample rate: 50.0Hz' or '50Hz'."""
    with suppress(ValueError, TypeError):
        return float(_RATE.search(text)[1])  # type: ignore[index]
    return None


def parse_dates(texts: Mapping[int, str], path: Place) -> np.ndarray:
    """Return some lines' dates as Unix time, in UTC unless they name a zone; words are NaN."""
    rows = np.full((len(texts), 3), np.nan)
    for row, (line, text) in zip(rows, texts.items(), strict=True):
        moment = _MOMENT.fullmatch(text)
        if moment and (day_s := _midnight(moment[1])) is not None:
            hour, minute, second, part, half, zone, zone_minutes = moment.groups("")[1:]
            hours = int(hour) % 12 + 12 * (half == "PM") if half else int(hour)
            minutes = int(minute) - int(f"{zone[:1]}{zone_minutes or 0}")
            whole_s = day_s + 3600 * (hours - int(zone or 0)) + 60 * minutes + int(second)
            row[:] = whole_s, float(f"0.{part}"), int(part or 0) / 1000 if len(part) < 4 else np.nan
        elif re.search(r"\d", text):
            raise ReckoningError(
                f"{path}, line {line}: cannot read the time {text[:40]!r}; "
                "write it as 2024-01-31 13:54:59.565 or in seconds"
            )
    # WitMotion's loggers write 5 ms as .5, which shows as steps back.
    plain, unpadded = rows[:, 0] + rows[:, 1], rows[:, 0] + rows[:, 2]
    t = unpadded if (np.diff(unpadded) >= 0).sum() > (np.diff(plain) >= 0).sum() else plain
    return _unwrapped(t, DAY_S) if (t[np.isfinite(t)] < DAY_S).all() else t


@lru_cache(maxsize=8)
def _midnight(date: str) -> float | None:
    days = set() if date else {0.0}
    for spelling in _DATES.split("|"):
        with suppress(ValueError):
            days.add(datetime.strptime(date, spelling).replace(tzinfo=timezone.utc).timestamp())
    return days.pop() if len(days) == 1 else None


def _seconds(
    table: Table,
    cells: Any,
    column: Column,
    more: Mapping[str, list[Column]],
    longest_step_s: float,
    unit_s: float | None,
) -> np.ndarray | None:
    """Read one column as the time. None if it may be a counter, milliseconds or slow seconds."""
    name, own = table.names[column.place].lower(), cells[column.place]
    date = next((cells[c.place] for c in more["date"] if c.place != column.place), None)
    if ":" in "".join(map(str, own.dropna()[:1])):
        own = own if date is None else date.astype(str) + " " + own
        t = parse_dates(own.fillna("").str.strip().to_dict(), table.path)
    else:
        t = _numbers(table, cells, column)
        size = unit_s or unit_size(column.unit, "time")
        if name == "gpst" and date is not None:
            t, size = GPS_EPOCH_S + 7 * DAY_S * _numbers(table, cells, more["date"][0]) + t, 1.0
        elif more["nanosec"] and size == 1.0 and not (t % 1 > 0).any():
            t += _numbers(table, cells, more["nanosec"][0]) * 1e-9
        sizes = (1e-4, 1e-6) if name == "sampletimefine" else SIZES  # Xsens MTi, and DOT
        t = _unwrapped(t, 2**32) if sizes != SIZES else t
        distinct = _distinct(t)
        step = np.median(np.diff(distinct)) if len(distinct) > 1 else 0.0
        fitting = (s for s in SIZES if 0 < step * s <= 30 * longest_step_s)
        size = size or next((s for s in fitting if 1e9 < distinct[-1] * s < 2.2e9), None)  # Unix
        step *= len(distinct) / len(t)
        if not size and longest_step_s < step < 2:
            return None
        t = t / round(1 / (size or next((s for s in sizes if step * s <= longest_step_s), 1.0)))
    ahead_s = 14 + np.searchsorted(LEAP_SECONDS, t) if name == "gpst" else 32400 * (name == "jst")
    return t - ahead_s * (t > GPS_EPOCH_S)  # seconds of a week or a day stay as they are


def _numbers(table: Table, cells: Any, column: Column) -> np.ndarray:
    """Parsed beside a value, so that text in it is an error and not a line of text."""
    return table.parse(cells[[column.place, cells.columns[0]]])[:, 0]


def _distinct(t: np.ndarray) -> np.ndarray:
    return np.unique(t[np.isfinite(t)])


def _unwrapped(count: np.ndarray, period: float = 0.0) -> np.ndarray:
    """Undo the overflows of a counter, by default at the power of two above its largest value."""
    count, known = count.astype(float), np.isfinite(count)
    period = period or 2.0 ** np.ceil(np.log2(count[known].max(initial=1) + 1))
    count[known] = np.unwrap(count[known], period=period, discont=0.9 * period)
    return count


def _spread(t: np.ndarray, values: np.ndarray, path: Place, longest_step_s: float) -> np.ndarray:
    """Space out different rows that share a stamp, as a coarse clock or a radio link has them."""
    firsts = np.flatnonzero(np.isfinite(t) & (np.diff(t, prepend=np.nan) != 0))
    steps = np.diff(t[firsts])
    if len(steps) < 2 or np.median(abs(steps)) > longest_step_s:
        raise ReckoningError(f"{path}: most stamps repeat; they were saved with too few digits")
    differ = np.diff(values, axis=0)[np.diff(t) == 0].any(axis=1)
    if 2 * differ.sum() > len(differ):
        log.warning("%s: rows share their stamps, and are spaced out evenly", path)
        counts, usual = np.diff(firsts, append=len(t)), np.median(steps)
        steps = np.where(abs(np.r_[steps, np.inf]) > longest_step_s, usual, np.r_[steps, 0])
        places = np.arange(firsts[0], len(t)) - np.repeat(firsts, counts)
        t[firsts[0] :] += places * np.repeat(steps / counts, counts)
    return t
