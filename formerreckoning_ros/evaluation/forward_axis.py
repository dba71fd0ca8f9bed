"""Which way a levelled IMU faces, from the accelerations of a drive."""

import math

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core.estimate import ACCEL, GYRO
from formerreckoning_ros.recordings.gyro_unit import means_by_second

# What it takes for curves to show the forward axis; set on simulated robots.
LEAST_CURVE_S, LEAST_CURVE_RADPS, LEAST_CURVE_MPS, CURVE_SIGMAS = 20, 0.03, 0.05, 6.0
MOST_TIPPING_RADPS, LEAST_UPRIGHT = 0.15, 0.9  # beyond these it is carried, or tumbles
SLOPE_S, LEAST_CORRELATION = 7, 0.6  # what lasts longer is the ground's slope


def from_curves(rows: np.ndarray, level: Rotation) -> tuple[float | None, float]:
    """Return the yaw that a levelled mounting lacks and the usual speed; None and 0 if unclear.

    Driving forward, the acceleration that goes with the yaw rate points left. The part that goes
    with its square is the IMU's own circling, and is fitted only to keep it out of the first.
    """
    _, yaw_rate, accel = _each_second(rows, level)
    if len(accel) < 2:
        return None, 0.0
    terms = np.diff(np.column_stack([yaw_rate, yaw_rate**2, np.gradient(yaw_rate)]), axis=0)
    felt = np.diff(accel, axis=0)
    driven = np.isfinite(felt).all(axis=1)
    terms, felt = terms[driven], felt[driven]
    if len(felt) < LEAST_CURVE_S - 1:
        return None, 0.0
    fit = np.linalg.lstsq(terms, felt, rcond=None)[0]
    spread = np.std(felt - terms @ fit) * np.sqrt(np.linalg.pinv(terms.T @ terms)[0, 0])
    speed_mps = np.linalg.norm(fit[0])
    if yaw_rate.std() < LEAST_CURVE_RADPS or speed_mps < max(
        CURVE_SIGMAS * spread, LEAST_CURVE_MPS
    ):
        return None, 0.0
    return math.atan2(fit[0, 0], fit[0, 1]), float(speed_mps)


def from_wheels(rows: np.ndarray, level: Rotation, wheel: np.ndarray) -> float | None:
    """Return the yaw that turns the felt acceleration into the one that the wheels imply."""
    t, yaw_rate, accel = _each_second(rows, level)
    if len(t) < LEAST_CURVE_S:
        return None
    velocity = np.interp(t, wheel[:, 0], wheel[:, 1] + 1j * wheel[:, 3])
    both = np.array([np.gradient(velocity) + 1j * yaw_rate * velocity, accel @ [1, 1j]])
    both = both[:, np.isfinite(both).all(axis=0)]
    implied, felt = both - uniform_filter1d(both, SLOPE_S, mode="nearest")
    match = np.vdot(felt, implied)
    clear = abs(match) > LEAST_CORRELATION * np.linalg.norm(felt) * np.linalg.norm(implied)
    return float(np.angle(match)) if clear else None


def _each_second(rows: np.ndarray, level: Rotation) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each second's stamp, yaw rate and horizontal acceleration (NaN if not driven)."""
    means = means_by_second(rows)
    rate, accel = level.apply(means[:, GYRO]), level.apply(means[:, ACCEL])
    # Tilt leaks gravity into the level axes. The callers leave out what the gyro cannot tell.
    tilt = np.cumsum(rate[:, :2] - rate[:, :2].mean(axis=0), axis=0) - rate[:, :2] / 2
    gravity = np.median(accel[:, 2])
    push = accel[:, :2] - gravity * tilt[:, ::-1] * [-1, 1]
    tipping = np.linalg.norm(rate[:, :2] - np.median(rate[:, :2], axis=0), axis=1)
    push[(tipping > MOST_TIPPING_RADPS) | (accel[:, 2] < LEAST_UPRIGHT * gravity)] = np.nan
    return means[:, 0], rate[:, 2], push
