"""The IMU's mounting as TF gives it."""

from formerreckoning_ros.core.estimate import Mount
from reckoning_common.frames import FrameTree, rpy_of


def mount_from_tree(tree: FrameTree, base_frame: str, imu_frame: str) -> Mount | None:
    """Return the IMU's mounting, if the tree connects the two frames."""
    pose = tree.lookup(base_frame, imu_frame)
    return None if pose is None else Mount(rpy_of(pose), tuple(pose[:3, 3].tolist()))


def mount_advice(tree: FrameTree, base_frame: str, imu_frame: str) -> str:
    """Name the frames that may be meant by one that the tree lacks; empty if there are none."""
    joined = [f for f in sorted(tree.frames()) if tree.lookup(base_frame, f) is not None]
    last = imu_frame.rpartition("/")[2]
    like = [f for f in joined if "imu" in f.lower() or f.rpartition("/")[2] == last]
    mounts = {f: mount_from_tree(tree, base_frame, f) for f in like if f != base_frame}
    if not mounts or tree.lookup(base_frame, imu_frame) is not None:
        return ""
    offers = (f"{f} (rpy {[round(a, 4) + 0.0 for a in m.rpy]})" for f, m in mounts.items() if m)
    return (
        f"TF lacks the IMU's frame {imu_frame!r} but has {', '.join(offers)}; "
        "correct the driver's frame_id, or set imu_mount_rpy"
    )
