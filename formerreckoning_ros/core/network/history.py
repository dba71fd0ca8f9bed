"""The last few seconds of calibrated motion, resampled to the matched filter's rate."""

from formerreckoning_ros.core.compiled import Record, compiled, record
from reckoning_common.vectors import vector

SAMPLE_RATE_HZ, WINDOW = 100.0, 512
# A row: angular rate and acceleration (calibrated, without gravity), and then these.
FREE_SPEED, MEASURED, PUSHED, WIDTH = range(6, 10)

HISTORY = record(wanted=int, rows=(WINDOW, WIDTH), count=int, sums=(WIDTH,), row_s=float)


@compiled
def add(h: Record, f: Record, dt: float, measured: float) -> None:
    """Add the interval just integrated. A row is the mean over its period, at any IMU rate."""
    if not h.wanted:
        return
    values = vector(f.rate) + vector(f.acceleration) + (f.free_speed, measured, f.pushed)
    while dt > 0.0:
        part = min(dt, 1 / SAMPLE_RATE_HZ - h.row_s)
        for column in range(WIDTH):
            h.sums[column] += part * values[column]
        h.row_s += part
        dt -= part
        if h.row_s * SAMPLE_RATE_HZ >= 1 - 1e-9:
            for column in range(WIDTH):
                h.rows[h.count % WINDOW, column] = h.sums[column] / h.row_s
                h.sums[column] = 0.0
            h.count, h.row_s = h.count + 1, 0.0
