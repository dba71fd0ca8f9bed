"""Settings that can be read straight from the lessons: mounting, latency, bias, vehicle model."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.ekf import GYRO_BIAS, RISE, SIDE
from formerreckoning_ros.core.estimate import ACCEL, GYRO, STANDARD_GRAVITY, Mount
from formerreckoning_ros.training.taught_run import Teaching, run
from formerreckoning_ros.training.teacher import TEACHER_PERIOD_S, Lesson

LAGS_S = np.arange(-1.0, 1.001, 0.01)
LEAST_CORRELATION, LEAST_LATENCY_S, LATENCY_SPREAD_S = 0.9, 0.015, 0.03
LEAST_MOUNT_RAD = 0.05  # the filter absorbs less than this by itself
SQUARE_RAD = np.pi / 8
SMOOTHING_STEPS, ALIKE_STEPS = 3, 10  # and how many then hold one independent reading
SLOPE_STEPS = 30  # slower changes of acceleration are mostly gravity on a slope
SPEED_MARGIN = 1.5
REPEATS = 3  # drives that must agree before a bias is expected in the next one


def mean_readings(lesson: Lesson, t: np.ndarray) -> np.ndarray:
    """Gyro and accelerometer, smoothed about the times `t`, in the IMU's axes."""
    stamps = lesson.imu[:, 0]
    integral = np.cumsum(lesson.imu[:, 1:] * np.gradient(stamps)[:, None], axis=0)
    ends = np.r_[t - TEACHER_PERIOD_S / 2, t[-1] + TEACHER_PERIOD_S / 2]
    middles = stamps + np.gradient(stamps) / 2
    means = np.diff([np.interp(ends, middles, axis) for axis in integral.T]).T / TEACHER_PERIOD_S
    return np.column_stack([t, gaussian_filter1d(means, SMOOTHING_STEPS, axis=0)])


def _up(lesson: Lesson) -> np.ndarray:
    force = np.median(lesson.imu[:, ACCEL], axis=0)
    return np.asarray(force / np.linalg.norm(force))


def _turning(lesson: Lesson, lag_s: float) -> tuple[np.ndarray, np.ndarray]:
    """The teacher's yaw rate and, `lag_s` later, the gyro's, wherever both are known."""
    taught = gaussian_filter1d(lesson.yaw_rate, SMOOTHING_STEPS)
    felt = mean_readings(lesson, lesson.t + lag_s)[:, GYRO] @ _up(lesson)
    known = np.isfinite(taught)
    return taught[known], felt[known]


def imu_lag_s(lesson: Lesson) -> float:
    """How much later than the teacher the IMU feels a turn; NaN if the drive does not show it."""
    taught, felt = _turning(lesson, 0.0)
    if len(taught) < 50 or min(taught.std(), felt.std()) < 1e-3:
        return np.nan

    def agreement(lag_s: float) -> float:
        return float(np.corrcoef(*_turning(lesson, lag_s))[0, 1])

    coarse = max(LAGS_S[::10], key=agreement)
    best = max(LAGS_S[abs(LAGS_S - coarse) < 0.1], key=agreement)
    return float(best) if agreement(best) > LEAST_CORRELATION else np.nan


def find_mount(lessons: list[Lesson]) -> Rotation:
    """Level the IMU by gravity, then turn it until it feels the teacher's accelerations."""
    up = np.mean([_up(lesson) for lesson in lessons], axis=0)
    level = Rotation.from_euler(
        "xy", [np.arctan2(up[1], up[2]), np.arctan2(-up[0], np.hypot(*up[1:]))]
    )
    yaw, std = _mount_yaw(lessons, level)
    square = round(yaw / (np.pi / 2)) * np.pi / 2
    if not std < SQUARE_RAD:
        yaw = 0.0  # The drives do not show it, and x forward is the convention.
    elif abs(yaw - square) < max(SQUARE_RAD, 3 * std):
        yaw = square  # Wheel slip blurs the angle; the filter finds what is left.
    return Rotation.from_euler("z", yaw) * level


def _mount_yaw(lessons: list[Lesson], level: Rotation) -> tuple[float, float]:
    """Fit horizontal accelerations, as complex numbers, and return the turn and its deviation."""
    parts = []
    for lesson in lessons:
        readings = mean_readings(lesson, lesson.t)
        speed = gaussian_filter1d(lesson.speed, SMOOTHING_STEPS)
        rates = level.apply(readings[:, GYRO])
        rate, tipping = rates[:, 2] - np.median(rates[:, 2]), rates[:, :2] @ [1, 1j]
        tilt = cumulative_trapezoid(tipping - tipping.mean(), lesson.t, initial=0)
        expected = np.gradient(speed, lesson.t) + 1j * speed * rate
        off_the_axle = 1j * np.gradient(rate, lesson.t) - rate**2
        felt = level.apply(readings[:, ACCEL])[:, :2] @ [1, 1j] - 1j * STANDARD_GRAVITY * tilt
        rows = np.column_stack([expected, off_the_axle, felt])[np.isfinite(expected)]
        parts.append(rows - gaussian_filter1d(rows, SLOPE_STEPS, axis=0))
    terms, felt = np.hsplit(np.concatenate(parts), [2])
    solver = np.linalg.pinv(terms)
    fit = solver @ felt
    noise = np.sqrt(np.var(felt - terms @ fit) * ALIKE_STEPS / 2) * np.linalg.norm(solver[0])
    return -float(np.angle(fit[0, 0])), float(noise / abs(fit[0, 0])) if fit[0, 0] else np.inf


def yaw_rate_bias(lesson: Lesson) -> float:
    """The gyro's bias about the vertical, from how its heading drifts off the teacher's."""
    taught, felt = _turning(lesson, 0.0)
    if len(taught) < 300:
        return np.nan
    time = np.arange(len(taught))
    slip = np.cumsum(taught) if lesson.signed else 0 * time  # wheels overstate a turn
    terms = np.column_stack([time, np.ones(len(time)), slip])
    return float(np.linalg.lstsq(terms, np.cumsum(felt - taught), rcond=None)[0][0])


def calibrate(
    lessons: list[Lesson], config: Config, fixed: set[str]
) -> tuple[list[Lesson], Config]:
    """Return the lessons on the IMU's clock, and the fitted config. `fixed` settings stay."""

    def fit(**values: Any) -> None:
        nonlocal config
        free = {name: np.round(v, 5).tolist() for name, v in values.items() if name not in fixed}
        config = config.changed(**free)

    lags_s = np.array([imu_lag_s(lesson) for lesson in lessons])
    if len(known := lags_s[np.isfinite(lags_s)]):
        latency_s = np.median(known)
        if np.median(abs(known - latency_s)) < LATENCY_SPREAD_S and latency_s < 0.5:
            fit(imu_latency=latency_s if latency_s > LEAST_LATENCY_S else 0.0)
    # Wheel odometry is often stamped by another computer, and so differently in each drive.
    lessons = [
        replace(lesson, t=lesson.t + lag_s) if lesson.signed else lesson
        for lesson, lag_s in zip(lessons, np.nan_to_num(lags_s), strict=True)
    ]
    if config.imu_mount_rpy is None and all(lesson.mount in (None, Mount()) for lesson in lessons):
        mount = find_mount(lessons)
        if mount.magnitude() > LEAST_MOUNT_RAD:
            fit(imu_mount_rpy=mount.as_euler("xyz"))

    speeds = [abs(lesson.speed[np.isfinite(lesson.speed)]) for lesson in lessons]
    fit(max_speed=max(config.max_speed, SPEED_MARGIN * np.percentile(np.concatenate(speeds), 99)))

    ends = np.array([run(lesson, config, Teaching(lesson)).state.ekf.x for lesson in lessons])
    # Gravity shows the filter the bias about x and y; only the teacher's heading shows the third.
    biases = np.column_stack([ends[:, GYRO_BIAS : GYRO_BIAS + 2], [*map(yaw_rate_bias, lessons)]])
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
    return lessons, config
