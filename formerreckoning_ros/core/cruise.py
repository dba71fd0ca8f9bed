"""Robots hold a commanded speed and change it in steps, while a tilt error changes it slowly.

The cruise speed is a filter state: a slow random walk that the real speed stays close to, and that
is let go whenever the accelerometer shows a step.
"""

from formerreckoning_ros.core.compiled import Record, compiled
from formerreckoning_ros.core.filter import (
    add_motion_noise,
    calibrated_acceleration,
    correct,
    mean_velocity,
    observe_acceleration,
    observe_velocity,
    predicted_variance,
)
from formerreckoning_ros.core.geometry import FORWARD, ZERO, vector
from formerreckoning_ros.core.state import CRUISE, SMOOTHING_S
from formerreckoning_ros.core.vibration import rattle

NO_OUTLIERS = 1e9
# Chosen on simulated robots, for the least error of speed.
RIPPLE_MPS, RIPPLE_SHARE = 0.003, 0.006  # of the speed about the cruise speed, over a second
CALM_S, CALM_DRIFT_SHARE = 0.3, 0.1
FREE_DRIFT = 1.0  # m/s/sqrt(s): wheels tell the speed, and holding it would bend their scale
GAP_SIGMAS, PUSH_SIGMAS, LEAST_PUSH_MPS2 = 3.5, 2.0, 0.025
RAMP_S2 = 0.3  # variance of the cruise speed per second, for each (m/s^2)^2 of a lasting push
UNSURE_MPS = 0.05
USUAL_SHARE, USUAL_S = 0.12, 1.3  # of the top speed; and how long until that is worth knowing


@compiled
def doubt_speed(s: Record, error: float) -> None:
    """Allow that speed and cruise speed are off by about this much."""
    add_motion_noise(s, ZERO, (error**2, 0.0, 0.0))
    s.covariance[CRUISE, CRUISE] += error**2


@compiled
def observe_gap(s: Record) -> float:
    """Set up the measurement that speed equals cruise speed, and return its residual."""
    observe_velocity(s, FORWARD)
    s.jacobian[CRUISE] -= 1.0
    return s.x[CRUISE] - mean_velocity(s)[0]


@compiled
def allow_step(s: Record, c: Record, gap_noise: float, dt: float) -> None:
    """Let the cruise speed go if the speed has left it, or the accelerometer shows a push."""
    gap = observe_gap(s)
    unexplained = gap**2 > GAP_SIGMAS**2 * (predicted_variance(s) + gap_noise)
    density = min(2 * s.roughness[3], s.usual_shake[1] / 3) * s.period_s
    sudden = s.mean_acceleration[0] ** 2 > PUSH_SIGMAS**2 * (density / dt + LEAST_PUSH_MPS2**2)
    if unexplained or sudden:
        s.covariance[CRUISE, CRUISE] += gap**2
    observe_acceleration(s, c, FORWARD)
    spread = predicted_variance(s) + density / (2 * SMOOTHING_S) + LEAST_PUSH_MPS2**2
    push = calibrated_acceleration(s, c, vector(s.smooth_accel))[0]
    if push**2 > PUSH_SIGMAS**2 * spread:
        s.covariance[CRUISE, CRUISE] += RAMP_S2 * push**2 * dt


@compiled
def hold_cruise(s: Record, c: Record, dt: float, measured: bool) -> None:
    """Keep the speed from drifting between steps, and within reason when nothing tells it."""
    speed = mean_velocity(s)[0]
    noise = (RIPPLE_MPS**2 + (RIPPLE_SHARE * speed) ** 2 + rattle(s, c)) / dt
    drift = c.cruise_drift * (CALM_DRIFT_SHARE if s.calm_s > CALM_S else 1.0)
    s.covariance[CRUISE, CRUISE] += (FREE_DRIFT if measured else drift) ** 2 * dt
    allow_step(s, c, noise, dt)
    correct(s, observe_gap(s), noise, NO_OUTLIERS)

    if s.covariance[CRUISE, CRUISE] > UNSURE_MPS**2:
        s.jacobian[CRUISE] = 1.0
        usual = USUAL_SHARE * c.max_speed
        correct(s, usual - s.x[CRUISE], USUAL_S * c.max_speed**2 / dt, NO_OUTLIERS)
