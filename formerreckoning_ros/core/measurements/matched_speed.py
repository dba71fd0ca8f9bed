"""Correcting the filter with the matched filter's likelihood of the mean speed.

The likelihood may have several peaks, or none. So it is multiplied with the filter's own belief,
and the filter takes on the mean and variance of the product (assumed-density filtering).
"""

import math

import numpy as np

from formerreckoning_ros.core import ekf
from formerreckoning_ros.core.compiled import Record, compiled, entry_point
from formerreckoning_ros.core.ekf import MATCH_SCALE
from formerreckoning_ros.core.measurements.claim import NETWORK
from formerreckoning_ros.core.network.architecture import SPEEDS
from formerreckoning_ros.core.network.window import LOG_STEP, WINDOW_S
from reckoning_common.vectors import FORWARD, scale

REACH_SIGMAS = 10.0
WIDEST_STEP_SIGMAS, STEP_SHARE = 0.25, 0.008  # of the speed: a peak is about twice as wide
TAIL_SHARE, TAIL_SIGMAS = 0.01, 4.0  # the filter is sometimes further off than it thinks
# Trust is a sequential test of whether the best speed nearby is the filter's more than by chance.
NEARBY_SHARE, AGREEING_SHARE, AGREEING_SIGMAS = 0.4, 0.015, 2.5
KNOWING_SHARE = 0.35  # of windows, at least, on a vehicle that the network knows
CHANCE_MARGIN = 2.5  # windows overlap and the filter follows them, so luck comes in runs
TESTED_FROM = 3.0  # times the lowest speed; slower, a window holds too little to tell
REVERSE_LOG_ODDS = -3.0  # vibration is the same both ways, and most driving is forward
FIRST_LOG_ODDS, MOST_LOG_ODDS = 3.0, 8.0
MOST_SCALE_ERROR, SCALE_DRIFT = 0.3, 1e-4  # as tyres wear and warm up; the second in 1/sqrt(s)
LEAST_MATCH = -12.0  # below the best; keeps a confident mistake from ruling a speed out


@entry_point
def weighted(match: np.ndarray, weight: float) -> np.ndarray:
    """What counts of the matched filter's answer. Windows overlap, so each counts for a part."""
    best, counted = match.max(), np.empty_like(match)
    for k in range(len(match)):
        counted[k] = np.fmax(match[k] - best, np.float32(LEAST_MATCH)) * np.float32(weight)
    return counted


@compiled
def log_likelihood(match: Record, lowest: float, speed: float) -> float:
    """Read a speed's place in `match`, which begins at the speed `lowest`."""
    place = min(math.log(max(abs(speed), lowest) / lowest) / LOG_STEP, SPEEDS - 1.001)
    low = int(place)
    return match[low] + (place - low) * (match[low + 1] - match[low])


@compiled
def belief_moments(match: Record, lowest: float, speed: float, std: float) -> tuple[float, float]:
    """The posterior's mean and variance, relative to the belief's."""
    step = min(WIDEST_STEP_SIGMAS, STEP_SHARE * max(abs(speed), std / 2) / std)
    total = first = second = believed = spread = 1e-300
    for k in range(-int(REACH_SIGMAS / step), int(REACH_SIGMAS / step) + 1):
        sigmas = k * step
        tail = TAIL_SHARE / TAIL_SIGMAS * math.exp(-((sigmas / TAIL_SIGMAS) ** 2) / 2)
        belief = math.exp(-(sigmas**2) / 2) + tail
        believed, spread = believed + belief, spread + belief * sigmas**2
        exponent = log_likelihood(match, lowest, speed + std * sigmas)
        if speed + std * sigmas < 0.0 and std > lowest:
            exponent += REVERSE_LOG_ODDS
        mass = belief * math.exp(exponent)
        total, first, second = total + mass, first + mass * sigmas, second + mass * sigmas**2
    mean = first / total
    return mean, (second / total - mean**2) * believed / spread


@compiled
def agreement(match: Record, lowest: float, speed: float, std: float) -> float:
    """The log odds that this window adds to the network knowing the vehicle."""
    if speed < TESTED_FROM * lowest:
        return 0.0
    tolerance = math.hypot(AGREEING_SHARE, AGREEING_SIGMAS * std / speed)
    by_chance = CHANCE_MARGIN * tolerance / NEARBY_SHARE
    if by_chance >= 1.0:
        return 0.0
    best, offset = -math.inf, 0.0
    for k in range(-int(NEARBY_SHARE / LOG_STEP), int(NEARBY_SHARE / LOG_STEP) + 1):
        trial = log_likelihood(match, lowest, speed * math.exp(k * LOG_STEP))
        if trial > best:
            best, offset = trial, k * LOG_STEP
    if abs(offset) < tolerance:
        return math.log(1 - KNOWING_SHARE + KNOWING_SHARE / by_chance)
    return math.log(1 - KNOWING_SHARE)


@compiled
def observe(f: Record, c: Record, mean_speed: float) -> float:
    """Set up the measurement of a window's mean speed, on the network's scale, and return that."""
    factor = 1.0 + min(
        max(c.network_scale_std * f.x[MATCH_SCALE], -MOST_SCALE_ERROR), MOST_SCALE_ERROR
    )
    ekf.observe_velocity(f, scale(FORWARD, factor))
    ekf.observe_acceleration(f, c, scale(FORWARD, -factor * WINDOW_S / 2))
    f.jacobian[MATCH_SCALE] += c.network_scale_std * mean_speed
    return factor * mean_speed


@entry_point
def correct(
    state: np.ndarray,
    settings: np.ndarray,
    mean_speed: float,
    match: np.ndarray,
    lowest: float,
    log_odds: float,
) -> float:
    """Correct the filter, as far as the network has lately agreed with it better than by chance.

    Returns the new log odds of that. While a better source is trusted, only the scale is learned.
    """
    f, c = state[0].ekf, settings[0]
    f.covariance[MATCH_SCALE, MATCH_SCALE] += (
        SCALE_DRIFT / max(c.network_scale_std, SCALE_DRIFT)
    ) ** 2
    speed = observe(f, c, mean_speed)
    std = math.sqrt(ekf.predicted_variance(f))
    if abs(speed) + 3 * std < lowest:
        return log_odds
    log_odds += agreement(match, lowest, abs(speed), std)
    log_odds = min(max(log_odds, -MOST_LOG_ODDS), MOST_LOG_ODDS)
    mean, variance = belief_moments(match, lowest, speed, std)
    trust = 1 / (1 + math.exp(-log_odds))
    variance = min(max(variance, 0.01), TAIL_SIGMAS**2)
    shrink = trust * (1 - variance - (1 - trust) * mean**2) / std**2
    states = 1 << MATCH_SCALE if state[0].rank > NETWORK else ekf.movable(c)
    ekf.shift(f, trust * mean / std, shrink, states)
    return log_odds
