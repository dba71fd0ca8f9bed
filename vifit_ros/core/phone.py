"""One phone: its clock, and its samples until a frame takes them."""

from collections import Counter, deque
from math import inf, nan
from struct import Struct

import numpy as np

from vifit_ros.core.attitude import GRAVITY
from vifit_ros.core.body import Viewpoint
from vifit_ros.core.buffer import MAX_ROWS
from vifit_ros.core.compiled import compiled
from vifit_ros.core.config import Config
from vifit_ros.core.dead_reckoning import DeadReckoning
from vifit_ros.core.inputs import SAME_TIME_S, ImuSample, MagSample, PhoneSample, RangeSample

STEP_BACK_S = 1.0  # A stamp that falls by more than this belongs to a new run.
LATEST_STAMP_S = 1e11
OTHER_CLOCK_S = 60.0  # With no arrival times to go by, a phone this far off has its own clock.
# Samples that come in batches may be this much later than clock_tolerance allows, and still keep
# their stamps: an app that posts now and then is slower than its clock is wrong.
SLOW_LINK_S = 1.25
CLOCK_DRIFT = 1e-3  # An offset may creep by this much a second: ten times a poor crystal's drift.
MAX_ACCEL, MAX_GYRO, MAX_FIELD_UT = 300.0, 70.0, 5000.0  # Past the full scale of phones' sensors.
RANGES_M = (-10.0, 300.0)
IMU, MAG, FTM = range(3)
# Samples wait packed, which is the cheapest way from Python into compiled code.
INERTIAL, FIELD = Struct("7d"), Struct("4d")
MOST_INERTIAL, MOST_FIELD = MAX_ROWS * INERTIAL.size, MAX_ROWS * FIELD.size


class Phone:
    """Samples keep the phone's own stamps; `offset_s` puts them on the camera's clock."""

    def __init__(self, t: float, config: Config, window: int, counts: Counter[str]) -> None:
        self._config, self._window, self._counts = config, window, counts
        self._inertial, self._fields = bytearray(), bytearray()
        self._ranges: deque[tuple[float, float]] = deque(maxlen=MAX_ROWS)
        self._stamps = [-inf, -inf, -inf]
        self._used = (config.use_imu, config.use_imu and config.use_compass, config.use_ftm)
        self.first_t = self.last_t = t
        self.offset_s = 0.0
        self._batched = 1.0  # The running share of samples that come with the one before.
        self._received_s = -inf
        self._behind_s = 0.0  # How far even its freshest samples trail the frames.
        self._lag_s = inf  # The least delay from stamp to arrival: the offset, at best.
        self._heard_t = -inf
        self.gravity = GRAVITY  # The running mean of the accelerometer's magnitude.
        self.reckoning = DeadReckoning(window)
        self.stepped = False  # Whether it has been in a frame.
        self.range_m = nan

    @property
    def north(self) -> complex:
        """The horizontal magnetic field in the gyro frame, or 0."""
        return complex(self.reckoning.steps.rows[-1]["north"]) if self.stepped else 0j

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

    def accept(self, sample: PhoneSample) -> None:
        """Queue a sample, or count why it is of no use. It runs for every sample, so it is flat."""
        t, stamps, fault = sample[0], self._stamps, "dropped: repeated or out-of-order samples"
        if t > self.last_t:
            self.last_t = t
        elif t < self.first_t:
            self.first_t = t
        if type(sample) is ImuSample:
            if t > stamps[IMU]:
                stamps[IMU], (ax, ay, az), (gx, gy, gz) = t, sample[2], sample[3]
                force, turn = ax * ax + ay * ay + az * az, gx * gx + gy * gy + gz * gz
                if 0.0 < force < MAX_ACCEL * MAX_ACCEL and turn < MAX_GYRO * MAX_GYRO:
                    if not self._used[IMU]:  # Switched off, but still a sign of life.
                        self._heard_t = t
                    elif len(self._inertial) < MOST_INERTIAL:
                        self._inertial += INERTIAL.pack(t, ax, ay, az, gx, gy, gz)
                    return
                fault = "dropped: impossible samples"
        elif type(sample) is MagSample:
            if t > stamps[MAG]:
                stamps[MAG], (x, y, z) = t, sample[2]
                if x * x + y * y + z * z < MAX_FIELD_UT * MAX_FIELD_UT:
                    if self._used[MAG] and len(self._fields) < MOST_FIELD:
                        self._fields += FIELD.pack(t, x, y, z)
                    return
                fault = "dropped: impossible samples"
        elif isinstance(sample, RangeSample) and t > stamps[FTM]:
            stamps[FTM], fault = t, "failed ranges"
            if RANGES_M[0] < sample.range_m < RANGES_M[1]:
                if self._used[FTM]:
                    self._ranges.append((t, sample.range_m))
                return
        self._counts[fault] += 1

    def begun(self, t: float) -> bool:
        """Whether the phone's first sample lies before time t."""
        return self.first_t + self.offset_s < t - SAME_TIME_S

    def silent(self, t: float) -> bool:
        """Whether nothing of use came for the timeout, up to the step at time t."""
        timeout_s = self._config.phone_timeout + self._behind_s
        return t - self.offset_s - max(self._heard_t, self.first_t) > timeout_s

    def after_silence(self) -> "Phone | None":
        """Return a new start for the samples that already wait beyond a silence, if any do."""
        stamps = [INERTIAL.unpack_from(self._inertial)[0]] if self._inertial else []
        stamps += [self._ranges[0][0]] if self._ranges else []
        if not stamps:
            return None
        phone = Phone(min(stamps), self._config, self._window, self._counts)
        phone._inertial, phone._fields, phone._ranges = self._inertial, self._fields, self._ranges
        phone._stamps, phone.last_t = self._stamps, self.last_t
        phone.offset_s, phone._lag_s = self.offset_s, self._lag_s
        return phone

    def step(self, t: float, viewpoint: Viewpoint, keyed: bool) -> list[tuple[float, np.ndarray]]:
        """Take in the samples up to time t; otherwise as `DeadReckoning.step`."""
        until, ranges, self.stepped = t - self.offset_s + SAME_TIME_S, self._ranges, True
        samples, fields_done, stamp, accel = _join(self._inertial, self._fields, until)
        del self._inertial[: len(samples) * INERTIAL.size], self._fields[: fields_done * FIELD.size]
        if accel:
            self._heard_t = max(self._heard_t, stamp)
            self.gravity += 0.05 * (accel - self.gravity)
        windows = self.reckoning.step(t, viewpoint, keyed, samples, self.offset_s)
        while ranges and ranges[0][0] <= until:
            stamp, range_m = ranges.popleft()
            self._heard_t = max(self._heard_t, stamp)
            if range_m != self.range_m:  # Logs repeat stale ranges.
                self.reckoning.add_range(stamp + self.offset_s, range_m)
            self.range_m = range_m
        return windows


@compiled()
def _join(
    inertial: bytearray, fields: bytearray, until: float
) -> tuple[np.ndarray, int, float, float]:
    """Return the samples up to a time, each with the field last read, or NaN if that is old.

    Also returns how many fields are done with, and the last sample's stamp and acceleration.
    """
    queued = np.frombuffer(inertial, np.float64).reshape(len(inertial) // 56, 7)
    read = np.frombuffer(fields, np.float64).reshape(len(fields) // 32, 4)
    count = cursor = 0
    while count < len(queued) and queued[count, 0] <= until:
        count += 1
    samples = np.full((count, 10), np.nan)
    for index in range(count):
        stamp = queued[index, 0]
        while cursor + 1 < len(read) and read[cursor + 1, 0] <= stamp + SAME_TIME_S:
            cursor += 1
        for column in range(7):
            samples[index, column] = queued[index, column]
        if len(read) and -SAME_TIME_S <= stamp - read[cursor, 0] < 1:
            for axis in range(3):
                samples[index, 7 + axis] = read[cursor, 1 + axis]
    if not count:
        return samples, 0, -np.inf, 0.0
    stamp, x, y, z = samples[-1, :4]
    return samples, cursor, stamp, np.sqrt(x**2 + y**2 + z**2)
