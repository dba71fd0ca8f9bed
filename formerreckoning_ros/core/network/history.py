"""The last few seconds of calibrated motion, resampled to FormerReckoning's rate."""

from formerreckoning_ros.core.compiled import Record, compiled, record
from formerreckoning_ros.core.geometry import vector

SAMPLE_RATE_HZ, WINDOW = 100.0, 512
# A row: angular rate and acceleration (calibrated, without gravity), and then these.
FREE_SPEED, SIDE_STD, RISE_STD, MEASURED, PUSHED, WIDTH = range(6, 12)

HISTORY = record(
    period_s=float,  # between the network's steps; zero if there is no such network
    raw=int,  # record the readings as they came, for ablations
    due_s=float,
    rows=(WINDOW, WIDTH),
    count=int,
    sums=(WIDTH,),
    row_s=float,
)


@compiled
def add(h: Record, f: Record, t: Record, std: Record, dt: float, measured: float) -> None:
    """Add the interval just integrated. A row is the mean over its period, at any IMU rate."""
    if h.period_s == 0.0:
        return
    motion = vector(f.rate) + vector(f.acceleration)
    if h.raw:
        motion = vector(t.before) + vector(t.before, 3)
    values = motion + (f.free_speed, std[0], std[1], measured, f.pushed)  # noqa: RUF005
    h.due_s -= dt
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


@compiled
def is_due(h: Record) -> bool:
    """Whether it is time for the network's next step; if so, the timer is wound up again."""
    due = h.due_s < 0.0
    if due:
        h.due_s %= h.period_s
    return due
