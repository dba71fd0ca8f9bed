"""Track initiation. One box gives a place; the course has to come from elsewhere.

Each of a ring of headings is weighed by the compass, the ranges of the last few seconds, the box's
shape, and whether the camera would have seen the walker earlier had they come that way.
"""

import numpy as np

from vifit_ros.core.body import (
    ELEVATION,
    GIRTH,
    HEIGHT,
    MEAN_STATURE_M,
    PITCH,
    POSE_SIZE,
    STATURE,
    WIDTH,
    Viewpoint,
    X,
    Y,
    back_project,
    from_access_point,
    project,
)
from vifit_ros.core.compiled import compiled
from vifit_ros.core.detector import noise_level
from vifit_ros.core.filter import add_slip, add_variance, update
from vifit_ros.core.ranging import expected_bias, filter_range_error
from vifit_ros.core.robust import log_student
from vifit_ros.core.sighting import update_with_box
from vifit_ros.core.state import (
    CARRY,
    DRIFT,
    RANGE_BIAS,
    RANGE_WANDER,
    copy_into,
    pair,
    viewpoint_of,
)

# What the calibration knows when someone new is seen.
CONTEXT = np.dtype(
    [
        ("mount", float, 3),  # The camera's part of a pose.
        ("mount_covariance", float, (3, 3)),
        ("carry", complex),  # The direction that the compass expects; 0 if it cannot tell.
        ("compass_spread", float),  # Its sigma, in units of the compass's own.
        ("absent_s", float),  # Time since a frame that lacked this person; 0 if there was none.
        ("farthest_m", float),  # The furthest that anyone has been detected.
    ]
)
HEADINGS = 48
LOOK_BACK_S = 4.0
STATURE_SIGMA_M = 0.11  # Adults of both sexes.


@compiled()
def compass_odds(heading: complex, expected: complex, sigma: float) -> float:
    """Return how much likelier the compass makes a heading than chance does."""
    if expected == 0:
        return 1.0
    density = np.exp(log_student(np.angle(heading / expected) ** 2, sigma**2, 3.0, 1))
    return 0.05 + 0.95 * 2 * np.pi * density


@compiled()
def _unseen_odds(
    pose: np.ndarray, viewpoint: Viewpoint, sight_m: float, lens: np.ndarray, noise: np.void
) -> float:
    """Return the chance that the detector passes over someone who stands here."""
    left, right, top, bottom, _ = project(pose, 0j, 0.0, viewpoint, lens)
    x, y = (left + right) / 2, (top + bottom) / 2
    inside = min(
        min(x, lens[WIDTH] - x) / (right - left), min(y, lens[HEIGHT] - y) / (bottom - top)
    )
    margin = min(3 * inside, 1.5 * (sight_m - abs(pair(pose, X) - viewpoint[0])), 30.0)
    return noise["appear"] + 1 / (1 + np.exp(margin))


@compiled()
def _shape_score(
    pose: np.ndarray, velocity: complex, row: np.void, lens: np.ndarray, noise: np.void
) -> float:
    """Return the log likelihood of the box's shape: a stride is wider from the side."""
    left, right, top, bottom, _ = project(pose, velocity, row["stance"], viewpoint_of(row), lens)
    x, y, _, width, height = row["box"]
    if min(x, lens[WIDTH] - x) < 0.55 * width or min(y, lens[HEIGHT] - y) < 0.52 * height:
        return 0.0
    residual = np.log(width / height * (bottom - top) / (right - left))
    of_detector = noise["width_per_level"] * noise_level(row["detector"]["levels"])
    return (1 - row["hidden"]) * log_student(
        residual**2, noise["shape"] ** 2 + of_detector**2, 4.0, 1
    )


@compiled()
def _weigh_headings(
    row: np.void, steps: np.ndarray, context: np.void, lens: np.ndarray, noise: np.void
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Return the headings, their probabilities, and the ranges' error with its variance."""
    place, pose = pair(row["state"], X), row["state"][:POSE_SIZE].copy()
    t, ranges = np.empty(len(steps)), np.empty(len(steps))
    ways, first = np.empty(len(steps), np.complex128), len(steps)
    ranged, absent_from = np.empty(len(steps), np.int64), viewpoint_of(row)
    way, entry, gait, reached = 0j, 0j, row["gait"], row["t"]
    absent_t = row["t"] - min(context["absent_s"], LOOK_BACK_S)
    for index in range(len(steps) - 1, -1, -1):
        step = steps[index]
        if row["t"] - LOOK_BACK_S <= step["t"] < row["t"]:
            way += gait * (reached - step["t"])
            entry += gait * (max(reached, absent_t) - max(step["t"], absent_t))
            gait, reached = step["gait"], step["t"]
            if reached > absent_t - 1e-3:
                absent_from = viewpoint_of(step)
            if step["ranged"]:
                first -= 1
                t[first], ranges[first], ranged[first] = reached, step["range_m"], index
                ways[first] = way + gait * step["range_age_s"]
    entry += gait * max(0.0, reached - absent_t)

    headings = np.exp(2j * np.pi * np.arange(HEADINGS) / HEADINGS)
    weights, levels, errors, variance = np.empty(HEADINGS), np.empty(HEADINGS), ranges.copy(), 0.0
    to_middle = row["camera"] + row["facing"] * noise["middle_m"] - place
    newcomer = min(1.0, abs(to_middle) / noise["middle_m"])
    sight_m = max(noise["sight_m"], context["farthest_m"])
    for k, heading in enumerate(headings):
        for index in range(first, len(steps)):
            then, viewpoint = place - heading * ways[index], viewpoint_of(steps[ranged[index]])
            _, distance = from_access_point(then, pose[ELEVATION], viewpoint, lens)
            errors[index] = ranges[index] - distance
        score, levels[k], variance = filter_range_error(t[first:], errors[first:], noise)
        pose[X], pose[Y] = place.real, place.imag
        shape = _shape_score(pose, heading * row["gait"], row, lens, noise)
        came_from = place - heading * entry
        pose[X], pose[Y] = came_from.real, came_from.imag
        odds = compass_odds(heading, context["carry"], context["compass_spread"] * noise["compass"])
        inward = np.cos(np.angle(heading * row["gait"] * to_middle.conjugate()))
        score = (
            noise["range_trust"] * score + noise["inward"] * inward * (row["gait"] != 0) * newcomer
        )
        weights[k] = (
            score + shape + np.log(odds * _unseen_odds(pose, absent_from, sight_m, lens, noise))
        )
    weights = np.exp(weights - weights.max())
    weights /= weights.sum()
    level = (weights * levels).sum()
    return headings, weights, level, variance + (weights * (levels - level) ** 2).sum()


@compiled()
def start(
    rows: np.ndarray, steps: np.ndarray, contexts: np.ndarray, lens: np.ndarray, noises: np.ndarray
) -> None:
    """Fill the first row's belief from its box and from the phone's steps before it."""
    row, context, noise = rows[0], contexts[0], noises[0]
    state, covariance = row["state"], row["covariance"]
    state[:], covariance[:] = 0.0, 0.0
    state[STATURE], state[PITCH:POSE_SIZE] = MEAN_STATURE_M, context["mount"]
    place = back_project(row["box"], state, viewpoint_of(row), lens)
    state[X], state[Y] = place.real, place.imag
    covariance[X, X] = covariance[Y, Y] = 4 + abs(place - row["camera"]) ** 2
    covariance[STATURE, STATURE], covariance[GIRTH, GIRTH] = STATURE_SIGMA_M**2, noise["girth"] ** 2
    covariance[PITCH:POSE_SIZE, PITCH:POSE_SIZE] = context["mount_covariance"]
    covariance[DRIFT, DRIFT] = noise["gyro_drift"] ** 2
    row["seen_t"], row["sightings"], row["hidden"] = -np.inf, 0.0, 0.0

    # A trial update says where the box puts them, whichever way they walk.
    first_state, first_covariance = state.copy(), covariance.copy()
    covariance[CARRY, CARRY] = 1.0
    update_with_box(row, lens, noise)
    headings, weights, level, level_variance = _weigh_headings(row, steps, context, lens, noise)
    copy_into(row, first_state, first_covariance)
    carry, stride = (weights * headings).sum(), noise["stride"] ** 2
    state[CARRY], state[CARRY + 1] = carry.real, carry.imag
    lengthwise = 0.0
    for heading, weight in zip(headings, weights):  # noqa: B905
        add_variance(covariance, CARRY, heading - carry, weight * abs(heading - carry) ** 2, 0.0)
        add_variance(covariance, CARRY, heading, weight * stride, weight * 0.003)
        lengthwise += weight * ((heading - carry) * np.exp(-1j * np.angle(carry))).real ** 2
    row["stride_weight"] = 1 / stride - 1 / (stride + lengthwise)
    add_slip(state, covariance, row, noise, 1.0)

    # The ranges so far tell the sum of bias and wander; share it out by their variances.
    parts = np.array([noise["range_bias"] ** 2, noise["range_wander"] ** 2])
    shares, learned = parts / parts.sum(), max(0.0, parts.sum() - level_variance)
    state[RANGE_BIAS:] = shares * (level - expected_bias(noise))
    state[RANGE_BIAS] += expected_bias(noise)
    covariance[RANGE_BIAS : RANGE_WANDER + 1, RANGE_BIAS:] = np.diag(parts) - learned * np.outer(
        shares, shares
    )
    update(row, lens, noise)
    row["miss"].fill(0.0)
