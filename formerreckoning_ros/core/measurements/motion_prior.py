"""How vehicles are driven, for when nothing measures the speed.

A robot holds a speed and changes it in steps, while a tilt error changes it slowly. So its cruise
speed is a filter state: a slow random walk, let go whenever the accelerometer shows a step. A car
changes speed all the time, but never gains it for long.
"""

from formerreckoning_ros.core import ekf
from formerreckoning_ros.core.compiled import Record, compiled, record
from formerreckoning_ros.core.ekf import CRUISE
from formerreckoning_ros.core.vibration import ACCEL, SMOOTHING_S, rattle
from reckoning_common.vectors import FORWARD, vector

# Chosen on simulated robots, for the least error of speed.
CRUISE_DRIFT = 0.025  # m/s/sqrt(s)
RIPPLE_MPS, RIPPLE_SHARE = 0.003, 0.006  # of the speed about the cruise speed, over a second
GAP_SIGMAS, PUSH_SIGMAS, LEAST_PUSH_MPS2 = 3.5, 2.0, 0.025
RAMP_S2 = 0.3  # variance of the cruise speed per second, for each (m/s^2)^2 of a lasting push
# For a robot and a car: the usual speed, and its noise as a measurement, over a second.
USUAL_MPS, USUAL_NOISE_MPS = (0.3, 10.0), (2.8, 40.0)
UNSURE_MPS = (0.05, 1.0)  # a speed known better than this needs no such help
USUAL_PUSH = 2.4  # m/s/sqrt(s) that a car gains
FASTEST_REVERSE_MPS = 5.0
CURVE_MEMORY_S = 120.0

MOTION_PRIOR = record(
    curves=(2,)
)  # fading integrals of yaw rate times side acceleration, and itself


@compiled
def observe_cruise(f: Record) -> float:
    """Set up the measurement that speed equals cruise speed, and return its residual."""
    return -ekf.observe_speed(f, CRUISE, -1.0)


@compiled
def observe_push(f: Record, c: Record, v: Record) -> float:
    """Set up the measurement that there is no forward acceleration, and return its residual."""
    ekf.observe_acceleration(f, c, FORWARD)
    return -ekf.calibrated_acceleration(f, c, vector(v.smooth, 3))[0]


@compiled
def _hold_cruise(f: Record, c: Record, v: Record, dt: float) -> None:
    noise = (RIPPLE_MPS**2 + (RIPPLE_SHARE * ekf.mean_velocity(f)[0]) ** 2 + rattle(v, c)) / dt
    f.covariance[CRUISE, CRUISE] += CRUISE_DRIFT**2 * dt
    gap = observe_cruise(f)
    unexplained = gap**2 > GAP_SIGMAS**2 * (ekf.predicted_variance(f) + noise)
    density = min(2 * v.roughness[3], v.usual[ACCEL] / 3) * v.period_s
    sudden = f.mean_acceleration[0] ** 2 > PUSH_SIGMAS**2 * (density / dt + LEAST_PUSH_MPS2**2)
    if unexplained or sudden:
        f.covariance[CRUISE, CRUISE] += gap**2
    push = observe_push(f, c, v)
    spread = ekf.predicted_variance(f) + density / (2 * SMOOTHING_S) + LEAST_PUSH_MPS2**2
    if push**2 > PUSH_SIGMAS**2 * spread:
        f.covariance[CRUISE, CRUISE] += RAMP_S2 * push**2 * dt
    ekf.correct(f, observe_cruise(f), noise, ekf.movable(c))


@compiled
def correct(
    m: Record,
    f: Record,
    c: Record,
    v: Record,
    measured: bool,
    matched: bool,
    top_speed: float,
    dt: float,
) -> None:
    """Keep a speed that is not `measured` from drifting, and within reason.

    A robot whose vibration is `matched` by a network of its own needs no cruise speed.
    """
    if measured:
        f.x[CRUISE] = ekf.mean_velocity(f)[0]
        ekf.forget(f, CRUISE, 1, 1.0)
    else:
        if not (c.car or matched):
            _hold_cruise(f, c, v, dt)
        elif c.car and c.hold_course:
            ekf.correct(f, observe_push(f, c, v), USUAL_PUSH**2 / dt, ekf.movable(c))
        if (
            c.hold_course
            and (c.car or not matched)
            and ekf.speed_variance(f) > UNSURE_MPS[c.car] ** 2
        ):
            speed = ekf.observe_speed(f, CRUISE, 0.0)
            ekf.correct(
                f, USUAL_MPS[c.car] - speed, USUAL_NOISE_MPS[c.car] ** 2 / dt, ekf.movable(c)
            )
    # Projecting the state back onto the top speed teaches the filter nothing new.
    speed = ekf.mean_velocity(f)[0]
    slowest = -top_speed if measured else -min(top_speed, FASTEST_REVERSE_MPS)
    excess = speed - min(max(speed, slowest), top_speed)
    if excess:
        ekf.shift(f, -excess / ekf.speed_variance(f), 0.0, ekf.movable(c))
    # How hard the curves push tells a speed that no setting limits.
    turn, kept = f.mean_rate[2], 1.0 - dt / CURVE_MEMORY_S
    m.curves[0] = kept * m.curves[0] + turn * f.mean_acceleration[1] * dt
    m.curves[1] = kept * m.curves[1] + turn * turn * dt
