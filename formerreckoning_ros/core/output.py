"""The published estimate: base_link, predicted over the IMU's latency, and free of jumps."""

from formerreckoning_ros.core import estimate
from formerreckoning_ros.core.compiled import Record, compiled
from formerreckoning_ros.core.filter import base_velocity, to_odom
from formerreckoning_ros.core.geometry import (
    ZERO,
    Quaternion,
    Vector,
    add,
    compose,
    dot,
    exp,
    heading,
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
from formerreckoning_ros.core.pace import is_parked
from formerreckoning_ros.core.state import ATTITUDE, GYRO_BIAS, POSITION, VELOCITY

MAX_BLEED_SHARE = 0.2  # of the distance moved, so that a slow robot is not dragged about
MAX_HEADING_BLEED = 0.05  # rad/s
MAX_TILT_BLEED = 0.5  # rad/s
MIN_VARIANCE = 1e-8  # robot_localization trusts a zero almost completely

_POSITION, _QUATERNION = estimate.POSITION.start, estimate.QUATERNION.start
_LINEAR, _ANGULAR = estimate.LINEAR_VELOCITY.start, estimate.ANGULAR_VELOCITY.start
_POSE_COVARIANCE, _TWIST_COVARIANCE = (
    estimate.POSE_COVARIANCE.start,
    estimate.TWIST_COVARIANCE.start,
)
_WIDTH = estimate.ESTIMATE_WIDTH


@compiled
def filter_pose(s: Record, c: Record) -> tuple[Vector, Quaternion]:
    """Where the filter puts base_link at the last stamp."""
    attitude = compose(quaternion(s.attitude), exp(scale(vector(s.rate), c.imu_latency)))
    position = add(vector(s.position), vector(s.velocity), c.imu_latency)
    return subtract(position, rotate(attitude, vector(s.lever_arm))), attitude


@compiled
def shortened(offset: Vector, share: float, most: float) -> Vector:
    """Take a share off a vector, but no more than the length `most`."""
    return scale(offset, 1.0 - min(share, 1.0, most / max(norm(offset), 1e-12)))


@compiled
def move_published_pose(s: Record, c: Record, dt: float) -> None:
    """Follow the filter's motion, and bleed its corrections in. At rest, only tilt changes."""
    position, attitude = filter_pose(s, c)
    share = dt / c.correction_time
    x, y, z = vector(s.attitude_offset)
    tilt = shortened((x, y, 0.0), dt / min(c.correction_time, 1.0), MAX_TILT_BLEED * dt)
    if is_parked(s):
        shown = compose(exp((tilt[0], tilt[1], z)), attitude)
        slip = heading(quaternion(s.published_attitude)) - heading(shown)
        store(s.attitude_offset, log(compose(exp((0.0, 0.0, slip)), exp((tilt[0], tilt[1], z)))))
        store(s.position_offset, subtract(vector(s.published_position), position))
    else:
        turn = shortened((0.0, 0.0, z), share, MAX_HEADING_BLEED * dt)
        store(s.attitude_offset, add(tilt, turn, 1.0))
        most = MAX_BLEED_SHARE * (abs(s.pace) if s.paced else norm(vector(s.velocity))) * dt
        store(s.position_offset, shortened(vector(s.position_offset), share, most))
        store(s.published_position, add(position, vector(s.position_offset), 1.0))
    store(s.published_attitude, compose(exp(vector(s.attitude_offset)), attitude))


@compiled
def write_pose_covariance(s: Record, row: Record) -> None:
    """The filter's own uncertainty, plus what it has corrected and the pose does not show yet."""
    offset = vector(s.position_offset) + vector(s.attitude_offset)
    for i in range(6):
        first = POSITION + i if i < 3 else ATTITUDE + i - 3
        for j in range(6):
            second = POSITION + j if j < 3 else ATTITUDE + j - 3
            row[_POSE_COVARIANCE + 6 * i + j] = s.covariance[first, second] + offset[i] * offset[j]
        row[_POSE_COVARIANCE + 7 * i] += MIN_VARIANCE


@compiled
def write_twist_covariance(s: Record, c: Record, row: Record) -> None:
    """The invariant velocity error, turned into body axes, is the error of the body's velocity."""
    p = s.covariance
    # The twist is as old as the sample, and a single sample holds vibration.
    change = scale(vector(s.acceleration), c.imu_latency)
    for i in range(3):
        along = to_odom(s, unit(i))
        spread = (
            dot(vector(p[VELOCITY], VELOCITY), along),
            dot(vector(p[VELOCITY + 1], VELOCITY), along),
            dot(vector(p[VELOCITY + 2], VELOCITY), along),
        )
        for j in range(i + 1):
            linear = dot(spread, to_odom(s, unit(j)))
            if s.paced and j == 0:
                linear = s.pace_std**2 * (i == 0)
            angular = p[GYRO_BIAS + i, GYRO_BIAS + j]
            row[_TWIST_COVARIANCE + 6 * i + j] = row[_TWIST_COVARIANCE + 6 * j + i] = linear
            row[_TWIST_COVARIANCE + 21 + 6 * i + j] = angular
            row[_TWIST_COVARIANCE + 21 + 6 * j + i] = angular
        row[_TWIST_COVARIANCE + 7 * i] += c.twist_noise**2 + change[i] ** 2
        row[_TWIST_COVARIANCE + 21 + 7 * i] += c.gyro_noise**2 / s.period_s + MIN_VARIANCE
        if not s.aligned:
            row[_TWIST_COVARIANCE + 7 * i] += c.start_speed_std**2


@compiled
def write_estimate(s: Record, c: Record, row: Record) -> None:
    """Fill an estimate row."""
    for column in range(_WIDTH):
        row[column] = 0.0
    row[estimate.STAMP] = s.stamp
    position, attitude = vector(s.published_position), quaternion(s.published_attitude)
    linear, angular = ZERO, ZERO
    if s.aligned and not is_parked(s):
        angular = vector(s.rate)
        linear = (s.pace, 0.0, 0.0) if s.paced else base_velocity(s, angular)
        linear = (min(max(linear[0], -c.max_speed), c.max_speed), linear[1], linear[2])
    if c.two_d_mode:
        position, attitude = (position[0], position[1], 0.0), exp((0.0, 0.0, heading(attitude)))
        linear, angular = (linear[0], linear[1], 0.0), (0.0, 0.0, angular[2])
    store(row, position, _POSITION)
    store(row, attitude, _QUATERNION)
    store(row, linear, _LINEAR)
    store(row, angular, _ANGULAR)
    write_pose_covariance(s, row)
    write_twist_covariance(s, c, row)
