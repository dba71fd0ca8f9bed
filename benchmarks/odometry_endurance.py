"""Eight hours of IMU and wheels through the live node, sped up, with every output read."""

from collections.abc import Iterator
from pathlib import Path
from subprocess import DEVNULL
from time import sleep

from diagnostic_msgs.msg import DiagnosticArray
from imu_feed import later, robot_bag
from measure import Row, process_mb
from nav_msgs.msg import Odometry
from nav_msgs.msg import Path as PathMessage
from sensor_msgs.msg import Imu
from tf2_msgs.msg import TFMessage

from formerreckoning_ros.recordings.convert import IMU_TOPIC, WHEEL_TOPIC
from reckoning_common.bags import BagReader
from reckoning_common.ros import qos
from reckoning_common.ros.probe import open_probe, wait_until
from reckoning_common.ros.processes import node_process

HOURS, LAP_S, RATE_HZ = 8, 600, 100
IN_FLIGHT = 200  # samples; more would only measure how far the queues can fill


def measure(scratch: Path) -> Iterator[Row]:
    with BagReader(robot_bag(scratch / "lap", RATE_HZ, LAP_S)) as bag:
        lap = list(bag.cdr([IMU_TOPIC, WHEEL_TOPIC]))
    sent = answered = 0

    def count(_: bytes) -> None:
        nonlocal answered
        answered += 1

    def node_keeps_up() -> bool:
        return sent - answered < IN_FLIGHT

    with (
        node_process("odom_node", {"reliable_input": True}, stderr=DEVNULL) as node,
        open_probe() as probe,
    ):
        probe.create_subscription(Odometry, "odom", count, qos.LOSSLESS, raw=True)
        for kind, topic in (
            (TFMessage, "tf"),
            (PathMessage, "path"),
            (DiagnosticArray, "diagnostics"),
        ):
            probe.create_subscription(kind, topic, lambda _: None, qos.SAMPLED, raw=True)
        publishers = {
            topic: probe.create_publisher(kind, topic, qos.LOSSLESS)
            for kind, topic in ((Imu, IMU_TOPIC), (Odometry, WHEEL_TOPIC))
        }
        wait_until(publishers[IMU_TOPIC].get_subscription_count, "the node")
        sleep(1)
        memory_mb = []
        for start_s in range(0, HOURS * 3600, LAP_S):
            for topic, _, message in lap:
                publishers[topic].publish(later(message, start_s * 10**9))
                sent += topic == IMU_TOPIC
                wait_until(node_keeps_up, "the node to catch up")
            memory_mb.append(process_mb(node.pid))
        wait_until(lambda: answered == sent, "the last answers")
    yield Row(
        f"Memory over {HOURS} hours ({sent} samples), at its highest",
        f"{max(memory_mb):.1f} MB ({100 * (max(memory_mb) / memory_mb[0] - 1):+.1f} %)",
        f"after {LAP_S // 60} minutes: {memory_mb[0]:.1f} MB",
    )
