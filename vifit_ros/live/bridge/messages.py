"""A phone's samples as serialized messages: there are too many to build each as an object."""

import struct
from functools import lru_cache
from math import isfinite

from reckoning_common.bags.writer import NANOSECONDS
from reckoning_common.ros.wire import LITTLE_ENDIAN, STAMP, pack_frames
from vifit_ros.core.inputs import ImuSample, MagSample
from vifit_ros.live.bridge.phones import Sample
from vifit_ros.recordings import message_types as types
from vifit_ros.recordings.convert import STATUS_FAILED
from vifit_ros.recordings.intake import MICROTESLA, STATUS_SUCCESS

_NO_ORIENTATION = struct.pack("<5d64x", 0, 0, 0, 1, -1)
_VECTOR = struct.Struct("<3d72x")  # with a covariance that is unknown


def serialized(phone: str, sample: Sample) -> tuple[str, bytes]:
    """Return a sample's topic and message."""
    stamp = STAMP.pack(*divmod(types.stamp_ns(sample.t), NANOSECONDS))
    head = LITTLE_ENDIAN + stamp + _frame(phone)
    if isinstance(sample, ImuSample):
        return "imu", head + _NO_ORIENTATION + _VECTOR.pack(*sample.gyro) + _VECTOR.pack(
            *sample.accel
        )
    if isinstance(sample, MagSample):
        return "imu/mag", head + _VECTOR.pack(*(value / MICROTESLA for value in sample.field_ut))
    status = STATUS_SUCCESS if isfinite(sample.range_m) else STATUS_FAILED
    fields = (sample.responder, status, sample.range_m, sample.deviation_m, sample.rssi_dbm, 0, 0)
    message = types.build(types.FTM_RANGE, types.header(sample.t, phone), *fields)
    return "ftm", types.encode(message, types.FTM_RANGE)


@lru_cache(maxsize=256)
def _frame(phone: str) -> bytes:
    return pack_frames(len(LITTLE_ENDIAN) + STAMP.size, phone)
