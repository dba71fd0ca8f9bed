"""Runs the robot network on the prompts of each step and hands its answer to the core."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from formerreckoning_ros.core.compiled import Record
from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimate import Status
from formerreckoning_ros.core.runner import open_step_runner, with_runner_report
from reckoning_common.model_file import ModelFile

if TYPE_CHECKING:
    import torch

KIND = "recurrent"
MAX_CELL = 50.0  # an LSTM's cell can count without end; this is far into its tanh's flat


class RecurrentSource:
    """A SpeedSource with one memory for the whole drive."""

    def __init__(self, config: Config, model: ModelFile) -> None:
        self._width = int(model.card.architecture["width"])
        self._runner = open_step_runner(config, model, self._build)

    def _build(self) -> "torch.nn.Module":
        from formerreckoning_ros.core.recurrent_network import RecurrentNetwork

        return RecurrentNetwork(self._width)

    def reset(self, s: Record) -> None:
        """Forget the drive, and ask the core for prompts."""
        s.pace_wanted = 1
        self._prompts, self._answer = s.prompts[None, None], s.network_pace
        self._answered = True
        self._forget()

    def _forget(self) -> None:
        self._hidden, self._cell = np.zeros((2, 1, 1, self._width), np.float32)

    def step(self, state: np.ndarray, settings: np.ndarray) -> None:
        """Answer the prompts of the step that has just ended."""
        prompts = self._prompts.astype(np.float32)
        answer, self._hidden, cell = self._runner(prompts, self._hidden, self._cell)
        self._cell = cell.clip(-MAX_CELL, MAX_CELL)
        state["network_due_s"] = 0.0
        self._answered = bool(np.isfinite(answer).all())
        if self._answered:
            self._answer[:], state["pace_answered"] = answer[0, 0], 1
        else:
            self._answer[:] = 0.0  # no deviation, no pace: the filter's own speed is used
            self._forget()

    def report(self, s: Record, status: Status) -> Status:
        """Add where the network runs, and why if that is not where it was asked to."""
        if not self._answered:
            warning = "the network's answer is not finite and is ignored: is the model sound?"
            status = replace(status, warnings=(*status.warnings, warning))
        return with_runner_report(status, self._runner)
