"""When a phone recorded, on the camera's clock, from its IMU and the tracks of everyone in view.

A phone's heading turns with its owner's path, and its jolts come as their stride widens their box
and lowers their head. Each track is slid along the phone's recording, and says for every shift how
much likelier it is as this phone's owner than as a stranger.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter
from scipy.signal import butter, correlate, sosfiltfilt
from scipy.special import logsumexp

RATE_HZ = 20
STRETCH_S, SHORTEST_S = 14.0, 3.0  # How a phone is carried is taken to hold for a stretch.
LONGEST_GAP_S = 0.6  # Within a track.
MOST_STRETCHES = 400  # Of a long recording, so that the time taken grows only with its length.
STATURE_M = 1.7
SMOOTH_S = 0.5  # A Gaussian this wide takes the steps out of a walk.
STEP_BAND = butter(2, (1.2, 2.6), "bandpass", fs=RATE_HZ, output="sos")
# Set on walks/train, with and without noise on its boxes.
SLIP_MPS = 0.08
MOTION_HZ, RHYTHM_HZ = 0.5, 2.0  # Independent observations a second.
STRANGER_HZ = 0.5  # The evidence a second that chance and the fitting give anyone.
OWNER_LOG_ODDS = -2.0
CLEAR_PROBABILITY, CLEAR_WITHIN_S = 0.99, 0.75  # A step early or late is still of use.
SAME_CLOCK_S = 0.25  # Between phones that take their time from the network.


class Stretch(NamedTuple):
    """Some seconds of one track, at RATE_HZ."""

    start: int
    velocity: np.ndarray  # Across and along the view, in m/s but for the unknown focal length.
    stride: np.ndarray  # The box's widening, and the dip of its top, from step to step.


class Fit(NamedTuple):
    """The log odds of each of a run of offsets, 1 / RATE_HZ apart, against no owner being seen."""

    first_s: float
    log_odds: np.ndarray

    def offset_s(self) -> float | None:
        """Return the seconds to add to the phone's stamps, or None unless that is clear."""
        best, reach = int(self.log_odds.argmax()), round(CLEAR_WITHIN_S * RATE_HZ)
        near = self.log_odds[max(0, best - reach) : best + reach + 1]
        anywhere = np.logaddexp(logsumexp(self.log_odds), np.log(len(self.log_odds)))
        if logsumexp(near) - anywhere < np.log(CLEAR_PROBABILITY):
            return None
        return self.first_s + best / RATE_HZ

    def beside(self, others: Iterable["Fit"]) -> "Fit":
        """Return it with the evidence of other phones that keep the same time."""
        offsets_s, log_odds = self._offsets_s(), self.log_odds
        slips_s = np.arange(-SAME_CLOCK_S, SAME_CLOCK_S + 1e-6, 1 / RATE_HZ)[:, None]
        for other in others:
            theirs = np.interp(offsets_s + slips_s, other._offsets_s(), other.log_odds, 0, 0)
            log_odds = log_odds + logsumexp(theirs, axis=0) - np.log(len(slips_s))
        return Fit(self.first_s, log_odds)

    def _offsets_s(self) -> np.ndarray:
        return self.first_s + np.arange(len(self.log_odds)) / RATE_HZ


def stretches(tracks: Iterable[np.ndarray], image_size: tuple[int, int]) -> list[list[Stretch]]:
    """Cut up the unbroken runs of tracks: rows of time, centre x, centre y, width and height."""
    runs = [run for rows in tracks for run in _runs(rows, image_size)]
    every = sum(map(len, runs)) // MOST_STRETCHES + 1
    return [kept for k, run in enumerate(runs) if (kept := run[k % every :: every])]


def _runs(rows: np.ndarray, image_size: tuple[int, int]) -> Iterator[list[Stretch]]:
    corners = rows[:, 1:3] - rows[:, 3:] / 2, rows[:, 1:3] + rows[:, 3:] / 2
    rows = rows[((corners[0] > 1) & (corners[1] < np.subtract(image_size, 1))).all(axis=1)]
    for run in np.split(rows, np.flatnonzero(np.diff(rows[:, 0]) > LONGEST_GAP_S) + 1):
        if len(run) < 2 or run[-1, 0] - run[0, 0] < SHORTEST_S:
            continue
        ticks = np.arange(np.ceil(run[0, 0] * RATE_HZ), run[-1, 0] * RATE_HZ).astype(int)
        x, y, width, height = _resampled(run, ticks / RATE_HZ).T
        # A detector's heights are far noisier than its centres, so they only scale the way across.
        metres_a_pixel = STATURE_M / median_filter(height, RATE_HZ)
        across = np.gradient(x) * _smoothed(metres_a_pixel, 2 * SMOOTH_S)
        along = np.gradient(metres_a_pixel) * image_size[0] / 2
        velocity = _smoothed(np.stack([across, along]) * RATE_HZ, SMOOTH_S)
        stride = np.stack([_step_band(np.log(width / height)), _step_band(y - height / 2) / height])
        parts = np.array_split(np.arange(len(x)), np.ceil(len(x) / RATE_HZ / STRETCH_S))
        yield [Stretch(int(ticks[part[0]]), velocity[:, part], stride[:, part]) for part in parts]


def fit_clock(t: np.ndarray, imu: np.ndarray, seen: list[list[Stretch]]) -> Fit:
    """Compare a phone's rows of accelerometer and gyroscope with every stretch, at every shift."""
    grid_t = np.arange(t[0], t[-1], 1 / RATE_HZ)
    if len(grid_t) < SHORTEST_S * RATE_HZ:
        return Fit(-t[0], np.zeros(1))
    accel, gyro = np.hsplit(_resampled(np.column_stack([t, imu[:, :6]]), grid_t), 2)
    up = _smoothed(accel.T, SMOOTH_S)
    up /= np.linalg.norm(up, axis=0) + 1e-9
    jolts = _step_band((accel.T * up).sum(axis=0))
    heading = np.cumsum((gyro.T * up).sum(axis=0)) / RATE_HZ
    speed = _smoothed(jolts**2, SMOOTH_S) ** 0.25  # Faster steps jolt harder.
    gait = _smoothed(speed * np.stack([np.cos(heading), np.sin(heading)]), SMOOTH_S)
    jolts /= speed**2 + 0.1
    last = max((run[-1].start for run in seen), default=0)
    log_odds = np.zeros(last + len(grid_t))
    for run in seen:
        evidence = np.zeros(run[-1].start - run[0].start + len(grid_t))
        for start, velocity, stride in run:
            if (count := stride.shape[1]) <= len(grid_t):
                rhythm = sum(_rhythm(sign, jolts) for sign in stride)
                rate = MOTION_HZ * _motion(velocity, gait) + RHYTHM_HZ * rhythm - STRANGER_HZ
                evidence[run[-1].start - start :][: len(rate)] += rate * count / RATE_HZ
        owner = np.logaddexp(0, evidence + OWNER_LOG_ODDS) - np.logaddexp(0, OWNER_LOG_ODDS)
        log_odds[last - run[-1].start :][: len(owner)] += owner
    return Fit((last - len(log_odds) + 1) / RATE_HZ - t[0], log_odds[::-1])


def _motion(velocity: np.ndarray, gait: np.ndarray) -> np.ndarray:
    """By how much a linear map of the gait beats a constant velocity, at each place in the gait."""
    count = velocity.shape[1]
    xx, xy, yy = (_sums(gait[i] * gait[j], count) for i, j in ((0, 0), (0, 1), (1, 1)))
    ridge, evidence = 1e-3 * (xx + yy) + 1e-9, np.zeros(len(xx))
    xx, yy, slip = xx + ridge, yy + ridge, count * SLIP_MPS**2
    for part in velocity:
        x, y = (correlate(axis, part, "valid") for axis in gait)
        missed = part @ part - (yy * x**2 - 2 * xy * x * y + xx * y**2) / (xx * yy - xy**2)
        evidence += np.log((count * part.var() + slip) / (missed.clip(0) + slip))
    return evidence / 2


def _rhythm(stride: np.ndarray, jolts: np.ndarray) -> np.ndarray:
    """The same for the box's widening, which must rise with the jolts."""
    sizes = np.sqrt(_sums(jolts**2, len(stride)).clip(0) * (stride @ stride)) + 1e-9
    correlation = (correlate(jolts, stride, "valid") / sizes).clip(0, 0.95)
    return -np.log(1 - correlation**2) / 2


def _sums(values: np.ndarray, count: int) -> np.ndarray:
    total = np.r_[0, np.cumsum(values)]
    return total[count:] - total[:-count]


def _resampled(rows: np.ndarray, t: np.ndarray) -> np.ndarray:
    return np.column_stack([np.interp(t, rows[:, 0], column) for column in rows.T[1:]])


def _smoothed(values: np.ndarray, width_s: float) -> np.ndarray:
    return gaussian_filter1d(values, width_s * RATE_HZ)


def _step_band(values: np.ndarray) -> np.ndarray:
    return sosfiltfilt(STEP_BAND, values)
