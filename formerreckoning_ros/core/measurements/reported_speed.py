"""A speed that the robot reports, by its wheels or as a command, and its test against the IMU.

Slip, a stuck wheel, a wall or a joystick show as a change of speed that the accelerometer did not
feel, or as a turn that the gyro did not. The report is then left out until the two agree again.
"""

import math
from typing import NamedTuple

from formerreckoning_ros.core import ekf
from formerreckoning_ros.core.compiled import Record, compiled, fading, record
from formerreckoning_ros.core.measurements import response
from formerreckoning_ros.core.measurements.response import FELT, REPORTED, RESPONSE
from formerreckoning_ros.core.vibration import ACCEL, rattle
from reckoning_common.vectors import FORWARD, Vector, scale, store, vector


class Kind(NamedTuple):
    """How far a kind of report may be from the truth."""

    error: int  # the filter's state for its lasting error
    lasting_share: float  # of the speed
    noise_mps: float  # over a second
    leads: bool  # whether it changes before the motion does
    response_s: float  # by which it may lead or lag, beyond its learned delay
    transient_share: float  # of what it changed in that time, as further noise over a second


LASTING_S = 600.0
# Beyond what the length of gravity shows of it: at least, and for each m/s^2 of vibration. The
# Warthog's drives show 5 to 12 %.
ACCEL_GAIN_ERROR = (0.003, 0.06)
# Chosen on simulated robots and the training fleet.
GATE_SIGMAS, DECISIVE = 3.5, 1.5
LEAST_ALLOWED_MPS = (0.02, 1.0)  # for a robot, and for a car, whose speedometer is coarse and slow
SPEED_SHARE, SHAKE_S = 0.05, 0.1  # further, of the speed and of the vibration
TURN_ALLOWANCE = (0.08, 1.0)  # rad/s, and a share of the yaw rate
LONGEST_DOUBT_S = 6.0  # after that the IMU's own speed is too poor to call the report wrong
CREEP_SHARE, RATTLE_SHARE = 0.002, 0.2  # further noise: of the speed, and of the mounting's rattle
RETURN_SHARE = 0.35  # of the largest disagreement
LONGEST_LAG_S, REPAY_S = 0.3, 2.0
STOPPED_SHARE, MISLED_TILT = 0.5, 0.005
SUDDEN, TURN, GRADUAL = range(3)  # kinds of disagreement
UNFELT_SHARE = 0.4  # of a change of speed, which gain and delay may explain
SCATTER_S, PULL_S = 5.0, 1.2

REPORTED_SPEED = record(
    usual_delay_s=float,  # expected of the report, until it shows another
    speed=RESPONSE,
    turn=RESPONSE,
    lagged=(2,),  # speed and yaw rate over the last `response_s`
    slack=(2,),  # fading peak of how far they, or the IMU's, have just changed
    slow=float,  # the speed over the last PULL_S
    scatter=(3,),  # usual square of each kind of disagreement with the IMU
    scatter_s=(3,),
    owed=float,  # distance reported, less that travelled
    doubted_from=(2,),  # that, and the speed, as the doubt began
    pull=float,  # the speed that recent corrections have added
    trusted_s=float,
    shake=float,  # of the accelerometer while driving
    doubted_s=float,
    patience_s=float,
    peak=float,  # disagreement of speed, in this spell of doubt
    decisive=int,  # whether that is far beyond chance
    rejected=int,
)


@compiled
def calibrated(r: Record, twist: Vector) -> Vector:
    """Forward speed, yaw rate and side speed, freed of their gain errors."""
    speed, yaw_rate, side = twist
    gain = 1.0 + r.speed.excess
    return speed / gain, yaw_rate / (1.0 + r.turn.excess), side / gain


@compiled
def learn(
    r: Record, f: Record, c: Record, v: Record, speed: float, yaw_rate: float, dt: float
) -> None:
    """Learn gain and delay from one filter step."""
    felt = f.free_speed + f.velocity_lag[0]
    r.shake = max(r.shake * (1.0 - fading(dt, 20.0) * (speed != 0.0)), v.usual[ACCEL])
    shown = f.x[ekf.ACCEL_BIAS + 2] / c.gravity
    margin = ACCEL_GAIN_ERROR[0] + ACCEL_GAIN_ERROR[1] * math.sqrt(r.shake)
    rival = (min(shown, 0.0) - margin, max(shown, 0.0) + margin)
    if not r.speed.steps:
        response.expect(r.speed, r.usual_delay_s / dt)
        response.expect(r.turn, r.usual_delay_s / dt)
    response.learn(r.speed, speed, felt, dt, r.trusted_s > 0.0, rival)
    if math.isfinite(yaw_rate):
        response.learn(r.turn, yaw_rate, f.mean_rate[2], dt, r.trusted_s > 0.0, (0.0, 0.0))


@compiled
def observe(r: Record, f: Record) -> float:
    """Set up the measurement and return its residual. A late report tells of a past speed."""
    speed = response.reported(r.speed)
    since = response.past(r.speed, FELT, 0) - response.past(r.speed, FELT, r.speed.delay)
    ekf.observe_velocity(f, FORWARD)
    return speed + since - ekf.mean_velocity(f)[0]


@compiled
def _exceeds(
    r: Record, k: int, residual: float, allowed: float, variance: float, dt: float
) -> float:
    """A disagreement over what is allowed, given how much the two usually disagree."""
    untimed = 1.0 / (1.0 + r.speed.sums[0])  # until its delay has been seen a few times
    allowed += r.slack[k % 2] * (1.0 + untimed) + GATE_SIGMAS * math.sqrt(variance + r.scatter[k])
    # Rest says nothing of how the two differ on the move, and nor does slip.
    moving = abs(response.past(r.speed, REPORTED, 0)) > 0.005 and not r.doubted_s
    if moving or (k == TURN and abs(response.past(r.turn, FELT, 0)) > TURN_ALLOWANCE[0]):
        r.scatter_s[k] = min(r.scatter_s[k] + dt, SCATTER_S)
        usual = min(residual**2, 4 * r.scatter[k] + 1e-4)
        r.scatter[k] += fading(dt, 0.2 + r.scatter_s[k]) * (usual - r.scatter[k])
    return abs(residual) / allowed


@compiled
def _owe(r: Record, f: Record, dt: float) -> None:
    speed = response.past(r.speed, REPORTED, 0) / (1.0 + r.speed.excess)
    r.owed += (speed - ekf.mean_velocity(f)[0]) * dt


@compiled
def agrees(r: Record, f: Record, c: Record, kind: Kind, stands: bool, dt: float) -> bool:
    """Whether the IMU lets the report be used now. While it `stands`, doubt does not run out."""
    speed, yaw_rate = response.reported(r.speed), response.reported(r.turn)
    felt = (response.past(r.speed, FELT, r.speed.delay), response.past(r.turn, FELT, r.turn.delay))
    for k, value in enumerate((speed, yaw_rate) if kind.leads else felt):
        r.lagged[k] += fading(dt, kind.response_s) * (value - r.lagged[k])
        r.slack[k] = max(r.slack[k] * (1 - fading(dt, kind.response_s)), abs(value - r.lagged[k]))
    residual = observe(r, f)
    variance = ekf.predicted_variance(f)
    own = ekf.mean_velocity(f)[0]
    if not (r.trusted_s or r.doubted_s):  # It has just begun, and knows best.
        r.owed = -r.speed.delay * dt * speed
        ekf.doubt_speed(f, 3 * residual)
        r.trusted_s = dt
        return True
    veering = False
    if r.turn.steps:
        allowed = TURN_ALLOWANCE[0] + TURN_ALLOWANCE[1] * abs(felt[1])
        bias = f.covariance[ekf.GYRO_BIAS + 2, ekf.GYRO_BIAS + 2]
        veering = _exceeds(r, TURN, yaw_rate - felt[1], allowed, bias, dt) > 1.0
    allowed = LEAST_ALLOWED_MPS[c.car] + SPEED_SHARE * abs(speed)
    allowed += SHAKE_S * math.sqrt(r.shake) * (1.5 - r.scatter_s[SUDDEN] / SCATTER_S)
    excess = _exceeds(r, SUDDEN, residual, allowed, 0.0 if r.doubted_s else variance, dt)
    r.slow += fading(dt, PULL_S) * (speed - r.slow)
    allowed += UNFELT_SHARE * abs(speed - r.slow)
    gradual = _exceeds(r, GRADUAL, residual + r.pull, allowed, variance, dt)
    # Over seconds a shaken IMU drifts too, so it is believed only if it says the robot stopped.
    gradual *= not r.doubted_s and (own - r.pull) * speed < STOPPED_SHARE * speed**2
    if r.doubted_s:
        r.peak = max(r.peak, abs(residual))
        r.decisive |= r.doubted_s < 1.0 and (excess > DECISIVE or veering)
        back = excess < 0.6 or abs(residual) < max(RETURN_SHARE * r.peak, math.sqrt(variance))
        if not veering and (back or (r.doubted_s > r.patience_s and not stands)):
            ekf.doubt_speed(f, 3 * residual)
            # Only clear slip cancels a distance, and not what a late or early report explains.
            most = LONGEST_LAG_S * abs(own - r.doubted_from[1]) if r.decisive or stands else 2.0
            r.owed = r.doubted_from[0] + min(max(r.owed - r.doubted_from[0], -most), most)
            r.doubted_s = 0.0
    elif veering or excess > 1.0 or gradual > 1.0:
        r.pull *= gradual > 0.7
        ekf.change_speed(f, -r.pull)  # The report had already begun to mislead the filter.
        ekf.add_motion_noise(f, (0.0, MISLED_TILT**2, 0.0), ((r.pull / 4) ** 2, 0.0, 0.0))
        store(r.doubted_from, (r.owed, own - r.pull))
        # After a short spell of trust, that spell may have been the mistake.
        r.patience_s = min(LONGEST_DOUBT_S, 1.0 + r.trusted_s)
        r.doubted_s, r.peak, r.decisive, r.pull = 1e-9, abs(residual + r.pull), 0, 0.0
    if r.doubted_s:
        _owe(r, f, dt)
        r.doubted_s, r.trusted_s, r.rejected = r.doubted_s + dt, 0.0, r.rejected + 1
        return False
    r.trusted_s += dt
    return True


@compiled
def apply(r: Record, f: Record, c: Record, v: Record, kind: Kind, dt: float) -> None:
    """Correct the filter with the report. Its lasting error only widens the covariance."""
    before = ekf.mean_velocity(f)[0]
    noise = (
        kind.noise_mps**2
        + (CREEP_SHARE * before) ** 2
        + RATTLE_SHARE * rattle(v, c)
        + (kind.transient_share * r.slack[0]) ** 2
    )
    # While the speed changes, a disagreement is the report's timing, and must not become tilt.
    ekf.doubt_speed(f, r.slack[0] * math.sqrt(dt / kind.response_s))
    most = min(0.1 * abs(before), abs(response.reported(r.speed)))
    repaid = min(max((r.owed + r.speed.delay * dt * before) / REPAY_S, -most), most)
    ekf.correct(f, observe(r, f) + repaid, noise / dt, ekf.movable(c))
    _owe(r, f, dt)
    ekf.renew(f, kind.error, dt, LASTING_S)
    ekf.let_position_drift(f, kind.error, scale(vector(f.velocity), kind.lasting_share * dt))
    pulled = ekf.mean_velocity(f)[0] - before if r.trusted_s > 0.5 else 0.0
    r.pull += pulled - fading(dt, PULL_S) * r.pull


@compiled
def amend(r: Record, f: Record, missed_m: float) -> None:
    """Believe a report that has just been put right, and make up the distance that it left out."""
    r.owed, r.doubted_s, r.pull, r.trusted_s = r.owed + missed_m, 0.0, 0.0, 1e-9
    ekf.doubt_speed(f, 1.0)


@compiled
def lapse(r: Record) -> None:
    """Note that there is no report to judge."""
    r.trusted_s = r.doubted_s = r.pull = 0.0
