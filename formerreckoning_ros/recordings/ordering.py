"""From rows as they were logged to rows sorted by stamp, finite and without repeats."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from formerreckoning_ros.core.estimate import Fault
from formerreckoning_ros.recordings.recording import CHUNK_SAMPLES, Recording, Truth
from reckoning_common.errors import ReckoningError

LONG_STEP_S = 1.0  # a stamp further back than this may belong to a new clock
STRAY_ROWS = 100  # KITTI's loggers misplace a few dozen rows at a time; a new clock, thousands
PACE_SPANS, MOST_PACE = 5, 1.25
UNIX_2001_S = 1e9  # a simulator's clock starts at zero

log = logging.getLogger(__name__)


def in_order(rows: np.ndarray, source: str, required: int | None = None) -> np.ndarray:
    """Sort rows by stamp; drop repeats, and rows whose first `required` columns are not finite."""
    if not np.isfinite(rows[:, :required]).all():
        rows = rows[np.isfinite(rows[:, :required]).all(axis=1)]
    if (np.diff(rows[:, 0]) > 0).all():
        return rows
    rows = _on_one_clock(rows, source)[0]
    steps = np.diff(rows[:, 0])
    if steps.min() < -LONG_STEP_S and _overlaps_itself(rows):
        raise _clock_reset(source, rows[steps.argmin(), 0], rows[steps.argmin() + 1, 0])
    return rows[np.unique(rows[:, 0], return_index=True)[1]]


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
        rows, step_s = _on_one_clock(rows, source)
        shift_s += step_s
        stale = rows[:, 0] <= done_s
        if stale.any():
            late += len(np.unique(rows[stale, 0]))
            if late > STRAY_ROWS:
                raise _clock_reset(source, np.nanmax(rows[:, 0], initial=done_s), rows[stale][0, 0])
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
    name: str,
    source: str,
    imu: np.ndarray,
    wheel: np.ndarray | None = None,
    command: np.ndarray | None = None,
) -> Recording:
    """Return the Recording, without truth, of logged rows that are in memory."""
    ordered = np.concatenate(list(stream_imu([imu], source)))
    wheel, command = (None if r is None else in_order(r, source, 2) for r in (wheel, command))
    return replace(
        Recording.from_arrays(name, ordered, wheel, command=command), logged=lambda: iter([imu])
    )


def tidy_truth(rows: np.ndarray, source: str) -> Truth | None:
    """Return the Truth of logged rows, or None if none has a position."""
    rows = in_order(rows, source, required=4)
    return Truth.from_rows(rows) if len(rows) else None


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


def _on_one_clock(rows: np.ndarray, source: str) -> tuple[np.ndarray, float]:
    """Keep the logged order where a clock was set back, by shifting the later stamps.

    Returns the rows, and the shift of the last. Parts that were only joined in the wrong order
    leave no hole and no overlap once they are sorted.
    """
    steps, shift_s = np.diff(rows[:, 0]), 0.0
    for index in np.flatnonzero(steps < -LONG_STEP_S):
        around = np.r_[steps[max(index - STRAY_ROWS, 0) : index], steps[index + 1 :][:STRAY_ROWS]]
        if (
            len(around) < 2 * STRAY_ROWS
            or not (abs(around) < LONG_STEP_S).all()
            or around.mean() <= 0
        ):
            continue
        if np.diff(np.sort(rows[:, 0])).max() > LONG_STEP_S or _overlaps_itself(rows):
            rows, step_s = rows.copy(), np.median(around) - steps[index]
            rows[index + 1 :, 0] += step_s
            shift_s += step_s
            log.warning(
                "%s: the clock was set back by %.1f s; later stamps are shifted by that",
                source,
                step_s,
            )
    return rows, shift_s


def _require_seconds(rows: np.ndarray, source: str) -> None:
    steps = np.diff(rows[:CHUNK_SAMPLES, 0])
    if len(steps) and (step := np.median(steps)) >= LONG_STEP_S / 2:
        raise ReckoningError(
            f"{source}: IMU stamps are {step:g} apart; they must be in seconds, at 20 Hz or more"
        )


def _without_lone_start(rows: np.ndarray) -> np.ndarray:
    """Drop leading samples that each stand alone: a stale first message, a zero or a wild stamp."""
    alone = np.abs(np.diff(rows[:STRAY_ROWS, 0])) > LONG_STEP_S
    return rows if alone.all() else rows[alone.argmin() :]


def _overlaps_itself(rows: np.ndarray) -> bool:
    """Tell two different passes over the same times from rows that are shuffled or repeated."""
    stamps = rows[np.sort(np.unique(rows, axis=0, return_index=True)[1]), 0]
    steps_back = np.count_nonzero(np.diff(stamps) < 0)
    alternations = np.count_nonzero(np.diff(np.argsort(stamps, kind="stable")) < 0)
    return bool(alternations > STRAY_ROWS + 10 * steps_back)


def _clock_reset(source: str, from_s: float, to_s: float) -> ReckoningError:
    return ReckoningError(
        f"{source}: the stamps step back from {from_s:.3f} to {to_s:.3f} s and go on from there; "
        "the clock was reset or two sensors share the log, so split it"
    )
