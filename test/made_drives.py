"""Drives on a level floor from speed and yaw-rate profiles, and the simple method to beat."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.ndimage import gaussian_filter1d

from formerreckoning_ros.core import estimate
from formerreckoning_ros.core.config import load_config
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.evaluation.offline import stream_estimates
from formerreckoning_ros.recordings.recording import Recording

RATE_HZ = 100


def legs(*rows):
    """Speed and yaw rate at each sample, from rows of (seconds, speed, yaw rate[, ramp time])."""
    knots, start_s = [], 0.0
    for seconds, speed, yaw_rate, *ramp in rows:
        ramp_s = min(ramp[0] if ramp else 0.5, seconds) * bool(knots)
        knots += [(start_s + ramp_s, speed, yaw_rate), (start_s + seconds, speed, yaw_rate)]
        start_s += seconds
    times, *columns = np.array(knots).T
    t = np.arange(round(start_s * RATE_HZ)) / RATE_HZ
    return gaussian_filter1d([np.interp(t, times, c) for c in columns], 3, mode="nearest").T


def integral(values):
    return cumulative_trapezoid(values, dx=1 / RATE_HZ, initial=0)


@dataclass(frozen=True)
class Drive:
    """Rows as the Estimator takes them, and the truth at every sample of a sound IMU."""

    imu: np.ndarray
    wheel: np.ndarray
    path: np.ndarray  # x + iy
    yaw: np.ndarray

    def without_imu(self, from_s, to_s=np.inf):
        return replace(self, imu=self.imu[(self.imu[:, 0] <= from_s) | (self.imu[:, 0] >= to_s)])


def made(motion, seed=0, bias=0.005, shake=0.3, accel_gain=1.0, lag_s=0.0, yaw_gain=1.0, side=0.0):
    """`shake` is in m/s^2 for each m/s. `side` is the share of the speed that goes sideways."""
    rng, (speed, yaw_rate) = np.random.default_rng(seed), motion.T
    t, velocity = np.arange(len(motion)) / RATE_HZ, speed * ((1 - side) + 1j * side)
    push = np.gradient(velocity, t) + 1j * yaw_rate * velocity
    level = shake * (abs(speed) + 0.2 * abs(yaw_rate))
    noise = np.hypot(np.repeat([0.001, 0.02], 3), np.outer(level, [0.03, 0.03, 0.01, 1, 1, 1]))
    imu = np.zeros((len(t), 7))
    imu[:, 0], imu[:, 3] = t, yaw_rate
    imu[:, 4:] = accel_gain * np.c_[push.real, push.imag, 0 * t + estimate.STANDARD_GRAVITY]
    imu[:, 1:] += noise * rng.standard_normal(noise.shape) + [
        -0.003,
        0.002,
        bias,
        0.04,
        0.02,
        -0.03,
    ]
    said = (velocity.real, yaw_gain * yaw_rate, velocity.imag)
    wheel = np.column_stack([t, *(np.interp(t - lag_s, t, column) for column in said)])[::2]
    yaw = integral(yaw_rate)
    return Drive(imu, wheel, integral(velocity * np.exp(1j * yaw)), yaw)


@cache
def _estimator(preset):
    return Estimator(*load_config({"preset": preset}))


@dataclass(frozen=True)
class Result:
    rows: np.ndarray
    status: estimate.Status
    miss: complex
    turn_deg: float

    @property
    def miss_m(self):
        return abs(self.miss)

    def warns(self, text):
        return any(text in each for each in self.status.warnings + self.status.errors)

    def is_honest(self):
        """Whether the published 99 % region holds the error."""
        covariance = self.rows[-1, estimate.POSE_COVARIANCE].reshape(6, 6)
        miss = np.array([self.miss.real, self.miss.imag])
        inside = miss @ np.linalg.solve(covariance[:2, :2] + 1e-4 * np.eye(2), miss) < 9.21
        return inside and self.turn_deg < 1 + 2.6 * np.degrees(covariance[5, 5] ** 0.5)


def run(drive, wheels=True, command=None, preset="robot"):
    estimator = _estimator(preset)
    estimator.reset()
    recording = Recording.from_arrays(
        "", drive.imu, drive.wheel if wheels else None, command=command
    )
    rows = np.concatenate(list(stream_estimates(estimator, recording)))
    x, y, _ = rows[-1, estimate.POSITION]
    turn = np.angle(np.exp(1j * (estimate.yaw_of(*rows[-1, estimate.QUATERNION]) - drive.yaw[-1])))
    return Result(rows, estimator.status(), x + 1j * y - drive.path[-1], abs(np.degrees(turn)))


def plain_errors(drive):
    """Metres and degrees by which wheel speed along the gyro's heading ends up wrong."""
    t = np.arange(len(drive.yaw)) / RATE_HZ
    speed, yaw_rate, side = (np.interp(t, drive.wheel[:, 0], c) for c in drive.wheel[:, 1:4].T)
    bias = 0.0 if speed[0] else drive.imu[: 3 * RATE_HZ, 3].mean()
    yaw_rate[np.round(drive.imu[:, 0] * RATE_HZ).astype(int)] = drive.imu[:, 3] - bias
    yaw = integral(yaw_rate)
    end = integral((speed + 1j * side) * np.exp(1j * yaw))[-1]
    return abs(end - drive.path[-1]), abs(np.degrees(yaw[-1] - drive.yaw[-1]))
