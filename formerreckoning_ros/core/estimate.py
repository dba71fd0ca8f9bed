"""What goes into the Estimator and what comes out of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from reckoning_common.errors import ReckoningError

STANDARD_GRAVITY = 9.80665
GRAVITY_TOLERANCE = 0.35  # far more than any scale error, far less than any wrong unit
GYRO_UNITS = {"rad/s": 1.0, "deg/s": np.pi / 180}
ACCEL_UNITS = {"auto": 0.0, "m/s^2": 1.0, "g": STANDARD_GRAVITY}

# An IMU row: stamp (s), angular rate (rad/s) and specific force (m/s^2), in the IMU's own axes.
# The settings gyro_unit and accel_unit allow for other units.
IMU_WIDTH = 7
GYRO = slice(1, 4)
ACCEL = slice(4, 7)
LEAP_S = 0.25  # a stamp further than this from the last is not believed on its own

# A wheel or command row: stamp (s), forward speed (m/s), yaw rate (rad/s), side speed (m/s), and an
# Odometry's own x, y and yaw. Columns may be left off from the yaw rate on.
TWIST_WIDTH, POSE_AT = 7, 4
TwistRow = tuple[float, ...]  # a single one, with all its columns

# An estimate row: the IMU row's stamp, then the numbers of nav_msgs/Odometry in their wire order.
STAMP = 0
POSITION = slice(1, 4)  # base_link in odom
QUATERNION = slice(4, 8)  # x, y, z, w
POSE_COVARIANCE = slice(8, 44)  # row-major 6x6: position, then rotation about odom's axes
LINEAR_VELOCITY = slice(44, 47)  # in base_link
ANGULAR_VELOCITY = slice(47, 50)
TWIST_COVARIANCE = slice(50, 86)
ESTIMATE_WIDTH = 86


def twist_rows(rows: np.ndarray) -> np.ndarray:
    """Return wheel or command rows at their full width: no side speed, and NaN for the rest."""
    if rows.ndim != 2 or not 2 <= rows.shape[1] <= TWIST_WIDTH:
        raise ReckoningError(
            f"wheel and command rows have 2 to {TWIST_WIDTH} columns, not {rows.shape}"
        )
    if rows.shape[1] == TWIST_WIDTH:
        return np.ascontiguousarray(rows, np.float64)
    full = np.full((len(rows), TWIST_WIDTH), np.nan)
    full[:, 3] = 0.0
    full[:, : rows.shape[1]] = rows
    return full


def plainly_in_g(accel: np.ndarray) -> bool:
    """Whether a block of an accelerometer's readings holds a gravity of 1."""
    return bool(abs(np.linalg.norm(np.median(accel, axis=0)) - 1) < GRAVITY_TOLERANCE)


def yaw_of(x: Any, y: Any, z: Any, w: Any, atan2: Any = np.arctan2) -> Any:
    """The heading of arrays of quaternions, or of one, for which `math.atan2` is the quicker."""
    return atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)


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


@dataclass(frozen=True)
class Fault:
    """Something that was amiss during a drive, and when."""

    text: str
    is_error: bool = False
    share: float = 1.0  # of the drive
    count: int = 0  # of spells
    spells: tuple[tuple[float, float], ...] = ()  # the first few and the last, s since the start
    kind: int = -1  # one of `faults`

    def __str__(self) -> str:
        if self.share > 0.95 or not self.spells:
            return self.text
        times = [f"{a:.1f}-{b:.1f}" if b - a > 0.25 else f"{b:.1f}" for a, b in self.spells]
        if self.count > len(times):
            times.insert(-1, "...")
            return f"{self.count} times, at {', '.join(times)} s: {self.text}"
        return f"at {', '.join(times)} s: {self.text}"
