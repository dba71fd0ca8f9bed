"""How a trained model takes part in the estimate."""

from typing import Protocol

import numpy as np

from formerreckoning_ros.core import architecture, recurrent_source
from formerreckoning_ros.core.compiled import Record
from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimate import Status
from formerreckoning_ros.core.window_source import WindowSource
from reckoning_common.errors import ReckoningError
from reckoning_common.model_file import ModelFile


class SpeedSource(Protocol):
    """Reads the state's history now and then, and corrects the filter."""

    def reset(self, s: Record) -> None:
        """Begin a drive: set `s.history_period_s` and `s.network_due_s`."""

    def step(self, state: np.ndarray, settings: np.ndarray) -> None:
        """Called once `network_due_s` has run out. Correct the filter and wind it up again."""

    def report(self, s: Record, status: Status) -> Status:
        """Add what the user should know."""


def open_speed_source(config: Config, model: ModelFile) -> SpeedSource:
    """Return what runs this model's architecture."""
    kind = model.card.architecture.get("kind")
    if kind == architecture.KIND:
        return WindowSource(config, model)
    if kind == recurrent_source.KIND:
        return recurrent_source.RecurrentSource(config, model)
    raise ReckoningError(f"the model's architecture {kind!r} is unknown to this release")
