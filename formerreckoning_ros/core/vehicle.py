"""What wheels allow: predictable side and up speed, a top speed, and coasting through gaps.

With u the forward speed, w the angular rate and a the acceleration,

    side speed = c1 u + c2 wz + c3 u ay      (mounting yaw, distance to the axle, tyre slip)
    up speed   = c4 u + c5 wy + c6 u ax      (mounting pitch, distance to the pitch centre, squat)

The six coefficients are filter states, so the filter calibrates itself to the vehicle.
"""

import math

from formerreckoning_ros.core.compiled import Record, compiled
from formerreckoning_ros.core.filter import (
    add_motion_noise,
    calibrated_acceleration,
    calibrated_rate,
    correct,
    mean_velocity,
    observe_acceleration,
    observe_rate,
    observe_velocity,
    predicted_variance,
    shift,
    to_body,
)
from formerreckoning_ros.core.geometry import (
    FORWARD,
    UP,
    Vector,
    add,
    blend,
    cross,
    dot,
    quaternion,
    scale,
    store,
    unit,
    vector,
)
from formerreckoning_ros.core.state import ATTITUDE, POSITION, RISE, SIDE, SIZE, SMOOTHING_S
from formerreckoning_ros.core.vibration import rattle

OUTLIER_SIGMAS = 3.0  # kerbs and skids
CURVE_MEMORY_S = 120.0
SWAY_S = 0.1  # how long a roll or pitch rate persists on a suspension that bounces at 1-2 Hz


@compiled
def observe_constraint(s: Record, axis: int) -> float:
    """Set up the measurement for side (axis 1) or up (axis 2) speed and return its residual."""
    first, other = (SIDE, 2) if axis == 1 else (RISE, 1)
    velocity, push = mean_velocity(s), s.mean_acceleration[2 - axis]
    terms = (velocity[0], s.mean_rate[other], velocity[0] * push)
    coefficients = vector(s.x, first)
    observe_velocity(s, add(unit(axis), FORWARD, -coefficients[0] - coefficients[2] * push))
    observe_rate(s, scale(unit(other), -coefficients[1]))
    for term in range(3):
        s.jacobian[first + term] -= terms[term]
    return dot(coefficients, terms) - velocity[axis]


@compiled
def constrain(s: Record, c: Record, dt: float) -> None:
    """Correct the filter with the side and up speed that the vehicle model expects."""
    speed = mean_velocity(s)[0]
    sliding = c.side_noise_per_accel * s.mean_acceleration[1]
    bouncing = c.rise_noise_per_rate * s.mean_rate[1]
    s.constraint_std[0] = math.sqrt(c.side_noise**2 + (c.slip_noise * speed) ** 2 + sliding**2)
    s.constraint_std[1] = math.sqrt(c.rise_noise**2 + (c.slip_noise * speed) ** 2 + bouncing**2)
    # Linearised at a doubtful speed, the constraints would seem to tell the speed when they do not.
    observe_velocity(s, FORWARD)
    doubt = c.doubt_noise**2 * predicted_variance(s)
    for axis in range(1, 3):
        noise = s.constraint_std[axis - 1] ** 2 + rattle(s, c) + doubt
        correct(s, observe_constraint(s, axis), noise / dt, OUTLIER_SIGMAS)


@compiled
def expect_no_lasting_push(s: Record, c: Record, dt: float) -> None:
    """No vehicle gains speed for long. That bounds the tilt when nothing else does."""
    observe_acceleration(s, c, FORWARD)
    push = calibrated_acceleration(s, c, vector(s.smooth_accel))[0]
    correct(s, -push, c.usual_accel**2 / dt, OUTLIER_SIGMAS)


@compiled
def track_curves(s: Record, dt: float) -> None:
    """Gather how hard the curves push, which tells a speed that no setting limits."""
    turn, kept = s.mean_rate[2], 1.0 - dt / CURVE_MEMORY_S
    s.curve_sums[0] = kept * s.curve_sums[0] + turn * s.mean_acceleration[1] * dt
    s.curve_sums[1] = kept * s.curve_sums[1] + turn * turn * dt


@compiled
def limit_speed(s: Record, c: Record) -> None:
    """Project the state back onto the top speed. That teaches the filter nothing new."""
    speed = mean_velocity(s)[0]
    excess = speed - min(max(speed, -c.max_speed), c.max_speed)
    if excess != 0.0:
        observe_velocity(s, FORWARD)
        shift(s, -excess / predicted_variance(s), 0.0)


@compiled
def coasting_motion(
    s: Record, c: Record, gyro: Vector, accel: Vector, gap_s: float
) -> tuple[Vector, float]:
    """The angular rate and forward acceleration of the arc between the samples around a gap."""
    brief = SWAY_S / (SWAY_S + gap_s)
    rate = calibrated_rate(s, blend(vector(s.gyro), gyro, 0.5))
    # One accelerometer sample is mostly vibration; the smoothed value before the gap is not.
    push = calibrated_acceleration(s, c, blend(vector(s.smooth_accel), accel, 0.3))[0]
    return (brief * rate[0], brief * rate[1], rate[2]), push


@compiled
def coasting_acceleration(s: Record, rate: Vector, push: float) -> Vector:
    """The acceleration that keeps the velocity turning with the body."""
    return add(cross(rate, to_body(s, vector(s.velocity))), FORWARD, push)


@compiled
def add_gap_noise(s: Record, c: Record, gap_s: float, share: float) -> None:
    """Add a share of the uncertainty that a gap leaves."""
    tilt = c.gap_tilt_noise**2 * gap_s**2 / (SWAY_S + gap_s)
    turn = (c.gap_turn_noise * gap_s**2) ** 2
    speed = (c.gap_accel_noise * gap_s) ** 2
    add_motion_noise(
        s,
        (share * tilt, share * tilt, share * min(turn, math.pi**2)),
        (share * min(speed, c.max_speed**2), share * speed / 4, share * speed / 4),
    )


@compiled
def note_gap(s: Record, gyro: Vector, gap_s: float) -> None:
    """Remember how the yaw rate was changing before a gap, and what it is after."""
    slope = (s.gyro[2] - s.smooth_gyro[2]) / SMOOTHING_S
    store(s.last_gap, (gap_s if gap_s > 2 * SMOOTHING_S else 0.0, s.stamp, slope, gyro[2]))


@compiled
def bend_last_gap(s: Record, c: Record) -> None:
    """Once the yaw rate's slope after a gap is known, replace the straight line by a cubic.

    Drivers steer smoothly, so this finds most of a turn's peak that fell into the gap.
    """
    gap_s, end_s, slope_before, rate_after = quaternion(s.last_gap)
    if gap_s == 0.0 or s.stamp < end_s + SMOOTHING_S + 1e-3:
        return
    s.last_gap[0] = 0.0
    slope_after = (s.gyro[2] - rate_after) / (s.stamp - end_s)
    angle = c.gap_bend * gap_s**2 * (slope_before - slope_after) / 12
    for i in range(SIZE):
        s.gain[i] = 0.0
    s.gain[ATTITUDE + 2] = 1.0
    store(s.gain, scale(cross(UP, vector(s.velocity)), gap_s / 2), POSITION)
    shift(s, angle, 0.0)
