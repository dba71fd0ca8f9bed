"""What the robot network reads: the filter's view of each tenth of a second, and its vibration."""

import math

from formerreckoning_ros.core.compiled import Record, compiled
from formerreckoning_ros.core.filter import (
    base_velocity,
    mean_velocity,
    observe_velocity,
    predicted_variance,
)
from formerreckoning_ros.core.geometry import FORWARD, Vector, cross, scale, store, subtract, vector
from formerreckoning_ros.core.standstill import is_still
from formerreckoning_ros.core.state import CRUISE, PACE_BLOCKS
from formerreckoning_ros.core.wheels import wheels_trusted

BLOCK_S = 0.0953  # about 10 Hz; an odd length, so that rounding of stamps never decides
SPEED_PROMPT, SPEED_GAIN = 11, 4.0  # that column is asinh(gain x the filter's speed)
WHEELS_PROMPT = 14
MIRRORED_PROMPTS = (4, 5, 7)  # those that change sign when left and right are swapped


@compiled
def record_prompts(s: Record, c: Record, gyro: Vector, accel: Vector, dt: float) -> None:
    """Add a sample to the running block, and close the block when it is long enough."""
    sums = s.block_sum
    sums[0] += dt
    for axis in range(3):
        sums[1 + axis] += dt * s.rate[axis]
        sums[4 + axis] += dt * s.acceleration[axis]
        sums[7 + axis] += dt * (gyro[axis] - s.smooth_gyro[axis]) ** 2
        sums[10 + axis] += dt * (accel[axis] - s.smooth_accel[axis]) ** 2
        sums[13] += dt * (gyro[axis] - s.gyro[axis]) ** 2
        sums[14] += dt * (accel[axis] - s.accel[axis]) ** 2
    if s.block_s >= BLOCK_S:
        for column in range(1, len(sums)):
            sums[column] /= sums[0]
        write_prompts(s, c, s.prompts[s.prompt_blocks % PACE_BLOCKS])
        s.prompt_blocks += 1
        if s.prompt_blocks % PACE_BLOCKS == 0:
            s.network_due_s = -1.0
        s.block_s = s.block_change = 0.0
        for column in range(len(sums)):
            sums[column] = 0.0


@compiled
def write_prompts(s: Record, c: Record, row: Record) -> None:
    """Describe the block, each number squeezed to a range of about -3 to 3."""
    means, lever = s.block_sum, vector(s.lever_arm)
    rate, speed = vector(means, 1), base_velocity(s, vector(s.rate))[0]
    swing = scale(cross(subtract(vector(s.rate), vector(s.block_rate)), lever), 1 / s.block_s)
    side = means[5] - swing[1] - cross(rate, cross(rate, lever))[1]
    observe_velocity(s, FORWARD)
    levels = (
        math.asinh(4 * speed),
        math.log(predicted_variance(s) + 1e-5) / 4 + 1.5,
        math.asinh(4 * s.block_change / s.block_s),
        math.asinh(30 * (speed - s.block_speed - s.block_change)),  # the filter's corrections
        math.asinh(4 * side),
        math.asinh(50 * rate[0]),
        math.asinh(50 * rate[1]),
        math.asinh(4 * rate[2]),
        math.asinh(8 * side * rate[2]),
        math.asinh(4 * abs(rate[2])),
        math.asinh(4 * s.x[CRUISE]),
        math.asinh(SPEED_GAIN * mean_velocity(s)[0]),
        1.0 * is_still(s),
        min(s.calm_s, 1.0),
        1.0 * wheels_trusted(s, c),
        min(s.block_s - means[0], 2.0),  # the time lost to gaps
        math.log(s.period_s * 100) / 2,
        math.log(s.least_shake[0] + 1e-8) / 4 + 2.5,
        math.log(s.least_shake[1] + 1e-5) / 4 + 1,
        math.log(s.usual_shake[1] + 1e-5) / 4 + 1,
        math.log(means[13] + 1e-8) / 4 + 2,
        math.log(means[14] + 1e-5) / 4 + 0.5,
    )
    store(row, levels)
    for axis in range(3):
        row[len(levels) + axis] = math.log(means[7 + axis] + 1e-8) / 4 + 2.5
        row[len(levels) + 3 + axis] = math.log(means[10 + axis] + 1e-5) / 4 + 1
    s.block_speed = speed
    store(s.block_rate, vector(s.rate))
