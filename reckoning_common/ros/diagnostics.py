"""Say how a node is doing, and why it is quiet: on /diagnostics and in the log."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from time import monotonic

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from reckoning_common.ros import qos

PERIOD_S = 1.0  # diagnostic_updater's default
REPEAT_LOG_S = 30.0
START_GRACE_S = 5.0  # Drivers start beside the node, so waiting for them is no news at first.
WAITING = "waiting for"


@dataclass
class Health:
    """One report. Errors say why the output is missing or should not be used."""

    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    values: dict[str, object] = field(default_factory=dict)


class Diagnostics:
    """Publishes `report()` each second, and logs each new complaint."""

    def __init__(self, node: Node, report: Callable[[], Health]) -> None:
        self._node, self._report = node, report
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", qos.LATEST)
        self._logged_at: dict[str, float] = {}
        self._started_at = monotonic()
        # On the steady clock: a node that waits for /clock must still be able to say so.
        node.create_timer(PERIOD_S, self.publish, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def renew_grace(self) -> None:
        """Count start-up from now, as after a compilation that a player had to wait for."""
        self._started_at = monotonic()

    def publish(self) -> None:
        """Report now."""
        health = self._report()
        self._log(health)
        if self._publisher.get_subscription_count() == 0:
            return
        level = DiagnosticStatus.WARN if health.warnings else DiagnosticStatus.OK
        status = DiagnosticStatus(
            level=DiagnosticStatus.ERROR if health.errors else level,
            name=self._node.get_fully_qualified_name().lstrip("/"),
            message="; ".join(health.errors + health.warnings) or "ok",
            hardware_id="none",
            values=_key_values(health.values),
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)

    def _log(self, health: Health) -> None:
        now, logger = monotonic(), self._node.get_logger()
        self._logged_at = {k: t for k, t in self._logged_at.items() if now - t < REPEAT_LOG_S}
        for text in health.errors + health.warnings:
            complaint = re.sub(r"[\d.]+", "", text)  # the same whatever its counters say
            early = WAITING in text and now - self._started_at < START_GRACE_S
            if early or complaint in self._logged_at:
                continue
            self._logged_at[complaint] = now
            if text in health.errors:
                logger.error(text)
            else:
                logger.warning(text)


class InputWatch:
    """Explains the silence of a subscription. Its callback calls `heard()`."""

    def __init__(self, node: Node, subscription: Subscription, timeout_s: float) -> None:
        self._node, self.subscription, self._timeout_s = node, subscription, timeout_s
        self._heard_at = 0.0
        self.topic: str = subscription.topic_name
        self.messages = 0

    @classmethod
    def subscribe(
        cls,
        node: Node,
        kind: type,
        topic: str,
        handler: Callable[[bytes], None],
        profile: QoSProfile,
        timeout_s: float,
    ) -> "InputWatch":
        """Hand a topic's serialized messages to `handler`, and watch it."""

        def callback(data: bytes) -> None:
            watch.heard()
            handler(data)

        watch = cls(
            node, node.create_subscription(kind, topic, callback, profile, raw=True), timeout_s
        )
        return watch

    def heard(self) -> None:
        """Note that a message came."""
        self.messages += 1
        self._heard_at = monotonic()

    def publishers(self) -> int:
        """How many publishers the topic has."""
        return int(self._node.count_publishers(self.topic))

    def silent_s(self) -> float:
        """How long ago the last message came."""
        return monotonic() - self._heard_at

    def silence(self) -> str:
        """Say what is known of why nothing comes; empty while messages do."""
        silent_s = self.silent_s()
        if not self.messages:
            return f"{WAITING} {self.topic} ({self._explain()})"
        if silent_s > self._timeout_s:
            return f"{self.topic} has been silent for {silent_s:.1f} s ({self._explain()})"
        return ""

    def between_replays(self) -> bool:
        """Whether the node waits for a player that has yet to start, or has finished."""
        if not self._node.get_parameter("use_sim_time").value:
            return False
        if self.publishers():
            return not self.messages
        return not self._node.count_publishers("/clock")

    def _explain(self) -> str:
        kind = self.subscription.msg_type
        wanted = f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        clues = [f"{len(publishers)} publisher{'' if len(publishers) == 1 else 's'}"]
        reliable = self.subscription.qos_profile.reliability == ReliabilityPolicy.RELIABLE
        for publisher in publishers:
            if publisher.topic_type != wanted:
                clues.append(f"{publisher.node_name} sends {publisher.topic_type}, not {wanted}")
            elif reliable and publisher.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT:
                clues.append(f"{publisher.node_name} is best-effort, so unset reliable_input")
        if not publishers:
            topics = self._node.get_topic_names_and_types()
            others = [
                t for t, types in topics if wanted in types and self._node.count_publishers(t)
            ]
            own = self._node.get_publisher_names_and_types_by_node(
                self._node.get_name(), self._node.get_namespace()
            )
            if others := [topic for topic in others if topic not in dict(own)]:
                clues.append(f"{kind.__name__} is published on {', '.join(others)}")
        return ", ".join(clues)


def _key_values(values: Mapping[str, object]) -> list[KeyValue]:
    return [
        KeyValue(key=key, value=f"{value:.6g}" if isinstance(value, float) else str(value))
        for key, value in values.items()
    ]
