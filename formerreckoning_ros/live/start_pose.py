"""The start pose, which stands in for the estimate while the filter is being compiled."""

from math import inf

import numpy as np

from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimate import (
    ESTIMATE_WIDTH,
    LEAP_S,
    POSE_COVARIANCE,
    POSITION,
    QUATERNION,
    TWIST_COVARIANCE,
)
from formerreckoning_ros.live.messages import Stamp, read_imu, seconds
from formerreckoning_ros.live.output_rate import OutputRate


class StartPose:
    """Nav2 gives up after a minute without a transform, and a busy board compiles for longer."""

    def __init__(self, config: Config) -> None:
        row = np.zeros(ESTIMATE_WIDTH)
        row[QUATERNION] = 0, 0, 0, 1
        if config.initial_velocity is not None:
            row[POSITION], row[QUATERNION] = config.initial_position, config.initial_orientation
            row[QUATERNION] /= np.linalg.norm(row[QUATERNION])
        # Wide enough that a filter downstream prefers any real sensor.
        row[POSE_COVARIANCE] = row[TWIST_COVARIANCE] = np.eye(6).ravel()
        self.estimate = row.tobytes()
        self.until_s = self._previous_s = -inf
        self._rate = OutputRate(config)

    def stamp_for(self, data: bytes) -> Stamp | None:
        """The stamp of a serialized Imu, if one is due. A stray would spoil a TF buffer."""
        stamp = read_imu(data)[1][0]
        step_s, self._previous_s = seconds(stamp) - self._previous_s, seconds(stamp)
        if not (0 < step_s <= LEAP_S and self._rate.admits(seconds(stamp))):
            return None
        self.until_s = seconds(stamp)
        return stamp
