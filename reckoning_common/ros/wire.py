"""The start of a serialized message, for topics too fast to turn into Python objects.

Building a typed Imu and Odometry costs more than the whole estimator. The layout is CDR: four bytes
that name the byte order, then each field aligned to its own size, counted from after those four.
"""

import struct

LITTLE_ENDIAN = b"\x00\x01\x00\x00"
STAMP = struct.Struct("<iI")  # seconds, nanoseconds
_LENGTH = struct.Struct("<I")


def pack_frames(offset: int, *frames: str, align: int = 8) -> bytes:
    """Serialize strings that start at `offset`, padded for a next field of size `align`."""
    packed = b""
    for frame in frames:
        text = frame.encode() + b"\0"
        packed += bytes(-(offset + len(packed)) % 4) + _LENGTH.pack(len(text)) + text
    return packed + bytes((len(LITTLE_ENDIAN) - offset - len(packed)) % align)


def unpack_frames(data: bytes, count: int = 1) -> tuple[bytes, int]:
    """For a message that starts with a header and `count - 1` more strings, return the last string
    and the offset of the float64 that follows."""
    end = len(LITTLE_ENDIAN) + STAMP.size
    for _ in range(count):
        start = end + -end % 4 + _LENGTH.size
        end = start + _LENGTH.unpack_from(data, start - _LENGTH.size)[0]
    return data[start : end - 1], end + (len(LITTLE_ENDIAN) - end) % 8
