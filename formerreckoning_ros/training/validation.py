"""One figure for how well a set-up does on some drives."""

from collections.abc import Sequence

import numpy as np

from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.network.speed_source import SpeedSource
from formerreckoning_ros.evaluation.metrics import PIECE_M, POSITION_PERIOD_S, piece_errors
from formerreckoning_ros.evaluation.trajectory import planar
from formerreckoning_ros.training.taught_run import Teaching, run
from formerreckoning_ros.training.teacher import TEACHER_PERIOD_S, TaughtDrive

PIECES_PER_DRIVE = 2.5


class Validation:
    """Lessons with the paths that they should give: their truth, or else the wheels' and gyro's."""

    def __init__(self, drives: list[TaughtDrive], config: Config) -> None:
        self.drives = drives
        self._times, self._paths = [], []
        for drive in drives:
            taught = drive.t[np.isfinite(drive.speed) & (drive.t <= drive.imu[-1, 0])]
            t = taught[taught >= drive.imu[0, 0] + drive.scored_from_s]
            t = t[:: round(POSITION_PERIOD_S / TEACHER_PERIOD_S)]
            truth = drive.truth or run(drive, config, Teaching(drive)).trajectory
            self._times.append(t)
            self._paths.append(_path(truth.t, truth.position, t))
        longest_m = max(abs(np.diff(path)).sum() for path in self._paths)
        self.piece_m = min(PIECE_M, float(f"{longest_m / PIECES_PER_DRIVE:.1g}"))

    def error_m(self, config: Config, sources: Sequence[SpeedSource | None]) -> float:
        """The mean error of a piece after its best rigid fit, with one source for each drive."""
        if not self.piece_m:
            return np.nan
        zoom = PIECE_M / self.piece_m
        errors: list[float] = []
        for drive, source, t, path in zip(
            self.drives, sources, self._times, self._paths, strict=True
        ):
            estimate = run(drive, config, source).trajectory
            errors.extend(piece_errors(zoom * _path(estimate.t, estimate.position, t), zoom * path))
        return float(np.mean(errors)) / zoom


def _path(stamps: np.ndarray, position: np.ndarray, t: np.ndarray) -> np.ndarray:
    return np.asarray(np.interp(t, stamps, planar(position)))
