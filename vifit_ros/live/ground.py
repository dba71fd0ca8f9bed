"""The TF frame in which people's places are given."""

from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from rclpy.node import Node
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from reckoning_common.ros import qos
from vifit_ros.core.camera import Camera
from vifit_ros.core.outputs import Frame
from vifit_ros.live.frames import marker_frame
from vifit_ros.recordings.camera_pose import camera_transform


class Ground:
    """Names the frame, and hangs the ground under the camera from its optical frame."""

    def __init__(self, node: Node, odom_frame: str) -> None:
        self._static = node.create_publisher(TFMessage, "/tf_static", qos.TF_STATIC)
        self._odom_frame, self._under_camera = odom_frame, marker_frame(node.get_namespace())
        self._placed: tuple[str, np.ndarray] = ("", np.zeros(3))

    def header(self, frame: Frame, camera: Camera, head: Any) -> Header:
        """Return the header of `frame.people`, given that of the frame's boxes."""
        # Also under a camera that moves: RViz looks on from there.
        mount = np.array([camera.height_m, camera.pitch_rad, camera.roll_rad])
        if head.frame_id != self._placed[0] or abs(mount - self._placed[1]).max() > 0.01:
            self._placed = head.frame_id, mount
            self._static.publish(
                camera_transform(camera, frame.t, self._under_camera, head.frame_id, inverse=True)
            )
        stamp = Time(sec=head.stamp.sec, nanosec=head.stamp.nanosec)
        return Header(stamp=stamp, frame_id=self._odom_frame if frame.pose else self._under_camera)
