"""A topic of the phones. They send in batches, and of a burst a best-effort reader loses part."""

from collections.abc import Callable

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from reckoning_common.ros import qos
from reckoning_common.ros.diagnostics import InputWatch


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
        self._handler, self._fixed = handler, profile.reliability == ReliabilityPolicy.RELIABLE
        self._old: Subscription | None = None
        self._taken: set[bytes] | None = None  # While a message may come twice.
        reader = node.create_subscription(kind, topic, self._take, profile, raw=True)
        super().__init__(node, reader, timeout_s)

    def follow_publishers(self) -> None:
        """Call each second."""
        node, reader = self._node, self.subscription
        if self._old is not None:
            node.destroy_subscription(self._old)
            self._old = None
            return
        self._taken = None
        offers = {p.qos_profile.reliability for p in node.get_publishers_info_by_topic(self.topic)}
        profile = qos.BATCHES if offers == {ReliabilityPolicy.RELIABLE} else qos.SENSOR
        if not self._fixed and profile.reliability != reader.qos_profile.reliability:
            self._old, self._taken = reader, set()
            self.subscription = node.create_subscription(
                reader.msg_type, reader.topic, self._take, profile, raw=True
            )

    def _take(self, data: bytes) -> None:
        if self._taken is not None:
            if data in self._taken:
                return
            self._taken.add(data)
        self.heard()
        self._handler(data)
