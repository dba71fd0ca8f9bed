"""Message types: the standard ones, a product's own, and those that a bag carries."""

from collections.abc import Mapping

from rosbags.interfaces import Connection, MessageDefinitionFormat
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore


def ros2_types(definitions: Mapping[str, str]) -> Typestore:
    """Return Jazzy's types and `definitions`, which maps 'pkg/msg/Name' to its .msg text."""
    store = get_typestore(Stores.ROS2_JAZZY)
    for name, text in definitions.items():
        store.register(get_types_from_msg(text, name))
    return store


def embedded_types(connection: Connection) -> Typestore | None:
    """Return the types that a topic was recorded with, if the bag holds their .msg text."""
    if connection.msgdef.format != MessageDefinitionFormat.MSG or not connection.msgdef.data:
        return None
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(connection.msgdef.data, connection.msgtype))
    return store
