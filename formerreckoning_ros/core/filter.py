"""The invariant Kalman filter: strapdown integration, its covariance, and scalar corrections.

`s` is the record of state.py and `c` holds the settings. A measurement fills `s.jacobian`, through
the `observe` functions or directly, and calls `correct`.
"""

from formerreckoning_ros.core.compiled import Record, compiled
from formerreckoning_ros.core.estimate import STANDARD_GRAVITY
from formerreckoning_ros.core.geometry import (
    FORWARD,
    UP,
    Vector,
    add,
    compose,
    cross,
    dot,
    exp,
    inverse,
    quaternion,
    rotate,
    scale,
    store,
    subtract,
    unit,
    vector,
)
from formerreckoning_ros.core.state import (
    ACCEL_BIAS,
    ATTITUDE,
    EARTH_RATE,
    GYRO_BIAS,
    GYRO_SCALE,
    HOLDABLE,
    NETWORK_SCALE,
    PACE_ERROR,
    POSITION,
    RISE,
    SIDE,
    SIZE,
    VELOCITY,
    WHEEL_SCALE,
)


@compiled
def to_odom(s: Record, in_body: Vector) -> Vector:
    """Turn a vector from body axes into odom's."""
    return rotate(quaternion(s.attitude), in_body)


@compiled
def to_body(s: Record, in_odom: Vector) -> Vector:
    """Turn a vector from odom's axes into the body's."""
    return rotate(inverse(quaternion(s.attitude)), in_odom)


@compiled
def calibrated_rate(s: Record, gyro: Vector) -> Vector:
    """A gyro reading less bias, scale error and the Earth's rotation."""
    earth = to_body(s, (s.x[EARTH_RATE], s.x[EARTH_RATE + 1], 0.0))
    x, y, z = subtract(subtract(gyro, vector(s.x, GYRO_BIAS)), earth)
    return (x, y, z * (1.0 - s.x[GYRO_SCALE]))


@compiled
def calibrated_acceleration(s: Record, c: Record, accel: Vector) -> Vector:
    """An accelerometer reading less bias and gravity, in body axes."""
    return add(subtract(accel, vector(s.x, ACCEL_BIAS)), to_body(s, UP), -c.gravity)


@compiled
def base_velocity(s: Record, rate: Vector) -> Vector:
    """The velocity of base_link in its own axes."""
    return subtract(to_body(s, vector(s.velocity)), cross(rate, vector(s.lever_arm)))


@compiled
def integrate(s: Record, c: Record, rate: Vector, force: Vector, dt: float) -> None:
    """Move the state on by dt at a calibrated angular rate and specific force (midpoint rule)."""
    half_turn = exp(scale(rate, dt / 2))
    midway = compose(quaternion(s.attitude), half_turn)
    change = scale(add(rotate(midway, force), UP, -c.gravity), dt)
    mean_velocity = add(vector(s.velocity), change, 0.5)
    store(s.position, add(vector(s.position), mean_velocity, dt))
    store(s.velocity, add(vector(s.velocity), change, 1.0))
    store(s.attitude, compose(midway, half_turn))

    store(s.rate, rate)
    store(s.acceleration, rotate(inverse(midway), scale(change, 1 / dt)))
    s.step_s += dt
    store(s.rate_sum, add(vector(s.rate_sum), rate, dt))
    store(s.acceleration_sum, add(vector(s.acceleration_sum), vector(s.acceleration), dt))
    store(s.velocity_sum, add(vector(s.velocity_sum), rotate(inverse(midway), mean_velocity), dt))


@compiled
def close_step(s: Record) -> float:
    """Turn the integrals since the last filter step into means, and return the step's length."""
    dt = s.step_s
    store(s.mean_rate, scale(vector(s.rate_sum), 1 / dt))
    store(s.mean_acceleration, scale(vector(s.acceleration_sum), 1 / dt))
    mean_velocity = scale(vector(s.velocity_sum), 1 / dt)
    store(s.velocity_lag, subtract(mean_velocity, to_body(s, vector(s.velocity))))
    s.step_s = 0.0
    for axis in range(3):
        s.rate_sum[axis] = s.acceleration_sum[axis] = s.velocity_sum[axis] = 0.0
    return dt


@compiled
def mean_velocity(s: Record) -> Vector:
    """The velocity of base_link, in its own axes, averaged over the last filter step."""
    return add(base_velocity(s, vector(s.mean_rate)), vector(s.velocity_lag), 1.0)


@compiled
def transition(s: Record, c: Record, dt: float, columns: Record) -> None:
    """Carry each column of `columns`, an error state, over dt.

    With e = -R (gyro errors) - (Earth rate error):
        attitude' = e,   velocity' = g x attitude + v x e - R (accel bias error),
        position' = velocity - v x attitude.
    """
    x_axis, y_axis, z_axis = to_odom(s, unit(0)), to_odom(s, unit(1)), to_odom(s, unit(2))
    velocity = vector(s.velocity)
    for k in range(SIZE):
        e = columns[:, k]
        turn = (e[EARTH_RATE], e[EARTH_RATE + 1], 0.0)
        turn = add(add(turn, x_axis, e[GYRO_BIAS]), y_axis, e[GYRO_BIAS + 1])
        turn = scale(add(turn, z_axis, e[GYRO_BIAS + 2] + s.mean_rate[2] * e[GYRO_SCALE]), -dt)
        tilt = add((e[ATTITUDE], e[ATTITUDE + 1], e[ATTITUDE + 2]), turn, 0.5)
        push = add(cross(velocity, turn), cross(UP, tilt), -c.gravity * dt)
        push = add(add(push, x_axis, -dt * e[ACCEL_BIAS]), y_axis, -dt * e[ACCEL_BIAS + 1])
        push = add(push, z_axis, -dt * e[ACCEL_BIAS + 2])
        if s.paced:
            ahead = s.pace_per_error[0] * e[PACE_ERROR] + s.pace_per_error[1] * e[WHEEL_SCALE]
            astray = add(cross(tilt, vector(s.pace_velocity)), x_axis, ahead)
        else:
            astray = add(add(cross(tilt, velocity), vector(e, VELOCITY), 1.0), push, 0.5)
        for axis in range(3):
            columns[POSITION + axis, k] += dt * astray[axis]
            columns[VELOCITY + axis, k] += push[axis]
            columns[ATTITUDE + axis, k] += turn[axis]


@compiled
def add_motion_noise(s: Record, turn_variance: Vector, speed_variance: Vector) -> None:
    """Add independent noise to the turn about, and the speed along, each body axis."""
    for axis in range(3):
        along = to_odom(s, unit(axis))
        effect = along + cross(vector(s.velocity), along)
        for i in range(6):
            for j in range(6):
                s.covariance[i, j] += turn_variance[axis] * effect[i] * effect[j]
        for i in range(3):
            for j in range(3):
                s.covariance[VELOCITY + i, VELOCITY + j] += (
                    speed_variance[axis] * along[i] * along[j]
                )


@compiled
def propagate_covariance(s: Record, c: Record, dt: float) -> None:
    """P = F P F' + Q over one filter step."""
    p = s.covariance
    transition(s, c, dt, p)
    for i in range(SIZE):
        for j in range(i):
            p[i, j], p[j, i] = p[j, i], p[i, j]
    transition(s, c, dt, p)
    for i in range(GYRO_BIAS):
        for j in range(i):
            p[i, j] = p[j, i]

    # Scale and cross-axis errors act like noise that grows with the motion.
    rate, acceleration = s.mean_rate, s.mean_acceleration
    turning = c.gyro_motion_noise**2 * (rate[0] ** 2 + rate[1] ** 2 + rate[2] ** 2)
    pushing = c.accel_motion_noise**2 * (
        acceleration[0] ** 2 + acceleration[1] ** 2 + acceleration[2] ** 2
    )
    turn, speed = (c.gyro_noise**2 + turning) * dt, (c.accel_noise**2 + pushing) * dt
    add_motion_noise(s, (turn, turn, turn), (speed, speed, speed))
    for axis in range(3):
        p[GYRO_BIAS + axis, GYRO_BIAS + axis] += c.gyro_bias_drift**2 * dt
        p[ACCEL_BIAS + axis, ACCEL_BIAS + axis] += c.accel_bias_drift**2 * dt
    p[SIDE, SIDE] += c.mount_drift**2 * dt
    p[RISE, RISE] += c.mount_drift**2 * dt
    p[NETWORK_SCALE, NETWORK_SCALE] += c.network_scale_drift**2 * dt


@compiled
def observe_velocity(s: Record, weights: Vector) -> None:
    """Add the Jacobian of weights . (base_link's velocity in body axes)."""
    in_odom = to_odom(s, weights)
    for axis in range(3):
        s.jacobian[VELOCITY + axis] += in_odom[axis]
    observe_rate(s, cross(weights, vector(s.lever_arm)))


@compiled
def observe_rate(s: Record, weights: Vector) -> None:
    """Add the Jacobian of weights . (calibrated angular rate)."""
    in_odom = to_odom(s, weights)
    for axis in range(3):
        s.jacobian[GYRO_BIAS + axis] -= weights[axis]
    s.jacobian[EARTH_RATE] -= in_odom[0]
    s.jacobian[EARTH_RATE + 1] -= in_odom[1]
    s.jacobian[GYRO_SCALE] -= weights[2] * s.mean_rate[2]


@compiled
def observe_acceleration(s: Record, c: Record, weights: Vector) -> None:
    """Add the Jacobian of weights . (calibrated acceleration in body axes)."""
    tipped = cross(UP, to_odom(s, weights))
    for axis in range(3):
        s.jacobian[ACCEL_BIAS + axis] -= weights[axis]
        s.jacobian[ATTITUDE + axis] += c.gravity * tipped[axis]


@compiled
def predicted_variance(s: Record) -> float:
    """Return H P H', leave P H' in `s.gain`, and clear the Jacobian for the next measurement."""
    for j in range(SIZE):
        s.gain[j] = 0.0
    for i in range(SIZE):
        weight = s.jacobian[i]
        if weight != 0.0:
            for j in range(SIZE):
                s.gain[j] += weight * s.covariance[i, j]
    variance = 0.0
    for i in range(SIZE):
        variance += s.jacobian[i] * s.gain[i]
        s.jacobian[i] = 0.0
    return max(variance, 1e-18)


@compiled
def is_held(s: Record, index: int) -> int:
    """Whether corrections must leave this one of the HOLDABLE states alone."""
    return s.scale_held if index == WHEEL_SCALE else s.course_held


@compiled
def shift(s: Record, step: float, shrink: float) -> None:
    """With g = `s.gain`: move the state by step g and take shrink g g' from the covariance."""
    g = s.gain
    for i in range(SIZE):
        weight = g[i]
        for j in range(SIZE):
            s.covariance[i, j] -= shrink * (weight * g[j])
    if s.course_held or s.scale_held:  # Schmidt's update: considered, but not estimated
        for i in HOLDABLE:
            for j in HOLDABLE:
                s.covariance[i, j] += is_held(s, i) * is_held(s, j) * shrink * (g[i] * g[j])
        for i in HOLDABLE:
            g[i] *= not is_held(s, i)
    for i in range(GYRO_BIAS, SIZE):
        s.x[i] += step * g[i]
    turn, move = scale(vector(g, ATTITUDE), step), scale(vector(g, POSITION), step)
    tipped = dot(cross(UP, to_odom(s, FORWARD)), turn)
    s.push_correction += STANDARD_GRAVITY * tipped - step * g[ACCEL_BIAS]
    rotation = exp(turn)
    store(s.attitude, compose(rotation, quaternion(s.attitude)))
    store(s.velocity, add(rotate(rotation, vector(s.velocity)), vector(g, VELOCITY), step))
    store(s.position, add(vector(s.position), move, 1.0))
    # The published pose stays where it was; output.py bleeds the difference in.
    store(s.position_offset, subtract(vector(s.position_offset), move))
    store(s.attitude_offset, subtract(vector(s.attitude_offset), turn))


@compiled
def correct(s: Record, residual: float, noise_variance: float, outlier_sigmas: float) -> float:
    """Apply a measurement (residual = measured - predicted), and return its size in sigmas.

    Past `outlier_sigmas` it counts only as much as one of that size would.
    """
    variance = predicted_variance(s) + noise_variance
    sigmas = abs(residual) / variance**0.5
    variance *= max(1.0, sigmas / outlier_sigmas)
    shift(s, residual / variance, 1 / variance)
    return sigmas


@compiled
def forget(s: Record, first: int, count: int, std: float) -> None:
    """Make some error states independent of all others, with the given deviation."""
    for i in range(first, first + count):
        for j in range(SIZE):
            s.covariance[i, j] = s.covariance[j, i] = 0.0
        s.covariance[i, i] = std**2
