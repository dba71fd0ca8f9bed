"""The Estimator over a whole recording."""

import logging
from collections import Counter
from collections.abc import Iterator

import numpy as np

from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.core.state import WHEEL_QUEUE
from formerreckoning_ros.recordings.recording import Chunk, Recording
from reckoning_common.errors import ReckoningError

log = logging.getLogger(__name__)


def stream_estimates(estimator: Estimator, recording: Recording) -> Iterator[np.ndarray]:
    """Yield blocks of estimates. A sensor fault during most of the drive ends in an error."""
    samples = estimated = faulty_samples = 0
    faults: Counter[str] = Counter()
    for chunk in recording.chunks():
        for imu, wheel in _within_wheel_queue(chunk):
            if len(wheel):
                estimator.add_wheel(wheel)
            if len(rows := estimator.update(imu)):
                estimated += len(rows)
                yield rows
        samples += len(chunk.imu)
        if errors := estimator.status().errors:
            faulty_samples += len(chunk.imu)
            faults[errors[0]] += len(chunk.imu)
    if 2 * estimated < samples:
        raise ReckoningError(f"{recording.name}: most IMU samples are out of any sensor's range")
    for fault, _ in faults.most_common(1):
        if 2 * faulty_samples > samples:
            raise ReckoningError(f"{recording.name}: {fault}")
        log.warning("%s: for part of the drive, %s", recording.name, fault)


def _within_wheel_queue(chunk: Chunk) -> Iterator[Chunk]:
    """Split a chunk of a slow IMU and fast wheels, so that the estimator's queue loses nothing."""
    step, done = WHEEL_QUEUE // 2, 0
    for first in range(0, max(len(chunk.wheel), 1), step):
        wheel = chunk.wheel[first : first + step]
        due = len(chunk.imu)
        if first + step < len(chunk.wheel):
            due = int(np.searchsorted(chunk.imu[:, 0], wheel[-1, 0], "right"))
        yield Chunk(chunk.imu[done:due], wheel)
        done = due
