"""Choosing noise settings by the error that they give on drives the network has not seen."""

from collections.abc import Callable, Iterable

import numpy as np

from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.network.window import Window
from formerreckoning_ros.core.network.window_source import Opinion, WindowSource

# Not the spread of the biases: a few drives of one day would make that look too small.
TUNED = (
    *("network_match_weight", "network_velocity_weight", "network_scale_std"),
    *("gyro_bias_drift", "gyro_noise"),
    *("accel_noise", "accel_motion_noise", "accel_bias_drift", "vibration_noise"),
    *("side_noise", "rise_noise", "slip_noise"),
)
LEAST_GAIN = 0.01  # a smaller improvement is as likely to be luck
MOST_MOVES = 3  # of one setting in one sweep


class Recalling(WindowSource):
    """Runs the network once for each step of one drive, however often the drive is run.

    An answer depends only faintly on the filter's settings, and this makes a trial twice as quick.
    """

    _said: dict[float, Opinion] | None = None

    def ask(self, window: Window) -> Opinion:
        """Return what the network said at this stamp the first time."""
        self._said = self._said or {}
        if self.stream.stamp not in self._said:
            self._said[self.stream.stamp] = super().ask(window)
        return self._said[self.stream.stamp]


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
