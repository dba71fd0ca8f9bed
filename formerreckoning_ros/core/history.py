"""The last few seconds of calibrated motion, resampled to the network's rate."""

from formerreckoning_ros.core.compiled import Record, compiled
from formerreckoning_ros.core.filter import to_body
from formerreckoning_ros.core.geometry import cross, vector
from formerreckoning_ros.core.state import HISTORY_WIDTH, WINDOW


@compiled
def record_history(s: Record, dt: float, measured: float) -> None:
    """Add the interval just integrated. A row is the mean over its period, at any IMU rate."""
    if s.history_period_s == 0.0:
        return
    rate, acceleration = vector(s.rate), vector(s.acceleration)
    s.free_speed += (acceleration[0] - cross(rate, to_body(s, vector(s.velocity)))[0]) * dt
    motion = vector(s.gyro) + vector(s.accel) if s.history_raw else rate + acceleration
    side_std, rise_std = s.constraint_std[0], s.constraint_std[1]
    values = motion + (s.free_speed, side_std, rise_std, measured, s.push_correction)  # noqa: RUF005
    s.network_due_s -= dt
    while dt > 0.0:
        part = min(dt, s.history_period_s - s.history_s)
        for column in range(HISTORY_WIDTH):
            s.history_sum[column] += part * values[column]
        s.history_s += part
        dt -= part
        if s.history_s >= s.history_period_s * (1 - 1e-9):
            for column in range(HISTORY_WIDTH):
                s.history[s.history_rows % WINDOW, column] = s.history_sum[column] / s.history_s
                s.history_sum[column] = 0.0
            s.history_rows += 1
            s.history_s = 0.0
