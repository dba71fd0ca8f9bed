"""A tree of fixed frames, as /tf_static describes it. No ROS."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

MAX_FRAMES = 4096  # far beyond any robot; bounds a publisher that keeps inventing names


class FrameTree:
    """Each frame's pose in its one parent. A leading slash, as ROS 1 wrote it, is ignored."""

    def __init__(self) -> None:
        self.parents: dict[str, tuple[str, np.ndarray]] = {}

    def __contains__(self, frame: str) -> bool:
        return frame.lstrip("/") in self.frames()

    def frames(self) -> set[str]:
        """Return every frame's name."""
        return {*self.parents, *(parent for parent, _ in self.parents.values())}

    def add(
        self, parent: str, child: str, xyz: Sequence[float], quaternion: Sequence[float]
    ) -> None:
        """Set a frame's pose in its parent. Like tf2, drop what is not a rigid transform."""
        parent, child = parent.lstrip("/"), child.lstrip("/")
        length = math.hypot(*quaternion)
        sound = abs(length - 1) < 0.01 and all(map(math.isfinite, xyz)) and parent != child
        if sound and (child in self.parents or len(self.parents) < MAX_FRAMES):
            x, y, z, w = (value / length for value in quaternion)
            cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
            pose = np.eye(4)
            pose[:3, :3] += 2 * w * cross + 2 * cross @ cross
            pose[:3, 3] = xyz
            self.parents[child] = parent, pose

    def add_transforms(self, transforms: Iterable[Any]) -> None:
        """Add the `transforms` of a TFMessage."""
        for each in transforms:
            p, q = each.transform.translation, each.transform.rotation
            self.add(
                each.header.frame_id, each.child_frame_id, (p.x, p.y, p.z), (q.x, q.y, q.z, q.w)
            )

    def lookup(self, base: str, frame: str) -> np.ndarray | None:
        """Return the 4x4 pose of `frame` in `base`, or None if they are not connected."""
        above_base = self.ancestors(base.lstrip("/"))
        for ancestor, ancestor_from_frame in self.ancestors(frame.lstrip("/")).items():
            if ancestor in above_base:
                return np.asarray(np.linalg.solve(above_base[ancestor], ancestor_from_frame))
        return None

    def ancestors(self, frame: str) -> dict[str, np.ndarray]:
        """Return a frame's pose in itself and in each frame above it."""
        poses, pose = {}, np.eye(4)
        while frame not in poses:
            poses[frame] = pose
            if frame in self.parents:
                frame, step = self.parents[frame]
                pose = step @ pose
        return poses


def rpy_of(rotation: np.ndarray) -> tuple[float, float, float]:
    """Return a rotation matrix's roll, pitch and yaw, as URDF means them (R = Rz Ry Rx)."""
    level = math.hypot(rotation[0, 0], rotation[1, 0])
    pitch = math.atan2(-rotation[2, 0], level)
    if level < 1e-9:  # x points straight up or down, where roll and yaw are the same turn
        return math.atan2(-rotation[1, 2], rotation[1, 1]), pitch, 0.0
    roll = math.atan2(rotation[2, 1], rotation[2, 2])
    return roll, pitch, math.atan2(rotation[1, 0], rotation[0, 0])
