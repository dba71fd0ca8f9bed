"""Wheel odometry as an optional measurement."""

from formerreckoning_ros.core.compiled import Record, compiled
from formerreckoning_ros.core.filter import correct, mean_velocity, observe_velocity
from formerreckoning_ros.core.geometry import FORWARD, scale
from formerreckoning_ros.core.state import WHEEL_QUEUE, WHEEL_SCALE

OUTLIER_SIGMAS = 3.0


@compiled
def use_wheels(s: Record, c: Record, dt: float) -> None:
    """Correct the filter with the mean of the wheel speeds that are due."""
    count, speed = 0, 0.0
    while (
        s.wheel_read < s.wheel_written and s.wheel_queue[s.wheel_read % WHEEL_QUEUE, 0] <= s.stamp
    ):
        row = s.wheel_queue[s.wheel_read % WHEEL_QUEUE]
        s.wheel_read += 1
        if s.stamp - row[0] < c.sensor_timeout:
            count, speed, s.wheel_stamp = count + 1, speed + row[1], row[0]
    if count:
        predicted, factor = mean_velocity(s)[0], 1.0 + s.x[WHEEL_SCALE]
        observe_velocity(s, scale(FORWARD, factor))
        s.jacobian[WHEEL_SCALE] += predicted
        correct(s, speed / count - factor * predicted, c.wheel_noise**2 / dt, OUTLIER_SIGMAS)
