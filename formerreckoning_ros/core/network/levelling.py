"""Telling a vehicle's horizontal acceleration from gravity, with nothing but its IMU.

A small Kalman filter holds the x and y of: what gravity adds to the accelerometer, that sensor's
bias, and the drift that gyro bias gives the first; and then the forward speed. It takes the forward
acceleration for noise, and the side acceleration for speed times yaw rate. What it learns of the
tilt also corrects the speed that it had integrated with the wrong one.
"""

import math

from formerreckoning_ros.core.compiled import Record, compiled, fading, record
from formerreckoning_ros.core.estimate import STANDARD_GRAVITY
from reckoning_common.vectors import Vector

SPEED, SIZE = 6, 7
LEVELLER = record(
    x=(SIZE,),
    covariance=(SIZE, SIZE),
    gain=(SIZE,),
    recent=(2,),
    jolt=(2,),
    yaw_rate=float,
    revised=float,  # what the last block's corrections added to the speed
    age_s=float,
)
START_STD = (0.5, 0.5, 0.1, 0.1, 0.12, 0.12, 1.0)
# The noise below was fitted for the least error of speed changes on the training drives. At a
# quickness of 1 a gentle ramp soon passes for a slope; well below, errors of tilt last longer.
WALK_STD = (0.04, 0.04, 0.001, 0.001, 0.003, 0.003, 0.01)
LEVER_M, SLIP_SHARE = 0.15, 0.1  # the IMU's unknown place, and what a curve's push may be off by
USUAL_SPEED_NOISE = 1500.0  # of the measurement that the speed is small, for each 1 + speed^2


@compiled
def _turn(columns: Record, angle: float, dt: float) -> None:
    """Carry each column, a state, through a turn about z."""
    cos, sin = math.cos(angle), math.sin(angle)
    for k in range(columns.shape[1]):
        x, y = columns[0, k], columns[1, k]
        columns[0, k] = cos * x + sin * y + dt * columns[4, k]
        columns[1, k] = cos * y - sin * x + dt * columns[5, k]
        columns[SPEED, k] -= dt * ((x + columns[0, k]) / 2 + columns[2, k])


@compiled
def _correct(
    g: Record, axis: int, weights: tuple[float, float], value: float, noise: float
) -> None:
    """Measure weights[0] times an axis's gravity and bias, plus weights[1] times the speed."""
    x, p, (offset, speed) = g.x, g.covariance, weights
    for k in range(SIZE):
        g.gain[k] = offset * (p[k, axis] + p[k, 2 + axis]) + speed * p[k, SPEED]
    variance = offset * (g.gain[axis] + g.gain[2 + axis]) + speed * g.gain[SPEED] + noise
    for i in range(SIZE):
        weight = g.gain[i] / variance
        x[i] += weight * value
        for j in range(SIZE):
            p[i, j] -= weight * g.gain[j]


@compiled
def level(
    g: Record, rate: Vector, force: Vector, shake: Record, dt: float, quickness: float
) -> Vector:
    """Return the acceleration, given a block's mean readings and the variance of all six."""
    x, p, turn = g.x, g.covariance, rate[2]
    upright = math.sqrt(max(STANDARD_GRAVITY**2 - x[0] ** 2 - x[1] ** 2, 1.0))
    tipped = (-rate[1] * upright * dt, rate[0] * upright * dt)
    _turn(x[:, None], turn * dt / 2, dt / 2)
    push = (force[0] - x[0] - tipped[0] / 2 - x[2], force[1] - x[1] - tipped[1] / 2 - x[3])
    x[0], x[1], x[SPEED] = x[0] + tipped[0], x[1] + tipped[1], x[SPEED] + force[0] * dt
    _turn(x[:, None], turn * dt / 2, dt / 2)
    started = g.age_s > 0.0
    for k in range(SIZE):
        p[k, k] += (quickness * WALK_STD[k]) ** 2 * dt if started else START_STD[k] ** 2
    _turn(p, turn * dt, dt)
    _turn(p.T, turn * dt, dt)
    p[SPEED, SPEED] += (0.3 * shake[3] + 0.01 * push[0] ** 2) * dt**2
    integrated, swing = x[SPEED], (turn - g.yaw_rate) / dt * started
    for axis in range(2):
        felt = push[axis] - axis * turn * x[SPEED]
        # At first the tilt is unknown, and only as much of a push is clear as exceeds that.
        known = felt * (1.0 - (1.0 - min(2 * g.age_s, 1.0)) / (1.0 + felt**2))
        g.recent[axis] += fading(dt, 1.0) * (known - g.recent[axis])
        g.jolt[axis] += fading(dt, 0.3) * ((known - g.recent[axis]) ** 2 - g.jolt[axis])
        p[axis, axis] += 0.005 * quickness * g.recent[axis] ** 2 + 0.02 * shake[1 - axis] * dt
        noise = g.jolt[axis] + 0.4 * shake[3 + axis] + 7e-4
        if axis:
            noise += LEVER_M**2 * (swing**2 + turn**4) + (SLIP_SHARE * push[1]) ** 2
        _correct(g, axis, (1.0, axis * turn), felt, noise + (0.1 if axis else 0.6) * known**2)
    _correct(g, 0, (0.0, 1.0), -x[SPEED], USUAL_SPEED_NOISE * (1.0 + x[SPEED] ** 2))
    g.age_s, g.yaw_rate, g.revised = g.age_s + dt, turn, x[SPEED] - integrated
    return push[0], push[1], force[2] - upright
