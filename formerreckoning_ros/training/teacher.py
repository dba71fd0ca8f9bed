"""A recording with the speed that it teaches: from positions, from wheel odometry, or from both."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, median_filter
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimate import (
    ACCEL,
    GYRO,
    Mount,
    Start,
)
from formerreckoning_ros.recordings.recording import Recording, Truth
from formerreckoning_ros.recordings.start import LATEST_TRUTH_S, start_from_truth
from reckoning_common.errors import ReckoningError

TEACHER_PERIOD_S = 0.1
CHORD_S = 0.4  # long enough to average GNSS noise, short enough to follow a weave
LONGEST_HOLE_S = 1.5
SHORTEST_DRIVE_S = 8.0
MOST_SAMPLES = 3_000_000  # of all recordings together: eight hours at 100 Hz
SMOOTHING_STEPS, SLIP_STEPS, COURSE_STEPS = 3, 15, 30
LAGS_S = np.arange(-2.5, 2.501, 0.01)
LEAST_CORRELATION = 0.9
JUMP_SHARE = 0.08  # of the speed: further than this from its median, a chord is not believed


class WheelFit(NamedTuple):
    """How a drive's wheel odometry errs; NaN where the drive does not show it."""

    scale: float = np.nan  # true speed over reported speed
    delay_s: float = np.nan  # behind the IMU


@dataclass(frozen=True)
class TaughtDrive:
    """A drive in memory. `speed` is forward, and NaN where the teacher says nothing."""

    name: str
    imu: np.ndarray
    mount: Mount | None
    start: Start | None  # known only if the truth has attitude and velocity, as KITTI's has
    truth: Truth | None
    t: np.ndarray
    speed: np.ndarray
    yaw_rate: np.ndarray
    wheels: WheelFit
    fingerprint: str = ""  # of the IMU's readings, whatever the file's name or kind
    scored_from_s: float = 0.0

    @property
    def duration_s(self) -> float:
        """From the first IMU sample to the last."""
        return float(self.imu[-1, 0] - self.imu[0, 0])

    def speed_at(self, t: np.ndarray | float) -> np.ndarray:
        """The teacher's speed, NaN outside its span."""
        return np.asarray(np.interp(t, self.t, self.speed, left=np.nan, right=np.nan))

    def split(self, share: float) -> tuple["TaughtDrive", "TaughtDrive"]:
        """Return the first part, and the whole drive to be scored after that part."""
        cut_s = share * self.duration_s
        first = self.imu[self.imu[:, 0] <= self.imu[0, 0] + cut_s]
        return replace(self, imu=first), replace(self, scored_from_s=cut_s)


def within_limit(recordings: Iterable[Recording]) -> list[Recording]:
    """Take recordings one by one, and refuse as soon as they are too long to hold in memory."""
    taken, samples = [], 0
    for recording in recordings:
        samples += recording.samples or 0
        if samples > MOST_SAMPLES:
            raise ReckoningError(
                f"training takes at most {MOST_SAMPLES:,} IMU samples, and with {recording.name} "
                f"there are {samples:,}; give fewer or shorter recordings"
            )
        taken.append(recording)
    return taken


def read_drives(recordings: list[Recording], config: Config) -> list[TaughtDrive]:
    """Load the recordings in SI units, refusing those that cannot teach."""
    return [_taught(recording.in_si(config)) for recording in within_limit(recordings)]


def mean_readings(imu: np.ndarray, t: np.ndarray) -> np.ndarray:
    """IMU rows at the times `t`, which are TEACHER_PERIOD_S apart: each the mean of its period."""
    stamps = imu[:, 0]
    integral = np.cumsum(imu[:, 1:] * np.gradient(stamps)[:, None], axis=0)
    ends = np.r_[t - TEACHER_PERIOD_S / 2, t[-1] + TEACHER_PERIOD_S / 2]
    middles = stamps + np.gradient(stamps) / 2
    means = np.diff([np.interp(ends, middles, axis) for axis in integral.T]).T / TEACHER_PERIOD_S
    return np.column_stack([t, means])


def up_of(imu: np.ndarray) -> np.ndarray:
    """The usual direction of up, in the IMU's axes."""
    force = np.median(imu[:, ACCEL], axis=0)
    return np.asarray(force / np.linalg.norm(force))


def felt_yaw_rate(imu: np.ndarray, t: np.ndarray) -> np.ndarray:
    """The gyro's rate about the vertical at the times `t`."""
    return np.asarray(mean_readings(imu, t)[:, GYRO] @ up_of(imu))


def lag_s(t: np.ndarray, first: np.ndarray, later: np.ndarray) -> float:
    """How much `later` lags `first`; NaN unless they clearly show the same changes."""
    first, later = (gaussian_filter1d(each, SMOOTHING_STEPS) for each in (first, later))

    def agreement(lag_s: float) -> float:
        pair = np.array([first, np.interp(t + lag_s, t, later)])
        pair = pair[:, np.isfinite(pair).all(axis=0)]
        return np.corrcoef(pair)[0, 1] if pair.shape[1] > 50 and min(pair.std(1)) > 1e-3 else 0.0

    coarse = max(LAGS_S[::10], key=agreement)
    best = max(LAGS_S[abs(LAGS_S - coarse) < 0.1], key=agreement)
    return float(best) if agreement(best) > LEAST_CORRELATION else np.nan


def _sampled(stamps: np.ndarray, values: np.ndarray, t: np.ndarray) -> np.ndarray:
    """Rows of `values` at the times `t`, and NaN in holes and beyond the ends."""
    after = np.searchsorted(stamps, t).clip(1, len(stamps) - 1)
    rows = np.column_stack([np.interp(t, stamps, axis, np.nan, np.nan) for axis in values.T])
    rows[stamps[after] - stamps[after - 1] > LONGEST_HOLE_S] = np.nan
    return rows


def _taught(recording: Recording) -> TaughtDrive:
    (imu, wheel), truth = recording.load(), recording.truth()
    truth = truth if truth is not None and len(truth.t) > 2 else None
    if truth is None and len(wheel) < 3:
        raise ReckoningError(
            f"{recording.name} has nothing to learn from; name positions with --truth "
            "or wheel odometry with --wheel-topic"
        )
    t = np.arange(imu[0, 0], imu[-1, 0] + TEACHER_PERIOD_S, TEACHER_PERIOD_S)
    felt, start, wheels = felt_yaw_rate(imu, t), None, WheelFit()
    speed, yaw_rate = _from_truth(truth, t, felt) if truth else (np.nan * t, np.nan * t)
    if truth and truth.quaternion is not None and truth.velocity is not None:
        known = truth.t[0] - LATEST_TRUTH_S <= t[0] <= truth.t[-1]
        moving = np.linalg.norm(truth.velocity[0]) > 0.2
        start = start_from_truth(recording) if known and moving else None
    if len(wheel) > 2:
        # Wheel odometry is often stamped by another computer, and so differently in each drive.
        rolled, turned = _sampled(wheel[:, 0], wheel[:, 1:3], t).T
        delay_s = lag_s(t, felt, turned)
        delay_s = delay_s if np.isfinite(delay_s) else lag_s(t, speed, rolled)
        rolled, turned = _sampled(wheel[:, 0] - np.nan_to_num(delay_s), wheel[:, 1:3], t).T
        speed, scale = _fused(speed, rolled) if truth else (rolled, np.nan)
        yaw_rate, wheels = yaw_rate if truth else turned, WheelFit(scale, delay_s)
    if (taught_s := np.isfinite(speed).sum() * TEACHER_PERIOD_S) < SHORTEST_DRIVE_S:
        raise ReckoningError(
            f"{recording.name}: IMU and teacher overlap for {taught_s:.1f} s, and training needs "
            f"{SHORTEST_DRIVE_S:.0f} s; are they on the same clock?"
        )
    name, mount = recording.name, recording.mount
    fingerprint = hashlib.sha256(imu[:, 1:].astype("<f4").tobytes()).hexdigest()[:12]
    return TaughtDrive(name, imu, mount, start, truth, t, speed, yaw_rate, wheels, fingerprint)


def _fused(true: np.ndarray, rolled: np.ndarray) -> tuple[np.ndarray, float]:
    """Quick changes from the wheels and slow ones from the truth, and the scale between them."""
    both = np.isfinite(true + rolled)
    slow_true, slow_rolled = (
        gaussian_filter1d(np.where(both, each, 0.0), SLIP_STEPS) for each in (true, rolled)
    )
    if not slow_true @ slow_rolled > LEAST_CORRELATION * np.prod(
        np.linalg.norm([slow_true, slow_rolled], axis=1)
    ):
        return true, np.nan
    scale = float(slow_true @ slow_rolled / (slow_rolled @ slow_rolled))
    rolling = maximum_filter1d(abs(np.nan_to_num(rolled)), SMOOTHING_STEPS) > 0.01
    fused = scale * rolled + rolling * (slow_true - scale * slow_rolled)
    return np.where(np.isfinite(rolled), fused, true), scale


def _from_truth(truth: Truth, t: np.ndarray, felt: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the speed, and the yaw rate: of the attitude if known, else of the course."""
    ends = (_sampled(truth.t, truth.position, t + side * CHORD_S / 2) for side in (1, -1))
    chord = np.subtract(*ends)[:, :2] @ [1, 1j] / CHORD_S
    if truth.quaternion is not None:
        nose = _sampled(truth.t, Rotation.from_quat(truth.quaternion).apply([1.0, 0.0, 0.0]), t)
        course = nose[:, :2] @ [1, 1j]
        forward = (chord * course.conj()).real / abs(course)
    else:
        course = np.where(
            abs(chord) > 0.3 * np.nanpercentile(np.r_[abs(chord), 0], 90), chord, np.nan
        )
        # The gyro's heading drifts, but slowly, and so tells forward from reverse and sideways.
        along = chord * np.exp(-1j * np.cumsum(felt) * TEACHER_PERIOD_S)
        axis = gaussian_filter1d(np.nan_to_num(along**2), COURSE_STEPS)
        forward = (along * np.exp(-0.5j * np.unwrap(np.angle(axis)))).real
        forward *= np.copysign(1.0, np.nansum(forward))
    yaw_rate = np.r_[np.nan, np.angle(course[2:] * course[:-2].conj()), np.nan] / (
        2 * TEACHER_PERIOD_S
    )
    if truth.velocity is not None:
        speed = np.linalg.norm(_sampled(truth.t, truth.velocity, t), axis=1)
        return np.copysign(speed, np.nan_to_num(forward)), yaw_rate
    # A jump of the GNSS fix spoils one chord's worth of speeds, and its height is noise.
    usual = median_filter(np.nan_to_num(forward), round(2 * CHORD_S / TEACHER_PERIOD_S) + 3)
    return np.clip(
        forward, usual - JUMP_SHARE * abs(usual), usual + JUMP_SHARE * abs(usual)
    ), yaw_rate
