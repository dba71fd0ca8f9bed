"""Correcting the filter with the network's likelihood of the mean speed.

The likelihood may have several peaks, or none. So it is multiplied with the filter's own belief,
and the filter takes on the mean and variance of the product (assumed-density filtering).
"""

import math

import numpy as np

from formerreckoning_ros.core.architecture import SPEEDS
from formerreckoning_ros.core.compiled import Record, compiled, entry_point
from formerreckoning_ros.core.filter import (
    observe_acceleration,
    observe_velocity,
    predicted_variance,
    shift,
)
from formerreckoning_ros.core.geometry import FORWARD, scale
from formerreckoning_ros.core.state import NETWORK_SCALE
from formerreckoning_ros.core.window import LOG_STEP, WINDOW_S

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
MOST_SCALE_ERROR = 0.3
LEAST_MATCH = -12.0  # below the best; keeps a confident mistake from ruling a speed out


@compiled
def log_likelihood(c: Record, match: Record, opinion: Record, speed: float) -> float:
    """`opinion`: the lowest speed, the best match, the velocity head's speed and deviation."""
    lowest, best, guess, std = opinion
    place = min(math.log(max(abs(speed), lowest) / lowest) / LOG_STEP, SPEEDS - 1.001)
    low = int(place)
    matched = max(match[low] + (place - low) * (match[low + 1] - match[low]) - best, LEAST_MATCH)
    guessed = -2.5 * math.log1p(((abs(speed) - guess) / std) ** 2 / 4)  # Student's t, 4 degrees
    # Windows overlap, so each counts for a part, and for less the more often they come.
    return (c.network_match_weight * matched + c.network_velocity_weight * guessed) / c.network_rate


@compiled
def belief_moments(
    c: Record, match: Record, opinion: Record, speed: float, std: float
) -> tuple[float, float]:
    """The posterior's mean and variance, relative to the belief's."""
    step = min(WIDEST_STEP_SIGMAS, STEP_SHARE * max(abs(speed), std / 2) / std)
    total = first = second = believed = spread = 1e-300
    for k in range(-int(REACH_SIGMAS / step), int(REACH_SIGMAS / step) + 1):
        sigmas = k * step
        tail = TAIL_SHARE / TAIL_SIGMAS * math.exp(-((sigmas / TAIL_SIGMAS) ** 2) / 2)
        belief = math.exp(-(sigmas**2) / 2) + tail
        believed, spread = believed + belief, spread + belief * sigmas**2
        exponent = log_likelihood(c, match, opinion, speed + std * sigmas)
        if speed + std * sigmas < 0.0 and std > opinion[0]:
            exponent += REVERSE_LOG_ODDS
        mass = belief * math.exp(exponent)
        total, first, second = total + mass, first + mass * sigmas, second + mass * sigmas**2
    mean = first / total
    return mean, (second / total - mean**2) * believed / spread


@compiled
def agreement(c: Record, match: Record, opinion: Record, speed: float, std: float) -> float:
    """The log odds that this window adds to the network knowing the vehicle."""
    if speed < TESTED_FROM * opinion[0]:
        return 0.0
    tolerance = math.hypot(AGREEING_SHARE, AGREEING_SIGMAS * std / speed)
    by_chance = CHANCE_MARGIN * tolerance / NEARBY_SHARE
    if by_chance >= 1.0:
        return 0.0
    best, offset = -math.inf, 0.0
    for k in range(-int(NEARBY_SHARE / LOG_STEP), int(NEARBY_SHARE / LOG_STEP) + 1):
        trial = log_likelihood(c, match, opinion, speed * math.exp(k * LOG_STEP))
        if trial > best:
            best, offset = trial, k * LOG_STEP
    if abs(offset) < tolerance:
        return math.log(1 - KNOWING_SHARE + KNOWING_SHARE / by_chance)
    return math.log(1 - KNOWING_SHARE)


@entry_point
def weigh_speed(
    state: np.ndarray,
    settings: np.ndarray,
    mean_speed: float,
    match: np.ndarray,
    opinion: tuple[float, float, float, float],
) -> None:
    """Correct the filter, as far as the network has lately agreed with it better than by chance."""
    s, c = state[0], settings[0]
    s.x[NETWORK_SCALE] = min(max(s.x[NETWORK_SCALE], -MOST_SCALE_ERROR), MOST_SCALE_ERROR)
    factor = 1.0 + s.x[NETWORK_SCALE]
    speed = factor * mean_speed
    observe_velocity(s, scale(FORWARD, factor))
    observe_acceleration(s, c, scale(FORWARD, -factor * WINDOW_S / 2))
    s.jacobian[NETWORK_SCALE] += mean_speed
    std = math.sqrt(predicted_variance(s))
    if abs(speed) + 3 * std < opinion[0]:
        return

    odds = s.network_log_odds + agreement(c, match, opinion, abs(speed), std) / c.network_rate
    s.network_log_odds = min(max(odds, -MOST_LOG_ODDS), MOST_LOG_ODDS)
    mean, variance = belief_moments(c, match, opinion, speed, std)
    trust = 1 / (1 + math.exp(-s.network_log_odds))
    variance = min(max(variance, 0.01), TAIL_SIGMAS**2)
    s.course_held = c.hold_course > 0.0
    shift(s, trust * mean / std, trust * (1 - variance - (1 - trust) * mean**2) / std**2)
    s.course_held = 0
