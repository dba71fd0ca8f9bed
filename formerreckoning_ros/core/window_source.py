"""Runs FormerReckoning on the latest window, once a second, and corrects the filter with it."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from formerreckoning_ros.core.architecture import SPEEDS, Architecture
from formerreckoning_ros.core.compiled import Record
from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimate import Status
from formerreckoning_ros.core.runner import open_step_runner, with_runner_report
from formerreckoning_ros.core.speed_update import FIRST_LOG_ODDS, weigh_speed
from formerreckoning_ros.core.standstill import is_still
from formerreckoning_ros.core.state import WINDOW, new_state, settings_record
from formerreckoning_ros.core.window import SAMPLE_RATE_HZ, Window, blank_windows, read_window
from reckoning_common.model_file import ModelFile

if TYPE_CHECKING:
    import torch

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

    def reset(self, s: Record) -> None:
        """Begin a drive."""
        self.s = s
        s.history_period_s, s.network_due_s = 1 / SAMPLE_RATE_HZ, self.period_s - STEP_SLACK_S
        s.history_raw, s.network_log_odds = not self.sizes.calibrated_prompt, FIRST_LOG_ODDS

    def has_window(self) -> bool:
        """Wind up the timer, and tell whether there is motion to judge."""
        s = self.s
        s.network_due_s %= self.period_s
        return bool(s.aligned and s.history_rows >= LEAST_ROWS and not is_still(s))

    def read(self, state: np.ndarray) -> float:
        """Fill `window`, and return the filter's mean speed over it."""
        return read_window(state, self.sizes.distance_prompt, self.window)

    def report(self, s: Record, status: Status) -> Status:
        """Warn while the network is not believed."""
        status.values["network trust"] = round(float(1 / (1 + np.exp(-s.network_log_odds))), 3)
        if s.network_log_odds >= 0:
            return status
        warning = (
            "the network does not know this vehicle and is ignored; see `formerreckoning train`"
        )
        return Status(status.errors, (*status.warnings, warning), status.values)


class WindowSource(WindowReader):
    """The SpeedSource of a FormerReckoning model."""

    def __init__(self, config: Config, model: ModelFile) -> None:
        super().__init__(Architecture.build(model.card.architecture), 1 / config.network_rate)
        self._runner = open_step_runner(config, model, self._build)
        # Load the compiled code now, so that the first step does not hold up the samples.
        blank = new_state().view(np.ndarray)
        self.read(blank)
        self.correct(blank, settings_record(config), 0.0, Opinion(np.zeros(SPEEDS, "f4"), 0.0, 1.0))

    def _build(self) -> "torch.nn.Module":
        from formerreckoning_ros.core.network import FormerReckoning

        return FormerReckoning(self.sizes)

    def step(self, state: np.ndarray, settings: np.ndarray) -> None:
        """Ask the network about the latest window."""
        if self.has_window():
            speed = self.read(state)
            self.correct(state, settings, speed, self.ask(self.window))

    def ask(self, window: Window) -> Opinion:
        """Run the network."""
        match, velocity, velocity_std, *_ = self._runner(*window)
        return Opinion(match[0], abs(float(velocity[0, :, 0].mean())), float(velocity_std[0, 0]))

    def correct(self, state: np.ndarray, settings: np.ndarray, speed: float, said: Opinion) -> None:
        """Weigh an opinion against the filter's mean speed."""
        numbers = self.sizes.lowest_speed, float(said.match.max()), said.speed, said.speed_std
        if np.isfinite(sum(numbers)):
            weigh_speed(state, settings, speed, said.match, numbers)

    def report(self, s: Record, status: Status) -> Status:
        """Add where the network runs and how far it is trusted."""
        return with_runner_report(super().report(s, status), self._runner)
