"""People as obstacles for Nav2. Costs nothing while nobody subscribes."""

from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from sensor_msgs_py.point_cloud2 import create_cloud_xyz32

from reckoning_common.ros import qos
from vifit_ros.core.camera import Camera
from vifit_ros.core.outputs import Frame
from vifit_ros.live.config import NodeConfig
from vifit_ros.live.footprints import clearing_ring, footprints
from vifit_ros.live.ground import Ground


class People:
    """Publishes `people`, and `people/clearing`, with which a costmap erases the last `people`."""

    def __init__(self, node: Node, config: NodeConfig, ground: Ground) -> None:
        self._config, self._ground = config, ground
        self._marking = node.create_publisher(PointCloud2, "people", qos.LATEST)
        self._clearing = node.create_publisher(PointCloud2, "people/clearing", qos.LATEST)

    def wanted(self) -> bool:
        """Say whether anyone subscribes."""
        return bool(self._marking.get_subscription_count() or self._clears())

    def publish(self, frame: Frame, camera: Camera, head: Any) -> None:
        """Publish a frame's people; an empty cloud says that there are none."""
        header = self._ground.header(frame, camera, head)
        self._marking.publish(create_cloud_xyz32(header, footprints(frame, self._config)))
        if self._clears():
            self._clearing.publish(create_cloud_xyz32(header, clearing_ring(frame)))

    def _clears(self) -> bool:
        return bool(self._clearing.get_subscription_count())
