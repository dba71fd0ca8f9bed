"""Imu and MagneticField as bytes: phones send too many to build each as an object.

In CDR, four bytes name the byte order, and each field is aligned to its size after those four.
"""

from functools import lru_cache
from struct import Struct

from reckoning_common.bags.writer import NANOSECONDS
from vifit_ros.core.inputs import ImuSample, MagSample
from vifit_ros.recordings import message_types as types

MICROTESLA = 1e6  # in a tesla
# Each pair is big-endian and then little-endian, as a message's second byte counts them.
_HEAD = tuple(Struct(f"{order}4xiII") for order in "><")  # seconds, nanoseconds, the name's length
# Past the orientation: angular velocity and acceleration, each with its first covariance.
IMU_VALUES = tuple(Struct(f"{order}104x4d64x4d64x") for order in "><")
FIELD_VALUES = tuple(Struct(f"{order}3d72x") for order in "><")
_START = Struct("<4siI")
_WRITTEN_IMU = Struct("<24x2d64x3d72x3d72x")  # The orientation's w and first covariance lead.


def unpack(data: bytes, values: tuple[Struct, ...]) -> tuple[float, str, tuple[float, ...]]:
    """Return a message's stamp, its frame_id, and its IMU_VALUES or FIELD_VALUES."""
    order = data[1] & 1
    seconds, nanoseconds, length = _HEAD[order].unpack_from(data)
    end = 16 + length
    numbers = values[order].unpack_from(data, end + (4 - end) % 8)
    return seconds + nanoseconds * 1e-9, str(data[16 : end - 1], "utf-8"), numbers


def pack(phone: str, sample: ImuSample | MagSample) -> bytes:
    """Return a sample as an Imu with no orientation, or as a MagneticField."""
    stamp = divmod(types.stamp_ns(sample.t), NANOSECONDS)
    head = _START.pack(b"\0\1\0\0", *stamp) + _frame_id(phone)
    if isinstance(sample, ImuSample):
        return head + _WRITTEN_IMU.pack(1, -1, *sample.gyro, *sample.accel)
    x, y, z = sample.field_ut
    return head + FIELD_VALUES[1].pack(x / MICROTESLA, y / MICROTESLA, z / MICROTESLA)


@lru_cache(maxsize=1024)
def _frame_id(phone: str) -> bytes:
    head = types.encode(types.header(0, phone), types.HEADER)
    return head[_START.size :] + bytes((4 - len(head)) % 8)
