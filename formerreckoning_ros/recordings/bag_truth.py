"""Truth in a bag: Odometry, PoseStamped, PoseWithCovarianceStamped, NavSatFix or TF."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from formerreckoning_ros.recordings.geodesy import east_north_up, is_fix
from formerreckoning_ros.recordings.ordering import stream_in_order
from formerreckoning_ros.recordings.recording import CHUNK_SAMPLES, Truth, truth_rows
from reckoning_common.bags import BagReader, Topic, read_packed, stamp_seconds
from reckoning_common.errors import ReckoningError
from reckoning_common.frames import FrameTree
from reckoning_common.logs.spool import Spool

TF_TYPE = "tf2_msgs/msg/TFMessage"
FIX_TYPE = "sensor_msgs/msg/NavSatFix"
ODOMETRY_TYPE = "nav_msgs/msg/Odometry"
# For each type, the float64s from its pose to its end.
POSE_FLOATS = {
    ODOMETRY_TYPE: 85,
    "geometry_msgs/msg/PoseWithCovarianceStamped": 43,
    "geometry_msgs/msg/PoseStamped": 7,
    "geometry_msgs/msg/TransformStamped": 7,
}
# A variance this large says that the quantity is unknown; robots' own drivers use 1e6 and more.
UNKNOWN_VARIANCE = 1e6
POSITION_VARIANCE, ATTITUDE_VARIANCE = 7, 42
LINEAR_VELOCITY, VELOCITY_VARIANCE = slice(43, 46), 49
POSES_A_BLOCK = 1024  # few, because --init truth reads only the first block
MOVING_MPS = 0.05
_TRUTH_NAME = re.compile(r"truth|mocap|vicon|optitrack|(^|[/_])gt($|[/_])", re.I)


def find_truth(bag: BagReader, asked: str | None) -> Topic | str | None:
    """Return the topic or the TF frame with the truth.

    Unasked, only a topic whose name says so, or the only GNSS topic, is taken: wheel odometry and
    goals have the same types as truth does.
    """
    if asked and asked.startswith("tf:"):
        return asked.removeprefix("tf:").strip("/")
    if asked and asked.strip("/") == "tf":
        raise ReckoningError("--truth: name the fixed frame of TF, as in tf:map")
    if asked:
        return bag.find_topic(*POSE_FLOATS, FIX_TYPE, name=asked)
    named = [t for t in bag.topics_of(*POSE_FLOATS, FIX_TYPE) if _TRUTH_NAME.search(t.name)]
    found = named or bag.topics_of(FIX_TYPE)
    return found[0] if len(found) == 1 else None


def stream_bag_truth(
    path: Path, source: Topic | str, tree: FrameTree, base_frame: str
) -> Iterator[Truth]:
    """Yield consecutive parts of the truth."""
    with BagReader(path) as bag:
        if isinstance(source, str):
            blocks = _tf_rows(bag, source, base_frame, tree)
        elif source.type == FIX_TYPE:
            blocks = _fix_rows(bag, source)
        else:
            blocks = _pose_rows(bag, source, tree, base_frame)
        ordered = stream_in_order(blocks, f"{path} (truth)", required=4, hold=POSES_A_BLOCK // 2)
        yield from map(Truth.from_rows, ordered)


def truth_offset(
    bag: BagReader, source: Topic | str | None, tree: FrameTree, base_frame: str
) -> np.ndarray | None:
    """Return where TF puts a GNSS antenna, or an Odometry's child frame, in the vehicle."""
    if not isinstance(source, Topic):
        return None
    _, _, first = next(bag.messages([source.name]))
    frame = (
        first.header.frame_id if source.type == FIX_TYPE else getattr(first, "child_frame_id", "")
    )
    pose = tree.lookup(base_frame, frame)
    return pose[:3, 3] if pose is not None and pose[:3, 3].any() else None


def read_bag_poses(path: Path, name: str | None) -> Iterator[Truth]:
    """Yield the poses on a topic: by default `odom` in any namespace, or the only Odometry."""
    with BagReader(path) as bag:
        poses_on = [t.name for t in bag.topics_of(*POSE_FLOATS)]
        ours = [each for each in poses_on if re.search(r"(?<!/wheel)/odom$", f"/{each}")]
        name = name or ("/odom" if "/odom" in ours else ours[0] if len(ours) == 1 else None)
        types = POSE_FLOATS if name else [ODOMETRY_TYPE]
        topic = bag.find_topic(*types, name=name, option=f"{path}:/topic")
    parts = stream_bag_truth(path, topic, FrameTree(), "base_link")
    if (first := next(parts, None)) is None:
        raise ReckoningError(f"{path}: {topic.name} holds no finite pose")
    yield first
    yield from parts


def _pose_rows(bag: BagReader, topic: Topic, tree: FrameTree, base: str) -> Iterator[np.ndarray]:
    for block in read_packed(bag, topic.name, POSE_FLOATS[topic.type], POSES_A_BLOCK):
        sound = np.isfinite(block.values[:, :7]).all(axis=1)
        if block.values.shape[1] > POSITION_VARIANCE:  # a twist may come with an empty pose
            sound &= block.values[:, :3].any(axis=1) | (
                block.values[:, POSITION_VARIANCE] < UNKNOWN_VARIANCE
            )
        t, values = block.stamp_s[sound], block.values[sound]
        position, quaternion = values[:, :3], values[:, 3:7]
        unknown = values.shape[1] > 7 and (values[:, ATTITUDE_VARIANCE] >= UNKNOWN_VARIANCE).all()
        placeholder = unknown and (quaternion == (0, 0, 0, 1)).all()
        if placeholder or not len(t) or (np.linalg.norm(quaternion, axis=1) < 0.5).any():
            yield truth_rows(t, position)
            continue
        rotation, velocity = Rotation.from_quat(quaternion), None
        child_from_base = tree.lookup(getattr(block.first, "child_frame_id", ""), base)
        if child_from_base is not None and not np.allclose(child_from_base, np.eye(4)):
            position = position + rotation.apply(child_from_base[:3, 3])
            rotation = rotation * Rotation.from_matrix(child_from_base[:3, :3])
        elif (
            topic.type == ODOMETRY_TYPE and (values[:, VELOCITY_VARIANCE] < UNKNOWN_VARIANCE).all()
        ):
            velocity = rotation.apply(values[:, LINEAR_VELOCITY])
            velocity = velocity if _explains(velocity, t, position) else None
        yield truth_rows(t, position, rotation.as_quat(), velocity)


def _explains(velocity: np.ndarray, t: np.ndarray, position: np.ndarray) -> bool:
    """Check a twist against the path: some are left empty, and Gazebo's is in the world's axes."""
    each_second = np.unique(np.floor(t), return_index=True)[1]
    integral = np.cumsum(velocity * np.diff(t, prepend=t[0])[:, None], axis=0)
    claimed, moved = (np.diff(path[each_second], axis=0) for path in (integral, position))
    size_m = np.maximum(np.linalg.norm(claimed, axis=1), np.linalg.norm(moved, axis=1))
    moving = size_m > MOVING_MPS
    agrees = np.linalg.norm(claimed - moved, axis=1)[moving] < 0.3 * size_m[moving]
    return bool(2 * agrees.sum() >= moving.sum())


def _fix_rows(bag: BagReader, topic: Topic) -> Iterator[np.ndarray]:
    """Yield metres east, north and up from the first fix."""
    fixes = (
        (stamp_seconds(fix.header.stamp), fix.latitude, fix.longitude, fix.altitude)
        for _, _, fix in bag.messages([topic.name])
        if fix.status.status >= 0
    )
    origin = None
    while block := list(islice(fixes, CHUNK_SAMPLES)):
        rows = np.array(block)
        if len(rows := rows[is_fix(rows[:, 1:])]):
            origin = rows[0, 1:] if origin is None else origin
            yield truth_rows(rows[:, 0], east_north_up(rows[:, 1:], origin))


def _tf_rows(bag: BagReader, fixed: str, base: str, tree: FrameTree) -> Iterator[np.ndarray]:
    """Chain the transforms from a fixed frame down to the vehicle, at the lowest one's stamps."""
    parents = {child: parent for child, (parent, _) in tree.parents.items()}
    moving: dict[str, Spool] = defaultdict(Spool)
    topics = [t.name for t in bag.topics_of(TF_TYPE) if not t.name.endswith("tf_static")]
    transforms = (each for _, _, message in bag.messages(topics) for each in message.transforms)
    while batch := list(islice(transforms, CHUNK_SAMPLES)):
        poses: dict[str, list[tuple[float, ...]]] = defaultdict(list)
        for each in batch:
            p, q, child = each.transform.translation, each.transform.rotation, each.child_frame_id
            parents[child.lstrip("/")] = each.header.frame_id.lstrip("/")
            stamp = stamp_seconds(each.header.stamp)
            poses[child.lstrip("/")].append((stamp, p.x, p.y, p.z, q.x, q.y, q.z, q.w))
        for child, rows in zip(poses, map(np.array, poses.values()), strict=True):
            moving[child].append(rows[np.abs(rows[:, 4:]).max(axis=1) > 0.1])
    chain = [base]
    while chain[-1] != fixed and chain[-1] in parents and len(chain) <= len(parents):
        chain.append(parents[chain[-1]])
    links = {frame: moving[frame].in_order("TF") for frame in chain[:-1] if frame in moving}
    if chain[-1] != fixed or not links or not all(links.values()):
        raise ReckoningError(
            f"{bag.path}: TF has no moving chain from {fixed} to {base}; "
            f"above {base} it has {', '.join(chain[1:]) or 'nothing'}"
        )
    since_s = max(link.rows(0, 1)[0, 0] for link in links.values())
    for t in (block[:, 0] for block in next(iter(links.values()))):
        position, rotation = np.zeros((len(t), 3)), Rotation.identity(len(t))
        for frame in chain[:-1]:
            if frame in links:
                shift, turn = _interpolate(links[frame].around(t), t)
            else:
                pose = tree.parents[frame][1]
                shift, turn = pose[:3, 3], Rotation.from_matrix(pose[:3, :3])
            position, rotation = turn.apply(position) + shift, turn * rotation
        yield truth_rows(t, position, rotation.as_quat())[t >= since_s]


def _interpolate(poses: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, Rotation]:
    if len(poses) == 1:
        return poses[0, 1:4], Rotation.from_quat(poses[0, 4:])
    stamps = poses[:, 0]
    shift = np.column_stack([np.interp(t, stamps, axis) for axis in poses[:, 1:4].T])
    return shift, Slerp(stamps, Rotation.from_quat(poses[:, 4:]))(t.clip(stamps[0], stamps[-1]))
