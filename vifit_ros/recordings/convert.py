"""Write any recording as a ROS 2 bag on the node's own topics."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from reckoning_common.bags import BagWriter, write_bag
from vifit_ros.core.camera import Camera
from vifit_ros.core.inputs import CameraFrame, CameraPose, ImuSample, Input, MagSample
from vifit_ros.recordings.camera_pose import camera_transform, pose_transform
from vifit_ros.recordings.detections import detection
from vifit_ros.recordings.intake import MICROTESLA, STATUS_SUCCESS
from vifit_ros.recordings.message_types import (
    CAMERA_INFO,
    DETECTIONS,
    FTM_RANGE,
    IMU,
    MAGNETIC_FIELD,
    TF,
    build,
    definitions,
    header,
    stamp_ns,
)
from vifit_ros.recordings.recording import Recording
from vifit_ros.recordings.results import OPTICAL_FRAME

ODOM_FRAME, GROUND_FRAME = "odom", "ground"  # The ground under the camera, which goes with it.
STATUS_FAILED = 1  # of msg/FtmRange.msg
_UNKNOWN = np.zeros(9)
_ABSENT = np.array([-1.0, *[0.0] * 8])


def write_recording(
    recording: Recording, path: Path, advance: Callable[[float], None] = lambda _: None
) -> None:
    """Write /imu, /imu/mag, /ftm and /detections, and what is known of the camera."""
    with write_bag(path, definitions()) as bag:
        info, camera, mounted = None, recording.camera, False
        known = camera.height_m is not None and camera.pitch_rad is not None
        for index, (item, received_s) in enumerate(recording.timed_inputs()):
            arrived_s = item.t if received_s is None else received_s
            advance(isinstance(item, CameraFrame))
            recorded_ns = stamp_ns(arrived_s)
            if index == 0:
                info = _camera_info(bag, camera)
            if not mounted and (known or isinstance(item, CameraPose)):
                # At a height of 0 a camera is joined to its poses, and its mount is estimated.
                _write_mount(bag, camera if known else Camera(), arrived_s)
                mounted = True
            if info is not None and (index == 0 or isinstance(item, CameraFrame)):
                info.header = header(item.t, OPTICAL_FRAME)
                bag.write("/camera_info", recorded_ns, info)
            if not isinstance(item, CameraFrame) or item.detections is not None:
                topic, message = to_message(item)
                bag.write(topic, recorded_ns, message)


def to_message(item: Input) -> tuple[str, Any]:
    """Return an input's topic and message."""
    if isinstance(item, CameraPose):
        return "/tf", pose_transform(item, ODOM_FRAME, GROUND_FRAME)
    if isinstance(item, CameraFrame):
        head = header(item.t, OPTICAL_FRAME)
        detections = [
            detection(head, each.id, (each.x, each.y, each.width, each.height), each.depth_m)
            for each in item.detections or ()
        ]
        return "/detections", build(DETECTIONS, head, detections)
    head, vector = header(item.t, item.phone), "geometry_msgs/msg/Vector3"
    if isinstance(item, ImuSample):
        attitude = build("geometry_msgs/msg/Quaternion", 0.0, 0.0, 0.0, 1.0)
        gyro, accel = build(vector, *item.gyro), build(vector, *item.accel)
        return "/imu", build(IMU, head, attitude, _ABSENT, gyro, _UNKNOWN, accel, _UNKNOWN)
    if isinstance(item, MagSample):
        field = build(vector, *(value / MICROTESLA for value in item.field_ut))
        return "/imu/mag", build(MAGNETIC_FIELD, head, field, _UNKNOWN)
    status = STATUS_SUCCESS if math.isfinite(item.range_m) else STATUS_FAILED
    return "/ftm", build(
        FTM_RANGE, head, "", status, item.range_m, item.deviation_m, math.nan, 0, 0
    )


def _write_mount(bag: BagWriter, camera: Camera, t: float) -> None:
    bag.add_topic("/tf_static", TF, latched=True)
    transform = camera_transform(camera, t, GROUND_FRAME, OPTICAL_FRAME, inverse=False)
    bag.write_raw("/tf_static", stamp_ns(t), transform)


def _camera_info(bag: BagWriter, camera: Camera) -> Any:
    """Return the camera's CameraInfo, or None if nothing is known of its lens."""
    if not (camera.image_size or camera.intrinsics):
        return None
    width, height = camera.image_size or (0, 0)
    fields: dict[str, Any] = {"width": width, "height": height}
    if camera.intrinsics:
        fx, fy, cx, cy = camera.intrinsics
        matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1.0]])
        fields |= {"k": matrix, "r": np.eye(3), "p": np.c_[matrix, np.zeros(3)]}
        fields |= {"distortion_model": "plumb_bob", "d": np.zeros(5)}
    return bag.message(CAMERA_INFO, **fields)
