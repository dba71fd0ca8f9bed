"""The method: accept a sample, integrate it, propagate, one line for each measurement, publish.

`s` holds one record for each part, which is handed to that part's functions. Parts hear of each
other only through the arguments below.
"""

import math

import numpy as np

from formerreckoning_ros.core import ekf, faults, gaps, output, start, stream, twists, vibration
from formerreckoning_ros.core.compiled import Record, compiled, entry_point, record
from formerreckoning_ros.core.estimate import ESTIMATE_WIDTH, LEAP_S
from formerreckoning_ros.core.measurements import (
    commands,
    learned_speed,
    motion_prior,
    nonholonomic,
    reported_speed,
    wheels,
    zero_velocity,
)
from formerreckoning_ros.core.network import features, history
from reckoning_common.vectors import ZERO, Vector, blend, norm, subtract, vector

STEP_S = 0.0453  # about 20 Hz; an odd length, so that rounding of stamps never decides
# Why `advance` returns: the rare and the slow are left to Python.
DONE, NETWORK_DUE, ALIGNED, DIVERGED, SILENCE, LOOPED = range(6)

STATE = record(
    rank=int,  # of the source of speed that is trusted
    twists_due=float,  # the earliest stamp at which the next sample looks at wheels or commands
    stream=stream.STREAM,
    wheel_rows=twists.TWISTS,
    command_rows=twists.TWISTS,
    faults=faults.FAULTS,
    output=output.OUTPUT,
    alignment=start.ALIGNMENT,
    ekf=ekf.EKF,
    vibration=vibration.VIBRATION,
    gap=gaps.GAP,
    wheels=wheels.WHEEL_ODOMETRY,
    commands=commands.COMMAND,
    learned_speed=learned_speed.LEARNED_SPEED,
    rest=zero_velocity.REST,
    motion_prior=motion_prior.MOTION_PRIOR,
    features=features.FEATURES,
    history=history.HISTORY,
)


@compiled
def measure(s: Record, c: Record, dt: float) -> None:
    """Correct the filter, 20 times a second. Each source of speed outranks those below it."""
    f, v, now, stands = s.ekf, s.vibration, s.stream.stamp, zero_velocity.is_standing(s.rest)
    uncorrected = ekf.mean_velocity(f)
    claim = wheels.correct(s.wheels, s.wheel_rows, f, c, v, now, stands, dt)
    claim = commands.correct(s.commands, s.command_rows, f, c, v, now, stands, claim, dt)
    claim = learned_speed.correct(s.learned_speed, f, c, claim, dt)
    s.rank = claim.rank
    zero_velocity.correct(s.rest, f, c, v, claim, dt)
    nonholonomic.correct(f, c, v, claim.side_speed, dt)
    measured = claim.rank > 0 or zero_velocity.is_standing(s.rest)
    motion_prior.correct(
        s.motion_prior, f, c, v, measured, s.history.wanted > 0, top_speed(s, c), dt
    )
    ekf.retrace(f, c, uncorrected, claim.side_speed, dt)


@compiled
def take_sample(s: Record, c: Record) -> int:
    """Move everything on to the stream's current sample. Return what Python must do."""
    t, f, event = s.stream, s.ekf, DONE
    if s.alignment.done and not t.frozen:
        gaps.resume(s.gap, f, c, t.unseen_s)
        if t.gap:
            coast(s, c)
        else:
            gyro = blend(vector(t.before), vector(t.reading), 0.5)
            accel = blend(vector(t.before, 3), vector(t.reading, 3), 0.5)
            force = subtract(accel, vector(f.x, ekf.ACCEL_BIAS))
            ekf.integrate(f, c, ekf.calibrated_rate(f, gyro), force, t.dt)
            history.add(s.history, f, t.dt, 1.0)
            if t.clipped:
                gaps.add_noise(f, c, 1.0, t.dt)
        gaps.bend(s.gap, f, t.reading[2], t.dt)
    if not t.frozen:
        vibration.add_sample(s.vibration, c, t)
    if s.features.wanted:
        event = NETWORK_DUE * features.add_reading(s.features, t, vector(f.lever_arm))
    if not s.alignment.done or t.frozen:
        if not s.alignment.done and start.align(s.alignment, c, t):
            event = event or ALIGNED
        carry(s, c, t.dt)
        return event
    if f.step_s >= STEP_S:
        vibration.end_step(s.vibration, c, f.step_s)
        dt = ekf.propagate(f, c, s.vibration.noise)
        if c.use_constraints:
            measure(s, c, dt)
        if not (ekf.is_sound(f) and norm(vector(f.velocity)) < 3 * top_speed(s, c) + 3):
            return DIVERGED
    standing, facing = zero_velocity.is_standing(s.rest), zero_velocity.is_facing(s.rest)
    output.follow(s.output, f, c, t.dt, standing, facing, top_speed(s, c), s.vibration.roughness[3])
    return event


@compiled
def top_speed(s: Record, c: Record) -> float:
    """The setting, unless the wheels have shown more."""
    return max(c.max_speed, 1.2 * s.wheels.fastest) if c.use_constraints else math.inf


@compiled
def coast(s: Record, c: Record) -> None:
    """Cross the gap before the current sample along an arc, growing less sure."""
    t, f = s.stream, s.ekf
    rate, push = gaps.arc(s.gap, f, c, t, s.vibration.smooth)
    steps = math.ceil(t.dt / STEP_S)
    for step in range(steps):
        ekf.integrate(f, c, rate, gaps.coasting_force(f, c, rate, push), t.dt / steps)
        gaps.add_noise(f, c, t.dt, 1 / steps)
        history.add(s.history, f, t.dt / steps, 0.0)
        if f.step_s >= STEP_S and step < steps - 1:
            ekf.propagate(f, c, s.vibration.noise)


@compiled
def reported_twist(s: Record, c: Record) -> tuple[Vector, bool]:
    """The twist of the wheels, or else of the commands, and whether either has one."""
    if twists.take_due(s.wheel_rows, c, s.stream.stamp):
        return wheels.twist(s.wheels, s.wheel_rows), True
    if twists.take_due(s.command_rows, c, s.stream.stamp):
        return reported_speed.calibrated(s.commands.report, vector(s.command_rows.twist)), True
    return ZERO, False


@compiled
def carry(s: Record, c: Record, dt: float) -> None:
    """Move on without the filter: before it has found gravity, and while the IMU is out."""
    (speed, yaw_rate, side), known = reported_twist(s, c)
    if not s.alignment.done:
        turn = start.level_yaw_rate(s.alignment, vector(s.stream.reading))
        moving = abs(speed) + abs(side) > 0.005 or abs(yaw_rate) > 0.005
        yaw_rate = turn * (moving or abs(turn) > zero_velocity.most_bias(c))
    elif not known:
        ekf.doubt_position(s.ekf, c.max_speed / 4, s.gap.blind_s, dt)
    twist = (speed, yaw_rate if math.isfinite(yaw_rate) else 0.0, side)
    gaps.dead_reckon(s.gap, s.ekf, twist, dt)
    output.follow(s.output, s.ekf, c, dt, False, False, top_speed(s, c), 0.0)


@compiled
def next_look_at_twists(s: Record) -> float:
    """The filter's next step, unless `carry` or `wheels_lead` may be needed before it."""
    t, left_s = s.stream, STEP_S - s.ekf.step_s - stream.MIN_STEP_S
    steady = s.alignment.done and not (t.repeats or t.steps_back)
    return t.stamp + left_s if steady and t.period_s < left_s else 0.0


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
    t, event = s.stream, DONE
    while read < len(imu) and event == DONE:
        action, s.twists_due = stream.admit(t, imu[read]), 0.0
        if action == stream.LOOPED:
            return read, written, LOOPED
        if action == stream.TAKE_HELD and wheels_lead(s, c, t.held[0]):
            return read, written, SILENCE
        if action != stream.SKIP:
            stream.take(t)
            event = take_sample(s, c)
            s.twists_due = next_look_at_twists(s)
            if event != DIVERGED:
                faults.watch(s, c, top_speed(s, c))
                output.write(s.output, s.ekf, c, s.vibration, t.stamp, out[written])
                written += 1
        read += action != stream.TAKE_HELD
    return read, written, event


def first_row(s: Record, settings: np.ndarray) -> np.ndarray:
    """The estimate of a filter that has just been given a known state."""
    c, row = settings.view(np.recarray)[0], np.empty((1, ESTIMATE_WIDTH))
    s.output.attitude, s.output.attitude_offset = c.initial_orientation, 0.0
    s.output.position, s.output.position_offset = c.initial_position, 0.0
    s.output.linear, s.output.angular = ekf.base_velocity(s.ekf, s.ekf.rate), s.ekf.rate
    output.write(s.output, s.ekf, c, s.vibration, s.stream.stamp, row[0])
    return row


@compiled
def wheels_lead(s: Record, c: Record, until: float) -> bool:
    """Whether a wheel row lies between the stream's time and `until`, close enough to follow."""
    twists.take_due(s.wheel_rows, c, s.stream.stamp)
    now = s.stream.stamp
    latest = min(until - stream.MIN_STEP_S, now + 4 * LEAP_S)
    return now < twists.next_stamp(s.wheel_rows, now) < latest and c.use_constraints > 0


@entry_point
def advance_by_wheels(
    state: np.ndarray, settings: np.ndarray, until: float, out: np.ndarray
) -> int:
    """While the IMU is silent, turn wheel rows into estimate rows. Return how many."""
    s, c, written = state[0], settings[0], 0
    s.twists_due = 0.0
    while written < len(out) and wheels_lead(s, c, until):
        carry(s, c, stream.pass_time(s.stream, twists.next_stamp(s.wheel_rows, s.stream.stamp)))
        faults.watch(s, c, top_speed(s, c))
        output.write(s.output, s.ekf, c, s.vibration, s.stream.stamp, out[written])
        written += 1
    return written
