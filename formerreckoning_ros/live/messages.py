"""Serialized Imu, Odometry and TFMessage to rows and back, with no message objects in between."""

import math
import struct

import numpy as np
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Imu

from formerreckoning_ros.core.estimate import (
    ESTIMATE_WIDTH,
    LINEAR_VELOCITY,
    POSITION,
    QUATERNION,
    yaw_of,
)
from reckoning_common.ros.wire import LITTLE_ENDIAN, STAMP, pack_frames, unpack_frames

NANOSECONDS = 1_000_000_000
ABSENT = -1.0  # as the first element of a covariance, by the definition of Imu
POSE = struct.Struct("<7d")  # position and quaternion
POSE_BYTES = slice(8 * POSITION.start, 8 * QUATERNION.stop)  # of an estimate row

# After the orientation: each vector, and the first element of its covariance.
_IMU = struct.Struct("<104x3dd64x3dd")
_TWIST = struct.Struct("<2d24xd")  # linear x and y, angular z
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
    data = data if data[1] else serialize_message(deserialize_message(data, Imu))  # big-endian
    stamp = STAMP.unpack_from(data, len(LITTLE_ENDIAN))
    frame, offset = unpack_frames(data)
    wx, wy, wz, gyro_mark, ax, ay, az, accel_mark = _IMU.unpack_from(data, offset)
    absent = "angular_velocity" if gyro_mark == ABSENT else ""
    if accel_mark == ABSENT:
        absent = "linear_acceleration"
    return frame, (stamp, (seconds(stamp), wx, wy, wz, ax, ay, az)), absent


def read_odometry(data: bytes) -> np.ndarray:
    """Return an Odometry message as an estimate row."""
    data = data if data[1] else serialize_message(deserialize_message(data, Odometry))
    offset = unpack_frames(data, count=2)[1]
    row = np.frombuffer(data, np.float64, ESTIMATE_WIDTH, offset - 8).copy()
    row[0] = seconds(STAMP.unpack_from(data, len(LITTLE_ENDIAN)))
    return row


def read_twist(data: bytes, kind: type) -> np.ndarray:
    """Return an Odometry or any kind of Twist as one wheel or command row."""
    data = data if data[1] else serialize_message(deserialize_message(data, kind))
    stamp, offset, pose = math.nan, len(LITTLE_ENDIAN), (math.nan,) * 3
    if kind is not Twist:
        stamp = seconds(STAMP.unpack_from(data, offset))
        offset = unpack_frames(data, count=2 if kind is Odometry else 1)[1]
    if kind is Odometry:
        x, y, _, *quaternion = POSE.unpack_from(data, offset)
        pose, offset = (x, y, yaw_of(*quaternion)), offset + 8 * (LINEAR_VELOCITY.start - 1)
    speed, side_speed, yaw_rate = _TWIST.unpack_from(data, offset)
    return np.array([(stamp, speed, yaw_rate, side_speed, *pose)])


class OdometryWriter:
    """Serializes estimate rows, which hold Odometry's numbers in their wire order."""

    def __init__(self, odom_frame: str, child_frame: str) -> None:
        self._frames = pack_frames(len(LITTLE_ENDIAN) + STAMP.size, odom_frame, child_frame)

    def __call__(self, stamp: Stamp, row: bytes) -> bytes:
        """Return the message."""
        return LITTLE_ENDIAN + STAMP.pack(*stamp) + self._frames + row[POSE_BYTES.start :]


class TransformWriter:
    """Serializes a TFMessage of one transform."""

    def __init__(self, parent_frame: str, child_frame: str, offset_s: float) -> None:
        self._frames = pack_frames(len(_ONE_TRANSFORM) + STAMP.size, parent_frame, child_frame)
        self._offset_ns = round(offset_s * NANOSECONDS)

    def __call__(self, stamp: Stamp, pose: bytes) -> bytes:
        """Return the message for a pose's seven float64s."""
        if self._offset_ns:
            stamp = divmod(max(0, stamp[0] * NANOSECONDS + stamp[1] + self._offset_ns), NANOSECONDS)
        return _ONE_TRANSFORM + STAMP.pack(*stamp) + self._frames + pose
