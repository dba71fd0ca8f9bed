"""The Kalman update for measurements with outliers: Student's t with `tail` degrees of freedom."""

import numpy as np

from vifit_ros.core.compiled import compiled


@compiled()
def log_student(square: float, variance: float, tail: float, dimensions: int) -> float:
    """Return the log density of Student's t, but for a constant that depends on `tail` alone."""
    normaliser = dimensions * np.log(2 * np.pi * variance)
    return -0.5 * (normaliser + (tail + dimensions) * np.log1p(square / (variance * tail)))


@compiled()
def robust_variance(square: float, variance: float, tail: float, dimensions: int) -> float:
    """Return an innovation's variance, widened if its square marks it as an outlier.

    A `tail` of 0 stands for Gaussian noise.
    """
    if tail > 0:
        return variance * max(1.0, (tail + square / variance) / (tail + dimensions))
    return variance


@compiled(fastmath={"reassoc", "contract"})
def correct(
    state: np.ndarray,
    covariance: np.ndarray,
    jacobian: np.ndarray,
    innovation: float,
    sigma: float,
    tail: float,
) -> float:
    """Apply one scalar measurement to a state and its covariance, in place.

    Returns the innovation's variance.
    """
    size = len(state)
    cross, predicted = np.zeros(size), 0.0
    for i in range(size):
        for j in range(size):
            cross[i] += covariance[i, j] * jacobian[j]
        predicted += jacobian[i] * cross[i]
    variance = max(predicted, 0.0) + sigma**2
    weight = 1 / robust_variance(innovation**2, variance, tail, 1)
    for i in range(size):
        state[i] += cross[i] * innovation * weight
        for j in range(size):
            covariance[i, j] -= cross[i] * cross[j] * weight
    return variance


@compiled()
def correct_number(
    mean: complex,
    variance: float,
    factor: complex,
    measured: complex,
    noise_variance: float,
    tail: float,
    dimensions: int,
) -> tuple[complex, float, float]:
    """The same for a state of one real number, or of one complex number in two `dimensions`.

    `measured` is `factor` times the state. Returns the mean, the variance and the log likelihood.
    """
    innovation = measured - factor * mean
    square, total = abs(innovation) ** 2, variance * abs(factor) ** 2 + noise_variance
    weight = variance / robust_variance(square, total, tail, dimensions)
    return (
        mean + weight * factor.conjugate() * innovation,
        variance * (1 - weight * abs(factor) ** 2),
        log_student(square, total, tail, dimensions),
    )
