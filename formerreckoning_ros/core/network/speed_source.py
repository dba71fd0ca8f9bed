"""How a trained model takes part in the estimate."""

from typing import Protocol

import numpy as np

from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimate import Status
from formerreckoning_ros.core.network import architecture
from formerreckoning_ros.core.network.recurrent_source import RecurrentSource
from formerreckoning_ros.core.network.window_source import WindowSource
from reckoning_common.errors import ReckoningError
from reckoning_common.model_file import ModelFile


class SpeedSource(Protocol):
    """Asks the core for a network's input, and answers it."""

    def reset(self, state: np.ndarray, settings: np.ndarray) -> None:
        """Begin a drive on this blank state: turn on its `features` or its `history`."""

    def step(self) -> None:
        """Called whenever that input is ready."""

    def report(self, status: Status) -> Status:
        """Add what the user should know."""


def open_speed_source(config: Config, model: ModelFile) -> SpeedSource:
    """Return what runs this model's architecture."""
    kind = model.card.architecture.get("kind")
    if kind == architecture.KIND:
        return WindowSource(config, model)
    if kind == architecture.RECURRENT:
        return RecurrentSource(config, model)
    raise ReckoningError(f"the model's architecture {kind!r} is unknown to this release")
