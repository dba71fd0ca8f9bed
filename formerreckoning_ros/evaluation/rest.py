"""The seconds in which a vehicle stood."""

import math

import numpy as np

from formerreckoning_ros.core.estimate import ACCEL, GYRO

# Pairs are for the gyro, in rad/s, and the accelerometer, in m/s^2; from the training drives.
# An engine or a lidar may shake a vehicle at rest beyond QUIET, but only driving sways it.
QUIET, MOST_SWAY = (0.06, 0.8), (0.012, 0.15)
STANDING = (0.005, 0.01)  # of the wheels, m/s and rad/s
LEAST_SHAKE = (0.002, 0.02)  # below this, a simulator's ripple or a sensor's last digit decides
SHAKE_RATIO, RATE_SIGMAS, MOST_BIAS_RADPS = 2.0, 4.0, 0.2
LEAST_SAMPLES, PARTS, TRIES = 10, 4, 3


def in_seconds(rows: np.ndarray, rate_hz: float) -> np.ndarray:
    """Cut IMU rows into windows of about a second: (windows, samples, columns)."""
    size = min(max(round(rate_hz), LEAST_SAMPLES), len(rows))
    return rows[: len(rows) // size * size].reshape(-1, size, rows.shape[1])


def shake_of(windows: np.ndarray) -> np.ndarray:
    """Return each window's deviation, for the gyro and the accelerometer."""
    deviation = windows.std(axis=1)
    return np.column_stack([np.linalg.norm(deviation[:, s], axis=1) for s in (GYRO, ACCEL)])


def is_calm(windows: np.ndarray) -> np.ndarray:
    """Which windows could be rest, whatever the others are like."""
    size = windows.shape[1]
    parts = np.array_split(windows, PARTS, axis=1)
    means = [np.average(p, axis=1, weights=np.hanning(p.shape[1] + 2)[1:-1]) for p in parts]
    sway = shake_of(np.stack(means, axis=1))
    # A slow IMU's own noise does not average out in a part of a second.
    noise = np.minimum(shake_of(windows), 4 * np.array(MOST_SWAY)) * math.sqrt(PARTS / size)
    rate = np.linalg.norm(windows[:, :, GYRO].mean(axis=1), axis=1)
    calm = (sway <= np.hypot(MOST_SWAY, noise)).all(axis=1) | (shake_of(windows) <= QUIET).all(
        axis=1
    )
    return np.asarray(calm & (rate < MOST_BIAS_RADPS))


def is_still(windows: np.ndarray, wheel: np.ndarray) -> np.ndarray:
    """Which windows are calm, and as quiet as any two calm ones are, while any wheels stand."""
    calm, shake = is_calm(windows), np.maximum(shake_of(windows), LEAST_SHAKE)
    if len(wheel):
        rolled = np.cumsum(np.r_[0, (abs(wheel[:, 1:3]) > STANDING).any(axis=1)])
        spans = np.searchsorted(wheel[:, 0], windows[:, [0, -1], 0])
        moving, heard = np.diff(rolled[spans])[:, 0], np.diff(spans)[:, 0]
        calm = (calm & (2 * moving <= heard)) | ((moving == 0) & (heard > 0))
    elif not calm[:2].all():  # Steady driving is calm too, but not much quieter than the rest.
        quieter = SHAKE_RATIO * shake[:, 1] < np.quantile(shake[:, 1], 0.75)
        calm &= quieter | (shake <= QUIET).all(axis=1)
    if calm.sum() < 2:
        return calm & (len(calm) < 2)
    still = calm & (shake[:, 1] <= SHAKE_RATIO * np.sort(shake[calm, 1])[1])
    # A smooth, gentle curve is quiet too, but only at rest does the rate repeat.
    rates = windows[:, :, GYRO].mean(axis=1)
    for k in np.flatnonzero(still)[np.lexsort((abs(rates[still, 2]), shake[still, 0]))][:TRIES]:
        allowed = RATE_SIGMAS * shake[k, 0] / math.sqrt(windows.shape[1])
        alike = still & (np.linalg.norm(rates - rates[k], axis=1) <= allowed)
        if (alike[1:] & alike[:-1]).any() or (alike[0] and alike.sum() >= 2):  # not by chance
            return np.asarray(alike)
    return np.zeros_like(still)
