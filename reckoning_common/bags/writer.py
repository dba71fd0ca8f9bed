"""Writing ROS 2 bags (MCAP) that appear whole or not at all."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from rosbags.interfaces import (
    Connection,
    Nodetype,
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import StoragePlugin, Writer

from reckoning_common.bags.types import ros2_types
from reckoning_common.errors import ReckoningError
from reckoning_common.outputs import atomic_output

NANOSECONDS = 1_000_000_000
LATEST_STAMP_S = 2**31 - 1  # builtin_interfaces/Time counts seconds in an int32
_NEVER = QosTime(0, 0)
_LATCHED = Qos(
    QosHistory.KEEP_LAST,
    1,
    QosReliability.RELIABLE,
    QosDurability.TRANSIENT_LOCAL,
    _NEVER,
    _NEVER,
    QosLiveliness.AUTOMATIC,
    _NEVER,
    False,
)


def to_nanoseconds(seconds: ArrayLike) -> NDArray[np.int64]:
    """Return stamps as nanoseconds, refusing those that a ROS header cannot hold."""
    stamps = np.asarray(seconds, dtype=float)
    outside = ~((stamps >= 0) & (stamps <= LATEST_STAMP_S))
    if outside.any():
        raise ReckoningError(f"a bag cannot hold the stamp {stamps[outside].flat[0]:g} s")
    whole = np.floor(stamps)
    fraction_ns = np.rint((stamps - whole) * NANOSECONDS).astype(np.int64)
    return np.asarray(whole.astype(np.int64) * NANOSECONDS + fraction_ns)


class BagWriter:
    """A bag being written; see `write_bag`."""

    def __init__(self, writer: Writer, definitions: Mapping[str, str]) -> None:
        self._writer = writer
        self._store = ros2_types(definitions)
        self._connections: dict[str, Connection] = {}

    def add_topic(self, topic: str, message_type: str, *, latched: bool = False) -> None:
        """Declare a topic. `write` does so itself for topics that are not latched."""
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic,
                message_type,
                typestore=self._store,
                offered_qos_profiles=[_LATCHED] if latched else [],
            )

    def message(self, message_type: str, **fields: Any) -> Any:
        """Build a message. Fields left out are zero or empty; a dict stands for a nested message.

        For example: message('sensor_msgs/msg/Imu', angular_velocity={'z': 0.1}).
        """
        values = {
            name: self._field(description, fields.pop(name, None))
            for name, description in self._store.fielddefs[message_type][1]
        }
        return self._store.types[message_type](**values, **fields)

    def header(self, stamp_ns: int, frame_id: str) -> Any:
        """Build a std_msgs/Header."""
        types = self._store.types
        stamp = types["builtin_interfaces/msg/Time"](*divmod(int(stamp_ns), NANOSECONDS))
        return types["std_msgs/msg/Header"](stamp, frame_id)

    def serialize(self, message: Any) -> bytes:
        """Return a message's bytes."""
        return bytes(self._store.serialize_cdr(message, message.__msgtype__, little_endian=True))

    def write(self, topic: str, recorded_ns: int, message: Any) -> None:
        """Append a message."""
        self.add_topic(topic, message.__msgtype__)
        self.write_raw(topic, int(recorded_ns), self.serialize(message))

    def write_raw(self, topic: str, recorded_ns: int, data: bytes | memoryview) -> None:
        """Append serialized bytes to a declared topic."""
        self._writer.write(self._connections[topic], recorded_ns, data)

    def _field(self, description: Any, value: Any) -> Any:
        kind, detail = description
        if kind == Nodetype.NAME:
            return self.message(detail, **(value or {})) if _is_spelled_out(value) else value
        if kind == Nodetype.BASE:
            return ("" if detail[0] == "string" else 0) if value is None else value
        element, length = detail
        if value is None:
            value = [None] * length if kind == Nodetype.ARRAY else []
        if isinstance(value, np.ndarray):
            return value.astype(_dtype(element), copy=False).ravel()
        items = [self._field(element, item) for item in value]
        numeric = element[0] == Nodetype.BASE and element[1][0] != "string"
        return np.array(items, _dtype(element)) if numeric else items


def _is_spelled_out(value: Any) -> bool:
    return value is None or isinstance(value, dict)


def _dtype(element: Any) -> str:
    name: str = element[1][0]
    return {"byte": "int8", "char": "uint8"}.get(name, name)


@contextmanager
def write_bag(path: Path, definitions: Mapping[str, str] | None = None) -> Iterator[BagWriter]:
    """Write a new bag folder at `path`, which must not exist yet.

    `definitions` maps 'pkg/msg/Name' to .msg text for types that Jazzy's core lacks.
    """
    with (
        atomic_output(path) as draft,
        Writer(draft, version=8, storage_plugin=StoragePlugin.MCAP) as writer,
    ):
        yield BagWriter(writer, definitions or {})
