"""Streamed reading of ROS 1 bags, ROS 2 bag folders and bare .mcap or .db3 files."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from rosbags import rosbag2
from rosbags.interfaces import Connection, ConnectionExtRosbag1, QosDurability
from rosbags.typesys.store import Typestore
from typing_extensions import Self

from reckoning_common.bags.cut_mcap import CutMcap
from reckoning_common.bags.ros1 import Ros1Bag
from reckoning_common.bags.types import embedded_types, ros2_types
from reckoning_common.errors import ReckoningError

STORAGE_SUFFIXES = (".mcap", ".db3")
ROS2_NAME_OF_ROS1_TYPE = {"tf/msg/tfMessage": "tf2_msgs/msg/TFMessage"}


@dataclass(frozen=True)
class Topic:
    """A topic of a bag. `type` is spelled 'sensor_msgs/msg/Imu' for ROS 1 too."""

    name: str
    type: str
    count: int
    latched: bool


def is_bag(path: Path) -> bool:
    """Say whether `path` is laid out as a bag; it may still be damaged."""
    if path.is_dir():
        return (path / "metadata.yaml").is_file() or bool(_storage_files(path))
    return path.suffix in (".bag", *STORAGE_SUFFIXES) or path.name == "metadata.yaml"


def stamp_seconds(stamp: Any) -> float:
    """Return a builtin_interfaces/Time as seconds."""
    return float(stamp.sec + stamp.nanosec * 1e-9)


class BagReader:
    """An open bag, as a context manager. Every failure is a one-line ReckoningError.

    `definitions` maps 'pkg/msg/Name' to .msg text, for types that are neither standard nor
    stored in the bag. Messages come in the order of recording, each with its time of recording.
    """

    def __init__(self, path: Path, definitions: Mapping[str, str] | None = None) -> None:
        self.path = path.parent if path.name == "metadata.yaml" else path
        self.is_ros1 = self.path.suffix == ".bag" and not self.path.is_dir()
        self.topics: dict[str, Topic] = {}
        self._definitions = definitions or {}
        self._decoders: dict[str, tuple[Typestore, str]] = {}

    def __enter__(self) -> Self:
        if not self.path.exists():
            raise ReckoningError(f"{self.path}: no such file or folder")
        if not is_bag(self.path):
            raise ReckoningError(
                f"{self.path}: not a bag (a folder with metadata.yaml, .mcap, .db3 or .bag)"
            )
        with self._naming_damage():
            self._parts = self._open_parts()
        self._connections = [each for part in self._parts for each in part.connections]
        for connection in self._connections:
            known = self.topics.get(connection.topic)
            self.topics[connection.topic] = Topic(
                connection.topic,
                ROS2_NAME_OF_ROS1_TYPE.get(connection.msgtype, connection.msgtype),
                connection.msgcount + (known.count if known else 0),
                _is_latched(connection),
            )
        return self

    def __exit__(self, *_: object) -> None:
        for part in self._parts:
            part.close()

    @property
    def start_ns(self) -> int:
        """When the first message was recorded."""
        return min(part.start_time for part in self._parts)

    @property
    def end_ns(self) -> int:
        """When the last message was recorded."""
        return max(part.end_time for part in self._parts) - 1

    def topics_of(self, *types: str) -> list[Topic]:
        """Return the topics of these types that hold messages."""
        return [topic for topic in self.topics.values() if topic.type in types and topic.count]

    def find_topic(self, *types: str, name: str | None = None, option: str = "") -> Topic:
        """Return the topic called `name`, or else the only one of these types.

        `option` is the command-line option with which a user chooses among several.
        """
        found = self.topics_of(*types)
        kind = " or ".join(_short(each) for each in types)
        if name is not None:
            found = [topic for topic in found if topic.name.strip("/") == name.strip("/")]
            kind = f"{kind} messages on {name}"
        else:
            kind = f"{kind} topic"
        if not found:
            raise ReckoningError(f"{self.path}: no {kind}; it has {self.describe_topics()}")
        if len(found) > 1:
            names = ", ".join(topic.name for topic in found)
            advice = f"; choose one with {option}" if option else ""
            raise ReckoningError(f"{self.path}: more than one {kind} ({names}){advice}")
        return found[0]

    def describe_topics(self) -> str:
        """List the topics that hold messages, on one line."""
        listed = sorted(f"{t.name} ({_short(t.type)})" for t in self.topics.values() if t.count)
        return ", ".join(listed) or "no messages"

    def raw(self, topics: Collection[str]) -> Iterator[tuple[str, int, bytes]]:
        """Yield (topic, nanoseconds, bytes as stored)."""
        missing = sum(each.msgcount for each in self._connections if each.topic in topics)
        with self._naming_damage():
            for part in self._parts:
                wanted = [each for each in part.connections if each.topic in topics]
                for connection, recorded_ns, data in part.messages(wanted) if wanted else ():
                    missing -= 1
                    yield connection.topic, recorded_ns, data
        if missing > 0:
            raise ReckoningError(
                f"{self.path}: the bag is truncated or damaged: "
                f"{missing} of the messages that its index lists are missing"
            )

    def cdr(self, topics: Collection[str]) -> Iterator[tuple[str, int, bytes]]:
        """Yield (topic, nanoseconds, bytes that a ROS 2 publisher can send as they are)."""
        for topic, recorded_ns, data in self.raw(topics):
            yield topic, recorded_ns, self.as_cdr(topic, data)

    def as_cdr(self, topic: str, data: bytes) -> bytes:
        """Return one message that `raw` gave as ROS 2 serializes it."""
        if not self.is_ros1:
            return data
        with self._naming_damage(f"a message on {topic}"):
            return bytes(self._ros2_types.ros1_to_cdr(data, self.topics[topic].type))

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, int, Any]]:
        """Yield (topic, nanoseconds, decoded message)."""
        for topic, recorded_ns, data in self.raw(topics):
            yield topic, recorded_ns, self.decode(topic, data)

    def decode(self, topic: str, data: bytes) -> Any:
        """Decode one message that `raw` gave."""
        store, name = self._decoders.get(topic) or self._add_decoder(topic)
        try:
            return (store.deserialize_ros1 if self.is_ros1 else store.deserialize_cdr)(data, name)
        except Exception as error:
            raise self._damage(f"a message on {topic}", error) from error

    @cached_property
    def _ros2_types(self) -> Typestore:
        return ros2_types(self._definitions)

    def _add_decoder(self, topic: str) -> tuple[Typestore, str]:
        connection = next(each for each in self._connections if each.topic == topic)
        with self._naming_damage(f"the definition of {connection.msgtype}"):
            store = embedded_types(connection) or self._ros2_types
        if connection.msgtype not in store.fielddefs:
            raise ReckoningError(f"{self.path}: no definition of {connection.msgtype} ({topic})")
        self._decoders[topic] = store, connection.msgtype
        return self._decoders[topic]

    def _open_parts(self) -> list[Any]:
        """Open the bag whole, or else file by file: a killed recorder leaves no sound metadata."""
        if self.is_ros1:
            return [Ros1Bag(self.path)]
        files = _storage_files(self.path) if self.path.is_dir() else [self.path]
        if (self.path / "metadata.yaml").is_file():
            try:
                return [_opened(rosbag2.Reader(self.path))]
            except Exception:
                if not files or not self._holds_all_it_lists():
                    raise
        if len({re.sub(r"_\d+$", "", file.stem) for file in files}) > 1:
            raise ReckoningError(
                f"{self.path}: {len(files)} bag files but no metadata.yaml; "
                "name one of them, or run `ros2 bag reindex` if they are one recording"
            )
        parts = []
        for file in files:
            try:
                parts.append(_opened(rosbag2.Reader(file)))
            except Exception:
                cut = CutMcap(file) if file.suffix == ".mcap" else None
                if not cut or not (cut.connections or parts):
                    raise
                parts += [cut] * bool(cut.connections)
        return parts

    def _holds_all_it_lists(self) -> bool:
        """Whether the metadata's files are all there, and hold plain messages."""
        text = (self.path / "metadata.yaml").read_text(errors="replace")
        listed = re.findall(r"^\s*- (?:path: )?['\"]?(.*\.(?:mcap|db3))['\"]?$", text, re.M)
        compressed = re.search(r"compression_mode: *['\"]?message", text, re.I)
        return not compressed and all((self.path / Path(name).name).is_file() for name in listed)

    @contextmanager
    def _naming_damage(self, part: str = "the bag") -> Iterator[None]:
        # Damaged bytes surface as errors of sqlite, zstd, lz4, struct, YAML or rosbags itself.
        try:
            yield
        except (PermissionError, ReckoningError):
            raise
        except Exception as error:
            raise self._damage(part, error) from error

    def _damage(self, part: str, error: Exception) -> ReckoningError:
        if "database" in str(error) and any(mark in str(self.path) for mark in "#?%"):
            return ReckoningError(f"{self.path}: a SQLite bag's path must not hold #, ? or %")
        cause = " ".join(str(error).split()) or type(error).__name__
        return ReckoningError(f"{self.path}: {part} is truncated or damaged: {cause}")


def _storage_files(folder: Path) -> list[Path]:
    files = (path for path in folder.iterdir() if path.suffix in STORAGE_SUFFIXES)
    return sorted(files, key=lambda path: (len(path.name), path.name))  # _9 before _10


def _opened(reader: Any) -> Any:
    reader.open()
    return reader


def _short(message_type: str) -> str:
    return message_type.replace("/msg/", "/")


def _is_latched(connection: Connection) -> bool:
    if connection.topic.endswith("tf_static"):
        return True
    if isinstance(connection.ext, ConnectionExtRosbag1):
        return bool(connection.ext.latching)
    offered = connection.ext.offered_qos_profiles
    return bool(offered) and all(q.durability == QosDurability.TRANSIENT_LOCAL for q in offered)
