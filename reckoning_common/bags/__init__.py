"""Reading any ROS 1 or ROS 2 bag and writing ROS 2 bags, with no ROS installed."""

from reckoning_common.bags.packed import PackedBlock, read_packed, write_packed
from reckoning_common.bags.reader import BagReader, Topic, is_bag, stamp_seconds
from reckoning_common.bags.writer import BagWriter, to_nanoseconds, write_bag

__all__ = [
    "BagReader",
    "BagWriter",
    "PackedBlock",
    "Topic",
    "is_bag",
    "read_packed",
    "stamp_seconds",
    "to_nanoseconds",
    "write_bag",
    "write_packed",
]
