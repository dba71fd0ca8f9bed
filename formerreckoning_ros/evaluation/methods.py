"""The whole system beside its baselines, on one drive."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from formerreckoning_ros.core.config import Config, without_network
from formerreckoning_ros.core.estimate import Start
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.evaluation.metrics import Comparison, compare
from formerreckoning_ros.evaluation.offline import stream_estimates, warn_of_faults
from formerreckoning_ros.evaluation.trajectory import Trajectory
from formerreckoning_ros.recordings.recording import Recording
from reckoning_common.errors import ReckoningError
from reckoning_common.model_file import ModelFile

INTEGRATION, FILTER, WHOLE, SAVED = "plain integration", "filter alone", "whole system", "estimate"


@dataclass(frozen=True)
class DriveResult:
    """A drive's comparisons, by method; the last is the one under test."""

    name: str
    methods: dict[str, Comparison]

    @property
    def main(self) -> Comparison:
        """The comparison of the method under test."""
        return list(self.methods.values())[-1]


def method_configs(config: Config) -> dict[str, Config]:
    """Return the settings of each method, simplest first."""
    configs = {
        INTEGRATION: config.changed(use_network=False, use_constraints=False),
        FILTER: without_network(config),
    }
    return configs | ({WHOLE: config} if config.use_network else {})


def true_trajectory(recording: Recording) -> Trajectory:
    """Return a recording's truth, which it must have."""
    truth = recording.truth()
    if truth is None or len(truth.t) < 2:
        raise ReckoningError(
            f"{recording.name}: no truth found; name it with --truth "
            "(a topic, tf:FRAME or a TUM file; `formerreckoning check` lists the topics)"
        )
    return Trajectory.from_truth(truth)


def compare_with_truth(
    estimate: Trajectory, truth: Trajectory, recording: Recording, from_s: float
) -> Comparison:
    """Score base_link's poses at the point of the vehicle that the recording's truth follows."""
    offset = recording.truth_offset if truth.quaternion is None else None
    return compare(estimate.of_point(offset), truth, from_s)


def evaluate_drive(
    recording: Recording,
    config: Config,
    model: ModelFile | None,
    start: Start | None = None,
    from_s: float = 0.0,
    advance: Callable[[float], None] = lambda _: None,
) -> DriveResult:
    """Run each method over a drive and score it. Plain integration is given only the IMU."""
    truth = true_trajectory(recording)
    imu, wheel = recording.load()
    methods = {}

    def counted(parts: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        for part in parts:
            advance(len(part))
            yield part

    for method, settings in method_configs(config).items():
        drive = Recording.from_arrays(recording.name, imu)
        if method != INTEGRATION:
            drive = replace(
                Recording.from_arrays(recording.name, imu, wheel), commands=recording.commands
            )
        estimator = Estimator(settings, model if method == WHOLE else None, recording.mount, start)
        estimate = Trajectory.from_estimates(counted(stream_estimates(estimator, drive)))
        methods[method] = compare_with_truth(estimate, truth, recording, from_s)
        del estimate  # at the IMU's rate, it is the largest thing here
    warn_of_faults(estimator, recording.name)
    return DriveResult(recording.name, methods)
