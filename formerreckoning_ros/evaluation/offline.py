"""The Estimator over a whole recording."""

import logging
from collections.abc import Iterator

import numpy as np

from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.core.twists import CAPACITY
from formerreckoning_ros.recordings.recording import DueRows, Recording
from reckoning_common.errors import ReckoningError

log = logging.getLogger(__name__)


def estimates_of(estimator: Estimator, recording: Recording) -> Iterator[np.ndarray]:
    """Yield blocks of estimates, however poor."""
    commands = DueRows(recording.commands())
    for chunk in recording.chunks():
        for imu, wheel, command in _within_queues(*chunk, commands.until(chunk.imu[-1, 0])):
            estimator.add_wheel(wheel)
            estimator.add_command(command)
            yield from filter(len, (estimator.update(imu), estimator.carry_on()))


def stream_estimates(estimator: Estimator, recording: Recording) -> Iterator[np.ndarray]:
    """Yield blocks of estimates. A sensor fault during most of the drive ends in an error."""
    yield from estimates_of(estimator, recording)
    stream = estimator.state.stream
    if stream.unusable + stream.not_newer + stream.strays > stream.samples:
        raise ReckoningError(f"{recording.name}: most IMU samples are out of any sensor's range")
    for fault in estimator.faults():
        if fault.is_error and fault.share > 0.5:
            raise ReckoningError(f"{recording.name}: {fault}")


def warn_of_faults(estimator: Estimator, name: str) -> None:
    """Log all that was amiss during a drive, with times."""
    for fault in estimator.faults():
        log.warning("%s: %s", name, fault)


def _within_queues(imu: np.ndarray, *twists: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """Split a slow IMU's rows and fast wheels', so that the estimator's queues lose nothing."""
    step = CAPACITY // 2
    cuts = np.union1d(*(rows[step::step, 0] for rows in twists))
    parts = (np.split(rows, np.searchsorted(rows[:, 0], cuts, "right")) for rows in (imu, *twists))
    return zip(*parts, strict=True)
