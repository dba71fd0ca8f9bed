"""Installed nodes under test: each in a process and a namespace of its own, over real DDS."""

import itertools
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from time import sleep

import yaml
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import (
    DurabilityPolicy,
    QoSCompatibility,
    QoSProfile,
    ReliabilityPolicy,
    qos_check_compatible,
)

from reckoning_common.ros import qos
from reckoning_common.ros.probe import open_probe, wait_until
from reckoning_common.ros.processes import node_process
from reckoning_common.ros.replay import DISCOVERY_SETTLE_S

ROOT = Path(__file__).parents[1]
PRIVATE = {"/tf": "tf", "/tf_static": "tf_static", "/diagnostics": "diagnostics"}
_numbers = itertools.count()

# The topic type of each stock display that our RViz configs use, from rviz_default_plugins.
DISPLAY_TYPES = {
    "rviz_default_plugins/Grid": None,
    "rviz_default_plugins/TF": None,
    "rviz_default_plugins/Image": "sensor_msgs/msg/Image",
    "rviz_default_plugins/MarkerArray": "visualization_msgs/msg/MarkerArray",
    "rviz_default_plugins/Odometry": "nav_msgs/msg/Odometry",
    "rviz_default_plugins/Path": "nav_msgs/msg/Path",
    "rviz_default_plugins/PointCloud2": "sensor_msgs/msg/PointCloud2",
}


class Running:
    """A node's process, and a probe in its namespace."""

    def __init__(self, process, probe, log_path):
        self.process, self.probe, self._log_path = process, probe, log_path
        self.diagnostics = probe.collect(DiagnosticArray, "diagnostics")

    def log(self):
        return self._log_path.read_text()

    def wait(self, condition, what):
        """Wait for a condition, and fail at once if the node dies."""

        def holds():
            assert self.process.poll() is None, f"the node died:\n{self.log()}"
            return condition()

        return wait_until(holds, what)

    def publisher(self, kind, topic, profile=qos.LOSSLESS):
        """A publisher that the node has subscribed to. Call `settle` before using it."""
        publisher = self.probe.create_publisher(kind, topic, profile)
        self.wait(publisher.get_subscription_count, f"a subscriber of {topic}")
        return publisher

    def settle(self):
        sleep(DISCOVERY_SETTLE_S)

    def status(self, text="", meanwhile=lambda: None):
        """The next diagnostic status whose message holds the text."""
        first = len(self.diagnostics)

        def found():
            meanwhile()
            statuses = [array.status[0] for array in self.diagnostics[first:]]
            return next((status for status in statuses if text in status.message), None)

        return self.wait(found, f"the diagnostic {text!r}")

    def call(self, kind, service, **fields):
        client = self.probe.create_client(kind, service)
        self.wait(client.service_is_ready, service)
        future = client.call_async(kind.Request(**fields))
        self.wait(future.done, f"the answer of {service}")
        return future.result()


@contextmanager
def running(executable, parameters=None, remap=None, namespace=None, **options):
    """Start a node, and check at the end that it logged no traceback and stopped cleanly.

    Its TF and diagnostics are moved into its namespace; `namespace="/"` leaves everything global.
    """
    namespace = namespace or f"/test_{os.getpid()}_{next(_numbers)}"
    remap = {"__ns": namespace} | PRIVATE | (remap or {})
    with TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        options |= {"stdout": log, "stderr": subprocess.STDOUT}
        with (
            node_process(executable, parameters, remap, **options) as process,
            open_probe(namespace) as probe,
        ):
            node = Running(process, probe, Path(log.name))
            try:
                yield node
            finally:
                print(node.log())
        assert "Traceback" not in node.log(), node.log()
        assert process.returncode == 0, node.log()


def values(status):
    return {pair.key: pair.value for pair in status.values}


def check_rviz_config(name, node):
    """Each topic of config/NAME is published by the node, with a type and QoS that RViz takes."""
    config = yaml.safe_load((ROOT / "config" / name).read_text())
    assert config["Window Geometry"]["Width"] >= 1280  # else RViz opens with a sliver of a view
    displays = config["Visualization Manager"]
    shown = [each for each in displays["Displays"] if DISPLAY_TYPES[each["Class"]]]
    assert shown
    for display in shown:
        asked = display["Topic"]
        topic = node.probe.resolve_topic_name(asked["Value"])
        (offer,) = node.wait(lambda t=topic: node.probe.get_publishers_info_by_topic(t), topic)
        assert offer.topic_type == DISPLAY_TYPES[display["Class"]]
        profile = QoSProfile(
            depth=asked["Depth"],
            reliability=ReliabilityPolicy[asked["Reliability Policy"].upper().replace(" ", "_")],
            durability=DurabilityPolicy[asked["Durability Policy"].upper().replace(" ", "_")],
        )
        assert qos_check_compatible(offer.qos_profile, profile)[0] != QoSCompatibility.ERROR
