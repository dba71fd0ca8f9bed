"""What TF says of the camera: how it is mounted over the ground, and where it has driven."""

import math
from collections.abc import Iterable
from statistics import median
from typing import Any

from reckoning_common.bags import stamp_seconds
from reckoning_common.frames import FrameTree
from vifit_ros.core.inputs import CameraPose
from vifit_ros.recordings.camera_pose import Mount, mount_of, pose_of
from vifit_ros.recordings.config import MessageConfig

POSE_PERIOD_S = 0.019  # Faster TF is thinned to 50 Hz: a base turns too smoothly to need more.
# A new mount restarts the tracks. So one that moves is replaced only when its median over this
# long has changed by more than the height, pitch or roll that follow.
SETTLE_S, MOUNT_CHANGES = 2.0, (0.05, 0.03, 0.03)
DRIVEN_M = 0.5  # A camera that has gone this far is not fixed.


class CameraTf:
    """Follows the chain of frames from the camera's up to `odom_frame`.

    The topmost frame of the chain that comes on /tf is the base, and each of its transforms
    gives a pose. The mount is taken within the robot where it can be, so that neither the base's
    wobble nor the drift of its height changes it.
    """

    def __init__(self, config: MessageConfig) -> None:
        self._odom = config.odom_frame.lstrip("/")
        self._grounds = [name.lstrip("/") for name in config.ground_frames]
        self._tree = FrameTree()
        self._moving: dict[str, float] = {}  # Each frame that came on /tf, and its latest stamp.
        self._camera = self._base = self._ground = ""
        self._chain: list[str] = []
        self._names: list[bytes] = []
        self._ground_drifts = False
        self._posed_t = -math.inf
        self._start: CameraPose | None = None
        self._mounts: list[tuple[float, Mount]] = []
        self._mount_fault = self._odom_fault = ""
        self.mount: Mount | None = None
        self.poses: list[CameraPose] = []  # For the caller to empty.

    def follow(self, camera_frame: str) -> None:
        """Name the camera's optical frame."""
        self._camera = camera_frame.lstrip("/")
        self._survey()

    def add_static(self, transforms: Iterable[Any]) -> None:
        """Take the transforms of a message on /tf_static."""
        self._tree.add_transforms(transforms)
        self._survey()

    def concerns(self, data: bytes) -> bool:
        """Say whether a serialized message on /tf may be worth decoding."""
        return not self._camera or any(name in data for name in self._names)

    def add_moving(self, transforms: Iterable[Any]) -> None:
        """Take the transforms of a message on /tf."""
        relinked = False
        for each in transforms:
            child, t = each.child_frame_id.lstrip("/"), stamp_seconds(each.header.stamp)
            if child == self._base and -POSE_PERIOD_S < t - self._posed_t < POSE_PERIOD_S:
                continue
            before = self._tree.parents.get(child)
            self._tree.add_transforms([each])
            if (link := self._tree.parents.get(child)) is not before and link:
                relinked |= not before or child not in self._moving or before[0] != link[0]
                self._moving[child] = t
        if relinked:
            self._survey()
        else:
            self._add_pose()

    def warnings(self) -> list[str]:
        """Say which part of TF goes unused, and why."""
        return [fault for fault in (self._mount_fault, self._odom_fault) if fault]

    def _above(self, frame: str) -> list[str]:
        """Return a frame and those above it, up to the root or to just under `odom_frame`."""
        chain = []
        while frame and frame != self._odom and frame not in chain:
            chain.append(frame)
            frame = self._tree.parents.get(frame, ("",))[0]
        return chain

    def _survey(self) -> None:
        """Find the base and the ground anew, as the tree has changed."""
        chain = self._above(self._camera)
        base = next((frame for frame in reversed(chain) if frame in self._moving), "")
        unchanged = chain == self._chain and base == self._base
        self._chain, self._base = chain, base
        self._names = [name.encode() for name in chain]
        on_robot = [ground for ground in self._grounds if base in self._above(ground)]
        if base and self._tree.parents[base][0] == self._odom:
            on_robot.append(base)
        # Where the height drifts, the first that was found stands.
        if not (unchanged and self._ground_drifts) or set(on_robot) - {base}:
            self._choose_ground([*on_robot, *self._grounds, *([self._odom] if base else [])])
        self._ground_drifts = bool(base) and self._ground not in on_robot
        self._add_pose()

    def _choose_ground(self, candidates: list[str]) -> None:
        before, self._ground, self._mount_fault = self._ground, "", ""
        for ground in candidates:
            if (pose := self._tree.lookup(ground, self._camera)) is None:
                continue
            if mount := mount_of(pose):
                self._ground, self._mount_fault = ground, ""
                if ground != before or not self.mount or not self._base:
                    self.mount, self._mounts = mount, []
                return
            self._mount_fault = (
                f"TF {ground} -> {self._camera} is not that of an optical frame (z ahead) "
                "above the ground; the camera's height and pitch are estimated instead"
            )
        self.mount = None

    def _add_pose(self) -> None:
        t = self._moving.get(self._base, self._posed_t)
        if t == self._posed_t:
            return
        if (in_odom := self._tree.lookup(self._odom, self._camera)) is not None:
            self.poses.append(pose_of(t, in_odom))
            self._odom_fault = ""
        elif (in_root := self._tree.lookup(self._chain[-1], self._camera)) is not None:
            self._notice_driving(pose_of(t, in_root))
        self._posed_t = t
        self._watch_mount(t)

    def _notice_driving(self, pose: CameraPose) -> None:
        self._start = start = self._start or pose
        if math.hypot(pose.x - start.x, pose.y - start.y) > DRIVEN_M:
            self._odom_fault = (
                f"the camera moves in the TF frame {self._chain[-1]}, but is taken to be fixed, "
                f"as TF does not join it to {self._odom}; set odom_frame"
            )

    def _watch_mount(self, t: float) -> None:
        pose = self._tree.lookup(self._ground, self._camera) if self._ground else None
        if pose is None or self.mount is None:
            return
        if self._ground_drifts:
            pose[2, 3] = self.mount.height_m
        if mount := mount_of(pose):
            self._mounts.append((t, mount))
        if self._mounts and not 0 <= t - self._mounts[0][0] < SETTLE_S:
            usual = Mount(*map(median, zip(*(each for _, each in self._mounts), strict=True)))
            self._mounts = []
            changes = zip(usual, self.mount, MOUNT_CHANGES, strict=True)
            if any(abs(new - old) > least for new, old, least in changes):
                self.mount = usual
