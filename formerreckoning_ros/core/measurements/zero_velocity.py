"""Zero-velocity and zero-angular-rate updates: noticing rest, and learning from it.

The two are judged apart, because a robot turns on the spot. Each needs the IMU to be as calm as it
has ever been, or a source's word, and a filter that finds rest plausible. When the shaking of
driving dies away, rest is evident and the filter's speed is the one to doubt.
"""

import math

from formerreckoning_ros.core import ekf
from formerreckoning_ros.core.compiled import Record, compiled, fading, record
from formerreckoning_ros.core.ekf import GYRO_BIAS
from formerreckoning_ros.core.measurements.claim import MOVING, NETWORK, STILL, WHEELS, Claim
from formerreckoning_ros.core.start import SPEED_STD, TILT_STD
from formerreckoning_ros.core.vibration import ACCEL, GYRO, VERTICAL, smoothed_noise
from reckoning_common.vectors import FORWARD, UP, ZERO, dot, scale, store, unit, vector

GATE_SIGMAS = 4.0
SETTLE_S = 0.3  # a body rocks on its springs after a stop
SPEED_NOISE = 0.003  # m/s, over a second
CALM_RATIO, STOP_RATIO = (
    2.2,
    6.0,
)  # of the shake to its floor, at most; of driving to rest, at least
FEW_SAMPLES_HZ = 60.0
PEAK_MEMORY_S, LEAST_ROLLING = 30.0, 2e-4  # the second in (m/s^2)^2
# Pairs are a robot's and a car's. Until a vehicle has shown its own floor, only shake below QUIET
# (gyro, accelerometer; from the training drives) can pass for rest at an unknown speed.
QUIET = ((0.03, 0.3), (0.002, 0.035))
KNOWN_SPEED_MPS, LEAST_SPEED_MPS, LEAST_PUSH_MPS2 = (0.1, 0.5), (0.02, 0.1), (0.005, 0.04)
MOST_HIDDEN_MPS = 0.1  # faster than this, any real vehicle shakes
MAX_BIAS_SIGMAS = 10.0  # by default 0.2 rad/s, as on the worst data sheets
STILL_GYRO = 0.005  # rad/s of shake; a gyro that is quieter than this was at rest, however briefly
BIAS_RAMP = 5e-5  # rad/s^2, of a gyro that is warming up
STEADY_S, EVIDENT_S = 1.5, (0.6, 1.2)

REST = record(
    still_s=float,
    facing_s=float,  # without turning
    evident_s=float,
    confirmed=int,  # by the wheels, a command or an evident stop
    rolling_shake=float,
    peak_shake=float,
    felt=float,  # recent change of speed
    hidden_speed=float,  # what may be left of it, unseen
    hidden_s=float,
    bias_age_s=float,  # since the yaw gyro's bias was last seen; zero if never
    disputed_rate=float,
    disputed_s=float,
)


def presume_rest(r: Record) -> None:
    """Most runs begin at rest, so the first step that agrees with it need not wait to settle."""
    r.still_s = r.facing_s = SETTLE_S


@compiled
def is_standing(r: Record) -> bool:
    """Whether base_link stays in its place."""
    return r.still_s >= SETTLE_S


@compiled
def is_facing(r: Record) -> bool:
    """Whether it keeps its heading too."""
    return r.facing_s >= SETTLE_S


@compiled
def most_bias(c: Record) -> float:
    """The fastest yaw rate that may be nothing but gyro bias."""
    return MAX_BIAS_SIGMAS * c.gyro_bias_std


@compiled
def _calm_and_quiet(r: Record, c: Record, v: Record) -> tuple[bool, bool]:
    # A slow IMU's shake is a mean of few samples, and must not end a standstill by chance.
    ratio = CALM_RATIO + is_standing(r) * (0.5 + FEW_SAMPLES_HZ * v.period_s)
    calm = quiet = True
    for k in (GYRO, ACCEL):
        calm &= v.shake[k] < ratio * v.floor[k]
        quiet &= v.shake[k] < QUIET[c.car][k] ** 2 * (1 + 2 * is_standing(r))
    return calm or (quiet and c.car), quiet


@compiled
def _finds_rest_plausible(f: Record, c: Record, v: Record, quiet: bool) -> bool:
    """Smooth cruising is calm too, and a gentle pull-away is both calm and slow."""
    std = math.sqrt(ekf.speed_variance(f))
    if abs(ekf.mean_velocity(f)[0]) > LEAST_SPEED_MPS[c.car] + 3 * std:
        return False
    ekf.observe_acceleration(f, c, FORWARD)
    spread = math.sqrt(ekf.predicted_variance(f) + smoothed_noise(v, 3))
    push = ekf.calibrated_acceleration(f, c, vector(v.smooth, 3))[0]
    known = quiet or std < KNOWN_SPEED_MPS[c.car]
    return known and abs(push) < LEAST_PUSH_MPS2[c.car] + GATE_SIGMAS * spread


@compiled
def _stands(
    r: Record, f: Record, c: Record, v: Record, claim: Claim, calm: bool, quiet: bool, dt: float
) -> bool:
    # A step of speed rings for a moment, but only rolling goes on shaking.
    rolling = max(r.rolling_shake, v.floor[VERTICAL])
    r.rolling_shake = min(v.usual[VERTICAL], rolling * (1 + dt))
    r.peak_shake = max(r.peak_shake * (1 - dt / PEAK_MEMORY_S), r.rolling_shake)
    died_away = r.peak_shake > STOP_RATIO * max(v.shake[VERTICAL], v.floor[VERTICAL], LEAST_ROLLING)
    r.evident_s = r.evident_s + dt if calm and quiet and died_away else 0.0
    if claim.rank > NETWORK and claim.travel == MOVING:
        r.peak_shake *= r.evident_s < STEADY_S  # It is creeping, not stopped.
        return False
    if claim.rank == WHEELS and claim.travel == STILL:
        r.confirmed = 1
        return _finds_rest_plausible(f, c, v, True)
    if r.evident_s > EVIDENT_S[c.car]:
        if not is_standing(r):
            ekf.doubt_speed(
                f, max(abs(ekf.mean_velocity(f)[0]) - ekf.speed_variance(f) ** 0.5, 0.0)
            )
            tilt = ekf.calibrated_acceleration(f, c, vector(v.smooth, 3))[0] / c.gravity
            ekf.add_motion_noise(f, (0.0, tilt**2 * (r.evident_s > 2 * STEADY_S), 0.0), ZERO)
        r.confirmed = 1
        r.peak_shake *= r.still_s < STEADY_S  # Once for each stop, or no robot could ease away.
    elif claim.travel == MOVING and not r.confirmed:
        return False
    r.confirmed |= claim.rank > NETWORK and claim.travel == STILL
    return (calm or claim.travel == STILL) and _finds_rest_plausible(f, c, v, quiet)


@compiled
def _faces(r: Record, f: Record, c: Record, v: Record, claim: Claim, calm: bool, dt: float) -> bool:
    """Whether the yaw rate is the gyro's bias. A steady one may be a bias that has changed."""
    if claim.turn == MOVING or not (calm or claim.turn == STILL or r.bias_age_s):
        r.disputed_s = 0.0
        return False
    turn, noise = ekf.calibrated_rate(f, vector(v.smooth))[2], smoothed_noise(v, 2)
    ekf.observe_rate(f, UP)
    gate = GATE_SIGMAS * math.sqrt(ekf.predicted_variance(f) + noise) + c.gyro_noise
    if abs(turn) < gate:
        r.disputed_s = 0.0
        return True
    if not calm or abs(turn - r.disputed_rate) > 1.5 * GATE_SIGMAS * math.sqrt(noise):
        r.disputed_rate, r.disputed_s = turn, 0.0
    r.disputed_s += dt
    reading, bias = v.smooth[2] - c.gyro_bias[2], f.x[GYRO_BIAS + 2] - c.gyro_bias[2]
    # Wheels that stand tell soon, and so does a reading much nearer to what the gyro should give.
    sure = claim.turn == STILL or (abs(reading) < 0.4 * abs(bias) and r.disputed_s > 4 * STEADY_S)
    sure |= abs(turn) < BIAS_RAMP * r.bias_age_s or not r.bias_age_s
    steady = r.disputed_s > STEADY_S or (v.age_s < STEADY_S and not r.bias_age_s)
    if calm and sure and steady and abs(reading) < most_bias(c):
        ekf.forget(f, GYRO_BIAS + 2, 1, abs(turn))
        f.covariance[ekf.ATTITUDE + 2, ekf.ATTITUDE + 2] += (turn * r.disputed_s) ** 2
        return True
    return False


@compiled
def correct(r: Record, f: Record, c: Record, v: Record, claim: Claim, dt: float) -> None:
    """At rest, tell the filter that velocity and angular rate are zero, and hold its pose."""
    calm, quiet = _calm_and_quiet(r, c, v)
    r.still_s = r.still_s + dt if _stands(r, f, c, v, claim, calm, quiet, dt) else 0.0
    facing = r.still_s > 0.0 and _faces(r, f, c, v, claim, calm, dt)
    if is_facing(r) and not facing and v.age_s < STEADY_S and v.floor[GYRO] > STILL_GYRO**2:
        _take_back_rest(r, f, c)
    r.facing_s = r.facing_s + dt if facing else 0.0
    r.bias_age_s = dt if is_facing(r) else r.bias_age_s + dt * (r.bias_age_s > 0.0)
    unmoved = calm and abs(ekf.mean_velocity(f)[0]) < LEAST_SPEED_MPS[c.car] / 2
    r.confirmed &= r.still_s > 0.0 or r.evident_s > 0.0 or unmoved
    _allow_for_creeping(r, f, c, v, claim, dt)
    if not is_standing(r):
        return
    turned = dot(ekf.to_odom(f, vector(f.mean_rate)), UP) * dt * is_facing(r)
    for axis in range(3):
        ekf.observe_velocity(f, unit(axis))
        ekf.correct(f, -ekf.mean_velocity(f)[axis], SPEED_NOISE**2 / dt, ekf.movable(c))
    for axis in range(3 * is_facing(r)):
        noise = c.gyro_noise**2 + 2 * max(v.roughness[axis], v.shake[GYRO] / 3) * v.period_s
        ekf.observe_rate(f, unit(axis))
        ekf.correct(f, -f.mean_rate[axis], noise / dt, ekf.movable(c) | ekf.YAW_BIAS * (axis == 2))
    ekf.displace(f, ekf.to_odom(f, scale(ekf.mean_velocity(f), -dt)), -turned)


@compiled
def _take_back_rest(r: Record, f: Record, c: Record) -> None:
    """A moment of shaky rest at the very start was a start on the move: forget what it taught."""
    store(f.x, vector(c.gyro_bias), GYRO_BIAS)
    ekf.forget(f, GYRO_BIAS, 3, c.gyro_bias_std)
    ekf.add_motion_noise(
        f, (TILT_STD[c.car] ** 2, TILT_STD[c.car] ** 2, 0.0), (SPEED_STD[c.car] ** 2, 0.0, 0.0)
    )
    r.bias_age_s = 0.0


@compiled
def _allow_for_creeping(
    r: Record, f: Record, c: Record, v: Record, claim: Claim, dt: float
) -> None:
    """After a change of speed, what looks like rest may be smooth creeping, or worse."""
    r.felt += f.mean_acceleration[0] * dt - fading(dt, 2.0) * r.felt
    clear = abs(r.felt) - GATE_SIGMAS * math.sqrt(v.roughness[3] * v.period_s)
    r.hidden_speed = min(max(r.hidden_speed, 4 * clear * (v.age_s > 3.0)), MOST_HIDDEN_MPS)
    if v.floor[ACCEL] > QUIET[c.car][ACCEL] ** 2:  # It has never been quiet, and may be driving.
        r.hidden_speed = SPEED_STD[0]
    if r.confirmed:
        r.hidden_speed = r.hidden_s = 0.0
    elif claim.rank <= NETWORK and abs(ekf.mean_velocity(f)[0]) < r.hidden_speed / 2:
        r.hidden_s += dt
        ekf.doubt_position(f, r.hidden_speed, r.hidden_s, dt)
    else:
        r.hidden_s -= fading(dt, STEADY_S) * r.hidden_s
