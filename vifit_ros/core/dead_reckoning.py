"""One phone's steps: for each frame its heading, its gait and its range.

A step that the phone's samples have not yet reached is provisional. It goes on as before, and is
done again when they come.
"""

from math import inf

import numpy as np

from vifit_ros.core.attitude import (
    ATTITUDE_SIZE,
    COLUMNS,
    IMU_FEATURES,
    LOOK_BACK_S,
    TOKEN_S,
    cut_tokens,
    level,
    look_back,
)
from vifit_ros.core.body import Viewpoint
from vifit_ros.core.buffer import TimeBuffer
from vifit_ros.core.compiled import compiled
from vifit_ros.core.inputs import SAME_TIME_S
from vifit_ros.core.state import STEP

HISTORY_S = 15.0  # Of steps: what association compares.
REVISABLE_S = 3.0  # A step waits this long for its samples.
FRESH_S = 0.05  # A sample this old still stands for the present.
COMPASS_TIME_S = 5.0  # Averages out the iron that a walker passes.
UNKNOWN_GAIT = (0.7, 0.6, 0.6)  # Speed and sigmas in m/s, until the network has spoken.


class DeadReckoning:
    """Steps are on the camera's clock, and samples on the phone's."""

    def __init__(self, window: int) -> None:
        """`window` is the number of IMU tokens that the network reads."""
        span_s = (window + 2) * TOKEN_S + LOOK_BACK_S[-1] + REVISABLE_S
        self._levelled = TimeBuffer(np.dtype((float, COLUMNS)), span_s)
        self._attitude = np.zeros(ATTITUDE_SIZE)
        self._window = window
        self._settled_t = -inf  # Of the last step that is not provisional.
        self.steps = TimeBuffer(STEP, HISTORY_S)
        self.changed_t = inf  # Of the earliest step that the latest frame added or changed.

    def step(
        self, t: float, viewpoint: Viewpoint, keyed: bool, samples: np.ndarray, offset_s: float
    ) -> list[tuple[float, np.ndarray]]:
        """Add a step, given the new samples (t, accel, gyro, field) up to it.

        Returns the time and the IMU window of each step that is now ready for the network.
        """
        self.steps.extend(1)
        if len(samples):
            start = self._levelled.extend(len(samples))
            level(samples, self._attitude, self._levelled.rows, start)
        steps, rows, settled_t = self.steps.rows, self._levelled.rows, self._settled_t
        self.changed_t, self._settled_t, ready = _step(
            steps, t, viewpoint, keyed, rows, len(samples) > 0, offset_s, settled_t
        )
        if not ready:
            return []
        stamps, windows = _windows(steps, ready, settled_t, rows, offset_s, self._window)
        return list(zip(stamps.tolist(), windows, strict=True))

    def set_gait(self, t: float, gait: np.ndarray) -> None:
        """From time t on, walk ahead and to the left of the heading at these m/s, with sigmas."""
        _set_gait(self.steps.rows, t, gait)

    def add_range(self, t: float, range_m: float) -> None:
        """Put a range in the first step at or after it."""
        self.changed_t = min(self.changed_t, _put_range(self.steps.rows, t, range_m))


@compiled()
def _reach(rows: np.ndarray, now: float) -> tuple[float, float, bool]:
    """Return up to when a step reads the rows, the gap between samples, and whether it has all."""
    last = len(rows) - 1
    while last > 1 and rows[last, 0] > now + SAME_TIME_S:
        last -= 1
    age_s, period_s = now - rows[last, 0], rows[last, 0] - rows[last - 1, 0]
    if last == len(rows) - 1:
        return rows[last, 0], max(age_s, period_s), age_s < min(FRESH_S, 0.99 * period_s)
    if age_s < FRESH_S:
        return rows[last, 0], period_s, True
    return now, rows[last + 1, 0] - rows[last, 0], True


@compiled()
def _step(
    steps: np.ndarray,
    t: float,
    viewpoint: Viewpoint,
    keyed: bool,
    rows: np.ndarray,
    redo: bool,
    offset_s: float,
    settled_t: float,
) -> tuple[float, float, int]:
    """Fill the last step and, if `redo`, the provisional ones before it.

    Returns the times of the first changed and the last settled step, and how many of the newly
    settled ones are keyed.
    """
    new, first, ready = steps[-1], len(steps) - 1, 0
    new["t"], new["keyed"] = t, keyed
    new["camera"], new["facing"] = viewpoint
    if len(rows) < 2:
        return t, t, 0
    while redo and first > 0 and steps[first - 1]["t"] > max(settled_t, t - REVISABLE_S):
        first -= 1
    for index in range(first, len(steps)):
        step, before = steps[index], steps[max(index - 1, 0)]
        dt = min(max(step["t"] - before["t"], 0.02), 1.0)
        end_s, step["gap_s"], whole = _reach(rows, step["t"] - offset_s)
        heading, field, stance = look_back(rows, dt, end_s)
        known = index > 0 and before["sigma_along"] > 0
        if known:
            step["gait"] = before["gait"] * before["heading"].conjugate() * heading
            step["sigma_along"], step["sigma_across"] = (
                before["sigma_along"],
                before["sigma_across"],
            )
        else:
            speed, step["sigma_along"], step["sigma_across"] = UNKNOWN_GAIT
            step["gait"] = speed * heading
        step["turn"] = np.angle(heading * before["heading"].conjugate()) / dt if known else 0.0
        step["heading"] = heading
        step["stance"] = stance if step["gap_s"] < 0.11 else 0.0
        north = before["north"] if index else 0j
        step["north"] = north + (field - north) * (1 - np.exp(-dt / COMPASS_TIME_S))
        if whole:
            settled_t, ready = step["t"], ready + int(step["keyed"])
    return steps[first]["t"], settled_t, ready


@compiled()
def _windows(
    steps: np.ndarray, count: int, after_t: float, rows: np.ndarray, offset_s: float, window: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the times and the IMU windows of the first keyed steps after a time."""
    stamps, windows = np.empty(count), np.empty((count, window, IMU_FEATURES), np.float32)
    index = len(steps) - 1
    while index > 0 and steps[index - 1]["t"] > max(after_t, steps[-1]["t"] - REVISABLE_S):
        index -= 1
    for slot in range(count):
        while not steps[index]["keyed"]:
            index += 1
        stamps[slot], index = steps[index]["t"], index + 1
        cut_tokens(rows, windows[slot], TOKEN_S, _reach(rows, stamps[slot] - offset_s)[0])
    return stamps, windows


@compiled()
def _set_gait(steps: np.ndarray, t: float, gait: np.ndarray) -> None:
    for step in steps[::-1]:
        if step["t"] < t:
            break
        step["gait"] = step["heading"] * complex(gait[0], gait[1])
        step["sigma_along"], step["sigma_across"] = gait[2], gait[3]


@compiled()
def _put_range(steps: np.ndarray, t: float, range_m: float) -> float:
    index = len(steps) - 1
    while index > 0 and steps[index - 1]["t"] > t - SAME_TIME_S:
        index -= 1
    step = steps[index]
    if steps[-1]["t"] - t > REVISABLE_S or step["t"] - t > 1:
        return np.inf
    step["ranged"], step["range_m"], step["range_age_s"] = 1.0, range_m, step["t"] - t
    return step["t"]
