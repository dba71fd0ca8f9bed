"""The error of an FTM range: the phone's bias, a wander that lasts seconds, and outliers."""

import numpy as np

from vifit_ros.core.compiled import compiled
from vifit_ros.core.robust import correct_number


@compiled()
def expected_bias(noise: np.void) -> float:
    """Return a new phone's range less the true distance in metres, outliers aside."""
    return -noise["range_shortfall"]


@compiled()
def filter_level(
    t: np.ndarray, values: np.ndarray, level: float, variance: float, walk: float, noise: np.void
) -> tuple[float, float, float]:
    """Filter ranges, or their errors, as a random walk of `walk` m^2/s with outliers.

    Returns their log likelihood, and the last level with its variance.
    """
    score = 0.0
    for index in range(len(t)):
        variance += walk * (t[index] - t[max(index - 1, 0)])
        level, variance, log_likelihood = correct_number(
            level, variance, 1.0, values[index], noise["range"] ** 2, noise["range_tail"], 1
        )
        score += log_likelihood
    return score, level, variance


@compiled()
def filter_range_error(
    t: np.ndarray, errors: np.ndarray, noise: np.void
) -> tuple[float, float, float]:
    """`filter_level` for measured minus true ranges."""
    wander = noise["range_wander"] ** 2
    variance, walk = noise["range_bias"] ** 2 + wander, wander / noise["range_time_s"]
    return filter_level(t, errors, expected_bias(noise), variance, walk, noise)
