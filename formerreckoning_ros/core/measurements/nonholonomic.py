"""The non-holonomic constraint: side and up speed are not zero, but they are predictable.

With u the forward speed, w the angular rate and a the acceleration,

    side speed = c1 u + c2 wz + c3 u ay      (mounting yaw, distance to the axle, tyre slip)
    up speed   = c4 u + c5 wy + c6 u ax      (mounting pitch, distance to the pitch centre, squat)

The six coefficients are filter states, so the filter calibrates itself to the vehicle. What
mecanum wheels report of their side speed is added to the first.
"""

import math

from formerreckoning_ros.core import ekf
from formerreckoning_ros.core.compiled import Record, compiled
from formerreckoning_ros.core.ekf import RISE, SIDE
from formerreckoning_ros.core.vibration import rattle
from reckoning_common.vectors import FORWARD, UP, add, cross, dot, scale, unit, vector

SLIDING_S, BOUNCING_M = 0.02, 0.05  # further noise for each m/s^2 sideways, and rad/s of pitch rate
MOUNT_DRIFT = 1e-4  # rad/sqrt(s), as the load shifts
# Linearised at a doubtful speed, the constraints would seem to tell the speed when they do not.
DOUBT_SHARE = 0.1
GRADE_STD, GRADE_LASTS_M = 0.03, (5.0, 100.0)  # for a robot and a car
LEVEL_GRADE = 0.01


@compiled
def observe(f: Record, axis: int) -> float:
    """Set up the measurement for side (axis 1) or up (axis 2) speed and return its residual."""
    first, other = (SIDE, 2) if axis == 1 else (RISE, 1)
    velocity, push = ekf.mean_velocity(f), f.mean_acceleration[2 - axis]
    terms = (velocity[0], f.mean_rate[other], velocity[0] * push)
    coefficients = vector(f.x, first)
    ekf.observe_velocity(f, add(unit(axis), FORWARD, -coefficients[0] - coefficients[2] * push))
    ekf.observe_rate(f, scale(unit(other), -coefficients[1]))
    for term in range(3):
        f.jacobian[first + term] -= terms[term]
    return dot(coefficients, terms) - velocity[axis]


@compiled
def observe_grade(f: Record) -> float:
    """Set up the measurement that the direction of travel is level, and return its residual."""
    travel = ekf.to_odom(f, (1.0, 0.0, f.x[RISE]))
    for axis in range(3):
        f.jacobian[ekf.ATTITUDE + axis] += cross(travel, UP)[axis]
    f.jacobian[RISE] += ekf.to_odom(f, UP)[2]
    return -travel[2]


@compiled
def correct(f: Record, c: Record, v: Record, side_speed: float, dt: float) -> None:
    """Correct the filter with the side and up speed that are expected."""
    speed = ekf.mean_velocity(f)[0]
    slip = (c.slip_noise * speed) ** 2
    side = c.side_noise**2 + slip + (SLIDING_S * f.mean_acceleration[1]) ** 2
    rise = c.rise_noise**2 + slip + (BOUNCING_M * f.mean_rate[1]) ** 2
    f.covariance[SIDE, SIDE] += MOUNT_DRIFT**2 * dt
    f.covariance[RISE, RISE] += MOUNT_DRIFT**2 * dt
    noise = rattle(v, c) + DOUBT_SHARE**2 * ekf.speed_variance(f)
    ekf.correct(f, observe(f, 1) + side_speed, (side + noise) / dt, ekf.movable(c))
    ekf.correct(f, observe(f, 2), (rise + noise) / dt, ekf.movable(c))
    # The pose does not follow the side speed that the filter finds.
    ekf.doubt_position(f, c.hold_course * (ekf.mean_velocity(f)[1] - side_speed), 1.0, dt)
    if c.hold_course and abs(speed) > 0.01:
        # Until the vehicle accelerates hard, only this tells a pitched IMU from an endless slope.
        noise = GRADE_STD**2 * GRADE_LASTS_M[c.car] / (abs(speed) * dt)
        ekf.correct(f, observe_grade(f), noise, ekf.movable(c))
        # Most floors are level, so a robot climbs only by the part of a grade that is clear.
        grade = -observe_grade(f)
        doubt = (LEVEL_GRADE + 2 * math.sqrt(ekf.predicted_variance(f))) * (not c.car)
        climb = ekf.to_odom(f, ekf.mean_velocity(f))[2] * dt
        ekf.displace(f, scale(UP, -climb * min(1.0, doubt**2 / max(grade**2, 1e-12))), 0.0)
