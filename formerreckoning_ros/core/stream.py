"""The only policy for the IMU's stamps, gaps, spikes and clock steps.

A leap in time is believed once a second sample follows it, so a stray stamp changes nothing. A
short leap forward is a gap. Any other is a step of the clock, and takes no time. A recording has
looped when, after a step back, one of its first samples comes again.
"""

from formerreckoning_ros.core import units
from formerreckoning_ros.core.compiled import Record, compiled, fading, record
from formerreckoning_ros.core.estimate import IMU_WIDTH, LEAP_S
from reckoning_common.vectors import norm, quaternion, rotate, store, subtract, vector

SKIP, TAKE, TAKE_HELD, LOOPED = range(4)

LONGEST_GAP_S = 3.0  # after that, where the vehicle went is anyone's guess
MIN_STEP_S, SLOWEST_PERIOD_S = 1e-6, 0.05
GAP_PERIODS, MIN_GAP_S = 2.6, 0.026
PERIOD_SHARE, BURST_SHARE, MAX_BURST_S = 0.01, 0.3, 0.3
MAX_READING = 2000.0  # beyond any IMU's range, even in degrees
# A sensor clips at a round value; the narrowest ranges sold are 125 deg/s and 2 g.
LEAST_CLIPPED = (2.1, 19.0)
LEAST_SPIKE, SPIKE_SIGMAS = (1.0, 15.0), 10.0  # rad/s and m/s^2 from one sample to the next
FROZEN_S, FROZEN_SAMPLES = 0.1, 6
FIRST_SAMPLES = 16

STREAM = record(
    mount=(4,),
    units=units.UNITS,
    replaying=int,  # on a simulated clock, which steps back only to start again
    # The sample last taken
    stamp=float,
    heard_stamp=float,  # the same, unless the IMU is silent
    dt=float,
    reading=(6,),  # in base_link's axes
    before=(6,),  # the one before it
    gap=int,
    clipped=int,
    frozen=int,
    silent=int,  # since then, time has passed without one
    unseen_s=float,  # by which the clock seemed to step forward just now
    # What judges the next
    period_s=float,
    hasty_share=float,  # of recent samples, stamped almost with the one before
    raw=(6,),
    repeats=int,
    lively=int,  # samples whose accelerometer changed on every axis, as a real one does
    jitter=(2,),  # mean square change of gyro and accelerometer
    withheld=(6,),  # what a suspected spike added to its reading
    held=(IMU_WIDTH,),  # the row last admitted or, if `holding`, one that awaits a second
    holding=int,
    first=(FIRST_SAMPLES, IMU_WIDTH),
    steps_back=int,
    # Counters
    samples=int,
    unusable=int,
    not_newer=int,
    strays=int,
    spikes=int,
    saturated=int,
    gaps=int,
    clock_steps=int,
)


@compiled
def admit(t: Record, row: Record) -> int:
    """Say what to do with an IMU row. TAKE_HELD admits an earlier one: offer this one again."""
    gyro, accel = norm(vector(row, 1)), norm(vector(row, 4))
    # All zeros from an IMU that has been working is a failed read, not free fall.
    failed = accel == 0.0 and norm(vector(t.raw, 3)) > 0.0
    if failed or not (gyro < MAX_READING and accel < MAX_READING and abs(row[0]) < 1e11):
        t.unusable += 1
        return SKIP
    step_s = row[0] - t.stamp
    overtaken = t.silent and t.heard_stamp < row[0] < t.stamp  # by the wheels
    if not t.samples or abs(step_s) <= LEAP_S or overtaken:
        if t.samples and step_s < MIN_STEP_S:
            t.not_newer += 1
            return SKIP
        if t.holding and t.silent and t.stamp < t.held[0] < row[0]:
            return TAKE_HELD  # The wheels have bridged the leap.
        t.strays, t.holding = t.strays + t.holding, 0
        store(t.held, row)
        return LOOPED if t.steps_back and _seen_first(t, row) else TAKE
    if t.holding and MIN_STEP_S <= row[0] - t.held[0] <= 4 * LEAP_S:
        looped = t.held[0] < t.stamp and (t.replaying or _seen_first(t, t.held))
        return LOOPED if looped else TAKE_HELD
    stuck = t.holding and row[0] == t.held[0]
    t.not_newer, t.strays = t.not_newer + stuck, t.strays + t.holding - stuck
    t.holding = 1
    store(t.held, row)
    return SKIP


@compiled
def _seen_first(t: Record, row: Record) -> bool:
    for k in range(min(t.samples, FIRST_SAMPLES)):
        first = t.first[k]
        if first[0] == row[0] and vector(first, 1) + vector(first, 4) == vector(row, 1) + vector(
            row, 4
        ):
            return True
    return False


@compiled
def take(t: Record) -> None:
    """Make the admitted row the current sample."""
    row = t.held
    if t.samples < FIRST_SAMPLES:
        store(t.first[t.samples], row)
    t.dt, t.gap, t.unseen_s, t.holding = 0.0, 0, 0.0, 0
    if t.silent and 0.0 < row[0] - t.stamp <= LEAP_S:
        t.dt, t.gap, t.gaps = row[0] - t.stamp, 1, t.gaps + 1
    elif t.samples:
        _time_step(t, row[0] - t.stamp)
    units.convert(t.units, row, t.period_s)
    _watch_repeats(t, row)
    store(t.before, t.reading)
    for sensor in range(2):
        _read(t, sensor, row)
    if t.silent:
        store(t.before, t.reading)
    t.stamp, t.heard_stamp, t.samples, t.silent = row[0], row[0], t.samples + 1, 0


@compiled
def pass_time(t: Record, stamp: float) -> float:
    """Move on to a later stamp without a sample, and return the time that has passed."""
    t.dt, t.stamp, t.silent = stamp - t.stamp, stamp, 1
    return t.dt


@compiled
def _time_step(t: Record, stamped_s: float) -> None:
    """A driver that stamps on arrival gives evenly measured samples stamps in bursts.

    Then nothing was lost between the bursts, and the mean period is the better clock.
    """
    if not 0.0 < stamped_s <= LONGEST_GAP_S:
        t.clock_steps, t.steps_back = t.clock_steps + 1, t.steps_back + (stamped_s < 0.0)
        t.dt, t.unseen_s = t.period_s, max(stamped_s, 0.0)
        return
    share = max(PERIOD_SHARE, 1 / t.samples)
    t.hasty_share += share * ((stamped_s < 0.2 * t.period_s) - t.hasty_share) * (t.samples > 1)
    bursts = t.hasty_share > BURST_SHARE and stamped_s < MAX_BURST_S
    t.gap = not bursts and stamped_s > max(GAP_PERIODS * t.period_s, MIN_GAP_S)
    counted_s = stamped_s if bursts else min(stamped_s, 4 * t.period_s + MIN_GAP_S)
    t.period_s += share * (counted_s - t.period_s)
    t.dt, t.gaps = t.period_s if bursts else stamped_s, t.gaps + t.gap


@compiled
def _watch_repeats(t: Record, row: Record) -> None:
    """One large value that repeats exactly is clipped; all six, from a noisy sensor, are frozen."""
    same = same_accel = t.clipped = 0
    for axis in range(6):
        repeated = row[1 + axis] == t.raw[axis]
        same, same_accel = same + repeated, same_accel + (repeated and axis >= 3)
        t.clipped |= repeated and abs(t.raw[axis]) > LEAST_CLIPPED[axis // 3]
        t.raw[axis] = row[1 + axis]
    t.repeats = t.repeats + 1 if same == 6 else 0
    t.lively += same_accel == 0
    noisy = 5 * t.lively > t.samples - t.repeats + FROZEN_SAMPLES
    t.frozen = noisy and t.repeats >= max(FROZEN_SAMPLES, FROZEN_S / t.period_s)
    t.saturated += t.clipped


@compiled
def _read(t: Record, sensor: int, row: Record) -> None:
    """Withhold a reading that leaps. If the next one stays away too, it was real: add it back."""
    first = 3 * sensor
    reading = rotate(quaternion(t.mount), vector(row, 1 + first))
    change, withheld = subtract(reading, vector(t.before, first)), vector(t.withheld, first)
    store(t.withheld, (0.0, 0.0, 0.0), first)
    least = max(LEAST_SPIKE[sensor], SPIKE_SIGMAS * t.jitter[sensor] ** 0.5)
    if norm(withheld) > 0.0 and norm(change) > 0.2 * norm(withheld):
        reading = (reading[0] + withheld[0], reading[1] + withheld[1], reading[2] + withheld[2])
        t.jitter[sensor] += norm(withheld) ** 2 / SPIKE_SIGMAS
    elif norm(withheld) > 0.0:
        t.spikes += 1
    elif t.samples > 3 and not t.gap and norm(change) > least:
        store(t.withheld, change, first)
        return
    if t.samples:
        t.jitter[sensor] += max(fading(t.dt, 1.0), 1 / t.samples) * (
            norm(change) ** 2 - t.jitter[sensor]
        )
    store(t.reading, reading, first)
