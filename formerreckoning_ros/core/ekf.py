"""The invariant Kalman filter: strapdown integration, its covariance, and scalar corrections.

`f` is an EKF record and `c` holds the settings. "Body" axes are base_link's; the filter tracks the
point where the IMU sits. A measurement fills `f.jacobian`, through the `observe` functions or
directly, and calls `correct` with the states that it may move.
"""

import math

from formerreckoning_ros.core.compiled import Record, compiled, record
from formerreckoning_ros.core.estimate import STANDARD_GRAVITY
from reckoning_common.vectors import (
    FORWARD,
    LEFT,
    UP,
    ZERO,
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

# The error state. Attitude and velocity errors are right-invariant: with hats on the estimate,
#   R = exp(attitude) R^,   v = exp(attitude) v^ + velocity,   p = p^ + position.
# Errors from GYRO_BIAS on are plain differences, and `x` holds those estimates.
ATTITUDE, VELOCITY, POSITION = 0, 3, 6
GYRO_BIAS, ACCEL_BIAS = 9, 12
EARTH_RATE = 15  # odom's x and y; the vertical part cannot be told from gyro bias
GYRO_SCALE = 17  # relative error of the yaw rate
SIDE, RISE = 18, 21  # three coefficients each of the non-holonomic constraint
NETWORK_ERROR, WHEEL_ERROR, COMMAND_ERROR = 24, 25, 26  # of unit variance: the part that lasts
MATCH_SCALE = 27  # of unit variance too: the scale error of the matched filter's speeds
CRUISE = 28  # the speed that a robot is holding
SIZE = 29

# Sets of states, a bit for each.
EVERYTHING = (1 << SIZE) - 1
YAW_BIAS = 1 << GYRO_BIAS + 2
COURSE = 1 << ATTITUDE + 2 | 7 << POSITION | YAW_BIAS | 1 << GYRO_SCALE

OUTLIER_SIGMAS = 3.0
GYRO_MOTION_NOISE = 0.001  # sqrt(s): scale and cross-axis errors of a MEMS gyro

EKF = record(
    attitude=(4,),
    velocity=(3,),
    position=(3,),
    x=(SIZE,),
    covariance=(SIZE, SIZE),
    jacobian=(SIZE,),
    gain=(SIZE,),
    held_gain=(SIZE,),
    lever_arm=(3,),
    side_speed=float,  # as mecanum wheels report it
    rate=(3,),  # the latest, calibrated
    acceleration=(3,),  # the latest, in body axes and without gravity
    # Integrals over the running step, and the means over the last one
    step_s=float,
    rate_sum=(3,),
    acceleration_sum=(3,),
    velocity_sum=(3,),
    mean_rate=(3,),
    mean_acceleration=(3,),
    velocity_lag=(3,),  # mean body velocity over the step, less the latest
    # Running totals, of which readers take differences
    free_speed=float,  # the forward speed as integration alone changes it
    moved=(3,),  # corrections of the position,
    turned=(3,),  # of the attitude,
    pushed=float,  # and of the forward acceleration
)


@compiled
def movable(c: Record) -> int:
    """The states that a measurement of velocity may move.

    With a consumer IMU it says next to nothing about the course, and its errors would bend it.
    """
    return EVERYTHING & ~COURSE if c.hold_course else EVERYTHING


@compiled
def to_odom(f: Record, in_body: Vector) -> Vector:
    """Turn a vector from body axes into odom's."""
    return rotate(quaternion(f.attitude), in_body)


@compiled
def to_body(f: Record, in_odom: Vector) -> Vector:
    """Turn a vector from odom's axes into the body's."""
    return rotate(inverse(quaternion(f.attitude)), in_odom)


@compiled
def calibrated_rate(f: Record, gyro: Vector) -> Vector:
    """A gyro reading less bias, scale error and the Earth's rotation."""
    earth = to_body(f, (f.x[EARTH_RATE], f.x[EARTH_RATE + 1], 0.0))
    x, y, z = subtract(subtract(gyro, vector(f.x, GYRO_BIAS)), earth)
    return (x, y, z * (1.0 - f.x[GYRO_SCALE]))


@compiled
def calibrated_acceleration(f: Record, c: Record, accel: Vector) -> Vector:
    """An accelerometer reading less bias and gravity, in body axes."""
    return add(subtract(accel, vector(f.x, ACCEL_BIAS)), to_body(f, UP), -c.gravity)


@compiled
def base_velocity(f: Record, rate: Vector) -> Vector:
    """The velocity of base_link in its own axes."""
    return subtract(to_body(f, vector(f.velocity)), cross(rate, vector(f.lever_arm)))


@compiled
def mean_velocity(f: Record) -> Vector:
    """The velocity of base_link, in its own axes, averaged over the last step."""
    return add(base_velocity(f, vector(f.mean_rate)), vector(f.velocity_lag), 1.0)


@compiled
def travel(f: Record, c: Record, velocity: Vector, rate: Vector) -> Vector:
    """The velocity at which the pose moves, given the IMU's and the angular rate, in body axes.

    With a consumer IMU, the side speed that the filter finds is mostly the mounting's error and
    noise. So base_link then moves sideways only as it is reported to.
    """
    side = velocity[1] - cross(rate, vector(f.lever_arm))[1]
    return add(velocity, LEFT, (f.side_speed - side) * c.hold_course)


@compiled
def integrate(f: Record, c: Record, rate: Vector, force: Vector, dt: float) -> None:
    """Move the state on by dt at a calibrated angular rate and specific force (midpoint rule)."""
    half_turn = exp(scale(rate, dt / 2))
    midway = compose(quaternion(f.attitude), half_turn)
    change = scale(add(rotate(midway, force), UP, -c.gravity), dt)
    velocity = rotate(inverse(midway), add(vector(f.velocity), change, 0.5))
    store(f.position, add(vector(f.position), rotate(midway, travel(f, c, velocity, rate)), dt))
    store(f.velocity, add(vector(f.velocity), change, 1.0))
    store(f.attitude, compose(midway, half_turn))

    acceleration = rotate(inverse(midway), scale(change, 1 / dt))
    swing = cross(subtract(rate, vector(f.rate)), vector(f.lever_arm))[0]
    f.free_speed += (acceleration[0] - cross(rate, velocity)[0]) * dt - swing
    store(f.rate, rate)
    store(f.acceleration, acceleration)
    f.step_s += dt
    store(f.rate_sum, add(vector(f.rate_sum), rate, dt))
    store(f.acceleration_sum, add(vector(f.acceleration_sum), acceleration, dt))
    store(f.velocity_sum, add(vector(f.velocity_sum), velocity, dt))


@compiled
def transition(f: Record, c: Record, dt: float, columns: Record) -> None:
    """Carry each column of `columns`, an error state, over dt.

    With e = -R (gyro errors) - (Earth rate error):
        attitude' = e,   velocity' = g x attitude + v x e - R (accel bias error),
        position' = velocity - v x attitude.
    """
    x_axis, y_axis, z_axis = to_odom(f, unit(0)), to_odom(f, unit(1)), to_odom(f, unit(2))
    velocity = vector(f.velocity)
    for k in range(SIZE):
        e = columns[:, k]
        turn = (e[EARTH_RATE], e[EARTH_RATE + 1], 0.0)
        turn = add(add(turn, x_axis, e[GYRO_BIAS]), y_axis, e[GYRO_BIAS + 1])
        turn = scale(add(turn, z_axis, e[GYRO_BIAS + 2] + f.mean_rate[2] * e[GYRO_SCALE]), -dt)
        tilt = add((e[ATTITUDE], e[ATTITUDE + 1], e[ATTITUDE + 2]), turn, 0.5)
        push = add(cross(velocity, turn), cross(UP, tilt), -c.gravity * dt)
        push = add(add(push, x_axis, -dt * e[ACCEL_BIAS]), y_axis, -dt * e[ACCEL_BIAS + 1])
        push = add(push, z_axis, -dt * e[ACCEL_BIAS + 2])
        astray = add(add(cross(tilt, velocity), vector(e, VELOCITY), 1.0), push, 0.5)
        for axis in range(3):
            columns[POSITION + axis, k] += dt * astray[axis]
            columns[VELOCITY + axis, k] += push[axis]
            columns[ATTITUDE + axis, k] += turn[axis]


@compiled
def add_motion_noise(f: Record, turn_variance: Vector, speed_variance: Vector) -> None:
    """Add independent noise to the turn about, and the speed along, each body axis."""
    for axis in range(3):
        along = to_odom(f, unit(axis))
        effect = along + cross(vector(f.velocity), along)
        for i in range(6):
            for j in range(6):
                f.covariance[i, j] += turn_variance[axis] * effect[i] * effect[j]
        for i in range(3):
            for j in range(3):
                f.covariance[VELOCITY + i, VELOCITY + j] += (
                    speed_variance[axis] * along[i] * along[j]
                )


@compiled
def propagate(f: Record, c: Record, measured_noise: Record) -> float:
    """End a step: take its means, and P = F P F' + Q. Return its length.

    `measured_noise` adds to the squared noise densities of gyro and accelerometer, axis by axis.
    """
    dt, p = f.step_s, f.covariance
    store(f.mean_rate, scale(vector(f.rate_sum), 1 / dt))
    store(f.mean_acceleration, scale(vector(f.acceleration_sum), 1 / dt))
    velocity = scale(vector(f.velocity_sum), 1 / dt)
    store(f.velocity_lag, subtract(velocity, to_body(f, vector(f.velocity))))
    f.step_s = 0.0
    for axis in range(3):
        f.rate_sum[axis] = f.acceleration_sum[axis] = f.velocity_sum[axis] = 0.0

    transition(f, c, dt, p)
    for i in range(SIZE):
        for j in range(i):
            p[i, j], p[j, i] = p[j, i], p[i, j]
    transition(f, c, dt, p)
    for i in range(GYRO_BIAS):
        for j in range(i):
            p[i, j] = p[j, i]

    # Scale and cross-axis errors act like noise that grows with the motion.
    rate, acceleration, ones = vector(f.mean_rate), vector(f.mean_acceleration), (1.0, 1.0, 1.0)
    turn = c.gyro_noise**2 + GYRO_MOTION_NOISE**2 * dot(rate, rate)
    push = c.accel_noise**2 + c.accel_motion_noise**2 * dot(acceleration, acceleration)
    add_motion_noise(
        f,
        scale(add(vector(measured_noise), ones, turn), dt),
        scale(add(vector(measured_noise, 3), ones, push), dt),
    )
    for axis in range(3):
        p[GYRO_BIAS + axis, GYRO_BIAS + axis] += c.gyro_bias_drift**2 * dt
        p[ACCEL_BIAS + axis, ACCEL_BIAS + axis] += c.accel_bias_drift**2 * dt
    return dt


@compiled
def renew(f: Record, index: int, dt: float, lasting_s: float) -> None:
    """Carry a Gauss-Markov state of unit variance over dt."""
    kept = math.exp(-dt / lasting_s)
    variance = 1.0 + kept**2 * (f.covariance[index, index] - 1.0)
    for i in range(SIZE):
        f.covariance[i, index] = f.covariance[index, i] = kept * f.covariance[index, i]
    f.covariance[index, index], f.x[index] = variance, kept * f.x[index]


@compiled
def observe_velocity(f: Record, weights: Vector) -> None:
    """Add the Jacobian of weights . (base_link's velocity in body axes)."""
    in_odom = to_odom(f, weights)
    for axis in range(3):
        f.jacobian[VELOCITY + axis] += in_odom[axis]
    observe_rate(f, cross(weights, vector(f.lever_arm)))


@compiled
def observe_rate(f: Record, weights: Vector) -> None:
    """Add the Jacobian of weights . (calibrated angular rate)."""
    in_odom = to_odom(f, weights)
    for axis in range(3):
        f.jacobian[GYRO_BIAS + axis] -= weights[axis]
    f.jacobian[EARTH_RATE] -= in_odom[0]
    f.jacobian[EARTH_RATE + 1] -= in_odom[1]
    f.jacobian[GYRO_SCALE] -= weights[2] * f.mean_rate[2]


@compiled
def observe_acceleration(f: Record, c: Record, weights: Vector) -> None:
    """Add the Jacobian of weights . (calibrated acceleration in body axes)."""
    tipped = cross(UP, to_odom(f, weights))
    for axis in range(3):
        f.jacobian[ACCEL_BIAS + axis] -= weights[axis]
        f.jacobian[ATTITUDE + axis] += c.gravity * tipped[axis]


@compiled
def observe_speed(f: Record, error: int, error_std: float) -> float:
    """Add the Jacobian of the forward speed plus a source's lasting error, and return that sum."""
    observe_velocity(f, FORWARD)
    f.jacobian[error] += error_std
    return mean_velocity(f)[0] + error_std * f.x[error]


@compiled
def predicted_variance(f: Record) -> float:
    """Return H P H', leave P H' in `f.gain`, and clear the Jacobian for the next measurement."""
    for j in range(SIZE):
        f.gain[j] = 0.0
    for i in range(SIZE):
        weight = f.jacobian[i]
        if weight != 0.0:
            for j in range(SIZE):
                f.gain[j] += weight * f.covariance[i, j]
    variance = 0.0
    for i in range(SIZE):
        variance += f.jacobian[i] * f.gain[i]
        f.jacobian[i] = 0.0
    return max(variance, 1e-18)


@compiled
def speed_variance(f: Record) -> float:
    """The variance of the forward speed."""
    observe_velocity(f, FORWARD)
    return predicted_variance(f)


@compiled
def shift(f: Record, step: float, shrink: float, states: int) -> None:
    """With g = `f.gain`: move `states` by step g and take shrink g g' from the covariance.

    The other states are considered, but not estimated (Schmidt's update).
    """
    g, held = f.gain, f.held_gain
    for i in range(SIZE):
        held[i] = 0.0 if states >> i & 1 else g[i]
    for i in range(SIZE):
        weight, held_weight = g[i], held[i]
        for j in range(SIZE):
            f.covariance[i, j] -= shrink * (weight * g[j] - held_weight * held[j])
    for i in range(SIZE):
        g[i] = step * (g[i] - held[i])
    for i in range(GYRO_BIAS, SIZE):
        f.x[i] += g[i]
    turn, rotation = vector(g, ATTITUDE), exp(vector(g, ATTITUDE))
    f.pushed += STANDARD_GRAVITY * dot(cross(UP, to_odom(f, FORWARD)), turn) - g[ACCEL_BIAS]
    store(f.attitude, compose(rotation, quaternion(f.attitude)))
    store(f.velocity, add(rotate(rotation, vector(f.velocity)), vector(g, VELOCITY), 1.0))
    store(f.position, add(vector(f.position), vector(g, POSITION), 1.0))
    store(f.mean_rate, subtract(vector(f.mean_rate), vector(g, GYRO_BIAS)))
    store(f.moved, add(vector(f.moved), vector(g, POSITION), 1.0))
    store(f.turned, add(vector(f.turned), turn, 1.0))


@compiled
def correct(f: Record, residual: float, noise_variance: float, states: int) -> float:
    """Apply a measurement (residual = measured - predicted), and return its size in sigmas.

    Past OUTLIER_SIGMAS it counts only as much as one of that size would (Huber).
    """
    variance = predicted_variance(f) + noise_variance
    sigmas = residual / math.sqrt(variance)
    variance *= max(1.0, abs(sigmas) / OUTLIER_SIGMAS)
    shift(f, residual / variance, 1 / variance, states)
    return sigmas


@compiled
def displace(f: Record, move: Vector, angle: float) -> None:
    """Move base_link, and turn it about the vertical, with no change to the covariance."""
    turn, arm = exp(scale(UP, angle)), to_odom(f, vector(f.lever_arm))
    store(
        f.position, add(add(vector(f.position), move, 1.0), subtract(rotate(turn, arm), arm), 1.0)
    )
    store(f.attitude, compose(turn, quaternion(f.attitude)))
    store(f.velocity, rotate(turn, vector(f.velocity)))


@compiled
def retrace(f: Record, c: Record, mean_before: Vector, side_speed: float, dt: float) -> None:
    """Where corrections leave the position alone, redo the last step at its corrected velocity."""
    forward, _, up = subtract(mean_velocity(f), mean_before)
    change, f.side_speed = (forward, side_speed - f.side_speed, up), side_speed
    store(f.position, add(vector(f.position), to_odom(f, change), dt * c.hold_course))


@compiled
def change_speed(f: Record, change: float) -> None:
    """Change the forward speed outright, as when it is found to be wrong."""
    store(f.velocity, add(vector(f.velocity), to_odom(f, FORWARD), change))


@compiled
def doubt_speed(f: Record, error: float) -> None:
    """Allow that the forward speed is off by about this much."""
    add_motion_noise(f, ZERO, (error**2, 0.0, 0.0))


@compiled
def doubt_position(f: Record, speed: float, since_s: float, dt: float) -> None:
    """Allow for an unseen speed, in any level direction, that has now lasted `since_s`."""
    for i in range(POSITION, POSITION + 2):
        f.covariance[i, i] += 2 * speed**2 * since_s * dt


@compiled
def let_position_drift(f: Record, index: int, per_unit: Vector) -> None:
    """Let the position err by `per_unit` for each unit of error in another state."""
    p = f.covariance
    for axis in range(3):
        for k in range(SIZE):
            p[POSITION + axis, k] += per_unit[axis] * p[index, k]
        for k in range(SIZE):
            p[k, POSITION + axis] += per_unit[axis] * p[k, index]


@compiled
def forget(f: Record, first: int, count: int, std: float) -> None:
    """Make some error states independent of all others, with the given deviation."""
    for i in range(first, first + count):
        for j in range(SIZE):
            f.covariance[i, j] = f.covariance[j, i] = 0.0
        f.covariance[i, i] = std**2


@compiled
def is_sound(f: Record) -> bool:
    """Whether the filter is still a filter, after whatever the sensor sent."""
    total = dot(vector(f.position), vector(f.velocity)) + f.attitude[3]
    for i in range(SIZE):
        total += abs(f.x[i]) + (f.covariance[i, i] if f.covariance[i, i] > -1e-9 else math.nan)
    return math.isfinite(total)
