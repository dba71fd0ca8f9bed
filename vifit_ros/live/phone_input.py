"""A topic of the phones. They send in batches, and of a burst a best-effort reader loses part."""

from collections.abc import Callable

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from reckoning_common.ros import qos
from reckoning_common.ros.diagnostics import InputWatch


class PhoneInput(InputWatch):
    """Starts best-effort, which hears any publisher, and is reliable while all publishers are.

    So that a change loses nothing, the old reader stays until the new one delivers.
    """

    def __init__(
        self,
        node: Node,
        kind: type,
        topic: str,
        handler: Callable[[bytes], None],
        profile: QoSProfile,
        timeout_s: float,
    ) -> None:
        self._node, self._handler = node, handler
        self._fixed = profile.reliability == ReliabilityPolicy.RELIABLE
        self._readers: dict[ReliabilityPolicy, Subscription] = {}
        self._delivering: set[ReliabilityPolicy] = set()
        self._taken: set[bytes] | None = None  # While a message may come twice.
        super().__init__(node, self._open(kind, topic, profile), timeout_s)

    def follow_publishers(self) -> None:
        """Call each second."""
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        offers = {publisher.qos_profile.reliability for publisher in publishers}
        profile = qos.BATCHES if offers == {ReliabilityPolicy.RELIABLE} else qos.SENSOR
        wanted, reader = profile.reliability, self.subscription
        if self._fixed or (len(self._readers) == 1 and wanted in self._readers):
            self._taken = None
        elif wanted not in self._readers:
            self._open(reader.msg_type, reader.topic, profile)
            self._taken = self._taken or set()
        elif wanted in self._delivering:
            self.subscription = self._readers.pop(wanted)
            self._node.destroy_subscription(self._readers.popitem()[1])
            self._readers[wanted] = self.subscription
        self._delivering.clear()

    def _open(self, kind: type, topic: str, profile: QoSProfile) -> Subscription:
        def take(data: bytes) -> None:
            self._delivering.add(profile.reliability)
            if self._taken is not None:
                if data in self._taken:
                    return
                self._taken.add(data)
            self.heard()
            self._handler(data)

        reader = self._node.create_subscription(kind, topic, take, profile, raw=True)
        self._readers[profile.reliability] = reader
        return reader
