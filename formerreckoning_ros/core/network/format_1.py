"""A transformer that a user trained in format 1, as the matched filter of today's network."""

import numpy as np

from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.measurements.matched_speed import weighted
from formerreckoning_ros.core.measurements.nonholonomic import BOUNCING_M, SLIDING_S
from formerreckoning_ros.core.network.architecture import SPEEDS, Architecture
from formerreckoning_ros.core.network.window import LOG_STEP, Window
from reckoning_common.inference import Runner
from reckoning_common.model_file import ModelFile

TOKENS = 16  # of its window


class Format1Matcher:
    """Runs the stored graph, with all its weights.

    Its velocity head, of weight `format_1_weight`, is one more likelihood of the mean speed.
    """

    def __init__(self, model: ModelFile, config: Config, sizes: Architecture) -> None:
        self._runner, self._config, self._weight = Runner(model), config, sizes.format_1_weight
        self._speeds = (sizes.lowest_speed or 0.0) * np.exp(
            LOG_STEP * np.arange(SPEEDS, dtype="f4")
        )

    def __call__(self, window: Window) -> np.ndarray:
        """Return the weighted log likelihood of each mean speed."""
        c, motion, speed = self._config, window.motion[0], window.speed
        noise = np.hypot([[c.side_noise], [c.rise_noise]], c.slip_noise * speed)
        unsteady = motion[[4, 1]].reshape(2, -1, 4).mean(2).repeat(4, 1) * [
            [SLIDING_S],
            [BOUNCING_M],
        ]
        rows = np.vstack([np.hypot(noise, unsteady), speed - speed.mean(), window.measured])
        prompts = rows.reshape(4, TOKENS, -1).mean(2).T.astype(np.float32, order="C")
        prompts[:, :2] = np.log(prompts[:, :2] + 1e-4)
        match, velocity, std, *_ = self._runner(window.motion, prompts[None], window.spectrum)
        sigmas = (self._speeds - abs(velocity[0, :, 0].mean())) / std[0, 0]
        guessed = -2.5 * np.log1p(np.nan_to_num(sigmas) ** 2 / 4)  # Student's t, 4 degrees
        return np.asarray(weighted(match[0], c.network_match_weight) + self._weight * guessed, "f4")
