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
    inverse,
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
MAX_HEADING_BLEED, MAX_PACED_HEADING_BLEED = 0.05, 0.001  # rad/s
MAX_TILT_BLEED = 0.5  # rad/s
MAX_STEP_SHARE = 1.4  # of what the top speed allows
BRISK = 0.1  # m/s plus rad/s; slower than this, the attitude takes corrections more slowly
# At rest the filter trades tilt for accelerometer bias, which must not show as a drifting pose.
LEVELLING_S, MAX_HELD_TILT = 5.0, 0.02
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
    """Follow the filter's motion, and bleed its corrections in as far as the vehicle moves."""
    position, attitude = filter_pose(s, c)
    share, parked = dt / c.correction_time, is_parked(s)
    if parked:
        store(s.attitude_offset, log(compose(quaternion(s.published_attitude), inverse(attitude))))
    speed = abs(s.pace) if s.paced else norm(vector(s.velocity))
    lively = 0.0 if parked else min(1.0, ((speed + abs(s.rate[2])) / BRISK) ** 2)
    x, y, z = vector(s.attitude_offset)
    levelling = s.samples * s.period_s < LEVELLING_S or x * x + y * y > MAX_HELD_TILT**2
    tilt_share = dt / min(c.correction_time, 1.0) * (1.0 if levelling else lively)
    tilt = shortened((x, y, 0.0), tilt_share, MAX_TILT_BLEED * dt)
    if parked:
        shown = compose(exp((tilt[0], tilt[1], z)), attitude)
        slip = heading(quaternion(s.published_attitude)) - heading(shown)
        store(s.attitude_offset, log(compose(exp((0.0, 0.0, slip)), exp((tilt[0], tilt[1], z)))))
        store(s.position_offset, subtract(vector(s.published_position), position))
    else:
        # A robot's odom is for steering: old errors, found out late, must not bend the path now.
        fastest = MAX_PACED_HEADING_BLEED if s.paced else MAX_HEADING_BLEED
        turn = shortened((0.0, 0.0, z), share * lively, fastest * dt)
        store(s.attitude_offset, add(tilt, turn, 1.0))
        most = 0.0 if s.paced else MAX_BLEED_SHARE * speed * dt
        target = add(position, shortened(vector(s.position_offset), share, most), 1.0)
        step = subtract(target, vector(s.published_position))
        if s.paced:
            step = rotate(exp(turn), step)
        if c.use_constraints:  # against a wild sample, which the filter has yet to see
            step = scale(step, min(1.0, MAX_STEP_SHARE * c.max_speed * dt / max(norm(step), 1e-12)))
        store(s.published_position, add(vector(s.published_position), step, 1.0))
        store(s.position_offset, subtract(vector(s.published_position), position))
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
            linear = c.velocity_std_scale**2 * dot(spread, to_odom(s, unit(j)))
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
