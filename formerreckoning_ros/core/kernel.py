"""The loop over samples: screen each one, integrate it, step the filter, write the estimate."""

import math

import numpy as np

from formerreckoning_ros.core.compiled import Record, compiled, entry_point
from formerreckoning_ros.core.cruise import hold_cruise
from formerreckoning_ros.core.estimate import LONG_STEP_S
from formerreckoning_ros.core.filter import (
    calibrated_rate,
    close_step,
    forget,
    propagate_covariance,
    to_body,
)
from formerreckoning_ros.core.geometry import (
    UP,
    Vector,
    add,
    blend,
    dot,
    norm,
    quaternion,
    rotate,
    store,
    subtract,
    vector,
)
from formerreckoning_ros.core.history import record_history
from formerreckoning_ros.core.output import move_published_pose, write_estimate
from formerreckoning_ros.core.pace import add_pace_noise, forget_pace, travel
from formerreckoning_ros.core.prompts import record_prompts
from formerreckoning_ros.core.standstill import hold_still
from formerreckoning_ros.core.start import align, set_priors, start_from_known
from formerreckoning_ros.core.state import ACCEL_BIAS, POSITION, SIZE, SMOOTHING_S
from formerreckoning_ros.core.vehicle import (
    add_gap_noise,
    bend_last_gap,
    coasting_acceleration,
    coasting_motion,
    constrain,
    expect_no_lasting_push,
    limit_speed,
    note_gap,
    track_curves,
)
from formerreckoning_ros.core.vibration import (
    add_vibration_noise,
    muffle,
    track_roughness,
    track_shake_levels,
)
from formerreckoning_ros.core.wheels import use_wheels, wheels_trusted

DONE, NETWORK_DUE, TIME_WENT_BACK = range(3)

FILTER_STEP_S = 0.0453  # about 20 Hz; an odd length, so that rounding of stamps never decides
GRAVITY_SMOOTHING_S = 2.0
PEAK_MEMORY_S = 60.0
MIN_STEP_S = 1e-6
GAP_PERIODS, MIN_GAP_S = 2.6, 0.026
PERIOD_SHARE, BURST_SHARE, MAX_BURST_S = 0.01, 0.3, 0.3
MAX_COAST_S = 3.0  # after that, where the vehicle went is anyone's guess
MAX_RATE, MAX_FORCE = 2000.0, 2000.0  # beyond any IMU's range, even in degrees
# A sensor clips at a round value; the narrowest ranges sold are 125 deg/s and 2 g.
MIN_CLIPPED_RATE, MIN_CLIPPED_FORCE = 2.1, 19.0


@compiled
def is_usable(sample: Record) -> bool:
    """Whether all numbers are finite and possible."""
    in_range = norm(vector(sample, 1)) < MAX_RATE and norm(vector(sample, 4)) < MAX_FORCE
    return in_range and abs(sample[0]) < 1e11


@compiled
def is_clipped(s: Record, sample: Record) -> bool:
    """Whether some axis repeats a large value exactly, as a saturated sensor does."""
    clipped = False
    for axis in range(6):
        value, least = sample[1 + axis], MIN_CLIPPED_RATE if axis < 3 else MIN_CLIPPED_FORCE
        clipped |= value == s.raw[axis] and abs(value) > least
        s.raw[axis] = value
    return clipped


@compiled
def time_step(s: Record, stamped_s: float) -> tuple[float, bool]:
    """The time since the last sample, and whether that is a gap.

    A driver that stamps on arrival gives evenly measured samples stamps in bursts. Then nothing
    was lost between the bursts, and the mean period is the better clock.
    """
    share = max(PERIOD_SHARE, 1 / s.samples)
    s.hasty_share += share * ((stamped_s < 0.2 * s.period_s) - s.hasty_share) * (s.samples > 1)
    bursts = s.hasty_share > BURST_SHARE and stamped_s < MAX_BURST_S
    gap = not bursts and stamped_s > max(GAP_PERIODS * s.period_s, MIN_GAP_S)
    counted_s = stamped_s if bursts else min(stamped_s, 4 * s.period_s + MIN_GAP_S)
    s.period_s += share * (counted_s - s.period_s)
    return (s.period_s if bursts else stamped_s), gap


@compiled
def step_filter(s: Record, c: Record, measured: bool) -> None:
    """When a filter step is complete, carry the covariance over it and apply what is known."""
    if s.step_s < FILTER_STEP_S:
        return
    dt = close_step(s)
    propagate_covariance(s, c, dt)
    if c.vibration_noise:
        track_shake_levels(s, dt)
        add_vibration_noise(s, c, dt)
    if s.paced:
        add_pace_noise(s, dt)
    if c.use_constraints:
        if measured:
            track_curves(s, dt)
            bend_last_gap(s, c)
            use_wheels(s, c, dt)
            hold_still(s, c, dt)
            s.course_held = c.hold_course > 0.0
            constrain(s, c, dt)
            if c.usual_accel:
                expect_no_lasting_push(s, c, dt)
            if c.cruise_drift:
                hold_cruise(s, c, dt, wheels_trusted(s, c))
        limit_speed(s, c)
        s.course_held = 0


@compiled
def coast(s: Record, c: Record, gyro: Vector, accel: Vector, gap_s: float) -> None:
    """Cross a gap along an arc, growing less sure."""
    coast_s = min(gap_s, MAX_COAST_S)
    rate, push = coasting_motion(s, c, gyro, accel, gap_s)
    note_gap(s, gyro, coast_s)
    steps = math.ceil(coast_s / FILTER_STEP_S)
    for _ in range(steps):
        force = add(coasting_acceleration(s, rate, push), to_body(s, UP), c.gravity)
        travel(s, c, rate, force, coast_s / steps)
        add_gap_noise(s, c, coast_s, 1 / steps)
        record_history(s, coast_s / steps, 0.0)
        step_filter(s, c, False)
    unseen_m = (gap_s - coast_s) * max(norm(vector(s.velocity)), c.start_speed_std)
    for axis in range(2):
        s.covariance[POSITION + axis, POSITION + axis] += unseen_m**2


@compiled
def is_sound(s: Record, c: Record) -> bool:
    """Whether the filter is still a filter, after whatever the sensor sent."""
    total = norm(vector(s.position)) + norm(vector(s.attitude_offset))
    for i in range(SIZE):
        total += abs(s.x[i]) + (s.covariance[i, i] if s.covariance[i, i] > -1e-9 else math.nan)
    too_fast = c.use_constraints and not norm(vector(s.velocity)) < 3 * c.max_speed + 3
    return math.isfinite(total) and not too_fast


@compiled
def restart(s: Record, c: Record) -> None:
    """Find gravity again and carry on from the published pose, no longer sure of it."""
    lost_m = norm(vector(s.published_position)) + 1.0
    forget(s, 0, SIZE, 0.0)
    forget(s, 2, 1, 1.0)
    forget(s, POSITION, 3, lost_m)
    set_priors(s, c)
    close_step(s)
    for axis in range(3):
        s.position_offset[axis] = s.attitude_offset[axis] = 0.0
        s.mean_rate[axis] = s.mean_acceleration[axis] = s.velocity_lag[axis] = 0.0
    s.aligned = s.history_rows = 0
    s.aligned_s = s.still_s = s.free_speed = s.history_s = 0.0
    for column in range(len(s.history_sum)):
        s.history_sum[column] = 0.0
    forget_pace(s)
    s.restarts += 1


@compiled
def track_readings(s: Record, c: Record, gyro: Vector, accel: Vector, dt: float) -> None:
    """Keep the sample, its smoothed value and the vibration about that."""
    share = min(1.0, max(dt / SMOOTHING_S, 1 / (s.samples + 1)))
    track_roughness(s, gyro, accel, dt)
    store(s.gyro, gyro)
    store(s.accel, accel)
    muffle(s, c, gyro + accel, dt)
    gyro_shake = subtract(vector(s.muffled[1]), vector(s.smooth_gyro))
    accel_shake = subtract(vector(s.muffled[1], 3), vector(s.smooth_accel))
    if s.samples:
        s.shake[0] += share * (dot(gyro_shake, gyro_shake) - s.shake[0])
        s.shake[1] += share * (dot(accel_shake, accel_shake) - s.shake[1])
    store(s.smooth_gyro, blend(vector(s.smooth_gyro), gyro, share))
    store(s.smooth_accel, blend(vector(s.smooth_accel), accel, share))
    share = min(1.0, max(dt / GRAVITY_SMOOTHING_S, 1 / (s.samples + 1)))
    s.gravity_norm += share * (norm(vector(s.smooth_accel)) - s.gravity_norm)
    s.peak_rate = max(
        s.peak_rate * (1.0 - min(1.0, dt / PEAK_MEMORY_S)), norm(vector(s.smooth_gyro))
    )


@compiled
def take_sample(s: Record, c: Record, sample: Record) -> None:
    """Move everything on to this sample's stamp."""
    mount = quaternion(s.mount_rotation)
    gyro, accel = rotate(mount, vector(sample, 1)), rotate(mount, vector(sample, 4))
    dt = sample[0] - s.stamp if s.samples else 0.0
    s.stamp = sample[0]
    clipped = is_clipped(s, sample)
    s.saturated += clipped
    dt, gap = time_step(s, dt) if s.samples else (0.0, False)
    s.gaps += gap

    if s.samples and s.aligned:
        if gap:
            coast(s, c, gyro, accel, dt)
        else:
            rate = calibrated_rate(s, blend(vector(s.gyro), gyro, 0.5))
            force = subtract(blend(vector(s.accel), accel, 0.5), vector(s.x, ACCEL_BIAS))
            travel(s, c, rate, force, dt)
            if s.pace_wanted:
                record_prompts(s, c, gyro, accel, dt)
            record_history(s, dt, 1.0)
            if clipped:
                add_gap_noise(s, c, 1.0, dt)
    track_readings(s, c, gyro, accel, dt)

    if not s.samples:
        set_priors(s, c)
        if s.aligned:
            start_from_known(s, c)
            store(s.rate, gyro)
    if s.aligned:
        stepping = s.step_s >= FILTER_STEP_S or gap
        step_filter(s, c, True)
        if stepping and not is_sound(s, c):
            restart(s, c)
        else:
            move_published_pose(s, c, min(dt, MAX_COAST_S))
    elif dt > 0.0:
        align(s, c, min(dt, 4 * s.period_s))
    s.samples += 1


@entry_point
def advance(
    state: np.ndarray,
    settings: np.ndarray,
    imu: np.ndarray,
    out: np.ndarray,
    read: int,
    written: int,
) -> tuple[int, int, int]:
    """Turn IMU rows from `read` on into estimate rows from `written` on, until Python is needed.

    Returns the new `read` and `written`, and why it stopped.
    """
    s, c = state[0], settings[0]
    while read < len(imu):
        sample = imu[read]
        # All zeros from an IMU that has been working is a failed read, not free fall.
        if not is_usable(sample) or (s.aligned and s.samples and norm(vector(sample, 4)) == 0.0):
            s.not_finite += 1
        elif s.samples and sample[0] < s.stamp - LONG_STEP_S:
            return read, written, TIME_WENT_BACK
        elif s.samples and sample[0] < s.stamp + MIN_STEP_S:
            s.not_newer += 1
        else:
            take_sample(s, c, sample)
            write_estimate(s, c, out[written])
            written += 1
            if s.network_due_s < 0.0:
                return read + 1, written, NETWORK_DUE
        read += 1
    return read, written, DONE
