"""Telling a vehicle's horizontal acceleration from gravity, with nothing but its IMU.

A small Kalman filter holds the x and y of: what gravity adds to the accelerometer, that sensor's
bias, and the drift that gyro bias gives the first. It takes the acceleration for noise.
"""

import math

from formerreckoning_ros.core.compiled import Record, compiled, fading, record
from formerreckoning_ros.core.estimate import STANDARD_GRAVITY
from formerreckoning_ros.core.geometry import Vector

LEVELLER = record(x=(6,), covariance=(6, 6), gain=(6,), recent=(2,), jolt=(2,), age_s=float)
START_STD = (0.5, 0.5, 0.1, 0.1, 0.12, 0.12)
# The noise below was fitted for the least error of speed changes on the training drives. At a
# quickness of 1 a gentle ramp soon passes for a slope; well below, errors of tilt last longer.
WALK_STD = (0.04, 0.04, 0.001, 0.001, 0.003, 0.003)


@compiled
def _turn(columns: Record, angle: float, dt: float) -> None:
    """Carry each column, a state, through a turn about z."""
    cos, sin = math.cos(angle), math.sin(angle)
    for k in range(columns.shape[1]):
        x, y = columns[0, k], columns[1, k]
        columns[0, k] = cos * x + sin * y + dt * columns[4, k]
        columns[1, k] = cos * y - sin * x + dt * columns[5, k]


@compiled
def level(
    g: Record, rate: Vector, force: Vector, shake: Record, dt: float, quickness: float
) -> Vector:
    """Return the acceleration, given a block's mean readings and the variance of all six."""
    x, p = g.x, g.covariance
    upright = math.sqrt(max(STANDARD_GRAVITY**2 - x[0] ** 2 - x[1] ** 2, 1.0))
    tipped = (-rate[1] * upright * dt, rate[0] * upright * dt)
    _turn(x[:, None], rate[2] * dt / 2, dt / 2)
    push = (force[0] - x[0] - tipped[0] / 2 - x[2], force[1] - x[1] - tipped[1] / 2 - x[3])
    x[0], x[1] = x[0] + tipped[0], x[1] + tipped[1]
    _turn(x[:, None], rate[2] * dt / 2, dt / 2)
    _turn(p, rate[2] * dt, dt)
    _turn(p.T, rate[2] * dt, dt)
    started = g.age_s > 0.0
    for k in range(6):
        p[k, k] += (quickness * WALK_STD[k]) ** 2 * dt if started else START_STD[k] ** 2
    for axis in range(2):
        known = min(2 * g.age_s, 1.0) * push[axis]
        g.recent[axis] += fading(dt, 1.0) * (known - g.recent[axis])
        g.jolt[axis] += fading(dt, 0.3) * ((known - g.recent[axis]) ** 2 - g.jolt[axis])
        p[axis, axis] += 0.005 * quickness * g.recent[axis] ** 2 + 0.02 * shake[1 - axis] * dt
        noise = g.jolt[axis] + 0.6 * known**2 + 0.4 * shake[3 + axis] + 7e-4
        for k in range(6):
            g.gain[k] = p[k, axis] + p[k, 2 + axis]
        variance = g.gain[axis] + g.gain[2 + axis] + noise + 160 * axis * rate[2] ** 2
        for i in range(6):
            x[i] += g.gain[i] * push[axis] / variance
            for j in range(6):
                p[i, j] -= g.gain[i] * g.gain[j] / variance
    g.age_s += dt
    return push[0] * started, push[1] * started, force[2] - upright
