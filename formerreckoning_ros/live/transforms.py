"""The node's dealings with TF: the IMU's mounting in, the pose out, and rival publishers."""

from collections.abc import Callable
from time import monotonic

import numpy as np
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from rclpy.subscription import Subscription
from tf2_msgs.msg import TFMessage

from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimate import Mount
from formerreckoning_ros.core.tf_mount import mount_advice, mount_from_tree
from formerreckoning_ros.live.messages import Stamp, TransformWriter
from reckoning_common.frames import FrameTree
from reckoning_common.ros import qos

# Reading /tf all the time would double the node's cost, so it is sampled: whenever the number of
# its publishers changes, and for a moment each minute.
LISTEN_S, LISTEN_EVERY_S = 2.0, 60.0


class Transforms:
    """Keeps the tree of fixed frames, and calls `changed` when it learns of one."""

    def __init__(self, node: Node, config: Config, changed: Callable[[None], None]) -> None:
        self._node, self._config, self._changed = node, config, changed
        self._tree = FrameTree()
        self._publisher = None
        if config.publish_tf:
            self._publisher = node.create_publisher(TFMessage, "/tf", qos.TF)
            self._send = self._publisher.handle.publish_raw
        node.create_subscription(TFMessage, "/tf_static", self._take_static, qos.TF_STATIC)
        self.child_frame = config.base_link_frame
        self._listener: Subscription | None = None
        self._own_messages: set[bytes] = set()
        self._listened_at, self._other_publishers = -np.inf, 0
        self._needs_mount = False
        self._rival = self._rival_heard = ""

    def mount(self, imu_frame: str) -> Mount | None:
        """The IMU's mounting, if TF has told it."""
        mount = mount_from_tree(self._tree, self._config.base_link_frame, imu_frame)
        self._needs_mount = mount is None and self._config.imu_mount_rpy is None
        return mount

    def doubts(self, imu_frame: str) -> list[str]:
        """Warn if the mounting is a guess, though TF seems to hold it under another name."""
        base_frame = self._config.base_link_frame
        advice = mount_advice(self._tree, base_frame, imu_frame) if self._needs_mount else ""
        return [advice] if advice else []

    def publish(self, stamp: Stamp, pose: bytes) -> None:
        """Place base_link in odom."""
        if self._publisher is None:
            return
        if self._to_child is not None:
            pose = self._to_child(pose)
        message = self._writer.write(stamp, pose)
        if self._listener is not None:
            self._own_messages.add(message)
        self._send(message)

    def check(self) -> list[str]:
        """Call each second. Returns what is wrong with the tree."""
        others = self._node.count_publishers(self._node.resolve_topic_name("/tf"))
        others -= self._publisher is not None
        since_s = monotonic() - self._listened_at
        if self._listener is not None and since_s > LISTEN_S:
            self._node.destroy_subscription(self._listener)
            self._listener, self._rival = None, self._rival_heard
            self._own_messages.clear()
        elif self._listener is None:
            due = others != self._other_publishers or self._rival or since_s > LISTEN_EVERY_S
            if due and others and (self._publisher is not None or self._needs_mount):
                self._listener = self._node.create_subscription(
                    TFMessage, "/tf", self._take_dynamic, qos.SAMPLED, raw=True
                )
                self._listened_at, self._rival_heard = monotonic(), ""
            self._other_publishers = others
        self._rival = self._rival if others else ""
        return self._faults()

    def _faults(self) -> list[str]:
        if self._publisher is None:
            return []
        child = self._fixed_chain()[-1]
        fixed_parent = self._tree.parents.get(child, ("",))[0]
        parent = self._rival or self._rival_heard if self._other_publishers else ""
        if not (parent or fixed_parent):
            return []
        return [
            f"another node also publishes {parent or fixed_parent} -> {child}, and a "
            "frame has one parent: turn its TF off, or set publish_tf to false"
        ]

    def choose_child_frame(self) -> None:
        """Where base_link has fixed parents, such as base_footprint, publish the topmost.

        Publishing base_link itself would give it a second parent and break the tree.
        """
        config, chain = self._config, self._fixed_chain()
        self.child_frame = chain[-1]
        self._writer = TransformWriter(config.odom_frame, chain[-1], config.transform_time_offset)
        self._to_child: Callable[[bytes], bytes] | None = None
        if len(chain) > 1 and (pose := self._tree.lookup(chain[0], chain[-1])) is not None:
            from formerreckoning_ros.live import poses  # numba, which is loaded by now

            self._to_child = poses.followed_by(pose)

    def _fixed_chain(self) -> list[str]:
        """base_link and its fixed parents, upwards, short of odom."""
        chain = [self._config.base_link_frame]
        while (above := self._tree.parents.get(chain[-1])) and above[0] not in (
            self._config.odom_frame,
            *chain,
        ):
            chain.append(above[0])
        return chain

    def _take_static(self, message: TFMessage) -> None:
        self._tree.add_transforms(message.transforms)
        self._changed(None)

    def _take_dynamic(self, data: bytes) -> None:
        # Messages still come after destroy_subscription, when the node's own are no longer known.
        if self._listener is None or data in self._own_messages:
            return
        for each in deserialize_message(data, TFMessage).transforms:
            parent, child = each.header.frame_id.lstrip("/"), each.child_frame_id.lstrip("/")
            if child in (self.child_frame, self._config.base_link_frame):
                self._rival_heard = parent
            elif self._needs_mount and self._config.odom_frame not in (parent, child):
                # Some drivers send their fixed mounting on /tf.
                self._tree.add_transforms([each])
                self._changed(None)
