"""A recording with the speed that it teaches: from positions, or else from wheel odometry."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.ndimage import median_filter
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core.estimate import Mount, Start
from formerreckoning_ros.recordings.recording import Recording, Truth
from formerreckoning_ros.recordings.start import LATEST_TRUTH_S, start_from_truth
from reckoning_common.errors import ReckoningError

TEACHER_PERIOD_S = 0.1
CHORD_S = 0.4  # long enough to average GNSS noise, short enough to follow a weave
LONGEST_HOLE_S = 1.5
SHORTEST_DRIVE_S = 8.0
MOST_SAMPLES = 3_000_000  # of all recordings together: eight hours at 100 Hz


@dataclass(frozen=True)
class Lesson:
    """A drive in memory. `speed` is NaN where the teacher says nothing."""

    name: str
    imu: np.ndarray
    mount: Mount | None
    start: Start | None  # known only if the truth has attitude and velocity, as KITTI's has
    truth: Truth | None
    t: np.ndarray
    speed: np.ndarray
    yaw_rate: np.ndarray
    signed: bool  # positions alone do not tell forward from reverse
    scored_from_s: float = 0.0

    @property
    def duration_s(self) -> float:
        """From the first IMU sample to the last."""
        return float(self.imu[-1, 0] - self.imu[0, 0])

    def speed_at(self, t: np.ndarray | float) -> np.ndarray:
        """The teacher's speed, NaN outside its span."""
        return np.asarray(np.interp(t, self.t, self.speed, left=np.nan, right=np.nan))

    def split(self, share: float) -> tuple[Self, Self]:
        """Return the first part, and the whole drive to be scored after that part."""
        cut_s = share * self.duration_s
        first = self.imu[self.imu[:, 0] <= self.imu[0, 0] + cut_s]
        return replace(self, imu=first), replace(self, scored_from_s=cut_s)


def read_lessons(recordings: list[Recording]) -> list[Lesson]:
    """Load the recordings, refusing those that cannot teach."""
    samples = 0
    for recording in recordings:
        for chunk in recording.chunks():
            samples += len(chunk.imu)
            if samples > MOST_SAMPLES:
                raise ReckoningError(f"training takes at most {MOST_SAMPLES:,} IMU samples")
    return [_lesson(recording) for recording in recordings]


def _lesson(recording: Recording) -> Lesson:
    (imu, wheel), truth = recording.load(), recording.truth()
    t = np.arange(imu[0, 0], imu[-1, 0] + TEACHER_PERIOD_S, TEACHER_PERIOD_S)
    start = None
    if truth is not None and len(truth.t) > 2:
        stamps, (speed, yaw_rate), signed = truth.t, _from_truth(truth, t), False
        if truth.quaternion is not None and truth.velocity is not None:
            known = truth.t[0] - LATEST_TRUTH_S <= t[0] <= truth.t[-1]
            start = start_from_truth(recording) if known and speed[0] > 0.2 else None
    elif len(wheel) > 2:
        stamps, truth, signed = wheel[:, 0], None, True
        speed, yaw_rate = (np.interp(t, stamps, column) for column in wheel[:, 1:3].T)
    else:
        raise ReckoningError(
            f"{recording.name} has nothing to learn from; name positions with --truth "
            "or wheel odometry with --wheel-topic"
        )
    after = np.searchsorted(stamps, t).clip(1, len(stamps) - 1)
    silent = (
        (stamps[after] - stamps[after - 1] > LONGEST_HOLE_S) | (t < stamps[0]) | (t > stamps[-1])
    )
    speed[silent] = yaw_rate[silent] = np.nan
    if (taught_s := np.isfinite(speed).sum() * TEACHER_PERIOD_S) < SHORTEST_DRIVE_S:
        raise ReckoningError(
            f"{recording.name}: IMU and teacher overlap for {taught_s:.1f} s, and training needs "
            f"{SHORTEST_DRIVE_S:.0f} s; are they on the same clock?"
        )
    return Lesson(recording.name, imu, recording.mount, start, truth, t, speed, yaw_rate, signed)


def _from_truth(truth: Truth, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the speed, and the yaw rate: of the attitude if known, else of the course."""

    def at(values: np.ndarray, times: np.ndarray) -> np.ndarray:
        return np.column_stack([np.interp(times, truth.t, axis) for axis in values.T])

    chord = (at(truth.position, t + CHORD_S / 2) - at(truth.position, t - CHORD_S / 2)) / CHORD_S
    if truth.velocity is None:
        # A jump of the GNSS fix spoils one chord's worth of speeds, and its height is noise.
        speed = median_filter(np.hypot(*chord[:, :2].T), round(2 * CHORD_S / TEACHER_PERIOD_S) + 3)
    else:
        speed = np.linalg.norm(at(truth.velocity, t), axis=1)
    if truth.quaternion is not None:
        ahead = at(Rotation.from_quat(truth.quaternion).apply([1.0, 0.0, 0.0]), t)
        return speed, np.gradient(np.unwrap(np.arctan2(ahead[:, 1], ahead[:, 0])), t)
    yaw_rate = np.gradient(np.unwrap(np.arctan2(chord[:, 1], chord[:, 0])), t)
    yaw_rate[speed < 0.3 * np.percentile(speed, 90)] = np.nan
    return speed, yaw_rate
