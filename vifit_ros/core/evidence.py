"""How well a track and a phone agree in motion, range and rhythm, as log likelihood ratios."""

import numpy as np

from vifit_ros.core.body import (
    BOX_HEIGHT,
    BOX_WIDTH,
    ELEVATION,
    X,
    Y,
    from_access_point,
    project,
)
from vifit_ros.core.compiled import compiled
from vifit_ros.core.filter import pair, velocity_of
from vifit_ros.core.initiation import compass_odds
from vifit_ros.core.ranging import MEDIAN_ERROR_M, filter_level
from vifit_ros.core.robust import correct_number, log_student

SPAN_S = 12.0
LEG_S = 0.95  # Motion is compared over legs this long: two steps.
VELOCITY, GAIT, DURATION, BLUR = range(4)  # A leg's columns.
TAIL = 4.0
PLACE_SIGMA = 0.006  # Of a place, per metre from the camera.
WATCHED_M2 = 150.0  # The ground that a camera covers.
# People and radio paths differ, so each likelihood is a mean over these.
PHONE_SLIPS = (0.06, 0.12, 0.25)  # m/s, between a walker's velocity and their own phone's.
STRANGER_TURNS = (0.08, 0.2, 0.4)  # m/s, between anyone's velocities on two legs in a row.
ERROR_WALKS = (0.05, 0.3, 1.2)  # m^2/s, of a range's error.
RANGE_WALKS = (0.5, 1.0, 2.0)  # m^2/s, of anyone's range.
STRANGER_RANGE_M, STRANGER_RANGE_M2 = 9.0, 30.0
# From a logistic regression on walks/train with passers-by added. Time watched counts against a
# pair, because by then a true one would have shown it.
MOTION_WEIGHT, RANGE_WEIGHT, RHYTHM_WEIGHT, WATCHED_WEIGHT = 0.27, 0.5, 6.2, -3.8
RHYTHM_DUE = 0.4  # Of Fisher's z: what counts as neutral where steps should show clearly.
HASTE_WEIGHT = -2.5  # Fades over the first 4 s, in which most wrong bindings would be made.


@compiled()
def _log_mean(scores: np.ndarray) -> float:
    return scores.max() + np.log(np.exp(scores - scores.max()).mean())


@compiled()
def _legs(rows: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Return each leg's velocity, the phone's gait, its length in seconds and its blur."""
    legs, count, cursor, end = np.empty((len(rows), 4), np.complex128), 0, len(steps) - 1, -1
    for index in range(len(rows) - 1, -1, -1):
        row = rows[index]
        if row["box"][BOX_HEIGHT] == 0 or (end >= 0 and rows[end]["t"] - row["t"] < LEG_S):
            continue
        if end >= 0:
            way, span = 0j, rows[end]["t"] - row["t"]
            while cursor > 0 and steps[cursor]["t"] > row["t"] and steps[cursor]["sigma_along"] > 0:
                if steps[cursor]["t"] <= rows[end]["t"]:
                    way += steps[cursor]["gait"] * (steps[cursor]["t"] - steps[cursor - 1]["t"])
                cursor -= 1
            if steps[cursor]["t"] > row["t"]:
                break
            place = pair(row["state"], X)
            legs[count, VELOCITY], legs[count, GAIT] = (
                (pair(rows[end]["state"], X) - place) / span,
                way / span,
            )
            legs[count, DURATION], legs[count, BLUR] = span, (PLACE_SIGMA * abs(place) / span) ** 2
            count += 1
        end = index
    return legs[:count]


@compiled()
def _as_owner(legs: np.ndarray, slip: float, expected: complex, compass_sigma: float) -> float:
    """Return the log likelihood of the legs if one slowly changing carry links them to the gait."""
    carry, variance, score = 0j, 0.5, 0.0
    for leg in legs:
        carry, variance, log_likelihood = correct_number(
            carry, variance, leg[GAIT], leg[VELOCITY], slip**2 + leg[BLUR].real, TAIL, 2
        )
        score += log_likelihood
        variance += (0.3 * slip) ** 2 * leg[DURATION].real
    if variance < 0.1 and carry != 0:  # Swap the broad prior on carry for what is known of it.
        score += log_student((abs(carry) - 1) ** 2, 0.15**2 + variance, TAIL, 1) - np.log(2 * np.pi)
        score -= log_student(abs(carry) ** 2, 0.5, TAIL, 2)
        score += np.log(compass_odds(carry, expected, np.sqrt(compass_sigma**2 + variance)))
    return score


@compiled()
def _motion_evidence(
    rows: np.ndarray, steps: np.ndarray, expected: complex, compass_sigma: float
) -> float:
    """Return the path's log likelihood ratio: this phone's owner against a stranger."""
    legs, owner, stranger = _legs(rows, steps), np.zeros(3), np.zeros(3)
    for kind in range(3):
        owner[kind] = _as_owner(legs, PHONE_SLIPS[kind], expected, compass_sigma)
        for index, leg in enumerate(legs):
            change = leg[VELOCITY] - legs[index - 1, VELOCITY] if index else leg[VELOCITY]
            variance = (
                STRANGER_TURNS[kind] ** 2 * leg[DURATION].real + 2 * leg[BLUR].real
                if index
                else 0.7
            )
            stranger[kind] += log_student(abs(change) ** 2, variance, TAIL, 2)
    return _log_mean(owner) - _log_mean(stranger)


@compiled()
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
    t, owner, stranger = t[:count], np.empty(3), np.empty(3)
    for kind in range(3):
        walk = ERROR_WALKS[kind]
        owner[kind] = filter_level(t, errors, MEDIAN_ERROR_M, 0.5 + 2 * walk, walk, noise)[0]
        stranger[kind] = filter_level(
            t, ranges, STRANGER_RANGE_M, STRANGER_RANGE_M2, RANGE_WALKS[kind], noise
        )[0]
    return _log_mean(owner) - _log_mean(stranger)


@compiled()
def pulse_of(rows: np.ndarray, lens: np.ndarray) -> np.ndarray:
    """Return how much wider each box is than those around it, and how much a step should show."""
    pulse, reach = (
        np.zeros((len(rows), 2)),
        max(1, round(0.3 * (len(rows) - 1) / (rows[-1]["t"] - rows[0]["t"] + 1e-9))),
    )
    for index in range(reach, len(rows) - reach):
        row, around = rows[index], 0.0
        for other in rows[index - reach : index + reach + 1]:
            around += (
                other["box"][BOX_WIDTH] / other["box"][BOX_HEIGHT]
                if other["box"][BOX_HEIGHT] > 0
                else np.nan
            )
        if around > 0:
            velocity = velocity_of(row["state"], row["gait"])
            wide, narrow = (
                project(row["state"], velocity, 1.0, lens),
                project(row["state"], velocity, -1.0, lens),
            )
            pulse[index, 0] = np.log(
                row["box"][BOX_WIDTH] / row["box"][BOX_HEIGHT] * (2 * reach + 1) / around
            )
            pulse[index, 1] = np.log((wide[1] - wide[0]) / (narrow[1] - narrow[0])) / 2
    return pulse


@compiled()
def _rhythm_evidence(rows: np.ndarray, pulse: np.ndarray, steps: np.ndarray) -> float:
    """Return by how much the box's widening follows the phone's steps, as Fisher's z."""
    both = ours = theirs = count = 0.0
    cursor = 0
    for index, row in enumerate(rows):
        while cursor + 1 < len(steps) and steps[cursor]["t"] < row["t"]:
            cursor += 1
        if steps[cursor]["t"] == row["t"] and steps[cursor]["stance"] != 0 and pulse[index, 0] != 0:
            expected = pulse[index, 1] * steps[cursor]["stance"]
            both += expected * pulse[index, 0]
            ours += expected**2
            theirs += pulse[index, 0] ** 2
            count += 1
    # The floor is for phones whose clocks are a part of a step off.
    correlation = max(-0.3, min(0.97, both / np.sqrt(ours * theirs + 1e-12)))
    watched = min(1.0, count / 80, (rows[-1]["t"] - rows[0]["t"]) / 8)
    return np.arctanh(correlation) * np.sqrt(watched) - RHYTHM_DUE * min(1.0, 2 * ours)


@compiled()
def evidence(
    rows: np.ndarray,
    pulse: np.ndarray,
    steps: np.ndarray,
    expected: complex,
    compass_sigma: float,
    lens: np.ndarray,
    noise: np.ndarray,
) -> float:
    """Return the log odds that a track's recent rows and a phone's steps are one person's."""
    watched = (rows[-1]["t"] - max(rows[0]["t"], steps[0]["t"])) / SPAN_S
    return (
        MOTION_WEIGHT * _motion_evidence(rows, steps, expected, compass_sigma)
        + RANGE_WEIGHT * _range_evidence(rows, steps, lens, noise[0])
        + RHYTHM_WEIGHT * _rhythm_evidence(rows, pulse, steps)
        + WATCHED_WEIGHT * watched
        + HASTE_WEIGHT * max(0.0, 1 - 3 * watched)
    )


def reidentification_log_odds(place: complex, lost_place: complex, lost_sigma_m: float) -> float:
    """Return the log odds that a new id is a lost walker, from where each of them is."""
    variance = lost_sigma_m**2 / 2 + 0.15**2
    density = np.exp(log_student(abs(place - lost_place) ** 2, variance, TAIL, 2))
    return float(np.log(0.05 + 0.95 * density * WATCHED_M2))
