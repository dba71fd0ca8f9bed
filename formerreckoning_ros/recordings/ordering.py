"""From a drive's rows as they were logged, whole or streamed, to a tidy Recording."""

import logging
from collections.abc import Iterable, Iterator

import numpy as np

from formerreckoning_ros.core.estimate import Fault
from formerreckoning_ros.recordings.recording import CHUNK_SAMPLES, DueRows, Recording, chunked
from reckoning_common.errors import ReckoningError
from reckoning_common.logs.order import LONG_STEP_S, STRAY_ROWS, clock_reset, in_order, on_one_clock
from reckoning_common.logs.spool import Spool

PACE_SPANS, MOST_PACE = 5, 1.25
UNIX_2001_S = 1e9  # a simulator's clock starts at zero

log = logging.getLogger(__name__)


def stream_in_order(
    blocks: Iterable[np.ndarray],
    source: str,
    required: int | None = None,
    hold: int = CHUNK_SAMPLES,
) -> Iterator[np.ndarray]:
    """Do what `in_order` does while holding back only `hold` rows."""
    held, first, done_s, late = None, None, -np.inf, 0
    shift_s = 0.0
    for block in blocks:
        if not len(block):
            continue
        block = block + shift_s * np.eye(block.shape[1])[0] if shift_s else block
        first = block[:2].copy() if first is None else first
        rows = block if held is None else np.concatenate([held, block])
        again = np.flatnonzero(np.diff(rows[:, 0]) < -LONG_STEP_S) + 1
        loops = [row for row in again if np.array_equal(rows[row : row + 2], first)]
        rows = rows[: loops[0]] if loops else rows
        rows, step_s = on_one_clock(rows, source)
        shift_s += step_s
        stale = rows[:, 0] <= done_s
        if stale.any():
            late += len(np.unique(rows[stale, 0]))
            if late > STRAY_ROWS:
                raise clock_reset(source, np.nanmax(rows[:, 0], initial=done_s), rows[stale][0, 0])
            rows = rows[~stale]
        rows = in_order(rows, source, required)
        ready, held = rows[:-hold], rows[-hold:]
        if len(ready):
            done_s = ready[-1, 0]
            yield ready
        if loops:
            log.warning("%s: starts again from its first sample; one pass is read", source)
            break
    if held is not None and len(held):
        yield held


def stream_imu(blocks: Iterable[np.ndarray], source: str) -> Iterator[np.ndarray]:
    """Order logged IMU rows, and refuse a log of which too little is left."""
    logged = 0

    def counted() -> Iterator[np.ndarray]:
        nonlocal logged
        for block in blocks:
            logged += len(block)
            yield block

    kept, previous = 0, None
    for rows in stream_in_order(counted(), source):
        if previous is None:
            rows = _without_lone_start(rows)
            _require_seconds(rows, source)
        else:
            yield previous
        previous = rows
        kept += len(rows)
    if previous is None or kept < 2:
        cause = (
            "its stamps do not advance or its values are not numbers" if logged > 1 else "too few"
        )
        raise ReckoningError(f"{source}: no usable IMU samples ({cause})")
    yield _without_lone_start(previous[::-1])[::-1]
    if logged - kept > max(STRAY_ROWS, logged // 20):
        log.warning(
            "%s: %d of %d IMU samples repeat a stamp or are not finite, and were left out",
            *(source, logged - kept, logged),
        )


def tidy_recording(
    name: str, source: str, imu: Spool, wheel: Spool | None = None, command: Spool | None = None
) -> Recording:
    """Return the Recording, without truth, of logged rows."""
    ordered = Spool(stream_imu(imu.sortable(), source))
    wheels, commands = (rows.in_order(source, 2) if rows else Spool() for rows in (wheel, command))
    return Recording(
        name,
        lambda: chunked(ordered, DueRows(wheels)),
        lambda: None,
        samples=len(ordered),
        logged=imu.__iter__,
        commands=commands.__iter__,
    )


def tidy_truth(logged: Iterable[np.ndarray], source: str) -> Spool:
    """Return blocks of `truth_rows` in order, without those that have no position."""
    return Spool(logged).in_order(source, required=4)


def pace_fault(stamps: np.ndarray, received_s: np.ndarray) -> Fault | None:
    """Compare the pace of stamps with that of the clock at which they were received."""
    marks = np.linspace(0, len(stamps) - 1, PACE_SPANS + 1).astype(int)
    waited_s = np.diff(received_s[marks])
    if waited_s.min() < 0.5:
        return None
    pace = float(np.median(np.diff(stamps[marks]) / waited_s))  # a step of either clock has no say
    on_wall_clock = bool(stamps[-1] > UNIX_2001_S)
    if not (pace > MOST_PACE or (on_wall_clock and 0 < pace < 1 / MOST_PACE)):
        return None
    return Fault(
        f"the stamps run at {pace:.2f} times real time; unless this is a simulation or a replay, "
        "the driver's clock is wrong, and so is every turn",
        is_error=on_wall_clock,
    )


def _require_seconds(rows: np.ndarray, source: str) -> None:
    steps = np.diff(rows[:CHUNK_SAMPLES, 0])
    if len(steps) and (step := np.median(steps)) >= LONG_STEP_S / 2:
        raise ReckoningError(
            f"{source}: IMU stamps are {step:g} apart; they must be in seconds, at 20 Hz or more "
            "(--units ms overrides a CSV log's header)"
        )


def _without_lone_start(rows: np.ndarray) -> np.ndarray:
    """Drop leading samples that each stand alone: a stale first message, a zero or a wild stamp."""
    alone = np.abs(np.diff(rows[:STRAY_ROWS, 0])) > LONG_STEP_S
    return rows if alone.all() else rows[alone.argmin() :]
