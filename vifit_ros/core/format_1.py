"""Run a model of format 1, whose one graph holds both the IMU encoder and the decoder.

It reads a window of the filter's views. The present view stands in for all of them. Its graph
runs on the CPU only.
"""

import numpy as np

from reckoning_common.inference import Runner
from vifit_ros.core.attitude import SPACING
from vifit_ros.core.features import LEFT

VISION_FEATURES, FTM_FEATURES, WANDER = 30, 4, 47  # The last is a place among the `now` features.


class Format1Gait(Runner):
    """In place of the IMU's encoding, it hands the window itself on to the decoder."""

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        """As `GaitNetwork.forward`."""
        imu = np.ascontiguousarray(inputs[0][..., :SPACING])
        blank = [np.zeros((*imu.shape[:2], n), np.float32) for n in (VISION_FEATURES, FTM_FEATURES)]
        return [super().__call__(imu, *blank, np.zeros((len(imu), LEFT), np.float32))[0], imu]


class Format1Decoder(Runner):
    """Gives the old graph its inputs from today's."""

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        """As `GroundViFiT.forward`."""
        imu, now, _, ranges, _, prior = inputs
        heard, age_s, innovation = ranges[:, -1].T
        fade = heard * np.exp(-age_s)
        ftm = np.column_stack([fade, fade * innovation, fade * innovation, now[:, WANDER]])
        windows = (x[:, None].repeat(imu.shape[1], 1) for x in (now[:, :VISION_FEATURES], ftm))
        return super().__call__(imu, *windows, prior[:, :LEFT].copy())[1:]
