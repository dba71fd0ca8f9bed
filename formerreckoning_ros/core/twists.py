"""A queue of wheel or command rows, which wait until the IMU's time reaches them."""

import math
import struct

import numpy as np

from formerreckoning_ros.core.compiled import Record, bound, compiled, entry_point, record
from formerreckoning_ros.core.estimate import LEAP_S, POSE_AT, TWIST_WIDTH, TwistRow, twist_rows
from reckoning_common.vectors import (
    ZERO,
    Vector,
    add,
    norm,
    scale,
    store,
    subtract,
    vector,
)

CAPACITY = 16384  # rows: a whole chunk of a recording, at four to each IMU sample
MAX_SPEED, MAX_YAW_RATE = 100.0, 50.0
OLDEST_S = 1.0  # a row that is older when its turn comes is on another clock
LONGEST_PERIOD_S = 1.25
LOOK_AHEAD = 64  # rows
# An Odometry's twist is checked against its pose over spans of this length. They may differ by a
# share of the motion, and by what a twist that is smoothed or late would.
SPAN_S, SPANS, POSE_SHARE, LEAST_MOTION = 0.2, 3, 0.25, (0.004, 0.01)
MOST_LAG_S = 0.8

TWISTS = record(
    rows=(CAPACITY, 4),
    read=int,
    written=int,
    newest=float,  # stamp
    # The twist in force: forward speed, yaw rate (NaN if not given) and side speed
    twist=(3,),
    stamp=float,
    period_s=float,
    used=int,
    # Twist against pose
    pose=(3,),
    span=(2, 3),  # the motion by each
    span_s=float,
    span_twist=(3,),  # as the span began
    contradictions=int,
    first_from_pose=int,  # row
    missed=float,  # forward distance that the twist left out in them
)


class Feeder:
    """Adds to one queue; see `enqueue`."""

    def __init__(self, queue: np.ndarray, gain: float, now: np.ndarray) -> None:
        self._queue, self._gain, self._now = queue, gain, now
        row = np.zeros((1, TWIST_WIDTH))
        self._row, self._pack = row.data, struct.Struct(f"{TWIST_WIDTH}d").pack_into
        self._enqueue_row = bound(enqueue, queue, row, gain, now)

    def add(self, rows: np.ndarray | TwistRow) -> None:
        """Take an array of rows, or one whole row."""
        if isinstance(rows, tuple):
            self._pack(self._row, 0, *rows)
            self._enqueue_row()
        else:
            enqueue(self._queue, twist_rows(rows), self._gain, self._now)


@entry_point
def enqueue(queue: np.ndarray, rows: np.ndarray, gain: float, now: np.ndarray) -> None:
    """Add rows, with their lengths times `gain`. A full queue loses its oldest.

    A row without a stamp counts from `now[0]`.
    """
    q = queue[0]
    for row in rows:
        stamp = now[0] if math.isnan(row[0]) else row[0]
        twist = (gain * row[1], row[2], gain * row[3])
        pose = (gain * row[POSE_AT], gain * row[POSE_AT + 1], row[POSE_AT + 2])
        twist = _checked(q, twist, pose, stamp - q.newest)
        if (
            abs(twist[0]) + abs(twist[2]) < MAX_SPEED
            and not abs(twist[1]) > MAX_YAW_RATE
            and abs(stamp) < 1e11
        ):
            q.rows[q.written % CAPACITY, 0] = stamp
            store(q.rows[q.written % CAPACITY], twist, 1)
            q.written += 1
        q.newest = stamp
    q.read = max(q.read, q.written - CAPACITY)


@compiled
def _checked(q: Record, twist: Vector, pose: Vector, dt: float) -> Vector:
    """A row's twist, or that of its pose once the two have kept on contradicting each other."""
    step = subtract(pose, vector(q.pose))
    turn = math.atan2(math.sin(step[2]), math.cos(step[2]))
    cos, sin = math.cos(q.pose[2] + turn / 2), math.sin(q.pose[2] + turn / 2)
    motion = (cos * step[0] + sin * step[1], turn, cos * step[1] - sin * step[0])
    store(q.pose, pose)
    if not (q.written and 0.0 < dt < LONGEST_PERIOD_S and math.isfinite(norm(motion))):
        return twist
    if q.contradictions >= SPANS:
        q.first_from_pose = q.first_from_pose or q.written
        return scale(motion, 1 / dt)
    store(q.span[0], add(vector(q.span[0]), motion, 1.0))
    store(q.span[1], add(vector(q.span[1]), twist, dt))
    q.span_s += dt
    if q.span_s >= SPAN_S:
        moved, missed = vector(q.span[0]), subtract(vector(q.span[0]), vector(q.span[1]))
        faster = math.hypot(twist[0], twist[2]) - math.hypot(q.span_twist[0], q.span_twist[2])
        late = (MOST_LAG_S * abs(faster), MOST_LAG_S * abs(twist[1] - q.span_twist[1]))
        distance, angle = math.hypot(moved[0], moved[2]), abs(moved[1])
        allowed = POSE_SHARE * distance + late[0]
        astray = distance > LEAST_MOTION[0] and math.hypot(missed[0], missed[2]) > allowed
        # A pose's heading may be a gyro's, so only a yaw rate that is quite wrong counts.
        astray |= angle > LEAST_MOTION[1] and abs(missed[1]) > 0.9 * angle + late[1]
        q.contradictions, q.span_s = q.contradictions + 1 if astray else 0, 0.0
        q.missed = (q.missed + missed[0]) * astray
        store(q.span_twist, twist)
        store(q.span[0], ZERO)
        store(q.span[1], ZERO)
    return twist


@compiled
def next_stamp(q: Record, now: float) -> float:
    """The stamp of the next row, or infinity. Rows far ahead of those behind them are dropped."""
    while q.read < q.written:
        stamp = earliest = q.rows[q.read % CAPACITY, 0]
        if stamp > now + LEAP_S:
            for k in range(q.read, min(q.read + LOOK_AHEAD, q.written)):
                earliest = min(earliest, q.rows[k % CAPACITY, 0])
        if earliest >= stamp - LEAP_S:
            return stamp
        q.read += 1
    return math.inf


@compiled
def take_due(q: Record, c: Record, now: float) -> bool:
    """Put the mean of the rows that are due in `q.twist`. Return whether that is still fresh."""
    count, total, stamp = 0, ZERO, next_stamp(q, now)
    while stamp <= now:
        following = q.rows[min(q.read + 1, q.written - 1) % CAPACITY, 0]
        if max(stamp, following) < q.stamp - LEAP_S and 0.0 <= now - q.stamp < LEAP_S:
            break  # Their clock has stepped back, and the IMU's may be about to.
        if now - stamp < OLDEST_S:
            count, total = count + 1, add(total, vector(q.rows[q.read % CAPACITY], 1), 1.0)
            q.period_s, q.stamp = min(abs(stamp - q.stamp), LONGEST_PERIOD_S) * (q.used > 0), stamp
            q.used += 1
        q.read += 1
        stamp = next_stamp(q, now)
    if count:
        store(q.twist, scale(total, 1 / count))
    return is_fresh(q, c, now)


@compiled
def is_fresh(q: Record, c: Record, now: float) -> bool:
    """Whether rows are still coming."""
    return q.used > 0 and abs(now - q.stamp) < max(c.sensor_timeout, 2 * q.period_s)
