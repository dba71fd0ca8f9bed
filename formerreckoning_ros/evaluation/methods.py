"""The whole system beside its baselines, on one drive."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from formerreckoning_ros.core.config import Config, without_network
from formerreckoning_ros.core.estimate import Start
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.evaluation.metrics import Comparison, compare
from formerreckoning_ros.evaluation.offline import (
    feed,
    require_sound,
    warn_of_faults,
    with_commands,
)
from formerreckoning_ros.evaluation.thinning import ThinnedEstimate, thinned_truth
from formerreckoning_ros.evaluation.trajectory import Trajectory
from formerreckoning_ros.recordings.recording import NO_TWISTS, Recording, Truth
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
    truth = thinned_truth(map(Trajectory.from_truth, recording.stream_truth()))
    if truth is None or len(truth.t) < 2:
        raise ReckoningError(
            f"{recording.name}: no truth found; name it with --truth "
            "(a topic, tf:FRAME or a TUM file; `formerreckoning check` lists the topics)"
        )
    return truth


def compare_with_truth(
    estimate: Trajectory, truth: Trajectory, recording: Recording, from_s: float
) -> Comparison:
    """Score base_link's poses at the point of the vehicle that the recording's truth follows."""
    offset = recording.truth_offset if truth.quaternion is None else None
    return compare(estimate.of_point(offset), truth, from_s)


def evaluate_saved(recording: Recording, poses: Iterable[Truth], from_s: float) -> DriveResult:
    """Score poses that were estimated before."""
    truth = true_trajectory(recording)
    estimate = ThinnedEstimate(truth, from_s)
    for part in poses:
        estimate.add(Trajectory.from_truth(part))
    comparison = compare_with_truth(estimate.taken(), truth, recording, from_s)
    return DriveResult(recording.name, {SAVED: comparison})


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
    runs = {
        method: (
            Estimator(settings, model if method == WHOLE else None, recording.mount, start),
            ThinnedEstimate(truth, from_s),
        )
        for method, settings in method_configs(config).items()
    }
    for imu, *twists in with_commands(recording):
        for method, (estimator, estimate) in runs.items():
            heard = [NO_TWISTS] * 2 if method == INTEGRATION else twists
            for rows in feed(estimator, imu, *heard):
                estimate.add(Trajectory.from_estimates([rows]))
        advance(len(imu))
    methods = {}
    for method, (estimator, estimate) in runs.items():
        require_sound(estimator, recording.name)
        methods[method] = compare_with_truth(estimate.taken(), truth, recording, from_s)
        if len(methods) < len(runs):  # Of a baseline, the plots show no covariance.
            methods[method] = methods[method].without_covariances()
    warn_of_faults(estimator, recording.name)
    return DriveResult(recording.name, methods)
