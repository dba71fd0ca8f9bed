"""How much the IMU shakes, now and at its quietest, and what that does to the filter.

One set of noise settings cannot fit both a simulator's IMU and one on a skid-steer robot whose
vibration aliases into the 20 Hz that the driver publishes. So the noise is measured.
"""

from formerreckoning_ros.core.compiled import Record, compiled
from formerreckoning_ros.core.filter import add_motion_noise
from formerreckoning_ros.core.geometry import Vector, vector

ROUGHNESS_S = 0.3
USUAL_S = 1.0
FLOOR_RISE_PER_S = 0.002  # a fan or lidar that starts later becomes the new normal in time
PEAK_FADE_PER_S = 0.05
LEAST_SHAKE = (1e-6, 1e-4)  # gyro, accelerometer: about one count of a 16-bit sensor, squared
ALIASED_BELOW_HZ = 20.0  # the share of vibration that aliases falls with the rate from here
WHITE_WEIGHT, RATTLE_S3 = 2.5, 1e-5  # chosen on simulated robots


@compiled
def track_roughness(s: Record, gyro: Vector, accel: Vector, dt: float) -> None:
    """Follow each axis's variance from sample to sample, before `s` takes the new sample."""
    share = min(1.0, dt / min(ROUGHNESS_S, s.samples * s.period_s + 1e-9))
    s.frozen = gyro == vector(s.gyro) and accel == vector(s.accel)
    for axis in range(3):
        s.roughness[axis] += share * ((gyro[axis] - s.gyro[axis]) ** 2 / 2 - s.roughness[axis])
        jolt = (accel[axis] - s.accel[axis]) ** 2 / 2
        s.roughness[3 + axis] += share * (jolt - s.roughness[3 + axis])


@compiled
def muffle(s: Record, c: Record, readings: Record, dt: float) -> None:
    """Low-pass the six readings twice, so that an idling engine does not pass for driving."""
    share = min(1.0, max(dt / (c.still_muffling + 1e-9), 1 / (s.samples + 1)))
    for axis in range(6):
        s.muffled[0, axis] += share * (readings[axis] - s.muffled[0, axis])
        s.muffled[1, axis] += share * (s.muffled[0, axis] - s.muffled[1, axis])


@compiled
def track_shake_levels(s: Record, dt: float) -> None:
    """Follow the usual shake of gyro and accelerometer, its floor and its recent peak."""
    for k in range(2):
        shake = max(s.shake[k], LEAST_SHAKE[k])
        if s.usual_shake[k] == 0.0:
            s.usual_shake[k] = s.least_shake[k] = 1.5 * shake  # the first reading is a rough one
        if s.frozen:  # a driver that repeats its last reading must not set the floor
            continue
        # In proportion, so that a stop shows as soon after heavy shaking as after light.
        s.usual_shake[k] *= (shake / s.usual_shake[k]) ** min(1.0, dt / USUAL_S)
        s.least_shake[k] = min(s.least_shake[k] * (1 + FLOOR_RISE_PER_S * dt), s.usual_shake[k])
    # The calmest axis: a speed step or a turn jolts one or two, but rolling shakes all three.
    rolling = 3 * min(s.roughness[3], s.roughness[4], s.roughness[5], s.usual_shake[1] / 3)
    s.peak_roughness = max(s.peak_roughness * (1 - PEAK_FADE_PER_S * dt), rolling)


@compiled
def noise_density(s: Record, c: Record, column: int) -> float:
    """The squared noise density of gyro axis 0-2 or accelerometer axis 3-5."""
    white = min(s.roughness[column], s.least_shake[column // 3] / 3)
    aliased = min(1.0, ALIASED_BELOW_HZ * s.period_s) * s.roughness[column]
    return c.vibration_noise * s.period_s * (WHITE_WEIGHT * white + aliased)


@compiled
def add_vibration_noise(s: Record, c: Record, dt: float) -> None:
    """Add the measured noise of one filter step to the covariance."""
    turn = noise_density(s, c, 0) * dt, noise_density(s, c, 1) * dt, noise_density(s, c, 2) * dt
    push = noise_density(s, c, 3) * dt, noise_density(s, c, 4) * dt, noise_density(s, c, 5) * dt
    add_motion_noise(s, turn, push)


@compiled
def rattle(s: Record, c: Record) -> float:
    """The variance, over a second, of the IMU's velocity about the chassis's."""
    return c.vibration_noise * RATTLE_S3 * s.usual_shake[1]
