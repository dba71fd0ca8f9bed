"""Blocks of messages as arrays, for types that are a header, strings and then only float64s.

Imu, MagneticField, Odometry, PoseStamped and a TFMessage of one transform are such types. Their
numbers lie side by side at the end of the bytes, so NumPy reads or writes thousands at once.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reckoning_common.bags.reader import BagReader
from reckoning_common.bags.writer import NANOSECONDS, BagWriter

BLOCK_MESSAGES = 4096
# Both CDR's encapsulation and a ROS 1 header's sequence number take 4 bytes before the stamp.
STAMP_OFFSET = 4
FRAME_LENGTH_OFFSET, FRAME_OFFSET = 12, 16


@dataclass(frozen=True)
class PackedBlock:
    """Consecutive messages of one topic."""

    stamp_s: NDArray[np.float64]
    recorded_s: NDArray[np.float64]
    values: NDArray[np.float64]  # (messages, floats), in the order of the type's fields
    frame_ids: NDArray[np.bytes_]
    overflowed: bool  # whether a stamp's nanosec is a second or more
    first: Any  # the first message, decoded


def read_packed(
    bag: BagReader, topic: str, floats: int, messages: int = BLOCK_MESSAGES
) -> Iterator[PackedBlock]:
    """Yield the header stamps and the last `floats` float64s of every message of a topic."""
    stream = bag.raw([topic])
    while batch := list(islice(stream, messages)):
        _, recorded_ns, payloads = zip(*batch, strict=True)
        sizes = np.fromiter(map(len, payloads), np.int64, len(batch))
        stamp_s, values = np.empty(len(batch)), np.empty((len(batch), floats))
        frame_ids = np.zeros(len(batch), f"S{max(1, sizes.max() - FRAME_OFFSET - 8 * floats)}")
        overflowed = False
        for size in np.unique(sizes):  # one size, unless the frame names change
            rows = np.flatnonzero(sizes == size)
            alike = payloads if len(rows) == len(batch) else [payloads[row] for row in rows]
            bag.decode(topic, alike[0])  # refuses a size that the type cannot have
            table = np.frombuffer(b"".join(alike), np.uint8).reshape(len(rows), size)
            order = "<" if bag.is_ros1 or table[0, 1] else ">"
            end = size if bag.is_ros1 else size - (size - 4) % 8  # CDR may pad its end
            stamp = table[:, STAMP_OFFSET : STAMP_OFFSET + 8].view(f"{order}i4")
            stamp_s[rows] = stamp[:, 0] + stamp[:, 1] * 1e-9
            overflowed |= bool(((stamp[:, 1] < 0) | (stamp[:, 1] > NANOSECONDS)).any())
            values[rows] = table[:, end - 8 * floats : end].view(f"{order}f8")
            length = table[:, FRAME_LENGTH_OFFSET:FRAME_OFFSET].view(f"{order}u4")
            text = table[:, FRAME_OFFSET : FRAME_OFFSET + max(1, int(length.max()))]
            text = text * (np.arange(text.shape[1]) < length)
            frame_ids[rows] = text.view(f"S{text.shape[1]}")[:, 0]
        first = bag.decode(topic, payloads[0])
        recorded_s = np.array(recorded_ns) * 1e-9
        yield PackedBlock(stamp_s, recorded_s, values, frame_ids, overflowed, first)


def write_packed(
    bag: BagWriter, topic: str, template: Any, stamps_ns: NDArray[np.int64], values: NDArray[Any]
) -> None:
    """Append a copy of `template` for each stamp, its last float64s set to a row of `values`."""
    bag.add_topic(topic, template.__msgtype__)
    pattern = np.frombuffer(bag.serialize(template), np.uint8)
    # A TFMessage has no header of its own: its transform's follows the count of transforms.
    offset = STAMP_OFFSET if hasattr(template, "header") else STAMP_OFFSET + 4
    size = len(pattern)
    for start in range(0, len(stamps_ns), BLOCK_MESSAGES):
        stamps = stamps_ns[start : start + BLOCK_MESSAGES]
        table = np.tile(pattern, (len(stamps), 1))
        table[:, offset : offset + 8].view("<i4")[:] = np.column_stack(divmod(stamps, NANOSECONDS))
        table[:, -8 * values.shape[1] :].view("<f8")[:] = values[start : start + BLOCK_MESSAGES]
        data = table.tobytes()
        for row, stamp in enumerate(stamps.tolist()):
            bag.write_raw(topic, stamp, data[row * size : (row + 1) * size])
