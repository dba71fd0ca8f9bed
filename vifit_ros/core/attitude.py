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
TILT, SWING = 6 * BINS, 6 * BINS + 3  # Where a token's two last parts begin.
IMU_FEATURES = SWING + len(LOOK_BACK_S)
STEP_POLE = complex(-6.0, 12.5)  # 1/s, of a resonator that picks out steps; fitted with the body.

# A levelled row is a stamp and the integrals over time, up to it, of these channels. The mean
# over any span is then one subtraction, whatever the phone's rate.
ACCEL, GYRO, UP, FORWARD, NORTH = 1, 4, 7, 10, 12
COLUMNS = 14
# Attitude state: up and the gyro frame's x axis, both in device axes; the device axis taken to
# point sideways; the time levelled so far.
DEVICE_UP, DEVICE_EAST, SIDEWAYS, ELAPSED = 0, 3, 6, 7
ATTITUDE_SIZE = 8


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
        row[:] = 0.0
        if start + index == 0:
            up = _direction(accel)
            east = _direction(cross(up, (1.0, 0.0, 0.0) if abs(up[0]) < STEEP else (0.0, 1.0, 0.0)))
        else:
            row[:] = rows[start + index - 1]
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
def _integrals(rows: np.ndarray, t: float, cursor: int, out: np.ndarray) -> int:
    """Interpolate the rows at t, searching back from the cursor. They are flat outside."""
    while cursor > 0 and rows[cursor, 0] > t:
        cursor -= 1
    after = min(cursor + 1, len(rows) - 1)
    span = rows[after, 0] - rows[cursor, 0]
    share = max(0.0, (t - rows[cursor, 0]) / span) if span > 0 else 0.0
    for column in range(1, COLUMNS):
        out[column] = rows[cursor, column] + share * (rows[after, column] - rows[cursor, column])
    return cursor


@compiled()
def cut_tokens(rows: np.ndarray, tokens: np.ndarray, token_s: float, end_s: float) -> np.ndarray:
    """Fill `tokens`, the last ending at `end_s`, each in the axes of its own mean heading.

    Returns for each token that heading and the horizontal magnetic field, in the gyro frame.
    A token from before the first row is all zeros.
    """
    edges = np.empty((BINS + 1, COLUMNS))
    directions = np.zeros((len(tokens), 2), np.complex128)
    cursor, bin_s = len(rows) - 1, token_s / BINS
    earlier = np.full(len(LOOK_BACK_S), cursor)
    for k in range(len(tokens) - 1, -1, -1):
        start_s = end_s - (len(tokens) - k) * token_s
        for edge in range(BINS, -1, -1):
            cursor = _integrals(rows, start_s + edge * bin_s, cursor, edges[edge])
        first, last, token = edges[0], edges[BINS], tokens[k]
        heading = complex(last[FORWARD] - first[FORWARD], last[FORWARD + 1] - first[FORWARD + 1])
        heading = heading / abs(heading) if abs(heading) > 1e-9 else 1.0 + 0j
        directions[k, 0] = heading
        directions[k, 1] = complex(last[NORTH] - first[NORTH], last[NORTH + 1] - first[NORTH + 1])
        directions[k, 1] /= token_s
        for b in range(BINS):
            for slot, column, unit in ((6 * b, ACCEL, 0.5 / bin_s), (6 * b + 3, GYRO, 2 / bin_s)):
                a, z = edges[b], edges[b + 1]
                flat = complex(z[column] - a[column], z[column + 1] - a[column + 1])
                flat *= heading.conjugate() * unit
                token[slot], token[slot + 1] = flat.real, flat.imag
                token[slot + 2] = (z[column + 2] - a[column + 2]) * unit
        for axis in range(3):
            token[TILT + axis] = (last[UP + axis] - first[UP + axis]) / token_s
        for slot, span_s in enumerate(LOOK_BACK_S):
            wanted = start_s + token_s - span_s
            while earlier[slot] > 0 and rows[earlier[slot], 0] > wanted:
                earlier[slot] -= 1
            then = rows[earlier[slot]]
            before = complex(last[FORWARD] - then[FORWARD], last[FORWARD + 1] - then[FORWARD + 1])
            swing = before * heading.conjugate()
            token[SWING + slot] = 3 * swing.imag / (abs(swing) + 1e-6)
    return directions


@compiled()
def stance_of(tokens: np.ndarray) -> float:
    """Return how far apart the feet are, from -1 to 1: the body is jolted most when they are."""
    echo = 0j
    for age in range(min(3, len(tokens)) * BINS):
        rise = tokens[-1 - age // BINS, 6 * (BINS - 1 - age % BINS) + 2]
        echo += rise * np.exp((age + 0.5) * TOKEN_S / BINS * STEP_POLE)
    echo *= -STEP_POLE.real * TOKEN_S / BINS
    return (echo * np.exp(-0.156j)).real / (abs(echo) + 0.055)


def level_all(stamps: np.ndarray, imu: np.ndarray) -> np.ndarray:
    """Return the levelled rows of a whole recording's (accel, gyro, field) samples."""
    rows = np.empty((len(stamps), COLUMNS))
    level(np.column_stack([stamps, imu]), np.zeros(ATTITUDE_SIZE), rows, 0)
    return rows
