"""Moving on without the IMU: on an arc across a short gap, and by the wheels through any other."""

import math

from formerreckoning_ros.core import ekf
from formerreckoning_ros.core.compiled import Record, compiled, record
from formerreckoning_ros.core.ekf import ATTITUDE, POSITION, SIZE
from formerreckoning_ros.core.vibration import SMOOTHING_S
from reckoning_common.vectors import (
    FORWARD,
    UP,
    ZERO,
    Vector,
    add,
    blend,
    cross,
    exp,
    heading,
    norm,
    quaternion,
    rotate,
    scale,
    store,
    vector,
)

SWAY_S = 0.1  # how long a roll or pitch rate persists on a suspension that bounces at 1-2 Hz
# What a gap of one second hides, for a robot and a car (from the gaps in KITTI's training drives)
TILT_RAD, TURN_RAD, SPEED_MPS = (0.01, 0.03), (0.2, 0.02), (0.4, 1.2)
WHEEL_SHARE_STD, WHEEL_TURN_STD, VEER_RAD_PER_M = 0.03, 0.1, 0.02
LONGEST_DOUBT_S = 60.0

GAP = record(
    length_s=float,  # of the last gap, until it has been bent
    since_s=float,
    slope_before=float,  # of the yaw rate
    rate_after=float,
    blind_s=float,  # for how long the pose has moved without the IMU
)


@compiled
def arc(g: Record, f: Record, c: Record, t: Record, smooth: Record) -> tuple[Vector, float]:
    """The angular rate and forward acceleration between the samples around a gap."""
    brief = SWAY_S / (SWAY_S + t.dt)
    rate = ekf.calibrated_rate(f, blend(vector(t.before), vector(t.reading), 0.5))
    # One accelerometer sample is mostly vibration; the smoothed value before the gap is not.
    push = ekf.calibrated_acceleration(f, c, blend(vector(smooth, 3), vector(t.reading, 3), 0.3))
    g.length_s, g.since_s = t.dt * (c.car and t.dt > 2 * SMOOTHING_S), -t.dt
    g.slope_before, g.rate_after = (t.before[2] - smooth[2]) / SMOOTHING_S, t.reading[2]
    return (brief * rate[0], brief * rate[1], rate[2]), push[0]


@compiled
def coasting_force(f: Record, c: Record, rate: Vector, push: float) -> Vector:
    """The specific force that keeps the velocity turning with the body."""
    turning = cross(rate, ekf.to_body(f, vector(f.velocity)))
    return add(add(turning, FORWARD, push), ekf.to_body(f, UP), c.gravity)


@compiled
def add_noise(f: Record, c: Record, gap_s: float, share: float) -> None:
    """Add a share of the uncertainty that a gap leaves."""
    tilt = share * TILT_RAD[c.car] ** 2 * gap_s**2 / (SWAY_S + gap_s)
    turn = share * min(TURN_RAD[c.car] * gap_s**2, math.pi) ** 2
    speed = share * (SPEED_MPS[c.car] * gap_s) ** 2
    ekf.add_motion_noise(f, (tilt, tilt, turn), (speed, speed / 4, speed / 4))


@compiled
def bend(g: Record, f: Record, yaw_rate: float, dt: float) -> None:
    """Once the yaw rate's slope after a car's gap is known, replace the straight line by a cubic.

    Drivers steer smoothly, so this finds most of a turn's peak that fell into the gap.
    """
    g.since_s += dt
    if g.length_s == 0.0 or g.since_s < SMOOTHING_S + 1e-3:
        return
    slope_after = (yaw_rate - g.rate_after) / g.since_s
    for i in range(SIZE):
        f.gain[i] = 0.0
    f.gain[ATTITUDE + 2] = 1.0
    store(f.gain, scale(cross(UP, vector(f.velocity)), g.length_s / 2), POSITION)
    ekf.shift(f, g.length_s**2 * (g.slope_before - slope_after) / 12, 0.0, ekf.EVERYTHING)
    g.length_s = 0.0


@compiled
def dead_reckon(g: Record, f: Record, twist: Vector, dt: float) -> None:
    """Move on the level at a forward speed, yaw rate and side speed."""
    ahead = exp(scale(UP, heading(quaternion(f.attitude)) + twist[1] * dt / 2))
    velocity, p = rotate(ahead, (twist[0], twist[2], 0.0)), f.covariance
    ekf.displace(f, scale(velocity, dt), twist[1] * dt)
    store(f.rate, (0.0, 0.0, twist[1]))
    store(f.acceleration, ZERO)
    swing = cross(vector(f.rate), vector(f.lever_arm))
    store(f.velocity, ekf.to_odom(f, add((twist[0], twist[2], 0.0), swing, 1.0)))
    g.blind_s, f.side_speed = g.blind_s + dt, twist[2]
    ekf.let_position_drift(f, ATTITUDE + 2, scale(cross(UP, velocity), dt))
    veer = WHEEL_TURN_STD * abs(twist[1]) + VEER_RAD_PER_M * norm(velocity)
    p[ATTITUDE + 2, ATTITUDE + 2] += 2 * veer**2 * min(g.blind_s, LONGEST_DOUBT_S) * dt
    ekf.doubt_position(f, WHEEL_SHARE_STD * norm(velocity), g.blind_s, dt)


@compiled
def resume(g: Record, f: Record, c: Record, unseen_s: float) -> None:
    """Allow for what changed while the IMU was away, or in what seemed a step of the clock."""
    if g.blind_s or unseen_s:
        tilt, speed = TILT_RAD[c.car] ** 2 * min(g.blind_s + unseen_s, 25.0), SPEED_MPS[c.car] ** 2
        moving = min(norm(vector(f.velocity)), 1.0)
        ekf.add_motion_noise(f, scale((tilt, tilt, 0.0), moving), (moving * speed, 0.0, 0.0))
        unseen_s = min(unseen_s, LONGEST_DOUBT_S)
        ekf.doubt_position(f, norm(vector(f.velocity)), unseen_s, unseen_s / 2)
        g.blind_s = 0.0
