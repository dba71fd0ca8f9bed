"""Noticing that the vehicle stands still, and learning from it."""

from formerreckoning_ros.core.compiled import Record, compiled
from formerreckoning_ros.core.filter import (
    calibrated_acceleration,
    calibrated_rate,
    correct,
    mean_velocity,
    observe_acceleration,
    observe_rate,
    observe_velocity,
    predicted_variance,
)
from formerreckoning_ros.core.geometry import FORWARD, UP, unit, vector

GATE_SIGMAS = 3.0
SETTLE_S = 0.3  # a body rocks on its springs after a stop
REST_SPEED_NOISE = 0.003  # m/s, averaged over a second
CREEP_SPEED = 0.1  # m/s; slower than this, the estimate does not argue against rest


@compiled
def looks_still(s: Record, c: Record) -> bool:
    """Quiet sensors, and nothing in the filter that speaks against rest.

    Smooth cruising is quiet too, so speed must be plausible; a gentle pull-away is slow and
    quiet, so acceleration and yaw rate must be as well.
    """
    if s.shake[0] > c.still_gyro_shake**2 or s.shake[1] > c.still_accel_shake**2:
        return False
    observe_velocity(s, FORWARD)
    if abs(mean_velocity(s)[0]) > CREEP_SPEED + GATE_SIGMAS * predicted_variance(s) ** 0.5:
        return False
    observe_acceleration(s, c, FORWARD)
    push = calibrated_acceleration(s, c, vector(s.smooth_accel))[0]
    if abs(push) > c.still_accel + GATE_SIGMAS * predicted_variance(s) ** 0.5:
        return False
    observe_rate(s, UP)
    turn = calibrated_rate(s, vector(s.smooth_gyro))[2]
    return abs(turn) <= c.still_rate + GATE_SIGMAS * predicted_variance(s) ** 0.5


@compiled
def is_still(s: Record) -> bool:
    """Whether the vehicle is taken to be at rest."""
    return s.still_s >= SETTLE_S


@compiled
def hold_still(s: Record, c: Record, dt: float) -> None:
    """At rest, tell the filter that velocity and angular rate are zero."""
    s.still_s = s.still_s + dt if looks_still(s, c) else 0.0
    if not is_still(s):
        return
    for axis in range(3):
        observe_velocity(s, unit(axis))
        correct(s, -mean_velocity(s)[axis], REST_SPEED_NOISE**2 / dt, GATE_SIGMAS)
    for axis in range(3):
        before = calibrated_rate(s, vector(s.gyro))
        observe_rate(s, unit(axis))
        correct(s, -s.mean_rate[axis], c.still_rate_noise**2 / dt, GATE_SIGMAS)
        after = calibrated_rate(s, vector(s.gyro))
        for other in range(3):
            s.mean_rate[other] += after[other] - before[other]
