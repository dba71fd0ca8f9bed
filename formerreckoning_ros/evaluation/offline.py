"""The Estimator over a whole recording."""

import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.core.twists import CAPACITY
from formerreckoning_ros.recordings.recording import DueRows, Recording
from reckoning_common.cli import progress
from reckoning_common.errors import ReckoningError
from reckoning_common.model_file import ModelFile
from reckoning_common.parallel import Result, in_parallel

STARTING = "starting (the first run compiles the filter)"

log = logging.getLogger(__name__)


def estimate_each(
    work: Callable[[Path], Result], paths: Sequence[Path], config: Config, model: ModelFile | None
) -> Iterator[Result]:
    """Do some work that runs an Estimator for each recording, on several cores."""
    if len(paths) > 1:  # or else each worker would compile for itself
        with progress(STARTING, None):
            Estimator(config, model)
    return in_parallel(work, paths, uses_gpu=config.device == "cuda")


def with_commands(recording: Recording) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield blocks of IMU rows, each with its wheel rows and its command rows."""
    commands = DueRows(recording.commands())
    return ((*chunk, commands.until(chunk.imu[-1, 0])) for chunk in recording.chunks())


def feed(estimator: Estimator, *block: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the estimates of one block of `with_commands`."""
    for imu, wheel, command in _within_queues(*block):
        estimator.add_wheel(wheel)
        estimator.add_command(command)
        yield from filter(len, (estimator.update(imu), estimator.carry_on()))


def estimates_of(estimator: Estimator, recording: Recording) -> Iterator[np.ndarray]:
    """Yield blocks of estimates, however poor."""
    for block in with_commands(recording):
        yield from feed(estimator, *block)


def stream_estimates(estimator: Estimator, recording: Recording) -> Iterator[np.ndarray]:
    """Yield blocks of estimates, and end as `require_sound` does."""
    yield from estimates_of(estimator, recording)
    require_sound(estimator, recording.name)


def require_sound(estimator: Estimator, name: str) -> None:
    """Raise an error for a sensor fault during most of the drive."""
    stream = estimator.state.stream
    if stream.unusable + stream.not_newer + stream.strays > stream.samples:
        raise ReckoningError(f"{name}: most IMU samples are out of any sensor's range")
    for fault in estimator.faults():
        if fault.is_error and fault.share > 0.5:
            raise ReckoningError(f"{name}: {fault}")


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
