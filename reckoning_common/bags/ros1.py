"""A ROS 1 bag whose index is read as its messages are. Held whole, it takes 150 bytes a message."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from rosbags import rosbag1
from rosbags.interfaces import Connection


class Ros1Bag(rosbag1.Reader):
    """Has what BagReader uses of a rosbags reader."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.open()
        counts = Counter[int]()
        for info in self.chunk_infos:
            counts.update(info.connection_counts)
        self.connections = [each._replace(msgcount=counts[each.id]) for each in self.connections]

    def read_index_data(self, *_: Any) -> None:  # type: ignore[override]
        """Leave the index unread while the bag is opened."""

    def messages(self, wanted: Collection[Connection]) -> Iterator[tuple[Connection, int, bytes]]:  # type: ignore[override]
        """Yield the messages of some connections, in the order of their times."""
        assert self.bio
        ids = {each.id for each in wanted}
        infos = [info for info in self.chunk_infos if not ids.isdisjoint(info.connection_counts)]
        infos.sort(key=lambda info: info.start_time)
        waiting: dict[int, list[Any]] = {key: [] for key in ids}
        ends = [*(info.start_time for info in infos[1:]), 2**63]
        for info, end_ns in zip(infos, ends, strict=False):
            chunk, listed = self.chunks[info.pos], defaultdict[int, list[Any]](list)
            self.bio.seek(chunk.datapos + chunk.datasize)
            for _ in info.connection_counts:
                super().read_index_data(info.pos, listed)
            # Chunks may overlap in time, so what is later than the next one's start waits for it.
            entries = {key: sorted(waiting[key] + listed[key]) for key in ids}
            self.indexes = {key: [e for e in entries[key] if e.time < end_ns] for key in ids}
            waiting = {key: entries[key][len(self.indexes[key]) :] for key in ids}
            yield from super().messages(wanted)
