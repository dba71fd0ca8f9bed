"""Serialized Imu, Odometry and TFMessage to rows and back, with no message objects in between."""

import math
import struct

import numpy as np

from formerreckoning_ros.core.estimate import (
    ESTIMATE_WIDTH,
    POSITION,
    QUATERNION,
    TwistRow,
    yaw_of,
)
from reckoning_common.ros.wire import LITTLE_ENDIAN, STAMP, Fields, byte_order, pack_frames

NANOSECONDS = 1_000_000_000
ABSENT = -1.0  # as the first element of a covariance, by the definition of Imu
POSE = struct.Struct("<7d")  # position and quaternion
POSE_BYTES = slice(8 * POSITION.start, 8 * QUATERNION.stop)  # of an estimate row

# After the orientation: each vector, and the first element of its covariance.
_IMU = Fields("104x3dd64x3dd")
_TWIST = "2d24xd"  # linear x and y, angular z
_STAMPED_TWIST = Fields(_TWIST)
_WHEELS = Fields(f"2d8x4d288x{_TWIST}", strings=2)  # first x, y and the quaternion
_ESTIMATE = Fields(f"{ESTIMATE_WIDTH - 1}d", strings=2)
_NO_POSE = (math.nan,) * 3
ESTIMATE_STAMP = struct.Struct("<d")
_ONE_TRANSFORM = LITTLE_ENDIAN + struct.pack("<I", 1)

Stamp = tuple[int, int]  # seconds and nanoseconds, which a float would round
ImuSample = tuple[Stamp, tuple[float, ...]]  # and the IMU row


def seconds(stamp: Stamp) -> float:
    """A stamp as one number."""
    return stamp[0] + stamp[1] * 1e-9


def stamp_of(t: float) -> Stamp:
    """A stamp from one number, to the microsecond that a float holds."""
    return divmod(round(t * 1e6) * 1000, NANOSECONDS)


def read_imu(data: bytes) -> tuple[bytes, ImuSample, str]:
    """Return the frame, the sample, and the name of a needed field that is marked as absent."""
    frame, (sec, nanosec, wx, wy, wz, gyro_mark, ax, ay, az, accel_mark) = _IMU.read(data)
    absent = "angular_velocity" if gyro_mark == ABSENT else ""
    if accel_mark == ABSENT:
        absent = "linear_acceleration"
    return frame, ((sec, nanosec), (sec + nanosec * 1e-9, wx, wy, wz, ax, ay, az)), absent


def read_odometry(data: bytes) -> np.ndarray:
    """Return an Odometry message as an estimate row."""
    sec, nanosec, *values = _ESTIMATE.read(data)[1]
    return np.array([seconds((sec, nanosec)), *values])


def read_wheel_odometry(data: bytes) -> TwistRow:
    """Return an Odometry message as a wheel row."""
    sec, nanosec, x, y, qx, qy, qz, qw, speed, side_speed, yaw_rate = _WHEELS.read(data)[1]
    yaw = yaw_of(qx, qy, qz, qw, math.atan2)
    return sec + nanosec * 1e-9, speed, yaw_rate, side_speed, x, y, yaw


def read_stamped_twist(data: bytes) -> TwistRow:
    """Likewise a TwistStamped or TwistWithCovarianceStamped."""
    sec, nanosec, speed, side_speed, yaw_rate = _STAMPED_TWIST.read(data)[1]
    return (seconds((sec, nanosec)), speed, yaw_rate, side_speed, *_NO_POSE)


def read_twist(data: bytes) -> TwistRow:
    """Likewise a Twist, which has no stamp."""
    speed, side_speed, yaw_rate = struct.unpack_from(f"{byte_order(data)}4x{_TWIST}", data)
    return (math.nan, speed, yaw_rate, side_speed, *_NO_POSE)


class OdometryWriter:
    """Serializes estimate rows, which hold Odometry's numbers in their wire order."""

    def __init__(self, odom_frame: str, child_frame: str) -> None:
        self._frames = pack_frames(len(LITTLE_ENDIAN) + STAMP.size, odom_frame, child_frame)

    def write(self, stamp: Stamp, row: bytes) -> bytes:
        """Return the message."""
        return LITTLE_ENDIAN + STAMP.pack(*stamp) + self._frames + row[POSE_BYTES.start :]


class TransformWriter:
    """Serializes a TFMessage of one transform."""

    def __init__(self, parent_frame: str, child_frame: str, offset_s: float) -> None:
        self._frames = pack_frames(len(_ONE_TRANSFORM) + STAMP.size, parent_frame, child_frame)
        self._offset_ns = round(offset_s * NANOSECONDS)

    def write(self, stamp: Stamp, pose: bytes) -> bytes:
        """Return the message for a pose's seven float64s."""
        if self._offset_ns:
            stamp = divmod(max(0, stamp[0] * NANOSECONDS + stamp[1] + self._offset_ns), NANOSECONDS)
        return _ONE_TRANSFORM + STAMP.pack(*stamp) + self._frames + pose
