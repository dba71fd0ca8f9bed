"""Wheel odometry: followed at any speed, unless the IMU shows that it slips or sticks."""

import math

from formerreckoning_ros.core import ekf, twists
from formerreckoning_ros.core.compiled import Record, compiled, fading, record
from formerreckoning_ros.core.measurements import reported_speed
from formerreckoning_ros.core.measurements.claim import (
    MOVING,
    NOBODY,
    STILL,
    UNKNOWN,
    WHEELS,
    Claim,
)
from formerreckoning_ros.core.measurements.reported_speed import (
    LONGEST_DOUBT_S,
    REPORTED_SPEED,
    Kind,
)
from formerreckoning_ros.core.vibration import rattle
from reckoning_common.vectors import Vector, vector

KIND = Kind(
    ekf.WHEEL_ERROR,
    lasting_share=0.025,
    noise_mps=0.002,
    leads=False,
    response_s=0.15,
    transient_share=0.25,
)
LEAST_MOTION = (0.002, 0.004)  # m/s and rad/s
BLOCKED_SHARE, BLOCKED_RATE, BLOCKED_AFTER_S = 0.35, 0.15, 0.5

WHEEL_ODOMETRY = record(
    report=REPORTED_SPEED,
    last=(2,),  # speed and yaw rate
    smooth=(2,),
    jitter=(2,),  # their mean change from step to step
    blocked=int,
    from_pose=int,
    fastest=float,
)


@compiled
def twist(w: Record, q: Record) -> Vector:
    """The twist in force in the queue `q`, freed of its gain errors."""
    return reported_speed.calibrated(w.report, vector(q.twist))


@compiled
def _motion(w: Record, k: int, value: float, dt: float) -> int:
    """Whether a reading is zero, but for the wheels' own noise."""
    if not math.isfinite(value):
        return UNKNOWN
    w.jitter[k] += fading(dt, 1.0) * (
        min(abs(value - w.last[k]), 2 * w.jitter[k] + 0.002) - w.jitter[k]
    )
    w.smooth[k] += fading(dt, 0.2) * (value - w.smooth[k])
    zero, w.last[k] = value == 0.0 and w.last[k] == 0.0, value
    least = LEAST_MOTION[k] + w.jitter[k]
    return STILL if zero or (abs(w.smooth[k]) < least and abs(value) < 3 * least) else MOVING


@compiled
def correct(
    w: Record, q: Record, f: Record, c: Record, v: Record, now: float, stands: bool, dt: float
) -> Claim:
    """Correct the filter with the wheel odometry that is due. `v` is the vibration."""
    r = w.report
    if not twists.take_due(q, c, now):
        reported_speed.lapse(r)
        return Claim(NOBODY, UNKNOWN, UNKNOWN, 0.0)
    if 0 < q.first_from_pose < q.read and not w.from_pose:
        w.from_pose = 1
        reported_speed.amend(r, f, q.missed)
    reported_speed.learn(r, f, c, v, q.twist[0], q.twist[1], dt)
    speed, yaw_rate, side = twist(w, q)
    travel = MOVING if abs(side) > 5 * LEAST_MOTION[0] else _motion(w, 0, speed, dt)
    turn = _motion(w, 1, yaw_rate, dt)
    if reported_speed.agrees(r, f, c, KIND, stands or w.blocked, dt):
        reported_speed.apply(r, f, c, v, KIND, dt)
        w.fastest, w.blocked = max(w.fastest, math.hypot(speed, side)), 0
        return Claim(WHEELS, travel, turn, side)
    # Wheels that spin against a wall shake the robot as driving does, so nothing else would tell.
    felt = ekf.mean_velocity(f)[0]
    halted = abs(felt) < BLOCKED_SHARE * abs(speed) and abs(f.mean_rate[2]) < BLOCKED_RATE
    # Wheels that have just sped up may be slipping under a robot that is pulling away.
    halted &= w.blocked or abs(speed - r.slow) < BLOCKED_SHARE * abs(speed) / 2
    w.blocked = (
        halted and r.decisive and r.patience_s == LONGEST_DOUBT_S and r.doubted_s > BLOCKED_AFTER_S
    )
    if not w.blocked:  # For a moment the accelerometer knows better than any other source.
        return Claim(WHEELS if r.doubted_s <= BLOCKED_AFTER_S else NOBODY, UNKNOWN, UNKNOWN, 0.0)
    predicted = ekf.observe_speed(f, KIND.error, 0.0)
    ekf.correct(f, -predicted, ((7 * KIND.noise_mps) ** 2 + rattle(v, c)) / dt, ekf.movable(c))
    return Claim(WHEELS, UNKNOWN, UNKNOWN, 0.0)
