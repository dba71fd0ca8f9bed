"""Runs FormerReckoning on the latest window, once a second, and corrects the filter with it."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimate import Status
from formerreckoning_ros.core.measurements import matched_speed
from formerreckoning_ros.core.measurements.zero_velocity import is_standing
from formerreckoning_ros.core.network.architecture import SPEEDS, Architecture
from formerreckoning_ros.core.network.history import WINDOW
from formerreckoning_ros.core.network.runner import open_step_runner, with_runner_report
from formerreckoning_ros.core.network.window import Window, blank_windows, read_window
from reckoning_common.model_file import ModelFile

if TYPE_CHECKING:
    import torch

PERIOD_S = 1.0
LEAST_ROWS = WINDOW // 3
STEP_SLACK_S = 0.0027  # so that rounding of stamps never decides which sample ends a step


class Opinion(NamedTuple):
    """The parts of the network's answer that the filter uses."""

    match: np.ndarray
    speed: float
    speed_std: float


class WindowReader:
    """Has the core keep a history, and reads windows from it."""

    def __init__(self, sizes: Architecture, period_s: float) -> None:
        self.sizes, self.period_s = sizes, period_s
        self.window = blank_windows(1)

    def reset(self, state: np.ndarray, settings: np.ndarray) -> None:
        """Begin a drive."""
        self.state, self.settings, s = state, settings, state.view(np.recarray)[0]
        self.stream, self.history, self._rest = s.stream, s.history, s.rest
        self.history.period_s, self.history.due_s = self.period_s, self.period_s - STEP_SLACK_S
        self.history.raw = not self.sizes.calibrated_prompt

    def has_window(self) -> bool:
        """Whether there is motion to judge."""
        return bool(self.history.count >= LEAST_ROWS and not is_standing(self._rest))

    def read(self) -> float:
        """Fill `window`, and return the filter's mean speed over it."""
        return read_window(self.state, self.sizes.distance_prompt, self.window)

    def report(self, status: Status) -> Status:
        """There is nothing to add."""
        return status


class WindowSource(WindowReader):
    """The SpeedSource of a FormerReckoning model."""

    def __init__(self, config: Config, model: ModelFile) -> None:
        super().__init__(Architecture.build(model.card.architecture), PERIOD_S)
        self._runner = open_step_runner(config, model, self._build)

    def _build(self) -> "torch.nn.Module":
        from formerreckoning_ros.core.network.transformer import FormerReckoning

        return FormerReckoning(self.sizes)

    def reset(self, state: np.ndarray, settings: np.ndarray) -> None:
        """Begin a drive. This loads the compiled code, so that no step holds up the samples."""
        super().reset(state, settings)
        self.read()
        nothing = np.zeros(SPEEDS, "f4"), (np.inf, 0.0, 0.0, 1.0)
        matched_speed.correct(state, settings, 0.0, *nothing, 0.0)
        self._log_odds = matched_speed.FIRST_LOG_ODDS

    def step(self) -> None:
        """Ask the network about the latest window, and weigh its answer against the filter's."""
        if not self.has_window():
            return
        speed, said = self.read(), self.ask(self.window)
        numbers = self.sizes.lowest_speed, float(said.match.max()), said.speed, said.speed_std
        if np.isfinite(sum(numbers)):
            self._log_odds = matched_speed.correct(
                self.state, self.settings, speed, said.match, numbers, self._log_odds
            )

    def ask(self, window: Window) -> Opinion:
        """Run the network."""
        match, velocity, velocity_std, *_ = self._runner(*window)
        return Opinion(match[0], abs(float(velocity[0, :, 0].mean())), float(velocity_std[0, 0]))

    def report(self, status: Status) -> Status:
        """Add where the network runs and how far it is trusted."""
        status.values["network trust"] = round(float(1 / (1 + np.exp(-self._log_odds))), 3)
        if self._log_odds < 0:
            warning = (
                "the network does not know this vehicle and is ignored; see `formerreckoning train`"
            )
            status = Status(status.errors, (*status.warnings, warning), status.values)
        return with_runner_report(status, self._runner)
