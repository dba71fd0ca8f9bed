"""A node that wakes only for its sensor still hears its other topics, and in their order."""

import os

import pytest
from rclpy.duration import Duration
from std_msgs.msg import Int32

from reckoning_common.ros import qos
from reckoning_common.ros.probe import open_probe, wait_until
from reckoning_common.ros.sensor_node import SensorNode
from reckoning_common.ros.spin import ros_context


@pytest.mark.parametrize("urgent", [True, False])
def test_what_has_piled_up_is_handled_in_order_and_a_failure_loses_only_its_message(urgent):
    sensed = (1, 2, 4, 7, 8, 9)
    heard, topics = [], [f"/test_{os.getpid()}_{urgent}/{name}" for name in ("sensor", "other")]

    def take(message):
        if message.data in sensed and not urgent:
            node.catch_up()
        heard.append(message.data)
        assert message.data not in (3, 8), "on purpose"

    with ros_context(), open_probe() as probe:
        node = SensorNode("sensor_node")
        sensor, other = (
            node.create_subscription(Int32, each, take, qos.LOSSLESS) for each in topics
        )
        publishers = [probe.create_publisher(Int32, each, qos.LOSSLESS) for each in topics]
        wait_until(lambda: all(p.get_subscription_count() for p in publishers), "the node")
        for number in range(12):
            which = number not in sensed
            publishers[which].publish(Int32(data=number))
            assert publishers[which].wait_for_all_acked(Duration(seconds=60))
        node.read_with(sensor, [other] * urgent, lambda: 0.0)
        try:
            wait_until(lambda: len(heard) == 12, "every message")
            publishers[1].publish(Int32(data=12))
            wait_until(lambda: len(heard) == 13, "a message while the sensor is silent")
        finally:
            node.destroy_node()
    assert heard == list(range(13))
