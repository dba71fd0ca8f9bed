"""The published estimate: base_link, predicted over the IMU's latency, and free of jumps."""

from formerreckoning_ros.core import ekf, estimate
from formerreckoning_ros.core.compiled import Record, compiled, record
from formerreckoning_ros.core.ekf import ATTITUDE, GYRO_BIAS, POSITION, VELOCITY
from reckoning_common.vectors import (
    ZERO,
    Quaternion,
    Vector,
    add,
    blend,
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

CORRECTION_S, LEVELLING_S = 0.25, 1.0  # over which corrections reach the pose
MAX_BLEED_SHARE = 0.2  # of the distance moved, so that a slow robot is not dragged about
MAX_HEADING_BLEED, MAX_TILT_BLEED = 0.05, 0.5  # rad/s
MAX_STEP_SHARE = 1.4  # of what the top speed allows
BRISK = 0.1  # m/s plus rad/s; slower than this, the attitude takes corrections more slowly
# At rest the filter trades tilt for accelerometer bias, which must not show as a drifting pose.
STARTING_S, MAX_HELD_TILT = 5.0, 0.02
MIN_VARIANCE = 1e-8  # robot_localization trusts a zero almost completely
TWIST_STD_MPS, SHAKE_S = 0.01, 0.02  # of a single velocity, and its share of the vibration
HEAVY_SHAKE = 0.1  # (m/s^2)^2
TWIST_SHARE = 0.025  # the scale error of wheels, which the filter does not see

_POSITION, _QUATERNION = estimate.POSITION.start, estimate.QUATERNION.start
_LINEAR, _ANGULAR = estimate.LINEAR_VELOCITY.start, estimate.ANGULAR_VELOCITY.start
_POSE, _TWIST = estimate.POSE_COVARIANCE.start, estimate.TWIST_COVARIANCE.start
_WIDTH = estimate.ESTIMATE_WIDTH

OUTPUT = record(
    position=(3,),
    attitude=(4,),
    linear=(3,),
    angular=(3,),
    step_velocity=(3,),
    position_offset=(3,),  # the published pose, less the filter's
    attitude_offset=(3,),
    moved=(3,),  # the filter's totals of corrections, as last seen
    turned=(3,),
    withheld=float,  # turn since the last step, while the heading is held
    age_s=float,
)


@compiled
def filter_pose(f: Record, c: Record) -> tuple[Vector, Quaternion]:
    """Where the filter puts base_link at the last stamp."""
    attitude = compose(quaternion(f.attitude), exp(scale(vector(f.rate), c.imu_latency)))
    position = add(vector(f.position), vector(f.velocity), c.imu_latency)
    return subtract(position, rotate(attitude, vector(f.lever_arm))), attitude


@compiled
def _shortened(offset: Vector, share: float, most: float) -> Vector:
    """Take a share off a vector, but no more than the length `most`."""
    return scale(offset, 1.0 - min(share, 1.0, most / max(norm(offset), 1e-12)))


@compiled
def follow(
    o: Record,
    f: Record,
    c: Record,
    dt: float,
    standing: bool,
    facing: bool,
    top_speed: float,
    shake: float,
) -> None:
    """Follow the filter's motion, and bleed its corrections in as far as the vehicle moves.

    The position is held while `standing`, and the attitude while `facing` one way.
    """
    position, attitude = filter_pose(f, c)
    lag = subtract(vector(o.position_offset), subtract(vector(f.moved), vector(o.moved)))
    x, y, z = subtract(vector(o.attitude_offset), subtract(vector(f.turned), vector(o.turned)))
    store(o.moved, vector(f.moved))
    store(o.turned, vector(f.turned))
    if facing:
        x, y, z = log(compose(quaternion(o.attitude), inverse(attitude)))
        o.withheld = 0.0 if f.step_s == 0.0 else o.withheld + f.rate[2] * dt
    else:  # A turn is noticed only at the end of the filter step in which it began.
        z, o.withheld = z + o.withheld, 0.0
    o.age_s += dt
    if f.step_s == 0.0:
        store(o.step_velocity, ekf.mean_velocity(f))
    # Under heavy vibration the corrected mean of the last step is the better speed, though older.
    share = c.hold_course * shake / (shake + HEAVY_SHAKE)
    velocity = blend(ekf.base_velocity(f, vector(f.rate)), vector(o.step_velocity), share)
    u, v, w = ekf.travel(f, c, velocity, ZERO)
    store(o.linear, ZERO if standing else (min(max(u, -top_speed), top_speed), v, w))
    store(o.angular, ZERO if facing else vector(f.rate))
    speed = norm(vector(o.linear))
    lively = min(1.0, ((speed + abs(o.angular[2])) / BRISK) ** 2)
    levelling = o.age_s < STARTING_S or x * x + y * y > MAX_HELD_TILT**2
    share = dt / LEVELLING_S * (1.0 if levelling else lively)
    x, y, _ = _shortened((x, y, 0.0), share, MAX_TILT_BLEED * dt)
    z = _shortened((0.0, 0.0, z), lively * dt / CORRECTION_S, MAX_HEADING_BLEED * dt)[2]
    if facing:  # Levelling must not turn the heading.
        slip = heading(quaternion(o.attitude)) - heading(compose(exp((x, y, z)), attitude))
        x, y, z = log(compose(exp((0.0, 0.0, slip)), exp((x, y, z))))
    store(o.attitude_offset, (x, y, z))
    store(o.attitude, compose(exp((x, y, z)), attitude))
    if not standing:
        lag = _shortened(lag, dt / CORRECTION_S, MAX_BLEED_SHARE * speed * dt)
        step = subtract(add(position, lag, 1.0), vector(o.position))
        # Against a wild sample, which the filter has yet to see.
        share = min(1.0, MAX_STEP_SHARE * top_speed * dt / max(norm(step), 1e-12))
        store(o.position, add(vector(o.position), step, share))
    store(o.position_offset, subtract(vector(o.position), position))


@compiled
def write(o: Record, f: Record, c: Record, v: Record, stamp: float, row: Record) -> None:
    """Fill an estimate row. `v` is the vibration."""
    for column in range(_WIDTH):
        row[column] = 0.0
    row[estimate.STAMP] = stamp
    position, attitude = vector(o.position), quaternion(o.attitude)
    linear, angular = vector(o.linear), vector(o.angular)
    if c.two_d_mode:
        position, attitude = (position[0], position[1], 0.0), exp((0.0, 0.0, heading(attitude)))
        linear, angular = (linear[0], linear[1], 0.0), (0.0, 0.0, angular[2])
    store(row, position, _POSITION)
    store(row, attitude, _QUATERNION)
    store(row, linear, _LINEAR)
    store(row, angular, _ANGULAR)

    # The filter's own uncertainty, plus what it has corrected and the pose does not show yet.
    p, offset = f.covariance, vector(o.position_offset) + vector(o.attitude_offset)
    for i in range(6):
        first = POSITION + i if i < 3 else ATTITUDE + i - 3
        for j in range(6):
            second = POSITION + j if j < 3 else ATTITUDE + j - 3
            row[_POSE + 6 * i + j] = p[first, second] + offset[i] * offset[j]
        row[_POSE + 7 * i] += MIN_VARIANCE

    # The invariant velocity error, turned into body axes, is the error of the body's velocity.
    for i in range(3):
        along = ekf.to_odom(f, unit(i))
        spread = (
            dot(vector(p[VELOCITY], VELOCITY), along),
            dot(vector(p[VELOCITY + 1], VELOCITY), along),
            dot(vector(p[VELOCITY + 2], VELOCITY), along),
        )
        for j in range(i + 1):
            row[_TWIST + 6 * i + j] = row[_TWIST + 6 * j + i] = dot(spread, ekf.to_odom(f, unit(j)))
            bias = p[GYRO_BIAS + i, GYRO_BIAS + j]
            row[_TWIST + 21 + 6 * i + j] = row[_TWIST + 21 + 6 * j + i] = bias
        # The twist is as old as the sample, and a single sample holds vibration.
        stale = (f.acceleration[i] * c.imu_latency) ** 2
        scaled = (TWIST_SHARE * c.hold_course * o.linear[i]) ** 2
        row[_TWIST + 7 * i] += scaled + TWIST_STD_MPS**2 + SHAKE_S**2 * v.roughness[3 + i] + stale
        row[_TWIST + 21 + 7 * i] += c.gyro_noise**2 / max(v.period_s, 1e-4) + MIN_VARIANCE
