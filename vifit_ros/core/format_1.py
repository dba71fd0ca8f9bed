"""Run a model of format 1, whose one graph holds both the IMU encoder and the decoder.

Its decoder reads a window of the filter's past views. Each is taken to be the present one, but for
the time unseen and what grows with it. Its graph runs on the CPU only.
"""

import numpy as np

from reckoning_common.inference import Runner
from vifit_ros.core.attitude import SPACING, TOKEN_S
from vifit_ros.core.features import LEFT

VISION_FEATURES, FTM_FEATURES = 30, 4
LOG_SIGMAS, GONE, UNSEEN, WANDER = [7, 9, 10], [18, 19], 22, 47  # Places among the `now` features.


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
        imu, now, sightings, ranges, _, prior = inputs
        lags_s = TOKEN_S * np.arange(imu.shape[1], dtype=np.float32)[::-1, None]
        past = sightings[:, None, :-1]
        ages_s = np.expm1(past[..., 2]) - lags_s
        unseen_s = np.where((past[..., 0] > 0) & (ages_s > -0.01), ages_s, np.inf).min(2)
        begun = np.isfinite(unseen_s)
        unseen_s = np.where(begun, unseen_s, np.expm1(now[:, UNSEEN, None])).clip(0)
        begun[:, -1] = True
        share = (unseen_s / np.maximum(unseen_s[:, -1:], 0.1)).clip(0.1, 3)[..., None]
        vision = now[:, None, :VISION_FEATURES].repeat(len(lags_s), 1)
        vision[..., UNSEEN] = np.log1p(unseen_s)
        vision[..., GONE] *= share
        vision[..., LOG_SIGMAS] += 0.7 * np.log(share)
        heard, age_s, innovation = ranges[:, -1].T
        fade = heard * np.exp(-age_s)
        ftm = np.column_stack([fade, fade * innovation, fade * innovation, now[:, WANDER]])
        windows = (view * begun[..., None] for view in (vision, ftm[:, None]))
        return super().__call__(imu, *windows, prior[:, :LEFT].copy())[1:]
