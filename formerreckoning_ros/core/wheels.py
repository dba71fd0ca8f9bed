"""Wheel odometry as an optional measurement: its scales are learned and its lies ignored.

    wheel speed = (1 + scale error) speed,      wheel yaw rate = (1 + yaw scale error) yaw rate

Slip and a stuck wheel show as a speed that the accelerometer did not feel, or as a turn that the
gyro did not. The wheels are then ignored until they agree with the IMU again.
"""

import math

from formerreckoning_ros.core.compiled import Record, compiled
from formerreckoning_ros.core.cruise import doubt_speed
from formerreckoning_ros.core.filter import (
    correct,
    mean_velocity,
    observe_rate,
    observe_velocity,
    predicted_variance,
)
from formerreckoning_ros.core.geometry import FORWARD, UP, scale
from formerreckoning_ros.core.state import (
    GYRO_BIAS,
    GYRO_SCALE,
    SMOOTHING_S,
    WHEEL_QUEUE,
    WHEEL_SCALE,
    WHEEL_YAW_SCALE,
)
from formerreckoning_ros.core.vibration import noise_density, rattle

OUTLIER_SIGMAS = 3.0
STANDING_SPEED, STANDING_YAW_RATE = 0.004, 0.02  # m/s, rad/s; encoders at rest read zero or a tick
TURNING_RATE = 0.1  # rad/s; below it the gyro's noise and bias would be learned as yaw scale
VEER_RATE = 0.004  # rad/s of false turning, from tyres that differ by a fraction of a percent
# The rest was chosen on simulated robots and BorealTC's Husky, with and without faults.
MAX_REJECTED_S = 8.0  # after that the IMU's own speed is too poor to call the wheels liars
SPEED_ALLOWANCE = (0.03, 0.1)  # m/s, and a share of the speed
TURN_ALLOWANCE = (0.05, 0.3)  # rad/s, and a share of the yaw rate
SKID_ALLOWANCE = 2.5  # further share of that, per yaw scale error: skidding is never steady
LONGEST_DELAY_S, USUAL_DELAY_S = 0.2, 0.02
RETURN_SHARE = 0.5  # of the speed's allowance, for wheels that have been caught lying
TURN_NOISE_SHARE = 0.1
PUSH_S, CHANGE_MEMORY_S, SCATTER_S, HELD_S = 0.1, 0.3, 2.0, 5.0
HELD_SHARE = 0.05
CHANGE_S, CLEAR_SIGMAS, LEAST_NOISE_MPS = 1.0, 8.0, 0.005


@compiled
def wheels_trusted(s: Record, c: Record) -> bool:
    """Whether wheel odometry is arriving and believed."""
    fresh = s.wheel_used > 0 and s.stamp - s.wheel_stamp < c.sensor_timeout
    return fresh and s.wheel_rejected_s == 0.0


@compiled
def wheels_stand(s: Record) -> bool:
    """Whether the last wheel odometry showed no motion."""
    return abs(s.wheel[0]) < STANDING_SPEED and not abs(s.wheel[1]) > STANDING_YAW_RATE


@compiled
def take_due_rows(s: Record, c: Record) -> bool:
    """Put the mean of the rows that are due in `s.wheel`, and say whether there were any."""
    count, speed, yaw_rate = 0, 0.0, 0.0
    while s.wheel_read < s.wheel_written:
        row = s.wheel_queue[s.wheel_read % WHEEL_QUEUE]
        if row[0] > s.stamp:
            behind = s.wheel_queue[(s.wheel_read + 1) % WHEEL_QUEUE, 0]
            if s.wheel_read + 1 == s.wheel_written or behind >= row[0]:
                break  # otherwise the stamp is wrong, and would hold up the queue
        elif s.stamp - row[0] < c.sensor_timeout and abs(row[1]) < 2 * c.max_speed:
            count, speed, yaw_rate = count + 1, speed + row[1], yaw_rate + row[2]
            s.wheel_stamp = row[0]
        s.wheel_read += 1
    if count:
        s.wheel[0], s.wheel[1] = speed / count, yaw_rate / count
    return count > 0


@compiled
def observe_speed(s: Record) -> float:
    """Set up the measurement of the wheel speed and return its residual."""
    factor = 1.0 + s.x[WHEEL_SCALE]
    observe_velocity(s, scale(FORWARD, factor))
    s.jacobian[WHEEL_SCALE] += s.held_speed
    return s.wheel[0] - factor * mean_velocity(s)[0]


@compiled
def is_turning(s: Record) -> bool:
    """Whether the gyro shows a clear turn."""
    return abs(s.smooth_gyro[2] - s.x[GYRO_BIAS + 2]) > TURNING_RATE


@compiled
def observe_turn(s: Record) -> float:
    """Set up the measurement of the wheels' yaw rate and return its residual."""
    factor = 1.0 + s.x[WHEEL_YAW_SCALE]
    observe_rate(s, scale(UP, factor))
    s.jacobian[GYRO_SCALE] = 0.0  # the gyro's scale is far better known than any wheel's
    if is_turning(s):
        s.jacobian[WHEEL_YAW_SCALE] += s.smooth_gyro[2] - s.x[GYRO_BIAS + 2]
    return s.wheel[1] - factor * s.mean_rate[2]


@compiled
def wheels_lie(s: Record) -> bool:
    """Whether the wheels are further from the IMU than noise, delay and scale can explain."""
    speed = min(abs(mean_velocity(s)[0]), abs(s.wheel[0]))
    limit = RETURN_SHARE if s.wheel_rejected_s else 1.0
    lying = False
    for k in range(2):
        residual = observe_turn(s) if k else observe_speed(s)
        least, share = TURN_ALLOWANCE if k else SPEED_ALLOWANCE
        allowed = least + share * (abs(s.mean_rate[2]) if k else speed)
        allowed *= 1.0 + k * SKID_ALLOWANCE * abs(s.x[WHEEL_YAW_SCALE])
        allowed += LONGEST_DELAY_S * s.recent_change[k]
        allowed += OUTLIER_SIGMAS * math.sqrt(predicted_variance(s) + s.wheel_scatter[k])
        lying |= abs(residual) > allowed * (1.0 if k else limit)
    return lying


@compiled
def track_changes(s: Record, dt: float) -> None:
    """Remember how fast speed and yaw rate have lately changed: late wheels differ by that."""
    s.smooth_push += min(1.0, dt / PUSH_S) * (s.mean_acceleration[0] - s.smooth_push)
    swerve = (s.mean_rate[2] - s.smooth_gyro[2]) / SMOOTHING_S
    fading = 1.0 - min(1.0, dt / CHANGE_MEMORY_S)
    s.recent_change[0] = max(fading * s.recent_change[0], abs(s.smooth_push))
    s.recent_change[1] = max(fading * s.recent_change[1], abs(swerve))


@compiled
def track_scatter(s: Record, before: tuple[float, float], span_s: float) -> None:
    """Follow the wheels' own noise from row to row; a step counts little."""
    for k in range(2):
        change, usual = (s.wheel[k] - before[k]) ** 2 / 2, s.wheel_scatter[k]
        if math.isfinite(change):
            s.wheel_scatter[k] += (
                span_s / (SCATTER_S + span_s) * min(change - usual, 3 * usual + 1e-4)
            )


@compiled
def track_held_speed(s: Record, c: Record, span_s: float) -> None:
    """Follow real changes of speed only. Noise in the Jacobian would be learned as scale."""
    speed = s.wheel[0] / (1.0 + s.x[WHEEL_SCALE])
    play = OUTLIER_SIGMAS * math.sqrt(s.wheel_scatter[0]) + HELD_SHARE * abs(speed)
    s.held_speed = min(max(s.held_speed, speed - play), speed + play)
    s.held_speed += min(1.0, span_s / HELD_S) * (speed - s.held_speed)
    # Even so, many faint hints add up to a bias. Only a change far above the noise may teach.
    s.earlier_speed += min(1.0, span_s / CHANGE_S) * (s.held_speed - s.earlier_speed)
    noise = max(noise_density(s, c, 3) * CHANGE_S + s.wheel_scatter[0], LEAST_NOISE_MPS**2)
    clear = (s.held_speed - s.earlier_speed) ** 2 > CLEAR_SIGMAS**2 * noise
    s.scale_held = c.vibration_noise > 0.0 and not clear


@compiled
def use_wheels(s: Record, c: Record, dt: float) -> None:
    """Correct the filter with the wheel odometry that is due, unless it slips or sticks."""
    if not s.wheel_written:
        return
    track_changes(s, dt)
    previous_stamp, before = s.wheel_stamp, (s.wheel[0], s.wheel[1])
    if not take_due_rows(s, c):
        return
    since_s = s.wheel_stamp - previous_stamp
    span_s = min(max(since_s, dt), max(c.sensor_timeout, dt))
    if not s.wheel_used or max(since_s, s.wheel_rejected_s) > MAX_REJECTED_S:
        doubt_speed(s, 2 * (s.wheel[0] - mean_velocity(s)[0]))
    elif wheels_lie(s):
        s.wheel_rejected_s += span_s
        s.wheel_rejected += 1
        s.scale_held = 1
        return
    elif not s.wheel_rejected_s:
        track_scatter(s, before, span_s)
    s.wheel_rejected_s = 0.0
    s.wheel_used += 1

    if math.isfinite(s.wheel[1]):
        noise = c.wheel_yaw_noise**2 + (TURN_NOISE_SHARE * s.mean_rate[2]) ** 2
        noise += (USUAL_DELAY_S * s.recent_change[1]) ** 2
        # Wheels may teach the gyro its bias, on the straight, until it knows better than they.
        knows_better = s.covariance[GYRO_BIAS + 2, GYRO_BIAS + 2] < VEER_RATE**2
        s.course_held = is_turning(s) or knows_better
        correct(s, observe_turn(s), noise / span_s, OUTLIER_SIGMAS)
    track_held_speed(s, c, span_s)
    noise = c.wheel_noise**2 + rattle(s, c) + (USUAL_DELAY_S * s.recent_change[0]) ** 2
    s.course_held = c.hold_course > 0.0
    correct(s, observe_speed(s), noise / span_s, OUTLIER_SIGMAS)
    s.course_held = 0
