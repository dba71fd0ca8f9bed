"""The IMU's mounting as TF gives it."""

from formerreckoning_ros.core.estimate import Mount
from reckoning_common.frames import FrameTree, rpy_of


def mount_from_tree(tree: FrameTree, base_frame: str, imu_frame: str) -> Mount | None:
    """Return the IMU's mounting, if the tree connects the two frames."""
    pose = tree.lookup(base_frame, imu_frame)
    return None if pose is None else Mount(rpy_of(pose), tuple(pose[:3, 3].tolist()))
