"""What the transformer reads of each tenth of a second.

All of it comes from the IMU's samples and nothing from the odometry filter, so no setting and no
other measurement changes what the network meets. A change here needs a new network.
"""

import math

from formerreckoning_ros.core.compiled import Record, compiled, fading, record
from formerreckoning_ros.core.network.levelling import LEVELLER, SPEED, level
from reckoning_common.vectors import Vector, add, cross, scale, store, subtract, vector

BLOCK_S = 0.0953  # about 10 Hz; an odd length, so that rounding of stamps never decides
BLOCKS, WIDTH = 2, 40  # in one step of the network, and numbers in a block
# The network reads the first columns back as m/s: each is asinh(GAIN x a speed).
CHANGES, SPEEDS, GAIN = 4, 3, 40.0  # first that many changes of speed, and then speeds
MIRRORED = (7, 8, 9, 10)  # those that change sign when left and right are swapped
SLOW_QUICKNESS = 0.06

FEATURES = record(
    rows=(BLOCKS, WIDTH),
    wanted=int,
    blocks=int,
    age_s=float,
    block_s=float,
    sums=(15,),  # of the block: time, the readings, their shake, and two sums of their roughness
    last=(6,),
    smooth=(6,),
    rate_before=(3,),
    slow=LEVELLER,
    quick=LEVELLER,
    speeds=(2,),  # fading integrals of the forward acceleration
    turning=(2,),  # fading means of yaw rate times side acceleration, and times itself
    shake=(2,),  # logarithms: of the gyro's and the accelerometer's usual shake
    least_shake=(2,),
)


@compiled
def add_reading(b: Record, t: Record, lever: Vector) -> bool:
    """`add_sample` for the current sample of the stream `t`, unless it tells nothing."""
    if t.frozen or not t.dt:
        return False
    return add_sample(b, vector(t.reading), vector(t.reading, 3), t.dt, lever)


@compiled
def add_sample(b: Record, gyro: Vector, accel: Vector, dt: float, lever: Vector) -> bool:
    """Take a sample in base_link's axes. Return whether `rows` now holds a new step."""
    reading, measured_s = gyro + accel, min(dt, BLOCK_S)
    if b.age_s == 0.0:
        store(b.last, reading)
    b.age_s, b.block_s = b.age_s + dt, b.block_s + dt
    b.sums[0] += measured_s
    for k in range(6):
        b.smooth[k] += fading(dt, min(0.2, b.age_s)) * (reading[k] - b.smooth[k])
        b.sums[1 + k] += measured_s * (reading[k] + b.last[k]) / 2
        b.sums[7 + k] += measured_s * (reading[k] - b.smooth[k]) ** 2
        b.sums[13 + k // 3] += measured_s * (reading[k] - b.last[k]) ** 2
    store(b.last, reading)
    if b.block_s < BLOCK_S:
        return False
    for k in range(1, len(b.sums)):
        b.sums[k] /= b.sums[0]
    _describe(b, lever, measured_s, b.rows[b.blocks % BLOCKS])
    b.blocks, b.block_s = b.blocks + 1, 0.0
    for k in range(len(b.sums)):
        b.sums[k] = 0.0
    return b.blocks % BLOCKS == 0


@compiled
def _describe(b: Record, lever: Vector, period_s: float, row: Record) -> None:
    """Write a block's numbers, each squeezed to a range of about -3 to 3."""
    means, dt, rate, yaw_rate = b.sums, b.sums[0], vector(b.sums, 1), b.sums[3]
    swing = scale(subtract(vector(b.last), vector(b.rate_before)), (b.blocks > 0) / dt)
    force = subtract(vector(means, 4), add(cross(swing, lever), cross(rate, cross(rate, lever))))
    store(b.rate_before, vector(b.last))
    push = level(b.slow, rate, force, means[7:13], dt, SLOW_QUICKNESS)
    sudden = level(b.quick, rate, force, means[7:13], dt, 1.0)
    for k in range(2):
        b.speeds[k] += dt * (push[0] if k else sudden[0]) - fading(dt, 4.0) * b.speeds[k]
        b.turning[k] += fading(dt, 1.0) * (yaw_rate * (yaw_rate if k else push[1]) - b.turning[k])
        shake = math.log(
            means[7 + 3 * k] + means[8 + 3 * k] + means[9 + 3 * k] + 10.0 ** (2 * k - 7)
        )
        b.shake[k] += fading(dt, min(0.7, b.age_s)) * (shake - b.shake[k])
        b.least_shake[k] = min(b.least_shake[k] + 0.002 * dt, b.shake[k])
        if b.age_s < 0.7:
            b.least_shake[k] = b.shake[k]
    levels = (
        math.asinh(GAIN * push[0] * dt),
        math.asinh(GAIN * sudden[0] * dt),
        math.asinh(GAIN * b.slow.revised),
        math.asinh(GAIN * b.quick.revised),
        math.asinh(GAIN * b.slow.x[SPEED]),
        math.asinh(GAIN * b.quick.x[SPEED]),
        math.asinh(GAIN * b.turning[0] / (b.turning[1] + 0.002)),
        math.asinh(4 * push[1]),
        math.asinh(4 * sudden[1]),
        math.asinh(50 * means[1] + 5 * b.slow.x[5]),
        math.asinh(4 * yaw_rate),
        math.asinh(50 * means[2] - 5 * b.slow.x[4]),
        math.asinh(30 * push[0]) / 2,
        math.asinh(20 * b.slow.recent[0]),
        math.asinh(4 * b.speeds[0]),
        math.asinh(4 * b.speeds[1]),
        math.asinh(8 * push[1] * yaw_rate),
        math.asinh(20 * abs(yaw_rate)) / 2,
        math.log(b.turning[1] + 1e-4) / 4 + 1,
        math.asinh(push[2]),
        math.asinh(30 * sudden[0]) / 2,
        math.log(abs(b.slow.covariance[SPEED, SPEED]) + 1e-4) / 2 + 1,
        math.log(abs(b.quick.covariance[SPEED, SPEED]) + 1e-4) / 2 + 1,
        math.asinh(2 * (b.quick.x[0] + b.quick.x[2])),
        math.asinh(2 * abs(swing[2])) / 2,
        math.exp(-b.age_s / 3),
        min(b.block_s - dt, 2.0),  # the time lost to gaps
        math.log(period_s * 100 + 0.01) / 2,
        b.least_shake[0] / 4 + 2.5,
        b.least_shake[1] / 4 + 1,
        (b.shake[0] - b.least_shake[0]) / 3,
        (b.shake[1] - b.least_shake[1]) / 3,
        math.log(means[13] + 1e-8) / 4 + 2,
        math.log(means[14] + 1e-5) / 4 + 0.5,
    )
    store(row, levels)
    for axis in range(3):
        row[len(levels) + axis] = math.log(means[7 + axis] + 1e-8) / 4 + 2.5
        row[len(levels) + 3 + axis] = math.log(means[10 + axis] + 1e-5) / 4 + 1
