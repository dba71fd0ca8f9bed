"""A camera's pose over the ground, to and from TF. Optical axes: x right, y down, z ahead."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from vifit_ros.core.camera import Camera
from vifit_ros.core.inputs import CameraPose
from vifit_ros.recordings.message_types import TF, build, encode, header

# Outside these a transform is not that of an optical frame over the ground. Most often the frame
# is the camera's body (x ahead), or the map's origin is wherever the camera started.
HEIGHTS_M, PITCHES_RAD, LARGEST_ROLL_RAD = (0.1, 50.0), (-0.7, 1.4), 0.8
BODY_FRAME_UP = 0.7  # An optical frame's z never points this far up, and a body frame's does.


class Mount(NamedTuple):
    """The last three fields of a Camera."""

    height_m: float
    pitch_rad: float
    roll_rad: float


def mount_of(ground_from_optical: np.ndarray) -> Mount | None:
    """Return the mount of a 4x4 pose, or None if no camera that watches people sits so."""
    right_up, down_up, ahead_up, height_m = ground_from_optical[2].tolist()
    pitch_rad = math.atan2(-ahead_up, math.hypot(right_up, down_up))
    roll_rad = math.atan2(-right_up, -down_up)
    if (
        HEIGHTS_M[0] <= height_m <= HEIGHTS_M[1]
        and PITCHES_RAD[0] <= pitch_rad <= PITCHES_RAD[1]
        and abs(roll_rad) <= LARGEST_ROLL_RAD
    ):
        return Mount(height_m, pitch_rad, roll_rad)
    return None


def pose_of(t: float, odom_from_camera: np.ndarray) -> CameraPose:
    """Return the place and heading of a 4x4 pose, of an optical frame or of the camera's body."""
    along_x, along_y, along_z, _ = odom_from_camera.tolist()
    ahead = 0 if along_z[2] > BODY_FRAME_UP else 2
    return CameraPose(t, along_x[3], along_y[3], math.atan2(along_y[ahead], along_x[ahead]))


def pose_transform(pose: CameraPose, odom: str, ground: str) -> Any:
    """Return a TFMessage from `odom` to the ground under the camera."""
    quaternion = (0.0, 0.0, math.sin(pose.yaw_rad / 2), math.cos(pose.yaw_rad / 2))
    return _transform(pose.t, odom, ground, (pose.x, pose.y, 0.0), quaternion)


def camera_transform(camera: Camera, t: float, ground: str, optical: str, inverse: bool) -> bytes:
    """Return a TFMessage from the ground under the camera (x ahead, z up) to its optical frame.

    The inverse hangs the ground from the camera, which may then keep a parent of its own.
    """
    from scipy.spatial.transform import Rotation  # slow to import, and seldom needed

    angles = [-math.pi / 2, -math.pi / 2 - (camera.pitch_rad or 0.0), camera.roll_rad]
    rotation, xyz = Rotation.from_euler("ZXZ", angles), np.array([0, 0, camera.height_m or 0.0])
    parent, child = ground, optical
    if inverse:
        rotation, xyz, parent, child = rotation.inv(), -rotation.inv().apply(xyz), optical, ground
    return encode(_transform(t, parent, child, xyz, rotation.as_quat()), TF)


def _transform(
    t: float, parent: str, child: str, xyz: Iterable[float], quaternion: Iterable[float]
) -> Any:
    transform = build(
        "geometry_msgs/msg/Transform",
        build("geometry_msgs/msg/Vector3", *xyz),
        build("geometry_msgs/msg/Quaternion", *quaternion),
    )
    stamped = build("geometry_msgs/msg/TransformStamped", header(t, parent), child, transform)
    return build(TF, [stamped])
