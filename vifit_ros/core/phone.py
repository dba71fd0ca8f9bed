"""One phone: its samples in waiting, its clock, and the steps that it has taken frame by frame."""

import cmath
from collections import Counter, deque
from math import exp, hypot, inf, nan

import numpy as np

from vifit_ros.core.attitude import (
    ATTITUDE_SIZE,
    COLUMNS,
    GRAVITY,
    LOOK_BACK_S,
    TOKEN_S,
    cut_tokens,
    level,
    stance_of,
)
from vifit_ros.core.buffer import MAX_ROWS, TimeBuffer
from vifit_ros.core.compiled import compiled
from vifit_ros.core.config import Config
from vifit_ros.core.filter import STEP
from vifit_ros.core.inputs import ImuSample, MagSample, PhoneSample

HISTORY_S = 15.0  # Of steps: what association compares.
SAME_TIME_S = 1e-4  # Stamps this close are one instant; it absorbs rounding to nanoseconds.
STEP_BACK_S = 1.0  # A stamp that falls by more than this belongs to a new run.
LATEST_STAMP_S = 1e11
OTHER_CLOCK_S = 60.0  # With no arrival times to go by, a phone this far off has its own clock.
# Samples that come in batches may be this much later than clock_tolerance allows, and still keep
# their stamps: an app that posts now and then is slower than its clock is wrong.
SLOW_LINK_S = 1.25
CLOCK_DRIFT = 1e-3  # An offset may creep by this much a second: ten times a poor crystal's drift.
MAX_ACCEL, MAX_GYRO, MAX_FIELD_UT = 300.0, 70.0, 5000.0  # Past the full scale of phones' sensors.
RANGES_M = (-10.0, 300.0)
STALE_S = 0.5
COMPASS_TIME_S = 5.0  # Averages out the iron that a walker passes.
NO_FIELD: tuple[float, ...] = (nan, nan, nan)
IMU, MAG, FTM = range(3)


class Phone:
    """Samples keep the phone's own stamps; `offset_s` puts them on the camera's clock."""

    def __init__(self, t: float, config: Config, window: int, counts: Counter[str]) -> None:
        self._config, self._window, self._counts = config, window, counts
        self._waiting: tuple[deque[tuple[float, ...]], ...] = tuple(
            deque(maxlen=MAX_ROWS) for _ in range(3)
        )
        self._stamps = [-inf, -inf, -inf]
        self._used = (config.use_imu, config.use_imu and config.use_compass, config.use_ftm)
        self.first_t = self.last_t = t
        self.offset_s = 0.0
        self._batched = 1.0  # The running share of samples that come with the one before.
        self._received_s = -inf
        self._behind_s = 0.0  # How far even its freshest samples trail the frames.
        self._lag_s = inf  # The least delay from stamp to arrival: the offset, at best.
        self._heard_t = -inf
        self._field, self._field_t = NO_FIELD, -inf
        self._attitude = np.zeros(ATTITUDE_SIZE)
        self._levelled = TimeBuffer(
            np.dtype((float, COLUMNS)), (window + 2) * TOKEN_S + LOOK_BACK_S[-1]
        )
        self._heading = 0j
        self.gravity = GRAVITY  # The running mean of the accelerometer's magnitude.
        self.steps = TimeBuffer(STEP, HISTORY_S)
        self.stepped = False  # Whether it has been in a frame.
        self._gait = (1.0, 0.0, 0.5, 0.5)  # The network's latest word; until then, any walker's.
        self.north = 0j  # The horizontal magnetic field in the gyro frame.
        self.range_m = nan

    def synchronise(
        self, t: float, received_s: float | None, camera_lag_s: float | None, newest_t: float
    ) -> None:
        """Update the clock offset from a sample's stamp and its time of arrival.

        `camera_lag_s` is the detector's delay, if arrival times are on the camera's clock, and
        `newest_t` the time of the newest input on that clock.
        """
        if received_s is not None and abs(received_s) < LATEST_STAMP_S:
            self._lag_s = min(received_s - t, self._lag_s + CLOCK_DRIFT * max(0, t - self.last_t))
            if t > self.last_t:
                together = received_s - self._received_s < (t - self.last_t) / 2
                self._batched += 0.05 * (together - self._batched)
                self._received_s = received_s
        if camera_lag_s is not None and self._lag_s < inf:
            tolerance_s = self._config.clock_tolerance
            latest_s = camera_lag_s + tolerance_s + SLOW_LINK_S * (self._batched > 0.4)
            synced = -tolerance_s <= self._lag_s <= latest_s
            trail_s = self._lag_s - camera_lag_s - self._config.reorder_window
            self._behind_s = trail_s if synced and trail_s > 0 else 0.0
            self.offset_s = 0.0 if synced else self._lag_s
        if OTHER_CLOCK_S < abs(t + self.offset_s - newest_t) < inf:
            self.offset_s = newest_t - t

    def set_gait(self, ahead: float, left: float, sigma_along: float, sigma_across: float) -> None:
        """Take the network's velocity for the next step, in m/s about the phone's heading."""
        self._gait = (ahead, left, sigma_along, sigma_across)

    def accept(self, sample: PhoneSample) -> None:
        """Queue a sample, or count why it is of no use."""
        t = sample.t
        if isinstance(sample, ImuSample):
            kind, row = IMU, (t, *sample.accel, *sample.gyro)
            sound = 0 < hypot(*sample.accel) < MAX_ACCEL and hypot(*sample.gyro) < MAX_GYRO
        elif isinstance(sample, MagSample):
            kind, row = MAG, (t, *sample.field_ut)
            sound = hypot(*sample.field_ut) < MAX_FIELD_UT
        else:
            kind, row = FTM, (t, sample.range_m)
            sound = RANGES_M[0] < sample.range_m < RANGES_M[1]
        if t <= self._stamps[kind]:
            self._counts["dropped: repeated or out-of-order samples"] += 1
            return
        self._stamps[kind] = t
        if t > self.last_t:
            self.last_t = t
        elif t < self.first_t:
            self.first_t = t
        if not sound:
            self._counts["failed ranges" if kind == FTM else "dropped: impossible samples"] += 1
        elif self._used[kind]:
            self._waiting[kind].append(row)
        elif kind == IMU:  # Switched off, but still a sign of life.
            self._heard_t = t

    def awaited(self, t: float) -> bool:
        """Whether a live sensor of this phone has yet to reach time t."""
        t -= self.offset_s + SAME_TIME_S
        for stamp, used in zip(self._stamps, self._used, strict=True):
            if used and t - STEP_BACK_S < max(stamp, self.first_t) < t:
                return True
        return False

    def begun(self, t: float) -> bool:
        """Whether the phone's first sample lies before time t."""
        return self.first_t + self.offset_s < t - SAME_TIME_S

    def silent(self, t: float) -> bool:
        """Whether nothing of use came for the timeout, up to the step at time t."""
        timeout_s = self._config.phone_timeout + self._behind_s
        return t - self.offset_s - max(self._heard_t, self.first_t) > timeout_s

    def after_silence(self) -> "Phone | None":
        """Return a new start for the samples that already wait beyond a silence, if any do."""
        stamps = [self._waiting[kind][0][0] for kind in (IMU, FTM) if self._waiting[kind]]
        if not stamps:
            return None
        phone = Phone(min(stamps), self._config, self._window, self._counts)
        phone._waiting, phone._stamps, phone.last_t = self._waiting, self._stamps, self.last_t
        phone.offset_s, phone._lag_s = self.offset_s, self._lag_s
        return phone

    def step(self, t: float, dt: float, tokens: np.ndarray) -> None:
        """Take in the samples up to time t, fill the IMU window, and record the step."""
        now = t - self.offset_s
        self._level(now + SAME_TIME_S)
        self.stepped, gait, turn, along, across = True, 0j, 0.0, 0.0, 0.0
        stance = 0.0
        if len(self._levelled.rows) > 1:
            heading, field, stamp = _look(self._levelled.rows, tokens, dt)
            stance = stance_of(tokens) if now - stamp < 0.1 else 0.0
            ahead, left, along, across = self._gait
            gait = heading * complex(ahead, left)
            turn = cmath.phase(heading * self._heading.conjugate()) / dt
            self._heading = heading
            self.north += (field - self.north) * (1 - exp(-dt / COMPASS_TIME_S))
            if now - stamp > STALE_S:  # Coasting: the walker may have turned or stopped.
                along = across = 0.6
                turn = 3.0
        ranges, fresh = self._waiting[FTM], []
        while ranges and ranges[0][0] <= now + SAME_TIME_S:
            stamp, range_m = ranges.popleft()
            self._heard_t = max(self._heard_t, stamp)
            if range_m != self.range_m and now - stamp < STEP_BACK_S:  # Logs repeat stale ranges.
                fresh.append((1.0, range_m, now - stamp))
            self.range_m = range_m
        ranged = fresh[-1] if fresh else (0.0, 0.0, 0.0)
        index = self.steps.extend(1)
        self.steps.rows[index] = (t, gait, along, across, turn, stance, *ranged)

    def _level(self, until: float) -> None:
        inertial, fields, samples = self._waiting[IMU], self._waiting[MAG], []
        while inertial and inertial[0][0] <= until:
            sample = inertial.popleft()
            while fields and fields[0][0] <= sample[0] + SAME_TIME_S:
                self._field_t, *field = fields.popleft()
                self._field = tuple(field)
            samples.append(sample + (self._field if sample[0] - self._field_t < 1 else NO_FIELD))
        if samples:
            self._heard_t = max(self._heard_t, samples[-1][0])
            self.gravity += 0.05 * (hypot(*samples[-1][1:4]) - self.gravity)
            start = self._levelled.extend(len(samples))
            level(np.array(samples, float), self._attitude, self._levelled.rows, start)


@compiled()
def _look(rows: np.ndarray, tokens: np.ndarray, dt: float) -> tuple[complex, complex, float]:
    """Cut the window that ends at the last row; return the heading and field over the last dt."""
    end_s = rows[-1, 0]
    cut_tokens(rows, tokens, TOKEN_S, end_s)
    heading, field = cut_tokens(rows, np.empty_like(tokens[:1]), max(dt, 0.02), end_s)[0]
    return heading, field, end_s
