"""What RViz shows: the overlay image and the markers. Neither costs anything while unwatched."""

from array import array
from collections import deque
from time import monotonic
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from PIL import Image as Picture
from rclpy.node import Node
from rclpy.subscription import Subscription
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from reckoning_common.bags import stamp_seconds
from reckoning_common.ros import qos
from reckoning_common.ros.large_input import as_reliable_as_offered
from vifit_ros.core.camera import Camera
from vifit_ros.core.outputs import Frame
from vifit_ros.evaluation.overlay import draw_overlay
from vifit_ros.live.config import NodeConfig
from vifit_ros.live.frames import marker_frame
from vifit_ros.live.markers import draw_markers
from vifit_ros.recordings.camera_pose import camera_transform

# For each sensor_msgs encoding, Pillow's mode and raw layout.
LAYOUTS = {
    "rgb8": ("RGB", "RGB"),
    "bgr8": ("RGB", "BGR"),
    "rgba8": ("RGB", "RGBX"),
    "bgra8": ("RGB", "BGRX"),
    "mono8": ("L", "L"),
}
# A frame comes out later than its image came in: by the detector's delay, or by max_wait.
KEPT_IMAGES = 16
# Drawing may take this share of the node's time; past it, frames go undrawn instead of late.
LARGEST_SHARE = 0.3


class Display:
    """Publishes `overlay` and `markers`, and the transform that places the markers."""

    def __init__(self, node: Node, config: NodeConfig) -> None:
        self._node, self._config = node, config
        self._overlay = node.create_publisher(Image, "overlay", qos.LATEST)
        self._markers = node.create_publisher(MarkerArray, "markers", qos.LATEST)
        self._static = node.create_publisher(TFMessage, "/tf_static", qos.TF_STATIC)
        self._ground_frame = marker_frame(node.get_namespace())
        self._placed: tuple[str, np.ndarray] = ("", np.zeros(3))
        self._image_input: Subscription | None = None
        self._images: deque[Image] = deque(maxlen=KEPT_IMAGES)
        self._rest_until = 0.0
        self.warning = ""

    def follow_watchers(self) -> None:
        """Subscribe to `image` only while the overlay is watched: video is what ViFiT saves."""
        watched = self._overlay.get_subscription_count() > 0
        if watched and self._image_input is None:
            self._image_input = self._node.create_subscription(
                Image, "image", lambda image: self._images.append(image), qos.IMAGES
            )
        elif not watched and self._image_input is not None:
            self._node.destroy_subscription(self._image_input)
            self._image_input, self.warning = None, ""
            self._images.clear()
        if self._image_input is not None:
            self._image_input = as_reliable_as_offered(self._node, self._image_input)

    def wanted(self) -> bool:
        """Say whether someone watches, and there is time to draw."""
        watchers = self._overlay.get_subscription_count() + self._markers.get_subscription_count()
        return bool(watchers) and monotonic() >= self._rest_until

    def show(self, frame: Frame, camera: Camera, head: Any) -> None:
        """Draw a frame for whoever is subscribed."""
        started = monotonic()
        stamp = Time(sec=head.stamp.sec, nanosec=head.stamp.nanosec)
        if self._markers.get_subscription_count():
            self._place_ground(frame.t, camera, head.frame_id)
            ground = Header(stamp=stamp, frame_id=self._ground_frame)
            self._markers.publish(
                draw_markers(frame, camera, self._config.access_point_xyz, ground)
            )
        if self._overlay.get_subscription_count():
            picture = draw_overlay(
                frame, camera, self._background(frame.t), self._config.overlay_size
            )
            image = Image(header=Header(stamp=stamp, frame_id=head.frame_id), encoding="rgb8")
            image.width, image.height, image.step = *picture.size, 3 * picture.width
            image.data = array("B", picture.tobytes())
            self._overlay.publish(image)
        self._rest_until = started + (monotonic() - started) / LARGEST_SHARE

    def _place_ground(self, t: float, camera: Camera, optical_frame: str) -> None:
        pose = np.array([camera.height_m, camera.pitch_rad, camera.roll_rad])
        if optical_frame != self._placed[0] or abs(pose - self._placed[1]).max() > 0.01:
            self._placed = optical_frame, pose
            transform = camera_transform(camera, t, self._ground_frame, optical_frame, inverse=True)
            self._static.publish(transform)

    def _background(self, t: float) -> Picture.Image | None:
        """Return the last image up to the frame's time, or else the oldest that is kept."""
        earlier = [each for each in self._images if stamp_seconds(each.header.stamp) <= t + 1e-3]
        if not self._images:
            return None
        image, self.warning = earlier[-1] if earlier else self._images[0], ""
        try:
            mode, layout = LAYOUTS[image.encoding]
            size = (image.width, image.height)
            if not 0 < image.width * image.height <= len(image.data):
                raise ValueError
            return Picture.frombytes(mode, size, image.data, "raw", layout, image.step)
        except (KeyError, ValueError):
            self.warning = (
                f"the overlay cannot show a {image.width}x{image.height} "
                f"{image.encoding!r} image of {len(image.data)} bytes; "
                f"it reads {', '.join(LAYOUTS)}"
            )
            return None
