"""The ViFiT node as its launch files start it. Imports only ROS, as `ros2 launch` needs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from launch import Action

from reckoning_common.ros.launching import (
    NODE_ARGUMENTS,
    Arguments,
    Values,
    node,
    parameters_of,
    rviz,
    share,
)
from vifit_ros.live.frames import marker_frame

VIFIT_ARGUMENTS: Arguments = {
    "model": ("", "A model file from `vifit train`, in place of the shipped one."),
    "camera_rate": ("", "Frames a second to put out; by default that of the detections, or 10."),
    "smoothing_delay": ("", "Seconds to hold frames back for the next real one; by default 0."),
    "detections_type": ("", "vision_msgs (the default) or yolo_msgs."),
    "imu_topic": ("imu", "sensor_msgs/Imu of all phones; each names itself in header.frame_id."),
    "mag_topic": ("imu/mag", "Optional sensor_msgs/MagneticField of all phones."),
    "ftm_topic": ("ftm", "Optional formerreckoning_ros/FtmRange of all phones."),
    "detections_topic": ("detections", "The detector's or tracker's output."),
    "camera_info_topic": ("camera_info", "Optional sensor_msgs/CameraInfo."),
    "image_topic": ("image", "Optional sensor_msgs/Image, as the overlay's background."),
    "bridge_address": ("", "Also start phone_bridge on this IP address; 0.0.0.0 is all."),
    "bridge_token_file": ("", "Keeps the bridge's token, so that its URL outlasts a restart."),
    **NODE_ARGUMENTS,
    "shared_tf": ("true", "Use the global /tf and /tf_static in a namespace."),
}
INPUTS = {
    "imu": "imu_topic",
    "imu/mag": "mag_topic",
    "ftm": "ftm_topic",
    "detections": "detections_topic",
    "camera_info": "camera_info_topic",
    "image": "image_topic",
}


def vifit(values: Values, defaults: Mapping[str, Any] | None = None, **given: Any) -> list[Action]:
    """The node, and what else is asked for. `params_file` lies between `defaults` and `given`."""
    given["detections_type"] = values["detections_type"]
    for name in ("camera_rate", "smoothing_delay"):
        given[name] = values[name] and float(values[name])
    if values["model"]:
        given["model"] = str(Path(values["model"]).expanduser().absolute())
    parameters = parameters_of("vifit_node", values, given, defaults)
    topics = {topic: values[argument] for topic, argument in INPUTS.items()}
    fixed_frame = ["-f", marker_frame(values["namespace"])]
    return [
        node("vifit_node", values, parameters, topics),
        *_bridge(values, topics),
        *rviz(share("config", "vifit.rviz"), values, parameters, arguments=fixed_frame),
    ]


def _bridge(values: Values, topics: Mapping[str, str]) -> list[Action]:
    if not values["bridge_address"]:
        return []
    given = {"address": values["bridge_address"], "token_file": values["bridge_token_file"]}
    return [node("phone_bridge", values, parameters_of("phone_bridge", values, given), topics)]
