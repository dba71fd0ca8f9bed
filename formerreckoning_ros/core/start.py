"""Starting the filter: from a known state, or by finding gravity."""

import math

from formerreckoning_ros.core.compiled import Record, compiled
from formerreckoning_ros.core.filter import add_motion_noise, forget, to_body, to_odom
from formerreckoning_ros.core.geometry import (
    UP,
    ZERO,
    Vector,
    add,
    blend,
    compose,
    cross,
    dot,
    exp,
    heading,
    inverse,
    levelled,
    log,
    norm,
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
    CRUISE,
    EARTH_RATE,
    GYRO_BIAS,
    GYRO_SCALE,
    NETWORK_SCALE,
    RISE,
    SIDE,
    WHEEL_SCALE,
    WHEEL_YAW_SCALE,
)

ALIGNMENT_S = 0.3
MAX_YAW_RATE = 4.0  # rad/s; more than that is a gyro in deg/s
EARTH_RATE_STD = 4e-5  # rad/s along a level axis of unknown bearing, at middle latitudes
GRAVITY_TOLERANCE = 0.35  # far more than any scale error, far less than any wrong unit
WHEEL_YAW_SCALE_STD = 0.3  # skid-steer wheels overstate the yaw rate by up to two thirds


@compiled
def reads_gravity(c: Record, magnitude: float) -> bool:
    """Whether a mean specific force can be gravity in m/s^2."""
    return abs(magnitude / c.gravity - 1.0) < GRAVITY_TOLERANCE


@compiled
def set_priors(s: Record, c: Record) -> None:
    """Believe what the settings say about sensors and vehicle, and nothing else."""
    for axis in range(3):
        s.x[GYRO_BIAS + axis], s.x[ACCEL_BIAS + axis] = c.gyro_bias[axis], c.accel_bias[axis]
        s.x[SIDE + axis], s.x[RISE + axis] = c.side_model[axis], c.rise_model[axis]
        forget(s, SIDE + axis, 1, c.vehicle_model_std[axis])
        forget(s, RISE + axis, 1, c.vehicle_model_std[axis])
    s.x[EARTH_RATE] = s.x[EARTH_RATE + 1] = 0.0
    s.x[NETWORK_SCALE] = s.x[WHEEL_SCALE] = s.x[WHEEL_YAW_SCALE] = 0.0
    s.x[GYRO_SCALE] = c.gyro_scale_error
    forget(s, GYRO_BIAS, 3, c.gyro_bias_std)
    forget(s, ACCEL_BIAS, 3, c.accel_bias_std)
    forget(s, EARTH_RATE, 2, EARTH_RATE_STD)
    forget(s, GYRO_SCALE, 1, c.gyro_scale_std)
    forget(s, NETWORK_SCALE, 1, c.network_scale_std)
    forget(s, WHEEL_SCALE, 1, c.wheel_scale_std)
    forget(s, WHEEL_YAW_SCALE, 1, WHEEL_YAW_SCALE_STD)


@compiled
def begin(s: Record, tilt_std: float, speed_std: Vector) -> None:
    """Let the filter run. Heading and position keep their variance, which starts at zero."""
    forget(s, ATTITUDE, 2, 0.0)
    forget(s, ATTITUDE + 3, 3, 0.0)
    x, y, z = speed_std
    add_motion_noise(s, (tilt_std**2, tilt_std**2, 0.0), (x * x, y * y, z * z))
    s.x[CRUISE] = to_body(s, vector(s.velocity))[0]
    forget(s, CRUISE, 1, 1.0)
    s.aligned = 1


@compiled
def start_from_known(s: Record, c: Record) -> None:
    """Take the given state of base_link, wound back to when the first sample was measured."""
    rate = vector(s.gyro)
    attitude = compose(quaternion(c.initial_orientation), exp(scale(rate, -c.imu_latency)))
    store(s.attitude, attitude)
    arm, velocity = vector(s.lever_arm), vector(s.velocity)
    position = add(vector(c.initial_position), velocity, -c.imu_latency)
    store(s.position, add(position, to_odom(s, arm), 1.0))
    store(s.velocity, add(velocity, to_odom(s, cross(rate, arm)), 1.0))
    store(s.published_position, vector(c.initial_position))
    std = c.known_speed_std
    begin(s, c.known_tilt_std, (std, std, std))
    forget(s, ATTITUDE + 2, 1, c.known_heading_std)


@compiled
def upright_turn(specific_force: Vector) -> Vector:
    """The quarter or half turn that brings the axis nearest to gravity up, keeping x if it can."""
    x, y, z = specific_force
    if abs(z) >= max(abs(x), abs(y)):
        return ZERO if z > 0 else (math.pi, 0.0, 0.0)
    if abs(y) >= abs(x):
        return (math.copysign(math.pi / 2, y), 0.0, 0.0)
    return (0.0, -math.copysign(math.pi / 2, x), 0.0)


@compiled
def align(s: Record, c: Record, dt: float) -> None:
    """Average gravity while the published pose waits; then start the filter, level with it."""
    s.aligned_s += dt
    share = dt / min(s.aligned_s, ALIGNMENT_S + dt)
    store(s.aligning_accel, blend(vector(s.aligning_accel), vector(s.accel), share))
    force = vector(s.aligning_accel)
    turn_rate = dot(vector(s.gyro), force) / max(norm(force), 1e-9)
    if 3 * c.gyro_bias_std < abs(turn_rate) < MAX_YAW_RATE and reads_gravity(c, norm(force)):
        turned = compose(exp(scale(UP, turn_rate * dt)), quaternion(s.published_attitude))
        store(s.published_attitude, turned)
    if s.aligned_s < ALIGNMENT_S or not reads_gravity(c, norm(force)):
        return
    if not s.mount_known and norm(upright_turn(force)) > 0.0:
        turn = exp(upright_turn(force))
        store(s.mount_rotation, compose(turn, quaternion(s.mount_rotation)))
        for reading in (s.gyro, s.accel, s.smooth_gyro, s.smooth_accel):
            store(reading, rotate(turn, vector(reading)))
        force, s.mount_guessed = rotate(turn, force), 1
    shown = quaternion(s.published_attitude)
    attitude = levelled(subtract(force, vector(s.x, ACCEL_BIAS)), heading(shown))
    store(s.attitude, attitude)
    store(s.attitude_offset, log(compose(shown, inverse(attitude))))
    store(s.position, add(vector(s.published_position), to_odom(s, vector(s.lever_arm)), 1.0))
    store(s.position_offset, ZERO)
    store(s.velocity, ZERO)
    begin(s, c.start_tilt_std, add(scale(add(unit(1), UP, 1.0), 0.1), unit(0), c.start_speed_std))
