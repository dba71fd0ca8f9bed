"""Writing a recording as a standard ROS 2 bag."""

import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core.estimate import ACCEL, POSE_AT, Mount
from formerreckoning_ros.recordings.bag import (
    COMMAND_TYPES,
    IMU_COLUMNS,
    IMU_FLOATS,
    IMU_TYPE,
    TWIST_COLUMNS,
)
from formerreckoning_ros.recordings.bag_truth import (
    LINEAR_VELOCITY,
    ODOMETRY_TYPE,
    POSE_FLOATS,
    TF_TYPE,
    UNKNOWN_VARIANCE,
)
from formerreckoning_ros.recordings.recording import Recording, Truth
from reckoning_common.bags import BagWriter, to_nanoseconds, write_bag, write_packed

IMU_TOPIC, WHEEL_TOPIC, TRUTH_TOPIC = "/imu", "/wheel/odom", "/ground_truth"
COMMAND_TOPIC = "/recorded_cmd_vel"  # not /cmd_vel, where playing the bag would drive a robot
IMU_FRAME, ANTENNA_FRAME, TRUTH_FRAME = "imu_link", "antenna_link", "world"
UPRIGHT_COSINE = 0.9  # gravity within 25 degrees of z
# Where the variances lie among the float64s of nav_msgs/Odometry.
POSE_VARIANCES, TWIST_VARIANCES = 7 + 7 * np.arange(6), 49 + 7 * np.arange(6)

log = logging.getLogger(__name__)


def write_recording(
    recording: Recording,
    path: Path,
    base_frame: str = "base_link",
    advance: Callable[[float], None] = lambda _: None,
) -> int:
    """Write /imu, /tf_static, and any wheels, commands and truth. Return the IMU's count."""
    count = 0
    with write_bag(path) as bag:
        imu = bag.message(
            IMU_TYPE, header=bag.header(0, IMU_FRAME), orientation_covariance=[-1] + [0] * 8
        )
        imu.orientation.w = 1.0
        for chunk in recording.chunks():
            stamps_ns = to_nanoseconds(chunk.imu[:, 0])
            if not count:
                _write_mount(bag, recording, chunk.imu, int(stamps_ns[0]), base_frame)
            _write_wheels(bag, chunk.wheel[chunk.wheel[:, 0] >= 0], base_frame)
            values = np.zeros((len(stamps_ns), IMU_FLOATS))
            values[:, IMU_COLUMNS] = chunk.imu[:, 1:]
            write_packed(bag, IMU_TOPIC, imu, stamps_ns, values)
            count += len(stamps_ns)
            advance(len(stamps_ns))
        for rows in recording.commands():
            _write_commands(bag, rows[rows[:, 0] >= 0], base_frame)
        for truth in recording.stream_truth():
            at_antenna = recording.truth_offset is not None and truth.quaternion is None
            _write_truth(bag, truth, ANTENNA_FRAME if at_antenna else base_frame)
    return count


def write_odometry(
    bag: BagWriter, topic: str, frames: tuple[str, str], t: np.ndarray, values: np.ndarray
) -> None:
    """Append nav_msgs/Odometry messages, given the float64s of each in their wire order."""
    parent, child = frames
    template = bag.message(ODOMETRY_TYPE, header=bag.header(0, parent), child_frame_id=child)
    write_packed(bag, topic, template, to_nanoseconds(t), values)


def _write_mount(
    bag: BagWriter, recording: Recording, imu: np.ndarray, stamp_ns: int, base_frame: str
) -> None:
    mounts = {IMU_FRAME: recording.mount or Mount()}
    if recording.truth_offset is not None:
        mounts[ANTENNA_FRAME] = Mount(xyz=tuple(recording.truth_offset.tolist()))
    gravity = imu[:, ACCEL].mean(axis=0)
    if recording.mount is None and gravity[2] < UPRIGHT_COSINE * np.linalg.norm(gravity):
        log.warning(
            "%s: the IMU's z is not up and its mounting is unknown, so /tf_static lacks it; "
            "give --set imu_mount_rpy=[R,P,Y] (`formerreckoning check` suggests it)",
            recording.name,
        )
        del mounts[IMU_FRAME]
    transforms = [
        {
            "header": bag.header(stamp_ns, base_frame),
            "child_frame_id": frame,
            "transform": {
                "translation": dict(zip("xyz", mount.xyz, strict=True)),
                "rotation": dict(
                    zip("xyzw", Rotation.from_euler("xyz", mount.rpy).as_quat(), strict=True)
                ),
            },
        }
        for frame, mount in mounts.items()
    ]
    if transforms:
        bag.add_topic("/tf_static", TF_TYPE, latched=True)
        bag.write("/tf_static", stamp_ns, bag.message(TF_TYPE, transforms=transforms))


def _blank_odometry(count: int) -> np.ndarray:
    values = np.zeros((count, POSE_FLOATS[ODOMETRY_TYPE]))
    values[:, 6] = 1.0
    return values


def _write_wheels(bag: BagWriter, wheel: np.ndarray, base_frame: str) -> None:
    if len(wheel):
        values = _blank_odometry(len(wheel))
        values[:, POSE_VARIANCES] = UNKNOWN_VARIANCE
        values[:, np.add(LINEAR_VELOCITY.start, TWIST_COLUMNS)] = wheel[:, 1:POSE_AT]
        x, y, yaw = np.nan_to_num(wheel[:, POSE_AT:]).T
        values[:, [0, 1, 5, 6]] = np.column_stack([x, y, np.sin(yaw / 2), np.cos(yaw / 2)])
        write_odometry(bag, WHEEL_TOPIC, ("odom", base_frame), wheel[:, 0], values)


def _write_commands(bag: BagWriter, command: np.ndarray, base_frame: str) -> None:
    if len(command):
        values = np.zeros((len(command), 6))
        values[:, TWIST_COLUMNS] = command[:, 1:POSE_AT]
        template = bag.message(COMMAND_TYPES[1], header=bag.header(0, base_frame))
        write_packed(bag, COMMAND_TOPIC, template, to_nanoseconds(command[:, 0]), values)


def _write_truth(bag: BagWriter, truth: Truth, frame: str) -> None:
    values = _blank_odometry(len(truth.t))
    values[:, :3] = truth.position
    values[:, TWIST_VARIANCES] = UNKNOWN_VARIANCE
    if truth.quaternion is None:
        values[:, POSE_VARIANCES[3:]] = UNKNOWN_VARIANCE
    else:
        values[:, 3:7] = truth.quaternion
        if truth.velocity is not None:
            rotation = Rotation.from_quat(truth.quaternion)
            values[:, LINEAR_VELOCITY] = rotation.apply(truth.velocity, inverse=True)
            values[:, TWIST_VARIANCES[:3]] = 0.0
    stampable = truth.t >= 0
    write_odometry(bag, TRUTH_TOPIC, (TRUTH_FRAME, frame), truth.t[stampable], values[stampable])
