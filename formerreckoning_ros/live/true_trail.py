"""The trail of where the vehicle really was, for RViz to draw beside the estimate's."""

import numpy as np
from nav_msgs.msg import Odometry
from rclpy.node import Node
from scipy.spatial.transform import Rotation

from formerreckoning_ros.live.messages import seconds
from formerreckoning_ros.live.trail import Trail


class TrueTrail(Trail):
    """True poses, turned and moved so that the first lies on the estimate. Only for display."""

    def __init__(self, node: Node, topic: str, frame: str, estimated: Trail) -> None:
        super().__init__(node, topic, frame)
        self._estimated = estimated
        self._turn, self._shift = Rotation.identity(), np.zeros(3)

    def take(self, truth: Odometry) -> None:
        """Follow a message of the truth."""
        stamp = truth.header.stamp.sec, truth.header.stamp.nanosec
        p, q = truth.pose.pose.position, truth.pose.pose.orientation
        position, quaternion = np.array([p.x, p.y, p.z]), np.array([q.x, q.y, q.z, q.w])
        usable = np.isfinite([*position, *quaternion]).all() and quaternion.any()
        if not (usable and self.due(seconds(stamp))):
            return
        attitude = Rotation.from_quat(quaternion)
        if not self._poses:
            anchor = self._estimated.pose_near(seconds(stamp))
            if anchor is None:
                return
            yaw = (Rotation.from_quat(anchor[3:]) * attitude.inv()).as_euler("xyz")[2]
            self._turn = Rotation.from_euler("z", yaw)
            self._shift = anchor[:3] - self._turn.apply(position)
        moved = self._turn.apply(position) + self._shift
        self.add(stamp, (*moved, *(self._turn * attitude).as_quat()))
