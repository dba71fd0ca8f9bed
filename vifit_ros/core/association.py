"""Match tracks to phones. A pair must agree in how it moves and in its range, and no rival may."""

import numpy as np
from numba import njit

from vifit_ros.core.body import ELEVATION, X, Y, from_access_point
from vifit_ros.core.filter import pair
from vifit_ros.core.first_sight import compass_odds, follow_level, follow_range_error, log_student

# All set on validation walks with passers-by added.
SPAN_S = 12.0
LEG_S = 0.95  # Motion is compared over legs this long: two steps.
TAIL = 4.0
PHONE_SLIP = 0.1  # m/s, between a walker's velocity and their own phone's.
STRANGER_TURN = 0.16  # m/s, between anyone's velocities on two legs in a row.
PLACE_SIGMA = 0.006  # Of a place, per metre from the camera.
STRANGER_RANGE = (9.0, 30.0, 1.2)  # Of anyone's range: mean, variance, and walk in m^2/s.
TEMPER = 0.7  # Errors are more alike from leg to leg than the models say.
PRIOR_ODDS = 0.15  # That a given track is a given phone's owner, against nobody's.
WATCHED_M2 = 150.0  # The ground that a camera covers.


@njit(cache=True)
def _motion_evidence(
    t: np.ndarray, places: np.ndarray, steps: np.ndarray, expected: complex, compass_sigma: float
) -> float:
    """Return the log likelihood ratio of the legs: as this phone's owner, against a stranger."""
    carry, variance, score, cursor, previous, legs = 0j, 0.5, 0.0, 0, 0j, 0
    for leg in range(1, len(t)):
        if t[leg - 1] < steps[0]["t"]:
            continue
        way, span = 0j, t[leg] - t[leg - 1]
        while cursor + 1 < len(steps) and steps[cursor + 1]["t"] <= t[leg]:
            cursor += 1
            if steps[cursor]["t"] > t[leg - 1]:
                if steps[cursor]["sigma_along"] == 0:
                    return 0.0
                way += steps[cursor]["gait"] * (steps[cursor]["t"] - steps[cursor - 1]["t"])
        gait, velocity = way / span, (places[leg] - places[leg - 1]) / span
        blur = (PLACE_SIGMA * abs(places[leg]) / span) ** 2
        miss, total = velocity - carry * gait, variance * abs(gait) ** 2 + PHONE_SLIP**2 + blur
        score += log_student(abs(miss) ** 2, total, TAIL, 2)
        stranger = STRANGER_TURN**2 * span + 2 * blur if legs else 0.7
        score -= log_student(abs(velocity - previous) ** 2, stranger, TAIL, 2)
        total *= max(1.0, (TAIL + abs(miss) ** 2 / total) / (TAIL + 2))
        carry += variance * gait.conjugate() * miss / total
        variance += 0.03**2 * span - variance**2 * abs(gait) ** 2 / total
        previous, legs = velocity, legs + 1
    if variance < 0.1 and carry != 0:  # Swap the broad prior on carry for what is known of it.
        stride = log_student((abs(carry) - 1) ** 2, 0.12**2 + variance, TAIL, 1) - np.log(2 * np.pi)
        score += stride - log_student(abs(carry) ** 2, 0.5, TAIL, 2)
        score += np.log(compass_odds(carry, expected, np.sqrt(compass_sigma**2 + variance)))
    return score


@njit(cache=True)
def _range_evidence(rows: np.ndarray, steps: np.ndarray, lens: np.ndarray, noise: np.void) -> float:
    """Return the log likelihood ratio of the ranges: from this track, against from anywhere."""
    t, ranges, errors = np.empty(len(steps)), np.empty(len(steps)), np.empty(len(steps))
    count = cursor = 0
    for step in steps:
        stamp = step["t"] - step["range_age_s"]
        if step["ranged"] and stamp >= rows[0]["t"] and (not count or stamp > t[count - 1] + 0.25):
            while cursor + 1 < len(rows) and rows[cursor]["t"] < stamp - 0.05:
                cursor += 1
            row = rows[cursor]
            if row["covariance"][X, X] + row["covariance"][Y, Y] < 2:
                _, distance = from_access_point(
                    pair(row["state"], X), row["state"][ELEVATION], lens
                )
                t[count], ranges[count] = stamp, step["range_m"]
                errors[count] = step["range_m"] - distance
                count += 1
    mean, variance, walk = STRANGER_RANGE
    stranger = follow_level(t[:count], ranges[:count], mean, variance, walk, noise)[0]
    return follow_range_error(t[:count], errors[:count], noise)[0] - stranger


@njit(cache=True)
def evidence(
    rows: np.ndarray,
    steps: np.ndarray,
    expected: complex,
    compass_sigma: float,
    lens: np.ndarray,
    noise: np.ndarray,
) -> float:
    """Return the log odds that a track's rows and a phone's steps are one person's."""
    t, places = np.empty(len(rows)), np.empty(len(rows), np.complex128)
    first = oldest = len(rows)
    while oldest > 0 and rows[oldest - 1]["t"] > rows[-1]["t"] - SPAN_S:
        oldest -= 1
        row = rows[oldest]
        if row["box"][4] > 0 and (first == len(rows) or t[first] - row["t"] > LEG_S):
            first -= 1
            t[first], places[first] = row["t"], pair(row["state"], X)
    score = _range_evidence(rows[oldest:], steps, lens, noise[0])
    score += _motion_evidence(t[first:], places[first:], steps, expected, compass_sigma)
    return TEMPER * score + np.log(PRIOR_ODDS)


def heir_odds(place: complex, lost_place: complex, lost_sigma_m: float) -> float:
    """Return the log odds that a new id is a lost walker, from where each of them is."""
    variance = lost_sigma_m**2 / 2 + 0.15**2
    density = np.exp(log_student(abs(place - lost_place) ** 2, variance, TAIL, 2))
    return float(np.log(0.05 + 0.95 * density * WATCHED_M2))


def match_probabilities(log_odds: np.ndarray) -> np.ndarray:
    """Return the probability of each (track, phone) pair when each has at most one partner.

    It is loopy belief propagation, which converges for matchings.
    """
    odds = np.exp(np.nan_to_num(log_odds, nan=-50).clip(-50, 25))
    free = np.ones_like(odds)
    for _ in range(20):
        claims = odds * free
        offers = odds / (1 + (claims.sum(1, keepdims=True) - claims).clip(0))
        free = 1 / (1 + (offers.sum(0) - offers).clip(0))
    claims = odds * free
    return claims / (1 + claims.sum(1, keepdims=True))
