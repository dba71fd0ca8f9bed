"""Starting the filter, from a known state or by finding gravity, and giving it a new pose."""

import math

import numpy as np

from formerreckoning_ros.core import ekf
from formerreckoning_ros.core.compiled import Record, compiled, record
from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimate import GRAVITY_TOLERANCE
from reckoning_common.errors import ReckoningError
from reckoning_common.vectors import (
    ZERO,
    Vector,
    blend,
    compose,
    dot,
    exp,
    heading,
    inverse,
    levelled,
    log,
    norm,
    rotate,
    scale,
    store,
    unit,
    vector,
)

ALIGNMENT_S = 0.3
MAX_YAW_RATE = 4.0  # rad/s; more than that is a gyro in deg/s
EARTH_RATE_STD = 4e-5  # rad/s along a level axis of unknown bearing, at middle latitudes
GYRO_SCALE_STD = (0.001, 0.005)  # of a calibrated gyro, and of one whose course is held
SPEED_STD, TILT_STD = (0.5, 10.0), (0.05, 0.1)  # of an unknown start: a robot's and a car's
# Of a known start. The last is the RMS of heading less course as KITTI's training drives begin.
KNOWN_SPEED_STD, KNOWN_TILT_STD, KNOWN_HEADING_STD = 0.05, 0.002, 0.007

ALIGNMENT = record(done=int, age_s=float, force=(3,))


@compiled
def align(a: Record, c: Record, t: Record) -> bool:
    """Average the specific force of the stream `t`. Return whether gravity has been found."""
    dt = min(t.dt, 4 * t.period_s)
    a.age_s += dt
    share = dt / min(a.age_s, ALIGNMENT_S + dt) if dt else 1.0
    store(a.force, blend(vector(a.force), vector(t.reading, 3), share))
    return a.age_s >= ALIGNMENT_S and abs(norm(vector(a.force)) / c.gravity - 1) < GRAVITY_TOLERANCE


@compiled
def level_yaw_rate(a: Record, gyro: Vector) -> float:
    """The rate about gravity, or zero if no vehicle could turn so fast."""
    rate = dot(gyro, vector(a.force)) / max(norm(vector(a.force)), 1e-9)
    return rate if abs(rate) < MAX_YAW_RATE else 0.0


def upright_turn(specific_force: Vector) -> Vector:
    """The quarter or half turn that brings the axis nearest to gravity up, keeping x if it can."""
    x, y, z = specific_force
    if abs(z) >= max(abs(x), abs(y)):
        return ZERO if z > 0 else (math.pi, 0.0, 0.0)
    if abs(y) >= abs(x):
        return (math.copysign(math.pi / 2, y), 0.0, 0.0)
    return (0.0, -math.copysign(math.pi / 2, x), 0.0)


def set_priors(f: Record, o: Record, config: Config) -> None:
    """Put a blank filter at the published pose `o`, believing only what the settings say."""
    f.attitude, f.position = o.attitude, o.position + rotate(o.attitude, f.lever_arm)
    f.x[ekf.GYRO_BIAS : ekf.GYRO_BIAS + 3] = config.gyro_bias
    f.x[ekf.GYRO_SCALE] = config.gyro_scale_error
    f.x[ekf.SIDE : ekf.RISE + 3] = config.side_model + config.rise_model
    std = np.ones(ekf.SIZE)
    std[: ekf.GYRO_BIAS] = 0.0
    std[ekf.VELOCITY : ekf.VELOCITY + 3] = SPEED_STD[config.car]
    std[ekf.GYRO_BIAS : ekf.EARTH_RATE] = np.repeat(
        [config.gyro_bias_std, config.accel_bias_std], 3
    )
    std[ekf.EARTH_RATE : ekf.GYRO_SCALE] = EARTH_RATE_STD
    std[ekf.GYRO_SCALE] = GYRO_SCALE_STD[config.hold_course]
    std[ekf.SIDE : ekf.RISE + 3] = 2 * config.vehicle_model_std
    f.covariance = np.diag(std**2)


def _begin(f: Record, tilt_std: float, speed_std: Vector) -> None:
    ekf.forget(f, ekf.ATTITUDE, 2, 0.0)
    ekf.forget(f, ekf.VELOCITY, 3, 0.0)
    ekf.add_motion_noise(f, (tilt_std**2, tilt_std**2, 0.0), np.square(speed_std))
    f.x[ekf.CRUISE] = ekf.to_body(f, f.velocity)[0]


def begin_known(f: Record, config: Config, gyro: Vector) -> None:
    """Take the given state of base_link, wound back to when the first sample was measured."""
    velocity = np.array(config.initial_velocity)
    f.rate = gyro
    f.attitude = compose(config.initial_orientation, exp(scale(gyro, -config.imu_latency)))
    f.position = (
        config.initial_position - config.imu_latency * velocity + ekf.to_odom(f, f.lever_arm)
    )
    f.velocity = velocity + ekf.to_odom(f, np.cross(gyro, f.lever_arm))
    _begin(f, KNOWN_TILT_STD, (KNOWN_SPEED_STD,) * 3)
    ekf.forget(f, ekf.ATTITUDE + 2, 1, KNOWN_HEADING_STD)


def begin_level(f: Record, o: Record, config: Config, force: Vector, shake: float) -> None:
    """Level the filter with a mean specific force, whose samples had the variance `shake`."""
    velocity = ekf.to_body(f, f.velocity)
    f.attitude = levelled(force - np.cross(f.rate, velocity), heading(f.attitude))
    f.position = o.position + ekf.to_odom(f, f.lever_arm)
    f.velocity = ekf.to_odom(f, velocity)
    o.attitude_offset, o.position_offset = log(compose(o.attitude, inverse(f.attitude))), 0.0
    tilt_std = math.hypot(TILT_STD[config.car], 0.3 * shake**0.5 / config.gravity)
    _begin(
        f,
        tilt_std,
        (SPEED_STD[config.car], 0.1 * SPEED_STD[config.car], 0.1 * SPEED_STD[config.car]),
    )


def set_pose(f: Record, o: Record, position: np.ndarray, quaternion: np.ndarray) -> None:
    """Turn odom about z and shift it, so that base_link has this position and heading, exactly.

    Roll and pitch stay, because gravity decides them.
    """
    if not (np.isfinite([*position, *quaternion]).all() and np.linalg.norm(quaternion) > 1e-6):
        raise ReckoningError("a pose needs finite numbers and a quaternion that is not zero")
    turn = exp((0.0, 0.0, heading(quaternion / np.linalg.norm(quaternion)) - heading(o.attitude)))
    matrix = np.column_stack([rotate(turn, unit(axis)) for axis in range(3)])
    f.position = position + matrix @ (f.position + o.position_offset - o.position)
    o.position, o.position_offset = position, 0.0
    f.attitude, o.attitude = compose(turn, f.attitude), compose(turn, o.attitude)
    o.attitude_offset, f.velocity = matrix @ o.attitude_offset, matrix @ f.velocity

    change = np.eye(ekf.SIZE)
    for first, count in ((ekf.ATTITUDE, 3), (ekf.VELOCITY, 3), (ekf.EARTH_RATE, 2)):
        change[first : first + count, first : first + count] = matrix[:count, :count]
    change[ekf.ATTITUDE + 2] = change[ekf.POSITION : ekf.POSITION + 3] = 0.0
    f.x, f.covariance = change @ f.x, change @ f.covariance @ change.T
