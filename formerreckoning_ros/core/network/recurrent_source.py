"""Runs the robot network on the features of each step and hands its answer to the core."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimate import Status
from formerreckoning_ros.core.network.architecture import INTEGRATORS, MAX_CELL
from formerreckoning_ros.core.network.runner import open_step_runner, with_runner_report
from reckoning_common.model_file import ModelFile

if TYPE_CHECKING:
    import torch


class RecurrentSource:
    """A SpeedSource with one memory for the whole drive."""

    def __init__(self, config: Config, model: ModelFile) -> None:
        self._width = int(model.card.architecture["width"])
        self._runner = open_step_runner(config, model, self._build)

    def _build(self) -> "torch.nn.Module":
        from formerreckoning_ros.core.network.recurrent import RecurrentNetwork

        return RecurrentNetwork(self._width)

    def reset(self, state: np.ndarray, settings: np.ndarray) -> None:
        """Forget the drive, and ask the core for features."""
        state["features"]["wanted"] = 1
        self._features, self._answer = (
            state["features"]["rows"][None],
            state["learned_speed"]["answer"][0],
        )
        self._free_speed = state["ekf"]["free_speed"]
        self._answered_at = state["learned_speed"]["free_speed"]
        self._answered = True
        self._forget()

    def _forget(self) -> None:
        sizes = self._width, self._width, INTEGRATORS
        self._memory = [np.zeros((1, 1, size), np.float32) for size in sizes]

    def step(self) -> None:
        """Answer the features of the step that has just ended."""
        answer, *self._memory = self._runner(self._features.astype(np.float32), *self._memory)
        self._memory[1] = self._memory[1].clip(-MAX_CELL, MAX_CELL)
        self._answer[:], self._answered_at[0] = answer[0, 0], self._free_speed[0]
        self._answered = math.isfinite(sum(self._answer.tolist()))
        if not self._answered:
            self._answer[:] = 0.0
            self._forget()

    def report(self, status: Status) -> Status:
        """Add where the network runs, and why if that is not where it was asked to."""
        if not self._answered:
            warning = "the network's answer is not finite and is ignored: is the model sound?"
            status = replace(status, warnings=(*status.warnings, warning))
        return with_runner_report(status, self._runner)
