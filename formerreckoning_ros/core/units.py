"""The IMU's units. An accelerometer in g shows itself: it reads 1 where gravity is 9.8."""

from formerreckoning_ros.core.compiled import Record, compiled, fading, record
from formerreckoning_ros.core.estimate import GRAVITY_TOLERANCE, STANDARD_GRAVITY
from reckoning_common.vectors import blend, norm, store, vector

# The memory is long, so that neither a fall nor a steady push of 1 m/s^2 changes the verdict.
SMOOTHING_S, MEMORY_S = 0.2, 60.0

UNITS = record(
    stated=(2,),  # size in SI of the gyro's unit and the accelerometer's; 0 if it is to be found
    samples=int,
    force=(3,),  # smoothed, as the driver gives it
    share_in_g=float,  # of the time in which that was about 1
    accel_size=float,
)


@compiled
def convert(u: Record, row: Record, period_s: float) -> None:
    """Turn an IMU row into rad/s and m/s^2."""
    u.accel_size = u.stated[1]
    if not u.accel_size:
        if norm(vector(row, 4)) > 0.0:
            u.samples += 1
            share = max(fading(period_s, SMOOTHING_S), 1 / u.samples)
            store(u.force, blend(vector(u.force), vector(row, 4), share))
            in_g = abs(norm(vector(u.force)) - 1.0) < GRAVITY_TOLERANCE
            u.share_in_g += max(fading(period_s, MEMORY_S), 1 / u.samples) * (in_g - u.share_in_g)
        u.accel_size = STANDARD_GRAVITY if u.share_in_g > 0.5 else 1.0
    for axis in range(3):
        row[1 + axis] *= u.stated[0]
        row[4 + axis] *= u.accel_size
