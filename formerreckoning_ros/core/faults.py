"""Which faults of the sensors hold, and when each has held. `health` puts them into words."""

import math

from formerreckoning_ros.core import ekf, turns, twists
from formerreckoning_ros.core.compiled import Record, compiled, record
from formerreckoning_ros.core.estimate import GRAVITY_TOLERANCE, LEAP_S
from formerreckoning_ros.core.start import ALIGNMENT_S
from reckoning_common.vectors import norm, vector

KINDS = 23
(
    NO_GRAVITY,
    GYRO_TOO_FAST,
    GYRO_IN_DEGREES,
    OPPOSITE_TO_WHEELS,
    FROZEN,
    ACCEL_IN_G,
    OPPOSITE_TO_COMMANDS,
    TILTED,
    SPEEDING,
    SPEED_UNKNOWN,
    TWIST_FROM_POSE,
    SILENT_BESIDE_WHEELS,
    FROZEN_BESIDE_WHEELS,
    WHEELS_DOUBTED,
    NO_WHEELS,
    COMMANDS_DOUBTED,
    LONG_GAP,
    CLOCK_STEP,
    SATURATED,
    SPIKE,
    UNUSABLE,
    DIVERGED,
    MOUNT_GUESSED,
) = range(KINDS)

MAX_PLAUSIBLE_RATE = 8.0  # rad/s, held for a fifth of a second: no ground vehicle does that
# A deviation above this, for a robot and a car, and above a share of the speed is no estimate.
KNOWN_SPEED_MPS, KNOWN_SPEED_SHARE = (0.05, 2.0), 0.25
SPEEDING_SHARE = 1.2  # of the top speed
LEAST_TURNING = 0.1  # rad^2/s: a few slight bends say nothing about the speed
WATCH_S = 0.0953  # an odd length, so that rounding of stamps never decides
SPELLS, PAUSE_S = 4, 1.0  # the first spells are kept, and the last; a shorter pause ends none

FAULTS = record(
    # By kind
    holds=(KINDS,),
    value=(KINDS,),  # the reading or the count that goes with it
    seconds=(KINDS,),
    count=(KINDS,),  # of spells
    spells=(KINDS, SPELLS, 2),  # from and to, in seconds since the first sample
    first_stamp=float,
    now_s=float,
    step_s=float,  # since the last look
    watched_s=float,
    wheel_turns=turns.TURNS,
    command_turns=turns.TURNS,
    mount_guessed=int,
    restarts=int,
)


@compiled
def watch(s: Record, c: Record, top_speed: float) -> None:
    """Call after each step of the stream. It reads the whole state, and writes only `s.faults`."""
    h, t = s.faults, s.stream
    h.step_s += t.dt
    if t.samples == 1 and not t.silent:
        h.first_stamp = t.stamp
    if h.step_s < WATCH_S:
        return
    h.now_s, h.watched_s = t.stamp - h.first_stamp, h.watched_s + h.step_s
    wheels_heard = twists.is_fresh(s.wheel_rows, c, t.stamp)
    _watch_imu(h, s, c, wheels_heard)
    _watch_reports(h, s, c, wheels_heard)
    _watch_speed(h, s, c, top_speed)
    h.step_s = 0.0


@compiled
def _watch_imu(h: Record, s: Record, c: Record, wheels_heard: bool) -> None:
    t, v = s.stream, s.vibration
    odd = v.age_s > ALIGNMENT_S and abs(v.gravity / c.gravity - 1) > GRAVITY_TOLERANCE
    _note(h, NO_GRAVITY, odd, v.gravity / t.units.accel_size)
    _note(h, ACCEL_IN_G, t.units.share_in_g > 0.5 and not odd, 0.0)
    _note(h, GYRO_TOO_FAST, v.peak_rate > MAX_PLAUSIBLE_RATE, v.peak_rate)
    _note(h, FROZEN, t.frozen and not wheels_heard, 0.0)
    _note(h, SILENT_BESIDE_WHEELS, t.silent and wheels_heard, 0.0)
    _note(h, FROZEN_BESIDE_WHEELS, t.frozen and wheels_heard and not t.silent, 0.0)
    _note(h, MOUNT_GUESSED, h.mount_guessed > 0, 0.0)
    tilted = s.alignment.done and v.smooth[5] < 0.5 * v.gravity
    _note(h, TILTED, tilted and not h.mount_guessed, 0.0)
    _note(h, LONG_GAP, t.dt > LEAP_S and not t.silent, 0.0)
    _note_count(h, CLOCK_STEP, t.clock_steps)
    _note_count(h, SATURATED, t.saturated)
    _note_count(h, SPIKE, t.spikes)
    _note_count(h, UNUSABLE, t.unusable)
    _note_count(h, DIVERGED, h.restarts)


@compiled
def _watch_reports(h: Record, s: Record, c: Record, wheels_heard: bool) -> None:
    t, q, wheels, commands = s.stream, s.wheel_rows, h.wheel_turns, h.command_turns
    alive = not (t.frozen or t.silent)
    told = alive and twists.is_fresh(s.command_rows, c, t.stamp)
    felt = s.vibration.smooth[2] - s.ekf.x[ekf.GYRO_BIAS + 2]
    turns.compare(wheels, felt, q.twist[1] if alive and wheels_heard else math.nan, h.step_s)
    turns.compare(commands, felt, s.command_rows.twist[1] if told else math.nan, h.step_s)
    verdict = wheels.verdict or commands.verdict
    _note(h, GYRO_IN_DEGREES, verdict == turns.IN_DEGREES, 0.0)
    _note(h, OPPOSITE_TO_WHEELS, wheels.verdict == turns.OPPOSITE, 0.0)
    _note(h, OPPOSITE_TO_COMMANDS, verdict == turns.OPPOSITE and not wheels.verdict, 0.0)
    _note(h, TWIST_FROM_POSE, 0 < q.first_from_pose <= q.read, 0.0)
    doubted = s.wheels.report.doubted_s > c.sensor_timeout
    _note(h, WHEELS_DOUBTED, doubted and alive and wheels_heard, 0.0)
    _note(
        h, NO_WHEELS, not wheels_heard and (q.used > 0 or h.watched_s > 2 * c.sensor_timeout), 0.0
    )
    doubted = s.commands.report.doubted_s > c.sensor_timeout
    _note(h, COMMANDS_DOUBTED, doubted and not s.wheels.report.trusted_s, 0.0)


@compiled
def _watch_speed(h: Record, s: Record, c: Record, top_speed: float) -> None:
    push, turning = s.motion_prior.curves[0], s.motion_prior.curves[1]
    _note(h, SPEEDING, abs(push) > SPEEDING_SHARE * top_speed * (turning + LEAST_TURNING), 0.0)
    commanded = s.commands.report.trusted_s > 0.0 and s.commands.counts_for_s > 0.0
    alone = s.alignment.done and not (s.wheels.report.trusted_s > 0.0 or commanded)
    std = speed_std(s, c)
    most = max(KNOWN_SPEED_MPS[c.car], KNOWN_SPEED_SHARE * norm(vector(s.ekf.velocity)))
    _note(h, SPEED_UNKNOWN, alone and std > most, std)


@compiled
def speed_std(s: Record, c: Record) -> float:
    """How well the speed is known, m/s."""
    variance = 0.0
    for k in range(ekf.VELOCITY, ekf.POSITION):
        variance += s.ekf.covariance[k, k]
    return max(abs(variance) ** 0.5, s.rest.hidden_speed * (s.rest.hidden_s > c.sensor_timeout))


@compiled
def _note_count(h: Record, kind: int, count: int) -> None:
    _note(h, kind, count > h.value[kind], float(count))


@compiled
def _note(h: Record, kind: int, holds: bool, value: float) -> None:
    held, h.holds[kind] = h.holds[kind], 1.0 if holds else 0.0
    if not holds:
        return
    last = min(int(h.count[kind]), SPELLS) - 1
    if last < 0 or not (held or abs(h.now_s - h.spells[kind, last, 1]) < PAUSE_S):
        last, h.count[kind] = min(last + 1, SPELLS - 1), h.count[kind] + 1
        h.spells[kind, last, 0] = h.now_s - h.step_s
    h.spells[kind, last, 1], h.value[kind] = h.now_s, value
    h.seconds[kind] += h.step_s
