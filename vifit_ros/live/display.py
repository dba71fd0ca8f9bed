"""What RViz shows: the overlay image and the markers. Neither costs anything while unwatched."""

import math
from array import array
from collections import deque
from time import monotonic
from typing import Any

from builtin_interfaces.msg import Time
from PIL import Image as Picture
from rclpy.node import Node
from rclpy.subscription import Subscription
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from reckoning_common.bags import stamp_seconds
from reckoning_common.ros import qos
from reckoning_common.ros.large_input import as_reliable_as_offered
from vifit_ros.core.camera import Camera
from vifit_ros.core.inputs import CameraPose
from vifit_ros.core.outputs import Frame
from vifit_ros.evaluation.overlay import draw_overlay
from vifit_ros.live.config import NodeConfig
from vifit_ros.live.ground import Ground
from vifit_ros.live.markers import draw_markers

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
MOVED_M, TURNED_RAD = 0.1, 0.03  # Either shifts a person at 3 m by a fifth of their width.


class Display:
    """Publishes `overlay` and `markers`."""

    def __init__(self, node: Node, config: NodeConfig, ground: Ground) -> None:
        self._node, self._config, self._ground = node, config, ground
        self._overlay = node.create_publisher(Image, "overlay", qos.LATEST)
        self._markers = node.create_publisher(MarkerArray, "markers", qos.LATEST)
        self._image_input: Subscription | None = None
        self._images: deque[Image] = deque(maxlen=KEPT_IMAGES)
        self._shown: tuple[Image | None, CameraPose | None] = None, None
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
            ground = self._ground.header(frame, camera, head)
            self._markers.publish(draw_markers(frame, camera, self._config, ground))
        if self._overlay.get_subscription_count():
            picture = draw_overlay(
                frame, camera, self._background(frame), self._config.overlay_size
            )
            image = Image(header=Header(stamp=stamp, frame_id=head.frame_id), encoding="rgb8")
            image.width, image.height, image.step = *picture.size, 3 * picture.width
            image.data = array("B", picture.tobytes())
            self._overlay.publish(image)
        self._rest_until = started + (monotonic() - started) / LARGEST_SHARE

    def _background(self, frame: Frame) -> Picture.Image | None:
        """Return the last image up to the frame's time, or else the oldest that is kept.

        Return none once the camera has moved on from there: the boxes would not fit it.
        """
        if not self._images:
            return None
        earlier = [i for i in self._images if stamp_seconds(i.header.stamp) <= frame.t + 1e-3]
        image, self.warning = earlier[-1] if earlier else self._images[0], ""
        if image is not self._shown[0]:
            self._shown = image, frame.pose
        if _moved(self._shown[1], frame.pose):
            return None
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


def _moved(before: CameraPose | None, now: CameraPose | None) -> bool:
    if before is None or now is None:
        return False
    turn_rad = math.remainder(now.yaw_rad - before.yaw_rad, math.tau)
    return math.hypot(now.x - before.x, now.y - before.y) > MOVED_M or abs(turn_rad) > TURNED_RAD
