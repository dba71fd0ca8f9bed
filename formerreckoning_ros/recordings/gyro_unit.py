"""Telling a gyro in deg/s by its readings alone, even on a vehicle that turns slowly."""

import numpy as np

from formerreckoning_ros.core.estimate import ACCEL, GYRO

# On the training drives this stays under 0.03 in rad/s; the worst data sheets' bias is 0.2.
MOST_UNFELT_RADPS = 0.2
LEAST_SECONDS = 8


def tips_unfelt(rows: np.ndarray) -> bool:
    """Whether, taken as rad/s, it often rolls or pitches far more than gravity's direction does."""
    rows = rows[np.isfinite(rows).all(axis=1) & rows[:, ACCEL].any(axis=1)]
    means = means_by_second(rows)
    if len(means) < LEAST_SECONDS:
        return False
    up = means[:, ACCEL] / np.linalg.norm(means[:, ACCEL], axis=1, keepdims=True)
    rates = (means[1:, GYRO] + means[:-1, GYRO]) / 2
    claimed = np.linalg.norm(np.cross(rates, np.median(up, axis=0)), axis=1)
    felt = np.linalg.norm(np.diff(up, axis=0), axis=1)
    return bool(np.quantile(claimed - 2 * felt, 0.75) > MOST_UNFELT_RADPS)


def means_by_second(rows: np.ndarray) -> np.ndarray:
    """Return the mean row of each second that has any."""
    seconds = np.unique(np.floor(rows[:, 0]), return_inverse=True)[1]
    sums = np.column_stack([np.bincount(seconds, column) for column in rows.T])
    return np.asarray(sums / np.bincount(seconds)[:, None])
