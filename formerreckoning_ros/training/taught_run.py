"""The filter run with a teacher's speed: it calibrates itself, and it yields training windows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from formerreckoning_ros.core import ekf
from formerreckoning_ros.core.compiled import Record, entry_point
from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimate import Status
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.core.network.speed_source import SpeedSource
from formerreckoning_ros.core.network.window import Window
from formerreckoning_ros.evaluation.offline import stream_estimates
from formerreckoning_ros.evaluation.trajectory import Trajectory
from formerreckoning_ros.recordings.recording import Recording
from formerreckoning_ros.training.teacher import TaughtDrive
from reckoning_common.vectors import FORWARD, vector

TEACHER_STD_MPS, TEACHER_STD_SHARE = 0.04, 0.01


class Run(NamedTuple):
    """A drive's estimate, and the filter as it was at the end."""

    trajectory: Trajectory
    state: Record


def run(drive: TaughtDrive, config: Config, source: SpeedSource | None) -> Run:
    """Estimate a drive's drive from its IMU."""
    estimator = Estimator(config, source, drive.mount, drive.start)
    rows = stream_estimates(estimator, Recording.from_arrays(drive.name, drive.imu))
    return Run(Trajectory.from_estimates(rows), estimator.state)


@entry_point
def _teach(state: np.ndarray, settings: np.ndarray, speed: float) -> None:
    f = state[0].ekf
    predicted = ekf.base_velocity(f, vector(f.rate))[0]
    ekf.observe_velocity(f, FORWARD)
    noise = TEACHER_STD_MPS**2 + (TEACHER_STD_SHARE * speed) ** 2
    ekf.correct(f, speed - predicted, noise, ekf.movable(settings[0]))


class Teaching:
    """A SpeedSource that tells the teacher's speed, and lets `watch` look at each window."""

    def __init__(
        self, drive: TaughtDrive, watch: Callable[["Teaching"], None] | None = None
    ) -> None:
        self._drive, self._watch = drive, watch

    def reset(self, state: np.ndarray, settings: np.ndarray) -> None:
        """Begin a drive."""
        self._records, self.state = (state, settings), state.view(np.recarray)[0]
        self.state.features.wanted, self.window = 1, Window(state)
        self._stamp = state["stream"]["stamp"]

    def step(self, upcoming: np.ndarray) -> None:
        """Correct the filter with the speed of the moment."""
        if self._watch and self.window.has_motion():
            self._watch(self)
        speed = float(self._drive.speed_at(self._stamp[0]))
        if np.isfinite(speed):
            _teach(*self._records, speed)

    def report(self, status: Status) -> Status:
        """There is nothing to add."""
        return status
