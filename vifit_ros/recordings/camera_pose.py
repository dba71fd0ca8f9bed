"""A camera's pose over the ground, to and from TF. Optical axes: x right, y down, z ahead."""

import math
from typing import Any

import numpy as np

from vifit_ros.core.camera import Camera
from vifit_ros.recordings.message_types import TF, build, encode, header

# Outside these a transform is not that of an optical frame over the ground. Most often the frame
# is the camera's body (x ahead), or the map's origin is wherever the camera started.
HEIGHTS_M, PITCHES_RAD, LARGEST_ROLL_RAD = (0.1, 50.0), (-0.7, 1.4), 0.8


def placed(camera: Camera, ground_from_optical: np.ndarray) -> Camera | None:
    """Return the camera at a 4x4 pose, or None if no camera that watches people sits so."""
    right_up, down_up, ahead_up, height_m = ground_from_optical[2].tolist()
    pitch_rad = math.atan2(-ahead_up, math.hypot(right_up, down_up))
    roll_rad = math.atan2(-right_up, -down_up)
    if (
        HEIGHTS_M[0] <= height_m <= HEIGHTS_M[1]
        and PITCHES_RAD[0] <= pitch_rad <= PITCHES_RAD[1]
        and abs(roll_rad) <= LARGEST_ROLL_RAD
    ):
        return camera._replace(height_m=height_m, pitch_rad=pitch_rad, roll_rad=roll_rad)
    return None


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
    transform: Any = build(
        "geometry_msgs/msg/Transform",
        build("geometry_msgs/msg/Vector3", *xyz),
        build("geometry_msgs/msg/Quaternion", *rotation.as_quat()),
    )
    stamped = build("geometry_msgs/msg/TransformStamped", header(t, parent), child, transform)
    return encode(build(TF, [stamped]), TF)
