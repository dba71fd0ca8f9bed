"""What goes into the Estimator and what comes out of it."""

from dataclasses import dataclass

import numpy as np

STANDARD_GRAVITY = 9.80665

# An IMU row: stamp (s), angular rate (rad/s) and specific force (m/s^2), in the IMU's own axes.
IMU_WIDTH = 7
GYRO = slice(1, 4)
ACCEL = slice(4, 7)
LONG_STEP_S = 1.0  # a stamp further back than this belongs to a new clock

# A wheel row: stamp (s), forward speed (m/s), yaw rate (rad/s).
WHEEL_WIDTH = 3

# An estimate row: the IMU row's stamp, then the numbers of nav_msgs/Odometry in their wire order.
STAMP = 0
POSITION = slice(1, 4)  # base_link in odom
QUATERNION = slice(4, 8)  # x, y, z, w
POSE_COVARIANCE = slice(8, 44)  # row-major 6x6: position, then rotation about odom's axes
LINEAR_VELOCITY = slice(44, 47)  # in base_link
ANGULAR_VELOCITY = slice(47, 50)
TWIST_COVARIANCE = slice(50, 86)
ESTIMATE_WIDTH = 86


@dataclass(frozen=True)
class Mount:
    """The IMU's pose in base_link, as in a URDF joint."""

    rpy: tuple[float, float, float] = (0.0, 0.0, 0.0)
    xyz: tuple[float, float, float] = (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Start:
    """A known state of base_link at the first sample, in an odom frame whose z is up."""

    position: np.ndarray
    quaternion: np.ndarray  # x, y, z, w
    velocity: np.ndarray  # in odom


@dataclass(frozen=True)
class Status:
    """How the Estimator is doing, for diagnostics and for the end of a run."""

    errors: tuple[str, ...]  # why the estimate should not be used; each names a likely cause
    warnings: tuple[str, ...]
    values: dict[str, float | int | str]  # counters and what has been learned
