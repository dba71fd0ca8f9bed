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
from vifit_ros.core.detector import noise_level
from vifit_ros.core.initiation import compass_odds
from vifit_ros.core.ranging import expected_bias, filter_level
from vifit_ros.core.robust import correct_number, log_student
from vifit_ros.core.state import pair, velocity_of, viewpoint_of

SPAN_S = 12.0
LEG_S = 0.95  # Motion is compared over legs this long: two steps.
VELOCITY, GAIT, DURATION, BLUR = range(4)  # A leg's columns.
TAIL = 4.0
PLACE_SIGMA = 0.006  # Of a place, per metre from the camera, at a detector's noise level of 1.
WATCHED_M2 = 150.0  # The ground that a camera covers.
# People and radio paths differ, so each likelihood is a mean over these.
PHONE_SLIPS = (0.06, 0.12, 0.25)  # m/s, between a walker's velocity and their own phone's.
STRANGER_TURNS = (0.08, 0.2, 0.4)  # m/s, between anyone's velocities on two legs in a row.
ERROR_WALKS = (0.05, 0.3, 1.2)  # m^2/s, of a range's error.
RANGE_WALKS = (0.5, 1.0, 2.0)  # m^2/s, of anyone's range.
STRANGER_RANGE_M, STRANGER_RANGE_M2 = 9.0, 30.0
RHYTHM_SHOWN = 0.7  # Of the widening that the body's model expects at each step.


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
            blur = (PLACE_SIGMA * abs(place - row["camera"]) / span) ** 2
            legs[count, DURATION] = span
            legs[count, BLUR] = blur * max(1.0, noise_level(rows[end]["detector"]["levels"]))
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
                    pair(row["state"], X), row["state"][ELEVATION], viewpoint_of(row), lens
                )
                t[count], ranges[count] = stamp, step["range_m"]
                errors[count] = step["range_m"] - distance
                count += 1
    t, owner, stranger = t[:count], np.empty(3), np.empty(3)
    for kind in range(3):
        walk = ERROR_WALKS[kind]
        variance = noise["range_bias"] ** 2 + 2 * walk
        owner[kind] = filter_level(t, errors, expected_bias(noise), variance, walk, noise)[0]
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
                project(row["state"], velocity, 1.0, viewpoint_of(row), lens),
                project(row["state"], velocity, -1.0, viewpoint_of(row), lens),
            )
            pulse[index, 0] = np.log(
                row["box"][BOX_WIDTH] / row["box"][BOX_HEIGHT] * (2 * reach + 1) / around
            )
            pulse[index, 1] = np.log((wide[1] - wide[0]) / (narrow[1] - narrow[0])) / 2
    return pulse


@compiled()
def _rhythm_evidence(rows: np.ndarray, pulse: np.ndarray, steps: np.ndarray) -> float:
    """Return the log likelihood ratio of the box's widening: with this phone's steps, or not."""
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
    return RHYTHM_SHOWN * (both - RHYTHM_SHOWN * ours / 2) * count / (theirs + 0.005)


@compiled()
def cues(
    rows: np.ndarray,
    pulse: np.ndarray,
    steps: np.ndarray,
    expected: complex,
    compass_sigma: float,
    lens: np.ndarray,
    noise: np.ndarray,
) -> tuple[float, ...]:
    """Return what speaks for a track's recent rows and a phone's steps being one person's.

    Readings are not independent, so each likelihood ratio is flattened as it grows.
    """
    watched = (rows[-1]["t"] - max(rows[0]["t"], steps[0]["t"])) / SPAN_S
    motion = np.arcsinh(_motion_evidence(rows, steps, expected, compass_sigma) / 4)
    ranges = np.arcsinh(_range_evidence(rows, steps, lens, noise[0]) / 4)
    rhythm = np.arcsinh(_rhythm_evidence(rows, pulse, steps) / 4)
    return motion, ranges, max(rhythm, 0.0), min(rhythm, 0.0), watched * (ranges != 0)


def reidentification_log_odds(place: complex, lost_place: complex, lost_sigma_m: float) -> float:
    """Return the log odds that a new id is a lost walker, from where each of them is."""
    variance = lost_sigma_m**2 / 2 + 0.15**2
    density = np.exp(log_student(abs(place - lost_place) ** 2, variance, TAIL, 2))
    return float(np.log(0.05 + 0.95 * density * WATCHED_M2))
