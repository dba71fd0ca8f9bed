"""Drives in ROS 1 and ROS 2 bags: the IMU, the wheels, the commands and the mounting."""

import logging
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from formerreckoning_ros.core.estimate import POSE_AT, Fault, Mount, twist_rows, yaw_of
from formerreckoning_ros.core.tf_mount import mount_advice, mount_from_tree
from formerreckoning_ros.recordings.bag_truth import (
    ODOMETRY_TYPE,
    POSE_FLOATS,
    TF_TYPE,
    find_truth,
    stream_bag_truth,
    truth_offset,
)
from formerreckoning_ros.recordings.options import ReadOptions
from formerreckoning_ros.recordings.ordering import pace_fault, stream_imu, stream_in_order
from formerreckoning_ros.recordings.recording import (
    CHUNK_SAMPLES,
    Chunk,
    DueRows,
    Recording,
    Truth,
    chunked,
)
from reckoning_common.bags import BagReader, PackedBlock, Topic, read_packed
from reckoning_common.errors import ReckoningError
from reckoning_common.frames import FrameTree

IMU_TYPE = "sensor_msgs/msg/Imu"
# sensor_msgs/Imu ends with the angular velocity, the acceleration, and a 3x3 covariance after each.
IMU_FLOATS = 24
IMU_COLUMNS = [0, 1, 2, 12, 13, 14]
# For each type of wheel message, the float64s from its twist to its end.
TWIST_FLOATS = {
    "nav_msgs/msg/Odometry": 42,
    "geometry_msgs/msg/TwistWithCovarianceStamped": 42,
    "geometry_msgs/msg/TwistStamped": 6,
}
TWIST_COLUMNS = [0, 5, 1]  # forward speed, yaw rate, side speed
COMMAND_TYPES = ("geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped")
BASE_NAMES = ("base_link", "base_footprint")
TF_MESSAGES_SEARCHED = 500  # ROS 1 repeats its fixed transforms on /tf, ten times a second

log = logging.getLogger(__name__)


class OtherClockError(ReckoningError):
    """The wheels' stamps never meet the IMU's."""


def open_bag(path: Path, name: str, options: ReadOptions) -> Recording:
    """Find the topics and the mounting now; the messages stream later."""
    with BagReader(path) as bag:
        imu = bag.find_topic(IMU_TYPE, name=options.imu_topic, option="--imu-topic")
        command = _twist_topic(bag, options.command_topic, *COMMAND_TYPES)
        wheel = _twist_topic(bag, options.wheel_topic, *TWIST_FLOATS)
        block = next(read_packed(bag, imu.name, IMU_FLOATS))
        _require_both_sensors(path, imu, block.first)
        frame = block.first.header.frame_id
        tree = _fixed_frames(bag, options.base_frame, frame)
        truth = find_truth(bag, options.truth)
        offset = truth_offset(bag, truth, tree, options.base_frame)
        stamp_fault = _broken_stamps(block)
        simulated = "/clock" in bag.topics
    if not (stamp_fault or simulated) and (pace := pace_fault(block.stamp_s, block.recorded_s)):
        log.warning("%s: %s: %s", path, imu.name, pace)
        stamp_fault = pace
    mount = _mount(path, tree, options.base_frame, frame)

    def logged() -> Iterator[np.ndarray]:
        return _rows(path, imu.name, IMU_FLOATS, IMU_COLUMNS)

    def chunks() -> Iterator[Chunk]:
        wheels = _wheel_rows(path, wheel) if wheel else ()
        ordered = DueRows(stream_in_order(wheels, f"{path} {options.wheel_topic}", required=2))
        parts = chunked(stream_imu(logged(), f"{path} {imu.name}"), ordered)
        return _on_one_clock(parts, path, wheel) if wheel else parts

    def commands() -> Iterator[np.ndarray]:
        rows = _command_rows(path, command, imu) if command else ()
        return map(twist_rows, stream_in_order(rows, f"{path} {options.command_topic}", required=2))

    def truth_parts() -> Iterator[Truth]:
        return stream_bag_truth(path, truth, tree, options.base_frame) if truth else iter(())

    return Recording(
        name,
        chunks,
        cache(lambda: Truth.joined(list(truth_parts()))),
        mount,
        samples=imu.count,
        imu_frame=frame,
        logged=logged,
        truth_parts=truth_parts,
        commands=commands,
        truth_offset=offset,
        mount_advice="" if mount else mount_advice(tree, options.base_frame, frame),
        stamp_fault=stamp_fault,
    )


def _twist_topic(bag: BagReader, name: str | None, *types: str) -> Topic | None:
    """A topic that was recorded but stayed silent is done without, as it is live."""
    named = bag.topics.get(f"/{name.strip('/')}") if name else None
    if named and not named.count:
        log.warning("%s: %s is silent; carrying on without it", bag.path, named.name)
        return None
    return bag.find_topic(*types, name=name) if name else None


def _broken_stamps(block: PackedBlock) -> Fault | None:
    if block.overflowed:
        return Fault("the driver puts a second or more into the stamps' nanosec", is_error=True)
    return None if block.stamp_s.any() else Fault("the driver leaves zero stamps", is_error=True)


def _require_both_sensors(path: Path, topic: Topic, message: object) -> None:
    for field in ("angular_velocity", "linear_acceleration"):
        vector, covariance = getattr(message, field), getattr(message, f"{field}_covariance")
        if covariance[0] == -1 and not (vector.x or vector.y or vector.z):
            raise ReckoningError(f"{path}: {topic.name} has no {field}; both sensors are needed")


def _fixed_frames(bag: BagReader, base_frame: str, imu_frame: str) -> FrameTree:
    tree = FrameTree()
    topics = [topic.name for topic in bag.topics_of(TF_TYPE)]
    static = [name for name in topics if name.endswith("tf_static")]
    for _, _, message in islice(bag.messages(static), TF_MESSAGES_SEARCHED):
        tree.add_transforms(message.transforms)
    if tree.lookup(base_frame, imu_frame) is None:
        others = bag.messages([name for name in topics if name not in static])
        for _, _, message in islice(others, TF_MESSAGES_SEARCHED):
            transforms = message.transforms
            tree.add_transforms(t for t in transforms if t.child_frame_id.strip("/") != base_frame)
    return tree


def _mount(path: Path, tree: FrameTree, base_frame: str, imu_frame: str) -> Mount | None:
    mount = mount_from_tree(tree, base_frame, imu_frame)
    if mount is None and imu_frame in tree:
        # A namespaced robot, or one whose only base frame is the footprint.
        bases = [f for f in sorted(tree.frames(), reverse=True) if f.endswith(BASE_NAMES)]
        for base in bases:
            if mount := mount_from_tree(tree, base, imu_frame):
                log.warning("%s: TF has no %s, so %s stands in for it", path, base_frame, base)
                break
    return mount


def _rows(
    path: Path, topic: str, floats: int, columns: list[int] | slice = slice(None)
) -> Iterator[np.ndarray]:
    with BagReader(path) as bag:
        broken, frame = None, None
        for block in read_packed(bag, topic, floats):
            if frame is None and (broken := _broken_stamps(block)):
                log.warning("%s: %s: %s; the recorder's times are used", path, topic, broken)
            stamps = block.recorded_s if broken else block.stamp_s
            frame = block.frame_ids[0] if frame is None else frame
            ours = np.char.lstrip(block.frame_ids, b"/") == frame.lstrip(b"/")
            if not ours.all():
                name = frame.decode(errors="replace")
                log.warning("%s: sensors share %s; only the frame %r is read", path, topic, name)
            yield np.column_stack([stamps, block.values[:, columns]])[ours]


def _wheel_rows(path: Path, topic: Topic) -> Iterator[np.ndarray]:
    has_pose = topic.type == ODOMETRY_TYPE
    floats = TWIST_FLOATS[topic.type]
    for rows in _rows(path, topic.name, POSE_FLOATS[ODOMETRY_TYPE] if has_pose else floats):
        twists = twist_rows(np.column_stack([rows[:, 0], rows[:, -floats:][:, TWIST_COLUMNS]]))
        if has_pose:
            twists[:, POSE_AT:] = np.column_stack([rows[:, 1:3], yaw_of(*rows[:, 4:8].T)])
        yield twists


def _command_rows(path: Path, topic: Topic, imu: Topic) -> Iterator[np.ndarray]:
    """A command holds from when it arrives, which only the recorder's clock tells."""
    from scipy.ndimage import median_filter  # scipy is slow to import

    with BagReader(path) as bag:
        pairs = [
            np.array([b.recorded_s[::10], (b.recorded_s if _broken_stamps(b) else b.stamp_s)[::10]])
            for b in read_packed(bag, imu.name, IMU_FLOATS)
        ]
        recorded_s, stamps = np.hstack(pairs)
        ahead_s = median_filter(stamps - recorded_s, 5, mode="nearest")
        messages = bag.messages([topic.name])
        while batch := list(islice(messages, CHUNK_SAMPLES)):
            twists = [(ns * 1e-9, getattr(message, "twist", message)) for _, ns, message in batch]
            rows = np.array(
                [(t, each.linear.x, each.angular.z, each.linear.y) for t, each in twists]
            )
            rows[:, 0] += np.interp(rows[:, 0], recorded_s, ahead_s)
            yield rows


def _on_one_clock(chunks: Iterator[Chunk], path: Path, wheel: Topic) -> Iterator[Chunk]:
    start_s, overlapped = np.inf, False
    for chunk in chunks:
        start_s, stamps = min(start_s, chunk.imu[0, 0]), chunk.wheel[:, 0]
        overlapped = overlapped or bool(((start_s <= stamps) & (stamps <= chunk.imu[-1, 0])).any())
        yield chunk
    if not overlapped:
        raise OtherClockError(f"{path}: {wheel.name} and the IMU are stamped on different clocks")
