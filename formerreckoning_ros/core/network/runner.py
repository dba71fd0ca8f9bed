"""Where an odometry network runs, and what the user is told of it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimate import Status
from reckoning_common.inference import Runner, open_runner
from reckoning_common.model_file import ModelFile

if TYPE_CHECKING:
    import torch


def open_step_runner(
    config: Config, model: ModelFile, build: "Callable[[], torch.nn.Module]"
) -> Runner:
    """A step is too small to repay a GPU's latency and start-up, so `auto` stays on the CPU."""
    return open_runner(model, "cuda" if config.device == "cuda" else "cpu", build)


def with_runner_report(status: Status, runner: Runner) -> Status:
    """Add where the network runs, and why if that is not where it was asked to."""
    status.values["network device"] = runner.device
    if not runner.fault:
        return status
    warning = f"the GPU failed and the network runs on the CPU: {runner.fault}"
    return Status(status.errors, (*status.warnings, warning), status.values)
