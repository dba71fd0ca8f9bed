"""The pace: the speed at which a robot's published pose travels.

A cheap, shaken IMU gives the filter a poor speed. So on a robot the position integral and the twist
take the wheels' speed while those are trusted, and otherwise the robot network's. The filter never
hears of that network, so the prompts that it was trained on are the very ones it meets. Its error
is a Gauss-Markov state that no measurement touches, and the pose covariance grows with it.
"""

import math

from formerreckoning_ros.core.compiled import Record, compiled
from formerreckoning_ros.core.filter import base_velocity, integrate, to_odom
from formerreckoning_ros.core.geometry import Vector, add, store, subtract, vector
from formerreckoning_ros.core.standstill import is_still
from formerreckoning_ros.core.state import PACE_ERROR, POSITION, RISE, SIZE, WHEEL_SCALE
from formerreckoning_ros.core.wheels import wheels_trusted

# Chosen on simulated robots, so that about 95 % of errors lie inside the 95 % region.
LASTING_ERROR_S = 60.0
FLEETING_ERROR_S = 2.0
SLIDE_PER_SPEED, SLIDE_PER_TURN_M = 0.03, 0.05  # over a second
WHEEL_SHARE_STD, WHEEL_LAG_S = 0.01, 0.05


@compiled
def is_parked(s: Record) -> bool:
    """Whether the published pose stands still."""
    return is_still(s) and not s.pace_rolling


@compiled
def forget_pace(s: Record) -> None:
    """Drop what was worked out from a filter that has gone wrong."""
    s.pace = s.block_change = s.block_speed = s.held_speed = s.smooth_push = 0.0
    s.recent_change[0] = s.recent_change[1] = s.network_pace[0] = 0.0
    s.wheel_used = 0


@compiled
def choose_pace(s: Record, c: Record, change: float) -> None:
    """Take the wheels' speed, or the network's and what the accelerometer has felt since."""
    if wheels_trusted(s, c):
        s.pace, s.pace_rolling = s.wheel[0] / (1.0 + s.x[WHEEL_SCALE]), 0
        unsure = s.covariance[WHEEL_SCALE, WHEEL_SCALE] + WHEEL_SHARE_STD**2
        late = WHEEL_LAG_S * s.recent_change[0]
        s.pace_std = math.sqrt(unsure * s.pace**2 + late**2 + s.wheel_scatter[0] + 1e-6)
        store(s.pace_per_error, (0.0, -s.pace))
    else:
        speed, s.pace_std, halted = vector(s.network_pace)
        if s.pace_answered:
            s.pace, s.pace_rolling = (speed, 1) if halted < 0.0 else (0.0, 0)
        s.pace_rolling &= s.pace_std > 0.0
        s.pace += change
        store(s.pace_per_error, (0.0 if is_parked(s) else s.pace_std, 0.0))
    s.pace = 0.0 if is_parked(s) else min(max(s.pace, -c.max_speed), c.max_speed)
    s.pace_answered, s.paced = 0, s.pace_std > 0.0


@compiled
def travel(s: Record, c: Record, rate: Vector, force: Vector, dt: float) -> None:
    """Integrate the IMU over dt. If there is a pace, base_link moves straight ahead at it."""
    if not ((c.cruise_drift and c.use_constraints) or s.pace_wanted):
        integrate(s, c, rate, force, dt)
        return
    base = subtract(vector(s.position), to_odom(s, vector(s.lever_arm)))
    before = base_velocity(s, vector(s.rate))[0]
    integrate(s, c, rate, force, dt)
    change = base_velocity(s, rate)[0] - before
    s.block_change += change
    s.block_s += dt
    choose_pace(s, c, change)
    if s.paced:
        store(s.pace_velocity, to_odom(s, (s.pace, 0.0, s.x[RISE] * s.pace)))
        base = add(base, vector(s.pace_velocity), dt)
        store(s.position, add(base, to_odom(s, vector(s.lever_arm)), 1.0))


@compiled
def add_pace_noise(s: Record, dt: float) -> None:
    """Renew the lasting part of the pace's error, and add the fleeting part to the position."""
    p = s.covariance
    if s.pace_wanted:
        kept = math.exp(-dt / LASTING_ERROR_S)
        for i in range(SIZE):
            p[i, PACE_ERROR] = p[PACE_ERROR, i] = kept * p[i, PACE_ERROR]
        p[PACE_ERROR, PACE_ERROR] = 1.0
    if not is_parked(s):
        sliding = (SLIDE_PER_SPEED * s.pace) ** 2 + (SLIDE_PER_TURN_M * s.mean_rate[2]) ** 2
        for i in range(POSITION, POSITION + 3):
            p[i, i] += (FLEETING_ERROR_S * s.pace_std**2 + sliding) * dt
