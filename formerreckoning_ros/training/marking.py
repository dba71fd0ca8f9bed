"""One figure for how well a set-up does on some lessons."""

from collections.abc import Sequence

import numpy as np

from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.network.speed_source import SpeedSource
from formerreckoning_ros.evaluation.metrics import PIECE_M, POSITION_PERIOD_S, piece_errors
from formerreckoning_ros.evaluation.trajectory import planar
from formerreckoning_ros.training.taught_run import Teaching, run
from formerreckoning_ros.training.teacher import TEACHER_PERIOD_S, Lesson

PIECES_PER_DRIVE = 2.5


class Exam:
    """Lessons with the paths that they should give: their truth, or else the wheels' and gyro's."""

    def __init__(self, lessons: list[Lesson], config: Config) -> None:
        self.lessons = lessons
        self._times, self._paths = [], []
        for lesson in lessons:
            taught = lesson.t[np.isfinite(lesson.speed) & (lesson.t <= lesson.imu[-1, 0])]
            t = taught[taught >= lesson.imu[0, 0] + lesson.scored_from_s]
            t = t[:: round(POSITION_PERIOD_S / TEACHER_PERIOD_S)]
            truth = lesson.truth or run(lesson, config, Teaching(lesson)).trajectory
            self._times.append(t)
            self._paths.append(_path(truth.t, truth.position, t))
        longest_m = max(abs(np.diff(path)).sum() for path in self._paths)
        self.piece_m = min(PIECE_M, float(f"{longest_m / PIECES_PER_DRIVE:.1g}"))

    def error_m(self, config: Config, sources: Sequence[SpeedSource | None]) -> float:
        """The mean error of a piece after its best rigid fit, with one source for each lesson."""
        if not self.piece_m:
            return np.nan
        zoom = PIECE_M / self.piece_m
        errors: list[float] = []
        for lesson, source, t, path in zip(
            self.lessons, sources, self._times, self._paths, strict=True
        ):
            estimate = run(lesson, config, source).trajectory
            errors.extend(piece_errors(zoom * _path(estimate.t, estimate.position, t), zoom * path))
        return float(np.mean(errors)) / zoom


def _path(stamps: np.ndarray, position: np.ndarray, t: np.ndarray) -> np.ndarray:
    return np.asarray(np.interp(t, stamps, planar(position)))
