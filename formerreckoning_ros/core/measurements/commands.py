"""Velocity commands: the speed that the robot was told to drive, unless the IMU shows otherwise.

A base stops when its commands do. A robot that is told nothing may still be pushed, or driven by
a joystick, so a command to stand counts only for as long as a stop takes.
"""

import math

from formerreckoning_ros.core import ekf, twists
from formerreckoning_ros.core.compiled import Record, compiled, fading, record
from formerreckoning_ros.core.measurements import reported_speed
from formerreckoning_ros.core.measurements.claim import COMMANDS, MOVING, STILL, UNKNOWN, Claim
from formerreckoning_ros.core.measurements.reported_speed import (
    LONGEST_DOUBT_S,
    REPORTED_SPEED,
    Kind,
)
from reckoning_common.vectors import ZERO, blend, norm, store, vector

KIND = Kind(
    ekf.COMMAND_ERROR,
    lasting_share=0.06,
    noise_mps=0.004,
    leads=True,
    response_s=0.6,
    transient_share=0.15,
)
MOTOR_LAG_S, STOPPING_S = 0.1, 2.5

COMMAND = record(report=REPORTED_SPEED, expected=(3,), counts_for_s=float)


@compiled
def correct(
    m: Record,
    q: Record,
    f: Record,
    c: Record,
    v: Record,
    now: float,
    stands: bool,
    above: Claim,
    dt: float,
) -> Claim:
    """Correct the filter with the command in force, unless a source `above` is trusted."""
    r = m.report
    fresh = twists.take_due(q, c, now)
    told = (
        (q.twist[0], q.twist[1] if math.isfinite(q.twist[1]) else 0.0, q.twist[2])
        if fresh
        else ZERO
    )
    if not q.used:
        return above
    m.counts_for_s = STOPPING_S if norm(told) > 0.0 else m.counts_for_s - dt
    store(m.expected, blend(vector(m.expected), told, fading(dt, MOTOR_LAG_S)))
    reported_speed.learn(r, f, c, v, m.expected[0], m.expected[1], dt)
    if m.counts_for_s <= 0.0:
        r.trusted_s, r.doubted_s, r.owed = (
            LONGEST_DOUBT_S,
            0.0,
            0.0,
        )  # The next command is tested like any other.
        return above
    if not reported_speed.agrees(r, f, c, KIND, stands, dt) or above.rank:
        return above
    reported_speed.apply(r, f, c, v, KIND, dt)
    travel = MOVING if told[0] or told[2] else STILL
    turn = MOVING if told[1] else UNKNOWN
    return Claim(COMMANDS, travel, turn, m.expected[2] / (1.0 + r.speed.excess))
