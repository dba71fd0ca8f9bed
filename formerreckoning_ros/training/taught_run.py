"""The filter run with a teacher's speed: it calibrates itself, and it yields training windows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from formerreckoning_ros.core import ekf
from formerreckoning_ros.core.compiled import Record, entry_point
from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.core.geometry import FORWARD, vector
from formerreckoning_ros.core.network.architecture import Architecture
from formerreckoning_ros.core.network.speed_source import SpeedSource
from formerreckoning_ros.core.network.window_source import WindowReader
from formerreckoning_ros.evaluation.offline import stream_estimates
from formerreckoning_ros.evaluation.trajectory import Trajectory
from formerreckoning_ros.recordings.recording import Recording
from formerreckoning_ros.training.teacher import Lesson

TEACHING_PERIOD_S = 0.25
TEACHER_STD_MPS, TEACHER_STD_SHARE = 0.04, 0.01


class Run(NamedTuple):
    """A drive's estimate, and the filter as it was at the end."""

    trajectory: Trajectory
    state: Record


def run(lesson: Lesson, config: Config, source: SpeedSource | None) -> Run:
    """Estimate a lesson's drive from its IMU."""
    estimator = Estimator(config, source, lesson.mount, lesson.start)
    rows = stream_estimates(estimator, Recording.from_arrays(lesson.name, lesson.imu))
    return Run(Trajectory.from_estimates(rows), estimator.state)


@entry_point
def _teach(state: np.ndarray, settings: np.ndarray, speed: float, signed: bool) -> None:
    f = state[0].ekf
    predicted = ekf.base_velocity(f, vector(f.rate))[0]
    if not signed and predicted < -0.5 * speed and state[0].output.age_s > 2.0:
        speed = -speed
    ekf.observe_velocity(f, FORWARD)
    noise = TEACHER_STD_MPS**2 + (TEACHER_STD_SHARE * speed) ** 2
    ekf.correct(f, speed - predicted, noise, ekf.movable(settings[0]))


class Teaching(WindowReader):
    """A SpeedSource that tells the teacher's speed, and lets `watch` look at each window."""

    def __init__(
        self,
        lesson: Lesson,
        sizes: Architecture | None = None,
        watch: Callable[["Teaching"], None] | None = None,
    ) -> None:
        super().__init__(sizes or Architecture(lowest_speed=1.0), TEACHING_PERIOD_S)
        self._lesson, self._watch = lesson, watch

    def step(self) -> None:
        """Correct the filter with the speed of the moment."""
        if self.has_window() and self._watch:
            self._watch(self)
        speed = float(self._lesson.speed_at(self.stream.stamp))
        if np.isfinite(speed):
            _teach(self.state, self.settings, speed, self._lesson.signed)
