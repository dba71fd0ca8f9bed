"""Write any recording as a ROS 2 bag on the node's own topics."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from reckoning_common.bags import BagWriter, write_bag
from vifit_ros.core.camera import Camera
from vifit_ros.core.inputs import CameraFrame, CameraPose, ImuSample, Input, MagSample, RangeSample
from vifit_ros.recordings.camera_pose import camera_transform, pose_transform
from vifit_ros.recordings.detections import detection
from vifit_ros.recordings.inertial_messages import pack
from vifit_ros.recordings.intake import STATUS_SUCCESS
from vifit_ros.recordings.message_types import (
    CAMERA_INFO,
    DETECTIONS,
    FTM_RANGE,
    IMU,
    MAGNETIC_FIELD,
    TF,
    build,
    definitions,
    encode,
    header,
    stamp_ns,
)
from vifit_ros.recordings.recording import Recording
from vifit_ros.recordings.results import OPTICAL_FRAME

ODOM_FRAME, GROUND_FRAME = "odom", "ground"  # The ground under the camera, which goes with it.
STATUS_FAILED = 1  # of msg/FtmRange.msg
TYPES = {
    "/imu": IMU,
    "/imu/mag": MAGNETIC_FIELD,
    "/ftm": FTM_RANGE,
    "/detections": DETECTIONS,
    "/tf": TF,
}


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
                topic, data = to_message(item)
                bag.add_topic(topic, TYPES[topic])
                bag.write_raw(topic, recorded_ns, data)


def to_message(item: Input) -> tuple[str, bytes]:
    """Return an input's topic and serialized message."""
    if isinstance(item, ImuSample | MagSample):
        return "/imu" if isinstance(item, ImuSample) else "/imu/mag", pack(item.phone, item)
    if isinstance(item, CameraPose):
        return "/tf", encode(pose_transform(item, ODOM_FRAME, GROUND_FRAME), TF)
    if isinstance(item, CameraFrame):
        head = header(item.t, OPTICAL_FRAME)
        detections = [
            detection(head, each.id, (each.x, each.y, each.width, each.height), each.depth_m)
            for each in item.detections or ()
        ]
        return "/detections", encode(build(DETECTIONS, head, detections), DETECTIONS)
    return "/ftm", ftm_message(item)


def ftm_message(sample: RangeSample, responder: str = "", rssi_dbm: float = math.nan) -> bytes:
    """Return a serialized FtmRange."""
    status = STATUS_SUCCESS if math.isfinite(sample.range_m) else STATUS_FAILED
    fields = (responder, status, sample.range_m, sample.deviation_m, rssi_dbm, 0, 0)
    return encode(build(FTM_RANGE, header(sample.t, sample.phone), *fields), FTM_RANGE)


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
