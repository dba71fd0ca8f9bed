"""The start of a serialized message, for topics too fast to turn into Python objects.

Building a typed Imu and Odometry costs more than the whole estimator. The layout is CDR: four bytes
that name the byte order, then each field aligned to its own size, counted from after those four.
"""

import struct
from collections.abc import Callable
from typing import Any

LITTLE_ENDIAN = b"\x00\x01\x00\x00"
STAMP = struct.Struct("<iI")  # seconds, nanoseconds
_LENGTH = struct.Struct("<I")
_STRINGS_AT = len(LITTLE_ENDIAN) + STAMP.size


def pack_frames(offset: int, *frames: str, align: int = 8) -> bytes:
    """Serialize strings that start at `offset`, padded for a next field of size `align`."""
    packed = b""
    for frame in frames:
        text = frame.encode() + b"\0"
        packed += bytes(-(offset + len(packed)) % 4) + _LENGTH.pack(len(text)) + text
    return packed + bytes((len(LITTLE_ENDIAN) - offset - len(packed)) % align)


class Fields:
    """Reads messages that begin with a header and `strings - 1` more strings, then float64s.

    A topic's strings seldom change, so the layout that they give is kept.
    """

    def __init__(self, floats: str, strings: int = 1) -> None:
        """`floats` is a `struct` format."""
        self._floats, self._strings = floats, strings
        self._known: tuple[bytes, bytes, Callable[[bytes], Any]] = b"none", b"", len

    def read(self, data: bytes) -> tuple[bytes, tuple[Any, ...]]:
        """Return the last string, and the stamp's two numbers followed by the floats."""
        strings, last, unpack = self._known
        if not data.startswith(strings, _STRINGS_AT):
            strings, last, unpack = self._known = self._layout(data)
        return last, unpack(data)

    def _layout(self, data: bytes) -> tuple[bytes, bytes, Callable[[bytes], Any]]:
        order, end = byte_order(data), _STRINGS_AT
        for _ in range(self._strings):
            start = end + -end % 4 + _LENGTH.size
            end = start + struct.unpack_from(f"{order}I", data, start - _LENGTH.size)[0]
        skipped = end + (len(LITTLE_ENDIAN) - end) % 8 - _STRINGS_AT
        layout = struct.Struct(f"{order}4xiI{skipped}x{self._floats}")
        return data[_STRINGS_AT:end], data[start : end - 1], layout.unpack_from


def byte_order(data: bytes) -> str:
    """A message's byte order, as `struct` writes it."""
    return "<" if data[1] else ">"
