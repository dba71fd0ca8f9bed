"""Choosing noise settings by the error that they give on drives the network has not seen."""

from collections.abc import Callable, Iterable

import numpy as np

from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.network.speed_source import NetworkSource
from reckoning_common.model_file import ModelFile

# Not the spread of the biases: a few drives of one day would make that look too small.
TUNED = (
    *("network_speed_weight", "network_match_weight", "network_scale_std"),
    *("gyro_bias_drift", "gyro_noise"),
    *("accel_noise", "accel_motion_noise", "accel_bias_drift", "vibration_noise"),
    *("side_noise", "rise_noise", "slip_noise"),
)
LEAST_GAIN = 0.01  # a smaller improvement is as likely to be luck
MOST_MOVES = 3  # of one setting in one sweep


class Recalling(NetworkSource):
    """Runs the network once for each step of one drive, however often the drive is run.

    The transformer does not depend on the filter's settings, and a match does only faintly.
    """

    def __init__(self, config: Config, model: ModelFile) -> None:
        super().__init__(config, model)
        self._said: dict[float, list[float]] = {}
        self._matched: dict[float, np.ndarray] = {}

    def ask(self, upcoming: np.ndarray) -> list[float]:
        """Return what the transformer said at this stamp the first time."""
        if (stamp := self._state["stream"]["stamp"][0]) not in self._said:
            self._said[stamp] = super().ask(upcoming)
        return self._said[stamp]

    def slide(self) -> np.ndarray:
        """Likewise for the matched filter."""
        if (stamp := self._state["stream"]["stamp"][0]) not in self._matched:
            self._matched[stamp] = super().slide()
        return self._matched[stamp]


def sweep(
    config: Config,
    names: Iterable[str],
    factor: float,
    error_of: Callable[[Config], float],
    advance: Callable[[float], None] = lambda _: None,
) -> Config:
    """Scale one setting after another up or down, for as long as the error clearly falls."""
    best = error_of(config)
    for name in names:
        for change in (factor, 1 / factor):
            before = config
            for _ in range(MOST_MOVES if np.any(getattr(config, name)) else 0):
                value = np.minimum(change * np.array(getattr(config, name)), 100.0)
                trial = config.changed(**{name: np.vectorize(_rounded)(value).tolist()})
                if not (error := error_of(trial)) < best * (1 - LEAST_GAIN):
                    break
                config, best = trial, error
            if config is not before:
                break
        advance(1)
    return config


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
