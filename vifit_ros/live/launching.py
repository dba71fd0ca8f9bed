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
    """The node, and RViz if asked for. `params_file` lies between `defaults` and `given`."""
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
        *rviz(share("config", "vifit.rviz"), values, parameters, arguments=fixed_frame),
    ]
