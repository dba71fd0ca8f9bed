"""Errors of an estimated trajectory: the paper's three, and those that need only positions."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from formerreckoning_ros.evaluation.trajectory import Trajectory, best_yaw, planar
from reckoning_common.errors import ReckoningError

# KITTI's odometry benchmark: poses at 10 Hz, segments of 100 to 800 m, one start a second.
POSE_PERIOD_S = 0.1
SEGMENT_LENGTHS_M = np.arange(100, 801, 100)
SEGMENT_START_PERIOD_S = 1.0
# Positions only: sampled slowly enough that a GNSS track's noise adds little to its length.
POSITION_PERIOD_S = 0.5
PIECE_M, PIECE_STRIDE_M = 50.0, 10.0
STAMP_TOLERANCE_S = 1e-6  # what a stamp loses on its way through a file
# The 95th percentiles of chi-squared with two and three degrees of freedom.
CHI2_95_PLANE, CHI2_95_SPACE = 5.9915, 7.8147


class Segments(NamedTuple):
    """The errors over every segment of a drive."""

    length_m: np.ndarray
    translation_percent: np.ndarray
    rotation_deg_per_100m: np.ndarray


@dataclass(frozen=True)
class Scores:
    """A drive's figures. One that the truth or the drive's length does not allow is NaN."""

    translation_percent: float
    rotation_deg_per_100m: float
    rmse_m: float
    piece_error_m: float
    end_error_m: float
    distance_m: float
    true_distance_m: float
    velocity_inside_95_percent: float
    position_inside_95_percent: float


@dataclass(frozen=True)
class Comparison:
    """An estimate laid over the truth, both at the scored stamps."""

    truth: Trajectory
    estimate: Trajectory
    error_m: np.ndarray  # horizontal if the truth has no attitude, as with GNSS
    segments: Segments
    scores: Scores

    def without_covariances(self) -> "Comparison":
        """The same, in half the memory."""
        bare = replace(self.estimate, position_covariance=None, velocity_covariance=None)
        return replace(self, estimate=bare)


def compare(estimate: Trajectory, truth: Trajectory, from_s: float = 0.0) -> Comparison:
    """Score an estimate wherever there is truth, but not in the first `from_s` seconds of it."""
    first_s, last_s = max(estimate.t[0], truth.t[0] + from_s), min(estimate.t[-1], truth.t[-1])
    t = scored_stamps(truth, first_s, last_s)
    if len(t) < 2:
        raise ReckoningError(
            f"nothing to score: the truth spans {truth.t[0] + from_s:.2f} to {truth.t[-1]:.2f} s "
            f"and the estimate {estimate.t[0]:.2f} to {estimate.t[-1]:.2f} s"
        )
    true = truth.at(t)
    placed = estimate.at(t).laid_over(true)
    offset = placed.position - true.position
    error_m = np.linalg.norm(offset[:, : 2 if true.quaternion is None else 3], axis=1)
    segments = segment_errors(placed, true)
    slow_t = np.arange(first_s, last_s, POSITION_PERIOD_S)
    slow, true_slow = (
        planar(Trajectory(x.t, x.position).at(slow_t).position) for x in (estimate, truth)
    )
    velocity_inside = position_inside = np.nan
    if placed.velocity_covariance is not None and true.body_velocity is not None:
        miss = placed.body_velocity - true.body_velocity
        velocity_inside = _percent_inside(miss, placed.velocity_covariance, CHI2_95_SPACE)
    if placed.position_covariance is not None:
        covariance = placed.position_covariance[:, :2, :2]
        position_inside = _percent_inside(offset[:, :2], covariance, CHI2_95_PLANE)
    scores = Scores(
        translation_percent=_mean(segments.translation_percent),
        rotation_deg_per_100m=_mean(segments.rotation_deg_per_100m),
        rmse_m=float(np.sqrt(np.mean(error_m**2))),
        piece_error_m=_mean(piece_errors(slow, true_slow)),
        end_error_m=float(error_m[-1]),
        distance_m=float(np.abs(np.diff(slow)).sum()),
        true_distance_m=float(np.abs(np.diff(true_slow)).sum()),
        velocity_inside_95_percent=velocity_inside,
        position_inside_95_percent=position_inside,
    )
    return Comparison(true, placed, error_m, segments, scores)


def scored_stamps(truth: Trajectory, first_s: float, last_s: float) -> np.ndarray:
    """Return the truth's stamps at which poses are compared."""
    slack = STAMP_TOLERANCE_S
    within = truth.t[(truth.t >= first_s - slack) & (truth.t <= last_s + slack)]
    return within[:: min(_stride(truth.t, POSE_PERIOD_S), max(len(within) - 1, 1))]


def segment_errors(estimate: Trajectory, truth: Trajectory) -> Segments:
    """Return KITTI's relative errors of two trajectories with the same stamps."""
    along_m = truth.travelled_m()
    starts = np.arange(0, len(along_m), _stride(truth.t, SEGMENT_START_PERIOD_S))
    first = np.tile(starts, len(SEGMENT_LENGTHS_M))
    length_m = np.repeat(SEGMENT_LENGTHS_M, len(starts))
    last = np.searchsorted(along_m, along_m[first] + length_m)
    whole = last < len(along_m)
    if estimate.quaternion is None or truth.quaternion is None or not whole.any():
        return Segments(np.empty(0), np.empty(0), np.empty(0))
    first, last, length_m = first[whole], last[whole], length_m[whole]

    def motion(position: np.ndarray, quaternion: np.ndarray) -> tuple[np.ndarray, Rotation]:
        into_start = Rotation.from_quat(quaternion[first]).inv()
        shift = into_start.apply(position[last] - position[first])
        return shift, into_start * Rotation.from_quat(quaternion[last])

    shift, turn = motion(estimate.position, estimate.quaternion)
    true_shift, true_turn = motion(truth.position, truth.quaternion)
    missed_m = np.linalg.norm(shift - true_shift, axis=1)
    missed_deg = np.degrees((turn.inv() * true_turn).magnitude())
    return Segments(length_m, 100 * missed_m / length_m, 100 * missed_deg / length_m)


def piece_errors(path: np.ndarray, true_path: np.ndarray) -> np.ndarray:
    """Return the RMS error of each 50 m piece of a planar path, after its best rigid fit."""
    along_m = np.r_[0, np.abs(np.diff(true_path)).cumsum()]
    starts_m = np.arange(0, along_m[-1] - PIECE_M, PIECE_STRIDE_M)
    firsts = np.searchsorted(along_m, starts_m)
    ends = np.searchsorted(along_m, starts_m + PIECE_M, "right")
    errors = []
    for first, end in zip(firsts, ends, strict=True):
        if end > first:  # a jump in the truth can skip a whole piece
            own, true = (each[first:end] - each[first:end].mean() for each in (path, true_path))
            residual = own * np.exp(1j * best_yaw(own, true)) - true
            errors.append(np.sqrt(np.mean(np.abs(residual) ** 2)))
    return np.array(errors)


def _stride(t: np.ndarray, period_s: float) -> int:
    return max(1, round(period_s / float(np.median(np.diff(t)))))


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else np.nan


def _percent_inside(error: np.ndarray, covariance: np.ndarray, limit: float) -> float:
    floor = 1e-12 * np.eye(error.shape[1])  # the first pose is certain by definition
    weighted = np.linalg.solve(covariance + floor, error[..., None])[..., 0]
    return float(100 * np.mean(np.sum(error * weighted, axis=1) <= limit))
