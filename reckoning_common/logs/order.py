"""From rows as they were logged to rows sorted by stamp, finite and without repeats."""

import logging

import numpy as np

from reckoning_common.errors import ReckoningError

LONG_STEP_S = 1.0  # a stamp further back than this may belong to a new clock
STRAY_ROWS = 100  # KITTI's loggers misplace a few dozen rows at a time; a new clock, thousands

log = logging.getLogger(__name__)


def in_order(rows: np.ndarray, source: str, required: int | None = None) -> np.ndarray:
    """Sort rows by stamp; drop repeats, and rows whose first `required` columns are not finite."""
    if not np.isfinite(rows[:, :required]).all():
        rows = rows[np.isfinite(rows[:, :required]).all(axis=1)]
    if (np.diff(rows[:, 0]) > 0).all():
        return rows
    rows = on_one_clock(rows, source)[0]
    steps = np.diff(rows[:, 0])
    if steps.min() < -LONG_STEP_S and _overlaps_itself(rows):
        raise clock_reset(source, rows[steps.argmin(), 0], rows[steps.argmin() + 1, 0])
    return rows[np.unique(rows[:, 0], return_index=True)[1]]


def on_one_clock(rows: np.ndarray, source: str) -> tuple[np.ndarray, float]:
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


def _overlaps_itself(rows: np.ndarray) -> bool:
    """Tell two different passes over the same times from rows that are shuffled or repeated."""
    stamps = rows[np.sort(np.unique(rows, axis=0, return_index=True)[1]), 0]
    steps_back = np.count_nonzero(np.diff(stamps) < 0)
    alternations = np.count_nonzero(np.diff(np.argsort(stamps, kind="stable")) < 0)
    return bool(alternations > STRAY_ROWS + 10 * steps_back)


def clock_reset(source: str, from_s: float, to_s: float) -> ReckoningError:
    """Return the error for a log that passes twice over the same times."""
    return ReckoningError(
        f"{source}: the stamps step back from {from_s:.3f} to {to_s:.3f} s and go on from there; "
        "the clock was reset or two sensors share the log, so split it"
    )
