"""How a trained model takes part in the estimate."""

import math
from typing import TYPE_CHECKING, Protocol

import numpy as np

from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimate import Status
from formerreckoning_ros.core.measurements import matched_speed
from formerreckoning_ros.core.network.architecture import MATCHED_FILTER, SPEEDS, Architecture
from formerreckoning_ros.core.network.format_1 import Format1Matcher
from formerreckoning_ros.core.network.spans import Spans
from formerreckoning_ros.core.network.window import Window
from reckoning_common.inference import Runner, open_runner
from reckoning_common.model_file import ModelFile
from reckoning_common.settings import Device

if TYPE_CHECKING:
    from formerreckoning_ros.core.network.transformer import FormerReckoning

STEPS_PER_MATCH = 5  # about a second


class SpeedSource(Protocol):
    """Asks the core for a network's input, and answers it."""

    def reset(self, state: np.ndarray, settings: np.ndarray) -> None:
        """Begin a drive on this blank state: turn on its `features`, and perhaps `history`."""

    def step(self, upcoming: np.ndarray) -> None:
        """Called whenever new features are ready, with any IMU rows that are known to follow."""

    def report(self, status: Status) -> Status:
        """Add what the user should know."""


class NetworkSource:
    """Runs FormerReckoning: the transformer at each step, and any matched filter once a second."""

    def __init__(self, config: Config, model: ModelFile) -> None:
        self._sizes = Architecture.build(model.card.architecture)
        # A step is too small to repay a GPU's latency and start-up, so `auto` stays on the CPU.
        device: Device = "cuda" if config.device == "cuda" else "cpu"
        self._runner = open_runner(model, device, self._build)
        self._matcher: Runner | Format1Matcher | None = None
        if self._sizes.format_1_weight is not None:
            self._matcher = Format1Matcher(model.part(MATCHED_FILTER), config, self._sizes)
        elif self._sizes.lowest_speed:
            self._matcher = open_runner(
                model.part(MATCHED_FILTER),
                device,
                lambda: self._build().get_submodule(MATCHED_FILTER),
            )

    def _build(self) -> "FormerReckoning":
        from formerreckoning_ros.core.network.transformer import FormerReckoning

        return FormerReckoning(self._sizes)

    def reset(self, state: np.ndarray, settings: np.ndarray) -> None:
        """Forget the drive. This loads the compiled code, so that no step holds up the samples."""
        self._state, self._settings = state, settings
        state["features"]["wanted"] = 1
        self._answer, self._free_speed = (
            state["learned_speed"]["answer"][0],
            state["ekf"]["free_speed"],
        )
        self._answered_at = state["learned_speed"]["free_speed"]
        self._spans = Spans(self._runner, state)
        self._steps, self._answered, self._log_odds = 0, True, matched_speed.FIRST_LOG_ODDS
        self._asks, self._match_weight = settings[0][
            ["network_speed_weight", "network_match_weight"]
        ].tolist()
        self._matches = bool(self._matcher and (self._match_weight or self._sizes.format_1_weight))
        if self._matches:
            self._window = Window(state)
            self._window.has_motion()
            self._window.read()
            flat = matched_speed.weighted(np.zeros(SPEEDS, "f4"), 0.0)
            matched_speed.correct(state, settings, 0.0, flat, np.inf, 0.0)

    def step(self, upcoming: np.ndarray) -> None:
        """Answer the features of the step that has ended, and match the window if it is due."""
        self._steps += 1
        if self._asks:
            self._answer[:], self._answered_at[0] = self.ask(upcoming), self._free_speed[0]
        if self._matches and self._steps % STEPS_PER_MATCH == 0 and self._window.has_motion():
            speed, lowest = self._window.read(), self._sizes.lowest_speed or 0.0
            self._log_odds = matched_speed.correct(
                self._state, self._settings, speed, self.match(), lowest, self._log_odds
            )

    def ask(self, upcoming: np.ndarray) -> list[float]:
        """Run the transformer: see `learned_speed` for what it says."""
        answer = self._spans.answer(upcoming)
        self._answered = answer is not None
        return answer or [0.0] * 4

    def match(self) -> np.ndarray:
        """Run the matched filter: the weighted log likelihood of each mean speed."""
        if isinstance(self._matcher, Format1Matcher):
            return self._matcher(self._window)
        return matched_speed.weighted(self.slide(), self._match_weight)

    def slide(self) -> np.ndarray:
        """The matched filter's own answer."""
        assert isinstance(self._matcher, Runner)
        return np.asarray(self._matcher(self._window.spectrum)[0][0])

    def report(self, status: Status) -> Status:
        """Add where the network runs and how far it is trusted."""
        status.values["network device"], warnings = self._runner.device, list(status.warnings)
        if self._matches:
            status.values["network trust"] = round(1 / (1 + math.exp(-self._log_odds)), 3)
        if self._log_odds < 0:
            warnings.append(
                "the network does not know this vehicle's vibration; see `formerreckoning train`"
            )
        if not self._answered:
            warnings.append(
                "the network's answer is not finite and is ignored: is the model sound?"
            )
        if self._runner.fault:
            warnings.append(f"the GPU failed and the network runs on the CPU: {self._runner.fault}")
        return Status(status.errors, tuple(warnings), status.values)
