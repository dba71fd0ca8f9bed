"""A topic of the phones. They send in batches, and of a burst a best-effort reader loses part."""

from collections.abc import Callable

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from reckoning_common.ros import qos
from reckoning_common.ros.diagnostics import InputWatch

OVERLAP_S = 3  # Discovery may take two.
BACKLOG_S = 10  # For this long after that, the new reader may repeat what the old one delivered.


class PhoneInput(InputWatch):
    """Starts best-effort, which hears any publisher, and is reliable while all publishers are.

    So that a change loses nothing, the old reader stays for a while beside the new one.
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
        self._old: Subscription | None = None
        self._new_delivers, self._age_s = False, 0
        self._taken: set[bytes] = set()  # From one reader; the other may yet deliver them.
        super().__init__(node, self._open(kind, topic, profile), timeout_s)

    def follow_publishers(self) -> None:
        """Call each second."""
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        offers = {publisher.qos_profile.reliability for publisher in publishers}
        profile = qos.BATCHES if offers == {ReliabilityPolicy.RELIABLE} else qos.SENSOR
        reader = self.subscription
        self._age_s += 1
        if not self._fixed and profile.reliability != reader.qos_profile.reliability:
            self.subscription = self._old or self._open(reader.msg_type, reader.topic, profile)
            self._old, self._new_delivers, self._age_s = reader, False, 0
        elif self._old is None:
            if self._age_s >= BACKLOG_S:
                self._taken.clear()
        elif self._age_s >= OVERLAP_S and (self._new_delivers or not self._taken):
            self._node.destroy_subscription(self._old)
            self._old, self._age_s = None, 0

    def _open(self, kind: type, topic: str, profile: QoSProfile) -> Subscription:
        def take(data: bytes) -> None:
            if self._old is not None:
                if reader is not self._old:
                    self._new_delivers = True
                elif self._new_delivers and profile.reliability != ReliabilityPolicy.RELIABLE:
                    return  # It would skip ahead of messages that the reliable one still brings.
            if self._taken and data in self._taken:
                self._taken.remove(data)
                return
            if self._old is not None:
                self._taken.add(data)
            self.heard()
            self._handler(data)

        reader = self._node.create_subscription(kind, topic, take, profile, raw=True)
        return reader
