"""One track's extended Kalman filter on the ground, and its smoother.

    ground velocity = carry * gait + slip

`gait` is the network's velocity in the phone's gyro frame. `carry` is a complex factor: its angle
holds the gyro frame's yaw and how the phone is carried, its length the walker's stride. The model
is linear in it, so two sightings find it from any start. Every row keeps its inputs, so the
filter can be run again from any row when a late detection or a new phone changes them.
"""

import numpy as np

from vifit_ros.core.body import (
    BOX_DEPTH,
    BOX_HEIGHT,
    BOX_WIDTH,
    ELEVATION,
    HEIGHT,
    POSE_SIZE,
    WIDTH,
    X,
    Y,
    back_project,
    from_access_point,
    project_with_jacobian,
)
from vifit_ros.core.compiled import compiled
from vifit_ros.core.robust import correct

# The state is a pose (see body.py) and then these. SLIP and CARRY take two places each.
SLIP, CARRY, DRIFT, RANGE_BIAS, RANGE_WANDER = 7, 9, 11, 12, 13
SIZE = 14

# What a phone says about the time since the frame before.
STEP_FIELDS = [
    ("t", float),
    ("gait", complex),  # m/s in the gyro frame.
    ("sigma_along", float),  # m/s. Zero if there is no IMU.
    ("sigma_across", float),
    ("turn", float),  # rad/s.
    ("stance", float),
    ("ranged", float),  # 1 if the next two hold a range.
    ("range_m", float),
    ("range_age_s", float),
]
STEP = np.dtype(STEP_FIELDS)
BELIEF = [("state", float, SIZE), ("covariance", float, (SIZE, SIZE))]
ROW = np.dtype(
    [
        *STEP_FIELDS,
        ("box", float, 5),  # x, y, depth, width, height; all zero if not seen.
        *BELIEF,
        ("stride_weight", float),  # What is left to say of |carry| = 1, as an inverse variance.
        ("range_innovation", float),  # m.
    ]
)

VALUE, SIGMA = 5, 6  # Of a reading, after its five weights.
ITERATIONS = 4  # Of a box update; after seconds unseen the first linearisation is metres off.
BORDER = 0.03  # An edge this many box heights from the image's border may be cut off by it.
DEPTH_TAIL = 2.0  # Depth read at a box's centre pixel sometimes hits the background.
SHORT_RANGE_TAIL = 10.0  # Reflections lengthen a range; little shortens one.
HEADING_KNOWN = 0.25  # Sigma of carry under which it has a direction.


@compiled()
def pair(state: np.ndarray, index: int) -> complex:
    """Return two neighbouring parts of a state as a complex number."""
    return complex(state[index], state[index + 1])


@compiled()
def velocity_of(state: np.ndarray, gait: complex) -> complex:
    """Return the ground velocity in m/s."""
    return pair(state, CARRY) * gait + pair(state, SLIP)


@compiled()
def carry_sigma(covariance: np.ndarray) -> float:
    """Return how uncertain carry is, which for small values is the heading's sigma in radians."""
    return np.sqrt(abs(covariance[CARRY, CARRY] + covariance[CARRY + 1, CARRY + 1]))


@compiled()
def add_variance(
    covariance: np.ndarray, at: int, axis: complex, along: float, across: float
) -> None:
    """Add variances along and across a direction to a 2x2 block."""
    if abs(axis) < 1e-6:
        axis, along, across = 1.0 + 0j, (along + across) / 2, (along + across) / 2
    axis /= abs(axis)
    covariance[at, at] += along * axis.real**2 + across * axis.imag**2
    covariance[at + 1, at + 1] += along * axis.imag**2 + across * axis.real**2
    covariance[at, at + 1] += (along - across) * axis.real * axis.imag
    covariance[at + 1, at] += (along - across) * axis.real * axis.imag


@compiled()
def add_slip(
    state: np.ndarray, covariance: np.ndarray, row: np.void, noise: np.void, share: float
) -> None:
    """Add a share of the slip's steady variance."""
    along = across = noise["free_speed"]
    if row["sigma_along"] > 0:
        along = noise["slip_along"] * row["sigma_along"]
        across = noise["slip_across"] * row["sigma_across"]
    add_variance(
        covariance, SLIP, pair(state, CARRY) * row["gait"], share * along**2, share * across**2
    )


@compiled(fastmath=True)
def _transform(jacobian: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return (jacobian @ matrix).T, skipping the jacobian's many zeros."""
    product = np.zeros((SIZE, SIZE))
    for i in range(SIZE):
        for k in range(SIZE):
            if jacobian[i, k] != 0:
                for j in range(SIZE):
                    product[j, i] += jacobian[i, k] * matrix[k, j]
    return product


@compiled()
def predict(before: np.void, row: np.void, noise: np.void) -> tuple[np.ndarray, ...]:
    """Return the state and covariance at `row`, and their cross-covariance with `before`."""
    dt, gait, state = row["t"] - before["t"], row["gait"], before["state"].copy()
    keep = np.exp(-dt / (noise["slip_time_s"] if row["sigma_along"] > 0 else noise["free_time_s"]))
    linger = np.exp(-dt / noise["range_time_s"])
    carry, move = pair(state, CARRY), velocity_of(state, gait) * dt
    jacobian = np.eye(SIZE)
    jacobian[X, SLIP] = jacobian[Y, SLIP + 1] = dt
    jacobian[X, CARRY] = jacobian[Y, CARRY + 1] = gait.real * dt
    jacobian[X, CARRY + 1], jacobian[Y, CARRY] = -gait.imag * dt, gait.imag * dt
    jacobian[SLIP, SLIP] = jacobian[SLIP + 1, SLIP + 1] = keep
    jacobian[CARRY, DRIFT], jacobian[CARRY + 1, DRIFT] = -carry.imag * dt, carry.real * dt
    jacobian[RANGE_WANDER, RANGE_WANDER] = linger

    carry *= np.exp(1j * state[DRIFT] * dt)
    state[X] += move.real
    state[Y] += move.imag
    state[SLIP : SLIP + 2] *= keep
    state[CARRY], state[CARRY + 1] = carry.real, carry.imag
    state[RANGE_WANDER] *= linger

    cross = _transform(jacobian, before["covariance"])
    covariance = _transform(jacobian, cross)
    add_slip(state, covariance, row, noise, 1 - keep**2)
    heading = noise["heading_walk"] ** 2 + (noise["heading_per_turn"] * row["turn"]) ** 2
    add_variance(covariance, CARRY, carry, noise["stride_walk"] ** 2 * dt, heading * dt)
    covariance[RANGE_WANDER, RANGE_WANDER] += noise["range_wander"] ** 2 * (1 - linger**2)
    return state, covariance, cross


@compiled()
def _readings(box: np.ndarray, lens: np.ndarray, noise: np.void) -> np.ndarray:
    """Return what a box measures: rows of five weights on the projection, a value and a sigma."""
    readings = np.zeros((5, 7))
    centre_sigma, margin = 0.3 + noise["centre"] * box[BOX_HEIGHT], 1 + BORDER * box[BOX_HEIGHT]
    for axis in range(2):
        centre, size, first, second = box[axis], box[BOX_WIDTH + axis], 2 * axis, 2 * axis + 1
        size_sigma = 0.5 + size * (noise["height"] if axis else noise["width"])
        low_whole = centre - size / 2 > margin
        high_whole = centre + size / 2 < lens[HEIGHT if axis else WIDTH] - margin
        if low_whole and high_whole:
            readings[first, first] = readings[first, second] = 0.5
            readings[first, VALUE], readings[first, SIGMA] = centre, centre_sigma
            readings[second, first], readings[second, second] = -1.0, 1.0
            readings[second, VALUE], readings[second, SIGMA] = size, size_sigma
        elif low_whole or high_whole:
            readings[first, first if low_whole else second] = 1.0
            readings[first, VALUE] = centre - size / 2 if low_whole else centre + size / 2
            readings[first, SIGMA] = centre_sigma + size_sigma / 2
    if box[BOX_DEPTH] > 0:
        readings[4, 4], readings[4, VALUE], readings[4, SIGMA] = (
            1.0,
            box[BOX_DEPTH],
            noise["depth"] * box[BOX_DEPTH],
        )
    return readings


@compiled()
def _update_with_box(row: np.void, lens: np.ndarray, noise: np.void) -> None:
    """Apply the row's box, by Gauss-Newton from where the box itself puts the walker."""
    readings, jacobian = _readings(row["box"], lens, noise), np.zeros(SIZE)
    guess, covariance = row["state"].copy(), row["covariance"].copy()
    if covariance[X, X] + covariance[Y, Y] > 0.1:
        place = back_project(row["box"], guess, lens)
        guess[X], guess[Y] = place.real, place.imag
    for _ in range(ITERATIONS):
        at, projection_jacobian = project_with_jacobian(
            guess, velocity_of(guess, row["gait"]), row["stance"], lens
        )
        state, covariance = row["state"].copy(), row["covariance"].copy()
        for index in range(5):
            reading = readings[index]
            if reading[SIGMA] > 0:
                innovation = reading[VALUE]
                jacobian[:] = 0.0
                for output in range(5):
                    innovation -= reading[output] * at[output]
                    for part in range(POSE_SIZE):
                        jacobian[part] += reading[output] * projection_jacobian[output, part]
                for part in range(POSE_SIZE):
                    innovation -= jacobian[part] * (state[part] - guess[part])
                correct(
                    state,
                    covariance,
                    jacobian,
                    innovation,
                    reading[SIGMA],
                    DEPTH_TAIL * (index == 4),
                )
        settled = abs(pair(state, X) - pair(guess, X)) < 0.05
        guess = state
        if settled:
            break
    row["state"][:], row["covariance"][:] = guess, covariance


@compiled()
def update(row: np.void, lens: np.ndarray, noise: np.void) -> None:
    """Apply the row's box and range to the prediction that it holds."""
    state, covariance, jacobian = row["state"], row["covariance"], np.zeros(SIZE)
    if row["box"][BOX_HEIGHT] > 0:
        _update_with_box(row, lens, noise)
    carry = pair(state, CARRY)
    if row["stride_weight"] > 0 and carry_sigma(covariance) < HEADING_KNOWN * abs(carry):
        jacobian[CARRY], jacobian[CARRY + 1] = carry.real / abs(carry), carry.imag / abs(carry)
        correct(state, covariance, jacobian, 1 - abs(carry), row["stride_weight"] ** -0.5, 4.0)
        row["stride_weight"] = 0.0
    if row["ranged"]:
        then = pair(state, X) - velocity_of(state, row["gait"]) * row["range_age_s"]
        offset, distance = from_access_point(then, state[ELEVATION], lens)
        jacobian[:] = 0.0
        jacobian[X], jacobian[Y] = offset.real / distance, offset.imag / distance
        jacobian[RANGE_BIAS] = jacobian[RANGE_WANDER] = 1.0
        innovation = row["range_m"] - distance - state[RANGE_BIAS] - state[RANGE_WANDER]
        tail = noise["range_tail"] if innovation > 0 else SHORT_RANGE_TAIL
        correct(state, covariance, jacobian, innovation, noise["range"], tail)
        row["range_innovation"] = innovation


@compiled()
def run(rows: np.ndarray, start: int, lens: np.ndarray, noise: np.ndarray) -> None:
    """Filter `rows[start:]`, going on from the row before."""
    for index in range(start, len(rows)):
        before, row = rows[index - 1], rows[index]
        state, covariance, _ = predict(before, row, noise[0])
        row["state"][:], row["covariance"][:] = state, covariance
        row["stride_weight"] = before["stride_weight"]
        update(row, lens, noise[0])


@compiled()
def smooth(rows: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Return a copy of the rows in which each also knows those after it (Rauch-Tung-Striebel)."""
    smoothed = rows.copy()
    for index in range(len(rows) - 2, -1, -1):
        state, covariance, cross = predict(rows[index], rows[index + 1], noise[0])
        gain = cross @ np.linalg.inv(covariance + 1e-10 * np.eye(SIZE))
        row, after = smoothed[index], smoothed[index + 1]
        row["state"][:] = row["state"] + gain @ (after["state"] - state)
        row["covariance"][:] = (
            row["covariance"] + gain @ (after["covariance"] - covariance) @ gain.T
        )
    return smoothed
