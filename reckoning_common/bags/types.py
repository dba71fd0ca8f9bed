"""Message types: the standard ones, a product's own, and those that a bag carries."""

from collections.abc import Mapping
from functools import lru_cache

from rosbags.interfaces import Connection, MessageDefinitionFormat
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore


def ros2_types(definitions: Mapping[str, str]) -> Typestore:
    """Return Jazzy's types and `definitions`, which maps 'pkg/msg/Name' to its .msg text."""
    return _store(Stores.ROS2_JAZZY, tuple(definitions.items()))


def embedded_types(connection: Connection) -> Typestore | None:
    """Return the types that a topic was recorded with, if the bag holds their .msg text."""
    if connection.msgdef.format != MessageDefinitionFormat.MSG or not connection.msgdef.data:
        return None
    return _store(Stores.EMPTY, ((connection.msgtype, connection.msgdef.data),))


@lru_cache(maxsize=64)  # parsing a definition takes as long as reading thousands of messages
def _store(base: Stores, definitions: tuple[tuple[str, str], ...]) -> Typestore:
    store = get_typestore(base)
    for name, text in definitions:
        store.register(get_types_from_msg(text, name))
    return store
