"""An MCAP file without its index, as a power failure leaves it: the intact part is read."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from rosbags.interfaces import (
    Connection,
    ConnectionExtRosbag2,
    MessageDefinition,
    MessageDefinitionFormat,
)

log = logging.getLogger(__name__)


class CutMcap:
    """Has what BagReader uses of a rosbags reader. Each pass reads the file from its start."""

    def __init__(self, path: Path) -> None:
        self._path, about = path, path.stat()
        self.connections, self.start_time, self.end_time = _index(
            path.resolve(), about.st_size, about.st_mtime_ns
        )
        if self.connections:
            seconds = (self.end_time - self.start_time) * 1e-9
            log.warning("%s was cut off; the %.1f s before that are read", path, seconds)

    def messages(self, wanted: Collection[Connection]) -> Iterator[tuple[Connection, int, bytes]]:
        """Yield the messages of some connections, in the order in which they were written."""
        from mcap.records import Message

        by_channel = {each.id: each for each in wanted}
        for record in _records(self._path):
            if isinstance(record, Message) and record.channel_id in by_channel:
                yield by_channel[record.channel_id], record.log_time, record.data

    def close(self) -> None:
        """There is nothing open between passes."""


def _records(path: Path) -> Iterator[Any]:
    from mcap.stream_reader import StreamReader

    # The cut surfaces as an error of mcap, struct, zstd or lz4.
    with path.open("rb") as file, suppress(Exception):
        yield from StreamReader(file, validate_crcs=True).records


@lru_cache(maxsize=8)  # a command opens its bag several times
def _index(path: Path, *_version: int) -> tuple[list[Connection], int, int]:
    from mcap.records import Channel, Message, Schema

    schemas, channels, counts = {}, {}, Counter[int]()
    first_ns, last_ns = 2**63, 0
    for record in _records(path):
        if isinstance(record, Message):
            counts[record.channel_id] += 1
            first_ns, last_ns = min(first_ns, record.log_time), max(last_ns, record.log_time)
        elif isinstance(record, Schema):
            schemas[record.id] = record
        elif isinstance(record, Channel) and record.schema_id in schemas:
            channels[record.id] = record.topic, schemas[record.schema_id]
    connections = []
    for key, (topic, schema) in channels.items():
        text = schema.data.decode(errors="replace") * (schema.encoding == "ros2msg")
        definition = MessageDefinition(MessageDefinitionFormat.MSG, text)
        extra = ConnectionExtRosbag2("cdr", [])
        connections.append(
            Connection(key, topic, schema.name, definition, "", counts[key], extra, None)
        )
    return connections if counts else [], first_ns, last_ns + 1
