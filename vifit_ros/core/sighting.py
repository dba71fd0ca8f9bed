"""The filter's update with a box.

Three hypotheses are fitted and merged by their likelihoods: the box is the whole person; it lacks
their legs; or they have moved as the filter did not foresee. Within each, the box's own noise
level is inferred, so a false box counts for little.
"""

import numpy as np

from vifit_ros.core.body import (
    BOX_DEPTH,
    BOX_HEIGHT,
    BOX_WIDTH,
    BOX_X,
    BOX_Y,
    POSE_SIZE,
    STATURE,
    X,
    Y,
    back_project,
    project,
    project_with_jacobian,
)
from vifit_ros.core.compiled import compiled
from vifit_ros.core.detector import LEVELS, is_clipped, noise_level
from vifit_ros.core.robust import correct, log_student
from vifit_ros.core.state import CARRY, SIZE, SLIP, pair, pair_sigma, velocity_of, viewpoint_of

# A reading is four weights on the projection's edges, and then these. Its variance is
# FIXED + (PER_LEVEL * the noise level)^2.
VALUE, FIXED, PER_LEVEL = 4, 5, 6
ITERATIONS = 5  # After seconds unseen the first linearisation is metres off.
DEPTH_TAIL = 2.0  # Depth read at a box's centre pixel sometimes hits the background.
HIDDEN, HIDDEN_SIGMA = 0.35, 0.13  # Of a body's height, when furniture or a passer-by hides legs.
HIDDEN_TIME_S = 1.5
GAP_S = 0.45  # A box after this long tests the prediction more than the detector.
PLAIN = 6.0  # A whole box within this squared Mahalanobis distance needs no other explanation.
MOTION = (X, Y, SLIP, SLIP + 1, CARRY, CARRY + 1)
# A manoeuvre multiplies the motion's covariance, and adds m^2 to the place's and the stature's.
MANOEUVRE, JUMP, STOOP = 9.0, 0.25, 0.04


@compiled()
def _readings(row: np.void, hidden: float, lens: np.ndarray, noise: np.void) -> np.ndarray:
    """Return what a box measures if this share of the body is hidden. An edge that the image's
    border may have cut says nothing."""
    box, covariance, readings, count = row["box"], row["covariance"], np.zeros((4, 7)), 0
    height = box[BOX_HEIGHT] / (1 - hidden)
    doubt = pair_sigma(covariance, CARRY) * abs(row["gait"]) + pair_sigma(covariance, SLIP)
    outline = box[BOX_WIDTH] * np.hypot(noise["width"], noise["width_per_speed"] * min(doubt, 1.0))
    for axis in range(2):
        centre, size, low, high = box[axis], box[BOX_WIDTH + axis], 2 * axis, 2 * axis + 1
        of_centre = 0.3 + noise["centre"] * height
        of_size = 0.5 + (noise["height"] * height if axis else noise["width_per_level"] * size)
        fixed = 0.0 if axis else outline**2
        low_whole = not is_clipped(box, low, row["detector"], lens)
        high_whole = not is_clipped(box, high, row["detector"], lens)
        if low_whole and high_whole and not (axis and hidden):
            first, second = readings[count], readings[count + 1]
            first[low], first[high], first[VALUE], first[PER_LEVEL] = 0.5, 0.5, centre, of_centre
            second[low], second[high], second[VALUE] = -1.0, 1.0, size
            second[FIXED], second[PER_LEVEL] = fixed, of_size
            count += 2
            continue
        for edge, whole, side in ((low, low_whole, -0.5), (high, high_whole, 0.5)):
            if whole:
                reading, count = readings[count], count + 1
                reading[edge], reading[VALUE] = 1.0, centre + side * size
                reading[FIXED], reading[PER_LEVEL] = fixed / 4, np.hypot(of_centre, of_size / 2)
                if edge == 3 and hidden:
                    reading[2], reading[3] = hidden, 1 - hidden
                    reading[FIXED] = (HIDDEN_SIGMA * height) ** 2
    return readings[:count]


@compiled()
def _likelihoods(
    readings: np.ndarray, innovations: np.ndarray, jacobian: np.ndarray, covariance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the readings' log likelihood and squared Mahalanobis distance at each noise level."""
    count = len(readings)
    predicted, scores, distances = np.zeros((4, 4)), np.zeros(len(LEVELS)), np.zeros(len(LEVELS))
    for a in range(count):
        for i in range(POSE_SIZE):
            cross = 0.0
            for j in range(POSE_SIZE):
                cross += covariance[i, j] * jacobian[a, j]
            for b in range(count):
                predicted[a, b] += cross * jacobian[b, i]
    for level in range(len(LEVELS)):
        left, total, volume = innovations.copy(), predicted.copy(), 1.0
        for a in range(count):  # Gaussian elimination, which takes the readings one at a time.
            variance = max(total[a, a], 0.0) + readings[a, FIXED]
            variance += (readings[a, PER_LEVEL] * LEVELS[level]) ** 2
            distances[level] += left[a] ** 2 / variance
            volume *= variance
            for b in range(a + 1, count):
                left[b] -= total[b, a] / variance * left[a]
                for c in range(a + 1, count):
                    total[b, c] -= total[b, a] / variance * total[a, c]
        scores[level] = -0.5 * (distances[level] + np.log(volume))
    return scores, distances


@compiled()
def _fit(
    row: np.void, prior: np.ndarray, hidden: float, repeats: float, lens: np.ndarray, noise: np.void
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Apply the box under one hypothesis, by Gauss-Newton. `prior` is the covariance to start from.

    Returns the state, its covariance, the log likelihood at each level, and the squared distance.
    """
    box, viewpoint = row["box"], viewpoint_of(row)
    readings, guess = _readings(row, hidden, lens, noise), row["state"].copy()
    if prior[X, X] + prior[Y, Y] > 0.1:
        whole = box.copy()
        whole[BOX_HEIGHT] /= 1 - hidden
        whole[BOX_Y] += hidden * whole[BOX_HEIGHT] / 2
        place = back_project(whole, guess, viewpoint, lens)
        guess[X], guess[Y] = place.real, place.imag
    count, deep = len(readings), box[BOX_DEPTH] > 0
    covariance, scores, distance = prior, np.zeros(len(LEVELS)), 0.0
    for _ in range(ITERATIONS):
        velocity = velocity_of(guess, row["gait"])
        at, slopes = project_with_jacobian(guess, velocity, row["stance"], viewpoint, lens)
        jacobian, innovations = np.zeros((5, SIZE)), np.zeros(5)
        for a in range(count):
            innovations[a] = readings[a, VALUE]
            for edge in range(4):
                innovations[a] -= readings[a, edge] * at[edge]
                for part in range(POSE_SIZE):
                    jacobian[a, part] += readings[a, edge] * slopes[edge, part]
        innovations[count] = box[BOX_DEPTH] - at[4]
        for part in range(POSE_SIZE):
            jacobian[count, part] = slopes[4, part]
            for a in range(count + 1):
                innovations[a] -= jacobian[a, part] * (row["state"][part] - guess[part])

        scores, distances = _likelihoods(readings, innovations, jacobian, prior)
        chances = row["detector"]["levels"] * np.exp(scores - scores.max())
        level = noise_level(chances / chances.sum())
        distance = distances[row["detector"]["levels"].argmax()]
        state, covariance = row["state"].copy(), prior.copy()
        for a in range(count + deep):
            innovation = innovations[a]
            for part in range(POSE_SIZE):
                innovation -= jacobian[a, part] * (state[part] - row["state"][part])
            if a < count:
                variance = readings[a, FIXED] + (readings[a, PER_LEVEL] * level) ** 2
                correct(
                    state, covariance, jacobian[a], innovation, np.sqrt(variance * repeats), 0.0
                )
            else:
                sigma = noise["depth"] * box[BOX_DEPTH]
                variance = correct(state, covariance, jacobian[a], innovation, sigma, DEPTH_TAIL)
                scores += log_student(innovation**2, variance, DEPTH_TAIL, 1)
        settled = abs(pair(state, X) - pair(guess, X)) < 0.01 * at[4]
        guess = state
        if settled:
            break
    return guess, covariance, scores, distance


@compiled()
def update_with_box(row: np.void, lens: np.ndarray, noise: np.void) -> None:
    """Apply the row's box to the prediction that it holds."""
    box, state, covariance, detector = row["box"], row["state"], row["covariance"], row["detector"]
    velocity = velocity_of(state, row["gait"])
    left, right, top, bottom, _ = project(state, velocity, row["stance"], viewpoint_of(row), lens)
    row["miss"][0] = (box[BOX_X] - (left + right) / 2) / box[BOX_HEIGHT]
    row["miss"][1] = (box[BOX_Y] - (top + bottom) / 2) / box[BOX_HEIGHT]
    row["miss"][2] = np.log(box[BOX_HEIGHT] / (bottom - top))

    unseen_s, usual = max(row["t"] - row["seen_t"], 1e-3), max(detector["hidden"], 0.01)
    still = min(0.9, usual + (row["hidden"] - usual) * np.exp(-unseen_s / HIDDEN_TIME_S))
    odds = (1.0, still / (1 - still), noise["manoeuvre"])
    repeats = 1 + noise["error_time_s"] / unseen_s  # Boxes this close share their errors.
    states, covariances = np.zeros((3, SIZE)), np.zeros((3, SIZE, SIZE))
    scores, prior = np.full((3, len(LEVELS)), -np.inf), covariance.copy()
    for kind in range(3):
        if kind == 1 and is_clipped(box, 3, detector, lens):
            continue
        if kind == 2:
            for i in MOTION:
                for j in MOTION:
                    prior[i, j] *= MANOEUVRE
            prior[X, X] += JUMP
            prior[Y, Y] += JUMP
            prior[STATURE, STATURE] += STOOP
        fitted, spread, fits, distance = _fit(
            row, prior, HIDDEN * (kind == 1), repeats, lens, noise
        )
        if np.isfinite(fitted.sum() + fits.sum()):
            for level in range(len(LEVELS)):
                scores[kind, level] = fits[level] + np.log(odds[kind])
            for i in range(SIZE):
                states[kind, i] = fitted[i]
                for j in range(SIZE):
                    covariances[kind, i, j] = spread[i, j]
        if kind == 0:
            row["surprise"] = min(np.log1p(distance), 5.0) if GAP_S < unseen_s < np.inf else 0.0
            if distance < PLAIN and still < 0.05:
                break

    fits, weights = np.exp(scores - scores.max()), np.zeros(3)
    for level in range(len(LEVELS)):
        row["level_fits"][level] = fits[0, level] + fits[1, level] + fits[2, level]
        for kind in range(3):
            weights[kind] += fits[kind, level] * detector["levels"][level]
    weights /= weights.sum()
    row["hidden"] = weights[1]
    for i in range(SIZE):
        state[i] = weights[0] * states[0, i] + weights[1] * states[1, i] + weights[2] * states[2, i]
    covariance.fill(0.0)
    for kind in range(3):
        for i in range(SIZE if weights[kind] else 0):
            for j in range(SIZE):
                apart = (states[kind, i] - state[i]) * (states[kind, j] - state[j])
                covariance[i, j] += weights[kind] * (covariances[kind, i, j] + apart)
