"""A topic of large messages, such as images."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy
from rclpy.subscription import Subscription

from reckoning_common.ros import qos


def as_reliable_as_offered(node: Node, subscription: Subscription) -> Subscription:
    """Call now and then. Returns the subscription, or a new one that suits the publishers better.

    An image travels in many fragments, so a best-effort reader loses most images; but a reliable
    reader does not hear a best-effort camera at all.
    """
    offers = [
        publisher.qos_profile.reliability
        for publisher in node.get_publishers_info_by_topic(subscription.topic_name)
    ]
    best_effort = ReliabilityPolicy.BEST_EFFORT in offers
    profile = qos.IMAGES_BEST_EFFORT if best_effort else qos.IMAGES
    if profile.reliability == subscription.qos_profile.reliability:
        return subscription
    callback: Callable[[Any], None] = subscription.callback
    renewed = node.create_subscription(
        subscription.msg_type, subscription.topic, callback, profile, raw=subscription.raw
    )
    node.destroy_subscription(subscription)
    return renewed
