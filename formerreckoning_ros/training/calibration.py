"""Settings that the drives show directly: mounting, latency, wheels, bias, vehicle model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.ekf import GYRO_BIAS, RISE, SIDE
from formerreckoning_ros.core.estimate import ACCEL, GYRO, STANDARD_GRAVITY, Mount
from formerreckoning_ros.training.taught_run import Teaching, run
from formerreckoning_ros.training.teacher import (
    SMOOTHING_STEPS,
    TaughtDrive,
    felt_yaw_rate,
    lag_s,
    mean_readings,
    up_of,
)

LEAST_LATENCY_S, LATENCY_SPREAD_S = 0.015, 0.03
LEAST_MOUNT_RAD = 0.05  # the filter absorbs less than this by itself
SQUARE_RAD = np.pi / 8
ALIKE_STEPS = 10  # that hold one independent reading, once smoothed
SLOPE_STEPS = 30  # slower changes of acceleration are mostly gravity on a slope
SPEED_MARGIN = 1.5
WHEEL_SCALE_SPREAD = 0.03  # beyond this the drives differ by slip, which no one scale mends
REPEATS = 3  # drives that must agree before a bias is expected in the next one


def imu_lag_s(drive: TaughtDrive) -> float:
    """How much later than the truth the IMU feels a turn; NaN if the drive does not show it."""
    return (
        lag_s(drive.t, drive.yaw_rate, felt_yaw_rate(drive.imu, drive.t)) if drive.truth else np.nan
    )


def find_mount(drives: list[TaughtDrive]) -> Rotation:
    """Level the IMU by gravity, then turn it until it feels the teacher's accelerations."""
    up = np.mean([up_of(drive.imu) for drive in drives], axis=0)
    level = Rotation.from_euler(
        "xy", [np.arctan2(up[1], up[2]), np.arctan2(-up[0], np.hypot(*up[1:]))]
    )
    yaw, std = _mount_yaw(drives, level)
    square = round(yaw / (np.pi / 2)) * np.pi / 2
    if not std < SQUARE_RAD:
        yaw = 0.0  # The drives do not show it, and x forward is the convention.
    elif abs(yaw - square) < max(SQUARE_RAD, 3 * std):
        yaw = square  # Wheel slip blurs the angle; the filter finds what is left.
    return Rotation.from_euler("z", yaw) * level


def _mount_yaw(drives: list[TaughtDrive], level: Rotation) -> tuple[float, float]:
    """Fit horizontal accelerations, as complex numbers, and return the turn and its deviation."""
    parts = []
    for drive in drives:
        readings = gaussian_filter1d(mean_readings(drive.imu, drive.t), SMOOTHING_STEPS, axis=0)
        speed = gaussian_filter1d(drive.speed, SMOOTHING_STEPS)
        rates = level.apply(readings[:, GYRO])
        rate, tipping = rates[:, 2] - np.median(rates[:, 2]), rates[:, :2] @ [1, 1j]
        tilt = cumulative_trapezoid(tipping - tipping.mean(), drive.t, initial=0)
        expected = np.gradient(speed, drive.t) + 1j * speed * rate
        off_the_axle = 1j * np.gradient(rate, drive.t) - rate**2
        felt = level.apply(readings[:, ACCEL])[:, :2] @ [1, 1j] - 1j * STANDARD_GRAVITY * tilt
        rows = np.column_stack([expected, off_the_axle, felt])[np.isfinite(expected)]
        parts.append(rows - gaussian_filter1d(rows, SLOPE_STEPS, axis=0))
    terms, felt = np.hsplit(np.concatenate(parts), [2])
    solver = np.linalg.pinv(terms)
    fit = solver @ felt
    noise = np.sqrt(np.var(felt - terms @ fit) * ALIKE_STEPS / 2) * np.linalg.norm(solver[0])
    return -float(np.angle(fit[0, 0])), float(noise / abs(fit[0, 0])) if fit[0, 0] else np.inf


def yaw_rate_bias(drive: TaughtDrive) -> float:
    """The gyro's bias about the vertical, from how its heading drifts off the teacher's."""
    known = np.isfinite(drive.yaw_rate)
    taught, felt = drive.yaw_rate[known], felt_yaw_rate(drive.imu, drive.t)[known]
    if len(taught) < 300:
        return np.nan
    time = np.arange(len(taught))
    slip = 0 * time if drive.truth else np.cumsum(taught)  # wheels overstate a turn
    terms = np.column_stack([time, np.ones(len(time)), slip])
    return float(np.linalg.lstsq(terms, np.cumsum(felt - taught), rcond=None)[0][0])


def _agreed(values: Sequence[float], spread: float) -> float:
    """The median of what the drives show; NaN unless most of them lie within `spread` of it."""
    known = np.array(values)[np.isfinite(values)]
    middle = float(np.median(known)) if len(known) else np.nan
    return middle if len(known) and np.median(abs(known - middle)) < spread else np.nan


def calibrate(drives: list[TaughtDrive], config: Config, fixed: set[str]) -> Config:
    """Return the fitted config. `fixed` settings stay."""

    def fit(**values: Any) -> None:
        nonlocal config
        free = {name: np.round(v, 5).tolist() for name, v in values.items() if name not in fixed}
        config = config.changed(**free)

    if (latency_s := _agreed([*map(imu_lag_s, drives)], LATENCY_SPREAD_S)) < 0.5:
        fit(imu_latency=latency_s if latency_s > LEAST_LATENCY_S else 0.0)
    scales, delays_s = zip(*(drive.wheels for drive in drives), strict=True)
    if 0.5 < (scale := _agreed(scales, WHEEL_SCALE_SPREAD)) < 2.0:
        fit(wheel_scale=scale)
    if abs(delay_s := _agreed(delays_s, 2 * LATENCY_SPREAD_S)) <= 1.0:
        fit(wheel_delay=delay_s)
    if config.imu_mount_rpy is None and all(drive.mount in (None, Mount()) for drive in drives):
        mount = find_mount(drives)
        if mount.magnitude() > LEAST_MOUNT_RAD:
            fit(imu_mount_rpy=mount.as_euler("xyz"))

    speeds = [abs(drive.speed[np.isfinite(drive.speed)]) for drive in drives]
    fit(max_speed=max(config.max_speed, SPEED_MARGIN * np.percentile(np.concatenate(speeds), 99)))

    ends = np.array([run(drive, config, Teaching(drive)).state.ekf.x for drive in drives])
    # Gravity shows the filter the bias about x and y; only the teacher's heading shows the third.
    biases = np.column_stack([ends[:, GYRO_BIAS : GYRO_BIAS + 2], [*map(yaw_rate_bias, drives)]])
    if len(biases := biases[np.isfinite(biases[:, 2])]) >= REPEATS:
        usual = np.median(biases, axis=0)
        repeats = abs(usual - config.gyro_bias) > biases.std(axis=0)
        fit(gyro_bias=np.where(repeats, usual, config.gyro_bias))
    side, rise = ends[:, SIDE : SIDE + 3], ends[:, RISE : RISE + 3]
    spread = np.maximum(side.std(axis=0), rise.std(axis=0))
    fit(
        side_model=np.median(side, axis=0),
        rise_model=np.median(rise, axis=0),
        vehicle_model_std=np.maximum(1.5 * spread, np.array(config.vehicle_model_std) / 2),
    )
    return config
