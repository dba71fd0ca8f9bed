"""What the matched filter reads: five seconds of history, and their spectrum over distance.

Wheels shake a vehicle once a turn, and the rear axle repeats each bump a wheelbase after the front.
Resampled by the filter's own distance, those patterns stay sharp while the speed changes. On a
logarithmic frequency axis, a different mean speed then only slides them along.
"""

import numpy as np

from formerreckoning_ros.core.compiled import Record, compiled, entry_point
from formerreckoning_ros.core.ekf import base_velocity
from formerreckoning_ros.core.measurements.zero_velocity import is_standing
from formerreckoning_ros.core.network.history import (
    FREE_SPEED,
    MEASURED,
    PUSHED,
    SAMPLE_RATE_HZ,
    WINDOW,
)
from reckoning_common.vectors import vector

WINDOW_S = WINDOW / SAMPLE_RATE_HZ
AXES = 6
LEAST_ROWS = WINDOW // 3
LOG_STEP = 0.005  # between frequencies and between speeds; about the sharpness of a match
LOWEST_HZ, BINS = 0.8, 800  # up to 43 Hz

_FFT_SIZE = 4 * WINDOW
_BIN_INDEX = np.round(
    LOWEST_HZ * np.exp(LOG_STEP * np.arange(BINS)) / SAMPLE_RATE_HZ * _FFT_SIZE
).astype(np.int64)
_WHITENING_BINS, _LEVELLING_ROWS = 30, 30  # half-widths: 1.5 Hz and 0.3 s
_SLOWEST_SHARE = 0.2  # of the mean speed; a stop is squeezed, not removed
_TAPER = np.sin(np.pi / 2 * np.minimum((1 - abs(np.linspace(-1, 1, WINDOW))) / 0.3, 1)) ** 2
_TAPS, _PHASES = 8, 32
_OFFSETS = np.arange(_TAPS) - 3 - np.arange(_PHASES)[:, None] / _PHASES
_LANCZOS = np.sinc(_OFFSETS) * np.sinc(_OFFSETS / 4)


class Window:
    """Reads the history of a filter's state, which it turns on."""

    def __init__(self, state: np.ndarray) -> None:
        self._state, state["history"]["wanted"] = state, 1
        self._warped = np.zeros((AXES, _FFT_SIZE))
        self.motion = np.zeros((1, AXES, WINDOW), np.float32)  # angular rate and acceleration
        self.speed, self.measured = np.zeros(WINDOW), np.zeros(WINDOW)
        self.spectrum = np.zeros((1, BINS, 2 * AXES), np.float32)  # real parts, then imaginary

    def has_motion(self) -> bool:
        """Whether there is anything to judge."""
        return _has_motion(self._state)

    def read(self) -> float:
        """Fill the arrays, and return the filter's mean speed over the window."""
        speed = _unroll(self._state, self.motion[0], self.speed, self.measured, self._warped)
        _whiten(np.fft.rfft(self._warped), self.spectrum[0])
        return speed


@entry_point
def _has_motion(state: np.ndarray) -> bool:
    return bool(state[0].history.count >= LEAST_ROWS and not is_standing(state[0].rest))


@entry_point
def _unroll(
    state: np.ndarray,
    motion: np.ndarray,
    speed: np.ndarray,
    measured: np.ndarray,
    warped: np.ndarray,
) -> float:
    f, h = state[0].ekf, state[0].history
    first = h.count - WINDOW
    # Going back from now, with the acceleration as the filter would calibrate it now.
    shift = base_velocity(f, vector(f.rate))[0] - f.free_speed
    for n in range(WINDOW - 1, -1, -1):
        row = h.rows[max(first + n, 0) % WINDOW]
        if first + n >= 0:
            shift -= (f.pushed - row[PUSHED]) / SAMPLE_RATE_HZ
        speed[n] = row[FREE_SPEED] + shift
        measured[n] = 1.0 if first + n > 0 and row[MEASURED] > 0.99 else 0.0
        for axis in range(AXES):
            motion[axis, n] = row[axis]
    _resample(_jolts(motion, measured), speed, warped)
    return float(speed.sum() / WINDOW)


@entry_point
def _jolts(motion: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Differences between rows, levelled so that one pothole does not drown the rest."""
    jolts, loudness = np.zeros((WINDOW + _TAPS, AXES)), np.zeros(WINDOW)
    for axis in range(AXES):
        energy = 1e-12
        for n in range(1, WINDOW):
            jolt = (motion[axis, n] - motion[axis, n - 1]) * measured[n] * measured[n - 1]
            jolts[n + 3, axis] = jolt
            energy += jolt**2 / WINDOW
        for n in range(WINDOW):
            loudness[n] += jolts[n + 3, axis] ** 2 / (energy * AXES)
    total = _running_total(loudness)
    for n in range(WINDOW):
        gain = 1 / np.sqrt(_mean_around(total, n, _LEVELLING_ROWS) + 0.1)
        for axis in range(AXES):
            jolts[n + 3, axis] *= gain
    return jolts


@entry_point
def _resample(jolts: np.ndarray, speed: np.ndarray, warped: np.ndarray) -> None:
    """Take WINDOW tapered samples at equal steps of distance."""
    slowest = _SLOWEST_SHARE * abs(speed.sum()) / WINDOW + 1e-3
    distance = np.zeros(WINDOW)
    for n in range(1, WINDOW):
        distance[n] = distance[n - 1] + max(abs(speed[n]), slowest)
    n = 0
    for k in range(WINDOW):
        wanted = distance[-1] * k / WINDOW
        while n < WINDOW - 2 and distance[n + 1] <= wanted:
            n += 1
        phase = int(_PHASES * (wanted - distance[n]) / (distance[n + 1] - distance[n]))
        taps = _LANCZOS[min(max(phase, 0), _PHASES - 1)]
        for axis in range(AXES):
            value = 0.0
            for tap in range(_TAPS):
                value += taps[tap] * jolts[n + tap, axis]
            warped[axis, k] = value * _TAPER[k]


@entry_point
def _whiten(transform: np.ndarray, spectrum: np.ndarray) -> None:
    """Divide by the local level, which belongs to road and springs, and pick the log axis."""
    power, gain = np.empty(transform.shape[1]), 0.0
    for axis in range(AXES):
        for k in range(len(power)):
            power[k] = transform[axis, k].real ** 2 + transform[axis, k].imag ** 2
        total = _running_total(power)
        for k in range(BINS):
            value = transform[axis, _BIN_INDEX[k]]
            if k == 0 or _BIN_INDEX[k] > _BIN_INDEX[k - 1]:  # Low bins share a frequency.
                gain = 1 / np.sqrt(_mean_around(total, _BIN_INDEX[k], _WHITENING_BINS) + 1e-12)
            spectrum[k, axis], spectrum[k, AXES + axis] = gain * value.real, gain * value.imag


@entry_point
def _running_total(values: np.ndarray) -> np.ndarray:
    total = np.empty(len(values) + 1)
    total[0] = so_far = 0.0
    for n in range(len(values)):
        total[n + 1] = so_far = so_far + values[n]
    return total


@compiled
def _mean_around(total: Record, centre: int, reach: int) -> float:
    low, high = max(centre - reach, 0), min(centre + reach + 1, len(total) - 1)
    return (total[high] - total[low]) / (high - low)
