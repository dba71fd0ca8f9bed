"""Where the vehicle has been, as a Path for RViz."""

import struct
from math import dist, inf

from nav_msgs.msg import Path
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from formerreckoning_ros.live.messages import POSE, Stamp, seconds
from reckoning_common.ros import qos
from reckoning_common.ros.wire import LITTLE_ENDIAN, STAMP, pack_frames

MAX_POSES = 2000
FIRST_SPACING_M = 0.02
SAMPLE_PERIOD_S = 0.1
PUBLISH_PERIOD_S = 0.25  # Any slower, and the path is seen to end short of the vehicle.
_COUNT = struct.Struct("<I")


class Trail:
    """A Path of bounded size: when full, it keeps every other pose and doubles their spacing."""

    def __init__(self, node: Node, topic: str, frame: str) -> None:
        self._publisher = node.create_publisher(Path, topic, qos.LATEST)
        self._frame = frame
        self._timer = node.create_timer(
            PUBLISH_PERIOD_S, self._publish, clock=Clock(clock_type=ClockType.STEADY_TIME)
        )
        self.clear()

    def clear(self) -> None:
        """Forget it."""
        self._poses: list[tuple[Stamp, tuple[float, ...]]] = []
        self._spacing_m = FIRST_SPACING_M
        self._sampled_s = -inf

    def follow_readers(self) -> None:
        """Call now and then. The timer rests while nobody listens, as each wake-up is dear."""
        if not self._publisher.get_subscription_count():
            self._timer.cancel()
        elif self._timer.is_canceled():
            self._timer.reset()

    def due(self, t: float) -> bool:
        """Whether to `add` the pose of this time. A step back in time clears the trail."""
        if t < self._sampled_s:
            self.clear()
        if t < self._sampled_s + SAMPLE_PERIOD_S:
            return False
        self._sampled_s = t
        return True

    def add(self, stamp: Stamp, pose: tuple[float, ...]) -> None:
        """Append a position and quaternion, unless it is next to the last."""
        if self._poses and dist(pose[:3], self._poses[-1][1][:3]) < self._spacing_m:
            return
        self._poses.append((stamp, pose))
        if len(self._poses) > MAX_POSES:
            del self._poses[1::2]
            self._spacing_m *= 2

    def _publish(self) -> None:
        """Send it, if anyone listens."""
        if not (self._poses and self._publisher.get_subscription_count()):
            return
        data = bytearray(LITTLE_ENDIAN + STAMP.pack(*self._poses[-1][0]))
        data += pack_frames(len(data), self._frame, align=_COUNT.size)
        data += _COUNT.pack(len(self._poses))
        for stamp, pose in self._poses:
            data += STAMP.pack(*stamp)
            data += pack_frames(len(data), self._frame) + POSE.pack(*pose)
        self._publisher.publish(bytes(data))

    def pose_near(self, t: float) -> tuple[float, ...] | None:
        """The pose whose stamp is nearest."""
        nearest = min(self._poses, key=lambda pose: abs(seconds(pose[0]) - t), default=None)
        return nearest[1] if nearest else None
