"""How much the IMU shakes, now and at its quietest, and what that does to the filter.

One set of noise settings cannot fit both a simulator's IMU and one on a skid-steer robot whose
vibration aliases into the 20 Hz that the driver publishes. So the noise is measured.
"""

from formerreckoning_ros.core.compiled import Record, compiled, fading, record
from reckoning_common.vectors import norm, vector

SMOOTHING_S, ROUGHNESS_S, USUAL_S = 0.2, 0.3, 1.0
# A car's engine shakes it as hard at rest as the road does, but only the road sways it.
ENGINE_S = 0.06
FLOOR_RISE_PER_S = 0.002  # a fan or lidar that starts later becomes the new normal in time
LEAST_SHAKE = (1e-6, 1e-4, 3e-5)  # about one count of a 16-bit sensor, squared
ALIASED_BELOW_HZ = 20.0  # the share of vibration that aliases falls with the rate from here
WHITE_WEIGHT, RATTLE_S3 = 2.5, 1e-5  # chosen on simulated robots
GYRO, ACCEL, VERTICAL = range(3)

VIBRATION = record(
    age_s=float,
    period_s=float,
    smooth=(6,),
    muffled=(3, 6),  # the readings after one, two and three low-pass stages
    roughness=(6,),  # variance of each axis from sample to sample
    shake=(3,),  # mean squares, by GYRO, ACCEL and VERTICAL: now,
    usual=(3,),  # over the last second,
    floor=(3,),  # and the least of that so far
    noise=(6,),  # squared noise densities, for the filter
    gravity=float,  # the length of the specific force over a few seconds
    peak_rate=float,  # of the smoothed gyro, fading slowly
)


@compiled
def add_sample(v: Record, c: Record, t: Record) -> None:
    """Follow the smoothed readings of the stream `t`, and the vibration about them."""
    first = v.age_s == 0.0
    dt = t.period_s * 1e-6 if first else t.dt
    v.age_s, v.period_s = v.age_s + dt, t.period_s
    share = 1.0 if first else fading(dt, min(SMOOTHING_S, v.age_s + dt))
    muffling = max(share, fading(dt, ENGINE_S)) if c.car else 1.0
    gyro = accel = square = 0.0
    for k in range(6):
        jolt = 0.0 if first else (t.reading[k] - t.before[k]) ** 2 / 2
        v.roughness[k] += fading(dt, min(ROUGHNESS_S, v.age_s)) * (jolt - v.roughness[k])
        v.smooth[k] += share * (t.reading[k] - v.smooth[k])
        v.muffled[0, k] += muffling * (t.reading[k] - v.muffled[0, k])
        v.muffled[1, k] += muffling * (v.muffled[0, k] - v.muffled[1, k])
        square = 0.0 if first else (v.muffled[1, k] - v.muffled[2, k]) ** 2
        v.muffled[2, k] += share * (v.muffled[1, k] - v.muffled[2, k])
        gyro, accel = gyro + square * (k < 3), accel + square * (k >= 3)
    for k, now in enumerate((gyro, accel, square)):
        v.shake[k] += share * (now - v.shake[k])
    v.gravity += fading(dt, min(2.0, v.age_s)) * (norm(vector(v.smooth, 3)) - v.gravity)
    v.peak_rate = max(v.peak_rate * (1.0 - fading(dt, 60.0)), norm(vector(v.smooth)))


@compiled
def end_step(v: Record, c: Record, dt: float) -> None:
    """Follow the usual shake and its floor, and work out the sensors' noise."""
    for k in range(3):
        shake = max(v.shake[k], LEAST_SHAKE[k])
        if v.usual[k] == 0.0:
            v.usual[k] = v.floor[k] = 1.5 * shake  # the first reading is a rough one
        # In proportion, so that a stop shows as soon after heavy shaking as after light.
        v.usual[k] *= (shake / v.usual[k]) ** fading(dt, USUAL_S)
        v.floor[k] = min(v.floor[k] * (1 + FLOOR_RISE_PER_S * dt), v.usual[k])
    for k in range(6):
        white = min(v.roughness[k], v.floor[k // 3] / 3)
        aliased = min(1.0, ALIASED_BELOW_HZ * v.period_s) * v.roughness[k]
        v.noise[k] = c.vibration_noise * v.period_s * (WHITE_WEIGHT * white + aliased)


@compiled
def smoothed_noise(v: Record, axis: int) -> float:
    """The variance that the sensor's own noise leaves in an axis of `v.smooth`."""
    return max(v.roughness[axis], v.floor[axis // 3] / 3) * v.period_s / (2 * SMOOTHING_S)


@compiled
def rattle(v: Record, c: Record) -> float:
    """The variance, over a second, of the IMU's velocity about the chassis's."""
    return c.vibration_noise * RATTLE_S3 * v.usual[ACCEL]
