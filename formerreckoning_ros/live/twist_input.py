"""A topic of wheel odometry or commands, in whichever of several types is published."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.clock import Clock, ClockType
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.qos import QoSProfile

from formerreckoning_ros.core.estimate import TwistRow
from formerreckoning_ros.live.messages import read_stamped_twist, read_twist, read_wheel_odometry
from reckoning_common.ros.diagnostics import InputWatch

RENEWAL_S = 0.05
READERS = {Odometry: read_wheel_odometry, Twist: read_twist}


class TwistInput:
    """Hands each message to `handler` as one row. A subscription has one type, so it is renewed."""

    def __init__(
        self,
        node: Node,
        topic: str,
        kinds: Sequence[type],
        handler: Callable[[TwistRow], None],
        profile: QoSProfile,
        timeout_s: float,
    ) -> None:
        def subscribe(kind: type) -> InputWatch:
            read = READERS.get(kind, read_stamped_twist)
            return InputWatch.subscribe(
                node, kind, topic, lambda data: handler(read(data)), profile, timeout_s
            )

        self._node, self._subscribe = node, subscribe
        self._kinds = {
            f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}": kind for kind in kinds
        }
        self.watch = subscribe(kinds[0])
        self._messages, self._wanted = 0, kinds[0]
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._renewal = node.create_timer(RENEWAL_S, self._renew, clock=steady)
        self._renewal.cancel()

    def follow_publishers(self) -> None:
        """Call now and then. If nothing comes because the type differs, change to that type."""
        quiet, self._messages = self.watch.messages == self._messages, self.watch.messages
        if not (quiet and self._renewal.is_canceled() and self.watch.publishers()):
            return
        publishers = self._node.get_publishers_info_by_topic(self.watch.topic)
        offered = [self._kinds[p.topic_type] for p in publishers if p.topic_type in self._kinds]
        if offered and self.watch.subscription.msg_type not in offered:
            self._node.destroy_subscription(self.watch.subscription)
            self._wanted = offered[0]
            self._renewal.reset()

    def _renew(self) -> None:
        """DDS refuses the new type until the executor has let go of the old subscription."""
        with suppress(rclpy_implementation.RCLError):
            self.watch, self._messages = self._subscribe(self._wanted), 0
            self._renewal.cancel()
