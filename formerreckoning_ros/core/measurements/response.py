"""The gain and delay between a reported motion and the one that the IMU feels.

Both signals are band-passed, so that neither gyro bias nor tilt has a say, and correlated at each
delay. The IMU's own gain error is the rival explanation, so a small gain error is left alone.
"""

import math

from formerreckoning_ros.core.compiled import Record, compiled, fading, record
from reckoning_common.vectors import ZERO, add, store, vector

RING, REACH = 32, 24  # filter steps: delays of up to 1.2 s either way
JITTER_S, CHANGE_S, MEMORY_S = 0.3, 0.7, 300.0
LEAST_CORRELATION = 0.95
GAIN_STD = 0.05  # expected of a gain error, with heavy tails
BLOCK_S = 2.0  # each block is taken as one independent reading of the gain,
BLOCK_STD, LEAST_CHANGE = 0.015, 0.003  # at best this good, if it holds so much change
REPORTED, FELT = range(2)

RESPONSE = record(
    steps=int,
    values=(2, RING),  # by REPORTED and FELT
    changes=(2, RING),
    smooth=(2, 2),
    correlation=(2 * REACH + 1,),
    energy=float,  # of the report's changes
    noise=float,  # usual square of what the two changes differ by
    block=(3,),  # products RR, RF and FF of the changes, over the last few seconds
    block_s=float,
    spoiled=int,  # whether the two have disagreed in it
    leftover=float,  # the RR that changes before it have left in it
    sums=(5,),  # over blocks: count, weight, weight x gain error, the same squared, weight squared
    delay=int,  # steps by which the report is later
    usual_delay=int,
    excess=float,  # of the report over the truth, as a share
)


@compiled
def past(r: Record, signal: int, steps: int) -> float:
    """A signal some steps ago; for a negative number, now."""
    return r.values[signal, (r.steps - 1 - min(max(steps, 0), r.steps - 1)) % RING]


@compiled
def reported(r: Record) -> float:
    """The report, freed of its gain error, and held back if it comes early."""
    return past(r, REPORTED, -r.delay) / (1.0 + r.excess)


@compiled
def expect(r: Record, delay_steps: float) -> None:
    """Begin from this delay."""
    r.delay = r.usual_delay = round(min(max(delay_steps, -REACH), REACH))


@compiled
def learn(
    r: Record, report: float, felt: float, dt: float, agreeing: bool, rival: tuple[float, float]
) -> None:
    """Take one filter step's values. `rival` is the range of the IMU's own gain error."""
    now = r.steps % RING
    for signal, value in enumerate((report, felt)):
        smooth = r.smooth[signal]
        smooth[0] += (fading(dt, JITTER_S) if r.steps else 1.0) * (value - smooth[0])
        smooth[1] += (fading(dt, CHANGE_S) if r.steps else 1.0) * (smooth[0] - smooth[1])
        r.values[signal, now], r.changes[signal, now] = value, smooth[0] - smooth[1]
    r.steps += 1
    kept, best = 1.0 - dt / MEMORY_S, -math.inf
    r.energy = kept * r.energy + r.changes[REPORTED, now] ** 2
    for delay in range(-REACH, REACH + 1):
        x = r.changes[REPORTED, (now + min(delay, 0)) % RING]
        y = r.changes[FELT, (now - max(delay, 0)) % RING]
        r.correlation[REACH + delay] = kept * r.correlation[REACH + delay] + x * y
    r.block_s, r.spoiled = r.block_s + dt, r.spoiled or not agreeing
    x = r.changes[REPORTED, (now + min(r.delay, 0)) % RING]
    y = r.changes[FELT, (now - max(r.delay, 0)) % RING]
    store(r.block, add(vector(r.block), (x * x, x * y, y * y), 1.0))
    r.noise += fading(dt, 5 * BLOCK_S) * ((x - y) ** 2 - r.noise)
    # A block ends between changes if it can: half of one would seem late, or weak.
    if r.block_s < BLOCK_S * (1.0 if x * x * r.block_s < 0.1 * r.block[0] * dt else 3.0):
        return
    before = r.delay
    for delay in range(-REACH, REACH + 1):
        # A delay must earn each step that it lies from the usual.
        cost = abs(delay - r.usual_delay) * (12 * r.noise + 0.002 * r.energy + 1e-6)
        score = r.correlation[REACH + delay] - cost
        if score > best:
            best, r.delay = score, delay
    if not r.spoiled and r.delay == before and r.leftover < 0.1 * r.block[0]:
        _learn_gain(r, rival)
    r.block_s, r.spoiled, r.leftover = 0.0, 0, max(x * x, y * y) * CHANGE_S / dt
    store(r.block, ZERO)


@compiled
def _learn_gain(r: Record, rival: tuple[float, float]) -> None:
    rr, rf, ff = vector(r.block)
    if rr < LEAST_CHANGE or rf <= LEAST_CORRELATION * math.sqrt(rr * ff):
        return
    # Noise in the report flattens one regression, and the IMU's steepens the other. The true
    # slope lies between them: take the one nearest to 1, known about as well as they agree.
    flat, steep = rf / rr, ff / rf
    error = math.log(min(max(1.0, flat), steep))
    weight = 1 / (BLOCK_STD**2 + (steep / flat - 1.0) * max(flat, 1.0) ** 2 / 3)
    for k, term in enumerate((1.0, weight, weight * error, weight * error**2, weight**2)):
        r.sums[k] = (1.0 - BLOCK_S / MEMORY_S) * r.sums[k] + term
    count, error = r.sums[0], r.sums[2] / r.sums[1]
    scatter = (r.sums[3] - error * r.sums[2] + 1.0) / count
    blocks = r.sums[1] ** 2 / r.sums[4]
    doubt = 2 * math.sqrt(max(scatter, 1.0) / r.sums[1] * blocks / max(blocks - 2.0, 1e-6))
    error -= min(max(error, rival[0]), rival[1])
    error *= r.sums[1] / (r.sums[1] + 1 / (GAIN_STD**2 + error**2))
    error *= max(0.0, 1.0 - doubt**2 / max(error**2, 1e-18))
    r.excess = math.exp(-min(max(error, -1.0), 1.0)) - 1.0
