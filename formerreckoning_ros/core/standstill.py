"""Noticing that the vehicle stands still, and learning from it."""

import math

from formerreckoning_ros.core.compiled import Record, compiled
from formerreckoning_ros.core.cruise import doubt_speed
from formerreckoning_ros.core.filter import (
    add_motion_noise,
    calibrated_acceleration,
    calibrated_rate,
    correct,
    forget,
    mean_velocity,
    observe_acceleration,
    observe_rate,
    observe_velocity,
    predicted_variance,
)
from formerreckoning_ros.core.geometry import FORWARD, UP, ZERO, unit, vector
from formerreckoning_ros.core.state import GYRO_BIAS, SMOOTHING_S
from formerreckoning_ros.core.vibration import WHITE_WEIGHT
from formerreckoning_ros.core.wheels import wheels_stand, wheels_trusted

GATE_SIGMAS = 3.0
SETTLE_S = 0.3  # a body rocks on its springs after a stop
REST_SPEED_NOISE = 0.003  # m/s, averaged over a second
DOUBT_S = 2.0  # of evident rest, before the filter's tilt and gyro bias are the ones to doubt
CALM_RATIO = 2.2  # of the shake to its floor, at most; and of rolling to rest, at least:
STOP_RATIO = 6.0
FEW_SAMPLES_HZ = 60.0
STARTING_S = 3.0  # most runs begin at rest
LONG_CALM_S = 20.0
KNOWN_BIAS = 0.003  # rad/s; later, a calm turn faster than this is a turn until rest is evident


@compiled
def is_calm(s: Record, c: Record) -> bool:
    """Whether the sensors are as quiet as at rest."""
    calm = s.shake[0] <= c.still_gyro_shake**2 and s.shake[1] <= c.still_accel_shake**2
    if c.vibration_noise:
        # A slow IMU's shake is a mean of few samples, and must not end a standstill by chance.
        ratio = CALM_RATIO + is_still(s) * (0.5 + FEW_SAMPLES_HZ * s.period_s)
        for k in range(2):
            calm &= s.shake[k] < ratio * s.least_shake[k]
    return calm


@compiled
def smoothed_noise(s: Record, c: Record, sensor: int) -> float:
    """The variance of one axis of the smoothed gyro (0) or accelerometer (1) at rest."""
    return c.vibration_noise * s.least_shake[sensor] / 3 * s.period_s / SMOOTHING_S


@compiled
def could_be_bias(s: Record, c: Record) -> bool:
    """Whether a gyro of this kind might read such a yaw rate at rest."""
    return abs(s.smooth_gyro[2] - c.gyro_bias[2]) <= GATE_SIGMAS * c.gyro_bias_std


@compiled
def agrees_with_rest(s: Record, c: Record) -> bool:
    """Whether nothing in the filter speaks against rest.

    Smooth cruising is quiet too, so speed must be plausible; a gentle pull-away is slow and
    quiet, so acceleration and yaw rate must be as well.
    """
    observe_velocity(s, FORWARD)
    if abs(mean_velocity(s)[0]) > c.still_speed + GATE_SIGMAS * predicted_variance(s) ** 0.5:
        return False
    observe_acceleration(s, c, FORWARD)
    push = calibrated_acceleration(s, c, vector(s.smooth_accel))[0]
    spread = math.sqrt(predicted_variance(s) + smoothed_noise(s, c, 1))
    if abs(push) > c.still_accel + GATE_SIGMAS * spread:
        return False
    observe_rate(s, UP)
    turn = calibrated_rate(s, vector(s.smooth_gyro))[2]
    unsure = predicted_variance(s)
    if c.vibration_noise and s.restless_s > LONG_CALM_S and could_be_bias(s, c):
        # No robot turns on the spot this slowly and smoothly for so long: the bias has changed.
        forget(s, GYRO_BIAS + 2, 1, max(abs(turn), c.still_rate))
        unsure = turn**2
    elif c.vibration_noise and s.samples * s.period_s > STARTING_S and not rest_is_evident(s, c):
        unsure = min(unsure, KNOWN_BIAS**2)
    spread = math.sqrt(unsure + smoothed_noise(s, c, 0))
    return abs(turn) <= c.still_rate + GATE_SIGMAS * spread


@compiled
def rest_is_evident(s: Record, c: Record) -> bool:
    """Whether rest shows without the filter: the wheels stand, or the shaking has died away."""
    if not could_be_bias(s, c):
        return False
    if wheels_trusted(s, c):
        return wheels_stand(s)
    jolts = s.roughness[3] + s.roughness[4] + s.roughness[5]
    return c.vibration_noise > 0.0 and s.peak_roughness > STOP_RATIO * max(jolts, s.least_shake[1])


@compiled
def doubt_the_filter(s: Record, c: Record) -> None:
    """Make room for the errors that would explain why the filter does not see this rest."""
    doubt_speed(s, mean_velocity(s)[0])
    if s.evident_s > DOUBT_S:
        tilt = calibrated_acceleration(s, c, vector(s.smooth_accel))[0] / c.gravity
        add_motion_noise(s, (0.0, tilt**2, 0.0), ZERO)
        turn = abs(calibrated_rate(s, vector(s.smooth_gyro))[2])
        if turn > c.still_rate:
            forget(s, GYRO_BIAS + 2, 1, turn)


@compiled
def is_still(s: Record) -> bool:
    """Whether the filter takes the vehicle to be at rest."""
    return s.still_s >= SETTLE_S


@compiled
def hold_still(s: Record, c: Record, dt: float) -> None:
    """At rest, tell the filter that velocity and angular rate are zero."""
    calm = is_calm(s, c)
    if wheels_trusted(s, c):
        calm = wheels_stand(s) and (calm or s.standing_s > DOUBT_S)
    s.standing_s = s.standing_s + dt if wheels_stand(s) else 0.0
    s.calm_s = s.calm_s + dt if calm else 0.0
    still = calm and agrees_with_rest(s, c)
    s.evident_s = s.evident_s + dt if calm and not still and rest_is_evident(s, c) else 0.0
    if s.evident_s > SETTLE_S and not is_still(s):
        doubt_the_filter(s, c)
    s.still_s = s.still_s + dt if still else 0.0
    s.restless_s = s.restless_s + dt if calm and not is_still(s) else 0.0
    if not is_still(s):
        return
    for axis in range(3):
        observe_velocity(s, unit(axis))
        correct(s, -mean_velocity(s)[axis], REST_SPEED_NOISE**2 / dt, GATE_SIGMAS)
    rate_noise = c.still_rate_noise**2 + c.vibration_noise * WHITE_WEIGHT * s.shake[0] * s.period_s
    for axis in range(3):
        before = calibrated_rate(s, vector(s.gyro))
        observe_rate(s, unit(axis))
        correct(s, -s.mean_rate[axis], rate_noise / dt, GATE_SIGMAS)
        after = calibrated_rate(s, vector(s.gyro))
        for other in range(3):
            s.mean_rate[other] += after[other] - before[other]
