"""Giving base_link a new pose in odom."""

import numpy as np

from formerreckoning_ros.core.compiled import Record
from formerreckoning_ros.core.geometry import compose, exp, heading, rotate, unit
from formerreckoning_ros.core.state import ATTITUDE, EARTH_RATE, POSITION, SIZE, VELOCITY
from reckoning_common.errors import ReckoningError


def set_pose(s: Record, position: np.ndarray, quaternion: np.ndarray) -> None:
    """Turn odom about z and shift it, so that base_link has this position and heading, exactly.

    Roll and pitch stay, because gravity decides them.
    """
    if not (np.isfinite([*position, *quaternion]).all() and np.linalg.norm(quaternion) > 1e-6):
        raise ReckoningError("a pose needs finite numbers and a quaternion that is not zero")
    angle = heading(quaternion / np.linalg.norm(quaternion)) - heading(s.published_attitude)
    turn = exp((0.0, 0.0, angle))
    matrix = np.column_stack([rotate(turn, unit(axis)) for axis in range(3)])
    s.position = position + matrix @ (s.position + s.position_offset - s.published_position)
    s.published_position, s.position_offset = position, 0.0
    s.attitude, s.published_attitude = (
        compose(turn, s.attitude),
        compose(turn, s.published_attitude),
    )
    s.attitude_offset, s.velocity = matrix @ s.attitude_offset, matrix @ s.velocity

    change = np.eye(SIZE)
    for first, count in ((ATTITUDE, 3), (VELOCITY, 3), (EARTH_RATE, 2)):
        change[first : first + count, first : first + count] = matrix[:count, :count]
    change[ATTITUDE + 2] = change[POSITION : POSITION + 3] = 0.0
    s.x, s.covariance = change @ s.x, change @ s.covariance @ change.T
