"""One track's extended Kalman filter on the ground, and its smoother.

    ground velocity = carry * gait + slip

`gait` is the network's velocity in the phone's gyro frame. `carry` is a complex factor: its angle
holds the gyro frame's yaw and how the phone is carried, its length the walker's stride. The model
is linear in it, so two sightings find it from any start. Every row keeps its inputs, so the
filter can be run again from any row when a late input or a new phone changes them.
"""

import numpy as np

from vifit_ros.core.body import (
    BOX_HEIGHT,
    ELEVATION,
    POSE_SIZE,
    STATURE,
    X,
    Y,
    from_access_point,
)
from vifit_ros.core.compiled import compiled
from vifit_ros.core.robust import correct
from vifit_ros.core.sighting import update_with_box
from vifit_ros.core.state import (
    CARRY,
    DRIFT,
    RANGE_BIAS,
    RANGE_WANDER,
    SIZE,
    SLIP,
    copy_into,
    pair,
    pair_sigma,
    velocity_of,
    viewpoint_of,
)

SHORT_RANGE_TAIL = 10.0  # Reflections lengthen a range; little shortens one.
HEADING_KNOWN = 0.25  # Sigma of carry under which it has a direction.
ODOMETRY = 0.02  # A robot's error in m after a metre, and in rad after turning by one.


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
        blind = noise["slip_per_gap"] * min(row["gap_s"], 1.5)
        along = np.hypot(noise["slip_along"] * row["sigma_along"], blind)
        across = np.hypot(noise["slip_across"] * row["sigma_across"], blind)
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
    heading += (noise["heading_per_gap"] * min(row["gap_s"], 1.5)) ** 2
    add_variance(covariance, CARRY, carry, noise["stride_walk"] ** 2 * dt, heading * dt)
    covariance[STATURE, STATURE] += noise["stature_walk"] ** 2 * dt
    sight = pair(state, X) - row["camera"]
    driven = ODOMETRY**2 * abs(row["camera"] - before["camera"])
    turned = ODOMETRY**2 * abs(row["facing"] - before["facing"]) * abs(sight) ** 2
    add_variance(covariance, X, sight, driven, driven + turned)
    covariance[RANGE_WANDER, RANGE_WANDER] += noise["range_wander"] ** 2 * (1 - linger**2)
    return state, covariance, cross


@compiled()
def _set_estimate(row: np.void, state: np.ndarray, covariance: np.ndarray) -> None:
    for i in range(SIZE):
        row["estimate"][i] = state[i]
    for i in range(POSE_SIZE):
        for j in range(POSE_SIZE):
            row["spread"][i, j] = covariance[i, j]


@compiled()
def update(row: np.void, lens: np.ndarray, noise: np.void) -> None:
    """Apply the row's box and range to the prediction that it holds."""
    state, covariance, jacobian = row["state"], row["covariance"], np.zeros(SIZE)
    if row["box"][BOX_HEIGHT] > 0:
        update_with_box(row, lens, noise)
        row["seen_t"], row["unseen"], row["walked_m"] = row["t"], 0.0, 0.0
        row["sightings"] += 1
    carry = pair(state, CARRY)
    if row["stride_weight"] > 0 and pair_sigma(covariance, CARRY) < HEADING_KNOWN * abs(carry):
        jacobian[CARRY], jacobian[CARRY + 1] = carry.real / abs(carry), carry.imag / abs(carry)
        correct(state, covariance, jacobian, 1 - abs(carry), row["stride_weight"] ** -0.5, 4.0)
        row["stride_weight"] = 0.0
    if row["ranged"]:
        then = pair(state, X) - velocity_of(state, row["gait"]) * row["range_age_s"]
        offset, distance = from_access_point(then, state[ELEVATION], viewpoint_of(row), lens)
        jacobian[:] = 0.0
        jacobian[X], jacobian[Y] = offset.real / distance, offset.imag / distance
        jacobian[RANGE_BIAS] = jacobian[RANGE_WANDER] = 1.0
        innovation = row["range_m"] - distance - state[RANGE_BIAS] - state[RANGE_WANDER]
        tail = noise["range_tail"] if innovation > 0 else SHORT_RANGE_TAIL
        correct(state, covariance, jacobian, innovation, noise["range"], tail)
        row["range_innovation"] = innovation
    _set_estimate(row, state, covariance)


@compiled()
def run(rows: np.ndarray, start: int, lens: np.ndarray, noise: np.ndarray) -> None:
    """Filter `rows[start:]`, going on from the row before."""
    for index in range(start, len(rows)):
        before, row = rows[index - 1], rows[index]
        state, covariance, _ = predict(before, row, noise[0])
        copy_into(row, state, covariance)
        row["stride_weight"], row["hidden"] = before["stride_weight"], before["hidden"]
        row["seen_t"], row["sightings"] = before["seen_t"], before["sightings"]
        row["unseen"] = before["unseen"] + 1
        row["walked_m"] = before["walked_m"] + abs(row["gait"]) * (row["t"] - before["t"])
        update(row, lens, noise[0])


@compiled()
def smooth(rows: np.ndarray, noise: np.ndarray) -> None:
    """Let each row's estimate know the rows after it too (Rauch-Tung-Striebel)."""
    later_state, later_covariance = rows[-1]["state"].copy(), rows[-1]["covariance"].copy()
    for index in range(len(rows) - 2, -1, -1):
        row = rows[index]
        state, covariance, cross = predict(row, rows[index + 1], noise[0])
        if not np.isfinite(covariance.sum()):
            return
        gain = cross @ np.linalg.inv(covariance + 1e-10 * np.eye(SIZE))
        later_state = row["state"] + gain @ (later_state - state)
        later_covariance = row["covariance"] + gain @ (later_covariance - covariance) @ gain.T
        _set_estimate(row, later_state, later_covariance)
