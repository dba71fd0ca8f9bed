"""The Estimator over a whole recording."""

import logging
from collections.abc import Iterator

import numpy as np

from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.core.twists import CAPACITY
from formerreckoning_ros.recordings.recording import DueRows, Recording
from reckoning_common.errors import ReckoningError

log = logging.getLogger(__name__)


def stream_estimates(estimator: Estimator, recording: Recording) -> Iterator[np.ndarray]:
    """Yield blocks of estimates. A sensor fault during most of the drive ends in an error."""
    samples = estimated = 0
    commands = DueRows(recording.commands())
    for chunk in recording.chunks():
        for imu, wheel, command in _within_queues(*chunk, commands.until(chunk.imu[-1, 0])):
            estimator.add_wheel(wheel)
            estimator.add_command(command)
            for rows in filter(len, (estimator.update(imu), estimator.carry_on())):
                estimated += len(rows)
                yield rows
        samples += len(chunk.imu)
    if 2 * estimated < samples:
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
