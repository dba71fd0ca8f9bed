"""Level a phone's readings, and cut them into the tokens that the network reads.

The gyro frame has z up and a yaw that is arbitrary but steady: it follows the gyroscope alone.
Horizontal vectors in it, and on the ground, are complex numbers.
"""

import numpy as np

from reckoning_common.vectors import (
    Vector,
    add,
    cross,
    dot,
    exp,
    norm,
    rotate,
    scale,
    store,
    vector,
)
from vifit_ros.core.compiled import compiled

GRAVITY = 9.81
TILT_TIME_S = 1.5  # Three steps: long enough to average walking out of the accelerometer.
STEEP = 0.85  # A device axis this near to vertical no longer gives a heading.

TOKEN_S = 0.2
BINS = 5  # 25 Hz keeps the first five harmonics of a step.
# A body turns after its phone, and not at all for a glance, so a token also says how the phone
# pointed over these spans.
LOOK_BACK_S = (0.8, 2.0, 4.5)
TILT, SWING = 6 * BINS, 6 * BINS + 3  # Where those two parts of a token begin.
SPACING = SWING + len(LOOK_BACK_S)  # How far apart the samples are.
IMU_FEATURES = SPACING + 1
STEP_POLE = complex(-6.0, 12.5)  # 1/s, of a resonator that picks out steps; fitted with the body.

# A levelled row is a stamp and the integrals over time, up to it, of these channels. The mean
# over any span is then one subtraction, whatever the phone's rate.
ACCEL, GYRO, UP, FORWARD, NORTH = 1, 4, 7, 10, 12
COLUMNS = 14
# Attitude state: up and the gyro frame's x axis, both in device axes; the device axis taken to
# point sideways; the time levelled so far.
DEVICE_UP, DEVICE_EAST, SIDEWAYS, ELAPSED = 0, 3, 6, 7
ATTITUDE_SIZE = 8
Between = tuple[int, int, float]  # A time, as two rows and the share of the way between them.


@compiled()
def _direction(a: Vector) -> Vector:
    length = norm(a)
    return scale(a, 1 / length) if length > 1e-9 else (0.0, 0.0, 1.0)


@compiled()
def level(samples: np.ndarray, state: np.ndarray, rows: np.ndarray, start: int) -> None:
    """Write a row for each sample (t, accel, gyro, field) from `rows[start]` on."""
    up, east = vector(state, DEVICE_UP), vector(state, DEVICE_EAST)
    for index in range(len(samples)):
        s, row = samples[index], rows[start + index]
        accel, gyro, field = vector(s, 1), vector(s, 4), vector(s, 7)
        for column in range(COLUMNS):
            row[column] = rows[start + index - 1, column] if start + index else 0.0
        if start + index == 0:
            up = _direction(accel)
            east = _direction(cross(up, (1.0, 0.0, 0.0) if abs(up[0]) < STEEP else (0.0, 1.0, 0.0)))
        dt = s[0] - row[0] if start + index else 0.0
        row[0] = s[0]
        state[ELAPSED] += dt
        gain = min(1.0, dt / min(TILT_TIME_S, state[ELAPSED] + 0.02))  # A plain mean at first.
        turn = exp(scale(gyro, -dt))  # Of whatever is fixed in the world, as the device sees it.
        up = _direction(add(scale(rotate(turn, up), 1 - gain), accel, gain / GRAVITY))
        east = rotate(turn, east)
        east = _direction(add(east, up, -dot(east, up)))
        north = cross(up, east)

        if abs(up[int(state[SIDEWAYS])]) > STEEP:
            state[SIDEWAYS] = 1 - state[SIDEWAYS]
        forward = _direction(cross(up, (1 - state[SIDEWAYS], state[SIDEWAYS], 0.0)))
        for column, reading in ((ACCEL, accel), (GYRO, gyro)):
            row[column] += dt * dot(reading, east)
            row[column + 1] += dt * dot(reading, north)
            row[column + 2] += dt * dot(reading, up)
        row[ACCEL + 2] -= dt * GRAVITY
        for axis in range(3):
            row[UP + axis] += dt * up[axis]
        row[FORWARD] += dt * dot(forward, east)
        row[FORWARD + 1] += dt * dot(forward, north)
        if np.isfinite(dot(field, field)):
            row[NORTH] += dt * dot(field, east)
            row[NORTH + 1] += dt * dot(field, north)
    store(state, up, DEVICE_UP)
    store(state, east, DEVICE_EAST)


@compiled()
def _locate(rows: np.ndarray, t: float, cursor: int) -> Between:
    """Find t among the rows, searching back from the cursor. They are flat outside."""
    while cursor > 0 and rows[cursor, 0] > t:
        cursor -= 1
    after = min(cursor + 1, len(rows) - 1)
    span = rows[after, 0] - rows[cursor, 0]
    return cursor, after, max(0.0, (t - rows[cursor, 0]) / span) if span > 0 else 0.0


@compiled()
def _change(rows: np.ndarray, first: Between, last: Between, column: int) -> float:
    """Return a channel's integral from one time to another."""
    (a, b, early), (y, z, late) = first, last
    start = rows[a, column] + early * (rows[b, column] - rows[a, column])
    return rows[y, column] + late * (rows[z, column] - rows[y, column]) - start


@compiled()
def _flat(rows: np.ndarray, first: Between, last: Between, column: int) -> complex:
    """The same for a horizontal vector."""
    return complex(_change(rows, first, last, column), _change(rows, first, last, column + 1))


@compiled()
def _unit(flat: complex) -> complex:
    length = np.sqrt(flat.real**2 + flat.imag**2)
    return flat * (1 / length) if length > 1e-9 else 1.0 + 0j


@compiled()
def cut_tokens(rows: np.ndarray, tokens: np.ndarray, token_s: float, end_s: float) -> np.ndarray:
    """Fill `tokens`, the last ending at `end_s`, each in the axes of its own mean heading.

    Returns those headings, in the gyro frame. A token from before the first row is all zeros.
    """
    headings, bin_s = np.zeros(len(tokens), np.complex128), token_s / BINS
    last = _locate(rows, end_s, len(rows) - 1)
    earlier = np.full(len(LOOK_BACK_S), last[0])
    for k in range(len(tokens) - 1, -1, -1):
        start_s = end_s - (len(tokens) - k) * token_s
        first, bin_end = _locate(rows, start_s, last[0]), last
        headings[k] = _unit(_flat(rows, first, last, FORWARD))
        back = headings[k].conjugate()
        for b in range(BINS - 1, -1, -1):
            bin_start = _locate(rows, start_s + b * bin_s, bin_end[0])
            for slot, column, unit in ((6 * b, ACCEL, 0.5 / bin_s), (6 * b + 3, GYRO, 2 / bin_s)):
                flat = _flat(rows, bin_start, bin_end, column) * back
                tokens[k, slot], tokens[k, slot + 1] = flat.real * unit, flat.imag * unit
                tokens[k, slot + 2] = _change(rows, bin_start, bin_end, column + 2) * unit
            bin_end = bin_start
        for axis in range(3):
            tokens[k, TILT + axis] = _change(rows, first, last, UP + axis) / token_s
        for slot, span_s in enumerate(LOOK_BACK_S):
            row = earlier[slot] = _locate(rows, start_s + token_s - span_s, earlier[slot])[0]
            tokens[k, SWING + slot] = (
                3 * _unit(_flat(rows, (row, row, 0.0), last, FORWARD) * back).imag
            )
        spacing_s = (rows[first[1], 0] - rows[first[0], 0]) * (start_s >= rows[0, 0])
        tokens[k, SPACING] = np.log(min(spacing_s, 1.0) / 0.03) if spacing_s > 0.03 else 0.0
        last = first
    return headings


@compiled()
def look_back(rows: np.ndarray, span_s: float, end_s: float) -> tuple[complex, complex, float]:
    """Return the heading and the horizontal field over a span, and the stance at its end.

    The stance is how far apart the feet are, from -1 to 1: the body is jolted most when they are.
    """
    last, bin_s = _locate(rows, end_s, len(rows) - 1), TOKEN_S / BINS
    first = _locate(rows, end_s - span_s, last[0])
    heading, field = _unit(_flat(rows, first, last, FORWARD)), _flat(rows, first, last, NORTH)
    echo, weight, fade = 0j, np.exp(0.5 * bin_s * STEP_POLE), np.exp(bin_s * STEP_POLE)
    for age in range(3 * BINS):
        first = _locate(rows, end_s - (age + 1) * bin_s, last[0])
        echo += _change(rows, first, last, ACCEL + 2) * weight
        last, weight = first, weight * fade
    echo *= -0.5 * STEP_POLE.real
    return heading, field / span_s, (echo * np.exp(-0.156j)).real / (abs(echo) + 0.055)


def level_all(stamps: np.ndarray, imu: np.ndarray) -> np.ndarray:
    """Return the levelled rows of a whole recording's (accel, gyro, field) samples."""
    rows = np.empty((len(stamps), COLUMNS))
    level(np.column_stack([stamps, imu]), np.zeros(ATTITUDE_SIZE), rows, 0)
    return rows
